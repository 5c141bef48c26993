use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Decimal128Type, DecimalType, IntervalMonthDayNano, i256};
use chrono::{Datelike, NaiveDate};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::types::to_arrow;

const TYPES: [&str; 22] = [
    "boolean",
    "smallint",
    "int",
    "bigint",
    "decimal(5,2)",
    "decimal(18,3)",
    "decimal(15,7)",
    "decimal(38,20)",
    "decimal(76,40)",
    "real",
    "double",
    "date",
    "dats",
    "time",
    "tims",
    "timestamp",
    "timestamptz",
    "interval",
    "binary",
    "text",
    "varchar(9)",
    "numc(9)",
];

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Of any size, not only near the limits.
fn number() -> impl Strategy<Value = i128> {
    (any::<i128>(), 0..128_u32).prop_map(|(number, shift)| number >> shift)
}

fn array(ty: &Type, seeds: &[i128]) -> ArrayRef {
    fn of<A: FromIterator<Option<T>>, T>(seeds: &[i128], value: impl Fn(i128) -> T) -> A {
        seeds.iter().map(|seed| (seed % 11 != 5).then(|| value(*seed))).collect()
    }
    let day = |seed: i128| calendar::DAYS.start() + seed.rem_euclid(calendar::DAYS.count() as i128) as i32;
    let time = |seed: i128| seed.rem_euclid(calendar::DAY.into()) as i64;
    match *ty {
        Type::Boolean => Arc::new(of::<BooleanArray, _>(seeds, |seed| seed > 0)),
        Type::SmallInt => Arc::new(of::<Int16Array, _>(seeds, |seed| seed as i16)),
        Type::Int => Arc::new(of::<Int32Array, _>(seeds, |seed| seed as i32)),
        Type::BigInt => Arc::new(of::<Int64Array, _>(seeds, |seed| seed as i64)),
        Type::Decimal { precision: precision @ ..=38, .. } => Arc::new(
            of::<Decimal128Array, _>(seeds, |seed| seed % 10_i128.pow(precision.into())).with_data_type(to_arrow(ty)),
        ),
        Type::Decimal { .. } => {
            let wide = |seed| i256::from_i128(seed) * i256::from_i128((seed / 4).abs());
            Arc::new(of::<Decimal256Array, _>(seeds, wide).with_data_type(to_arrow(ty)))
        }
        Type::Real => Arc::new(of::<Float32Array, _>(seeds, |seed| {
            if seed % 2 == 0 { seed as f32 / 100.0 } else { f32::from_bits(seed as u32) }
        })),
        Type::Double => Arc::new(of::<Float64Array, _>(seeds, |seed| {
            if seed % 2 == 0 { seed as f64 / 100.0 } else { f64::from_bits(seed as u64) }
        })),
        Type::Date | Type::Dats => Arc::new(of::<Date32Array, _>(seeds, day)),
        Type::Time => Arc::new(of::<Time64MicrosecondArray, _>(seeds, time)),
        Type::Tims => {
            Arc::new(of::<Time64MicrosecondArray, _>(seeds, |seed| time(seed) / calendar::SECOND * calendar::SECOND))
        }
        Type::Timestamp | Type::TimestampTz => {
            let micros = |seed| i64::from(day(seed)) * calendar::DAY + time(seed) * i64::from(seed % 2 == 0);
            Arc::new(of::<TimestampMicrosecondArray, _>(seeds, micros).with_data_type(to_arrow(ty)))
        }
        Type::Interval => {
            let interval =
                |seed: i128| IntervalMonthDayNano::new((seed >> 96) as i32, (seed >> 64) as i32, seed as i64);
            Arc::new(of::<IntervalMonthDayNanoArray, _>(seeds, interval))
        }
        Type::Binary => Arc::new(of::<BinaryViewArray, _>(seeds, i128::to_le_bytes)),
        _ => Arc::new(of::<StringViewArray, _>(seeds, |seed| format!("{:09}", seed.rem_euclid(1_000_000_000)))),
    }
}

/// A usual spelling with a few characters changed.
fn nearly_usual() -> impl Strategy<Value = String> {
    let usual = select(vec![
        "0",
        "-7",
        "12345678",
        "1234567890123456789",
        "21168.23",
        "-0.04",
        "1.234,56-",
        "123.456,789",
        "0,50",
        "-12,500",
        "1,234,567.5",
        "123.456",
        "12.345.678",
        "0.30000000000000004",
        "123456.78901234567",
        "9007199254740993",
        "1.3108269057142857e-05",
        "-1,250E+02",
        "7e-3",
        "-123456789012.345",
        "00000000",
        "1900-02-28",
        "2024-02-29",
        "20241231",
        "31.12.2024",
        "235959",
        "23:59:59.123",
        "2024-12-31 23:59:59",
        "2024-12-31T23:59:59.5Z",
        "true",
        "False",
    ]);
    let edit = (0..3, any::<prop::sample::Index>(), select("0123456789-.,: /TZe+é\0".chars().collect::<Vec<_>>()));
    (usual, vec(edit, 0..3)).prop_map(|(usual, edits)| {
        let mut text: Vec<char> = usual.chars().chain([' ']).collect();
        for (kind, at, new) in edits {
            let at = at.index(text.len());
            match kind {
                0 => text.insert(at, new),
                1 if text.len() > 1 => drop(text.remove(at)),
                _ => text[at] = new,
            }
        }
        text.into_iter().collect::<String>().trim_end().into()
    })
}

