//! Turns plain, blocking functions into routes.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Form, FromRequestParts, Query, RawPathParams, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json};
use chrono::{DateTime, Utc};
use serde::Serialize;
use thalweg_engine::Error;
use thalweg_engine::history::{HistoryError, RunFilter};

use super::Monitor;
use super::actions::Done;
use super::pages::Page;
use crate::arguments::run_status;

pub type Result<T> = std::result::Result<T, Problem>;
pub type Route = MethodRouter<Arc<Monitor>>;
pub type Handler<T> = fn(&Monitor, &Asked) -> Result<T>;

/// Why a request is not answered. The guard makes a page or JSON of it.
#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn missing(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match &error {
            Error::History(HistoryError::NoRun(_)) => Self::missing(error),
            error if error.is_mistake() => Self::bad(error),
            error => Self::internal(error),
        }
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// The values in a request's path, query and form.
pub struct Asked(pub Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Asked {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = RawPathParams::from_request_parts(parts, state).await.map_err(Problem::bad)?;
        let Query(query) = Query::<Vec<_>>::try_from_uri(&parts.uri).map_err(Problem::bad)?;
        Ok(Self(path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).chain(query).collect()))
    }
}

impl Asked {
    /// An empty field counts as none.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn needed(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| Problem::bad(format!("The request lacks `{name}`.")))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.parsed(name, "a whole number")
    }

    pub fn time(&self, name: &str) -> Result<Option<DateTime<Utc>>> {
        self.parsed(name, "a time such as 2026-01-31T00:00:00Z")
    }

    pub fn parsed<T: FromStr>(&self, name: &str, form: &str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.parse().map_err(|_| Problem::bad(format!("`{name}` must be {form}, not `{text}`.")));
        self.text(name).map(parse).transpose()
    }

    pub fn id(&self) -> Result<i64> {
        self.number("id").ok().flatten().ok_or_else(|| Problem::missing("A run is known by its number."))
    }

    pub fn run_filter(&self) -> Result<RunFilter> {
        Ok(RunFilter {
            name: self.text("name").map(str::to_owned),
            status: self.text("status").map(run_status).transpose().map_err(Problem::bad)?,
            window_start: self.time("window")?,
            before: self.number("before")?,
        })
    }

    /// Whether an open page asks for itself, rather than a person for the page.
    pub fn is_refresh(&self) -> bool {
        self.text("live").is_some()
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

pub fn page(show: Handler<Page>) -> Route {
    get(move |State(monitor): State<Arc<Monitor>>, asked: Asked| {
        blocking(move || show(&monitor, &asked)?.framed(&monitor))
    })
}

pub fn json<T: Serialize + 'static>(answer: Handler<T>) -> Route {
    get(move |State(monitor): State<Arc<Monitor>>, asked: Asked| {
        blocking(move || Ok(Json(answer(&monitor, &asked)?).into_response()))
    })
}

pub fn text(kind: &'static str, answer: Handler<String>) -> Route {
    get(move |State(monitor): State<Arc<Monitor>>, asked: Asked| {
        blocking(move || Ok(([(CONTENT_TYPE, kind)], answer(&monitor, &asked)?)))
    })
}

/// Acts on a form, and leads to the page that shows the result.
pub fn form(act: Handler<Done>) -> Route {
    post(move |State(monitor): State<Arc<Monitor>>, mut asked: Asked, Form(fields): Form<Vec<(String, String)>>| {
        asked.0.extend(fields);
        blocking(move || Ok(Redirect::to(&act(&monitor, &asked)?.page)))
    })
}
