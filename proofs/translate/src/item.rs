//! Translates each item once, after those that it uses.

use crate::code::{Body, End, Kind, indent};
use crate::names::escape;
use crate::source::{Source, Syntax, derives};
use crate::types::{Ty, UNIT, Widths};
use crate::{Files, Result, refuse, refuse_if};
use std::collections::{BTreeMap, BTreeSet};

/// What the users of a constant or a function must know of it.
#[derive(Clone)]
pub struct Signature {
    /// The type of each, and whether it is `&mut`.
    pub parameters: Vec<(Ty, bool)>,
    pub result: Ty,
    pub can_fail: bool,
    pub constant: Option<u128>,
}

const BLANK: Signature =
    Signature { parameters: Vec::new(), result: UNIT, can_fail: false, constant: None };

pub struct Translator<'a> {
    pub source: &'a Source,
    pub namespace: &'a str,
    /// The items that have been begun, and the signatures of those that are finished.
    signatures: BTreeMap<usize, Option<Signature>>,
    /// The imports and the definitions of each Lean file.
    units: BTreeMap<&'a str, (BTreeSet<&'a str>, String)>,
}

pub fn translate_all(source: &Source, namespace: &str) -> Result<Files> {
    source.check_imports()?;
    let mut translator =
        Translator { source, namespace, signatures: BTreeMap::new(), units: BTreeMap::new() };
    for (number, item) in source.items.iter().enumerate() {
        translator.refer(item.module, number)?;
    }
    let files = translator.units.into_iter().map(|(unit, (imports, definitions))| {
        let imports: String =
            imports.iter().map(|it| format!("import {namespace}.{it}\n")).collect();
        let text = format!(
            "-- Generated from the Rust by proofs/translate. Do not edit.\nimport Rust\n{imports}\n\
             set_option linter.unusedVariables false\n\nnamespace {namespace}\n\n{definitions}\
             end {namespace}\n"
        );
        (format!("{unit}.lean"), text)
    });
    Ok(files.collect())
}

