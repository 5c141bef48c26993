//! What only a [`Shelf`](crate::file::shelf::Shelf) asks of a store.

use std::io;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::{Pending, Store, explain};

impl Store {
    pub fn client(&self) -> Arc<dyn ObjectStore> {
        self.client.clone()
    }

    /// The names of the folders directly in one.
    pub fn folders(&self, folder: &str) -> io::Result<Vec<String>> {
        let (client, path) = (self.client(), Path::parse(folder).map_err(io::Error::other)?);
        let found = Pending::start(async move { client.list_with_delimiter(Some(&path)).await.map_err(explain) });
        Ok(found.wait()?.common_prefixes.iter().filter_map(Path::filename).map(String::from).collect())
    }

    pub fn remove(&self, key: &str) -> io::Result<()> {
        let (client, path) = (self.client(), Path::parse(key).map_err(io::Error::other)?);
        Pending::start(async move { client.delete(&path).await.map_err(explain) }).wait()
    }
}
