//! The page in a browser, under real keys and clicks. No scenario may cause a message in the
//! console or a request.

use super::browser::Browser;
use super::{CRITICAL, SPLIT, file, places};
use crate::names::{NAMES, opaque};
use crate::{CLOBBERED, files_in, regproof, root};
use regproof_lir::text;
use regproof_samples::{self as samples, Shape};
use serde_json::json;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tempfile::TempDir;

pub const LOOP: &str = r#"machine two {
  class int size 8
    regs r0 r1
  type object of int gc
}
function spills for two frame 16 {
b0:
  v0:int@r0, v1:object@r1 = "entry"
  move r0 -> [0]
  move r1 -> [8]
  "jump" v0@r0 -> b1
b1:
  v2:int(r0)@r0 = "call" clobbers(r1) safepoint(v1@[8])
  move [0] -> r1
  "branch" v0@r1, v2@r0 -> b2, b3
b2:
  "jump" -> b1
b3:
  "return" v1(any)@[8]
}
"#;
pub const CURRENT: &str = ".line.current .text";
const CENTRE: &str = "(box => Math.round(box.x + box.width / 2))(it.getBoundingClientRect())";
pub const OPTIONS: &str = "[role=option] .name";
/// However large the input, the page never has more elements than this.
const MOST_ELEMENTS: usize = 8000;

pub type Scenario = fn(&mut Browser);

pub fn show(browser: &mut Browser, arguments: &[&str], input: &str, status: i32) {
    browser.open(&regproof(&[&["view", "-"], arguments].concat(), input).exits(status).stdout);
}

/// Whether `scenario` passes, and causes no complaint. If not, it has printed why.
fn passes(browser: &mut Browser, scenario: Scenario) -> bool {
    browser.resize(1300, 800);
    let outcome = catch_unwind(AssertUnwindSafe(|| scenario(browser)));
    let complaints = browser.complaints();
    complaints.iter().for_each(|complaint| eprintln!("{complaint}"));
    outcome.is_ok() && complaints.is_empty()
}

pub fn find(browser: &mut Browser, name: &str) {
    let keys: String = name.chars().map(|key| format!("{key} ")).collect();
    browser.press(&format!("/ {keys}Enter"));
}

/// The lines that the element of `selector` reaches from and to, counting from 1.
fn lines_spanned(browser: &mut Browser, selector: &str) -> serde_json::Value {
    let line = "y => [...document.querySelectorAll('.line')]
        .findLast(line => line.getBoundingClientRect().top <= y).ariaRowIndex";
    let ends = "[it.getBoundingClientRect().top + 2, it.getBoundingClientRect().bottom - 2]";
    browser.each(selector, &format!("{ends}.map({line}).map(Number)")).into()
}

