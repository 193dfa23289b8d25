//! Timestamp formats as Firehose and Hive spell them: Joda patterns, and `millis`.

/// Stands between the formats of a column that has several.
pub(crate) const OR: &str = " | ";
/// Any spelling that has one reading.
pub(super) const USUAL: &str = "iso";

/// One format that reads whatever any of these does, or else the usual spellings, as Hive's list does.
pub fn any_of(formats: &[String]) -> Result<Option<String>, String> {
    let mut each = formats.iter().map(|format| translate(format)).collect::<Result<Vec<_>, _>>()?;
    each.push(USUAL.to_owned());
    Ok((!formats.is_empty()).then(|| each.join(OR)))
}

fn translate(format: &str) -> Result<String, String> {
    let translated = match format {
        "millis" => Ok("epoch_millis".to_owned()),
        _ if format.contains('%') || format.starts_with("epoch_") => Ok(format.to_owned()),
        _ => strftime(format),
    };
    let checked = translated.and_then(|own| {
        Some(own).filter(|own| super::time_format::is_format(own)).ok_or_else(|| "it is not a pattern".to_owned())
    });
    checked.map_err(|problem| {
        format!("timestamp format `{format}`: {problem}; write one such as `yyyy-MM-dd'T'HH:mm:ssZ`, or `millis`")
    })
}

fn strftime(mut pattern: &str) -> Result<String, String> {
    let mut out = String::new();
    while let Some(first) = pattern.chars().next() {
        if let Some(rest) = pattern.strip_prefix('\'') {
            let (literal, after) = rest.split_once('\'').ok_or("a quote is not closed")?;
            out += literal;
            // Two quotes stand for one, inside a literal or out.
            out.extend((literal.is_empty() || after.starts_with('\'')).then_some('\''));
            pattern = after;
            continue;
        }
        let (run, rest) = pattern.split_at(pattern.len() - pattern.trim_start_matches(first).len());
        let field = match (first, run.len()) {
            ('y' | 'Y', 2) => "%y",
            ('y' | 'Y', _) => "%Y",
            ('M', 1 | 2) => "%m",
            ('M', _) => "%B",
            ('d', _) => "%d",
            ('D', _) => "%j",
            ('E', _) => "%A",
            ('H', _) => "%H",
            ('h', _) => "%I",
            ('a', _) => "%p",
            ('m', _) => "%M",
            ('s', _) => "%S",
            ('S', _) if out.ends_with('.') => {
                out.pop();
                "%.f"
            }
            ('S', 3) => "%3f",
            ('S', 6) => "%6f",
            ('S', 9) => "%9f",
            ('Z', 1 | 2) | ('X', _) => "%#z",
            _ if first.is_ascii_alphabetic() => return Err(format!("`{run}` is not supported")),
            _ => run,
        };
        out += field;
        pattern = rest;
    }
    Ok(out)
}
