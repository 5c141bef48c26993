//! Types for columns that declare none. A spelling that may be a code rather than a value stays text.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use thalweg_dsl::Type;

use super::ColumnReader;
use crate::value::notation::date::Moment;
use crate::value::notation::number::{Doubt, Exact, Number};
use crate::value::notation::time;
use crate::value::{Fit, Rounding, common_type, fit};

/// Digits to spare before the mark, so that a larger late value seldom starts the run over.
const HEADROOM: u8 = 4;
/// The most digits that always fit in 64 bits, which is how Parquet stores them.
const SHORT_PRECISION: u8 = 18;
/// A longer fraction leaves so few of those that a widened type would soon widen again.
const SHORT_SCALE: u8 = 8;

impl ColumnReader {
    pub(super) fn infer(&self, values: &[&str]) -> Type {
        match self.narrowest_for_all(values.iter().copied()) {
            Type::Decimal { .. } if self.are_printed_floats(values) => Type::Double,
            Type::Decimal { precision: precision @ ..=SHORT_PRECISION, scale: scale @ 1.. } => {
                holding(precision + HEADROOM, scale)
            }
            Type::Decimal { precision, scale } => holding(precision, scale),
            ty => ty,
        }
    }

    /// Whether a program printed these from floats. No scale would hold all of those, since small ones have more places.
    fn are_printed_floats(&self, values: &[&str]) -> bool {
        const LONGEST_FLOAT: usize = 17;
        /// So many exact numbers are not all floats by chance.
        const ENOUGH: usize = 32;
        let numbers = || values.iter().filter_map(|value| self.numbers.split(value.trim(), false).ok());
        let first_scale = numbers().next().map(|number| number.scale());
        values.iter().filter(|value| value.len() > LONGEST_FLOAT).count() >= ENOUGH
            && numbers().filter(|number| number.significant_digits() == LONGEST_FLOAT).count() >= ENOUGH
            && numbers().any(|number| Some(number.scale()) != first_scale)
            && numbers().all(|number| number.float::<f64>(Rounding::Refuse).is_ok())
    }

    /// Whether inference would have left the column's type as it is for this cell.
    pub(super) fn admits(&self, cell: &str) -> bool {
        let ty = self.narrowest(cell.trim());
        fit(&ty, &self.ty) == Fit::Always || (ty.is_number() && self.ty == Type::Double)
    }

    /// The next type, given the values that this one refused. Repeated, it ends at text.
    pub(super) fn widen<'a>(&self, refused: impl Iterator<Item = &'a str>) -> Type {
        let wider = widened(&self.ty, &self.narrowest_for_all(refused));
        if wider == self.ty { Type::Text } else { wider }
    }

    /// For a column that no first row has. Whichever of its values are met first, it widens to the same type.
    pub(super) fn infer_late(&self, values: &[&str]) -> Type {
        match self.narrowest_for_all(values.iter().copied()) {
            ty if ty.is_number() => widened(&Type::BigInt, &ty),
            ty => ty,
        }
    }

    fn narrowest_for_all<'a>(&self, values: impl Iterator<Item = &'a str>) -> Type {
        let mut types = values.map(str::trim).filter(|value| !value.is_empty()).map(|value| self.narrowest(value));
        let merge = |all: Type, ty: Type| (all != Type::Text).then(|| common(&all, &ty));
        types.next().and_then(|first| types.try_fold(first, merge)).unwrap_or(Type::Text)
    }

    fn narrowest(&self, value: &str) -> Type {
        if let Ok(number) = self.numbers.split(value, false) {
            return number_type(&number, value, self.numbers.doubt).unwrap_or(Type::Text);
        }
        match self.dates.parse(value) {
            // Digits that run together are more often a code than a date.
            Ok(_) if value.bytes().take(8).all(|byte| byte.is_ascii_digit()) => Type::Text,
            Ok(Moment { offset: Some(_), .. }) => Type::TimestampTz,
            Ok(Moment { time: Some(_), .. }) => Type::Timestamp,
            Ok(_) => Type::Date,
            // `1:30` may be a score or a duration.
            _ if value.matches(':').count() == 2 && time::parse(value).is_ok() => Type::Time,
            _ if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") => Type::Boolean,
            _ if matches!(value, "NaN" | "inf" | "-inf" | "Infinity" | "-Infinity") => Type::Double,
            _ => Type::Text,
        }
    }
}

fn number_type(number: &Number, spelled: &str, doubt: Doubt) -> Option<Type> {
    let is_code = number.plus
        || (number.whole.starts_with('0') && number.whole_digits > 1)
        || match (number.fraction, number.group) {
            (Some(fraction), _) => fraction.is_empty(),
            // `101,102,103` may be a list.
            (None, Some('.' | ',')) if doubt != Doubt::None => true,
            // Four groups may be an IP address, and groups set off by blanks a telephone number.
            (None, Some('.')) => number.whole_digits.div_ceil(3) == 4,
            (None, Some(group)) => group.is_whitespace(),
            (None, None) => number.negative && number.whole == "0",
        };
    if is_code {
        return None;
    }
    if number.exponent.is_some() {
        // Programs print a float as `1.5e10` or `1e-05`, while `12E3` is a code.
        let is_float = number.fraction.is_some() || spelled.split(['e', 'E']).nth(1)?.starts_with(['+', '-']);
        return (is_float && number.printed_float::<f64>(Rounding::Refuse).is_ok()).then_some(Type::Double);
    }
    let whole = if number.whole == "0" { 0 } else { number.whole_digits };
    let precision =
        u8::try_from((whole + number.scale()).max(1)).ok().filter(|digits| *digits <= Type::MAX_PRECISION)?;
    let scale = number.scale() as u8;
    let is_long_bigint = || number.exact(&Exact::of(&Type::BigInt), Rounding::Refuse).is_ok();
    Some(if scale == 0 && precision > SHORT_PRECISION && is_long_bigint() {
        Type::BigInt
    } else {
        Type::Decimal { precision, scale }
    })
}

/// Numbers that no one decimal holds may all be floats.
fn common(a: &Type, b: &Type) -> Type {
    match common_type(a, b) {
        Type::Text if a.is_number() && b.is_number() => Type::Double,
        ty => ty,
    }
}

/// It adds only what is `needed`, so the type at which widening ends follows from the values, and not from their order
/// or from which of them share a block.
fn widened(ty: &Type, needed: &Type) -> Type {
    match (ty.digits(), needed.digits()) {
        _ if fit(needed, ty) == Fit::Always => ty.clone(),
        // The old type's spare digits may go to the fraction. Should an earlier value need them, it widens again.
        (Some((precision, scale)), Some((needed_precision, needed_scale))) => {
            let scale = scale.max(needed_scale);
            let least = if scale > SHORT_SCALE { DECIMAL128_MAX_PRECISION } else { 0 };
            holding((needed_precision - needed_scale + scale).max(precision).max(least), scale)
        }
        _ => common(ty, needed),
    }
}

/// The first of the few exact types that has so many digits.
fn holding(digits: u8, scale: u8) -> Type {
    match [SHORT_PRECISION, DECIMAL128_MAX_PRECISION, Type::MAX_PRECISION].into_iter().find(|most| digits <= *most) {
        Some(SHORT_PRECISION) if scale == 0 => Type::BigInt,
        Some(precision) => Type::Decimal { precision, scale },
        None => Type::Double,
    }
}
