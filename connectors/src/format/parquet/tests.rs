use std::fs::File;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringViewArray, make_comparator,
};
use arrow::compute::{cast, sort};
use arrow::datatypes::{DataType, Float64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::RngExt;
use tempfile::NamedTempFile;
use thalweg_dsl::{Column, Compression, Format, Type};

use super::{ParquetReader, ParquetWriter};
use crate::format::testing::{self, all_types, decimal, layout, random_table, read, read_blocks, seeded, split};
use crate::{Error, Hint, types, value};

fn written(columns: &[Column], format: Format, old: Option<&Path>, units: &[Vec<RecordBatch>]) -> NamedTempFile {
    let (file, writer) =
        (NamedTempFile::new().unwrap(), ParquetWriter::new(&layout("parquet", columns, format)).unwrap());
    testing::write(&writer, file.path(), old, units).unwrap();
    file
}

fn one_column(ty: Type, units: impl IntoIterator<Item = ArrayRef>) -> NamedTempFile {
    let columns = [Column::new("Value", ty)];
    let unit = |array| vec![RecordBatch::try_new(types::schema(&columns), vec![array]).unwrap()];
    written(&columns, Format::default(), None, &units.into_iter().map(unit).collect::<Vec<_>>())
}

fn opened(file: &NamedTempFile) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(file.reopen().unwrap()).unwrap()
}

fn group_rows(file: &NamedTempFile) -> Vec<i64> {
    opened(file).metadata().row_groups().iter().map(|group| group.num_rows()).collect()
}

fn numbers(range: std::ops::Range<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(range))
}

fn check_statistics(file: &NamedTempFile, table: &RecordBatch) {
    let reader = opened(file);
    for (field, array) in
        reader.schema().fields().iter().zip(table.columns()).filter(|(field, _)| !field.data_type().is_nested())
    {
        let converter = StatisticsConverter::try_new(field.name(), reader.schema(), reader.parquet_schema()).unwrap();
        let mut start = 0;
        for group in reader.metadata().row_groups() {
            let sorted = sort(&array.slice(start, group.num_rows() as usize), None).unwrap();
            start += sorted.len();
            let min = cast(&converter.row_group_mins([group]).unwrap(), array.data_type()).unwrap();
            let max = cast(&converter.row_group_maxes([group]).unwrap(), array.data_type()).unwrap();
            assert_eq!(converter.row_group_null_counts([group]).unwrap().value(0), sorted.null_count() as u64);
            let is_float = array.data_type().is_floating();
            let floats = is_float.then(|| cast(&sorted, &DataType::Float64).unwrap());
            let has_nan = floats.is_some_and(|all| all.as_primitive::<Float64Type>().iter().flatten().any(f64::is_nan));
            if has_nan || sorted.null_count() == sorted.len() {
                assert!(min.is_null(0) && max.is_null(0));
            } else if min.is_null(0) {
                assert_eq!(field.data_type(), &DataType::Binary, "only bytes of 0xff have no short bound");
            } else {
                let order =
                    |bound: &ArrayRef, row| make_comparator(bound, &sorted, Default::default()).unwrap()(0, row);
                let (low, high) = (order(&min, sorted.null_count()), order(&max, sorted.len() - 1));
                assert!(low.is_le() && high.is_ge(), "{field}");
                let min_exact = converter.row_group_is_min_value_exact([group]).unwrap().value(0);
                let max_exact = converter.row_group_is_max_value_exact([group]).unwrap().value(0);
                assert!(is_float || (low.is_eq(), high.is_eq()) == (min_exact, max_exact), "{field}");
            }
        }
    }
}

#[test]
fn any_table_comes_back_equal_with_true_statistics() {
    for seed in 0..120 {
        let mut rng = seeded(seed);
        let (all, rows) = (all_types(), [0, 1, 2, 65, 257, 1500, 5000, 40_000][seed as usize % 8]);
        let some: Vec<Type> = (0..2).map(|_| all[rng.random_range(0..all.len())].clone()).chain([Type::Text]).collect();
        let (columns, table) = random_table(&mut rng, if rows > 1500 { &some } else { &all }, rows);
        let compression = [None, Some(Compression::None), Some(Compression::Zstd), Some(Compression::Gzip), None];
        let format = Format { compression: compression[seed as usize % 5], ..Format::default() };
        let file = written(&columns, format, None, &split(&mut rng, &table));
        assert!(read(&ParquetReader, file.path(), &columns) == table, "seed {seed}");
        check_statistics(&file, &table);
        let required = opened(&file).schema().fields().iter().map(|field| !field.is_nullable()).collect::<Vec<_>>();
        assert_eq!(required, columns.iter().map(|column| column.not_null).collect::<Vec<_>>());
    }
}

#[test]
fn small_units_are_gathered_and_huge_ones_cut_in_order() {
    let cuts = [0, 10, 10, 5000, 25_000, 25_001, 325_001, 325_002];
    let file = one_column(Type::BigInt, cuts.windows(2).map(|pair| numbers(pair[0]..pair[1])));
    assert_eq!(group_rows(&file), [5000, 20_000, 1, 262_144, 37_856, 1]);
    assert_eq!(
        read(&ParquetReader, file.path(), &[Column::new("value", Type::BigInt)]).column(0),
        &numbers(0..325_002)
    );
}

