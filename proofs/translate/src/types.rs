//! Types, and the inference of the widths of literals.

use crate::item::Translator;
use crate::source::{Meaning, Syntax};
use crate::{Result, refuse, refuse_if};
use syn::spanned::Spanned;

/// A shared reference has the type of what it points to.
#[derive(Clone, PartialEq)]
pub enum Ty {
    Bool,
    /// The first four numbers are `u8` to `u64`. Each later one is the type of a literal: see [`Widths`].
    Int(usize),
    Tuple(Vec<Ty>),
    /// A struct or an enum.
    Item(usize),
    Array(Box<Ty>),
    /// `[u64; N]`.
    Words(u128),
    /// Only a function's result may be one. What an `Err` holds does not matter.
    Result(Box<Ty>),
    /// It has no operations, so it is translated as `Unit`.
    ErrorKind,
}

const INTEGERS: [&str; 4] = ["u8", "u16", "u32", "u64"];
pub const U32: Ty = Ty::Int(2);
pub const U64: Ty = Ty::Int(3);
pub const UNIT: Ty = Ty::Tuple(Vec::new());

pub fn integer(name: &str) -> Option<Ty> {
    INTEGERS.iter().position(|it| *it == name).map(Ty::Int)
}

/// A union-find of integer types. A function is translated twice, and meets its literals in the same order
/// each time, so the second pass knows every width that the first has found.
pub struct Widths {
    parents: Vec<usize>,
    next: usize,
    is_second_pass: bool,
}

impl Widths {
    pub fn new() -> Self {
        Self { parents: (0..INTEGERS.len()).collect(), next: INTEGERS.len(), is_second_pass: false }
    }

    pub fn second_pass(self) -> Self {
        Self { next: INTEGERS.len(), is_second_pass: true, ..self }
    }

    pub fn literal(&mut self) -> Ty {
        if !self.is_second_pass {
            self.parents.push(self.next);
        }
        self.next += 1;
        Ty::Int(self.next - 1)
    }

    fn root(&self, number: usize) -> usize {
        if self.parents[number] == number { number } else { self.root(self.parents[number]) }
    }

    pub fn unify(&mut self, one: &Ty, other: &Ty, at: &impl Spanned) -> Result<()> {
        match (one, other) {
            (&Ty::Int(a), &Ty::Int(b)) if self.root(a).max(self.root(b)) >= INTEGERS.len() => {
                let (a, b) = (self.root(a), self.root(b));
                self.parents[a.max(b)] = a.min(b);
                Ok(())
            }
            (&Ty::Int(a), &Ty::Int(b)) if self.root(a) == self.root(b) => Ok(()),
            (Ty::Tuple(a), Ty::Tuple(b)) if a.len() == b.len() => {
                a.iter().zip(b).try_for_each(|(a, b)| self.unify(a, b, at))
            }
            (Ty::Result(a), Ty::Result(b)) => self.unify(a, b, at),
            _ => refuse_if(one != other, at, "types that differ"),
        }
    }

    pub fn bits(&self, ty: &Ty, at: &impl Spanned) -> Result<u32> {
        match *ty {
            Ty::Int(number) if self.root(number) < INTEGERS.len() => Ok(8 << self.root(number)),
            Ty::Int(_) if self.is_second_pass => refuse(at, "an integer of unknown width"),
            Ty::Int(_) => Ok(64),
            _ => refuse(at, "this operation on anything but an integer"),
        }
    }
}

pub fn literal(expr: &syn::Expr) -> Option<u128> {
    match expr {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(it), .. }) => it.base10_parse().ok(),
        _ => None,
    }
}

impl Translator<'_> {
    /// A type that is written in `module`, and is not a `Result`.
    pub fn plain_type(&mut self, module: usize, syntax: &syn::Type) -> Result<Ty> {
        let ty = self.any_type(module, syntax)?;
        refuse_if(matches!(ty, Ty::Result(_)), syntax, "a stored `Result`")?;
        Ok(ty)
    }

    pub fn any_type(&mut self, module: usize, syntax: &syn::Type) -> Result<Ty> {
        let path = match syntax {
            syn::Type::Path(it) => &it.path,
            syn::Type::Reference(it) if it.mutability.is_none() => {
                return self.plain_type(module, &it.elem);
            }
            syn::Type::Tuple(it) => {
                let parts = it.elems.iter().map(|it| self.plain_type(module, it));
                return parts.collect::<Result<_>>().map(Ty::Tuple);
            }
            syn::Type::Array(it) if self.plain_type(module, &it.elem)? == U64 => {
                return literal(&it.len).map_or(refuse(it, "this length"), |n| Ok(Ty::Words(n)));
            }
            _ => return refuse(syntax, "this type"),
        };
        let last = path.segments.last().unwrap();
        let name = if path.segments.len() == 1 { last.ident.to_string() } else { String::new() };
        let mut argument = None;
        if let syn::PathArguments::AngleBracketed(it) = &last.arguments
            && let Some(syn::GenericArgument::Type(first)) = it.args.first()
        {
            argument = Some(Box::new(self.plain_type(module, first)?));
        }
        match (self.source.resolve(module, path), argument) {
            (Some(Meaning::Array), Some(item)) => Ok(Ty::Array(item)),
            (Some(Meaning::ErrorKind), None) => Ok(Ty::ErrorKind),
            (Some(Meaning::Item(item)), None) => match &self.source.items[item].syntax {
                Syntax::Alias(it) => self.any_type(self.source.items[item].module, it),
                _ => Ok(Ty::Item(item)),
            },
            (None, Some(value)) if name == "Result" => Ok(Ty::Result(value)),
            (None, None) if name == "bool" => Ok(Ty::Bool),
            _ => integer(&name).map_or(refuse(syntax, "this type"), Ok),
        }
    }

    /// How the Lean for `module` writes `ty`.
    pub fn lean_type(&mut self, module: usize, ty: &Ty) -> Result<String> {
        Ok(match ty {
            Ty::Bool => "Bool".into(),
            Ty::Int(_) => "Nat".into(),
            Ty::Tuple(parts) if parts.len() == 1 => self.lean_type(module, &parts[0])?,
            Ty::Tuple(parts) if !parts.is_empty() => {
                let parts = parts.iter().map(|it| self.lean_type(module, it));
                format!("({})", parts.collect::<Result<Vec<_>>>()?.join(" × "))
            }
            Ty::Tuple(_) | Ty::ErrorKind => "Unit".into(),
            Ty::Item(item) => self.refer(module, *item).map(|_| self.source.lean_name(*item))?,
            Ty::Array(item) => format!("(Array {})", self.lean_type(module, item)?),
            Ty::Words(count) => format!("(Vector UInt64 {count})"),
            Ty::Result(value) => self.lean_type(module, value)?,
        })
    }
}
