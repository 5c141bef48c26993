//! `thalweg explain`

use std::path::PathBuf;

use thalweg_engine::{Explanation, Filling, MappedColumn, Placement, Runnable, RunsOn, SourceExplanation, printable};

use crate::arguments::{OnCluster, Variables};
use crate::error::Result;
use crate::table::{Column, table};
use crate::terminal::{self, BOLD, DIM};

#[derive(Debug, clap::Args)]
pub struct Explain {
    /// The flow's or the task's file
    file: PathBuf,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    cluster: OnCluster,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Draw it as a Mermaid flowchart
    #[arg(long, conflicts_with = "json")]
    mermaid: bool,
}

impl Explain {
    pub fn execute(self) -> Result {
        let options = self.cluster.spread(self.variables.options());
        let explanation = match Runnable::open(&self.file)? {
            Runnable::Flow(flow) => flow.project().callers_variables(&flow).explain(&options)?,
            Runnable::Task(task) if self.json => return terminal::json(&task.explain(&options)?),
            Runnable::Task(task) if self.mermaid => return terminal::data(&task.explain(&options)?.mermaid()),
            Runnable::Task(task) => return terminal::show(crate::task::outline(&task.explain(&options)?)),
        };
        if self.json {
            terminal::json(&explanation)
        } else if self.mermaid {
            terminal::data(&explanation.mermaid())
        } else {
            let sources = explanation.sources.iter().map(source);
            let steps = [steps(&explanation)].into_iter().chain(explanation.cluster.as_deref().map(placements));
            terminal::show(sources.chain(steps).chain([target(&explanation)]).collect::<Vec<_>>().join("\n\n"))
        }
    }
}

fn source(source: &SourceExplanation) -> String {
    let columns = if source.columns.is_empty() { "none".to_owned() } else { source.columns.join(", ") };
    let mut lines = vec![format!("{BOLD}Source {}{BOLD:#}", printable(&source.name))];
    lines.extend([detail("reads", &source.location), detail("columns", &columns)]);
    lines.extend(source.changes.iter().map(|by| detail("changes", &format!("by {by}"))));
    lines.extend(source.conditions.iter().map(|condition| detail("where", condition)));
    lines.extend(source.statement.iter().map(|statement| detail("asks", statement)));
    lines.join("\n")
}

fn steps(Explanation { steps, .. }: &Explanation) -> String {
    table([
        Column::new("step", steps.iter().map(|step| &step.name)),
        Column::new("kind", steps.iter().map(|step| step.kind)),
        Column::new("reads", steps.iter().map(|step| step.inputs.join(", "))),
    ])
}

fn placements(placements: &[Placement]) -> String {
    let place = |placement: &Placement| match placement.runs_on {
        RunsOn::Executors => "executors",
        RunsOn::Both => "executors, then client",
        RunsOn::Client => "client",
    };
    table([
        Column::new("on a cluster", placements.iter().map(|placement| &placement.name)),
        Column::new("runs on", placements.iter().map(place)),
        Column::new("note", placements.iter().map(|placement| placement.detail.as_deref().unwrap_or_default())),
    ])
}

fn target(Explanation { target, mode, key, scope, columns, unused, .. }: &Explanation) -> String {
    let mut lines = vec![format!("{BOLD}Target {}{BOLD:#}", printable(target)), detail("mode", mode)];
    if !key.is_empty() {
        lines.push(detail("key", &key.join(", ")));
    }
    lines.extend(scope.iter().map(|scope| detail("scope", scope)));
    if !unused.is_empty() {
        lines.push(detail("unused", &unused.join(", ")));
    }
    let column = |name, cell: fn(&MappedColumn) -> String| Column::new(name, columns.iter().map(cell));
    let automap = table([
        column("column", |column| column.name.clone()),
        column("type", |column| column.ty.clone()),
        column("from", |column| {
            let otherwise = if column.filling == Filling::Nothing { "NULL" } else { "" };
            column.input.as_deref().unwrap_or(otherwise).split_whitespace().collect::<Vec<_>>().join(" ")
        }),
        column("by", |column| rule(column.filling).to_owned()),
        column("conversion", conversion),
        column("lineage", lineage),
    ]);
    format!("{}\n\n{automap}", lines.join("\n"))
}

pub fn rule(filling: Filling) -> &'static str {
    match filling {
        Filling::Map => "map",
        Filling::Name => "name",
        Filling::LooseName => "similar name",
        Filling::Default => "datastore",
        Filling::Mode => "mode",
        Filling::Nothing => "unmapped",
    }
}

pub fn lineage(column: &MappedColumn) -> String {
    let origins = column.lineage.iter().map(|origin| format!("{}.{}", origin.source, origin.column));
    origins.collect::<Vec<_>>().join(", ")
}

pub fn conversion(column: &MappedColumn) -> String {
    match (column.input_type.as_ref().filter(|ty| **ty != column.ty), column.checked) {
        (Some(ty), true) => format!("from {ty}, checked"),
        (Some(ty), false) => format!("from {ty}"),
        (None, true) => "checked".to_owned(),
        (None, false) => String::new(),
    }
}

fn detail(label: &str, text: &str) -> String {
    format!("  {DIM}{label:<8}{DIM:#} {}", printable(text))
}
