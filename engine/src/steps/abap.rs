//! The `abap` step: extraction. For files, its conditions run inside the scan. A datastore is handed the whole plan.

use std::sync::Arc;

use thalweg_connectors::Source;
use thalweg_connectors::file::{FileSource, SourceSettings};
use thalweg_dsl::flow::{Abap, ForAllEntries, JoinKind, RangeLine, Rest};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Text, Type, same_name};

use super::pushdown::{self, Pushed};
use super::{join, query, ranges};
use crate::bind::{Binder, Term};
use crate::compile::{Checked, Compiler, Mistakes, all};
use crate::expression::Expression;
use crate::operators::compute::Compute;
use crate::operators::count::Count;
use crate::operators::join::Join;
use crate::operators::join::matcher::Pairing;
use crate::operators::scan::{Extraction, Scan};
use crate::plan::{Plan, Relation, Slot};
use crate::slot::trace::Form;
use crate::typing::Operand;

/// The surest first: beside `MANDT`, a `CLIENT` is a customer.
const CLIENT_COLUMNS: [&str; 4] = ["MANDT", "MANDANT", "RCLNT", "CLIENT"];

pub fn plan(compiler: &mut Compiler, abap: &Abap) -> Checked<Relation> {
    let select = query::select(compiler, abap.filter.as_ref(), &abap.group_by, &abap.select, &abap.from.span);
    let mut inputs = Inputs { client: abap.client.as_ref(), any_has_client: false };
    let mut from = inputs.extract(compiler, &abap.from);
    if let Some(entries) = &abap.for_all_entries {
        let rows = inputs.extract(compiler, &entries.from);
        from = crate::compile::both(from, rows).map(|(from, rows)| for_all_entries(compiler, from, rows, entries));
    }
    let mut input = join::all(compiler, from, &abap.join, |compiler, name| inputs.extract(compiler, name))?;
    if let Some(client) = inputs.client.filter(|_| !inputs.any_has_client) {
        let error = Diagnostic::error(Code::UnknownColumn, &client.span, "no input has a client column");
        compiler.report::<()>(Err(error.help(format!("that is one of {}", CLIENT_COLUMNS.join(", "))).into()));
    }

    let conditions = all(abap.ranges.iter().map(|(name, lines)| {
        let column = range_column(compiler, &input, name)?;
        ranges::condition(compiler, &column, lines)
    }));
    let conditions = compiler.report(conditions).unwrap_or_default();
    if !conditions.is_empty() {
        input.plan = input.plan.filter(compiler.step, &Expression::all(&conditions));
    }
    let rows = select.plan(compiler, &input);
    let pushed = pushdown::push(compiler, abap, &rows);
    Ok(Relation { plan: compiler.report(pushed).flatten().unwrap_or(rows.plan), fields: rows.fields })
}

/// A column's name as it stands, or else `input.column`.
fn range_column(compiler: &mut Compiler, input: &Relation, name: &Name) -> Checked<Operand> {
    match input.column(name) {
        Ok(slot) => Ok(Operand { value: Expression::column(slot), span: name.span.clone(), untyped: false }),
        Err(_) if name.contains('.') => {
            Binder::new(compiler, &input.fields).row_wise(&Text { value: name.value.clone(), span: name.span.clone() })
        }
        Err(mistakes) => Err(mistakes),
    }
}

fn for_all_entries(compiler: &mut Compiler, from: Relation, entries: Relation, clause: &ForAllEntries) -> Relation {
    let entries = entries.apart_from(&from.plan, compiler.step);
    let fields = [&from.fields[..], &entries.fields].concat();
    let on = Term::parse(&clause.on).and_then(|on| Binder::new(compiler, &fields).row_wise_term(&on)?.condition());
    let Some(on) = compiler.report(on) else { return from };
    let mut scan = from.plan.operator::<Scan>().cloned();
    let plan = match scan.as_mut().and_then(|scan| scan.extractions.last_mut()) {
        Some(extraction) => {
            let mut pairing = Pairing::default();
            on.conjuncts().iter().for_each(|part| pairing.add(part, &from.plan, &entries.plan));
            extraction.entries = Some((entries.plan.clone(), pairing));
            None
        }
        None => Some(Join::new(compiler.step, JoinKind::Semi).of(&from.plan, &entries.plan, &on)),
    };
    Relation { plan: plan.or(scan.map(|scan| scan.plan())).unwrap_or(from.plan), fields: from.fields }
}

struct Inputs<'a> {
    client: Option<&'a Text>,
    any_has_client: bool,
}

