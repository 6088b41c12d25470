//! Headless Firefox, driven through WebDriver BiDi on a port of its own choice.

use super::browser::{Driver, PATIENCE, program};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use tempfile::TempDir;
use tungstenite::{Message, WebSocket};

const PROGRAMS: [&str; 2] = ["firefox-esr", "firefox"];
const LOADED: &str = "browsingContext.load";
const PREFERENCES: &str = r#"
user_pref("network.dns.disabled", true);
user_pref("general.smoothScroll", false);
user_pref("layout.css.prefers-color-scheme.content-override", SCHEME);
"#;
/// Firefox reports no violation of the page's policy to its driver, so the page does.
const REPORT_VIOLATIONS: &str = "() => addEventListener('securitypolicyviolation',
    event => console.error('Content Security Policy', event.blockedURI))";
/// WebDriver's characters for the keys that have names.
const KEYS: [(&str, char); 12] = [
    ("Tab", '\u{e004}'),
    ("Enter", '\u{e006}'),
    ("Shift", '\u{e008}'),
    ("Escape", '\u{e00c}'),
    ("PageUp", '\u{e00e}'),
    ("PageDown", '\u{e00f}'),
    ("End", '\u{e010}'),
    ("Home", '\u{e011}'),
    ("ArrowLeft", '\u{e012}'),
    ("ArrowUp", '\u{e013}'),
    ("ArrowRight", '\u{e014}'),
    ("ArrowDown", '\u{e015}'),
];

pub struct Firefox {
    child: Child,
    socket: WebSocket<TcpStream>,
    _profile: TempDir,
    is_dark: bool,
    context: Value,
    calls: u64,
    /// The file that is open, and the size of the window.
    url: String,
    size: (u32, u32),
    has_loaded: bool,
    complaints: Vec<String>,
}

impl Firefox {
    pub fn start(is_dark: bool) -> Self {
        let profile = TempDir::new().unwrap();
        let preferences = PREFERENCES.replace("SCHEME", if is_dark { "0" } else { "1" });
        std::fs::write(profile.path().join("user.js"), preferences).unwrap();
        let mut command = Command::new(program("FIREFOX", &PROGRAMS));
        command.args(["--headless", "--no-remote", "--remote-debugging-port", "0", "--profile"]);
        command.arg(profile.path()).env("HOME", profile.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (log, (sender, addresses)) = (child.stderr.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            for line in BufReader::new(log).lines().map_while(Result::ok) {
                match line.split_once("listening on ws://") {
                    Some((_, address)) => _ = sender.send(address.to_owned()),
                    None => eprintln!("{line}"),
                }
            }
        });
        let address = addresses.recv_timeout(PATIENCE).expect("Firefox says where it listens");
        let stream = TcpStream::connect(&address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://{address}/session"), stream).unwrap();
        let (context, calls, url, size, has_loaded, complaints) = Default::default();
        let mut firefox = Self {
            child,
            socket,
            _profile: profile,
            is_dark,
            context,
            calls,
            url,
            size,
            has_loaded,
            complaints,
        };
        firefox.call("session.new", json!({ "capabilities": {} }));
        let mut tab = firefox.call("browsingContext.create", json!({ "type": "tab" }));
        firefox.context = tab["context"].take();
        let events = [LOADED, "log.entryAdded", "network.beforeRequestSent"];
        firefox
            .call("session.subscribe", json!({ "events": events, "contexts": [firefox.context] }));
        firefox
            .call("script.addPreloadScript", json!({ "functionDeclaration": REPORT_VIOLATIONS }));
        firefox
    }

    fn send(&mut self, method: &str, parameters: Value) -> tungstenite::Result<()> {
        self.calls += 1;
        let call = json!({ "id": self.calls, "method": method, "params": parameters });
        self.socket.send(Message::text(call.to_string()))
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.send(method, parameters).unwrap();
        loop {
            if let Some(mut answer) = self.receive() {
                assert_eq!(answer["type"], "success", "{method}: {answer}");
                return answer["result"].take();
            }
        }
    }

    /// Waits for one message. It returns the answer to the last call, and notes an event.
    fn receive(&mut self) -> Option<Value> {
        let text = self.socket.read().expect("Firefox answers").into_text().unwrap();
        let message: Value = serde_json::from_str(&text).unwrap();
        if message["id"].is_number() {
            return (message["id"] == self.calls).then_some(message);
        }
        let is_ours = |url: &Value| url.as_str().is_some_and(|it| it.starts_with(&self.url));
        let requested = &message["params"]["request"]["url"];
        if message["method"] == LOADED {
            self.has_loaded |= is_ours(&message["params"]["url"]);
        } else if !is_ours(requested)
            && !requested.as_str().is_some_and(|it| it.starts_with("data:"))
        {
            self.complaints.push(text.to_string());
        }
        None
    }

    fn perform(&mut self, device: &str, actions: Value) {
        let actions = [json!({ "type": device, "id": device, "actions": actions })];
        self.call("input.performActions", json!({ "context": self.context, "actions": actions }));
    }
}

impl Driver for Firefox {
    /// Firefox takes the call for complete if the old page changes its own address meanwhile, as
    /// ours does soon after a key. So this waits for the event.
    fn navigate(&mut self, url: &str) {
        (self.url, self.has_loaded) = (url.split('#').next().unwrap().into(), false);
        let call = json!({ "context": self.context, "url": url, "wait": "none" });
        self.call("browsingContext.navigate", call);
        while !self.has_loaded {
            self.receive();
        }
    }

