//! Databases, lakes and services: what they hold, and how it is read and loaded.
//!
//! A kind of datastore is one folder here, one mapping in `thalweg_dsl::datastore`, and one line in [`open`].

#[cfg(feature = "delta")]
mod delta;
pub mod extraction;
mod object;
pub(crate) mod odata;
#[cfg(feature = "odbc")]
mod odbc;
mod pattern;
pub(crate) mod postgres;
pub mod rest;
mod secret;
mod spelling;
pub mod sql;
mod sqlite;
pub mod web;

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use thalweg_dsl::Text;
use thalweg_dsl::datastore::Settings;
use thalweg_dsl::flow::Mode;

pub use object::{Estimate, Facts, Object, ObjectColumn, ObjectKind};
pub use pattern::Pattern;
pub use postgres::numbers_by_value;
pub use secret::{Secret, replace_secret, without_secrets};
pub use spelling::Spellings;

use crate::changes::{Feed, FeedSettings};
use crate::{Error, Result, Source, Table, Target};

/// Connects to nothing, and makes no file.
pub fn open(settings: &Settings, context: &Context) -> Result<Arc<dyn Datastore>> {
    Ok(match settings {
        #[cfg(feature = "delta")]
        Settings::Delta(settings) => Arc::new(delta::Lake::new(settings, context)?),
        #[cfg(not(feature = "delta"))]
        Settings::Delta(_) => {
            return Err(context.mismatch("this build has no Delta Lake", "build with `--features delta`"));
        }
        Settings::Odata(settings) => Arc::new(odata::Odata::new(settings, context)?),
        #[cfg(feature = "odbc")]
        Settings::Odbc(settings) => odbc::open(settings, context)?,
        #[cfg(not(feature = "odbc"))]
        Settings::Odbc(_) => {
            let fix =
                "install unixODBC with its headers, and build with `cargo install --locked --path . --features odbc`";
            return Err(context.mismatch("this build of Thalweg has no ODBC", fix));
        }
        Settings::Postgres(settings) => Arc::new(postgres::Postgres::new(settings, context)?),
        Settings::Rest(settings) => Arc::new(rest::Rest::new(settings, context)?),
        Settings::Sqlite(settings) => Arc::new(sqlite::Sqlite::new(settings, context)),
    })
}

/// Connects only when it is asked something, and changes nothing before a load begins. Every method may block, and is
/// called on a thread where it may.
pub trait Datastore: Debug + Send + Sync {
    /// Where it is, whatever its name in the project and whoever logs on: a URL without secrets, or a path.
    fn address(&self) -> String;

    /// For a database that tells of its open transactions.
    fn activity(&self) -> Result<Option<Activity>> {
        Ok(None)
    }

    /// The full names of the user's objects that [`Pattern::matches`].
    fn list(&self, pattern: &Pattern) -> Result<Vec<String>>;

    /// The object that a flow means by `name`, as it is now, or `None` if there is none. An exact spelling wins over
    /// one in another letter case. An object that has not changed has an equal description.
    fn describe(&self, name: &str) -> Result<Option<Object>>;

    /// Each listed name with its description. A fault in one object does not hide the others.
    fn describe_all(&self, pattern: &Pattern) -> Result<Vec<(String, Result<Object>)>> {
        let described = |name: String| self.describe(&name).transpose().map(|object| (name, object));
        Ok(self.list(pattern)?.into_iter().filter_map(described).collect())
    }

    /// The columns of a query in the datastore's own dialect. A query that would write is an [`Error::Mismatch`].
    fn describe_query(&self, sql: &str) -> Result<Vec<ObjectColumn>>;

    /// For one service among others of its server: what each of the server's lists of services holds.
    fn services(&self) -> Option<Vec<Result<Vec<Offered>>>> {
        None
    }

    /// Reads an object, or an [`ObjectKind::Query`], in exactly these columns and types. Columns are found by name,
    /// since the live object may have gained some. Connects no sooner than [`Source::read`]: a check calls this, and
    /// [`Source::size`], offline.
    fn source(&self, object: &Object) -> Result<Arc<dyn Source>>;

    /// The object's changes, if this datastore keeps that kind of feed. Connects to nothing.
    fn feed(&self, _: &Object, _: &FeedSettings) -> Option<Result<Arc<dyn Feed>>> {
        None
    }

