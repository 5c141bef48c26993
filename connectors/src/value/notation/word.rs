//! Values that are spelled with letters.

use crate::value::Reason;

pub const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
const GERMAN_MONTHS: [&str; 12] = [
    "JANUAR",
    "FEBRUAR",
    "MÄRZ",
    "APRIL",
    "MAI",
    "JUNI",
    "JULI",
    "AUGUST",
    "SEPTEMBER",
    "OKTOBER",
    "NOVEMBER",
    "DEZEMBER",
];
const WEEKDAYS: [&str; 14] = [
    "MONDAY",
    "TUESDAY",
    "WEDNESDAY",
    "THURSDAY",
    "FRIDAY",
    "SATURDAY",
    "SUNDAY",
    "MONTAG",
    "DIENSTAG",
    "MITTWOCH",
    "DONNERSTAG",
    "FREITAG",
    "SAMSTAG",
    "SONNTAG",
];

/// Whether `word` is `name` or at least three letters of its start, in any case.
fn abbreviates(word: &str, name: &str) -> bool {
    let mut letters = name.chars();
    word.chars().flat_map(char::to_uppercase).all(|letter| letters.next() == Some(letter)) && word.chars().count() >= 3
}

/// The number of an English or German month.
pub fn month(word: &str) -> Option<u32> {
    let at = MONTHS.iter().chain(&GERMAN_MONTHS).position(|name| abbreviates(word, name));
    at.map(|at| at as u32 % 12 + 1).or(word.eq_ignore_ascii_case("mrz").then_some(3))
}

pub fn is_weekday(word: &str) -> bool {
    !word.is_empty() && WEEKDAYS.iter().any(|name| abbreviates(word, name))
}

pub fn boolean(text: &str) -> Result<bool, Reason> {
    const PAIRS: [[&str; 2]; 8] = [
        ["false", "true"],
        ["0", "1"],
        ["f", "t"],
        ["n", "y"],
        ["no", "yes"],
        ["off", "on"],
        ["falsch", "wahr"],
        ["nein", "ja"],
    ];
    let at = PAIRS.as_flattened().iter().position(|word| word.eq_ignore_ascii_case(text));
    at.map(|at| at % 2 == 1).ok_or(Reason::NotBoolean)
}

/// Two digits for each byte, perhaps after `0x` or `\x`.
pub fn hex(text: &str) -> Result<Vec<u8>, Reason> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("\\x")).unwrap_or(text);
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return Err(Reason::NotHex) };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let bytes = pairs.iter().map(|[high, low]| Some((digit(*high)? * 16 + digit(*low)?) as u8));
    bytes.collect::<Option<_>>().ok_or(Reason::NotHex)
}
