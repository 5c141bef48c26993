//! What a client asks of an executor: one share of one source, taken up to a cut.

use std::ops::Bound;

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};
use thalweg_connectors::Hint;
use thalweg_connectors::share::Share;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::text_at;
use thalweg_dsl::{Column, Text};

use super::recipe::Recipe;
use super::{cut, failed};
use crate::Result;
use crate::functions::clock::machine_zone;
use crate::operators::scan::Scan;
use crate::plan::Plan;
use crate::typing::typed_constant;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What all shares of one scan have in common.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Work {
    pub recipe: Recipe,
    /// The cut's position among the nodes of the recipe's last step.
    pub node: usize,
    pub fingerprint: Fingerprint,
    pub way: Vec<usize>,
    /// Positions among the cut's columns.
    pub wanted: Vec<usize>,
    pub steady: bool,
    /// For the scan. Some may come from steps that the recipe lacks.
    pub hints: Vec<SpelledHint>,
    pub packs: bool,
    /// Whether refused rows are set aside, and how many may be.
    pub sets_aside: bool,
    pub most_rejects: Option<u64>,
    pub shares: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Order<W> {
    pub work: W,
    pub number: usize,
    pub share: Share,
}

/// The form of an order may differ between versions, but the first line always names the version.
impl Order<&Work> {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = format!("{VERSION}\n").into_bytes();
        serde_json::to_writer(&mut bytes, self)
            .map_err(|cause| failed("cannot send the flow to the cluster", cause))?;
        Ok(bytes)
    }
}

impl Order<Work> {
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        let (version, order) = text.split_once('\n').unwrap_or_default();
        let advice = "run the same build on every machine";
        if version != VERSION {
            return Err(format!("the client is Thalweg {version}, but an executor is {VERSION}; {advice}"));
        }
        serde_json::from_str(order).map_err(|_| format!("an executor does not understand the client; {advice}"))
    }
}

/// The same on two machines only if both would give the same rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// A hash for each scan.
    pub inputs: Vec<String>,
    /// With the machine's time zone, where that bears on them.
    pub operators: String,
}

impl Fingerprint {
    pub fn of(plan: &Plan) -> Self {
        let (mut inputs, mut operators, mut zone) = (Vec::new(), blake3::Hasher::new(), None);
        for node in plan.nodes() {
            let source = node.operator::<Scan>().and_then(|scan| scan.source.divisible());
            inputs.extend(source.map(|source| blake3::hash(source.identity().as_bytes()).to_string()));
            // Steps and columns are numbered anew wherever they are compiled.
            let text = cut::describe(node).replace("StepId(", "#");
            zone = zone.or_else(|| machine_zone(&text));
            for piece in text.split('#') {
                operators.update(piece.trim_start_matches(|c: char| c.is_ascii_digit()).as_bytes());
            }
        }
        operators.update(format!("{zone:?}").as_bytes());
        Self { inputs, operators: operators.finalize().to_string() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpelledHint {
    column: usize,
    bounds: [Bound<String>; 2],
    nulls: bool,
}

impl SpelledHint {
    pub fn new(hint: Hint, columns: &[Column]) -> Self {
        let ty = to_arrow(&columns[hint.column].ty);
        let spell = |value: ArrayRef| text_at(&value, 0).filter(|_| *value.data_type() == ty);
        Self { column: hint.column, bounds: [hint.low, hint.high].map(|bound| turn(bound, spell)), nulls: hint.nulls }
    }

    pub fn hint(&self, columns: &[Column]) -> Hint {
        let read = |text: String| {
            let constant = typed_constant(&text, &columns.get(self.column)?.ty.plain(), &Text::detached("", "").span);
            constant.ok()?.as_constant().filter(|value| text_at(value, 0) == Some(text)).cloned()
        };
        let [low, high] = self.bounds.clone().map(|bound| turn(bound, read));
        Hint { column: self.column, low, high, nulls: self.nulls }
    }
}

/// A bound that cannot be kept is no bound, so more rows are read.
fn turn<A, B>(bound: Bound<A>, turn: impl Fn(A) -> Option<B>) -> Bound<B> {
    match bound {
        Bound::Included(value) => turn(value).map_or(Bound::Unbounded, Bound::Included),
        Bound::Excluded(value) => turn(value).map_or(Bound::Unbounded, Bound::Excluded),
        Bound::Unbounded => Bound::Unbounded,
    }
}

#[cfg(test)]
mod tests {
    use super::Order;

    #[test]
    fn another_version_is_refused_by_name() {
        assert!(Order::decode(b"0.0.1\n{}").unwrap_err().starts_with("the client is Thalweg 0.0.1, but"));
    }
}
