use super::*;

/// Cells and results are separated by bars. The cells are also the file's first values.
#[track_caller]
fn check_in(origin: Origin, notation: &Notation, name: &str, cells: &str, expected: &str) {
    let cells: Vec<&str> = cells.split('|').collect();
    let reader = reader(Typing::Declared(ty(name)), &cells, notation, origin);
    assert_eq!(read(&reader, &cells).unwrap().join("|"), expected);
}

#[track_caller]
fn check(name: &str, cells: &str, expected: &str) {
    check_in(Origin::CommaSeparated, Notation::PLAIN, name, cells, expected);
}

#[test]
fn numbers_are_exact_or_refused() {
    check(
        "decimal(20,2)",
        "12345678901234567.89|1.009|1.500| 7 |+.5|12.5-||1e3",
        "12345678901234567.89|!LosesDigits|1.50|7.00|0.50|-12.50|NULL|1000.00",
    );
    check(
        "smallint",
        "32767|32768|-32768|32769-|007|1.0|1.9|15e-1|0e999999999",
        "32767|!Overflow|-32768|!Overflow|7|1|!LosesDigits|!LosesDigits|0",
    );
    check("bigint", "-9223372036854775808|9223372036854775808|1e999999999", "-9223372036854775808|!Overflow|!Overflow");
    check("int", "-|.|-1-|1e|1 2|0x1|NaN|1,2,3|12,34,567|١", &["!NotNumber"; 10].join("|"));
    check(
        "decimal(9,1)",
        "1,234.5|1 234|1'234'567|1\u{a0}234.5|1,234 567",
        "1234.5|1234.0|1234567.0|1234.5|!NotNumber",
    );
    check("decimal(76,0)", &format!("{0}|{0}9", "9".repeat(76)), &format!("{}|!Overflow", "9".repeat(76)));
}

#[test]
fn a_float_keeps_the_digits_that_it_was_given() {
    check(
        "double",
        "0.3|0.10000000000000001|9007199254740993|1e999|1e-999|-inf|nan|-0",
        "0.3|0.1|!LosesDigits|!Overflow|!LosesDigits|-Infinity|NaN|-0.0",
    );
    check("real", "0.1|16777217|1e300", "0.1|!LosesDigits|!Overflow");
}

#[test]
fn first_values_settle_the_decimal_mark() {
    let semicolons = |name, cells, expected| check_in(Origin::OtherText, Notation::PLAIN, name, cells, expected);
    check("decimal(9,3)", "1,234|1.200", "!AmbiguousNumber|1.200");
    check("int", "1,234|1,000", "1234|1000");
    semicolons("int", "1,234|1,000|1.200", "1234|!AmbiguousNumber|!AmbiguousNumber");
    semicolons("decimal(9,3)", "1.200|7", "!AmbiguousNumber|7.000");
    semicolons("decimal(9,3)", "1.200|0,5|1.234,56-", "1200.000|0.500|-1234.560");
    semicolons("decimal(9,3)", "1.200|0.200", "1.200|0.200");
    semicolons("decimal(9,3)", "1.200|0,5|1,5|0.5", "!AmbiguousNumber|0.500|1.500|!OtherDecimalMark");
    check_in(
        Origin::CommaSeparated,
        &notation(Some(','), None),
        "decimal(9,3)",
        "1,234|1.5",
        "1.234|!OtherDecimalMark",
    );
}

#[test]
fn one_column_shows_the_mark_for_the_file() {
    let sample = |name, value| Sample { typing: Typing::Declared(ty(name)), values: vec![value] };
    let pieces = |other| {
        let readers = column_readers(&[sample("int", "1.200"), other], Notation::PLAIN, Origin::OtherText);
        read(&readers[0], &["1.200"]).unwrap().remove(0)
    };
    assert_eq!(pieces(sample("double", "0,5")), "1200");
    assert_eq!(pieces(sample("text", "0,5")), "!AmbiguousNumber");
}

