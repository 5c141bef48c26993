//! Sorts the values of the log's messages into the requested columns, still as text.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::layout::Layout;
use super::pgoutput::{Attribute, Message, Tuple, Value};
use crate::changes::operation::{DELETE, TRUNCATE, UPSERT};
use crate::datastore::Object;
use crate::value::Cell;

const BLOCK_BYTES: usize = 256 << 10;
const BLOCK_ROWS: usize = 8192;
/// What the log left out of them may be large.
const BLOCK_DOUBTS: usize = 512;

/// A block's worth of rows.
#[derive(Default)]
pub struct Gathered {
    pub text: Vec<u8>,
    /// For each column.
    pub cells: Vec<Vec<Cell>>,
    pub operations: Vec<i8>,
    /// The rows about which the table has to be asked. They have their key.
    pub doubts: Vec<usize>,
}

struct Wanted {
    name: String,
    /// Its number in the table, and its type.
    stored: Option<(i16, u32)>,
    is_key: bool,
}

/// A table's columns at some time in the log.
struct Relation {
    /// For each of them, its place among the wanted ones.
    places: Vec<Option<usize>>,
    has_key: bool,
    has_old_key: bool,
}

pub struct Gatherer {
    wanted: Vec<Wanted>,
    root: u32,
    leaves: BTreeSet<u32>,
    has_unique_key: bool,
    relations: HashMap<u32, Relation>,
    block: Gathered,
    /// Why the log cannot tell what has changed. From then on nothing is gathered.
    pub gap: Option<String>,
}

impl Gatherer {
    /// Only the changes of `leaves` are taken.
    pub fn new(
        object: &Object,
        key: &[usize],
        columns: &[usize],
        layout: &Layout,
        leaves: BTreeSet<u32>,
        has_unique_key: bool,
    ) -> Self {
        let wanted = |at: &usize| {
            let name = object.columns[*at].name.clone();
            let stored = layout.columns.get(&name).map(|column| (column.number, column.ty));
            Wanted { stored, name, is_key: key.contains(at) }
        };
        let block = Gathered { cells: vec![Vec::new(); columns.len()], ..Gathered::default() };
        let wanted = columns.iter().map(wanted).collect();
        Self { wanted, root: layout.table, leaves, has_unique_key, relations: HashMap::default(), block, gap: None }
    }

    pub fn take(&mut self, message: Message) {
        match message {
            _ if self.gap.is_some() => {}
            Message::Relation { table, columns } => {
                drop(self.relations.insert(table, self.relation(&columns, table == self.root)))
            }
            Message::Insert { table, new } => self.change(table, None, Some(new), false),
            Message::Update { table, old, new } => self.change(table, old, Some(new), true),
            Message::Delete { table, old } => self.change(table, Some(old), None, true),
            Message::Truncate { tables } => match tables.iter().filter(|table| self.leaves.contains(table)).count() {
                0 => {}
                count if count == self.leaves.len() => self.block.start(TRUNCATE),
                _ => self.gap = Some("rows went when a partition was truncated".to_owned()),
            },
            Message::Begin { .. } | Message::Other => {}
        }
    }

    pub fn is_full(&self) -> bool {
        let Gathered { text, operations, doubts, .. } = &self.block;
        text.len() >= BLOCK_BYTES || operations.len() >= BLOCK_ROWS || doubts.len() >= BLOCK_DOUBTS
    }

    pub fn finish(&mut self) -> Option<Gathered> {
        let rows = Some(self.block.operations.len()).filter(|rows| *rows > 0)?;
        let cells = self.wanted.iter().map(|_| Vec::with_capacity(rows)).collect();
        let text = Vec::with_capacity(self.block.text.len().min(2 * BLOCK_BYTES));
        Some(std::mem::replace(&mut self.block, Gathered { text, cells, ..Gathered::default() }))
    }

    /// A column that was added, renamed or given another type since, or that is generated, has no place.
    fn relation(&self, columns: &[Attribute], is_root: bool) -> Relation {
        let place = |column: &Attribute| {
            self.wanted
                .iter()
                .position(|it| it.name.as_bytes() == column.name && it.stored.is_some_and(|(_, ty)| ty == column.ty))
        };
        let mut places: Vec<Option<usize>> = columns.iter().map(place).collect();
        // Columns that come out of order had each other's names. A partition may have an order of its own.
        if is_root && !places.iter().flatten().map(|at| self.wanted[*at].stored).is_sorted() {
            places.iter_mut().for_each(|place| *place = place.filter(|at| self.wanted[*at].is_key));
        }
        let keys = columns.iter().zip(&places).filter(|(_, place)| place.is_some_and(|at| self.wanted[at].is_key));
        let width = self.wanted.iter().filter(|column| column.is_key).count();
        let has_old_key = keys.clone().filter(|(column, _)| column.is_identity).count() == width;
        Relation { has_key: keys.count() == width, has_old_key, places }
    }

    fn change(&mut self, table: u32, old: Option<Tuple>, new: Option<Tuple>, had_row: bool) {
        if !self.leaves.contains(&table) {
            return;
        }
        let relation = self.relations.get(&table).filter(|it| if had_row { it.has_old_key } else { it.has_key });
        let Some(Relation { places, .. }) = relation else {
            self.gap = Some("rows changed while the key was not in the replica identity".to_owned());
            return;
        };
        let (wanted, block) = (&self.wanted, &mut self.block);
        if let Some(old) = old {
            let key = |tuple| placed(places, tuple).filter(|(at, _)| wanted[*at].is_key);
            let differs = |((_, old), (_, new))| new != Value::Unchanged && new != old;
            if new.is_none_or(|new| key(old).zip(key(new)).any(differs)) {
                block.start(DELETE);
                key(old).for_each(|(at, value)| block.set(at, value));
                // Another row may have taken this key before this one left it.
                block.doubt(!self.has_unique_key);
            }
        }
        let Some(new) = new else { return };
        block.start(UPSERT);
        let mut lacking = wanted.len();
        for (at, value) in placed(places, new) {
            let before = || placed(places, old?).find(|(place, old)| *place == at && matches!(old, Value::Text(_)));
            let value = if value == Value::Unchanged { before().map_or(value, |(_, old)| old) } else { value };
            lacking = lacking.saturating_sub(usize::from(value != Value::Unchanged));
            if value == Value::Unchanged && wanted[at].is_key {
                self.gap = Some("a row with a long key changed".to_owned());
            }
            block.set(at, value);
        }
        block.doubt(lacking > 0);
    }
}

fn placed<'a>(places: &[Option<usize>], tuple: Tuple<'a>) -> impl Iterator<Item = (usize, Value<'a>)> {
    places.iter().zip(tuple).filter_map(|(place, value)| Some(((*place)?, value)))
}

impl Gathered {
    /// A row of NULLs.
    fn start(&mut self, operation: i8) {
        self.operations.push(operation);
        self.cells.iter_mut().for_each(|cells| cells.push(Cell::NULL));
    }

    fn set(&mut self, column: usize, value: Value) {
        if let (Value::Text(value), Some(cell)) = (value, self.cells[column].last_mut()) {
            *cell = Cell::new(self.text.len()..self.text.len() + value.len());
            self.text.extend_from_slice(value);
        }
    }

    fn doubt(&mut self, is_doubtful: bool) {
        self.doubts.extend(is_doubtful.then(|| self.operations.len() - 1));
    }
}
