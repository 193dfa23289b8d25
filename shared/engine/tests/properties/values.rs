use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, AsArray, StringArray};
use arrow::datatypes::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, FixedOffset, SecondsFormat};
use inlay_engine::Rules;
use inlay_engine::cast::parse;
use inlay_engine::options::{DateOrder, ReadOptions};
use inlay_engine::schema::{Column, Type};

use crate::{pick, seeds};

/// The value's own column. Text surrounds it in the buffer, as it does in a file, so that the fast path is taken.
fn infer(text: &str) -> (Type, ArrayRef) {
    let values: ArrayRef = Arc::new(StringArray::from(vec![&" ".repeat(24), text, "        "]));
    let mut column = Column::provisional("v");
    let array = parse(&values, &mut column, &Rules::default()).unwrap().0;
    (column.ty, array.slice(1, 1))
}

/// The values, and the rows that were rejected.
fn declared(texts: &[String], before: &str, ty: &Type, rules: &Rules) -> (ArrayData, Vec<usize>) {
    let values: ArrayRef = Arc::new(StringArray::from_iter_values(texts.iter().map(|text| format!("{before}{text}"))));
    let (array, bad) = parse(&values, &mut Column::declared("v", ty.clone(), None), rules).unwrap();
    (array.to_data(), bad.iter().map(|bad| bad.row).collect())
}

fn significant(number: &str) -> String {
    number.split('e').next().unwrap().replace(['-', '.'], "").trim_matches('0').to_owned()
}

#[test]
fn a_fraction_is_a_double_exactly_when_the_double_prints_it_back() {
    for mut rng in seeds(20) {
        for _ in 0..2000 {
            let double = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-4..10));
            let text = match rng.u8(..4) {
                0 => format!("{double:?}"),
                1 => format!("{double:e}"),
                _ => format!("{double:.*}", rng.usize(1..20)),
            };
            let parsed: f64 = text.parse().unwrap();
            let (ty, array) = infer(&text);
            if significant(&text) == significant(&format!("{parsed:e}")) {
                assert_eq!(ty, Type::Double, "{text}");
                assert_eq!(array.as_primitive::<Float64Type>().value(0).to_bits(), parsed.to_bits(), "{text}");
            } else {
                assert_eq!(ty, Type::String, "{text}");
            }
        }
    }
}

#[test]
fn whole_numbers_agree_with_std() {
    for mut rng in seeds(5) {
        for _ in 0..2000 {
            let text = (rng.i128(..) >> rng.u8(62..128)).to_string();
            let (_, array) = infer(&text);
            assert_eq!(array.as_primitive_opt::<Int64Type>().map(|array| array.value(0)), text.parse().ok(), "{text}");
        }
    }
    for code in ["-", "007", "-07", "+7", "1-", "--1", "1e", "1.2.3", "0x10"] {
        assert_eq!(infer(code).0, Type::String, "{code}");
    }
}

#[test]
fn dates_and_timestamps_agree_with_chrono() {
    for mut rng in seeds(5) {
        for _ in 0..2000 {
            let unit = pick(&mut rng, &[1, 1000, 1_000_000]);
            let micros = rng.i64(-62_000_000_000_000_000..253_000_000_000_000_000) / unit * unit;
            let zone = FixedOffset::east_opt(pick(&mut rng, &[0, 3600, -19_800, 50_400])).unwrap();
            let local = DateTime::from_timestamp_micros(micros).unwrap().with_timezone(&zone);
            let text = match rng.u8(..4) {
                0 => local.format("%Y-%m-%d %H:%M:%S%.6f %z").to_string(),
                1 => local.format("%a, %d %b %Y %I:%M:%S%.f %p %:z").to_string(),
                _ => local.to_rfc3339_opts(SecondsFormat::AutoSi, rng.bool()),
            };
            assert_eq!(
                infer(&text).1.as_primitive_opt::<TimestampMicrosecondType>().map(|array| array.value(0)),
                Some(micros),
                "{text}"
            );
            let date = infer(&local.format("%Y-%m-%d").to_string()).1;
            assert_eq!(date.as_primitive::<Date32Type>().value_as_date(0), Some(local.date_naive()));
        }
    }
    for impossible in ["2023-02-29", "2024-13-01", "2024-00-10", "2024-01-01T24:00:00", "2024-01-01T00:00:00.1234567"] {
        assert_eq!(infer(impossible).0, Type::String, "{impossible}");
    }
}

