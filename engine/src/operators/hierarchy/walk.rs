//! The rows of both layouts as node numbers, a unit at a time: there may be far more of them than links.

use super::graph::Graph;
use crate::operators::NONE;
use crate::plan::order::UNIT_ROWS;

/// With many levels, a unit has fewer rows.
const UNIT_CELLS: usize = 32 * UNIT_ROWS;

pub struct Rows {
    /// For each of a row's nodes, a column of numbers. A level that a path does not reach is [`NONE`].
    pub nodes: Vec<Vec<u32>>,
    pub depths: Vec<i32>,
}

pub struct Walk {
    graph: Graph,
    layout: Layout,
}

enum Layout {
    /// `reached_from` has, for each node, the last descendant that it was paired with.
    Vertical { done: usize, reached_from: Vec<u32> },
    /// `ahead` is a stack of nodes with their depths.
    Horizontal { path: Vec<u32>, ahead: Vec<(u32, usize)> },
}

impl Walk {
    pub fn new(graph: Graph, levels: Option<usize>) -> Self {
        let layout = match levels {
            None => Layout::Vertical { done: 0, reached_from: vec![NONE; graph.parents.starts.len()] },
            Some(levels) => Layout::Horizontal {
                path: vec![NONE; levels],
                ahead: graph.roots.iter().rev().map(|root| (*root, 0)).collect(),
            },
        };
        Self { graph, layout }
    }
}

impl Iterator for Walk {
    type Item = Rows;

    fn next(&mut self) -> Option<Rows> {
        let rows = match &mut self.layout {
            Layout::Vertical { done, reached_from } => pairs(&self.graph, done, reached_from),
            Layout::Horizontal { path, ahead } => paths(&self.graph, path, ahead),
        };
        (!rows.depths.is_empty()).then_some(rows)
    }
}

/// Climbs breadth first, so that each ancestor comes once, at its least distance.
fn pairs(graph: &Graph, done: &mut usize, reached_from: &mut [u32]) -> Rows {
    let (mut ancestors, mut descendants, mut depths) = (Vec::new(), Vec::new(), Vec::new());
    while ancestors.len() < UNIT_ROWS
        && let Some(&descendant) = graph.order.get(*done)
    {
        let mut next = ancestors.len();
        ancestors.push(descendant);
        depths.push(0);
        while let Some(&node) = ancestors.get(next) {
            for &parent in graph.parents.of(node) {
                if std::mem::replace(&mut reached_from[parent as usize], descendant) != descendant {
                    ancestors.push(parent);
                    depths.push(depths[next] + 1);
                }
            }
            next += 1;
        }
        descendants.resize(ancestors.len(), descendant);
        *done += 1;
    }
    Rows { nodes: vec![ancestors, descendants], depths }
}

fn paths(graph: &Graph, path: &mut [u32], ahead: &mut Vec<(u32, usize)>) -> Rows {
    let mut rows = Rows { nodes: vec![Vec::new(); 1 + path.len()], depths: Vec::new() };
    while rows.depths.len() < UNIT_ROWS.min(UNIT_CELLS / path.len())
        && let Some((node, depth)) = ahead.pop()
    {
        path[depth] = node;
        path[depth + 1..].fill(NONE);
        rows.nodes.iter_mut().zip([node].iter().chain(&*path)).for_each(|(column, node)| column.push(*node));
        rows.depths.push(depth as i32);
        ahead.extend(graph.children.of(node).iter().rev().map(|child| (*child, depth + 1)));
    }
    rows
}
