//! Cells into the text types.

use std::sync::Arc;

use thalweg_dsl::Type;

use super::group::CELLS;
use super::{Cell, ColumnReader, Mode};
use crate::value::fault::Gaps;
use crate::value::views::Views;
use crate::value::{Converted, Reason};

impl ColumnReader {
    pub(super) fn texts(&self, text: &str, cells: &[Cell]) -> Converted {
        let is_cast = matches!(self.mode, Mode::Cast(_));
        match self.ty {
            Type::Char(_) => {
                let trimmed = |cell: &Cell| match cell.range() {
                    Some(range) => Cell::new(range.start..range.start + text[range].trim_end_matches(' ').len()),
                    None if is_cast => Cell::NULL,
                    None => Cell::new(0..0),
                };
                self.build(text, &cells.iter().map(trimmed).collect::<Vec<_>>())
            }
            _ => self.build(text, cells),
        }
    }

    fn build(&self, text: &str, cells: &[Cell]) -> Converted {
        let (mut gaps, mut views) = (Gaps::new(cells.len()), Views::new(cells.len(), text.len()));
        let mut padded = String::new();
        for (first, cells) in (0..).step_by(CELLS).zip(cells.chunks(CELLS)) {
            if self.fit_as_they_are(text, cells) {
                gaps.null_group(first, views.extend(text, cells));
                continue;
            }
            for (row, cell) in (first..).zip(cells) {
                let is_digits = matches!((&self.ty, self.mode), (Type::Numc(_), Mode::Declared | Mode::Inferred));
                let value =
                    cell.range().map(|range| &text[range]).filter(|value| !is_digits || !value.trim().is_empty());
                match value.map(|value| self.fitted(value, &mut padded)) {
                    Some(Ok(value)) => {
                        views.push(value);
                        continue;
                    }
                    Some(Err(reason)) => gaps.refuse(row, value.map(String::from), reason),
                    None => gaps.null(row),
                }
                views.push("");
            }
        }
        gaps.finish(None, |nulls| Arc::new(views.finish(nulls)))
    }

    fn fit_as_they_are(&self, text: &str, cells: &[Cell]) -> bool {
        match self.ty {
            Type::Varchar(limit) | Type::Char(limit) => {
                cells.iter().fold(0, |longest, cell| cell.end.saturating_sub(cell.start).max(longest)) <= limit
            }
            Type::Numc(width) => cells
                .iter()
                .filter_map(|cell| cell.range())
                .all(|range| range.len() == width as usize && text.as_bytes()[range].iter().all(u8::is_ascii_digit)),
            _ => true,
        }
    }

    fn fitted<'a>(&self, value: &'a str, padded: &'a mut String) -> Result<&'a str, Reason> {
        match self.ty {
            Type::Numc(width) => {
                let digits = value.trim();
                if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                    return Err(Reason::NotDigits(self.ty.clone()));
                }
                let zeros = (width as usize).checked_sub(digits.len()).ok_or_else(|| self.too_long(digits.len()))?;
                padded.clear();
                padded.extend(std::iter::repeat_n('0', zeros));
                padded.push_str(digits);
                Ok(padded)
            }
            Type::Varchar(limit) | Type::Char(limit) if value.len() > limit as usize => {
                let length = value.chars().count();
                if length > limit as usize { Err(self.too_long(length)) } else { Ok(value) }
            }
            _ => Ok(value),
        }
    }

    fn too_long(&self, length: usize) -> Reason {
        Reason::TooLong { length, ty: self.ty.clone() }
    }
}
