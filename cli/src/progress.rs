//! What the user sees while a run works.

use std::sync::{Arc, OnceLock};

use indicatif::{ProgressBar, ProgressStyle};
use thalweg_engine::{Event, Options};

use crate::pages;
use crate::terminal::{self, count, number};

const WITH_TOTAL: &str = "{bar:24.green/dim} {percent:>3}%  {wide_msg} {eta:>3} left";
const WITHOUT_TOTAL: &str = "{spinner:.green} {bytes}  {wide_msg} {elapsed:>3}";

/// The bar appears with the first word of progress, so a quick run has none. It draws only on a terminal.
#[derive(Default)]
pub struct Progress(OnceLock<ProgressBar>);

impl Progress {
    pub fn of(options: &mut Options) -> Arc<Self> {
        let progress = Arc::new(Self::default());
        let listener = progress.clone();
        options.on_event = Some(Arc::new(move |event| listener.show(event)));
        progress
    }

    pub fn clear(&self) {
        if let Some(bar) = self.0.get() {
            bar.finish_and_clear();
        }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Waiting { target } => self.note(&format!("waiting for another run that writes {target}")),
            Event::Restarted { reason } => self.note(&format!("starting over: {reason}")),
            Event::Progress { bytes_read, bytes_total, rows_read, rows_loaded, rows_rejected } => {
                let bar = self.0.get_or_init(|| new_bar(bytes_total.is_some()));
                let mut message = format!("{} read, {} written", count(rows_read, "row"), number(rows_loaded));
                if rows_rejected > 0 {
                    message += &format!(", {} rejected", number(rows_rejected));
                }
                bar.update(|state| {
                    state.set_len(bytes_total.unwrap_or(bytes_read));
                    state.set_pos(bytes_read);
                });
                bar.set_message(message);
            }
            Event::Holding => pages::use_huge(true),
            _ => {}
        }
    }

    fn note(&self, message: &str) {
        self.aside(|| terminal::note(message));
    }

    /// Prints above the bar.
    pub fn aside(&self, print: impl FnOnce()) {
        match self.0.get() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn new_bar(has_total: bool) -> ProgressBar {
    let style = ProgressStyle::with_template(if has_total { WITH_TOTAL } else { WITHOUT_TOTAL });
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"))
}
