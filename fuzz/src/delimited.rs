//! Delimited text. The first byte picks the options.

use thalweg_dsl::{Format, FormatType};

use crate::table::{Source, Values};

pub fn run(data: &[u8]) {
    let [choice, file @ ..] = data else { return };
    let none = Format::default();
    let (format, declared) = match choice % 8 {
        0 => (none, ""),
        1 => (none, "a; b; c"),
        2 => (none, "a int; b decimal(12,2); c date"),
        3 => (Format { delimiter: Some(';'), decimal: Some(','), ..none }, ""),
        4 => (Format { delimiter: Some('¦'), null: Some("NA".into()), ..none }, ""),
        5 => (Format { header: Some(false), ..none }, "a double; b timestamptz; c boolean"),
        6 => (Format { delimiter: Some('\t'), header: Some(false), ..none }, ""),
        _ => return read_as_made(&String::from_utf8_lossy(file)),
    };
    let source = Source::new(FormatType::Csv, format, declared);
    if let Some(table) = source.read(file) {
        source.write_and_read(&table);
    }
}

/// Makes a sound file of any values, which `|` sets apart, and expects them back.
fn read_as_made(values: &str) {
    let values: Vec<&str> = values.split('|').collect();
    let field = |value: &str| match value.contains(['"', ',', '\n', '\r']) || value.len().is_multiple_of(3) {
        true => format!("\"{}\"", value.replace('"', "\"\"")),
        false => value.to_owned(),
    };
    let rows = values.as_chunks::<3>().0;
    let line = |row: &[&str; 3]| row.map(field).join(",") + ["\n", "\r\n", "\r"][row[0].len() % 3];
    let file = format!("a,b,c\n{}", rows.iter().map(line).collect::<String>());
    let format = Format { delimiter: Some(','), header: Some(true), ..Format::default() };
    let table = Source::new(FormatType::Csv, format, "a; b; c").read(file.as_bytes()).unwrap();
    let made: Vec<Values> = rows.iter().map(|row| row.map(|value| Some(value.to_owned())).into()).collect();
    assert_eq!(table.rows.into_iter().map(|(_, row)| row.unwrap()).collect::<Vec<_>>(), made);
}
