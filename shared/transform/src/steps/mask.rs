//! `mask`: hides whole values, or the personal details found in text.

use std::sync::Arc;

use arrow::array::StringArray;
use hmac::{Hmac, KeyInit, Mac};
use indexmap::IndexMap;
use inlay_engine::cast::to_text;
use inlay_engine::schema::{Column, FieldPath, Schema, Type};
use inlay_lake::job::steps::{self as spec, MaskMethod, ShortOr};
use sha2::Sha256;

use super::reach::Reach;
use super::{Operation, Planning};
use crate::demands::Demands;
use crate::detect::{Detector, find_all};
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::Node;

enum Method {
    Redact(String),
    Partial { keep_first: usize, keep_last: usize, with: String },
    Hash(Box<Hmac<Sha256>>),
}

struct Rule {
    path: FieldPath,
    method: Method,
    /// The job declares it, so its absence is no misspelling.
    is_declared: bool,
    /// With none, the whole value is masked.
    detectors: Vec<Detector>,
}

pub struct Mask(Vec<Rule>);

impl Mask {
    pub fn new(masks: &IndexMap<FieldPath, ShortOr<MaskMethod, spec::Mask>>, planning: &Planning) -> Result<Self> {
        let rule = |(path, mask): (&FieldPath, &ShortOr<MaskMethod, spec::Mask>)| {
            let mask = match mask {
                ShortOr::Short(method) => &spec::Mask { method: Some(*method), ..spec::Mask::default() },
                ShortOr::Long(mask) => mask,
            };
            let known = mask.find.iter().map(|detail| Detector::of(*detail));
            let detectors = known.chain(mask.patterns.iter().map(|pattern| Detector::matching(pattern)));
            Ok(Rule {
                path: path.clone(),
                is_declared: is_declared(path, planning),
                method: Method::new(mask, planning)?,
                detectors: detectors.collect::<Result<_>>()?,
            })
        };
        masks.iter().map(rule).collect::<Result<_>>().map(Self)
    }
}

fn is_declared(path: &FieldPath, planning: &Planning) -> bool {
    planning.columns.iter().any(|(declared, ty)| {
        let whole = Column::new("", ty.to_long().r#type.0);
        let inside = path.0.strip_prefix(&declared.0[..]).and_then(|rest| {
            rest.iter().try_fold(&whole, |outer, name| outer.children().iter().find(|inner| inner.name == *name))
        });
        inside.is_some() || declared.flat_name() == path.flat_name()
    })
}

impl Method {
    fn new(mask: &spec::Mask, planning: &Planning) -> Result<Self> {
        let keeps_some = mask.keep_first.is_some() || mask.keep_last.is_some();
        let with = |default: &str| mask.with.clone().unwrap_or_else(|| default.to_owned());
        match (mask.method, keeps_some) {
            (None | Some(MaskMethod::Redact), false) => Ok(Self::Redact(with("***"))),
            (None | Some(MaskMethod::Partial), _) => Ok(Self::Partial {
                keep_first: mask.keep_first.unwrap_or(0),
                keep_last: mask.keep_last.unwrap_or(if keeps_some { 0 } else { 4 }),
                with: with("*"),
            }),
            (Some(MaskMethod::Hash), false) => {
                // Without a secret, a hash of a phone number is undone by trying them all.
                let variable = mask.key_variable.as_deref().unwrap_or("INLAY_MASK_KEY");
                let key =
                    std::env::var(variable).ok().filter(|key| !key.is_empty()).or(planning.is_dry.then(String::new));
                let key =
                    key.ok_or_else(|| Failure::new(format!("`hash` needs a secret key; set the variable {variable}")))?;
                Ok(Self::Hash(Box::new(Hmac::new_from_slice(key.as_bytes())?)))
            }
            _ => Err(Failure::new("`keep_first` and `keep_last` belong to `method: partial`")),
        }
    }

    fn write(&self, secret: &str, out: &mut String) {
        match self {
            Self::Redact(with) => out.push_str(with),
            Self::Partial { keep_first, keep_last, with } => {
                let len = secret.chars().count();
                // A value no longer than the parts to keep would show whole.
                let is_short = len <= keep_first.saturating_add(*keep_last);
                let hidden = if is_short { 0..len } else { *keep_first..len - keep_last };
                for (at, character) in secret.chars().enumerate() {
                    if hidden.contains(&at) { out.push_str(with) } else { out.push(character) }
                }
            }
            Self::Hash(keyed) => {
                let digest = Hmac::clone(keyed).chain_update(secret).finalize().into_bytes();
                // `write!` would take longer than the hash.
                let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble & 15)]);
                out.extend(digest.iter().flat_map(|byte| [digit(byte >> 4), digit(*byte)]));
            }
        }
    }
}

impl Rule {
    /// A misspelt path would leave the real field bare, so some row of the job must have had it.
    ///
    /// The memory gains the path once rows have passed, and gives it a type once it has been found.
    fn require(&self, rows: &Rows, memory: &mut Schema, run: &mut Run) -> Result<()> {
        let (path, name) = (&self.path, self.path.to_string());
        if rows.len() > 0 && memory.iter().all(|known| known.name != name) {
            memory.push(Column::provisional(&name));
        }
        let Some(missed) = memory.iter_mut().find(|known| known.name == name && known.ty != Type::String) else {
            return Ok(());
        };
        if rows.has(path) || run.with_null_fields.iter().any(|earlier| earlier.has(path)) {
            missed.ty = Type::String;
        } else if run.result.unmet.is_none() {
            let hint = rows.suggest(path)?;
            run.result.unmet = Some(format!(
                "no row has had `{path}`, so nothing would be masked{}{hint} Correct the path, or if the field is \
                 optional, declare it in `columns`: `\"{path}\": string`",
                if hint.is_empty() { "." } else { "" }
            ));
        }
        Ok(())
    }

    fn mask(&self, text: &str) -> String {
        let mut secrets = find_all(&self.detectors, text);
        secrets.extend(self.detectors.is_empty().then_some(0..text.len()));
        secrets.sort_by_key(|secret| secret.start);
        secrets.dedup_by(|next, merged| {
            let overlaps = next.start < merged.end;
            merged.end = merged.end.max(if overlaps { next.end } else { 0 });
            overlaps
        });
        let (mut out, mut done) = (String::new(), 0);
        for secret in secrets {
            out.push_str(&text[std::mem::replace(&mut done, secret.end)..secret.start]);
            self.method.write(&text[secret], &mut out);
        }
        out + &text[done..]
    }
}

impl Operation for Mask {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        run.with_memory(|run, memory| {
            self.0.iter().filter(|rule| !rule.is_declared).try_for_each(|rule| rule.require(&rows, memory, run))
        })?;
        let paths: Vec<_> = self.0.iter().map(|rule| &rule.path).collect();
        for rule in &self.0 {
            run.read(&rows, &rule.path)?;
            run.restore_spelling(&mut rows, &rule.path)?;
            let hide = |node: &Node| {
                let masked: StringArray = to_text(&node.array)?.iter().map(|text| Some(rule.mask(text?))).collect();
                Ok(Node::new(node.name(), Arc::new(masked)))
            };
            for twin in Reach::new(&rule.path, &paths, &hide).hide_in(&mut rows.columns)? {
                run.tally(rows.len(), || format!("rows in which `{twin}` was masked as a twin of `{}`", rule.path));
            }
        }
        Ok(rows)
    }

    fn demand(&self, demands: &mut Demands) {
        self.0.iter().for_each(|rule| demands.as_written(&rule.path));
    }
}
