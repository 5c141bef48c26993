//! What a source wants from its files, and what every format does alike to deliver it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use thalweg_dsl::{Column, Type, fold, nearest};

use super::Input;
use crate::{Block, Error, Hint, Place, Refusal, Request, Result, types};

/// Where a source's column comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Listed in `schema`: every file must have it.
    Declared,
    /// Found in the files and typed by them: a value that does not fit is an [`Error::Widen`].
    Inferred,
    /// Found in the files and typed by `"*"`.
    Rest,
    /// The same for all rows of a file, such as its name or a partition's value: see [`Input::constant`].
    Constant,
    Line,
}

impl Origin {
    fn is_in_file(self) -> bool {
        matches!(self, Origin::Declared | Origin::Inferred | Origin::Rest)
    }
}

/// One reading of a source.
#[derive(Debug)]
pub struct Scan {
    columns: Vec<(Column, Origin)>,
    declared: Vec<Column>,
    /// Positions in `columns`, by folded name.
    by_name: HashMap<String, Vec<usize>>,
    keeps_rest: bool,
    request: Request,
    schema: SchemaRef,
}

/// A wanted column that a file has.
#[derive(Debug, Clone)]
pub struct Field {
    pub column: Column,
    /// Among the file's own columns.
    pub position: usize,
    /// In the batch, which is what [`Refusal::column`] names.
    pub slot: usize,
    /// Whether a value that does not fit is an [`Error::Widen`] rather than a refusal.
    pub inferred: bool,
    pub hints: Vec<Hint>,
}

impl Scan {
    /// `keeps_rest` says that the source takes the columns which its schema does not list.
    pub fn new(columns: Vec<(Column, Origin)>, keeps_rest: bool, request: Request) -> Arc<Self> {
        let declared = columns.iter().filter(|(_, origin)| *origin == Origin::Declared);
        let declared = declared.map(|(column, _)| column.clone()).collect();
        let mut by_name = HashMap::<String, Vec<usize>>::default();
        for (index, (column, _)) in columns.iter().enumerate() {
            by_name.entry(fold(&column.name)).or_default().push(index);
        }
        let schema = types::schema(request.columns.iter().map(|&index| &columns[index].0));
        Arc::new(Self { columns, declared, by_name, keeps_rest, request, schema })
    }

    /// The columns that `schema` lists, wanted or not.
    pub fn declared(&self) -> &[Column] {
        &self.declared
    }

    /// Whether [`Binding::block`] asks for the line of every row, and not only of those that are refused.
    pub fn wants_lines(&self) -> bool {
        self.request.columns.iter().any(|&index| self.columns[index].1 == Origin::Line)
    }

    /// Whether the source has a column of exactly this spelling, wanted or not.
    pub fn has(&self, name: &str) -> bool {
        let alike = self.by_name.get(&fold(name));
        alike.is_some_and(|alike| alike.iter().any(|&index| self.columns[index].0.name == name))
    }

    /// Whether the source takes the columns that its schema does not list.
    pub fn keeps_rest(&self) -> bool {
        self.keeps_rest
    }

    /// Whether a column of this name, met late in a file, has to be reported as an [`Error::Widen`].
    pub fn is_late(&self, name: &str) -> bool {
        self.keeps_rest && !self.by_name.contains_key(&fold(name))
    }

    /// Finds the source's columns among a file's own names. Letter case only tells apart names that need it.
    pub fn bind(self: &Arc<Self>, input: &Input, names: &[impl AsRef<str>]) -> Result<Binding> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let mismatch = |cause, fix| Error::Mismatch { file: input.name().clone(), cause, fix };
        let mut candidates = vec![Vec::new(); self.columns.len()];
        for (position, &name) in names.iter().enumerate() {
            let Some(alike) = self.by_name.get(&fold(name)) else {
                if self.keeps_rest {
                    let place = Place { file: input.name().clone(), line: 1 };
                    return Err(Error::Widen { place, column: name.into(), value: name.into(), wider: Type::Text });
                }
                continue;
            };
            let exact = alike.iter().find(|&&index| self.columns[index].0.name == name);
            if let Some(&index) = exact.or(alike.first()) {
                candidates[index].push(position);
            }
        }
        let mut positions = Vec::with_capacity(candidates.len());
        for ((column, origin), mut found) in self.columns.iter().zip(candidates) {
            let name = &column.name;
            if found.iter().any(|&position| names[position] == name) {
                found.retain(|&position| names[position] == name);
            }
            if found.len() > 1 && origin.is_in_file() {
                return Err(mismatch(format!("two columns are named `{name}`"), "rename one in the file".into()));
            }
            if found.is_empty() && *origin == Origin::Declared {
                let fix = format!("{}\nif it was renamed, `thalweg sync` repairs the flow", missing_fix(name, &names));
                return Err(mismatch(format!("the column `{name}` is missing"), fix));
            }
            positions.push(found.first().copied());
        }
        Ok(self.binding(input, &positions))
    }

    /// For a format whose rows carry their own names: every wanted column is a field, to be looked up in each row.
    pub fn bind_by_row(self: &Arc<Self>, input: &Input) -> Binding {
        self.binding(input, &(0..self.columns.len()).map(Some).collect::<Vec<_>>())
    }

    fn binding(self: &Arc<Self>, input: &Input, positions: &[Option<usize>]) -> Binding {
        let field = |(slot, &index): (usize, &usize)| {
            let (column, origin) = &self.columns[index];
            let position = positions[index].filter(|_| origin.is_in_file())?;
            let hints = self.request.hints.iter().filter(|hint| hint.column == index).cloned().collect();
            Some(Field { column: column.clone(), position, slot, inferred: *origin == Origin::Inferred, hints })
        };
        let fields = self.request.columns.iter().enumerate().filter_map(field).collect();
        Binding { scan: self.clone(), input: input.clone(), fields }
    }
}

