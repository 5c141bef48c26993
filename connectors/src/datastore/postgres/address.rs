//! Where the server is and how to sign in, in libpq's forms. No error here quotes a value, which may be a password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::datastore::Secret;

/// Each keyword, and the environment variable that stands in for it.
const KEYWORDS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("client_encoding", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

type Settings = BTreeMap<&'static str, String>;

/// Has no `Debug`, since it holds the password.
pub struct Address {
    settings: Settings,
    home: Option<PathBuf>,
}

impl Address {
    /// What is `given` beats the URL, which beats the environment.
    pub fn new(
        url: &str,
        given: &[(&'static str, Option<&str>)],
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut settings =
            match ["postgresql://", "postgres://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme)) {
                Some(rest) => from_url(rest)?,
                None => from_keywords(url)?,
            };
        settings.extend(given.iter().filter_map(|(key, value)| Some((*key, (*value)?.to_owned()))));
        settings.retain(|_, value| !value.is_empty());
        for (key, variable) in KEYWORDS.iter().filter(|(_, variable)| !variable.is_empty()) {
            if let Some(value) = environment(variable).filter(|value| !value.is_empty()) {
                settings.entry(key).or_insert(value);
            }
        }
        if !settings.contains_key("hostaddr") {
            let folder = SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).is_dir());
            settings.entry("host").or_insert(folder.unwrap_or("localhost").to_owned());
        }
        let mut address = Self { settings, home: environment("HOME").map(PathBuf::from) };
        if let Some(password) =
            address.get("password").map(str::to_owned).or_else(|| address.filed_password(environment("USER")))
        {
            drop(Secret::new(&*password));
            address.settings.insert("password", password);
        }
        Ok(address)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// The file that a setting names, or else the usual one under the home folder, if that exists.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| Some(self.home.as_ref()?.join(usual)).filter(|path| path.exists()))
    }

    /// The settings that the driver takes as they are.
    pub fn for_driver(&self) -> String {
        let own = ["passfile", "sslmode", "sslrootcert", "sslcert", "sslkey", "client_encoding"];
        let pair = |(key, value): (&&str, &String)| {
            format!(
                "{}='{}' ",
                key.replace("keepalives_count", "keepalives_retries"),
                value.replace('\\', "\\\\").replace('\'', "\\'")
            )
        };
        self.settings.iter().filter(|(key, _)| !own.contains(key)).map(pair).collect()
    }

    /// From the first line of the password file that fits: `host:port:database:user:password`.
    fn filed_password(&self, login: Option<String>) -> Option<String> {
        let lines = std::fs::read_to_string(self.file("passfile", ".pgpass")?).ok()?;
        let host = self
            .get("host")
            .or(self.get("hostaddr"))
            .map(|host| if SOCKET_FOLDERS.contains(&host) { "localhost" } else { host });
        let user = self.get("user").or(login.as_deref());
        let wanted = [host, self.get("port").or(Some("5432")), self.get("dbname").or(user), user];
        lines.lines().find_map(|mut line| {
            let fields: Vec<String> = (0..5).map(|_| unescaped(&mut line, |c| c == ':').0).collect();
            wanted
                .iter()
                .zip(&fields)
                .all(|(wanted, field)| field == "*" || Some(field.as_str()) == *wanted)
                .then(|| fields[4].clone())
        })
    }
}

fn keyword(key: &str) -> Option<&'static str> {
    KEYWORDS.iter().map(|(known, _)| *known).find(|known| *known == key)
}

fn unknown_keyword() -> String {
    format!(
        "`url` has a parameter that is none of {}",
        KEYWORDS.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(", ")
    )
}

