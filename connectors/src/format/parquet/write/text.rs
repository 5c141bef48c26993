//! Encodes a column of text or binary values: through a dictionary while that pays, else page by page.

use std::hash::{BuildHasher, Hasher};
use std::hint::select_unpredictable;
use std::mem;

use arrow::array::{Array, AsArray};
use arrow::buffer::Buffer;
use parquet::basic::{ConvertedType, Encoding};
use parquet::errors::Result;
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::dictionary::{Dictionary, TRIAL};
use super::group::LeafEncoder;
use super::pages::{Chunk, Compressor, PAGE_ROWS, PageRows, Pages};
use super::strings::{Bounds, INLINE, Strings, view_length, view_onward, warm};
use super::validity::{Validity, extend_valid};

/// A page ends once it holds this much, so that it is compressed while it is in cache.
const PAGE_BYTES: usize = 256 * 1024;

pub struct Text {
    is_text: bool,
    /// The chunk so far, until the dictionary is given up.
    coded: Option<Coded>,
    /// The open page, after that.
    page: Strings,
    validity: Validity,
    bounds: Bounds,
    pages: Pages,
    without_nulls: Vec<u128>,
}

impl Text {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            is_text: column.converted_type() == ConvertedType::UTF8,
            coded: Some(Coded::default()),
            page: Strings::default(),
            validity: Validity::default(),
            bounds: Bounds::default(),
            pages: Pages::new(column),
            without_nulls: Vec::new(),
        }
    }
}

impl LeafEncoder for Text {
    fn pages(&mut self) -> &mut Pages {
        &mut self.pages
    }

    fn size(&self) -> usize {
        let coded = self.coded.as_ref().map_or(0, |coded| coded.entries.bytes().len() + 2 * coded.ids.len());
        coded + self.page.bytes().len() + self.pages.size()
    }

    fn write(&mut self, array: &dyn Array, compressor: &mut Compressor) -> Result<()> {
        let (views, buffers) = match array.as_string_view_opt() {
            Some(text) => (text.views(), text.data_buffers()),
            None => (array.as_binary_view().views(), array.as_binary_view().data_buffers()),
        };
        let mut start = 0;
        while start < array.len() {
            let room = if self.coded.is_some() { TRIAL } else { PAGE_ROWS - self.validity.rows() };
            let rows = room.min(TRIAL).min(array.len() - start);
            let nulls = array.nulls().map(|nulls| nulls.slice(start, rows));
            self.validity.push(rows, nulls.as_ref());
            let mut views = &views[start..start + rows];
            if nulls.is_some() {
                self.without_nulls.clear();
                extend_valid(&mut self.without_nulls, views, nulls.as_ref(), |view| view);
                views = &self.without_nulls;
            }
            warm(views, buffers);
            if let Some(coded) = &mut self.coded {
                coded.extend(views, buffers);
                if !coded.dictionary.pays(coded.ids.len()) {
                    self.spell_out(compressor)?;
                }
            } else {
                self.page.extend(views, buffers);
                if self.page.bytes().len() >= PAGE_BYTES || self.validity.rows() == PAGE_ROWS {
                    self.end_page(compressor)?;
                }
            }
            start += rows;
        }
        Ok(())
    }

    fn finish(&mut self, compressor: &mut Compressor) -> Result<Chunk> {
        if let Some(Coded { entries, ids, .. }) =
            self.coded.take_if(|coded| coded.starts.len() * 4 < coded.ids.len() * 3)
        {
            self.bounds.include(&entries);
            let plain = |out: &mut Vec<u8>| {
                let mut bytes = entries.bytes();
                for &length in entries.lengths() {
                    out.extend_from_slice(&length.to_le_bytes());
                    out.extend_from_slice(bytes.split_off(..length as usize).unwrap_or_default());
                }
            };
            self.pages.dictionary(compressor, entries.lengths().len(), plain, &self.validity.take(), &ids)?;
        }
        self.spell_out(compressor)?;
        self.end_page(compressor)?;
        self.coded = Some(Coded::default());
        let statistics = mem::take(&mut self.bounds).into_statistics(self.is_text, self.pages.nulls());
        self.pages.finish(compressor, statistics)
    }
}

