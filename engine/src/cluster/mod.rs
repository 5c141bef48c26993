//! Runs the costly parts of a flow on Apache DataFusion Ballista.
//!
//! Operators are closures, so no plan travels. The client finds the [`cut`]s below which rows can be worked on apart,
//! and sends one [`order`] for each share of a source. An executor compiles the same plan from a [`recipe`], and stages
//! that share's rows or encoded parts. The client takes each share once and in order, and alone commits.

// Without Ballista, no run gets as far as an executor.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

#[cfg_attr(not(feature = "cluster"), path = "absent.rs")]
mod ballista;
mod cut;
mod delivery;
mod order;
mod parts;
mod placement;
mod portable;
mod recipe;
mod remote;
mod reply;
mod server;
mod share;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;

pub use placement::placements;
pub use remote::Remote;
pub use server::{ClusterEvent, ClusterExecutor, ClusterScheduler};

use self::ballista::Link;
use self::portable::Portable;
use crate::assemble::Compiled;
use crate::compile::Learned;
use crate::{Error, Flow, Options, Report, Result};

/// The cluster's part in one attempt at a run.
#[derive(Default)]
pub struct Session(Option<Arc<Link>>);

impl Session {
    /// If the options name a cluster, swaps what it can do for operators that ask it to.
    pub async fn open(
        flow: &Flow,
        compiled: &mut Compiled,
        learned: &Learned,
        options: &Options,
        report: &mut Report,
    ) -> Result<Self> {
        let Some(cluster) = &options.cluster else { return Ok(Self(None)) };
        let portable = Portable::find(flow, compiled, options);
        let cuts = cut::find(compiled, &portable);
        if cuts.is_empty() {
            report.notes.push("nothing of this flow ran on the cluster; `explain --cluster` says why".to_owned());
            return Ok(Self(None));
        }
        let link = Arc::new(options.cancel.guard(Link::open(cluster)).await??);
        let swap = |cut: &cut::Cut| {
            let recipe = recipe::Recipe::new(flow, compiled, learned, cut.step);
            Ok((cut.plan.address(), Remote::plan(cut, recipe, compiled, link.clone())?))
        };
        let swapped: HashMap<_, _> = cuts.iter().map(swap).collect::<Result<_>>()?;
        compiled.load.rows.plan = compiled.load.rows.plan.swapping(swapped);
        Ok(Self(Some(link)))
    }

    /// Ends the work that nobody waits for any more, and has the executors clear what they staged.
    pub async fn close(self) {
        if let Some(link) = self.0 {
            link.close().await;
        }
    }
}

fn failed(what: impl Into<String>, cause: impl ToString) -> Error {
    Error::Failed { what: what.into(), cause: cause.to_string() }
}
