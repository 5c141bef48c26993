use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringViewArray};
use proptest::prelude::*;
use thalweg_dsl::Format;

use super::{Fixed, FixedWriter};
use crate::format::text::testing::{columns, read, saved, seeded, sizes, soup, written};
use crate::format::text::{Sizes, SlicedReader};
use crate::format::{TextWriter, testing};
use crate::types;

fn widths(widths: &[u32]) -> Format {
    Format { widths: widths.into(), ..Format::default() }
}

fn reader(format: &Format) -> SlicedReader<Fixed> {
    SlicedReader::new(format, &"in.txt".into(), Sizes::default()).unwrap()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn what_fits_reads_back_at_any_size(
        rows in prop::collection::vec((soup(&["a", "é", "東", " ", "        ", "\n"], 6), -2000..20_000), 0..9),
        header: bool,
        sizes in sizes(),
    ) {
        let (columns, format) = (columns("a, n int"), Format { header: Some(header), ..widths(&[12, 4]) });
        let arrays: Vec<ArrayRef> = vec![
            Arc::new(StringViewArray::from_iter_values(rows.iter().map(|(text, _)| text))),
            Arc::new(Int32Array::from_iter_values(rows.iter().map(|(_, number)| *number))),
        ];
        let batch = RecordBatch::try_new(types::schema(&columns), arrays).unwrap();
        let (text, refused) = written(&FixedWriter::new(&testing::layout("txt", &columns, format.clone())).unwrap(), &batch);
        let fits = |(text, number): &(String, i32)| text.chars().count() <= 12 && !text.contains('\n') && (-999..=9999).contains(number);
        prop_assert_eq!(refused, (0..rows.len()).filter(|row| !fits(&rows[*row])).collect::<Vec<_>>());
        let shown = |(text, number): &(String, i32)| format!("{}|{number}", Some(text.trim_end()).filter(|text| !text.is_empty()).unwrap_or("-"));
        let reader = SlicedReader::<Fixed>::new(&format, &"in.txt".into(), sizes).unwrap();
        prop_assert_eq!(read(&reader, text, "a, n int"), rows.iter().filter(|row| fits(row)).map(shown).collect::<Vec<_>>());
    }
}

#[test]
fn abap_types_give_their_widths() {
    assert_eq!(
        read(&reader(&Format::default()), "004220240229Ö\r\n", "n numc(4), d dats, c char(2)"),
        ["0042|2024-02-29|Ö"]
    );
    assert!(read(&reader(&Format::default()), "1\n", "n int")[0].contains("`n` has no fixed width"));
}

#[test]
fn declared_names_show_a_header() {
    assert_eq!(read(&reader(&widths(&[3, 5, 2])), "id name x\n1  Ann  y\n", "name, id int"), ["Ann|1"]);
    assert_eq!(read(&reader(&widths(&[2, 3])), " 1Ann\n", ""), ["column1 bigint, column2 text", "1|Ann"]);
}

#[test]
fn a_line_may_lack_only_blanks_that_the_others_lack() {
    let rows = |text, listed| read(&reader(&widths(&[2, 4])), text, listed).join(" ");
    assert_eq!(rows(" 1Anna\n 2Bo\n 3\n", "n int, name"), "1|Anna 2|Bo 3|-");
    assert!(rows(" 1Ann \n 2Bo  \n 3C\n", "n int, name").contains("!3: the row has 3 characters, not 6"));
    assert!(rows("ab1234\ncd  12\nef12\n", "code, n int").contains("!3: the row has 4 characters"));
    assert!(rows("ab12345\n", "code, n int").contains("!1: the row has 7 characters"));
}

#[test]
fn appended_rows_need_the_old_layout() {
    let format = Format { header: Some(true), ..widths(&[2, 2]) };
    let writer = FixedWriter::new(&testing::layout("txt", &columns("a, b"), format)).unwrap();
    let appends = |old: &str| writer.append(&saved(old).1).is_ok();
    assert_eq!(["a b \nx y \n", "b a \nx y \n", "a b  \nx y  \n"].map(appends), [true, false, false]);
}
