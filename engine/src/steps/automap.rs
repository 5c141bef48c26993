//! Fills each target column: from `map`, or else from the input column of its name.

use thalweg_connectors::value::{Fit, fit};
use thalweg_dsl::flow::Unmapped;
use thalweg_dsl::{Code, Column, Diagnostic, Span, Spanned, Type, fold, nearest, same_name};

use crate::bind::{Operand, cast_advice};
use crate::compile::{Checked, Mistakes};
use crate::expression::{Expression, Faults, Kernel};
use crate::plan::Slot;
use crate::{Filling, MappedColumn};

/// A target column's values, in its type, and the report of where they come from.
pub fn fill(
    column: &Spanned<Column>,
    mapped: Option<Operand>,
    inputs: &[&Slot],
    unmapped: Unmapped,
) -> Checked<(Expression, MappedColumn)> {
    let (filling, input, value) = match mapped {
        Some(operand) => {
            // Quoted text is a date, say, if the column is one.
            let value = if operand.untyped && !column.ty.is_number() || operand.is_untyped_null() {
                operand.expect(&column.ty)?
            } else {
                operand.value
            };
            (Filling::Map, Some((operand.span.text().to_owned(), operand.span)), value)
        }
        None => match by_name(column, inputs)? {
            Some((filling, slot)) => {
                (filling, Some((slot.name().to_owned(), column.span.clone())), Expression::column(slot))
            }
            None if unmapped == Unmapped::Allow && !column.not_null => {
                (Filling::Nothing, None, Expression::null(&column.ty))
            }
            None => return Err(nothing_fills(column, inputs).into()),
        },
    };
    let fit = fit(&value.ty, &column.ty);
    if let (Fit::NeedsCast | Fit::Never, Some((written, span))) = (&fit, &input) {
        return Err(other_family(column, filling, written, &value.ty, span).into());
    }
    let report = MappedColumn {
        name: column.name.clone(),
        ty: format!("{}{}", column.ty, if column.not_null { " not null" } else { "" }),
        filling,
        input_type: input.as_ref().map(|_| value.ty.to_string()),
        input: input.map(|(written, _)| written),
        checked: fit == Fit::Checked || column.not_null,
        lineage: value.slot("").lineage().iter().cloned().collect(),
    };
    let converted = value.convert(&column.ty);
    Ok((if column.not_null { required(converted) } else { converted }, report))
}

fn by_name<'a>(column: &Spanned<Column>, inputs: &[&'a Slot]) -> Checked<Option<(Filling, &'a Slot)>> {
    let loose = |name: &str| fold(name).replace(['_', ' '], "");
    let named =
        |same: &dyn Fn(&str) -> bool| inputs.iter().copied().filter(|slot| same(slot.name())).collect::<Vec<_>>();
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

fn nothing_fills(column: &Spanned<Column>, inputs: &[&Slot]) -> Diagnostic {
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

fn other_family(column: &Column, filling: Filling, written: &str, ty: &Type, span: &Span) -> Diagnostic {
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

fn required(value: Expression) -> Expression {
    let kernel = Kernel::fallible("not_null", |arguments| {
        let values = arguments.array(0)?;
        let mut faults = Faults::new(values.len());
        if let Some(known) = values.nulls().filter(|known| known.null_count() > 0) {
            for row in (!known.inner()).set_indices() {
                faults.push(row, None, "the value is NULL, and the column is `not null`; give it a default with `nvl`");
            }
        }
        faults.or(values)
    });
    let ty = value.ty.clone();
    kernel.apply([value], ty)
}
