use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use proptest::prelude::*;
use thalweg_dsl::{Format, Type};

use super::{CsvReader, CsvWriter};
use crate::format::text::Sizes;
use crate::format::text::testing::{Outcome, columns, outcome, read, saved, seeded, sizes, soup, written};
use crate::format::{Origin, TextWriter, testing};
use crate::share::{Seam, Share, Slice};
use crate::{Error, limits, types};

fn reader(format: &Format, sizes: Sizes) -> CsvReader {
    CsvReader::new(format, &"in.csv".into(), sizes).unwrap()
}

fn csv(text: impl AsRef<[u8]>, listed: &str) -> Vec<String> {
    read(&reader(&Format::default(), Sizes::default()), text, listed)
}

#[derive(Default, Clone)]
struct PlainField {
    value: String,
    quoted: bool,
    broken: bool,
}

/// Reads the rows below a header of one line, a character at a time. The error is the line of the damage.
fn plain_twin(body: &str, delimiter: char, width: usize) -> Result<Outcome, u64> {
    let body = if body.ends_with(['\n', '\r']) || body.is_empty() { body.to_owned() } else { format!("{body}\n") };
    let (mut chars, mut line) = (body.chars().peekable(), 2);
    let mut rows: Vec<(u64, Vec<PlainField>)> = Vec::new();
    while chars.peek().is_some() {
        let (row_line, mut fields, mut field) = (line, Vec::new(), PlainField::default());
        let (mut opened, mut damage) = (line, None);
        loop {
            let c = chars.next().unwrap();
            if c == '"' && !field.quoted && field.value.chars().all(|c| c == ' ') {
                (field.value, field.quoted, opened) = (String::new(), true, line);
                loop {
                    let c = chars.next().ok_or(opened)?;
                    if c == '"' && chars.next_if_eq(&'"').is_none() {
                        break;
                    }
                    line += u64::from(c == '\n' || c == '\r' && chars.peek() != Some(&'\n'));
                    field.value.push(c);
                }
            } else if c == delimiter || c == '\n' || c == '\r' {
                if field.broken && field.value.contains(['\n', '\r']) {
                    damage.get_or_insert(opened);
                }
                fields.push(std::mem::take(&mut field));
                if c != delimiter {
                    chars.next_if(|next| c == '\r' && *next == '\n');
                    line += 1;
                    break;
                }
            } else if field.quoted {
                field.broken |= c != ' ';
            } else {
                field.value.push(c);
            }
        }
        damage.map_or(Ok(()), Err)?;
        rows.push((row_line, fields));
    }
    let is_null = |field: &PlainField| !field.quoted && field.value.is_empty();
    let last_value = rows.iter().rposition(|(_, fields)| fields.len() > 1 || !is_null(&fields[0]));
    let mut outcome = Outcome::default();
    for (index, (line, fields)) in rows.into_iter().enumerate() {
        let fits = fields.len() == width;
        let is_blank = |field: &PlainField| is_null(field) || !fits && !field.quoted && field.value.trim().is_empty();
        if fields.iter().all(is_blank) && !(fits && width == 1 && Some(index) < last_value) {
            outcome.empty_rows += 1;
            continue;
        }
        let values = fields.iter().map(|field| (!is_null(field)).then(|| field.value.clone())).collect();
        outcome.rows.push((line, (fits && !fields.iter().any(|field| field.broken)).then_some(values)));
    }
    Ok(outcome)
}

const VALUES: &[&str] =
    &["a", "é", "¦", "æ", " ", "\"", ",", ";", "\n", "\r", "=", "NA", "0123456789 and a long way further on"];

