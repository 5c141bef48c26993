//! What a row of a tracked request means. ODP tells it in control columns, as the kind of its image.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use parking_lot::Mutex;

use super::Tracked;
use super::totals::Totals;
use crate::changes::{operation, with_operations};
use crate::datastore::Object;
use crate::datastore::odata::decoder::Decoder;
use crate::datastore::odata::facts::{self, Property, Version};
use crate::datastore::odata::filter::Filter;
use crate::datastore::odata::page::Page;
use crate::value::Printer;
use crate::{Block, Refusal, Result, Unit};

/// Positions in the object's columns.
#[derive(Debug, Clone, Copy)]
pub struct Control {
    pub mode: Option<usize>,
    /// It is a sign to sum by, and no sequence number.
    counter: Option<usize>,
    /// BW's record mode, which some extractors add.
    record: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Image {
    New,
    Before,
    After,
    /// Its amounts are differences.
    Additive,
    Deleted,
}

impl Control {
    pub fn of(object: &Object) -> Self {
        let named = |name: &str| object.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        let meaning = |word: &str| {
            let mut properties = object.columns.iter().map(|column| facts::read::<Property>(&column.facts));
            properties.position(|property| property.semantics.as_deref() == Some(word))
        };
        let mode = meaning("change-mode").or_else(|| named("ODQ_CHANGEMODE"));
        let counter = meaning("entity-counter").or_else(|| named("ODQ_ENTITYCNTR"));
        Self { mode, counter, record: mode.and(named("RECORDMODE").or_else(|| named("ROCANCEL"))) }
    }

    pub fn has(self, column: usize) -> bool {
        self.all().contains(&Some(column))
    }

    fn all(self) -> [Option<usize>; 3] {
        [self.mode, self.counter, self.record]
    }
}

impl Image {
    /// `None` is a column that the set lacks.
    fn of(mode: &str, counter: Option<&str>, record: Option<&str>) -> Option<Self> {
        let counter = counter.map(|counter| counter.parse::<f64>().ok());
        let by_mode = match (mode, counter) {
            ("D", _) => Self::Deleted,
            ("", None | Some(None | Some(0.0 | 1.0))) | ("C", None | Some(Some(0.0 | 1.0))) => Self::New,
            ("U", None | Some(Some(1.0))) => Self::After,
            ("U", Some(Some(-1.0))) => Self::Before,
            ("U", Some(Some(0.0))) => Self::Additive,
            _ => return None,
        };
        Some(match (by_mode, record.unwrap_or_default()) {
            (Self::Deleted, "" | "N" | "X" | "A") | (_, "D" | "R") => Self::Deleted,
            (_, "X") => Self::Before,
            (_, "A") => Self::Additive,
            (_, "" | "N") => by_mode,
            _ => return None,
        })
    }
}

pub struct Reader {
    set: Tracked,
    /// The object's columns that are decoded: the requested ones, then those that tell what a row means.
    decoded: Vec<usize>,
    requested: usize,
    decoder: Arc<Decoder>,
    is_delta: bool,
    totals: Option<Arc<Mutex<Totals>>>,
}

impl Reader {
    pub fn new(set: &Tracked, columns: &[usize], is_delta: bool, totals: Option<Arc<Mutex<Totals>>>) -> Self {
        let more = set.control.all().into_iter().flatten().chain(set.additive.iter().copied());
        let decoded: Vec<usize> = columns.iter().copied().chain(more.filter(|at| !columns.contains(at))).collect();
        let key = set.key.iter().map(|at| set.object.columns[*at].name.clone()).collect();
        let object = Object { key, ..Object::clone(&set.object) };
        let decoder = Arc::new(Decoder::new(set.shown.clone(), &object, &decoded, &Filter::NONE));
        Self { set: set.clone(), decoded, requested: columns.len(), decoder, is_delta, totals }
    }

    pub fn blocks(self: &Arc<Self>, page: Page, before: u64) -> Unit {
        let reader = self.clone();
        Box::new(std::iter::once(page).flat_map(move |page| {
            reader.decode(page, before).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        }))
    }

