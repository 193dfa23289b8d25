//! Right and full joins. Keys meet, and columns are named, as in the joins that work row by row.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use inlay_engine::Rules;
use inlay_engine::schema::{Column, FieldPath, Type, clean_name};
use inlay_lake::job::steps::{self as spec, JoinKind};

use super::scratch::{JOIN_KEY, JoinKeys, ROW_NUMBER};
use super::{Across, Product, Scratch, Work};
use crate::demands::overlap;
use crate::failure::{Failure, Result};
use crate::keys::{Matching, whole_keys};
use crate::reference::reading_job;
use crate::rows::{Rows, batch_of};
use crate::steps::{Handover, Planning};
use crate::tree::Node;

pub struct OuterJoin {
    options: spec::Join,
    our_keys: Vec<FieldPath>,
    their_keys: Vec<FieldPath>,
    matchings: Vec<Matching>,
    our_rules: Arc<Rules>,
    their_rules: Arc<Rules>,
}

impl OuterJoin {
    pub fn new(options: &spec::Join, planning: &Planning) -> Result<Self> {
        let (our_keys, their_keys): (Vec<_>, Vec<_>) = options.key_pairs().into_iter().unzip();
        if our_keys.is_empty() {
            return Err(Failure::new("`on` names no key"));
        }
        Ok(Self {
            options: options.clone(),
            matchings: Matching::of_each(&our_keys, planning.columns),
            our_keys,
            their_keys,
            our_rules: planning.reading.clone(),
            their_rules: Arc::new(Rules::new(options.read.clone(), planning.reading.limits)),
        })
    }

    /// How the key at this position is compared.
    fn matching(&self, at: usize, theirs: &Scratch, work: &Work) -> Result<Matching> {
        let (path, mut matching, spelling) =
            (&self.their_keys[at], self.matchings[at].clone(), Handover::spelling_column(at));
        if theirs.len() == 0 || matching.by_spelling {
            return Ok(matching);
        }
        let (mut key, found) = (theirs.clone(), theirs.find(path)?);
        key.columns.retain(|column| column.name == found.path.0[0] || column.name == spelling);
        for batch in key.batches() {
            matching.learn(&Handover::part(&Rows::of(&batch?), at, path)?, &self.their_rules)?;
        }
        let is_declared = self.options.columns.contains_key(path) && found.node.text().is_none();
        if matching.respells_numbers && !is_declared {
            let sql = format!(
                "select 1 from theirs where try_cast(\"{JOIN_KEY}\" as double) is not null group by \"{JOIN_KEY}\" \
                 having min(trim({spelling})) <> max(trim({spelling})) limit 1"
            );
            let key = key.keyed(self.their_key_text(vec![(at, Matching::default())]));
            for batch in work.query(&sql, &[("theirs", &key)])? {
                matching.by_spelling |= batch?.num_rows() > 0;
            }
        }
        Ok(matching)
    }

    fn their_key_text(&self, parts: Vec<(usize, Matching)>) -> Arc<JoinKeys> {
        let (paths, rules) = (self.their_keys.clone(), self.their_rules.clone());
        Arc::new(move |rows| {
            let keys = |(at, matching): &(usize, Matching)| {
                matching.reference_keys(&Handover::part(rows, *at, &paths[*at])?, &rules)
            };
            whole_keys(parts.iter().map(keys).collect::<Result<_>>()?)
        })
    }

    fn our_key_text(&self, parts: Vec<(usize, Matching)>) -> Arc<JoinKeys> {
        let (paths, rules) = (self.our_keys.clone(), self.our_rules.clone());
        Arc::new(move |rows| {
            let keys = |(at, matching): &(usize, Matching)| {
                let path = &paths[*at];
                let (keys, in_doubt) = matching.keys(path, &Handover::part(rows, *at, path)?, &rules)?;
                in_doubt.first().map_or(Ok(keys), |bad| Err(Failure::new(format!("`{path}`: {}", bad.reason))))
            };
            whole_keys(parts.iter().map(keys).collect::<Result<_>>()?)
        })
    }

