//! Recognises the feeds that are written in lines, and finds the layout of one object.

use std::sync::{Arc, LazyLock};

use super::fields::{self, FIXED};
use super::layout::{IsHeader, Layout, starts_with_host};
use super::lines::{Content, Splitter, sample_lines};
use super::syslog::{self, Syslog};
use super::{SAMPLE_LINES, times};
use crate::options::{Format, Header, ReadOptions};
use crate::schema::Type;
use crate::value::Cell;

pub(super) const LINE_FEEDS: [Format; 9] = {
    use Format::*;
    [Alb, Nlb, Clb, S3Access, Apache, VpcFlow, Syslog, Cloudfront, W3c]
};

static LAYOUTS: LazyLock<[Arc<Layout>; 6]> =
    LazyLock::new(|| FIXED.map(|(feed, _, items)| Arc::new(Layout::new(&feed.name(), items.split_whitespace(), b' '))));

/// Apache's `vhost_combined`. It reads the other lines too, but gives their table two more columns.
static WITH_HOST: LazyLock<Arc<Layout>> = LazyLock::new(|| {
    let items = ["vhost,port:host"].into_iter().chain(fields::APACHE.split_whitespace());
    Arc::new(Layout::new(&Format::Apache.name(), items, b' '))
});

fn vpc_items() -> impl Iterator<Item = &'static str> + Clone {
    fields::VPC_DEFAULT.split_whitespace().chain(fields::VPC_OTHERS.split_whitespace())
}

fn item_of(name: &str, mut items: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    // A flow log's format is written `${account-id}`, and its Parquet form has `account_id`.
    let name = name.trim_matches(['$', '{', '}']).replace('_', "-");
    items.find(|item| item.split(':').next().is_some_and(|known| known.eq_ignore_ascii_case(&name)))
}

fn is_vpc_header(line: &[u8]) -> bool {
    let is_words = line.iter().all(|byte| byte.is_ascii_alphabetic() || b" -_".contains(byte)) && line.len() < 4096;
    let Some(line) = is_words.then(|| String::from_utf8_lossy(line)) else { return false };
    let known: Vec<_> = line.split_whitespace().filter_map(|name| item_of(name, vpc_items())).collect();
    let is_telling = |item: &&str| item.contains("addr") || matches!(*item, "interface-id" | "log-status" | "tgw-id");
    known.len() > 1 && 2 * known.len() > line.split_whitespace().count() && known.iter().any(is_telling)
}

fn is_w3c_header(line: &[u8]) -> bool {
    line.starts_with(b"#Fields:")
}

/// The layout of a feed other than syslog, by the job's names for its fields, its header, or its default if it has one.
pub(super) fn layout(feed: Format, head: &[u8], read: &ReadOptions) -> Option<Arc<Layout>> {
    let lines = || sample_lines(head).take(SAMPLE_LINES);
    let (default, others, separator, is_header): (_, _, _, IsHeader) = match feed {
        Format::VpcFlow => (fields::VPC_DEFAULT, fields::VPC_OTHERS, b' ', is_vpc_header),
        Format::Cloudfront => (fields::CLOUDFRONT, fields::CLOUDFRONT_V2, b'\t', is_w3c_header),
        Format::W3c => {
            let records = lines().filter(|line| !line.starts_with(b"#"));
            let has_tabs = records.map(|line| if line.contains(&b'\t') { 1 } else { -1 }).sum::<i32>() > 0;
            ("", fields::W3C, if has_tabs { b'\t' } else { b' ' }, is_w3c_header)
        }
        Format::Apache if lines().any(starts_with_host) => return Some(WITH_HOST.clone()),
        _ => return FIXED.iter().position(|(own, ..)| *own == feed).map(|index| LAYOUTS[index].clone()),
    };
    let is_stated = read.header == Some(Header::Present(true)) && feed == Format::VpcFlow;
    let header = lines().find(|line| is_stated || is_header(line)).unwrap_or_default();
    let written = String::from_utf8_lossy(header);
    let names: Vec<&str> = match &read.header {
        Some(Header::Names(names)) => names.iter().map(String::as_str).collect(),
        _ => written.trim_start_matches("#Fields:").split_whitespace().collect(),
    };
    let item = |name: &&str| {
        let known = [default, others].into_iter().flat_map(str::split_whitespace);
        item_of(name, known).map_or(format!("{}:any", name.replace('|', "_")), String::from)
    };
    let mut items: Vec<String> = names.iter().map(item).collect();
    if items.is_empty() {
        items = default.split_whitespace().map(String::from).collect();
    }
    if let Some(date) = items.windows(2).position(|pair| pair == ["date:date", "time"])
        && !names.contains(&"timestamp")
    {
        items[date + 1] += ":time_after_date";
    }
    let layout = Layout::new(&feed.name(), items.iter().map(String::as_str), separator).with_header(header, is_header);
    let layout = if feed == Format::W3c && separator == b' ' { layout.with_phrases() } else { layout };
    (!items.is_empty()).then(|| Arc::new(layout))
}

