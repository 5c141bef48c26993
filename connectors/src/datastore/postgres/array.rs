//! An array in the server's spelling, such as `{{1,NULL},{"a b",c}}`.

use serde_json::value::RawValue;

use crate::limits::NESTING;

/// One of text, in one dimension.
pub fn of<'a>(items: impl Iterator<Item = &'a str>) -> String {
    format!("{{{}}}", items.map(quoted).collect::<Vec<_>>().join(","))
}

fn quoted(item: &str) -> String {
    format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn from_json(json: &str, depth: usize) -> Option<String> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok().filter(|_| depth < NESTING)?;
    let item = |item: &RawValue| match item.get() {
        "null" => Some("NULL".to_owned()),
        list if list.starts_with('[') => from_json(list, depth + 1),
        other => Some(quoted(serde_json::from_str::<String>(other).as_deref().unwrap_or(other))),
    };
    Some(format!("{{{}}}", items.into_iter().map(item).collect::<Option<Vec<_>>>()?.join(",")))
}

/// Those of all dimensions that are not NULL. Whether it is well formed is left to the server.
pub fn items(array: &str) -> Vec<String> {
    let mut characters = array.chars().skip_while(|character| *character != '{');
    // `kept` bytes of the item were quoted or escaped, or come before such.
    let (mut items, mut item, mut kept, mut in_quotes) = (Vec::new(), String::new(), None, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' | '"' => {
                in_quotes ^= character == '"';
                item.extend((character == '\\').then(|| characters.next()).flatten());
                kept = Some(item.len());
            }
            '{' | '}' | ',' if !in_quotes => {
                item.truncate(item.trim_ascii_end().len().max(kept.unwrap_or(0)));
                let is_value = kept.take().is_some() || !(item.is_empty() || item.eq_ignore_ascii_case("null"));
                items.extend(Some(std::mem::take(&mut item)).filter(|_| is_value));
            }
            _ if character.is_ascii_whitespace() && item.is_empty() && !in_quotes => {}
            _ => item.push(character),
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn items_read_back(items in prop::collection::vec(r#"[ a{},"\\ü]{0,4}|NULL"#, 0..4)) {
            prop_assert_eq!(super::items(&super::of(items.iter().map(String::as_str))), items);
        }
    }

    #[test]
    fn bounds_blanks_and_nulls_are_no_items() {
        assert_eq!(super::items(r"[0:1][1:2]={{ 1.5 ,null},{a b, c\ }}"), ["1.5", "a b", "c "]);
    }
}
