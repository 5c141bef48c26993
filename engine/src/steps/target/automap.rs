//! Fills each target column: from `map`, or else from the input column of its name.

use thalweg_connectors::datastore::ObjectColumn;
use thalweg_connectors::value::{Fit, fit};
use thalweg_dsl::flow::Unmapped;
use thalweg_dsl::{Code, Diagnostic, Span, Spanned, Type, fold, nearest, same_name};

use crate::compile::{Checked, Mistakes};
use crate::expression::logic::holds;
use crate::expression::{Expression, Faults, Kernel};
use crate::plan::Slot;
use crate::slot::trace::{Note, Seen};
use crate::typing::{Operand, cast_advice};
use crate::{Filling, MappedColumn};

/// A target column's values in its type, unless the datastore fills it, and the report of where they come from.
pub fn fill(
    column: &Spanned<ObjectColumn>,
    mapped: Option<Operand>,
    inputs: &[Slot],
    unmapped: Unmapped,
) -> Checked<(Option<Expression>, MappedColumn)> {
    let (filling, written, span, value) = match mapped {
        Some(operand) => {
            // Quoted text is a date, say, if the column is one.
            let value = if operand.untyped && !column.ty.is_number() || operand.is_untyped_null() {
                operand.expect(&column.ty)?
            } else {
                operand.value
            };
            (Filling::Map, operand.span.text().to_owned(), operand.span, value)
        }
        None => match by_name(column, inputs)? {
            Some((filling, slot)) => (filling, slot.name().to_owned(), column.span.clone(), Expression::column(slot)),
            None if column.fills_itself() => return Ok((None, unfilled(column, Filling::Default))),
            None if unmapped == Unmapped::Allow && !column.not_null => {
                return Ok((Some(Expression::null(&column.ty)), unfilled(column, Filling::Nothing)));
            }
            None => return Err(nothing_fills(column, inputs).into()),
        },
    };
    let filler = value.as_column().cloned().unwrap_or_else(|| value.slot(""));
    filler.note(|seen| Note::Fills {
        column: Spanned { value: column.name.clone(), span: column.span.clone() },
        ty: column.ty.clone(),
        value: Seen { ty: value.ty.clone(), ..seen },
        span: span.clone(),
        by_name: filling != Filling::Map,
    });
    let fit = fit(&value.ty, &column.ty);
    if matches!(fit, Fit::NeedsCast | Fit::Never) {
        return Err(other_family(column, filling, &written, &value.ty, &span).into());
    }
    let report = MappedColumn {
        input_type: Some(value.ty.to_string()),
        input: Some(written),
        checked: fit == Fit::Checked || column.not_null,
        lineage: filler.lineage().iter().cloned().collect(),
        ..unfilled(column, filling)
    };
    Ok((Some(value.convert(&column.ty)), report))
}

/// The report for a column that takes nothing from the input.
pub fn unfilled(column: &ObjectColumn, filling: Filling) -> MappedColumn {
    MappedColumn {
        name: column.name.clone(),
        ty: format!("{}{}", column.ty, if column.not_null { " not null" } else { "" }),
        filling,
        input: column.default.clone().filter(|_| filling == Filling::Default),
        input_type: None,
        checked: false,
        lineage: Vec::new(),
    }
}

/// The form in which names that differ only by case, underscores and blanks are equal.
pub fn loose(name: &str) -> String {
    fold(name).replace(['_', ' '], "")
}

fn by_name<'a>(column: &Spanned<ObjectColumn>, inputs: &'a [Slot]) -> Checked<Option<(Filling, &'a Slot)>> {
    let named = |same: &dyn Fn(&str) -> bool| inputs.iter().filter(|slot| same(slot.name())).collect::<Vec<_>>();
    let (filling, found) = match named(&|name| same_name(name, &column.name)) {
        none if none.is_empty() => (Filling::LooseName, named(&|name| loose(name) == loose(&column.name))),
        found => (Filling::Name, found),
    };
    match found[..] {
        [] => Ok(None),
        [slot] if slot.is_broken() => Err(Mistakes::reported()),
        [slot] => Ok(Some((filling, slot))),
        [first, second, ..] => {
            let message = format!("both `{}` and `{}` could fill `{}`", first.name(), second.name(), column.name);
            Err(Diagnostic::error(Code::AmbiguousName, &column.span, message)
                .help("select only one of them, or choose in `map`")
                .into())
        }
    }
}

fn nothing_fills(column: &Spanned<ObjectColumn>, inputs: &[Slot]) -> Diagnostic {
    let name = &column.name;
    let help = match nearest(name, inputs.iter().map(|slot| slot.name())) {
        Some(near) => {
            format!("the input has `{near}`: rename one of them, or write `map: {{{name}: {}}}`", quoted(near))
        }
        None if column.not_null => "select a column of this name, or give it a value in `map`".to_owned(),
        None => {
            "select a column of this name, give it a value in `map`, or leave it NULL with `unmapped: allow`".to_owned()
        }
    };
    Diagnostic::error(Code::Unmapped, &column.span, format!("nothing fills the target's column `{name}`")).help(help)
}

fn other_family(column: &ObjectColumn, filling: Filling, written: &str, ty: &Type, span: &Span) -> Diagnostic {
    let message = format!("the target's column `{}` is {}, but its input is {ty}", column.name, column.ty);
    let help = match filling {
        Filling::Map => cast_advice(written, ty, &column.ty),
        _ => format!("in `map`, {}", cast_advice(&quoted(written), ty, &column.ty)),
    };
    Diagnostic::error(Code::NeedsCast, span, message).help(help)
}

/// A column's name as SQL needs it.
fn quoted(name: &str) -> String {
    let plain = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// The same value, which refuses its row if it is NULL where it may not be.
pub fn required(value: Expression, not_null: bool, is_key: bool) -> Expression {
    let reason = match (is_key, not_null) {
        (true, _) => "the value is NULL, and the mode needs it to know the row; drop such rows with a `where`",
        (_, true) => "the value is NULL, and the column is `not null`; give it a default with `nvl`",
        _ => return value,
    };
    let kernel = Kernel::fallible("not_null", move |arguments| {
        let values = arguments.array(0)?;
        let mut faults = Faults::new(values.len());
        if let Some(known) = values.nulls().filter(|known| known.null_count() > 0) {
            (!known.inner()).set_indices().for_each(|row| faults.push(row, None, reason));
        }
        faults.or(values)
    });
    let ty = value.ty.clone();
    kernel.apply([value], ty)
}

/// A condition that refuses the rows for which it is not true, rather than dropping them.
pub fn demanded(condition: Expression, reason: String) -> Expression {
    let kernel = Kernel::fallible("demanded", move |arguments| {
        let verdicts = arguments.array(0)?;
        let mut faults = Faults::new(verdicts.len());
        (!&holds(&verdicts)).set_indices().for_each(|row| faults.push(row, None, &reason));
        faults.or(verdicts)
    });
    kernel.apply([condition], Type::Boolean)
}
