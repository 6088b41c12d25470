//! How far the first algorithm's overhead is from the least possible.

use crate::report::{Report, Table, geometric_mean, largest, targets};
use crate::{Input, Plan};
use regproof_bench::{Case, Contexts, Fallible, Subject};
use regproof_core::cost;
use regproof_lir::text::{self, Unit};
use regproof_samples as samples;
use std::collections::BTreeMap;

/// Added to both overheads of a case, since the best may be 0. A ratio of 1.25 then allows 1.25
/// times the best, plus 0.01.
const SLACK: f64 = 0.04;

/// By file, and then by function: a proved lower bound on the overhead.
type Bounds = BTreeMap<String, BTreeMap<String, f64>>;

/// Against the best allocations known for some small functions.
pub fn cases(plan: &Plan, report: &mut Report) -> Fallible<()> {
    let (units, mut contexts) = (text::parse(samples::QUALITY)?.functions, Contexts::default());
    let (mut ours, mut best) = (Vec::new(), Vec::new());
    for unit @ Unit { machine, body, allocation, .. } in &units {
        contexts.run(Subject::Given, &[Case::ours(unit)])?;
        best.extend(allocation.iter().map(|it| cost::measure(machine, body, it).overhead));
        ours.push(overhead(&mut contexts, plan, unit)?);
    }
    let ratios = ours.iter().zip(&best).map(|(ours, best)| (ours + SLACK) / (best + SLACK));
    report.reach(targets::WORST_CASE, largest(ratios));
    Ok(())
}

/// Against the lower bounds of the corpus. Only the folder `shared` has those.
pub fn corpus_bounds(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    if samples::has_shared() {
        against("Lower bound", &samples::shared("bound/bounds.json"), inputs, plan, report)?;
    }
    Ok(())
}

/// Against those of the unseen programs.
pub fn unseen_bounds(inputs: &[Input], plan: &Plan, report: &mut Report) -> Fallible<()> {
    let bounds = include_str!("unseen-bounds.json");
    let ratios = against("Lower bound, unseen", bounds, inputs, plan, report)?;
    if !ratios.is_empty() {
        report.reach(targets::BOUND, geometric_mean(&ratios));
    }
    Ok(())
}

/// Adds a table of the `inputs` that have `bounds`, if there are any, and returns their ratios.
fn against(
    title: &'static str,
    bounds: &str,
    inputs: &[Input],
    plan: &Plan,
    report: &mut Report,
) -> Fallible<Vec<f64>> {
    let bounds: Bounds = serde_json::from_str(bounds)?;
    let (mut contexts, mut rows) = (Contexts::default(), Vec::new());
    for Input { name, units, .. } in inputs {
        let Some(bounds) = bounds.get(name) else { continue };
        let (mut functions, mut ours, mut least) = (0.0, 0.0, 0.0);
        for unit in units {
            let Some(bound) = bounds.get(unit.body.name()) else { continue };
            let size = regproof_lir::Function::num_insts(&unit.body) as f64;
            functions += 1.0;
            ours += size * overhead(&mut contexts, plan, unit)?;
            least += size * bound;
        }
        rows.push((name, functions, ours / least));
    }
    if !rows.is_empty() {
        let table = Table::new("file", rows.iter().map(|row| row.0.as_str()))
            .figures("functions", 0, rows.iter().map(|row| row.1))
            .figures("overhead/bound", 3, rows.iter().map(|row| row.2));
        report.table(title, table);
    }
    Ok(rows.iter().map(|row| row.2).collect())
}

fn overhead(contexts: &mut Contexts, plan: &Plan, unit: &Unit) -> Fallible<f64> {
    let allocation = contexts.allocation(Subject::Ours(plan.algorithms[0]), &Case::ours(unit))?;
    Ok(cost::measure(&unit.machine, &unit.body, &allocation).overhead)
}
