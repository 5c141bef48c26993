//! Hive's layout, in which a folder named `column=value` holds the rows with that value.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use thalweg_dsl::Type;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const MARKER: &str = ".thalweg-v1.";
const CARRIED: &str = ".thalweg-carried-v1.";
const FILE: &str = "thalweg-";
/// What Hive escapes, and what Windows or a shell would take amiss.
const ESCAPED: &str = " \"#%'*+/:<=>?[\\]^{|}";

pub fn folder(column: &str, value: Option<&str>) -> String {
    let mut folder = String::new();
    escape(column, column.starts_with('.'), &mut folder);
    folder.push('=');
    match value {
        // DuckDB reads `NULL` as NULL too.
        Some(value) => escape(value, value == NULL || value.eq_ignore_ascii_case("NULL"), &mut folder),
        None => folder.push_str(NULL),
    }
    folder
}

fn escape(text: &str, first_too: bool, out: &mut String) {
    for (index, character) in text.char_indices() {
        if character.is_ascii_control() || ESCAPED.contains(character) || (index == 0 && first_too) {
            let _ = write!(out, "%{:02X}", character as u32);
        } else {
            out.push(character);
        }
    }
}

/// The column and the value in a folder's name, if it has that form.
pub fn parse(folder: &str) -> Option<(Cow<'_, str>, Option<Cow<'_, str>>)> {
    let (column, value) = folder.split_once('=').filter(|(column, _)| !column.is_empty())?;
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text));
    Some((unescape(column), (value != NULL).then(|| unescape(value))))
}

/// The name of an empty file that keeps the types of the folders' columns. Polars would take any other file for data.
pub fn marker<'a>(types: impl IntoIterator<Item = &'a Type>) -> String {
    let types: Vec<String> = types.into_iter().map(|ty| ty.plain().to_string()).collect();
    format!("{MARKER}{}", types.join("."))
}

/// The types in a folder's marker, outermost first.
pub fn marked_types(folder: &Path) -> Option<Vec<Type>> {
    let mut names = folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.find_map(|name| name.strip_prefix(MARKER)?.split('.').map(|ty| ty.parse().ok()).collect())
}

pub fn is_marker(name: &str) -> bool {
    name.starts_with(MARKER) || name.starts_with(CARRIED)
}

/// How the name of the empty file starts that keeps a checkpoint. The number follows.
pub fn carrier(name: &str) -> String {
    format!("{CARRIED}{}.", &blake3::hash(name.as_bytes()).to_hex()[..16])
}

/// Each checkpoint in a folder, by its [`carrier`].
pub fn carried(folder: &Path) -> BTreeMap<String, u64> {
    let names = folder.read_dir().into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let split = |name: String| {
        let (carrier, number) = name.split_at(name.rfind('.')? + 1);
        Some((carrier.to_owned(), number.parse().ok()?))
    };
    names.filter(|name| name.starts_with(CARRIED)).filter_map(split).collect()
}

/// The name of the files that one load writes. It tells them from those of others.
pub fn file(load: u64, suffix: &str) -> String {
    format!("{FILE}{load:05}{suffix}")
}

/// The load that wrote a file, if one did.
pub fn load_of(file: &str) -> Option<u64> {
    file.strip_prefix(FILE)?.split_once('.')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_value_stays_a_value(
            column in "[.a=/é]{1,3}",
            value in proptest::option::of("[./%2Fa=\\\\é \n]{0,6}|NULL|__HIVE_DEFAULT_PARTITION__"),
        ) {
            let name = folder(&column, value.as_deref());
            prop_assert!(!name.contains('/') && !name.starts_with('.'));
            prop_assert_eq!(parse(&name), Some((column.as_str().into(), value.as_deref().map(Cow::from))));
        }
    }
}
