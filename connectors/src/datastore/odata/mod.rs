//! OData V2 and V4, as SAP Gateway and others speak them.

pub(crate) mod batch;
mod body;
mod condition;
mod decoder;
mod delta;
mod element;
mod facts;
pub(crate) mod fault;
mod filter;
mod gateway;
pub(crate) mod metadata;
pub(crate) mod notation;
pub(crate) mod page;
mod paging;
mod service;
mod source;
mod target;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use thalweg_dsl::datastore as syntax;

use self::element::Element;
use self::metadata::Metadata;
use self::service::{Service, unreadable};
use self::source::EntitySet;
use self::target::Writer;
use super::web::WebTarget;
use super::{Context, Datastore, Destination, Object, ObjectColumn, Offered, Pattern, TableSettings};
use crate::changes::{Feed, FeedKind, FeedSettings};
use crate::{Error, Result, Source};

#[derive(Debug)]
pub struct Odata {
    service: Arc<Service>,
    /// Fetched once for all the objects of a run.
    document: OnceLock<Element>,
}

impl Odata {
    pub fn new(settings: &syntax::Service<syntax::Odata>, context: &Context) -> Result<Self> {
        Ok(Self { service: Arc::new(Service::new(settings, context)?), document: OnceLock::new() })
    }

    fn metadata(&self) -> Result<Metadata<'_>> {
        if let Some(document) = self.document.get() {
            return Ok(Metadata::new(document));
        }
        let fetched = self.service.metadata()?;
        Ok(Metadata::new(self.document.get_or_init(|| fetched)))
    }

    fn object(&self, metadata: &Metadata, name: &str) -> Option<Result<Object>> {
        Some(metadata.object(name)?.map_err(|cause| unreadable(&self.service.shown(name), cause)))
    }
}

impl Datastore for Odata {
    fn address(&self) -> String {
        self.service.client.identity()
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        Ok(self.metadata()?.names().filter(|name| pattern.matches(name)).map(str::to_owned).collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        self.object(&self.metadata()?, name).transpose()
    }

    fn describe_all(&self, pattern: &Pattern) -> Result<Vec<(String, Result<Object>)>> {
        let metadata = self.metadata()?;
        let names = metadata.names().filter(|name| pattern.matches(name));
        Ok(names.filter_map(|name| Some((name.to_owned(), self.object(&metadata, name)?))).collect())
    }

    fn describe_query(&self, _: &str) -> Result<Vec<ObjectColumn>> {
        Err(Error::Mismatch {
            file: self.service.name.clone(),
            cause: "an OData service takes no SQL".to_owned(),
            fix: "name an entity set as `object`, and filter it in an `abap` step".to_owned(),
        })
    }

    fn services(&self) -> Option<Vec<Result<Vec<Offered>>>> {
        Some(gateway::services(&self.service))
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(EntitySet::new(self.service.clone(), object)))
    }

    fn feed(&self, object: &Object, settings: &FeedSettings) -> Option<Result<Arc<dyn Feed>>> {
        let tracked = || Ok(Arc::new(delta::Tracked::new(self.service.clone(), object, settings)?) as _);
        (settings.kind == FeedKind::Odp).then(tracked)
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        let writer = Arc::new(Writer::new(self.service.clone(), &settings)?);
        Ok(Destination::Stream(Arc::new(WebTarget::new(&self.service.client, &settings.object.name, writer))))
    }
}
