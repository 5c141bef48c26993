//! Where a cluster's scheduler listens.

use std::fmt;
use std::str::FromStr;

use reqwest::Url;

/// The address of a scheduler, parsed from `http://HOST:PORT` or `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cluster {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Cluster {
    /// Ballista's usual one.
    pub const PORT: u16 = 50050;
    pub(crate) const ABSENT: &str = "this build has no cluster support; build it with the feature `cluster`";
}

impl FromStr for Cluster {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write the scheduler's address as `http://HOST:PORT`";
        if cfg!(not(feature = "cluster")) {
            return Err(Self::ABSENT);
        }
        // Ballista's own clients write `df://`, and under that scheme a port of 80 is not dropped.
        let url = match text.trim().split_once("://").unwrap_or(("http", text.trim())) {
            (scheme, _) if scheme.eq_ignore_ascii_case("https") => {
                return Err("a cluster has no TLS of its own; reach it through a private network or a tunnel");
            }
            (scheme, rest) if ["http", "df", "grpc"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) => {
                Url::parse(&format!("df://{rest}")).map_err(|_| FORM)?
            }
            _ => return Err(FORM),
        };
        let is_bare = !url.authority().contains('@') && matches!(url.path(), "" | "/") && url.query().is_none();
        let host = url.host_str().filter(|host| is_bare && !host.is_empty()).ok_or(FORM)?;
        Ok(Self { host: host.to_ascii_lowercase(), port: url.port().unwrap_or(Self::PORT) })
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}:{}", self.host, self.port)
    }
}

#[cfg(all(test, feature = "cluster"))]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_a_port() {
        for (text, expected) in [
            ("http://Big:7/", "http://big:7"),
            ("df://big", "http://big:50050"),
            (" big:80 ", "http://big:80"),
            ("HTTP://[::1]:7", "http://[::1]:7"),
        ] {
            assert_eq!(text.parse::<Cluster>().unwrap().to_string(), expected);
        }
        for refused in ["", "https://big", "ftp://big", "http://ann:pw@big", "big:70000", "big/jobs", "big?key=1"] {
            assert!(refused.parse::<Cluster>().is_err(), "{refused}");
        }
    }
}
