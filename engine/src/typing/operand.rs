//! A bound expression with its place, and the rules by which types must agree.

use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use crate::expression::convert::common_type;
use crate::expression::{Expression, calendar};
use crate::mistakes::{Checked, all};

#[derive(Debug, Clone)]
pub struct Operand {
    pub value: Expression,
    pub span: Span,
    /// NULL or quoted text as it was typed, which takes the type that its place calls for. Text never becomes a number.
    pub untyped: bool,
}

impl Operand {
    pub fn typed(value: Expression, span: &Span) -> Self {
        Self { value, span: span.clone(), untyped: false }
    }

    /// A value by which rows can be sorted or matched.
    pub fn key(&self) -> Checked<Expression> {
        if self.value.ty.is_nested() {
            let message = format!("values of type {} cannot be compared", self.value.ty);
            return Err(Diagnostic::error(Code::TypeMismatch, &self.span, message).help("compare their parts").into());
        }
        if self.value.ty.is_text() && self.value.slot("").spells_numbers() {
            let message = "these numbers travel as text, in which 9 is greater than 10, so they cannot be compared";
            let help = format!("say which decimal holds them: `cast({} as decimal(38,10))`", self.span.text());
            return Err(Diagnostic::error(Code::TypeMismatch, &self.span, message).help(help).into());
        }
        Ok(if self.value.ty == Type::Interval { calendar::in_days(&self.value) } else { self.value.clone() })
    }

    pub fn is_untyped_null(&self) -> bool {
        self.untyped && self.value.is_null_constant()
    }

    /// Its value, which must be of the family of `ty`, as that type.
    pub fn expect(&self, ty: &Type) -> Checked<Expression> {
        if self.untyped || common_type(&self.value.ty, ty).is_some() {
            return self.as_type(ty);
        }
        Err(self.mismatch(&ty.to_string(), ty).into())
    }

    pub fn condition(&self) -> Checked<Expression> {
        if self.value.ty == Type::Boolean || self.is_untyped_null() {
            return self.as_type(&Type::Boolean);
        }
        let message = format!("a condition is needed here, but this is {}", self.value.ty);
        Err(Diagnostic::error(Code::TypeMismatch, &self.span, message).help("compare it with something").into())
    }

    /// Any number, in its own type.
    pub fn number(&self) -> Checked<Expression> {
        if self.value.ty.is_number() {
            Ok(self.value.clone())
        } else {
            self.expect(&Type::Int).map_err(|_| self.not_a_number().into())
        }
    }

    /// A date or timestamp, in its own type.
    pub fn moment(&self) -> Checked<Expression> {
        if self.value.ty.is_moment() {
            return Ok(self.value.typed(self.value.ty.plain()));
        }
        let first = self.expect(&Type::Date);
        [Type::Timestamp, Type::TimestampTz]
            .iter()
            .find_map(|ty| first.is_err().then(|| self.expect(ty).ok())?)
            .map_or(first, Ok)
    }

    fn not_a_number(&self) -> Diagnostic {
        self.mismatch("a number", &Type::Decimal { precision: 18, scale: 2 })
    }

    pub fn mismatch(&self, wanted: &str, example: &Type) -> Diagnostic {
        let message = format!("{wanted} is needed here, but this is {}", self.value.ty);
        Diagnostic::error(Code::TypeMismatch, &self.span, message).help(self.cast_advice(example))
    }

    pub fn cast_advice(&self, to: &Type) -> String {
        cast_advice(self.span.text(), &self.value.ty, to)
    }

    fn as_type(&self, ty: &Type) -> Checked<Expression> {
        match self.value.spelling() {
            Some(_) if self.untyped && ty.is_number() => Err(self.mismatch("a number", ty).into()),
            Some(text) if self.untyped => typed_constant(&text, ty, &self.span),
            _ => Ok(self.value.widen(ty)),
        }
    }
}

pub fn cast_advice(written: &str, from: &Type, to: &Type) -> String {
    if from.is_number() && to.is_moment() && written.bytes().all(|byte| byte.is_ascii_digit()) {
        return "a date stands in quotes, as `'2024-12-31'` or `'20241231'`".to_owned();
    }
    if from.is_number() && to.is_moment() {
        return format!("if its digits are YYYYMMDD, write `cast(cast({written} as text) as dats)`");
    }
    format!("say how to convert it: `cast({written} as {to})`")
}

