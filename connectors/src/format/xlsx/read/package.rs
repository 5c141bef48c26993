//! The zip archive of a workbook, and the relations between its parts.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::read::DeflateDecoder;
use flate2::{Crc, CrcReader};
use quick_xml::events::BytesStart;
use zip::{CompressionMethod, ZipArchive};

use super::xml::{Events, attribute, invalid};
use crate::format::Ranges;

/// The most that a part may hold which is read whole, such as the styles.
const SMALL_PART_BYTES: u64 = 256 << 20;

trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

pub struct Package {
    archive: ZipArchive<Box<dyn Content>>,
    ranges: Ranges,
}

pub struct Relation {
    pub id: String,
    /// The last word of its type, such as `worksheet`.
    pub kind: String,
    pub part: String,
}

impl Package {
    pub fn open(ranges: Ranges) -> io::Result<Self> {
        let content: Box<dyn Content> = Box::new(BufReader::new(ranges.reader()));
        let archive = ZipArchive::new(content).map_err(|error| match error {
            zip::result::ZipError::Io(cause) => cause,
            _ => invalid("it is cut short, has a password, or is in another format, such as .xls"),
        })?;
        Ok(Self { archive, ranges })
    }

    /// Changes with the content of any part.
    pub fn checksum(&mut self) -> u32 {
        let mut all = Crc::new();
        for index in 0..self.archive.len() {
            all.update(&self.archive.by_index_raw(index).map_or(0, |entry| entry.crc32()).to_le_bytes());
        }
        all.sum()
    }

    /// A part's content, which does not borrow the archive.
    pub fn part(&mut self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        let is_it = |other: &str| other.replace('\\', "/").eq_ignore_ascii_case(name);
        let index = self.archive.file_names().position(|other| other.is_ok_and(|other| is_it(&other)));
        let entry = self.archive.by_index_raw(index.ok_or_else(|| invalid(format!("it lacks the part {name}")))?)?;
        let mut stored = self.ranges.reader();
        stored.seek(SeekFrom::Start(entry.data_start().unwrap_or_default()))?;
        let stored = stored.take(entry.compressed_size());
        let content: Box<dyn Read + Send> = match entry.compression() {
            CompressionMethod::STORE => Box::new(stored),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            other => return Err(invalid(format!("it is compressed with {other}"))),
        };
        Ok(Box::new(Checked { content: CrcReader::new(content), crc: entry.crc32() }))
    }

    /// Calls `visit` for each element of a small part.
    pub fn elements(&mut self, name: &str, mut visit: impl FnMut(&str, &BytesStart)) -> io::Result<()> {
        let mut xml = Vec::new();
        if self.part(name)?.take(SMALL_PART_BYTES).read_to_end(&mut xml)? as u64 == SMALL_PART_BYTES {
            return Err(invalid(format!("{name} is larger than the limit of {} MiB", SMALL_PART_BYTES >> 20)));
        }
        let mut events = Events::new(&xml);
        while let Some((tag, _)) = events.element()? {
            visit(tag.local_name().into_inner(), &tag);
        }
        Ok(())
    }

    /// What a part refers to. The empty name stands for the package itself.
    pub fn relations(&mut self, name: &str) -> io::Result<Vec<Relation>> {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let relation = |tag: &BytesStart| {
            let (target, kind) = (attribute(tag, "Target")?, attribute(tag, "Type")?.rsplit('/').next()?.into());
            let part = target
                .strip_prefix('/')
                .map_or_else(|| format!("{folder}{}", target.trim_start_matches("./")), String::from);
            Some(Relation { id: attribute(tag, "Id")?, kind, part })
        };
        let mut relations = Vec::new();
        self.elements(&format!("{folder}_rels/{file}.rels"), |_, tag| relations.extend(relation(tag)))?;
        Ok(relations)
    }
}

/// Fails at its end unless the checksum is right.
struct Checked {
    content: CrcReader<Box<dyn Read + Send>>,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.content.read(buffer)? {
            0 if !buffer.is_empty() && self.content.crc().sum() != self.crc => Err(invalid("a checksum is wrong")),
            count => Ok(count),
        }
    }
}
