//! gzip and zstd. Both allow an archive of many pieces, so each lane compresses its own.

use std::io::{self, BufReader, Read, Write};

use super::input::Stream;

const READ_BYTES: usize = 128 << 10;
/// Faster than gzip's default of 6, for somewhat larger files.
const GZIP_LEVEL: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// About how much longer text is than its archive.
    pub const RATIO: u64 = 4;

    pub fn by_extension(extension: &str) -> Option<Self> {
        match extension {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }

    pub fn decompress(self, archive: Stream) -> io::Result<Stream> {
        let archive = BufReader::with_capacity(READ_BYTES, archive);
        Ok(match self {
            Self::Gzip => Box::new(Explained(flate2::bufread::MultiGzDecoder::new(archive))),
            Self::Zstd => Box::new(Explained(zstd::Decoder::with_buffer(archive)?)),
        })
    }

    /// Adds one whole piece of an archive to `out`.
    pub fn compress(self, content: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::new(GZIP_LEVEL));
                encoder.write_all(content)?;
                encoder.try_finish()
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(Some(content.len() as u64))?;
                encoder.write_all(content)?;
                encoder.do_finish()
            }
        }
    }
}

struct Explained<R>(R);

impl<R: Read> Read for Explained<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the archive is cut off; fetch or export it again"),
            kind => io::Error::new(kind, format!("the archive cannot be unpacked: {cause}")),
        })
    }
}
