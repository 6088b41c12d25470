//! The figures as Markdown tables that also read well on a terminal.

use crate::measure::{Figures, Subject};

type Figure = fn(&Figures) -> Option<f64>;

enum Column {
    /// A heading, how many decimals to show, and the figure.
    Plain(&'static str, usize, Figure),
    /// A heading and two figures. The column ends with the geometric mean of their ratios.
    Ratio(&'static str, Figure, Figure),
}

use Column::{Plain, Ratio};

const OURS_MS: Figure = |f| f.milliseconds(Subject::Ours);
const ION_MS: Figure = |f| f.milliseconds(Subject::Ion);
const FASTALLOC_MS: Figure = |f| f.milliseconds(Subject::Fastalloc);
const OUR_CHECKER_MS: Figure = |f| f.milliseconds(Subject::OurChecker);
const THEIR_CHECKER_MS: Figure = |f| f.milliseconds(Subject::TheirChecker);
const OUR_OVERHEAD: Figure = |f| Some(f.ours.overhead);
const ION_OVERHEAD: Figure = |f| Some(f.ion.overhead);
const OUR_FRAMES: Figure = |f| Some(f.ours.frame_bytes as f64);
const ION_FRAMES: Figure = |f| Some(f.ion.frame_bytes as f64);

const TABLES: [(&str, &[Column]); 4] = [
    (
        "Allocation time",
        &[
            Plain("functions", 0, |f| Some(f.functions as f64)),
            Plain("instructions", 0, |f| Some(f.ours.instructions as f64)),
            Plain("ours ms", 1, OURS_MS),
            Plain("ion ms", 1, ION_MS),
            Plain("fastalloc ms", 1, FASTALLOC_MS),
            Ratio("ours/ion", OURS_MS, ION_MS),
            Ratio("unvalidated/ion", |f| f.milliseconds(Subject::OursUnvalidated), ION_MS),
            Ratio("with check/ion", |f| f.milliseconds(Subject::OursChecked), ION_MS),
            Ratio("ours/fastalloc", OURS_MS, FASTALLOC_MS),
        ],
    ),
    (
        "Overhead",
        &[
            Plain("ours", 4, OUR_OVERHEAD),
            Plain("ion", 4, ION_OVERHEAD),
            Plain("fastalloc", 4, |f| Some(f.fastalloc?.overhead)),
            Ratio("ours/ion", OUR_OVERHEAD, ION_OVERHEAD),
            Ratio("loads/ion", |f| Some(f.ours.loads as f64), |f| Some(f.ion.loads as f64)),
            Ratio("stores/ion", |f| Some(f.ours.stores as f64), |f| Some(f.ion.stores as f64)),
            Ratio("copies/ion", |f| Some(f.ours.copies as f64), |f| Some(f.ion.copies as f64)),
        ],
    ),
    (
        "Frame bytes",
        &[
            Plain("ours", 0, OUR_FRAMES),
            Plain("ion", 0, ION_FRAMES),
            Plain("fastalloc", 0, |f| Some(f.fastalloc?.frame_bytes as f64)),
            Ratio("ours/ion", OUR_FRAMES, ION_FRAMES),
        ],
    ),
    (
        "Checking time, on ion's output",
        &[
            Plain("ours ms", 1, OUR_CHECKER_MS),
            Plain("regalloc2's ms", 1, THEIR_CHECKER_MS),
            Ratio("ours/regalloc2's", OUR_CHECKER_MS, THEIR_CHECKER_MS),
        ],
    ),
];

/// Every table, with a row for each named file. What was not measured is left out.
pub fn all(rows: &[(String, Figures)]) -> String {
    let names = rows.iter().map(|(name, _)| name.as_str());
    let first: Vec<String> =
        ["file"].into_iter().chain(names).chain(["geometric mean"]).map(String::from).collect();
    let mut out = String::new();
    for (title, columns) in TABLES {
        let cells: Vec<_> = columns.iter().filter_map(|column| column.cells(rows)).collect();
        if !cells.is_empty() {
            out += &format!("\n{title}\n\n{}", layout(&first, &cells));
        }
    }
    out
}

impl Column {
    /// The heading, a cell for each row, and the mean.
    fn cells(&self, rows: &[(String, Figures)]) -> Option<Vec<String>> {
        let all = |figure: Figure| rows.iter().map(|(_, f)| figure(f)).collect::<Option<Vec<_>>>();
        let (heading, decimals, values, mean) = match *self {
            Plain(heading, decimals, figure) => (heading, decimals, all(figure)?, None),
            Ratio(heading, above, below) => {
                let ratios: Vec<f64> =
                    all(above)?.iter().zip(all(below)?).map(|(a, b)| a / b).collect();
                let mean = geometric_mean(&ratios);
                (heading, 3, ratios, Some(mean))
            }
        };
        let show = |x: f64| if x.is_finite() { format!("{x:.decimals$}") } else { "-".into() };
        let body = values.into_iter().map(show).chain([mean.map(show).unwrap_or_default()]);
        Some([heading.into()].into_iter().chain(body).collect())
    }
}

/// It is not a number if any ratio is 0 or has no value, since dropping those would flatter one side.
fn geometric_mean(ratios: &[f64]) -> f64 {
    let logarithm = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
    if logarithm.is_finite() { logarithm.exp() } else { f64::NAN }
}

fn layout(first: &[String], columns: &[Vec<String>]) -> String {
    let width = |cells: &[String]| cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
    let mut out = String::new();
    for (row, name) in first.iter().enumerate() {
        out += &format!("| {name:<0$} |", width(first));
        columns.iter().for_each(|cells| out += &format!(" {:>1$} |", cells[row], width(cells)));
        if row == 0 {
            out += &format!("\n|-{}-|", "-".repeat(width(first)));
            columns.iter().for_each(|cells| out += &format!("-{}:|", "-".repeat(width(cells))));
        }
        out.push('\n');
    }
    out
}

#[cfg(test)]
mod tests {
    use super::geometric_mean;

    #[test]
    fn the_mean_is_geometric_and_hides_no_row() {
        assert!((geometric_mean(&[0.5, 8.0]) - 2.0).abs() < 1e-12);
        assert!(geometric_mean(&[0.5, 0.0]).is_nan());
        assert!(geometric_mean(&[0.5, f64::NAN]).is_nan());
    }
}
