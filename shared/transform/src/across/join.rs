//! Right and full joins. Keys meet, and columns are named, as in the joins that work row by row.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use inlay_engine::schema::{Column, FieldPath, clean_name};
use inlay_lake::job::steps::{self as spec, JoinKind};

use super::mixed::mixes_numbers;
use super::scratch::{JOIN_KEY, ROW_NUMBER};
use super::{Across, Product, Scratch, Work};
use crate::failure::{Failure, Result};
use crate::keys::{declared_as_text, has_fractions};
use crate::reference::reading_job;
use crate::rows::{Rows, batch_of};
use crate::steps::Planning;
use crate::tree::Node;

pub struct OuterJoin {
    options: spec::Join,
    /// For each key, whether `1.10` differs from `1.1`.
    by_spelling: Vec<bool>,
}

impl OuterJoin {
    pub fn new(options: &spec::Join, planning: &Planning) -> Result<Self> {
        if options.key_pairs().is_empty() {
            return Err(Failure::new("`on` names no key"));
        }
        let (our_keys, their_keys): (Vec<_>, Vec<_>) = options.key_pairs().into_iter().unzip();
        let (mut options, by_spelling) = (options.clone(), declared_as_text(&our_keys, planning.columns));
        for ((ours, theirs), _) in our_keys.iter().zip(their_keys).zip(&by_spelling).filter(|(_, counts)| **counts) {
            options.columns.entry(theirs).or_insert_with(|| planning.columns[ours].clone());
        }
        Ok(Self { options, by_spelling })
    }

    /// Gives each key that both sides name alike one type, and returns their names.
    fn share_keys(&self, ours: &mut Scratch, theirs: &mut Scratch) -> Vec<String> {
        let alike = self.options.key_pairs().into_iter().filter(|(our_key, their_key)| our_key == their_key);
        let shared = alike.filter_map(|(key, _)| {
            let their_column = theirs.columns.iter_mut().find(|column| column.name == key.flat_name())?;
            inlay_engine::schema::join(&mut ours.columns, std::slice::from_ref(their_column));
            *their_column = ours.columns.iter().find(|column| column.name == their_column.name)?.clone();
            Some(key.flat_name())
        });
        shared.collect()
    }
}

impl Across for OuterJoin {
    fn apply(&self, mut ours: Scratch, work: &mut Work) -> Result<Product> {
        let spec::Join { with, read, columns, .. } = &self.options;
        let mut theirs = work.read_reference(&reading_job(work.lake, with, read, columns)?)?;
        let (our_keys, their_keys): (Vec<FieldPath>, Vec<FieldPath>) = self.options.key_pairs().into_iter().unzip();
        for (side, keys, name) in [(&ours, &our_keys, "the input"), (&theirs, &their_keys, "the reference data")] {
            keys.iter()
                .filter(|_| side.len() > 0)
                .try_for_each(|key| side.find(key).map(drop))
                .map_err(|failure| failure.within(name))?;
        }
        let shared = self.share_keys(&mut ours, &mut theirs);
        let our_column = |Column { name, .. }: &Column| match shared.contains(name) {
            true => (format!("coalesce(ours.\"{name}\", theirs.\"{name}\")"), name.clone()),
            false => (format!("ours.\"{name}\""), name.clone()),
        };
        let their_column = |Column { name, .. }: &Column| {
            (format!("theirs.\"{name}\""), clean_name(&format!("{}{name}", self.options.prefix)))
        };
        let added = theirs.columns.iter().filter(|column| !shared.contains(&column.name)).map(their_column);
        let (values, names): (Vec<_>, Vec<_>) = ours.columns.iter().map(our_column).chain(added).unzip();
        let values: String = values.iter().enumerate().map(|(at, value)| format!(", {value} as \"#{at}\"")).collect();
        let kind = if self.options.kind == JoinKind::Right { "right" } else { "full" };
        let sql = format!(
            "select ours.\"{ROW_NUMBER}\" as \"#ours\"{values} from ours {kind} join theirs \
             on ours.\"{JOIN_KEY}\" = theirs.\"{JOIN_KEY}\" order by \"#ours\", theirs.\"{ROW_NUMBER}\""
        );
        let tables = [
            ("ours", &ours.numbered().keyed(our_keys, &self.by_spelling)),
            ("theirs", &theirs.numbered().keyed(their_keys.clone(), &self.by_spelling)),
        ];
        let (mut rows_kept, mut last_kept, mut has_repeats) = (0, None, false);
        let product = Product::write(work.query(&sql, &tables)?.map(|batch| {
            let Rows { mut columns, origins } = Rows::of(&batch?);
            for row in columns.remove(0).array.as_primitive::<Int64Type>().iter().flatten() {
                let is_repeat = last_kept.replace(row) == Some(row);
                rows_kept += u64::from(!is_repeat);
                has_repeats |= is_repeat;
            }
            let named = columns.into_iter().zip(&names).map(|(node, name): (Node, _)| node.named(name));
            batch_of(&named.collect::<Vec<_>>(), origins.len())
        }))?;
        for (key, _) in their_keys.iter().zip(&self.by_spelling).filter(|(_, counts)| has_repeats && !**counts) {
            if has_fractions(&theirs.find(key)?.node) || mixes_numbers(&theirs, key)? {
                work.note(format!(
                    "rows matched several reference rows on `{key}`, where spellings such as 1.10 and 1.1 are one \
                     key; to tell them apart, declare the key as `string` in the job's `columns`"
                ));
            }
        }
        Ok(Product { rows_kept: Some(rows_kept), ..product })
    }
}
