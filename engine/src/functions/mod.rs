//! The functions of expressions. Ours come first; a name that none of them has is looked up among DataFusion's.

pub mod builtin;
mod call;
pub mod clock;
mod conditions;
mod conversion;
mod dates;
mod letter_case;
mod lists;
mod mask;
mod numbers;
mod patterns;
mod phonetic;
mod rewrite;
mod rounding;
mod rows;
mod sap;
mod text;
mod units;
mod wildcards;

pub use call::Call;

use crate::expression::Expression;
use crate::mistakes::Checked;

/// A function of expressions, with its entry in the reference.
pub struct Function {
    /// How it is called, such as `round(number[, places])`. This also gives its name and how many arguments it takes.
    pub signature: &'static str,
    pub help: &'static str,
    /// Calls, each with what `thalweg eval` prints for it.
    pub examples: &'static [(&'static str, &'static str)],
    bind: fn(&Call) -> Checked<Expression>,
}

/// Our functions, under the headings of the reference.
pub const FAMILIES: &[(&str, &[Function])] = &[
    ("Conditions", conditions::FUNCTIONS),
    ("Parts of text", text::FUNCTIONS),
    ("Changing text", rewrite::FUNCTIONS),
    ("Patterns", patterns::FUNCTIONS),
    ("Sound", phonetic::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Numbers", numbers::FUNCTIONS),
    ("Dates", dates::FUNCTIONS),
    ("Units of time", units::FUNCTIONS),
    ("Clocks and time zones", clock::FUNCTIONS),
    ("Conversion", conversion::FUNCTIONS),
    ("SAP", sap::FUNCTIONS),
    ("Lists", lists::FUNCTIONS),
];

/// Other names, each with the function that it stands for.
const ALIASES: &[(&str, &str)] = &[
    ("btrim", "trim"),
    ("char_length", "length"),
    ("character_length", "length"),
    ("current_timestamp", "now"),
    ("datepart", "date_part"),
    ("datetrunc", "date_trunc"),
    ("from_unixtime", "to_timestamp_seconds"),
    ("ifnull", "nvl"),
    ("initcap", "init_cap"),
    ("is_valid_datetime", "is_valid_date"),
    ("is_valid_time", "is_valid_date"),
    ("list_sum", "array_sum"),
    ("lpad_ext", "lpad"),
    ("pow", "power"),
    ("rpad_ext", "rpad"),
    ("signum", "sign"),
    ("today", "current_date"),
];

impl Function {
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    pub fn aliases(&self) -> impl Iterator<Item = &'static str> {
        ALIASES.iter().filter(|(_, name)| *name == self.name()).map(|(alias, _)| *alias)
    }

    fn takes(&self) -> std::ops::RangeInclusive<usize> {
        let count = |list: &str| list.split(',').filter(|name| name.contains(char::is_alphabetic)).count();
        let list = &self.signature[self.name().len()..];
        let least = count(list.split('[').next().unwrap_or_default());
        least..=if list.contains("...") { usize::MAX } else { count(list) }
    }
}

fn ours() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, functions)| *functions)
}

fn find(name: &str) -> Option<&'static Function> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    ours().find(|function| function.name() == name)
}

pub fn exists(name: &str) -> bool {
    find(name).is_some() || builtin::exists(name)
}

pub fn names() -> impl Iterator<Item = String> {
    let ours = ours().map(Function::name).chain(ALIASES.iter().map(|(alias, _)| *alias));
    ours.chain(builtin::datafusion_functions()).map(str::to_owned)
}

pub fn bind(call: &Call) -> Checked<Expression> {
    match find(call.name) {
        Some(function) if function.takes().contains(&call.arguments.len()) => (function.bind)(call),
        Some(function) => {
            let count = call.arguments.len();
            let message =
                format!("`{}` does not take {count} argument{}", call.name, if count == 1 { "" } else { "s" });
            Err(call.error(message).help(format!("it is `{}`", function.signature)).into())
        }
        None => builtin::bind(call),
    }
}
