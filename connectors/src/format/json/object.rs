//! Deals the values of objects to their fields.
//!
//! Objects mostly have their keys in the order of the one before. So what lies between two values, such as
//! `, "name": `, is remembered with what came after it, and one comparison usually finds the next field.

use std::sync::Arc;

use foldhash::HashMap;
use thalweg_dsl::{Type, fold};

use super::leaf::Respell;
use super::node::{Built, Finishing, Node, Wider};
use super::scanner::{Flaw, Kind, Scanner};
use super::shape::Fields;
use crate::format::Scan;
use crate::format::text::Cell;
use crate::limits::COLUMNS;
use crate::value::Typing;

/// What becomes of a key that no field has.
#[derive(Clone)]
pub enum Unknown {
    Skipped,
    /// It widens the type.
    Late,
    /// In a row, the source says.
    AsIn(Arc<Scan>),
}

#[derive(Debug, Clone, Copy)]
enum Target {
    Field(usize),
    /// The field's name differs in letter case.
    Alike(usize),
    Skipped,
    Late,
}

/// All from the end of a value, or the opening brace, to the start of the next value.
#[derive(Clone)]
struct Link {
    /// The first bytes of `text`, and ones for as many as it has.
    head: [u64; 4],
    mask: [u64; 4],
    text: Box<[u8]>,
    target: Target,
    /// The link that followed last time.
    next: usize,
}

impl Link {
    const HEAD: usize = 32;

    fn new(text: &[u8], target: Target) -> Self {
        let (mut head, mut mask) = ([0; Self::HEAD], [0; Self::HEAD]);
        let len = text.len().min(Self::HEAD);
        head[..len].copy_from_slice(&text[..len]);
        mask[..len].fill(0xff);
        Self { head: words(&head), mask: words(&mask), text: text.into(), target, next: START }
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk().map(words) {
            Some(found) if self.text.len() <= Self::HEAD => {
                (0..4).fold(0, |differs, at| differs | (found[at] ^ self.head[at]) & self.mask[at]) == 0
            }
            _ => rest.starts_with(&self.text),
        }
    }
}

#[inline(always)]
fn words(bytes: &[u8; Link::HEAD]) -> [u64; 4] {
    std::array::from_fn(|at| u64::from_ne_bytes(bytes.as_chunks().0[at]))
}

/// The link that precedes an object's first. Its text is not UTF-8, so it starts nothing.
const START: usize = 0;

#[derive(Clone)]
pub struct Object {
    names: Vec<String>,
    nodes: Vec<Node>,
    unknown: Unknown,
    /// Every key met so far, and the fields' own names.
    targets: HashMap<String, Target>,
    by_folded_name: HashMap<String, usize>,
    links: Vec<Link>,
    link_by_text: HashMap<Box<[u8]>, usize>,
    /// For each field, the last object that filled it under another spelling.
    filled_alike: Vec<Option<usize>>,
    /// For each field, whether any object has had its key.
    pub seen: Vec<bool>,
    /// Each value of a late key: its object, and where its link starts.
    late: Vec<(usize, usize)>,
}

