//! From the engine's columns to parameters, without the rows that a driver would round or cut.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, LargeBinaryBuilder, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::error::ArrowError;
use odbc_api::sys::SqlDataType as Code;
use thalweg_dsl::Type;

use super::connect::Session;
use super::driver::{Answer, Parameter, Wire};
use super::product::Product;
use super::types::{Facts, SHORT_TEXTS};
use crate::Refusal;
use crate::datastore::postgres::shape::{PARTS, Shape};
use crate::datastore::sql::{BoundValue, Dialect};
use crate::datastore::{Object, ObjectColumn, sqlite};
use crate::value::calendar::SECOND;
use crate::value::{Printer, Rounding, convert, text_at};

/// Rows that are ready for a statement.
pub struct Encoded {
    pub parameters: Vec<Parameter>,
    pub rows: usize,
}

pub fn encode(
    product: Product,
    batch: &RecordBatch,
    columns: &[ObjectColumn],
) -> Result<(Encoded, Vec<Refusal>), ArrowError> {
    let mut refused = Vec::new();
    for (at, (values, column)) in batch.columns().iter().zip(columns).enumerate() {
        let refusal =
            |(row, reason)| Refusal { row, column: Some(at), value: text_at(values, row), reason, place: None };
        refused.extend(changed(product, values, column)?.into_iter().map(refusal));
        if let Some((shape, texts)) = Shape::noted_in(column).zip(values.as_string_view_opt()) {
            let rounded = |(row, text): (usize, Option<&str>)| Some((row, shape.keeps(vec![text?.to_owned()]).err()?));
            refused.extend(texts.iter().enumerate().filter_map(rounded).map(refusal));
        }
    }
    if product == Product::Sqlite {
        refused.extend(sqlite::insert::storable(batch, columns)?.1);
    }
    refused.sort_by_key(|refusal| refusal.row);
    refused.dedup_by_key(|refusal| refusal.row);
    let mut kept = vec![true; batch.num_rows()];
    refused.iter().for_each(|refusal| kept[refusal.row] = false);
    let batch = filter_record_batch(batch, &BooleanArray::from(kept))?;
    let parameters = batch
        .columns()
        .iter()
        .zip(columns)
        .map(|(values, column)| parameter(product, values, column))
        .collect::<Result<_, _>>()?;
    Ok((Encoded { parameters, rows: batch.num_rows() }, refused))
}

/// Lets [`encode`] find what PostgreSQL would round within the types that only travel as text.
pub fn note_shapes(session: &Session, object: &mut Object) -> Answer<()> {
    let (product, table) = (session.sql.product, session.sql.table(object));
    let ask = |sql: &str, values: &[&str]| {
        let parameters = Vec::from_iter(values.iter().map(|value| text_parameter(product, value)));
        session.connection.run(sql, &parameters)?.texts(product.text_wire())
    };
    let parts_of = |ty: &str| {
        let rows =
            ask(&PARTS.replace("$1", "?"), &[ty])?.into_iter().filter_map(|row| <[String; 2]>::try_from(row).ok());
        Answer::Ok(rows.map(|[kind, ty]| (kind, ty)).collect())
    };
    let sql =
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = to_regclass(?) AND attname = ?";
    for column in object.columns.iter_mut().filter(|it| product == Product::Postgres && !Facts::of(it).searchable) {
        if let Some(ty) = ask(sql, &[&table, &column.name])?.concat().first() {
            Shape::ask(ty, &parts_of)?.note_in(column);
        }
    }
    Ok(())
}

/// The rows whose value the column would not give back, and why.
fn changed(product: Product, values: &ArrayRef, column: &ObjectColumn) -> Result<Vec<(usize, String)>, ArrowError> {
    let Facts { code, size, digits, .. } = Facts::of(column);
    let rows = |is_changed: &dyn Fn(usize) -> bool, reason: &str| {
        (0..values.len())
            .filter(|row| values.is_valid(*row) && is_changed(*row))
            .map(|row| (row, reason.to_owned()))
            .collect()
    };
    let text = |row| values.as_string_view().value(row);
    Ok(match values.data_type() {
        DataType::Utf8View if matches!(product, Product::Postgres | Product::Sqlite) => rows(
            &|row| text(row).contains('\0'),
            "the driver would end this text at its NUL character; remove it with `replace`",
        ),
        DataType::Utf8View if product == Product::Oracle => rows(
            &|row| text(row).is_empty(),
            "Oracle would store empty text as NULL; write `nullif(text, '')` if that is meant",
        ),
        DataType::BinaryView if size > 0 => {
            let fits = if Code(code) == Code::EXT_BINARY { size..=size } else { 0..=size };
            rows(
                &|row| !fits.contains(&values.as_binary_view().value(row).len()),
                &format!("the column holds {size} bytes; use a wider or varying type"),
            )
        }
        DataType::Time64(_) | DataType::Timestamp(..) => {
            let micros = cast(values, &DataType::Int64)?;
            let micros = |row| micros.as_primitive::<Int64Type>().value(row);
            let is_kept = |micros: i64| match (product, column.native.as_str()) {
                (Product::SqlServer, "smalldatetime") => micros % (60 * SECOND) == 0,
                (Product::SqlServer, "datetime") => [0, 3000, 7000].contains(&micros.rem_euclid(10_000)),
                _ => micros % 10i64.pow(6 - u32::from(digits.clamp(0, 6).unsigned_abs())) == 0,
            };
            rows(
                &|row| !is_kept(micros(row)),
                &format!(
                    "this {} column would round the time; use a finer type, or shorten it with `date_trunc`",
                    column.native
                ),
            )
        }
        _ => Vec::new(),
    })
}

