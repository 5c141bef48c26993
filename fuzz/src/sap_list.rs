//! SAP GUI's lists. The first byte picks the options.

use thalweg_dsl::{Format, FormatType, Type};

use crate::table::Source;

pub fn run(data: &[u8]) {
    let [choice, file @ ..] = data else { return };
    let declared = match choice % 4 {
        0 => "",
        1 => "KEY; NAME",
        2 => "KEY numc(4); SUM decimal(13,3); DAY date",
        _ => return read_as_made(&String::from_utf8_lossy(file)),
    };
    let Some(table) = Source::new(FormatType::SapList, Format::default(), declared).read(file) else { return };
    for (line, values) in table.beside(file) {
        let texts = table.columns.iter().zip(values).filter(|(column, _)| column.ty == Type::Text);
        texts.filter_map(|(_, value)| value.as_deref()).for_each(|value| assert!(line.contains(value), "{value:?}"));
    }
}

/// Prints a list with a numbered row for each line of any names, and expects them back.
fn read_as_made(names: &str) {
    let names: Vec<&str> = names.split(['\n', '\r']).collect();
    let width = names.iter().map(|name| name.chars().count()).fold(4, usize::max);
    let rows: String = names.iter().enumerate().map(|(key, name)| format!("|{key:04}|{name:width$}|\n")).collect();
    let file = format!("Stock 1\n-------\n|KEY |{:width$}|\n|-----|\n{rows}-------\n", "NAME");
    let source = Source::new(FormatType::SapList, Format::default(), "KEY; NAME");
    let rows = source.read_whole(file.as_bytes()).unwrap().rows;
    let read: Vec<String> = rows.into_iter().map(|(_, row)| row.unwrap().remove(1).unwrap_or_default()).collect();
    assert!(read.iter().map(|name| name.trim()).eq(names.iter().map(|name| name.trim())), "{read:?}");
}
