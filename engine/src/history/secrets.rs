//! Keeps secrets, and texts of unbounded length, out of the history.

use std::cmp::Reverse;
use std::sync::Arc;

use parking_lot::Mutex;
use thalweg_connectors::datastore::without_secrets;
use thalweg_dsl::shown_value;

use super::Values;
use crate::{Event, Flow, Options, RefusedRow};

/// A shorter value is hidden in its own variable only, since it may well be part of an innocent text.
const UNMISTAKABLE_BYTES: usize = 4;
/// A loop may give a variable a new token in each turn.
const MAX_KNOWN: usize = 256;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_CELL_BYTES: usize = 1 << 10;

/// The values of a run's variables that hold a secret, each with what stands for it. The datastores' own secrets are
/// known to [`without_secrets`].
#[derive(Debug, Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn learn(&mut self, values: &Values) {
        for (name, value) in values {
            let Some(value) = value.as_ref().filter(|value| value.len() >= UNMISTAKABLE_BYTES) else { continue };
            let shown = shown_value(name, value);
            if shown != *value && self.0.iter().all(|(known, _)| known != value) {
                // The first ones were given for the whole run, and stay.
                if self.0.len() == MAX_KNOWN {
                    self.0.remove(MAX_KNOWN / 2);
                }
                self.0.push((value.clone(), shown.into_owned()));
            }
        }
    }

    pub fn hide(&self, text: &mut String) {
        self.hide_within(text, MAX_TEXT_BYTES);
    }

    pub fn hide_values(&self, values: &mut Values) {
        for (name, value) in values {
            if let Some(value) = value {
                *value = shown_value(name, value).into_owned();
                self.hide(value);
            }
        }
    }

    /// Leaves only the values that can be given again as they stand.
    pub fn drop_hidden(&self, values: &mut Values) {
        let mut hidden = values.clone();
        self.hide_values(&mut hidden);
        values
            .values_mut()
            .zip(hidden.values())
            .for_each(|(value, hidden)| drop(value.take_if(|value| Some(&*value) != hidden.as_ref())));
    }

    pub fn hide_row(&self, row: &mut RefusedRow) {
        let cells = row.row.values_mut().filter_map(|cell| match cell {
            serde_json::Value::String(text) => Some(text),
            _ => None,
        });
        let texts = cells.chain(&mut row.value).chain(&mut row.file).chain([&mut row.reason]);
        texts.for_each(|text| self.hide_within(text, MAX_CELL_BYTES));
    }

    fn hide_within(&self, text: &mut String, max_bytes: usize) {
        let mut held: Vec<_> = self.0.iter().filter(|(secret, _)| text.contains(secret)).collect();
        held.sort_by_key(|(secret, _)| Reverse(secret.len()));
        *text = held.into_iter().fold(without_secrets(text), |text, (secret, shown)| text.replace(secret, shown));
        if text.len() > max_bytes {
            text.truncate(text.floor_char_boundary(max_bytes));
            text.push_str("...");
        }
    }
}

/// Hides in a run's messages the variables' values that its history hides.
#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<Secrets>>);

impl Mask {
    /// Learns the values that `options` give, and listens to the run for more.
    pub fn attach(&self, options: &mut Options) {
        self.learn(&options.variables.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect());
        let (mask, next) = (self.clone(), options.on_event.take());
        options.on_event = Some(Arc::new(move |event| {
            mask.hear(&event);
            if let Some(next) = &next {
                next(event);
            }
        }));
    }

    /// A flow that fails its check tells no values.
    pub fn learn_defaults(&self, flow: &Flow) {
        let Some(syntax) = &flow.syntax else { return };
        let mut defaults = Values::new();
        for (name, variable) in syntax.variables.iter() {
            let default = variable.as_ref().and_then(|variable| variable.default.as_ref());
            defaults.insert(name.value.clone(), default.map(|text| text.value.clone()));
        }
        self.learn(&defaults);
    }

    pub fn hide(&self, text: &mut String) {
        self.0.lock().hide_within(text, usize::MAX);
    }

    fn learn(&self, values: &Values) {
        self.0.lock().learn(values);
    }

    fn hear(&self, event: &Event) {
        match event {
            Event::Within { event, .. } => self.hear(event),
            Event::Variables(values) => self.learn(&values.iter().cloned().collect()),
            _ => {}
        }
    }
}
