//! Passwords, tokens and keys, which never show.

use std::fmt;
use std::sync::Arc;

use crate::scope;

const HIDDEN: &str = "***";
/// A shorter secret is hidden only where it stands as a word, since it may well be part of an innocent one.
const UNMISTAKABLE_BYTES: usize = 8;

/// Text that cannot be displayed or serialized, and that [`without_secrets`] hides.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        let text: Arc<str> = text.into();
        if !text.is_empty() {
            scope::note(|memory| memory.secrets.lock().extend([text.clone()]));
        }
        Self(text)
    }

    /// For the driver or the request, and nothing else.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Text from outside, such as a server's message, with every [`Secret`] of the open [`crate::Scope`]s hidden.
pub fn without_secrets(text: &str) -> String {
    let mut known: Vec<Arc<str>> = scope::open().iter().flat_map(|memory| memory.secrets.lock().clone()).collect();
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let hide =
        |text: String, secret: &Arc<str>| replace_secret(&text, secret, HIDDEN, secret.len() < UNMISTAKABLE_BYTES);
    known.iter().fold(text.to_owned(), hide)
}

pub fn replace_secret(text: &str, secret: &str, stand_in: &str, only_as_word: bool) -> String {
    let (mut hidden, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let (before, after) = (&text[..start], &text[start + secret.len()..]);
        let in_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        if !(only_as_word && in_word) {
            hidden.extend([&text[done..start], stand_in]);
            done = start + secret.len();
        }
    }
    hidden + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_shows_nowhere() {
        let secrets = [Secret::new("qz"), Secret::new("s3cr3t-Zebra"), Secret::new("")];
        assert_eq!(format!("{secrets:?}"), "[***, ***, ***]");
        assert_eq!(without_secrets("u:qz@host, xs3cr3t-Zebras, aqz"), "u:***@host, x***s, aqz");
    }
}
