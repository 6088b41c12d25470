//! What is outside the subset is refused, with its line and the cause.

use std::path::Path;

const PRELUDE: &str = "use crate::array::Array; struct S { n: u32, items: Array<u32> } \
    fn bump(s: &mut S) -> u32 { s.n += 1; s.n } fn test(n: u32) -> Result<u32, u32> { Ok(n) }\n";

fn refusal(source: &str) -> String {
    let read = |_: &Path| Ok(format!("{PRELUDE}{source}"));
    let translation = regproof_translate::translate("mod.rs", "Kernel", &read);
    translation.map_or_else(|refusal| refusal.to_string(), |_| "translated".into())
}

#[test]
fn items_outside_the_subset_are_refused() {
    let cases = [
        ("static N: u32 = 0;", "this kind of item"),
        ("trait T {}", "this kind of item"),
        ("impl Drop for S { fn drop(&mut self) {} }", "this kind of item"),
        ("#[cfg(debug_assertions)] fn f() {}", "this attribute"),
        ("#[derive(PartialOrd)] struct T { n: u32 }", "this attribute"),
        ("struct T(u32);", "a tuple struct"),
        ("enum E { A(u32) }", "a variant with fields"),
        ("struct T { n: Cell<u32> }", "this type"),
        ("fn f(n: i32) {}", "this type"),
        ("fn f(n: usize) {}", "this type"),
        ("fn f<T>(n: T) {}", "a generic"),
        ("unsafe fn f() {}", "an `async` or `unsafe` function"),
        ("fn f(mut n: u32) {}", "a `mut` parameter"),
        ("fn f(n: u32) -> u32 { f(n) }", "recursion"),
        ("use super::*;", "a glob import"),
        ("type u32 = u8;", "a name in the wrong case"),
        ("impl S { fn clone(&self) -> u32 { 0 } }", "a method that a trait's may hide"),
    ];
    for (source, cause) in cases {
        assert_eq!(refusal(source), format!("mod.rs:2: cannot translate {cause}"), "{source}");
    }
}

#[test]
fn statements_outside_the_subset_are_refused() {
    let cases = [
        ("assert!(n > 0);", "a macro"),
        ("let g = || n;", "this kind of expression"),
        ("unsafe { s.n = 0; }", "this kind of expression"),
        ("loop {}", "this kind of expression"),
        ("while n > 0 { break; }", "this kind of expression"),
        ("while n > 0 { return; }", "a `return` inside a loop or an operand"),
        ("for i in 0..=n {}", "a range that is not `start..end`"),
        ("s.n = n.wrapping_add(1);", "this method"),
        ("let alias = s;", "an alias of a `&mut` parameter"),
        ("let alias = &mut s.n;", "a `&mut` that is not an argument"),
        ("s.n = s.n + bump(s);", "an operand that changes a variable"),
        ("let dropped = test(n);", "a `Result` that is not passed on"),
        ("test(n);", "a `Result` that is not passed on"),
        ("let sum = 1 + 2; s.n = sum as u32;", "an integer of unknown width"),
        ("let byte: u8 = 256;", "a literal that overflows"),
        ("match n { 0 => {} _ => {} }", "a `match` on anything but variants"),
    ];
    assert_eq!(refusal("fn f(s: &mut S, n: u32) { s.n = n; }"), "translated");
    for (body, cause) in cases {
        let found = refusal(&format!("fn f(s: &mut S, n: u32) {{ {body} }}"));
        assert_eq!(found, format!("mod.rs:2: cannot translate {cause}"), "{body}");
    }
}
