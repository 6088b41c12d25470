//! regalloc2's allocations and their mutants, from `shared` beside the checkout.

use regproof_checker::Checker;
use regproof_lir::text::{self, Module};

fn load(name: &str) -> Module {
    text::parse(&regproof_samples::shared(&format!("cases/{name}"))).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn regalloc2_allocations_are_accepted() {
    let mut checker = Checker::new();
    let files = ["lua-x64.ion.lir.xz", "lua-aarch64.fastalloc.lir.xz"];
    for module in files.into_iter().map(load) {
        assert!(!module.functions.is_empty());
        for unit in &module.functions {
            let verdict =
                checker.check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap());
            assert_eq!(verdict, Ok(()), "{}", unit.body.name());
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn mutants_are_judged_by_their_labels() {
    let module = load("mutants.lir.xz");
    assert_eq!(module.functions.len(), 1500);
    let mut checker = Checker::new();
    for unit in &module.functions {
        let name = unit.body.name();
        let verdict = checker.check(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap());
        assert_eq!(verdict.is_ok(), name.starts_with("ok_"), "{name}: {verdict:?}");
        if let Err(error) = verdict {
            assert!(!error.is_malformed_function(), "{name}: {error}");
            assert_eq!(error.read().is_some(), error.kind().is_data_flow(), "{name}: {error}");
        }
    }
}
