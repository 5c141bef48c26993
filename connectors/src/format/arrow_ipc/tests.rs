use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, RecordBatch, StringViewArray};
use arrow::datatypes::Int8Type;
use arrow::ipc::writer::StreamWriter;
use tempfile::NamedTempFile;
use thalweg_dsl::{Column, Compression, Format, Type};

use super::{ArrowReader, ArrowWriter};
use crate::format::testing::{self, all_types, layout, random_table, read, seeded, split};

fn writer(turn: u64, columns: &[Column]) -> ArrowWriter {
    let format = Format { compression: (turn % 4 > 1).then_some(Compression::Zstd), ..Format::default() };
    ArrowWriter::new(&layout(["arrow", "arrows"][turn as usize % 2], columns, format)).unwrap()
}

#[test]
fn any_table_comes_back_equal_after_an_append() {
    for seed in 0..20 {
        let (mut rng, rows) = (seeded(seed), [0, 1, 100, 1000, 5000][seed as usize % 5]);
        let (columns, table) = random_table(&mut rng, &all_types(), rows);
        let (old, new, writer) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap(), writer(seed, &columns));
        testing::write(&writer, old.path(), None, &split(&mut rng, &table.slice(0, rows / 2))).unwrap();
        let rest = split(&mut rng, &table.slice(rows / 2, rows - rows / 2));
        testing::write(&writer, new.path(), Some(old.path()), &rest).unwrap();
        assert!(read(&ArrowReader, new.path(), &columns) == table, "seed {seed}");
    }
}

#[test]
fn each_batch_of_a_stream_keeps_its_own_dictionary() {
    let coded = |values: [&str; 2]| {
        let array: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(values));
        RecordBatch::try_from_iter([("Name", array)]).unwrap()
    };
    let file = NamedTempFile::new().unwrap();
    let mut stream = StreamWriter::try_new(file.reopen().unwrap(), &coded(["", ""]).schema()).unwrap();
    stream.write(&coded(["a", "b"])).unwrap();
    stream.write(&coded(["c", "a"])).unwrap();
    stream.finish().unwrap();
    let expected: ArrayRef = Arc::new(StringViewArray::from(vec!["a", "b", "c", "a"]));
    assert_eq!(read(&ArrowReader, file.path(), &[Column::new("name", Type::Text)]).column(0), &expected);
}

#[test]
fn a_damaged_file_is_an_error() {
    for turn in [0, 3] {
        let ((columns, table), file) =
            (random_table(&mut seeded(turn), &all_types(), 5), NamedTempFile::new().unwrap());
        testing::write(&writer(turn, &columns), file.path(), None, &[vec![table]]).unwrap();
        testing::damage(&ArrowReader, file.path(), &columns, 300);
    }
}
