//! `resolve_choice`: columns that mix kinds of value.
//!
//! The reader keeps such a column as text. Asked for JSON text, it also keeps `"2"` apart from `2`.

use arrow::array::Array;
use inlay_engine::cast::BadRow;
use inlay_engine::schema::{FieldPath, Type};
use inlay_lake::catalog::CatalogColumn;
use inlay_lake::job::steps::{Resolution, ShortOr};

use super::cast::{Cast, Conversion};
use super::kinds::{KINDS, Sorted};
use super::mixed::ResolveMixed;
use super::{Operation, Planning, bad_rows};
use crate::demands::{Demands, Hint};
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{Found, Layer, Node};

pub struct Action {
    resolution: Resolution,
    /// For those that name a type.
    conversion: Option<Conversion>,
}

impl Action {
    pub fn new(resolution: &Resolution, planning: &Planning) -> Result<Self> {
        let conversion = match resolution {
            Resolution::Cast(ty) | Resolution::Project(ty) => Some(Conversion::new(ty.clone(), None, planning)?),
            Resolution::MakeCols | Resolution::MakeStruct => None,
            Resolution::MatchCatalog(_) => {
                return Err(Failure::new(
                    "`match_catalog` is for every column: write `resolve_choice: match_catalog:TABLE`",
                ));
            }
        };
        Ok(Self { resolution: resolution.clone(), conversion })
    }

    fn as_cast(&self, path: &FieldPath) -> Option<Cast> {
        let conversion = self.conversion.clone().filter(|_| matches!(self.resolution, Resolution::Cast(_)))?;
        Some(Cast(vec![(path.clone(), conversion)]))
    }

    pub fn apply(&self, mut rows: Rows, path: &FieldPath, run: &mut Run) -> Result<Rows> {
        if let Some(cast) = self.as_cast(path) {
            return cast.apply(rows, run);
        }
        let found = rows.find(path)?;
        if found.position.is_some() {
            rows.put(run.spellings.restore_kinds(found, &rows)?)?;
        }
        match (&self.resolution, &self.conversion) {
            (Resolution::Project(ty), Some(conversion)) => {
                let readings = run.readings.clone();
                run.update(rows, path, |node| project(node, ty, |text| conversion.apply(text, path, &readings)))
            }
            (Resolution::MakeStruct, _) => run.update(rows, path, make_struct),
            _ => make_cols(rows, path, run),
        }
    }
}

struct ResolveChoice(Vec<(FieldPath, Action)>);

pub fn plan(
    choices: &ShortOr<Resolution, indexmap::IndexMap<FieldPath, Resolution>>,
    planning: &Planning,
) -> Result<Box<dyn Operation>> {
    let cast = |path: &FieldPath, ty: Type| Ok::<_, Failure>((path.clone(), Conversion::new(ty, None, planning)?));
    let action = |(path, resolution): (&FieldPath, _)| Ok((path.clone(), Action::new(resolution, planning)?));
    match choices {
        ShortOr::Long(by_path) => Ok(Box::new(ResolveChoice(by_path.iter().map(action).collect::<Result<_>>()?))),
        ShortOr::Short(Resolution::MatchCatalog(_)) if planning.is_dry => Ok(Box::new(Cast(Vec::new()))),
        ShortOr::Short(Resolution::MatchCatalog(name)) => {
            let name = name.as_deref().unwrap_or(planning.table);
            let table = planning.lake.catalog.table(name)?;
            let table = table.ok_or_else(|| Failure::new(format!("the catalog has no table `{name}` to match")))?;
            let column = |CatalogColumn { name, r#type }: &CatalogColumn| {
                cast(
                    &format!("`{name}`").parse::<FieldPath>().map_err(Failure::new)?,
                    r#type.parse::<Type>().map_err(Failure::new)?,
                )
            };
            Ok(Box::new(Cast(table.columns.iter().map(column).collect::<Result<_>>()?)))
        }
        ShortOr::Short(resolution) => Ok(Box::new(ResolveMixed::new(resolution, planning)?)),
    }
}

impl Operation for ResolveChoice {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        self.0.iter().try_fold(rows, |rows, (path, action)| action.apply(rows, path, run))
    }

    fn demand(&self, demands: &mut Demands) {
        for (path, action) in self.0.iter().rev() {
            if let Some(cast) = action.as_cast(path) {
                cast.demand(demands);
            } else {
                demands.hint(path, Hint::AS_JSON);
                demands.beside(path, Hint::Kinds);
            }
        }
    }
}

/// Glue drops the values of other kinds. Here they reject their records.
fn project(
    node: &Node,
    ty: &Type,
    convert: impl Fn(&Node) -> Result<(Node, Vec<BadRow>)>,
) -> Result<(Node, Vec<BadRow>)> {
    let sorted = Sorted::of(node)?;
    let others = sorted.kinds.iter().enumerate().filter(|(_, kind)| kind.is_some_and(|kind| !kind.belongs_to(ty)));
    let reason = format!("not of the projected type, {ty}; `make_cols` keeps every kind of value");
    let mut bad = bad_rows(others.map(|(row, _)| row), &reason);
    let (node, misfits) = convert(&sorted.text)?;
    bad.extend(misfits);
    Ok((node, bad))
}

fn make_struct(node: &Node) -> Result<(Node, Vec<BadRow>)> {
    let mut bad = Vec::new();
    let members = Sorted::of(node)?.by_kind(&mut bad)?;
    let layer = Layer { nulls: node.array.logical_nulls(), ..Layer::of_struct(node.array.len()) };
    Ok((if members.is_empty() { Node::null("", layer.len) } else { layer.close("", members)? }, bad))
}

fn make_cols(mut rows: Rows, path: &FieldPath, run: &mut Run) -> Result<Rows> {
    let (found, mut bad) = (run.read(&rows, path)?, Vec::new());
    let columns = Sorted::of(&found.node)?.by_kind(&mut bad)?;
    rows.remove(&found)?;
    let path_of = |kind: &str| {
        let mut path = found.path.clone();
        path.0.last_mut().into_iter().for_each(|name| *name = format!("{name}_{kind}"));
        path
    };
    run.unmade.extend(KINDS.map(|(_, kind)| path_of(kind)));
    for node in columns.into_iter().rev() {
        let path = path_of(node.name());
        if rows.find(&path)?.position.is_some() {
            return Err(Failure::new(format!("`{path}` is taken; `rename` it first, or use `make_struct`")));
        }
        rows.put(Found { path, node, ..found.clone() })?;
    }
    run.reject(rows, found.blame(bad))
}
