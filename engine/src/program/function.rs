//! A function of the program's own.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::error::DataFusionError;
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::BoxError;
use crate::expression::{Expression, Faults, Kernel};
use crate::mistakes::{Checked, all};
use crate::typing::Operand;

type Body = dyn Fn(&[ArrayRef]) -> Result<ArrayRef, BoxError> + Send + Sync;

/// A function that expressions can call. It hides a built-in one of the same name.
#[derive(Clone)]
pub struct UserFunction {
    pub(crate) name: String,
    parameters: Vec<Type>,
    returns: Type,
    body: Arc<Body>,
}

impl UserFunction {
    /// `body` gets one array for each parameter, in the Arrow type of that parameter's type, and gives one value for
    /// each row. That may be in any Arrow type that converts exactly to `returns`.
    ///
    /// A row's value must follow from that row's arguments alone: `body` is called on several threads, for constants
    /// during the check, and after an error with parts of the batch, to find the rows to refuse.
    pub fn new(
        name: impl Into<String>,
        parameters: impl IntoIterator<Item = Type>,
        returns: Type,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), parameters: parameters.into_iter().collect(), returns, body: Arc::new(body) }
    }

    pub(crate) fn call(&self, arguments: &[Operand], span: &Span) -> Checked<Expression> {
        if arguments.len() != self.parameters.len() {
            let message = format!("`{}` takes {} arguments, not {}", self.name, self.parameters.len(), arguments.len());
            return Err(Diagnostic::error(Code::BadArgument, span, message).help(format!("it is `{self:?}`")).into());
        }
        // Only the way to a float may round.
        let typed = |(argument, ty): (&Operand, &Type)| match argument.expect(ty)? {
            value if argument.untyped || matches!(ty, Type::Real | Type::Double) => Ok(value),
            _ => Ok(argument.value.convert(ty)),
        };
        let arguments = all(arguments.iter().zip(&self.parameters).map(typed))?;
        let own = self.clone();
        // No built-in kernel has such a name, so no datastore is asked to compute it.
        let kernel = Kernel::fallible(&format!("program.{}", self.name), move |arguments| {
            let arrays = (0..arguments.count()).map(|at| arguments.array(at)).collect::<Result<Vec<_>, _>>()?;
            let values = (own.body)(&arrays).map_err(|cause| own.failed(cause))?;
            if values.len() != arguments.rows() {
                return Err(own.failed(format!("it gave {} values for {} rows", values.len(), arguments.rows())));
            }
            Faults::check(convert(&values, &own.returns, Rounding::Refuse))
        });
        Ok(kernel.apply(arguments, self.returns.clone()))
    }

    fn failed(&self, cause: impl fmt::Display) -> DataFusionError {
        DataFusionError::External(format!("`{}` failed: {cause}", self.name).into())
    }
}

impl fmt::Debug for UserFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<String> = self.parameters.iter().map(Type::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}
