//! A zip archive whose entries are made of pieces that were compressed on their own, so on any lane.

use std::io::{self, Write};
use std::mem;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use crate::format::Output;

/// Past this level, a sheet's XML takes much longer and gets little smaller.
const LEVEL: Compression = Compression::new(2);

/// An empty last block, which ends a deflate stream.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// Version 2.0, sizes after the data, deflate, and midnight of 1980-01-01.
const ENTRY_SETTINGS: [u8; 10] = [20, 0, 8, 0, 8, 0, 0, 0, 0x21, 0];

pub struct Piece {
    deflated: Vec<u8>,
    crc: Crc,
    size: u64,
}

pub struct Deflater {
    encoder: DeflateEncoder<Vec<u8>>,
    crc: Crc,
    size: u64,
}

impl Default for Deflater {
    fn default() -> Self {
        Self { encoder: DeflateEncoder::new(Vec::new(), LEVEL), crc: Crc::new(), size: 0 }
    }
}

impl Deflater {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.crc.update(bytes);
        self.size += bytes.len() as u64;
        self.encoder.write_all(bytes)
    }

    /// Ends on a byte boundary without ending the stream, so that another piece can follow.
    pub fn finish(self) -> io::Result<Piece> {
        Ok(Piece { deflated: self.encoder.flush_finish()?, crc: self.crc, size: self.size })
    }
}

#[derive(Default)]
struct Entry {
    name: &'static str,
    offset: u64,
    crc: Crc,
    deflated: u64,
    size: u64,
}

pub struct Archive {
    out: Output,
    position: u64,
    open: Entry,
    directory: Vec<u8>,
    entries: u16,
}

impl Archive {
    pub fn new(out: Output) -> Self {
        Self { out, position: 0, open: Entry::default(), directory: Vec::new(), entries: 0 }
    }

    fn write(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        for part in parts {
            self.out.write_all(part)?;
            self.position += part.len() as u64;
        }
        Ok(())
    }

    pub fn start(&mut self, name: &'static str) -> io::Result<()> {
        self.open = Entry { name, offset: self.position, ..Entry::default() };
        self.write(&[b"PK\x03\x04", &ENTRY_SETTINGS, &[0; 12], &(name.len() as u32).to_le_bytes(), name.as_bytes()])
    }

    pub fn add(&mut self, piece: &Piece) -> io::Result<()> {
        self.open.crc.combine(&piece.crc);
        self.open.deflated += piece.deflated.len() as u64;
        self.open.size += piece.size;
        narrow(self.open.size)?;
        self.write(&[&piece.deflated])
    }

    pub fn add_text(&mut self, text: &[u8]) -> io::Result<()> {
        let mut deflater = Deflater::default();
        deflater.write(text)?;
        self.add(&deflater.finish()?)
    }

    pub fn end(&mut self) -> io::Result<()> {
        let Entry { name, offset, crc, deflated, size } = mem::take(&mut self.open);
        let sizes = [crc.sum().to_le_bytes(), narrow(deflated + LAST_BLOCK.len() as u64)?, narrow(size)?].concat();
        self.write(&[&LAST_BLOCK, b"PK\x07\x08", &sizes])?;
        let (length, offset) = ((name.len() as u16).to_le_bytes(), narrow(offset)?);
        let record: [&[u8]; _] =
            [b"PK\x01\x02\x14\0", &ENTRY_SETTINGS, &sizes, &length, &[0; 12], &offset, name.as_bytes()];
        self.directory.extend(record.concat());
        self.entries += 1;
        Ok(())
    }

    pub fn close(&mut self) -> io::Result<()> {
        let (directory, entries) = (mem::take(&mut self.directory), self.entries.to_le_bytes());
        let (size, start) = (narrow(directory.len() as u64)?, narrow(self.position)?);
        self.write(&[&directory, b"PK\x05\x06\0\0\0\0", &entries, &entries, &size, &start, &[0; 2]])?;
        self.out.flush()
    }
}

fn narrow(number: u64) -> io::Result<[u8; 4]> {
    let narrow = u32::try_from(number).ok().filter(|number| *number < u32::MAX);
    let cause = "the sheet passes the limit of 4 GiB before compression; write fewer rows, or Parquet or CSV";
    narrow.map(u32::to_le_bytes).ok_or_else(|| io::Error::other(cause))
}
