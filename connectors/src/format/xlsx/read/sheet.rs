//! Cuts a sheet between rows, and finds the cells of a piece.

use std::io;

use quick_xml::events::BytesStart;

use super::rows::{Cell, Rows, Value};
use super::workbook::{Style, Workbook};
use super::xml::{self, Events, Pieces, attribute, invalid, start_tags};
use crate::format::xlsx::area::{Area, corner};

pub struct Piece {
    xml: Vec<u8>,
    /// The number after that of the last row before it.
    pub first: u32,
}

pub struct Cutter {
    pieces: Pieces,
    next: u32,
    /// The end of `format.range`, if it has one.
    last: Option<u32>,
}

impl Cutter {
    pub fn new(part: Box<dyn io::Read + Send>, area: &Area) -> Self {
        let last = Some(*area.rows.end()).filter(|last| last < Area::ALL.rows.end());
        Self { pieces: Pieces::new(part, "row"), next: 0, last }
    }

    /// How far the sheet has been cut.
    pub fn row(&self) -> u32 {
        self.next
    }

    pub fn next(&mut self) -> io::Result<Option<Piece>> {
        let first = self.next;
        if self.last.is_some_and(|last| first > last) {
            return Ok(None);
        }
        let Some(xml) = self.pieces.next()? else { return Ok(None) };
        // A row without a number follows the one before it.
        let (mut after, mut unnumbered) = (first, 0);
        for start in start_tags(&xml, "row") {
            let is_bare = xml[start..].starts_with(b"<row>");
            if !is_bare
                && let Some((tag, _)) = Events::new(&xml[start..]).element()?
                && let Some(number) = row_number(&tag)?
            {
                after = number + 1;
                break;
            }
            unnumbered += 1;
        }
        self.next = after.saturating_add(unnumbered);
        Ok(Some(Piece { xml, first }))
    }
}

fn row_number(tag: &BytesStart) -> io::Result<Option<u32>> {
    let number = |text: String| text.parse::<u32>().ok()?.checked_sub(1);
    attribute(tag, "r").map(|text| number(text).ok_or_else(|| invalid("a row has no valid number"))).transpose()
}

impl Piece {
    /// Adds the cells that lie in `area` to `rows`.
    pub fn parse(&self, workbook: &Workbook, area: &Area, rows: &mut Rows) -> io::Result<()> {
        let (mut events, mut row, mut next_row, mut column) = (Events::new(&self.xml), self.first, self.first, 0);
        while let Some((tag, has_content)) = events.element()? {
            match tag.local_name().into_inner() {
                "row" => {
                    row = row_number(&tag)?.unwrap_or(next_row);
                    if row < next_row {
                        return Err(invalid("its rows are out of order"));
                    }
                    (next_row, column) = (row.saturating_add(1), 0);
                }
                "c" => {
                    let (mut kind, mut style) = ("n".into(), Style::Number);
                    for attribute in tag.attributes().with_checks(false) {
                        let attribute = attribute.map_err(invalid)?;
                        match attribute.key.into_inner() {
                            "r" => {
                                let named = corner(&attribute.value)
                                    .and_then(|(named, _)| named)
                                    .filter(|named| *named >= column);
                                column = named.ok_or_else(|| invalid("a cell's address is wrong or out of order"))?;
                            }
                            "s" => {
                                let known =
                                    attribute.value.parse().ok().and_then(|index: usize| workbook.styles.get(index));
                                style = known.copied().unwrap_or(Style::Number);
                            }
                            "t" => kind = attribute.value,
                            _ => {}
                        }
                    }
                    if !Area::ALL.rows.contains(&row) || !Area::ALL.columns.contains(&column) {
                        return Err(invalid("a cell lies outside the sheet"));
                    }
                    if has_content {
                        let start = rows.text.len();
                        let has_formula = events.content(&mut rows.text)?;
                        if !area.rows.contains(&row) || !area.columns.contains(&column) {
                            rows.text.truncate(start);
                        } else if let Some(value) = value(&kind, style, has_formula, workbook, &mut rows.text, start)? {
                            rows.push(row, Cell { column, value });
                        }
                    }
                    column += 1;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// What a cell holds whose content is `text` from `start` on.
fn value(
    kind: &str,
    style: Style,
    has_formula: bool,
    workbook: &Workbook,
    text: &mut String,
    start: usize,
) -> io::Result<Option<Value>> {
    let (content, range) = (text[start..].trim_ascii(), start..text.len());
    let wrong = || invalid(format!("a cell of the type `{kind:.20}` holds `{content:.40}`"));
    Ok(Some(match (kind, style) {
        ("inlineStr" | "str", _) => {
            xml::unescape(text, start);
            Value::Text(start..text.len())
        }
        _ if content.is_empty() => return Ok(has_formula.then_some(Value::Uncalculated)),
        ("s", _) => {
            Value::Shared(content.parse().ok().filter(|index| workbook.shared(*index).is_some()).ok_or_else(wrong)?)
        }
        ("b", _) => Value::Boolean(matches!(content, "1" | "true")),
        ("e", _) => Value::Error(range),
        ("d", _) => Value::Iso(range),
        ("n", Style::Number) => Value::Number(range),
        ("n", Style::Moment) => content.parse().map_or(Value::Text(range), Value::Moment),
        ("n", Style::Duration) => content.parse().map_or(Value::Text(range), Value::Duration),
        _ => return Err(wrong()),
    }))
}
