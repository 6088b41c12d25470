//! What the project holds itself to: a bar that it must pass, and an aim beyond that.

use super::table::{Table, number};

#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    name: &'static str,
    bar: f64,
    aim: Option<f64>,
    /// Whether more is better.
    is_floor: bool,
}

const fn at_most(name: &'static str, bar: f64, aim: Option<f64>) -> Target {
    Target { name, bar, aim, is_floor: false }
}

const fn at_least(name: &'static str, bar: f64) -> Target {
    Target { name, bar, aim: None, is_floor: true }
}

/// Defines each target, and `ALL` in the same order.
macro_rules! targets {
    ($($name:ident = $target:expr;)*) => {
        $(pub const $name: Target = $target;)*
        const ALL: &[Target] = &[$($name),*];
    };
}

targets! {
    UNSEEN_TIME = at_most("allocation time, unseen programs", 0.28, Some(0.2));
    UNSEEN_CHECKED_TIME = at_most("allocation and check, unseen programs", 0.4, Some(0.3));
    TIME = at_most("allocation time against ion", 0.35, Some(0.2));
    WORST_TIME = at_most("allocation time, worst file", 0.5, None);
    CHECKER_TIME = at_most("checking time against regalloc2's checker", 0.06, Some(0.02));
    CHECKED_TIME = at_most("allocation and check against ion alone", 0.5, Some(0.25));
    OVERHEAD = at_most("overhead against ion", 0.55, Some(0.4));
    WORST_OVERHEAD = at_most("overhead, worst file", 0.7, None);
    BOUND = at_most("overhead against the lower bound, unseen programs", 1.12, Some(1.05));
    WORST_CASE = at_most("overhead against the best known, worst case", 1.25, Some(1.0));
    RUN_TIME = at_most("run time under Wasmtime against ion", 0.9, Some(0.87));
    WORST_RUN_TIME = at_most("run time, worst program", 1.02, None);
    PROGRAMS = at_least("programs run under Wasmtime", 8.0);
    COMPILE_TIME = at_most("Wasmtime's compile time, our checker on", 0.85, Some(0.72));
    CODE_SIZE = at_most("code size against ion", 1.0, Some(0.93));
    FRAMES = at_most("frame bytes against ion", 1.15, Some(1.0));
    X86_FRAMES = at_most("frame bytes on x86-64 against ion", 1.3, Some(1.0));
    PEAK_MEMORY = at_most("peak memory on the largest function against ion", 1.0, Some(0.5));
    CHECKED_PEAK_MEMORY = at_most("peak memory with check against ion alone", 1.0, None);
    TIME_GROWTH = at_most("time at ten times the size, worst shape", 20.0, Some(12.0));
    MEMORY_GROWTH = at_most("memory at ten times the size, worst shape", 20.0, Some(12.0));
    CHECKER_GROWTH = at_most("checking at ten times the size, worst shape", 20.0, None);
    HUGE = at_most("resident MB for a million instructions, worst shape", 1000.0, None);
    HEAP_CALLS = at_most("heap allocations for a small function", 5.0, Some(1.0));
    READING = at_least("reading MB/s, worst file", 50.0);
    PRINTING = at_least("printing MB/s, worst file", 50.0);
    SCALING = at_least("command line's speed-up for each core", 0.75);
}

impl Target {
    fn verdict(self, figure: f64) -> &'static str {
        let meets = |limit| if self.is_floor { figure >= limit } else { figure <= limit };
        match self.aim {
            _ if figure.is_nan() => "-",
            Some(aim) if meets(aim) => "aim",
            _ if meets(self.bar) => "bar",
            _ => "MISSED",
        }
    }

    /// The figure rounded, but never so far that it would be read back with another verdict.
    fn show(self, figure: f64) -> String {
        let keeps_verdict = |&decimals: &usize| {
            let rounded = format!("{figure:.decimals$}").parse();
            rounded.is_ok_and(|rounded| self.verdict(rounded) == self.verdict(figure))
        };
        number(figure, (self.decimals()..20).find(keeps_verdict).unwrap_or(20))
    }

    fn decimals(self) -> usize {
        match self.bar {
            ..5.0 => 3,
            5.0..50.0 if !self.is_floor => 1,
            _ => 0,
        }
    }
}

/// A row for each target that has a figure. Of two figures, the later counts.
pub fn table(reached: &[(Target, f64)]) -> Table {
    let latest = |target: &Target| reached.iter().rfind(|(it, _)| it == target);
    let rows: Vec<_> = ALL.iter().filter_map(latest).collect();
    let column = |cell: fn(Target, f64) -> String| rows.iter().map(move |row| cell(row.0, row.1));
    Table::new("figure", rows.iter().map(|(target, _)| target.name))
        .words("measured", column(Target::show))
        .words("bar", column(|it, _| format!("{} {}", if it.is_floor { '≥' } else { '≤' }, it.bar)))
        .words("aim", column(|it, _| it.aim.map(|aim| aim.to_string()).unwrap_or_default()))
        .words("meets", column(|target, figure| target.verdict(figure).into()))
}

/// The figures of a table that [`table`] made.
pub fn read(table: &str) -> Vec<(Target, f64)> {
    let row = |line: &str| {
        let mut cells = line.split('|').skip(1).map(str::trim);
        let (name, figure) = (cells.next()?, cells.next()?.replace(',', "").parse().ok()?);
        Some((*ALL.iter().find(|target| target.name == name)?, figure))
    };
    table.lines().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::{READING, TIME};

    #[test]
    fn a_verdict_knows_which_way_is_better() {
        let verdicts = [0.2, 0.35, 0.36, f64::NAN].map(|figure| TIME.verdict(figure));
        assert_eq!(verdicts, ["aim", "bar", "MISSED", "-"]);
        assert_eq!([49.0, 50.0].map(|figure| READING.verdict(figure)), ["MISSED", "bar"]);
    }

    #[test]
    fn rounding_never_turns_a_miss_into_a_pass() {
        assert_eq!([0.3402, 0.3502].map(|figure| TIME.show(figure)), ["0.340", "0.3502"]);
        assert_eq!(READING.show(49.8), "49.8");
    }
}
