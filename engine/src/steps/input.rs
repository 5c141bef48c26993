//! A source with `input`: binds the program's columns, cuts its batches into units, and converts them exactly.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, SchemaRef};
use thalweg_connectors::format::refuse_nulls;
use thalweg_connectors::value::{Fit, Rounding, convert, fit};
use thalweg_connectors::{Block, Error, Place, Refusal, Request, Result, Size, Unit, Units, types};
use thalweg_dsl::flow::{InputSource, Rest, Schema};
use thalweg_dsl::{Code, Column, Diagnostic, Span, Spanned, Type, same_name};

use crate::compile::{Checked, Compiler, Opened, Purpose, Unopened, all};
use crate::plan::order::{BATCH_ROWS, UNIT_ROWS, pieces};
use crate::program::input::Rows;
use crate::program::{Batches, INPUT, Input, Source, failed, named, shown};

/// Ends a unit of wide rows early, so that a stream is read in flat memory.
const UNIT_BYTES: usize = 64 << 20;

pub fn open(compiler: &mut Compiler, syntax: &InputSource) -> Checked<Opened> {
    let (name, step) = (&syntax.input, compiler.step);
    let shown = shown(INPUT, name);
    let source = match named(&compiler.options.inputs, name) {
        Some(Input(Rows::Repeatable(source))) => source.clone(),
        Some(Input(Rows::Once(input))) => compiler.learned.replays.source(step, input),
        None if compiler.purpose == Purpose::Check && syntax.schema.rest == Rest::Skip => {
            let columns = syntax.schema.columns.iter().map(|column| column.value.clone()).collect();
            return Ok(Opened::new(step, shown, Arc::new(Unopened(columns))));
        }
        None => {
            let help = match compiler.purpose {
                Purpose::Check => "hand it in from Rust or Python, or declare its columns in `schema`",
                _ => "run this flow from Rust or Python, and hand it in there",
            };
            let missing = Diagnostic::error(Code::NoValue, &name.span, format!("no input `{}` is given", name.value));
            return Err(missing.help(help).suggest(name, compiler.options.inputs.iter().map(|(own, _)| &**own)).into());
        }
    };
    let (schema, place) = (source.schema(), shown.as_str().into());
    let (positions, columns) = bind(&syntax.schema, &schema, &name.span)?.into_iter().unzip();
    Ok(Opened::new(step, shown, Arc::new(Bound { source, schema, place, positions, columns })))
}

/// The source's columns, each with its position among the program's.
fn bind(declared: &Schema, given: &SchemaRef, span: &Span) -> Checked<Vec<(usize, Column)>> {
    let fields = given.fields();
    let find = |column: &Spanned<Column>| {
        let error = |message| Diagnostic::error(Code::UnreadableSource, &column.span, message);
        let mut found: Vec<usize> =
            (0..fields.len()).filter(|at| same_name(fields[*at].name(), &column.name)).collect();
        if found.iter().any(|at| *fields[*at].name() == column.name) {
            found.retain(|at| *fields[*at].name() == column.name);
        }
        match found[..] {
            [at] => convertible(&fields[at], &column.ty, &column.span).map(|()| (at, column.value.clone())),
            [] => Err(error(format!("the input has no column `{}`", column.name))
                .suggest(&column.name, fields.iter().map(|field| field.name().as_str()))
                .into()),
            _ => Err(error(format!("the input has two columns named `{}`", column.name)).help("rename one").into()),
        }
    };
    let listed = all(declared.columns.iter().map(find))?;
    let rest = fields.iter().enumerate().filter(|(at, _)| listed.iter().all(|(taken, _)| taken != at));
    let rest = all(rest.filter_map(|(at, field)| {
        let ty = match &declared.rest {
            Rest::Skip => return None,
            Rest::Infer => Ok(types::from_arrow(field.data_type()).unwrap_or(Type::Text)),
            Rest::As(ty) => convertible(field, ty, span).map(|()| ty.clone()),
        };
        Some(ty.map(|ty| (at, Column::new(field.name(), ty))))
    }))?;
    Ok([listed, rest].concat())
}

fn convertible(field: &Field, wanted: &Type, span: &Span) -> Checked<()> {
    match types::from_arrow(field.data_type()) {
        Some(own) if !field.data_type().is_null() && fit(&own, wanted) == Fit::Never => {
            let message = format!("the input's column `{}` holds {own}, which cannot become {wanted}", field.name());
            Err(Diagnostic::error(Code::UnreadableSource, span, message).help(format!("declare it as {own}")).into())
        }
        _ => Ok(()),
    }
}

