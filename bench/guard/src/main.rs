//! Compares overhead, frame sizes and valgrind's instruction counts with a stored baseline.
//!
//! No clock is read, so the verdict does not depend on what else the machine is doing.

mod baseline;
mod counts;

use baseline::{Baseline, Figures};
use regproof_core::cost::{self, Total};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::text::{self, Unit};
use regproof_samples::{self as samples, Shape};
use std::process::{Command, ExitCode};
use std::{env, error::Error, fs, thread};

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: cargo run --release -p regproof-guard [-- --renew]";
const SHAPE_SIZE: usize = 1000;
/// Valgrind is slow, so it sees one in this many functions of a corpus file.
const CORPUS_STRIDE: usize = 16;

/// A LIR file, of whose functions one in `stride` has its instructions counted.
struct Input {
    name: String,
    source: String,
    /// None for a function so small that its count would be mostly set-up.
    stride: Option<usize>,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let result = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        _ if cfg!(debug_assertions) => Err(USAGE.into()),
        [] => run(false),
        ["--renew"] => run(true),
        [counts::CHILD, stride] => counts::child(stride),
        _ => Err(USAGE.into()),
    };
    result
        .map_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(renews: bool) -> Fallible<()> {
    let path = samples::checkout().join("bench/guard/baseline.txt");
    let stored = fs::read_to_string(&path).map_err(Into::into).and_then(|it| Baseline::read(&it));
    let stored = stored.map_err(|error| format!("{}: {error}", path.display()))?;
    let measured = Baseline { compiler: compiler()?, figures: measure_all(&inputs()?)? };
    let (changes, failures) = stored.compare(&measured);
    print!("{changes}");
    if renews {
        fs::write(&path, stored.renewed(measured).to_string())?;
        println!("renewed {}", path.display());
    } else if failures > 0 {
        let cure = "if that is meant, run `cargo run --release -p regproof-guard -- --renew`";
        return Err(format!("{failures} figures are worse than the baseline or new; {cure}").into());
    } else {
        println!("{} figures are no worse than the baseline", measured.figures.len());
    }
    Ok(())
}

fn compiler() -> Fallible<String> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let version = String::from_utf8(Command::new(rustc).arg("--version").output()?.stdout)?;
    let number = version.split_whitespace().nth(1).ok_or("rustc gave no version")?;
    Ok(format!("rustc {number} for {}", env::consts::ARCH))
}

fn inputs() -> Fallible<Vec<Input>> {
    let whole = |name: &str, source| Input { name: name.into(), source, stride: Some(1) };
    // Each function gets its machine, since two files may mean different ones by one name.
    let mut examples = String::new();
    for file in samples::files(&samples::checkout().join("examples"))? {
        let units = text::parse(&samples::read(&file)?)?.functions;
        examples.extend(units.iter().map(|unit| text::print(&unit.machine, &unit.body, None)));
    }
    let mut inputs = vec![whole("examples", examples)];
    inputs.extend(Shape::ALL.map(|shape| whole(shape.name(), shape.text(SHAPE_SIZE))));
    for Unit { machine, body, .. } in &text::parse(samples::QUALITY)?.functions {
        let (name, source) = (body.name().into(), text::print(machine, body, None));
        inputs.push(Input { name, source, stride: None });
    }
    let corpus = samples::has_shared().then(|| samples::files(&samples::shared_path("corpus")));
    for file in corpus.transpose()?.unwrap_or_default() {
        let (name, source) = (samples::name(&file), samples::read(&file)?);
        inputs.push(Input { name, source, stride: Some(CORPUS_STRIDE) });
    }
    Ok(inputs)
}

fn measure_all(inputs: &[Input]) -> Fallible<Figures> {
    thread::scope(|scope| {
        let threads: Vec<_> = inputs.iter().map(|it| scope.spawn(move || measure(it))).collect();
        let mut figures = Figures::new();
        for (thread, Input { name, .. }) in threads.into_iter().zip(inputs) {
            let measured = thread.join().map_err(|_| format!("{name}: a panic"))?;
            let measured = measured.map_err(|error| format!("{name}: {error}"))?;
            figures.extend(measured.into_iter().map(|(key, it)| (format!("{name} {key}"), it)));
        }
        Ok(figures)
    })
}

fn measure(input: &Input) -> Fallible<Figures> {
    let counts = input.stride.map(|stride| counts::measure(input, stride));
    let mut figures = counts.transpose()?.unwrap_or_default();
    let (units, mut allocator) = (text::parse(&input.source)?.functions, Allocator::new());
    for &algorithm in Algorithm::ALL {
        let (options, mut total) = (Options::new().algorithm(algorithm), Total::default());
        for Unit { machine, body, .. } in &units {
            let allocation = &allocator.allocate(machine, body, &options)?.allocation;
            total.add(&cost::measure(machine, body, allocation));
        }
        let (name, cost) = (algorithm.name(), total.cost());
        figures.insert(format!("{name} overhead"), cost.overhead);
        figures.insert(format!("{name} frames"), cost.frame_bytes as f64);
    }
    Ok(figures)
}
