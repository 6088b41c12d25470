//! Errors, shown on the lines of the source.

use crate::json;
use crate::source::Source;
use crate::words::{one_line, printable};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regproof_lir::Place;
use regproof_lir::text::{ParseError, Unit};
use std::ops::Range;

/// The exit status. The worst that occurs is the command's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Fine = 0,
    /// A wrong allocation, or a difference in execution.
    Wrong = 1,
    /// Bad input or usage, or work that was left undone.
    BadInput = 2,
}

struct Label {
    span: Range<usize>,
    text: String,
}

/// Labels in one file. The first is what the error is about.
struct Excerpt<'s> {
    source: &'s Source,
    labels: Vec<Label>,
}

#[must_use]
pub struct Diagnostic<'s> {
    pub status: Status,
    pub title: String,
    /// The name of the rule that is broken.
    rule: Option<&'static str>,
    excerpts: Vec<Excerpt<'s>>,
    footers: Vec<(Level<'static>, String)>,
}

impl<'s> Diagnostic<'s> {
    fn new(status: Status, title: String) -> Self {
        Self { status, title, rule: None, excerpts: Vec::new(), footers: Vec::new() }
    }

    pub fn wrong(title: impl Into<String>) -> Self {
        Self::new(Status::Wrong, title.into())
    }

    pub fn bad_input(title: impl Into<String>) -> Self {
        Self::new(Status::BadInput, title.into())
    }

    pub fn warning(title: impl Into<String>) -> Self {
        Self::new(Status::Fine, title.into())
    }

    pub fn syntax(source: &'s Source, error: &ParseError) -> Self {
        Self::bad_input(error.message()).spans(source, [(error.span(), String::new())])
    }

    pub fn rule(self, rule: &'static str) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Level::NOTE, text.into()));
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Level::HELP, text.into()));
        self
    }

    /// Points at bytes of `source`. The first label is the main one.
    pub fn spans(
        mut self,
        source: &'s Source,
        labels: impl IntoIterator<Item = (Range<usize>, String)>,
    ) -> Self {
        let labels: Vec<Label> =
            labels.into_iter().map(|(span, text)| Label { span, text }).collect();
        if !labels.is_empty() {
            self.excerpts.push(Excerpt { source, labels });
        }
        self
    }

    /// Points at those parts of `unit` that `source` has, or else at its first line.
    pub fn places(
        self,
        source: &'s Source,
        unit: &Unit,
        labels: impl IntoIterator<Item = (Place, String)>,
    ) -> Self {
        let (mut places, texts): (Vec<Place>, Vec<String>) = labels.into_iter().unzip();
        places.push(Place::Function);
        let mut spans = unit.locate(&source.text, &places);
        let header = spans.pop().flatten().map(|span| (span, String::new()));
        let found = spans.into_iter().zip(texts).filter_map(|(span, text)| Some((span?, text)));
        let found: Vec<_> = found.collect();
        if found.is_empty() { self.spans(source, header) } else { self.spans(source, found) }
    }

    /// The text for a terminal, with colours that the stream strips where they are not wanted.
    pub fn render(&self) -> String {
        let level = if self.status == Status::Fine { Level::WARNING } else { Level::ERROR };
        let title = level.primary_title(one_line(&self.title));
        let title = if let Some(rule) = self.rule { title.id(rule) } else { title };
        let footers =
            self.footers.iter().map(|(level, text)| level.clone().message(printable(text)));
        let group = Group::with_title(title)
            .elements(self.excerpts.iter().map(Excerpt::snippet))
            .elements(footers);
        Renderer::styled().render(&[group]) + "\n\n"
    }

    pub fn json(&self) -> json::Error {
        let places = self.excerpts.iter().flat_map(|Excerpt { source, labels }| {
            labels.iter().map(|Label { span, text }| {
                let (line, column) = source.position(span.start);
                json::Place { file: source.name_of_text(), line, column, label: text.clone() }
            })
        });
        json::Error {
            kind: if self.status == Status::Wrong { "wrong" } else { "bad_input" },
            rule: self.rule,
            message: self.title.clone(),
            places: places.collect(),
            notes: self.footers.iter().map(|(_, text)| text.clone()).collect(),
        }
    }
}

impl Excerpt<'_> {
    fn snippet(&self) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
        let spans = self.labels.iter().map(|label| label.span.clone());
        let all = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let shown = self.source.whole_lines(all);
        // The renderer ends lines only at line feeds. These replacements move no byte.
        let text = self.source.text[shown.clone()].replace("\r\n", " \n").replace('\r', "\n");
        let annotations = self.labels.iter().enumerate().map(|(number, Label { span, text })| {
            let kind = if number == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let annotation = kind.span(span.start - shown.start..span.end - shown.start);
            annotation.label(Some(one_line(text)).filter(|text| !text.is_empty()))
        });
        Snippet::source(text)
            .path(printable(&self.source.name_of_text()))
            .line_start(self.source.line(shown.start).0)
            .annotations(annotations)
    }
}
