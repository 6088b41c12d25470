//! The page's address, its costs and reasons, its focus and its narrow lines.

use super::browser::Browser;
use super::page::{CURRENT, LOOP, OPTIONS, Scenario, find, show};
use super::{CRITICAL, SPLIT, file};
use crate::regproof;
use serde_json::json;
use tempfile::TempDir;

pub const SCENARIOS: [Scenario; 10] = [
    the_address_restores_the_place,
    back_and_forward_work,
    a_bad_link_says_so,
    blocks_show_their_costs,
    a_comparison_shows_where_it_differs,
    our_spills_have_their_reasons,
    operands_in_slots_are_loads,
    arrows_work_after_a_click,
    cut_lines_keep_the_value_and_the_note,
    every_fault_is_offered,
];

/// Its costliest block has the fewest moves.
const HOT: &str = r#"function hot for x64 frame 24 {
b0: freq 1
  v0:int@rdi, v1:int@rsi = "entry"
  move rdi -> [0]
  move rsi -> [8]
  move rsi -> [16]
  "jump" -> b1
b1: freq 50
  move [0] -> rax
  "branch" v0@rax -> b1, b2
b2: freq 1
  "return" v1(any)@[8]
}
"#;

/// The function, the line, and the value that is selected.
fn place(browser: &mut Browser) -> [String; 3] {
    ["h1", CURRENT, "#value-name b"].map(|it| browser.texts(it).concat())
}

/// Evaluates `expression`, which leads to another entry of the history.
fn travel(browser: &mut Browser, expression: &str) {
    browser.eval(&format!(
        "new Promise(done => {{ addEventListener('popstate', done); {expression} }}).then(() => 0)"
    ));
}

/// The address from its `#` on, once it has caught up.
fn address(browser: &mut Browser) -> String {
    browser.eval("new Promise(done => setTimeout(done, ADDRESS_MILLISECONDS))");
    browser.eval("location.hash").as_str().unwrap().into()
}

pub fn the_address_restores_the_place(browser: &mut Browser) {
    let page = regproof(&["view", "-"], [SPLIT, CRITICAL].concat()).exits(0).stdout;
    browser.open(&page);
    browser.click("#entry-1");
    browser.press("ArrowDown ArrowDown ArrowRight ArrowRight n n");
    let (link, left) = (address(browser), place(browser));
    assert_eq!(link, "#f?nth=2&line=6&value=v1");
    assert_eq!(left, ["f", "move rsi -> rdi", "v1:int"]);
    browser.open_at(&page, &link);
    assert_eq!(place(browser), left);
    assert_eq!(browser.count("#bad-link[hidden]"), 1);
    browser.open_at(&page, "#f?value=v2");
    assert_eq!(place(browser), ["f", "v2:int = phi b1 v1, b7 v0", "v2:int"]);
}

pub fn back_and_forward_work(browser: &mut Browser) {
    show(browser, &[], &[CRITICAL, LOOP].concat(), 0);
    browser.press("ArrowDown ArrowDown ArrowRight");
    let mut places = vec![place(browser)];
    for name in ["b3", "f", "v2"] {
        find(browser, name);
        places.push(place(browser));
    }
    assert_eq!(places.iter().map(|it| &it[0]).collect::<Vec<_>>(), ["spills", "spills", "f", "f"]);
    for (step, at) in [("back", 2), ("back", 1), ("back", 0), ("forward", 1), ("forward", 2)] {
        travel(browser, &format!("history.{step}()"));
        assert_eq!(place(browser), places[at], "{step} to {at}");
    }
}

