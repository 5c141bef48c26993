//! Any series of loads leaves a target with the rows that a list in memory would hold.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, StringViewArray};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use thalweg_dsl::flow::{Mode, Rest};
use thalweg_dsl::{Column, Format, Type};

use super::{FileSource, FileTarget, Pipes, SourceSettings, TargetSettings};
use crate::value::text_at;
use crate::{Error, Request, Source, Target, types};

type Row = (i64, Option<String>);

#[derive(Debug, Clone)]
struct Run {
    mode: Mode,
    units: Vec<Vec<Row>>,
    commits: bool,
}

#[derive(Debug, Clone)]
struct Place {
    location: &'static str,
    encoding: Option<&'static str>,
    is_partitioned: bool,
}

fn columns() -> Vec<Column> {
    vec![Column::new("id", Type::BigInt), Column::new("note", Type::Text)]
}

fn runs() -> impl Strategy<Value = Vec<Run>> {
    let row = (any::<i64>(), prop::option::of(prop::sample::select(&["", "a", "é,\"\n", "../x", "NULL", "1"][..])));
    let units = prop::collection::vec(
        prop::collection::vec(row.prop_map(|(id, note)| (id, note.map(String::from))), 0..4),
        0..4,
    );
    let run =
        (prop::sample::select(&[Mode::Replace, Mode::Append, Mode::Append][..]), units, prop::bool::weighted(0.75));
    prop::collection::vec(run.prop_map(|(mode, units, commits)| Run { mode, units, commits }), 1..5)
}

fn places() -> impl Strategy<Value = Place> {
    let text =
        prop::sample::select(&["t.csv", "t.csv.gz", "t.jsonl.zst", "t.json", "t.json.gz", "t.xml", "t.xml.zst"][..]);
    let encoding = prop::option::of(prop::sample::select(&["utf-16le", "windows-1252"][..]));
    let binary = (prop::sample::select(&["t.parquet", "t.arrow"][..]), Just(None));
    let place = |((location, encoding), is_partitioned)| Place { location, encoding, is_partitioned };
    (prop_oneof![3 => (text, encoding), 1 => binary], prop::bool::weighted(0.3)).prop_map(place)
}

impl Place {
    fn format(&self) -> Format {
        Format { encoding: self.encoding.map(Into::into), ..Format::default() }
    }

    fn load(&self, root: &Path, run: &Run) {
        let (root, location, partition_by) =
            (root.into(), self.location.into(), Vec::from_iter(self.is_partitioned.then_some(1)));
        let settings =
            TargetSettings { root, location, format: self.format(), columns: columns(), partition_by, mode: run.mode };
        let load = FileTarget::new(settings).unwrap().begin(&|| panic!("no other run holds the target")).unwrap();
        let mut encoders = [load.encoder().unwrap(), load.encoder().unwrap()];
        for (index, unit) in run.units.iter().enumerate() {
            for rows in unit.chunks(2) {
                let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.0));
                let notes = StringViewArray::from_iter(rows.iter().map(|row| row.1.as_deref()));
                let batch = RecordBatch::try_new(types::schema(&columns()), vec![Arc::new(ids), Arc::new(notes)]);
                assert!(encoders[index % 2].write(&batch.unwrap()).unwrap().is_empty());
            }
            encoders[index % 2].finish().unwrap()().unwrap();
        }
        if run.commits {
            load.commit().unwrap();
        }
    }

    fn rows(&self, root: &Path) -> Vec<Row> {
        let source = FileSource::open(SourceSettings {
            root: root.into(),
            location: self.location.into(),
            format: self.format(),
            columns: columns(),
            rest: Rest::Skip,
            skip: Vec::new(),
            widened: Vec::new(),
            file_column: None,
            line_column: None,
            pipes: Pipes::default(),
        });
        if matches!(source, Err(Error::NoFiles { .. })) {
            return Vec::new();
        }
        let mut rows = Vec::new();
        for block in
            source.unwrap().read(&Request { columns: vec![0, 1], hints: Vec::new() }).unwrap().flat_map(Result::unwrap)
        {
            let batch = block.unwrap().batch;
            let row = |row| (text_at(batch.column(0), row).unwrap().parse().unwrap(), text_at(batch.column(1), row));
            rows.extend((0..batch.num_rows()).map(row));
        }
        rows
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_target_holds_what_was_committed_and_nothing_lies_beside_it(place in places(), runs in runs()) {
        let folder = tempfile::tempdir().unwrap();
        let (mut expected, mut exists) = (Vec::<Row>::new(), false);
        for run in &runs {
            place.load(folder.path(), run);
            if run.commits {
                expected.retain(|_| run.mode == Mode::Append);
                expected.extend(run.units.concat());
                exists = true;
            }
            let mut found = place.rows(folder.path());
            if place.is_partitioned {
                // Only the order within a partition is kept.
                found.sort_by_key(|row| row.1.clone());
                expected.sort_by_key(|row| row.1.clone());
            }
            prop_assert_eq!(&found, &expected);
            prop_assert_eq!(folder.path().read_dir().unwrap().count(), usize::from(exists));
        }
    }
}
