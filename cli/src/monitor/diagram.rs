//! Lays a flow out from left to right, with the rows that pass on each edge.

use std::collections::HashMap;

use askama::Template;
use thalweg_engine::history::FlowNode;

use super::show::{Count, Measure};

const NODE_WIDTH: f64 = 156.0;
const NODE_HEIGHT: f64 = 66.0;
/// Room for a count of nine digits.
const GAP_ACROSS: f64 = 92.0;
const GAP_DOWN: f64 = 22.0;
const MARGIN: f64 = 6.0;
/// With more columns than this, the diagram scrolls rather than shrinks.
const MAX_FITTED: usize = 6;

#[derive(Template)]
#[template(path = "diagram.html")]
pub struct Diagram<'a> {
    width: f64,
    height: f64,
    is_wide: bool,
    is_live: bool,
    nodes: Vec<Placed<'a>>,
    edges: Vec<Edge<'a>>,
}

struct Placed<'a> {
    node: &'a FlowNode,
    x: f64,
    y: f64,
}

struct Edge<'a> {
    from: &'a FlowNode,
    to: &'a FlowNode,
    path: String,
    /// Grows with its rows, as a river does.
    thickness: f64,
    label: String,
    label_x: f64,
    label_y: f64,
}

/// A node, or the place where an edge crosses a column on its way to a later one.
struct Spot {
    /// Counted from the target.
    column: usize,
    height: f64,
    middle: f64,
    /// The spots in the column to its left that lead to it.
    inputs: Vec<usize>,
}

impl<'a> Diagram<'a> {
    /// Each node comes after its inputs.
    pub fn new(nodes: &'a [FlowNode], is_live: bool) -> Self {
        let (mut spots, routes) = spots_and_routes(nodes);
        let columns = spots.iter().map(|spot| spot.column + 1).max().unwrap_or(1);
        stack(&mut spots, columns);
        let top = spots.iter().map(|spot| spot.middle - spot.height / 2.0).fold(0.0, f64::min);
        spots.iter_mut().for_each(|spot| spot.middle = (spot.middle - top + MARGIN).round());
        let left = |spot: &Spot| MARGIN + (columns - 1 - spot.column) as f64 * (NODE_WIDTH + GAP_ACROSS);

        let most = nodes.iter().map(|node| node.rows_out).max().unwrap_or_default().max(1);
        let edge = |route: Vec<usize>| {
            let (from, to) = (&nodes[route[0]], &nodes[route[route.len() - 1]]);
            let (start, next) = (&spots[route[0]], &spots[route[1]]);
            let mut path = format!("M{} {}", left(start) + NODE_WIDTH, start.middle);
            for pair in route.windows(2) {
                let (x, before, after) = (left(&spots[pair[1]]), spots[pair[0]].middle, spots[pair[1]].middle);
                let bend = x - GAP_ACROSS / 2.0;
                path += &format!("H{}C{bend} {before} {bend} {after} {x} {after}", x - GAP_ACROSS);
            }
            // An edge that crosses a column has room for its label there.
            let (label_x, label_y) = match route.len() {
                2 => (left(next) - GAP_ACROSS / 2.0, (start.middle + next.middle) / 2.0),
                _ => (left(next) + NODE_WIDTH / 2.0, next.middle),
            };
            let rows = from.rows_out;
            let label = if rows < 1_000_000_000 { rows.grouped() } else { rows.compact() };
            let thickness = (1.5 + 6.5 * (rows as f64 / most as f64).sqrt()).round();
            Edge { from, to, path, thickness, label, label_x, label_y }
        };
        let placed =
            |(node, spot): (&'a FlowNode, &Spot)| Placed { node, x: left(spot), y: spot.middle - NODE_HEIGHT / 2.0 };
        Self {
            width: columns as f64 * (NODE_WIDTH + GAP_ACROSS) - GAP_ACROSS + 2.0 * MARGIN,
            height: spots.iter().map(|spot| spot.middle + spot.height / 2.0).fold(0.0, f64::max) + MARGIN,
            is_wide: columns > MAX_FITTED,
            is_live,
            edges: routes.into_iter().map(edge).collect(),
            nodes: nodes.iter().zip(&spots).map(placed).collect(),
        }
    }
}

impl Edge<'_> {
    fn label_width(&self) -> f64 {
        14.0 + 6.0 * self.label.len() as f64
    }
}