#[test]
fn dates_are_read_as_people_spell_them() {
    let spellings = [
        "2024-12-31",
        "2024/12/31",
        "2024.12.31",
        "20241231",
        "31.12.2024",
        "31. 12. 2024",
        "12/31/2024",
        "31/12/2024",
        "12-31-2024",
        "31-Dec-2024",
        "31DEC2024",
        "31. Dezember 2024",
        "Dec 31, 2024",
        "Tuesday, December 31st, 2024",
        "2024-12-31T00:00:00.000",
        "12/31/2024 12:00:00 AM",
        "31.12.2024 0:00",
    ];
    for spelling in spellings {
        check("date", spelling, "2024-12-31");
    }
    check("date", "1.2.2024", "2024-02-01");
    check(
        "date",
        "2023-02-29|2024-02-29|0000-00-00|2024-01-01 00:00:01|2024-01-01T00:00Z|2024-01-011",
        "!NoSuchDay|2024-02-29|!ZeroDate|!LosesTime|!LosesOffset|!NotDate",
    );
    check("date", "31.12.24|31 5Dec 2024|123Dec 5 2024|45000", "!ShortYear|!NotDate|!NotDate|!NotDate");
}

#[test]
fn a_column_has_one_notation_for_dates() {
    check("date", "03/04/2024|04/04/2024", "!AmbiguousDate|2024-04-04");
    check("date", "03/04/2024|13/04/2024", "2024-04-03|2024-04-13");
    check("date", "03/04/2024|04/13/2024", "2024-03-04|2024-04-13");
    check("date", "03/04/2024|04/13/2024|13/04/2024", "!AmbiguousDate|2024-04-13|2024-04-13");
    let german = reader(Typing::Declared(Type::Date), &["31.12.2024"], Notation::PLAIN, Origin::OtherText);
    assert_eq!(read(&german, &["03/04/2024", "12.31.2024", "2024-12-31"]).unwrap(), ["!OtherDateNotation"; 3]);
    let unseen = reader(Typing::Declared(Type::Date), &[], Notation::PLAIN, Origin::OtherText);
    assert_eq!(read(&unseen, &["03/04/2024", "03.04.2024"]).unwrap(), ["!AmbiguousDate", "2024-04-03"]);
}

#[test]
fn the_date_option_settles_dates_and_timestamps() {
    let with = |pattern, name, cells, expected| {
        check_in(Origin::OtherText, &notation(None, Some(pattern)), name, cells, expected)
    };
    with("dd/mm/yyyy", "date", "03/04/2024|3/4/2024|2024-04-03", "2024-04-03|2024-04-03|!NotPattern");
    with("DD/MM/YYYY", "date", "2024-04-03", "2024-04-03");
    with("DD.MM.YY", "date", "01.02.68|01.02.69|01.02.2024", "2068-02-01|1969-02-01|!NotPattern");
    with("MM/DD/YYYY", "timestamp", "03/04/2024 1:05 pm|03/04/2024", "2024-03-04 13:05:00|2024-03-04 00:00:00");
    with("DD.MM.YYYY HH24.MI", "timestamp", "03.04.2024 13.05|03.04.2024", "2024-04-03 13:05:00|2024-04-03 00:00:00");
    with("DDMMYYYY", "date", "03042024|3042024", "2024-04-03|!NotPattern");
}

#[test]
fn patterns_parse_and_print() {
    let pattern = |source| DatePattern::new(source).unwrap();
    let micros = pattern("mon dd, yyyy hh24:mi:ss.ff").parse("Jan 8, 1968 5:06:07.25").unwrap();
    let mut printed = Vec::new();
    pattern("DD MONTH YY \"at\" HH24MISS FF").print(micros, &mut printed);
    assert_eq!(printed, b"08 JANUARY 68 at 050607 250000000");
    assert_eq!(pattern("yyyy-mm-dd").parse_start("1970-01-02T10:00"), Ok(calendar::DAY));
    assert!(pattern("yyyy-mm-dd").parse("1970-01-02T10:00").is_err());
    assert_eq!(DatePattern::new("YYYY-MM-DD HH24:MM"), Err(PatternError::Repeated("month")));
    assert_eq!(DatePattern::new("TT.MM.JJJJ"), Err(PatternError::UnknownCode("JJJJ".into())));
}

#[test]
fn times_keep_their_fraction_and_offset() {
    check(
        "time",
        "23:59:59.500|9:05|12:30 AM|24:00:00|23:59:60|13:00 PM|00:00:00.0000001",
        "23:59:59.5|09:05:00|00:30:00|!EndOfDay|!NotTime|!NotTime|!FinerThanMicrosecond",
    );
    check("timestamp", "9999-12-31T23:59:59.999999000|2024-01-01 10:00:00Z", "9999-12-31 23:59:59.999999|!LosesOffset");
    check(
        "timestamptz",
        "2024-01-01T00:30:00+01:00|2024-01-01 10:00:00 UTC|9999-12-31 23:00:00-02",
        "2023-12-31 23:30:00Z|2024-01-01 10:00:00Z|!YearOutOfRange",
    );
}