impl Object {
    pub fn new(fields: impl Iterator<Item = (String, Node)>, unknown: Unknown) -> Self {
        let (names, nodes): (Vec<String>, Vec<Node>) = fields.unzip();
        let numbered = || names.iter().enumerate().rev();
        Self {
            targets: numbered().map(|(index, name)| (name.clone(), Target::Field(index))).collect(),
            by_folded_name: numbered().map(|(index, name)| (fold(name), index)).collect(),
            links: vec![Link::new(&[0xff], Target::Skipped)],
            link_by_text: HashMap::default(),
            filled_alike: vec![None; names.len()],
            seen: vec![false; names.len()],
            late: Vec::new(),
            names,
            nodes,
            unknown,
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn respell(&mut self, of: fn(&Type) -> Option<Respell>) {
        self.nodes.iter_mut().for_each(|node| node.respell(of));
    }

    /// Reads the object at which `outer` stands as value number `index`. A field that it lacks is filled in later.
    #[inline]
    pub fn read(&mut self, outer: &mut Scanner, index: usize, depth: usize) -> Result<(), Flaw> {
        let mut scanner = *outer;
        let result = self.read_fields(&mut scanner, index, depth + 1);
        outer.at = scanner.at;
        result
    }

    #[inline(always)]
    fn read_fields(&mut self, scanner: &mut Scanner, index: usize, depth: usize) -> Result<(), Flaw> {
        let mut current = START;
        loop {
            let (start, expected) = (scanner.at, self.links[current].next);
            let link = &self.links[expected];
            if link.starts(scanner.rest()) {
                scanner.at += link.text.len();
                current = expected;
            } else if scanner.next_item(current == START, b'}')? {
                let mut copy = *scanner;
                let found = self.link(&mut copy, start);
                scanner.at = copy.at;
                self.links[current].next = found?;
                current = found?;
            } else {
                return Ok(());
            }
            let field = match self.links[current].target {
                Target::Field(field) if self.nodes[field].len() == index => Some(field),
                Target::Skipped => None,
                target => self.prepare(target, index, start)?,
            };
            match field {
                Some(field) => self.nodes[field].read(scanner, depth)?,
                None => drop(scanner.value(depth)?),
            }
        }
    }

    /// Reads the rest of the link that began at `start`.
    #[inline(never)]
    fn link(&mut self, scanner: &mut Scanner, start: usize) -> Result<usize, Flaw> {
        let key = scanner.key()?;
        scanner.peek();
        let text = &scanner.text.as_bytes()[start..scanner.at];
        if let Some(known) = self.link_by_text.get(text) {
            return Ok(*known);
        }
        let target = self.target(&scanner.content(key)?);
        if let Target::Field(field) | Target::Alike(field) = target {
            self.seen[field] = true;
        }
        self.link_by_text.insert(text.into(), self.links.len());
        self.links.push(Link::new(text, target));
        Ok(self.links.len() - 1)
    }

    fn target(&self, name: &str) -> Target {
        let alike = || self.by_folded_name.get(&fold(name)).map(|field| Target::Alike(*field));
        self.targets.get(name).copied().unwrap_or_else(|| match &self.unknown {
            Unknown::Skipped => alike().unwrap_or(Target::Skipped),
            Unknown::Late => alike().unwrap_or(Target::Late),
            Unknown::AsIn(scan) if scan.is_late(name) => Target::Late,
            Unknown::AsIn(scan) if scan.has(name) => Target::Skipped,
            Unknown::AsIn(_) => alike().unwrap_or(Target::Skipped),
        })
    }

    /// Makes a field ready for the value of object `index`. A declared spelling beats another.
    #[inline(never)]
    fn prepare(&mut self, target: Target, index: usize, link: usize) -> Result<Option<usize>, Flaw> {
        let (field, alike) = match target {
            Target::Field(field) => (field, false),
            Target::Alike(field) => (field, true),
            Target::Late => {
                self.late.push((index, link));
                return Ok(None);
            }
            Target::Skipped => return Ok(None),
        };
        if self.nodes[field].len() > index {
            match (self.filled_alike[field] == Some(index), alike) {
                _ if self.nodes[field].is_inferred() => return Err(Flaw::RepeatedKey),
                (false, true) => return Ok(None),
                (true, false) => {}
                _ => return Err(Flaw::RepeatedKey),
            }
        }
        self.filled_alike[field] = alike.then_some(index);
        self.nodes[field].resize(index);
        Ok(Some(field))
    }

    /// Forgets the objects from number `len` on.
    pub fn truncate(&mut self, len: usize) {
        for (node, filled_alike) in self.nodes.iter_mut().zip(&mut self.filled_alike) {
            node.resize(len.min(node.len()));
            filled_alike.take_if(|index| *index >= len);
        }
        self.late.truncate(self.late.partition_point(|(index, _)| *index < len));
        if self.links.len() > 2 * COLUMNS {
            // Keys that are data, not names, would fill memory.
            self.links.truncate(1);
            self.links[START].next = START;
            self.link_by_text.clear();
        }
    }

    /// The fields of `len` objects.
    pub fn finish(&mut self, len: usize, finishing: &mut Finishing) -> Vec<Result<Built, Wider>> {
        let finish = |node: &mut Node| {
            node.resize(len);
            node.finish(finishing)
        };
        self.nodes.iter_mut().map(finish).collect()
    }

    /// The late keys that have values.
    pub fn late(&self, finishing: &Finishing) -> Vec<(String, Wider)> {
        self.late_fields(finishing).unwrap_or_default()
    }

    /// The links were read before, so they have no flaw.
    fn late_fields(&self, finishing: &Finishing) -> Result<Vec<(String, Wider)>, Flaw> {
        let (mut fields, mut firsts) = (Fields::default(), Vec::<(usize, Cell)>::new());
        for &(index, link) in &self.late {
            let mut scanner = finishing.scanner;
            scanner.at = link;
            scanner.peek();
            scanner.at += 1;
            let key = scanner.key()?;
            let (kind, cell) = { scanner }.value(0)?;
            if kind != Kind::Null {
                fields.entry(&scanner.content(key)?, index).add(&mut scanner, 0)?;
                firsts.resize(fields.list.len(), (index, cell));
            }
        }
        let late = fields.types(&Typing::Late, finishing.notation).into_iter().zip(firsts).map(
            |((name, ty), (index, cell))| {
                let value = finishing.scanner.text[cell.range().unwrap_or_default()].into();
                (name, Wider { index, value, ty: ty.unwrap_or(Type::Text) })
            },
        );
        Ok(late.collect())
    }
}
