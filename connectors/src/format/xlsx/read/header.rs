//! Finds a sheet's table: its columns, and its header of one row or two.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use thalweg_dsl::{Column, Format, fold};

use super::rows::{Row, Rows};
use crate::Result;
use crate::format::Input;
use crate::format::text::{Grid, SEARCHED_ROWS, check_titles, column_names, count_names, folded_names};
use crate::format::xlsx::area::Area;

#[derive(Debug)]
pub struct Header {
    pub names: Vec<String>,
    /// Where each is in the sheet, ascending.
    pub columns: Vec<u32>,
    /// How many of the first rows are not data.
    pub rows: usize,
    /// How many of those a guess has taken for a title.
    pub titles: usize,
}

/// The first rows of a sheet, without its empty columns.
struct Top<'a> {
    rows: &'a Rows,
    /// Those of `rows` that are not blank, each with its index there.
    searched: Vec<(usize, Row<'a>)>,
    columns: Vec<u32>,
}

fn used_columns<'a>(rows: impl Iterator<Item = Row<'a>>) -> BTreeSet<u32> {
    rows.flat_map(|row| row.cells).map(|cell| cell.column).collect()
}

impl Grid for Top<'_> {
    fn height(&self) -> usize {
        self.searched.len()
    }

    fn width(&self) -> usize {
        (0..self.height()).map(|row| self.filled(row)).max().unwrap_or(0)
    }

    fn texts(&self, row: usize) -> impl Iterator<Item = Cow<'_, str>> {
        let mut texts = vec![Cow::Borrowed(""); self.columns.len()];
        for cell in self.searched[row].1.cells {
            texts[self.columns.partition_point(|column| *column < cell.column)] =
                match self.rows.spell(&cell.value, false) {
                    // A name is often broken over lines to fit its column.
                    text if text.contains('\n') => text.split_whitespace().collect::<Vec<_>>().join(" ").into(),
                    text => text,
                };
        }
        texts.into_iter()
    }

    fn is_set_off(&self, row: usize) -> bool {
        self.searched[row].1.number > self.searched[row - 1].1.number + 1
    }
}

impl Top<'_> {
    fn names(&self, row: usize) -> Vec<String> {
        self.texts(row).map(|cell| cell.trim().to_owned()).collect()
    }

    /// The names that a row makes with the one below. A merged cell has its text in its first cell only, so a name
    /// above reaches right over empty cells. Of the ways to join two names, a declared one wins.
    fn joined(&self, row: usize, declared: &HashSet<String>) -> Vec<String> {
        let mut group = String::new();
        let join = |(above, below): (String, String)| {
            if below.is_empty() {
                group.clear();
                return above;
            }
            if !above.is_empty() {
                group = above;
            }
            let spaced = format!("{group} {below}").trim().to_owned();
            let ways = [spaced.clone(), format!("{group}_{below}"), below];
            ways.into_iter().find(|name| declared.contains(&fold(name))).unwrap_or(spaced)
        };
        self.names(row).into_iter().zip(self.names(row + 1)).map(join).collect()
    }

    /// Whether a row and the next only name the columns together, and stand above values.
    fn is_pair(&self, row: usize) -> bool {
        let (above, below) = (self.names(row), self.names(row + 1));
        let pairs = || above.iter().zip(&below).map(|(above, below)| (!above.is_empty(), !below.is_empty()));
        let spans = pairs().zip(pairs().skip(1)).any(|pair| pair == ((true, true), (false, true)));
        let named = below.iter().filter(|name| !name.is_empty());
        let repeats = named.clone().collect::<HashSet<_>>().len() < named.count();
        let needs_above = self.filled(row) > 1 && (repeats || pairs().any(|pair| pair == (true, false)));
        spans && needs_above && !self.has_values(row + 1) && (row + 2..self.height()).any(|row| self.has_values(row))
    }

    /// The rows of the header, and the names.
    fn header(
        &self,
        format: &Format,
        declared: &[Column],
        input: &Input,
    ) -> Result<(RangeInclusive<usize>, Vec<String>)> {
        let wanted = folded_names(declared);
        let mut pairs = (0..self.height() - 1).filter(|row| !self.is_set_off(row + 1));
        let (row, named) = self.naming(&wanted);
        let pair = if named < wanted.len() {
            pairs.find(|&row| count_names(self.joined(row, &wanted), &wanted) == wanted.len())
        } else if named > 0 {
            // The declared names may all lie in one of the two rows.
            pairs.find(|&top| (top == row || top + 1 == row) && self.is_pair(top))
        } else {
            let first_values =
                (0..self.height()).find(|&row| self.filled(row) * 2 > self.width() && self.has_values(row));
            pairs.find(|&top| first_values.is_none_or(|values| top <= values) && self.is_pair(top))
        };
        if let Some(top) = pair {
            return Ok((top..=top + 1, self.joined(top, &wanted)));
        }
        let row = if named > 0 { row } else { self.guess_header(format, input)? };
        Ok((row..=row, self.names(row)))
    }
}

pub fn find(rows: &Rows, format: &Format, area: &Area, declared: &[Column], input: &Input) -> Result<Header> {
    let searched: Vec<_> =
        rows.from(0).enumerate().filter(|(_, row)| !rows.is_blank(row)).take(SEARCHED_ROWS).collect();
    let columns = used_columns(searched.iter().map(|(_, row)| *row)).into_iter().collect();
    let top = Top { rows, searched, columns };
    let mut titles = 0;
    let (skipped, named): (usize, Vec<(u32, String)>) = if top.height() == 0 {
        (rows.len(), Vec::new())
    } else if format.header == Some(false) {
        // An empty column keeps its place, since names go by position.
        let first = if format.range.is_some() { *area.columns.start() } else { top.columns[0] };
        let last = top.columns[top.columns.len() - 1];
        let names = declared.iter().map(|column| column.name.clone()).chain(iter::repeat(String::new()));
        (0, (first..).zip(names).take(declared.len().max((last + 1 - first) as usize)).collect())
    } else {
        let (header, names) = top.header(format, declared, input)?;
        check_titles(&top, header.clone(), declared.is_empty(), input, || {
            let row = top.searched[*header.start()].1.number + 1;
            format!("move the header to the top, or let `format.range` start at its row, as `A{row}` does")
        })?;
        titles = if declared.is_empty() { *header.start() } else { 0 };
        (
            top.searched[*header.end()].0 + 1,
            top.columns.iter().copied().zip(names).filter(|(_, name)| !name.is_empty()).collect(),
        )
    };
    // A column without a name counts only if it has values.
    let mut all: BTreeMap<u32, String> = named.into_iter().collect();
    for column in used_columns(rows.from(skipped).filter(|row| !rows.is_blank(row))) {
        all.entry(column).or_default();
    }
    let (columns, names) = all.into_iter().unzip();
    Ok(Header { names: column_names(names, declared, input)?, columns, rows: skipped, titles })
}
