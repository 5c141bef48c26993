//! Flattens links from children to their parents. Nodes come depth first, siblings in source order.

mod graph;
mod walk;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::TryStreamExt;
use thalweg_connectors::Refusal;
use thalweg_connectors::value::text_at;

use super::NONE;
use super::groups::Groups;
use super::join::matcher::{indices, pick};
use super::pile::Pile;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, BATCH_ROWS, pieces};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};
use crate::{Error, Result};
use graph::{Flaw, Graph};
use walk::{Rows, Walk};

/// How many nodes of a path an error shows at each end.
const SHOWN_NODES: usize = 10;

#[derive(Debug, Clone)]
pub struct Flatten {
    pub step: StepId,
    pub parent: Slot,
    pub child: Slot,
    /// Set for the horizontal layout.
    pub levels: Option<usize>,
    pub outputs: Vec<(Slot, Fact)>,
}

/// `node` counts the nodes of a row: the ancestor and the descendant, or the node itself and then each level's.
#[derive(Debug, Clone)]
pub enum Fact {
    Name { node: usize },
    Attribute { node: usize, column: Slot },
    IsRoot { node: usize },
    IsLeaf { node: usize },
    Depth,
}

impl Plan {
    pub fn flatten(&self, flatten: Flatten) -> Plan {
        let slots = flatten.outputs.iter().map(|(slot, _)| slot.clone()).collect();
        Plan::new(flatten, vec![self.clone()], slots, self.rows)
    }
}

impl Operator for Flatten {
    fn reads(&self, wanted: &Slots) -> Slots {
        let attributes = self.outputs.iter().filter_map(|(slot, fact)| match fact {
            Fact::Attribute { column, .. } if wanted.contains(slot) => Some(column),
            _ => None,
        });
        attributes.chain([&self.parent, &self.child]).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let outputs = self.outputs.iter().filter(|(slot, _)| demand.slots.contains(slot)).cloned().collect();
        let (flatten, read, run) = (Self { outputs, ..self.clone() }, self.reads(&demand.slots), run.clone());
        let schema = plan::schema(flatten.outputs.iter().map(|(slot, _)| slot));
        Ok(order::after_all("Hierarchy", &inputs[0], schema.clone(), move |input, _| {
            let (flatten, read, schema, run) = (flatten.clone(), read.clone(), schema.clone(), run.clone());
            async move {
                let memory = run.memory.claim(&format!("the nodes of `{}`", run.name(flatten.step)));
                let links = flatten.links(&input, &read, &run, &memory).await?;
                let (nodes, graph) = Nodes::new(flatten, links, schema, &run, memory)?;
                let nodes = Arc::new(nodes);
                Ok(Walk::new(graph, nodes.flatten.levels).map(move |rows| {
                    let nodes = nodes.clone();
                    pieces(0..rows.depths.len(), BATCH_ROWS).map(move |piece| nodes.batch(&rows, piece))
                }))
            }
        }))
    }
}

impl Flatten {
    async fn links(&self, input: &Exec, read: &Slots, run: &Run, memory: &MemoryReservation) -> Result<RecordBatch> {
        let (mut pile, child) = (Pile::new(read, &input.schema(), u64::MAX)?, self.child.position(&input.schema())?);
        let mut batches = order::batches(input, &run.context);
        while let Some(batch) = batches.try_next().await? {
            let nameless = (0..batch.num_rows()).filter(|row| batch.column(child).is_null(*row)).map(|row| Refusal {
                row,
                column: Some(child),
                value: None,
                reason: "it names no child".to_owned(),
                place: None,
            });
            pile.push(&run.refuse_values(self.step, &batch, nameless.collect())?, memory)?;
        }
        pile.whole()
    }
}

/// What is known of each node, by its number.
struct Nodes {
    flatten: Flatten,
    schema: SchemaRef,
    names: ArrayRef,
    roots: ArrayRef,
    leaves: ArrayRef,
    links: RecordBatch,
    /// The first link in which it is the child, or [`NONE`].
    described_by: Vec<u32>,
    _memory: MemoryReservation,
}

