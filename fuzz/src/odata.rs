//! What an OData service sends. The first byte picks `$metadata`, a page of rows, a batch's reply or an error.

use serde_json::Value;
use serde_json::value::RawValue;
use thalweg_connectors::datastore::Object;
use thalweg_connectors::fuzzing::{JsonRows, Metadata, Page, document, explain, outcomes, respelling};
use thalweg_dsl::{Format, FormatType};

use crate::table::{self, Source};

const COLUMNS: &str = "s; n bigint; m decimal(20,3); r real; f double; d date; t time; w timestamp; z timestamptz; \
                       i interval; b binary; o boolean; c struct(d date, l list(time))";

pub fn run(data: &[u8]) {
    let [choice, reply @ ..] = data else { return };
    let reply = String::from_utf8_lossy(reply);
    match choice % 4 {
        0 => metadata(&reply),
        1 => page(&reply),
        2 => assert!(outcomes(&reply).is_none_or(|outcomes| outcomes.len() <= reply.matches("HTTP/").count())),
        _ => drop(explain(&reply)),
    }
}

/// Each entity set has to come back from the catalog as it went in.
fn metadata(reply: &str) {
    let Ok(root) = document(reply, "Edmx") else { return };
    let metadata = Metadata::new(&root);
    for object in metadata.names().flat_map(|name| metadata.object(name).unwrap()) {
        let kept = serde_json::to_string(&object).unwrap();
        assert_eq!(serde_json::from_str::<Object>(&kept).map_err(|cause| cause.to_string()), Ok(object), "{kept}");
    }
}

fn page(reply: &str) {
    let Ok(page) = Page::new(reply.to_owned()) else { return };
    let text = page.document.text();
    if let Err(cause) = serde_json::from_str::<&RawValue>(text.trim_ascii()) {
        return assert!(crate::json::is_tolerated(text), "{cause}");
    }
    for start in &page.rows {
        serde_json::Deserializer::from_str(&text[*start..]).into_iter::<&RawValue>().next().unwrap().unwrap();
    }
    let columns = Source::new(FormatType::Json, Format::default(), COLUMNS).declared;
    let Ok(block) = JsonRows::new(&columns).respelled(respelling).read_at(&page.document, &page.rows) else { return };
    table::check(&block);
    for (row, start) in page.rows.iter().enumerate() {
        let read = table::values(&block.batch, row);
        let sent = serde_json::Deserializer::from_str(&text[*start..]).into_iter::<Value>().next().unwrap();
        if let (Ok(sent), false) = (sent, block.refused.iter().any(|refusal| refusal.row == row)) {
            assert!(sent["s"].as_str().is_none_or(|sent| read[0].as_deref() == Some(sent)));
            assert!(sent["n"].as_i64().is_none_or(|sent| read[1] == Some(sent.to_string())));
        }
    }
}