/// Text as a value of a type. An ABAP date or time may be in SAP's notation or in the plain one.
pub fn typed_constant(text: &str, ty: &Type, span: &Span) -> Checked<Expression> {
    let written: arrow::array::ArrayRef = std::sync::Arc::new(arrow::array::StringViewArray::from_iter_values([text]));
    let mut converted = convert(&written, ty, Rounding::Refuse);
    if !converted.faults.is_empty() && matches!(ty, Type::Dats | Type::Tims) {
        converted = Some(convert(&written, &ty.plain(), Rounding::Refuse))
            .filter(|plain| plain.faults.is_empty())
            .unwrap_or(converted);
    }
    match converted.faults.first() {
        None => Ok(Expression::constant(converted.values, ty.clone())),
        Some(fault) => Err(Diagnostic::error(Code::BadValue, span, format!("`{text}` is not a value of type {ty}"))
            .help(advice(&fault.reason.to_string()))
            .into()),
    }
}

/// A reader's advice may be about a source's `format`, which a constant does not have.
fn advice(reason: &str) -> String {
    match reason.split_once("; ") {
        Some((cause, fix)) if fix.contains("format") => {
            format!("{cause}; write it plainly, like `2024-12-31` or `1234.5`")
        }
        _ => reason.to_owned(),
    }
}

/// The operands in the one type that holds them all.
pub fn unify(operands: &[Operand]) -> Checked<Vec<Expression>> {
    let mut typed = operands.iter().filter(|operand| !operand.untyped);
    let Some(first) = typed.next() else { return Ok(operands.iter().map(|operand| operand.value.clone()).collect()) };
    let mut ty = first.value.ty.plain();
    for other in typed {
        ty = common_type(&ty, &other.value.ty).ok_or_else(|| clash(first, other))?;
    }
    for written in operands.iter().filter(|operand| operand.untyped && !operand.is_untyped_null()) {
        ty = match ty {
            _ if ty.is_number() => {
                return Err(clash(first, written).help("drop the quotes, or `cast` the number to text").into());
            }
            _ if ty.is_text() => Type::Text,
            Type::Date => written.expect(&first.value.ty).map_or(Type::Timestamp, |_| Type::Date),
            // Every other spelling of a moment without a zone is taken as UTC here.
            _ => ty,
        };
    }
    let in_own_notation = |operand: &Operand| operand.untyped && ty == first.value.ty.plain();
    all(operands.iter().map(|operand| {
        Ok(operand.as_type(if in_own_notation(operand) { &first.value.ty } else { &ty })?.typed(ty.clone()))
    }))
}

/// As [`unify`], for operands that are compared with the first. Constants take its type where they can,
/// so that a column is compared as it is stored, and `'42'` finds the `numc` value `0000000042`.
pub fn comparable(operands: &[Operand]) -> Checked<Vec<Expression>> {
    operands.iter().try_for_each(|operand| operand.key().map(drop))?;
    let values = in_type_of_column(operands)?;
    if let Some((written, _)) = operands
        .iter()
        .zip(&values)
        .find(|(operand, value)| operand.untyped && value.is_null_constant() && !operand.is_untyped_null())
    {
        let message = format!("{} stands for NULL here, which equals nothing", written.span.text());
        return Err(Diagnostic::error(Code::BadValue, &written.span, message)
            .help("test with `is null` or `is not null`")
            .into());
    }
    Ok(values
        .iter()
        .map(|value| if value.ty == Type::Interval { calendar::micros(value) } else { value.clone() })
        .collect())
}

fn in_type_of_column(operands: &[Operand]) -> Checked<Vec<Expression>> {
    let Some(column) = operands.iter().position(|operand| operand.value.as_constant().is_none()) else {
        return unify(operands);
    };
    let ty = &operands[column].value.ty;
    let adapt = |operand: &Operand| match &operand.value {
        value if value.ty == *ty => Some(value.clone()),
        _ if operand.untyped => operand.as_type(ty).ok(),
        value => common_type(&value.ty, ty).map(|_| value.convert(ty)).filter(|value| value.as_constant().is_some()),
    };
    let adapted: Vec<Option<Expression>> = operands.iter().map(adapt).collect();
    if adapted.iter().all(Option::is_some) {
        return Ok(adapted.into_iter().flatten().collect());
    }
    // One entry of a list that the type cannot hold must not change what the others mean.
    let typed = |(operand, adapted): (&Operand, Option<Expression>)| {
        adapted.filter(|_| column == 0).map_or_else(|| operand.clone(), |value| Operand::typed(value, &operand.span))
    };
    unify(&operands.iter().zip(adapted).map(typed).collect::<Vec<_>>())
}

fn clash(one: &Operand, other: &Operand) -> Diagnostic {
    let message = format!("{} and {} do not mix", one.value.ty, other.value.ty);
    let (odd, rest) = if one.value.ty.is_text() || other.value.ty.is_moment() { (one, other) } else { (other, one) };
    Diagnostic::error(Code::TypeMismatch, &odd.span, message)
        .related(&rest.span, format!("this is {}", rest.value.ty))
        .help(odd.cast_advice(&rest.value.ty))
}