/// A tab sends a value down the slow path, which shares no code with the usual spellings.
#[test]
fn a_damaged_value_reads_the_same_by_either_path() {
    const SAMPLES: [&str; 12] = [
        "-12",
        "922337203685477580",
        "0.25",
        "-1600000000.123",
        "0.00038867961979407921",
        "425.35711451447963",
        "false",
        "2024-02-28",
        "1999-12-31 23:59:59",
        "2024-03-01T00:00:01.123Z",
        "0001-01-30T19:00:00.123456-09:30",
        "2100-11-30T10:00:00+01",
    ];
    let read = |sample: &str, text: &str| {
        let values: ArrayRef = Arc::new(StringArray::from(vec![&" ".repeat(24), sample, text, "        "]));
        let mut column = Column::provisional("v");
        let array = parse(&values, &mut column, &Rules::default()).unwrap().0;
        array.as_string_opt::<i32>().is_none().then(|| array.slice(2, 1).to_data())
    };
    for mut rng in seeds(10) {
        for _ in 0..1500 {
            let sample = pick(&mut rng, &SAMPLES);
            let mut text = sample.as_bytes().to_vec();
            for _ in 0..rng.usize(1..3) {
                let (at, byte) = (rng.usize(..text.len()), pick(&mut rng, b"0001234567899.-+:/TZe"));
                match rng.u8(..4) {
                    0 => text.insert(at, byte),
                    1 if text.len() > 1 => drop(text.remove(at)),
                    _ => text[at] = byte,
                }
            }
            let text = String::from_utf8(text).unwrap();
            assert_eq!(read(sample, &text), read(sample, &format!("\t{text}")), "{text} after {sample}");
        }
    }
}

/// A column of such numbers is read eight at a time, unless tabs send each down the slow path.
#[test]
fn padded_numbers_and_exponents_read_the_same_by_either_path() {
    for mut rng in seeds(200) {
        let (padding, most_digits) = (pick(&mut rng, &["", " "]), pick(&mut rng, &[2, 6, 19]));
        let mut spell = |_| {
            let double = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-2 * most_digits..2 * most_digits));
            let places = rng.usize(..most_digits as usize);
            let text = match rng.u8(..6) {
                0 => format!("{double:e}"),
                1 => format!("{double:.places$E}"),
                2 => format!("{:.places$}e{:+03}", rng.f64() * 9.0, rng.i32(-25..25)),
                3 => pick(&mut rng, &["", "1e", "e5", "01e5", "1.e5", "1e,5", "-0e0", "1 2"]).to_owned(),
                _ => format!("{double:.places$}"),
            };
            format!("{padding}{text}{padding}")
        };
        let texts: Vec<String> = (0..150).map(&mut spell).collect();
        let decimal = Type::Decimal(rng.u8(20..=38), rng.u8(..20));
        for ty in [Type::Double, Type::Float, Type::BigInt, Type::Decimal(5, 2), Type::Decimal(2, 2), decimal] {
            let read = |before| declared(&texts, before, &ty, &Rules::default());
            assert_eq!(read(""), read("\t"), "{ty} of {texts:?}");
        }
    }
}

#[test]
fn other_spellings_of_times_read_the_same_by_either_path() {
    const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%m-%Y", "%d/%m-%Y"];
    const TIMES: [&str; 9] =
        ["", " %H:%M", "T%TZ", " %T UTC", " %T%.3f+0000", " %T%.6f0", "T%T%.9f+00:00", " %T%.6f1", "T%T+01:00"];
    for mut rng in seeds(300) {
        let pattern = [pick(&mut rng, &DATES), pick(&mut rng, &TIMES)].concat();
        let mut spell = |row: usize| {
            let time = DateTime::from_timestamp_micros(rng.i64(0..4_000_000_000_000_000));
            let mut text = time.unwrap().format(&pattern).to_string().into_bytes();
            let at = rng.usize(..text.len());
            text[at] = if row % 4 == 3 { pick(&mut rng, b"01239 .-+:/Z") } else { text[at] };
            String::from_utf8(text).unwrap()
        };
        let texts: Vec<String> = (0..200).map(&mut spell).collect();
        let date_order = pick(&mut rng, &[None, Some(DateOrder::Dmy), Some(DateOrder::Mdy)]);
        let rules = Rules::new(ReadOptions { date_order, ..Default::default() }, Default::default());
        for ty in [Type::Date, Type::Timestamp] {
            assert_eq!(declared(&texts, "", &ty, &rules), declared(&texts, "\t", &ty, &rules), "{ty} of {texts:?}");
        }
    }
}
