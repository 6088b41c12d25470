//! Headless Chromium, driven through its DevTools protocol over a pair of pipes.

use super::browser::{Driver, PATIENCE, program};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use tempfile::TempDir;

const PROGRAMS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-smooth-scrolling",
];
/// The browser takes its pipes as descriptors 3 and 4.
const REDIRECT: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;
const SHIFT: u8 = 8;
/// The keys whose usual effects need their codes.
const KEY_CODES: [(&str, u8); 4] = [("Tab", 9), ("Enter", 13), ("Escape", 27), ("ArrowDown", 40)];

pub struct Chromium {
    child: Child,
    messages: Receiver<Value>,
    folder: TempDir,
    session: Value,
    calls: u64,
    /// The file that is open.
    url: String,
    complaints: Vec<String>,
}

impl Chromium {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", REDIRECT]).arg(program("CHROMIUM", &PROGRAMS)).args(FLAGS);
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // As root it does not start otherwise.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.stderr(std::fs::File::create(folder.path().join("log")).unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (child.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut texts = BufReader::new(output).split(0).map_while(Result::ok);
            texts.try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });
        let (session, calls, url, complaints) = Default::default();
        let mut browser = Self { child, messages, folder, session, calls, url, complaints };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser
    }

    fn send(&mut self, method: &str, parameters: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": parameters });
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        self.child.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes())
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
            panic!("the browser does not answer: {error}\n{log}")
        });
        let url = message["params"]["request"]["url"].as_str().unwrap_or_default();
        let is_complaint = match message["method"].as_str().unwrap_or_default() {
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => url != self.url && !url.starts_with("data:"),
            _ => false,
        };
        self.complaints.extend(is_complaint.then(|| message.to_string()));
        message
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        // If the browser has gone, its log says why.
        let _ = self.send(method, parameters);
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }
}

impl Driver for Chromium {
    fn navigate(&mut self, url: &str) {
        self.url = url.split('#').next().unwrap().into();
        self.send("Page.navigate", json!({ "url": url })).unwrap();
        let here = json!(self.url);
        while self.receive()["params"]["frame"]["url"] != here {}
        while self.receive()["method"] != "Page.loadEventFired" {}
    }

    fn eval(&mut self, expression: &str) -> Value {
        let call = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", call);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    fn press(&mut self, key: &str, has_shift: bool) {
        let code = KEY_CODES.iter().find(|(name, _)| *name == key).map_or(0, |&(_, code)| code);
        let text = match key {
            "Enter" => "\r",
            _ if key.len() == 1 => key,
            _ => "",
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({
                "type": kind, "key": key, "text": text,
                "modifiers": if has_shift { SHIFT } else { 0 }, "windowsVirtualKeyCode": code,
            });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn click(&mut self, (x, y): (f64, f64)) {
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    fn wheel(&mut self, (x, y): (f64, f64), pixels: i32) {
        let event = json!({ "type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": pixels });
        self.call("Input.dispatchMouseEvent", event);
    }

    fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    fn prefer(&mut self, is_dark: bool) {
        let scheme = if is_dark { "dark" } else { "light" };
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call("Emulation.setEmulatedMedia", features);
    }

    fn complaints(&mut self) -> &mut Vec<String> {
        &mut self.complaints
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.session = Value::Null;
        let _ = self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