/// Mostly sound rows, with every kind of fault among them.
fn body(width: usize) -> impl Strategy<Value = String> {
    let field = prop_oneof![
        8 => soup(&["a", "é", "æ", " ", "5\"", "0123456789abcdefghij"], 4),
        8 => soup(VALUES, 6).prop_map(|value| format!("\"{}\"", value.replace('"', "\"\""))),
        1 => soup(&[" \"a,\" ", "\"a\"b", "\"\"", ",", " "], 2),
    ];
    let row = (prop::collection::vec(field, width), prop::sample::select(&["\n", "\r\n", "\r", "\n\n"][..]));
    let rows = prop::collection::vec(row.prop_map(|(fields, end)| fields.join(",") + end), 0..12);
    prop_oneof![3 => (rows, soup(&["a", ",", "\""], 3)).prop_map(|(rows, tail)| rows.concat() + &tail), 1 => soup(VALUES, 60)]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn agrees_with_a_plain_reader_at_any_size(
        (width, body) in (1..4usize).prop_flat_map(|width| (Just(width), body(width))),
        delimiter in prop::sample::select(&[',', ';', '¦'][..]),
        sizes in sizes(),
    ) {
        let names = &["a", "b", "c"][..width];
        // Enough sound rows that trailing delimiters are not the file's habit.
        let body = format!("{}\n", names.join(",")).repeat(20) + &body;
        let body = body.replace(',', &delimiter.to_string());
        let (_file, input) = saved(format!("{}\n{body}", names.join(&delimiter.to_string())));
        let reader = reader(&Format { delimiter: Some(delimiter), ..Format::default() }, sizes);
        let found = match outcome(&reader, &input, &columns(&names.join(", ")), Origin::Declared) {
            Ok((outcome, _)) => Ok(outcome),
            Err(Error::Damaged { place, .. }) => Err(place.line),
            Err(error) => panic!("{error}"),
        };
        prop_assert_eq!(found, plain_twin(&body, delimiter, width));
    }

    #[test]
    fn slices_that_meet_at_their_seams_give_the_whole_file(
        (width, body) in (1..4usize).prop_flat_map(|width| (Just(width), body(width))),
        step in 1..60usize,
        sizes in sizes(),
    ) {
        let names = ["a", "b", "c"][..width].join(",");
        let text = format!("\u{feff}{}{body}", format!("{names}\n").repeat(21));
        let ((_file, input), columns) = (saved(&text), columns(&names.replace(',', ", ")));
        let reader = reader(&Format { delimiter: Some(','), ..Format::default() }, sizes);
        let in_slices = || {
            let (mut whole, mut before) = (Outcome::default(), None::<Seam>);
            for start in (0..text.len()).step_by(step) {
                let read = |first_row| {
                    let share = Share { first_row, ..Share::default() };
                    let end = Some((start + step) as u64).filter(|end| *end < text.len() as u64);
                    let input = input.sliced(Some(Slice { start: start as u64, end, share: share.clone() }));
                    (outcome(&reader, &input, &columns, Origin::Declared), share.seams.lock().clone())
                };
                let (first_row, lines) = before.map_or((None, 0), |seam| (Some(seam.offset), seam.line - 1));
                let guessed = Some(read(None)).filter(|(_, seams)| seams.start.as_ref().map(|seam| seam.offset) == first_row);
                let (found, seams) = guessed.unwrap_or_else(|| read(first_row));
                let (found, _) = found.ok()?;
                whole.rows.extend(found.rows.into_iter().map(|(line, values)| (line + lines, values)));
                whole.empty_rows += found.empty_rows;
                before = seams.end.map(|seam| Seam { line: seam.line + lines, ..seam });
            }
            Some(whole)
        };
        prop_assert_eq!(in_slices(), outcome(&reader, &input, &columns, Origin::Declared).ok().map(|(whole, _)| whole));
    }

    #[test]
    fn nothing_makes_the_search_for_a_header_panic(text in soup(VALUES, 40), header: Option<bool>, sizes in sizes()) {
        let reader = reader(&Format { header, ..Format::default() }, sizes);
        prop_assert!(!read(&reader, &text, "").is_empty());
        read(&reader, &text, "a, NA int");
    }

    #[test]
    fn inferred_types_follow_from_the_values_alone(
        first in prop::sample::select(&["1", "1.5", "0.125", "1.5e-3"][..]),
        late in prop::collection::vec((1..45usize, prop_oneof![0..4usize, 0..45usize], 0..20), 1..6),
        sizes in sizes(),
    ) {
        let spell = |&(whole, scale, turn): &(usize, usize, i32)| match (turn, scale) {
            (0, _) => "1e-05".to_owned(),
            (_, 0) => format!("1{}", "0".repeat(whole - 1)),
            (1..10, _) => format!("0.{}1", "0".repeat(scale - 1)),
            _ => format!("1{}.{}", "0".repeat(whole / 2), "0".repeat(scale)),
        };
        let types = |late: Vec<String>, sizes| {
            let text = format!("a,b\n{first},x\n{},x\n", late.join(",x\n"));
            read(&reader(&Format::default(), Sizes { sample: first.len() + 8, ..sizes }), text, "").swap_remove(0)
        };
        prop_assert_eq!(types(late.iter().rev().map(spell).collect(), sizes), types(late.iter().map(spell).collect(), Sizes::default()));
    }

    #[test]
    fn any_text_reads_back(
        values in prop::collection::vec(prop::option::of(soup(VALUES, 5)), 0..9),
        delimiter in prop::sample::select(&[',', '\t', ' ', '¦'][..]),
        null in prop::option::of(Just("NA".to_owned())),
    ) {
        let (columns, format) = (columns("a, b"), Format { delimiter: Some(delimiter), null, ..Format::default() });
        let fixed = Arc::new(StringViewArray::from_iter_values(values.iter().map(|_| "x")));
        let arrays: Vec<ArrayRef> = vec![Arc::new(StringViewArray::from_iter(values)), fixed];
        let batch = RecordBatch::try_new(types::schema(&columns), arrays).unwrap();
        let (text, _) = written(&CsvWriter::new(&testing::layout("csv", &columns, format.clone())).unwrap(), &batch);
        let (file, _) = saved(text);
        prop_assert_eq!(testing::read(&reader(&format, Sizes::default()), file.path(), &columns), batch);
    }
}

