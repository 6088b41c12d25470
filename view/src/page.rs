//! The page: its markup, styles and scripts, and the data, in one file.

use crate::entry::{COUNTS, Entry};
use serde_json::json;

const MARKUP: &str = include_str!("../assets/page.html");
const STYLES: [&str; 3] = [
    include_str!("../assets/theme.css"),
    include_str!("../assets/page.css"),
    include_str!("../assets/chart.css"),
];
/// They share one scope, and only the last does anything as it loads.
const SCRIPTS: [&str; 18] = [
    include_str!("../assets/dom.js"),
    include_str!("../assets/model.js"),
    include_str!("../assets/query.js"),
    include_str!("../assets/layouts.js"),
    include_str!("../assets/scroller.js"),
    include_str!("../assets/code.js"),
    include_str!("../assets/lanes.js"),
    include_str!("../assets/path.js"),
    include_str!("../assets/overview.js"),
    include_str!("../assets/pane.js"),
    include_str!("../assets/chart.js"),
    include_str!("../assets/panels.js"),
    include_str!("../assets/costs.js"),
    include_str!("../assets/faults.js"),
    include_str!("../assets/address.js"),
    include_str!("../assets/functions.js"),
    include_str!("../assets/commands.js"),
    include_str!("../assets/main.js"),
];

/// An element that holds `json`. Without a `<`, nothing in it can end it or start a comment.
fn data_element(id: &str, json: &str) -> String {
    let text = json.replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{text}</script>\n")
}

/// The page for `entries`, as parts to be written one after another. `files` has a title for each
/// side, and there must be at least one entry.
pub fn page(files: &[&str], entries: Vec<Entry>) -> Vec<String> {
    let listed = Vec::from_iter(entries.iter().map(|entry| &entry.listed));
    let counts = COUNTS.map(|(name, _)| name);
    let index = json!({ "files": files, "counts": counts, "functions": listed }).to_string();
    let details = entries.into_iter().enumerate();
    let details = details.map(|(at, it)| data_element(&format!("function-{at}"), &it.details));
    let data = [data_element("index", &index)].into_iter().chain(details);
    let markup =
        MARKUP.replace("<!-- styles -->", &format!("<style>\n{}</style>", STYLES.concat()));
    let (above, below) = markup.split_once("<!-- scripts -->").expect("the markup has this mark");
    let scripts = SCRIPTS.map(|script| format!("<script>\n\"use strict\";\n{script}</script>\n"));
    [above.into()].into_iter().chain(data).chain(scripts).chain([below.into()]).collect()
}
