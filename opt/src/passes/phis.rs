//! Redundant phis, for value numbering.

use super::Change;
use crate::cfg::Cfg;
use crate::code::{Code, EdgeId};
use regproof_lir::Value;
use regproof_lir::graph::immediate_dominators;
use std::collections::HashMap;

/// Replaces the redundant phis of all reachable blocks. Returns whether there was one.
pub fn simplify(code: &mut Code<'_>, cfg: &Cfg) -> bool {
    let mut has_changed = collapse_webs(code, cfg);
    let incoming = code.incoming(cfg.order.iter().copied());
    for &block in &cfg.order {
        has_changed |= merge(code, block, &incoming[block]);
    }
    if has_changed {
        code.settle();
    }
    has_changed
}

/// Replaces each phi that can only ever hold one other value, through any nest of loops.
///
/// In the graph in which values flow to the phis that take them, such a value dominates the phi.
fn collapse_webs(code: &mut Code<'_>, cfg: &Cfg) -> bool {
    let (mut takers, mut is_phi) = (code.per_value(Vec::new()), code.per_value(false));
    for (phi, input) in cfg.order.iter().flat_map(|&from| code.passed_by(from)) {
        takers[input].push(phi.index());
        is_phi[phi] = true;
    }
    let sources = code.values().filter(|&value| !is_phi[value] && !takers[value].is_empty());
    let flows = |value: usize| takers.0[value].iter().copied();
    let parents = immediate_dominators(takers.0.len(), sources.map(Value::index), flows);
    let mut has_changed = false;
    for &block in &cfg.order {
        for phi in code[block].phis.clone() {
            let Some(parent) = parents[phi.index()] else { continue };
            code.replace(phi, code.resolve(Value::new(parent as u32)));
            code.note(Change::PhiWeb);
            has_changed = true;
        }
    }
    has_changed
}

/// Replaces each phi of `block` that has one input, or the same inputs as an earlier one.
/// `incoming` has every edge that may be taken. Returns whether there was such a phi.
pub fn merge(code: &mut Code<'_>, block: usize, incoming: &[EdgeId]) -> bool {
    let (mut seen, mut has_changed) = (HashMap::new(), false);
    for (at, phi) in code[block].phis.clone().into_iter().enumerate() {
        if code.resolve(phi) != phi {
            continue;
        }
        let input = |&(from, edge): &EdgeId| code.resolve(code[from].edges[edge].passed[at]);
        let inputs: Vec<_> =
            incoming.iter().map(input).map(|it| (it != phi).then_some(it)).collect();
        let first = inputs.iter().flatten().next().copied();
        let sole = first.filter(|first| inputs.iter().flatten().all(|input| input == first));
        let (value, change) = match sole {
            Some(sole) => (sole, Change::SimplePhi),
            None => (*seen.entry((code.ty(phi), inputs)).or_insert(phi), Change::EqualPhis),
        };
        if value != phi {
            code.replace(phi, value);
            code.note(change);
            has_changed = true;
        }
    }
    has_changed
}
