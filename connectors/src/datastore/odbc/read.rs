//! Runs a SELECT, and leaves the conversion of its values to the lanes.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, Float32Array, Float64Array, LargeBinaryArray, RecordBatch, RecordBatchOptions,
    StringViewBuilder,
};
use thalweg_dsl::{Column, Type};

use super::connect::{Database, Session};
use super::dialect::Sql;
use super::driver::{Answer, Cursor, Output, Parameter, Wire};
use super::narrow::weakened;
use super::product::Product;
use super::types::Facts;
use crate::datastore::extraction::{Extraction, Term};
use crate::datastore::sql::Select;
use crate::datastore::{Object, ObjectColumn};
use crate::value::{Reason, Rounding, convert};
use crate::{Block, Error, Refusal, Request, Result, Size, Source, Unit, Units, types};

const UNIT_ROWS: usize = 65_536;
const UNIT_BYTES: usize = 8 << 20;
/// Room for the spelling of any number or time.
const SPELLING_BYTES: usize = 95;
const NOT_TEXT: &str =
    "not Unicode text that the driver can pass on; correct the value, or read it as binary with `sql` and a cast";

#[derive(Debug, Clone)]
pub struct Reading {
    pub database: Arc<Database>,
    pub object: Arc<Object>,
    pub columns: Vec<Column>,
    pub conditions: Vec<Term>,
}

impl Source for Reading {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn thinned(&self, conditions: &[Term]) -> Option<Arc<dyn Source>> {
        Some(Arc::new(Self { conditions: conditions.to_vec(), ..self.clone() }))
    }

    fn statement(&self, columns: &[usize]) -> Option<String> {
        select(&self.database.sql(), &self.object, &self.conditions, columns).ok().map(|select| select.to_string())
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let session = self.database.connect()?.streaming()?;
        let select = select(&session.sql, &self.object, &self.conditions, &request.columns)?;
        Layout::new(&session, &self.object, &request.columns).units(&select, &[])
    }
}

/// At least the rows that meet the conditions.
pub fn select(sql: &Sql, object: &Object, conditions: &[Term], columns: &[usize]) -> Result<Select> {
    let extraction = Extraction { conditions: weakened(sql, object, conditions), ..Extraction::of(object) };
    Select::new(sql, &extraction, columns).map_err(|unable| unable.reading(&extraction))
}

pub struct Layout {
    session: Session,
    object: String,
    columns: Vec<Column>,
    outputs: Vec<Output>,
}

impl Layout {
    pub fn new(session: &Session, object: &Object, columns: &[usize]) -> Arc<Self> {
        let columns = || columns.iter().map(|column| &object.columns[*column]);
        Arc::new(Self {
            session: session.clone(),
            object: object.name.clone(),
            columns: columns().map(ObjectColumn::plain).collect(),
            outputs: columns().map(|column| output(session.sql.product, column)).collect(),
        })
    }

    pub fn units(self: Arc<Self>, select: &Select, parameters: &[Parameter]) -> Result<Units> {
        let failed = self.session.failed("read", &self.object);
        let statement = self.session.connection.run(&select.to_string(), parameters);
        let mut cursor = Some(statement.and_then(|statement| statement.cursor(&self.outputs)).map_err(&failed)?);
        Ok(Box::new(std::iter::from_fn(move || {
            let unit = self.unit(cursor.as_mut()?).map_err(&failed).transpose();
            cursor.take_if(|_| !matches!(unit, Some(Ok(_))));
            unit
        })))
    }

