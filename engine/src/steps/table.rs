//! Sources in a datastore.

use std::sync::Arc;

use thalweg_connectors::Error;
use thalweg_dsl::flow::ObjectSource;
use thalweg_dsl::{Code, Diagnostic, Name};

use super::target::Loading;
use crate::compile::{Checked, Compiler, Opened, Unopened, Wanted};
use crate::operators::scan::Scan;

pub fn open(compiler: &mut Compiler, datastore: &Name, wanted: Wanted, read: Option<&ObjectSource>) -> Checked<Opened> {
    let connection = compiler.connection(datastore)?;
    let found = compiler.object(&connection, wanted)?;
    let operation = read.map_or(Ok(None), |read| super::call::source(compiler, &found, read))?;
    let source = match (operation, &connection.planner) {
        (Some(operation), _) => operation,
        (None, Some(store)) => compiler.ask(store.source(&found.object), Code::UnreadableSource, &found.span)?,
        (None, None) => Arc::new(Unopened(found.object.plain_columns())),
    };
    let shown = match wanted {
        Wanted::Object(_) => connection.shown(&found.object.name),
        Wanted::Query(_) => format!("a query in {}", connection.name.value),
    };
    Ok(Opened { table: Some(found), ..Opened::new(compiler.step, shown, source) })
}

/// Stops a run that uses a column which is gone or has another type, or that asks less than a service demands.
pub fn check_drift(compiler: &mut Compiler, load: &Loading) {
    let demands = load.rows.plan.demands(load.written.iter().cloned().collect());
    let mut diagnostics = Vec::new();
    for (opened, found) in compiler.sources.iter().filter_map(|opened| Some((opened, opened.table.as_ref()?))) {
        // What an `abap` step uses in the datastore does not show in the plan.
        let is_pushed = compiler.steps.iter().any(|step| step.kind == "abap" && step.inputs.contains(&opened.step));
        let is_used = |name: &str| {
            demands.iter().any(|(plan, demand)| {
                let scan = plan.operator::<Scan>().filter(|scan| scan.step == opened.step);
                scan.is_some() && demand.slots.iter().any(|slot| slot.name() == name)
            })
        };
        let scans = demands.iter().filter_map(|(plan, _)| plan.operator::<Scan>());
        if let Some(Err(Error::Mismatch { file, cause, fix })) =
            scans.filter(|scan| scan.step == opened.step).map(|scan| scan.source.check()).find(Result::is_err)
            && !compiler.diagnostics.iter().any(|mistake| mistake.code == Code::NotInSource)
        {
            diagnostics
                .push(Diagnostic::error(Code::UnreadableSource, &found.span, format!("{file}: {cause}")).help(fix));
        }
        let used = found.drift.broken.iter().filter(|(name, _)| is_pushed || is_used(name));
        let changes: Vec<String> = used.map(|(_, change)| change.clone()).collect();
        diagnostics.extend(match changes.is_empty() {
            true => found.drift.note(&found.connection, &found.object.name, &found.span),
            false => Some(found.connection.drifted(&found.object.name, &changes, &found.span)),
        });
    }
    compiler.diagnostics.extend(diagnostics);
}
