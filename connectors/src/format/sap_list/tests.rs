//! The lists here are made up, after descriptions of real ones.

use proptest::prelude::*;

use super::*;
use crate::format::text::testing::{read, seeded, sizes, soup};
use crate::format::text::{Sizes, SlicedReader};

fn list(text: &str, listed: &str, sizes: Sizes) -> Vec<String> {
    let reader = SlicedReader::<SapList>::new(&Format::default(), &"in.txt".into(), sizes).unwrap();
    read(&reader, text, listed)
}

const BARRED: &str = "\
31.12.2024   Dynamic List Display   1
-------------------------------
| |MATNR|MAKTX     |MENGE     |
|-----------------------------|
| |0047 |Nut | bolt|1.200,500-|
| |0048 |東京|都   |    3,250 |
31.12.2024   Dynamic List Display   2
| |MATNR|MAKTX |MENGE |
| |*    |Any   |7,000 |
|*|     |      |9,000 |
| |0050 |Cut of
";

const TABS: &str = "\
Table:\t\tZSTOCK
Displayed Fields:\t3 of\t3\tList Width\t0250

\tMATNR\t\tMAKTX\tMENGE

\t0047\t\tNut\t  1.200,500-
Table:\t\tZSTOCK
\tMATNR\t\tMAKTX\tMENGE
\t0048\t\tWasher
\t0049\t\tRaw\ttab\t1,000
*\t\t\t\t9,000
";

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn both_forms_give_their_rows_at_any_size(sizes in sizes()) {
        let sizes = Sizes { sample: 1000, ..sizes };
        let types = "MATNR text, MAKTX text, MENGE decimal(18,3)";
        let cut = format!("!11: {MISALIGNED}");
        prop_assert_eq!(list(BARRED, "", sizes), [types, "0047|Nut | bolt|-1200.500", "0048|東京|都|3.250", "*|Any|7.000", &cut]);
        let shifted = format!("!10: {SHIFTED}");
        prop_assert_eq!(list(TABS, "", sizes), [types, "0047|Nut|-1200.500", "0048|Washer|-", &shifted]);
        prop_assert_eq!(list(TABS, "maktx", sizes), ["Nut", "Washer", &shifted]);
    }

    #[test]
    fn nothing_makes_it_panic(text in soup(&["|", "\t", " ", "\u{a0}", "*", "a", "東", "1", "--", "\n", "\n|"], 50), sizes in sizes()) {
        prop_assert!(!list(&text, "", sizes).is_empty());
    }
}

#[test]
fn a_value_is_the_same_at_the_end_of_a_block() {
    let rows = list("|A|B|\n|1| \tx|\n|2| \tx|\n", "A, B", Sizes::default());
    assert_eq!(rows, ["1|\tx", "2|\tx"]);
}

#[test]
fn a_sample_without_rows_decides_nothing() {
    let text = "|Stock|\n|KEY|NAME|\n|1  |Nut |\n";
    assert_eq!(list(text, "KEY, NAME", Sizes { sample: 10, ..Sizes::default() }), ["1|Nut"]);
}

#[test]
fn a_star_in_a_column_is_a_total_only_above_nothing_but_amounts() {
    let text = "|KEY|NAME|SUM |CUR|\n|*  |Anyone|1|EUR|\n|*  |    |12,5|EUR|\n|** |    |12,5|   |\n";
    assert_eq!(list(text, "KEY, NAME", Sizes::default()), ["*|Anyone"]);
    assert_eq!(list("|  KEY|SUM|\n|  A  |1  |\n|* A  |1  |\n", "KEY", Sizes::default()), ["A"]);
}
