//! A Markdown table, built a column at a time.

use super::geometric_mean;
use std::fmt;

/// Each column starts with its heading. The first names the rows.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new<'n>(heading: &str, rows: impl IntoIterator<Item = &'n str>) -> Self {
        Self(Vec::new()).words(heading, rows.into_iter().map(|name| name.replace('|', "\\|")))
    }

    /// A column with too few cells ends with empty ones.
    pub fn words(mut self, heading: &str, cells: impl IntoIterator<Item = String>) -> Self {
        let mut column: Vec<String> = [heading.into()].into_iter().chain(cells).collect();
        column.resize(self.0.first().unwrap_or(&column).len(), String::new());
        self.0.push(column);
        self
    }

    pub fn figures(
        self,
        heading: &str,
        decimals: usize,
        of: impl IntoIterator<Item = f64>,
    ) -> Self {
        self.words(heading, of.into_iter().map(|figure| number(figure, decimals)))
    }

    /// The last row gets the geometric mean.
    pub fn ratios(self, heading: &str, ratios: &[f64]) -> Self {
        self.figures(heading, 3, ratios.iter().copied().chain([geometric_mean(ratios)]))
    }
}

/// A figure that is not negative, with commas between its thousands.
pub fn number(figure: f64, decimals: usize) -> String {
    if !figure.is_finite() {
        return "-".into();
    }
    let mut text = format!("{figure:.decimals$}");
    let digits = text.find('.').unwrap_or(text.len());
    (1..digits).rev().filter(|at| (digits - at) % 3 == 0).for_each(|at| text.insert(at, ','));
    text
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |cells: &[String]| cells.iter().map(|it| it.chars().count()).max().unwrap_or(0);
        let Some((names, columns)) = self.0.split_first() else { return Ok(()) };
        for (row, name) in names.iter().enumerate() {
            write!(f, "| {name:<0$} |", width(names))?;
            columns
                .iter()
                .try_for_each(|cells| write!(f, " {:>1$} |", cells[row], width(cells)))?;
            if row == 0 {
                write!(f, "\n|-{}-|", "-".repeat(width(names)))?;
                columns
                    .iter()
                    .try_for_each(|cells| write!(f, "-{}:|", "-".repeat(width(cells))))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
