//! Compares the catalog with the datastores, and repairs the flows.

mod status;

pub use status::SyncStatus;

pub fn unattended(_: &crate::Flow, _: &thalweg_dsl::Name, _: &crate::Options) -> crate::Result<Vec<String>> {
    Err(crate::Error::Failed { what: "`sync`".into(), cause: "this build lacks the step".into() })
}
