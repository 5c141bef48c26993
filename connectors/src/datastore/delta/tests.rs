use thalweg_dsl::Type;
use thalweg_dsl::flow::Mode;

use super::*;
use crate::Table;

#[test]
fn a_carried_number_outlasts_other_commits_and_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let log = Log::new(Shelf::new(folder.path(), "t").unwrap());
    let object = Object { columns: vec![ObjectColumn::new("id", Type::Int, "")], ..Object::default() };
    let settings = TableSettings { object, create: true, written: vec![0], mode: Mode::Append, key: Vec::new() };
    let table = DeltaTable::new(log, settings).unwrap();
    let carry = |subscription, number| {
        let mut load = table.begin(&|| ()).unwrap();
        let before = load.checkpoint(subscription).unwrap();
        load.carry(subscription, number).unwrap();
        load.commit().unwrap();
        before
    };
    assert_eq!(carry("rare", u64::MAX), None);
    (0..11).for_each(|number| assert_eq!(carry("often", number), number.checked_sub(1)));
    std::fs::remove_file(folder.path().join("t/_delta_log/00000000000000000000.json")).unwrap();
    assert_eq!(carry("rare", 0), Some(u64::MAX));
}
