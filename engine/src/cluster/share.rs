//! One share of a source, as an executor's scan reads it.

use std::fmt;
use std::sync::{Arc, Once};

use thalweg_connectors::share::Share;
use thalweg_connectors::{Hint, Request, Size, Source, Unit, Units};
use thalweg_dsl::Column;

use crate::run::{OnRefusal, Run};

/// Every share reads the held sides of its joins, and only the first counts them. They are read to their end before the
/// share's own first row, so the others forget all that was counted or refused until then.
pub struct SharedOut {
    pub source: Arc<dyn Source>,
    pub share: Share,
    pub hints: Vec<Hint>,
    pub forgets: Option<Arc<Run>>,
}

fn forget(run: &Arc<Run>) {
    run.tallies().flat_map(|(_, tally)| tally.counters()).for_each(|counter| counter.reset());
    if let OnRefusal::SetAside(rejects) = &run.on_refusal {
        drop(rejects.drain());
    }
}

impl Source for SharedOut {
    fn columns(&self) -> &[Column] {
        self.source.columns()
    }

    fn size(&self) -> Size {
        self.source.size()
    }

    fn read(&self, request: &Request) -> thalweg_connectors::Result<Units> {
        let request = Request { columns: request.columns.clone(), hints: self.hints.clone() };
        let units = self.source.divisible().map(|source| source.read_share(&request, &self.share)).transpose()?;
        let (once, forgets) = (Arc::new(Once::new()), self.forgets.clone());
        // A share without rows must forget too.
        let nothing: Unit = Box::new(std::iter::empty());
        Ok(Box::new([Ok(nothing)].into_iter().chain(units.into_iter().flatten()).map(move |unit| {
            let (mut blocks, once, forgets) = (unit?, once.clone(), forgets.clone());
            Ok(Box::new(std::iter::from_fn(move || {
                once.call_once(|| forgets.iter().for_each(forget));
                blocks.next()
            })) as Unit)
        })))
    }
}

impl fmt::Debug for SharedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.fmt(f)
    }
}
