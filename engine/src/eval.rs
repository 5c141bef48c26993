//! The value of one expression that reads no rows.

use thalweg_connectors::value::text_at;
use thalweg_dsl::Text;

use crate::bind::{Binder, with_deep_stack};
use crate::compile::{Compiler, Learned, Purpose};
use crate::{Flow, Options, Result};

/// The value in its plain spelling, or `None` for NULL.
pub fn eval(expression: &str) -> Result<Option<String>> {
    let (flow, options, learned) = (Flow::default(), Options::default(), Learned::default());
    let mut compiler = Compiler::new(&flow, &options, &learned, Purpose::Run);
    with_deep_stack(|| {
        let value = Binder::new(&mut compiler, &[]).row_wise(&Text::detached("expression", expression))?.value;
        Ok(text_at(&value.value()?, 0))
    })
}
