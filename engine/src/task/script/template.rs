//! Data Services' `[$NAME]` and `{$NAME}` within text.

/// A part of a text constant in a script.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(String),
    /// The expression in `[...]`.
    Pasted(&'a str),
    /// The expression in `{...}`.
    Quoted(&'a str),
}

/// Brackets hold an expression if it starts with a variable or, where `takes_calls`, is a call. All others are text,
/// as is one after a backslash.
pub fn pieces(text: &str, takes_calls: bool) -> Vec<Piece<'_>> {
    let (mut pieces, mut plain, mut rest) = (Vec::new(), String::new(), text);
    let mut may_close = true;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '\\' if rest.starts_with(['\\', '[', ']', '{', '}']) => {
                plain += &rest[..1];
                rest = &rest[1..];
            }
            '[' | '{' if may_close && starts_expression(rest, takes_calls) => {
                let Some(end) = closing(rest) else {
                    // Searching again from each later bracket would take quadratic time.
                    may_close = false;
                    plain.push(first);
                    continue;
                };
                pieces.extend((!plain.is_empty()).then(|| Piece::Text(std::mem::take(&mut plain))));
                pieces.push(if first == '[' { Piece::Pasted(&rest[..end]) } else { Piece::Quoted(&rest[..end]) });
                rest = &rest[end + 1..];
            }
            _ => plain.push(first),
        }
    }
    pieces.extend((!plain.is_empty() || pieces.is_empty()).then_some(Piece::Text(plain)));
    pieces
}

fn starts_expression(text: &str, takes_calls: bool) -> bool {
    let (text, starts_name) = (text.trim_start_matches(' '), |c: char| c.is_alphabetic() || c == '_');
    let after_name = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    text.strip_prefix('$').is_some_and(|name| name.starts_with(starts_name))
        || takes_calls && text.starts_with(starts_name) && after_name.starts_with('(')
}

fn closing(text: &str) -> Option<usize> {
    let (mut open, mut is_quoted) = (1, false);
    text.find(|c: char| {
        match c {
            '\'' => is_quoted = !is_quoted,
            '[' | '{' if !is_quoted => open += 1,
            ']' | '}' if !is_quoted => open -= 1,
            _ => {}
        }
        open == 0
    })
}

#[cfg(test)]
mod tests {
    use super::Piece::{Pasted, Quoted, Text};
    use super::pieces;

    #[test]
    fn only_brackets_around_an_expression_are_filled() {
        let text = |text: &str| Text(text.to_owned());
        assert_eq!(pieces("a [$X]{$Y || ']'}", false), [text("a "), Pasted("$X"), Quoted("$Y || ']'")]);
        assert_eq!(pieces("[INFO] [sysdate()]", true), [text("[INFO] "), Pasted("sysdate()")]);
        for plain in ["", "[max(a)]", "$[0]", "{\"a\": [1]}", "[$]", "[$X", "\\d+ ä"] {
            assert_eq!(pieces(plain, false), [text(plain)]);
        }
        assert_eq!(pieces(r"\[$X\] \\", false), [text(r"[$X] \")]);
    }
}
