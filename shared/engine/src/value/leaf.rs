//! Reads one column of cells as its type, widening the type until every value fits.

use arrow::array::ArrayRef;

use super::Rules;
use super::cell::{Cell, Kind};
use super::spelled_number::Number;
use super::spelled_time::Moment;
use super::token::Token;
use super::widen::{family_of, widen};
use crate::Result;
use crate::schema::{Column, Family, Reading, Rule, Type, push_segment};

const MIXED_ADVICE: &str = "look for extra header or total rows, or declare its type in `columns`";

/// A value that rejects its record.
#[derive(Debug, Clone)]
pub(crate) struct Misfit {
    /// Any position inside the record.
    pub at: usize,
    pub column: Option<String>,
    pub reason: String,
}

/// How a column whose type is fixed reads `1,250`, if none of its own values says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commas {
    Grouping,
    /// The object has decimal commas elsewhere.
    Decimal,
    /// Its semicolons hint at them, so the value is rejected.
    Either,
}

/// Reads the columns of one chunk, and collects what there is to say about them.
pub(crate) struct Reader<'a> {
    pub text: &'a [u8],
    pub rules: &'a Rules,
    /// The quote, if some quoted cell may hold it doubled.
    pub doubled_quote: Option<u8>,
    pub commas: Commas,
    pub misfits: Vec<Misfit>,
    pub notices: Vec<String>,
    pub written: Vec<super::Written>,
    pub evidence: super::Evidence,
    pub path: String,
    root_length: usize,
    pub(super) last_format: Option<super::time_format::TimeFormat>,
    /// In the current column: a value proved the reading, and a value depended on it.
    pub(super) proved: bool,
    pub(super) assumed: bool,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8], rules: &'a Rules) -> Self {
        let (misfits, notices, path) = Default::default();
        Self {
            text,
            rules,
            doubled_quote: None,
            commas: Commas::Grouping,
            misfits,
            notices,
            written: Vec::new(),
            evidence: Default::default(),
            path,
            root_length: 0,
            last_format: None,
            proved: false,
            assumed: false,
        }
    }

    /// Runs `read` one level down, after applying what the job declares there.
    pub fn within<T>(&mut self, column: &mut Column, read: impl FnOnce(&mut Self, &mut Column) -> T) -> T {
        let parent = push_segment(&mut self.path, &column.name);
        if column.rule != Rule::Declared {
            self.rules.impose_at(&self.path, column);
        }
        let result = read(self, column);
        self.path.truncate(parent);
        result
    }

    /// Whether the current column holds JSON in its text, and that text is still to be parsed.
    pub fn is_unboxed(&self) -> bool {
        self.path.len() > self.root_length && self.rules.unboxed.contains(&self.path)
    }

    /// Whether the text is the chunk's own, and not taken out of a column.
    pub fn is_outermost(&self) -> bool {
        self.root_length == 0
    }

    /// A reader for text taken out of the current column.
    pub fn inner<'b>(&self, text: &'b [u8]) -> Reader<'b>
    where
        'a: 'b,
    {
        Reader { path: self.path.clone(), root_length: self.path.len(), ..Reader::new(text, self.rules) }
    }

    pub fn reject_because(&mut self, at: usize, reason: impl Into<String>) {
        self.misfits.push(Misfit { at, column: Some(self.path.clone()), reason: reason.into() });
    }

    pub fn reject(&mut self, column: &Column, cell: Cell) {
        let (path, ty) = (&self.path, &column.ty);
        let ambiguous = column.format.is_none()
            && family_of(ty).is_some()
            && self.reading_of(column).is_none()
            && self.meaning(cell).is_some_and(
                |text| matches!(self.token(column, &text, cell.kind), Token::Spelled(value) if value.plain.is_none() && value.settles.is_none()),
            );
        let reason = match column.rule {
            _ if ambiguous => {
                let advice = family_of(ty).unwrap_or(Family::Date).advice();
                // Under `try_cast`, no reject would tell of it.
                let notice =
                    format!("column `{path}` has values that weren't read, because they have two readings; {advice}");
                self.notices.extend((self.notices.last() != Some(&notice)).then_some(notice));
                format!("it has two readings; {advice}")
            }
            Rule::Settled => {
                format!("not a valid {ty}, and the table has settled; `inlay retype LAKE TABLE {path} TYPE` widens it")
            }
            _ if self
                .meaning(cell)
                .and_then(|text| Moment::parse(&text))
                .is_some_and(|time| time.finer_than_micros) =>
            {
                format!("not a valid {ty}, which keeps no digits past the microseconds; `string` does")
            }
            _ => format!(
                "not a valid {ty}{}",
                column.format.as_ref().map_or(String::new(), |f| format!(" in format {f}"))
            ),
        };
        self.reject_because(cell.start as usize, reason);
    }

    /// Makes the column text, and says so if it had a type.
    pub fn fall_back_to_text(&mut self, column: &mut Column, was: &Type, hint: Option<&str>) {
        let path = &self.path;
        match hint {
            Some(hint) => self.notices.push(format!("column `{path}` is text: {hint}")),
            None if matches!(was, Type::Provisional(_)) => {}
            None => {
                self.notices.push(format!("column `{path}` is text, because it mixes kinds of value; {MIXED_ADVICE}"))
            }
        }
        (column.ty, column.reading) = (Type::String, None);
    }

    /// A settled table's provisional column can only take values as text.
    pub fn settle_as_text(&mut self, column: &mut Column) {
        let hint = format!("the table has settled; `inlay retype LAKE TABLE {} TYPE` gives it a type", self.path);
        self.fall_back_to_text(column, &Type::String, Some(&hint));
    }

    pub fn leaf(&mut self, column: &mut Column, cells: &[Cell]) -> Result<ArrayRef> {
        if self.is_unboxed() {
            return self.embedded_json(column, cells);
        }
        if column.rule != Rule::Inferred && self.reading_of(column).is_none() && column.format.is_none() {
            // Plain whole numbers, the usual case, need no search for a reading.
            let mut plain = Column::new("", column.ty.clone());
            if plain.ty.data_type().is_integer()
                && let Ok(array) = self.attempt(&mut plain, cells)?
            {
                self.keep_written(column, &array, cells)?;
                column.wide |= plain.wide;
                return Ok(array);
            }
            let is_number = family_of(&column.ty) == Some(Family::Number);
            let from_object = (is_number && self.commas == Commas::Decimal).then_some(Reading::DecimalComma);
            column.reading = self.find_reading(column, cells).or(from_object);
        }
        loop {
            (self.proved, self.assumed) = (false, false);
            match self.attempt(column, cells)? {
                Ok(array) => {
                    self.keep_written(column, &array, cells)?;
                    self.note_reading(column, cells);
                    if column.rule != Rule::Inferred {
                        self.weigh(column, cells);
                    }
                    return Ok(array);
                }
                Err(misfit) => {
                    let was_untyped = matches!(column.ty, Type::Provisional(_));
                    let notices = self.notices.len();
                    self.widen_for(column, misfit)?;
                    if was_untyped && column.ty == Type::String && self.notices.len() == notices && misfit.is_csv() {
                        self.note_near_miss(cells);
                    }
                }
            }
        }
    }

    /// Text from the first value on can still be a row of units, or money, that the user would want to hear of.
    fn note_near_miss(&mut self, cells: &[Cell]) {
        let values: Vec<_> = cells.iter().take(20).filter_map(|&cell| self.meaning(cell)).collect();
        let is_code = |text: &str| text.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit());
        let could_be_typed = |text: &str| {
            Number::parse(text, '.', true).is_some() || !matches!(Token::of(text, Kind::Bare, false), Token::Text(_))
        };
        if 2 * values.iter().filter(|text| !is_code(text) && could_be_typed(text)).count() > values.len()
            || (values.len() > 2 && !is_code(&values[0]) && values[1..].iter().all(|text| is_code(text)))
        {
            self.notices.push(format!("column `{}` is text, though most values aren't; {MIXED_ADVICE}", self.path));
        }
    }

    fn find_reading(&self, column: &Column, cells: &[Cell]) -> Option<Reading> {
        let family = family_of(&column.ty)?;
        cells.iter().filter(|&&cell| self.may_prove(family, cell)).find_map(|&cell| self.proven_reading(column, cell))
    }

    /// The fast path reads `2.5` without recording that it proves a decimal point.
    fn note_reading(&mut self, column: &mut Column, cells: &[Cell]) {
        let Some(family) = family_of(&column.ty).filter(|&family| self.rules.reading(family).is_none()) else { return };
        if column.rule == Rule::Declared && column.reading.is_none() && self.assumed {
            // Fixed now, so that a later value can't change what these rows mean.
            column.reading = Some(Reading::DecimalPoint);
            self.notices.push(format!(
                "column `{}` was read with commas between thousands; {}",
                self.path,
                family.advice()
            ));
        } else if column.ty == Type::Double && column.reading.is_none() {
            let proves_point = |cell: Cell| match cell.bytes(self.text) {
                [b'1'..=b'9', .., b'.', _, _, _] | [b'-', b'1'..=b'9', .., b'.', _, _, _] if cell.len() < 8 => {
                    cell.kind == Kind::Number
                }
                _ => self.proven_reading(column, cell) == Some(Reading::DecimalPoint),
            };
            column.reading = cells.iter().copied().any(proves_point).then_some(Reading::DecimalPoint);
        } else if self.assumed && !self.proved && !column.tentative {
            let (path, advice) = (&self.path, family.advice());
            self.notices.push(format!("column `{path}` has two readings and was read as earlier rows were; {advice}"));
        }
    }

    fn widen_for(&mut self, column: &mut Column, cell: Cell) -> Result<()> {
        let was = (column.ty.clone(), column.reading);
        let token = self.token(column, &self.meaning(cell).unwrap_or_default(), cell.kind);
        if column.rule == Rule::Settled {
            self.settle_as_text(column);
            return Ok(());
        }
        if cell.is_json_string() && self.rules.verbatim.contains(&self.path) {
            self.fall_back_to_text(column, &was.0, None);
            return Ok(());
        }
        widen(column, token, self.rules).map_err(|contradiction| contradiction.into_error(&self.path))?;
        if column.ty == Type::Double && was.0 != Type::Double && self.is_identifier(cell) {
            column.ty = Type::BigInt;
            if self.scalar(column, cell).is_none() {
                self.fall_back_to_text(column, &was.0, Some("it is a key of `upsert`, and has fractions"));
                return Ok(());
            }
        }
        if column.ty == Type::String || (&column.ty, column.reading) == (&was.0, was.1) {
            let hint = if let Token::Text(hint) = token { hint } else { None };
            self.fall_back_to_text(column, &was.0, hint);
        }
        Ok(())
    }
}
