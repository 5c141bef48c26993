//! From a page to blocks of the requested columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use foldhash::HashSet;

use super::condition::typed;
use super::filter::{Entry, Filter, entry};
use super::notation::respelling;
use super::page::Page;
use super::service::unreadable;
use crate::datastore::Object;
use crate::format::json::{Document, JsonRows};
use crate::value::Printer;
use crate::{Block, Place, Result, Unit};

/// The text of a block stays in the cache while its columns are converted.
const BLOCK_ROWS: usize = 2048;
const UNIT_ROWS: usize = 32 * BLOCK_ROWS;

pub struct Decoder {
    shown: Arc<str>,
    /// The positions and names of the columns that every row must have.
    key: Vec<(usize, String)>,
    /// Each unit starts with a copy.
    rows: JsonRows,
    entries: JsonRows,
    /// The replies lack the parameters: each one's position among the columns, and its value.
    constants: Vec<(usize, ArrayRef)>,
}

impl Decoder {
    pub fn new(shown: Arc<str>, object: &Object, wanted: &[usize], filter: &Filter) -> Self {
        let at = |positions: &[usize]| positions.iter().map(|at| object.columns[*at].plain()).collect::<Vec<_>>();
        let constant = |(position, value): &(usize, String)| {
            Some((wanted.iter().position(|it| it == position)?, typed(value, &object.columns[*position].ty)))
        };
        let columns = at(wanted);
        let is_key = |(slot, name): &(usize, String)| {
            object.key.contains(name) && filter.parameters.iter().all(|(position, _)| *position != wanted[*slot])
        };
        Self {
            shown,
            rows: JsonRows::new(&columns).respelled(respelling),
            entries: JsonRows::new(&at(&filter.entries)).respelled(respelling),
            constants: filter.parameters.iter().filter_map(constant).collect(),
            key: columns.into_iter().map(|it| it.name).enumerate().filter(is_key).collect(),
        }
    }

    /// `before` rows came on earlier pages. Of a batch of `entries`, only their own rows are taken: a service that
    /// ignores the filter would send the others with every batch.
    pub fn units(self: &Arc<Self>, page: Page, before: u64, entries: Option<Arc<HashSet<Entry>>>) -> Vec<Unit> {
        let page = Arc::new(page);
        let unit = |first: usize| {
            let (decoder, page, entries, mut rows) = (self.clone(), page.clone(), entries.clone(), self.rows.clone());
            let end = page.rows.len().min(first + UNIT_ROWS);
            Box::new((first..end).step_by(BLOCK_ROWS).map(move |first| {
                let all = &page.rows[first..end.min(first + BLOCK_ROWS)];
                let own = entries.as_ref().map(|entries| decoder.among(entries, &page.document, all)).transpose()?;
                let starts = own.as_deref().unwrap_or(all);
                let mut block = decoder.block(&mut rows, &page.document, starts)?;
                for refusal in &mut block.refused {
                    let line = before + page.rows.partition_point(|start| *start <= starts[refusal.row]) as u64;
                    refusal.place = Some(Place { file: decoder.shown.clone(), line });
                }
                Ok(Block { pruned_rows: (all.len() - starts.len()) as u64, ..block })
            })) as Unit
        };
        (0..page.rows.len()).step_by(UNIT_ROWS).map(unit).collect()
    }

    /// The page's rows in blocks.
    pub fn blocks(self: &Arc<Self>, page: Page, before: u64) -> Unit {
        Box::new(self.units(page, before, None).into_iter().flatten())
    }

    fn among(&self, entries: &HashSet<Entry>, document: &Document, starts: &[usize]) -> Result<Vec<usize>> {
        let Block { batch, refused, .. } = self.read(&mut self.entries.clone(), document, starts)?;
        let printers: Vec<Printer> = batch.columns().iter().map(|array| Printer::plain(array)).collect();
        let is_own = |row: &usize| match entry(&printers, *row) {
            Some(entry) => entries.contains(&entry),
            None => refused.binary_search_by_key(row, |refusal| refusal.row).is_ok(),
        };
        Ok((0..starts.len()).filter(is_own).map(|row| starts[row]).collect())
    }

    fn block(&self, rows: &mut JsonRows, document: &Document, starts: &[usize]) -> Result<Block> {
        let block = self.read(rows, document, starts)?;
        if let Some((_, name)) =
            self.key.iter().find(|(slot, _)| !rows.seen()[*slot] && starts.len() > block.refused.len())
        {
            return Err(unreadable(&self.shown, format!("the rows lack their key `{name}`")));
        }
        if self.constants.is_empty() {
            return Ok(block);
        }
        let with_constants = || {
            let mut arrays = block.batch.columns().to_vec();
            for (slot, value) in &self.constants {
                arrays[*slot] = take(value, &UInt32Array::from_value(0, starts.len()), None)?;
            }
            RecordBatch::try_new(block.batch.schema(), arrays)
        };
        Ok(Block { batch: with_constants().map_err(|cause| unreadable(&self.shown, cause.to_string()))?, ..block })
    }

    fn read(&self, rows: &mut JsonRows, document: &Document, starts: &[usize]) -> Result<Block> {
        rows.read_at(document, starts).map_err(|flaw| unreadable(&self.shown, format!("a row is damaged: {flaw}")))
    }
}
