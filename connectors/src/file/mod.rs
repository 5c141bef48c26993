//! Files as a source and a target, wherever they are kept.

pub(crate) mod input;
