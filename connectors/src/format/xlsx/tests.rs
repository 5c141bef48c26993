use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray, new_null_array};
use arrow::datatypes::DataType;
use rust_xlsxwriter::{Format as Style, Formula, Workbook, Worksheet};
use tempfile::NamedTempFile;
use thalweg_dsl::{Column, Format, Type};

use super::area::{Area, SHEET_ROWS};
use super::{XlsxReader, XlsxWriter, serial};
use crate::format::testing::{self, all_types, decimal, layout, random_table, read, read_blocks, seeded, split};
use crate::format::{BinaryWriter, Input, Reader};
use crate::{types, value};

fn reader(format: Format) -> XlsxReader {
    XlsxReader::new(&format, &"in.xlsx".into()).unwrap()
}

fn writer(columns: &[Column]) -> XlsxWriter {
    XlsxWriter::new(&layout("xlsx", columns, Format::default())).unwrap()
}

/// Cells are set off by `|`. One that reads as a number is one, and `@` marks a date's serial number.
fn workbook(rows: &[&str], edit: impl FnOnce(&mut Worksheet)) -> NamedTempFile {
    let (mut workbook, file) = (Workbook::new(), NamedTempFile::new().unwrap());
    let (sheet, date) = (workbook.add_worksheet(), Style::new().set_num_format("dd.mm.yyyy"));
    for (row, cells) in (0..).zip(rows) {
        for (column, cell) in (0..).zip(cells.split('|')).filter(|(_, cell)| !cell.is_empty()) {
            match (cell.parse::<f64>(), cell.strip_prefix('@')) {
                (Ok(number), _) => sheet.write(row, column, number),
                (_, Some(serial)) => sheet.write_with_format(row, column, serial.parse::<f64>().unwrap(), &date),
                _ => sheet.write(row, column, cell.trim_start_matches('\'')),
            }
            .unwrap();
        }
    }
    edit(sheet);
    workbook.save(file.path()).unwrap();
    file
}

/// The rows as text, with `!` for a refused value.
fn shown(file: &NamedTempFile, format: Format, columns: &[(&str, Type)]) -> Vec<String> {
    let columns: Vec<Column> = columns.iter().map(|(name, ty)| Column::new(*name, ty.clone())).collect();
    let block = read_blocks(&reader(format), file.path(), &columns, Vec::new()).unwrap().remove(0);
    let cell = |row: usize, column: usize| {
        let is_refused = block.refused.iter().any(|refusal| (refusal.row, refusal.column) == (row, Some(column)));
        value::text_at(block.batch.column(column), row).unwrap_or(if is_refused { "!" } else { "" }.into())
    };
    let line = |row| (0..columns.len()).map(|column| cell(row, column)).collect::<Vec<_>>().join("|");
    (0..block.batch.num_rows()).map(line).collect()
}

fn described(rows: &[&str]) -> String {
    let file = workbook(rows, |_| {});
    let description = reader(Format::default()).describe(&Input::local(file.path()).unwrap(), &[], true).unwrap();
    let column = |(name, ty): (String, Option<Type>)| format!("{name}: {}", ty.unwrap());
    description.columns.into_iter().map(column).collect::<Vec<_>>().join(", ")
}

#[test]
fn any_flat_table_comes_back_equal() {
    let flat: Vec<Type> = all_types().into_iter().filter(|ty| !ty.is_nested() && *ty != Type::Binary).collect();
    for seed in 0..16 {
        let (mut rng, rows) = (seeded(seed), if seed == 0 { 2100 } else { seed as usize * 9 });
        let ((columns, table), file) = (random_table(&mut rng, &flat, rows), NamedTempFile::new().unwrap());
        testing::write(&writer(&columns), file.path(), None, &split(&mut rng, &table)).unwrap();
        let back = read(&reader(Format::default()), file.path(), &columns);
        for (index, column) in columns.iter().enumerate() {
            let texts =
                |table: &RecordBatch| (0..rows).map(|row| value::text_at(table.column(index), row)).collect::<Vec<_>>();
            let differing = texts(&table).into_iter().zip(texts(&back)).find(|(written, read)| written != read);
            assert_eq!(differing, None, "seed {seed}, {}", column.ty);
        }
    }
}

