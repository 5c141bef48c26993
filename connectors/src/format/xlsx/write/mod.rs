//! Writes a workbook of one sheet. Each lane spells and compresses its own rows, which no library allows.

mod cells;
mod parts;
mod zip;

use std::sync::Arc;
use std::{io, mem};

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use thalweg_dsl::same_name;

use self::cells::Cells;
use self::parts::Styles;
use self::zip::{Archive, Deflater};
use super::area::{SHEET_COLUMNS, SHEET_ROWS};
use super::read::{has_formula, sheet_names};
use crate::format::{BinaryWriter, Input, Layout, Output};
use crate::{Encoder, Error, Load, Part, Refusal, Result};

const SHEET_NAME_LENGTH: usize = 31;

#[derive(Debug)]
pub struct XlsxWriter(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    file: Arc<str>,
    /// If the options name it.
    sheet: Option<String>,
    columns: Vec<Cells>,
    around_sheet: [(&'static str, String); 5],
    sheet_start: Vec<u8>,
    /// How many rows fit below the header.
    room: usize,
}

impl XlsxWriter {
    pub fn new(Layout { file, format, columns, extension }: &Layout) -> Result<Self> {
        let mismatch = |cause: String, fix: &str| Error::Mismatch { file: file.clone(), cause, fix: fix.into() };
        let (name, header) = (format.sheet.as_deref().unwrap_or("Sheet1"), format.header != Some(false));
        if !(1..=SHEET_NAME_LENGTH).contains(&name.encode_utf16().count())
            || name.contains(|character: char| character.is_control() || r"[]:*?/\".contains(character))
            || name.trim_matches('\'') != name
        {
            let fix = format!(r"use 1 to {SHEET_NAME_LENGTH} characters, none of `[]:*?/\`, and no `'` at an end");
            return Err(mismatch(format!("a sheet cannot be named `{name}`"), &fix));
        }
        if extension == "xlsm" {
            return Err(mismatch("a workbook with macros cannot be written".into(), "end the name with `.xlsx`"));
        }
        if columns.len() > SHEET_COLUMNS as usize {
            let cause = format!("{} columns are more than the {SHEET_COLUMNS} of a sheet", columns.len());
            return Err(mismatch(cause, "write fewer, or Parquet or CSV"));
        }
        let sheet_start = parts::sheet_start(columns, header)
            .ok_or_else(|| mismatch("a column's name is longer than a cell holds".into(), "rename it"))?;
        let mut styles = Styles::default();
        let columns = columns.iter().map(|column| styles.cells(column)).collect();
        let (around_sheet, room) = (parts::around_sheet(name, &styles), SHEET_ROWS as usize - usize::from(header));
        Ok(Self(Arc::new(Plan {
            file: file.clone(),
            sheet: format.sheet.clone(),
            columns,
            around_sheet,
            sheet_start,
            room,
        })))
    }
}

impl Plan {
    fn start(&self, out: Output) -> io::Result<Archive> {
        let mut archive = Archive::new(out);
        for (name, xml) in &self.around_sheet {
            archive.start(name)?;
            archive.add_text(xml.as_bytes())?;
            archive.end()?;
        }
        archive.start(parts::SHEET)?;
        archive.add_text(&self.sheet_start)?;
        Ok(archive)
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Io { action: "write", file: self.file.clone(), cause }
    }
}

impl BinaryWriter for XlsxWriter {
    fn begin(&self, out: Output, old: Option<&Input>) -> Result<Box<dyn Load>> {
        let plan = self.0.clone();
        if old.is_some() {
            let cause = "adding rows to a workbook would lose its other sheets, formulas and styles".into();
            return Err(Error::Mismatch { file: plan.file.clone(), cause, fix: "use `mode: replace`".into() });
        }
        let archive = plan.start(out).map_err(|cause| plan.failed(cause))?;
        Ok(Box::new(Workbook { plan, sheet: Arc::new(Mutex::new(Sheet { archive, rows: 0 })) }))
    }

    fn would_lose(&self, old: &Input, keeps_rows: bool) -> Option<String> {
        let sheets = sheet_names(old)?;
        let lost = match &self.0.sheet {
            Some(own) => sheets.iter().find(|sheet| !same_name(sheet.trim(), own.trim())),
            None => sheets.get(1),
        };
        let lost = match lost {
            Some(sheet) => format!("its sheet `{sheet}`"),
            None if keeps_rows && has_formula(old).unwrap_or(false) => "its formulas".to_owned(),
            None => return None,
        };
        Some(format!("writing it anew would lose {lost}; name another file, or move this one away"))
    }
}

struct Sheet {
    archive: Archive,
    rows: usize,
}

#[derive(Clone)]
struct Workbook {
    plan: Arc<Plan>,
    sheet: Arc<Mutex<Sheet>>,
}

impl Load for Workbook {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Lane { workbook: self.clone(), xml: Vec::new(), deflater: None, rows: 0 }))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let archive = &mut self.sheet.lock().archive;
        let closed = archive.add_text(parts::SHEET_END).and_then(|()| archive.end()).and_then(|()| archive.close());
        closed.map_err(|cause| self.plan.failed(cause))
    }
}

struct Lane {
    workbook: Workbook,
    xml: Vec<u8>,
    deflater: Option<Deflater>,
    rows: usize,
}

impl Encoder for Lane {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let plan = &self.workbook.plan;
        self.xml.clear();
        let refused = cells::rows(batch, &plan.columns, &mut self.xml);
        self.rows += batch.num_rows() - refused.len();
        self.deflater.get_or_insert_default().write(&self.xml).map_err(|cause| plan.failed(cause))?;
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        let (Workbook { plan, sheet }, rows) = (self.workbook.clone(), mem::take(&mut self.rows));
        let piece = self.deflater.take().map(Deflater::finish).transpose().map_err(|cause| plan.failed(cause))?;
        Ok(Box::new(move || {
            let mut sheet = sheet.lock();
            sheet.rows += rows;
            if sheet.rows > plan.room {
                let cause =
                    format!("there are more rows than the {SHEET_ROWS} of a sheet; write fewer, or Parquet or CSV");
                return Err(plan.failed(io::Error::other(cause)));
            }
            piece.map_or(Ok(()), |piece| sheet.archive.add(&piece)).map_err(|cause| plan.failed(cause))
        }))
    }
}