#[test]
fn append_keeps_the_old_rows_and_order_of_columns() {
    let (columns, table) = random_table(&mut seeded(1), &[Type::Text, decimal(15, 2)], 20_030);
    let old =
        written(&columns, Format::default(), None, &[vec![table.slice(0, 20_000)], vec![table.slice(20_000, 10)]]);
    let swapped = [columns[1].clone(), columns[0].clone()];
    let rest = table.slice(20_010, 20).project(&[1, 0]).unwrap();
    let new = written(&swapped, Format::default(), Some(old.path()), &[vec![rest]]);
    assert_eq!(group_rows(&new), [20_000, 30]);
    assert_eq!(opened(&new).schema().field(0).name(), "c0");
    assert_eq!(read(&ParquetReader, new.path(), &columns), table);

    let other = [columns[0].clone(), Column::new("c1", decimal(15, 3))];
    let writer = ParquetWriter::new(&layout("parquet", &other, Format::default())).unwrap();
    let error = testing::write(&writer, new.path(), Some(old.path()), &[]).unwrap_err();
    assert!(error.to_string().contains("`c1` is decimal(15,2) in the file and decimal(15,3)"), "{error}");
}

#[test]
fn a_fraction_in_a_declared_int_is_refused_with_its_row() {
    let file = one_column(Type::Double, [Arc::new(Float64Array::from(vec![2.0, 2.7])) as ArrayRef]);
    let blocks = read_blocks(&ParquetReader, file.path(), &[Column::new("VALUE", Type::Int)], Vec::new()).unwrap();
    assert_eq!(blocks[0].batch.column(0).as_primitive(), &Int32Array::from(vec![Some(2), None]));
    assert_eq!(blocks[0].refused[0].place.as_ref().unwrap().line, 2);
}

fn pruned(file: &NamedTempFile, ty: Type, low: Bound<ArrayRef>, high: Bound<ArrayRef>, nulls: bool) -> u64 {
    let hints = vec![Hint { column: 0, low, high, nulls }];
    let blocks = read_blocks(&ParquetReader, file.path(), &[Column::new("value", ty)], hints).unwrap();
    blocks.iter().map(|block| block.pruned_rows).sum()
}

#[test]
fn hints_prune_only_what_they_rule_out() {
    use Bound::{Excluded, Included, Unbounded};
    let with_null = Arc::new(Int64Array::from_iter((20_000..39_999).map(Some).chain([None])));
    let file = one_column(Type::BigInt, [numbers(0..20_000), with_null]);
    let int = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    assert_eq!(pruned(&file, Type::Int, Included(int(19_999)), Unbounded, false), 0);
    assert_eq!(pruned(&file, Type::Int, Excluded(int(19_999)), Unbounded, false), 20_000);
    assert_eq!(pruned(&file, Type::Int, Unbounded, Excluded(int(0)), false), 40_000);
    assert_eq!(pruned(&file, Type::Int, Unbounded, Excluded(int(0)), true), 20_000);

    let text = |value: &str| Arc::new(StringViewArray::from(vec![value])) as ArrayRef;
    assert_eq!(pruned(&file, Type::Text, Included(text("5")), Unbounded, false), 0);
    let long = "é".repeat(100);
    let file = one_column(Type::Text, [text(&long)]);
    assert_eq!(pruned(&file, Type::Text, Included(text(&long)), Included(text(&long)), false), 0);
    assert_eq!(pruned(&file, Type::Text, Included(text("ü")), Unbounded, false), 1);
    let file = one_column(Type::Text, [text("7")]);
    assert_eq!(pruned(&file, Type::Numc(2), Unbounded, Included(text("07")), false), 0);
}

#[test]
fn int96_keeps_its_range_its_digits_and_its_calendar() {
    let moments = |spark: &str, values: &[(u32, u64)]| {
        let file = NamedTempFile::new().unwrap();
        let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
        let mut writer = SerializedFileWriter::new(file.reopen().unwrap(), schema, Arc::default()).unwrap();
        writer.append_key_value_metadata(KeyValue::new("org.apache.spark.version".into(), spark.to_owned()));
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let int96 = |&(day, nanos): &(u32, u64)| Int96::from(vec![nanos as u32, (nanos >> 32) as u32, day]);
        column.typed::<Int96Type>().write_batch(&values.iter().map(int96).collect::<Vec<_>>(), None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();
        let blocks =
            read_blocks(&ParquetReader, file.path(), &[Column::new("at", Type::Timestamp)], Vec::new()).unwrap();
        let text = |row| value::text_at(blocks[0].batch.column(0), row).unwrap_or("refused".into());
        (0..values.len()).map(text).collect::<Vec<_>>()
    };
    let last = (5_373_484, 86_399_999_999_000);
    assert_eq!(moments("3.5.0", &[last, (1_721_426, 0)]), ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"]);
    assert_eq!(moments("3.5.0", &[last, (2_440_588, 1)]), ["9999-12-31 23:59:59.999999", "refused"]);
    let julian = [(1_721_424, 0), (2_299_160, 0), (2_299_161, 0)];
    assert_eq!(moments("2.4.8", &julian), ["0001-01-01 00:00:00", "1582-10-04 00:00:00", "1582-10-15 00:00:00"]);
}

#[test]
fn a_damaged_file_is_an_error() {
    let (columns, table) = random_table(&mut seeded(3), &all_types(), 40);
    let file = written(&columns, Format::default(), None, &[vec![table]]);
    testing::damage(&ParquetReader, file.path(), &columns, 600);
    std::fs::write(file.path(), "id,name\n1,Ada\n").unwrap();
    assert!(matches!(read_blocks(&ParquetReader, file.path(), &columns, Vec::new()), Err(Error::Damaged { .. })));
}
