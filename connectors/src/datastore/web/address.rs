//! URLs: values within them, how they are shown, and links that lead in a circle.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::datastore::Secret;
use crate::{Error, Result};

/// A value in a query or a cookie that is this long may be a key, whatever its name.
pub(super) const KEY_BYTES: usize = 12;
const MEANINGFUL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A value as it stays one value in a path or a query.
pub fn escaped(value: &str) -> String {
    utf8_percent_encode(value, MEANINGFUL).to_string()
}

/// Adds the options that the URL lacks, and keeps its query as it is.
pub fn with_lacking(mut url: Url, options: &[(impl AsRef<str>, impl AsRef<str>)]) -> Url {
    let options = options.iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
    let lacking = options.filter(|(name, _)| !url.query_pairs().any(|(given, _)| given == *name));
    let added = lacking.map(|(name, value)| format!("{name}={}", escaped(value)));
    let query: Vec<String> = url.query().map(str::to_owned).into_iter().chain(added).collect();
    url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
    url
}

/// Without the user, the password and the query, any of which may be secret.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(super) fn names_key(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "cookie", "key", "pass", "secret", "sig", "token"].iter().any(|word| name.contains(word))
}

/// Makes secrets of the keys in a URL from the settings, since a server may quote the request.
pub fn hide_keys(url: &Url) {
    for (name, value) in url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')) {
        if names_key(name) || value.len() >= KEY_BYTES {
            Secret::new(value);
            Secret::new(percent_encoding::percent_decode_str(value).decode_utf8_lossy());
        }
    }
}

/// The pages that were asked for.
#[derive(Debug, Default)]
pub struct Visited(HashSet<blake3::Hash>);

impl Visited {
    pub fn add(&mut self, url: &Url) -> Result<()> {
        if self.0.insert(blake3::hash(url.as_str().as_bytes())) {
            return Ok(());
        }
        let cause = format!("its pages form a loop: page {} leads back to an earlier one", self.0.len());
        Err(Error::Failed { action: "read", object: shown(url).into(), cause })
    }
}
