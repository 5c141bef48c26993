//! Cells into the text types.

use std::ops::Range;
use std::sync::Arc;

use thalweg_dsl::Type;

use super::{Cells, ColumnReader, Mode};
use crate::value::fault::Gaps;
use crate::value::views::Views;
use crate::value::{Converted, Reason};

impl ColumnReader {
    pub(super) fn texts(&self, text: &str, cells: impl Cells) -> Converted {
        let is_cast = matches!(self.mode, Mode::Cast(_));
        match self.ty {
            Type::Char(limit) => {
                let cells = cells.map(|cell| cell.or((!is_cast).then_some(0..0)));
                build(text, cells, |views, cell| {
                    let length = text[cell.clone()].trim_end_matches(' ').len();
                    self.push_within(limit, views, text, cell.start..cell.start + length)
                })
            }
            Type::Numc(width) => {
                let cells = cells.map(|cell| cell.filter(|cell| is_cast || !text[cell.clone()].trim().is_empty()));
                let mut padded = String::new();
                build(text, cells, |views, cell| {
                    if cell.len() == width as usize && text[cell.clone()].bytes().all(|byte| byte.is_ascii_digit()) {
                        views.push_cell(text, cell);
                        return Ok(());
                    }
                    let digits = text[cell].trim();
                    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                        return Err(Reason::NotDigits(self.ty.clone()));
                    }
                    let zeros =
                        (width as usize).checked_sub(digits.len()).ok_or_else(|| self.too_long(digits.len()))?;
                    padded.clear();
                    padded.extend(std::iter::repeat_n('0', zeros));
                    padded.push_str(digits);
                    views.push(&padded);
                    Ok(())
                })
            }
            Type::Varchar(limit) => build(text, cells, |views, cell| self.push_within(limit, views, text, cell)),
            _ => build(text, cells, |views, cell| {
                views.push_cell(text, cell);
                Ok(())
            }),
        }
    }

    #[inline(always)]
    fn push_within(&self, limit: u32, views: &mut Views, text: &str, cell: Range<usize>) -> Result<(), Reason> {
        if cell.len() > limit as usize {
            let length = text[cell.clone()].chars().count();
            if length > limit as usize {
                return Err(self.too_long(length));
            }
        }
        views.push_cell(text, cell);
        Ok(())
    }

    fn too_long(&self, length: usize) -> Reason {
        Reason::TooLong { length, ty: self.ty.clone() }
    }
}

/// `push` adds one view, or fails and adds none.
#[inline(never)]
fn build(
    text: &str,
    cells: impl Cells,
    mut push: impl FnMut(&mut Views, Range<usize>) -> Result<(), Reason>,
) -> Converted {
    let mut gaps = Gaps::new(cells.len());
    let mut views = Views::new(cells.len(), text.len());
    for (row, cell) in cells.enumerate() {
        match cell {
            Some(cell) => match push(&mut views, cell.clone()) {
                Ok(()) => continue,
                Err(reason) => gaps.refuse(row, Some(text[cell].into()), reason),
            },
            None => gaps.null(row),
        }
        views.push_empty();
    }
    gaps.finish(None, |nulls| Arc::new(views.finish(nulls)))
}
