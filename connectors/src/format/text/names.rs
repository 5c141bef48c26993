//! The names that a header gives its columns.

use foldhash::{HashMap, HashSet};
use thalweg_dsl::{Column, same_name};

use crate::format::Input;
use crate::limits::COLUMNS;
use crate::{Error, Result};

/// Calls a third column without a name `column3`, and the second of two named `note` `note_2`.
/// A declared name stays repeated, so that it is refused rather than taken for the first.
pub fn column_names(mut names: Vec<String>, declared: &[Column], input: &Input) -> Result<Vec<String>> {
    if names.len() > COLUMNS {
        return Err(too_many_columns(input));
    }
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut uses = HashMap::<String, usize>::default();
    for (index, name) in names.iter_mut().enumerate() {
        if name.is_empty() {
            *name = format!("column{}", index + 1);
        }
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 && !declared.iter().any(|column| same_name(&column.name, name)) {
            while !taken.insert(format!("{name}_{count}")) {
                *count += 1;
            }
            *name = format!("{name}_{count}");
        }
    }
    Ok(names)
}

pub fn too_many_columns(input: &Input) -> Error {
    Error::Mismatch {
        file: input.name().clone(),
        cause: format!("it has more columns than the limit of {COLUMNS}"),
        fix: "check the file's format and its line ends".into(),
    }
}