fn a_value_is_followed_by_mouse(browser: &mut Browser) {
    show(browser, &[], LOOP, 0);
    assert_eq!(browser.texts("#heads .name"), ["r0", "r1", "[0]", "[8]"]);
    let notes = browser.texts(".code:not(.block) .note");
    assert_eq!(notes, ["spill v0", "spill v1", "call, safepoint", "reload v0", "load"]);
    assert_eq!(browser.texts(".code.block .note")[0], "loop header, depth 1 · from b0, b2");
    assert_eq!(browser.count(".loops i"), 6);
    assert_eq!(browser.texts(".pressure").join(","), ",,2,2,2,2,2,3,3,3,2,2,1,1");
    assert_eq!(browser.count(".pressure.over"), 3);
    assert_eq!(
        [".lanes .move", ".lanes .root", ".lanes .missed"].map(|it| browser.count(it)),
        [3, 1, 0]
    );

    browser.click(".code [data-value=v0]");
    assert_eq!(browser.texts("#rows .text .picked"), ["v0"; 3]);
    assert_eq!(browser.count("#rows .picked.defines"), 1);
    assert_eq!(browser.texts("#value-places button"), ["r0", "[0]", "r1"]);
    assert_eq!(browser.texts(".chosen title"), ["v0 in r0", "v0 in r1", "v0 in [0]"]);
    assert_eq!(lines_spanned(browser, ".chosen .bar"), json!([[3, 6], [9, 12], [4, 12]]));
    let lanes = browser.each("#heads .name", CENTRE);
    assert_eq!(browser.each(".chosen .bar", CENTRE), lanes[..3]);

    browser.click(".lanes .slot[data-value=v1] .bar");
    assert_eq!(browser.texts("#value-name"), ["v1:object 1 use · 1 spill · 1 safepoint entry"]);
    browser.click("#to-definition");
    assert_eq!(browser.texts(CURRENT), [r#"v0:int@r0, v1:object@r1 = "entry""#]);
    browser.click(".code.inst [data-block=b3]");
    assert_eq!(browser.texts(CURRENT), ["b3:"]);
    browser.click("#toggle-lanes");
    assert_eq!(browser.texts(".chosen title"), ["v1 in [8]", "v1 in r1"]);
}

fn everything_works_by_key(browser: &mut Browser) {
    show(browser, &[], &[CRITICAL, LOOP].concat(), 0);
    assert_eq!(browser.texts(OPTIONS), ["spills", "f"]);
    for (keys, line) in [
        ("ArrowDown ArrowDown ArrowRight n", "move r0 -> [0]"),
        ("n n", "move [0] -> r1"),
        ("p", r#""jump" v0@r0 -> b1"#),
        ("d ArrowRight p", r#""return" v1(any)@[8]"#),
        ("[ [", "b2:"),
        ("S S", "move r1 -> [8]"),
        ("c", r#"v2:int(r0)@r0 = "call" clobbers(r1) safepoint(v1@[8])"#),
        ("Home ]", "b0:"),
        ("/ b 2 Enter ArrowDown", r#""jump" -> b1"#),
        ("/ v 2 Enter n", r#""branch" v0@r1, v2@r0 -> b2, b3"#),
    ] {
        browser.press(keys);
        assert_eq!(browser.texts(CURRENT), [line], "{keys}");
    }
    let outline = browser.each(".line.current", "getComputedStyle(it).outlineStyle");
    assert_eq!(outline, ["solid"]);
    let active = "document.getElementById(it.getAttribute('aria-activedescendant')).className";
    assert_eq!(browser.each("[role=grid]:focus", active), ["line current"]);
    browser.press("Escape");
    assert_eq!(browser.count(".picked, .chosen"), 0);
    find(browser, "v9");
    assert_eq!(browser.texts("#status"), ["Nothing is called v9"]);
    browser.press("Escape ?");
    assert_eq!(browser.count("dialog[open]"), 1);
    browser.press("Escape Shift+Tab Shift+Tab Shift+Tab ArrowDown Enter");
    assert_eq!(browser.texts("h1"), ["f"]);
    find(browser, "pil");
    assert_eq!(browser.texts("h1"), ["spills"]);

    let mut stops = Vec::new();
    for _ in 0..9 {
        browser.press("Shift+Tab");
        let name = "it.ariaLabel ?? it.labels?.[0]?.firstChild.data ?? it.textContent";
        stops.extend(browser.each(":focus-visible", name));
    }
    let search = "Find a value, a block or a function";
    let names = [
        "Width of the code",
        "Costliest block: b1 (32)",
        "Functions",
        "Order by ",
        "Keys",
        "Dark",
        "Wide lanes",
        "By value",
        search,
    ];
    assert_eq!(stops[..names.len()], names);
}

fn a_fault_opens_on_its_path(browser: &mut Browser) {
    let far = CLOBBERED.replace("  v2:int", &format!("{}  v2:int", "  \"op\"\n".repeat(200)));
    show(browser, &[], &[LOOP, &far].concat(), 1);
    assert_eq!(browser.texts(OPTIONS), ["clobbered", "spills"]);
    assert_eq!(browser.texts(".fault h2"), ["error[clobber]: v1 is not in rdx when it is read"]);
    assert_eq!(browser.texts(CURRENT), [r#"v3:int(tied 0)@rax = "add" v2@rax, v1@rdx"#]);
    assert_eq!(browser.texts("#rows .misses.picked"), ["v1"]);
    assert_eq!(browser.texts(".path .stop"), ["1", "2", "3"]);
    let stops = lines_spanned(browser, ".path .stop circle");
    assert_eq!(stops, json!([[205, 205], [206, 206], [207, 207]]));
    let start = "(point => [point.x, point.y])(it.getPointAtLength(0))";
    let stops = browser.each(".stop circle", "[it.cx.baseVal.value, it.cy.baseVal.value]");
    assert_eq!(browser.each(".path .trail", start), stops[1..]);
    let lanes = browser.each("#heads .name", CENTRE);
    assert_eq!(browser.texts("#heads .name")[1..3], ["rcx", "rdx"]);
    assert_eq!(browser.each(".stop circle", CENTRE), [1, 2, 2].map(|lane| lanes[lane].clone()));
    browser.press("f f");
    assert!(browser.texts(CURRENT)[0].contains("clobbers(volatile)"));

    let swap = std::fs::read_to_string(root().join("examples/wrong/swap.lir")).unwrap();
    show(browser, &[], &swap, 1);
    assert_eq!(browser.texts(".code .number"), ["3", "4", "1", "2"]);
    assert_eq!(lines_spanned(browser, ".path .leap"), json!([[5, 12]]));
    browser.click(".fault .cause button");
    assert_eq!(browser.texts(CURRENT), ["move rdi -> rsi"]);
}

fn two_allocations_are_level(browser: &mut Browser) {
    let folder = TempDir::new().unwrap();
    show(browser, &["--against", &file(&folder, "other.lir", SPLIT)], CRITICAL, 0);
    let sides = "[...it.querySelectorAll('[role=gridcell]:not(.pressure)')]
        .map(cell => cell.querySelector('.text')?.textContent ?? '').join(' | ')";
    let expected = [
        " | move rdi -> [0]",
        r#""branch" v1@rsi -> b1, b2 | "branch" v1@rsi -> b1, b7"#,
        " | b7:",
        " | move [0] -> rsi",
        r#" | "jump" -> b2"#,
        "b1: | b1:",
        "move rsi -> rdi | ",
        r#""jump" -> b2 | "jump" -> b2"#,
    ];
    assert_eq!(browser.each(".line", sides)[3..11], expected);
    assert_eq!(browser.texts(".cost .overhead"), ["overhead 0.029", "overhead 0.750 (+0.721)"]);
    find(browser, "v2");
    assert_eq!(browser.texts(".chosen title"), ["v2 in rdi", "v2 in rsi"]);
    assert_eq!(lines_spanned(browser, ".chosen .bar"), json!([[12, 14], [12, 14]]));

    browser.resize(400, 900);
    assert_eq!(browser.texts(".chosen title"), ["v2 in rdi"]);
    browser.press("o");
    assert_eq!(browser.texts(".chosen title"), ["v2 in rsi"]);
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 400);
}

fn text_stays_text(browser: &mut Browser) {
    let opcode =
        "</script><!--<script><img src=x onerror=alert(1)> &amp; '\\ = $& \u{2028}\0 v0 -> b0";
    let source = format!("function __proto__ for x64 {{\nb0:\n  v0:int = \"{opcode}\"\n}}\n");
    let folder = TempDir::new().unwrap();
    let path = file(&folder, "<script>\"'<!-- scripts -->\u{2028}.lir", &source);
    browser.open(&regproof(&["view", &path, "--against", &path], "").exits(0).stdout);
    assert_eq!(browser.texts(".opcode"), [format!("\"{opcode}\""), format!("\"{opcode}\"")]);
    assert_eq!(browser.texts(".file"), [&*path; 2]);
    assert_eq!(browser.texts("h1"), ["__proto__"]);
    assert_eq!(browser.count("img"), 0);
}

fn colours_follow_the_system(browser: &mut Browser) {
    show(browser, &[], LOOP, 0);
    let mut colours = Vec::new();
    for (scheme, keys) in [("dark", "Home"), ("light", "Home"), ("light", "t")] {
        browser.prefer(scheme);
        browser.press(keys);
        colours.extend(browser.each("html", "getComputedStyle(it).backgroundColor"));
    }
    assert_eq!(colours, ["rgb(20, 23, 28)", "rgb(255, 255, 255)", "rgb(20, 23, 28)"]);
}

fn nothing_can_be_loaded(browser: &mut Browser) {
    // Firefox lets a file load another whatever its policy, so the sheet is in its address.
    let page = regproof(&["view", "-"], LOOP).exits(0).stdout;
    browser.open(
        &page.replace("<body>", "<body><link rel=stylesheet href=data:text/css,body{color:red}>"),
    );
    assert_ne!(browser.each("body", "getComputedStyle(it).color"), ["rgb(255, 0, 0)"]);
    assert!(browser.complaints().concat().contains("Content Security Policy"));
}

/// Opens one wrong function for each rule, in both kinds of lanes.
const OPEN_FAULTS: &str = "Array.fromAsync(
    new Map(page.list.all.map(entry => [brokenRule(entry), entry])).values(),
    async entry => { page.open(entry); await null; page.toggleLanes(); return 0; })";

/// Gives each function's rows, and whether a read of it misses its value.
const READ_ALL: &str = "page.list.all.map(entry => {
    const { rows } = new Allocation(JSON.parse(byId(`function-${entry.id}`).textContent)[0]);
    const lines = rows.map(row => rowText(row, null, Infinity).textContent);
    return [lines, rows.some(row => mentions(row).some(misses))];
})";

fn every_case_of_the_checker_keeps_its_text_and_its_verdict(browser: &mut Browser) {
    let folders = ["checker/tests/cases", "examples/wrong"];
    let files = folders.iter().flat_map(|folder| files_in(&root().join(folder), ".lir"));
    let files =
        files.chain(crate::hardware::PAIRS.map(|it| root().join(it).to_str().unwrap().into()));
    let source: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let verdicts = regproof(&["check", "-", "--json"], &source).exits(1).objects();
    show(browser, &[], &source, 1);
    assert!(browser.eval(OPEN_FAULTS).as_array().unwrap().len() > 20);
    let shown: Vec<(Vec<String>, bool)> = serde_json::from_value(browser.eval(READ_ALL)).unwrap();
    let units = text::parse(&source).unwrap().functions;
    assert_eq!(shown.len(), units.len());
    for ((unit, verdict), (lines, has_miss)) in units.iter().zip(&verdicts).zip(shown) {
        let mut printed = String::new();
        text::print_function(&mut printed, &unit.machine, &unit.body, unit.allocation.as_ref());
        let printed = printed.replacen(" {\n", "\n", 1).replace("\n  ", "\n");
        assert_eq!(lines.join("\n") + "\n}\n", printed);
        let message = verdict["errors"][0]["message"].as_str().unwrap_or_default();
        let reads_wrongly = message.ends_with("when it is read") && !printed.contains("\nlabel ");
        assert!(if has_miss { verdict["ok"] == false } else { !reads_wrongly }, "{printed}");
    }
}

fn each_kind_of_move_says_what_it_carries(browser: &mut Browser) {
    browser.open(&regproof(&["view", crate::hardware::PAIRS[0]], "").exits(1).stdout);
    for (name, notes, shares) in [
        ("ok_exchange", &["exchange v0, exchange v1"][..], 0),
        ("ok_remat_address", &["call", "remat v1"], 0),
        ("ok_constant_to_slot", &["constant store v0", "call, load"], 0),
        ("ok_spill_to_xmm", &["cross-class copy v0"; 2], 0),
        ("ok_dead_instruction_deleted", &["call", "dropped"], 0),
        ("ok_moved_by_halves", &["copy v0 (bytes 0..8)", "copy v0 (bytes 8..16)"], 4),
        (
            "ok_wide_move_of_two",
            &[
                "spill v0",
                "spill v1",
                "reload v0 v1 (at byte 8)",
                "spill v0 v1 (at byte 8 of 16)",
                "load",
            ],
            3,
        ),
    ] {
        find(browser, name);
        assert_eq!(browser.texts(".code:not(.block) .note"), notes, "{name}");
        assert_eq!(
            [".lanes .share", ".lanes .missed"].map(|it| browser.count(it)),
            [shares, 0],
            "{name}"
        );
    }
    find(browser, "bad_remat_address");
    assert_eq!(browser.texts(CURRENT), ["move #v1(r12) -> rax"]);
    assert_eq!(browser.count(".lanes .missed"), 1);
}

/// Checks a page that is open on a function of at least so many `instructions`.
fn roam(browser: &mut Browser, instructions: u64) {
    let first_line = |browser: &mut Browser| browser.each(".line", "+it.ariaRowIndex")[0].as_u64();
    browser.press("End");
    let count = browser.each("[role=grid]", "it.ariaRowCount");
    assert_eq!(browser.each(".line.current", "it.ariaRowIndex"), count);
    assert!(first_line(browser) > Some(instructions));
    browser.press("Home");
    browser.wheel("#rows", 22_000);
    assert_eq!(first_line(browser), Some(1001));
    browser.click("#overview");
    assert!(first_line(browser) > Some(instructions / 2));
    browser.click(".lanes .read");
    for keys in ["n", "v d", "v z Shift+ArrowRight p"] {
        browser.press(keys);
        assert!(browser.count(".line.current .picked") > 0, "{keys}");
        assert!(browser.count("body :not(script)") < MOST_ELEMENTS);
    }
}

fn large_pages_draw_only_what_is_in_view(browser: &mut Browser) {
    let copies =
        (0..2000).map(|number| SPLIT.replace("function f", &format!("function f{number}")));
    let large = Shape::Live.text(Shape::Live.size_for(6000));
    let source = large.replacen("function ", "function large_", 1) + &String::from_iter(copies);
    show(browser, &[], &source, 0);
    assert!(browser.texts("h1")[0].starts_with("large"));
    assert!(browser.count("#heads .name") < 100);
    browser.press("l l End Enter");
    assert_eq!(browser.texts("h1"), ["f1999"]);
    assert!(browser.count(OPTIONS) < 30);
    find(browser, "large");
    roam(browser, 6000);
}

#[test]
#[ignore = "needs ../shared"]
fn a_large_real_function_draws_only_what_is_in_view() {
    let browser = &mut Browser::chromium();
    show(browser, &["--function", "f8366"], &samples::shared("corpus/esbuild-x64.lir.xz"), 0);
    roam(browser, 48_000);
    assert_eq!(browser.complaints(), [""; 0]);
}

fn any_name_is_shown_linked_and_found(browser: &mut Browser) {
    let allocated = regproof(&["alloc", "-"], NAMES.map(opaque).concat()).exits(0).stdout;
    show(browser, &[], &allocated, 0);
    let functions = allocated.split("\nfunction ").skip(1);
    for (name, function) in NAMES.into_iter().zip(functions) {
        let opened = |browser: &mut Browser| browser.eval("page.list.opened.name");
        let linked = format!("'#' + encodeURIComponent({})", json!(name));
        let arrived = "await new Promise(done => addEventListener('hashchange', done))";
        browser.eval(&format!("(async () => {{ location.href = {linked}; {arrived} }})()"));
        assert_eq!(opened(browser), name);
        let function = format!("function {function}").replacen(" {\n", "\n", 1);
        let lines =
            Vec::from_iter(function.lines().take_while(|&it| it != "}").map(str::trim_start));
        assert_eq!(browser.each(".line .text", "it.textContent"), lines);
        assert_eq!(browser.texts(".line .opcode")[..3], ["\"entry\"", "\"jump\"", "\"op\""]);
    }
    for (typed, name) in [("Vec<T, A>", NAMES[0]), ("寄存", NAMES[8]), ("</script", NAMES[6])] {
        browser.press("/");
        let field = "document.getElementById('search')";
        browser
            .eval(&format!("{field}.value = '{typed}', {field}.dispatchEvent(new Event('input'))"));
        browser.press("Enter");
        assert_eq!(browser.eval("decodeURIComponent(location.hash)"), format!("#{name}?line=1"));
    }
}

/// One browser runs them all, as it takes longer to start than most of them take.
fn pages_work(browser: &mut Browser) {
    let scenarios: [Scenario; 11] = [
        a_value_is_followed_by_mouse,
        everything_works_by_key,
        a_fault_opens_on_its_path,
        two_allocations_are_level,
        text_stays_text,
        colours_follow_the_system,
        nothing_can_be_loaded,
        every_case_of_the_checker_keeps_its_text_and_its_verdict,
        each_kind_of_move_says_what_it_carries,
        large_pages_draw_only_what_is_in_view,
        any_name_is_shown_linked_and_found,
    ];
    let scenarios = scenarios.into_iter().chain(places::SCENARIOS);
    assert_eq!(scenarios.filter(|&scenario| !passes(browser, scenario)).count(), 0);
}

#[test]
fn pages_work_in_chromium() {
    pages_work(&mut Browser::chromium());
}

#[test]
fn pages_work_in_firefox() {
    pages_work(&mut Browser::firefox());
}

#[test]
fn faults_planted_in_the_page_are_noticed() {
    let faults: [(Scenario, _, _); 13] = [
        (
            a_value_is_followed_by_mouse,
            "end: start + numbers.next()",
            "end: start + numbers.next() - 2",
        ),
        (everything_works_by_key, "row.line > chart.line", "row.line >= chart.line"),
        (a_fault_opens_on_its_path, "if (fault) this.#showFault(fault);", ""),
        (two_allocations_are_level, "data.gaps ?? []", "[]"),
        (colours_follow_the_system, "listKeys();", "console.warn(listKeys());"),
        (colours_follow_the_system, "<body>", "<body><img src=beside.png>"),
        (nothing_can_be_loaded, "Content-Security-Policy", "Nothing"),
        (places::back_and_forward_work, "chart.goTo(shown, pane);", ""),
        (places::the_address_restores_the_place, "namesakes[nth]", "namesakes[0]"),
        (places::blocks_show_their_costs, "cost: cost / costly.length", "cost: 1"),
        (places::arrows_work_after_a_click, "byId(\"rows\").focus();", ""),
        (places::cut_lines_keep_the_value_and_the_note, "revealPicked(scroller.lines);", ""),
        (places::every_fault_is_offered, "pane.allocation.chooseFault(fault);", ""),
    ];
    let browser = &mut Browser::chromium();
    let page = regproof(&["view", "-"], LOOP).exits(0).stdout;
    for (scenario, from, to) in faults {
        assert!(page.contains(from), "the page no longer has `{from}`");
        browser.planted = Some((from, to));
        assert!(!passes(browser, scenario), "nothing noticed `{to}` for `{from}`");
    }
}
