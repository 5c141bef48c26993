//! Deals one lane's rows to their partitions.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::error::ArrowError;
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
/// The more rows are handed out at once, the fewer and larger are the pieces of each partition.
const DEALT_ROWS: usize = 128 << 10;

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
    /// Its rows among those dealt.
    rows: Vec<u32>,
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
            self.shares[at].rows.push((self.dealt_rows + row) as u32);
        }
        self.dealt.push(batch.project(&partitioning.stored).map_err(|cause| self.partitions.failed(cause))?);
        self.dealt_rows += batch.num_rows();
        Ok(refused)
    }

    /// Gives each share its dealt rows. Only text, which is dealt one batch at a time, has refusals.
    fn hand_out(&mut self) -> Result<Vec<Refusal>> {
        let (is_text, dealt, mut refused) = (self.is_text(), mem::take(&mut self.dealt), Vec::new());
        self.dealt_rows = 0;
        let Some(first) = dealt.first() else { return Ok(refused) };
        let (partitions, failed) = (&self.partitions, |cause| self.partitions.failed(cause));
        let dealt = concat_batches(first.schema_ref(), &dealt).map_err(failed)?;
        for at in self.touched.drain(..) {
            let Share { partition, encoder, held, rows } = &mut self.shares[at];
            let rows = UInt32Array::from(mem::take(rows));
            let batch = take_record_batch(&dealt, &rows).map_err(failed)?;
            if encoder.is_none() && (is_text || held.rows + rows.len() >= LANE_ROWS) {
                *encoder = Some(partitions.encoder(&partition.lock())?);
            }
            match encoder {
                Some(encoder) if is_text => refused.extend(encoder.write(&batch)?.into_iter().map(|refusal| Refusal {
                    row: rows.value(refusal.row) as usize,
                    column: refusal.column.map(|column| partitions.partitioning.stored[column]),
                    ..refusal
                })),
                Some(encoder) => {
                    held.push(batch);
                    partitions.encode(mem::take(held), &mut **encoder)?;
                }
                None => held.push(compact(batch).map_err(failed)?),
            }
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
        Ok(Box::new(move || {
            for (partition, part, held) in shares {
                partitions.append(&mut partition.lock(), part, held)?;
            }
            partitions.make_room()
        }))
    }
}

/// The same rows, without the text of other partitions' rows.
fn compact(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let compact = |array: &ArrayRef| match (array.as_string_view_opt(), array.as_binary_view_opt()) {
        (Some(text), _) => Arc::new(text.gc()) as ArrayRef,
        (_, Some(binary)) => Arc::new(binary.gc()),
        _ => array.clone(),
    };
    RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())
}