#[test]
fn text_stays_text_and_overlong_text_is_refused() {
    let texts = ["=1+1", " a\r\nb ", "_x0041_", "_x0041\u{1}", "<&\"\0\u{ffff}>", "007", "#N/A"];
    let (columns, file) = ([Column::new("a<b", Type::Text)], NamedTempFile::new().unwrap());
    let batch = |texts: &[&str]| {
        RecordBatch::try_new(types::schema(&columns), vec![Arc::new(StringViewArray::from(texts.to_vec()))]).unwrap()
    };
    testing::write(&writer(&columns), file.path(), None, &[vec![batch(&texts)]]).unwrap();
    assert_eq!(read(&reader(Format::default()), file.path(), &columns), batch(&texts));

    let load = writer(&columns).begin(Box::new(Vec::new()), None).unwrap();
    let refused = load.encoder().unwrap().write(&batch(&[&"é".repeat(32_767), &"😀".repeat(16_384)])).unwrap();
    assert_eq!(refused.iter().map(|refusal| refusal.row).collect::<Vec<_>>(), [1]);
}

#[test]
fn more_rows_than_a_sheet_holds_is_an_error() {
    let (columns, file) = ([Column::new("a", Type::Int)], NamedTempFile::new().unwrap());
    let nulls: ArrayRef = new_null_array(&DataType::Int32, SHEET_ROWS as usize);
    let batch = RecordBatch::try_new(types::schema(&columns), vec![nulls]).unwrap();
    let error = testing::write(&writer(&columns), file.path(), None, &[vec![batch]]).unwrap_err();
    assert!(error.to_string().contains("more rows than the 1048576 of a sheet"), "{error}");
}

#[test]
fn cells_are_read_as_they_show_or_refused() {
    let rows = [
        "Report",
        "",
        "|Amount|Day",
        "|0.30000000000000004|@45657",
        "",
        "|1.234,50|31.12.2024",
        "|0.125|@45657.5",
        "||45657",
    ];
    let file = workbook(&rows, |sheet| {
        sheet.write_formula(7, 1, Formula::new("NA()").set_result("#N/A")).unwrap();
    });
    let columns = [("amount", decimal(9, 2)), ("day", Type::Date)];
    assert_eq!(shown(&file, Format::default(), &columns), ["0.30|2024-12-31", "1234.50|2024-12-31", "!|!", "!|!"]);
    let format = Format { null: Some("#N/A".into()), ..Format::default() };
    assert_eq!(shown(&file, format, &[("amount", Type::Double)]), ["0.30000000000000004", "1234.5", "0.125", ""]);
}

#[test]
fn serial_numbers_follow_both_date_systems() {
    let days = [1.0, 59.0, 60.0, 61.0, 0.5, 2_958_465.999_988_426].map(|day| serial::spell(day, false, true).unwrap());
    assert_eq!(days, ["1900-01-01", "1900-02-28", "1900-02-29", "1900-03-01", "12:00:00", "9999-12-31 23:59:59"]);
    assert_eq!([0.0, 44_195.0].map(|day| serial::spell(day, true, true).unwrap()), ["1904-01-01", "2024-12-31"]);
}

#[test]
fn a_header_may_take_two_rows() {
    let rows = ["Sales", "", "Region|Plan||Actual", "|Net|Tax|Net|Tax", "North|1|2|3|4"];
    assert_eq!(
        described(&rows),
        "Region: text, Plan Net: bigint, Plan Tax: bigint, Actual Net: bigint, Actual Tax: bigint"
    );
    let columns = [("region", Type::Text), ("plan_tax", Type::Int), ("Actual Net", Type::Int)];
    assert_eq!(shown(&workbook(&rows, |_| {}), Format::default(), &columns), ["North|2|3"]);
    assert_eq!(shown(&workbook(&rows, |_| {}), Format::default(), &columns[..1]), ["North"]);
    assert_eq!(described(&["Sales", "Code|Day|Net\nvalue", "'12|@45657|a"]), "Code: text, Day: date, Net value: text");
}

#[test]
fn a_range_confines_the_table() {
    let file = workbook(&["a|b|c", "x|1|2", "y||4", "Sum|1|6"], |_| {});
    let format = |range: &str, header| Format { range: Some(range.into()), header, ..Format::default() };
    let columns = [("b", Type::Int), ("c", Type::Int)];
    assert_eq!(shown(&file, format("b1:$C$3", None), &columns), ["1|2", "|4"]);
    assert_eq!(shown(&file, format("B3:C3", Some(false)), &columns), ["|4"]);
    assert_eq!(Area::parse("B3:AA"), Some(Area { rows: 2..=SHEET_ROWS - 1, columns: 1..=26 }));
    assert_eq!(["", "A0", "C1:A5", "XFE1", "Data!A1"].map(Area::parse), [const { None }; 5]);
}

#[test]
fn a_damaged_file_is_an_error() {
    let ((columns, table), file) =
        (random_table(&mut seeded(1), &[Type::Int, Type::Text], 30), NamedTempFile::new().unwrap());
    testing::write(&writer(&columns), file.path(), None, &[vec![table]]).unwrap();
    testing::damage(&reader(Format::default()), file.path(), &columns, 200);
}
