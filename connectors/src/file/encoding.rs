//! Character encodings. A character that cannot be read or written is an error, never a stand-in.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::input::Stream;
use super::location::mismatch;
use crate::Result;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charset {
    encoding: &'static Encoding,
    /// The web reads ASCII and Latin-1 as windows-1252, but whoever asks for them can take no more than they hold.
    highest: char,
}

impl Charset {
    pub const UTF_8: Self = Self { encoding: UTF_8, highest: char::MAX };

    pub fn by_label(label: Option<&str>, file: &Arc<str>) -> Result<Self> {
        let Some(label) = label else { return Ok(Self::UTF_8) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            mismatch(file, format!("`{label}` is not an encoding"), "use a web label, such as `windows-1252`")
        })?;
        let highest = match label.to_ascii_lowercase().as_str() {
            "ascii" | "us-ascii" => '\x7f',
            "latin1" | "iso-8859-1" => '\u{ff}',
            _ => char::MAX,
        };
        Ok(Self { encoding, highest })
    }

    /// The charset of a file that starts with these bytes, and the length of its byte-order mark.
    pub fn or_marked(self, start: &[u8]) -> (Self, usize) {
        Encoding::for_bom(start).map_or((self, 0), |(encoding, length)| (Self { encoding, highest: char::MAX }, length))
    }

    /// Whether a new file starts with a byte-order mark.
    pub fn needs_mark(self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    pub fn name(self) -> &'static str {
        match self.highest {
            '\x7f' => "ASCII",
            '\u{ff}' => "ISO-8859-1",
            _ => self.encoding.name(),
        }
    }

    pub fn decode(self, bytes: Stream) -> Stream {
        if self == Self::UTF_8 {
            return bytes;
        }
        let (bytes, decoder) =
            (BufReader::with_capacity(BUFFER_BYTES, bytes), self.encoding.new_decoder_without_bom_handling());
        Box::new(Decoding { bytes, decoder, text: Vec::new(), given: 0, line: 1, ended: false })
    }

    /// Adds the text to `out`, or adds nothing and returns the first character that the encoding lacks.
    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), char> {
        if self.needs_mark() {
            let bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            out.extend(text.encode_utf16().flat_map(bytes));
            return Ok(());
        }
        if self.highest != char::MAX
            && let Some(lacking) = text.chars().find(|&character| character > self.highest)
        {
            return Err(lacking);
        }
        let (start, mut encoder, mut rest) = (out.len(), self.encoding.new_encoder(), text);
        loop {
            out.reserve(rest.len() + 16);
            match encoder.encode_from_utf8_to_vec_without_replacement(rest, out, true) {
                (EncoderResult::InputEmpty, _) => return Ok(()),
                (EncoderResult::OutputFull, read) => rest = &rest[read..],
                (EncoderResult::Unmappable(lacking), _) => {
                    out.truncate(start);
                    return Err(lacking);
                }
            }
        }
    }
}

struct Decoding {
    bytes: BufReader<Stream>,
    decoder: Decoder,
    text: Vec<u8>,
    /// How much of `text` was handed out.
    given: usize,
    line: usize,
    ended: bool,
}

impl Read for Decoding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.text.len() && !self.ended {
            let bytes = self.bytes.fill_buf()?;
            self.ended = bytes.is_empty();
            self.text.resize(BUFFER_BYTES, 0);
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.text, self.ended);
            self.bytes.consume(read);
            self.text.truncate(written);
            self.given = 0;
            self.line += memchr::memchr_iter(b'\n', &self.text).count();
            if let DecoderResult::Malformed(..) = result {
                let (line, name) = (self.line, self.decoder.encoding().name());
                let cause = format!("line {line} is not valid {name}; name the file's encoding in `format.encoding`");
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
        }
        let count = (&self.text[self.given..]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
