//! Writing an object. Nobody sees it before it is complete.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use futures::TryFutureExt;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, MultipartUpload, ObjectStoreExt, PutMode, PutOptions, UpdateVersion,
};
use uuid::Uuid;

use super::read::is_same;
use super::{Change, Cloud, Object, Pending, Store, explain};

const PART_BYTES: usize = 8 << 20;
/// Parts double in size after this many, so that the 10,000 which S3 allows hold its largest object.
const PARTS_PER_SIZE: usize = 1000;
const PARALLEL_PARTS: usize = 4;
/// Names the upload in its object's metadata.
pub(super) const SIGNATURE: Attribute = Attribute::Metadata(Cow::Borrowed("thalwegload"));

type Multipart = Arc<tokio::sync::Mutex<Box<dyn MultipartUpload>>>;

/// Dropped before it is finished, it aborts.
pub struct Upload {
    store: Store,
    path: Path,
    /// Google takes no condition on an upload in parts, but does on a copy. So the parts first make this hidden object.
    staged: Option<Path>,
    /// What the upload replaces.
    old: Option<Arc<Object>>,
    attributes: Attributes,
    buffer: Vec<u8>,
    /// A small object goes in one request, without this.
    multipart: Option<Multipart>,
    parts: usize,
    sending: VecDeque<Pending<()>>,
}

impl Upload {
    pub fn new(store: Store, key: &str, old: Option<Arc<Object>>) -> io::Result<Self> {
        let path = Path::parse(key).map_err(io::Error::other)?;
        let signature = Uuid::new_v4();
        let attributes = Attributes::from_iter([(SIGNATURE, signature.to_string())]);
        let folder = &key[..key.rfind('/').map_or(0, |slash| slash + 1)];
        let staged =
            (store.condition.cloud == Some(Cloud::Google)).then(|| format!("{folder}.{signature}.thalweg.tmp"));
        let staged = staged.map(Path::parse).transpose().map_err(io::Error::other)?;
        Ok(Self {
            store,
            path,
            staged,
            old,
            attributes,
            buffer: Vec::new(),
            multipart: None,
            parts: 0,
            sending: VecDeque::new(),
        })
    }

    /// For a key that no other writer can choose.
    #[cfg(feature = "delta")]
    pub fn unrivalled(mut self) -> Self {
        self.staged = None;
        self
    }

    /// What [`Object::signature`] will give.
    pub fn signature(&self) -> String {
        self.attributes.get(&SIGNATURE).map(|signature| signature.to_string()).unwrap_or_default()
    }

    /// Publishes the object, unless another writer has changed it since the upload began.
    pub fn finish(mut self) -> io::Result<()> {
        let mode = self.old.as_ref().map_or(PutMode::Create, |old| {
            PutMode::Update(UpdateVersion { e_tag: old.meta.e_tag.clone(), version: old.meta.version.clone() })
        });
        let Some(multipart) = self.multipart.clone() else {
            let (client, path, content) = (self.store.client.clone(), self.path.clone(), mem::take(&mut self.buffer));
            let options = PutOptions { mode, attributes: self.attributes.clone(), ..Default::default() };
            return self.commit(async move { client.put_opts(&path, content.into(), options).await.map(drop) });
        };
        self.send_part()?;
        while let Some(part) = self.sending.pop_front() {
            part.wait()?;
        }
        // Some servers that speak S3 pass over the condition.
        match (&self.old, self.store.find(self.path.as_ref())?) {
            (None, None) => {}
            (Some(old), Some(now)) if is_same(&old.meta, &now.meta) => {}
            _ => return Err(io::Error::other(Change)),
        }
        self.store.condition.set(&mode);
        let complete = async move { multipart.lock().await.complete().await.map(drop) };
        let Some(staged) = self.staged.clone() else {
            return self.commit(complete).inspect(|()| self.multipart = None);
        };
        Pending::start(complete.map_err(explain)).wait()?;
        self.multipart = None;
        let (client, path) = (self.store.client.clone(), self.path.clone());
        self.commit(async move { client.copy(&staged, &path).await })
    }

    /// A request whose reply is lost fails although it has worked, and a second run would append the rows again.
    fn commit(&self, request: impl Future<Output = object_store::Result<()>> + Send + 'static) -> io::Result<()> {
        let Err(cause) = Pending::start(request.map_err(explain)).wait() else { return Ok(()) };
        let (client, path, head) = (self.store.client.clone(), self.path.clone(), GetOptions::new().with_head(true));
        match Pending::start(async move { client.get_opts(&path, head).await.map_err(explain) }).wait() {
            Ok(found) if found.attributes.get(&SIGNATURE) == self.attributes.get(&SIGNATURE) => Ok(()),
            Err(unknown) if unknown.kind() != io::ErrorKind::NotFound => Err(io::Error::other(format!(
                "{cause}; the object may have been written, so look at it before you run again"
            ))),
            _ => Err(cause),
        }
    }

    fn part_bytes(&self) -> usize {
        PART_BYTES << (self.parts / PARTS_PER_SIZE).min(9)
    }

    fn send_part(&mut self) -> io::Result<()> {
        let multipart = match self.multipart.clone() {
            Some(multipart) => multipart,
            None => {
                let (client, path) = (self.store.client.clone(), self.staged.as_ref().unwrap_or(&self.path).clone());
                let options = self.attributes.clone().into();
                let begun =
                    Pending::start(async move { client.put_multipart_opts(&path, options).await.map_err(explain) })
                        .wait()?;
                self.multipart.insert(Arc::new(begun.into())).clone()
            }
        };
        if self.sending.len() == PARALLEL_PARTS {
            self.sending.pop_front().map_or(Ok(()), Pending::wait)?;
        }
        // The call numbers the part, so it is made here, in order.
        let part = multipart.try_lock().map_err(io::Error::other)?.put_part(mem::take(&mut self.buffer).into());
        self.sending.push_back(Pending::start(part.map_err(explain)));
        self.parts += 1;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes() {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_bytes());
        }
        let count = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.sending.clear();
        if let Some(multipart) = self.multipart.take() {
            let _ = Pending::start(async move { multipart.lock().await.abort().await.map_err(explain) }).wait();
        }
        if let Some(staged) = self.staged.take().filter(|_| self.parts > 0) {
            let client = self.store.client.clone();
            let _ = Pending::start(async move { client.delete(&staged).await.map_err(explain) }).wait();
        }
    }
}
