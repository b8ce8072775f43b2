//! A network that can fail: it passes requests on, or loses, repeats and delays them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::team::http;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    None,
    LoseReply,
    Repeat,
    /// It arrives after the next request, when its sender has given up.
    Delay,
}

#[derive(Default)]
pub struct State {
    pub target: String,
    pub is_offline: bool,
    /// For the next requests that change something.
    pub faults: VecDeque<Fault>,
    pub bodies: String,
    delayed: Option<Box<dyn Fn() -> super::team::Answer + Send>>,
}

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
}

impl Relay {
    pub fn to(target: &str) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { target: target.to_owned(), ..State::default() }));
        let relay = Self {
            url: format!("http://{}", server.server_addr()),
            state: state.clone(),
            server: server.clone(),
        };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let state = state.clone();
                std::thread::spawn(move || pass(request, &state));
            }
        });
        relay
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn offline(&self, is_offline: bool) {
        self.state().is_offline = is_offline;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn pass(mut request: tiny_http::Request, shared: &Mutex<State>) {
    let mut body = String::new();
    let is_whole = request.as_reader().read_to_string(&mut body).is_ok();
    let mut state = shared.lock().unwrap();
    state.bodies += &body;
    let (method, url) = (request.method().to_string(), format!("{}{}", state.target, request.url()));
    let headers = request
        .headers()
        .iter()
        .filter(|header| header.field.equiv("authorization") || header.field.equiv("pathrule-grant"));
    let headers: Vec<_> =
        headers.map(|header| (header.field.to_string(), header.value.to_string())).collect();
    let fault = if method == "POST" { state.faults.pop_front() } else { None };
    let send = move || {
        http(
            &method,
            &url,
            &headers.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>(),
            &body,
        )
    };
    let (is_offline, late) = (state.is_offline || !is_whole, state.delayed.take());
    drop(state);
    let answer = match fault.unwrap_or(Fault::None) {
        _ if is_offline => None,
        Fault::None => Some(send()),
        Fault::LoseReply => Some(send()).and(None),
        Fault::Repeat => Some(send()).and(Some(send())),
        Fault::Delay => shared.lock().unwrap().delayed.replace(Box::new(send)).and(None),
    };
    late.map(|send| send());
    let (status, text) = answer.map_or((502, String::new()), |answer| (answer.status, answer.text));
    let _ = request.respond(tiny_http::Response::from_string(text).with_status_code(status));
}
