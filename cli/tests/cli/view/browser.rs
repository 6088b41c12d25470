//! Headless Chromium, driven through its DevTools protocol over a pair of pipes.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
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
/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);
const SHIFT: u8 = 8;
/// The keys whose usual effects need their codes.
const KEY_CODES: [(&str, u8); 4] = [("Tab", 9), ("Enter", 13), ("Escape", 27), ("ArrowDown", 40)];

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    folder: TempDir,
    session: Value,
    calls: u64,
    pages: u32,
    /// What has gone to the console, what has been thrown, and what has been requested.
    complaints: Vec<String>,
    /// Text to replace in each page, and what with.
    pub planted: Option<(&'static str, &'static str)>,
}

fn program() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = || std::env::split_paths(&path);
    let mut candidates = PROGRAMS.iter().flat_map(|name| folders().map(move |it| it.join(name)));
    let found = std::env::var_os("CHROMIUM").map(PathBuf::from);
    let found = found.or_else(|| candidates.find(|path| path.is_file()));
    found.expect("these tests need Chromium, on PATH or named by CHROMIUM")
}

impl Browser {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", REDIRECT]).arg(program()).args(FLAGS);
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
        let (session, complaints, planted) = (Value::Null, Vec::new(), None);
        let mut browser =
            Self { child, messages, folder, session, calls: 0, pages: 0, complaints, planted };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.resize(1300, 800);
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
            "Network.requestWillBeSent" => url != self.url() && !url.starts_with("data:"),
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

    fn url(&self) -> String {
        format!("file://{}/{}.html", self.folder.path().display(), self.pages)
    }

    /// Writes a file beside the pages.
    pub fn put(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub fn open(&mut self, page: &str) {
        let (from, to) = self.planted.unwrap_or_default();
        self.pages += 1;
        self.put(&format!("{}.html", self.pages), &page.replacen(from, to, 1));
        self.send("Page.navigate", json!({ "url": self.url() })).unwrap();
        let here = json!(self.url());
        while self.receive()["params"]["frame"]["url"] != here {}
        while self.receive()["method"] != "Page.loadEventFired" {}
        self.settle();
    }

    /// The value of a JavaScript expression, once that has one.
    pub fn eval(&mut self, expression: &str) -> Value {
        let call = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", call);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// Waits until what has changed is drawn.
    fn settle(&mut self) {
        self.eval("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    /// `property` of each element that `selector` matches, where the element is called `it`.
    pub fn each(&mut self, selector: &str, property: &str) -> Vec<Value> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map(it => {property})"))).unwrap()
    }

    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.each(selector, "it.textContent").into()).unwrap()
    }

    pub fn count(&mut self, selector: &str) -> usize {
        self.each(selector, "0").len()
    }

    /// Presses the keys that `names` lists with spaces between them.
    pub fn press(&mut self, names: &str) {
        for name in names.split(' ') {
            let (modifiers, key) = name.strip_prefix("Shift+").map_or((0, name), |it| (SHIFT, it));
            let code = KEY_CODES.iter().find(|(name, _)| *name == key).map_or(0, |&(_, code)| code);
            let text = if key == "Enter" {
                "\r"
            } else if key.len() == 1 {
                key
            } else {
                ""
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({
                    "type": kind, "key": key, "text": text,
                    "modifiers": modifiers, "windowsVirtualKeyCode": code,
                });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// The middle of the first element that `selector` matches.
    pub fn middle(&mut self, selector: &str) -> (f64, f64) {
        let boxes = self.each(selector, "it.getBoundingClientRect().toJSON()");
        let first = boxes.first().unwrap_or_else(|| panic!("nothing matches {selector}"));
        let between =
            |a: &str, b: &str| first[a].as_f64().unwrap().midpoint(first[b].as_f64().unwrap());
        (between("left", "right"), between("top", "bottom"))
    }

    pub fn click(&mut self, selector: &str) {
        let (x, y) = self.middle(selector);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Turns the wheel over an element that scrolls, and waits until it has.
    pub fn wheel(&mut self, selector: &str, pixels: i32) {
        let (x, y) = self.middle(selector);
        let listen = "new Promise(done => it.addEventListener('scroll', done, { once: true }))";
        self.each(selector, &format!("void (window.scrolled = {listen})"));
        let event = json!({ "type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": pixels });
        self.call("Input.dispatchMouseEvent", event);
        self.eval("scrolled");
        self.settle();
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.settle();
    }

    pub fn prefer(&mut self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call("Emulation.setEmulatedMedia", features);
        self.settle();
    }

    /// All since the last call.
    pub fn complaints(&mut self) -> Vec<String> {
        self.settle();
        std::mem::take(&mut self.complaints)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = Value::Null;
        let _ = self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
