//! The functions of expressions. Ours come first; a name that none of them has is looked up among DataFusion's.

pub mod builtin;
mod call;
mod conditions;
mod numbers;
mod text;

pub use call::Call;

use crate::compile::Checked;
use crate::expression::Expression;

pub struct Function {
    /// How it is called, such as `round(number[, places])`. This also gives its name and how many arguments it takes.
    pub signature: &'static str,
    pub help: &'static str,
    /// Calls, each with what `thalweg eval` prints for it.
    pub examples: &'static [(&'static str, &'static str)],
    pub bind: fn(&Call) -> Checked<Expression>,
}

const FAMILIES: &[&[Function]] = &[conditions::FUNCTIONS, numbers::FUNCTIONS, text::FUNCTIONS];

impl Function {
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    fn takes(&self) -> std::ops::RangeInclusive<usize> {
        let count = |list: &str| list.split(',').filter(|name| name.contains(char::is_alphabetic)).count();
        let list = &self.signature[self.name().len()..];
        let least = count(list.split('[').next().unwrap_or_default());
        least..=if list.contains("...") { usize::MAX } else { count(list) }
    }
}

fn ours() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().copied().flatten()
}

pub fn exists(name: &str) -> bool {
    ours().any(|function| function.name() == name) || builtin::find(name).is_some()
}

pub fn names() -> impl Iterator<Item = String> {
    ours().map(|function| function.name().to_owned()).chain(builtin::names())
}

pub fn bind(call: &Call) -> Checked<Expression> {
    match ours().find(|function| function.name() == call.name) {
        Some(function) if function.takes().contains(&call.arguments.len()) => (function.bind)(call),
        Some(function) => {
            let message = format!("`{}` does not take {} arguments", call.name, call.arguments.len());
            Err(call.error(message).help(format!("it is `{}`", function.signature)).into())
        }
        None => builtin::bind(call),
    }
}
