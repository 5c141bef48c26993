//! `case`, in the quickest form that its parts allow.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::Schema;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::CaseExpr;

use super::logic::holds;
use super::{Expression, Form, Kernel, Operation};
use crate::Result;

type Physical = Arc<dyn PhysicalExpr>;

/// From this many branches on, looking a value up is quicker than comparing it with each.
const MANY: usize = 5;

/// `arguments` are those of [`Operation::Case`].
pub fn physical(arguments: &[Expression], schema: &Schema) -> Result<Physical> {
    let (branches, default) = arguments.as_chunks::<2>();
    let conditions = || branches.iter().map(|[condition, _]| condition);
    let results = || branches.iter().map(|[_, result]| result).chain(default);
    let each =
        |parts: Vec<&Expression>| parts.into_iter().map(|part| part.physical(schema)).collect::<Result<Vec<_>>>();

    let searched = searched(conditions()).filter(|_| branches.len() > 1);
    if (searched.is_none() || branches.len() < MANY)
        && conditions().all(is_cheap)
        && let Some(constants) = results().map(|result| Some(&**result.as_constant()?)).collect::<Option<Vec<_>>>()
    {
        let constants = concat(&constants)?;
        let returns = constants.data_type().clone();
        return Ok(among(constants).physical(each(conditions().collect())?, returns));
    }
    let (subject, tests) = match searched {
        Some((subject, sought)) => (Some(subject.physical(schema)?), sought),
        None => (None, conditions().collect()),
    };
    let mut results = each(results().collect())?;
    let default = results.pop();
    Ok(Arc::new(CaseExpr::try_new(subject, each(tests)?.into_iter().zip(results).collect(), default)?))
}

/// The one value that all conditions hold against a constant, and those constants.
fn searched<'a>(conditions: impl Iterator<Item = &'a Expression>) -> Option<(&'a Expression, Vec<&'a Expression>)> {
    let (mut subject, mut sought) = (None, Vec::new());
    for condition in conditions {
        let Form::Apply(Operation::Binary(Operator::Eq), sides) = condition.form() else { return None };
        // A lookup would tell 0 from -0.
        if *subject.get_or_insert(&sides[0]) != &sides[0] || sides[1].as_constant().is_none() || sides[1].ty.is_float()
        {
            return None;
        }
        sought.push(&sides[1]);
    }
    Some((subject?, sought))
}

/// Computing it for all rows is harmless, and quicker than finding those that reach it.
fn is_cheap(condition: &Expression) -> bool {
    let is_costly =
        |part: &Expression| matches!(part.form(), Form::Apply(Operation::Kernel(_) | Operation::Like { .. }, _));
    !condition.parts().any(is_costly)
}

/// Takes the conditions, and gives the constant at the place of the first that is true, or else the last.
fn among(constants: ArrayRef) -> Kernel {
    Kernel::new("case", move |arguments| {
        let mut chosen = vec![arguments.count() as u32; arguments.rows()];
        for branch in (0..arguments.count()).rev() {
            holds(&arguments.array(branch)?).set_indices().for_each(|row| chosen[row] = branch as u32);
        }
        Ok(take(&constants, &UInt32Array::from(chosen), None)?)
    })
}
