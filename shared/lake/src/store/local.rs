//! A folder that behaves as a bucket does. Objects appear whole, by a rename, and are synced before they do.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{Condition, Lease, Object, Store, Upload};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, Default)]
pub struct LocalStore;

fn version_of(metadata: &Metadata) -> String {
    format!("{}-{}.{:09}", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

fn object_of(url: &str, metadata: &Metadata) -> Object {
    let modified = DateTime::from_timestamp(metadata.mtime(), metadata.mtime_nsec() as u32).unwrap_or_default();
    Object { url: url.to_owned(), version: version_of(metadata), size: metadata.len(), modified }
}

fn at<T>(url: &str, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error::from_io(&error, url))
}

fn if_present<T>(url: &str, outcome: io::Result<T>) -> Result<Option<T>> {
    match at(url, outcome) {
        Err(Error::NotFound(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn folder_of(url: &str) -> &Path {
    Path::new(url).parent().unwrap_or(Path::new("/"))
}

/// Makes something in a folder, which may not exist yet and which a delete elsewhere may remove while it is empty.
fn in_folder<T>(url: &str, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..8 {
        match make() {
            Err(error) if error.kind() == ErrorKind::NotFound => match fs::create_dir_all(folder_of(url)) {
                Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {
                    return Err(error);
                }
                _ => {}
            },
            outcome => return outcome,
        }
    }
    make()
}

/// Orders the conditional writes and the deletes in one folder, across processes.
fn lock_folder(url: &str) -> io::Result<File> {
    let folder = File::open(folder_of(url))?;
    folder.lock()?;
    Ok(folder)
}

impl LocalStore {
    /// A temporary file as an object.
    pub fn temporary(file: &NamedTempFile) -> Result<Object> {
        let url = file.path().to_string_lossy();
        Ok(object_of(&url, &at(&url, file.as_file().metadata())?))
    }
}

impl Store for LocalStore {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        Ok(if_present(url, fs::metadata(url))?.filter(Metadata::is_file).map(|metadata| object_of(url, &metadata)))
    }

    fn get(&self, url: &str) -> Result<Option<(Bytes, String)>> {
        let read = |mut file: File| {
            let mut contents = Vec::new();
            file.read_to_end(&mut contents)?;
            Ok((contents.into(), version_of(&file.metadata()?)))
        };
        if_present(url, File::open(url).and_then(read))
    }

    fn read(&self, object: &Object, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let mut file = at(&object.url, File::open(&object.url))?;
        at(&object.url, file.seek(SeekFrom::Start(range.start)))?;
        let pinned = Pinned { file: file.take(range.end - range.start), object: object.clone() };
        at(&object.url, pinned.check())?;
        Ok(Box::new(pinned))
    }

    fn put(&self, url: &str, contents: Bytes, condition: Condition) -> Result<String> {
        let mut upload = at(url, LocalUpload::start(url, condition))?;
        at(url, upload.write_all(&contents).and_then(|()| upload.publish()))
    }

    fn upload(&self, url: &str, condition: Condition) -> Result<Box<dyn Upload>> {
        Ok(Box::new(at(url, LocalUpload::start(url, condition))?))
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        at(from, fs::metadata(from))?;
        at(to, in_folder(to, || fs::hard_link(from, to)).and_then(|()| File::open(folder_of(to))?.sync_all()))
    }

    fn delete(&self, urls: &[String]) -> Result<()> {
        for url in urls {
            if_present(url, lock_folder(url).and_then(|_lock| fs::remove_file(url)))?;
        }
        // A bucket has no empty folders, and staging would leave one for each batch.
        let mut folders: Vec<_> = urls.iter().map(|url| folder_of(url)).collect();
        folders.dedup();
        for mut folder in folders {
            let is_partition =
                |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
            while fs::remove_dir(folder).is_ok()
                && is_partition(folder)
                && let Some(parent) = folder.parent()
            {
                folder = parent;
            }
        }
        Ok(())
    }

    fn list<'a>(&'a self, prefix: &str) -> Box<dyn Iterator<Item = Result<Object>> + 'a> {
        let prefix = prefix.to_owned();
        let root = prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
        let walk = WalkDir::new(&root).min_depth(1).follow_links(true).into_iter();
        let entries =
            walk.filter_entry(move |entry| entry.path().as_os_str().as_encoded_bytes().starts_with(prefix.as_bytes()));
        let describe = move |entry: walkdir::Result<walkdir::DirEntry>| {
            let found = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())));
            let Some((metadata, path)) = if_present(&root, found.map_err(io::Error::from))? else { return Ok(None) };
            let url = path.to_str().ok_or_else(|| {
                Error::Permanent(format!("{} has a name that isn't UTF-8; rename it", path.display()))
            })?;
            Ok(metadata.is_file().then(|| object_of(url, &metadata)))
        };
        Box::new(entries.map(describe).filter_map(Result::transpose))
    }

    /// The lock ends with the process, however that ends.
    fn lease(&self, url: &str) -> Result<Lease> {
        let file = at(url, in_folder(url, || File::create(url)))?;
        at(url, file.lock())?;
        Ok(Box::new(file))
    }

    fn is_leased(&self, url: &str, _since: DateTime<Utc>) -> Result<bool> {
        Ok(if_present(url, File::open(url))?.is_some_and(|file| file.try_lock_shared().is_err()))
    }

    /// Syncs that wait together share one write of the journal.
    fn concurrency(&self) -> usize {
        8
    }
}

