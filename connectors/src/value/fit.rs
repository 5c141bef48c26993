//! Which type converts to which.

use thalweg_dsl::{Column, Type, same_name};

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fit {
    /// Every value converts.
    Always,
    /// The same family but narrower, so each value is checked.
    Checked,
    /// Another family, which a `cast` can try.
    NeedsCast,
    Never,
}

pub fn fit(from: &Type, to: &Type) -> Fit {
    use Type as T;
    let always_if = |holds| if holds { Fit::Always } else { Fit::Checked };
    match (from, to) {
        _ if from == to => Fit::Always,
        (_, T::Text) | (T::Date | T::Dats, T::Date | T::Dats | T::Timestamp) => Fit::Always,
        (T::Time | T::Tims, T::Time) => Fit::Always,
        (T::Time, T::Tims) | (T::Timestamp, T::Date | T::Dats) => Fit::Checked,
        (T::Varchar(a) | T::Char(a) | T::Numc(a), T::Varchar(b) | T::Char(b)) | (T::Numc(a), T::Numc(b)) => {
            always_if(a <= b)
        }
        _ if to.is_text() => Fit::Checked,
        _ if from.is_number() && to.is_number() => always_if(holds_every_number(from, to)),
        (T::List(from), T::List(to)) => fit(from, to),
        (T::Map(from_key, from), T::Map(to_key, to)) => fit(from_key, to_key).max(fit(from, to)),
        (T::Struct(from), T::Struct(to)) => fit_fields(from, to),
        _ if from.is_text() && !to.is_nested() => Fit::NeedsCast,
        _ if from.is_moment() && to.is_moment() => Fit::NeedsCast,
        (T::Boolean, number) | (number, T::Boolean) if number.is_number() => Fit::NeedsCast,
        _ => Fit::Never,
    }
}

fn holds_every_number(from: &Type, to: &Type) -> bool {
    match (from.digits(), to.digits()) {
        (Some((precision, scale)), Some((to_precision, to_scale))) => {
            // An integer type holds only some of the numbers with its count of digits.
            let to_whole = to_precision.saturating_sub(to_scale + u8::from(to.is_integer()));
            scale <= to_scale && precision.saturating_sub(scale) <= to_whole
        }
        (Some((precision, _)), None) => {
            u32::from(precision) <= if *to == Type::Real { f32::DIGITS } else { f64::DIGITS }
        }
        (None, _) => *to == Type::Double,
    }
}

/// Fields pair by name. The new type may add fields, but not drop one.
fn fit_fields(from: &[Column], to: &[Column]) -> Fit {
    let pairs =
        to.iter().enumerate().filter_map(|(at, field)| Some((field_position(from, &field.name, at)?, &field.ty)));
    let (mut positions, fits): (Vec<usize>, Vec<Fit>) = pairs.map(|(at, ty)| (at, fit(&from[at].ty, ty))).unzip();
    positions.sort_unstable();
    positions.dedup();
    if positions.len() < from.len() { Fit::Never } else { fits.into_iter().max().unwrap_or(Fit::Always) }
}

/// Where the field called `name` is. Of several with that name, it is the one at `near`.
pub(super) fn field_position(fields: &[Column], name: &str, near: usize) -> Option<usize> {
    let exact =
        [near].into_iter().chain(0..fields.len()).find(|at| fields.get(*at).is_some_and(|field| field.name == name));
    exact.or_else(|| fields.iter().position(|field| same_name(&field.name, name)))
}

/// The type for two that nest alike, given that for their parts. Structs unite their fields.
/// A map with text keys also holds a struct.
pub fn common_nesting(a: &Type, b: &Type, common_type: fn(&Type, &Type) -> Type) -> Option<Type> {
    let common = |a, b| Box::new(common_type(a, b));
    Some(match (a, b) {
        (Type::List(a), Type::List(b)) => Type::List(common(a, b)),
        (Type::Map(a_key, a), Type::Map(b_key, b)) => Type::Map(common(a_key, b_key), common(a, b)),
        (Type::Struct(a), Type::Struct(b)) => {
            let mut fields: Vec<Column> = a.iter().map(|field| Column::new(&field.name, field.ty.clone())).collect();
            for (near, field) in b.iter().enumerate() {
                let is_spelled_in_b =
                    |at: &usize| a[*at].name != field.name && b.iter().any(|other| other.name == a[*at].name);
                match field_position(a, &field.name, near).filter(|at| !is_spelled_in_b(at)) {
                    Some(at) => fields[at].ty = common_type(&fields[at].ty, &field.ty),
                    None => fields.push(Column::new(&field.name, field.ty.clone())),
                }
            }
            Type::Struct(fields)
        }
        (Type::Struct(fields), Type::Map(key, value)) | (Type::Map(key, value), Type::Struct(fields))
            if **key == Type::Text =>
        {
            let value = fields.iter().fold(Type::clone(value), |all, field| common_type(&all, &field.ty));
            Type::Map(key.clone(), Box::new(value))
        }
        _ => return None,
    })
}

/// The type for a column with values of both types, which at the widest is text.
///
/// A float with an exact number gives double, into which each exact number is still checked.
pub fn common_type(a: &Type, b: &Type) -> Type {
    if fit(b, a) == Fit::Always {
        return a.clone();
    }
    if fit(a, b) == Fit::Always {
        return b.clone();
    }
    if let Some(nested) = common_nesting(a, b, common_type) {
        return nested;
    }
    match (a.digits(), b.digits()) {
        (Some((a_precision, a_scale)), Some((b_precision, b_scale))) => {
            let scale = a_scale.max(b_scale);
            let precision = a_precision.saturating_sub(a_scale).max(b_precision.saturating_sub(b_scale)) + scale;
            if precision <= Type::MAX_PRECISION { Type::Decimal { precision, scale } } else { Type::Text }
        }
        _ if a.is_number() && b.is_number() => Type::Double,
        _ => Type::Text,
    }
}
