//! Tables of every type, and ways to write and read them, for the tests of binary formats.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Decimal256Array, Float32Array, Float64Array, Int64Array,
    ListArray, RecordBatch, StringViewArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches, nullif};
use arrow::datatypes::{DataType, i256};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use thalweg_dsl::{Column, Format, Type};

use super::{BinaryWriter, Input, Layout, Origin, Reader, Scan};
use crate::{Block, Hint, Request, Result, types};

pub fn seeded(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

/// Stretches of up to `longest` bytes, which are in turn copies of earlier ones and random.
pub fn noise_and_repeats(rng: &mut impl Rng, length: usize, longest: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = vec![0];
    while bytes.len() < length {
        let from = bytes.len() - rng.random_range(1..=bytes.len().min(longest * 40));
        (from..from + rng.random_range(0..longest)).for_each(|at| bytes.push(bytes[at]));
        bytes.extend((0..rng.random_range(0..longest)).map(|_| rng.random::<u8>()));
    }
    bytes.truncate(length);
    bytes
}

pub fn decimal(precision: u8, scale: u8) -> Type {
    Type::Decimal { precision, scale }
}

pub fn all_types() -> Vec<Type> {
    use Type::*;
    let nested = List(Box::new(Struct(vec![Column::new("a", Int), Column::new("b", Text)])));
    let deeper = Struct(vec![Column::new("c", List(Box::new(nested.clone()))), Column::new("d", decimal(38, 1))]);
    let plain = [Boolean, SmallInt, Int, BigInt, Real, Double, Text, Binary, Date, Time, Timestamp, TimestampTz];
    plain
        .into_iter()
        .chain([nested, deeper])
        .chain([1, 9, 18, 19, 38, 76].map(|precision| decimal(precision, 1)))
        .collect()
}

/// Constant, few, rising, in runs, wide, extreme, or few and then many.
fn integers(rng: &mut impl Rng, rows: usize, most: i64) -> Vec<i64> {
    let (shape, bits) = (rng.random_range(0..7), rng.random_range(0..63));
    let pool: Vec<i64> = (0..rng.random_range(1..300)).map(|_| rng.random::<i64>() >> bits).collect();
    let value = |row: usize| match shape {
        0 => pool[0],
        1 => pool[rng.random_range(0..pool.len())],
        2 => row as i64 * 3 + rng.random_range(0..3),
        3 => pool[row / 77 % pool.len()],
        4 => [most, -most, 0][rng.random_range(0..3)],
        5 if row < rows / 2 => pool[row % pool.len()],
        _ => rng.random::<i64>() >> bits,
    };
    (0..rows).map(value).map(|value| if value.abs_diff(0) > most as u64 { value % most } else { value }).collect()
}

pub fn random_array(rng: &mut impl Rng, column: &Column, rows: usize) -> ArrayRef {
    let data_type = types::to_arrow(&column.ty);
    let most = match column.ty {
        Type::SmallInt => i16::MAX.into(),
        Type::Int => i32::MAX.into(),
        Type::Date => 700_000,
        Type::Time => 86_399_999_999,
        Type::Timestamp | Type::TimestampTz => 60_000_000_000_000_000,
        Type::Decimal { precision: precision @ ..=18, .. } => 10i64.pow(precision.into()) - 1,
        _ => i64::MAX,
    };
    let numbers = integers(rng, rows, most).into_iter();
    let special = [0.0, -0.0, f64::INFINITY, f64::NAN][rng.random_range(0..4)];
    let float = |number: i64| if number % 50 == 0 { special } else { number as f64 / 8.0 };
    let stem =
        ["", "Customer#0000000", "\0", "é\u{10ffff}"][rng.random_range(0..4)].repeat(1 + 20 * rng.random_range(0..2));
    let text = |number: i64| if number % 9 == 0 { String::new() } else { format!("{stem}{number}") };
    let array: ArrayRef = match (&column.ty, &data_type) {
        (Type::Boolean, _) => Arc::new(BooleanArray::from_iter(numbers.map(|number| number % 2 == 0))),
        (Type::Real, _) => Arc::new(Float32Array::from_iter_values(numbers.map(|number| float(number) as f32))),
        (Type::Double, _) => Arc::new(Float64Array::from_iter_values(numbers.map(float))),
        (Type::Text, _) => Arc::new(StringViewArray::from_iter_values(numbers.map(text))),
        (Type::Binary, _) => {
            let bytes = |number: i64| number.to_be_bytes().repeat(number as usize % 11);
            Arc::new(BinaryViewArray::from_iter_values(numbers.map(bytes)))
        }
        (_, DataType::Decimal128(precision, _)) => {
            let scaled = |number: i64| i128::from(number) * 10i128.pow(precision.saturating_sub(19).into());
            Arc::new(Decimal128Array::from_iter_values(numbers.map(scaled)).with_data_type(data_type))
        }
        (_, DataType::Decimal256(..)) => {
            let huge = |number: i64| i256::from(number) * i256::from_i128(10i128.pow(38));
            Arc::new(Decimal256Array::from_iter_values(numbers.map(huge)).with_data_type(data_type))
        }
        (Type::List(item), DataType::List(field)) => {
            let offsets = OffsetBuffer::<i32>::from_lengths(numbers.map(|number| number as usize % 3));
            let items = random_array(rng, &Column::new("item", Type::clone(item)), offsets[rows] as usize);
            Arc::new(ListArray::new(field.clone(), offsets, items, None))
        }
        (Type::Struct(columns), DataType::Struct(fields)) => {
            let arrays = columns.iter().map(|column| random_array(rng, column, rows)).collect();
            Arc::new(StructArray::new(fields.clone(), arrays, None))
        }
        (Type::Time, _) => cast(&Int64Array::from_iter_values(numbers.map(i64::abs)), &data_type).unwrap(),
        _ => cast(&Int64Array::from_iter_values(numbers), &data_type).unwrap(),
    };
    let pattern = if column.not_null { 0 } else { rng.random_range(0..6) };
    let is_null = |row: usize| match pattern {
        0 | 1 => false,
        2 => true,
        3 => rng.random_ratio(1, 3),
        4 => rng.random_ratio(199, 200),
        _ => (row / 333).is_multiple_of(2),
    };
    nullif(&array, &BooleanArray::from_iter((0..rows).map(is_null))).unwrap()
}

pub fn random_table(rng: &mut impl Rng, types: &[Type], rows: usize) -> (Vec<Column>, RecordBatch) {
    let column = |(index, ty): (usize, &Type)| Column {
        name: format!("c{index}"),
        ty: ty.clone(),
        not_null: rng.random_ratio(1, 5),
    };
    let columns: Vec<Column> = types.iter().enumerate().map(column).collect();
    let arrays = columns.iter().map(|column| random_array(rng, column, rows)).collect();
    let batch = RecordBatch::try_new(types::schema(&columns), arrays).unwrap();
    (columns, batch)
}

pub fn layout(extension: &str, columns: &[Column], format: Format) -> Layout {
    Layout { file: format!("out.{extension}").into(), extension: extension.into(), format, columns: columns.to_vec() }
}

/// Writes units of batches on two encoders in turn, after the rows of `old`.
pub fn write(writer: &dyn BinaryWriter, path: &Path, old: Option<&Path>, units: &[Vec<RecordBatch>]) -> Result<()> {
    let old = old.map(|old| Input::local(old).unwrap());
    let load = writer.begin(Box::new(std::fs::File::create(path).unwrap()), old.as_ref())?;
    let mut encoders = [load.encoder()?, load.encoder()?];
    for (index, unit) in units.iter().enumerate() {
        for batch in unit {
            assert!(encoders[index % 2].write(batch)?.is_empty());
        }
        encoders[index % 2].finish()?()?;
    }
    load.commit()
}

/// Cuts a table into units of batches at random.
pub fn split(rng: &mut impl Rng, table: &RecordBatch) -> Vec<Vec<RecordBatch>> {
    let (mut units, mut start) = (vec![Vec::new()], 0);
    let most = [9, 2000, 50_000][rng.random_range(0..3)].max(table.num_rows() / 20);
    while start < table.num_rows() {
        let rows = rng.random_range(0..most).min(table.num_rows() - start);
        units.last_mut().unwrap().push(table.slice(start, rows));
        start += rows;
        if rng.random_ratio(1, 8) {
            units.push(Vec::new());
        }
    }
    units
}

pub fn read_blocks(reader: &dyn Reader, path: &Path, columns: &[Column], hints: Vec<Hint>) -> Result<Vec<Block>> {
    let declared = columns.iter().map(|column| (column.clone(), Origin::Declared)).collect();
    let scan = Scan::new(declared, false, Request { columns: (0..columns.len()).collect(), hints });
    let mut blocks = Vec::new();
    for unit in reader.read(&Input::local(path)?, &scan)? {
        blocks.extend(unit?.collect::<Result<Vec<_>>>()?);
    }
    Ok(blocks)
}

/// All rows of a file in which none is refused.
pub fn read(reader: &dyn Reader, path: &Path, columns: &[Column]) -> RecordBatch {
    let blocks = read_blocks(reader, path, columns, Vec::new()).unwrap();
    assert_eq!(blocks.iter().flat_map(|block| &block.refused).next().map(|refusal| &refusal.reason), None);
    concat_batches(&types::schema(columns), blocks.iter().map(|block| &block.batch)).unwrap()
}

/// Cuts a file short and changes its bytes, many times over. Each result has to be rows or an error.
pub fn damage(reader: &dyn Reader, path: &Path, columns: &[Column], times: usize) {
    let (sound, mut rng) = (std::fs::read(path).unwrap(), seeded(7));
    let mut errors = 0;
    for _ in 0..times {
        let (mut bytes, at) = (sound.clone(), rng.random_range(0..sound.len()));
        match rng.random_range(0..8) {
            0 => bytes.truncate(at),
            1 => bytes[at..].iter_mut().take(5).for_each(|byte| *byte = 0xff),
            _ => bytes[at] = rng.random(),
        }
        std::fs::write(path, bytes).unwrap();
        errors += usize::from(read_blocks(reader, path, columns, Vec::new()).is_err());
    }
    assert!(errors > times / 8, "only {errors} of {times} changes were noticed");
}
