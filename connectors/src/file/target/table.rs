//! A single file as a table: its old rows can be read, and it is changed by writing it anew.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use thalweg_dsl::{Column, Format, FormatType};

use super::single::Single;
use super::{FileTarget, TargetSettings};
use crate::file::input::Content;
use crate::file::location::{Location, mismatch};
use crate::file::source::cut;
use crate::file::store::{Address, Store};
use crate::format::{self, Description, Origin, Reader, Scan, Typing};
use crate::{Editor, Encoder, Error, Load, Request, Result, Rows, Table, Transaction, Unit, Units};

#[derive(Debug)]
pub struct FileTable {
    target: FileTarget,
    reading: Reading,
}

#[derive(Debug, Clone)]
struct Reading {
    reader: Arc<dyn Reader>,
    columns: Arc<[(Column, Origin)]>,
}

impl FileTable {
    /// Touches nothing. An old value that does not fit one of the `inferred` columns is an [`Error::Widen`].
    pub fn new(settings: TargetSettings, inferred: &[usize]) -> Result<Self> {
        let origin = |at: usize| if inferred.contains(&at) { Origin::Inferred } else { Origin::Declared };
        let columns = settings.columns.iter().enumerate().map(|(at, column)| (column.clone(), origin(at))).collect();
        // The file is read in the notation in which it is written.
        let mut format = Format { decimal: settings.format.decimal.or(Some('.')), ..settings.format.clone() };
        let has_key = settings.mode.is_keyed();
        let target = FileTarget::new(settings)?;
        if target.kind == FormatType::Csv && !has_key {
            // Its rows of nothing but NULLs stay too.
            format.null.get_or_insert_default();
        }
        let name = &target.files.name;
        if matches!(target.location, Location::Standard) {
            return Err(mismatch(name, "this mode reads the target's old rows", "name a file"));
        }
        if format.spreadsheet == Some(true) {
            let cause = "`format.spreadsheet` changes text, so the old rows cannot be compared";
            return Err(mismatch(name, cause, "leave it out, or export the file with a second flow"));
        }
        Ok(Self { reading: Reading { reader: format::reader(target.kind, &format, name)?, columns }, target })
    }

    /// The columns of the file that is there, if its format states their types.
    pub fn stored_columns(&self) -> Result<Vec<Column>> {
        let files = &self.target.files;
        let old = match &self.target.location {
            Location::Local(path) => match path.metadata() {
                Ok(found) if found.is_file() => Ok(Some(Content::Local(path.as_path().into(), (&found).into()))),
                Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
                _ => Ok(None),
            },
            Location::Store(Address::Bucket { cloud, bucket, key }) => {
                Store::bucket(*cloud, bucket).and_then(|store| store.find(key)).map(|old| old.map(Content::Object))
            }
            _ => Ok(None),
        };
        let old = old.map_err(|cause| files.failed(cause))?.and_then(|old| files.old(old));
        let Some(old) = old.filter(|_| matches!(files.writer, format::Writer::Binary(_))) else {
            return Ok(Vec::new());
        };
        let declared: Vec<Column> = self.reading.columns.iter().map(|(column, _)| column.clone()).collect();
        let Description { columns, typing, .. } = self.reading.reader.describe(&old, &declared, false)?;
        let stored = columns.into_iter().filter(|_| typing == Typing::Stored);
        Ok(stored.filter_map(|(name, ty)| Some(Column::new(name, ty?))).collect())
    }
}

impl Table for FileTable {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>> {
        let file = self.target.single(waiting, true).map_err(|cause| self.target.files.failed(cause))?;
        Ok(Box::new(Rewriting { file, reading: self.reading.clone() }))
    }
}

struct Rewriting {
    file: Single,
    reading: Reading,
}

impl Load for Rewriting {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        self.file.encoder()
    }

    fn can_carry(&self) -> bool {
        self.file.can_carry()
    }

    fn checkpoint(&mut self, name: &str) -> Result<Option<u64>> {
        self.file.checkpoint(name)
    }

    fn may_have_lost(&mut self, name: &str, number: u64) -> Result<bool> {
        self.file.may_have_lost(name, number)
    }

    fn carry(&mut self, name: &str, number: u64) -> Result<()> {
        self.file.carry(name, number)
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        self.file.is_known_empty()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Box::new(self.file).commit()
    }
}

impl Transaction for Rewriting {
    fn rows(&mut self, request: &Request, _: Option<&Rows>) -> Result<Units> {
        let Reading { reader, columns } = self.reading.clone();
        let scan = Scan::new(columns.to_vec(), true, request.clone());
        let explain = move |error| match error {
            Error::Widen { place, column, .. } if !columns.iter().any(|(known, _)| known.name == column) => {
                let fix = "list it in `schema`, and fill it or set `unmapped: allow`";
                mismatch(&place.file, format!("writing it anew would lose its column `{column}`"), fix)
            }
            error => error,
        };
        Ok(Box::new(cut(self.file.old.iter().cloned().collect(), reader, scan).map(move |unit| {
            let explain = explain.clone();
            Ok(Box::new(unit.map_err(&explain)?.map(move |block| block.map_err(&explain))) as Unit)
        })))
    }

    fn clear(&mut self) -> Result<u64> {
        let mut rows = 0;
        for unit in self.rows(&Request::default(), None)? {
            rows += unit?.map(|block| Ok(block?.batch.num_rows() as u64)).sum::<Result<u64>>()?;
        }
        self.rewrite().map(|()| rows)
    }

    fn editor(&mut self) -> Option<&mut dyn Editor> {
        None
    }

    fn rewrite(&mut self) -> Result<()> {
        self.file.rewrite()
    }

    /// Appending would need the old file to have the very types of the new rows.
    fn can_append(&self) -> bool {
        self.file.old.is_none()
    }

    fn screen(&self) -> Result<Box<dyn Encoder>> {
        self.file.files.begin(Box::new(io::sink()), None)?.encoder()
    }
}
