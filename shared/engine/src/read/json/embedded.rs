//! JSON held as text inside another value: a CSV field, a JSON string or a stored column.

use arrow::array::{Array, ArrayRef};

use super::build::build;
use super::scan::skip_space;
use super::tree::Tree;
use crate::Result;
use crate::schema::Column;
use crate::value::{Cell, Misfit, Reader};

impl Reader<'_> {
    pub(crate) fn embedded_json(&mut self, column: &mut Column, cells: &[Cell]) -> Result<ArrayRef> {
        let documents = self.strings(cells, false)?;
        let (text, offsets) = (documents.value_data(), documents.value_offsets());
        let is_document = |&row: &usize| {
            let document = documents.value(row);
            let is_null = |text: &str| text.is_empty() || self.rules.is_null_word(text.as_bytes());
            document.starts_with("{\"") || !is_null(document.trim())
        };
        let mut rows: Vec<usize> = (0..documents.len()).filter(is_document).collect();
        let mut tree = Tree::new(text, self.rules);
        // A broken document leaves values in the tree, so the others are read again without it.
        let node = loop {
            let (node, before) = (tree.add_node(), rows.len());
            rows.retain(|&row| {
                let (start, own) = (offsets[row] as usize, &text[..offsets[row + 1] as usize]);
                // An object ends by itself, and is read faster with text after it.
                tree.text = if own[start] == b'{' { text } else { own };
                let is_valid =
                    tree.value(node, start, row as u32, 0).is_ok_and(|end| skip_space(own, end) == own.len());
                if !is_valid {
                    self.reject_because(cells[row].start as usize, "not valid JSON, or nested past `limits.nesting`");
                }
                is_valid
            });
            if rows.len() == before {
                break node;
            }
            tree.clear();
        };
        tree.text = text;
        let mut inner = self.inner(text);
        let array = build(&mut tree, node, column, documents.len(), &mut inner)?;
        let outer_position = |misfit: Misfit| {
            let row = offsets.partition_point(|&offset| offset as usize <= misfit.at) - 1;
            Misfit { at: cells[row.min(cells.len() - 1)].start as usize, ..misfit }
        };
        self.misfits.extend(inner.misfits.into_iter().map(outer_position));
        self.notices.extend(inner.notices);
        self.evidence.add(inner.evidence);
        self.written.extend(inner.written);
        Ok(array)
    }
}
