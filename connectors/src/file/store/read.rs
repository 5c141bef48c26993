//! Finding objects and fetching their bytes.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector};
use object_store::path::Path;
use object_store::{GetOptions, OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStoreExt, coalesce_ranges};
use url::Url;

use super::connect::web_options;
use super::upload::SIGNATURE;
use super::{Change, Pending, Store, explain};
use crate::file::input::Stream;

/// A reader starts with small requests, since it may want only a header.
const FIRST_REQUEST_BYTES: u64 = 256 << 10;
const REQUEST_BYTES: u64 = 8 << 20;
const PARALLEL_REQUESTS: usize = 8;
/// How long a download may stand still.
const PATIENCE: Duration = Duration::from_secs(120);

/// An object as it was first seen. A read fails once it has changed.
#[derive(Debug)]
pub struct Object {
    store: Store,
    pub(super) meta: ObjectMeta,
}

impl Store {
    pub fn find(&self, key: &str) -> io::Result<Option<Arc<Object>>> {
        let (store, path) = (self.clone(), Path::parse(key).map_err(io::Error::other)?);
        Pending::start(async move {
            match store.client.head(&path).await {
                Ok(meta) => Ok(Some(Arc::new(Object { store, meta }))),
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                Err(cause) => Err(explain(cause)),
            }
        })
        .wait()
    }

    /// Every object below a folder, in no particular order.
    pub fn list(&self, folder: &str) -> io::Result<Vec<Arc<Object>>> {
        let (store, path) = (self.clone(), Path::parse(folder).map_err(io::Error::other)?);
        let objects = self.client.list(Some(&path)).map_ok(move |meta| Arc::new(Object { store: store.clone(), meta }));
        Pending::start(objects.map_err(explain).try_collect()).wait()
    }
}

impl Object {
    /// `None` if the server gives no ranges of it. It asks for the first byte, since a signed URL allows no `HEAD`.
    pub fn on_web(url: &Url) -> io::Result<Option<Arc<Self>>> {
        let store = Store::web(url)?;
        Pending::start(async move {
            let options = GetOptions::new().with_range(Some(0..1));
            match store.client.get_opts(&Path::default(), options).await.map_err(explain) {
                Ok(reply) => Ok(Some(Arc::new(Object { store, meta: reply.meta }))),
                // An empty file has no first byte.
                Err(cause) if cause.kind() == io::ErrorKind::Unsupported || cause.to_string().contains(" 416 ") => {
                    Ok(None)
                }
                Err(cause) => Err(cause),
            }
        })
        .wait()
    }

    pub fn key(&self) -> &str {
        self.meta.location.as_ref()
    }

    pub fn size(&self) -> u64 {
        self.meta.size
    }

    /// What [`is_same`] goes by, besides the size.
    pub fn version(&self) -> String {
        let tag = self.meta.e_tag.as_ref().map(|tag| tag.trim_matches('"').to_owned());
        tag.unwrap_or_else(|| self.meta.last_modified.timestamp().to_string())
    }

    /// Changes whenever the content does.
    pub fn stamp(&self) -> Option<String> {
        self.meta.e_tag.as_ref().map(|tag| format!("{} {tag}", self.meta.size))
    }

    /// Names the upload that wrote it, or else its content.
    pub fn signature(self: &Arc<Self>) -> io::Result<String> {
        let object = self.clone();
        Pending::start(async move {
            let head = GetOptions::new().with_head(true);
            let now = object.store.client.get_opts(&object.meta.location, head).await.map_err(explain)?;
            let signature = now.attributes.get(&SIGNATURE).map(|signature| signature.to_string());
            match is_same(&object.meta, &now.meta) {
                true => Ok(signature.or(object.stamp()).unwrap_or_else(|| now.meta.last_modified.to_string())),
                false => Err(io::Error::other(Change)),
            }
        })
        .wait()
    }

    pub fn fetch(self: &Arc<Self>, range: Range<u64>) -> Pending<Bytes> {
        let object = self.clone();
        Pending::start(async move { object.get(range).await })
    }

    pub fn fetch_many(self: &Arc<Self>, ranges: Vec<Range<u64>>) -> Pending<Vec<Bytes>> {
        let object = self.clone();
        Pending::start(async move {
            coalesce_ranges(&ranges, |range| object.get(range), OBJECT_STORE_COALESCE_DEFAULT).await
        })
    }

