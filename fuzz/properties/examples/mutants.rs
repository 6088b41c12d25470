//! Has the checker and execution judge mutants of cases with every feature, and prints the verdicts
//! for each change. It fails if the checker accepts a mutant that execution refutes, if either
//! rejects a harmless one, or if some change was never made.

use regproof_fuzz::{Fault, Feature, Features};
use regproof_properties::{Property, Tester};
use std::error::Error;
use std::process::ExitCode;

const USAGE: &str = "usage: mutants [--without FEATURE,...] RISKY_MUTANTS [SEED]";
/// Of so many cases, one gets harmless mutants and the others risky ones.
const SHARE: u64 = 3;
const MOST_FINDINGS: usize = 20;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut features = Features::ALL;
    if let [option, names, ..] = &arguments[..]
        && option == "--without"
    {
        let named: Option<Vec<_>> = names.split(',').map(Feature::from_name).collect();
        features = features.without(named.ok_or(USAGE)?);
        arguments.drain(..2);
    }
    let numbers: Result<Vec<u32>, _> = arguments.iter().map(|it| it.parse()).collect();
    let (wanted, seed) = match numbers.map_err(|_| USAGE)?[..] {
        [wanted] => (wanted, 0),
        [wanted, seed] => (wanted, seed),
        _ => return Err(USAGE.into()),
    };
    let (mut tester, mut reducer) =
        (Tester::new().features(features).reduce(false), Tester::new().features(features));
    let (mut findings, mut failures, mut cases) = (Vec::<Fault>::new(), 0, 0);
    while tester.verdicts().risky().iter().sum::<u64>() < wanted.into() && failures < wanted {
        let property =
            if cases % SHARE == 0 { Property::Completeness } else { Property::Soundness };
        let input = (u64::from(seed) << 32 | cases).to_le_bytes();
        cases += 1;
        let Err(violation) = tester.test(property, &input) else { continue };
        failures += 1;
        if findings.len() < MOST_FINDINGS && !findings.iter().any(|it| it.is_like(&violation.fault))
        {
            findings.push(violation.fault.clone());
            let reduced = reducer.test(property, &input).err().unwrap_or(violation);
            println!("violated {} in case {cases}\n{reduced}", property.name());
        }
    }
    let untested = tester.verdicts().untested().concat();
    println!("{}\n{failures} of {cases} cases failed", tester.verdicts());
    untested.iter().for_each(|change| println!("no mutant had the change `{change}`"));
    Ok(if failures == 0 && untested.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
