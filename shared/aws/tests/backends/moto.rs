//! A moto server on loopback, shared by the tests that run at the same time and stopped by the last.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use aws_config::SdkConfig;

static RUNNING: Mutex<Weak<Moto>> = Mutex::new(Weak::new());

pub struct Moto {
    process: Child,
    port: u16,
}

impl Moto {
    pub fn shared() -> Arc<Self> {
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let moto = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&moto);
        moto
    }

    fn start() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let program = root.join(".venv/bin/moto_server");
        if !program.exists() {
            let installed = Command::new("make").arg("venv").current_dir(&root).status().unwrap();
            assert!(installed.success(), "these tests need moto, and `make venv` could not install it");
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(program);
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        let moto = Self { process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port };
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(Instant::now() < deadline, "moto didn't start");
            std::thread::sleep(Duration::from_millis(50));
        }
        moto
    }

    pub fn config(&self) -> SdkConfig {
        crate::loopback_config(self.port)
    }

    /// The URL of a new, empty bucket.
    pub fn bucket(&self) -> String {
        let name = unique_name();
        let request = aws_sdk_s3::Client::new(&self.config()).create_bucket().bucket(&name);
        tokio::runtime::Runtime::new().unwrap().block_on(request.send()).unwrap();
        format!("s3://{name}/")
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

pub fn unique_name() -> String {
    format!("test{}", fastrand::u64(..))
}
