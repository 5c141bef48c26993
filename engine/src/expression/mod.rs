//! Typed expressions. Every conversion is explicit here, so nothing later can change what one means.

pub mod arithmetic;
pub mod calendar;
mod choice;
pub mod convert;
mod evaluate;
pub mod floats;
mod kernel;
pub mod logic;
mod reach;
mod short_text;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{self as physical, BinaryExpr, LikeExpr};
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::text_at;
use thalweg_dsl::Type;

pub use evaluate::Evaluator;
pub use kernel::{Arguments, Faults, Kernel};

use crate::Result;
use crate::slot::{Slot, Slots};

/// Comparing with so many is quicker than hashing.
const FEW_CONSTANTS: usize = 6;

#[derive(Clone)]
pub struct Expression {
    pub ty: Type,
    form: Arc<Form>,
    /// The dividend and divisor of a quotient as it was written, which can be computed again at another scale.
    ratio: Option<Arc<[Expression; 2]>>,
    /// For a quotient that was computed again: the same from its written value, for where only that is left.
    coarse: Option<Arc<Expression>>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.form == other.form
    }
}

#[derive(PartialEq)]
pub enum Form {
    Column(Slot),
    /// An array of one value.
    Constant(ArrayRef),
    Apply(Operation, Vec<Expression>),
}

#[derive(Clone, PartialEq)]
pub enum Operation {
    /// A comparison, `AND` or `OR`, of two operands of one type.
    Binary(Operator),
    Not,
    IsNull,
    /// Conditions and results in turn, then the default. A result is computed only for its own rows.
    Case,
    /// A value, then the constants that it is looked for in.
    In,
    Like {
        ignore_case: bool,
    },
    Kernel(Kernel),
}

impl Expression {
    /// Ends the `Debug` form of one that gives another value each time.
    pub const VOLATILE: &str = " (volatile)";

    fn new(ty: Type, form: impl Into<Arc<Form>>) -> Self {
        Self { ty, form: form.into(), ratio: None, coarse: None }
    }

    pub fn column(slot: &Slot) -> Self {
        Self::new(slot.ty().clone(), Form::Column(slot.clone()))
    }

    pub fn constant(value: ArrayRef, ty: Type) -> Self {
        Self::new(ty, Form::Constant(value))
    }

    pub fn null(ty: &Type) -> Self {
        Self::constant(new_null_array(&to_arrow(ty), 1), ty.clone())
    }

    pub fn text(value: &str) -> Self {
        Self::constant(Arc::new(arrow::array::StringViewArray::from_iter_values([value])), Type::Text)
    }

    pub fn integer(value: i64) -> Self {
        match i32::try_from(value) {
            Ok(small) => Self::constant(Arc::new(arrow::array::Int32Array::from(vec![small])), Type::Int),
            Err(_) => Self::constant(Arc::new(arrow::array::Int64Array::from(vec![value])), Type::BigInt),
        }
    }

    pub fn boolean(value: bool) -> Self {
        Self::constant(Arc::new(arrow::array::BooleanArray::from(vec![value])), Type::Boolean)
    }

