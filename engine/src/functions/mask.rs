//! Lays a number out by a mask such as `999,990.00`.

use thalweg_dsl::Type;

use super::Call;
use super::call::known;
use super::rounding::round;
use super::rows::{Out, Tried};
use crate::expression::Expression;
use crate::expression::arithmetic::{Direction, NARROW};
use crate::mistakes::Checked;

/// `to_char` of a number, which is rounded and spelled as anywhere else before its digits are laid out.
pub fn print(call: &Call) -> Checked<Expression> {
    let parse = |given: &[&str]| Mask::new(given[0]);
    let places = call.rows([call.text(1)])?.parsing(0..1, parse)?.ints(|row| row.pattern.places as i32)?;
    let mut number = call.number(0)?;
    if number.ty.is_float() {
        let scale = known(&places).map_or(NARROW, |places| places as u8);
        number = number.rounded_to(&Type::Decimal { precision: Type::MAX_PRECISION, scale });
    }
    let spelled = round(&call.renamed("round"), &number, places, Direction::Nearest)?.convert(&Type::Text);
    call.rows([Ok(spelled), call.text(1)])?.parsing(1..2, parse)?.texts(|row, out| row.pattern.print(row.text(0), out))
}

struct Mask {
    /// The symbols before the point.
    whole: Vec<u8>,
    digits: usize,
    /// How many of the digits are shown even if they are leading zeros.
    filled: usize,
    places: usize,
    sign_last: bool,
    plus: bool,
    hexadecimal: Option<u8>,
}

impl Mask {
    fn new(source: &str) -> Tried<Self> {
        const SIGNS: [char; 3] = ['-', 'S', 's'];
        // Blanks are never added, so `FM`, which turns them off, changes nothing.
        let signed = source.strip_prefix("FM").or(source.strip_prefix("fm")).unwrap_or(source);
        let before_sign = signed.strip_suffix(SIGNS);
        let unsigned = before_sign.or(signed.strip_prefix(SIGNS)).unwrap_or(signed);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let hexadecimal = whole.bytes().find(|symbol| symbol.eq_ignore_ascii_case(&b'x'));
        let is_digit = |symbol: &u8| *symbol != b',';
        let digits = whole.bytes().filter(is_digit).count();
        let is_valid = whole.bytes().all(|symbol| b"90,xX".contains(&symbol))
            && fraction.bytes().all(|symbol| b"90".contains(&symbol) && hexadecimal.is_none())
            && digits + fraction.len() > 0
            && whole.len() <= 100
            && fraction.len() <= NARROW.into();
        if !is_valid {
            return Err(
                format!("`{source}` is not a mask for a number; write one such as '999,990.00' or '0xxx'").into()
            );
        }
        let filled = whole.bytes().filter(is_digit).skip_while(|symbol| *symbol != b'0').count();
        let (sign_last, plus) = (before_sign.is_some(), signed.contains(['S', 's']));
        Ok(Self { whole: whole.into(), digits, filled, places: fraction.len(), sign_last, plus, hexadecimal })
    }

    /// `number` is in its plain spelling, and has only zeros past the mask's places.
    fn print(&self, number: &str, out: &mut Out) -> Tried<()> {
        const TOO_LONG: &str = "the number has more digits than its mask; lengthen the mask";
        let (sign, size) =
            number.strip_prefix('-').map_or((if self.plus { "+" } else { "" }, number), |size| ("-", size));
        let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
        let in_hexadecimal;
        let whole = match self.hexadecimal {
            None if self.digits == 0 => whole.trim_start_matches('0'),
            None => whole,
            Some(letter) => {
                let size: u128 = whole.parse().map_err(|_| TOO_LONG)?;
                in_hexadecimal = if letter == b'x' { format!("{size:x}") } else { format!("{size:X}") };
                &in_hexadecimal
            }
        };
        let zeros = self.digits.checked_sub(whole.len()).ok_or(TOO_LONG)?;
        let (hidden, mut at) = (zeros.min(self.digits - self.filled), 0);
        out.push(if self.sign_last { "" } else { sign });
        for symbol in &self.whole {
            match symbol {
                b',' if at > hidden => out.bytes.push(b','),
                b',' => {}
                _ if at >= zeros => out.bytes.push(whole.as_bytes()[at - zeros]),
                _ if at >= hidden => out.bytes.push(b'0'),
                _ => {}
            }
            at += usize::from(*symbol != b',');
        }
        if self.places > 0 {
            out.bytes.push(b'.');
            out.bytes.extend(fraction.bytes().chain(std::iter::repeat(b'0')).take(self.places));
        }
        out.push(if self.sign_last { sign } else { "" });
        Ok(())
    }
}
