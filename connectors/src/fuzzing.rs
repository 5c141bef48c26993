//! The private parsers that the targets in `fuzz/` reach, since no server stands behind them there. Not a stable API.

pub use crate::datastore::odata::batch::outcomes;
pub use crate::datastore::odata::fault::{document, explain};
pub use crate::datastore::odata::metadata::Metadata;
pub use crate::datastore::odata::notation::respelling;
pub use crate::datastore::odata::page::Page;
pub use crate::datastore::postgres::log::gather::Gatherer;
pub use crate::datastore::postgres::log::pgoutput::{Message, Tuple, Value, parse};
pub use crate::format::json::{Envelope, JsonRows};
pub use crate::format::parquet::SnappyPage;
pub use crate::format::text::{Sizes, line_breaks};
pub use crate::vector::{Kernel, Vectors, WORD, for_each_word, run_on_each};

/// A file of these bytes.
pub fn input(name: &str, bytes: &[u8]) -> crate::format::Input {
    crate::format::Input::in_memory(name.into(), bytes.to_vec().into())
}