    /// Without one, the engine does the work of `abap` steps itself, as it does for files.
    fn extractor(&self) -> Option<&dyn extraction::Extractor> {
        None
    }

    /// For a datastore whose objects are [`rest::Operation`]s.
    fn web_client(&self) -> Option<&web::Client> {
        None
    }

    /// Connects no sooner than the load begins. What it can tell offline that it cannot do, such as a type or a mode,
    /// is an [`Error::Mismatch`].
    fn target(&self, settings: TableSettings) -> Result<Destination>;

    /// A name in the quotes of its SQL.
    fn quoted(&self, name: &str) -> String {
        sql::quoted(name, '"')
    }

    /// What its owner would run to give a column a type that holds the values of `ty`, if that can be done.
    fn alteration(&self, _table: &Object, _column: &str, _ty: &thalweg_dsl::Type) -> Option<String> {
        None
    }

    /// Whether it takes a script's SQL.
    fn executor(&self) -> Option<&dyn sql::Executor> {
        None
    }

    /// Whether a table that it makes follows [`Object::partition_by`].
    fn has_partitions(&self) -> bool {
        false
    }
}

/// A database's open transactions. Times are microseconds on its own clock.
#[derive(Debug, Clone, Copy)]
pub struct Activity {
    pub now: i64,
    /// When the oldest began.
    pub oldest: Option<i64>,
    /// Whether one has written whose start this user cannot see.
    pub has_unseen: bool,
}

/// A service that a server lists.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Offered {
    pub name: String,
    pub version: &'static str,
    pub description: String,
    /// May start at the server's root.
    pub url: String,
}

/// The object that a flow loads.
#[derive(Debug, Clone)]
pub struct TableSettings {
    pub object: Object,
    /// The object was missing. The load makes it, unless another run has by then, and a load that fails leaves none.
    /// Its columns have no native type yet: each gets one that holds all of its values.
    pub create: bool,
    /// The columns that an [`Encoder`](crate::Encoder) is given, as ascending positions in the object's. Each of the
    /// others has a default or is generated.
    pub written: Vec<usize>,
    /// A [`Table`] need not look at this, or at the key.
    pub mode: Mode,
    /// Positions in the object's columns. Empty unless the mode is keyed.
    pub key: Vec<usize>,
}

#[derive(Debug, Clone)]
pub enum Destination {
    /// Offers its old rows and a few edits, from which the engine makes every mode.
    Table(Arc<dyn Table>),
    /// Is only given rows, and applies the mode itself.
    Stream(Arc<dyn Target>),
}

/// What a datastore's settings mean in this run.
pub struct Context {
    /// The datastore's name in the project, for messages.
    pub name: Arc<str>,
    /// Where a relative path starts.
    pub root: PathBuf,
    /// What each `${...}` in the settings stands for, by what is between the braces.
    pub values: HashMap<String, String>,
}

impl Context {
    /// A setting that may be shown, with each `${...}` filled in.
    pub fn text(&self, setting: &Text) -> String {
        self.fill(setting, |_| ())
    }

    /// A setting that is, or may hold, a password, token or key. No part of it that came from the environment shows in
    /// an error from then on. For a password within a URL, also make a [`Secret`] of that.
    pub fn secret(&self, setting: &Text) -> Secret {
        Secret::new(self.fill(setting, |part| drop(Secret::new(part))))
    }

    /// Whether a check goes on without the values that a setting needs.
    pub fn lacks(&self, setting: &Text) -> bool {
        self.values.is_empty() && setting.value.contains("${")
    }

    /// The settings or the flow ask for something that this datastore cannot do.
    pub fn mismatch(&self, cause: impl Into<String>, fix: impl Into<String>) -> Error {
        Error::Mismatch { file: self.name.clone(), cause: cause.into(), fix: fix.into() }
    }

    fn fill(&self, setting: &Text, seen: impl Fn(&str)) -> String {
        let (mut filled, mut rest) = (String::new(), setting.value.as_str());
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            let value = self.values.get(name).map_or("", String::as_str);
            seen(value);
            filled.extend([before, value]);
            rest = after;
        }
        filled + rest
    }
}