    fn decode(self: &Arc<Self>, page: Page, before: u64) -> Result<Unit> {
        let (page, removed) = match self.set.facts.version {
            Version::V4 if self.is_delta => self.set.whole_entities(&page, &self.decoded)?,
            _ => (page, Vec::new()),
        };
        let (reader, mut removed) = (self.clone(), removed.into_iter());
        Ok(Box::new(self.decoder.blocks(page, before).map(move |block| {
            let block = block?;
            let images = reader.images(&block.batch, &mut removed)?;
            reader.changes(block, &images)
        })))
    }

    fn slot(&self, column: usize) -> Option<usize> {
        self.decoded.iter().position(|at| *at == column)
    }

    fn images(&self, batch: &RecordBatch, removed: &mut impl Iterator<Item = bool>) -> Result<Vec<Image>> {
        let controls = self.set.control.all().map(|at| Some(Printer::plain(batch.column(self.slot(at?)?))));
        let image = |row| {
            let spelled = controls.each_ref().map(|values| values.as_ref().map(|values| values.spell(row)));
            let [mode, counter, record] =
                spelled.each_ref().map(|it| Some(it.as_ref()?.as_deref().unwrap_or_default().trim()));
            let image = match (removed.next(), mode) {
                (Some(true), _) => Some(Image::Deleted),
                (_, None) => Some(Image::After),
                // It could be a delete as well.
                (_, Some(_)) if self.is_delta && spelled[0] == Some(None) => None,
                (_, Some(mode)) => Image::of(mode, counter, record),
            };
            match image {
                Some(Image::Additive) if self.totals.is_none() => Err(self.set.failure(
                    "it sends additive images, whose amounts are differences; list those columns in `changes.additive`, \
                     and run `thalweg subscriptions reset`",
                )),
                Some(image) => Ok(image),
                None => Err(self.set.failure(format!(
                    "a row has the change mode `{}` with the counter `{}`{}, whose meaning is unknown; \
                     `by: snapshot` needs no modes",
                    mode.unwrap_or_default(),
                    counter.unwrap_or_default(),
                    record.map(|record| format!(" and the record mode `{record}`")).unwrap_or_default()
                ))),
            }
        };
        (0..batch.num_rows()).map(image).collect()
    }

    fn changes(&self, mut block: Block, images: &[Image]) -> Result<Block> {
        block.refused.retain(|refusal| match (images[refusal.row], refusal.column) {
            (Image::Before, _) => false,
            (Image::Deleted, Some(slot)) => self.set.key.contains(&self.decoded[slot]),
            _ => true,
        });
        if let Some(totals) = &self.totals {
            let slots = |columns: &[usize]| columns.iter().filter_map(|at| self.slot(*at)).collect::<Vec<_>>();
            block = totals.lock().add(block, images, &slots(&self.set.key), &slots(&self.set.additive))?;
        }
        let kept: Vec<usize> = (0..images.len()).filter(|row| images[*row] != Image::Before).collect();
        let renumbered = |refusal: Refusal| Refusal { row: kept.partition_point(|row| *row < refusal.row), ..refusal };
        let is_requested = |refusal: &Refusal| refusal.column.is_none_or(|slot| slot < self.requested);
        let refused = block.refused.into_iter().filter(is_requested).map(renumbered).collect();
        let operation =
            |row: &usize| if images[*row] == Image::Deleted { operation::DELETE } else { operation::UPSERT };
        let is_kept: BooleanArray = images.iter().map(|image| Some(*image != Image::Before)).collect();
        let pruned_rows = (images.len() - kept.len()) as u64;
        (block.batch.project(&Vec::from_iter(0..self.requested)))
            .and_then(|batch| filter_record_batch(&batch, &is_kept))
            .map(|batch| Block { refused, pruned_rows, ..batch.into() })
            .and_then(|block| with_operations(block, kept.iter().map(operation).collect()))
            .map_err(|cause| self.set.failure(cause))
    }
}
