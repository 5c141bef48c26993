//! The float that some digits spell, where arithmetic can tell it.

use std::fmt::LowerExp;
use std::ops::Neg;
use std::str::FromStr;

use thalweg_dsl::Type;

use super::number::POWERS;

pub trait Float: Copy + FromStr + LowerExp + Neg<Output = Self> + Into<f64> + zmij::Float {
    const TYPE: Type;

    /// `units / 10^scale`, if it is short enough to be the shortest spelling of that float.
    fn from_short(units: i64, scale: usize) -> Option<Self>;

    /// `units / 10^scale`, if that is surely how the float is printed with so many digits.
    #[inline(always)]
    fn from_printed(units: u64, scale: usize) -> Option<Self> {
        Self::from_short(units.try_into().ok()?, scale)
    }
}

impl Float for f32 {
    const TYPE: Type = Type::Real;

    #[inline(always)]
    fn from_short(units: i64, scale: usize) -> Option<Self> {
        (units.unsigned_abs() < POWERS[6] && scale <= 10).then(|| units as f32 / POWERS[scale] as f32)
    }
}

impl Float for f64 {
    const TYPE: Type = Type::Double;

    #[inline(always)]
    fn from_short(units: i64, scale: usize) -> Option<Self> {
        (units.unsigned_abs() < POWERS[15] && scale <= 18).then(|| units as f64 / POWERS[scale] as i64 as f64)
    }

    #[inline(always)]
    fn from_printed(units: u64, scale: usize) -> Option<Self> {
        let (fives, tens) = *FIVES_AND_TENS.get(scale)?;
        let near = units as f64 / tens;
        // Up to 10^22, a power of ten is a float itself.
        if units < POWERS[15] && scale <= 22 {
            return Some(near);
        }
        // `near` is `mantissa / 2^(shift + scale)`, and may be some steps off. Whole numbers tell exactly by how much.
        // Their products may wrap, since the difference is small.
        let mantissa = near.to_bits() & ((1 << 52) - 1) | 1 << 52;
        let shift = 1075_u64.checked_sub((near.to_bits() >> 52) + scale as u64).filter(|shift| *shift < 127)?;
        let excess = 2 * (i128::from(units) << shift).wrapping_sub(i128::from(mantissa).wrapping_mul(fives));
        let step = excess.signum() as i64 * (i64::from(excess.abs() > fives) + i64::from(excess.abs() > 3 * fives));
        let is_nearest = (excess - 2 * fives * i128::from(step)).abs() < fives.min(1 << shift);
        let has_even_steps = ((1 << 52) + 3..(1 << 53) - 2).contains(&mantissa);
        (is_nearest && has_even_steps).then(|| f64::from_bits(near.to_bits().wrapping_add_signed(step)))
    }
}

/// The powers of five, and the floats nearest to those of ten.
const FIVES_AND_TENS: [(i128, f64); 53] = {
    let mut powers = [(1, 1.0); 53];
    let mut at = 1;
    while at < powers.len() {
        let fives = powers[at - 1].0 * 5;
        powers[at] = (fives, fives as f64 * (1_u64 << at) as f64);
        at += 1;
    }
    powers
};

/// NaN or an infinity.
pub fn not_finite<F: Float>(text: &str) -> Option<F> {
    text.trim_start_matches(['+', '-']).starts_with(['n', 'N', 'i', 'I']).then(|| text.parse().ok())?
}