    /// Each result's SQL and name. A key that both sides name alike is one column.
    fn results(&self, ours: &Scratch, theirs: &Scratch, parts: &[(usize, Matching)]) -> Vec<(String, String)> {
        let is_own = |column: &&Column| (0..parts.len()).all(|at| column.name != Handover::spelling_column(at));
        let key_of = |keys: &[FieldPath], column: &Column| keys.iter().position(|key| key.flat_name() == column.name);
        let twin = |column: &Column, side: &'_ Scratch| {
            key_of(&self.our_keys, column).filter(|&at| self.our_keys[at] == self.their_keys[at])?;
            side.columns.iter().find(|other| other.name == column.name).cloned()
        };
        let value = |side: &str, keys: &[FieldPath], column: &Column, ty: &Type| {
            let plain = format!("{side}.\"{}\"", column.name);
            match key_of(keys, column) {
                Some(at) if column.ty != Type::String && (*ty == Type::String || parts[at].1.by_spelling) => {
                    format!("coalesce({side}.{}, cast({plain} as string))", Handover::spelling_column(at))
                }
                _ if *ty == Type::Timestamp => format!("cast({plain} as timestamp)"),
                _ => plain,
            }
        };
        let our_result = |column: &Column| {
            let Some(other) = twin(column, theirs) else {
                return (value("ours", &self.our_keys, column, &column.ty), column.name.clone());
            };
            let mut both = column.clone();
            both.join(&other);
            let (ours, theirs) =
                (value("ours", &self.our_keys, column, &both.ty), value("theirs", &self.their_keys, &other, &both.ty));
            (format!("coalesce({ours}, {theirs})"), column.name.clone())
        };
        let their_result = |column: &Column| {
            (
                value("theirs", &self.their_keys, column, &column.ty),
                clean_name(&format!("{}{}", self.options.prefix, column.name)),
            )
        };
        let added = theirs.columns.iter().filter(is_own).filter(|column| twin(column, ours).is_none());
        ours.columns.iter().filter(is_own).map(our_result).chain(added.map(their_result)).collect()
    }
}

/// A key that has held only `NA` and the like takes the other side's type, as it would in one column.
fn settle_words(side: &mut Scratch, other: &Scratch, shared: &[String]) {
    for column in side.columns.iter_mut().filter(|column| matches!(column.ty, Type::Provisional(_))) {
        let twin = other.columns.iter().find(|twin| twin.name == column.name && shared.contains(&twin.name));
        twin.into_iter().for_each(|twin| column.join(twin));
    }
}

impl Across for OuterJoin {
    fn passes_on(&self, path: &FieldPath) -> bool {
        self.our_keys.iter().all(|key| key == path || !overlap(key, path))
    }

    fn keys(&self) -> Vec<FieldPath> {
        self.our_keys.clone()
    }

    fn apply(&self, mut ours: Scratch, work: &mut Work) -> Result<Product> {
        let spec::Join { with, read, columns, .. } = &self.options;
        let handover = Handover { keys: self.their_keys.clone(), ..Handover::default() };
        let mut theirs = work.read_reference(&reading_job(work.lake, with, read, columns)?, handover)?;
        for (side, keys, name) in
            [(&ours, &self.our_keys, "the input"), (&theirs, &self.their_keys, "the reference data")]
        {
            keys.iter()
                .filter(|_| side.len() > 0)
                .try_for_each(|key| side.find(key).map(drop))
                .map_err(|failure| failure.within(name))?;
        }
        let alike = self.our_keys.iter().zip(&self.their_keys).filter(|(ours, theirs)| ours == theirs);
        let shared: Vec<_> = alike.map(|(key, _)| key.flat_name()).collect();
        settle_words(&mut ours, &theirs, &shared);
        settle_words(&mut theirs, &ours, &shared);
        let parts = (0..self.matchings.len()).map(|at| Ok((at, self.matching(at, &theirs, work)?)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let (values, names): (Vec<_>, Vec<_>) = self.results(&ours, &theirs, &parts).into_iter().unzip();
        let values: String = values.iter().enumerate().map(|(at, value)| format!(", {value} as \"#{at}\"")).collect();
        let kind = if self.options.kind == JoinKind::Right { "right" } else { "full" };
        let sql = format!(
            "select ours.\"{ROW_NUMBER}\" as \"#ours\"{values} from ours {kind} join theirs \
             on ours.\"{JOIN_KEY}\" = theirs.\"{JOIN_KEY}\" order by \"#ours\", theirs.\"{ROW_NUMBER}\""
        );
        let tables = [
            ("ours", &ours.numbered().keyed(self.our_key_text(parts.clone()))),
            ("theirs", &theirs.numbered().keyed(self.their_key_text(parts))),
        ];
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
