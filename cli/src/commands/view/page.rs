//! The page: its markup, styles and scripts, and the data, in one file.

use serde_json::Value;

const MARKUP: &str = include_str!("assets/page.html");
const STYLES: [&str; 3] = [
    include_str!("assets/theme.css"),
    include_str!("assets/page.css"),
    include_str!("assets/chart.css"),
];
/// They share one scope, and only the last does anything as it loads.
const SCRIPTS: [&str; 15] = [
    include_str!("assets/dom.js"),
    include_str!("assets/model.js"),
    include_str!("assets/query.js"),
    include_str!("assets/layouts.js"),
    include_str!("assets/scroller.js"),
    include_str!("assets/code.js"),
    include_str!("assets/lanes.js"),
    include_str!("assets/path.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/pane.js"),
    include_str!("assets/chart.js"),
    include_str!("assets/panels.js"),
    include_str!("assets/functions.js"),
    include_str!("assets/commands.js"),
    include_str!("assets/main.js"),
];

/// An element that holds `data`. Without a `<`, nothing in it can end it or start a comment.
pub fn data_element(id: &str, data: &Value) -> String {
    let text = data.to_string().replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{text}</script>\n")
}

/// The parts of the page around `data`, which are [`data_element`]s.
pub fn assemble(data: impl IntoIterator<Item = String>) -> Vec<String> {
    let markup =
        MARKUP.replace("<!-- styles -->", &format!("<style>\n{}</style>", STYLES.concat()));
    let (above, below) = markup.split_once("<!-- scripts -->").expect("the markup has this mark");
    let scripts = SCRIPTS.map(|script| format!("<script>\n\"use strict\";\n{script}</script>\n"));
    [above.into()].into_iter().chain(data).chain(scripts).chain([below.into()]).collect()
}
