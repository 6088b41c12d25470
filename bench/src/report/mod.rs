//! The figures, as Markdown that also reads well on a terminal.

mod plot;
mod table;
pub mod targets;

pub use plot::{Series, plot};
pub use table::Table;
pub use targets::Target;

use regproof_bench::Fallible;
use std::fmt;
use std::ops::Range;

const TARGETS: &str = "Targets";

#[derive(Default)]
pub struct Report {
    tables: Vec<(&'static str, Table)>,
    reached: Vec<(Target, f64)>,
    pub plot: Option<String>,
}

impl Report {
    pub fn table(&mut self, title: &'static str, table: Table) {
        self.tables.push((title, table));
    }

    pub fn reach(&mut self, target: Target, figure: f64) {
        self.reached.push((target, figure));
    }

    /// `page`, with each table that was measured in place of the one after its comment
    /// `<!-- TITLE -->`. A target that was not measured keeps its figure.
    pub fn record_in(&self, page: &str) -> Fallible<String> {
        let mut page = page.to_string();
        let reached = [targets::read(&page[find(&page, TARGETS)?]), self.reached.clone()].concat();
        let targets = (TARGETS, targets::table(&reached));
        for (title, table) in self.tables.iter().chain([&targets]) {
            page.replace_range(find(&page, title)?, &table.to_string());
        }
        Ok(page)
    }
}

/// The lines of the table that follows the comment with `title`.
fn find(page: &str, title: &str) -> Fallible<Range<usize>> {
    let mark = format!("<!-- {title} -->\n");
    let start = page.find(&mark).ok_or(format!("the page has no line {}", mark.trim()))?;
    let start = start + mark.len();
    let lines = page[start..].split_inclusive('\n').take_while(|line| line.starts_with('|'));
    Ok(start..start + lines.map(str::len).sum::<usize>())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets = (!self.reached.is_empty()).then(|| (TARGETS, targets::table(&self.reached)));
        let mut tables = self.tables.iter().chain(&targets);
        tables.try_for_each(|(title, table)| write!(f, "\n{title}\n\n{table}"))
    }
}

/// It is not a number if any ratio is 0 or has no value, since dropping those would flatter one side.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    let logarithm = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
    if logarithm.is_finite() { logarithm.exp() } else { f64::NAN }
}

pub fn largest(figures: impl IntoIterator<Item = f64>) -> f64 {
    figures.into_iter().fold(f64::NAN, f64::max)
}

pub fn smallest(figures: impl IntoIterator<Item = f64>) -> f64 {
    figures.into_iter().fold(f64::NAN, f64::min)
}

#[cfg(test)]
mod tests {
    use super::{Report, Table, geometric_mean, targets};

    #[test]
    fn the_mean_is_geometric_and_hides_no_row() {
        assert!((geometric_mean(&[0.5, 8.0]) - 2.0).abs() < 1e-12);
        assert!(geometric_mean(&[0.5, 0.0]).is_nan());
        assert!(geometric_mean(&[0.5, f64::NAN]).is_nan());
    }

    #[test]
    fn recording_replaces_what_was_measured_and_nothing_else() {
        let mut first = Report::default();
        first.reach(targets::TIME, 0.9);
        first.reach(targets::HUGE, 1234.0);
        let page = "a\n<!-- Targets -->\n\nb\n<!-- Text -->\n| old |\n| old |\n\n| other |\n";
        let page = first.record_in(page).unwrap();

        let mut second = Report::default();
        second.reach(targets::TIME, 0.125);
        second.table("Text", Table::new("file", ["f"]).figures("n", 0, [7.0]));
        let page = second.record_in(&page).unwrap();
        assert!(page.contains("0.125") && !page.contains("0.900") && page.contains("1,234"));
        assert!(page.ends_with("-->\n| file | n |\n|------|--:|\n| f    | 7 |\n\n| other |\n"));

        second.table("Absent", Table::new("file", []));
        assert!(second.record_in(&page).is_err());
    }
}
