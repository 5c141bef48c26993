//! Checks that a target can be kept equal to its source by the changes alone, and works out how.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::logical_expr::Operator;
use thalweg_connectors::datastore::{ObjectKind, Spellings};
use thalweg_dsl::flow::{self as syntax, Capture as By, Mode};
use thalweg_dsl::{Code, Diagnostic, Type, fold};

use super::capture::{Capture, Captured};
use super::route::Route;
use super::store::{Owner, Terms};
use crate::compile::{Checked, Compiler};
use crate::datastore::Endpoint;
use crate::expression::{Expression, Form, Kernel, Operation};
use crate::plan::{Plan, Slot, Slots};
use crate::run::StepId;
use crate::steps::target::Loading;

/// Every expression is in terms of the source's columns, unless it says otherwise.
pub struct Replication {
    pub capture: Arc<Capture>,
    pub(super) route: Route,
    /// The source's columns that matter, in its order.
    pub(super) needed: Vec<Slot>,
    /// Conditions on the key alone. What fails one was never loaded, and so is never deleted.
    pub(super) steady: Vec<Expression>,
    /// Those of them that the source is told.
    pub told: Vec<Expression>,
    /// The other conditions of `abap` steps, which drop a row whatever its other values are.
    pub(super) sieve: Vec<Expression>,
    /// Whether a change can make a row leave the target.
    pub(super) has_filters: bool,
    /// For a table that other flows load too: the same filters on its old rows, if those have the values.
    pub(super) own_rows: Option<Expression>,
    /// The target's key, and when a version starts. `append` has neither.
    pub(super) key: Vec<Expression>,
    pub(super) at: Option<Expression>,
    /// Whether that key is the source's own, so that no two changes can have one.
    pub(super) keeps_key: bool,
    pub(super) terms: Terms,
    pub(super) root: PathBuf,
    pub(super) owner: Owner,
    pub(super) target: Endpoint,
}

impl Replication {
    /// Whether the target's key is computed, so that two keys of the source may give one.
    pub(super) fn may_merge_keys(&self) -> bool {
        !self.keeps_key && !self.key.is_empty()
    }

    /// New columns for the target's key.
    pub(super) fn key_slots(&self) -> Vec<Slot> {
        self.key.iter().map(|part| Slot::hidden(part.ty.clone())).collect()
    }

    /// The rows with the target's key in these columns. A key that cannot be computed was never loaded.
    pub(super) fn keyed(&self, plan: Plan, step: StepId, key: &[Slot], heeds_steady: bool) -> Plan {
        let steady = self.steady.iter().filter(|_| heeds_steady);
        let plan = steady.fold(plan, |plan, condition| plan.filter(step, &condition.or_null()));
        let plan = plan.compute(step, key.iter().cloned().zip(self.key.iter().map(Expression::or_null)).collect());
        key.iter().fold(plan, |plan, part| plan.filter(step, &Expression::column(part).is_null().not()))
    }
}

