//! PostgreSQL's log: messages, each after a byte with its length, and the rows that are gathered from them.

use std::sync::LazyLock;

use serde_json::json;
use thalweg_connectors::datastore::{Object, ObjectColumn};
use thalweg_connectors::fuzzing::{Gatherer, Message, Tuple, Value, parse};
use thalweg_dsl::Type;

const NAMES: [&str; 3] = ["a", "b", "c"];

static TABLE: LazyLock<Object> = LazyLock::new(|| Object {
    columns: NAMES.map(|name| ObjectColumn::new(name, Type::Text, "text")).into(),
    ..Object::default()
});

pub fn run(mut data: &[u8]) {
    let column = |number: i16| json!({"number": number, "ty": 25, "altered": ""});
    let layout = json!({"table": 1, "leaves": {}, "columns": {"a": column(1), "b": column(2), "c": column(3)}});
    let (key, is_unique) = (&[0, 1][..=data.len() % 2], data.len() % 4 < 2);
    let layout = serde_json::from_value(layout).unwrap();
    let mut gatherer = Gatherer::new(&TABLE, key, &[0, 1, 2], &layout, [1, 2].into(), is_unique);
    while let Some(length) = data.split_off_first() {
        let bytes = data.split_off(..data.len().min(usize::from(*length))).unwrap();
        let Ok(message) = parse(bytes) else { continue };
        if message != Message::Other {
            assert!((0..bytes.len()).all(|end| parse(&bytes[..end]).is_err()), "a part passes for the whole");
            assert!(parse(&[bytes, b"n"].concat()).is_err(), "what follows is passed over");
        }
        let (tuples, sent) = match message {
            Message::Insert { new: row, .. } | Message::Delete { old: row, .. } => (vec![row], &bytes[5..]),
            Message::Update { old, new, .. } => (old.into_iter().chain([new]).collect(), &bytes[5..]),
            _ => (Vec::new(), &[][..]),
        };
        let rest = tuples.iter().fold(sent, |sent, tuple| sent[1..].strip_prefix(&encode(*tuple)[..]).unwrap());
        assert!(rest.is_empty());

        gatherer.take(message);
        let Some(rows) = gatherer.finish() else { continue };
        assert!(rows.cells.iter().all(|cells| cells.len() == rows.operations.len()));
        assert!(rows.doubts.iter().all(|row| *row < rows.operations.len()));
        for range in rows.cells.iter().flatten().filter_map(|cell| cell.range()) {
            assert!(tuples.iter().copied().flatten().any(|value| value == Value::Text(&rows.text[range.clone()])));
        }
    }
}

fn encode(tuple: Tuple) -> Vec<u8> {
    let mut bytes = (tuple.count() as u16).to_be_bytes().to_vec();
    for value in tuple {
        match value {
            Value::Null => bytes.push(b'n'),
            Value::Unchanged => bytes.push(b'u'),
            Value::Text(text) => bytes.extend([b"t", &(text.len() as u32).to_be_bytes()[..], text].concat()),
        }
    }
    bytes
}
