//! What must hold for any bytes at all.

#[path = "../../shared/engine/tests/properties/harness.rs"]
mod harness;

use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::options::ReadOptions;

/// The first byte picks the chunk size and the settings. A zero byte separates two objects of one batch.
pub fn check(name: &'static str, input: &[u8]) {
    let Some((&choice, text)) = input.split_first() else { return };
    let mut setup = harness::Setup::new(name);
    setup.plan.chunk_size = [9, 40, 100, 4096][usize::from(choice & 3)];
    let records = (choice & 0x1c == 4).then(|| "$.a[*]".to_owned());
    let mut rules = Rules::new(ReadOptions { records, ..Default::default() }, Default::default());
    let declared =
        ["", "", "", "", "decimal(9,2)", "timestamp", "json", "struct<a:int,b:array<date>>"][usize::from(choice >> 5)];
    if let (Ok(path), Ok(ty)) = ("b".parse(), declared.parse()) {
        rules.declare(&path, ty, None).expect("it has no format");
    }
    setup.plan.rules = Arc::new(rules);
    let outcome = setup.convert(&text.splitn(2, |&byte| byte == 0).collect::<Vec<_>>());
    let loaded: u64 = outcome.objects.iter().flatten().map(|object| object.rows_in - object.rows_rejected).sum();
    let written: usize = outcome.batches().iter().map(|batch| batch.num_rows()).sum();
    assert_eq!(loaded, written as u64, "every record is in the table or the rejects");
    let mut names: Vec<_> = outcome.columns.iter().map(|column| &column.name).collect();
    names.sort();
    assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "no two columns share a name");
}
