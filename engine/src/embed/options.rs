//! Sets a run's options one by one.

use std::sync::Arc;

use crate::program::{Input, Target, UserFunction};
use crate::{Event, Options};

impl Options {
    /// Sets a variable. Its declared type reads the value's text, such as `2024-12-31`.
    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Gives the rows for the source with `input: NAME`.
    pub fn input(mut self, name: &str, rows: impl Into<Input>) -> Self {
        self.inputs.push((name.to_owned(), rows.into()));
        self
    }

    /// Takes the rows of the target with `output: NAME`.
    pub fn output(mut self, name: &str, target: impl Target + 'static) -> Self {
        self.outputs.push((name.to_owned(), Arc::new(target)));
        self
    }

    /// Lets expressions call a function of the program's own.
    pub fn function(mut self, function: UserFunction) -> Self {
        self.functions.push(function);
        self
    }

    /// Hears what happens during a run. `listener` is called on the run's threads, which wait for it.
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Some(Arc::new(listener)), ..self }
    }
}