pub fn text_parameter(product: Product, text: &str) -> Parameter {
    let wire = product.text_wire();
    Parameter {
        wire,
        code: Code::VARCHAR,
        shape: None,
        goes_alone: false,
        values: texts(wire, [Some(text)].into_iter()),
    }
}

/// A script's value, which the driver converts from its text.
pub fn value_parameter(product: Product, BoundValue { spelling, ty, .. }: &BoundValue) -> Parameter {
    let (code, shape) = match ty {
        Type::Boolean => (Code::EXT_BIT, Some((1, 0))),
        Type::Date => (Code::DATE, Some((10, 0))),
        Type::Timestamp => (Code::TIMESTAMP, Some((26, 6))),
        _ if ty.is_integer() => (Code::EXT_BIG_INT, Some((19, 0))),
        _ if ty.is_float() => (Code::DOUBLE, Some((0, 0))),
        Type::Decimal { precision, scale } => (Code::DECIMAL, Some(((*precision).into(), (*scale).into()))),
        _ => (Code::EXT_W_VARCHAR, None),
    };
    let text = match spelling.as_deref() {
        Some(truth) if *ty == Type::Boolean => Some(if truth == "true" { "1" } else { "0" }),
        text => text,
    };
    let wire = if shape.is_some() { Wire::Utf8 } else { product.text_wire() };
    Parameter { wire, code, shape, goes_alone: false, values: texts(wire, [text].into_iter()) }
}

fn parameter(product: Product, values: &ArrayRef, column: &ObjectColumn) -> Result<Parameter, ArrowError> {
    let Facts { code, size, digits, .. } = Facts::of(column);
    let (wire, code, shape, values) = match &column.ty {
        Type::Binary => {
            (Wire::Binary, Code::EXT_VAR_BINARY, None, cast(values, &DataType::LargeBinary)?.as_binary().clone())
        }
        ty if ty.is_float() => {
            let floats = cast(values, &DataType::Float64)?;
            (
                Wire::Double,
                Code::DOUBLE,
                Some((0, 0)),
                floats.as_primitive::<Float64Type>().iter().map(|float| float.map(f64::to_ne_bytes)).collect(),
            )
        }
        Type::Boolean => {
            let bits = values.as_boolean().iter().map(|bit| bit.map(|bit| if bit { "1" } else { "0" }));
            (Wire::Utf8, Code(code), Some((1, 0)), bits.collect())
        }
        // ODBC has no type with an offset.
        Type::TimestampTz if product != Product::Sqlite => (Wire::Utf8, Code::VARCHAR, None, spelled(values)),
        ty if ty.is_text() || ty.is_nested() || *ty == Type::Interval => {
            let (wire, text) = (product.text_wire(), convert(values, &Type::Text, Rounding::Refuse).values);
            let code = SHORT_TEXTS.into_iter().find(|short| short.0 == code).unwrap_or(Code::EXT_W_VARCHAR);
            (wire, code, None, texts(wire, text.as_string_view().iter()))
        }
        _ => (Wire::Utf8, Code(code), (size > 0).then_some((size, digits)), spelled(values)),
    };
    Ok(Parameter { wire, code, shape, values, goes_alone: product == Product::Sqlite && wire == Wire::Binary })
}

fn spelled(values: &ArrayRef) -> LargeBinaryArray {
    let (mut bytes, mut bounds) = (Vec::new(), Vec::new());
    Printer::plain(values).write_all(&mut bytes, &mut bounds);
    let offsets: Vec<i64> = bounds.into_iter().map(|bound| bound as i64).collect();
    LargeBinaryArray::new(arrow::buffer::OffsetBuffer::new(offsets.into()), bytes.into(), values.nulls().cloned())
}

fn texts<'a>(wire: Wire, texts: impl Iterator<Item = Option<&'a str>>) -> LargeBinaryArray {
    let (mut cells, mut units) = (LargeBinaryBuilder::new(), Vec::new());
    for text in texts {
        match text {
            Some(text) if wire == Wire::Utf16 => {
                units.clear();
                units.extend(text.encode_utf16().flat_map(u16::to_ne_bytes));
                cells.append_value(&units);
            }
            text => cells.append_option(text),
        }
    }
    cells.finish()
}
