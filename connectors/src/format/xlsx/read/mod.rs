//! Reads one sheet. The lanes take turns at inflating it, and parse and convert their pieces on their own.

mod header;
mod package;
mod rows;
mod sheet;
mod table;
mod workbook;
mod xml;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::{fmt, iter};

use parking_lot::Mutex;
use thalweg_dsl::{Column, Format, same_name};

use self::header::Header;
use self::package::Package;
use self::rows::Rows;
use self::sheet::{Cutter, Piece};
use self::table::Sample;
use self::workbook::{Sheet, Workbook};
use self::xml::{Pieces, start_tags};
use super::area::Area;
use crate::format::text::{self, SAMPLE_ROWS, SEARCHED_ROWS, count_names, folded_names};
use crate::format::{Description, Input, Reader, Scan};
use crate::value::Notation;
use crate::{Error, Place, Result, Unit, Units};

/// Rows so wide that they take this much make a smaller sample.
const SAMPLE_BYTES: usize = 16 << 20;

pub struct XlsxReader {
    format: Format,
    area: Area,
    notation: Notation,
    /// The file that was described last. Its shared strings take long to load, and it is likely read next.
    described: Mutex<Option<Arc<File>>>,
}

impl fmt::Debug for XlsxReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("XlsxReader").field(&self.format).finish()
    }
}

struct File {
    input: Input,
    workbook: Arc<Workbook>,
    area: Area,
}

impl File {
    fn rows(&self) -> Rows {
        Rows::new(self.workbook.clone())
    }

    fn first_rows(&self, package: &mut Package, sheet: &Sheet) -> Result<(Cutter, Rows)> {
        let failed = |cause| failed(&self.input, 0, cause);
        let (mut cutter, mut rows) = (Cutter::new(package.part(&sheet.part).map_err(failed)?, &self.area), self.rows());
        while rows.len() < SEARCHED_ROWS + SAMPLE_ROWS && rows.bytes() < SAMPLE_BYTES {
            let Some(piece) = cutter.next().map_err(failed)? else { break };
            rows = self.parse(&piece, rows)?;
        }
        Ok((cutter, rows))
    }

    fn parse(&self, piece: &Piece, mut rows: Rows) -> Result<Rows> {
        let parsed = piece.parse(&self.workbook, &self.area, &mut rows);
        parsed.map_err(|cause| failed(&self.input, rows.last_number().unwrap_or(piece.first), cause))?;
        Ok(rows)
    }
}

fn failed(input: &Input, row: u32, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof => Error::Damaged {
            place: Place { file: input.name().clone(), line: u64::from(row) + 1 },
            cause: format!("the file cannot be read as a workbook: {cause}"),
            fix: "open it in a spreadsheet and save it as .xlsx, without a password".into(),
        },
        _ => input.failed(cause),
    }
}

/// `None` if the file is no workbook.
pub fn sheet_names(input: &Input) -> Option<Vec<String>> {
    let (workbook, _) = Workbook::outline(&mut Package::open(input.ranges().ok()?).ok()?).ok()?;
    Some(workbook.sheets.into_iter().map(|sheet| sheet.name).collect())
}

