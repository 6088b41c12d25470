//! One algorithm and the checker, file by file.

use super::corpus::{Corpus, frame_bytes, overhead};
use crate::Plan;
use crate::report::{Report, Table, geometric_mean, largest, targets};
use regproof_bench::Subject::{self, Checked, Ion, OurChecker, Ours, TheirChecker};

pub fn subjects(plan: &Plan) -> Vec<Subject> {
    vec![Ours(plan.algorithms[0]), Checked(plan.algorithms[0]), Ion, OurChecker, TheirChecker]
}

pub fn report(corpus: &Corpus, plan: &Plan, report: &mut Report) {
    let (ours, checked) = (Ours(plan.algorithms[0]), Checked(plan.algorithms[0]));
    let (times, checked_times) = (corpus.times(ours, Ion), corpus.times(checked, Ion));
    let checker_times = corpus.times(OurChecker, TheirChecker);
    let milliseconds = |subject| corpus.each(|file| file.milliseconds(subject));
    let table = Table::new("file", corpus.rows())
        .figures("instructions", 0, corpus.each(|file| file.cost(Ion).instructions as f64))
        .figures("ours ms", 1, milliseconds(ours))
        .figures("ion ms", 1, milliseconds(Ion))
        .ratios("with check/ion", &checked_times)
        .figures("our checker ms", 1, milliseconds(OurChecker))
        .figures("theirs ms", 1, milliseconds(TheirChecker))
        .ratios("our checker/theirs", &checker_times);
    report.table("Time by file", table);

    let (overheads, frames) =
        (corpus.costs(ours, Ion, overhead), corpus.costs(ours, Ion, frame_bytes));
    let table = Table::new("file", corpus.rows())
        .figures("our overhead", 4, corpus.each(|file| file.cost(ours).overhead))
        .figures("ion's", 4, corpus.each(|file| file.cost(Ion).overhead))
        .ratios("loads/ion", &corpus.costs(ours, Ion, |cost| cost.loads as f64))
        .ratios("stores/ion", &corpus.costs(ours, Ion, |cost| cost.stores as f64))
        .ratios("copies/ion", &corpus.costs(ours, Ion, |cost| cost.copies as f64))
        .ratios("frames/ion", &frames);
    report.table("Code by file", table);

    report.reach(targets::FRAMES, geometric_mean(&frames));
    let on_x86_64 = corpus.files.iter().zip(frames).filter(|(file, _)| file.is_x86_64);
    let frames: Vec<f64> = on_x86_64.map(|(_, ratio)| ratio).collect();
    report.reach(targets::TIME, geometric_mean(&times));
    report.reach(targets::WORST_TIME, largest(times));
    report.reach(targets::CHECKER_TIME, geometric_mean(&checker_times));
    report.reach(targets::CHECKED_TIME, geometric_mean(&checked_times));
    report.reach(targets::OVERHEAD, geometric_mean(&overheads));
    report.reach(targets::WORST_OVERHEAD, largest(overheads));
    report.reach(targets::X86_FRAMES, geometric_mean(&frames));
}
