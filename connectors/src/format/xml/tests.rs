use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use proptest::prelude::*;
use thalweg_dsl::Format;

use super::{XmlReader, XmlWriter};
use crate::format::Origin;
use crate::format::testing::layout;
use crate::format::text::Sizes;
use crate::format::text::testing::{columns, outcome, read, saved, seeded, sizes, soup, written};
use crate::types;

fn reader(row: Option<&str>, sizes: Sizes) -> XmlReader {
    let mut reader =
        XmlReader::new(&Format { row: row.map(Into::into), ..Format::default() }, &"in.xml".into()).unwrap();
    reader.sizes = sizes;
    reader
}

fn rows(text: &str, listed: &str) -> Vec<String> {
    read(&reader(None, Sizes::default()), text, listed)
}

#[test]
fn late_rows_widen_a_column_to_a_struct_and_a_list() {
    let text = "<r><o><a>1</a></o><o><a>2.5</a></o><o><a c='x'>3</a></o><o><a>4</a><a>5</a><b>n</b></o></r>";
    let found = read(&reader(None, Sizes { unit: 1, block: 1, sample: 1 }), text, "");
    assert_eq!(found[0], "a list(struct(_text decimal(38,1), c text)), b text");
    assert_eq!(found[3], r#"[{"_text":3.0,"c":"x"}]|-"#);
}

#[test]
fn declared_names_find_the_rows() {
    let text = "<r><head><made>today</made></head><all><o id='1'><n>a</n></o><o id='2'/></all></r>";
    assert_eq!(rows(text, "ID int, n"), ["1|a", "2|-"]);
    assert_eq!(rows("<o id='1'><n>a</n></o>", "id int, n"), ["1|a"]);
}

#[test]
fn a_guess_passes_over_nothing_that_may_be_a_row() {
    let text = "<r>\n<order><id>1</id></order>\n<refund><id>2</id></refund></r>";
    for listed in ["", "id int"] {
        let error = &rows(text, listed)[0];
        assert!(error.starts_with(":3: ") && error.contains("format.row"), "{error}");
    }
}

#[test]
fn a_value_that_does_not_fit_its_declared_nesting_is_refused() {
    let text = "<r><o><a>1</a><a>2</a></o>\n<o><a><b>3</b></a></o>\n<o><a unit='kg'>4</a></o></r>";
    let expected = [
        "!1: `a` occurs more than once; declare it as a list",
        "!2: `a` holds other elements; declare it as a struct",
        "4",
    ];
    assert_eq!(rows(text, "a int"), expected);
}

#[test]
fn a_cut_off_file_is_an_error_wherever_it_ends() {
    let text = "<?xml version='1.0'?><r><o><a>1</a></o><!-- c --><o><a>2</a></o></r>";
    for end in 1..text.len() {
        for sizes in [Sizes::default(), Sizes { unit: 1, block: 1, sample: 1 }] {
            let (_file, input) = saved(&text[..end]);
            assert!(outcome(&reader(None, sizes), &input, &columns("a int"), Origin::Declared).is_err(), "{end}");
        }
    }
}

/// Rows, and much that only looks like the start or the end of one.
const PIECES: &[&str] = &[
    "<o><a>1</a></o>",
    "<p:o a='/>'/>",
    "<o a=\"'>\"></o >",
    "<o><o><a>inner</a></o><a>o</a></o>",
    "<o><a><![CDATA[</o><o>]]></a></o>",
    "<o><a>x<!-- </o> -->&lt;/o>?!</a></o>",
    "<!-- <o> -->",
    "<?note <o/> ?>",
    "<oo><a>other</a></oo>",
    "<group><o/></group>",
    "<no o='1'>p:o </no>",
    "\n",
    "\r\n",
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn rows_do_not_depend_on_where_a_file_is_cut(body in soup(PIECES, 12), sizes in sizes()) {
        let (_file, input) = saved(format!("<r><o a='first'/>{body}</r>\n<!-- end -->"));
        let read = |sizes| outcome(&reader(Some("o"), sizes), &input, &columns("a"), Origin::Declared).unwrap();
        prop_assert_eq!(read(sizes), read(Sizes::default()));
    }

    #[test]
    fn broken_markup_gives_rows_or_an_error(
        body in soup(&["<o>", "</o>", "<a>", "</a>", "<", ">", "'", "&", ";", "<!--", "<![CDATA[", "<?", "é", "<o ", "/", "</r>"], 10),
        sizes in sizes(),
    ) {
        prop_assert!(!read(&reader(None, sizes), ["<r>", &body, "</r>"].concat(), "").is_empty());
    }

    #[test]
    fn text_comes_back_as_it_was_written(
        values in prop::collection::vec(prop::option::of("[<>&\"' \t\r\n\\]aé\u{ff01}]{0,6}"), 1..6),
        sizes in sizes(),
    ) {
        let listed = columns("/BIC/A, b");
        let array: ArrayRef = Arc::new(StringViewArray::from(values.clone()));
        let batch = RecordBatch::try_new(types::schema(&listed), vec![array.clone(), array]).unwrap();
        let attributes = if values[0].is_some() { vec!["b".into()] } else { Vec::new() };
        let writer = XmlWriter::new(&layout("xml", &listed, Format { attributes, ..Format::default() })).unwrap();
        let (_file, input) = saved(written(&writer, &batch).0);
        let (found, _) = outcome(&reader(Some("row"), sizes), &input, &listed, Origin::Declared).unwrap();
        let expected: Vec<_> = values.into_iter().map(|value| Some(vec![value.clone(), value])).collect();
        prop_assert_eq!(found.rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>(), expected);
    }
}
