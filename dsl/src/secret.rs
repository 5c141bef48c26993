//! Finds the passwords, tokens and keys that are written out in a file, so that no diagnostic quotes one.

use std::borrow::Cow;
use std::ops::Range;

/// The ends of the names of settings that hold a secret, in lower case.
const NAMES: [&str; 10] =
    ["password", "passwd", "pwd", "secret", "token", "api_key", "api-key", "apikey", "access_key", "authorization"];

/// Any other header may hold a key, whatever its name and however short.
const PLAIN_HEADERS: [&str; 11] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-language",
    "content-type",
    "prefer",
    "sap-client",
    "sap-language",
    "user-agent",
    "x-requested-with",
];

/// How far a secret is followed, which keeps the search quick in a file of one line.
const REACH_BYTES: usize = 8 << 10;

/// The same text at the same offsets, with `*` for each byte of a secret.
pub fn masked(text: &str) -> Cow<'_, str> {
    let secrets = secrets(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = text.to_owned();
    for secret in secrets {
        let star = |byte: u8| if matches!(byte, b'\r' | b'\n') { char::from(byte) } else { '*' };
        let stars: String = text[secret.clone()].bytes().map(star).collect();
        masked.replace_range(secret, &stars);
    }
    Cow::Owned(masked)
}

/// A variable's value without what its name or its form marks as a secret.
pub fn shown_value<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    if is_secret_variable(&name.to_ascii_lowercase()) { Cow::Borrowed("***") } else { masked(value) }
}

fn is_secret_variable(lower: &str) -> bool {
    let mut marks = NAMES.iter().chain(&["passphrase", "private_key", "credential"]);
    marks.any(|mark| lower.contains(mark)) || lower.split('_').any(|word| word == "pass")
}

/// A message about the bytes at `spot` of `text`, without the secrets that lie there.
pub(crate) fn without_secrets(message: &str, text: &str, spot: &Range<usize>) -> String {
    let there = secrets(text).into_iter().filter(|secret| secret.start < spot.end && spot.start < secret.end);
    there.fold(message.to_owned(), |message, secret| {
        let quoted = text.get(secret.start.max(spot.start)..secret.end.min(spot.end)).unwrap_or_default();
        // A single letter of a short secret is better left in the message's own words.
        message.replace(&if quoted.len() < 4 { format!("`{quoted}`") } else { quoted.to_owned() }, "***")
    })
}

/// The secrets that are surely such: not a query without a signature, nor a value with a `${...}` in it.
pub(crate) fn certain(text: &str) -> impl Iterator<Item = Range<usize>> {
    secrets(text).into_iter().filter(|secret| {
        let (value, is_query) = (text[secret.clone()].to_ascii_lowercase(), text[..secret.start].ends_with('?'));
        !value.contains("${") && (!is_query || value.contains("sig=") || value.contains("signature="))
    })
}

fn secrets(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let after = |mark: &'static str| lower.match_indices(mark).map(move |(at, _)| at + mark.len());
    let named = NAMES.into_iter().flat_map(after).filter_map(|end| value_after_name(text, end));
    let mut secrets: Vec<Range<usize>> = named.chain(after("://").flat_map(|start| in_url(text, start))).collect();
    let mut searched = 0;
    for end in headers(&lower) {
        if end > searched
            && let Some(entries) = mapping_after_name(text, end)
        {
            searched = entries.end;
            let colons = text[entries.clone()].match_indices(':').map(|(at, _)| entries.start + at);
            secrets.extend(colons.filter_map(|colon| in_header(text, &lower, colon)));
        }
    }
    secrets.extend(defaults(text, &lower));
    secrets.retain(|secret| !secret.is_empty() && !is_reference(&text[secret.clone()]));
    secrets.sort_by_key(|secret| (secret.start, secret.end));
    secrets.dedup();
    secrets
}

/// The `default` of each variable whose name marks it as a secret.
fn defaults(text: &str, lower: &str) -> Vec<Range<usize>> {
    let (mut found, mut searched) = (Vec::new(), 0);
    for (colon, _) in lower.match_indices(':') {
        if colon >= searched
            && is_secret_variable(name_before(lower, colon))
            && let Some(entries) = mapping_after_name(text, colon)
        {
            searched = entries.end;
            let keys = lower[entries.clone()].match_indices("default");
            found.extend(keys.filter_map(|(at, key)| value_after_name(text, entries.start + at + key.len())));
        }
    }
    found
}

