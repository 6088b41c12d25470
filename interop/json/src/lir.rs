//! From a document to the text form.

use crate::document::machines_of;
use regproof_lir::Machine;
use regproof_lir::text::{self, Module, Version};
use std::collections::BTreeMap;

/// All of `module` as LIR text, in the lowest version that can say it. The moves on an edge become
/// a block of their own.
pub fn to_lir(module: &Module) -> String {
    let (machines, targets) = machines_of(module);
    let machines: Vec<_> = machines.into_iter().map(|it| it.clone().spelled_out()).collect();
    let functions = module.functions.iter();
    let versions =
        functions.map(|it| Version::of_function(&it.machine, &it.body, it.allocation.as_ref()));
    // Version 1 would declare a byte order for a machine that has none, and so allow more.
    let of_machine = |it: &Machine| {
        if it.reads_back_any_size() { Version::of_machine(it) } else { Version::Two }
    };
    let version = versions.chain(machines.iter().map(of_machine)).max();
    let version = version.unwrap_or_default();
    let mut out = String::from(version.line());
    // Several machines may have one name, which then means the latest definition.
    let (mut meanings, mut is_printed) = (BTreeMap::new(), vec![false; machines.len()]);
    for (unit, &at) in module.functions.iter().zip(&targets) {
        if meanings.insert(machines[at].name(), at) != Some(at) {
            out.push('\n');
            version.print_machine(&mut out, &machines[at]);
            is_printed[at] = true;
        }
        out.push('\n');
        text::print_function(&mut out, &unit.machine, &unit.body, unit.allocation.as_ref());
    }
    for (unused, _) in machines.iter().zip(is_printed).filter(|&(_, is_printed)| !is_printed) {
        out.push('\n');
        version.print_machine(&mut out, unused);
    }
    out
}
