//! Appends the parts that a cluster's executors have encoded. They have counted the rows too.

use thalweg_connectors::{Load, crash_point};

use super::Loader;
use crate::Result;
use crate::cluster::Remote;

impl Loader {
    pub(super) fn is_packed(&self) -> bool {
        self.loading.rows.plan.operator::<Remote>().is_some_and(Remote::packs)
    }

    /// Tells how many rows they hold.
    pub(super) fn write_packed(&self, load: &dyn Load) -> Result<u64> {
        let tally = self.run.tally(self.loading.step);
        for parts in self.collect(&self.flow_rows(None)?, || Ok(Vec::new())) {
            for part in parts? {
                let bytes = Remote::packed(&part)?;
                tally.clock.time(|| load.add_packed(&bytes))?;
                crash_point("load-inserted");
            }
        }
        Ok(tally.rows_out.get())
    }
}
