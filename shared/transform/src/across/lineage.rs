//! Follows a query's values back to the fields that they came from, so that those which become text are as written.
//!
//! A spelling travels as one more column of the plan, beside its value. So the query's rows stay the same: numbers are
//! still compared and grouped by value, and a group whose key has several spellings takes the least.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::min;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Aggregate, Cast, Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, TryCast, cast, ident, when,
};
use inlay_engine::schema::{FieldPath, clean_name};

use super::Scratch;
use crate::expression::Helper;
use crate::spelling::{carrier_of, has_spelling};

/// Functions over a group or a window that give one of their first argument's values, whatever its type.
const PICKING: [&str; 5] = ["first_value", "last_value", "nth_value", "lag", "lead"];

pub struct Lineage<'a> {
    /// With their carriers, which the query doesn't see.
    tables: &'a [(&'a str, &'a Scratch)],
    /// The fields whose spelling would have been used, had it been carried.
    pub lacking: Vec<FieldPath>,
    columns_added: usize,
}

impl<'a> Lineage<'a> {
    pub fn new(tables: &'a [(&'a str, &'a Scratch)]) -> Self {
        Self { tables, lacking: Vec::new(), columns_added: 0 }
    }

    /// The plan's casts must all be explicit. Its result gains a carrier for each `wanted` field that has a spelling.
    pub fn keep_spellings(&mut self, plan: LogicalPlan, wanted: &[FieldPath]) -> Result<LogicalPlan> {
        let mut plan = [plan.transform_up_with_subqueries(|node| self.respell_casts(node))?.data];
        let (own, mut carriers) = (plan[0].schema().columns(), Vec::new());
        for (path, carrier) in wanted.iter().filter_map(|path| Some((path, carrier_of(path)?))) {
            // As in any step, `ship.to` also finds `ship_to`.
            let is_flat = own.iter().all(|column| clean_name(&column.name) != path.0[0]);
            let path = if is_flat { FieldPath(vec![path.flat_name()]) } else { path.clone() };
            let mut named = own.iter().filter(|column| clean_name(&column.name) == path.0[0]);
            if let Some(first) = named.next().filter(|first| named.all(|other| other.name == first.name)) {
                let spelling = self.spelling(&first.clone().into(), &path.0[1..], &mut plan)?;
                carriers.extend(spelling.map(|spelling| spelling.alias(carrier)));
            }
        }
        let [plan] = plan;
        if carriers.is_empty() { Ok(plan) } else { project(plan, own.into_iter().map(Expr::from).chain(carriers)) }
    }

