//! Deals one lane's rows to their partitions.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::held::{BATCH_ROWS, Held, Pile};
use super::partitions::{Partition, Partitioning, Partitions};
use crate::file::hive;
use crate::format::Writer;
use crate::value::text_at;
use crate::{Encoder, Part, Refusal, Result, types};

const FOLDER_NAME_BYTES: usize = 255;
/// A lane encodes a partition in a binary format once it has this many rows of it.
const LANE_ROWS: usize = 16 << 10;
/// So many rows are handed out at once. Each column of them stays in cache while it is put in order.
const DEALT_ROWS: usize = 32 << 10;

pub struct Dealer {
    partitions: Arc<Partitions>,
    keys: RowConverter,
    /// Positions in `shares`.
    by_key: HashMap<Box<[u8]>, usize>,
    shares: Vec<Share>,
    /// The batches whose rows are noted in the shares, and the shares that have any.
    dealt: Vec<RecordBatch>,
    dealt_rows: usize,
    touched: Vec<usize>,
}

/// One partition's rows in the current unit.
struct Share {
    partition: Arc<Mutex<Partition>>,
    encoder: Option<Box<dyn Encoder>>,
    held: Held,
    /// Its rows among those dealt, each as a batch and a row in it.
    rows: Vec<(usize, usize)>,
}

impl Dealer {
    pub fn new(partitions: Arc<Partitions>) -> Result<Self> {
        let columns = partitions.partitioning.key_columns();
        let fields = columns.map(|column| SortField::new(types::to_arrow(&column.ty))).collect();
        let keys = RowConverter::new(fields).map_err(|cause| partitions.failed(cause))?;
        Ok(Self {
            partitions,
            keys,
            by_key: HashMap::default(),
            shares: Vec::new(),
            dealt: Vec::new(),
            dealt_rows: 0,
            touched: Vec::new(),
        })
    }

    fn is_text(&self) -> bool {
        matches!(self.partitions.files.writer, Writer::Text(_))
    }

    /// Notes each row in its share.
    fn deal(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let partitioning = &self.partitions.partitioning;
        let keys: Vec<ArrayRef> = partitioning.keys.iter().map(|&key| batch.column(key).clone()).collect();
        let keys = self.keys.convert_columns(&keys).map_err(|cause| self.partitions.failed(cause))?;
        let mut refused = Vec::new();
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
                self.touched.push(at);
            }
            self.shares[at].rows.push((self.dealt.len(), row));
        }
        self.dealt.push(batch.project(&partitioning.stored).map_err(|cause| self.partitions.failed(cause))?);
        self.dealt_rows += batch.num_rows();
        Ok(refused)
    }

    /// Gives each share its dealt rows. Only text, which is dealt one batch at a time, has refusals.
    fn hand_out(&mut self) -> Result<Vec<Refusal>> {
        let (is_text, dealt, mut refused) = (self.is_text(), mem::take(&mut self.dealt), Vec::new());
        self.dealt_rows = 0;
        let (partitions, failed) = (&self.partitions, |cause| self.partitions.failed(cause));
        let dealt: Vec<_> = dealt.iter().collect();
        let gather = |rows: &[(usize, usize)]| interleave_record_batch(&dealt, rows).map_err(failed);
        let (mut piled_rows, mut piled_shares) = (Vec::new(), Vec::new());
        for at in self.touched.drain(..) {
            let Share { partition, encoder, held, rows } = &mut self.shares[at];
            if encoder.is_none() && (is_text || held.rows + rows.len() >= LANE_ROWS) {
                *encoder = Some(partitions.encoder(&partition.lock())?);
            }
            match encoder {
                Some(encoder) if is_text => {
                    refused.extend(encoder.write(&gather(rows)?)?.into_iter().map(|refusal| Refusal {
                        row: rows[refusal.row].1,
                        column: refusal.column.map(|column| partitions.partitioning.stored[column]),
                        ..refusal
                    }));
                }
                Some(encoder) => {
                    partitions.encode_held(mem::take(held), &mut **encoder)?;
                    rows.chunks(BATCH_ROWS).try_for_each(|rows| partitions.encode(&gather(rows)?, &mut **encoder))?;
                }
                None => {
                    piled_shares.push((at, piled_rows.len()..piled_rows.len() + rows.len()));
                    piled_rows.extend_from_slice(rows);
                }
            }
            rows.clear();
        }
        if !piled_rows.is_empty() {
            let pile = Pile::new(&gather(&piled_rows)?, piled_shares.len(), &partitions.held_bytes).map_err(failed)?;
            piled_shares.into_iter().for_each(|(at, rows)| self.shares[at].held.push(pile.clone(), rows));
        }
        Ok(refused)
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
        let mut refused = self.deal(batch)?;
        // Text is encoded at once, since its formats refuse rows.
        if self.is_text() || self.dealt_rows >= DEALT_ROWS {
            refused.extend(self.hand_out()?);
            refused.sort_by_key(|refusal| refusal.row);
        }
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        self.hand_out()?;
        self.by_key.clear();
        let finish = |Share { partition, encoder, held, .. }| {
            Ok((partition, encoder.map(|mut encoder| encoder.finish()).transpose()?, held))
        };
        let shares = self.shares.drain(..).map(finish).collect::<Result<Vec<_>>>()?;
        let partitions = self.partitions.clone();
        Ok(Box::new(move || partitions.append(shares)))
    }
}