    /// Computes at once what does not depend on a row. What fails then is kept, to fail for the rows that reach it.
    pub fn apply(operation: Operation, arguments: Vec<Expression>, ty: Type) -> Self {
        let steady = !matches!(&operation, Operation::Kernel(kernel) if kernel.volatile);
        let foldable = steady && arguments.iter().all(|argument| argument.as_constant().is_some());
        let applied = Self::new(ty, Form::Apply(operation, arguments));
        match foldable.then(|| applied.value()) {
            Some(Ok(value)) => Self::constant(value, applied.ty),
            _ => applied,
        }
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    pub fn as_constant(&self) -> Option<&ArrayRef> {
        if let Form::Constant(value) = self.form() { Some(value) } else { None }
    }

    pub fn as_column(&self) -> Option<&Slot> {
        if let Form::Column(slot) = self.form() { Some(slot) } else { None }
    }

    /// A constant in its plain spelling; `None` for NULL and for what depends on a row.
    pub fn spelling(&self) -> Option<String> {
        text_at(self.as_constant()?, 0)
    }

    pub fn is_null_constant(&self) -> bool {
        self.as_constant().is_some_and(|value| value.is_null(0))
    }

    pub fn arguments(&self) -> &[Expression] {
        if let Form::Apply(_, arguments) = self.form() { arguments } else { &[] }
    }

    /// The same values, known by another type with the same form in Arrow.
    pub fn typed(&self, ty: Type) -> Self {
        Self { coarse: self.coarse.clone(), ..Self::new(ty, self.form.clone()) }
    }

    /// A new column for its values.
    pub fn slot(&self, name: &str) -> Slot {
        Slot::derived(name, self.ty.clone(), &self.slots())
    }

    /// The columns that it reads.
    pub fn slots(&self) -> Slots {
        Self::slots_of([self])
    }

    pub fn slots_of<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> Slots {
        expressions.into_iter().flat_map(Self::parts).filter_map(Self::as_column).cloned().collect()
    }

    /// Itself and all within it.
    pub fn parts(&self) -> impl Iterator<Item = &Expression> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|part| open.extend(part.arguments())))
    }

    /// Whether it matters on which rows, and how often, it is computed.
    pub fn can_fail(&self) -> bool {
        matches!(self.form(), Form::Apply(Operation::Kernel(kernel), _) if kernel.can_fail || kernel.volatile)
            || self.arguments().iter().any(Self::can_fail)
    }

    /// Whether it may give another value for the same row.
    pub fn is_volatile(&self) -> bool {
        self.parts().any(|part| matches!(part.form(), Form::Apply(Operation::Kernel(kernel), _) if kernel.volatile))
    }

    pub fn kernel_name(&self) -> Option<&str> {
        if let Form::Apply(Operation::Kernel(kernel), _) = self.form() { Some(&kernel.name) } else { None }
    }

    /// Swaps the outermost parts for which `swap` has a replacement.
    pub fn replace(&self, swap: &impl Fn(&Expression) -> Option<Expression>) -> Self {
        swap(self).unwrap_or_else(|| match self.form() {
            Form::Apply(operation, arguments) => {
                let arguments = arguments.iter().map(|argument| argument.replace(swap)).collect();
                Self::new(self.ty.clone(), Form::Apply(operation.clone(), arguments))
            }
            _ => self.clone(),
        })
    }

    /// As [`Self::replace`], for rows that have only what `swap` gives and the `available` columns, as after grouping.
    pub fn in_terms_of(&self, swap: &impl Fn(&Expression) -> Option<Expression>, available: &Slots) -> Self {
        self.replace(&|part: &Self| {
            swap(part).or_else(|| {
                let coarse = part.coarse.as_ref().filter(|_| !part.replace(swap).slots().is_subset(available))?;
                Some(coarse.in_terms_of(swap, available).convert(&part.ty))
            })
        })
    }

    /// Swaps these columns for these values.
    pub fn substitute(&self, meanings: &[(Slot, Expression)]) -> Self {
        self.replace(&|part| {
            let (_, value) = meanings.iter().find(|(slot, _)| part.as_column() == Some(slot))?;
            Some(value.typed(part.ty.clone()))
        })
    }

    /// The form that DataFusion evaluates on batches of this schema.
    pub fn physical(&self, schema: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
        let (operation, arguments) = match self.form() {
            Form::Column(slot) => return Ok(Arc::new(physical::Column::new(&slot.key(), slot.position(schema)?))),
            Form::Constant(value) => return Ok(physical::lit(ScalarValue::try_from_array(value, 0)?)),
            Form::Apply(operation, arguments) => (operation, arguments),
        };
        let nth = |index: usize| arguments[index].physical(schema);
        let from = |first: usize| (first..arguments.len()).map(nth).collect::<Result<Vec<_>>>();
        if let Some(test) = short_text::kernel(operation, arguments) {
            return Ok(test.physical(vec![nth(0)?], DataType::Boolean));
        }
        Ok(match operation {
            Operation::Binary(operator) => Arc::new(BinaryExpr::new(nth(0)?, *operator, nth(1)?)),
            Operation::Not => physical::not(nth(0)?)?,
            Operation::IsNull => physical::is_null(nth(0)?)?,
            Operation::Case => choice::physical(arguments, schema)?,
            Operation::In if arguments.len() <= 1 + FEW_CONSTANTS => {
                logic::one_of().physical(from(0)?, DataType::Boolean)
            }
            Operation::In => physical::in_list(nth(0)?, from(1)?, &false, schema)?,
            Operation::Like { ignore_case } => Arc::new(LikeExpr::new(false, *ignore_case, nth(0)?, nth(1)?)),
            Operation::Kernel(kernel) => kernel.physical(from(0)?, to_arrow(&self.ty)),
        })
    }
}

/// Much as it would be written in SQL.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operation, arguments) = match (self.form(), self.spelling()) {
            (Form::Column(slot), _) => return f.write_str(slot.name()),
            (Form::Constant(_), None) => return f.write_str("NULL"),
            (_, Some(value)) if self.ty.is_number() || self.ty == Type::Boolean => return f.write_str(&value),
            (_, Some(value)) => return write!(f, "'{}'", value.replace('\'', "''")),
            (Form::Apply(operation, arguments), _) => (operation, arguments),
        };
        let list = |values: &[Expression]| values.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        let first = list(&arguments[..arguments.len().min(1)]);
        let rest = list(arguments.get(1..).unwrap_or_default());
        match operation {
            Operation::Binary(operator @ (Operator::And | Operator::Or)) => write!(f, "({first} {operator} {rest})"),
            Operation::Binary(operator) => write!(f, "{first} {operator} {rest}"),
            Operation::Not => write!(f, "NOT ({first})"),
            Operation::IsNull => write!(f, "{first} IS NULL"),
            Operation::Case => write!(f, "decode({first}, {rest})"),
            Operation::In => write!(f, "{first} IN ({rest})"),
            Operation::Like { ignore_case } => write!(f, "{first} {}LIKE {rest}", if *ignore_case { "I" } else { "" }),
            Operation::Kernel(kernel) if &*kernel.name == "convert" => f.write_str(&first),
            Operation::Kernel(kernel) if !kernel.name.starts_with(char::is_lowercase) => {
                write!(f, "({first} {} {rest})", kernel.name)
            }
            Operation::Kernel(kernel) if rest.is_empty() => write!(f, "{}({first})", kernel.name),
            Operation::Kernel(kernel) => write!(f, "{}({first}, {rest})", kernel.name),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}: {}{}", self.ty, if self.is_volatile() { Self::VOLATILE } else { "" })
    }
}