#[test]
fn every_type_reads_back() {
    let german =
        Format { decimal: Some(','), date: Some("DD.MM.YYYY".into()), null: Some("0".into()), ..Format::default() };
    let kinds: Vec<Type> =
        testing::all_types().into_iter().filter(|ty| !ty.is_nested() && *ty != Type::Binary).collect();
    for (seed, format) in [Format::default(), german].into_iter().enumerate() {
        let (columns, batch) = testing::random_table(&mut testing::seeded(seed as u64), &kinds, 500);
        let (text, refused) =
            written(&CsvWriter::new(&testing::layout("csv", &columns, format.clone())).unwrap(), &batch);
        assert_eq!(refused, [0; 0]);
        let sizes = Sizes { unit: 30_000, block: 5000, ..Sizes::default() };
        assert_eq!(testing::read(&reader(&format, sizes), saved(text).0.path(), &columns), batch);
    }
}

#[test]
fn declared_names_show_the_header_and_the_delimiter() {
    let listed = "id int, name";
    for text in [
        "id,name\n1,Ann\n",
        "Open items, by id\n\nName ;x; ID\nAnn;;1",
        "title\t\t\n\t\t\nid\tname\t\n1\tAnn\t\n\t\t\n",
        "sep=^\r\nid^name\r\n1^Ann\r\n",
        "Name;4711;ID\n\nid;name;x\n1;Ann;\n",
        "id|name\n1|Ann|\n",
        "id, name\n1, Ann\n , \n",
        "\"id\", \"name\"\n1, \"Ann\"\n",
    ] {
        assert_eq!(csv(text, listed), ["1|Ann"], "{text}");
    }
    assert_eq!(
        csv("id;nmae\n", listed),
        [": the column `name` is missing; did you mean `nmae`?\nif it was renamed, `thalweg sync` repairs the flow"]
    );
    assert_eq!(csv("id,name,name\n1,a,b\n", listed), [": two columns are named `name`; rename one in the file"]);
}

