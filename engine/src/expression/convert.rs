//! Conversions between types, and the type in which two values meet.

use std::sync::Arc;

use arrow::array::StringViewArray;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{self, Fit, Notation, Printer, Rounding};
use thalweg_dsl::Type;

use super::{Expression, Faults, Kernel};

impl Expression {
    /// The same value in another type. A row whose value would change fails.
    pub fn convert(&self, to: &Type) -> Self {
        self.cast(to, Rounding::Refuse)
    }

    /// The nearest value in another type of numbers.
    pub fn rounded_to(&self, to: &Type) -> Self {
        self.cast(to, Rounding::HalfAwayFromZero)
    }

    pub fn cast(&self, to: &Type, rounding: Rounding) -> Self {
        if let Some(quotient) = (rounding != Rounding::Refuse).then(|| self.quotient_for(to)).flatten() {
            return quotient.cast(to, rounding);
        }
        let fit = value::fit(&self.ty, to);
        if self.ty == *to || fit == Fit::Always && self.ty.is_text() && to.plain() == *to && to.is_text() {
            return self.typed(to.clone());
        }
        if self.is_null_constant() && !matches!(to, Type::Char(_)) {
            return Self::null(to);
        }
        if fit == Fit::Always && !to.is_text() && to_arrow(&self.ty) == to_arrow(to) {
            return self.typed(to.clone());
        }
        let (ty, name) = (to.clone(), if rounding == Rounding::Refuse { "convert" } else { "cast" });
        let body =
            move |arguments: &super::Arguments| Faults::check(value::convert(&arguments.array(0)?, &ty, rounding));
        let never_fails =
            fit == Fit::Always || *to == Type::Double && self.ty.is_number() && rounding != Rounding::Refuse;
        Kernel { can_fail: !never_fails, ..Kernel::new(name, body) }.apply([self.clone()], to.clone())
    }

    /// As [`Self::cast`], with NULL for a value that does not convert.
    pub fn try_cast(&self, to: &Type) -> Self {
        let ty = to.clone();
        let kernel = Kernel::new("try_cast", move |arguments| {
            Ok(value::convert(&arguments.array(0)?, &ty, Rounding::HalfAwayFromZero).values)
        });
        kernel.apply([self.quotient_for(to).unwrap_or_else(|| self.clone())], to.clone())
    }

    /// As text in its type's own notation, which for `dats` and `tims` is SAP's.
    pub fn notated(&self) -> Self {
        if !matches!(self.ty, Type::Dats | Type::Tims) {
            return self.convert(&Type::Text);
        }
        let ty = self.ty.clone();
        let kernel = Kernel::new("notated", move |arguments| {
            let (values, notation) = (arguments.array(0)?, Notation::default());
            let printer = Printer::new(&values, &ty, &notation);
            Ok(Arc::new((0..values.len()).map(|row| printer.spell(row)).collect::<StringViewArray>()))
        });
        kernel.apply([self.clone()], Type::Text)
    }

    /// Into a type that [`common_type`] gave. Only a float's own imprecision may change the value.
    pub fn widen(&self, to: &Type) -> Self {
        self.cast(to, if to.is_float() { Rounding::HalfAwayFromZero } else { Rounding::Refuse })
    }
}

/// The type that holds the values of both, unless they are of different families.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    let (a, b) = (a.plain(), b.plain());
    Some(match (&a, &b) {
        _ if a == b => a,
        (Type::Varchar(one), Type::Varchar(other)) => Type::Varchar(*one.max(other)),
        _ if a.is_text() && b.is_text() => Type::Text,
        _ if a.is_integer() && b.is_integer() => std::cmp::max_by_key(a, b, Type::digits),
        _ if a.is_number() && b.is_number() => match a.digits().zip(b.digits()) {
            Some(((p, s), (q, t))) => {
                let scale = s.max(t);
                Type::Decimal { precision: ((p - s).max(q - t) + scale).min(Type::MAX_PRECISION), scale }
            }
            None => Type::Double,
        },
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
        _ if a.is_moment() && b.is_moment() => Type::TimestampTz,
        (Type::List(one), Type::List(other)) => Type::List(Box::new(common_type(one, other)?)),
        _ => return None,
    })
}