struct Bound {
    source: Arc<dyn Source>,
    schema: SchemaRef,
    place: Arc<str>,
    columns: Vec<Column>,
    /// Of each column, in `schema`.
    positions: Vec<usize>,
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

impl thalweg_connectors::Source for Bound {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        Size { rows: self.source.rows(), bytes: None }
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let positions: Vec<usize> = request.columns.iter().map(|column| self.positions[*column]).collect();
        let mut fields = positions.iter().map(|at| self.schema.field(*at));
        if let Some(field) = fields.find(|field| types::from_arrow(field.data_type()).is_none()) {
            let cause =
                format!("the column `{}` has the type {}, which cannot be read", field.name(), field.data_type());
            let fix = "leave it out with `schema` or `select`".to_owned();
            return Err(Error::Mismatch { file: self.place.clone(), cause, fix });
        }
        let batches = self.source.read(&positions).map_err(|cause| failed("read", &self.place, cause))?;
        let columns: Vec<Column> = request.columns.iter().map(|column| self.columns[*column].clone()).collect();
        let (given, place) = (self.schema.clone(), self.place.clone());
        let reading = Arc::new(Reading { schema: types::schema(&columns), columns, given, positions, place });
        let mut cutter = Cutter { reading, batches: batches.fuse(), rest: None, rows: 0 };
        Ok(Box::new(std::iter::from_fn(move || cutter.unit().transpose())))
    }
}

struct Cutter {
    reading: Arc<Reading>,
    batches: std::iter::Fuse<Batches>,
    /// What the last unit left of a batch.
    rest: Option<RecordBatch>,
    rows: u64,
}

impl Cutter {
    fn unit(&mut self) -> Result<Option<Unit>> {
        let (mut blocks, mut room, mut bytes) = (Vec::new(), UNIT_ROWS, 0);
        while room > 0 && bytes < UNIT_BYTES {
            let Some(batch) = self.rest.take().map(Ok).or_else(|| self.batches.next()) else { break };
            let batch = batch.map_err(|cause| failed("read", &self.reading.place, cause))?;
            // It may still weigh much, by its dictionary or its lists' items, and a unit without rows ends the input.
            if batch.num_rows() == 0 {
                continue;
            }
            let taken = batch.num_rows().min(room);
            for rows in pieces(0..taken, BATCH_ROWS) {
                blocks.push((batch.slice(rows.start, rows.len()), self.rows + rows.start as u64));
            }
            self.rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            self.rows += taken as u64;
            room -= taken;
            bytes += batch.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size()).sum::<usize>();
        }
        let reading = self.reading.clone();
        let block = move |(batch, before)| reading.block(&batch, before);
        Ok((room < UNIT_ROWS).then(|| Box::new(blocks.into_iter().map(block)) as Unit))
    }
}

struct Reading {
    /// The columns that are wanted, and their positions in `given`.
    columns: Vec<Column>,
    positions: Vec<usize>,
    schema: SchemaRef,
    given: SchemaRef,
    place: Arc<str>,
}

impl Reading {
    fn block(&self, batch: &RecordBatch, before: u64) -> Result<Block> {
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for (slot, (column, position)) in self.columns.iter().zip(&self.positions).enumerate() {
            let converted = convert(self.find(batch, *position)?, &column.ty, Rounding::Refuse);
            refused.extend(converted.faults.into_iter().map(|fault| {
                let (row, value, reason) = (fault.row, fault.value, fault.reason.to_string());
                Refusal { row, column: Some(slot), value, reason, place: None }
            }));
            if column.not_null && converted.values.null_count() > 0 {
                refuse_nulls(&converted.values, slot, &mut refused);
            }
            arrays.push(converted.values);
        }
        refused.sort_by_key(|refusal| (refusal.row, refusal.column));
        for refusal in &mut refused {
            refusal.place = Some(Place { file: self.place.clone(), line: before + refusal.row as u64 + 1 });
        }
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &rows);
        Ok(Block { refused, ..batch.map_err(|cause| failed("read", &self.place, cause))?.into() })
    }

    /// By name, since nothing holds a batch to the schema that was announced.
    fn find<'a>(&self, batch: &'a RecordBatch, position: usize) -> Result<&'a ArrayRef> {
        let name = self.given.field(position).name();
        match batch.schema_ref().fields().get(position) {
            Some(field) if field.name() == name => Ok(batch.column(position)),
            _ => batch
                .column_by_name(name)
                .ok_or_else(|| failed("read", &self.place, format!("a batch lacks the column `{name}`"))),
        }
    }
}
