use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Int8Type, Int64Type, i256};
use thalweg_dsl::Column;

use super::*;
use crate::types::to_arrow;

fn values(name: &str, cells: &str) -> ArrayRef {
    let text: ArrayRef = Arc::new(cells.split('|').map(Some).collect::<StringArray>());
    let converted = convert(&text, &ty(name), Rounding::Refuse);
    assert_eq!(converted.faults, []);
    converted.values
}

fn converted(values: &ArrayRef, to: &Type, rounding: Rounding) -> String {
    let converted = convert(values, to, rounding);
    assert_eq!(converted.values.data_type(), &to_arrow(to));
    shown(&converted).join("|")
}

#[track_caller]
fn check(from: &str, cells: &str, to: &str, expected: &str) {
    assert_eq!(converted(&values(from, cells), &ty(to), Rounding::Refuse), expected);
}

#[track_caller]
fn check_rounded(from: &str, cells: &str, to: &str, expected: &str) {
    assert_eq!(converted(&values(from, cells), &ty(to), Rounding::HalfAwayFromZero), expected);
}

#[track_caller]
fn check_foreign(values: impl Array + 'static, to: &str, expected: &str) {
    assert_eq!(converted(&(Arc::new(values) as ArrayRef), &ty(to), Rounding::Refuse), expected);
}

#[test]
fn only_a_cast_rounds_and_always_the_same_way() {
    for from in ["text", "decimal(9,3)", "decimal(50,3)", "double", "real"] {
        check(from, "1.009|1.5", "decimal(5,2)", "!LosesDigits|1.50");
        check_rounded(from, "1.005|-1.005|1.004|999.995|0.004", "decimal(5,2)", "1.01|-1.01|1.00|!Overflow|0.00");
        check_rounded(from, "2.5|-2.5|32767.5|0.05", "smallint", "3|-3|!Overflow|0");
    }
}

#[test]
fn floats_go_by_their_shortest_spelling() {
    check("double", "0.3|NaN|1e300", "decimal(38,30)", "0.300000000000000000000000000000|!NotFinite|!Overflow");
    check(
        "double",
        "0.1|0.123456789|1e300|1e-300|Infinity",
        "real",
        "0.1|!LosesDigits|!Overflow|!LosesDigits|Infinity",
    );
    check("bigint", "9007199254740992|9007199254740993", "double", "9007199254740992.0|!LosesDigits");
    check("decimal(20,2)", "0.10|12345678901234567.89", "double", "0.1|!LosesDigits");
}

#[test]
fn a_decimal_is_checked_against_its_own_precision() {
    let sums = Decimal128Array::from(vec![999, 1000]).with_precision_and_scale(3, 0).unwrap();
    check_foreign(sums.clone(), "decimal(3,0)", "999|!Overflow");
    let fault = convert(&(Arc::new(sums) as ArrayRef), &ty("decimal(3,0)"), Rounding::Refuse).faults.remove(0);
    assert_eq!(fault.value.unwrap(), "1000");
    assert!(fault.reason.to_string().contains("overflow"));
    check_foreign(Int64Array::new(vec![i64::MAX].into(), Some(NullBuffer::new_null(1))), "int", "NULL");
}

#[test]
fn other_families_convert_only_without_loss() {
    check("timestamp", "1969-12-31 00:00:00|1969-12-31 00:00:01", "date", "1969-12-31|!LosesTime");
    check("date", "9999-12-31", "timestamptz", "9999-12-31 00:00:00Z");
    check("time", "10:00:00|10:00:00.5", "tims", "10:00:00|!LosesFraction");
    check("int", "20240131", "date", "!NoConversion");
    check("decimal(3,1)", "0|1|0.5|2", "boolean", "false|true|!NotBoolean|!NotBoolean");
    check("boolean", "true", "decimal(3,1)", "1.0");
    check("int", "42|-1|12345", "numc(4)", "0042|!NotDigits|!TooLong");
    check(
        "text",
        "1990.12.17|03/04/2024||2024-01-01T23:00:00-05:00",
        "date",
        "1990-12-17|!AmbiguousDate|!NotDate|!LosesOffset",
    );
    check("text", " 12- |1,234|", "int", "-12|!AmbiguousNumber|!NotNumber");
    check("text", "00000000|20240229", "dats", "NULL|2024-02-29");
    check("text", "a |äöü", "char(2)", "a|!TooLong");
    check("interval", "P1Y2M-3DT4H0.5S|PT0S", "text", "P14M-3DT4H0.5S|PT0S");
}