/// If a source has `changes`, routes the load through its capture.
pub fn replicate(
    compiler: &Compiler,
    flow: &syntax::Flow,
    target: &syntax::Target,
    load: &mut Loading,
) -> Checked<Option<Arc<Replication>>> {
    let Some((capture, route)) = Route::find(compiler, &load.rows.plan)? else { return Ok(None) };
    let wrong = |message: String, help: &str| {
        Err(Diagnostic::error(Code::WrongOnChanges, &target.name.span, message).help(help).into())
    };
    let (source, by) = (&compiler.steps[capture.step.0].name, capture.settings.by.value);
    match load.mode {
        _ if target.output.is_some() || load.place.shown == "-" => {
            return wrong(
                "this target cannot keep the position of a subscription".to_owned(),
                "load a file or a table",
            );
        }
        Mode::Replace => {
            let message = format!("`replace` would keep only the latest changes of `{source}`");
            return wrong(message, "use `mode: upsert` with a `key`, or `mirror` or `history`");
        }
        Mode::Append if by != By::Watermark => {
            let message = format!("`append` cannot apply the updates and deletes among the changes of `{source}`");
            return wrong(message, "use `mode: upsert`, `mirror` or `history`; only `by: watermark` can append");
        }
        _ => {}
    }

    let values: Vec<Expression> = load.written.iter().map(|slot| route.trace(0, Expression::column(slot))).collect();
    let value_of = |column: &usize| Some(values[load.merge.as_ref()?.written.binary_search(column).ok()?].clone());
    let key: Vec<Expression> = load.merge.iter().flat_map(|merge| &merge.key).filter_map(value_of).collect();
    let (own_key, columns) =
        (Slots::from_iter(capture.key.iter().cloned()), Slots::from_iter(capture.columns.iter().cloned()));
    let follows = |value: &Expression, from: &Slots| value.slots().is_subset(from) && !value.is_volatile();
    let names = |slots: &Slots| slots.iter().map(|slot| format!("`{}`", slot.name())).collect::<Vec<_>>().join(", ");
    if !key.iter().all(|part| follows(part, &own_key)) {
        let message = format!(
            "the target's key must follow from that of `{source}`, {}: a delete brings no more",
            names(&own_key)
        );
        return wrong(message, "choose another `key` for the target, or for `changes`");
    }

    let filters = route.filters();
    let (steady, others): (Vec<_>, Vec<_>) = filters.iter().cloned().partition(|(_, part)| follows(part, &own_key));
    let of_abap = |parts: &[(StepId, Expression)]| {
        let parts = parts.iter().filter(|(step, _)| compiler.steps[step.0].kind == "abap").map(|(_, part)| part);
        parts.filter(|part| !part.can_fail() && follows(part, &columns)).cloned().collect::<Vec<_>>()
    };
    let (told, sieve) = (of_abap(&steady), of_abap(&others));
    let steady: Vec<Expression> = steady.into_iter().map(|(_, part)| part).collect();
    let fixed: Slots = steady.iter().filter_map(fixed_column).collect();
    let lost = &(&own_key - &Expression::slots_of(&key)) - &fixed;
    if !key.is_empty() && !lost.is_empty() {
        let message =
            format!("the target's key lacks {}, so one row of it would stand for several of `{source}`", names(&lost));
        return wrong(message, "add that to the target's `key`, or keep only the rows with one value of it");
    }

    let demands = load.rows.plan.demands(load.written.iter().cloned().collect());
    let demanded = demands.iter().filter(|(plan, _)| plan.operator::<Captured>().is_some());
    let used: Slots = demanded.flat_map(|(_, demand)| &demand.slots).chain(capture.essential()).cloned().collect();
    let needed: Vec<Slot> = capture.columns.iter().filter(|slot| used.contains(slot)).cloned().collect();
    let terms = terms(&capture, filters.iter().map(|(_, part)| part), &key, &needed, load);
    let spellings = load.merge.iter().flat_map(|merge| &merge.spellings);
    let key = key.into_iter().zip(spellings).map(|(part, spellings)| as_held(part, spellings.as_ref(), &capture));
    let key = match key.collect::<Result<Vec<_>, _>>() {
        Ok(key) => key,
        Err(ty) => {
            let message =
                format!("the target's key is {ty}, in which two keys of `{source}` may be one value unnoticed");
            return wrong(message, "give that column of the target the type text");
        }
    };
    let plain: Slots = key.iter().filter_map(unchanged).cloned().collect();
    let start = load.merge.as_ref().and_then(|merge| value_of(&merge.versions.as_ref()?.from));
    let others: Vec<Expression> = others.into_iter().map(|(_, part)| part).collect();
    let replication = Replication {
        terms,
        root: compiler.flow.project.root.clone(),
        owner: Owner::of(compiler.flow, flow, compiler.options),
        target: load.place.endpoint.clone(),
        at: start.filter(|at| follows(at, &columns)),
        keeps_key: own_key.is_subset(&plain),
        has_filters: !others.is_empty(),
        own_rows: on_old_rows(&Expression::all(&others), &values, load),
        capture,
        route,
        needed,
        steady,
        told,
        sieve,
        key,
    };
    let whole = replication.capture.whole(replication.told.clone(), replication.sieve.clone());
    load.rows.plan = replication.route.over(whole, None);
    Ok(compiler.flow.rehearsal.is_none().then(|| Arc::new(replication)))
}

