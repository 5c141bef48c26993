//! What stands in for the target while a flow is timed.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_connectors::datastore::Destination;
use thalweg_connectors::{Encoder, Load, Part, Refusal, Result, Target, file};

use super::Place;

/// A file or folder of the same name, and so of the same format, in the rehearsal's folder.
pub fn location(folder: &Path, real: &str) -> String {
    let shown = file::shown(real);
    let name = Path::new(&shown).file_name().unwrap_or("target".as_ref());
    format!("{}{}", folder.join(name).display(), if shown.ends_with('/') { "/" } else { "" })
}

impl Place {
    /// Even a load that is rolled back would take a table's locks, draw its numbers and fire its triggers.
    pub(super) fn untouched(self) -> Self {
        Self { destination: Some(Destination::Stream(Arc::new(Nowhere))), created: None, ..self }
    }
}

#[derive(Debug)]
struct Nowhere;

impl Target for Nowhere {
    fn begin(&self, _: &dyn Fn()) -> Result<Box<dyn Load>> {
        Ok(Box::new(Self))
    }
}

impl Load for Nowhere {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Self))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Encoder for Nowhere {
    fn write(&mut self, _: &RecordBatch) -> Result<Vec<Refusal>> {
        Ok(Vec::new())
    }

    fn finish(&mut self) -> Result<Part> {
        Ok(Box::new(|| Ok(())))
    }
}
