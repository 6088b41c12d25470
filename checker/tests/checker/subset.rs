//! The kernel keeps to the subset of Rust that `kernel/mod.rs` describes.

use std::{collections::BTreeSet, fs, path::PathBuf};
use syn::visit::{self, Visit};
use syn::{Expr, Item, Member, Type};

/// The methods of `Array` and of integers.
const PRIMITIVES: [&str; 7] = ["len", "has", "each", "push", "truncate", "reset", "trailing_zeros"];
/// All that it takes from outside itself.
const IMPORTS: [&str; 4] =
    ["crate::kernel", "crate::array", "crate::ErrorKind", "regproof_lir::PolicyKind"];

#[derive(Default)]
struct Survey {
    defined: BTreeSet<String>,
    called: BTreeSet<String>,
    breaches: BTreeSet<String>,
}

impl Survey {
    fn refuse(&mut self, what: &str) {
        self.breaches.insert(what.into());
    }

    fn path(&mut self, path: &str) {
        let is_outside =
            ["crate", "core", "alloc", "regproof_lir"].contains(&path.split("::").next().unwrap());
        if is_outside && !IMPORTS.iter().any(|import| path.starts_with(import)) {
            self.refuse(path);
        }
    }
}

impl Visit<'_> for Survey {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Impl(it) if it.trait_.is_some() => self.refuse("a trait"),
            Item::Use(it) => {
                let (mut tree, mut path) = (&it.tree, Vec::new());
                while let syn::UseTree::Path(step) = tree {
                    path.push(step.ident.to_string());
                    tree = &step.tree;
                }
                match tree {
                    syn::UseTree::Name(it) => path.push(it.ident.to_string()),
                    syn::UseTree::Rename(it) => path.push(it.ident.to_string()),
                    _ => {}
                }
                self.path(&path.join("::"));
            }
            Item::Const(_)
            | Item::Enum(_)
            | Item::Fn(_)
            | Item::Impl(_)
            | Item::Mod(_)
            | Item::Struct(_)
            | Item::Type(_) => {}
            _ => self.refuse("an item"),
        }
        visit::visit_item(self, item);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::MethodCall(call) => drop(self.called.insert(call.method.to_string())),
            Expr::Field(it) if matches!(it.member, Member::Unnamed(_)) => {
                self.refuse("a numbered field")
            }
            Expr::ForLoop(it) => match &*it.expr {
                Expr::Range(_) => {}
                Expr::MethodCall(call) if call.method == "each" => {}
                _ => self.refuse("an iterator"),
            },
            Expr::Closure(_) => self.refuse("a closure"),
            Expr::Loop(_) | Expr::Break(_) | Expr::Continue(_) => self.refuse("a jump"),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
        self.path(&names.join("::"));
        visit::visit_path(self, path);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.defined.insert(signature.ident.to_string());
        visit::visit_signature(self, signature);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        if matches!(field.ty, Type::Reference(_)) {
            self.refuse("a reference in a struct");
        }
        visit::visit_field(self, field);
    }

    fn visit_generic_param(&mut self, _: &syn::GenericParam) {
        self.refuse("a generic");
    }

    fn visit_type_param_bound(&mut self, _: &syn::TypeParamBound) {
        self.refuse("a trait");
    }

    fn visit_macro(&mut self, _: &syn::Macro) {
        self.refuse("a macro");
    }
}

fn breaches(sources: &[String]) -> Vec<String> {
    let mut survey = Survey::default();
    sources.iter().for_each(|source| survey.visit_file(&syn::parse_file(source).unwrap()));
    let foreign = survey
        .called
        .difference(&survey.defined)
        .filter(|name| !PRIMITIVES.contains(&name.as_str()));
    foreign.chain(&survey.breaches).cloned().collect()
}

#[test]
fn the_kernel_keeps_to_its_subset() {
    let (mut pending, mut sources) =
        (vec![PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src/kernel")], Vec::new());
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => sources.push(fs::read_to_string(path).unwrap()),
        }
    }
    assert!(sources.len() > 10);
    assert_eq!(breaches(&sources), [""; 0]);
}

#[test]
fn what_lies_outside_it_is_found() {
    for (source, breach) in [
        ("fn f() { let g = |x| x; }", "a closure"),
        ("fn f(a: A) { for x in a {} }", "an iterator"),
        ("fn f(a: A) { a.sort(); }", "sort"),
        ("fn f(a: A) { a.0; }", "a numbered field"),
        ("fn f<T>() {}", "a generic"),
        ("fn f(a: impl A) {}", "a trait"),
        ("fn f() { assert!(true); }", "a macro"),
        ("use crate::search::Search;", "crate::search::Search"),
        ("fn f() { core::mem::swap(); }", "core::mem::swap"),
    ] {
        assert_eq!(breaches(&[source.into()]), [breach]);
    }
}