impl Translator<'_> {
    /// Makes `number` known to the Lean for `module`.
    pub fn refer(&mut self, module: usize, number: usize) -> Result<Signature> {
        let item = &self.source.items[number];
        let (user, home) = (&self.source.modules[module], &self.source.modules[item.module]);
        if user.unit != home.unit {
            self.units.entry(&user.unit).or_default().0.insert(&home.unit);
        }
        let outcome = match self.signatures.get(&number) {
            Some(Some(signature)) => return Ok(signature.clone()),
            Some(None) => refuse(&item.name, "recursion"),
            None => {
                self.signatures.insert(number, None);
                self.define(number)
            }
        };
        let (text, signature) = outcome.map_err(|refusal| refusal.within(&home.file))?;
        self.units.entry(&home.unit).or_default().1 += &text;
        self.signatures.insert(number, Some(signature.clone()));
        Ok(signature)
    }

    fn define(&mut self, number: usize) -> Result<(String, Signature)> {
        let (item, name) = (&self.source.items[number], self.source.lean_name(number));
        let mut text = match &item.syntax {
            Syntax::Alias(_) => return Ok((String::new(), BLANK)),
            Syntax::Const(it) => return self.constant(number, it),
            Syntax::Function(header, block, _) => return self.function(number, header, block),
            Syntax::Struct(it) => {
                let mut text = format!("structure {name} where\n");
                for field in &it.fields {
                    let Some(name) = &field.ident else { return refuse(field, "a tuple struct") };
                    let ty = self.plain_type(item.module, &field.ty)?;
                    text +=
                        &format!("  {} : {}\n", escape(name), self.lean_type(item.module, &ty)?);
                }
                text
            }
            Syntax::Enum(it) => {
                let mut text = format!("inductive {name} where\n");
                for variant in &it.variants {
                    let is_plain = matches!(variant.fields, syn::Fields::Unit);
                    refuse_if(!is_plain, variant, "a variant with fields")?;
                    text += &format!("  | {}\n", escape(&variant.ident));
                }
                text
            }
        };
        let equality = if self.has_equality(&Ty::Item(number)) { ", DecidableEq" } else { "" };
        text += &format!("  deriving Inhabited{equality}\n\n");
        Ok((text, BLANK))
    }

    /// Whether `==` on `ty` is true of just the same values. One that is not derived might do anything.
    pub fn has_equality(&mut self, ty: &Ty) -> bool {
        let Ty::Item(item) = *ty else { return matches!(ty, Ty::Bool | Ty::Int(_) | Ty::Words(_)) };
        let (item, is_derived) = (&self.source.items[item], |it| derives(it, "PartialEq"));
        match &item.syntax {
            Syntax::Enum(it) => it.attrs.iter().any(is_derived),
            Syntax::Struct(it) if it.attrs.iter().any(is_derived) => {
                it.fields.iter().all(|field| {
                    self.plain_type(item.module, &field.ty).is_ok_and(|ty| self.has_equality(&ty))
                })
            }
            _ => false,
        }
    }

    fn constant(&mut self, number: usize, it: &syn::ItemConst) -> Result<(String, Signature)> {
        let module = self.source.items[number].module;
        let (result, mut widths) = (self.plain_type(module, &it.ty)?, Widths::new());
        let (mut term, mut constant) = (String::new(), None);
        for _ in 0..2 {
            let mut body = Body::new(self, number, BLANK, widths);
            let value = body.typed_operand(&it.expr, &result)?;
            refuse_if(!body.code.steps.is_empty(), it, "a constant that is not a plain formula")?;
            (term, constant, widths) = (value.text, value.constant, body.widths.second_pass());
        }
        let (name, ty) = (self.source.lean_name(number), self.lean_type(module, &result)?);
        let term = constant.map_or(term, |it| it.to_string());
        Ok((format!("abbrev {name} : {ty} := {term}\n\n"), Signature { result, constant, ..BLANK }))
    }

    fn function(
        &mut self,
        number: usize,
        header: &syn::Signature,
        block: &syn::Block,
    ) -> Result<(String, Signature)> {
        let is_plain = header.asyncness.is_none() && header.unsafety.is_none();
        refuse_if(!is_plain, header, "an `async` or `unsafe` function")?;
        let (module, mut signature) = (self.source.items[number].module, BLANK);
        let mut parameters = Vec::new();
        for input in &header.inputs {
            let (name, ty, kind) = self.parameter(number, input)?;
            signature.parameters.push((ty.clone(), kind == Kind::Borrowed));
            parameters.push((name, ty, kind));
        }
        if let syn::ReturnType::Type(_, ty) = &header.output {
            signature.result = self.any_type(module, ty)?;
        }
        // The first pass finds the widths, and whether anything can fail.
        let (mut text, mut widths) = (String::new(), Widths::new());
        for _ in 0..2 {
            let mut body = Body::new(self, number, signature.clone(), widths);
            let all: Vec<_> =
                parameters.iter().map(|it| body.declare(&it.0, &it.1, it.2)).collect();
            let end: End = body.finish_block(&block.stmts, None, block)?;
            signature.can_fail = body.code.can_fail || matches!(signature.result, Ty::Result(_));
            let (binders, result) = (body.binders(&all)?, body.result_type(signature.can_fail)?);
            let (name, code) = (body.name(), indent(&body.code.render(end, signature.can_fail)));
            text = format!("{}def {name}{binders} : {result} :=\n{code}\n\n", body.loops);
            widths = body.widths.second_pass();
        }
        Ok((text, signature))
    }

    fn parameter(&mut self, function: usize, input: &syn::FnArg) -> Result<(String, Ty, Kind)> {
        let module = self.source.items[function].module;
        let (name, is_mut, written) = match input {
            syn::FnArg::Receiver(it) if it.colon_token.is_none() => {
                ("self".into(), it.reference.is_none() && it.mutability.is_some(), &*it.ty)
            }
            syn::FnArg::Typed(it) => {
                let (name, kind) = crate::control::variable(&it.pat)?;
                (name, kind == Kind::Mutable, &*it.ty)
            }
            syn::FnArg::Receiver(_) => return refuse(input, "this receiver"),
        };
        refuse_if(is_mut, input, "a `mut` parameter")?;
        let (kind, written) = match written {
            syn::Type::Reference(it) if it.mutability.is_some() => (Kind::Borrowed, &*it.elem),
            _ => (Kind::Fixed, written),
        };
        let ty = match self.source.owner(function) {
            Some(owner) if name == "self" => Ty::Item(owner),
            _ => self.plain_type(module, written)?,
        };
        Ok((name, ty, kind))
    }
}
