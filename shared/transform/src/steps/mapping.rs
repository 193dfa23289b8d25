//! `apply_mapping`: a new row, made of the listed fields.

use inlay_engine::schema::FieldPath;
use inlay_lake::job::steps::Mapping;

use super::cast::Conversion;
use super::{Operation, Planning};
use crate::demands::{Demands, Hint, overlap};
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{Layer, Node};

/// A notice lists no more unmapped fields than this.
const MOST_LISTED: usize = 40;

struct Entry {
    source: FieldPath,
    target: FieldPath,
    conversion: Option<Conversion>,
}

pub struct ApplyMapping(Vec<Entry>);

impl ApplyMapping {
    pub fn new(mappings: &[Mapping], planning: &Planning) -> Result<Self> {
        check_moves(&mappings.iter().map(|mapping| (&mapping.source, &mapping.target)).collect::<Vec<_>>())?;
        let entry = |mapping: &Mapping| {
            let conversion = mapping.target_type.clone().map(|ty| Conversion::new(ty, None, planning)).transpose()?;
            let is_whole = mapping.source_type.as_ref().is_some_and(|ty| ty.data_type().is_integer());
            let conversion = conversion.map(|plain| if is_whole { plain.assuming_millis() } else { plain });
            Ok(Entry { source: mapping.source.clone(), target: mapping.target.clone(), conversion })
        };
        mappings.iter().map(entry).collect::<Result<_>>().map(Self)
    }
}

/// Refuses sources and targets that would overwrite each other, or that don't match in shape.
pub fn check_moves(moves: &[(&FieldPath, &FieldPath)]) -> Result<()> {
    for (at, (source, target)) in moves.iter().enumerate() {
        if target.arrays() > source.arrays() {
            return Err(Failure::new(format!("`{target}` has more `[]` than its source, `{source}`")));
        }
        let nests = |other: &FieldPath| other.0.starts_with(&target.0) || target.0.starts_with(&other.0);
        if let Some((_, earlier)) = moves[..at].iter().find(|(_, earlier)| nests(earlier)) {
            return Err(Failure::new(format!("the target `{target}` would overwrite the target `{earlier}`")));
        }
    }
    if moves.is_empty() { Err(Failure::new("it lists no fields")) } else { Ok(()) }
}

impl Operation for ApplyMapping {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let (mut columns, mut bad, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for Entry { source, target, conversion } in &self.0 {
            let mut found = run.read(&rows, source)?;
            if let Some(conversion) = conversion {
                if conversion.makes_text() {
                    found = run.spellings.restore(found, &rows)?;
                }
                let (node, misfits) = conversion.apply(&found.node, source, &run.readings)?;
                bad.extend(found.blame(misfits));
                found.node = node;
            }
            sources.push(found.path.clone());
            found.position = None;
            crate::tree::put(&mut columns, found.moved_to(target)?)?;
        }
        let mut unmapped = Vec::new();
        list_unmapped(&rows.columns, &[], &sources, &mut unmapped)?;
        if !unmapped.is_empty() {
            let more = unmapped.len().saturating_sub(MOST_LISTED);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            unmapped.truncate(MOST_LISTED);
            run.result.standing.push(format!("left out, because no mapping names them: {}{more}", unmapped.join(", ")));
        }
        run.reject(Rows { columns, origins: rows.origins }, bad)
    }

    fn demand(&self, demands: &mut Demands) {
        let later = demands.only_named();
        for Entry { source, target, conversion } in &self.0 {
            let hint = conversion.as_ref().and_then(Conversion::hint);
            let rivals: Vec<&Entry> = self.0.iter().filter(|other| overlap(&other.source, source)).collect();
            let hint_of = |entry: &&Entry| entry.conversion.as_ref().and_then(Conversion::hint);
            match hint {
                None if conversion.is_none() && rivals.len() == 1 => demands.inherit(&later, source, target),
                Some(hint) if rivals.len() == 1 => demands.hint(source, hint),
                // One source with two types is kept as text, from which each is read.
                _ if rivals.iter().all(|rival| rival.source == *source && hint_of(rival).is_some()) => {
                    demands.hint(source, Hint::AS_WRITTEN);
                }
                _ => demands.want(source),
            }
            if conversion.as_ref().map_or(rivals.len() > 1, Conversion::makes_text) {
                demands.beside(source, Hint::Spelling);
            }
        }
    }
}

fn list_unmapped(level: &[Node], parent: &[String], sources: &[FieldPath], unmapped: &mut Vec<String>) -> Result<()> {
    for node in level {
        let path = FieldPath([parent, &[node.name().to_owned()]].concat());
        if !sources.iter().any(|source| source.0.starts_with(&path.0)) {
            unmapped.push(format!("`{path}`"));
        } else if !sources.contains(&path)
            && let Some((layer, contents)) = Layer::open(node)?
            && layer.keys.is_none()
        {
            list_unmapped(&contents, &path.0, sources, unmapped)?;
        }
    }
    Ok(())
}
