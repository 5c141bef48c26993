//! Deals one lane's rows to their partitions.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::partitions::{Held, Partition, Partitioning, Partitions};
use crate::file::hive;
use crate::format::Writer;
use crate::value::text_at;
use crate::{Encoder, Part, Refusal, Result, types};

const FOLDER_NAME_BYTES: usize = 255;
/// A lane encodes a partition in a binary format once it has this many rows of it.
const LANE_ROWS: usize = 16 << 10;

pub struct Dealer {
    partitions: Arc<Partitions>,
    keys: RowConverter,
    /// Positions in `shares`.
    by_key: HashMap<Box<[u8]>, usize>,
    shares: Vec<Share>,
}

/// One partition's rows in the current unit.
struct Share {
    partition: Arc<Mutex<Partition>>,
    encoder: Option<Box<dyn Encoder>>,
    held: Held,
    /// Its rows in the batch at hand.
    rows: Vec<u32>,
}

impl Dealer {
    pub fn new(partitions: Arc<Partitions>) -> Result<Self> {
        let columns = partitions.partitioning.key_columns();
        let fields = columns.map(|column| SortField::new(types::to_arrow(&column.ty))).collect();
        let keys = RowConverter::new(fields).map_err(|cause| partitions.failed(cause))?;
        Ok(Self { partitions, keys, by_key: HashMap::default(), shares: Vec::new() })
    }

    /// Notes each row in its share, and gives the shares that got any.
    fn deal(&mut self, batch: &RecordBatch, refused: &mut Vec<Refusal>) -> Result<Vec<usize>> {
        let partitioning = &self.partitions.partitioning;
        let keys: Vec<ArrayRef> = partitioning.keys.iter().map(|&key| batch.column(key).clone()).collect();
        let keys = self.keys.convert_columns(&keys).map_err(|cause| self.partitions.failed(cause))?;
        let mut touched = Vec::new();
        for (row, key) in keys.iter().enumerate() {
            let at = match self.by_key.get(key.data()) {
                Some(&at) => at,
                None => match folders(partitioning, batch, row) {
                    Ok(folders) => {
                        let partition = self.partitions.get(folders)?;
                        self.shares.push(Share { partition, encoder: None, held: Held::default(), rows: Vec::new() });
                        *self.by_key.entry(key.data().into()).or_insert(self.shares.len() - 1)
                    }
                    Err(refusal) => {
                        refused.push(refusal);
                        continue;
                    }
                },
            };
            if self.shares[at].rows.is_empty() {
                touched.push(at);
            }
            self.shares[at].rows.push(row as u32);
        }
        Ok(touched)
    }
}

/// The folders of a row's partition, as `a=1/b=2`.
fn folders(partitioning: &Partitioning, batch: &RecordBatch, row: usize) -> Result<String, Refusal> {
    let folder = |&key: &usize| {
        let value = text_at(batch.column(key), row);
        let folder = hive::folder(&partitioning.columns[key].name, value.as_deref());
        if folder.len() <= FOLDER_NAME_BYTES {
            return Ok(folder);
        }
        let reason = format!("a folder's name has at most {FOLDER_NAME_BYTES} bytes; partition by a shorter value");
        Err(Refusal { row, column: Some(key), value, reason, place: None })
    };
    Ok(partitioning.keys.iter().map(folder).collect::<Result<Vec<_>, _>>()?.join("/"))
}

impl Encoder for Dealer {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let mut refused = Vec::new();
        let touched = self.deal(batch, &mut refused)?;
        let (partitions, stored) = (&self.partitions, &self.partitions.partitioning.stored);
        let mut sorted = batch.project(stored).map_err(|cause| partitions.failed(cause))?;
        if touched.len() > 1 || !refused.is_empty() {
            let order = UInt32Array::from_iter_values(touched.iter().flat_map(|&at| &self.shares[at].rows).copied());
            sorted = take_record_batch(&sorted, &order).map_err(|cause| partitions.failed(cause))?;
        }
        let (is_text, mut start) = (matches!(partitions.files.writer, Writer::Text(_)), 0);
        for at in touched {
            let Share { partition, encoder, held, rows } = &mut self.shares[at];
            let slice = sorted.slice(start, rows.len());
            start += rows.len();
            if encoder.is_none() && (is_text || held.rows + rows.len() >= LANE_ROWS) {
                let new = partitions.encoder(&partition.lock())?;
                partitions.encode(mem::take(held), &mut **encoder.insert(new))?;
            }
            match encoder {
                Some(encoder) => refused.extend(encoder.write(&slice)?.into_iter().map(|refusal| Refusal {
                    row: rows[refusal.row] as usize,
                    column: refusal.column.map(|column| stored[column]),
                    ..refusal
                })),
                None => held.push(slice),
            }
            rows.clear();
        }
        refused.sort_by_key(|refusal| refusal.row);
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        self.by_key.clear();
        let partitions = self.partitions.clone();
        let finish = |Share { partition, encoder, mut held, .. }| {
            let part = encoder.map(|mut encoder| encoder.finish()).transpose()?;
            Ok((partition, part, held.take().map_err(|cause| partitions.failed(cause))?))
        };
        let shares = self.shares.drain(..).map(finish).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move || {
            for (partition, part, batch) in shares {
                partitions.append(&mut partition.lock(), part, batch)?;
            }
            partitions.make_room()
        }))
    }
}
