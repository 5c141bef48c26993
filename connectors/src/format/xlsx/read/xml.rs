//! The XML of a workbook's parts: cut into pieces that can be parsed on their own, and read with quick-xml.

use std::error::Error;
use std::io::{self, Read};
use std::mem;

use memchr::memmem;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};

use crate::limits::ROW_BYTES;

const PIECE_BYTES: usize = 512 * 1024;

pub fn invalid(cause: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// A part, cut before start tags of one name.
pub struct Pieces {
    part: Option<Box<dyn Read + Send>>,
    name: &'static str,
    rest: Vec<u8>,
}

impl Pieces {
    pub fn new(part: Box<dyn Read + Send>, name: &'static str) -> Self {
        Self { part: Some(part), name, rest: Vec::new() }
    }

    pub fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut piece = mem::take(&mut self.rest);
        while let Some(mut part) = self.part.take() {
            if piece.len() > ROW_BYTES {
                return Err(invalid(format!("a row or a text is longer than the limit of {} MiB", ROW_BYTES >> 20)));
            }
            let wanted = PIECE_BYTES.max(piece.len());
            piece.reserve(wanted);
            if part.by_ref().take(wanted as u64).read_to_end(&mut piece)? < wanted {
                return Ok(Some(piece));
            }
            self.part = Some(part);
            let cut = start_tags(&piece, self.name).next();
            if let Some(cut @ 1..) = cut {
                self.rest = piece.split_off(cut);
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}

/// Where the start tags of this name are, with or without a prefix, from the last to the first.
pub fn start_tags<'a>(xml: &'a [u8], name: &'a str) -> impl Iterator<Item = usize> + 'a {
    memmem::rfind_iter(xml, name).filter_map(move |at| {
        xml.get(at + name.len()).filter(|next| b"> /\t\r\n".contains(next))?;
        let before = match xml[..at].strip_suffix(b":") {
            Some(prefixed) => prefixed.iter().rposition(|byte| !byte.is_ascii_alphanumeric())?,
            None => at.checked_sub(1)?,
        };
        (xml[before] == b'<').then_some(before)
    })
}

/// The events of a piece, which may close elements that it did not open.
pub struct Events<'a>(quick_xml::Reader<&'a [u8]>);

impl<'a> Events<'a> {
    pub fn new(piece: &'a [u8]) -> Self {
        let mut reader = quick_xml::Reader::from_reader(piece);
        reader.config_mut().check_end_names = false;
        reader.config_mut().allow_unmatched_ends = true;
        Self(reader)
    }

    /// The next element at any depth, and whether it has content.
    #[inline]
    pub fn element(&mut self) -> io::Result<Option<(BytesStart<'a>, bool)>> {
        loop {
            match self.0.read_event().map_err(invalid)? {
                Event::Start(tag) => return Ok(Some((tag, true))),
                Event::Empty(tag) => return Ok(Some((tag, false))),
                Event::Eof => return Ok(None),
                _ => {}
            }
        }
    }

    /// Reads to the end of the element that has just started. Appends the text of each `v` and `t` in it, but not of
    /// a phonetic guide. Says whether it has a formula.
    #[inline]
    pub fn content(&mut self, out: &mut String) -> io::Result<bool> {
        if let Some(text) = self.plain_content() {
            out.push_str(text);
            return Ok(false);
        }
        let (mut depth, mut is_kept, mut guide, mut has_formula) = (0usize, false, None, false);
        loop {
            match self.0.read_event().map_err(invalid)? {
                Event::Start(tag) => {
                    let name = tag.local_name().into_inner();
                    is_kept = matches!(name, "v" | "t") && guide.is_none();
                    has_formula |= name == "f";
                    guide = guide.or((name == "rPh").then_some(depth));
                    depth += 1;
                }
                Event::Empty(tag) => has_formula |= tag.local_name().into_inner() == "f",
                Event::End(_) if depth == 0 => return Ok(has_formula),
                Event::End(_) => {
                    (depth, is_kept) = (depth - 1, false);
                    guide = guide.filter(|start| *start < depth);
                }
                Event::Text(text) if is_kept => out.push_str(&text.xml10_content()),
                Event::CData(text) if is_kept => out.push_str(&text.xml10_content()),
                Event::GeneralRef(entity) if is_kept => match entity.resolve_char_ref().map_err(invalid)? {
                    Some(character) => out.push(character),
                    None => {
                        out.push_str(resolve_xml_entity(&entity).ok_or_else(|| invalid("it has an unknown entity"))?)
                    }
                },
                Event::Eof => return Err(invalid("an element is not closed")),
                _ => {}
            }
        }
    }

    /// Takes the few forms that nearly all cells and shared strings have, without their four or more events.
    #[inline]
    fn plain_content(&mut self) -> Option<&'a str> {
        let rest = *self.0.get_ref();
        let between = |open: &[u8], close: &[u8]| {
            let inside = rest.strip_prefix(open)?;
            let (text, after) = inside.split_at(inside.iter().position(|byte| matches!(byte, b'<' | b'&' | b'\r'))?);
            Some((text, after.strip_prefix(close)?))
        };
        let (text, after) = between(b"<v>", b"</v></c>")
            .or_else(|| between(b"<is><t>", b"</t></is></c>"))
            .or_else(|| between(b"<t>", b"</t></si>"))?;
        let text = str::from_utf8(text).ok()?;
        *self.0.get_mut() = after;
        Some(text)
    }
}

/// The value of an attribute, whatever its prefix.
pub fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag.attributes().flatten().find(|attribute| attribute.key.local_name().into_inner() == name)?;
    Some(quick_xml::escape::unescape(&found.value).ok()?.into_owned())
}

/// Undoes the workbook's own escapes, such as `_x000D_`, in the text from `start` on.
pub fn unescape(text: &mut String, start: usize) {
    if memchr::memchr(b'_', &text.as_bytes()[start..]).is_none() {
        return;
    }
    let escaped = text.split_off(start);
    let mut rest = escaped.as_str();
    while let Some((before, after)) = rest.split_once("_x") {
        text.push_str(before);
        let digits = after.get(..5).and_then(|code| code.strip_suffix('_')).filter(|digits| !digits.starts_with('+'));
        match digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(character) => {
                text.push(character);
                rest = &after[5..];
            }
            None => {
                text.push_str("_x");
                rest = after;
            }
        }
    }
    text.push_str(rest);
}
