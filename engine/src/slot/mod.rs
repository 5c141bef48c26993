//! Columns, as a plan knows them.

pub mod trace;

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::datatypes::{Field, Schema, SchemaRef};
use thalweg_connectors::types::to_arrow;
use thalweg_dsl::{Span, Type, same_name};

use self::trace::{Choice, Form, Note, Seen, Trace};
use crate::{Result, SourceColumn};

const HIDDEN: &str = "\0";

/// A column with an identity of its own, so that no two are confused, whatever their names.
#[derive(Clone)]
pub struct Slot(Arc<Identity>);

pub type Slots = BTreeSet<Slot>;

struct Identity {
    number: u64,
    name: String,
    ty: Type,
    lineage: BTreeSet<SourceColumn>,
    broken: bool,
    /// Its text stands for numbers, so it must not be compared.
    spells_numbers: bool,
    trace: Option<Arc<Trace>>,
    /// As in [`Seen`], while it is traced.
    namesake: Option<SourceColumn>,
}

impl Identity {
    fn new(name: &str, ty: Type, lineage: BTreeSet<SourceColumn>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            number: NEXT.fetch_add(1, Relaxed),
            name: name.to_owned(),
            ty,
            lineage,
            broken: false,
            spells_numbers: false,
            trace: None,
            namesake: None,
        }
    }
}

impl Slot {
    pub fn of_source(source: &str, name: &str, ty: Type, spells_numbers: bool) -> Self {
        let lineage = [SourceColumn { source: source.to_owned(), column: name.to_owned() }].into();
        Self(Arc::new(Identity { spells_numbers, ..Identity::new(name, ty, lineage) }))
    }

    /// A column whose values are made from those of `inputs`.
    pub fn derived<'a>(name: &str, ty: Type, inputs: impl IntoIterator<Item = &'a Slot>) -> Self {
        let inputs = Vec::from_iter(inputs);
        let lineage = inputs.iter().flat_map(|input| input.lineage()).cloned().collect();
        let spells_numbers = ty.is_text() && !inputs.is_empty() && inputs.iter().all(|input| input.spells_numbers());
        let trace = inputs.iter().find_map(|input| input.0.trace.clone());
        let namesake =
            inputs.iter().find_map(|input| input.0.namesake.clone().filter(|_| same_name(input.name(), name)));
        Self(Arc::new(Identity { spells_numbers, trace, namesake, ..Identity::new(name, ty, lineage) }))
    }

    /// A new column as one of `source` that is traced, if there is a trace.
    pub fn traced(self, source: &str, trace: Option<&Arc<Trace>>) -> Self {
        let Some(trace) = trace else { return self };
        let own =
            SourceColumn { source: source.to_owned(), column: trace.name_in_flow(source, self.name()).to_owned() };
        let inherited = self.lineage().iter().filter(|_| self.0.trace.is_some());
        let identity = Identity::new(&own.column, self.ty().clone(), inherited.chain([&own]).cloned().collect());
        let spells_numbers = self.spells_numbers();
        Self(Arc::new(Identity { spells_numbers, trace: Some(trace.clone()), namesake: Some(own), ..identity }))
    }

    /// The same values under a name that the flow gives them, whatever the source calls them.
    pub fn named_here(self) -> Self {
        let Identity { name, ty, lineage, spells_numbers, trace, namesake: Some(_), .. } = &*self.0 else {
            return self;
        };
        let identity = Identity::new(name, ty.clone(), lineage.clone());
        Self(Arc::new(Identity { spells_numbers: *spells_numbers, trace: trace.clone(), ..identity }))
    }

    pub fn seen(&self) -> Seen {
        let Identity { name, ty, lineage, namesake, .. } = &*self.0;
        Seen { name: name.clone(), ty: ty.clone(), lineage: lineage.clone(), namesake: namesake.clone() }
    }

    pub fn note(&self, note: impl FnOnce(Seen) -> Note) {
        if let Some(trace) = &self.0.trace {
            trace.note(note(self.seen()));
        }
    }

    /// Notes a use of its name that is no choice among an input's columns.
    pub fn mention(&self, span: &Span, form: Form) {
        self.note(|column| Note::Mention { column, span: span.clone(), form, choice: Choice::default() });
    }

    /// A column that no user sees.
    pub fn hidden(ty: Type) -> Self {
        Self::derived(HIDDEN, ty, [])
    }

    pub fn is_hidden(&self) -> bool {
        self.name() == HIDDEN
    }

    /// Stands for a column whose mistake was reported, so that its uses are not reported as well.
    pub fn broken(name: &str) -> Self {
        Self(Arc::new(Identity { broken: true, ..Identity::new(name, Type::Text, BTreeSet::new()) }))
    }

    pub fn spells_numbers(&self) -> bool {
        self.0.spells_numbers
    }

    pub fn is_broken(&self) -> bool {
        self.0.broken
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    pub fn lineage(&self) -> &BTreeSet<SourceColumn> {
        &self.0.lineage
    }

    /// Its name in batches.
    pub fn key(&self) -> String {
        format!("{}#{}", self.0.name, self.0.number)
    }

    /// The user's name for a batch's column, or `None` for one that is not a slot.
    pub fn name_in(key: &str) -> Option<&str> {
        key.rsplit_once('#').map(|(name, _)| name).filter(|name| *name != HIDDEN)
    }

    pub fn position(&self, schema: &Schema) -> Result<usize> {
        Ok(schema.index_of(&self.key())?)
    }

    pub fn positions<'a>(slots: impl IntoIterator<Item = &'a Slot>, schema: &Schema) -> Result<Vec<usize>> {
        slots.into_iter().map(|slot| slot.position(schema)).collect()
    }
}

pub fn schema<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> SchemaRef {
    extended(&Schema::empty(), slots)
}

pub fn extended<'a>(schema: &Schema, slots: impl IntoIterator<Item = &'a Slot>) -> SchemaRef {
    let added = slots.into_iter().map(|slot| Arc::new(Field::new(slot.key(), to_arrow(slot.ty()), true)));
    Arc::new(Schema::new(schema.fields().iter().cloned().chain(added).collect::<Vec<_>>()))
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key())
    }
}

impl PartialEq for Slot {
    fn eq(&self, other: &Self) -> bool {
        self.0.number == other.0.number
    }
}

impl Eq for Slot {}

impl PartialOrd for Slot {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Slot {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.number.cmp(&other.0.number)
    }
}