    fn respell_casts(&mut self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let (schema, names, mut inputs) = (node.schema().clone(), NamePreserver::new(&node), inputs_of(&node));
        let mut respelled = HashMap::new();
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = part
                    && field.data_type().is_string()
                    && let Some(spelling) = self.spelling(expr, &[], &mut inputs)?
                {
                    respelled.insert(part.clone(), cast(spelling, field.data_type().clone()));
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        if respelled.is_empty() {
            return Ok(Transformed::no(node));
        }
        let replace = |part| Ok(Transformed::yes(respelled.get(&part).cloned().unwrap_or(part)));
        let node = with_inputs(node, inputs)?.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_down(replace)?.update_data(|expr| name.restore(expr)))
        })?;
        let node = node.data.recompute_schema()?;
        let is_wider = node.schema().fields().len() > schema.fields().len();
        Ok(Transformed::yes(if is_wider { project(node, schema.iter().map(Expr::from))? } else { node }))
    }

    /// The spelling of an expression over `inputs`, or of a member of its value. Adds to them the column that it needs.
    fn spelling(&mut self, expr: &Expr, members: &[String], inputs: &mut [LogicalPlan]) -> Result<Option<Expr>> {
        match expr {
            Expr::Alias(alias) => self.spelling(&alias.expr, members, inputs),
            Expr::Column(column) => {
                let mut places = inputs.iter_mut().map(|input| (input.schema().maybe_index_of_column(column), input));
                let Some((at, input)) = places.find_map(|(at, input)| Some((at?, input))) else { return Ok(None) };
                let name = format!("#spelling {}", self.columns_added);
                self.columns_added += 1;
                let Some(wider) = self.widen(input.clone(), at, members, &name)? else { return Ok(None) };
                *input = wider;
                Ok(input.schema().iter().last().map(Expr::from))
            }
            Expr::ScalarFunction(call) if call.name() == "get_field" => {
                let names = call.args[1..].iter().map(|name| Some(name.as_literal()?.try_as_str()??.to_owned()));
                let Some(names) = names.collect::<Option<Vec<_>>>() else { return Ok(None) };
                self.spelling(&call.args[0], &[&names, members].concat(), inputs)
            }
            Expr::AggregateFunction(call) if !call.params.distinct => {
                let (name, mut picking) = (call.func.name(), call.clone());
                let is_extreme = matches!(name, "min" | "max");
                let Some(value) = call.params.args.first().filter(|_| is_extreme || PICKING.contains(&name)) else {
                    return Ok(None);
                };
                let Some(spelling) = self.spelling(value, members, inputs)? else { return Ok(None) };
                if is_extreme {
                    picking.func = first_value_udaf();
                    picking.params.order_by =
                        vec![value.clone().sort(name == "min", false), spelling.clone().sort(true, false)];
                }
                picking.params.args[0] = spelling;
                Ok(Some(Expr::AggregateFunction(picking)))
            }
            // A third argument is a default, which has no spelling.
            Expr::WindowFunction(call) if PICKING.contains(&call.fun.name()) && call.params.args.len() < 3 => {
                let Some(spelling) = self.spelling(&call.params.args[0], members, inputs)? else { return Ok(None) };
                let mut picking = call.clone();
                picking.params.args[0] = spelling;
                Ok(Some(Expr::WindowFunction(picking)))
            }
            _ => Ok(None),
        }
    }

    /// The plan with a last column `name`: the spelling of the column at `at`. `None` if the query computes that.
    fn widen(
        &mut self,
        mut plan: LogicalPlan,
        at: usize,
        members: &[String],
        name: &str,
    ) -> Result<Option<LogicalPlan>> {
        let (own, mut inputs) = (plan.schema().columns(), inputs_of(&plan));
        let width = inputs.first().map_or(0, |input| input.schema().fields().len());
        let mut spell = |expr: &Expr| self.spelling(expr, members, &mut inputs).map(|text| Some(text?.alias(name)));
        // Where the node computes its columns, the list that the spelling joins.
        let (spelling, list) = match &mut plan {
            LogicalPlan::TableScan(scan) => {
                return self.scan(scan, FieldPath([&[own[at].name.clone()], members].concat()), name);
            }
            LogicalPlan::Union(_) => return self.widen_union(plan, at, members, name),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let grouped = Aggregate::try_new(input.clone(), own.into_iter().map(Expr::from).collect(), Vec::new())?;
                return self.widen(LogicalPlan::Aggregate(grouped), at, members, name);
            }
            LogicalPlan::Projection(node) => (spell(&node.expr[at])?, Some(&mut node.expr)),
            LogicalPlan::Distinct(Distinct::On(node)) => (spell(&node.select_expr[at])?, Some(&mut node.select_expr)),
            LogicalPlan::Window(node) if at >= width => {
                (spell(&node.window_expr[at - width])?, Some(&mut node.window_expr))
            }
            LogicalPlan::Aggregate(node) if !matches!(node.group_expr[..], [Expr::GroupingSet(_)]) => {
                let spelling = match at.checked_sub(node.group_expr.len()) {
                    Some(at) => spell(&node.aggr_expr[at])?,
                    None => spell(&node.group_expr[at])?.map(|key| min(key.unalias()).alias(name)),
                };
                (spelling, Some(&mut node.aggr_expr))
            }
            LogicalPlan::SubqueryAlias(node) => {
                let Some(wider) = self.widen(node.input.as_ref().clone(), at, members, name)? else { return Ok(None) };
                return with_inputs(plan, vec![wider]).map(Some);
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Unnest(_) => (spell(&own[at].clone().into())?, None),
            _ => return Ok(None),
        };
        let Some(spelling) = spelling else { return Ok(None) };
        let last = match list {
            Some(list) => {
                list.push(spelling);
                ident(name)
            }
            None => spelling,
        };
        project(with_inputs(plan, inputs)?, own.into_iter().map(Expr::from).chain([last])).map(Some)
    }

    fn widen_union(
        &mut self,
        plan: LogicalPlan,
        at: usize,
        members: &[String],
        name: &str,
    ) -> Result<Option<LogicalPlan>> {
        let (mut inputs, mut has_any) = (Vec::new(), false);
        for input in inputs_of(&plan) {
            let own = input.schema().columns();
            let value = members.iter().fold(own[at].clone().into(), |value, member| get_member(value, member));
            let wider = self.widen(input.clone(), at, members, name)?;
            has_any |= wider.is_some();
            let columns = own.into_iter().map(Expr::from).chain([canonical(value).alias(name)]);
            inputs.push(wider.map_or_else(|| project(input, columns), Ok));
        }
        has_any.then(|| with_inputs(plan, inputs.into_iter().collect::<Result<_>>()?)).transpose()
    }

    fn scan(&mut self, scan: &TableScan, path: FieldPath, name: &str) -> Result<Option<LogicalPlan>> {
        let table = self.tables.iter().find(|(table, _)| *table == scan.table_name.table());
        let Some(((_, rows), carrier)) = table.zip(carrier_of(&path)) else { return Ok(None) };
        let ty = rows.find(&path).map(|found| found.node.ty());
        if !ty.is_ok_and(|ty| has_spelling(&ty) && !ty.is_nested()) {
            return Ok(None);
        }
        if rows.columns.iter().all(|column| column.name != carrier) {
            self.lacking.push(path);
            return Ok(None);
        }
        let whole = LogicalPlanBuilder::scan(scan.table_name.clone(), provider_as_source(rows.provider()), None)?;
        let value = path.0[1..].iter().fold(ident(&path.0[0]), |value, member| get_member(value, member));
        // A null word such as `NA` stays null.
        let spelling = when(value.is_not_null(), ident(carrier)).end()?.alias(name);
        Ok(Some(whole.project(scan.projected_schema.iter().map(Expr::from).chain([spelling]))?.build()?))
    }
}

fn get_member(value: Expr, member: &str) -> Expr {
    datafusion::functions::core::expr_fn::get_field(value, member)
}

fn canonical(value: Expr) -> Expr {
    Helper::Cast { of: String::new(), to: DataType::Utf8, or_null: false }.call(value)
}

fn project(plan: LogicalPlan, columns: impl Iterator<Item = Expr>) -> Result<LogicalPlan> {
    Projection::try_new(columns.collect(), Arc::new(plan)).map(LogicalPlan::Projection)
}

fn inputs_of(plan: &LogicalPlan) -> Vec<LogicalPlan> {
    plan.inputs().into_iter().cloned().collect()
}

fn with_inputs(plan: LogicalPlan, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    plan.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?.data.recompute_schema()
}
