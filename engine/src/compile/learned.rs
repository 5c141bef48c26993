//! What a run keeps when it starts over because a late value widened an inferred type.

use thalweg_connectors::file::Pipes;
use thalweg_connectors::{Error as ConnectorError, Scope};
use thalweg_dsl::{Column, Diagnostic, same_name};

use super::replay::Replays;
use crate::run::StepId;
use crate::{Error, Event, Options};

#[derive(Debug, Clone, Default)]
pub struct Learned {
    /// What standard input and named pipes gave, since they cannot be read again.
    pub pipes: Pipes,
    pub replays: Replays,
    pub scope: Scope,
    widened: Vec<(StepId, Column)>,
    last_cause: Option<String>,
}

impl Learned {
    pub fn widened(&self, source: StepId) -> Vec<Column> {
        self.widened.iter().filter(|(step, _)| *step == source).map(|(_, column)| column.clone()).collect()
    }

    pub fn widen(&mut self, source: StepId, wider: Column) {
        self.widened.retain(|(step, known)| *step != source || !same_name(&known.name, &wider.name));
        self.widened.push((source, wider));
    }

    /// Whether another attempt can get past this error.
    pub fn learn_from(&mut self, error: &Error, options: &Options) -> bool {
        let Error::Source { step, cause } = error else { return false };
        let ConnectorError::Widen { column, wider, .. } = &**cause else { return false };
        let entry = (StepId(*step), Column::new(column, wider.clone()));
        if self.widened.contains(&entry) {
            return false;
        }
        self.widen(entry.0, entry.1);
        self.last_cause = Some(cause.to_string());
        options.tell(Event::Restarted { reason: cause.to_string() });
        true
    }

    /// Mistakes that only a wider type brought out are the fault of the value that widened it.
    pub fn blame(&self, mistakes: Vec<Diagnostic>) -> Error {
        match self.last_cause.clone() {
            Some(cause) => Error::Outgrown { cause, mistakes },
            None => Error::Mistakes(mistakes),
        }
    }
}
