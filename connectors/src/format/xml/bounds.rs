//! Finds where rows end without parsing them. A `<` always starts markup, except within a comment and the like.

use memchr::memmem::{self, Finder};

#[derive(Debug, Clone)]
pub struct Bounds {
    /// The row element's local name.
    name: Finder<'static>,
}

impl Bounds {
    pub fn new(row: &str) -> Self {
        Self { name: Finder::new(row).into_owned() }
    }

    /// After the last whole row, or in text without any row before its last start tag. `text` starts outside a row.
    pub fn last_end(&self, text: &[u8]) -> Option<usize> {
        let (mut last, mut other, mut depth, mut start) = (None, None, 0usize, 0);
        loop {
            let mut marks = memchr::memchr2_iter(b'!', b'?', &text[start..]).map(|at| start + at);
            let opaque = marks.find(|&at| at > start && text[at - 1] == b'<').map(|at| at - 1);
            let plain = &text[start..opaque.unwrap_or(text.len())];
            for at in self.name.find_iter(plain) {
                let Some((tag, end)) = tag_at(plain, at, at + self.name.needle().len()) else { continue };
                depth = match tag {
                    Tag::Start => depth + 1,
                    Tag::Empty => depth,
                    // The root may have the rows' name.
                    Tag::End if depth == 0 => continue,
                    Tag::End => depth - 1,
                };
                if depth == 0 {
                    last = Some(start + end);
                }
            }
            if last.is_none() && depth == 0 {
                let mut tags = memchr::memrchr_iter(b'<', plain);
                other =
                    tags.find(|at| plain.get(at + 1).is_some_and(|next| *next != b'/')).map(|at| start + at).or(other);
            }
            match opaque.and_then(|at| Some(at + opaque_length(&text[at..])?)) {
                Some(end) => start = end,
                None => return last.or(other.filter(|&at| at > 0)),
            }
        }
    }
}

enum Tag {
    Start,
    End,
    Empty,
}

/// The whole tag whose local name lies between these offsets, if there is one, and its end.
fn tag_at(text: &[u8], name_start: usize, name_end: usize) -> Option<(Tag, usize)> {
    let before = match text[..name_start].strip_suffix(b":") {
        Some(prefixed) => &prefixed[..prefixed.iter().rposition(|byte| b"</>: \t\r\n".contains(byte))? + 1],
        None => &text[..name_start],
    };
    let is_end = before.ends_with(b"</");
    if !(is_end || before.ends_with(b"<")) || !b"/> \t\r\n".contains(text.get(name_end)?) {
        return None;
    }
    let mut at = name_end;
    loop {
        at += text[at..].iter().position(|byte| b"<>\"'".contains(byte))?;
        match text[at] {
            b'>' if is_end => return Some((Tag::End, at + 1)),
            b'>' if text[at - 1] == b'/' => return Some((Tag::Empty, at + 1)),
            b'>' => return Some((Tag::Start, at + 1)),
            b'<' => return None,
            quote => at += memchr::memchr(quote, &text[at + 1..])? + 2,
        }
    }
}

/// The length of the comment, CDATA section, instruction or declaration that `text` starts with.
fn opaque_length(text: &[u8]) -> Option<usize> {
    let kinds: [(&[u8], &[u8]); 4] = [(b"<!--", b"-->"), (b"<![", b"]]>"), (b"<?", b"?>"), (b"<!", b">")];
    let (opening, closing) = kinds.into_iter().find(|(opening, _)| text.starts_with(opening))?;
    Some(opening.len() + memmem::find(&text[opening.len()..], closing)? + closing.len())
}