#[test]
fn without_a_schema_the_rows_show_them() {
    for text in [
        "id;price\n1;2,5\n2;3,5\n",
        "Prices\n\nid,price\n1,2.5\n2,3.5\n",
        "Prices;\nid;price\n1;2,5\n2;3,5\n",
        "Made by Ann, today\nid\tprice\n1\t2.5\n2\t3.5\n",
        "id,price,\n1,2.5,\n2,3.5,\n,,\n",
    ] {
        assert_eq!(csv(text, ""), ["id bigint, price decimal(18,1)", "1|2.5", "2|3.5"], "{text}");
    }
    assert_eq!(csv(",a,a\nx,y,z\n", ""), ["column1 text, a text, a_2 text", "x|y|z"]);
    assert_eq!(csv("name\nBo; Jr.\nAl; Sr.\n", ""), ["name text", "Bo; Jr.", "Al; Sr."]);
    assert!(csv("name\nBo, Jr.\nAl, Sr.\n", "")[1].starts_with("!2: the row has 2 fields, not 1"));
    assert_eq!(csv("# By Bo\n# In May\nname,city\nAnn,Oslo\n", ""), ["name text, city text", "Ann|Oslo"]);
    assert!(csv("1,Ann\n2,Bo\n", "")[0].contains("header: false"));
    assert_eq!(csv(",a,b\n,c,d\n\nx,y,z\n", "")[1..], ["-|c|d", "x|y|z"]);
    for above in ["Made by,Bo\nOn,2024-01-01\n\n", "# Made by, Bo\n"] {
        assert!(csv(format!("{above}id,name\n1,Ann\n"), "")[0].contains("or that of `id`"));
    }
    assert_eq!(csv("", ""), [""]);
}

#[test]
fn what_may_be_data_is_never_taken_for_a_title() {
    for (text, listed) in [
        ("1,Ann\n2,Bo\nid,name\n", "id int, name"),
        ("1,\n\nid,name\n2,Bo\n", "id int, name"),
        ("Ann,1\nname,n\nZoe,2\n", "name"),
        ("Ann\nname\nBo\n", "name"),
        ("name,2024\nAnn,1\nname,\nBo,2\n", "name"),
        ("name,n\nAnn,1\n\nname,n,city\nBo,2,Rome\n", "name, n int, city"),
        ("name,\nAnn,\nBo,x\nCy,5\nDi,\n", ""),
    ] {
        assert!(csv(text, listed)[0].contains("may be data"), "{text}: {:?}", csv(text, listed));
    }
    assert!(csv("name,,note\nAnn,,\n\nBo,x,y\nCy,z,\n", "")[0].contains("or that of `name`"));
    assert_eq!(csv("id;name\n1;Ann\nid,name\n2,Bo\n", "id, name")[0], "1|Ann");
    for title in ["Customer,4711\n\n", "Customer:,4711\n", "Made by,Bo\n", "Sales,\nMay,\n", "# Sales, 2024\n"] {
        assert_eq!(csv(format!("{title}name,n\nAnn,1\n"), "name, n int"), ["Ann|1"], "{title}");
    }
}

#[test]
fn one_column_of_amounts_may_have_decimal_commas() {
    assert_eq!(csv("amount\n1,5\n1.200\n", "amount decimal(6,2)"), ["1.50", "1200.00"]);
    assert!(csv("amount\n1,500\n", "amount decimal(6,2)")[0].starts_with("!2:"));
}

