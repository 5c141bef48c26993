//! How large input may be. Each limit lies far above real use, and input past one is refused at once.

/// The bytes of one row of text, and so of any field in it.
pub const ROW_BYTES: usize = 32 << 20;

/// The columns of one file, counting the fields of nested values.
pub const COLUMNS: usize = 20_000;

/// How many lists, objects or elements may lie within each other.
pub const NESTING: usize = 64;

/// The bytes of one reply of a web service, once it is unpacked.
pub const REPLY_BYTES: usize = 256 << 20;