/// A part of the key, in one spelling for all that the target takes for the same. The error is a type that has none.
fn as_held(part: Expression, spellings: Option<&Spellings>, capture: &Capture) -> Result<Expression, String> {
    let Some(spellings) = spellings.cloned() else { return Ok(part) };
    let table = capture.opened.as_ref().and_then(|opened| opened.table.as_ref());
    let is_alike = |slot: &Slot| {
        let mut columns = table.iter().flat_map(|table| &table.object.columns);
        columns.any(|column| column.name == slot.name() && Spellings::of(column).as_ref() == Some(&spellings))
    };
    if unchanged(&part).is_some_and(|slot| slot.ty().digits().is_some() || is_alike(slot)) {
        return Ok(part);
    }
    if let Spellings::Server(ty) = spellings {
        return Err(ty);
    }
    let ty = part.ty.clone();
    Ok(Kernel::new("as_held", move |arguments| Ok(spellings.unified(&arguments.array(0)?))).apply([part], ty))
}

/// The column that a condition holds to one value.
fn fixed_column(condition: &Expression) -> Option<Slot> {
    let Form::Apply(Operation::Binary(Operator::Eq), sides) = condition.form() else { return None };
    let value = sides.iter().find(|side| side.as_constant().is_none())?;
    // `ranges` put the initial value in NULL's place.
    let value = if value.kernel_name() == Some("coalesce") { &value.arguments()[0] } else { value };
    unchanged(value).filter(|_| condition.slots().len() == 1).cloned()
}

/// The column that a value is, if at most its type differs and different values stay different.
fn unchanged(value: &Expression) -> Option<&Slot> {
    let Some(inner) = value.arguments().first() else { return value.as_column() };
    let is_exact = !inner.ty.is_text() && !value.ty.is_float() || matches!(value.ty, Type::Text | Type::Varchar(_));
    match value.kernel_name()? {
        "not_null" => unchanged(inner),
        "convert" if is_exact => unchanged(inner),
        _ => None,
    }
}

/// A condition in terms of the target's old rows.
fn on_old_rows(condition: &Expression, values: &[Expression], load: &Loading) -> Option<Expression> {
    let merge = load.merge.as_ref()?;
    let old = |slot: &Slot| {
        let at = merge.written[values.iter().position(|value| unchanged(value) == Some(slot))?];
        Some((slot.clone(), Expression::column(&merge.old[at]).convert(slot.ty())))
    };
    Some(condition.substitute(&condition.slots().iter().map(old).collect::<Option<Vec<_>>>()?).or_null())
}

fn terms<'a>(
    capture: &'a Capture,
    filters: impl Iterator<Item = &'a Expression>,
    key: &[Expression],
    needed: &[Slot],
    load: &Loading,
) -> Terms {
    let name = |slot: &Slot| format!("`{}`", fold(slot.name()));
    let names = |slots: &[Slot]| slots.iter().map(name).collect::<Vec<_>>();
    // An inferred type may give a number another scale in each run.
    let word = |part: &Expression| match (part.as_column(), part.spelling()) {
        (Some(slot), _) => Some(name(slot)),
        (_, Some(number)) if part.ty.digits().is_some() && number.contains('.') => {
            Some(number.trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => None,
    };
    let spelled = |value: &Expression| {
        let value = unchanged(value).map_or_else(|| value.clone(), Expression::column);
        value.replace(&|part| Some(Expression::column(&Slot::derived(&word(part)?, part.ty.clone(), [])))).to_string()
    };
    let flags = capture.flag.iter().flat_map(|flag| [&flag.deletes].into_iter().chain(&flag.ignores));
    let table = capture.opened.as_ref().and_then(|opened| opened.table.as_ref());
    let query = table.filter(|table| table.object.kind == ObjectKind::Query);
    let query =
        query.and_then(|table| Some(Vec::from_iter(table.object.definition.as_ref()?.split_whitespace()).join(" ")));
    let by = capture.settings.by.value;
    let filled = load.mapping.iter().filter(|column| column.input_type.is_some());
    Terms {
        capture: format!(
            "by {by}, key [{}], order [{}]",
            names(&capture.key).join(", "),
            names(&capture.order).join(", ")
        ),
        filters: filters.chain(flags).map(spelled).chain(query).collect(),
        key: key.iter().map(spelled).collect(),
        read: names(needed),
        written: filled.map(|column| format!("`{}`", fold(&column.name))).collect(),
    }
}
