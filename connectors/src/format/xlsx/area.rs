//! A rectangle of cells, as `format.range` names it.

use std::ops::RangeInclusive;

pub const SHEET_ROWS: u32 = 1_048_576;
pub const SHEET_COLUMNS: u32 = 16_384;

/// Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Area {
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
}

impl Area {
    pub const ALL: Area = Area { rows: 0..=SHEET_ROWS - 1, columns: 0..=SHEET_COLUMNS - 1 };

    /// Takes `B3:F200`. What is left out, as in `B3:F`, `B:F` or `B3`, reaches to the sheet's edge.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace(['$', ' '], "").to_ascii_uppercase();
        let (first, last) = text.split_once(':').unwrap_or((&text, ""));
        let ((left, top), (right, bottom)) = (corner(first)?, corner(last)?);
        let rows = top.unwrap_or(0)..=bottom.unwrap_or(SHEET_ROWS - 1);
        let columns = left.unwrap_or(0)..=right.unwrap_or(SHEET_COLUMNS - 1);
        (!first.is_empty() && !rows.is_empty() && !columns.is_empty()).then_some(Self { rows, columns })
    }
}

/// The column and the row, each if it is given.
pub fn corner(text: &str) -> Option<(Option<u32>, Option<u32>)> {
    let digits = text.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
    let letters = &text[..text.len() - digits.len()];
    let column = letters.bytes().try_fold(0, |column, letter| {
        Some(column * 26 + u32::from(letter - b'A') + 1).filter(|column| *column <= SHEET_COLUMNS)
    })?;
    let row = if digits.is_empty() { 0 } else { digits.parse().ok().filter(|row| (1..=SHEET_ROWS).contains(row))? };
    Some((column.checked_sub(1), row.checked_sub(1)))
}
