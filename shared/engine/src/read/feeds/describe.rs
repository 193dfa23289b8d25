//! What a catalog needs in order to read a feed's files where they lie.

use super::layout::{Layout, Slot};
use super::lines::{Content, Splitter, sample_lines};
use super::{known, recognise};
use crate::options::{Format, ReadOptions};
use crate::schema::{Column, Type, clean_name};

const SYSLOG_COLUMNS: [&str; 3] = ["priority", "timestamp", "message"];
const SYSLOG_REGEX: &str = r"^(?:<([0-9]+)>(?:1 )?)?([A-Z][a-z]{2} +[0-9]+ [^ ]+|[^ ]+) (.*)$";

#[derive(Debug, Clone)]
pub struct FeedDescription {
    pub format: Format,
    /// The feeds in JSON have none.
    pub lines: Option<LineDescription>,
}

/// For Athena's `RegexSerDe`, which reads none of the feeds' times, so they are strings here.
#[derive(Debug, Clone)]
pub struct LineDescription {
    /// In the syntax that Java and Rust share, with one group for each column.
    pub regex: String,
    pub columns: Vec<Column>,
    pub header_lines: usize,
}

/// Recognises a feed by the start of its uncompressed text. `is_whole` says that nothing follows.
pub fn describe_feed(head: &[u8], is_whole: bool) -> Option<FeedDescription> {
    let format = recognise(head, is_whole)?;
    let lines = if format == Format::Syslog {
        let columns = SYSLOG_COLUMNS.map(|name| Column::new(name, Type::String)).into();
        Some(LineDescription { regex: SYSLOG_REGEX.into(), columns, header_lines: 0 })
    } else {
        known::layout(format, head, &ReadOptions::default()).map(|layout| describe_layout(&layout, head))
    };
    Some(FeedDescription { format, lines })
}

fn describe_layout(layout: &Layout, head: &[u8]) -> LineDescription {
    let gap = if layout.separator == b'\t' { r"\t" } else { " " };
    // Java recurses for each turn of a group, so plain characters are taken in runs.
    let quoted = r#"([^"\\]*(?:\\.[^"\\]*)*)"#;
    let (mut regex, mut fields, mut kept) = ("^".to_owned(), layout.fields().iter(), Vec::new());
    for (index, slot) in layout.slots.iter().enumerate() {
        let (part, groups) = match slot {
            Slot::Word | Slot::TimeAfterDate => (format!("([^{gap}]*)"), 1),
            Slot::Phrase => (r#"("[^"]*(?:""[^"]*)*"|[^ ]*)"#.to_owned(), 1),
            Slot::Quoted => (format!(r#"(?:"{quoted}"|-)"#), 1),
            Slot::Bracketed => (r"\[([^\]]*)\]".to_owned(), 1),
            Slot::Address | Slot::Host => ("(?:([^ ]*):([0-9]*)|-)".to_owned(), 2),
            Slot::Request { protocol_prefix } => {
                (format!(r#""(?:([^ "]*) ([^"]*?) {protocol_prefix}([^ "]+) ?|{quoted})""#), 4)
            }
        };
        kept.extend(fields.by_ref().take(groups));
        if *slot == Slot::TimeAfterDate {
            fields.next();
        }
        regex += &match index {
            0 => part,
            _ if index < layout.required => format!("{gap}{part}"),
            _ => format!("(?:{gap}{part}"),
        };
    }
    regex += &format!("{}(?:{gap}(.*))?$", ")?".repeat(layout.slots.len() - layout.required));
    let column = |(name, content): &(String, Content)| match content {
        Content::Typed(ty @ (Type::BigInt | Type::Double)) => Column::new(clean_name(name), ty.clone()),
        _ => Column::new(clean_name(name), Type::String),
    };
    let is_header = |line: &&[u8]| matches!(layout.split(line, 0, &mut Vec::new()), Err(super::lines::Unfit::Header));
    let header_lines = sample_lines(head).take_while(is_header).count();
    LineDescription { regex, columns: kept.into_iter().chain(fields).map(column).collect(), header_lines }
}
