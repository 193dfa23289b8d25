//! What is done to rows before they leave memory, after which their spelling can't be restored.

use std::sync::Arc;

use inlay_engine::cast::to_text;
use inlay_engine::schema::FieldPath;

use super::Operation;
use crate::demands::{Demands, Hint};
use crate::failure::Result;
use crate::keys::Part;
use crate::rows::Rows;
use crate::run::Run;
use crate::spelling::carrier_of;
use crate::tree::{Found, Node};

#[derive(Default, Clone)]
pub struct Handover {
    /// Fields that a later step makes text of.
    pub texts: Vec<FieldPath>,
    /// Fields that stay typed, and whose spelling a later step needs.
    pub carried: Vec<FieldPath>,
    /// A join's keys. The spelling of each is added as a column.
    pub keys: Vec<FieldPath>,
    /// If given, no other field is used, so the reader may leave the others null.
    pub only: Option<Vec<FieldPath>>,
}

impl Handover {
    /// The column for the key at this position.
    pub fn spelling_column(key: usize) -> String {
        format!("_inlay_spelling_of_{key}")
    }

    /// A key in rows that were handed over.
    pub fn part(rows: &Rows, key: usize, path: &FieldPath) -> Result<Part> {
        let written = rows.find(&FieldPath(vec![Self::spelling_column(key)]))?.node.array;
        Ok(Part { values: rows.find(path)?.into_column("")?, written: Some(written) })
    }
}

impl Operation for Handover {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        for (at, path) in self.keys.iter().enumerate() {
            let spelling = Part::of(rows.find(path)?, &rows, run)?.spelling()?;
            rows.columns.push(Node::new(&Self::spelling_column(at), Arc::new(spelling)));
        }
        for (path, name) in self.carried.iter().filter_map(|path| Some((path, carrier_of(path)?))) {
            let found = rows.find(path)?;
            if found.position.is_some() && found.node.text().is_none() && !found.node.ty().is_nested() {
                let spelling = to_text(&run.spellings.restore(found, &rows)?.node.array)?;
                rows.put(Found::top_level(Node::new(&name, Arc::new(spelling))))?;
            }
        }
        self.texts.iter().try_for_each(|path| run.restore_spelling(&mut rows, path))?;
        Ok(rows)
    }

    fn demand(&self, demands: &mut Demands) {
        if let Some(only) = &self.only {
            demands.only_named();
            only.iter().chain(&self.carried).for_each(|path| demands.want(path));
        }
        self.texts.iter().for_each(|path| demands.as_written(path));
        self.keys.iter().chain(&self.carried).for_each(|path| demands.beside(path, Hint::Spelling));
    }
}
