//! `unbox`: JSON or a line of CSV inside a string.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, StringBuilder};
use csv_core::ReadFieldResult;
use inlay_engine::Rules;
use inlay_engine::cast::{BadRow, to_text};
use inlay_engine::schema::{Column, FieldPath, Schema, Type, clean_name};
use inlay_lake::job::steps::{self as spec, BoxedFormat, ShortOr};

use super::Operation;
use crate::demands::{Demands, Hint};
use crate::failure::{Failure, Result};
use crate::readings::Readings;
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{Layer, Node, append_distinct};

pub struct Unbox {
    path: FieldPath,
    csv: Option<CsvLine>,
    /// What later steps ask of the JSON, for when the reader leaves it to this step.
    inside: OnceLock<Rules>,
}

struct CsvLine {
    columns: Vec<String>,
    delimiter: u8,
}

impl Unbox {
    pub fn new(options: &ShortOr<FieldPath, spec::Unbox>) -> Result<Self> {
        let spec::Unbox { path, format, columns, delimiter } = match options {
            ShortOr::Short(path) => return Ok(Self { path: path.clone(), csv: None, inside: OnceLock::new() }),
            ShortOr::Long(options) => options,
        };
        let columns: Vec<String> = columns.iter().map(|name| clean_name(name)).collect();
        let csv = match (format, delimiter.unwrap_or(',')) {
            (BoxedFormat::Json, _) if columns.is_empty() && delimiter.is_none() => None,
            (BoxedFormat::Json, _) => return Err(Failure::new("`columns` and `delimiter` need `format: csv`")),
            (BoxedFormat::Csv, _) if columns.is_empty() || columns.iter().any(String::is_empty) => {
                return Err(Failure::new("CSV needs `columns`, with a name for each of its fields"));
            }
            (BoxedFormat::Csv, delimiter) if delimiter.is_ascii() => {
                Some(CsvLine { columns, delimiter: delimiter as u8 })
            }
            (BoxedFormat::Csv, _) => return Err(Failure::new("`delimiter` must be one ASCII character")),
        };
        Ok(Self { path: path.clone(), csv, inside: OnceLock::new() })
    }

    /// The memory holds the one column that the JSON of earlier rows has grown.
    fn parse_json(&self, node: &Node, memory: &mut Schema, readings: &Readings) -> Result<(Node, Vec<BadRow>)> {
        let rules = self.inside.get().cloned().unwrap_or_default();
        memory.resize_with(1, || Column::provisional(self.path.to_string()));
        rules.impose(memory);
        node.parse_json_as(&mut memory[0], rules, readings)
    }
}

impl Operation for Unbox {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let readings = run.readings.clone();
        run.with_memory(|run, memory| {
            run.update(rows, &self.path, |node| match &self.csv {
                Some(line) => line.parse(node),
                None if matches!(node.ty(), Type::String | Type::Json | Type::Binary) => {
                    self.parse_json(node, memory, &readings)
                }
                // The reader has done it.
                None => Ok((node.clone(), Vec::new())),
            })
        })
    }

    fn demand(&self, demands: &mut Demands) {
        let mut rules = Rules::default();
        if demands.inside(&self.path).impose(&mut rules).is_ok() {
            self.inside.get_or_init(|| rules);
        }
        demands.hint(&self.path, if self.csv.is_some() { Hint::AS_WRITTEN } else { Hint::Unbox });
    }
}

impl CsvLine {
    /// Gives a struct of text fields.
    fn parse(&self, node: &Node) -> Result<(Node, Vec<BadRow>)> {
        let lines = to_text(&node.array)?;
        let mut builders: Vec<_> = self.columns.iter().map(|_| StringBuilder::new()).collect();
        let mut reader = csv_core::ReaderBuilder::new().delimiter(self.delimiter).build();
        let (mut is_present, mut bad) = (Vec::new(), Vec::new());
        for (row, line) in lines.iter().enumerate() {
            let line = line.filter(|line| !line.is_empty());
            let fields = line.and_then(|line| split(&mut reader, line)).filter(|fields| fields.len() == builders.len());
            if line.is_some() && fields.is_none() {
                let reason = format!("not one line of CSV with {} fields", builders.len());
                bad.push(BadRow { row, column: None, reason });
            }
            is_present.push(fields.is_some());
            for (at, builder) in builders.iter_mut().enumerate() {
                builder.append_option(fields.as_ref().map(|fields| &fields[at]).filter(|field| !field.is_empty()));
            }
        }
        let mut members = Vec::new();
        let named = self.columns.iter().zip(&mut builders).map(|(name, text)| Node::new(name, Arc::new(text.finish())));
        append_distinct(&mut members, named.collect());
        Ok((Layer { nulls: Some(is_present.into()), ..Layer::of_struct(lines.len()) }.close("", members)?, bad))
    }
}

/// `None` unless the text is exactly one record.
fn split(reader: &mut csv_core::Reader, line: &str) -> Option<Vec<String>> {
    reader.reset();
    let (mut rest, mut fields) = (line.as_bytes(), Vec::new());
    let (mut field, mut filled) = (vec![0; line.len() + 1], 0);
    loop {
        let (outcome, read, written) = reader.read_field(rest, &mut field[filled..]);
        (rest, filled) = (&rest[read..], filled + written);
        match outcome {
            ReadFieldResult::InputEmpty => {}
            ReadFieldResult::Field { record_end } => {
                fields.push(String::from_utf8_lossy(&field[..std::mem::take(&mut filled)]).into_owned());
                if record_end {
                    return rest.trim_ascii().is_empty().then_some(fields);
                }
            }
            ReadFieldResult::OutputFull | ReadFieldResult::End => return None,
        }
    }
}