fn name_before(text: &str, colon: usize) -> &str {
    let before = text[..colon].trim_end_matches(['"', '\'', ' ']);
    before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next().unwrap_or_default()
}

/// Where each key `headers` ends that stands in settings. Elsewhere it may be the name of a source or a column.
fn headers(lower: &str) -> Vec<usize> {
    let is_key = |(at, word): &(usize, &str)| {
        let before = lower[..*at].trim_end_matches([' ', '"', '\'']).chars().next_back();
        lower[at + word.len()..].trim_start_matches(['"', '\'']).starts_with(':')
            && before.is_none_or(|before| "\n{,".contains(before))
    };
    let words = ["headers", "datastores", "on_failure", "sources", "transforms", "steps", "catalog"];
    let mut keys: Vec<_> = words.into_iter().flat_map(|word| lower.match_indices(word)).filter(is_key).collect();
    keys.sort_unstable();
    let (mut in_settings, mut ends) = (true, Vec::new());
    for (at, word) in keys {
        match word {
            "headers" => ends.extend(in_settings.then_some(at + word.len())),
            _ => in_settings = matches!(word, "datastores" | "on_failure"),
        }
    }
    ends
}

/// What stands between the braces that follow a key, or else below it.
fn mapping_after_name(text: &str, end_of_name: usize) -> Option<Range<usize>> {
    let value = text[end_of_name..].trim_start_matches(['"', '\'']).strip_prefix(':')?.trim_start();
    if !value.starts_with('{') {
        return below(text, end_of_name);
    }
    let (start, mut depth) = (text.len() - value.len(), 0_i32);
    let length = value.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    Some(start..start + length.unwrap_or(value.len()))
}

/// The value after this colon, unless the header is known to hold no secret.
fn in_header(text: &str, lower: &str, colon: usize) -> Option<Range<usize>> {
    if !text[colon + 1..].starts_with([' ', '\r', '\n', '"']) {
        return None;
    }
    let name = name_before(lower, colon);
    value_after_name(text, colon).filter(|_| !PLAIN_HEADERS.contains(&name) && !name.ends_with("version"))
}

/// What is indented under the line of `at`, from its first word to its last. Comments before it are left out.
fn below(text: &str, at: usize) -> Option<Range<usize>> {
    let own = text[text.floor_char_boundary(at.saturating_sub(REACH_BYTES))..at].rsplit('\n').next()?;
    let depth = own.len() - own.trim_start_matches([' ', '-']).len();
    let mut offset = at + text[at..text.floor_char_boundary(at + REACH_BYTES)].find('\n')? + 1;
    let mut found: Option<Range<usize>> = None;
    for line in text[offset..].split_inclusive('\n') {
        let (words, indent) = (line.trim(), line.len() - line.trim_start().len());
        if !words.is_empty() && !words.starts_with('#') {
            if indent <= depth {
                break;
            }
            found = Some(found.map_or(offset + indent, |found| found.start)..offset + indent + words.len());
        }
        offset += line.len();
    }
    found
}

/// A secret that stands in the environment, or a column that only has such a name.
fn is_reference(value: &str) -> bool {
    value.starts_with("${") && value.find('}').is_none_or(|end| end + 1 == value.len())
        || crate::Column::parse("", value).is_ok()
}

