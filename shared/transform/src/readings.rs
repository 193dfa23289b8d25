//! How the steps read text as numbers and dates: `1.250` and `03/04/2024` have two readings.
//!
//! As for a declared column, the first value that shows a reading settles it for all the job's rows. Each place
//! that converts text has a reading of its own.

use std::cell::RefCell;
use std::rc::Rc;

use arrow::array::ArrayRef;
use inlay_engine::cast::{BadRow, Findings};
use inlay_engine::convert::{Origin, READINGS, Transformed};
use inlay_engine::schema::{Column, Schema, Type};
use inlay_engine::{Result, Rules};

#[derive(Clone, Default)]
pub struct Readings {
    /// Such as `step 2 (cast): `.
    place: String,
    /// The same without line numbers, which the job that the ledger recorded for a reload lacks.
    key: String,
    batch: Rc<RefCell<Batch>>,
}

#[derive(Default)]
struct Batch {
    settled: Schema,
    findings: Vec<(String, Findings)>,
}

thread_local! {
    static LENT: RefCell<Option<Readings>> = const { RefCell::new(None) };
}

impl Readings {
    pub fn recall(origin: &Origin) -> Self {
        let memory = origin.remembered.iter().find(|column| column.name == READINGS);
        let settled = memory.map_or(Vec::new(), |memory| memory.children().to_vec());
        Self { batch: Rc::new(Batch { settled, findings: Vec::new() }.into()), ..Self::default() }
    }

    pub fn within(&self, label: &str) -> Self {
        let bare = label.rsplit_once(", line ").map_or_else(|| label.to_owned(), |(start, _)| format!("{start})"));
        Self {
            place: format!("{}{label}: ", self.place),
            key: format!("{}{bare}: ", self.key),
            batch: self.batch.clone(),
        }
    }

    pub fn within_expression(&self, text: &str) -> Self {
        let place = format!("{}`{text}` (write it as a `cast` step, which alone follows `read`): ", self.place);
        Self { place, key: format!("{}{text}: ", self.key), batch: self.batch.clone() }
    }

    /// For a function that DataFusion calls during `work`, which can be handed nothing else.
    pub fn lend<T>(self, work: impl FnOnce() -> T) -> T {
        LENT.set(Some(self));
        let outcome = work();
        LENT.set(None);
        outcome
    }

    /// Blank ones, if none are lent.
    pub fn lent() -> Self {
        LENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    /// Reads text as a declared column.
    pub fn parse(&self, text: &ArrayRef, mut column: Column, rules: &Rules) -> Result<(ArrayRef, Vec<BadRow>)> {
        let name = format!("{}{} as {}", self.key, column.name, column.ty);
        let known = self.batch.borrow().settled.iter().position(|known| known.name == name);
        column.reading = known.and_then(|at| self.batch.borrow().settled[at].reading);
        let parsed = self.parse_remembered(text, &mut column, rules)?;
        let settled = &mut self.batch.borrow_mut().settled;
        column.name = name;
        match known {
            Some(at) => settled[at].reading = column.reading,
            // Also without a reading, so that the engine can tell when one comes late.
            None => settled.push(column),
        }
        Ok(parsed)
    }

    /// For a step that remembers the column, and so its reading, by itself.
    pub fn parse_remembered(
        &self,
        text: &ArrayRef,
        column: &mut Column,
        rules: &Rules,
    ) -> Result<(ArrayRef, Vec<BadRow>)> {
        let mut findings = Findings::default();
        let parsed = findings.parse(text, column, rules)?;
        self.batch.borrow_mut().findings.push((self.place.clone(), findings));
        Ok(parsed)
    }

    pub fn report(self, result: &mut Transformed) {
        let Batch { settled, findings } = self.batch.take();
        result.findings = findings;
        if !settled.is_empty() {
            result.remembered.get_or_insert_default().push(Column::new(READINGS, Type::Struct(settled)));
        }
    }
}
