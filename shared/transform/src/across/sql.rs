//! The steps that are one query: `aggregate`, `sort` and `sql`.

use datafusion::sql::parser::DFParser;
use indexmap::IndexMap;
use inlay_engine::schema::{Blank, FieldPath, Type, clean_name, did_you_mean};
use inlay_lake::job::steps::{self as spec, ShortOr, SortKey};

use super::lineage::Lineage;
use super::mentions::mentions;
use super::scratch::ROW_NUMBER;
use super::{Across, Product, Scratch, Work, answer, explain};
use crate::demands::overlap;
use crate::expression::check_time_patterns;
use crate::failure::{Failure, Result};
use crate::query::session::tables_named;
use crate::reference::reading_job;
use crate::spelling::is_carrier;

const INPUT: &str = "input";

/// Runs a query that a user wrote. A column without a type yet is taken for a number if nothing else suits the query,
/// so that the sum of an empty column is null.
fn run(sql: &str, rows: Scratch, others: &[(&str, &Scratch)], work: &mut Work) -> Result<Product> {
    let (mut input, values): (_, Vec<_>) = (rows.values(), others.iter().map(|(_, other)| other.values()).collect());
    let seen: Vec<_> = others.iter().map(|(name, _)| *name).zip(&values).collect();
    let session = |input: &Scratch| work.session(&[&seen[..], &[(INPUT, input)]].concat());
    let suits = |input: &Scratch| session(input).can_plan(sql);
    if !suits(&input) {
        let is_blank = |ty: &Type| matches!(ty, Type::Provisional(Blank::Nulls | Blank::Words));
        take_for_numbers(sql, &mut input, is_blank, suits);
        let mut trial = input.clone();
        let texts = take_for_numbers(sql, &mut trial, |ty| *ty == Type::String, suits);
        if let Some(name) = texts.first().filter(|_| suits(&trial)) {
            return Err(Failure::new(format!(
                "`{name}` is text, where a number is needed; write `try_cast({name} as double)` to skip its other \
                 values, list them in `read.nulls`, or declare its type in `columns` to reject their records"
            )));
        }
    }
    let session = session(&input);
    input.columns.extend(rows.columns.into_iter().filter(|column| is_carrier(&column.name)));
    let tables = [others, &[(INPUT, &input)]].concat();
    let mut lineage = Lineage::new(&tables);
    let plan = session.plan(sql).and_then(|plan| lineage.keep_spellings(plan, &work.wanted)).map_err(explain)?;
    work.lacking.extend(lineage.lacking.into_iter().filter(|path| !work.handover.carried.contains(path)));
    if !work.lacking.is_empty() {
        return Product::empty();
    }
    Product::write(session.run(&plan).map_err(explain)?.map(|batch| batch.map_err(explain)))
}

/// Makes numbers of those candidates without which the query doesn't suit, and returns their names.
fn take_for_numbers(
    sql: &str,
    input: &mut Scratch,
    is_candidate: impl Fn(&Type) -> bool,
    suits: impl Fn(&Scratch) -> bool,
) -> Vec<String> {
    let (as_read, text) = (input.columns.clone(), sql.to_lowercase());
    let named = (0..as_read.len()).filter(|&at| is_candidate(&as_read[at].ty) && text.contains(&as_read[at].name));
    let (named, mut taken): (Vec<_>, _) = (named.collect(), Vec::new());
    for &at in &named {
        input.columns[at].ty = Type::BigInt;
    }
    for at in named {
        input.columns[at] = as_read[at].clone();
        if !suits(input) {
            input.columns[at].ty = Type::BigInt;
            taken.push(as_read[at].name.clone());
        }
    }
    taken
}

pub struct Aggregate(spec::Aggregate);

impl Aggregate {
    pub fn new(options: &spec::Aggregate) -> Result<Self> {
        if options.by.is_empty() && options.compute.is_empty() {
            return Err(Failure::new("give it `by`, `compute` or both"));
        }
        let mut options = options.clone();
        for (name, text) in &mut options.compute {
            let parsed =
                DFParser::parse_sql_into_expr(text).map_err(|error| explain(error).within(&format!("`{text}`")))?;
            if parsed.alias.is_some() || clean_name(name).is_empty() {
                return Err(Failure::new(format!(
                    "write `{name}: {text}` as a name and one expression, such as `total: sum(amount)`"
                )));
            }
            // Printed again, it has no comment that could swallow the rest of the query.
            *text = parsed.expr.to_string();
            check_time_patterns(&format!("select {text}"))?;
        }
        Ok(Self(options))
    }
}

impl Across for Aggregate {
    fn fields(&self) -> Option<Vec<FieldPath>> {
        let computed = self.0.compute.values().map(|text| mentions(&format!("select {text}")));
        Some(computed.collect::<Option<Vec<_>>>()?.into_iter().flatten().chain(self.0.by.iter().cloned()).collect())
    }

