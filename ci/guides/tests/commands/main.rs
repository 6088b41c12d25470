//! Runs the commands that the pages and `--help` show, on what `ci/test` has built.
#![cfg(unix)]

mod markdown;
mod shell;

use markdown::{Command, blocks, commands};
use shell::{Shell, root};
use std::{collections::BTreeSet, fs};

/// The tests of the command run this section, and look into what it finds.
const WALK_THROUGH: &str = "A walk-through";

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn pages() -> Vec<String> {
    let names = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let docs =
        names.map(|name| format!("docs/{}", name.display())).filter(|it| it.ends_with(".md"));
    docs.chain(["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(Into::into))
        .collect()
}

/// The beginnings of the commands that the manual lists as not run here.
fn run_elsewhere() -> Vec<String> {
    let page = read("docs/testing.md");
    let table = page.split_once("\n| not run there |").expect("the page has the table").1;
    let rows = table.lines().skip(2).take_while(|line| line.starts_with('|'));
    let first_cells = rows.map(|row| row.split('|').nth(1).unwrap());
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn needs_llvm(line: &str) -> bool {
    line.contains("clang-22") || line.contains("llc-22")
}

#[test]
fn the_pages_commands_do_what_they_show() {
    run_the_pages(false);
}

#[test]
fn every_commands_help_has_examples_that_work() {
    run_the_examples(false);
}

mod with_llvm {
    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn the_pages_and_the_help_are_true() {
        super::run_the_pages(true);
        super::run_the_examples(true);
    }
}

fn run_the_pages(with_llvm: bool) {
    let (elsewhere, mut skipped, mut faults) = (run_elsewhere(), BTreeSet::new(), Vec::new());
    let mut count = 0;
    for page in pages() {
        let (text, shell) = (read(&page), Shell::new());
        for block in blocks(&text).iter().filter(|block| block.heading != WALK_THROUGH) {
            for command in commands(block) {
                let is_listed = |start: &&String| command.program().starts_with(start.as_str());
                if let Some(start) = elsewhere.iter().find(is_listed) {
                    skipped.insert(start);
                    continue;
                }
                if needs_llvm(&command.line) == with_llvm {
                    count += 1;
                    faults.extend(shell.fault(&command).map(|fault| format!("{page}: {fault}")));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert_eq!(skipped, elsewhere.iter().collect(), "docs/testing.md lists what no page shows");
    assert!(count > if with_llvm { 0 } else { elsewhere.len() });
}

fn run_the_examples(with_llvm: bool) {
    let help = Shell::new().run("regproof --help").1;
    let names = help.split_once("Commands:\n").unwrap().1.lines();
    let names = names.map_while(|line| line.split_whitespace().next()).filter(|&it| it != "help");
    for name in names.chain([""]) {
        let shell = Shell::new();
        let help = shell.run(&format!("regproof {name} --help")).1;
        let examples = help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{help}")).1;
        assert!(examples.contains(&format!("regproof {name}")), "{help}");
        let lines = examples.lines().take_while(|line| !line.is_empty());
        for line in lines.filter(|line| needs_llvm(line) == with_llvm) {
            // What follows two spaces is a description.
            let line = line.trim().split("  ").next().unwrap().into();
            assert_eq!(shell.fault(&Command { line, output: String::new() }), None);
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_to_every_page() {
    for page in pages() {
        let text = read(&page);
        let prose = text.split("\n```").step_by(2).flat_map(|part| part.split('`').step_by(2));
        for link in prose.flat_map(|part| part.split("](").skip(1)) {
            let target = link.split([')', '#']).next().unwrap();
            let path = root().join(&page).with_file_name(target);
            assert!(target.contains("://") || path.exists(), "{page} has a link to {target}");
        }
        assert!(page == "README.md" || read("README.md").contains(&format!("]({page})")), "{page}");
    }
}

#[test]
fn a_page_that_is_untrue_is_caught() {
    let shell = Shell::new();
    for (language, text, is_true) in [
        ("console", "$ regproof stats examples/sum.lir\n...examples/sum.lir", true),
        ("console", "$ regproof stats examples/sum.lir\n...examples/lua.lir", false),
        ("sh", "regproof alloc examples/sum.lir --no-such-flag", false),
        ("sh", "cargo run --release -- check examples/wrong/absent.lir", false),
        ("", "cargo run -p regproof-core --example absent", false),
        ("lir", "function f for x64 {\nb0:\n  \"return\" v0\n}", false),
    ] {
        let page = format!("```{language}\n{text}\n```");
        let [command] = &commands(&blocks(&page)[0])[..] else { panic!("{page}") };
        assert_eq!(shell.fault(command).is_none(), is_true, "{page}");
    }
}
