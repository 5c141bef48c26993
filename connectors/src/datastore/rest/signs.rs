//! Signs that a reply is not what it would be taken for: that more rows follow, or that the request has failed.
//!
//! They go by the words in a name, so they are too loose to act on, and only stop a run.

use serde_json::Value;

use crate::datastore::ObjectColumn;
use crate::datastore::web::Reply;

const PAGING: &str = "page pages paging pagination pagina seite offset skip limit perpage pagesize";
const ONWARD: &str = "next cursor continuation continue marker bookmark scroll after resume resumption offset";
const BACKWARD: &str = "self prev previous before first current start";
const MORE: &str = "more next truncated incomplete partial continues";
const FINAL: &str = "done last complete finished end";
const COUNTS: &str = "total count hits found matches matched records rows results items";
const NO_COUNTS: &str = "amount price sum cost value tax time ms bytes limit max per page quota rate request requests";
const PAGE_SIZES: [u64; 17] = [10, 15, 20, 25, 30, 50, 100, 200, 250, 300, 500, 1000, 2000, 2500, 5000, 10_000, 50_000];

/// Whether a name such as `meta.nextPage` or `X-Total-Count` has one of the words.
fn has(name: &str, words: &str) -> bool {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).any(|own| words.split(' ').any(|word| word == own))
}

/// Whether a parameter of an OpenAPI operation seems to choose a page, or its size.
pub fn is_for_paging(parameter: &Value) -> bool {
    let [name, description] = ["name", "description"].map(|key| parameter[key].as_str().unwrap_or_default());
    let is_named = has(name, PAGING) || has(name, "next cursor continuation marker bookmark scroll");
    let is_other = parameter["schema"]["type"] == "boolean" || has(name, "credit price amount utc tz timezone");
    parameter["in"] != "path" && !is_other && (is_named || has(description, "page pages paging pagination paginate"))
}

/// The member or header of a reply by which its `rows` seem not to be all. `around` is the reply without them.
/// Where nothing else `would_tell`, it is a sign to have just as many rows as pages usually have.
pub fn of_more(reply: &Reply, around: &Value, rows: u64, would_tell: bool) -> Option<String> {
    let mut said = Vec::new();
    gather("", around, &mut said);
    for (name, value) in &reply.headers {
        let value = value.to_str().unwrap_or_default();
        match name.as_str() {
            "content-range" => said.push(("content-range's total".into(), value.rsplit('/').next()?.into())),
            name if has(name, "total next more cursor continuation pages") => said.push((name.into(), value.into())),
            _ => {}
        }
    }
    let flag = |name: &str, value: &str| {
        let truth = value.to_lowercase().parse::<bool>().ok()?;
        if has(name, MORE) { Some(truth) } else { has(name, FINAL).then_some(!truth) }
    };
    let count =
        |name: &str, value: &str| value.parse::<u64>().ok().filter(|_| has(name, COUNTS) && !has(name, NO_COUNTS));
    // Many services give a cursor with the last page too.
    let is_whole = said.iter().any(|(name, value)| {
        has(name, "more next done last") && flag(name, value) == Some(false)
            || has(name, "total") && count(name, value) == Some(rows)
    });
    let leads_on = |name: &str, value: &str| {
        let is_page = |link: url::Url| link.path() == reply.url.path() && link.query() != reply.url.query();
        let is_link = value.contains('?')
            && !["href", "url"].contains(&name)
            && !has(name, "last")
            && reply.link(value).is_ok_and(is_page);
        !has(name, BACKWARD) && !["", "0", "-1", "true", "false"].contains(&value) && (is_link || has(name, ONWARD))
    };
    let shows_more = |(name, value): &&(String, String)| {
        let counts_pages = has(name, "pages")
            || has(name, "page") && has(name, "total last")
            || name.ends_with("ount") && has(name, "page");
        match (flag(name, value), value.parse::<u64>()) {
            (Some(is_more), _) => is_more,
            (_, Ok(pages)) if counts_pages => pages > 1,
            _ => {
                count(name, value).map_or_else(|| rows > 0 && !is_whole && leads_on(name, value), |total| total > rows)
            }
        }
    };
    let is_full = PAGE_SIZES.contains(&rows) && !is_whole && !would_tell;
    let named = said.iter().find(shows_more).map(|(name, _)| format!("`{name}`"));
    named.or_else(|| is_full.then(|| format!("round number of {rows} rows")))
}

/// The single values outside of lists, by their paths. A list of links counts as an object, by each one's `rel`.
fn gather(path: &str, value: &Value, said: &mut Vec<(String, String)>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Null => {}
        Value::Object(members) => members.iter().for_each(|(key, value)| gather(&below(key), value, said)),
        Value::Array(items) => {
            let links = items.iter().filter_map(|link| Some((link["rel"].as_str()?, link)));
            links.for_each(|(kind, link)| gather(&below(kind), link, said));
        }
        Value::String(text) => said.push((path.to_owned(), text.clone())),
        other => said.push((path.to_owned(), other.to_string())),
    }
}

/// Whether the body of a success tells of a failure. A member that echoes one of the `sent` columns tells nothing.
pub fn of_failure(body: &[u8], sent: &[ObjectColumn]) -> bool {
    let Ok(Value::Object(members)) = serde_json::from_slice(body) else { return false };
    let mut own = members.iter().filter(|(name, _)| !sent.iter().any(|column| column.name == **name));
    own.any(|(name, value)| match (&*name.to_lowercase(), value) {
        ("success" | "ok", Value::Bool(truth)) => !truth,
        ("error" | "errors", Value::Bool(truth)) => *truth,
        ("error" | "errors", Value::Array(items)) => !items.is_empty(),
        ("error" | "errors", Value::Object(parts)) => {
            parts.values().any(|part| !part.is_null() && *part != "" && *part != 0)
        }
        ("error" | "errors", Value::String(text)) => !["", "0", "none", "ok", "false"].contains(&&*text.to_lowercase()),
        _ => false,
    })
}
