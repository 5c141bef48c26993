//! Functions that choose between values. One that is not chosen is not computed.

use super::Function;
use crate::bind::unify;

pub const FUNCTIONS: &[Function] = &[Function {
    signature: "coalesce(value[, ...])",
    help: "The first value that is not NULL.",
    examples: &[("coalesce(NULL, 2, 1 / 0)", "2.000000")],
    bind: |call| {
        let values = unify(&call.arguments)?;
        Ok(values[0].or_else(&values[1..]))
    },
}];
