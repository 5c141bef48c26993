//! Reads a text file as a run does, and checks what holds for every format.

use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::RecordBatch;
use thalweg_connectors::format::{self, Layout, Origin, Scan, Writer};
use thalweg_connectors::fuzzing::{Sizes, input};
use thalweg_connectors::value::text_at;
use thalweg_connectors::{Error, Request, Result};
use thalweg_dsl::{Column, Format, FormatType, Type};

pub type Values = Vec<Option<String>>;

/// What a flow says of a file.
#[derive(Debug, Clone)]
pub struct Source {
    pub kind: FormatType,
    pub format: Format,
    /// Without any, they are inferred.
    pub declared: Vec<Column>,
}

#[derive(Debug, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Each with its line. A refused one has the reason in place of its values.
    pub rows: Vec<(u64, Result<Values, String>)>,
    empty_rows: u64,
    batches: Vec<RecordBatch>,
}

impl Source {
    /// `declared` is such as `id int; name`, with `text` as the default.
    pub fn new(kind: FormatType, format: Format, declared: &str) -> Self {
        let column = |entry: &str| {
            let (name, ty) = entry.split_once(' ').unwrap_or((entry, "text"));
            Column::new(name, ty.parse().unwrap())
        };
        Self { kind, format, declared: declared.split_terminator("; ").map(column).collect() }
    }

    /// The table, which has to be the same wherever the file is cut into units and blocks.
    pub fn read(&self, file: &[u8]) -> Option<Table> {
        let mut hasher = DefaultHasher::new();
        file.hash(&mut hasher);
        let [unit, block, sample, ..] = hasher.finish().to_le_bytes().map(|byte| 1 + usize::from(byte));
        let whole = self.widening(file, Sizes { sample, ..Sizes::default() }, None);
        // In JSON a late key's first block decides the type of what it leaves empty, such as the items of `[]`.
        let is_json = matches!(self.kind, FormatType::Json | FormatType::Jsonl);
        let known = whole.as_ref().ok().filter(|_| is_json).map(|whole| whole.columns.clone());
        let sizes = Sizes { unit: unit.div_ceil(2), block: block.div_ceil(4), sample };
        let mut cut = self.widening(file, sizes, known);
        // A column with the other decimal mark stays text, if that is met before the one that showed the mark turns text.
        if let (Ok(whole), Ok(other)) = (&whole, &cut)
            && file.contains(&b'.')
            && file.contains(&b',')
            && whole.columns.iter().zip(&other.columns).any(|(a, b)| a.ty.is_number() != b.ty.is_number())
        {
            cut = self.widening(file, sizes, Some(whole.columns.clone()));
        }
        match (whole, cut) {
            (Ok(whole), Ok(cut)) => {
                assert_eq!((&whole.columns, &whole.rows, whole.empty_rows), (&cut.columns, &cut.rows, cut.empty_rows));
                assert!(whole.rows.is_sorted_by_key(|(line, _)| line));
                Some(whole)
            }
            // Of two faults in a file, either may be met first.
            (Err(_), Err(_)) => None,
            (whole, cut) => panic!("whole: {whole:?}\ncut: {cut:?}"),
        }
    }

    /// With the sizes of a run.
    pub fn read_whole(&self, file: &[u8]) -> Result<Table> {
        self.widening(file, Sizes::default(), None)
    }

    /// Starts over whenever a late value widens a column, which has to come to an end.
    fn widening(&self, file: &[u8], sizes: Sizes, known: Option<Vec<Column>>) -> Result<Table> {
        let input = input("in", file);
        let reader = format::cutting_reader(self.kind, &self.format, input.name(), sizes)?;
        let is_inferred = self.declared.is_empty();
        let origin = if is_inferred { Origin::Inferred } else { Origin::Declared };
        let read = |columns: &[Column]| {
            let line = (Column::new("\0line", Type::BigInt), Origin::Line);
            let all = columns.iter().map(|column| (column.clone(), origin)).chain([line]).collect();
            let request = Request { columns: (0..=columns.len()).collect(), hints: Vec::new() };
            let mut table = Table { columns: columns.to_vec(), ..Table::default() };
            for unit in reader.read(&input, &Scan::new(all, is_inferred, request))? {
                unit?.try_for_each(|block| block.map(|block| table.add(block)))?;
            }
            Ok(table)
        };
        if !is_inferred {
            return read(&self.declared);
        }
        let found = reader.describe(&input, &[], true)?.columns.into_iter();
        let found = found.map(|(name, ty)| Column::new(name, ty.unwrap_or(Type::Text)));
        let mut columns = known.unwrap_or_else(|| found.collect());
        for _ in 0..=file.len() {
            match read(&columns) {
                Err(Error::Widen { column, wider, .. }) => match columns.iter_mut().find(|old| old.name == column) {
                    Some(old) => assert_ne!(std::mem::replace(&mut old.ty, wider.clone()), wider, "{column}"),
                    None => columns.push(Column::new(column, wider)),
                },
                outcome => return outcome,
            }
        }
        panic!("the columns never stop widening: {columns:?}")
    }