impl Nodes {
    fn new(
        flatten: Flatten,
        links: RecordBatch,
        schema: SchemaRef,
        run: &Run,
        memory: MemoryReservation,
    ) -> Result<(Self, Graph)> {
        let [child, parent] = [&flatten.child, &flatten.parent].map(|end| end.position(links.schema_ref()));
        let (child, parent) = (child?, parent?);
        let mut groups = Groups::new(std::slice::from_ref(&flatten.child), &memory);
        let [mut children, mut parents] = [Vec::new(), Vec::new()];
        for (column, numbers) in [(child, &mut children), (parent, &mut parents)] {
            for rows in pieces(0..links.num_rows(), BATCH_ROWS) {
                groups.number(&[links.column(column).slice(rows.start, rows.len())], rows.len(), numbers)?;
            }
        }
        let names = groups.keys(&memory)?.swap_remove(0);
        let failed = |cause| Error::Failed { what: format!("cannot flatten `{}`", run.name(flatten.step)), cause };

        let mut described_by = vec![NONE; names.len()];
        children.iter().enumerate().rev().for_each(|(link, node)| described_by[*node as usize] = link as u32);
        for column in (0..links.num_columns()).filter(|column| ![child, parent].contains(column)) {
            let compare = make_comparator(links.column(column), links.column(column), SortOptions::default())?;
            let differs = |(link, node): &(usize, &u32)| compare(*link, described_by[**node as usize] as usize).is_ne();
            if let Some((_, node)) = children.iter().enumerate().find(differs) {
                let attribute = Slot::name_in(links.schema_ref().field(column).name()).unwrap_or_default();
                return Err(failed(format!("the rows of `{}` differ in `{attribute}`", path(&names, &[*node]))));
            }
        }
        let graph =
            Graph::new(&names, &parents, &children, flatten.levels).map_err(|flaw| failed(explain(flaw, &names)))?;
        memory.try_grow(graph.bytes() + size_of_val(&described_by[..]))?;
        let flags = |lists: &super::groups::Lists| -> ArrayRef {
            Arc::new(BooleanArray::from(lists.starts.windows(2).map(|ends| ends[0] == ends[1]).collect::<Vec<_>>()))
        };
        let (roots, leaves) = (flags(&graph.parents), flags(&graph.children));
        Ok((Self { flatten, schema, names, roots, leaves, links, described_by, _memory: memory }, graph))
    }

    fn batch(&self, rows: &Rows, piece: std::ops::Range<usize>) -> Result<RecordBatch> {
        let nodes = |node: &usize| &rows.nodes[*node][piece.clone()];
        let column = |(_, fact): &(Slot, Fact)| match fact {
            Fact::Name { node } => pick(&self.names, &indices(nodes(node))),
            Fact::IsRoot { node } => pick(&self.roots, &indices(nodes(node))),
            Fact::IsLeaf { node } => pick(&self.leaves, &indices(nodes(node))),
            Fact::Depth => Ok(Arc::new(Int32Array::from(rows.depths[piece.clone()].to_vec())) as ArrayRef),
            Fact::Attribute { node, column } => {
                let link = |node: &u32| self.described_by.get(*node as usize).copied().unwrap_or(NONE);
                let values = self.links.column(column.position(self.links.schema_ref())?);
                pick(values, &indices(&nodes(node).iter().map(link).collect::<Vec<_>>()))
            }
        };
        lanes::batch(&self.schema, self.flatten.outputs.iter().map(column).collect::<Result<_>>()?, piece.len())
    }
}

fn explain(flaw: Flaw, names: &ArrayRef) -> String {
    match flaw {
        Flaw::Cycle(nodes) if nodes.len() == 2 => format!(
            "it has a cycle: {}; if a root is its own parent here, write `parent: nullif(PARENT, CHILD)`",
            path(names, &nodes)
        ),
        Flaw::Cycle(nodes) => format!("it has a cycle: {}", path(names, &nodes)),
        Flaw::TooDeep(nodes) => format!("it needs `levels: {}`, for {}", nodes.len(), path(names, &nodes)),
    }
}

fn path(names: &ArrayRef, nodes: &[u32]) -> String {
    if nodes.len() > 2 * SHOWN_NODES + 1 {
        let (start, end) = (&nodes[..SHOWN_NODES], &nodes[nodes.len() - SHOWN_NODES..]);
        return format!("{} > ({} more) > {}", path(names, start), nodes.len() - 2 * SHOWN_NODES, path(names, end));
    }
    nodes.iter().filter_map(|node| text_at(names, *node as usize)).collect::<Vec<_>>().join(" > ")
}
