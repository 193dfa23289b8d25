//! An HTTP server on loopback that answers by a script, and remembers what it was asked.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_config::SdkConfig;
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<String> = head.collect();
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(String::from);
        let (method, target) = (words.next().unwrap(), words.next().unwrap());
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut request = Self { method, target, headers, body: Vec::new() };
        reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body)?;
        Ok(request)
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    sent: usize,
    stalls: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self { status, headers: String::new(), sent: body.len(), body, stalls: false }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Closes the connection after this much of the body.
    pub fn cut_after(self, sent: usize) -> Self {
        Self { sent, ..self }
    }

    /// Sends this much of the body, then nothing until the client hangs up.
    pub fn stall_after(self, sent: usize) -> Self {
        Self { sent, stalls: true, ..self }
    }

    fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self { status, headers, body, .. } = self;
        write!(stream, "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
        stream.write_all(&body[..self.sent])?;
        if self.stalls {
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(())
    }
}

pub struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// The script gets each request with the count of those before it.
    pub fn start(script: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let shared = Arc::new((script, server.requests.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let (script, requests) = &*shared;
                    let request = Request::read(&stream)?;
                    let mut requests = requests.lock().unwrap();
                    let earlier = requests.len();
                    requests.push(request.clone());
                    drop(requests);
                    script(&request, earlier).write(&stream)
                });
            }
        });
        server
    }

    /// Gives these replies in order, and the last one from then on.
    pub fn replying<const N: usize>(replies: [Reply; N]) -> Self {
        Self::start(move |_, earlier| replies[earlier.min(N - 1)].clone())
    }

    pub fn config(&self) -> SdkConfig {
        crate::loopback_config(self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Waits for `count` requests, then checks that no more follow soon.
    pub fn expect_requests(&self, count: usize) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while self.requests.lock().unwrap().len() < count && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(self.requests.lock().unwrap().len(), count);
    }
}
