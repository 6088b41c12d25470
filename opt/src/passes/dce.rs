//! Dead code: marks what effects and snapshots need, and sweeps the rest.

use super::Change;
use crate::code::Code;

pub fn run(code: &mut Code<'_>) {
    let (phi_inputs, mut is_live) = (code.phi_inputs(), code.per_value(false));
    let roots = code.insts().filter(|&id| !code[id].is_removable());
    let mut pending: Vec<_> = roots.flat_map(|id| code[id].uses()).collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value], true) {
            let inst = code.definition(value).map(|id| &code[id]).filter(|it| it.is_removable());
            pending.extend(inst.into_iter().flat_map(|inst| inst.uses()));
            pending.extend(&phi_inputs[value]);
        }
    }
    for block in code.blocks() {
        let mut insts = std::mem::take(&mut code[block].insts);
        let count = insts.len();
        insts.retain(|&id| {
            !code[id].is_removable() || code[id].output().is_some_and(|it| is_live[it])
        });
        (insts.len()..count).for_each(|_| code.note(Change::DeadInst));
        code[block].insts = insts;
        let dead = code[block].phis.iter().filter(|&&phi| !is_live[phi]).count();
        (0..dead).for_each(|_| code.note(Change::DeadPhi));
    }
    code.retain_phis(|_, phi| is_live[phi]);
}