pub(super) fn splitter(feed: Format, head: &[u8], read: &ReadOptions) -> Option<Arc<dyn Splitter>> {
    if feed == Format::Syslog {
        Some(syslog::SYSLOG.clone())
    } else {
        layout(feed, head, read).map(|layout| layout as _)
    }
}

pub(super) fn recognise(head: &[u8], is_whole: bool) -> Option<Format> {
    let whole = if is_whole { head } else { &head[..memchr::memrchr2(b'\n', b'\r', head)?] };
    let mut lines: Vec<_> = sample_lines(whole).take(SAMPLE_LINES).collect();
    let names_an_edge = |line: &[u8]| memchr::memmem::find(line, b"x-edge-").is_some();
    if lines.iter().take(4).any(|line| is_w3c_header(line) && names_an_edge(line)) {
        return Some(Format::Cloudfront);
    }
    if lines.iter().take(4).any(|line| is_vpc_header(line)) {
        return Some(Format::VpcFlow);
    }
    let mut cells = Vec::new();
    // Exchange has such a header too, above CSV.
    let names_words = |line: &&[u8]| is_w3c_header(line) && !line.contains(&b',');
    let feed = if lines.iter().take_while(|line| line.starts_with(b"#")).any(names_words) {
        lines.retain(|line| !line.starts_with(b"#"));
        Format::W3c
    } else {
        lines.iter().find_map(|line| recognise_line(line, &mut cells))?.0
    };
    let splitter = splitter(feed, head, &ReadOptions::default())?;
    let fitting = lines.iter().filter(|line| fits(&*splitter, line, &mut cells)).count();
    (2 * fitting >= lines.len()).then_some(feed)
}

/// Leaves the line's cells in `cells`.
pub(super) fn recognise_line(line: &[u8], cells: &mut Vec<Cell>) -> Option<(Format, &'static dyn Splitter)> {
    // A log line inside a field of CSV or JSON is not a log.
    if line.iter().take_while(|&&byte| byte != b' ').any(|byte| b",;|\t\"{".contains(byte)) {
        return None;
    }
    let text = simdutf8::basic::from_utf8(line).ok()?;
    let fixed = (0..FIXED.len()).filter(|&index| text.contains(FIXED[index].1));
    let fixed = fixed.map(|index| (FIXED[index].0, &*LAYOUTS[index] as &dyn Splitter));
    let syslog = Syslog::is_telling(text).then(|| (Format::Syslog, &**syslog::SYSLOG as &dyn Splitter));
    let with_host = starts_with_host(line).then(|| (Format::Apache, &**WITH_HOST as &dyn Splitter));
    fixed.chain(with_host).chain(syslog).find(|(_, splitter)| fits(*splitter, line, cells))
}

fn fits(splitter: &dyn Splitter, line: &[u8], cells: &mut Vec<Cell>) -> bool {
    let is_plausible = |content: &Content, value: &[u8]| match content {
        Content::Typed(Type::BigInt | Type::Double) => fast_float2::parse::<f64, _>(value).is_ok(),
        Content::Typed(Type::Date) => value[0].is_ascii_digit(),
        Content::Typed(Type::Timestamp) => value.get(..19).and_then(times::date_and_time).is_some(),
        Content::Time(parse) => parse(value).is_some(),
        _ => true,
    };
    cells.clear();
    splitter.split(line, 0, cells).is_ok()
        && (splitter.fields().iter().zip(cells))
            .all(|((_, content), cell)| cell.len() == 0 || is_plausible(content, cell.bytes(line)))
}
