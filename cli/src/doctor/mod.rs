//! `inlay doctor`: finds what would keep a deployment from loading, or would lose its data, and says how to mend it.

mod access;
mod buckets;
mod deployment;
mod setup;

use clap::Args;
use inlay_lake::{Error, Result};
use serde::Serialize;

use self::setup::Setup;
use crate::Status;
use crate::arguments::Common;
use crate::connect::is_jobs_file;
use crate::output::{counted, print, print_json, say};
use crate::stack::Stack;

#[derive(Args)]
#[command(after_help = "Exit status: 0 no problem was found; 1 some were; 2 wrong usage or a bad jobs file.")]
pub struct Arguments {
    /// The jobs file [default: what the stack was deployed with]
    jobs: Option<String>,
    /// The stack that `make deploy` made
    #[arg(long, value_name = "NAME", default_value = "inlay")]
    stack: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mend: Option<String>,
}

#[derive(Default)]
struct Findings {
    all: Vec<Finding>,
    current: &'static str,
}

impl Findings {
    /// `work` notes what is wrong, and returns what to say if nothing is.
    fn check(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Result<String>) {
        self.current = name;
        let before = self.all.len();
        match work(self) {
            Ok(message) if self.all.len() == before => self.note(Level::Ok, message, None),
            Ok(_) => {}
            Err(error) => self.note(Level::Problem, format!("not checked: {error}"), None),
        }
    }

    fn problem(&mut self, message: impl ToString, mend: impl ToString) {
        self.note(Level::Problem, message.to_string(), Some(mend.to_string()));
    }

    fn warning(&mut self, message: impl ToString, mend: impl ToString) {
        self.note(Level::Warning, message.to_string(), Some(mend.to_string()));
    }

    fn note(&mut self, level: Level, message: String, mend: Option<String>) {
        self.all.push(Finding { check: self.current, level, message, mend });
    }
}

pub fn doctor(arguments: &Arguments, common: &Common) -> Result<Status> {
    let (mut findings, name) = (Findings::default(), &arguments.stack);
    if let Some(place) = arguments.jobs.as_deref().filter(|place| !is_jobs_file(place)) {
        return Err(Error::Usage(format!("{place} is no jobs file; give one, or none to check the stack's own")));
    }
    let stated = arguments.jobs.as_deref().map(|file| Setup::of_file(file, common)).transpose()?;
    let (mut stack, mut deployed) = (None, None);
    if stated.as_ref().is_none_or(Setup::is_on_s3) {
        let found = Stack::find(name);
        if stated.is_none() && found.as_ref().map_err(Error::clone)?.is_none() {
            return Err(Error::Usage(format!(
                "there is no stack `{name}` in this region; give --stack, or a jobs file"
            )));
        }
        findings.check("stack", |findings| {
            stack = found?;
            deployment::health(findings, name, stack.as_ref());
            deployed = stack.as_ref().map(|stack| Setup::of_stack(stack, common)).transpose()?;
            stated.iter().zip(&deployed).for_each(|(stated, deployed)| deployment::agrees(findings, stated, deployed));
            Ok(format!("`{name}` is deployed{}", if stated.is_some() { " with these jobs" } else { "" }))
        });
    }
    if let Some(setup) = stated.as_ref().or(deployed.as_ref()) {
        let stack = stack.as_ref();
        if setup.is_on_s3() {
            findings.check("events", |findings| buckets::events(findings, setup, stack.is_some(), deployed.as_ref()));
        }
        findings.check("permissions", |findings| access::own(findings, setup));
        if let Some((stack, deployed)) = stack.zip(deployed.as_ref()) {
            findings.check("roles", |findings| deployment::roles(findings, setup, deployed, stack));
        }
        findings.check("database", |findings| access::database(findings, setup));
        findings.check("loops", |findings| buckets::loops(findings, setup));
        if setup.is_on_s3() {
            findings.check("expiry", |findings| buckets::expiry(findings, setup));
        }
    }
    Ok(conclude(&findings.all, common))
}

fn conclude(findings: &[Finding], common: &Common) -> Status {
    let count = |level| findings.iter().filter(|finding| finding.level == level).count() as u64;
    if common.json {
        print_json(&serde_json::json!({"problems": count(Level::Problem), "findings": findings}));
    } else {
        for Finding { check, level, message, mend } in findings {
            let level = ["ok", "warning", "PROBLEM"][*level as usize];
            say(&format!("{level:8} {check:12} {message}"));
            mend.iter().for_each(|mend| say(&format!("{:21} To mend: {mend}", "")));
        }
        print(&format!(
            "\n{}, {}",
            counted(count(Level::Problem), "problem"),
            counted(count(Level::Warning), "warning")
        ));
    }
    if count(Level::Problem) > 0 { Status::Failed } else { Status::Done }
}
