//! Compares the catalog with the datastores, and repairs the flows.

mod status;

pub use status::SyncStatus;
