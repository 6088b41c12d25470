//! Times and costs, file by file. Reading, conversion and costing all happen outside the clock.

use crate::Input;
use crate::tools::Best;
use regproof_bench::{Case, Contexts, Fallible, Subject, with_common_cases};
use regproof_core::cost::{self, Cost, Total};
use regproof_lir::text::Unit;
use std::collections::HashMap;

pub struct Corpus {
    pub files: Vec<File>,
}

pub struct File {
    pub name: String,
    pub functions: usize,
    pub is_x86_64: bool,
    times: HashMap<Subject, Best>,
    costs: HashMap<Subject, Cost>,
}

impl Corpus {
    /// Measures the functions that regalloc2 can take, and names the others.
    pub fn measure(inputs: &[Input], subjects: &[Subject], runs: u32) -> Fallible<Self> {
        let is_first = |&(at, it): &(usize, &Subject)| !subjects[..at].contains(it);
        let subjects: Vec<_> = subjects.iter().enumerate().filter(is_first).map(|s| *s.1).collect();
        let mut files = Vec::new();
        for Input { name, units, .. } in inputs {
            eprintln!("measuring {name}");
            let file = with_common_cases(units, |cases| File::new(name, cases, &subjects, runs));
            files.push(file.map_err(|error| format!("{name}: {error}"))?);
        }
        files.retain(|file| file.functions > 0);
        if files.is_empty() {
            return Err("regalloc2 can take none of these functions".into());
        }
        Ok(Self { files })
    }

    pub fn each(&self, figure: impl Fn(&File) -> f64) -> Vec<f64> {
        self.files.iter().map(figure).collect()
    }

    /// For each file, the time of `subject` over that of `base`.
    pub fn times(&self, subject: Subject, base: Subject) -> Vec<f64> {
        self.each(|file| file.milliseconds(subject) / file.milliseconds(base))
    }

    /// For each file, a figure of one allocator's results over that of another's.
    pub fn costs(&self, subject: Subject, base: Subject, figure: fn(&Cost) -> f64) -> Vec<f64> {
        self.each(|file| figure(file.cost(subject)) / figure(file.cost(base)))
    }

    /// The headings of a table's rows: the files, and then their mean.
    pub fn rows(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str()).chain(["geometric mean"])
    }
}

impl File {
    fn new(name: &str, cases: &[Case<'_>], subjects: &[Subject], runs: u32) -> Fallible<Self> {
        let (mut contexts, mut times, mut costs) =
            (Contexts::default(), HashMap::new(), HashMap::new());
        for &subject in subjects {
            if matches!(subject, Subject::Ours(_) | Subject::Ion | Subject::Fastalloc) {
                costs.insert(subject, total_cost(&mut contexts, subject, cases)?);
            }
        }
        // The subjects take turns, so that a noisy spell falls on all of them.
        for &subject in (0..runs).flat_map(|_| subjects) {
            times.entry(subject).or_insert(Best::UNTIMED).time(|| contexts.run(subject, cases))?;
        }
        let is_x86_64 = cases.iter().all(|case| case.unit.machine.reg_named("rax").is_some());
        Ok(Self { name: name.into(), functions: cases.len(), is_x86_64, times, costs })
    }

    pub fn milliseconds(&self, subject: Subject) -> f64 {
        self.times[&subject].0 * 1e3
    }

    pub fn cost(&self, subject: Subject) -> &Cost {
        &self.costs[&subject]
    }
}

fn total_cost(contexts: &mut Contexts, subject: Subject, cases: &[Case<'_>]) -> Fallible<Cost> {
    let mut total = Total::default();
    for case in cases {
        let Unit { machine, body, .. } = case.unit;
        total.add(&cost::measure(machine, body, &contexts.allocation(subject, case)?));
    }
    Ok(total.cost())
}

pub fn overhead(cost: &Cost) -> f64 {
    cost.overhead
}

pub fn frame_bytes(cost: &Cost) -> f64 {
    cost.frame_bytes as f64
}
