//! Excel workbooks.

mod area;
mod read;
mod serial;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::XlsxReader;
pub use self::write::XlsxWriter;

/// How many significant digits of a number a spreadsheet shows, and keeps when it saves.
const DIGITS: usize = 15;

/// Those of a number in decimal notation, from the first to the last that is not zero.
fn significant_digits(number: &[u8]) -> usize {
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let ends = number.iter().position(is_significant).zip(number.iter().rposition(is_significant));
    ends.map_or(0, |(first, last)| number[first..=last].iter().filter(|byte| byte.is_ascii_digit()).count())
}
