//! Converts one file with the engine alone, for profiling without building AWS or SQL.
//!
//! `cargo run --release -p inlay-engine --example tune -- SOURCE FOLDER [THREADS] [PARTITION_BY]`

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use inlay_engine::convert::{CHUNK_SIZE, Host, Plan, Source, TableSetup, convert};
use inlay_engine::partition::PartitionKey;
use inlay_engine::write::{Sink, Staging};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Folder {
    source: String,
    folder: String,
    keys: Vec<PartitionKey>,
    files: Cell<usize>,
}

impl Staging for Folder {
    fn create(&self) -> io::Result<(String, Box<dyn Sink>)> {
        let name = format!("{}/{}.parquet", self.folder, self.files.replace(self.files.get() + 1));
        Ok((name.clone(), Box::new(File::create(name)?)))
    }

    fn fetch(&self, name: &str) -> io::Result<File> {
        File::open(name)
    }
}

impl Host for Folder {
    fn open(&self, _: usize) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(&self.source)?))
    }

    fn table(&self, _: &str) -> io::Result<TableSetup> {
        Ok(TableSetup { keys: self.keys.clone(), ..TableSetup::default() })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |index| std::env::args().nth(index);
    let (source, folder) = argument(1).zip(argument(2)).ok_or("give a source and a folder")?;
    let keys = PartitionKey::parse_list(&argument(4).unwrap_or_default())?;
    let plan = Plan {
        batch: "tune".into(),
        table: "tune".into(),
        rules: Arc::default(),
        learned: Default::default(),
        transform: None,
        threads: argument(3).map_or(Ok(1), |threads| threads.parse())?,
        memory: 256 << 20,
        chunk_size: CHUNK_SIZE,
    };
    let size = std::fs::metadata(&source)?.len();
    let (version, modified, constants) = Default::default();
    let sources = [Source { url: source.as_str().into(), version, size, modified, constants }];
    std::fs::create_dir_all(&folder)?;
    let started = Instant::now();
    let converted = convert(&sources, &plan, &Folder { source, folder, keys, files: Cell::new(0) })?;
    let seconds = started.elapsed().as_secs_f64();
    let written: u64 = converted.tables.values().flat_map(|table| &table.files).map(|file| file.size).sum();
    for object in converted.objects {
        println!("{seconds:.3} s, {} rows, {size} bytes in, {written} bytes out", object?.rows_in);
    }
    Ok(())
}