#[test]
fn abap_types_have_their_own_notation() {
    check("dats", "20240229|00000000|20230229|        ", "2024-02-29|NULL|!NoSuchDay|NULL");
    check("dats", "00.00.0000|31.12.2024|01.02.2024|20240101", "NULL|2024-12-31|2024-02-01|2024-01-01");
    check(
        "tims",
        "235959|000000|240000|10:00:00|10:00:00.5|1200",
        "23:59:59|00:00:00|!EndOfDay|10:00:00|!LosesFraction|!NotTime",
    );
    check("numc(4)", "42| 0043 |12345|4a|", "0042|0043|!TooLong|!NotDigits|NULL");
    check("char(2)", " a  |äö |abc|", " a|äö|!TooLong|");
    let chars = reader(Typing::Declared(ty("char(1)")), &[], Notation::PLAIN, Origin::OtherText);
    assert_eq!(shown(&[None].into_iter().collect::<CellBuffer>().read(&chars).unwrap()), [""]);
}

#[test]
fn booleans_binary_and_short_text() {
    check("boolean", "TRUE|false|Yes|0|WAHR|2|truest", "true|false|true|false|true|!NotBoolean|!NotBoolean");
    check("binary", "00Ff|0xAB||abc|zz", "00ff|ab||!NotHex|!NotHex");
    check("varchar(2)", "東京|abc|", "東京|!TooLong|");
}

fn inferred(cells: &str) -> ColumnReader {
    reader(Typing::Unknown, &cells.split('|').collect::<Vec<_>>(), Notation::PLAIN, Origin::OtherText)
}

#[test]
fn inference_changes_no_value() {
    let types = [
        ("1|-2| 3 |", "bigint"),
        ("9223372036854775807|1", "bigint"),
        ("70000000000000000001|1", "decimal(38,0)"),
        ("1.10", "decimal(18,2)"),
        ("1.5|1.25|7", "decimal(18,2)"),
        ("1.234,56-|0,5", "decimal(18,2)"),
        ("0.30000000000000004", "decimal(38,17)"),
        ("0.5|1e-05|NaN", "double"),
        ("true|FALSE", "boolean"),
        ("31.12.2024|01.02.2024", "date"),
        ("2024-01-01|2024-01-01 10:00", "timestamp"),
        ("2024-01-01T10:00:00Z", "timestamptz"),
        ("10:00:00", "time"),
        ("20240101", "bigint"),
    ];
    for (cells, name) in types {
        assert_eq!(inferred(cells).ty(), &ty(name), "{cells}");
    }
    let texts = [
        "00501|10001",
        "+4930123",
        "1e5",
        "-0",
        "1.",
        "030 123 456",
        "123 456 789",
        "1.200",
        "101,102,103",
        "0,5|192.168.100.200",
        "03/04/2024",
        "00010101",
        "1:30",
        "y|n",
        "",
        "2024-01-01T10:00:00Z|2024-01-01T10:00:00",
        "2024-01-01 10:00:00.123456789",
        "1|true",
    ];
    for cells in texts {
        assert_eq!(inferred(cells).ty(), &Type::Text, "{cells}");
    }
}

#[test]
fn a_late_value_widens_an_inferred_type() {
    let widenings = [
        ("1", "2|00501", "text"),
        ("1", "+1", "text"),
        ("1", "2.0", "decimal(38,1)"),
        ("1", "1.5|1.25", "decimal(38,2)"),
        ("1", "70000000000000000001", "decimal(38,0)"),
        ("1.5", "1.50", "decimal(18,2)"),
        ("1.5", "123456789012345678.5", "decimal(38,1)"),
        ("1.5", "1.5e-7", "double"),
        ("1.5e-7", "9007199254740993", "text"),
        ("true", "1", "text"),
        ("2024-01-01", "2024-01-01 00:00:00", "timestamp"),
        ("2024-01-01", "31.12.2024", "text"),
    ];
    for (first, late, wider) in widenings {
        let widen = read(&inferred(first), &late.split('|').collect::<Vec<_>>()).unwrap_err();
        assert_eq!(widen.wider, ty(wider), "{first} then {late}");
    }
}