#[test]
fn the_calendar_agrees_with_chrono() {
    for days in calendar::DAYS.step_by(13).chain([*calendar::DAYS.end()]).chain(-40_000..40_000) {
        let date = NaiveDate::from_epoch_days(days).unwrap();
        assert_eq!(calendar::civil(days), (date.year(), date.month(), date.day()));
        assert_eq!(calendar::days(date.year() as u32, date.month(), date.day()), Some(days));
    }
    assert_eq!(calendar::civil(*calendar::DAYS.start()), (1, 1, 1));
    assert_eq!(calendar::civil(calendar::DAYS.end() + 1), (10_000, 1, 1));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_quick_path_agrees_with_the_general_one(
        name in select(&TYPES[..17]),
        cells in vec(nearly_usual(), 60),
        first in select(vec!["1", "0.5", "0.125", "1.25", "0,5", "0,25", "31.12.2024", "12/31/2024", "20241231"]),
        origin in select(vec![Origin::CommaSeparated, Origin::OtherText]),
    ) {
        let declared = reader(Typing::Declared(ty(name)), &[first], Notation::PLAIN, origin);
        let inferred = reader(Typing::Unknown, &[first], Notation::PLAIN, origin);
        let amounts = reader(Typing::Declared(ty("decimal(8,2)")), &[first], Notation::PLAIN, origin);
        for cell in &cells {
            prop_assert!(read(&amounts, &[cell]).is_ok());
            prop_assert!(read(&declared, &[cell]).is_ok());
            prop_assert!(read(&inferred, &[cell]).err().is_none_or(|widen| &widen.wider != inferred.ty()));
        }
    }

    #[test]
    fn a_long_double_is_read_quickly_as_it_is_in_general(
        floats in vec((1..u64::MAX, 0..64_u32, 0..60_i32, 0..30_usize), 130),
    ) {
        let spell = |(bits, shift, scale, places): (u64, u32, i32, usize)| {
            let float = (bits >> shift) as f64 / 10_f64.powi(if places < 21 { scale % 23 } else { scale });
            match places {
                0..6 => format!("{float}"),
                6..9 => format!("{}.{}", bits >> shift, bits % 10),
                21..25 => format!("{float:e}"),
                25.. => format!("{float:.*E}", places - 12),
                _ => format!("{float:.places$}"),
            }
        };
        let cells: Vec<String> = floats.into_iter().map(spell).collect();
        let doubles = reader(Typing::Declared(Type::Double), &["0.5"], Notation::PLAIN, Origin::CommaSeparated);
        prop_assert!(read(&doubles, &cells.iter().map(String::as_str).collect::<Vec<_>>()).is_ok());
    }

    #[test]
    fn what_is_printed_reads_back(
        name in select(&TYPES[..]),
        seeds in vec(number(), 20),
        decimal in select(vec!['.', ',']),
        date in select(vec![None, Some("MM/DD/YYYY"), Some("DD MON YYYY"), Some("YYYYMMDD HH24MISS.FF")]),
    ) {
        let (ty, notation) = (ty(name), notation(Some(decimal), date));
        let values = array(&ty, &seeds);
        let printer = Printer::new(&values, &ty, &notation);
        let (rows, printed): (Vec<usize>, Vec<String>) = (0..seeds.len()).filter_map(|row| Some((row, printer.spell(row)?))).unzip();
        let cells: Vec<&str> = printed.iter().map(String::as_str).collect();
        let before = shown(&Converted::exact(values.clone()));
        let after = read(&reader(Typing::Declared(ty), &cells, &notation, Origin::OtherText), &cells).unwrap();
        prop_assert_eq!(after, rows.iter().map(|row| before[*row].clone()).collect::<Vec<_>>());
        prop_assert_eq!(printer.faults(), []);
    }

    #[test]
    fn decimals_print_as_arrow_prints_them(units in number(), scale in 0..12_i8) {
        let units = units / 10;
        let array = Decimal128Array::from(vec![units]).with_precision_and_scale(38, scale).unwrap();
        prop_assert_eq!(text_at(&array, 0).unwrap(), Decimal128Type::format_decimal(units, 38, scale));
    }

    #[test]
    fn text_is_kept_whatever_its_length(cells in vec(".{0,40}", 0..20)) {
        let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
        let reader = reader(Typing::Declared(Type::Text), &[], Notation::PLAIN, Origin::OtherText);
        prop_assert_eq!(read(&reader, &cells).unwrap(), cells);
    }

    #[test]
    fn conversions_keep_the_promise_of_their_fit(from in select(&TYPES[..]), seeds in vec(number(), 8)) {
        let from = ty(from);
        let values = array(&from, &seeds);
        for to in TYPES.map(ty) {
            let there = convert(&values, &to, Rounding::Refuse);
            prop_assert_eq!(there.values.data_type(), &to_arrow(&to));
            match fit(&from, &to) {
                Fit::Always => prop_assert_eq!(&there.faults, &[], "{} to {}", from, to),
                Fit::Never => prop_assert_eq!(there.values.null_count(), values.len()),
                _ => {}
            }
            // Text has many spellings for one value, and a real goes back to double by its bits.
            if from.is_text() || matches!((&from, &to), (_, Type::Numc(_)) | (Type::Double, Type::Real)) {
                continue;
            }
            let back = shown(&convert(&there.values, &from, Rounding::Refuse));
            for row in (0..values.len()).filter(|row| there.values.is_valid(*row)) {
                prop_assert_eq!(&back[row], &text_at(&values, row).unwrap(), "{} to {}", from, to);
            }
        }
    }

    #[test]
    fn a_number_casts_as_its_spelling_does(from in select(&TYPES[1..11]), seeds in vec(number(), 12)) {
        let values = array(&ty(from), &seeds);
        let text = convert(&values, &Type::Text, Rounding::Refuse).values;
        for to in TYPES[1..9].iter().map(|name| ty(name)) {
            for rounding in [Rounding::Refuse, Rounding::HalfAwayFromZero] {
                prop_assert_eq!(convert(&values, &to, rounding).values.to_data(), convert(&text, &to, rounding).values.to_data());
            }
        }
    }

    #[test]
    fn widening_ends_in_a_type_that_takes_every_value(cells in vec(nearly_usual(), 1..4)) {
        let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
        let mut typing = Typing::Unknown;
        let settled = (0..6).any(|_| {
            let reader = reader(typing.clone(), &cells[..1], Notation::PLAIN, Origin::CommaSeparated);
            read(&reader, &cells).map_err(|widen| typing = Typing::Inferred(widen.wider)).is_ok()
        });
        prop_assert!(settled);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// A blank in front keeps a date from the quick way.
    #[test]
    fn a_pattern_reads_the_same_either_way(
        source in select(&["DD.MM.YYYY", "yyyymmdd", "MM/DD/YYYY", "YYYY MM-DD"][..]),
        text in "[0-3]{2}[./]?[01][0-9][./ ]?[0-2]{2}-?[0-3]{2}x?",
    ) {
        let (pattern, spaced) = (DatePattern::new(source).unwrap(), format!(" {text}"));
        prop_assert_eq!(pattern.parse(&text), pattern.parse(&spaced));
        prop_assert_eq!(pattern.parse_start(&text), pattern.parse_start(&spaced));
    }

    #[test]
    fn parts_are_valid_views_of_the_right_text(rows in vec(("[aä]{0,15}", "[bö€]{0,20}", "c{0,20}"), 0..20)) {
        let texts: StringViewArray = rows.iter().map(|(before, part, after)| Some(format!("{before}{part}{after}"))).collect();
        let parts = parts_of(&texts, |row| rows[row].0.len()..rows[row].0.len() + rows[row].1.len());
        parts.to_data().validate_full().unwrap();
        prop_assert!(parts.iter().flatten().eq(rows.iter().map(|(_, part, _)| part)));
    }

    #[test]
    fn text_without_its_views_is_the_same_text(rows in vec(proptest::option::of("[aä]{0,9}|[b€]{0,70}"), 1..20)) {
        let texts = rows.iter().map(Option::as_deref).collect::<StringViewArray>().slice(1, rows.len() - 1);
        let plain = without_views(&texts).unwrap();
        plain.to_data().validate_full().unwrap();
        prop_assert!(plain.iter().eq(&texts));
    }

    #[test]
    fn ascii_changes_case_as_plain_text_does(
        rows in vec(proptest::option::of("[\\x00-\\x7f]{0,130}|[@-{]{0,14}|a{0,14}ä"), 1..5),
        upper: bool,
    ) {
        let texts = rows.iter().map(Option::as_deref).collect::<StringViewArray>().slice(1, rows.len() - 1);
        if let Some(changed) = ascii_in_case(&texts, upper) {
            changed.to_data().validate_full().unwrap();
            let plain = if upper { str::to_uppercase } else { str::to_lowercase };
            prop_assert_eq!(changed, texts.iter().map(|text| text.map(plain)).collect::<StringViewArray>());
        } else {
            prop_assert!(rows.iter().flatten().any(|text| !text.is_ascii()));
        }
    }
}