    /// Whatever the format's writer takes of a table has to read back the same.
    pub fn write_and_read(&self, table: &Table) {
        let named = |(index, column): (usize, &Column)| Column::new(format!("c{index}"), column.ty.clone());
        let columns: Vec<Column> = table.columns.iter().enumerate().map(named).collect();
        let (file, extension) = ("out".into(), format::extension(self.kind).into());
        // Nothing is left to be guessed: whether it is a list, or what the mark in `1.200` means.
        let format =
            Format { kind: Some(self.kind), decimal: self.format.decimal.or(Some('.')), ..self.format.clone() };
        let layout = Layout { file, extension, format: format.clone(), columns: columns.clone() };
        let Ok(Writer::Text(writer)) = format::writer(self.kind, &layout) else { return };
        let (mut text, mut written) = (writer.header(), Vec::new());
        for batch in &table.batches {
            let refused = writer.encoder().encode(batch, &mut text).unwrap();
            let kept = (0..batch.num_rows()).filter(|row| refused.iter().all(|refusal| refusal.row != *row));
            written.extend(kept.map(|row| Ok(values(batch, row))));
        }
        text.extend(writer.footer());
        // As a file target does.
        if text.starts_with("\u{feff}".as_bytes()) {
            text.splice(..0, "\u{feff}".bytes());
        }
        // A row of nothing but NULLs may be an empty line, and a fixed field of blanks is NULL.
        let has_values = |row: &Result<Values, String>| !row.as_ref().is_ok_and(|row| row.iter().all(Option::is_none));
        if self.kind == FormatType::Fixed {
            written.iter_mut().flatten().flatten().for_each(|value| _ = value.take_if(|value| value.is_empty()));
        }
        written.retain(has_values);
        // Zeros at the start are taken for UTF-16, and refused.
        if !written.is_empty() && !text.iter().take(2).any(|byte| *byte == 0) {
            let read =
                Source { kind: self.kind, format, declared: columns }.read_whole(&text).unwrap().rows.into_iter();
            let read: Vec<_> = read.map(|(_, row)| row).filter(has_values).collect();
            assert_eq!(read, written, "{:?} from {:?}", table.columns, String::from_utf8_lossy(&text));
        }
    }
}

impl Table {
    fn add(&mut self, mut block: thalweg_connectors::Block) {
        check(&block);
        let lines = block.batch.remove_column(self.columns.len());
        for row in 0..block.batch.num_rows() {
            let line = text_at(&lines, row).unwrap().parse().unwrap();
            let refusal = block.refused.iter().find(|refusal| refusal.row == row);
            assert!(refusal.is_none_or(|refusal| refusal.place.as_ref().unwrap().line == line));
            self.rows.push((line, refusal.map_or_else(|| Ok(values(&block.batch, row)), |it| Err(it.reason.clone()))));
        }
        self.empty_rows += block.empty_rows;
        self.batches.push(block.batch);
    }

    /// The rows that are not refused, each with the text of its line.
    pub fn beside<'a>(&'a self, file: &'a [u8]) -> Vec<(&'a str, &'a Values)> {
        let lines = str::from_utf8(file).map(lines).unwrap_or_default();
        let rows = self.rows.iter().filter(|_| !lines.is_empty());
        rows.filter_map(|(line, values)| Some((lines[*line as usize - 1], values.as_ref().ok()?))).collect()
    }
}

/// Arrays that are built without a check have to pass one.
pub fn check(block: &thalweg_connectors::Block) {
    block.batch.columns().iter().for_each(|values| values.to_data().validate_full().unwrap());
    assert!(block.refused.iter().all(|refusal| refusal.row < block.batch.num_rows()));
}

pub fn values(batch: &RecordBatch, row: usize) -> Values {
    batch.columns().iter().map(|values| text_at(values, row)).collect()
}

/// They end in LF, CRLF or CR.
pub fn lines(text: &str) -> Vec<&str> {
    text.strip_prefix('\u{feff}').unwrap_or(text).lines().flat_map(|line| line.split('\r')).collect()
}