#[test]
fn foreign_arrow_types_are_normalised() {
    check_foreign(UInt64Array::from(vec![u64::MAX]), "decimal(20,0)", "18446744073709551615");
    check_foreign(UInt32Array::from(vec![u32::MAX, 1]), "int", "!Overflow|1");
    check_foreign(Decimal64Array::from(vec![150]).with_precision_and_scale(9, 2).unwrap(), "decimal(9,2)", "1.50");
    check_foreign(
        Decimal256Array::from(vec![i256::ONE]).with_precision_and_scale(9, 2).unwrap(),
        "decimal(9,2)",
        "0.01",
    );
    check_foreign(
        TimestampNanosecondArray::from(vec![-1000, 1]),
        "timestamp",
        "1969-12-31 23:59:59.999999|!FinerThanMicrosecond",
    );
    let zoned = TimestampSecondArray::from(vec![0, i64::MAX, 1 << 40]).with_timezone("Europe/Berlin");
    check_foreign(zoned, "timestamptz", "1970-01-01 00:00:00Z|!YearOutOfRange|!YearOutOfRange");
    check_foreign(Date32Array::from(vec![i32::MIN, i32::MAX]), "text", "!YearOutOfRange|!YearOutOfRange");
    check_foreign(Date64Array::from(vec![86_400_000, 1]), "date", "1970-01-02|!LosesTime");
    check_foreign(Time32MillisecondArray::from(vec![1500, -1]), "time", "00:00:01.5|!NotTime");
    check_foreign(DurationSecondArray::from(vec![-90]), "interval", "PT-1M-30S");
    check_foreign(IntervalYearMonthArray::from(vec![13]), "interval", "P13M");
    check_foreign(
        [Some("7"), None, Some("x")].into_iter().collect::<DictionaryArray<Int8Type>>(),
        "int",
        "7|NULL|!NotNumber",
    );
    check_foreign(FixedSizeBinaryArray::try_from_iter([[1, 2]].into_iter()).unwrap(), "binary", "0102");
    check_foreign(LargeStringArray::from(vec!["a"]), "text", "a");
    check_foreign(NullArray::new(1), "date", "NULL");
    let half = arrow::compute::cast(&Float32Array::from(vec![0.5]), &DataType::Float16).unwrap();
    check_foreign(half, "real", "0.5");
}

