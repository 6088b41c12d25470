//! The objects that `--json` prints. `docs/cli.md` says what each field holds.

use serde::Serialize;
use serde_json::{Map, Value};

/// What a command says of one function, or of an error outside any.
#[derive(Serialize)]
pub struct Object<'a> {
    pub function: Option<&'a str>,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<&'a str>,
    #[serde(flatten)]
    pub details: Details,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Error>,
}

/// The fields that only some commands give. Those of a part that is `None` are left out.
#[derive(Default, Serialize)]
pub struct Details {
    #[serde(flatten)]
    pub execution: Option<Execution>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    #[cfg(feature = "z3")]
    #[serde(flatten)]
    pub proof: Option<Proof>,
    #[serde(flatten)]
    pub sizes: Option<Sizes>,
    /// The columns of `stats`, by their headings.
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overhead: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overhead_against: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(flatten)]
    pub text: Option<Text>,
}

/// Numbers by name, in the order that they were added.
pub type Counts = Map<String, Value>;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Text {
    Lir(String),
    Asm(String),
}

#[derive(Serialize)]
pub struct Error {
    pub kind: &'static str,
    pub rule: Option<&'static str>,
    pub message: String,
    pub places: Vec<Place>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub label: String,
}

/// Execution under the synthetic meaning.
#[derive(Serialize)]
pub struct Execution {
    pub executor: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpreted_because: Option<String>,
    pub agrees: bool,
    pub steps: u64,
    pub edges: usize,
    pub edges_covered: usize,
}

/// A call of an executable function.
#[derive(Serialize)]
pub struct Call {
    pub arguments: Vec<String>,
    pub finished: bool,
    pub result: Option<String>,
    pub trap: Option<String>,
    pub printed: Vec<String>,
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpreted_because: Option<&'static str>,
}

/// That call on one executor.
#[derive(Serialize)]
pub struct Run {
    pub executor: &'static str,
    pub difference: Option<String>,
    pub collections: u64,
    pub moved: u64,
    pub bailouts: u64,
    pub osr_entries: u64,
}

#[cfg(feature = "z3")]
#[derive(Serialize)]
pub struct Proof {
    #[serde(flatten)]
    pub refutation: Option<Refutation>,
    pub verdict: &'static str,
    pub unroll: u32,
    pub complete: bool,
}

#[cfg(feature = "z3")]
#[derive(Serialize)]
pub struct Refutation {
    pub path: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
}

#[cfg(feature = "z3")]
#[derive(Serialize)]
pub struct Witness {
    pub arguments: Vec<String>,
    pub difference: Option<String>,
}

/// What `opt` did to a function's size.
#[derive(Serialize)]
pub struct Sizes {
    pub instructions_before: usize,
    pub instructions_after: usize,
}

/// A finding of `fuzz` or `reduce`.
#[derive(Serialize)]
pub struct Finding<'a> {
    pub function: &'a str,
    pub ok: bool,
    pub kind: &'static str,
    pub signature: &'a str,
    pub diagnosis: &'a str,
    pub file: Option<String>,
    pub answer: Option<String>,
    pub replay: Option<&'a str>,
    pub allocator: String,
    pub seed: Option<u64>,
}

/// The last object of `fuzz` or `reduce`.
#[derive(Serialize)]
pub struct Totals<'a> {
    /// Null, which tells this from a finding.
    pub function: (),
    pub ok: bool,
    pub cases: u64,
    /// `--list-features` tests nothing, and has none.
    #[serde(flatten)]
    pub tested: Option<Tested<'a>>,
    pub features: Counts,
}

#[derive(Serialize)]
pub struct Tested<'a> {
    pub failures: u64,
    pub declined: u64,
    pub reasons: Vec<Reason<'a>>,
    pub findings: usize,
    pub seconds: f64,
    pub interrupted: bool,
    pub allocator: &'a str,
    pub seed: Option<u64>,
}

/// Why some cases were declined.
#[derive(Serialize)]
pub struct Reason<'a> {
    pub reason: &'a str,
    pub cases: u64,
    /// The features that all of them have.
    pub shared: Vec<&'static str>,
}

/// The line of `--timings`, in seconds.
#[derive(Serialize)]
pub struct Seconds {
    pub parse: f64,
    pub allocate: f64,
    pub check: f64,
}

/// `object` on a line of its own.
pub fn line(object: &impl Serialize) -> String {
    serde_json::to_string(object).expect("every key is a string") + "\n"
}
