//! Runs a statement for many rows of parameters at once.

use std::iter::StepBy;
use std::ops::Range;

use arrow::array::{Array, LargeBinaryArray};
use odbc_api::sys::{self, Pointer, SqlDataType, StatementAttribute};

use super::{Answer, Buffer, Statement, Wire};

const ARRAY_ROWS: usize = 4096;
const ARRAY_BYTES: usize = 4 << 20;
/// A longer value has to be sent as a long type.
const SHORT_BYTES: usize = 8000;
/// The warnings that a row failed, that text was cut and that a fraction was.
const CHANGES: [&str; 3] = ["01S01", "01004", "01S07"];

#[derive(Clone)]
pub struct Parameter {
    pub wire: Wire,
    pub code: SqlDataType,
    /// The size and digits of a number or a time. Other values have the size of the longest.
    pub shape: Option<(usize, i16)>,
    pub values: LargeBinaryArray,
    /// The driver would give each value of an array the length of the first.
    pub goes_alone: bool,
}

impl Parameter {
    pub fn at(&self, row: usize) -> Self {
        Self { values: self.values.slice(row, 1), ..*self }
    }

    fn longest(&self, rows: impl Iterator<Item = usize>) -> usize {
        rows.map(|row| self.values.value(row).len()).max().unwrap_or(0)
    }
}

impl Statement {
    /// The statement has the parameters once for each of the rows that it takes `together`, of which there is a multiple.
    /// Tells how many rows were changed in all.
    pub fn execute_all(&mut self, parameters: &[Parameter], rows: Range<usize>, together: usize) -> Answer<u64> {
        let (mut start, mut changed) = (rows.start, 0);
        while start < rows.end {
            let taken = |count: usize| start..start + count * together;
            let bytes =
                |count| taken(count).len() * parameters.iter().map(|each| each.longest(taken(count))).sum::<usize>();
            // A driver repeats only a statement that has parameters.
            let mut count = if parameters.is_empty() || parameters.iter().any(|each| each.goes_alone) {
                1
            } else {
                ARRAY_ROWS.min(rows.end - start) / together
            };
            while count > 1 && bytes(count) > ARRAY_BYTES {
                count /= 2;
            }
            self.execute(parameters, taken(count), together)?;
            changed += self.changed_rows()?;
            start += count * together;
        }
        Ok(changed)
    }

    /// Some drivers give one count for all parameters, and others one for each row of them.
    pub fn changed_rows(&mut self) -> Answer<u64> {
        let mut all = 0;
        loop {
            let mut count = 0;
            // SAFETY: the handle is alive.
            self.handle.check(unsafe { sys::SQLRowCount(self.raw(), &mut count) })?;
            all += u64::try_from(count).unwrap_or(0);
            // SAFETY: the parameters are still bound to live buffers.
            if !self.handle.check_rows(unsafe { sys::SQLMoreResults(self.raw()) }, &CHANGES)? {
                return Ok(all);
            }
        }
    }

    pub(super) fn execute(&mut self, parameters: &[Parameter], rows: Range<usize>, together: usize) -> Answer<()> {
        // SAFETY: the handle is alive, and forgets the old buffers before they go.
        self.handle.check(unsafe { sys::SQLFreeStmt(self.raw(), sys::FreeStmtOption::ResetParams) })?;
        self.bound.clear();
        // SAFETY: this attribute is a number.
        unsafe { self.set(StatementAttribute::ParamsetSize, (rows.len() / together) as Pointer) }?;
        let places = rows.clone().take(together).flat_map(|first| parameters.iter().map(move |each| (first, each)));
        for (number, (first, parameter)) in (1..=u16::MAX).zip(places) {
            self.bind(number, parameter, (first..rows.end).step_by(together))?;
        }
        // SAFETY: each bound buffer has as many rows as were announced.
        self.handle.check_rows(unsafe { sys::SQLExecute(self.raw()) }, &CHANGES).map(drop)
    }

    fn bind(&mut self, number: u16, parameter: &Parameter, rows: StepBy<Range<usize>>) -> Answer<()> {
        let Parameter { wire, code, shape, values, .. } = parameter;
        let longest = parameter.longest(rows.clone());
        let mut buffer = Buffer::new(*wire, longest, rows.len());
        for (at, row) in rows.enumerate() {
            let value = values.value(row);
            buffer.value(at)[..value.len()].copy_from_slice(value);
            buffer.lengths[at] = if values.is_null(row) { sys::NULL_DATA } else { value.len() as sys::Len };
        }
        let code = match (wire, longest > SHORT_BYTES) {
            (Wire::Utf8, true) => SqlDataType::EXT_LONG_VARCHAR,
            (Wire::Utf16, true) => SqlDataType::EXT_W_LONG_VARCHAR,
            (Wire::Binary, true) => SqlDataType::EXT_LONG_VAR_BINARY,
            _ => *code,
        };
        let (size, digits) = shape.unwrap_or(((longest / wire.terminator().max(1)).max(1), 0));
        let (words, stride, lengths) =
            (buffer.words.as_mut_ptr().cast(), buffer.stride as sys::Len, buffer.lengths.as_mut_ptr());
        self.bound.push(buffer);
        // SAFETY: the statement keeps the buffer until it unbinds it, and no length exceeds the stride.
        let bound = unsafe {
            sys::SQLBindParameter(
                self.raw(),
                number,
                sys::ParamType::Input,
                wire.c_type(),
                code,
                size,
                digits,
                words,
                stride,
                lengths,
            )
        };
        self.handle.check(bound).map(drop)
    }
}
