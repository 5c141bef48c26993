//! A web service that speaks JSON. Its objects are the operations of its OpenAPI document.

mod caller;
mod document;
mod operation;
mod paging;
mod print;
mod reading;
mod replies;
mod requests;
mod schema;
mod seam;
mod signs;
mod source;
mod target;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use thalweg_dsl::datastore::{self as settings, Service};
use thalweg_dsl::flow::Mode;
use thalweg_dsl::same_name;
use url::Url;

pub use caller::Caller;
pub use operation::Operation;
pub use source::{Pages, Selection};

use super::web::{Call, Client, WebTarget, hide_keys, shown};
use super::{Context, Datastore, Destination, Object, ObjectColumn, Pattern, TableSettings};
use crate::{Error, Result, Source};
use document::Document;

#[derive(Debug)]
pub struct Rest {
    client: Client,
    location: Location,
    document: OnceLock<Document>,
}

#[derive(Debug)]
enum Location {
    File(PathBuf),
    Web(Url),
}

impl Rest {
    pub fn new(settings: &Service<settings::Rest>, context: &Context) -> Result<Self> {
        let text = context.text(&settings.own.openapi);
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let location = url.inspect(hide_keys).map_or_else(|| Location::File(context.root.join(text)), Location::Web);
        Ok(Self { client: Client::new(&settings.web, context)?, location, document: OnceLock::new() })
    }

    fn operation(&self, object: &Object) -> Result<Operation> {
        let fix = "write it anew with `thalweg import`";
        Operation::of(object).ok_or_else(|| mismatch(&self.client, &object.name, "its catalog entry is damaged", fix))
    }

    fn document(&self) -> Result<&Document> {
        if let Some(document) = self.document.get() {
            return Ok(document);
        }
        let (file, document) = match &self.location {
            Location::File(path) => {
                let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
                (path.display().to_string(), text.and_then(|text| Document::parse(&text)))
            }
            Location::Web(url) => (shown(url), Document::parse(self.client.read(Call::get(url.clone()))?.text()?)),
        };
        let fix = "give `openapi` a document in OpenAPI 3".to_owned();
        let document = document.map_err(|cause| Error::Mismatch { file: file.into(), cause, fix })?;
        Ok(self.document.get_or_init(|| document))
    }
}

fn mismatch(client: &Client, object: &str, cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Mismatch { file: format!("{}.{object}", client.name()).into(), cause: cause.into(), fix: fix.into() }
}

impl Datastore for Rest {
    fn address(&self) -> String {
        self.client.identity()
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        let document = self.document()?;
        let wanted = document.entries().iter().filter(|entry| pattern.matches(&entry.name));
        Ok(wanted.filter(|entry| document.takes_json(entry)).map(|entry| entry.name.clone()).collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        let document = self.document()?;
        let find = |same: &dyn Fn(&str) -> bool| document.entries().iter().find(|entry| same(&entry.name));
        let Some(entry) = find(&|known| known == name).or_else(|| find(&|known| same_name(known, name))) else {
            return Ok(None);
        };
        let fix = "correct that in the OpenAPI document, or in a copy of it";
        document
            .describe(entry, |name| self.client.sends(name))
            .map(Some)
            .map_err(|cause| mismatch(&self.client, name, cause, fix))
    }

    fn describe_query(&self, _: &str) -> Result<Vec<ObjectColumn>> {
        Err(mismatch(&self.client, "sql", "a web service runs no SQL", "name an operation in `object`"))
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        let operation = self.operation(object)?;
        let selection = Selection::new(&operation, None, None);
        let selection = selection.map_err(|(cause, fix)| mismatch(&self.client, &object.name, cause, fix))?;
        Ok(Arc::new(Pages::new(&self.client, operation, selection, Vec::new())))
    }

    fn web_client(&self) -> Option<&Client> {
        Some(&self.client)
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        let (client, name) = (&self.client, &settings.object.name);
        if settings.create {
            return Err(mismatch(client, name, "a service's operation cannot be made", "remove `create`"));
        }
        let operation = self.operation(&settings.object)?;
        if settings.mode != Mode::Append {
            return Err(mismatch(client, name, "the operation alone decides what a row does", "remove `mode`"));
        }
        let courier = target::Deliveries::new(client, &operation, &settings.written);
        Ok(Destination::Stream(Arc::new(WebTarget::new(client, name, Arc::new(courier)))))
    }
}
