//! Tells the titles above a header, which are left out, from rows of data, which must not be.

use std::iter;
use std::ops::RangeInclusive;

use thalweg_dsl::fold;

use super::grid::{Grid, count_names, is_label, is_value};
use crate::format::Input;
use crate::{Error, Result};

/// What a cell holds, each as a bit.
const NOTHING: u8 = 1;
const TEXT: u8 = 2;
const VALUE: u8 = 4;

fn kind(cell: impl AsRef<str>) -> u8 {
    match cell.as_ref().trim() {
        "" => NOTHING,
        cell if is_value(cell) => VALUE,
        _ => TEXT,
    }
}

/// Refuses a header below what may be data, as in a file that was sorted or put together from two.
/// `is_guessed` says that no declared name has shown the header.
pub fn check_titles(
    grid: &impl Grid,
    header: RangeInclusive<usize>,
    is_guessed: bool,
    input: &Input,
    fix: impl FnOnce() -> String,
) -> Result<()> {
    let top = *header.start();
    if top == 0 {
        return Ok(());
    }
    let Some(row) = below_other_header(grid, top).or_else(|| like_data(grid, header, is_guessed)) else {
        return Ok(());
    };
    let start = |row| grid.texts(row).find(|cell| kind(cell) != NOTHING).unwrap_or_default();
    let cause =
        format!("the row of `{:.40}` may be data, but stands above the header of `{:.40}`", start(row), start(top));
    Err(Error::Mismatch { file: input.name().clone(), cause, fix: fix() })
}

/// For a [`crate::format::Description`], if so many rows stand above a header that was guessed.
pub fn titles_note(rows: usize) -> Option<String> {
    let rows = if rows == 1 { "1 row".into() } else { format!("{} rows", Some(rows).filter(|rows| *rows > 0)?) };
    Some(format!("was read without its title, the {rows} above the header"))
}

/// The row after one that has nothing but some of the header's names.
fn below_other_header(grid: &impl Grid, top: usize) -> Option<usize> {
    let names = grid.texts(top).filter(|cell| kind(cell) == TEXT).map(|cell| fold(cell.trim())).collect();
    (1..top).find(|row| count_names(grid.texts(row - 1), &names) >= grid.filled(row - 1).max(2))
}

/// A row whose cells are of the kinds that their columns have below the header.
fn like_data(grid: &impl Grid, header: RangeInclusive<usize>, is_guessed: bool) -> Option<usize> {
    let (top, mut columns) = (*header.start(), Vec::new());
    for row in header.end() + 1..grid.height() {
        let cells: Vec<u8> = grid.texts(row).map(kind).collect();
        columns.resize(columns.len().max(cells.len()), 0);
        columns.iter_mut().zip(cells).for_each(|(kinds, kind)| *kinds |= kind);
    }
    let width = grid.width().max(grid.filled(top));
    (0..top).find(|&row| {
        let (filled, is_set_off) = (grid.filled(row), (row + 1..=top).any(|later| grid.is_set_off(later)));
        // No title starts with a bare number.
        let is_numbered = grid.texts(row).next().map(kind) == Some(VALUE);
        let is_detail = grid.texts(row).next().is_some_and(is_label) || is_set_off && filled <= 2 && !is_numbered;
        // A guess may have passed over a header that names few columns, and the rows that fill as few.
        let is_wide = filled * 2 > width || is_numbered && filled * 2 == width || is_guessed && row > 0 && !is_set_off;
        let fits = |(kinds, kind): (&u8, u8)| kinds & kind != 0 || *kinds == NOTHING || kind == NOTHING && is_numbered;
        let cells = grid.texts(row).map(kind).chain(iter::repeat(NOTHING));
        !is_detail && is_wide && filled <= width && columns.iter().zip(cells).all(fits)
    })
}