#[test]
fn without_a_header_columns_go_by_position() {
    let reader = reader(&Format { header: Some(false), ..Format::default() }, Sizes::default());
    assert_eq!(read(&reader, "1;Ann;x\n2;Bo;y\n", "id int, name"), ["1|Ann", "2|Bo"]);
    assert_eq!(read(&reader, "1,Ann\n", ""), ["column1 bigint, column2 text", "1|Ann"]);
    assert!(read(&reader, "1\n", "id int, name")[0].contains("`name` is missing"));
}

#[test]
fn a_surplus_empty_field_is_refused_where_it_is_no_habit() {
    let rows = csv("id,name,city\n1,Ann,Oslo\n2,Bo, Jr.,\n3,Cy,Rome\n", "id int, name, city");
    assert_eq!(rows[1], "!3: the row has 4 fields, not 3; a value with `,` in it needs quotes");
}

#[test]
fn a_late_value_widens_an_inferred_type() {
    let reader = reader(&Format::default(), Sizes { sample: 12, unit: 4, block: 4 });
    assert_eq!(read(&reader, "a,b\n1,2\n3,4\n5,6\n1.5,007\n", "")[0], "a decimal(38,1), b text");
}

#[test]
fn damage_is_named_with_its_line() {
    assert!(csv("i\0d\0\n\0", "")[0].contains("utf-16le"));
    assert!(
        csv(b"a,b\n1,2\nM\xfcller,3\n", "a, b")[0].starts_with(":3: the text is not UTF-8; name the file's encoding")
    );
    assert!(csv("a,\"b\n1,2\n", "")[0].starts_with(":1: the quote that opens a field here is never closed"));
    let endless = format!("a,b\n1,2\n3,\"{}", "x\n".repeat(limits::ROW_BYTES / 2));
    assert!(csv(endless, "a, b")[0].starts_with(":3: the row that starts here is longer than the limit of 32 MiB"));
    assert!(csv("a,".repeat(limits::COLUMNS + 1), "")[0].contains("more columns than the limit"));
}

fn texts(values: &[&str]) -> RecordBatch {
    let values: ArrayRef = Arc::new(StringViewArray::from_iter_values(values));
    RecordBatch::try_new(types::schema(&columns("a, b")), vec![values.clone(), values]).unwrap()
}

#[test]
fn formulas_are_guarded_only_for_a_spreadsheet() {
    let write = |spreadsheet| {
        let layout = testing::layout("csv", &columns("a, =b"), Format { spreadsheet, ..Format::default() });
        written(&CsvWriter::new(&layout).unwrap(), &texts(&["=A1,B1", " @x", "a-b"])).0
    };
    assert_eq!(write(None), "a,=b\n\"=A1,B1\",\"=A1,B1\"\n @x, @x\na-b,a-b\n");
    assert_eq!(write(Some(true)), "a,'=b\n\"'=A1,B1\",\"'=A1,B1\"\n' @x,' @x\na-b,a-b\n");
}

#[test]
fn appended_rows_follow_the_old_file() {
    let append = |old: &str, listed| {
        let writer = CsvWriter::new(&testing::layout("csv", &columns(listed), Format::default())).unwrap();
        writer.append(&saved(old).1).map(|continuation| continuation.writer)
    };
    let arrays: Vec<ArrayRef> = ["1;", "2,"].map(|value| Arc::new(StringViewArray::from(vec![value])) as _).into();
    let batch = RecordBatch::try_new(types::schema(&columns("a, b")), arrays).unwrap();
    assert!(written(&*append("B;A\r\nx;y\r\n", "a, b").unwrap(), &batch).0.ends_with("\n2,;\"1;\"\r\n"));
    assert!(append("a,b,c\n", "a, b").unwrap_err().to_string().contains("its columns are a, b, c"));
    assert!(append("a;b\n1,5;x\n", "a double, b").unwrap_err().to_string().contains("format.decimal"));
    assert!(append("a,b\n31.12.2024,x\n", "a date, b").unwrap_err().to_string().contains("format.date"));
}
