//! Ballista lets anybody in, so orders and their results travel encrypted under a key that clients and executors share.
//! Without it, nobody can have a flow run, read a result, or pass for an executor.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::buffer::Buffer;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use super::failed;
use crate::cluster::reply::{Message, garbled};
use crate::{Error, Result};

const VARIABLE: &str = "THALWEG_CLUSTER_KEY";
const MIN_KEY_BYTES: usize = 16;

#[derive(Clone)]
pub struct Seal(Arc<LessSafeKey>);

/// The messages of one order's result, each of which is valid only in its place.
pub struct Replies {
    seal: Seal,
    order: blake3::Hash,
    count: u64,
}

impl Seal {
    pub const UNLIKE: &str = "the client's key is not an executor's; unless both run as one user on one machine, give both the same THALWEG_CLUSTER_KEY";

    /// Each user has a key without asking. Machines share none unless they are given one.
    pub fn new() -> Result<Self> {
        let given = std::env::var_os(VARIABLE).map(|given| given.to_string_lossy().into_owned());
        let secret = given.map_or_else(users_key, Ok)?;
        if secret.trim().len() < MIN_KEY_BYTES {
            return Err(unusable(format!("it needs {MIN_KEY_BYTES} or more characters; set {VARIABLE} to such a one")));
        }
        let key = blake3::derive_key("thalweg cluster 1", secret.trim().as_bytes());
        Ok(Self(Arc::new(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).map_err(unusable)?))))
    }

    /// It opens only in the same `context`.
    pub fn close(&self, plain: &[u8], context: &[u8]) -> Result<Vec<u8>> {
        let (mut nonce, mut sealed) =
            ([0; NONCE_LEN], Vec::with_capacity(plain.len() + AES_256_GCM.tag_len() + NONCE_LEN));
        SystemRandom::new().fill(&mut nonce).map_err(unusable)?;
        sealed.extend_from_slice(plain);
        let once = Nonce::assume_unique_for_key(nonce);
        self.0.seal_in_place_append_tag(once, Aad::from(context), &mut sealed).map_err(unusable)?;
        sealed.extend_from_slice(&nonce);
        Ok(sealed)
    }

    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Vec<u8>> {
        let (text, nonce) = sealed.split_last_chunk::<NONCE_LEN>()?;
        let mut plain = text.to_vec();
        let length =
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }

    /// `order` is the hash of the sealed one.
    pub fn replies(&self, order: blake3::Hash) -> Replies {
        Replies { seal: self.clone(), order, count: 0 }
    }
}

impl Replies {
    pub fn close(&mut self, message: Message) -> Result<Message> {
        let place = self.next_place(&message);
        Ok(Message { bytes: Buffer::from_vec(self.seal.close(&message.bytes, &place)?), kind: message.kind })
    }

    pub fn open(&mut self, message: Message) -> Result<Message> {
        let place = self.next_place(&message);
        let plain = self.seal.open(&message.bytes, &place).ok_or_else(|| garbled(Seal::UNLIKE))?;
        Ok(Message { bytes: Buffer::from_vec(plain), kind: message.kind })
    }

    fn next_place(&mut self, message: &Message) -> Vec<u8> {
        self.count += 1;
        [&self.order.as_bytes()[..], &self.count.to_le_bytes()[..], &[message.kind as u8][..]].concat()
    }
}

/// Made by whichever process asks first, in a file that only this user can read.
fn users_key() -> Result<String> {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let settings = named.or_else(|| Some(std::env::home_dir()?.join(".config")));
    let folder = settings.ok_or_else(|| unusable(format!("there is no home folder; set {VARIABLE}")))?.join("thalweg");
    let path = folder.join("cluster.key");
    let read = || std::fs::read_to_string(&path);
    let key = read().or_else(|_| make_key(&folder, &path).and_then(|()| read()));
    key.map_err(|cause| unusable(format!("{}: {cause}; or set {VARIABLE}", path.display())))
}

fn make_key(folder: &Path, path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn unusable(cause: impl ToString) -> Error {
    failed("cannot use the cluster's key", cause)
}
