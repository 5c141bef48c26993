//! Starts to read a CSV file.

use std::sync::Arc;

use thalweg_dsl::{Column, Format};

use super::header::{self, Header, Table};
use super::rows::File;
use crate::format::text::{self, Columns, Conversion, Cutter, Sizes};
use crate::format::{Description, Input, Reader, Scan};
use crate::value::{Notation, Origin};
use crate::{Result, Units};

#[derive(Debug)]
pub struct CsvReader {
    format: Format,
    notation: Notation,
    pub(super) sizes: Sizes,
}

impl CsvReader {
    pub fn new(format: &Format, file: &Arc<str>) -> Result<Self> {
        Ok(Self { format: format.clone(), notation: text::notation(format, file)?, sizes: Sizes::default() })
    }

    fn null(&self) -> &str {
        self.format.null.as_deref().unwrap_or_default()
    }

    /// Finds the header, and lets `look` at the first rows.
    pub(super) fn start<T>(
        &self,
        input: &Input,
        declared: &[Column],
        look: impl Fn(&Columns, &Table) -> Result<T>,
    ) -> Result<(Cutter, Header, T)> {
        let mut cutter = Cutter::open(input, self.sizes)?;
        let (header, seen) = cutter.sample(|text, whole| {
            let (header, table) = header::find(text, whole, &self.format, declared, input)?;
            if !whole && table.rows.is_empty() {
                return Ok(None);
            }
            let origin = if header.dialect.delimiter == "," { Origin::CommaSeparated } else { Origin::OtherText };
            let values = |position| table.values(&header, position, self.null());
            let columns = Columns { names: &header.names, values: &values, notation: &self.notation, origin };
            Ok(Some((header.clone(), look(&columns, &table)?)))
        })?;
        Ok((cutter, header, seen))
    }
}

impl Reader for CsvReader {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let (_, _, description) = self.start(input, declared, |columns, table| {
            Ok(text::describe(columns, declared, infer, input, table.row_bytes()))
        })?;
        Ok(description)
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let (mut cutter, header, conversion) = self.start(input, scan.declared(), |columns, _| {
            (!columns.names.is_empty()).then(|| Conversion::new(columns, scan, input)).transpose()
        })?;
        let Some(conversion) = conversion else { return Ok(Box::new(std::iter::empty())) };
        cutter.skip(header.end);
        Ok(cutter.units(File { header, conversion, null: self.null().into() }))
    }
}
