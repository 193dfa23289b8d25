//! The jobs file, or the rule that stands in for one.

use std::sync::Arc;

use indexmap::IndexMap;
use inlay_engine::schema::{clean_name, did_you_mean};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::databases::without_passwords;
use super::pattern::is_ignored;
use super::steps::ShortOr;
use super::{
    Crawler, CrawlerSpec, Job, JobSpec, Pattern, Sources, chain, resolve_file, resolve_folder, resolve_source, steps,
    table_name,
};
use crate::store::Store;
use crate::{Error, Lake, Result};

/// Inlay's jobs file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JobsFile {
    /// The folder or `s3://` prefix that holds the tables. Relative paths start at this file.
    lake: String,
    /// The Glue database. Without one, the catalog is embedded in the lake.
    #[serde(default)]
    database: Option<String>,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, JobSpec>", skip_serializing_if = "IndexMap::is_empty")]
    jobs: IndexMap<String, Spanned<JobSpec>>,
    /// Crawlers, which catalog files where they lie.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, CrawlerSpec>", skip_serializing_if = "IndexMap::is_empty")]
    crawlers: IndexMap<String, Spanned<CrawlerSpec>>,
}

/// A second reading of the file, for where its steps are.
#[derive(Deserialize)]
struct Outline {
    jobs: IndexMap<String, JobOutline>,
}

#[derive(Deserialize)]
struct JobOutline {
    #[serde(default)]
    steps: Vec<Spanned<IgnoredAny>>,
}

#[derive(Debug, Clone)]
pub struct Jobs {
    /// Ends with `/`.
    pub lake: String,
    pub database: Option<String>,
    pub crawlers: Vec<Crawler>,
    jobs: Vec<Arc<Job>>,
    /// Without a jobs file, each folder under this key prefix is a job.
    folder_prefix: Option<String>,
}

impl Jobs {
    pub fn load(store: &dyn Store, url_or_path: &str) -> Result<Self> {
        let (base, url) = resolve_file(url_or_path)?;
        let (bytes, _) =
            store.get(&url)?.ok_or_else(|| Error::Usage(format!("there is no jobs file at {url_or_path}")))?;
        let text = std::str::from_utf8(&bytes).map_err(|_| Error::Usage(format!("{url_or_path} must be UTF-8")))?;
        Self::parse(text, &base).map_err(|error| Error::Usage(format!("{url_or_path}: {error}")))
    }

    /// Relative paths start at the folder `base`.
    pub fn parse(text: &str, base: &str) -> Result<Self> {
        let file: JobsFile = parse_yaml(text).map_err(Error::Usage)?;
        let lake = resolve_folder(base, &file.lake)?;
        let outlines = serde_saphyr::from_str::<Outline>(text).map(|outline| outline.jobs).unwrap_or_default();
        let prepare = |(name, spec): (String, Spanned<JobSpec>)| {
            let line = spec.referenced.line();
            let steps = outlines.get(&name).into_iter().flat_map(|outline| &outline.steps);
            let job = prepare_job(&name, spec.value, base, &lake, file.database.as_deref()).map(|mut job| {
                job.step_lines = steps.map(|step| step.referenced.line()).collect();
                job
            });
            job.map_err(|error| Error::Usage(format!("job `{name}`, from line {line}: {error}")))
        };
        let jobs = chain::link(file.jobs.into_iter().map(prepare).collect::<Result<_>>()?, &lake)?;
        let crawler = |(name, spec): (String, Spanned<CrawlerSpec>)| {
            let line = spec.referenced.line();
            Crawler::new(&name, spec.value, base)
                .map_err(|error| Error::Usage(format!("crawler `{name}`, from line {line}: {error}")))
        };
        let crawlers = file.crawlers.into_iter().map(crawler).collect::<Result<_>>()?;
        Ok(Self { lake, database: file.database, crawlers, jobs, folder_prefix: None })
    }

