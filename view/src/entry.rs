//! One function of the page, with one allocation or two.

use crate::live::MAX_INTERVALS;
use crate::places::Places;
use crate::sheet::Sheet;
use crate::{align, data, reasons};
use regproof_core::cost::{self, Cost};
use regproof_core::trace::Trace;
use regproof_lir::text::Unit;
use serde_json::{Value, json};
use std::error::Error;

/// Reads one count of a cost.
pub type Counter = fn(&Cost) -> u64;

/// The counts that the page shows above an allocation, with their names. `regproof stats` prints
/// the same. The page takes the first for the size of the function.
pub const COUNTS: [(&str, Counter); 7] = [
    ("instructions", |cost| cost.instructions),
    ("loads", |cost| cost.loads),
    ("stores", |cost| cost.stores),
    ("copies", |cost| cost.copies),
    ("remats", |cost| cost.rematerializations),
    ("saved", |cost| cost.saved),
    ("frame", |cost| cost.frame_bytes),
];

/// One allocation of a function, right or wrong, ready to be shown.
pub struct Side {
    sheet: Sheet,
    overhead: f64,
    /// What the list of functions needs.
    summary: Value,
    /// What is read only once the function is opened.
    detail: Value,
}

impl Side {
    /// Checks and lays out the allocation of a function. `algorithm` names what made it.
    ///
    /// It fails if `unit` has no allocation, is malformed or not in SSA form, gets no verdict from
    /// the checker, or is too large to show.
    pub fn new(unit: &Unit, algorithm: Option<&str>) -> Result<Self, Box<dyn Error>> {
        let Unit { machine, body, allocation, .. } = unit;
        let allocation = allocation.as_ref().ok_or("it has no allocation")?;
        let sheet = Sheet::new(unit)?;
        // The sheet has blocks and numbers of its own, which the error must refer to.
        let error = regproof_checker::check(machine, &sheet.unit.body, &sheet.allocation).err();
        if let Some(error) =
            error.as_ref().filter(|it| it.is_malformed_function() || !it.kind().is_verdict())
        {
            return Err(error.display(machine, &sheet.unit.body).to_string().into());
        }
        let cost = cost::measure(machine, body, allocation);
        let places = Places::new(&sheet).ok_or(format!("it has over {MAX_INTERVALS} intervals"))?;
        let summary = json!({
            "overhead": cost.overhead,
            "counts": COUNTS.map(|(_, count)| count(&cost)),
            "algorithm": algorithm,
            "rule": error.as_ref().map(|error| error.kind().rule()),
        });
        let detail = data::encode(&sheet, &places, error.as_ref());
        Ok(Self { sheet, overhead: cost.overhead, summary, detail })
    }

    /// The same, with the allocator's reason beside each spill and reload. `unit` is the one that this was
    /// made from, and `trace` that of its allocation.
    #[must_use]
    pub fn with_reasons(mut self, unit: &Unit, trace: &Trace) -> Self {
        self.detail["reasons"] = reasons::encode(&self.sheet, unit, trace);
        self
    }

    /// The allocation's overhead, by the cost model.
    pub fn overhead(&self) -> f64 {
        self.overhead
    }
}

/// A function's part of the page. It keeps little more than its text, so many can be gathered.
pub struct Entry {
    /// Its line in the list of functions.
    pub(crate) listed: Value,
    /// Its sides, as JSON.
    pub(crate) details: String,
}

impl Entry {
    /// Shows `first`, beside `other` if there is one. The two must be allocations of one function,
    /// which [`difference`](crate::difference) can tell.
    pub fn new(first: Side, other: Option<Side>) -> Self {
        let name = first.sheet.unit.body.name().to_owned();
        let mut sides = Vec::from_iter([first].into_iter().chain(other));
        if let [first, other] = &sides[..] {
            let gaps = align::align([&first.sheet, &other.sheet]);
            sides.iter_mut().zip(gaps).for_each(|(side, gaps)| side.detail["gaps"] = json!(gaps));
        }
        let (summaries, details): (Vec<Value>, Vec<Value>) =
            sides.into_iter().map(|side| (side.summary, side.detail)).unzip();
        let listed = json!({ "name": name, "sides": summaries });
        Self { listed, details: Value::from(details).to_string() }
    }
}
