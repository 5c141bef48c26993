//! Gathers the values of a column that does not nest.

use thalweg_dsl::Type;

use super::node::{Built, Misfit, Wider};
use super::scanner::{Kind, unescape};
use super::shape::kinds_of;
use crate::format::text::Cell;
use crate::value::{ColumnReader, Widen};

/// Appends the plain spelling of a value that a service writes in its own way, or says why it has none.
pub type Respell = fn(&str, &mut String) -> Result<(), String>;

#[derive(Debug, Clone)]
pub struct Leaf {
    pub respell: Option<Respell>,
    pub reader: ColumnReader,
    /// The kinds that need no note in `noted`.
    usual: u8,
    /// The kinds that do not make the column text.
    allowed: u8,
    pub inferred: bool,
    pub cells: Vec<Cell>,
    noted: Vec<(usize, Kind)>,
}

impl Leaf {
    pub fn new(reader: ColumnReader, inferred: bool) -> Self {
        let allowed = if inferred { kinds_of(reader.ty()) } else { u8::MAX };
        let usual = allowed & !(Kind::Escaped as u8);
        Self { respell: None, reader, usual, allowed, inferred, cells: Vec::new(), noted: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, (kind, cell): (Kind, Cell)) {
        if kind as u8 & self.usual == 0 {
            self.noted.push((self.cells.len(), kind));
        }
        self.cells.push(cell);
    }

    pub fn resize(&mut self, len: usize) {
        self.cells.resize(len, Cell::NULL);
        self.noted.truncate(self.noted.partition_point(|(index, _)| *index < len));
    }

    pub fn finish(&mut self, text: &str, copied: &mut String) -> Result<Built, Wider> {
        let raw = |cell: Cell| &text[cell.range().unwrap_or_default()];
        let as_text = |index, value: &str| Wider { index, value: value.into(), ty: Type::Text };
        if let Some(&(index, _)) = self.noted.iter().find(|(_, kind)| *kind as u8 & self.allowed == 0) {
            return Err(as_text(index, raw(self.cells[index])));
        }
        let mut misfits = Vec::new();
        let mut source = text;
        if !self.noted.is_empty() || self.respell.is_some() {
            copied.clear();
            let mut unescaped = String::new();
            let mut escaped = self.noted.iter().map(|(index, _)| *index).peekable();
            for (index, cell) in self.cells.iter_mut().enumerate().filter(|(_, cell)| **cell != Cell::NULL) {
                let start = copied.len();
                let copy = match (escaped.next_if_eq(&index).is_some(), self.respell) {
                    (false, None) => {
                        copied.push_str(raw(*cell));
                        Ok(())
                    }
                    (false, Some(respell)) => respell(raw(*cell), copied),
                    (true, None) => unescape(raw(*cell), copied).map_err(|flaw| flaw.to_string()),
                    (true, Some(respell)) => {
                        unescaped.clear();
                        let read = unescape(raw(*cell), &mut unescaped).map_err(|flaw| flaw.to_string());
                        read.and_then(|()| respell(&unescaped, copied))
                    }
                };
                if let Err(reason) = copy {
                    misfits.push(Misfit { index, value: Some(raw(*cell).into()), reason });
                    *cell = Cell::NULL;
                    continue;
                }
                *cell = Cell::new(start..copied.len());
            }
            source = copied;
        }
        let converted = self.reader.read_cells(source, &self.cells).map_err(|Widen { row, value, wider }| Wider {
            index: row,
            value,
            ty: wider,
        })?;
        // A blank string is not NULL.
        if self.inferred && !self.reader.ty().is_text() && converted.values.null_count() > 0 {
            let is_blank = |cell: &Cell| cell.range().is_some_and(|range| source[range].trim().is_empty());
            if let Some(index) = self.cells.iter().position(is_blank) {
                return Err(as_text(index, ""));
            }
        }
        let faults = converted.faults.into_iter();
        misfits.extend(faults.map(|fault| Misfit {
            index: fault.row,
            value: fault.value,
            reason: fault.reason.to_string(),
        }));
        Ok(Built { values: converted.values, misfits })
    }
}
