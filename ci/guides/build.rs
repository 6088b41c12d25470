//! Makes each page the documentation of a module, so that its blocks of Rust become doctests.

use std::{env, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut pages = vec![root.join("README.md"), root.join("ARCHITECTURE.md")];
    for entry in root.join("docs").read_dir()? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension() == Some("md".as_ref())));
    }
    pages.sort();
    println!("cargo::rerun-if-changed={}", root.join("docs").display());
    let mut source = String::new();
    for page in &pages {
        println!("cargo::rerun-if-changed={}", page.display());
        let name =
            page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        // Rustdoc would take a block with no language for Rust.
        let text = fs::read_to_string(page)?;
        let blocks = text.split("\n```rust\n").skip(1).filter_map(|it| it.split("\n```").next());
        let doc: String = blocks.map(|code| format!("```\n{code}\n```\n")).collect();
        writeln!(source, "#[doc = {doc:?}]\nmod {name} {{}}")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), source)?)
}
