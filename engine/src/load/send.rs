//! Has a web service take the rows that were staged for it.

use serde_json::value::RawValue;
use thalweg_connectors::Load;

use crate::run::{Run, StepId};
use crate::{Cancel, Error, RefusedRow, Result};

/// Gives a note if an earlier run had sent some of the rows. A cancellation waits for the request in hand, whose rows
/// would otherwise be in doubt.
pub fn send(load: &mut dyn Load, step: StepId, run: &Run, cancel: &Cancel) -> Result<Option<String>> {
    let (tally, mut earlier) = (run.tally(step), 0);
    tally.rows_out.reset();
    run.check_rejected_share()?;
    while let Some(sent) = load.send_next()? {
        tally.rows_out.add(sent.accepted);
        tally.filtered.add(sent.earlier);
        earlier += sent.earlier;
        for (place, row, reason) in sent.refused {
            let (step_name, row) = (run.name(step).to_owned(), as_text(&row));
            run.reject_change(
                step,
                &RefusedRow { step: step_name, column: None, value: None, reason, row, file: None, line: None },
                run.changes.get().is_some_and(|changes| changes.reject_sent(place)),
            )?;
            run.check_rejected_share()?;
        }
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
    }
    Ok((earlier > 0).then(|| format!("a failed run had sent {earlier} of the rows; they count as filtered")))
}

/// Numbers keep their digits.
fn as_text(row: &str) -> serde_json::Map<String, serde_json::Value> {
    let members: indexmap::IndexMap<String, &RawValue> = serde_json::from_str(row).unwrap_or_default();
    let text = |raw: &str| serde_json::from_str::<Option<String>>(raw).unwrap_or_else(|_| Some(raw.to_owned()));
    members.into_iter().map(|(name, raw)| (name, text(raw.get()).into())).collect()
}
