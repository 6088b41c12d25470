//! A headless browser, which opens pages from files and sends them real keys and clicks.

use super::{chromium::Chromium, firefox::Firefox};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;
use tempfile::TempDir;

/// Only a browser that hangs takes this long.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// What differs from one browser to the next.
pub trait Driver {
    /// Loads another file, and waits until it has.
    fn navigate(&mut self, url: &str);
    fn eval(&mut self, expression: &str) -> Value;
    fn press(&mut self, key: &str, has_shift: bool);
    fn click(&mut self, at: (f64, f64));
    fn wheel(&mut self, at: (f64, f64), pixels: i32);
    fn resize(&mut self, width: u32, height: u32);
    fn prefer(&mut self, is_dark: bool);
    /// What has gone to the console, what has been thrown, and what has been requested.
    fn complaints(&mut self) -> &mut Vec<String>;
}

/// The program that the environment's `variable` names, or else the first of `names` on the path.
pub fn program(variable: &str, names: &[&str]) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = || std::env::split_paths(&path);
    let mut candidates = names.iter().flat_map(|name| folders().map(move |it| it.join(name)));
    let found = std::env::var_os(variable).map(PathBuf::from);
    let found = found.or_else(|| candidates.find(|path| path.is_file()));
    found.unwrap_or_else(|| panic!("these tests need {}, on PATH or named by {variable}", names[0]))
}

pub struct Browser {
    driver: Box<dyn Driver>,
    folder: TempDir,
    pages: u32,
    /// Text to replace in each page, and what with.
    pub planted: Option<(&'static str, &'static str)>,
}

impl Browser {
    pub fn chromium() -> Self {
        Self::new(Box::new(Chromium::start()))
    }

    pub fn firefox() -> Self {
        Self::new(Box::new(Firefox::start(false)))
    }

    fn new(mut driver: Box<dyn Driver>) -> Self {
        driver.resize(1300, 800);
        Self { driver, folder: TempDir::new().unwrap(), pages: 0, planted: None }
    }

    pub fn open(&mut self, page: &str) {
        self.open_at(page, "");
    }

    /// Opens `page` by an address that ends in `link`.
    pub fn open_at(&mut self, page: &str, link: &str) {
        let (from, to) = self.planted.unwrap_or_default();
        self.pages += 1;
        let path = self.folder.path().join(format!("{}.html", self.pages));
        std::fs::write(&path, page.replacen(from, to, 1)).unwrap();
        self.driver.navigate(&format!("file://{}{link}", path.display()));
        self.settle();
    }

    /// The value of a JavaScript expression, once that has one.
    pub fn eval(&mut self, expression: &str) -> Value {
        self.driver.eval(expression)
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
            let shifted = name.strip_prefix("Shift+");
            self.driver.press(shifted.unwrap_or(name), shifted.is_some());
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
        let middle = self.middle(selector);
        self.driver.click(middle);
    }

    /// Turns the wheel over an element that is scrolled to its top, and waits until it has scrolled so far.
    pub fn wheel(&mut self, selector: &str, pixels: i32) {
        let middle = self.middle(selector);
        let check = format!("() => it.scrollTop >= {pixels} && done()");
        let listen = format!("new Promise(done => it.addEventListener('scroll', {check}))");
        self.each(selector, &format!("void (window.scrolled = {listen})"));
        self.driver.wheel(middle, pixels);
        self.eval("scrolled");
        self.settle();
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.driver.resize(width, height);
        self.settle();
    }

    pub fn prefer(&mut self, scheme: &str) {
        self.driver.prefer(scheme == "dark");
        self.settle();
    }

    /// All since the last call.
    pub fn complaints(&mut self) -> Vec<String> {
        self.settle();
        std::mem::take(self.driver.complaints())
    }
}
