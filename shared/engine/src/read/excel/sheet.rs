//! One sheet as CSV, with a line for each row. Only numbers are bare.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::{ControlFlow, Range};

use calamine::{DataRef, ExcelDateTime};
use chrono::{Datelike, NaiveTime};

use super::{GUARD, Workbook};
use crate::options::Limits;
use crate::quoting::write_quoted;
use crate::read::compression::check_expansion;
use crate::read::contents::Spool;
use crate::read::input::{Stream, carried, produced};
use crate::{Error, Result};

const MOST_ROWS: u32 = 1 << 24;
const MOST_COLUMNS: u32 = 1 << 14;

/// A row from its first value to its last. It can't be padded until the sheet's width is known.
#[derive(Default)]
struct Row {
    number: u32,
    columns: Range<u32>,
    text: Vec<u8>,
}

pub(super) fn as_csv(book: &mut Workbook, name: &str, stored_size: u64, limits: &Limits) -> Result<Stream> {
    let (mut row, mut left, mut right, mut bytes) = (Row::default(), MOST_COLUMNS, 0u32, 0u64);
    let spool = Spool::written(|file| {
        let mut add = |(number, column): (u32, u32), value: &DataRef| {
            if (number, column) < (row.number, row.columns.end) || number >= MOST_ROWS || column >= MOST_COLUMNS {
                return Err(GUARD.damaged());
            }
            if number > row.number || row.text.is_empty() {
                bytes += row.text.len() as u64 + u64::from(right.saturating_sub(left));
                check_expansion(stored_size, bytes, limits)?;
                row.save(file).map_err(Error::Source)?;
                (row.number, row.columns) = (number, column..column + 1);
            }
            row.text.extend(std::iter::repeat_n(b',', (column + 1 - row.columns.end) as usize));
            (row.columns.end, left, right) = (column + 1, left.min(column), right.max(column + 1));
            if (right - left) as usize > limits.columns {
                let problem = format!("its values span over {} columns by row {}", limits.columns, number + 1);
                return Err(Error::BadObject(format!("{problem}; clear any far-off cell, or raise `limits.columns`")));
            }
            spell(value, &mut row.text).map_err(|_| GUARD.damaged())
        };
        let stop = book.cells(name, |position, value| {
            add(position, value).err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        })?;
        stop.break_value().map_or_else(|| row.save(file).map_err(Error::Source), Err)
    })?;
    let (mut rows, mut next_line) = (BufReader::with_capacity(64 << 10, spool), 0);
    let mut pad = move |out: &mut Vec<u8>| {
        if rows.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut header = [0u32; 4];
        rows.read_exact(bytemuck::cast_slice_mut(&mut header))?;
        let [number, start, end, length] = header;
        out.extend(std::iter::repeat_n(b'\n', (number - std::mem::replace(&mut next_line, number + 1)) as usize));
        out.extend(std::iter::repeat_n(b',', (start - left) as usize));
        rows.by_ref().take(length.into()).read_to_end(out)?;
        out.extend(std::iter::repeat_n(b',', (right - end) as usize).chain([b'\n']));
        Ok(true)
    };
    Ok(produced(move |out| pad(out).map_err(carried)))
}

impl Row {
    fn save(&mut self, file: &mut impl Write) -> io::Result<()> {
        if !self.text.is_empty() {
            let header = [self.number, self.columns.start, self.columns.end, self.text.len() as u32];
            file.write_all(bytemuck::cast_slice(&header))?;
            file.write_all(&self.text)?;
        }
        self.text.clear();
        Ok(())
    }
}

fn spell(value: &DataRef, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        DataRef::Int(whole) => out.write_all(itoa::Buffer::new().format(*whole).as_bytes()),
        DataRef::Float(number) if number.abs() < 1e15 && *number as i64 as f64 == *number => {
            spell(&DataRef::Int(*number as i64), out)
        }
        DataRef::Float(number) if number.is_finite() => {
            let mut buffer = zmij::Buffer::new();
            let text = buffer.format(*number);
            out.write_all(text.strip_suffix(".0").unwrap_or(text).as_bytes())
        }
        DataRef::Float(number) => write!(out, "\"{number}\""),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quote(text, out),
        DataRef::SharedString(text) => quote(text, out),
        DataRef::Bool(truth) => write!(out, "\"{truth}\""),
        DataRef::DateTime(time) => spell_time(time, out),
        DataRef::Error(error) => write!(out, "\"{error}\""),
        DataRef::Empty => Ok(()),
    }
}

fn quote(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    write_quoted(text.as_bytes(), out);
    Ok(())
}

/// A workbook counts days, so a time with no date is less than one.
fn spell_time(time: &ExcelDateTime, out: &mut Vec<u8>) -> io::Result<()> {
    const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
    let days = time.as_f64();
    if time.is_duration() || (0.0..1.0).contains(&days) {
        let (sign, millis) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400_000.0).round() as u64);
        let fraction = if millis % 1000 == 0 { String::new() } else { format!(".{:03}", millis % 1000) };
        let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        return write!(out, "\"{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}\"");
    }
    match (0.0..DAYS_TO_YEAR_10000).contains(&days).then(|| time.as_datetime()).flatten() {
        Some(instant) if instant.time() == NaiveTime::MIN && instant.year() < 10_000 => {
            // `write!` would take several times as long.
            let pair = |number: u32| [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8];
            let year = instant.year() as u32;
            let [[a, b], [c, d], [e, f], [g, h]] = [year / 100, year, instant.month(), instant.day()].map(pair);
            out.write_all(&[b'"', a, b, c, d, b'-', e, f, b'-', g, h, b'"'])
        }
        Some(instant) => write!(out, "\"{instant}\""),
        None => spell(&DataRef::Float(days), out),
    }
}
