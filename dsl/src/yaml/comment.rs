//! A comment in SQL or a script runs to the end of its line, and YAML joins the lines of most values.

use std::ops::Range;

use crate::{Code, Diagnostic, Text};

impl Text {
    /// The mistake, if one of these comments has swallowed the lines that are written after it.
    pub(crate) fn overlong_comment(&self, comments: Vec<Range<usize>>) -> Option<Diagnostic> {
        let locate = (!comments.is_empty()).then(|| self.locator())?;
        let spot = comments.into_iter().map(locate).find(|spot| spot.text().contains('\n'))?;
        let error = Diagnostic::error(Code::CutByYaml, &spot, "YAML joins these lines, so all of them are the comment");
        Some(error.help("start the value with `|` and a new line, which keeps its lines apart"))
    }
}

/// Those that start with `--`.
pub(crate) fn sql_comments(sql: &str) -> Vec<Range<usize>> {
    let (mut comments, mut start) = (Vec::new(), 0);
    while start < sql.len() {
        let past = |opening: usize, closing: &str| {
            sql[start + opening..].find(closing).map_or(sql.len(), |at| start + opening + at + closing.len())
        };
        start = match &sql.as_bytes()[start..] {
            [b'\'', ..] => past(1, "'"),
            [b'"', ..] => past(1, "\""),
            [b'/', b'*', ..] => past(2, "*/"),
            [b'-', b'-', ..] => {
                comments.push(start..past(2, "\n"));
                past(2, "\n")
            }
            _ => start + 1,
        };
    }
    comments
}
