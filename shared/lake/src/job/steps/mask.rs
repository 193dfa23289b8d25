//! The settings of `mask`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mask {
    /// `redact` by default, or `partial` if some characters are to be kept.
    pub method: Option<MaskMethod>,
    /// What replaces a redacted value (`***`), or each hidden character of a partly redacted one (`*`).
    pub with: Option<String>,
    pub keep_first: Option<usize>,
    pub keep_last: Option<usize>,
    /// The environment variable that holds the secret key of `hash`. `INLAY_MASK_KEY` by default.
    pub key_variable: Option<String>,
    /// Masks only these details, wherever the text holds them.
    pub find: Vec<PersonalDetail>,
    /// Masks only what these regular expressions match.
    pub patterns: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MaskMethod {
    Redact,
    /// Keeps the last four characters, unless told otherwise.
    Partial,
    /// HMAC-SHA256, in hexadecimal.
    Hash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PersonalDetail {
    Email,
    Phone,
    Card,
    Ssn,
    Ip,
}
