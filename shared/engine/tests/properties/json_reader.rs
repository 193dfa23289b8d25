use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use fastrand::Rng;
use inlay_engine::Rules;
use inlay_engine::cast::to_text;
use inlay_engine::options::ReadOptions;
use serde_json::{Map, Value, json};

use crate::harness::Outcome;
use crate::{awkward_text, pick, random_setup, seeds};

/// A value whose type follows from `shape`, so that records agree. Any part may be null or absent.
fn value(shape: u64, depth: usize, rng: &mut Rng) -> Value {
    let mut shapes = Rng::with_seed(shape);
    match shapes.u8(..if depth < 4 { 7 } else { 4 }) {
        _ if rng.u8(..8) == 0 => Value::Null,
        0 => (rng.i64(..) >> rng.u8(..64)).into(),
        1 => (f64::from(rng.i32(..)) + rng.f64()).into(),
        2 => rng.bool().into(),
        3 => format!("x{}", awkward_text(rng)).into(),
        4 => {
            let element = shapes.u64(..);
            (0..rng.usize(..4)).map(|_| value(element, depth + 1, rng)).collect()
        }
        _ => object(shapes.u64(..), depth + 1, rng),
    }
}

fn object(shape: u64, depth: usize, rng: &mut Rng) -> Value {
    let mut shapes = Rng::with_seed(shape);
    let mut members: Vec<_> = ["a", "ab", "a_key_of_over_sixteen_bytes", "a_key_of_over_sixteen_bytez", "é"]
        .map(|key| (key, shapes.u64(..)))
        .into();
    if rng.u8(..5) == 0 {
        rng.shuffle(&mut members);
    }
    members.retain(|_| rng.u8(..4) > 0);
    let members = members.into_iter().map(|(key, shape)| (key.to_owned(), value(shape, depth, rng)));
    Value::Object(members.chain([("n".to_owned(), json!(1))]).collect())
}

/// A null member is an absent one.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => {
            let present = members.into_iter().filter(|(_, value)| !value.is_null());
            Value::Object(present.map(|(key, value)| (key, without_nulls(value))).collect::<Map<_, _>>())
        }
        Value::Array(elements) => elements.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn records_of(outcome: &Outcome) -> Vec<Value> {
    let rows =
        outcome.batches().into_iter().map(|batch| to_text(&(Arc::new(StructArray::from(batch)) as ArrayRef)).unwrap());
    rows.flat_map(|rows| rows.iter().flatten().map(|row| serde_json::from_str(row).unwrap()).collect::<Vec<_>>())
        .collect()
}

#[test]
fn reads_what_serde_json_writes() {
    for mut rng in seeds(120) {
        let shape = rng.u64(..);
        let records: Vec<Value> = (0..rng.usize(1..60)).map(|_| object(shape, 0, &mut rng)).collect();
        let mut setup = random_setup(&mut rng, "input.json");
        let text = match rng.u8(..7) {
            0 => records.iter().map(|record| format!("{record}\n")).collect(),
            1 => records.iter().map(|record| format!("{record}\r\n\r\n")).collect(),
            2 => records.iter().map(Value::to_string).collect(),
            3 => records.iter().map(|record| format!("{record:#}\n")).collect(),
            4 => json!(records).to_string(),
            5 => format!("{:#}", json!(records)),
            _ => {
                let read = ReadOptions { records: Some("$.data.rows[*]".into()), ..Default::default() };
                setup.plan.rules = Arc::new(Rules::new(read, Default::default()));
                let document =
                    |rows: &[Value]| json!({"before": [{"rows": 1}], "data": {"rows": rows, "count": 12}}).to_string();
                records.chunks(7).map(document).collect::<String>()
            }
        };
        let outcome = setup.convert(&[text.as_bytes()]);
        assert_eq!(outcome.objects[0].as_ref().unwrap().rows_rejected, 0);
        assert_eq!(records_of(&outcome), records.into_iter().map(without_nulls).collect::<Vec<_>>());
    }
}

#[test]
fn rejects_the_lines_that_serde_json_does() {
    for mut rng in seeds(150) {
        let mut lines = Vec::new();
        for id in 0..rng.usize(20..80) {
            let mut line =
                json!({"id": id, "v": value(rng.u64(..), 3, &mut rng)}).to_string().replace("}{", "").into_bytes();
            if id > 0 && rng.u8(..6) == 0 {
                let at = rng.usize(line.iter().position(|&byte| byte == b',').unwrap() + 4..line.len() - 1);
                match rng.u8(..3) {
                    0 => line.truncate(at),
                    1 => drop(line.remove(at)),
                    _ => line.insert(at, pick(&mut rng, b"\"\\,:[]0-.e\t\xff")),
                }
            }
            // A line that closes early holds a record and some garbage, which serde_json counts as one.
            let mut values = serde_json::Deserializer::from_slice(&line).into_iter::<Value>();
            let is_out_of_range =
                serde_json::from_slice::<Value>(&line).is_err_and(|error| error.to_string().contains("range"));
            if !(is_out_of_range || values.next().is_some_and(|first| first.is_ok()) && values.next().is_some()) {
                lines.push(line);
            }
        }
        let expected: Vec<_> =
            lines.iter().filter_map(|line| Some(serde_json::from_slice::<Value>(line).ok()?["id"].clone())).collect();
        // Bytes that aren't UTF-8 fail an object if they are in its first block.
        let text = [vec![b'\n'; 1 << 16], lines.join(&b'\n')].concat();
        let mut setup = random_setup(&mut rng, "input.json");
        setup.plan.chunk_size = setup.plan.chunk_size.max(64);
        let outcome = setup.convert(&[&text]);
        assert_eq!(records_of(&outcome).iter().map(|record| record["id"].clone()).collect::<Vec<_>>(), expected);
        assert_eq!(outcome.objects[0].as_ref().unwrap().rows_rejected as usize, lines.len() - expected.len());
    }
}

#[test]
fn escapes_are_read_and_refused_as_serde_json_does() {
    const PIECES: [&str; 12] =
        [r"\u0436", r"\u00E9", r"\ud83d\ude00", r"\uD7A3", r"\/", r"\\", r#"\""#, r"\n", r"\t", "u", "04e1", " word "];
    // The ends of each length of UTF-8.
    const UNITS: [&str; 8] = [r"\u0000", r"\u007f", r"\u0080", r"\u07FF", r"\u0800", r"\uCfff", r"\ue000", r"\uFFFF"];
    const FLAWS: [&str; 6] = [r"\u04g6", r"\ud83d", r"\ude00", r"\u12", r"\x", "\t"];
    for mut rng in seeds(40) {
        let mut line = |id: usize| {
            let piece = |_| if rng.usize(..4) < id % 4 { pick(&mut rng, &UNITS) } else { pick(&mut rng, &PIECES) };
            let mut pieces: Vec<_> = (0..1 + id % 60).map(piece).collect();
            if id % 5 == 4 {
                pieces.insert(rng.usize(..=pieces.len()), pick(&mut rng, &FLAWS));
            }
            format!(r#"{{"id":{id},"v":"x{}"}}"#, pieces.concat())
        };
        let lines: Vec<_> = (0..100).map(&mut line).collect();
        let expected: Vec<Value> = lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
        assert_eq!(records_of(&random_setup(&mut rng, "input.json").convert(&[lines.join("\n").as_bytes()])), expected);
    }
}
