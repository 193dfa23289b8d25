//! `resolve_choice`: columns that mix kinds of value.
//!
//! The reader keeps such a column as text. Asked for JSON text, it also keeps `"2"` apart from `2`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray};
use inlay_engine::cast::{BadRow, to_text};
use inlay_engine::schema::{FieldPath, Type};
use inlay_lake::catalog::CatalogColumn;
use inlay_lake::job::steps::{Resolution, ShortOr};

use super::cast::{Cast, Conversion};
use super::{Operation, Planning};
use crate::demands::{Demands, Hint};
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{Found, Layer, Node};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Int,
    Long,
    Double,
    String,
    Array,
    Struct,
}

/// Glue's names for the kinds, in the order of the columns that they give.
const KINDS: [(Kind, &str); 7] = [
    (Kind::Boolean, "boolean"),
    (Kind::Int, "int"),
    (Kind::Long, "long"),
    (Kind::Double, "double"),
    (Kind::String, "string"),
    (Kind::Array, "array"),
    (Kind::Struct, "struct"),
];

impl Kind {
    fn of(json: &str) -> Self {
        use serde_json::Value;
        match serde_json::from_str(json) {
            Ok(Value::Bool(_)) => Self::Boolean,
            Ok(Value::Number(_)) if json.contains(['.', 'e', 'E']) => Self::Double,
            Ok(Value::Number(number)) => match number.as_i64() {
                Some(whole) if i32::try_from(whole).is_ok() => Self::Int,
                Some(_) => Self::Long,
                None => Self::String,
            },
            Ok(Value::Array(_)) => Self::Array,
            Ok(Value::Object(_)) => Self::Struct,
            _ => Self::String,
        }
    }

    /// Whether a value of this kind counts as being of the type.
    fn belongs_to(self, ty: &Type) -> bool {
        match ty {
            Type::Boolean => self == Self::Boolean,
            Type::Struct(_) | Type::Map(_) => self == Self::Struct,
            Type::Array(_) => self == Self::Array,
            _ if ty.data_type().is_numeric() => matches!(self, Self::Int | Self::Long | Self::Double),
            _ => self == Self::String,
        }
    }
}

/// A column's values as plain text, each with its kind.
struct Sorted {
    text: Node,
    kinds: Vec<Option<Kind>>,
}

impl Sorted {
    fn of(node: &Node) -> Result<Self> {
        let text = to_text(&node.array)?;
        let kinds = text.iter().map(|json| json.map(Kind::of)).collect();
        let is_json = node.ty() == Type::Json;
        let unquote =
            |json: &str| serde_json::from_str(json).ok().filter(|_| is_json).unwrap_or_else(|| json.to_owned());
        let plain: ArrayRef = Arc::new(text.iter().map(|json| json.map(unquote)).collect::<StringArray>());
        Ok(Self { text: Node::new(node.name(), plain), kinds })
    }

    /// A column for each kind that some value has, named after it.
    fn by_kind(&self, bad: &mut Vec<BadRow>) -> Result<Vec<Node>> {
        let mut columns = Vec::new();
        for (kind, name) in KINDS.into_iter().filter(|(kind, _)| self.kinds.contains(&Some(*kind))) {
            let is_other: BooleanArray = self.kinds.iter().map(|own| Some(*own != Some(kind))).collect();
            let values = self.text.null_where(&is_other)?;
            let (values, misfits) = match kind {
                Kind::Array | Kind::Struct => values.parse_json()?,
                _ => Conversion::plain(name.parse().map_err(Failure::new)?).apply(&values)?,
            };
            bad.extend(misfits);
            columns.push(values.named(name));
        }
        Ok(columns)
    }
}

enum Action {
    Cast(Cast),
    Project(Type, Conversion),
    MakeCols,
    MakeStruct,
}

struct ResolveChoice(Vec<(FieldPath, Action)>);

pub fn plan(
    choices: &ShortOr<Resolution, indexmap::IndexMap<FieldPath, Resolution>>,
    planning: &Planning,
) -> Result<Box<dyn Operation>> {
    let cast = |path: &FieldPath, ty: Type| Ok::<_, Failure>((path.clone(), Conversion::new(ty, None, planning)?));
    let action = |(path, resolution): (&FieldPath, &Resolution)| {
        let action = match resolution {
            Resolution::Cast(ty) => Action::Cast(Cast(vec![cast(path, ty.clone())?])),
            Resolution::Project(ty) => Action::Project(ty.clone(), cast(path, ty.clone())?.1),
            Resolution::MakeCols => Action::MakeCols,
            Resolution::MakeStruct => Action::MakeStruct,
            Resolution::MatchCatalog(_) => {
                return Err(Failure::new(
                    "`match_catalog` is for every column: write `resolve_choice: match_catalog:TABLE`",
                ));
            }
        };
        Ok((path.clone(), action))
    };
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
        ShortOr::Short(_) => Err(Failure::new(
            "name the columns, as in `{price: make_cols}`; which ones are mixed depends on the objects read so far",
        )),
    }
}

impl Operation for ResolveChoice {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        self.0.iter().try_fold(rows, |rows, (path, action)| match action {
            Action::Cast(cast) => cast.apply(rows, run),
            Action::Project(ty, conversion) => run.update(rows, path, |node| project(node, ty, conversion)),
            Action::MakeStruct => run.update(rows, path, make_struct),
            Action::MakeCols => make_cols(rows, path, run),
        })
    }

    fn demand(&self, demands: &mut Demands) {
        for (path, action) in self.0.iter().rev() {
            match action {
                Action::Cast(cast) => cast.demand(demands),
                _ => demands.hint(path, Hint::Type(Type::Json, None)),
            }
        }
    }
}

/// Glue drops the values of other kinds. Here they reject their records.
fn project(node: &Node, ty: &Type, conversion: &Conversion) -> Result<(Node, Vec<BadRow>)> {
    let sorted = Sorted::of(node)?;
    let others = sorted.kinds.iter().enumerate().filter(|(_, kind)| kind.is_some_and(|kind| !kind.belongs_to(ty)));
    let reason = format!("not of the projected type, {ty}; `make_cols` keeps every kind of value");
    let mut bad: Vec<_> = others.map(|(row, _)| BadRow { row, column: None, reason: reason.clone() }).collect();
    let (node, misfits) = conversion.apply(&sorted.text)?;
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
    for node in columns.into_iter().rev() {
        let mut path = found.path.clone();
        path.0.last_mut().into_iter().for_each(|name| *name = format!("{name}_{}", node.name()));
        if rows.find(&path)?.position.is_some() {
            return Err(Failure::new(format!("`{path}` is taken; `rename` it first, or use `make_struct`")));
        }
        rows.put(Found { path, node, ..found.clone() })?;
    }
    run.reject(rows, found.blame(bad))
}
