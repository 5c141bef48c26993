//! How the rows that came differ from those expected.

use std::collections::HashMap;

pub type Row = Vec<Option<String>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Same,
    /// Expected, but it did not come.
    Missing,
    /// It came, but was not expected.
    Surplus,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Difference {
    /// Whose rows they are.
    pub of: String,
    pub columns: Vec<String>,
    pub rows: Vec<(Verdict, Row)>,
}

impl Difference {
    /// `None` if they agree.
    pub(super) fn new(
        of: String,
        columns: Vec<String>,
        expected: Vec<Row>,
        found: Vec<Row>,
        ordered: bool,
    ) -> Option<Self> {
        let mut rows = as_sets(&expected, &found);
        let agree = |rows: &[(Verdict, Row)]| rows.iter().all(|(verdict, _)| *verdict == Verdict::Same);
        if ordered && agree(&rows) {
            rows = expected
                .into_iter()
                .zip(found)
                .flat_map(|(expected, found)| match expected == found {
                    true => vec![(Verdict::Same, found)],
                    false => vec![(Verdict::Missing, expected), (Verdict::Surplus, found)],
                })
                .collect();
        }
        (!agree(&rows)).then_some(Self { of, columns, rows })
    }
}

/// Each expected row, and after a missing one the next surplus row, which is often what came in its place.
fn as_sets(expected: &[Row], found: &[Row]) -> Vec<(Verdict, Row)> {
    let surplus = unmatched(found, expected);
    let mut surplus =
        found.iter().zip(surplus).filter(|(_, surplus)| *surplus).map(|(row, _)| (Verdict::Surplus, row.clone()));
    let mut rows = Vec::new();
    for (row, missing) in expected.iter().zip(unmatched(expected, found)) {
        rows.push((if missing { Verdict::Missing } else { Verdict::Same }, row.clone()));
        rows.extend(missing.then(|| surplus.next()).flatten());
    }
    rows.extend(surplus);
    rows
}

/// For each row, whether `others` has no equal one left for it.
fn unmatched(rows: &[Row], others: &[Row]) -> Vec<bool> {
    let mut left: HashMap<&Row, usize> = HashMap::new();
    others.iter().for_each(|row| *left.entry(row).or_default() += 1);
    rows.iter().map(|row| left.get_mut(row).filter(|count| **count > 0).map(|count| *count -= 1).is_none()).collect()
}
