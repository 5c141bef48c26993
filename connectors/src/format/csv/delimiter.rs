//! Chooses the delimiter under which the start of a file is a table.

use std::cmp::Reverse;

use thalweg_dsl::{Column, Format, Type};

use super::header::Table;
use crate::format::Input;
use crate::format::text::{Grid, after_break, count_names, folded_names, is_value, lines};

const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

/// Whether a line has all the declared names, and no number, under one of the delimiters.
pub fn is_header(line: &str, declared: &[Column]) -> bool {
    let names = folded_names(declared);
    let has_names = |delimiter: char| {
        count_names(line.split(delimiter), &names) == names.len() && !line.split(delimiter).any(is_value)
    };
    !names.is_empty() && DELIMITERS.into_iter().any(has_names)
}

/// Excel's way to name the delimiter is a first line such as `sep=;`.
fn named_delimiter(text: &str) -> Option<(char, usize)> {
    let end = memchr::memchr2(b'\n', b'\r', text.as_bytes())?;
    let (word, rest) = text[..end].trim_matches('"').split_at_checked(4)?;
    let delimiter = rest.chars().next().filter(|first| *first != '"' && rest.chars().all(|other| other == *first))?;
    word.eq_ignore_ascii_case("sep=").then(|| (delimiter, after_break(text.as_bytes(), end)))
}

/// The table under the delimiter that fits best, and the row that has declared names, if any does.
pub fn best_table<'a>(
    text: &'a str,
    format: &Format,
    declared: &[Column],
    input: &Input,
) -> (Table<'a>, Option<usize>) {
    let skipped = format.skip.map_or(0, |skip| lines(text).nth(skip as usize).map_or(text.len(), |(start, _)| start));
    let named = named_delimiter(&text[skipped..]);
    let offset = skipped + named.map_or(0, |(_, end)| end);
    let text = &text[offset..];
    let given = format.delimiter.or(named.map(|(delimiter, _)| delimiter));
    let default = match (input.extension(), format.decimal) {
        ("tsv", _) => '\t',
        (_, Some(',')) => ';',
        _ => ',',
    };
    let names = folded_names(declared);
    let by_names = format.header != Some(false) && !names.is_empty();
    let judge = |delimiter| {
        let table = Table::new(text, offset, delimiter);
        let (row, found) = if by_names { table.naming(&names) } else { (0, 0) };
        let (fields, count) = table.usual_fields();
        // A file of one column may have any character in its values.
        let header = || table.rows.get(if found > 0 { row } else { table.likely_header() });
        let splits = (found > 0 || fields > 1) && header().is_some_and(|header| header.fields > 1);
        // Where both fit, commas are more likely decimal marks or prose than semicolons and tabs are.
        let fit = splits.then_some((count, delimiter != ',', fields));
        // Of two headers the later one would hide the rows between them.
        let place = (found > 0).then(|| (!table.has_values(row), Reverse(table.rows[row].start)));
        ((found, place, fit), table, row)
    };
    let mut best = judge(given.unwrap_or(default));
    let settled =
        given.is_some() || by_names && best.2 == 0 && matches!(best.0, (found, _, Some(_)) if found == names.len());
    for delimiter in DELIMITERS {
        if !settled && delimiter != default && memchr::memchr(delimiter as u8, text.as_bytes()).is_some() {
            let other = judge(delimiter);
            if other.0 > best.0 {
                best = other;
            }
        }
    }
    let ((found, ..), table, row) = best;
    // Where semicolons separate, a spreadsheet saves one column of amounts as `1,5` with no quotes.
    if let ([Column { ty, .. }], None, 1) = (declared, given, found)
        && matches!(ty, Type::Decimal { scale: 1.., .. } | Type::Real | Type::Double)
        && let [header, below @ ..] = &table.searched()[row..]
        && header.fields == 1
        && below.iter().any(|row| row.fields == 2)
        && below.iter().all(|row| row.fields == 1 || is_value(&text[row.start..row.end]))
    {
        let table = Table::new(text, offset, ';');
        let (row, _) = table.naming(&names);
        return (table, Some(row));
    }
    (table, (found > 0).then_some(row))
}
