//! How checking goes on past a mistake, so that all independent ones are found at once.

use thalweg_dsl::Diagnostic;

pub type Checked<T> = Result<T, Mistakes>;

#[derive(Debug, Default)]
pub struct Mistakes(pub Vec<Diagnostic>);

impl Mistakes {
    /// The consequence of a mistake that was reported where it was made.
    pub fn reported() -> Self {
        Self::default()
    }
}

impl From<Diagnostic> for Mistakes {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Mistakes> for crate::Error {
    fn from(mistakes: Mistakes) -> Self {
        Self::Mistakes(mistakes.0)
    }
}

/// All the values, or all their mistakes.
pub fn all<T>(results: impl IntoIterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    let (mut values, mut mistakes) = (Vec::new(), None);
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(more) => mistakes.get_or_insert_with(Mistakes::default).0.extend(more.0),
        }
    }
    mistakes.map_or(Ok(values), Err)
}

pub fn both<A, B>(a: Checked<A>, b: Checked<B>) -> Checked<(A, B)> {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok((a, b)),
        (a, b) => Err(Mistakes([a.err(), b.err()].into_iter().flatten().flat_map(|mistakes| mistakes.0).collect())),
    }
}