pub fn a_bad_link_says_so(browser: &mut Browser) {
    let page = regproof(&["view", "-"], [CRITICAL, LOOP].concat()).exits(0).stdout;
    browser.open_at(&page, "#%3Cb%3Eabsent");
    let problems = "#bad-link:not([hidden]) #link-problems";
    assert_eq!(browser.texts(problems), ["There is no function “<b>absent”. This is “spills”."]);
    assert_eq!(address(browser), "#%3Cb%3Eabsent");
    for (link, problem) in [
        ("#f?nth=2", "There is no function “f” number 2, only 1. This is “spills”."),
        ("#f?line=99", "There is no line 99, only 10."),
        ("#f?line=x", "In the link, “line” must be a number from 1 on, and is “x”."),
        ("#f?value=v9", "There is no value “v9”."),
        ("#f?side=2", "There is no side 2."),
        ("#f?row=2", "The link has “row”, which means nothing here."),
        ("#f?line=2", ""),
    ] {
        travel(browser, &format!("location.hash = '{link}'"));
        assert_eq!(browser.texts(problems).concat(), problem);
    }
    // The start of a value's or a block's name is no reason to leave the function.
    for name in ["b", "v"] {
        find(browser, name);
        assert_eq!(browser.texts("h1"), ["f"]);
        assert!(browser.texts("#status")[0].starts_with("Type the number"));
        browser.press("Escape");
    }
}

/// The widths of the marks in each column of costs of the strip, from the top.
fn strip(browser: &mut Browser) -> serde_json::Value {
    let widths = "[...it.getAttribute('d').matchAll(/h([0-9.]+)/g)].map(it => Math.round(it[1]))";
    browser.each("#overview .costs", widths).into()
}

pub fn blocks_show_their_costs(browser: &mut Browser) {
    show(browser, &[], HOT, 0);
    assert_eq!(browser.texts(".weight"), ["×1 · cost 3", "×50 · cost 200", "×1 · cost 4"]);
    assert_eq!(strip(browser), json!([[1, 1, 1, 24, 1]]));
    for (keys, block) in [("h", "b1"), ("h", "b2"), ("h", "b0"), ("H", "b2")] {
        browser.press(keys);
        assert!(browser.texts(CURRENT)[0].starts_with(block), "{keys} to {block}");
    }
    assert_eq!(browser.texts(".jump"), ["Costliest block: b1 (200)"]);
    browser.click(".jump");
    assert_eq!(browser.texts(CURRENT), ["b1: freq 50"]);
}

pub fn a_comparison_shows_where_it_differs(browser: &mut Browser) {
    let folder = TempDir::new().unwrap();
    let cheap = HOT.replace("  move [0] -> rax\n", "").replace("v0@rax", "v0@rdi");
    let dear = CRITICAL.replace("move rsi -> rdi", "move rsi -> rdi\n  move rdi -> [0]");
    let other = file(&folder, "other.lir", &[&*cheap, CRITICAL].concat());
    let first = [HOT, &dear.replace("frame 0", "frame 8")].concat();
    show(browser, &["--against", &other], &first, 0);
    let weights = browser.texts(".weight");
    assert_eq!(
        weights[..4],
        ["×1 · cost 3", "×1 · cost 3", "×50 · cost 200", "×50 · cost 0 (−200)"]
    );
    assert_eq!(strip(browser), json!([[1, 1, 1, 12, 1], [1, 1, 1, 1]]));
    browser.press("x");
    assert_eq!(browser.texts(CURRENT), ["b1: freq 50"; 2]);
    assert_eq!(browser.texts("#status"), ["b1 costs 200 less in the second: 1 of 1"]);
    browser.press("Home");
    browser.click(".jump + .jump");
    assert_eq!(browser.texts(CURRENT), ["b1: freq 50"; 2]);
    assert_eq!(address(browser), "#hot?side=2&line=8");

    // The larger overhead and the larger difference are not the larger ratio.
    let other =
        file(&folder, "other.lir", &[&HOT.replace("  move rsi -> [16]\n", ""), CRITICAL].concat());
    show(browser, &["--against", &other], &first, 0);
    assert_eq!(browser.texts(OPTIONS), ["hot", "f"]);
    browser.each("#order", "(it.value = 'ratio', it.dispatchEvent(new Event('change')))");
    assert_eq!(browser.texts(OPTIONS), ["f", "hot"]);
    assert_eq!(browser.texts("[role=option] small.figure")[0], "vs 0.029 ×6.00");
}

pub fn our_spills_have_their_reasons(browser: &mut Browser) {
    let source = r#"machine one {
          class int size 8
            regs r0 r1
        }
        function f for one {
        b0:
          v7:int = "entry"
          "call" clobbers(r0, r1)
          "return" v7
        }"#;
    show(browser, &[], source, 0);
    let trace = regproof(&["alloc", "-", "--trace"], source).exits(0).stdout;
    let reasons = browser.texts(".code.moves .why");
    assert_eq!(reasons.len(), 2);
    assert!(reasons.iter().all(|it| it.starts_with("v7 ") && trace.contains(it)), "{reasons:?}");
    browser.press("s");
    browser.click("#line .reason button");
    assert!(browser.texts(CURRENT)[0].starts_with("\"call\""));
    show(browser, &[], LOOP, 0);
    assert_eq!(browser.count(".why"), 0);
}

