use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use inlay_engine::Rules;
use inlay_engine::cast::to_text;
use inlay_engine::options::{Header, ReadOptions};
use inlay_engine::partition::PartitionKey;
use inlay_engine::schema::Type;

use crate::harness::{Setup, read_batches};
use crate::{awkward_text, pick, random_setup, seeds};

fn rows_of(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let rows = |batch: &RecordBatch| {
        let columns: Vec<_> = batch.columns().iter().map(|column| to_text(column).unwrap()).collect();
        (0..batch.num_rows()).map(move |row| columns.iter().map(|column| column.value(row).to_owned()).collect())
    };
    batches.iter().flat_map(rows).collect()
}

fn state_dialect(setup: &mut Setup, delimiter: u8) {
    let read =
        ReadOptions { delimiter: Some(delimiter.into()), header: Some(Header::Present(true)), ..Default::default() };
    setup.plan.rules = Arc::new(Rules::new(read, Default::default()));
}

#[test]
fn reads_what_the_csv_crate_writes() {
    for mut rng in seeds(150) {
        let (delimiter, width) = (pick(&mut rng, b",;\t|"), rng.usize(2..9));
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .terminator(pick(
                &mut rng,
                &[csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')],
            ))
            .quote_style(pick(&mut rng, &[csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]))
            .from_writer(Vec::new());
        writer.write_record((0..width).map(|column| format!("c{column}"))).unwrap();
        for row in 0..rng.usize(1..200) {
            let texts: Vec<_> = (1..width).map(|_| awkward_text(&mut rng)).collect();
            writer.write_record([row.to_string()].into_iter().chain(texts)).unwrap();
        }
        let text = writer.into_inner().unwrap();
        let mut reference = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&text[..]);
        let expected: Vec<Vec<String>> = reference.deserialize().map(Result::unwrap).collect();
        let mut setup = random_setup(&mut rng, "input.csv");
        if rng.bool() {
            state_dialect(&mut setup, delimiter);
        }
        assert_eq!(rows_of(&setup.convert(&[&text]).batches()), expected);
    }
}

#[test]
fn a_bad_line_costs_only_itself() {
    for mut rng in seeds(100) {
        let (mut text, mut expected, mut bad) = ("id,name,size\n".to_owned(), Vec::new(), 0);
        for id in 0..rng.usize(30..300) {
            if id > 20 && rng.u8(..10) == 0 {
                text += pick(&mut rng, &["1,\"open,2\n", "1,a,b,c\n", "1\n", "1,\"a\"b,2\n", "id,name,size\n"]);
                bad += 1;
            }
            let (written, name) = pick(&mut rng, &[("oak", "oak"), ("\"a,b\"", "a,b"), ("5\" pipe x", "5\" pipe x")]);
            text += &format!("{id},{written},7\n{}", pick(&mut rng, &["", "", "", "\n", ",,\n"]));
            expected.push(vec![id.to_string(), name.to_owned(), "7".to_owned()]);
        }
        let outcome = random_setup(&mut rng, "input.csv").convert(&[text.as_bytes()]);
        assert_eq!(rows_of(&outcome.batches()), expected);
        assert_eq!(outcome.objects[0].as_ref().unwrap().rows_rejected, bad);
    }
}

#[test]
fn a_late_value_retypes_the_rows_before_it() {
    let cases = [
        ("7", "2.5", Type::Double, "7"),
        ("2.50", "word", Type::String, "2.50"),
        ("NA", "3", Type::BigInt, ""),
        ("2024-01-02", "2024-01-02 03:04:05", Type::Timestamp, "2024-01-02T00:00:00Z"),
        ("01/02/2024", "25/02/2024", Type::Date, "2024-02-01"),
        ("01/02/2024", "02/25/2024", Type::Date, "2024-01-02"),
        ("1.250", "2,5", Type::Double, "1250"),
        ("1,250", "2.5", Type::Double, "1250"),
        ("9007199254740993", "2.5", Type::String, "9007199254740993"),
        ("true", "3", Type::String, "true"),
    ];
    for (mut rng, (usual, last, ty, first)) in seeds(60).zip(cases.iter().cycle()) {
        let text = format!("id;v\n{}2;{last}\n", format!("1;{usual}\n").repeat(rng.usize(1..3000)));
        let outcome = random_setup(&mut rng, "input.csv").convert(&[text.as_bytes()]);
        let rows = rows_of(&outcome.batches());
        assert_eq!((&outcome.columns[1].ty, rows.len()), (ty, text.lines().count() - 1));
        assert!(rows[..rows.len() - 1].iter().all(|row| row[1] == *first), "{usual} became {:?}", rows[0]);
    }
}

#[test]
fn partitions_keep_their_rows_in_order_and_failed_objects_leave_none() {
    for mut rng in seeds(25) {
        let (partitions, mut next_id) = (pick(&mut rng, &[1, 3, 40]), 0);
        let mut expected: BTreeMap<String, Vec<i64>> = BTreeMap::new();
        let objects: Vec<Vec<u8>> = (0..rng.usize(1..5))
            .map(|_| {
                let (is_bad, mut text) = (rng.u8(..4) == 0, "id,p\n".to_owned());
                let rows = rng.usize(10..1500);
                for _ in 0..rows {
                    let partition =
                        format!("k{}", if rng.bool() { rng.usize(..partitions) } else { next_id as usize / 300 });
                    text += &format!("{next_id},{partition}\n");
                    expected.entry(partition).or_default().extend((!is_bad).then_some(next_id));
                    next_id += 1;
                }
                if is_bad {
                    text += &format!("{}word,k0\n{}", "0,k0\n".repeat(100), "too,many,fields\n".repeat(rows + 200));
                }
                text.into_bytes()
            })
            .collect();
        let mut setup = random_setup(&mut rng, "input.csv");
        setup.plan.chunk_size = setup.plan.chunk_size.max(300);
        setup.table.keys = vec![PartitionKey::column("p")];
        let mut found: BTreeMap<String, Vec<i64>> = BTreeMap::new();
        for (partition, file) in setup.convert(&objects.iter().map(Vec::as_slice).collect::<Vec<_>>()).files {
            for batch in read_batches(&file) {
                let ids = batch.column(0).as_primitive::<arrow::datatypes::Int64Type>().values();
                found.entry(partition[0].clone()).or_default().extend(ids);
            }
        }
        expected.retain(|_, ids| !ids.is_empty());
        assert_eq!(found, expected);
    }
}
