use std::fs::File;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use fastrand::Rng;
use inlay_engine::convert::{Origin, Output, Transform, Transformed};
use inlay_engine::options::Compression;
use inlay_engine::schema::{Column, Type};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::harness::{Setup, read_batches};
use crate::{awkward_text, pick, seeds};

/// Puts a prepared batch in front of the encoder.
struct Substitute(RecordBatch);

impl Transform for Substitute {
    fn apply(&self, _: RecordBatch, _: &Origin) -> Result<Transformed, String> {
        let output = Output { table: "t".into(), batch: self.0.clone(), origins: vec![0; self.0.num_rows()] };
        Ok(Transformed { outputs: vec![output], ..Default::default() })
    }

    fn hides_records(&self) -> bool {
        false
    }
}

fn random_type(rng: &mut Rng, depth: usize) -> Type {
    let leaves = "boolean tinyint smallint int bigint float double decimal(5,2) decimal(15,0) decimal(30,8) date string string binary";
    match rng.u8(..if depth < 3 { 8 } else { 5 }) {
        5 => Type::array(random_type(rng, depth + 1)),
        6 => Type::map(random_type(rng, depth + 1)),
        7 => Type::Struct(
            (0..rng.usize(1..4)).map(|index| Column::new(format!("m{index}"), random_type(rng, depth + 1))).collect(),
        ),
        _ => pick(rng, &leaves.split(' ').collect::<Vec<_>>()).parse().unwrap(),
    }
}

/// Values hide under null parents, and null lists span elements, as Arrow allows.
fn random_array(ty: &DataType, rows: usize, rng: &mut Rng) -> ArrayRef {
    let null_rate = pick(rng, &[0, 0, 1, 50, 99, 100]);
    let nulls = Some(NullBuffer::from_iter((0..rows).map(|_| rng.u8(..100) >= null_rate)));
    let offsets = OffsetBuffer::from_lengths((0..rows).map(|_| rng.usize(..3)));
    let elements = offsets[rows] as usize;
    match ty {
        DataType::Struct(members) => {
            let arrays = members.iter().map(|member| random_array(member.data_type(), rows, rng)).collect();
            return Arc::new(StructArray::new(members.clone(), arrays, nulls));
        }
        DataType::List(element) => {
            return Arc::new(ListArray::new(
                element.clone(),
                offsets,
                random_array(element.data_type(), elements, rng),
                nulls,
            ));
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { unreachable!() };
            let keys = Arc::new(StringArray::from_iter_values((0..elements).map(|key| (key % 9).to_string())));
            let pairs =
                StructArray::new(pair.clone(), vec![keys, random_array(pair[1].data_type(), elements, rng)], None);
            return Arc::new(MapArray::new(entries.clone(), offsets, pairs, nulls, false));
        }
        _ => {}
    }
    let (distinct, run, stride) =
        (pick(rng, &[1, 2, 300, 5000, u64::MAX]), pick(rng, &[1, 1, 9, 200]), pick(rng, &[1, 0x9e37_79b9_7f4a_7c15]));
    let draws = std::iter::repeat_with(|| rng.u64(..distinct).wrapping_mul(stride) as i64);
    let numbers = Int64Array::new(draws.flat_map(|draw| std::iter::repeat_n(draw, run)).take(rows).collect(), nulls);
    let prefix = "common/".repeat(pick(rng, &[0, 0, 2, 4, 6]));
    let text = |number: i64| {
        prefix.clone() + &awkward_text(&mut Rng::with_seed(number as u64)).repeat(1 + number as usize % 3)
    };
    match ty {
        DataType::Boolean => Arc::new(BooleanArray::from_unary(&numbers, |number| number % 2 == 0)),
        DataType::Utf8 => Arc::new(StringArray::from_iter(numbers.iter().map(|number| number.map(text)))),
        DataType::Binary => Arc::new(BinaryArray::from_iter(numbers.iter().map(|number| number.map(i64::to_le_bytes)))),
        DataType::Decimal128(precision, _) => {
            let units: Decimal128Array =
                numbers.unary(|number| i128::from(number) * 99_991 % 10i128.pow((*precision).into()));
            Arc::new(units.with_data_type(ty.clone()))
        }
        DataType::Date32 => Arc::new(numbers.unary::<_, arrow::datatypes::Date32Type>(|number| number as i32)),
        _ => {
            let bits = 64 - 8 * ty.primitive_width().unwrap();
            arrow::compute::cast(&numbers.unary::<_, arrow::datatypes::Int64Type>(|number| number << bits >> bits), ty)
                .unwrap()
        }
    }
}

fn footer(file: &File) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(file).unwrap()
}

#[test]
fn writes_the_values_and_statistics_that_arrow_writer_does() {
    for mut rng in seeds(120) {
        let rows = if rng.u8(..15) == 0 { 70_000 } else { pick(&mut rng, &[1, 7, 8, 65, 900, 5000]) };
        let array = random_array(&random_type(&mut rng, 0).data_type(), rows + 3, &mut rng).slice(3, rows);
        let batch = RecordBatch::try_from_iter_with_nullable([("v", array, true)]).unwrap();
        let reference = tempfile::tempfile().unwrap();
        let mut writer = ArrowWriter::try_new(&reference, batch.schema(), None).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();

        let mut setup = Setup::new("input.csv");
        setup.plan.transform = Some(Arc::new(Substitute(batch)));
        setup.table.write.compression = pick(
            &mut rng,
            &[Compression::Snappy, Compression::Snappy, Compression::Zstd, Compression::Gzip, Compression::None],
        );
        let outcome = setup.convert(&[b"a,b\n1,2\n"]);
        assert!(
            outcome
                .batches()
                .iter()
                .map(RecordBatch::columns)
                .eq(read_batches(&reference).iter().map(RecordBatch::columns))
        );

        let (ours, theirs) = (footer(&outcome.files[0].1), footer(&reference));
        for (ours, theirs) in ours.row_group(0).columns().iter().zip(theirs.row_group(0).columns()) {
            let (ours, theirs) = (ours.statistics().unwrap(), theirs.statistics().unwrap());
            assert_eq!(ours.null_count_opt(), theirs.null_count_opt());
            match (ours.min_is_exact() && theirs.min_is_exact(), ours.max_is_exact() && theirs.max_is_exact()) {
                (true, true) => assert_eq!(
                    (ours.min_bytes_opt(), ours.max_bytes_opt()),
                    (theirs.min_bytes_opt(), theirs.max_bytes_opt())
                ),
                _ => assert!(
                    ours.min_bytes_opt() <= theirs.max_bytes_opt()
                        && ours.max_bytes_opt().is_none_or(|max| Some(max) >= theirs.min_bytes_opt())
                ),
            }
        }
    }
}