    async fn get(&self, range: Range<u64>) -> io::Result<Bytes> {
        let starts = range.clone().step_by(REQUEST_BYTES as usize);
        let requests = stream::iter(starts).map(|start| self.request(start..range.end.min(start + REQUEST_BYTES)));
        let pieces: Vec<Bytes> = requests.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(match pieces.as_slice() {
            [whole] => whole.clone(),
            _ => pieces.concat().into(),
        })
    }

    async fn request(&self, range: Range<u64>) -> io::Result<Bytes> {
        let options = GetOptions::new().with_range(Some(range.clone()));
        let reply = self.store.client.get_opts(&self.meta.location, options).await.map_err(explain)?;
        if !is_same(&self.meta, &reply.meta) {
            return Err(io::Error::other(Change));
        }
        let bytes = reply.bytes().await.map_err(explain)?;
        match bytes.len() as u64 == range.end - range.start {
            true => Ok(bytes),
            false => Err(io::Error::other("the server sent other bytes than were asked for")),
        }
    }
}

/// A listing and a reply may differ in the quotes around a tag, and in the precision of a time.
pub(super) fn is_same(a: &ObjectMeta, b: &ObjectMeta) -> bool {
    a.size == b.size
        && match (&a.e_tag, &b.e_tag) {
            (Some(a), Some(b)) => a.trim_matches('"') == b.trim_matches('"'),
            _ => a.last_modified.timestamp() == b.last_modified.timestamp(),
        }
}

/// Keeps requests under way ahead of a reader: the longer it reads in order, the more and the larger.
#[derive(Default)]
pub struct ReadAhead {
    /// The bytes that arrived last, and their offset.
    current: Bytes,
    start: u64,
    requests: VecDeque<(Range<u64>, Pending<Bytes>)>,
    /// How many requests in a row were read in order.
    streak: usize,
}

impl ReadAhead {
    /// `rest` is what the reader may still want of the object, and is not empty.
    pub fn read(&mut self, object: &Arc<Object>, rest: Range<u64>, buffer: &mut [u8]) -> io::Result<usize> {
        let at = rest.start;
        if !(self.start..self.start + self.current.len() as u64).contains(&at) {
            if at != self.start + self.current.len() as u64 {
                *self = Self::default();
            }
            self.streak += 1;
            let bytes = (FIRST_REQUEST_BYTES << (self.streak - 1).min(8)).min(REQUEST_BYTES);
            let mut next = self.requests.back().map_or(at, |(range, _)| range.end);
            while self.requests.len() < self.streak.min(PARALLEL_REQUESTS) && next < rest.end {
                let range = next..rest.end.min(next + bytes);
                next = range.end;
                self.requests.push_back((range.clone(), object.fetch(range)));
            }
            let (range, request) = self.requests.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
            self.current = request.wait().inspect_err(|_| self.requests.clear())?;
            self.start = range.start;
        }
        (&self.current[(at - self.start) as usize..]).read(buffer)
    }
}

/// The body of one plain request, for a server that gives no ranges and maybe no length.
pub fn download(url: &Url) -> io::Result<Stream> {
    let (url, options) = web_options(url)?;
    let client = ReqwestConnector::default().connect(&options.with_timeout_disabled()).map_err(explain)?;
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() = url.as_str().parse().map_err(io::Error::other)?;
    let reply = Pending::start(async move {
        tokio::time::timeout(PATIENCE, client.execute(request)).await?.map_err(io::Error::other)
    })
    .wait()?;
    if reply.status() != 200 {
        return Err(io::Error::other(format!("the server replied {}", reply.status())));
    }
    let body = reply.into_body().bytes_stream().map_err(io::Error::other).boxed().fuse();
    Ok(Box::new(Download { body: Some(body), current: Bytes::new() }))
}

struct Download {
    /// Gone after a failure.
    body: Option<stream::Fuse<stream::BoxStream<'static, io::Result<Bytes>>>>,
    current: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let body = self.body.take().ok_or(io::ErrorKind::ConnectionAborted)?;
            let next = async move { Ok(tokio::time::timeout(PATIENCE, body.into_future()).await?) };
            let (piece, body) = Pending::start(next).wait()?;
            let piece = piece.transpose()?;
            self.body = Some(body);
            let Some(piece) = piece else { return Ok(0) };
            self.current = piece;
        }
        (&mut self.current).reader().read(buffer)
    }
}
