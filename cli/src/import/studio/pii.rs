//! The node that masks personal details.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Flow, Node, Outcome, Translator};

const ENTITIES: [(&str, &str); 5] =
    [("EMAIL", "email"), ("PHONE_NUMBER", "phone"), ("CREDIT_CARD", "card"), ("USA_SSN", "ssn"), ("IP_ADDRESS", "ip")];
/// Steps that add no column and retype none.
const KEEPING_COLUMNS: [&str; 4] = ["filter", "drop_rows", "distinct", "sample"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
struct Detection {
    pii_type: String,
    entity_types_to_detect: Vec<String>,
    mask_value: Option<String>,
    redact_char: Option<String>,
    num_left_chars_to_exclude: usize,
    num_right_chars_to_exclude: usize,
    // These four tune Glue's own search, or the kinds that aren't translated.
    #[serde(rename = "OutputColumnName")]
    _output_column: Value,
    #[serde(rename = "SampleFraction")]
    _sample_fraction: Value,
    #[serde(rename = "ThresholdFraction")]
    _threshold: Value,
    #[serde(rename = "DetectionSensitivity")]
    _sensitivity: Value,
}

impl Translator<'_> {
    pub(super) fn mask(&mut self, node: &Node) -> Outcome<Value> {
        let detection: Detection = node.settings()?;
        let mut mask = match detection.pii_type.as_str() {
            "RowMasking" => json!({"with": detection.mask_value.as_deref().unwrap_or("***")}),
            "RowPartialMasking" => json!({
                "with": detection.redact_char.as_deref().unwrap_or("*"),
                "keep_first": detection.num_left_chars_to_exclude,
                "keep_last": detection.num_right_chars_to_exclude,
            }),
            "RowHashing" => json!({"method": "hash"}),
            other => return Err(format!("Inlay has no `{other}`; name the columns to hide in a `mask` step")),
        };
        let detail = |entity: &String| {
            let known = ENTITIES.iter().find(|(glue, _)| glue == entity).map(|(_, detail)| *detail);
            known.ok_or_else(|| {
                format!("Inlay can't find {entity} in text; give a `mask` step the columns, or `patterns`")
            })
        };
        let find = detection.entity_types_to_detect.iter().map(detail).collect::<Outcome<Vec<_>>>()?;
        if find.is_empty() {
            return Err("it names nothing to detect".into());
        }
        mask["find"] = find.into();
        let columns = text_columns(&self.input(node, 0)?)
            .ok_or("Glue searches every column, and the job doesn't list them all; name them in a `mask` step")?;
        self.note(node, "only text is searched, by Inlay's own patterns, and a hash is keyed with INLAY_MASK_KEY");
        Ok(json!({"mask": columns.into_iter().map(|column| (column, mask.clone())).collect::<Map<_, _>>()}))
    }
}

/// Only a mapping rules out other columns, whose text would pass unmasked.
fn text_columns(flow: &Flow) -> Option<Vec<String>> {
    let shaping = flow.steps.iter().rfind(|step| KEEPING_COLUMNS.iter().all(|name| step.get(name).is_none()))?;
    let mut columns = Vec::new();
    for row in shaping["apply_mapping"].as_array()? {
        match row[3].as_str()?.split(['<', '(']).next()? {
            "string" | "varchar" | "char" => columns.push(row[2].as_str()?.to_owned()),
            "struct" | "array" | "set" | "map" | "choice" | "null" => return None,
            _ => {}
        }
    }
    (!columns.is_empty()).then_some(columns)
}