/// In `password: VALUE`, or in a connection string's `password=VALUE`.
fn value_after_name(text: &str, end_of_name: usize) -> Option<Range<usize>> {
    let text = &text[..text.floor_char_boundary(end_of_name + REACH_BYTES)];
    let rest = text[end_of_name..].trim_start_matches('"');
    let (value, ends) = match rest.strip_prefix('=') {
        Some(value) => (value, &[';', '&', ' ', '"'][..]),
        None => (rest.strip_prefix(':')?.trim_start_matches(' '), &[][..]),
    };
    let line = value.lines().next().unwrap_or_default();
    if ends.is_empty() && line.starts_with(['|', '>']) {
        // Within a block, `#` starts no comment.
        let first = value.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        let start = text.len() - first.len();
        let end = start + first.lines().next().unwrap_or_default().len();
        return Some(start..below(text, end_of_name).map_or(end, |block| block.end));
    }
    if ends.is_empty() && (line.trim().is_empty() || line.starts_with('#')) {
        let lines = below(text, end_of_name)?;
        let first = text[lines.clone()].lines().next()?;
        let is_entry = first.starts_with(['{', '[']) || first.starts_with("- ") || first.ends_with(':');
        return match first.chars().next()? {
            quote @ ('"' | '\'') => {
                let inner = &text[lines.start + 1..lines.end];
                let length = inner.rfind(quote).unwrap_or(inner.len());
                let is_key = first[1..].split_once(quote).is_some_and(|(_, rest)| rest.starts_with(':'));
                (!is_key).then_some(lines.start + 1..lines.start + 1 + length)
            }
            _ => (!is_entry && !first.contains(": ")).then_some(lines),
        };
    }
    let start = text.len() - value.len();
    let in_braces = text[text.floor_char_boundary(start.saturating_sub(REACH_BYTES))..start]
        .rsplit('\n')
        .next()
        .is_some_and(|before| before.contains(['{', ',']));
    Some(match line.chars().next()? {
        quote @ ('"' | '\'') => start + 1..start + 1 + line[1..].find(quote).unwrap_or(line.len() - 1),
        _ if ends.is_empty() && in_braces => start..start + line.find([',', '}']).unwrap_or(line.len()),
        _ => start..start + line.find(ends).unwrap_or(line.len()),
    })
}

/// The password, and a web address's query, which may be a signature.
fn in_url(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let url = text[start..text.floor_char_boundary(start + REACH_BYTES)]
        .split(|c: char| c.is_whitespace() || c == '"' || c == '\'')
        .next()
        .unwrap_or_default();
    let user = url.rsplit_once('@').map_or("", |(user, _)| user);
    let colon = user.match_indices(':').map(|(at, _)| at).find(|at| !user[..*at].ends_with("${env"));
    let is_port = |at: &usize| user[at + 1..].split('/').next().is_some_and(|port| port.parse::<u16>().is_ok());
    let password = colon.filter(|at| !(user.contains('/') && is_port(at))).map(|at| start + at + 1..start + user.len());
    let query = url.find('?').filter(|at| url[*at..].contains('='));
    password.into_iter().chain(query.map(|at| start + at + 1..start + url.trim_end_matches([',', '}']).len()))
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn written_secrets_are_masked_in_place() {
        for (text, expected) in [
            ("{url: \"postgres://etl:p@ß@db/crm\", x: 1}", "{url: \"postgres://etl:****@db/crm\", x: 1}"),
            ("url: host=db password=abc user=etl", "url: host=db password=*** user=etl"),
            ("connection: \"DSN=erp;PWD=abc;UID=u\"", "connection: \"DSN=erp;PWD=***;UID=u\""),
            ("erp: {Password: a b, client_secret: 'c,d'}", "erp: {Password: ***, client_secret: '***'}"),
            ("  token: a,b}\n  user: u", "  token: ****\n  user: u"),
            ("{file: https://host:80/a@1.csv?sig=abc}", "{file: https://host:80/a@1.csv?*******}"),
            ("password: # ours\r\n  abc\r\nuser: u", "password: # ours\r\n  ***\r\nuser: u"),
            ("token:\n  'a: b'\nuser: u", "token:\n  '****'\nuser: u"),
            ("token: |\n  ab\n  cd\nuser: u", "token: |\n  **\n****\nuser: u"),
            ("headers: {Cookie: a=b, Tenant: c, Accept: d}", "headers: {Cookie: ***, Tenant: *, Accept: d}"),
            ("DB_PASS:\n  type: text\n  default: abc", "DB_PASS:\n  type: text\n  default: ***"),
            ("{PASS: {default: abc}, N: {default: 1}}", "{PASS: {default: ***}, N: {default: 1}}"),
            ("headers:\n  X-Own: Bearer a\nkey: id", "headers:\n  X-Own: ********\nkey: id"),
        ] {
            assert_eq!(masked(text), expected);
        }
        for plain in ["sources:\n  headers: {file: a.csv}", "order_headers: {key: id}"] {
            assert_eq!(masked(plain), plain);
        }
        for plain in ["token:\n  type: text", "token:\nuser", "headers: {Cookie: \"${env:C}\"}\nkey: id"] {
            assert_eq!(masked(plain), plain);
        }
        for plain in ["password: \"${env:PASSWORD}\"", "url: pg://etl:${env:P}@db", "{token: varchar(3)}", "token = 1"]
        {
            assert_eq!(masked(plain), plain);
        }
    }
}
