//! The last step: where the rows go, what fills each column, and how they meet the rows that are there.

pub mod automap;
mod columns;
mod file;
mod merge;
mod outlet;
mod output;
mod rehearsal;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use thalweg_connectors::Packer;
use thalweg_connectors::datastore::Destination;
use thalweg_connectors::file::{is_local, resolved};
use thalweg_dsl::flow::{self as syntax, Mode};
use thalweg_dsl::{Code, Column, Diagnostic, Text};

pub use merge::{Merge, Versions};

use crate::MappedColumn;
use crate::compile::{Checked, Compiler, both};
use crate::datastore::{Connection, Endpoint};
use crate::plan::{Relation, Slot};
use crate::run::{RejectSettings, StepId};
use columns::{Given, Layout};

#[derive(Clone)]
pub struct Loading {
    pub step: StepId,
    /// What the flow gives, in the target's names and types.
    pub rows: Relation,
    /// The columns that the target's encoder takes, and their slots in the plan of `rows`.
    pub columns: Vec<Column>,
    pub written: Vec<Slot>,
    pub place: Place,
    pub mode: Mode,
    /// For a keyed mode or a `scope`.
    pub merge: Option<Arc<Merge>>,
    /// While changes are loaded: a hidden column by which a refused row is known.
    pub tag: Option<Slot>,
    pub mapping: Vec<MappedColumn>,
    /// The input's columns that fill nothing.
    pub unused: Vec<String>,
}

impl Loading {
    /// For a target whose rows another machine can encode.
    pub fn packer(&self) -> Option<Box<dyn Packer>> {
        if let Some(Destination::Stream(target)) = &self.place.destination { target.packer() } else { None }
    }
}

#[derive(Clone)]
pub struct Place {
    /// Without secrets.
    pub shown: String,
    pub endpoint: Endpoint,
    /// `None` in a check that lacks a value.
    pub destination: Option<Destination>,
    /// The table that the load makes, to be imported after it.
    pub created: Option<(Connection, String)>,
}

pub fn plan(compiler: &mut Compiler, target: &syntax::Target) -> Checked<Loading> {
    let input = compiler.read(&target.from);
    match (&target.file, &target.datastore, &target.object) {
        (Some(path), ..) => {
            let (input, location) = both(input, compiler.output_location(path))?;
            let location = match &compiler.flow.rehearsal {
                Some(folder) => location.map(|real| rehearsal::location(folder, &real)),
                None => location,
            };
            let given = Given::bind(compiler, target, &input);
            let file = file::File { target, path, location };
            let layout = file.layout(compiler, &given)?;
            load(compiler, target, given, &layout, |compiler, written, _| file.open(compiler, &layout, written))
        }
        (None, Some(datastore), Some(object)) => {
            let find = |compiler: &mut Compiler| table::Table::find(compiler, target, datastore, object);
            let (input, table) =
                both(input, if compiler.loads_nothing() { compiler.offline(find) } else { find(compiler) })?;
            let given = Given::bind(compiler, target, &input);
            let layout = table.layout(compiler, &given)?;
            load(compiler, target, given, &layout, |compiler, written, key| {
                let place = table.open(compiler, &layout, written, key)?;
                Ok(if compiler.flow.rehearsal.is_some() { place.untouched() } else { place })
            })
        }
        _ => output::plan(compiler, target, input?),
    }
}

/// `open` gets the written columns, each with its position in the layout, and the key.
fn load(
    compiler: &mut Compiler,
    target: &syntax::Target,
    given: Given,
    layout: &Layout,
    open: impl FnOnce(&mut Compiler, &[(usize, Slot)], &[usize]) -> Checked<Place>,
) -> Checked<Loading> {
    let roles = merge::Roles::find(target, layout)?;
    let filled = given.fill(compiler, target, layout, &roles)?;
    let place = open(compiler, &filled.written, &roles.key);
    let (place, (plan, merge)) = both(place, roles.merge(compiler, target, layout, &filled))?;
    let shown = filled.written.iter().filter(|(column, _)| roles.surrogate != Some(*column));
    Ok(Loading {
        step: compiler.step,
        rows: Relation::new(plan, shown.map(|(_, slot)| slot.clone())),
        columns: filled.written.iter().map(|(column, _)| layout.columns[*column].plain()).collect(),
        written: filled.written.into_iter().map(|(_, slot)| slot).collect(),
        place,
        mode: target.mode(),
        merge: merge.map(Arc::new),
        tag: None,
        mapping: filled.mapping,
        unused: filled.unused,
    })
}

/// The locations that a run writes. Their mistakes are reported with the target.
pub fn outputs(compiler: &Compiler, flow: &syntax::Flow) -> Vec<String> {
    let files =
        flow.target.iter().flat_map(|target| &target.file).chain(flow.rejects.iter().map(|rejects| &rejects.file));
    files.filter_map(|file| compiler.location(file).ok()?).collect()
}

pub fn rejects(compiler: &Compiler, flow: &syntax::Flow, rejects: &syntax::Rejects) -> Checked<RejectSettings> {
    let shown = compiler.output_location(&rejects.file)?.unwrap_or_else(|| rejects.file.value.clone());
    let root = &compiler.flow.project.root;
    let error = |message: &str| {
        Diagnostic::error(Code::BadTarget, &rejects.file.span, message).help("name a file such as `rejects.jsonl`")
    };
    if !is_local(&shown) {
        return Err(error("rejects go to a local file").into());
    }
    let place = |location: &str| PathBuf::from(resolved(root, location));
    let place_of = |file: &Text| Some(place(&compiler.location(file).ok()??));
    let own = place(&shown);
    if flow.target.iter().filter_map(|target| place_of(target.file.as_ref()?)).any(|target| own.starts_with(target)) {
        return Err(error("rejects cannot go into the target").into());
    }
    for (_, source) in &flow.sources {
        if matches!(source, Some(syntax::Source::File(files)) if place_of(&files.file).as_ref() == Some(&own)) {
            return Err(error("rejects cannot go into a source").into());
        }
    }
    Ok(RejectSettings { path: root.join(&shown), shown, max: rejects.max })
}
