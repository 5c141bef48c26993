//! `$batch`: many changes in one request. Each is a change set of its own, so that a refused one spares the others.

use reqwest::{Method, StatusCode};

pub struct Change {
    pub method: Method,
    /// From the service's root, and escaped.
    pub path: String,
    pub json: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: StatusCode,
    pub body: String,
}

/// The content type and the body of the request.
pub fn request(changes: &[Change], json_type: &str) -> (String, String) {
    let batch = format!("batch_{}", uuid::Uuid::new_v4().simple());
    let part = |(index, Change { method, path, json }): (usize, &Change)| {
        let (number, set) = (index + 1, format!("changeset_{index}_{batch}"));
        let condition = if method == Method::POST { "" } else { "If-Match: *\r\n" };
        format!(
            "--{batch}\r\nContent-Type: multipart/mixed; boundary={set}\r\n\r\n\
             --{set}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\nContent-ID: {number}\r\n\r\n\
             {method} {path} HTTP/1.1\r\nContent-Type: {json_type}\r\nContent-Length: {}\r\nAccept: application/json\r\n\
             {condition}\r\n{json}\r\n--{set}--\r\n\r\n",
            json.len()
        )
    };
    let parts: String = changes.iter().enumerate().map(part).collect();
    (format!("multipart/mixed; boundary={batch}"), format!("{parts}--{batch}--\r\n"))
}

/// The outcome of each change, in order. `None` unless the reply is a whole batch.
pub fn outcomes(reply: &str) -> Option<Vec<Outcome>> {
    let lines: Vec<&str> = reply.lines().map(str::trim_end).collect();
    let opening = *lines.iter().find(|line| line.starts_with("--"))?;
    let end = lines.iter().position(|line| line.strip_prefix(opening) == Some("--"))?;
    let outcome = |part: &[&str]| {
        let mut lines = part.iter().copied().skip_while(|line| !line.starts_with("HTTP/"));
        let status = lines.next()?.split(' ').nth(1)?.parse().ok()?;
        let body = lines.skip_while(|header| !header.is_empty()).take_while(|line| !line.starts_with("--"));
        Some(Outcome { status, body: body.collect::<Vec<_>>().join("\n").trim().to_owned() })
    };
    lines[..end].split(|line| *line == opening).skip(1).map(outcome).collect()
}
