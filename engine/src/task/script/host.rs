//! What the functions of a script act on.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, StringViewArray};
use parking_lot::Mutex;
use thalweg_connectors::value::text_at;
use thalweg_dsl::Type;

use super::Progress;
use crate::expression::{Arguments, Expression, Kernel};
use crate::task::scope::{Caught, Scope};
use crate::task::store::Store;
use crate::{Error, Event, Options, Result};

const NAP: Duration = Duration::from_millis(20);

pub struct Host {
    pub options: Options,
    pub root: PathBuf,
    /// The task that was started, and the one that holds the script.
    pub job: String,
    pub workflow: String,
    pub caught: Option<Caught>,
    pub store: Arc<Store>,
    /// For a script that may be resumed.
    pub progress: Option<Arc<Progress>>,
    /// Why a function failed. An expression passes on only the words.
    pub failure: Mutex<Option<Error>>,
}

impl Host {
    pub fn new(
        job: &str,
        scope: &Scope,
        options: Options,
        store: &Arc<Store>,
        progress: Option<Arc<Progress>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            options,
            root: scope.project.root.clone(),
            job: job.to_owned(),
            workflow: scope.workflow.clone(),
            caught: scope.caught.clone(),
            store: store.clone(),
            progress,
            failure: Mutex::default(),
        })
    }

    /// A call that acts when its value is asked for, and only once, though an expression may ask again. `act` gets
    /// its arguments as text.
    pub fn effect(
        self: &Arc<Self>,
        arguments: Vec<Expression>,
        returns: Type,
        act: impl Fn(&Self, Vec<Option<String>>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expression {
        let (host, done) = (self.clone(), OnceLock::new());
        let body = move |arguments: &Arguments| {
            if let Some(value) = done.get() {
                return Ok(ArrayRef::clone(value));
            }
            let texts = (0..arguments.count()).map(|index| arguments.array(index).map(|value| text_at(&value, 0)));
            let value = act(&host, texts.collect::<Result<_, _>>()?);
            let value = value.inspect_err(|error| *host.failure.lock() = Some(error.clone()))?;
            Ok(done.get_or_init(|| value).clone())
        };
        Kernel { volatile: true, ..Kernel::fallible("call", body) }.apply(arguments, returns)
    }

    pub fn print(&self, line: &str) {
        self.options.tell(Event::Printed { line: self.options.mask.scrubbed(line) });
    }

    /// Another attempt then goes on after this statement.
    pub fn changed(&self) {
        self.progress.iter().for_each(|progress| progress.changed());
    }

    pub fn heed_cancel(&self) -> Result<()> {
        if self.options.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn sleep(&self, length: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = length.checked_sub(start.elapsed()) {
            self.heed_cancel()?;
            std::thread::sleep(left.min(NAP));
        }
        Ok(())
    }
}

pub fn text(value: Option<String>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter([value]))
}