    fn eval(&mut self, expression: &str) -> Value {
        let expression = format!("(async () => JSON.stringify(await ({expression})))()");
        let target = json!({ "context": self.context });
        let call = json!({ "expression": expression, "target": target, "awaitPromise": true });
        let answer = self.call("script.evaluate", call);
        assert_eq!(answer["type"], "success", "{expression}: {answer}");
        serde_json::from_str(answer["result"]["value"].as_str().unwrap_or("null")).unwrap()
    }

    fn press(&mut self, key: &str, has_shift: bool) {
        let keys = ["Shift", key].map(|key| {
            KEYS.iter().find(|it| it.0 == key).map_or(key.to_owned(), |it| it.1.to_string())
        });
        let keys = &keys[usize::from(!has_shift)..];
        let down = keys.iter().map(|key| json!({ "type": "keyDown", "value": key }));
        let up = keys.iter().rev().map(|key| json!({ "type": "keyUp", "value": key }));
        self.perform("key", down.chain(up).collect());
    }

    fn click(&mut self, (x, y): (f64, f64)) {
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({ "type": it, "button": 0 }));
        self.perform("pointer", json!([{ "type": "pointerMove", "x": x, "y": y }, down, up]));
    }

    /// Firefox scrolls at most a page for each turn, so this makes many small ones.
    fn wheel(&mut self, (x, y): (f64, f64), pixels: i32) {
        const TURN: i32 = 440;
        assert_eq!(pixels % TURN, 0);
        let turn =
            json!({ "type": "scroll", "x": x as i64, "y": y as i64, "deltaX": 0, "deltaY": TURN });
        self.perform("wheel", vec![turn; (pixels / TURN) as usize].into());
    }

    fn resize(&mut self, width: u32, height: u32) {
        self.size = (width, height);
        let size = json!({ "width": width, "height": height });
        self.call(
            "browsingContext.setViewport",
            json!({ "context": self.context, "viewport": size }),
        );
    }

    /// That is a preference of the profile, so it takes another Firefox, which loads the page afresh.
    fn prefer(&mut self, is_dark: bool) {
        if is_dark != self.is_dark {
            let old = std::mem::replace(self, Self::start(is_dark));
            self.complaints.clone_from(&old.complaints);
            self.resize(old.size.0, old.size.1);
            self.navigate(&old.url);
        }
    }

    fn complaints(&mut self) -> &mut Vec<String> {
        &mut self.complaints
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        let _ = self.send("browser.close", json!({}));
        while self.socket.read().is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
