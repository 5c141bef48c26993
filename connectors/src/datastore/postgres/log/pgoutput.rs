//! The messages of `pgoutput`, in version 1 of its protocol and with values as text.

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the server sent a message that is not in pgoutput's protocol")]
pub struct Garbled;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message<'a> {
    /// Transactions come whole, in the order of their commits.
    Begin {
        commit: u64,
        xid: u32,
    },
    /// Comes before a table's first change, and again after its definition has changed.
    Relation {
        table: u32,
        columns: Vec<Attribute<'a>>,
    },
    Insert {
        table: u32,
        new: Tuple<'a>,
    },
    /// `old` is there if the replica identity is the whole row, or has changed, or is stored out of line.
    Update {
        table: u32,
        old: Option<Tuple<'a>>,
        new: Tuple<'a>,
    },
    Delete {
        table: u32,
        old: Tuple<'a>,
    },
    Truncate {
        tables: Vec<u32>,
    },
    /// A commit, an origin, or the name of a type.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attribute<'a> {
    pub name: &'a [u8],
    pub ty: u32,
    /// Whether an old row has it.
    pub is_identity: bool,
}

/// Values that were found to be whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tuple<'a>(Reader<'a>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    /// It is stored out of line, and was not sent again.
    Unchanged,
    Text(&'a [u8]),
}

pub fn parse(bytes: &[u8]) -> Result<Message<'_>, Garbled> {
    let mut reader = Reader(bytes);
    reader.message().filter(|_| reader.0.is_empty()).ok_or(Garbled)
}

impl<'a> Iterator for Tuple<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        self.0.value()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn message(&mut self) -> Option<Message<'a>> {
        Some(match self.byte()? {
            b'B' => {
                let (commit, _time) = (u64::from_be_bytes(self.take()?), self.take::<8>()?);
                Message::Begin { commit, xid: self.number()? }
            }
            b'R' => {
                let (table, _schema, _name, _identity) = (self.number()?, self.name()?, self.name()?, self.byte()?);
                let count = u16::from_be_bytes(self.take()?);
                Message::Relation { table, columns: (0..count).map(|_| self.attribute()).collect::<Option<_>>()? }
            }
            b'I' => Message::Insert { table: self.number()?, new: self.tuple(b"N")? },
            b'U' => {
                let table = self.number()?;
                let old = if self.0.starts_with(b"N") { None } else { Some(self.tuple(b"KO")?) };
                Message::Update { table, old, new: self.tuple(b"N")? }
            }
            b'D' => Message::Delete { table: self.number()?, old: self.tuple(b"KO")? },
            b'T' => {
                let (count, _options) = (self.number()?, self.byte()?);
                Message::Truncate { tables: (0..count).map(|_| self.number()).collect::<Option<_>>()? }
            }
            b'C' | b'O' | b'Y' => {
                self.0 = &[];
                Message::Other
            }
            _ => return None,
        })
    }

    fn attribute(&mut self) -> Option<Attribute<'a>> {
        let (flags, name, ty, _modifier) = (self.byte()?, self.name()?, self.number()?, self.number()?);
        Some(Attribute { name, ty, is_identity: flags & 1 == 1 })
    }

    fn tuple(&mut self, marks: &[u8]) -> Option<Tuple<'a>> {
        self.byte().filter(|mark| marks.contains(mark))?;
        let (count, start) = (u16::from_be_bytes(self.take()?), self.0);
        (0..count).try_for_each(|_| self.value().map(drop))?;
        Some(Tuple(Reader(&start[..start.len() - self.0.len()])))
    }

    fn value(&mut self) -> Option<Value<'a>> {
        match self.byte()? {
            b'n' => Some(Value::Null),
            b'u' => Some(Value::Unchanged),
            b't' => {
                let length = self.number()? as usize;
                self.0.split_off(..length).map(Value::Text)
            }
            _ => None,
        }
    }

    fn name(&mut self) -> Option<&'a [u8]> {
        let name = self.0.split_off(..memchr::memchr(0, self.0)?)?;
        self.byte().map(|_| name)
    }

    fn number(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take().map(u8::from_be_bytes)
    }

    fn take<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// `Err(true)` is NULL, and `Err(false)` unchanged.
    type Row = Vec<Result<Vec<u8>, bool>>;

    fn row() -> impl Strategy<Value = Row> {
        vec(prop::result::maybe_ok(vec(any::<u8>(), 0..9), any::<bool>()), 0..5)
    }

    fn values(row: &Row) -> Vec<Value<'_>> {
        let absent = |is_null: &bool| if *is_null { Value::Null } else { Value::Unchanged };
        row.iter().map(|value| value.as_deref().map_or_else(absent, Value::Text)).collect()
    }

    fn update(table: u32, old: Option<&Row>, new: &Row) -> Vec<u8> {
        let mut bytes = [&b"U"[..], &table.to_be_bytes()].concat();
        for (mark, row) in old.map(|old| (b'K', old)).into_iter().chain([(b'N', new)]) {
            bytes.extend([mark, 0, row.len() as u8]);
            for value in row {
                match value {
                    Ok(text) => bytes.extend([b't', 0, 0, 0, text.len() as u8].iter().chain(text)),
                    Err(is_null) => bytes.push(if *is_null { b'n' } else { b'u' }),
                }
            }
        }
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn an_update_is_read_back(table: u32, old in prop::option::of(row()), new in row()) {
            let bytes = update(table, old.as_ref(), &new);
            let Ok(Message::Update { table: read, old: read_old, new: read_new }) = parse(&bytes) else {
                return Err(TestCaseError::fail("no update"));
            };
            prop_assert_eq!(read, table);
            prop_assert_eq!(read_old.map(Vec::from_iter), old.as_ref().map(values));
            prop_assert_eq!(Vec::from_iter(read_new), values(&new));
        }

        #[test]
        fn a_message_of_another_length_is_refused(old in prop::option::of(row()), new in row(), more: u8) {
            let mut bytes = update(1, old.as_ref(), &new);
            for length in 0..bytes.len() {
                prop_assert_eq!(parse(&bytes[..length]), Err(Garbled));
            }
            bytes.push(more);
            prop_assert_eq!(parse(&bytes), Err(Garbled));
        }

        #[test]
        fn any_bytes_give_no_more_than_they_hold(
            kind in prop::sample::select(&b"BRIUDTCx"[..]),
            rest in vec(prop::sample::select(&b"\0\0\0\0\x01\x02\xffNKtnu"[..]), 0..30),
        ) {
            let bytes = [&[kind], &rest[..]].concat();
            let parts = match parse(&bytes) {
                Ok(Message::Relation { columns, .. }) => columns.len(),
                Ok(Message::Truncate { tables }) => tables.len(),
                Ok(Message::Insert { new: row, .. } | Message::Delete { old: row, .. }) => row.count(),
                _ => 0,
            };
            prop_assert!(parts <= rest.len());
        }
    }

    #[test]
    fn a_relation_tells_its_identity() {
        let bytes = b"R\0\0\0\x07public\0t\0d\0\x02\x01id\0\0\0\0\x17\xff\xff\xff\xff\0v\0\0\0\0\x19\xff\xff\xff\xff";
        let columns = vec![
            Attribute { name: b"id", ty: 23, is_identity: true },
            Attribute { name: b"v", ty: 25, is_identity: false },
        ];
        assert_eq!(parse(bytes), Ok(Message::Relation { table: 7, columns }));
    }
}