    fn carries(&self, _: &FieldPath) -> bool {
        true
    }

    fn apply(&self, rows: Scratch, work: &mut Work) -> Result<Product> {
        if rows.columns.is_empty() {
            return Product::empty();
        }
        let keys = self.0.by.iter().map(|path| rows.sql_for(path)).collect::<Result<Vec<_>>>()?;
        let named_keys = keys.iter().zip(self.0.by.iter().map(|path| path.flat_name()));
        let computed = self.0.compute.iter().map(|(name, text)| (text, clean_name(name)));
        let columns: Vec<_> = named_keys.chain(computed).map(|(sql, name)| format!("{sql} as \"{name}\"")).collect();
        let mut sql = format!("select {} from {INPUT}", columns.join(", "));
        if !keys.is_empty() {
            // Without an order, that of the groups would depend on the threads.
            let positions: Vec<_> = (1..=keys.len()).map(|position| position.to_string()).collect();
            sql += &format!(" group by {} order by {}", keys.join(", "), positions.join(", "));
        }
        run(&sql, rows, &[], work)
    }
}

/// Rows with equal keys keep their order.
pub struct Sort(Vec<SortKey>);

impl Sort {
    pub fn new(keys: &ShortOr<SortKey, Vec<SortKey>>) -> Result<Self> {
        match keys {
            ShortOr::Short(only) => Ok(Self(vec![only.clone()])),
            ShortOr::Long(keys) if keys.is_empty() => Err(Failure::new("it names no field")),
            ShortOr::Long(keys) => Ok(Self(keys.clone())),
        }
    }
}

impl Across for Sort {
    fn passes_on(&self, path: &FieldPath) -> bool {
        self.0.iter().all(|key| !overlap(&key.path, path))
    }

    fn carries(&self, _: &FieldPath) -> bool {
        true
    }

    fn apply(&self, rows: Scratch, work: &mut Work) -> Result<Product> {
        if rows.len() == 0 {
            return Product::empty();
        }
        let term = |key: &SortKey| {
            Ok(format!("{} {} nulls last", rows.sql_for(&key.path)?, if key.is_descending { "desc" } else { "asc" }))
        };
        let (columns, terms) =
            (rows.sql_names().join(", "), self.0.iter().map(term).collect::<Result<Vec<_>>>()?.join(", "));
        let sql = format!("select {columns} from {INPUT} order by {terms}, \"{ROW_NUMBER}\"");
        Product::write(answer(&work.session(&[(INPUT, &rows.numbered())]).spilling_early(), &sql)?)
    }
}

pub struct Query(spec::Sql);

impl Query {
    pub fn new(options: &ShortOr<String, spec::Sql>) -> Result<Self> {
        let spec::Sql { query, with } = match options.clone() {
            ShortOr::Short(query) => spec::Sql { query, with: Default::default() },
            ShortOr::Long(options) => options,
        };
        let with: IndexMap<_, _> = with.into_iter().map(|(name, source)| (name.to_lowercase(), source)).collect();
        let known = || with.keys().map(String::as_str).chain([INPUT]);
        if with.contains_key(INPUT) {
            return Err(Failure::new(format!(
                "`{INPUT}` holds the rows so far; give the table under `with` another name"
            )));
        }
        check_time_patterns(&query)?;
        let named = tables_named(&query).map_err(explain)?;
        if let Some(unknown) = named.iter().find(|table| known().all(|name| name != table.to_string())) {
            let hint = did_you_mean(unknown.table(), known());
            return Err(Failure::new(format!("table `{unknown}` is neither `{INPUT}` nor listed under `with`{hint}")));
        }
        if named.iter().all(|table| table.table() != INPUT) {
            return Err(Failure::new(format!("the query never reads `{INPUT}`, which holds the rows so far")));
        }
        Ok(Self(spec::Sql { query, with }))
    }
}

impl Across for Query {
    fn fields(&self) -> Option<Vec<FieldPath>> {
        mentions(&self.0.query)
    }

    fn carries(&self, _: &FieldPath) -> bool {
        true
    }

    fn apply(&self, rows: Scratch, work: &mut Work) -> Result<Product> {
        if rows.columns.is_empty() {
            return Product::empty();
        }
        let read = |with| {
            let job = reading_job(work.lake, with, &Default::default(), &Default::default())?;
            work.read_reference(&job, work.handover.clone())
        };
        let others = self.0.with.values().map(read).collect::<Result<Vec<_>>>()?;
        let names = self.0.with.keys().map(String::as_str);
        run(&self.0.query, rows, &names.zip(&others).collect::<Vec<_>>(), work)
    }
}
