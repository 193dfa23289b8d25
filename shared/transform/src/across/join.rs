//! Right and full joins. Keys meet, and columns are named, as in the joins that work row by row.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use inlay_engine::schema::{Column, FieldPath, clean_name};
use inlay_lake::job::steps::{self as spec, JoinKind};

use super::scratch::{JOIN_KEY, ROW_NUMBER};
use super::{Across, Product, Scratch, Work};
use crate::failure::{Failure, Result};
use crate::reference::reading_job;
use crate::rows::{Rows, batch_of};
use crate::tree::Node;

pub struct OuterJoin {
    options: spec::Join,
}

impl OuterJoin {
    pub fn new(options: &spec::Join) -> Result<Self> {
        if options.key_pairs().is_empty() {
            return Err(Failure::new("`on` names no key"));
        }
        Ok(Self { options: options.clone() })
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
        let tables = [("ours", &ours.numbered().keyed(our_keys)), ("theirs", &theirs.numbered().keyed(their_keys))];
        let (mut rows_kept, mut last_kept) = (0, None);
        let product = Product::write(work.query(&sql, &tables)?.map(|batch| {
            let Rows { mut columns, origins } = Rows::of(&batch?);
            for row in columns.remove(0).array.as_primitive::<Int64Type>().iter().flatten() {
                rows_kept += u64::from(last_kept.replace(row) != Some(row));
            }
            let named = columns.into_iter().zip(&names).map(|(node, name): (Node, _)| node.named(name));
            batch_of(&named.collect::<Vec<_>>(), origins.len())
        }))?;
        Ok(Product { rows_kept: Some(rows_kept), ..product })
    }
}