/// Takes text up to and with the first end that has no backslash before it, and tells whether there was one.
fn unescaped(text: &mut &str, is_end: impl Fn(char) -> bool) -> (String, bool) {
    let (mut value, mut characters, mut has_end) = (String::new(), text.chars(), false);
    while !has_end && let Some(c) = characters.next() {
        match c {
            '\\' => value.extend(characters.next()),
            _ if is_end(c) => has_end = true,
            _ => value.push(c),
        }
    }
    *text = characters.as_str();
    (value, has_end)
}

fn from_keywords(mut text: &str) -> Result<Settings, String> {
    let mut settings = Settings::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=').ok_or("`url` is neither a URL nor a list of `keyword=value`")?;
        let is_quoted = rest.trim_start().starts_with('\'');
        text = &rest.trim_start()[usize::from(is_quoted)..];
        let (value, has_end) = unescaped(&mut text, |c| if is_quoted { c == '\'' } else { c.is_whitespace() });
        if is_quoted && !has_end {
            return Err("a quote in `url` is never closed".to_owned());
        }
        settings.insert(keyword(key.trim()).ok_or_else(unknown_keyword)?, value);
    }
    Ok(settings)
}

fn from_url(url: &str) -> Result<Settings, String> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (credentials, rest) = credentials_end(url).map_or(("", url), |at| (&url[..at], &url[at + 1..]));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    drop(Secret::new(password));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<String>, Vec<&str>) = hosts
        .split(',')
        .map(|host| host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, "")))
        .map(|(host, port)| (decoded(host.trim_matches(['[', ']'])), port))
        .unzip();
    let port = if ports.iter().all(|port| port.is_empty()) { String::new() } else { ports.join(",") };
    let mut settings = Settings::from([
        ("user", decoded(user)),
        ("password", decoded(password)),
        ("host", hosts.join(",")),
        ("port", port),
        ("dbname", decoded(database)),
    ]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) =
            if pair == "ssl=true" { ("sslmode", "require") } else { pair.split_once('=').unwrap_or((pair, "")) };
        settings.insert(keyword(key).ok_or_else(unknown_keyword)?, decoded(value));
    }
    Ok(settings)
}

/// The last `@` before the parameters. A password that was pasted in unescaped stays whole, so no part of it is taken
/// for a host and shown.
fn credentials_end(url: &str) -> Option<usize> {
    let starts_parameters = |at: &usize| url[at + 1..].split_once('=').is_some_and(|(key, _)| keyword(key).is_some());
    let parameters = url.match_indices('?').map(|(at, _)| at).find(starts_parameters).unwrap_or(url.len());
    url[..parameters].rfind('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<String, String> {
        let environment = |name: &str| (name == "PGPORT").then(|| "6000".to_owned());
        Address::new(url, &[], &environment).map(|address| address.for_driver().replace('\'', ""))
    }

    #[test]
    fn both_forms_give_the_same_settings() {
        for (url, settings) in [
            ("postgresql://ann:p%40ss-w0rd@db:1/crm", "dbname=crm host=db password=p@ss-w0rd port=1 user=ann "),
            (
                "postgres://ann:p@s/s?-w0rd@db/crm?options=a@b",
                "dbname=crm host=db options=a@b password=p@s/s?-w0rd port=6000 user=ann ",
            ),
            ("postgresql://[::1],db:2/", "host=::1,db port=,2 "),
            ("postgresql://%2Frun%2Fpg/crm", "dbname=crm host=/run/pg port=6000 "),
            ("postgresql:///crm?host=/run/pg&port=3", "dbname=crm host=/run/pg port=3 "),
            (r" host = db  dbname='my \\ db' user=a\ b", r"dbname=my \\ db host=db port=6000 user=a b "),
        ] {
            assert_eq!(read(url).as_deref(), Ok(settings));
        }
    }

    #[test]
    fn a_mistake_quotes_nothing() {
        for url in ["hunter2", "password='hunter2", "password=a hunter2=b", "postgresql://db?hunter2"] {
            assert!(read(url).is_err_and(|message| !message.contains("hunter2")), "{url}");
        }
    }
}
