//! Types as the catalog and the jobs file spell them.

use std::fmt;
use std::str::FromStr;

use super::{Blank, Column, Type, clean_name, nearest};

/// Hive's names, then the ones that Glue scripts use.
const SCALARS: [(&str, Type); 19] = [
    ("boolean", Type::Boolean),
    ("tinyint", Type::TinyInt),
    ("smallint", Type::SmallInt),
    ("int", Type::Int),
    ("bigint", Type::BigInt),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("string", Type::String),
    ("binary", Type::Binary),
    ("json", Type::Json),
    ("byte", Type::TinyInt),
    ("short", Type::SmallInt),
    ("integer", Type::Int),
    ("long", Type::BigInt),
    ("varchar", Type::String),
    ("char", Type::String),
    ("decimal", Type::Decimal(10, 2)),
];

const DEEPEST_TYPE: usize = 100;

/// The type in the catalog, where provisional and JSON columns are strings.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(out, "decimal({precision},{scale})"),
            Self::Array(element) => write!(out, "array<{}>", element.ty),
            Self::Map(value) => write!(out, "map<string,{}>", value.ty),
            Self::Struct(members) => {
                let members: Vec<_> = members.iter().map(|member| format!("{}:{}", member.name, member.ty)).collect();
                write!(out, "struct<{}>", members.join(","))
            }
            Self::Json => out.write_str("string"),
            scalar => out.write_str(SCALARS.iter().find(|(_, ty)| ty == scalar).map_or("string", |(name, _)| name)),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.matches('<').count() > DEEPEST_TYPE && depth(text) > DEEPEST_TYPE {
            return Err(format!("a type may nest at most {DEEPEST_TYPE} deep"));
        }
        let text = text.trim();
        let (word, rest) = text.split_at(text.find(['<', '(']).unwrap_or(text.len()));
        let word = word.trim().to_lowercase();
        let malformed = || format!("`{text}` is not a type; write one such as `decimal(12,2)` or `array<string>`");
        let arguments = match rest.as_bytes() {
            [] => Vec::new(),
            [b'<', .., b'>'] | [b'(', .., b')'] => split_arguments(&rest[1..rest.len() - 1]),
            _ => return Err(malformed()),
        };
        match (word.as_str(), arguments.as_slice()) {
            ("array", []) => Ok(Self::array(Self::Provisional(Blank::Nulls))),
            ("array", [element]) => Ok(Self::array(element.parse()?)),
            ("map", []) => Ok(Self::map(Self::Provisional(Blank::Nulls))),
            ("map", [key, value]) if key.parse() == Ok(Self::String) => Ok(Self::map(value.parse()?)),
            ("map", [_, _]) => Err(format!("`{text}`: a map's keys must be strings")),
            ("struct", [_, ..]) => {
                let member = |text: &&str| {
                    let (name, ty) = text.split_once(':').ok_or_else(malformed)?;
                    Ok(Column::new(clean_name(name), ty.parse()?))
                };
                arguments.iter().map(member).collect::<Result<_, String>>().map(Self::Struct)
            }
            ("decimal", [precision, scale @ ..]) if scale.len() < 2 => {
                match (precision.parse(), scale.first().map_or(Ok(0), |scale| scale.parse())) {
                    (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => Ok(Self::Decimal(precision, scale)),
                    _ => Err(format!("`{text}`: a decimal has 1 to 38 digits, and no more of them after the point")),
                }
            }
            ("varchar" | "char", [_]) => Ok(Self::String),
            ("struct", []) => Err("a struct needs its members, as in `struct<id:bigint>`".into()),
            (_, []) => SCALARS.into_iter().find(|(name, _)| *name == word).map(|(_, ty)| ty).ok_or_else(|| {
                let meant = nearest(&word, SCALARS.map(|(name, _)| name)).unwrap_or("string");
                format!("unknown type `{text}`; did you mean `{meant}`?")
            }),
            _ => Err(malformed()),
        }
    }
}

/// The depth of brackets after each byte.
fn depths(text: &str) -> impl Iterator<Item = usize> {
    text.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(matches!(byte, b'<' | b'('))).saturating_sub(matches!(byte, b'>' | b')').into());
        Some(*depth)
    })
}

fn depth(text: &str) -> usize {
    depths(text).max().unwrap_or(0)
}

fn split_arguments(text: &str) -> Vec<&str> {
    let commas = depths(text).zip(text.bytes()).enumerate().filter(|(_, at)| *at == (0, b',')).map(|(index, _)| index);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}
