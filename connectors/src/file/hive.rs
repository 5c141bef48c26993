//! Hive's layout, in which a folder named `column=value` holds the rows with that value.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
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

/// What a partitioned target wrote. It is kept in the folder, and swapped with it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// Names and types of the columns in the folders' names.
    pub partition_by: Vec<(String, String)>,
    /// Names and types of the columns in the files.
    pub columns: Vec<(String, String)>,
    /// How each file's name ends.
    pub suffix: String,
    /// How many loads the folder holds, which numbers the files of the next.
    pub loads: u64,
    pub files: Vec<String>,
}

impl Manifest {
    pub const NAME: &str = ".thalweg.json";
    const VERSION: u32 = 1;

    pub fn new(partition_by: Vec<(String, String)>, columns: Vec<(String, String)>, suffix: &str) -> Self {
        Self { version: Self::VERSION, partition_by, columns, suffix: suffix.to_owned(), loads: 0, files: Vec::new() }
    }

    pub fn read(folder: &Path) -> io::Result<Option<Self>> {
        let text = match std::fs::read(folder.join(Self::NAME)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let manifest = serde_json::from_slice(&text).ok().filter(|manifest: &Self| manifest.version == Self::VERSION);
        let cause = || format!("its {} is damaged, or from a later version of Thalweg", Self::NAME);
        manifest.map(Some).ok_or_else(|| io::Error::other(cause()))
    }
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
