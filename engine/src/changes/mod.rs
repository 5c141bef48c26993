//! Sources that deliver only what changed, and the subscriptions that remember how far a target has got.
//!
//! A flow is compiled as a full load. A [`Capture`] marks the source, and a [`Replication`] is the checked way from
//! there to the target. Only a run takes up the subscription, and puts the changes in the source's place.
//!
//! No step knows of deletes. Each change gets a hidden tag; upserts take it through the steps, and deletes wait beside
//! them. Afterwards the target is also told to delete the key of each change that neither arrived nor was rejected.

pub mod capture;
mod deliver;
mod faults;
mod feed;
mod flag;
mod kept;
mod reading;
mod replication;
mod route;
pub mod run;
pub mod store;
pub mod watermark;

pub use capture::{Capture, capture};
pub use replication::{Replication, replicate};
pub use run::{Offer, Subscribed};
pub use store::{Request, RequestKind};
