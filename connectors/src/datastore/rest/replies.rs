//! From replies to rows.

use thalweg_dsl::Column;

use crate::format::json::JsonRows;
use crate::{Block, Refusal};

#[derive(Clone)]
pub struct Replies {
    rows: JsonRows,
    /// The positions of the columns that the document promises.
    required: Vec<usize>,
}

impl Replies {
    pub fn new(columns: &[Column]) -> Self {
        Self { rows: JsonRows::new(columns), required: (0..columns.len()).filter(|at| columns[*at].not_null).collect() }
    }

    /// Reads a list of objects, or one alone.
    pub fn read(&mut self, text: &str) -> Result<Block, String> {
        let mut block = self.rows.read(text).map_err(|flaw| format!("its reply is not JSON: {flaw}"))?;
        let unread = block.refused.len();
        for &column in &self.required {
            let Some(known) = block.batch.column(column).nulls() else { continue };
            for row in (!known.inner()).set_indices() {
                if block.refused[..unread].binary_search_by_key(&row, |refusal| refusal.row).is_err() {
                    let reason = "the reply lacks this value, which the OpenAPI document requires".into();
                    block.refused.push(Refusal { row, column: Some(column), value: None, reason, place: None });
                }
            }
        }
        block.refused.sort_by_key(|refusal| refusal.row);
        Ok(block)
    }
}
