//! Where two pages meet. Pages that are asked for by number shift when a row before them comes or goes, so a row at the
//! seam is fetched twice, and must be the same.

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

/// The last row of a page.
pub struct Seam {
    /// Its place in that page.
    place: usize,
    row: Value,
}

impl Seam {
    /// `None` for a page without rows.
    pub fn after(rows: &[u8]) -> Option<Self> {
        let rows = split(rows);
        Some(Self { place: rows.len().checked_sub(1)?, row: identity(rows.last()?) })
    }

    /// Whether a page that starts with this row has room for others.
    pub fn can_overlap(&self) -> bool {
        self.place > 0
    }

    /// For its own page, fetched again.
    pub fn is_unmoved(&self, rows: &[u8]) -> bool {
        split(rows).get(self.place).is_some_and(|row| identity(row) == self.row)
    }

    /// The other rows of a page that starts with this one.
    pub fn rest(&self, rows: &[u8]) -> Option<Bytes> {
        let rows = split(rows);
        let (_, rest) = rows.split_first().filter(|(first, _)| identity(first) == self.row)?;
        Some(format!("[{}]", Vec::from_iter(rest.iter().map(|row| row.get())).join(",")).into())
    }
}

fn split(rows: &[u8]) -> Vec<&RawValue> {
    serde_json::from_slice(rows).unwrap_or_default()
}

/// Its `id` if it has one, since other members may differ in each reply.
fn identity(row: &RawValue) -> Value {
    let whole = serde_json::from_str(row.get()).unwrap_or_else(|_| Value::from(row.get()));
    let is_id = |name: &str| name.trim_start_matches('_').eq_ignore_ascii_case("id");
    let id = whole.as_object().and_then(|members| members.iter().find(|(name, id)| is_id(name) && !id.is_null()));
    id.map_or_else(|| whole.clone(), |(_, id)| id.clone())
}
