//! Starts to read a CSV file.

use std::sync::Arc;

use thalweg_dsl::{Column, Format};

use super::delimiter::is_header;
use super::header::{self, Header, Table};
use super::rows::File;
use crate::format::sap_list::SapList;
use crate::format::text::{self, Columns, Conversion, Cutter, Sizes, SlicedReader, titles_note};
use crate::format::{Description, Input, Reader, Scan};
use crate::value::{Notation, Origin};
use crate::{Result, Units};

#[derive(Debug)]
pub struct CsvReader {
    format: Format,
    notation: Notation,
    sizes: Sizes,
}

impl CsvReader {
    pub fn new(format: &Format, file: &Arc<str>, sizes: Sizes) -> Result<Self> {
        Ok(Self { format: format.clone(), notation: text::notation(format, file)?, sizes })
    }

    fn null(&self) -> &str {
        self.format.null.as_deref().unwrap_or_default()
    }

    /// Finds the header, and lets `look` at the first rows. Gives nothing for an SAP list.
    pub(super) fn start<T>(
        &self,
        input: &Input,
        declared: &[Column],
        look: impl Fn(&Columns, &Table) -> Result<T>,
    ) -> Result<Option<(Cutter, Header, T)>> {
        let Format { kind, delimiter, header, skip, .. } = self.format;
        let may_be_list = kind.is_none() && delimiter.is_none() && header.is_none() && skip.is_none();
        let mut cutter = Cutter::open(input, self.sizes)?;
        let found = cutter.sample(|text, whole| {
            if may_be_list
                && let Some(titles) = SapList::titles_at_start_of(text)
                && !titles.iter().any(|title| is_header(title, declared))
            {
                return Ok(Some(None));
            }
            let (header, table) = header::find(text, whole, &self.format, declared, input)?;
            if !whole && table.rows.is_empty() {
                return Ok(None);
            }
            let origin = if header.dialect.delimiter == "," { Origin::CommaSeparated } else { Origin::OtherText };
            let values = |position| table.values(&header, position, self.null());
            let columns = Columns { names: &header.names, values: &values, notation: &self.notation, origin };
            Ok(Some(Some((header.clone(), look(&columns, &table)?))))
        })?;
        Ok(found.map(|(header, seen)| (cutter, header, seen)))
    }

    fn list(&self, input: &Input) -> Result<impl Reader> {
        SlicedReader::<SapList>::new(&self.format, input.name(), self.sizes)
    }
}

impl Reader for CsvReader {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let found = self.start(input, declared, |columns, table| {
            Ok(text::describe(columns, declared, infer, input, table.row_bytes()))
        })?;
        match found {
            Some((_, header, description)) => Ok(Description { note: titles_note(header.titles), ..description }),
            None => {
                let note =
                    "was read as an SAP list, without its titles and totals; `format: {type: csv}` prevents that";
                Ok(Description { note: Some(note.into()), ..self.list(input)?.describe(input, declared, infer)? })
            }
        }
    }

    fn reads_slices(&self) -> bool {
        true
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        match self.start(input, scan.declared(), |columns, _| Conversion::new(columns, scan, input))? {
            Some((_, header, _)) if header.names.is_empty() => text::no_table(scan, input),
            Some((mut cutter, header, conversion)) => {
                cutter.skip(header.end);
                let keeps_null_rows = self.format.null.as_deref() == Some("");
                Ok(cutter.units(File { header, conversion, null: self.null().into(), keeps_null_rows }))
            }
            None => self.list(input)?.read(input, scan),
        }
    }
}
