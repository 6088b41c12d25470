//! Each allocator's time against its overhead, as SVG. The same figures give the same bytes.

use super::{geometric_mean, largest, smallest};
use std::ops::Range;

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 460.0;
/// Where the axes run, in pixels, from their low ends to their high ones.
const ACROSS: Range<f64> = 70.0..580.0;
const UP: Range<f64> = 400.0..50.0;
const LEGEND_STEP: f64 = 24.0;
/// How far an axis reaches past its last point, as a factor.
const MARGIN: f64 = 1.2;
/// Okabe and Ito's colours, which the colour-blind tell apart, and which show on white and black.
const COLOURS: [&str; 6] = ["#0072b2", "#009e73", "#56b4e9", "#cc79a7", "#e69f00", "#d55e00"];
const STYLE: &str = "\
text{font:13px sans-serif;fill:#1f2328}.title{font-weight:bold;font-size:15px}\
.page{fill:#fff}.mean{stroke:#fff;stroke-width:1.5}.grid{stroke:#e1e4e8}.base{stroke:#8c959f}\
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.mean{stroke:#0d1117}\
.grid{stroke:#2a3038}}";

/// One allocator's ratios to ion, a pair for each file.
pub struct Series {
    pub name: &'static str,
    pub times: Vec<f64>,
    pub overheads: Vec<f64>,
}

/// A logarithmic axis.
struct Axis {
    values: Range<f64>,
    pixels: Range<f64>,
}

fn can_be_drawn(value: f64) -> bool {
    value.is_finite() && value > 0.0
}

impl Axis {
    fn new<'v>(values: impl Iterator<Item = &'v f64> + Clone, pixels: Range<f64>) -> Self {
        let values = values.copied().filter(|&value| can_be_drawn(value)).chain([1.0]);
        Self { values: smallest(values.clone()) / MARGIN..largest(values) * MARGIN, pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let part = (value / self.values.start).ln() / (self.values.end / self.values.start).ln();
        self.pixels.start + part * (self.pixels.end - self.pixels.start)
    }

    /// The round values on the axis, with their places and the classes of their lines.
    fn ticks(&self) -> impl Iterator<Item = (f64, f64, &str)> {
        let decade = |power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power) / 1000.0);
        let ticks = (0..7).flat_map(decade).filter(|tick| self.values.contains(tick));
        ticks.map(|tick| (tick, self.place(tick), if tick == 1.0 { "base" } else { "grid" }))
    }
}

pub fn plot(series: &[Series]) -> String {
    let across = Axis::new(series.iter().flat_map(|series| &series.times), ACROSS);
    let up = Axis::new(series.iter().flat_map(|series| &series.overheads), UP);
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}">"#),
        format!("<style>{STYLE}</style>"),
        format!(r#"<rect class="page" width="{WIDTH}" height="{HEIGHT}" rx="6"/>"#),
    ];
    lines.extend(frame(&across, &up));
    let dot = |time: f64, overhead: f64, look: String| {
        let (x, y) = (across.place(time), up.place(overhead));
        (can_be_drawn(time) && can_be_drawn(overhead))
            .then(|| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" {look}/>"#))
    };
    let coloured = || series.iter().zip(COLOURS.iter().rev().take(series.len()).rev().cycle());
    for (Series { times, overheads, .. }, colour) in coloured() {
        let look = || format!(r#"r="3" fill="{colour}" opacity=".7""#);
        lines.extend(times.iter().zip(overheads).filter_map(|(&x, &y)| dot(x, y, look())));
    }
    for (row, (Series { name, times, overheads }, colour)) in coloured().enumerate() {
        let look = format!(r#"r="8" fill="{colour}" class="mean""#);
        let (x, y) = (ACROSS.end + 24.0, UP.end + LEGEND_STEP * (row as f64 + 0.5));
        lines.push(format!(r#"<circle cx="{x}" cy="{y}" {look}/>"#));
        lines.push(text(x + 14.0, y + 4.0, "start", name));
        lines.extend(dot(geometric_mean(times), geometric_mean(overheads), look));
    }
    lines.join("\n") + "\n</svg>\n"
}

/// The grid, the axes' labels and the title.
fn frame(across: &Axis, up: &Axis) -> Vec<String> {
    let ((left, right), (bottom, top)) = ((ACROSS.start, ACROSS.end), (UP.start, UP.end));
    let mut lines = Vec::new();
    for (tick, x, class) in across.ticks() {
        lines.push(format!(r#"<path class="{class}" d="M{x:.1} {top}V{bottom}"/>"#));
        lines.push(text(x, bottom + 18.0, "middle", &tick.to_string()));
    }
    for (tick, y, class) in up.ticks() {
        lines.push(format!(r#"<path class="{class}" d="M{left} {y:.1}H{right}"/>"#));
        lines.push(text(left - 8.0, y + 4.0, "end", &tick.to_string()));
    }
    let title = "Lower and further left is better";
    let upright = text(-(top + bottom) / 2.0, 24.0, "middle", "overhead against ion");
    lines.extend([
        format!(r#"<text class="title" x="{left}" y="30">{title}</text>"#),
        text((left + right) / 2.0, bottom + 42.0, "middle", "allocation time against ion"),
        format!(r#"<g transform="rotate(-90)">{upright}</g>"#),
        text(right + 16.0, bottom - 18.0, "start", "small: one file"),
        text(right + 16.0, bottom, "start", "large: the mean"),
    ]);
    lines
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::{Series, plot};

    #[test]
    fn a_ratio_with_no_value_is_not_drawn() {
        let series = Series { name: "a", times: vec![0.2, 0.3], overheads: vec![0.5, f64::NAN] };
        let drawn = plot(&[series]);
        assert_eq!(drawn.matches("<circle").count(), 2, "one file, and the legend");
        assert!(!drawn.contains("NaN") && drawn.contains(">0.5<"), "{drawn}");
    }
}
