//! ODP's subscription. It belongs to a service and a user, and shows only in its list of delta tokens.

use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

use super::{Cursor, Tracked};
use crate::datastore::odata::notation::respelling;
use crate::datastore::odata::service::CSRF;
use crate::datastore::web::{Call, Visited, backoff, escaped, with_lacking};
use crate::file::Turn;
use crate::{Error, Result};

/// How long SAP may take to end a subscription.
const TERMINATION: Duration = Duration::from_secs(600);

/// They sort by age.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    created: String,
    pub name: String,
    pub is_initial: bool,
}

impl Tracked {
    /// SAP opens one extraction at a time, so the runs on this machine wait for each other.
    pub(super) fn take_turn(&self) -> Result<Turn> {
        let digest = blake3::hash(format!("{} {}", self.service.client.identity(), self.service.user).as_bytes());
        let path = std::env::temp_dir().join(format!(
            "odp-{}-{}",
            rustix::process::geteuid().as_raw(),
            &digest.to_hex()[..32]
        ));
        Turn::take(&path, &|| ()).map_err(|cause| Error::Io {
            action: "lock",
            file: path.display().to_string().into(),
            cause,
        })
    }

    pub(super) fn url(&self, path: &str) -> Url {
        let url = self.service.client.below(path);
        match self.facts.version {
            super::Version::V2 => with_lacking(url, &[("$format", "json")]),
            super::Version::V4 => url,
        }
    }

    /// Oldest first, if the service has such a list. It cannot sort them itself.
    pub(super) fn tokens(&self) -> Result<Option<Vec<Token>>> {
        let Some((set, _)) = &self.facts.tokens else { return Ok(None) };
        let names = ["DeltaToken", "CreatedAt", "IsInitialLoad"].map(str::to_owned);
        let (mut tokens, mut next, mut visited) = (Vec::new(), Some(self.url(&escaped(set))), Visited::default());
        while let Some(url) = next {
            visited.add(&url)?;
            let reply = self.service.get(Call::get(url).header("accept", "application/json"), &self.shown)?;
            let page = self.page_of(&reply)?;
            for start in &page.rows {
                let Ok([Some(name), at, is_initial]) = <[_; 3]>::try_from(page.values(*start, &names)) else {
                    return Err(self.failure(format!("a row of `{set}` has no token")));
                };
                let mut created = String::new();
                _ = respelling(&thalweg_dsl::Type::Timestamp).zip(at).map(|(respell, at)| respell(&at, &mut created));
                tokens.push(Token { created, name, is_initial: is_initial.as_deref() == Some("true") });
            }
            next = page.next.map(|link| self.resolve(&link, &reply.url)).transpose()?;
        }
        tokens.sort();
        Ok(Some(tokens))
    }

    /// Tells how many tokens are later. Those are another reader's, unless a run of ours `has_begun` and not ended.
    pub(super) fn check_token(&self, tokens: &[Token], cursor: &Cursor, has_begun: bool) -> Result<usize> {
        let own = &cursor.token;
        let Some(at) = tokens.iter().position(|token| token.name == *own) else {
            return Err(self.lost(match tokens {
                [] => "the service lists no delta token, so somebody has ended the subscription".to_owned(),
                _ => format!(
                    "the service no longer lists the token {own}: it has expired, or another reader has loaded anew"
                ),
            }));
        };
        match &tokens[at + 1..] {
            later if later.iter().any(|token| token.is_initial) => Err(self
                .lost("another reader with the same user has made an initial load, which cancels this subscription")),
            [.., last] if !has_begun => Err(self.lost(format!(
                "another reader with the same user has moved the subscription from the token {own} to {}",
                last.name
            ))),
            later => Ok(later.len()),
        }
    }

    pub(super) fn is_subscribed(&self) -> Result<bool> {
        let flag = |name: &String| self.flag(Call::get(self.url(&escaped(name))), "SubscribedFlag");
        Ok(self.tokens()?.is_some_and(|tokens| !tokens.is_empty())
            || self.facts.subscribed.as_ref().map(flag).transpose()? == Some(true))
    }

    pub(super) fn terminate(&self) -> Result<()> {
        let failure = |cause: &str| Error::Failed {
            action: "end the subscription to",
            object: self.shown.clone(),
            cause: format!("{cause}; an administrator can end it in the transaction ODQMON"),
        };
        let function = self.facts.terminate.as_ref().ok_or_else(|| failure("the service has no function for it"))?;
        // It destroys although it is a GET.
        let mut call = Call { once: true, ..Call::get(self.url(&escaped(function))) };
        if let Some(token) = self.service.csrf_token()? {
            call = call.header_of(CSRF, token.expose()).map_err(|cause| failure(&cause))?;
        }
        if !self.flag(call, "ResultFlag")? {
            return Err(failure("the service refuses"));
        }
        let (began, mut tries) = (Instant::now(), 0);
        while self.is_subscribed()? {
            if began.elapsed() > TERMINATION {
                return Err(failure("the service has agreed, and still lists it"));
            }
            std::thread::sleep(backoff(tries));
            tries += 1;
        }
        Ok(())
    }

    fn flag(&self, call: Call, name: &str) -> Result<bool> {
        fn find(value: &Value, name: &str) -> Option<bool> {
            value
                .get(name)
                .and_then(Value::as_bool)
                .or_else(|| value.as_object()?.values().find_map(|it| find(it, name)))
        }
        let reply = self.service.get(call.header("accept", "application/json"), &self.shown)?;
        let flag = serde_json::from_str(reply.text()?).ok().and_then(|value| find(&value, name));
        flag.ok_or_else(|| reply.unreadable(format!("its reply has no `{name}`")))
    }
}