impl Inputs<'_> {
    /// An input's rows for this step, and of its client, straight from a scan where the steps before allow it.
    fn extract(&mut self, compiler: &mut Compiler, name: &Name) -> Checked<Relation> {
        let rows = compiler.find(name)?;
        let uncounted = rows.plan.inputs.first().unwrap_or(&rows.plan);
        let uncounted = uncounted.operator().map_or(uncounted, |Pushed(plan)| plan);
        if let Some(plan) = self.rescan(compiler, uncounted)? {
            return Ok(Relation { plan, ..rows });
        }
        let plan = rows.plan.count(Count::Entering(compiler.step));
        let of_client = self.of_client(compiler, rows.slots())?;
        Ok(Relation {
            plan: of_client.map_or(plan.clone(), |condition| plan.filter(compiler.step, &condition)),
            ..rows
        })
    }

    /// The same rows from a scan that this step is a part of, if only renames lie between.
    fn rescan(&mut self, compiler: &mut Compiler, plan: &Plan) -> Checked<Option<Plan>> {
        if plan.operator::<Compute>().is_some_and(Compute::only_renames) {
            return Ok(self.rescan(compiler, &plan.inputs[0])?.map(|input| plan.over(input)));
        }
        let Some(mut scan) = plan.operator::<Scan>().cloned() else { return Ok(None) };
        if let Some(client) = self.client.filter(|_| client_column(&scan.slots, |slot| slot.name()).is_none()) {
            self.add_client_column(compiler, &mut scan, client)?;
        }
        let conditions = Vec::from_iter(self.of_client(compiler, scan.slots.iter())?);
        scan.extractions.push(Extraction { step: compiler.step, conditions, entries: None });
        Ok(Some(scan.plan()))
    }

    fn of_client<'s>(
        &mut self,
        compiler: &Compiler,
        slots: impl Iterator<Item = &'s Slot>,
    ) -> Checked<Option<Expression>> {
        let Some((client, slot)) = self.client.zip(client_column(slots, |slot| slot.name())) else { return Ok(None) };
        self.any_has_client = true;
        let is_of = |key: &&Vec<Slot>| {
            key.iter().flat_map(Slot::lineage).any(|own| slot.lineage().iter().any(|it| it.source == own.source))
        };
        if let Some(key) = compiler.sources.iter().filter_map(|opened| opened.change_key.as_ref()).find(is_of)
            && !key.iter().any(|own| own.lineage() == slot.lineage())
        {
            let message =
                format!("`{}` is not in the key of the changes, so one client's would replace another's", slot.name());
            return Err(Diagnostic::error(Code::BadChanges, &client.span, message)
                .help("add it to `changes.key`")
                .into());
        }
        slot.mention(&client.span, Form::Name);
        let mut low = client.clone();
        // Read as text, the client 1 is `001`.
        if slot.ty().is_text() && low.value.parse::<u8>().is_ok() {
            low.value = format!("{:0>3}", low.value);
        }
        let line = RangeLine { sign: Default::default(), option: Default::default(), low, high: None };
        let column = Operand { value: Expression::column(slot), span: client.span.clone(), untyped: false };
        ranges::condition(compiler, &column, &[line]).map(Some)
    }

    /// Reads the files' client column too, if they have one that `schema` does not list.
    fn add_client_column(&mut self, compiler: &mut Compiler, scan: &mut Scan, client: &Text) -> Checked<()> {
        let opened = compiler.sources.iter().find(|opened| opened.step == scan.step);
        let Some(settings) = opened.and_then(|opened| opened.settings.clone()) else {
            // A check cannot tell without the files.
            let is_table = opened.is_some_and(|opened| opened.table.is_some());
            self.any_has_client |= compiler.purpose == crate::compile::Purpose::Check && !is_table;
            return Ok(());
        };
        let reopened =
            FileSource::open(SourceSettings { rest: Rest::As(Type::Text), ..settings.clone() }).and_then(|whole| {
                let found = client_column(whole.columns(), |column| &column.name);
                let with =
                    |found: &Column| [&settings.columns[..], &[Column::new(&found.name, Type::Numc(3))]].concat();
                found
                    .map(|found| FileSource::open(SourceSettings { columns: with(found), ..settings.clone() }))
                    .transpose()
            });
        let reopened = reopened.map_err(|error| {
            compiler.fail(error, Code::UnreadableSource, &client.span);
            Mistakes::reported()
        })?;
        if let Some(source) = reopened {
            let position = settings.columns.len();
            let Column { name, ty, .. } = &source.columns()[position];
            scan.slots.insert(position, Slot::of_source(&compiler.steps[scan.step.0].name, name, ty.clone(), false));
            scan.source = Arc::new(source);
        }
        Ok(())
    }
}

fn client_column<'a, T>(columns: impl IntoIterator<Item = &'a T>, name: fn(&T) -> &str) -> Option<&'a T> {
    let rank = |column: &T| CLIENT_COLUMNS.iter().position(|known| same_name(known, name(column)));
    columns.into_iter().filter(|column| rank(column).is_some()).min_by_key(|column| rank(column))
}
