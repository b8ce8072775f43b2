//! Fetching a model, from a stand-in for the hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use crate::support::*;

const WEIGHTS: &str = "model.safetensors";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// Sends the first half of the weights, and then nothing more.
    Breaks,
    Garbles,
}

struct Hub {
    address: String,
    fault: Arc<Mutex<Fault>>,
    /// Where each download of the weights started.
    starts: Arc<Mutex<Vec<usize>>>,
}

fn hub(fault: Fault) -> Hub {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hub = Hub {
        address: format!("http://{}", listener.local_addr().unwrap()),
        fault: Arc::new(fault.into()),
        starts: Arc::default(),
    };
    let (fault, starts, files) = (Arc::clone(&hub.fault), Arc::clone(&hub.starts), tiny_model::files());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (method, path) = head[0].trim_end_matches(" HTTP/1.1").split_once(' ').unwrap();
            let name = path
                .strip_prefix("/team/tiny/resolve/")
                .and_then(|rest| rest.split_once('/'))
                .map(|(_, name)| name)
                .or(path.strip_prefix("/cdn/"));
            let Some((name, bytes)) = name.and_then(|name| files.get_key_value(name)) else {
                let _ = write!(stream, "HTTP/1.1 404 No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
                continue;
            };
            let common = format!("connection: close\r\nx-repo-commit: {}", "c".repeat(40));
            // As on the real hub, a large file is elsewhere, and has another kind of hash.
            if *name == WEIGHTS && !path.starts_with("/cdn/") {
                let hash = hex::encode(digest(&SHA256, bytes));
                let _ = write!(
                    stream,
                    "HTTP/1.1 302 Found\r\n{common}\r\nx-linked-etag: \"{hash}\"\r\nlocation: /cdn/{name}\r\ncontent-length: 0\r\n\r\n"
                );
                continue;
            }
            let hash = hex::encode(digest(
                &SHA1_FOR_LEGACY_USE_ONLY,
                &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
            ));
            let start = head
                .iter()
                .find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok())
                .unwrap_or(0);
            let (status, mut body) = (if start > 0 { 206 } else { 200 }, bytes[start..].to_vec());
            let _ = write!(
                stream,
                "HTTP/1.1 {status} OK\r\n{common}\r\netag: \"{hash}\"\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            if *name == WEIGHTS {
                starts.lock().unwrap().push(start);
                match *fault.lock().unwrap() {
                    Fault::Breaks => body.truncate(bytes.len() / 2 - start),
                    Fault::Garbles => body.reverse(),
                    Fault::None => {}
                }
            }
            let _ = stream.write_all(if method == "GET" { &body } else { &[] });
        }
    });
    hub
}

fn enable(machine: &Machine, address: &str, model: &str) -> Ran {
    let mut command = machine.command(&["semantic", "enable", "--model", model]);
    run(command.env("HF_ENDPOINT", address).env("HF_HOME", machine.top.join("hf")), "")
}

#[test]
fn a_broken_download_resumes_and_a_sound_copy_needs_no_network() {
    let (machine, hub) = (Machine::with(&[memory("money", "/")]), hub(Fault::Breaks));
    enable(&machine, &hub.address, "team/tiny").fails(1, &["broke off", "will resume"]);
    assert_eq!(machine.json(&["semantic", "status"])["enabled"], false);
    *hub.fault.lock().unwrap() = Fault::None;
    enable(&machine, &hub.address, "team/tiny").ok();
    assert_eq!(hub.starts.lock().unwrap().iter().filter(|start| **start == 0).count(), 1);
    assert_eq!(machine.listed(&["search", "cash"], "id"), ["money"]);
    has(&machine.run(&["doctor"], "").stdout, &[&hub.address]);

    hub.starts.lock().unwrap().clear();
    enable(&machine, &hub.address, "team/tiny").ok();
    assert!(hub.starts.lock().unwrap().is_empty());
    let snapshot = machine.top.join("hf/hub/models--team--tiny/snapshots").join("c".repeat(40));
    machine.write(snapshot.join(WEIGHTS), "damaged");
    enable(&machine, &hub.address, "team/tiny").ok();
    assert_eq!(*hub.starts.lock().unwrap(), [0]);
}

#[test]
fn wrong_bytes_a_wrong_name_and_no_network_are_errors_that_leave_words_working() {
    let (machine, hub) = (Machine::with(&[memory("money", "/")]), hub(Fault::Garbles));
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    enable(&machine, &hub.address, "team/tiny").fails(1, &["does not match its hash"]);
    enable(&machine, &hub.address, "team/other").fails(1, &["no such model"]);
    enable(&machine, &hub.address, "../up").fails(1, &["neither a folder nor a name"]);
    enable(&machine, &closed, "team/tiny").fails(1, &["cannot get team/tiny"]);
    has(&machine.agent().prompt("about money").passed(), &["<money>"]);
}
