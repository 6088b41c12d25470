//! The stored figures, and how far new ones may be from them.

use crate::Fallible;
use std::collections::BTreeMap;
use std::fmt;

/// Each figure's name is its input, its subject and its unit. Less is better.
pub type Figures = BTreeMap<String, f64>;

/// The unit of a figure from valgrind.
pub const COUNT: &str = "instructions";
/// Overhead and frames are the same everywhere, so this only spares renewing for a trifle.
const COST_TOLERANCE: f64 = 0.01;
/// The C library chooses its `memcpy` by the processor, and inlining shifts with unrelated edits.
const COUNT_TOLERANCE: f64 = 0.03;
const OTHER_COMPILER_TOLERANCE: f64 = 0.2;
const DECIMALS: usize = 5;

pub struct Baseline {
    pub compiler: String,
    pub figures: Figures,
}

impl Baseline {
    pub fn read(text: &str) -> Fallible<Self> {
        let mut lines = text.lines();
        let compiler = lines.next().unwrap_or_default().into();
        let figure = |line: &str| {
            let (name, number) = line.rsplit_once(' ')?;
            Some((name.into(), number.parse().ok().filter(|it: &f64| it.is_finite())?))
        };
        let figures = lines.map(|line| figure(line).ok_or(format!("{line:?} is not a figure")));
        Ok(Self { compiler, figures: figures.collect::<Result<_, _>>()? })
    }

    /// A line for each figure that has moved past its tolerance, and how many of those fail.
    pub fn compare(&self, new: &Self) -> (String, usize) {
        let (mut lines, mut failures) = (String::new(), 0);
        let mut count_tolerance = COUNT_TOLERANCE;
        if self.compiler != new.compiler {
            count_tolerance = OTHER_COMPILER_TOLERANCE;
            lines +=
                &format!("the baseline is from {}, so counts may differ more\n", self.compiler);
        }
        for (name, &now) in &new.figures {
            let tolerance = if name.ends_with(COUNT) { count_tolerance } else { COST_TOLERANCE };
            let Some(&was) = self.figures.get(name) else {
                lines += &format!("NEW     {name}: {}\n", number(now));
                failures += 1;
                continue;
            };
            let allowed = was * tolerance + 0.1f64.powi(DECIMALS as i32);
            if (now - was).abs() <= allowed {
                continue;
            }
            let (verdict, fails) = if now < was { ("better", 0) } else { ("WORSE", 1) };
            let (change, was, now) = (100.0 * (now / was - 1.0), number(was), number(now));
            lines += &format!("{verdict:7} {name}: {was} to {now} ({change:+.1}%)\n");
            failures += fails;
        }
        (lines, failures)
    }

    /// The new figures, and the old ones of any input that is not on this machine.
    pub fn renewed(mut self, mut new: Self) -> Self {
        let input = |name: &str| name.split(' ').next().map(String::from);
        self.figures.retain(|old, _| new.figures.keys().all(|name| input(name) != input(old)));
        new.figures.append(&mut self.figures);
        new
    }
}

fn number(figure: f64) -> String {
    format!("{figure:.DECIMALS$}").trim_end_matches('0').trim_end_matches('.').into()
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.compiler)?;
        self.figures.iter().try_for_each(|(name, &it)| writeln!(f, "{name} {}", number(it)))
    }
}

#[cfg(test)]
mod tests {
    use super::Baseline;

    const STORED: &str = "one\na x instructions 1000\na x overhead 0.5\nb x overhead 0\n";

    fn read(text: &str) -> Baseline {
        Baseline::read(text).unwrap()
    }

    #[test]
    fn only_a_figure_that_is_new_or_past_its_tolerance_fails() {
        for (new, failures) in [
            ("one\na x instructions 1029\na x overhead 0.504\nb x overhead 0", 0),
            ("one\na x instructions 1031\na x overhead 0.506\nb x overhead 0.001", 3),
            ("one\na x instructions 500", 0),
            ("one\na y instructions 1", 1),
            ("two\na x instructions 1190\na x overhead 0.506", 1),
            ("two\na x instructions 1210", 1),
        ] {
            assert_eq!(read(STORED).compare(&read(new)).1, failures, "{new}");
        }
        assert!(Baseline::read("one\na x overhead NaN").is_err());
    }

    #[test]
    fn renewing_keeps_the_inputs_that_were_not_there() {
        let renewed = read(STORED).renewed(read("two\na y overhead 0.25"));
        assert_eq!(renewed.to_string(), "two\na y overhead 0.25\nb x overhead 0\n");
    }
}
