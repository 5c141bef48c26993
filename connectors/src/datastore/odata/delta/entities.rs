//! A page of V4's changes, made into plain rows.
//!
//! A deleted entity may have no more than its URL, and a changed one only the properties that changed.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::value::{RawValue, to_raw_value};

use super::Tracked;
use crate::Result;
use crate::datastore::odata::facts::Version;
use crate::datastore::odata::notation::literal;
use crate::datastore::odata::page::Page;
use crate::datastore::odata::service::json_type;
use crate::datastore::web::{Call, StatusCode, escaped};

type Entity = IndexMap<String, Box<RawValue>>;

impl Tracked {
    /// Rows that have all of these columns, or at least the key, each with whether it is deleted.
    pub(super) fn whole_entities(&self, page: &Page, columns: &[usize]) -> Result<(Page, Vec<bool>)> {
        let (mut rows, mut removed) = (Vec::new(), Vec::new());
        let lacks = |entity: &Entity, columns: &[usize]| {
            columns.iter().map(|at| &self.object.columns[*at].name).find(|name| !entity.contains_key(*name))
        };
        for start in &page.rows {
            let mut entities =
                serde_json::Deserializer::from_str(&page.document.text()[*start..]).into_iter::<Entity>();
            let mut entity =
                entities.next().and_then(Result::ok).ok_or_else(|| self.failure("a change is no JSON object"))?;
            let context = annotation(&entity, "context").unwrap_or_default();
            let (set, kind) = context.rsplit('#').next().and_then(|it| it.rsplit_once("/$")).unwrap_or_default();
            let set = set.split(['(', '/']).next().unwrap_or_default();
            if matches!(kind, "link" | "deletedLink")
                || matches!(kind, "entity" | "deletedEntity") && set != self.object.name
            {
                continue;
            }
            let mut id = annotation(&entity, "id");
            if kind == "deletedEntity" && !is_removed(&entity) {
                // In V4.0 the URL is in a plain `id`, whatever the properties are called.
                id = entity.shift_remove("id").and_then(|id| serde_json::from_str(id.get()).ok()).or(id);
            }
            for (name, value) in id.iter().flat_map(|id| key_in(id, &self.object.key)) {
                entity.entry(name).or_insert(to_raw_value(&value).map_err(|cause| self.failure(cause))?);
            }
            let mut is_deleted = kind == "deletedEntity" || is_removed(&entity);
            if !is_deleted && lacks(&entity, columns).is_some() {
                let whole = self.entity(&entity)?;
                is_deleted = whole.is_none();
                entity = whole.unwrap_or(entity);
            }
            if let Some(name) = lacks(&entity, &self.key) {
                return Err(self.failure(format!(
                    "a change lacks `{name}`; leave out `changes.key`, so that the set's own is used"
                )));
            }
            rows.push(entity);
            removed.push(is_deleted);
        }
        let text =
            serde_json::to_string(&IndexMap::<_, _>::from([("value", rows)])).map_err(|cause| self.failure(cause))?;
        Ok((Page::new(text).map_err(|cause| self.failure(cause))?, removed))
    }

    /// As it is now, if it is still there.
    fn entity(&self, part: &Entity) -> Result<Option<Entity>> {
        let argument = |name: &String| {
            let (column, raw) =
                (self.object.columns.iter().find(|column| column.name == *name)?, part.get(name)?.get());
            let text = serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned());
            // Other values stand in a URL as they do in JSON.
            let value = escaped(&if column.ty.is_text() { literal(column, &text, Version::V4)? } else { text });
            Some(if self.object.key.len() == 1 { value } else { format!("{}={value}", escaped(name)) })
        };
        let key: Option<Vec<String>> = self.object.key.iter().map(argument).collect();
        let key = key.ok_or_else(|| self.failure("a change has neither all of its properties nor its key"))?;
        let call = Call::get(self.url(&format!("{}({})", escaped(&self.object.name), key.join(","))));
        match self.service.client.send(call.header("accept", json_type(Version::V4))) {
            Ok(reply) if reply.status == StatusCode::NOT_FOUND => Ok(None),
            answer => {
                let reply = self.service.checked(answer, &self.shown)?;
                serde_json::from_str(reply.text()?).map(Some).map_err(|cause| reply.unreadable(cause.to_string()))
            }
        }
    }
}

fn is_removed(entity: &Entity) -> bool {
    entity.contains_key("@removed") || entity.contains_key("@odata.removed")
}

fn annotation(entity: &Entity, name: &str) -> Option<String> {
    let value = entity.get(&format!("@odata.{name}")).or_else(|| entity.get(&format!("@{name}")))?;
    serde_json::from_str(value.get()).ok()
}

/// The key's values in a URL such as `Items(Order='O''Neil',Line=2)` or `Orders(7)`.
fn key_in(id: &str, key: &[String]) -> Vec<(String, String)> {
    let id = percent_decode_str(id).decode_utf8_lossy();
    let (mut parts, mut is_quoted) = (Vec::<(Option<String>, String)>::new(), false);
    for letter in id.chars() {
        is_quoted ^= letter == '\'' && !parts.is_empty();
        match (letter, is_quoted, parts.last_mut()) {
            ('(', false, _) => parts = vec![(None, String::new())],
            (',', false, Some(_)) => parts.push((None, String::new())),
            ('=', false, Some((name, value))) => *name = Some(std::mem::take(value)),
            (')', false, _) | (_, _, None) => {}
            (_, _, Some((_, value))) => value.push(letter),
        }
    }
    let plain = |value: String| match value.strip_suffix('\'').and_then(|value| value.split_once('\'')) {
        Some((_, quoted)) => quoted.replace("''", "'"),
        None => value,
    };
    let only = || key.first().filter(|_| key.len() == 1).cloned();
    parts.into_iter().filter_map(|(name, value)| Some((name.or_else(only)?, plain(value)))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_key_is_read_from_its_url(text in "[a'(),=% /é]{0,8}", number: i32) {
            let (names, quoted) = (["A".to_owned(), "B".to_owned()], escaped(&format!("'{}'", text.replace('\'', "''"))));
            let both = key_in(&format!("https://erp/odata/Items(B={number},A={quoted})"), &names);
            prop_assert_eq!(both, [("B".to_owned(), number.to_string()), ("A".to_owned(), text.clone())]);
            prop_assert_eq!(key_in(&format!("Items({quoted})"), &names[..1]), [("A".to_owned(), text)]);
        }
    }
}
