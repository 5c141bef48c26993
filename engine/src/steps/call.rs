//! The operations of a web service: the `call` step, and a source.

use std::sync::Arc;

use thalweg_connectors::Source;
use thalweg_connectors::datastore::ObjectColumn;
use thalweg_connectors::datastore::rest::{Operation, Pages, Selection};
use thalweg_connectors::datastore::web::Client;
use thalweg_dsl::flow::{self as syntax, Unmapped};
use thalweg_dsl::{Code, Diagnostic, Name, Spanned, Type, same_name};

use super::columns::Names;
use super::target::automap;
use crate::bind::Binder;
use crate::compile::{Checked, Compiler, Unopened, Wanted, all, both};
use crate::datastore::Found;
use crate::expression::Expression;
use crate::operators::call::Call;
use crate::plan::{Field, Relation, Slot};

const READS_AT_ONCE: usize = 8;

pub fn plan(compiler: &mut Compiler, call: &syntax::Call) -> Checked<Relation> {
    let input = compiler.read(&call.from);
    let connection = compiler.connection(&call.datastore);
    let found = connection.and_then(|connection| compiler.object(&connection, Wanted::Object(&call.object)));
    let (input, found) = both(input, found)?;
    let operation = Operation::of(&found.object).ok_or_else(|| {
        let message = format!("{} is no operation of a web service", found.connection.shown(&found.object.name));
        Diagnostic::error(Code::UnknownObject, &found.span, message).help("`call` needs a datastore of the type `rest`")
    })?;
    if !found.drift.broken.is_empty() {
        let changes: Vec<String> = found.drift.broken.iter().map(|(_, change)| change.clone()).collect();
        return Err(found.connection.drifted(&found.object.name, &changes, &found.span).into());
    }

    let mut binder = Binder::new(compiler, &input.fields);
    let mapped = call.map.iter().map(|(name, value)| both(position(&operation, name), binder.text(value)));
    let mut mapped = all(mapped)?;
    let plan = binder.prepare(&input.plan);
    let inputs: Vec<Slot> = input.slots().cloned().collect();
    let (mut request, mut computed) = (Vec::new(), Vec::new());
    all(operation.request.iter().enumerate().map(|(at, column)| {
        let chosen = mapped.iter().position(|(mapped, _)| *mapped == at).map(|found| mapped.swap_remove(found).1);
        // A column that happens to be named `status` or `limit` must not narrow the reply.
        let by_name = if is_optional_parameter(column) { &[] } else { &inputs[..] };
        let spanned = Spanned { value: column.clone(), span: found.span.clone() };
        let Some(value) = automap::fill(&spanned, chosen, by_name, Unmapped::Refuse)?.0 else { return Ok(()) };
        let slot = value.as_column().cloned().unwrap_or_else(|| value.slot(&column.name));
        computed.extend(value.as_column().is_none().then(|| (slot.clone(), value)));
        request.push((at, slot));
        Ok(())
    }))?;

    // A reply repeats the key that its path was given.
    let is_echo = |name: &str| {
        let is_key = |at: &usize| Operation::place_of(&operation.request[*at]) == Some("path");
        let echoed = |(at, slot): &(usize, Slot)| is_key(at) && same_name(slot.name(), name);
        let is_mapped = call.map.iter().any(|(mapped, _)| same_name(mapped, name));
        !is_mapped && request.iter().any(echoed) && inputs.iter().any(|slot| same_name(slot.name(), name))
    };
    let (mut names, mut reply) = (Names::beside(&inputs), Vec::new());
    all(operation.reply().into_iter().map(|column| {
        let name = format!("{}{}", call.prefix, column.name);
        if !is_echo(&name) {
            names.claim(&name, &found.span, "tell the reply's columns apart, as with `prefix: reply_`")?;
            let slot = Slot::derived(&name, column.ty.clone(), request.iter().map(|(_, slot)| slot));
            reply.push((slot.traced(&compiler.steps[compiler.step.0].name, compiler.trace.as_ref()), column));
        }
        Ok(())
    }))?;
    let fields = input.fields.into_iter().chain(reply.iter().map(|(slot, _)| Field::new(slot.clone()))).collect();
    let changes = !operation.is_get() && !call.read_only;
    let concurrency = call.concurrency.unwrap_or(if changes { 1 } else { READS_AT_ONCE });
    let call = Call { step: compiler.step, client: client(&found), operation, request, reply, changes, concurrency };
    Ok(Relation { plan: plan.compute(compiler.step, computed).call(call), fields })
}

/// An operation's rows, or `None` for another kind of object.
pub fn source(compiler: &Compiler, found: &Found, read: &syntax::ObjectSource) -> Checked<Option<Arc<dyn Source>>> {
    let shown = found.connection.shown(&found.object.name);
    let mistake = |cause: &str| Diagnostic::error(Code::UnreadableSource, &found.span, format!("{shown}: {cause}"));
    let Some(operation) = Operation::of(&found.object) else {
        let help = "`parameters`, `items` and `paging` are for a datastore of the type `rest`";
        return match read.parameters.is_empty() && read.items.is_none() && read.paging.is_none() {
            true => Ok(None),
            false => Err(mistake("it is no operation of a web service").help(help).into()),
        };
    };
    let selection = Selection::new(&operation, read.items.as_deref(), read.paging.as_ref())
        .map_err(|(cause, fix)| mistake(&cause).help(fix))?;
    let mut parameters = all(read.parameters.iter().map(|(name, text)| {
        let at = position(&operation, name)?;
        if selection.parameter().is_some_and(|paged| same_name(paged, name)) {
            let paged = Diagnostic::error(Code::BadValue, &name.span, format!("the paging sets `{}`", name.value));
            return Err(paged.help("remove it, or read one page with `paging: none`").into());
        }
        let ty = &operation.request[at].ty;
        let value = compiler.value_or_variable(text, if let Type::List(item) = ty { item } else { ty })?;
        Ok((at, Expression::as_constant(&value).cloned().ok_or_else(|| mistake("a parameter must be a constant"))?))
    }))?;
    parameters.sort_by_key(|(at, _)| *at);
    let is_given = |at: &usize| parameters.iter().any(|(given, _)| given == at);
    let required = operation.request.iter().enumerate().filter(|(at, column)| column.not_null && !is_given(at));
    all(required.filter(|(_, column)| selection.parameter() != Some(&column.name)).map(|(_, column)| {
        let help = format!("add `parameters: {{{}: VALUE}}`", column.name);
        Err::<(), _>(mistake(&format!("it needs the parameter `{}`", column.name)).help(help).into())
    }))?;
    Ok(Some(match client(found) {
        Some(client) => Arc::new(Pages::new(&client, operation, selection, parameters)),
        None => Arc::new(Unopened(selection.columns)),
    }))
}

/// `None` in a check that lacks a value.
fn client(found: &Found) -> Option<Client> {
    found.connection.store.as_ref()?.web_client().cloned()
}

fn is_optional_parameter(column: &ObjectColumn) -> bool {
    Operation::place_of(column).is_some() && !column.not_null
}

fn position(operation: &Operation, name: &Name) -> Checked<usize> {
    let names = || operation.request.iter().map(|column| column.name.as_str());
    names().position(|known| same_name(known, name)).ok_or_else(|| {
        let message = format!("the operation takes no `{}`", name.value);
        Diagnostic::error(Code::UnknownColumn, &name.span, message).suggest(name, names()).into()
    })
}
