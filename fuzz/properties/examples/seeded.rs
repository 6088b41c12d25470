//! Tests properties in turn, with no feedback from coverage, until one fails or the time is up.
//!
//! The inputs are the files of any `--inputs` folders, whatever the time, and then seeds from 0.

use regproof_fuzz::{Feature, Features};
use regproof_properties::{Property, Tester};
use std::error::Error;
use std::process::ExitCode;
use std::{fs, time::Instant};

const USAGE: &str = "usage: seeded [--no-reduce] [--without FEATURE,...] [--inputs FOLDER]... \
                     SECONDS [PROPERTY...]";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (mut tester, mut files, mut properties) = (Tester::new(), Vec::new(), Vec::new());
    let mut arguments = std::env::args().skip(1);
    let seconds: f64 = loop {
        match arguments.next().ok_or(USAGE)?.as_str() {
            "--no-reduce" => tester = tester.reduce(false),
            "--without" => {
                let names = arguments.next().ok_or(USAGE)?;
                let features: Option<Vec<_>> = names.split(',').map(Feature::from_name).collect();
                tester = tester.features(Features::ALL.without(features.ok_or(USAGE)?));
            }
            "--inputs" => {
                for entry in fs::read_dir(arguments.next().ok_or(USAGE)?)? {
                    files.push(fs::read(entry?.path())?);
                }
                files.sort();
            }
            number => break number.parse().map_err(|_| USAGE)?,
        }
    };
    for name in arguments {
        properties.push(Property::from_name(&name).ok_or(USAGE)?);
    }
    let properties = if properties.is_empty() { Property::ALL } else { &properties };
    let (start, mut count) = (Instant::now(), 0);
    let seeds = (0u64..).take_while(|_| start.elapsed().as_secs_f64() < seconds);
    let inputs = files.into_iter().chain(seeds.map(|seed| seed.to_le_bytes().into()));
    for (input, property) in inputs.zip(properties.iter().cycle()) {
        count += 1;
        if let Err(violation) = tester.test(*property, &input) {
            let elapsed = start.elapsed().as_secs_f64();
            print!("violated {} inputs {count} seconds {elapsed:.1}\n{violation}", property.name());
            return Ok(ExitCode::FAILURE);
        }
    }
    println!("{count:>9} inputs, and no violation");
    tester.tally().iter().for_each(|(outcome, count)| println!("{count:>9} {outcome}"));
    Ok(ExitCode::SUCCESS)
}
