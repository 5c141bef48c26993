//! A target with `output`, which hands its rows to the program.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use parking_lot::Mutex;
use thalweg_connectors::datastore::Destination;
use thalweg_connectors::{self as connectors, Encoder, Part, Refusal, types};
use thalweg_dsl::{Column, Name};

use super::Place;
use crate::compile::{Compiler, lasting_store, may_start_over};
use crate::plan::spool::Store;
use crate::program::{BoxError, Load, OUTPUT, Target, failed, named, shown};

pub fn open(compiler: &Compiler, name: &Name, columns: &[Column]) -> Place {
    let fields = columns.iter().map(|column| types::field(column).with_nullable(!column.not_null));
    let target = named(&compiler.options.outputs, name).cloned();
    let outlet = Outlet {
        holds_back: target.as_ref().is_some_and(|target| !target.can_start_over()) && may_start_over(&compiler.sources),
        target,
        name: name.clone(),
        place: shown(OUTPUT, name).into(),
        schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        memory: compiler.options.memory,
    };
    Place {
        endpoint: Default::default(),
        shown: outlet.place.to_string(),
        destination: Some(Destination::Stream(Arc::new(outlet))),
        created: None,
    }
}

#[derive(Clone)]
struct Outlet {
    /// A check and a preview need none.
    target: Option<Arc<dyn Target>>,
    name: Name,
    place: Arc<str>,
    schema: SchemaRef,
    holds_back: bool,
    memory: Option<usize>,
}

impl fmt::Debug for Outlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

impl connectors::Target for Outlet {
    fn begin(&self, _: &dyn Fn()) -> connectors::Result<Box<dyn connectors::Load>> {
        let target = self.target.clone().ok_or_else(|| connectors::Error::Mismatch {
            file: self.name.span.to_string().into(),
            cause: format!("nothing takes the output `{}`", self.name.value),
            fix: "run this flow from Rust or Python and take it there, or give the target a `file`".to_owned(),
        })?;
        let schema = self.schema.clone();
        let load = match self.holds_back {
            true => Box::new(HeldBack { target, schema, store: lasting_store(self.memory), batches: 0 }),
            false => target.begin(schema).map_err(|cause| failed("load", &self.place, cause))?,
        };
        Ok(Box::new(Loading { outlet: self.clone(), load: Arc::new(Mutex::new(Some(load))) }))
    }
}

/// Empty once the load has ended.
type SharedLoad = Arc<Mutex<Option<Box<dyn Load>>>>;

struct Loading {
    outlet: Outlet,
    load: SharedLoad,
}

/// Ends the program's load, although a lane may still hold an encoder.
impl Drop for Loading {
    fn drop(&mut self) {
        self.load.lock().take();
    }
}

impl connectors::Load for Loading {
    fn encoder(&self) -> connectors::Result<Box<dyn Encoder>> {
        Ok(Box::new(Gathering { outlet: self.outlet.clone(), load: self.load.clone(), batches: Vec::new() }))
    }

    fn commit(self: Box<Self>) -> connectors::Result<()> {
        let load = self.load.lock().take();
        load.map_or(Ok(()), Load::commit).map_err(|cause| failed("load", &self.outlet.place, cause))
    }
}

struct Gathering {
    outlet: Outlet,
    load: SharedLoad,
    batches: Vec<RecordBatch>,
}

impl Encoder for Gathering {
    fn write(&mut self, batch: &RecordBatch) -> connectors::Result<Vec<Refusal>> {
        let Outlet { schema, place, .. } = &self.outlet;
        let own = RecordBatch::try_new(schema.clone(), batch.columns().to_vec());
        self.batches.push(own.map_err(|cause| failed("load", place, cause))?);
        Ok(Vec::new())
    }

    fn finish(&mut self) -> connectors::Result<Part> {
        let (batches, load, place) = (std::mem::take(&mut self.batches), self.load.clone(), self.outlet.place.clone());
        Ok(Box::new(move || {
            let write = |load: &mut Box<dyn Load>| batches.into_iter().try_for_each(|batch| load.write(batch));
            load.lock().as_mut().map_or(Ok(()), write).map_err(|cause| failed("load", &place, cause))
        }))
    }
}

/// Begins the program's load only when the run can no longer start over.
struct HeldBack {
    target: Arc<dyn Target>,
    schema: SchemaRef,
    store: Store,
    batches: usize,
}

impl Load for HeldBack {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        self.batches += 1;
        Ok(self.store.push(vec![batch])?)
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        let mut load = self.target.begin(self.schema)?;
        for number in 0..self.batches {
            self.store.read(number)?.into_iter().try_for_each(|batch| load.write(batch))?;
        }
        load.commit()
    }
}