/// A file can change in place while it is read, so its version is checked again at the end.
struct Pinned {
    file: io::Take<File>,
    object: Object,
}

impl Pinned {
    fn check(&self) -> io::Result<()> {
        if version_of(&self.file.get_ref().metadata()?) == self.object.version {
            return Ok(());
        }
        Err(Error::Conflict(format!("{} changed while it was being read", self.object.url)).into())
    }
}

impl Read for Pinned {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        if length < buffer.len() {
            self.check()?;
        }
        Ok(length)
    }
}

struct LocalUpload {
    /// Hidden, so that no query engine reads it.
    temporary: NamedTempFile,
    url: String,
    condition: Condition,
}

impl LocalUpload {
    fn start(url: &str, condition: Condition) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".inlay-").suffix(".tmp").permissions(fs::Permissions::from_mode(0o666));
        Ok(Self { temporary: in_folder(url, || builder.tempfile_in(folder_of(url)))?, url: url.to_owned(), condition })
    }

    fn publish(self) -> io::Result<String> {
        let file = self.temporary.as_file();
        // The kernel's own stamps are too coarse to tell two quick writes apart.
        file.set_modified(SystemTime::now())?;
        file.sync_data()?;
        let folder = lock_folder(&self.url)?;
        let old = fs::metadata(&self.url).ok();
        let holds = match &self.condition {
            Condition::Always => true,
            Condition::Absent => old.is_none(),
            Condition::Version(version) => old.as_ref().is_some_and(|old| version_of(old) == *version),
        };
        if !holds {
            return Err(Error::Conflict(format!("{} was written by somebody else", self.url)).into());
        }
        // On a file system with coarse times, a version must still never come back.
        if let Some(old) = old.map(|old| old.modified()).transpose()?
            && file.metadata()?.modified()? <= old
        {
            file.set_modified(old + Duration::from_secs(2))?;
        }
        let version = version_of(&file.metadata()?);
        self.temporary.persist(&self.url)?;
        folder.unlock()?;
        folder.sync_all()?;
        Ok(version)
    }
}

impl Write for LocalUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for LocalUpload {
    fn finish(self: Box<Self>) -> Result<()> {
        let url = self.url.clone();
        at(&url, self.publish().map(drop))
    }
}
