//! Reads one sheet. A thread of its own parses the XML, while the lanes convert its cells.

mod header;
mod rows;
mod sheet;
mod table;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::{fmt, iter, thread};

use parking_lot::Mutex;
use thalweg_dsl::{Column, Format};

use self::rows::Rows;
use self::sheet::Sheet;
use self::table::Sample;
use super::area::Area;
use crate::format::{Description, Input, Reader, Scan, text};
use crate::value::Notation;
use crate::{Error, Result, Unit, Units};

/// How many blocks may wait for a lane.
const BLOCKS_AHEAD: usize = 8;

pub struct XlsxReader {
    format: Format,
    area: Area,
    notation: Notation,
    /// The sheet that was described last. Its shared strings take long to load, and it is likely read next.
    described: Mutex<Option<Sheet>>,
}

impl fmt::Debug for XlsxReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("XlsxReader").field(&self.format).finish()
    }
}

impl XlsxReader {
    pub fn new(format: &Format, file: &Arc<str>) -> Result<Self> {
        let area = format.range.as_deref().map_or(Ok(Area::ALL), |range| {
            Area::parse(range).ok_or_else(|| Error::Mismatch {
                file: file.clone(),
                cause: format!("`{range}` is not a range of cells"),
                fix: "write `format.range` as `B3:F200`, or as `B3:F` for all rows from there".into(),
            })
        })?;
        Ok(Self { format: format.clone(), area, notation: text::notation(format, file)?, described: Mutex::default() })
    }

    fn open(&self, input: &Input) -> Result<Sheet> {
        let described = self.described.lock().take_if(|sheet| sheet.input.name() == input.name());
        described.map_or_else(|| Sheet::open(input, self.format.sheet.as_deref()), Ok)
    }

    fn sample<'a>(&'a self, rows: &'a Rows, header: &'a header::Header) -> Sample<'a> {
        Sample { rows, header, notation: &self.notation, null: self.format.null.as_deref() }
    }

    /// The thread ends with the sheet, or as soon as the receiver is dropped.
    fn parse(&self, input: &Input) -> Result<Receiver<Result<Rows>>> {
        let (mut sheet, area) = (self.open(input)?, self.area.clone());
        let (sender, receiver) = sync_channel(BLOCKS_AHEAD);
        let parse = move || {
            let send =
                |rows| if sender.send(rows).is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
            if let Err(error) = sheet.walk(&area, |rows| send(Ok(rows))) {
                let _ = send(Err(error));
            }
        };
        thread::Builder::new().name("xlsx".into()).spawn(parse).map_err(|cause| input.failed(cause))?;
        Ok(receiver)
    }
}

impl Reader for XlsxReader {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let (mut sheet, mut first) = (self.open(input)?, Rows::default());
        sheet.walk(&self.area, |rows| {
            first = rows;
            ControlFlow::Break(())
        })?;
        *self.described.lock() = Some(sheet);
        let header = header::find(&first, &self.format, declared, input)?;
        Ok(self.sample(&first, &header).describe(declared, infer, input))
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let mut blocks = self.parse(input)?.into_iter();
        let first = blocks.next().transpose()?.unwrap_or_default();
        let header = header::find(&first, &self.format, scan.declared(), input)?;
        if header.names.is_empty() {
            return Ok(Box::new(iter::empty()));
        }
        let table = Arc::new(self.sample(&first, &header).table(scan, input)?);
        let mut next = header.rows.checked_sub(1).map(|last| first.row(last).number + 1);
        let mut skipped = header.rows;
        Ok(Box::new(iter::once(Ok(first)).chain(blocks).map(move |rows| {
            let (rows, table, first, after) = (rows?, table.clone(), std::mem::take(&mut skipped), next);
            next = rows.last_number().map(|last| last + 1).or(next);
            Ok(Box::new(iter::once_with(move || table.block(&rows, first, after))) as Unit)
        })))
    }
}