impl Text {
    /// Gives up the dictionary, and writes the rows that it held.
    fn spell_out(&mut self, compressor: &mut Compressor) -> Result<()> {
        let Some(coded) = self.coded.take() else { return Ok(()) };
        let mut ids = coded.ids.iter();
        for page in self.validity.take() {
            for start in (0..page.rows).step_by(TRIAL) {
                let rows = TRIAL.min(page.rows - start);
                let nulls = page.nulls.as_ref().map(|nulls| nulls.slice(start, rows));
                self.validity.push(rows, nulls.as_ref());
                ids.by_ref().take(PageRows { rows, nulls }.values()).for_each(|&id| self.page.push(coded.entry(id)));
                if self.page.bytes().len() >= PAGE_BYTES || self.validity.rows() == PAGE_ROWS {
                    self.end_page(compressor)?;
                }
            }
        }
        Ok(())
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let Some(page) = self.validity.take().pop() else { return Ok(()) };
        self.bounds.include(&self.page);
        if self.page.lengths().is_empty() {
            return self.pages.data(compressor, &page, Encoding::PLAIN, |_| {});
        }
        self.pages.data(compressor, &page, Encoding::DELTA_LENGTH_BYTE_ARRAY, |out| {
            bits::deltas(self.page.lengths(), out);
            out.extend_from_slice(self.page.bytes());
        })?;
        self.page.clear();
        Ok(())
    }
}

/// Values as positions among the distinct ones.
#[derive(Default)]
struct Coded {
    /// A short value's key is its view. A long one's is its length, first bytes and hash.
    dictionary: Dictionary<u128>,
    entries: Strings,
    starts: Vec<usize>,
    ids: Vec<u16>,
}

impl Coded {
    fn entry(&self, id: u16) -> &[u8] {
        let id = usize::from(id);
        &self.entries.bytes()[self.starts[id]..][..self.entries.lengths()[id] as usize]
    }

    #[cold]
    fn insert(&mut self, key: u128, value: &[u8]) -> u16 {
        self.starts.push(self.entries.bytes().len());
        self.entries.push(value);
        self.dictionary.insert(key)
    }

    fn extend(&mut self, views: &[u128], buffers: &[Buffer]) {
        let mut ids = [0; TRIAL];
        if views.iter().fold(true, |all, &view| all & (view_length(view) <= INLINE)) {
            self.dictionary.warm(views);
            ids.iter_mut().zip(views).for_each(|(id, &view)| *id = self.short(view));
        } else {
            self.find_mixed(views, buffers, &mut ids);
        }
        self.ids.extend_from_slice(&ids[..views.len()]);
    }

    #[inline(always)]
    fn short(&mut self, view: u128) -> u16 {
        let found = self.dictionary.find(view, |_| true);
        found.unwrap_or_else(|| self.insert(view, &view.to_le_bytes()[4..4 + view_length(view)]))
    }

    fn find_mixed(&mut self, views: &[u128], buffers: &[Buffer], ids: &mut [u16; TRIAL]) {
        // Sorting the rows by kind first spares the loops below a branch that cannot be foreseen.
        // Rows that a join gathered from one row share their view, so only the first of them is looked up.
        let (mut shorts, mut longs, mut counts) = ([0u16; TRIAL], [0u16; TRIAL], (0, 0));
        let (mut firsts, mut before) = ([0u16; TRIAL], (0, 0));
        for ((row, &view), first) in (0..).zip(views).zip(&mut firsts) {
            let (is_new, is_short) = (row == 0 || view != before.0, view_length(view) <= INLINE);
            (shorts[counts.0], longs[counts.1]) = (row, row);
            counts = (counts.0 + usize::from(is_new & is_short), counts.1 + usize::from(is_new & !is_short));
            before = (view, select_unpredictable(is_new, row, before.1));
            *first = before.1;
        }
        for row in shorts[..counts.0].iter().map(|&row| usize::from(row)) {
            ids[row] = self.short(views[row]);
        }
        let longs = longs[..counts.1].iter().map(|&row| usize::from(row));
        let value = |row: usize| &view_onward(views[row], buffers)[..view_length(views[row])];
        let key = |row: usize| {
            let mut hasher = self.dictionary.hasher.build_hasher();
            hasher.write(value(row));
            u128::from(views[row] as u64) | u128::from(hasher.finish()) << 64
        };
        let keys: Vec<u128> = longs.clone().map(key).collect();
        self.dictionary.warm(&keys);
        for (row, key) in longs.zip(keys) {
            let found = self.dictionary.find(key, |id| self.entry(id) == value(row));
            ids[row] = found.unwrap_or_else(|| self.insert(key, value(row)));
        }
        for (row, &first) in firsts[..views.len()].iter().enumerate() {
            ids[row] = ids[usize::from(first)];
        }
    }
}