#[test]
fn a_fault_inside_refuses_the_nested_value() {
    let rows = [Some(vec![Some(1 << 50)]), Some(vec![Some(1), None]), None, Some(vec![]), Some(vec![Some(1 << 40)])];
    let list: ArrayRef = Arc::new(LargeListArray::from_iter_primitive::<Int64Type, _, _>(rows).slice(1, 4));
    assert_eq!(converted(&list, &Type::List(Box::new(Type::Int)), Rounding::Refuse), "[1,null]|NULL|[]|!Overflow");

    let field = Arc::new(Field::new("Name", DataType::Utf8, false));
    let record: ArrayRef =
        Arc::new(StructArray::from(vec![(field, Arc::new(StringArray::from(vec!["a\"", "long"])) as ArrayRef)]));
    let wider = Type::Struct(vec![Column::new("day", Type::Date), Column::new("name", Type::Varchar(2))]);
    assert_eq!(converted(&record, &wider, Rounding::Refuse), r#"{"day":null,"name":"a\""}|!TooLong"#);
    assert_eq!(converted(&record, &Type::Text, Rounding::Refuse), r#"{"Name":"a\""}|{"Name":"long"}"#);

    let twin = |cell| (Arc::new(Field::new("n", DataType::Int32, true)), values("int", cell));
    check_foreign(StructArray::from(vec![twin("1"), twin("2")]), "text", r#"{"n":1,"n":2}"#);

    let amounts = Float64Array::from(vec![1.0, f64::NAN]);
    let map: ArrayRef = Arc::new(MapArray::new_from_strings(["x", "2"].into_iter(), &amounts, &[0, 1, 2]).unwrap());
    let by_number = Type::Map(Box::new(Type::Int), Box::new(Type::Double));
    assert_eq!(converted(&map, &by_number, Rounding::Refuse), r#"!NotNumber|{"2":"NaN"}"#);
}

#[test]
fn values_that_need_no_change_are_not_copied() {
    let same = [("decimal(31,4)", "1", "decimal(18,4)"), ("text", "äö", "varchar(2)"), ("date", "2024-01-01", "dats")];
    for (from, cell, to) in same {
        let before = values(from, cell);
        let after = convert(&before, &ty(to), Rounding::Refuse).values;
        assert!(before.to_data().buffers()[0].ptr_eq(&after.to_data().buffers()[0]), "{from}");
    }
}

#[test]
fn automap_knows_the_families() {
    let pairs = [
        ("int", "bigint", Fit::Always),
        ("int", "decimal(12,2)", Fit::Always),
        ("decimal(9,0)", "int", Fit::Always),
        ("int", "double", Fit::Always),
        ("date", "timestamp", Fit::Always),
        ("binary", "text", Fit::Always),
        ("numc(4)", "varchar(4)", Fit::Always),
        ("decimal(10,0)", "int", Fit::Checked),
        ("bigint", "double", Fit::Checked),
        ("decimal(9,3)", "decimal(20,2)", Fit::Checked),
        ("text", "varchar(3)", Fit::Checked),
        ("timestamp", "date", Fit::Checked),
        ("text", "int", Fit::NeedsCast),
        ("timestamp", "timestamptz", Fit::NeedsCast),
        ("int", "date", Fit::Never),
    ];
    for (from, to, expected) in pairs {
        assert_eq!(fit(&ty(from), &ty(to)), expected, "{from} to {to}");
    }
}

#[test]
fn writers_follow_the_options() {
    let german = notation(Some(','), Some("DD.MM.YYYY"));
    let print = |name, cell, json: bool| {
        let (values, mut out) = (values(name, cell), Vec::new());
        let printer = Printer::new(&values, &ty(name), &german);
        if json {
            printer.write_json(0, &mut out)
        } else {
            printer.write(0, &mut out)
        }
        assert!(json || out.iter().all(|byte| printer.may_contain(*byte)));
        String::from_utf8(out).unwrap()
    };
    assert_eq!(print("decimal(9,2)", "-0.5", false), "-0,50");
    assert_eq!(print("decimal(9,2)", "-0.5", true), "-0.50");
    assert_eq!(print("double", "1.5", false), "1,5");
    assert_eq!(print("timestamptz", "2024-12-31 23:59:59.25Z", false), "31.12.2024 23:59:59.25Z");
    assert_eq!(print("date", "2024-12-31", true), "\"31.12.2024\"");
    assert_eq!(print("dats", "00000000", false), "00000000");
    assert_eq!(print("tims", "010203", true), "\"010203\"");

    let (days, short) = (values("date", "2024-12-31|1950-01-01"), notation(None, Some("DD.MM.YY")));
    let faults = Printer::new(&days, &Type::Date, &short).faults();
    assert_eq!(
        faults.iter().map(|fault| (fault.row, fault.value.as_deref())).collect::<Vec<_>>(),
        [(1, Some("1950-01-01"))]
    );
}
