//! Gives each row the number of its partition.

use arrow::array::{BooleanArray, RecordBatch};
use chrono_tz::Tz;
use foldhash::HashMap;

use super::values::KeyValues;
use super::{PartitionKey, folder};
use crate::cast::BadRow;
use crate::schema::{Column, did_you_mean};
use crate::value::Rules;
use crate::{Error, Result};

/// The longest name of a folder on a disk, and of all the folders in an S3 key with room for the rest.
const LONGEST_FOLDER: usize = 255;
const LONGEST_PATH: usize = 768;

/// Rows, with the partition of each, or a single partition if they share it.
pub(crate) struct Routed {
    pub batch: RecordBatch,
    pub partitions: Vec<u32>,
}

pub(crate) struct Router {
    pub keys: Vec<PartitionKey>,
    zone: Option<Tz>,
    is_iceberg: bool,
    by_identity: HashMap<Box<[u8]>, u32>,
    by_values: HashMap<Vec<String>, u32>,
    /// For each partition, its keys' values.
    pub values: Vec<Vec<String>>,
    /// For each partition, the last object that had rows in it.
    last_object: Vec<usize>,
    /// The current object, and how many partitions it has filled.
    filled: (usize, usize),
}

impl Router {
    pub fn new(keys: Vec<PartitionKey>, zone: Option<Tz>) -> Self {
        let (by_identity, by_values, values, last_object) = Default::default();
        Self { keys, zone, is_iceberg: false, by_identity, by_values, values, last_object, filled: (0, 0) }
    }

    pub fn for_iceberg(keys: &[PartitionKey]) -> Self {
        Self { is_iceberg: true, ..Self::new(super::iceberg_keys(keys), None) }
    }

    /// Leaves out the rows in `bad`, to which it adds those that have no partition.
    pub fn route(&mut self, batch: RecordBatch, object: usize, rules: &Rules, bad: &mut Vec<BadRow>) -> Result<Routed> {
        let columns = self
            .keys
            .iter()
            .map(|key| match self.is_iceberg {
                true => KeyValues::for_iceberg(key, &batch),
                false => KeyValues::of(key, &batch, self.zone, rules, bad),
            })
            .collect::<Result<Vec<_>>>()?;
        let mut keep = vec![true; batch.num_rows()];
        bad.iter().for_each(|bad| keep[bad.row] = false);
        let mut partitions = Vec::new();
        let (mut identity, mut previous) = (Vec::new(), Vec::new());
        let is_uniform = columns.iter().all(KeyValues::is_uniform);
        for (row, is_kept) in keep.iter_mut().enumerate() {
            if !*is_kept && !columns.is_empty() {
                continue;
            }
            identity.clear();
            columns.iter().for_each(|column| column.write_identity(row, &mut identity));
            if let Some(&same) = partitions.last().filter(|_| identity == previous) {
                partitions.push(same);
                continue;
            }
            let known = self.by_identity.get(&identity[..]).copied();
            match if known.is_some() { known } else { self.add(&identity, &columns, row)? } {
                Some(partition) => {
                    self.count(partition, object, rules)?;
                    partitions.push(partition);
                    if is_uniform {
                        break;
                    }
                    std::mem::swap(&mut identity, &mut previous);
                }
                None => {
                    *is_kept = false;
                    bad.push(BadRow {
                        row,
                        column: None,
                        reason: "a partition value is too long to name a folder".into(),
                    });
                }
            }
        }
        if partitions.windows(2).all(|pair| pair[0] == pair[1]) {
            partitions.truncate(1);
        }
        let batch = if bad.is_empty() {
            batch
        } else {
            arrow::compute::filter_record_batch(&batch, &BooleanArray::from(keep))?
        };
        Ok(Routed { batch, partitions })
    }

    fn add(&mut self, identity: &[u8], columns: &[KeyValues], row: usize) -> Result<Option<u32>> {
        let values: Vec<String> = columns.iter().map(|column| column.text(row)).collect::<Result<_>>()?;
        let lengths = self.keys.iter().zip(&values).map(|(key, value)| folder(&key.name, value).len());
        let is_long =
            lengths.clone().any(|length| length > LONGEST_FOLDER + 1) || lengths.sum::<usize>() > LONGEST_PATH;
        if is_long && !self.is_iceberg {
            return Ok(None);
        }
        // A value has a new identity once its column has widened.
        let partition = *self.by_values.entry(values).or_insert_with_key(|values| {
            self.values.push(values.clone());
            self.last_object.push(usize::MAX);
            self.values.len() as u32 - 1
        });
        self.by_identity.insert(identity.into(), partition);
        Ok(Some(partition))
    }

    fn count(&mut self, partition: u32, object: usize, rules: &Rules) -> Result<()> {
        if std::mem::replace(&mut self.last_object[partition as usize], object) != object {
            self.filled = (object, if self.filled.0 == object { self.filled.1 + 1 } else { 1 });
            if self.filled.1 > rules.limits.partitions {
                return Err(Error::BadObject(format!(
                    "its rows fall in over {} partitions; choose coarser keys, or raise `limits.partitions`",
                    rules.limits.partitions
                )));
            }
        }
        Ok(())
    }

    /// Refuses keys that don't suit the table's columns.
    pub fn check(&self, columns: &[Column]) -> Result<()> {
        let named = |name: &str| columns.iter().any(|column| column.name == name);
        for key in &self.keys {
            let at_path = key.source.0.iter().try_fold(columns, |level, name| {
                level.iter().find(|column| column.name == *name).map(Column::children)
            });
            let name = &key.name;
            let problem = if named(name) && (!key.replaces_column() || (key.source.0.len() > 1 && at_path.is_some())) {
                format!("partition key `{name}` has the name of a column; give the key another")
            } else if at_path.is_none() && !named(&key.source.flat_name()) {
                let hint = did_you_mean(&key.source.0[0], columns.iter().map(|column| column.name.as_str()));
                format!("it has no column `{}` to partition by{hint}", key.source)
            } else if !self.is_iceberg
                && columns.iter().all(|column| self.keys.iter().any(|key| key.name == column.name))
            {
                "every column is a partition key, which leaves the files empty; partition by fewer".to_owned()
            } else {
                continue;
            };
            return Err(Error::BadObject(problem));
        }
        Ok(())
    }
}