/// Puts each node just left of its first reader. A route lists an edge's spots from left to right.
fn spots_and_routes(nodes: &[FlowNode]) -> (Vec<Spot>, Vec<Vec<usize>>) {
    // The first of a name counts, since the target may share that of its input.
    let places: HashMap<&str, usize> =
        nodes.iter().enumerate().rev().map(|(place, node)| (&*node.name, place)).collect();
    let inputs = |to: usize| {
        nodes[to].inputs.iter().filter_map(|name| places.get(&**name).copied()).filter(move |from| *from < to)
    };
    let mut spots: Vec<_> =
        nodes.iter().map(|_| Spot { column: 0, height: NODE_HEIGHT, middle: 0.0, inputs: Vec::new() }).collect();
    for to in (0..nodes.len()).rev() {
        inputs(to).for_each(|from| spots[from].column = spots[from].column.max(spots[to].column + 1));
    }
    let mut routes = Vec::new();
    for (from, to) in (0..nodes.len()).flat_map(|to| inputs(to).map(move |from| (from, to))) {
        let mut route = vec![from];
        for column in (spots[to].column + 1..spots[from].column).rev() {
            route.push(spots.len());
            spots.push(Spot { column, height: GAP_DOWN, middle: 0.0, inputs: Vec::new() });
        }
        route.push(to);
        route.windows(2).for_each(|pair| spots[pair[1]].inputs.push(pair[0]));
        routes.push(route);
    }
    (spots, routes)
}

/// Column by column from the target, puts each spot as level with its readers as its neighbours allow.
fn stack(spots: &mut [Spot], columns: usize) {
    let mut wishes = vec![Vec::new(); spots.len()];
    let mut members = vec![Vec::new(); columns];
    spots.iter().enumerate().for_each(|(index, spot)| members[spot.column].push(index));
    for mut column in members {
        let wish = |index: usize| wishes[index].iter().sum::<f64>() / wishes[index].len().max(1) as f64;
        column.sort_by(|a, b| wish(*a).total_cmp(&wish(*b)));
        let (mut free, mut pushed) = (f64::MIN, 0.0);
        for &index in &column {
            let spot = &mut spots[index];
            spot.middle = wish(index).max(free + spot.height / 2.0);
            free = spot.middle + spot.height / 2.0 + GAP_DOWN;
            pushed += (spot.middle - wish(index)) / column.len() as f64;
        }
        for index in column {
            let spot = &mut spots[index];
            spot.middle -= pushed;
            // A hair apart, so that inputs keep the order in which the step names them.
            for (order, input) in spot.inputs.iter().enumerate() {
                wishes[*input].push(spot.middle + order as f64 / 1000.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nodes_lie_apart_and_left_of_their_readers(reads in prop::collection::vec(prop::collection::btree_set(0..12usize, 0..4), 1..12)) {
            let node = |(index, reads): (usize, &std::collections::BTreeSet<usize>)| {
                let mut node = FlowNode::default();
                node.name = index.to_string();
                node.inputs = reads.range(..index).map(ToString::to_string).collect();
                node
            };
            let nodes: Vec<_> = reads.iter().enumerate().map(node).collect();
            let diagram = Diagram::new(&nodes, false);
            prop_assert_eq!(diagram.edges.len(), nodes.iter().map(|node| node.inputs.len()).sum::<usize>());
            for (index, a) in diagram.nodes.iter().enumerate() {
                prop_assert!(a.x >= 0.0 && a.y >= 0.0 && a.x + NODE_WIDTH <= diagram.width && a.y + NODE_HEIGHT <= diagram.height);
                for b in &diagram.nodes[..index] {
                    prop_assert!(a.x != b.x || (a.y - b.y).abs() > NODE_HEIGHT);
                    prop_assert!(!a.node.inputs.contains(&b.node.name) || b.x + NODE_WIDTH < a.x);
                }
            }
        }
    }
}