pub fn operands_in_slots_are_loads(browser: &mut Browser) {
    let source = r#"function f for x64 frame 8 {
        b0:
          "entry"
          v0:ref(stack)@[0] = "new"
          "poll" snapshot(v0@[0]) safepoint(v0@[0])
          "call" safepoint(v0@[0])
          "return" v0(any)@[0]
        }"#;
    show(browser, &[], source, 0);
    assert_eq!(browser.texts(".figures > span")[1..3], ["1 load", "1 store"]);
    for line in [r#"v0:ref(stack)@[0] = "new""#, r#""return" v0(any)@[0]"#].repeat(2) {
        browser.press("s");
        assert_eq!(browser.texts(CURRENT), [line]);
    }
    browser.press("ArrowRight");
    assert_eq!(browser.texts("#value-name"), ["v0:ref 2 uses · 2 safepoint entries"]);
}

pub fn arrows_work_after_a_click(browser: &mut Browser) {
    show(browser, &[], &[CRITICAL, LOOP].concat(), 0);
    let line =
        |browser: &mut Browser| browser.each(".line.current", "+it.ariaRowIndex")[0].as_i64();
    browser.click("#entry-1");
    for selector in ["#entry-0", "#toggle-lanes", "#toggle-zoom", ".jump", "#line p"] {
        browser.click(selector);
        let before = line(browser).unwrap();
        browser.press("ArrowDown");
        assert_eq!(line(browser), Some(before + 1), "{selector}");
    }
    browser.press("ArrowRight");
    browser.click("#to-definition");
    let before = line(browser).unwrap();
    browser.press("ArrowUp");
    assert_eq!(line(browser), Some(before - 1));
}

pub fn cut_lines_keep_the_value_and_the_note(browser: &mut Browser) {
    let long = LOOP.replace("\"call\"", &format!("\"{}\"", "a_long_name_".repeat(8)));
    let long = long.replace("move [0] -> r1", "move [0] -> r1, [0] -> [16] size 8");
    let long = long.replace("frame 16", "frame 24").replace("  type", "  stack_moves 8\n  type");
    browser.resize(900, 700);
    show(browser, &[], &[CRITICAL, &long].concat(), 0);
    find(browser, "v1");
    assert!(
        browser.each(".code.inst .text", "it.clientWidth < 96 * 7").iter().all(|it| it == true)
    );
    let is_seen = "(box => [box.left + 2, box.right - 2].every(x =>
        it.contains(document.elementFromPoint(x, box.top + box.height / 2))))(it.getBoundingClientRect())";
    assert_eq!(browser.each("#rows .text .picked", is_seen), [true; 3]);
    let is_whole = format!("it.scrollWidth <= it.clientWidth && {is_seen}");
    assert_eq!(browser.each(".code:not(.block) .note", &is_whole), [true; 5]);
}

pub fn every_fault_is_offered(browser: &mut Browser) {
    let source = r#"function f for x64 frame 0 {
        b0:
          v0:int@rax, v1:int@rcx, v2:int@rdx = "op"
          move rcx -> rax
          "use" v0@rax
          "call" clobbers(rdx)
          "return" v2@rdx
        }"#;
    show(browser, &[], source, 1);
    assert_eq!(browser.texts(".choices > *"), ["2 faults", "line 4: overwrite", "line 6: clobber"]);
    let first = ["1this overwrites v0 in rax with v1", "2v0 is read, but rax holds v1"];
    assert_eq!(browser.texts(".fault li"), first);
    browser.press("e");
    assert_eq!(browser.texts(".fault li")[0], "1this clobbers v2 in rdx");
    assert_eq!(browser.texts(CURRENT), [r#""return" v2@rdx"#]);
    assert_eq!(browser.count(".code .number"), 2);
    browser.click(".choices button");
    assert_eq!(browser.texts(".fault li"), first);
}