fn missing_fix(name: &str, names: &[&str]) -> String {
    const LISTED: usize = 12;
    if let Some(near) = nearest(name, names.iter().copied()) {
        return format!("did you mean `{near}`?");
    }
    let listed: Vec<String> = names.iter().take(LISTED).map(|name| format!("`{name:.60}`")).collect();
    match names.len() {
        0 => "the file has no columns".into(),
        1..=LISTED => format!("the file has {}", listed.join(", ")),
        _ => format!("the file has {}, ...", listed.join(", ")),
    }
}

/// A scan, bound to one file.
#[derive(Debug)]
pub struct Binding {
    scan: Arc<Scan>,
    input: Input,
    fields: Vec<Field>,
}

impl Binding {
    /// What the format has to read, by ascending slot. May be empty.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn place(&self, line: u64) -> Place {
        Place { file: self.input.name().clone(), line }
    }

    /// Makes a block of one array for each field. Adds the columns that the file lacks, checks `not null`, and sorts
    /// the refusals and gives them their place. `line` is asked for a row's line only where one is needed, by
    /// ascending row. The block's `bytes` are the caller's to count.
    pub fn block(
        &self,
        arrays: Vec<ArrayRef>,
        rows: usize,
        mut refused: Vec<Refusal>,
        mut line: impl FnMut(usize) -> u64,
    ) -> Result<Block> {
        let scan = &*self.scan;
        let invalid = |cause| self.input.failed(std::io::Error::other(cause));
        let lines = scan.wants_lines().then(|| Int64Array::from_iter_values((0..rows).map(|row| line(row) as i64)));
        let mut read = self.fields.iter().zip(arrays).peekable();
        let mut columns = Vec::with_capacity(scan.request.columns.len());
        for (slot, &index) in scan.request.columns.iter().enumerate() {
            let (column, origin) = &scan.columns[index];
            let array = match (read.next_if(|(field, _)| field.slot == slot), self.input.constant(index), &lines) {
                (Some((_, array)), ..) => array,
                (None, Some(value), _) => {
                    arrow::compute::take(value, &UInt32Array::from_value(0, rows), None).map_err(invalid)?
                }
                (None, None, Some(lines)) if *origin == Origin::Line => Arc::new(lines.clone()),
                (None, None, _) => new_null_array(scan.schema.field(slot).data_type(), rows),
            };
            if column.not_null && array.null_count() > 0 {
                refuse_nulls(&array, slot, &mut refused);
            }
            columns.push(array);
        }
        refused.sort_by_key(|refusal| (refusal.row, refusal.column));
        for refusal in refused.iter_mut().filter(|refusal| refusal.place.is_none()) {
            let known = lines.as_ref().and_then(|lines| lines.values().get(refusal.row));
            refusal.place = Some(self.place(known.map_or_else(|| line(refusal.row), |&line| line as u64)));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(scan.schema.clone(), columns, &options).map_err(invalid)?;
        Ok(Block { refused, ..batch.into() })
    }
}

/// A value that was refused is NULL too, and keeps its own reason.
pub fn refuse_nulls(array: &dyn Array, slot: usize, refused: &mut Vec<Refusal>) {
    let explained = refused.iter().filter(|refusal| refusal.column.is_none_or(|column| column == slot));
    let explained: foldhash::HashSet<usize> = explained.map(|refusal| refusal.row).collect();
    let nulls = (0..array.len()).filter(|row| array.is_null(*row) && !explained.contains(row));
    let reason = "the value is missing, but the column is `not null`";
    refused.extend(nulls.map(|row| Refusal {
        row,
        column: Some(slot),
        value: None,
        reason: reason.into(),
        place: None,
    }));
}
