use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, FixedOffset, SecondsFormat};
use inlay_engine::Rules;
use inlay_engine::cast::parse;
use inlay_engine::schema::{Column, Type};

use crate::{pick, seeds};

/// The value's own column. Text follows it in the buffer, as it does in a file, so that the fast path is taken.
fn infer(text: &str) -> (Type, ArrayRef) {
    let values: ArrayRef = Arc::new(StringArray::from(vec![text, "                "]));
    let mut column = Column::provisional("v");
    let array = parse(&values, &mut column, &Rules::default()).unwrap().0;
    (column.ty, array)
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
