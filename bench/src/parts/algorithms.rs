//! Every algorithm beside ion and fastalloc.

use super::corpus::{Corpus, frame_bytes, overhead};
use crate::Plan;
use crate::report::{Report, Series, Table, geometric_mean, plot};
use regproof_bench::Subject::{self, Fastalloc, Ion, Ours, Unvalidated};

pub fn subjects(plan: &Plan) -> Vec<Subject> {
    let ours = plan.algorithms.iter().flat_map(|&it| [Ours(it), Unvalidated(it)]);
    ours.chain([Ion, Fastalloc]).collect()
}

pub fn report(corpus: &Corpus, plan: &Plan, report: &mut Report) {
    let ours = plan.algorithms.iter().map(|&it| (it.name(), Ours(it)));
    let all: Vec<_> = ours.chain([("ion", Ion), ("fastalloc", Fastalloc)]).collect();
    let means = |ratios: &dyn Fn(Subject) -> Vec<f64>| {
        all.iter().map(|&(_, subject)| geometric_mean(&ratios(subject))).collect::<Vec<_>>()
    };
    let unvalidated = |subject| if let Ours(it) = subject { Unvalidated(it) } else { subject };
    let table = Table::new("allocator", all.iter().map(|&(name, _)| name))
        .figures("time/ion", 3, means(&|it| corpus.times(it, Ion)))
        .figures("time/fastalloc", 2, means(&|it| corpus.times(it, Fastalloc)))
        .figures("unvalidated/fastalloc", 2, means(&|it| corpus.times(unvalidated(it), Fastalloc)))
        .figures("overhead/ion", 3, means(&|it| corpus.costs(it, Ion, overhead)))
        .figures("overhead/fastalloc", 3, means(&|it| corpus.costs(it, Fastalloc, overhead)))
        .figures("frames/ion", 2, means(&|it| corpus.costs(it, Ion, frame_bytes)));
    report.table("Algorithms", table);

    let series = all.iter().map(|&(name, subject)| Series {
        name,
        times: corpus.times(subject, Ion),
        overheads: corpus.costs(subject, Ion, overhead),
    });
    let series: Vec<_> = series.collect();
    let [mut times, mut overheads] = [(); 2].map(|()| Table::new("file", corpus.rows()));
    for series in series.iter().filter(|series| series.name != "ion") {
        times = times.ratios(series.name, &series.times);
        overheads = overheads.ratios(series.name, &series.overheads);
    }
    report.table("Time against ion", times);
    report.table("Overhead against ion", overheads);
    report.plot = Some(plot(&series));
}
