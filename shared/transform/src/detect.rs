//! Finds personal details in free text, by their form alone.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use inlay_lake::job::steps::PersonalDetail;
use regex::Regex;

use crate::failure::{Failure, Result};

const EMAIL: &str = r"[\p{L}\p{N}._%+'-]+@[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)+";
/// With a country code, or ten digits grouped as in North America, or with a trunk zero and a gap; then any extension.
const PHONE: &str = r"(?xi)
    \+[0-9](?:[\ .()-]{0,2}[0-9]){6,14} (?:,?\ ?(?:x|ext\.?|extension)\ ?[0-9]+)?
    | (?:
        (?:\b1[\ .-]?)? (?:\([0-9]{3}\)[\ .-]?|\b[0-9]{3}[\ .-]) [0-9]{3}[\ .-][0-9]{4}
        | \b[2-9][0-9]{2}[2-9][0-9]{6}
        | \b0[0-9]{1,4}\ [0-9]{3,4}\ ?[0-9]{3,4}
    ) (?:,?\ ?(?:x|ext\.?|extension)\ ?[0-9]+|\b)";
const DIGIT_GROUPS: &str = r"[0-9](?:[ -]?[0-9]){12,}";
const SSN: &str = r"\b[0-9]{3}[ -][0-9]{2}[ -][0-9]{4}\b";
const IP: &str =
    r"(?i)(?:[0-9a-f]{0,4}:){2,7}(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9a-f]{1,4}|:)?|\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}\b";

pub struct Detector {
    candidates: Regex,
    /// The parts of a candidate that are the real thing.
    confirm: fn(&str) -> Vec<Range<usize>>,
}

impl Detector {
    pub fn of(detail: PersonalDetail) -> Result<Self> {
        match detail {
            PersonalDetail::Email => Self::matching(EMAIL),
            PersonalDetail::Phone => Self::matching(PHONE),
            PersonalDetail::Ssn => Self::matching(SSN),
            PersonalDetail::Card => Ok(Self { confirm: cards, ..Self::matching(DIGIT_GROUPS)? }),
            PersonalDetail::Ip => Ok(Self { confirm: address, ..Self::matching(IP)? }),
        }
    }

    pub fn matching(pattern: &str) -> Result<Self> {
        let candidates =
            Regex::new(pattern).map_err(|error| Failure::new(format!("`{pattern}` is not a pattern: {error}")))?;
        Ok(Self { candidates, confirm: whole })
    }

    pub fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.candidates.find_iter(text).flat_map(|candidate| {
            let parts = (self.confirm)(candidate.as_str()).into_iter();
            parts.map(move |part| candidate.start() + part.start..candidate.start() + part.end)
        })
    }
}

fn whole(candidate: &str) -> Vec<Range<usize>> {
    (!candidate.is_empty()).then_some(0..candidate.len()).into_iter().collect()
}

/// A label's colon, as in `ip:2001:db8::1`, is caught with the address.
fn address(candidate: &str) -> Vec<Range<usize>> {
    let is_address =
        |text: &str| text.parse::<Ipv4Addr>().is_ok() || (text.len() > 2 && text.parse::<Ipv6Addr>().is_ok());
    let starts = [0].into_iter().chain(candidate.match_indices(':').map(|(at, _)| at + 1));
    let parts = starts.flat_map(|start| [candidate.len(), candidate.trim_end_matches(':').len()].map(|end| start..end));
    parts.filter(|part| candidate.get(part.clone()).is_some_and(is_address)).take(1).collect()
}

/// Each run of whole groups that has 13 to 19 digits and passes Luhn's check, for other numbers may stand beside it.
fn cards(groups: &str) -> Vec<Range<usize>> {
    let gaps: Vec<usize> = groups.match_indices([' ', '-']).map(|(at, _)| at).chain([groups.len()]).collect();
    let starts = [0].into_iter().chain(gaps.iter().map(|gap| gap + 1));
    let runs = starts.enumerate().flat_map(|(group, start)| gaps[group..].iter().take(19).map(move |&end| start..end));
    runs.filter(|run| is_card(&groups[run.clone()])).collect()
}

fn is_card(text: &str) -> bool {
    let digits = text.bytes().rev().filter(u8::is_ascii_digit).map(|digit| u32::from(digit - b'0'));
    let weigh = |(place, digit): (usize, u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    (13..=19).contains(&digits.clone().take(20).count()) && digits.enumerate().map(weigh).sum::<u32>() % 10 == 0
}
