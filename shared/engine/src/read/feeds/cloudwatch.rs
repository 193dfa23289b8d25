//! The envelope of CloudWatch Logs. Each event becomes a row, with its message's fields if it has any.

use std::sync::Arc;

use super::lines::{Content, Splitter, Unfit};
use super::{cloudtrail, known, suggest, times};
use crate::read::json::{Rewrite, Rewritten, RowWriter, is_json_object, walk, write_unescaped};
use crate::schema::{Column, FieldPath, Type, clean_name};
use crate::value::{Cell, Rules};

const CONTROL_MESSAGES: &str = "CloudWatch Logs control messages skipped";
const NO_ENVELOPE: &str = "not a CloudWatch Logs envelope";
/// What an envelope says of itself is repeated in each row. AWS's limits on the names add up to less.
const LONGEST_SHARED: usize = 4096;

pub(super) struct Envelopes {
    /// How the job says that every message is written.
    stated: Option<Arc<dyn Splitter>>,
}

impl Envelopes {
    pub fn new(stated: Option<Arc<dyn Splitter>>, head: &[u8], rules: &mut Rules, columns: &[Column]) -> Self {
        let is_in_a_message = |key: &str| memchr::memmem::find(head, format!(r#"\"{key}\""#).as_bytes()).is_some();
        if cloudtrail::is_event(is_in_a_message) {
            cloudtrail::suggest_types(rules, columns);
        }
        let own = [("log_stream", Type::String), ("log_group", Type::String), ("log_timestamp", Type::Timestamp)];
        let fields = stated.iter().flat_map(|splitter| splitter.fields());
        let typed = fields.filter_map(|(name, content)| Some((name.as_str(), content.ty()?)));
        for (name, ty) in own.into_iter().chain(typed) {
            suggest(rules, columns, &FieldPath(vec![clean_name(name)]), ty);
        }
        Self { stated }
    }

    /// `scratch` holds the message and its cells.
    fn write_event(
        &self,
        event: &[u8],
        row: &mut RowWriter,
        (text, cells): &mut (Vec<u8>, Vec<Cell>),
        rules: &Rules,
    ) -> Result<(), &str> {
        let mut message = None;
        for (key, value) in walk::members(event) {
            match key {
                b"message" => message = Some(value),
                b"id" => row.raw(b"log_event_id", value),
                b"timestamp" => row.time(b"log_timestamp", times::epoch(walk::unquoted(value)), value),
                b"extractedFields" => row.raw(b"log_extracted_fields", value),
                _ => row.raw(key, value),
            }
        }
        let message = message.filter(|message| message.starts_with(b"\"")).ok_or("an event has no `message` text")?;
        text.clear();
        cells.clear();
        write_unescaped(walk::unquoted(message), text);
        let line = text.trim_ascii_end();
        if let Some(splitter) = &self.stated {
            splitter.split(line, 0, cells).map_err(|unfit| match unfit {
                Unfit::Rejected(reason) => reason,
                _ => "the message is a header, or is empty",
            })?;
            write_fields(&**splitter, line, cells, row);
        } else if is_json_object(line, rules) {
            row.members_of(line);
        } else if let Some((_, splitter)) = known::recognise_line(line, cells) {
            write_fields(splitter, line, cells, row);
        } else {
            row.raw(b"message", message);
        }
        Ok(())
    }
}

fn write_fields(splitter: &dyn Splitter, line: &[u8], cells: &[Cell], row: &mut RowWriter) {
    for ((name, content), cell) in splitter.fields().iter().zip(cells) {
        let (value, out) = (cell.bytes(line), row.named(name));
        match content {
            _ if value.is_empty() => out.extend_from_slice(b"null"),
            Content::Typed(Type::String) => walk::write_string(value, out),
            Content::Time(parse) => match parse(value) {
                Some(micros) => walk::write_time(micros, out),
                None => walk::write_string(value, out),
            },
            Content::Code(parse) => out.extend(itoa::Buffer::new().format(parse(value).unwrap_or_default()).bytes()),
            _ if walk::is_number(value) => out.extend_from_slice(value),
            _ => walk::write_string(value, out),
        }
    }
}

impl Rewrite for Envelopes {
    fn rewrite<'a>(&self, envelope: &'a [u8], out: &mut Rewritten<'a>, rules: &Rules) {
        let (mut shared, mut events) = (Vec::new(), None);
        for (key, value) in walk::members(envelope) {
            match (key, value) {
                (b"messageType", br#""CONTROL_MESSAGE""#) => return out.count(CONTROL_MESSAGES),
                (b"messageType", _) => {}
                (b"logEvents", [b'[', ..]) => events = Some(value),
                (b"owner", _) => shared.push((&b"log_owner"[..], value)),
                (b"logGroup", _) => shared.push((b"log_group", value)),
                (b"logStream", _) => shared.push((b"log_stream", value)),
                (b"subscriptionFilters", _) => shared.push((b"log_subscription_filters", value)),
                _ => shared.push((key, value)),
            }
        }
        let parts = || shared.iter().flat_map(|(key, value)| [*key, *value]);
        let is_sound = parts().map(<[u8]>::len).sum::<usize>() <= LONGEST_SHARED
            && parts().all(|part| simdutf8::basic::from_utf8(part).is_ok());
        let Some(events) = events.filter(|_| is_sound) else { return out.row(envelope, |_| Err(NO_ENVELOPE)) };
        let mut scratch = Default::default();
        for event in walk::elements(events) {
            out.row(event, |row| {
                shared.iter().for_each(|(key, value)| row.raw(key, value));
                self.write_event(event, row, &mut scratch, rules)
            });
        }
    }
}
