//! The links between numbered nodes. Nothing here recurses, so a tree may be of any depth.

use arrow::array::Array;

use crate::operators::NONE;
use crate::operators::groups::Lists;

pub struct Graph {
    pub parents: Lists,
    pub children: Lists,
    /// In the order of the first link that names each.
    pub roots: Vec<u32>,
    /// Each node once, depth first.
    pub order: Vec<u32>,
}

/// Each with its nodes, from parent to child.
pub enum Flaw {
    Cycle(Vec<u32>),
    TooDeep(Vec<u32>),
}

impl Graph {
    /// `parents` and `children` are the ends of each link. A node without a name stands for no parent.
    pub fn new(names: &dyn Array, parents: &[u32], children: &[u32], levels: Option<usize>) -> Result<Self, Flaw> {
        let (nodes, nulls) = (names.len(), names.nulls());
        let is_node = |node: u32| nulls.is_none_or(|nulls| nulls.is_valid(node as usize));
        let links = parents.iter().copied().zip(children.iter().copied());
        let real = links.clone().filter(|(parent, _)| is_node(*parent));
        let (children, parents) =
            (once_each(Lists::new(nodes, real.clone())), Lists::new(nodes, real.map(|(a, b)| (b, a))));
        let mut listed = vec![false; nodes];
        let is_new_root =
            |node: &u32| parents.of(*node).is_empty() && !std::mem::replace(&mut listed[*node as usize], true);
        let roots =
            links.map(|(parent, child)| if is_node(parent) { parent } else { child }).filter(is_new_root).collect();
        let mut graph = Self { parents, children, roots, order: Vec::with_capacity(nodes) };

        // A cycle that no root leads to is found from one of its own nodes.
        let mut heights = vec![0; nodes];
        let starts: Vec<u32> = graph.roots.clone();
        for start in starts.into_iter().chain((0..nodes as u32).filter(|node| is_node(*node))) {
            graph.descend(start, &mut heights)?;
        }
        let highest = |nodes: &[u32]| nodes.iter().rev().copied().max_by_key(|node| heights[*node as usize]);
        match highest(&graph.roots)
            .filter(|root| levels.is_some_and(|levels| heights[*root as usize] as usize > levels))
        {
            Some(root) => Err(Flaw::TooDeep(
                std::iter::successors(Some(root), |node| highest(graph.children.of(*node))).collect(),
            )),
            None => Ok(graph),
        }
    }

    /// Orders the nodes from `start` down. A height counts the levels from a node down: it is 0 until the node is met,
    /// and [`NONE`] while the path runs through it.
    fn descend(&mut self, start: u32, heights: &mut [u32]) -> Result<(), Flaw> {
        let (mut path, mut next) = (Vec::new(), Some(start));
        loop {
            match next.map(|node| (node, heights[node as usize])) {
                Some((node, 0)) => {
                    heights[node as usize] = NONE;
                    self.order.push(node);
                    path.push((node, self.children.of(node).iter()));
                }
                Some((node, NONE)) => {
                    let cycle = path.iter().map(|(node, _)| *node).skip_while(|other| *other != node);
                    return Err(Flaw::Cycle(cycle.chain([node]).collect()));
                }
                Some(_) => {}
                None => {
                    if let Some((node, _)) = path.pop() {
                        let below = self.children.of(node).iter().map(|child| heights[*child as usize]).max();
                        heights[node as usize] = below.unwrap_or(0) + 1;
                    }
                }
            }
            let Some((_, children)) = path.last_mut() else { return Ok(()) };
            next = children.next().copied();
        }
    }

    pub fn bytes(&self) -> usize {
        self.parents.bytes() + self.children.bytes() + size_of_val(&self.roots[..]) + size_of_val(&self.order[..])
    }
}

/// The same lists without repeated members: a link that is given twice is one link.
fn once_each(lists: Lists) -> Lists {
    let count = lists.starts.len() - 1;
    let (mut last_in, mut unique) = (vec![NONE; count], Lists { starts: vec![0], members: Vec::new() });
    for list in 0..count as u32 {
        let is_new = |member: &&u32| std::mem::replace(&mut last_in[**member as usize], list) != list;
        unique.members.extend(lists.of(list).iter().filter(is_new));
        unique.starts.push(unique.members.len() as u32);
    }
    unique
}
