//! Where refused rows go.

use crate::Text;
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping};
use crate::yaml::Node;

mapping! {
    /// Where refused rows go, in place of failing the run.
    #[derive(Debug, Clone)]
    pub struct Rejects {
        /// The JSON Lines file to which they are appended.
        pub file: Text,
        /// A number of rows, or a share such as `1%`, past which the run fails and loads nothing.
        pub max: Option<RejectLimit>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RejectLimit {
    Rows(u64),
    /// Of the rows read.
    Percent(f64),
}

impl Read for RejectLimit {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "a number of rows, or a share from `0%` to `100%`", |text| match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.parse().ok().map(Self::Rows),
        })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9.]+ ?%?$"})
    }
}