/// Whether any sheet holds one. `None` if the file is no workbook.
pub fn has_formula(input: &Input) -> Option<bool> {
    let mut package = Package::open(input.ranges().ok()?).ok()?;
    let (workbook, _) = Workbook::outline(&mut package).ok()?;
    for sheet in &workbook.sheets {
        let mut pieces = Pieces::new(package.part(&sheet.part).ok()?, "row");
        while let Some(piece) = pieces.next().ok()? {
            if start_tags(&piece, "f").next().is_some() {
                return Some(true);
            }
        }
    }
    Some(false)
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

    /// The named sheet. Without a name, the only visible one that has the declared columns, or any content.
    fn choose(&self, package: &mut Package, file: &File, declared: &[Column]) -> Result<(Cutter, Rows)> {
        let (File { input, workbook, .. }, name) = (file, self.format.sheet.as_deref());
        let mismatch = |cause: String, sheets: Vec<&Sheet>| {
            let names: Vec<String> = sheets.iter().map(|sheet| format!("`{}`", sheet.name)).collect();
            Error::Mismatch {
                file: input.name().clone(),
                cause,
                fix: format!("set `format.sheet` to one of {}", names.join(", ")),
            }
        };
        let is_candidate =
            |sheet: &&Sheet| name.map_or(sheet.is_visible, |name| same_name(sheet.name.trim(), name.trim()));
        let has_declared = |rows: &Rows| {
            let (wanted, header) =
                (folded_names(declared), header::find(rows, &self.format, &self.area, declared, input));
            let has_all = |names: Vec<String>| count_names(names, &wanted) == wanted.len();
            // A sheet whose header is in doubt must not make way for another.
            let has_names = || {
                let mut first = rows.from(0).take(SEARCHED_ROWS);
                first.any(|row| has_all(row.cells.iter().map(|cell| rows.spell(&cell.value, false).into()).collect()))
            };
            wanted.is_empty() || header.map_or_else(|_| has_names(), |header| has_all(header.names))
        };
        let (mut fitting, mut chosen) = (Vec::new(), None);
        for sheet in workbook.sheets.iter().filter(is_candidate) {
            let (cutter, rows) = file.first_rows(package, sheet)?;
            let fits = rows.from(0).any(|row| !rows.is_blank(&row)) && has_declared(&rows);
            fitting.extend(fits.then_some(sheet));
            // If none fits, the first with content shows which column is missing.
            if fits || chosen.as_ref().is_none_or(|(_, rows): &(Cutter, Rows)| rows.len() == 0) {
                chosen = Some((cutter, rows));
            }
        }
        if fitting.len() > 1 {
            return Err(mismatch("several sheets may hold the table".into(), fitting));
        }
        let cause = || name.map_or("no sheet is visible".into(), |name| format!("there is no sheet `{name}`"));
        chosen.ok_or_else(|| mismatch(cause(), workbook.sheets.iter().collect()))
    }

    /// Reads the first rows, and finds the header among them.
    fn start(&self, input: &Input, declared: &[Column]) -> Result<(Arc<File>, Cutter, Rows, Header)> {
        let failed = |cause| failed(input, 0, cause);
        let mut package = Package::open(input.ranges()?).map_err(failed)?;
        let described = self.described.lock().take_if(|file| file.input.name() == input.name());
        let workbook = match described.filter(|file| file.workbook.checksum == package.checksum()) {
            Some(file) => file.workbook.clone(),
            None => Arc::new(Workbook::read(&mut package).map_err(failed)?),
        };
        let file = Arc::new(File { input: input.clone(), workbook, area: self.area.clone() });
        let (cutter, rows) = self.choose(&mut package, &file, declared)?;
        let header = header::find(&rows, &self.format, &self.area, declared, input)?;
        Ok((file, cutter, rows, header))
    }

    fn sample<'a>(&'a self, rows: &'a Rows, header: &'a Header) -> Sample<'a> {
        Sample { rows, header, notation: &self.notation, null: self.format.null.as_deref() }
    }
}

impl Reader for XlsxReader {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let (file, _, rows, header) = self.start(input, declared)?;
        *self.described.lock() = Some(file);
        Ok(self.sample(&rows, &header).describe(declared, infer, input))
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let (file, mut cutter, rows, header) = self.start(input, scan.declared())?;
        if header.names.is_empty() {
            return text::no_table(scan, input);
        }
        let table = Arc::new(self.sample(&rows, &header).table(scan, input)?);
        let first = table.block(&rows, header.rows, header.rows.checked_sub(1).map(|last| rows.row(last).number + 1));
        let mut next = rows.last_number().map(|last| last + 1);
        let mut unit = move || -> Result<Option<Unit>> {
            let cut = cutter.next().map_err(|cause| failed(&file.input, cutter.row(), cause))?;
            let Some(piece) = cut else { return Ok(None) };
            let (file, table) = (file.clone(), table.clone());
            if header.columns.len() > 1 {
                let next = Some(piece.first);
                return Ok(Some(Box::new(iter::once_with(move || {
                    table.block(&file.parse(&piece, file.rows())?, 0, next)
                }))));
            }
            // Empty rows between the values of a lone column are NULLs, so each piece needs the last value before it.
            let rows = file.parse(&piece, file.rows())?;
            let block = table.block(&rows, 0, next);
            next = rows.last_number().map(|last| last + 1).or(next);
            Ok(Some(Box::new(iter::once(block))))
        };
        Ok(Box::new(
            iter::once(Ok(Box::new(iter::once(first)) as Unit)).chain(iter::from_fn(move || unit().transpose())),
        ))
    }
}
