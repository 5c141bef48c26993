//! The `call` step.

use super::Entries;
use crate::read::mapping;
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name, Text};

const MOST_AT_ONCE: usize = 256;

mapping! {
    /// Calls a web service for each row, and adds the reply as columns.
    #[derive(Debug, Clone)]
    pub struct Call {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// A datastore of the type `rest`.
        pub datastore: Name,
        /// The operation.
        pub object: Name,
        /// Expressions for the parameters and fields that are not filled from the input column of the same name.
        pub map: Entries<Text> => expression(),
        /// What comes before the name of each of the reply's columns.
        pub prefix: String => or_default(),
        /// The most calls under way at once. By default 8, or 1 if the operation changes something.
        pub concurrency: Option<usize>,
        /// Says that the operation changes nothing although it is no GET, as a search by POST.
        pub read_only: bool,
    }
    check = check_concurrency;
}

fn check_concurrency(call: &Call, node: &Node) -> Option<Diagnostic> {
    call.concurrency.filter(|count| !(1..=MOST_AT_ONCE).contains(count))?;
    let message = format!("`concurrency` is from 1 to {MOST_AT_ONCE}");
    Some(Diagnostic::error(Code::BadValue, &node.spot("concurrency"), message))
}
