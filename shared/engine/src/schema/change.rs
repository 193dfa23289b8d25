//! How a schema grows, and what that means for rows that were read or stored before it did.

use foldhash::HashMap;

use super::{Blank, Column, Reading, Type};

/// Grows `columns` until they also hold the values of `other`. Nothing is removed or reordered.
pub fn join(columns: &mut Vec<Column>, other: &[Column]) {
    let positions: HashMap<String, usize> = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
    for theirs in other {
        match positions.get(&theirs.name) {
            Some(&position) => columns[position].join(theirs),
            None => columns.push(theirs.clone()),
        }
    }
}

impl Column {
    pub fn join(&mut self, other: &Column) {
        use Type::*;
        let unknown: Vec<_> = other.spellings.iter().filter(|new| !self.spellings.contains(new)).cloned().collect();
        self.spellings.extend(unknown);
        self.reading = self.reading.or(other.reading);
        self.wide |= other.wide;
        self.native |= other.native;
        let digits = |ty: &Type| match ty {
            TinyInt => Some((3, 0)),
            SmallInt => Some((5, 0)),
            Int => Some((10, 0)),
            BigInt => Some((19, 0)),
            Decimal(precision, scale) => Some((precision - scale, *scale)),
            _ => None,
        };
        self.ty =
            match (&mut self.ty, &other.ty) {
                (Struct(ours), Struct(theirs)) => return join(ours, theirs),
                (Array(ours), Array(theirs)) | (Map(ours), Map(theirs)) => return ours.join(theirs),
                (ours, theirs) if *ours == *theirs => return,
                (_, Provisional(Blank::Nulls)) | (Struct(_) | Map(_), Provisional(_)) | (Timestamp, Date) => return,
                (Provisional(Blank::Nulls), theirs) | (Provisional(_), theirs @ (Struct(_) | Map(_))) => theirs.clone(),
                (Provisional(Blank::EmptyObjects), _) | (_, Provisional(Blank::EmptyObjects)) => String,
                (_, Provisional(Blank::Words)) => return,
                (Provisional(Blank::Words), theirs) => theirs.clone(),
                (Map(value), Struct(members)) => return members.iter().for_each(|member| value.join_value(member)),
                (Struct(members), Map(value)) => {
                    let mut value = value.clone();
                    members.iter().for_each(|member| value.join_value(member));
                    Map(value)
                }
                (Date, Timestamp) => Timestamp,
                (Float | Double, Float | Double | TinyInt | SmallInt | Int | BigInt)
                | (TinyInt | SmallInt | Int | BigInt, Float | Double)
                    if !self.wide =>
                {
                    Double
                }
                (ours, theirs) => {
                    match (digits(ours), digits(theirs)) {
                        (Some(a), Some(b)) if !matches!((&*ours, theirs), (Decimal(..), _) | (_, Decimal(..))) => {
                            if a > b { ours.clone() } else { theirs.clone() }
                        }
                        (Some(a), Some(b)) if a.0.max(b.0) + a.1.max(b.1) <= 38 => {
                            Decimal(a.0.max(b.0) + a.1.max(b.1), a.1.max(b.1))
                        }
                        _ => String,
                    }
                }
            };
    }

    /// Makes a map's value column hold a struct member too.
    pub(crate) fn join_value(&mut self, member: &Column) {
        self.join(member);
        self.spellings.clear();
    }
}

/// Whether any column of `before` and its successor in `after` are at odds, at any depth.
fn any_pair(before: &[Column], after: &[Column], at_odds: &dyn Fn(&Column, &Column) -> bool) -> bool {
    let by_name: HashMap<&str, &Column> = after.iter().map(|column| (column.name.as_str(), column)).collect();
    before.iter().any(|old| {
        by_name.get(old.name.as_str()).is_some_and(|new| {
            at_odds(old, new) || (same_container(old, new) && any_pair(old.children(), new.children(), at_odds))
        })
    })
}

fn same_container(old: &Column, new: &Column) -> bool {
    old.ty.is_nested() && std::mem::discriminant(&old.ty) == std::mem::discriminant(&new.ty)
}

/// Whether values read under `before` could differ from a fresh reading of their text under `after`.
pub fn needs_reread(before: &[Column], after: &[Column]) -> bool {
    let displaced = |columns: &[Column]| columns.iter().filter(|column| column.displaced).count();
    displaced(after) > displaced(before)
        || any_pair(before, after, &|old, new| {
            let converts = match (&old.ty, &new.ty) {
                (Type::Provisional(_), _) | (Type::Undecided(_), Type::String | Type::Undecided(_)) => true,
                (Type::BigInt, Type::Double) | (Type::Date, Type::Timestamp) => true,
                (_, Type::BigInt | Type::Double) if old.native && old.ty.is_narrow() => true,
                _ if old.native && old.ty.is_narrow() && new.ty.is_narrow() => true,
                _ if old.reading.is_none() && new.reading == Some(Reading::DecimalComma) => false,
                (old_type, new_type) => same_container(old, new) || old_type == new_type,
            };
            !converts || old.spellings.iter().any(|spelling| !new.spellings.contains(spelling))
        })
}

/// Whether Athena would fail on a file of `before` in a table of `after`. It reads through appended struct members.
pub fn needs_rewrite(before: &[Column], after: &[Column]) -> bool {
    any_pair(before, after, &|old, new| {
        if !same_container(old, new) {
            return old.ty != new.ty && old.ty.to_string() != new.ty.to_string();
        }
        let (old, new) = (old.children(), new.children());
        old.len() > new.len() || old.iter().zip(new).any(|(old, new)| old.name != new.name)
    })
}

/// Whether a column that has held any value changes its type.
pub fn retypes_values(before: &[Column], after: &[Column]) -> bool {
    any_pair(before, after, &|old, new| {
        old.ty != Type::Provisional(Blank::Nulls)
            && !same_container(old, new)
            && old.ty.data_type() != new.ty.data_type()
    })
}

/// Whether a column that had held only `NA` and the like now shows if they were null or text.
pub fn settles_words(before: &[Column], after: &[Column]) -> bool {
    any_pair(before, after, &|old, new| old.ty == Type::Provisional(Blank::Words) && new.ty != old.ty)
}

/// Whether a column now has a reading of numbers or dates that its earlier values weren't given.
pub fn settles_reading(before: &[Column], after: &[Column]) -> bool {
    any_pair(before, after, &|old, new| {
        old.ty == new.ty && old.reading.is_none() && new.reading.is_some_and(|reading| reading != Reading::DecimalPoint)
    })
}