    fn unit(self: &Arc<Self>, cursor: &mut Cursor) -> Answer<Option<Unit>> {
        let (mut blocks, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < UNIT_ROWS
            && bytes < UNIT_BYTES
            && let Some((columns, count)) = cursor.block()?
        {
            rows += count;
            bytes += columns.iter().map(|column| column.values().len() + count * size_of::<i64>()).sum::<usize>();
            blocks.push((columns, count));
        }
        let layout = self.clone();
        Ok((rows > 0)
            .then(|| Box::new(blocks.into_iter().map(move |(columns, rows)| layout.block(&columns, rows))) as Unit))
    }

    fn block(&self, columns: &[LargeBinaryArray], rows: usize) -> Result<Block> {
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for (at, ((cells, output), column)) in columns.iter().zip(&self.outputs).zip(&self.columns).enumerate() {
            let mut refuse =
                |row, value, reason| refused.push(Refusal { row, column: Some(at), value, reason, place: None });
            let converted =
                convert(&decoded(cells, output.wire, &column.ty, &mut refuse), &column.ty, Rounding::Refuse);
            converted.faults.into_iter().for_each(|fault| refuse(fault.row, fault.value, fault.reason.to_string()));
            arrays.push(converted.values);
        }
        refused.sort_by_key(|refusal| refusal.row);
        let batch = RecordBatch::try_new_with_options(
            types::schema(&self.columns),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        );
        let batch = batch.map_err(|cause| Error::Failed {
            action: "read",
            object: self.object.as_str().into(),
            cause: cause.to_string(),
        })?;
        Ok(Block { refused, ..batch.into() })
    }
}

/// Exact numbers and times come in their spelling, which loses nothing.
fn output(product: Product, column: &ObjectColumn) -> Output {
    let size = Some(Facts::of(column).size).filter(|size| *size > 0);
    let (wire, bytes) = match &column.ty {
        // SQLite has any text in any column.
        _ if product == Product::Sqlite => (Wire::Utf8, None),
        Type::Binary => (Wire::Binary, size),
        ty if ty.is_float() => (Wire::Double, Some(size_of::<f64>())),
        ty if ty.is_text() || ty.is_nested() => (product.text_wire(), size.map(|size| size * char::MAX_LEN_UTF8)),
        _ => (Wire::Utf8, Some(SPELLING_BYTES)),
    };
    Output { wire, bytes }
}

fn decoded(
    cells: &LargeBinaryArray,
    wire: Wire,
    ty: &Type,
    refuse: &mut dyn FnMut(usize, Option<String>, String),
) -> ArrayRef {
    let mut refuse =
        |row, cell: &[u8], reason: String| refuse(row, Some(String::from_utf8_lossy(cell).into_owned()), reason);
    if wire == Wire::Binary {
        return Arc::new(BinaryViewArray::from(cells));
    }
    if *ty == Type::Binary {
        let byte = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        return Arc::new(BinaryViewArray::from_iter(
            cells.iter().map(|hex| hex?.chunks(2).map(byte).collect::<Option<Vec<_>>>()),
        ));
    }
    if ty.is_float() {
        let floats = cells.iter().enumerate().map(|(row, cell)| {
            let cell = cell?;
            let float = match wire {
                Wire::Double => cell.try_into().ok().map(f64::from_ne_bytes),
                _ => str::from_utf8(cell).ok().and_then(|text| text.parse().ok()),
            };
            float.or_else(|| {
                refuse(row, cell, Reason::NotNumber.to_string());
                None
            })
        });
        return match ty {
            Type::Real => Arc::new(Float32Array::from_iter(floats.map(|float| Some(float? as f32)))),
            _ => Arc::new(Float64Array::from_iter(floats)),
        };
    }
    let (mut texts, mut spare) = (StringViewBuilder::with_capacity(cells.iter().len()), String::new());
    for (row, cell) in cells.iter().enumerate() {
        let text = cell.and_then(|cell| {
            let text = if wire == Wire::Utf16 { from_utf16(cell, &mut spare) } else { str::from_utf8(cell).ok() };
            if text.is_none() {
                refuse(row, cell, NOT_TEXT.to_owned());
            }
            text
        });
        texts.append_option(text);
    }
    Arc::new(texts.finish())
}

fn from_utf16<'a>(bytes: &[u8], text: &'a mut String) -> Option<&'a str> {
    text.clear();
    for character in char::decode_utf16(bytes.as_chunks().0.iter().map(|unit| u16::from_ne_bytes(*unit))) {
        text.push(character.ok()?);
    }
    Some(text)
}