    /// The first folder under `prefix`, in any bucket, names the table.
    pub fn by_folder(lake: &str, database: Option<String>, prefix: &str) -> Result<Self> {
        let prefix = prefix.trim_matches('/');
        let folder_prefix = Some(if prefix.is_empty() { String::new() } else { format!("{prefix}/") });
        Ok(Self { lake: resolve_folder("", lake)?, database, crawlers: Vec::new(), jobs: Vec::new(), folder_prefix })
    }

    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(JobsFile).into()
    }

    /// Looks up where the jobs' source tables lie. Until then, no object matches those sources.
    pub fn locate_tables(&mut self, lake: &Lake) -> Result<()> {
        self.jobs.iter_mut().try_for_each(|job| lake.locate_tables(job).map(|located| *job = Arc::new(located)))
    }

    /// Each after those whose tables it reads.
    pub fn all(&self) -> &[Arc<Job>] {
        &self.jobs
    }

    pub fn named(&self, name: &str) -> Result<Arc<Job>> {
        self.jobs.iter().find(|job| job.name == name).cloned().ok_or_else(|| {
            let hint = did_you_mean(name, self.jobs.iter().map(|job| job.name.as_str()));
            Error::Usage(format!("there is no job `{name}`{hint}"))
        })
    }

    pub fn crawler(&self, name: &str) -> Result<&Crawler> {
        self.crawlers.iter().find(|crawler| crawler.name == name).ok_or_else(|| {
            let names: Vec<_> = self.crawlers.iter().map(|crawler| &*crawler.name).collect();
            Error::Usage(format!("there is no crawler `{name}` among [{}]", names.join(", ")))
        })
    }

    /// The jobs that read a stream. Without a jobs file, its name is the table's.
    pub fn reading(&self, stream: &str) -> Result<Vec<Arc<Job>>> {
        match super::streams::stream_name(stream).filter(|_| self.folder_prefix.is_some()) {
            Some(name) => Ok(vec![Arc::new(Job::new(
                name,
                JobSpec { from: Sources::files(stream.into()), ..JobSpec::default() },
            )?)]),
            None => Ok(self.jobs.iter().filter(|job| job.streams().any(|own| own == stream)).cloned().collect()),
        }
    }

    /// The jobs that an uploaded or deleted object belongs to.
    pub fn matching(&self, url: &str) -> Result<Vec<Arc<Job>>> {
        let Some(prefix) = &self.folder_prefix else {
            return Ok(self.jobs.iter().filter(|job| !job.has_streams() && job.matches(url)).cloned().collect());
        };
        let key = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')?.1.strip_prefix(prefix));
        let Some((key, (folder, _))) =
            key.filter(|key| !is_ignored(key)).and_then(|key| Some((key, key.split_once('/')?)))
        else {
            return Ok(Vec::new());
        };
        let root = &url[..url.len() - key.len()];
        let from = format!("{root}{folder}/");
        let spec = JobSpec {
            from: Sources::files(Pattern::escape(&from)),
            table: Some(clean_name(folder)),
            ..JobSpec::default()
        };
        let job = Job::new(&from, spec)?;
        if self.lake.starts_with(root) || chain::follows(&job, &job, &self.lake) {
            return Err(Error::Usage(format!(
                "the lake {} lies under {root}, so its output would trigger the function again, in a loop; \
                 set INLAY_PREFIX to a folder beside the lake",
                self.lake
            )));
        }
        Ok(vec![Arc::new(job)])
    }
}

/// A jobs file, or any part of one.
pub fn parse_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| with_suggestion(without_passwords(&error.to_string())))
}

fn prepare_job(name: &str, mut spec: JobSpec, base: &str, lake: &str, database: Option<&str>) -> Result<Job> {
    spec.prepare_databases().map_err(Error::Usage)?;
    for source in spec.from.0.iter_mut().filter(|source| source.stream().is_none()) {
        match source {
            _ if spec.extract.is_some() => {}
            ShortOr::Short(files) => *files = resolve_source(base, files)?,
            ShortOr::Long(source) if source.location.is_some() || !source.keys.is_empty() => {
                return Err(Error::Usage("a source table takes only `table`, `database` and `where`".into()));
            }
            ShortOr::Long(source) => {
                source.database.take_if(|own| database.is_some_and(|database| database.eq_ignore_ascii_case(own)));
                // A table that Inlay didn't make may have a name that it would never give.
                source.table = table_name(&source.table).map(|_| source.table.to_lowercase())?;
            }
        }
    }
    steps::resolve_paths(&mut spec.steps, &|source| resolve_source(base, source))?;
    let job = Job::new(name, spec)?;
    if chain::follows(&job, &job, lake) {
        return Err(Error::Usage(format!(
            "its output under {lake} matches its own `from`, so it would trigger itself again, in a loop; move the lake, or `exclude` it"
        )));
    }
    Ok(job)
}

/// Adds the nearest valid word to serde's "unknown field `x`, expected one of a, b".
fn with_suggestion(message: String) -> String {
    let suggest = || {
        let (word, rest) = message.split_once("unknown ")?.1.split_once('`')?.1.split_once('`')?;
        let listed = rest.split_once("expected ")?.1;
        let listed = listed.split(" at line ").next()?.trim_start_matches("one of");
        Some(did_you_mean(word, listed.split([',', '`', ' ', '\n']).filter(|word| !word.is_empty() && *word != "or")))
    };
    format!("{message}{}", suggest().unwrap_or_default())
}
