//! Calls of the kernel's functions, and of the methods of `Array` and the integers.

use crate::code::{Body, Kind, Value};
use crate::expression::{Access, Place};
use crate::source::{Meaning, Syntax};
use crate::types::{Ty, U32};
use crate::{Result, refuse, refuse_if};
use syn::{Expr, ExprCall, ExprMethodCall, punctuated::Punctuated, spanned::Spanned};

/// Whether `call` gives one argument to the function `name`.
pub fn is_call_of(call: &ExprCall, name: &str) -> bool {
    call.args.len() == 1 && matches!(&*call.func, Expr::Path(it) if it.path.is_ident(name))
}

impl Body<'_, '_> {
    pub fn call(&mut self, it: &ExprCall) -> Result<Value> {
        let source = self.translator.source;
        if is_call_of(it, "Ok") {
            let value = self.operand(&it.args[0])?;
            return Ok(Value::new(value.text, Ty::Result(Box::new(value.ty))));
        } else if let Expr::Path(function) = &*it.func
            && let Some(Meaning::Item(item)) = source.resolve(self.module, &function.path)
            && let Syntax::Function(..) = source.items[item].syntax
        {
            return self.apply(item, self.global(item), None, &it.args, it);
        }
        refuse_if(is_call_of(it, "Err"), it, "an `Err` that is not returned")?;
        refuse(it, "a call of this")
    }

    pub fn method_call(&mut self, it: &ExprMethodCall) -> Result<Value> {
        let (source, receiver) = (self.translator.source, self.place(&it.receiver)?);
        let (this, ty, name) =
            (receiver.value.atom(), receiver.value.ty.clone(), it.method.to_string());
        match &ty {
            &Ty::Item(owner) if let Some(&item) = source.methods.get(&(owner, name.clone())) => {
                let head = format!("{this}.{}", source.method_name(owner, &it.method));
                self.apply(item, head, Some(receiver), &it.args, it)
            }
            Ty::Array(item) => self.array_method(&receiver, item, it),
            Ty::Int(_) => self.integer_method(&this, ty, it),
            _ => refuse(&it.method, "this method"),
        }
    }

    /// The arguments of a built-in method.
    pub fn arguments(&mut self, call: &ExprMethodCall, types: &[Ty]) -> Result<Vec<String>> {
        refuse_if(call.args.len() != types.len(), call, "this number of arguments")?;
        call.args.iter().zip(types).map(|(it, ty)| Ok(self.typed_operand(it, ty)?.atom())).collect()
    }

    fn array_method(&mut self, array: &Place, item: &Ty, it: &ExprMethodCall) -> Result<Value> {
        let this = array.value.atom();
        let changed = match &*it.method.to_string() {
            "len" => return self.arguments(it, &[]).map(|_| Value::new(this + ".size", U32)),
            "has" => {
                let index = &self.arguments(it, &[U32])?[0];
                return Ok(Value::new(format!("decide ({index} < {this}.size)"), Ty::Bool));
            }
            "push" => format!("{this}.push {}", self.arguments(it, std::slice::from_ref(item))?[0]),
            "truncate" => format!("Rust.truncate {this} {}", self.arguments(it, &[U32])?[0]),
            "reset" => {
                format!("Array.replicate {}", self.arguments(it, &[U32, item.clone()])?.join(" "))
            }
            _ => return refuse(&it.method, "this method"),
        };
        self.assign(array, changed, it)
    }

    fn integer_method(&mut self, this: &str, ty: Ty, it: &ExprMethodCall) -> Result<Value> {
        let name = it.method.to_string();
        let types = if it.args.is_empty() { Vec::new() } else { vec![ty.clone()] };
        let (arguments, bits) = (self.arguments(it, &types)?, self.widths.bits(&ty, it)?);
        Ok(match (&*name, &arguments[..]) {
            ("strict_add", [other]) => self.checked(format!("Rust.add {bits} {this} {other}"), ty),
            ("strict_sub", [other]) => self.checked(format!("Rust.sub {this} {other}"), ty),
            ("strict_mul", [other]) => self.checked(format!("Rust.mul {bits} {this} {other}"), ty),
            ("midpoint", [other]) => Value::new(format!("({this} + {other}) / 2"), ty),
            ("is_power_of_two", []) => Value::new(format!("Rust.isPowerOfTwo {this}"), Ty::Bool),
            ("trailing_zeros", []) => Value::new(format!("Rust.trailingZeros {bits} {this}"), U32),
            _ => return refuse(&it.method, "this method"),
        })
    }

    /// Calls `item`, and stores what it returns for each `&mut` argument. `rustc` has seen to it that those
    /// overlap no other argument.
    fn apply(
        &mut self,
        item: usize,
        mut term: String,
        receiver: Option<Place>,
        arguments: &Punctuated<Expr, syn::Token![,]>,
        at: &impl Spanned,
    ) -> Result<Value> {
        let signature = self.translator.refer(self.module, item)?;
        let (mut parameters, mut lent) = (signature.parameters.iter(), Vec::new());
        if receiver.is_some() && parameters.next().is_some_and(|it| it.1) {
            lent.extend(receiver);
        }
        refuse_if(parameters.len() != arguments.len(), at, "this number of arguments")?;
        for (argument, (ty, is_borrowed)) in arguments.iter().zip(parameters) {
            let is_passed_on =
                self.local(argument).is_some_and(|it| self.variables[it].kind == Kind::Borrowed);
            let place = match argument {
                Expr::Reference(it) if *is_borrowed => self.place(&it.expr)?,
                _ if is_passed_on => self.place(argument)?,
                _ => Place { value: self.operand(argument)?, variable: None, path: Vec::new() },
            };
            self.widths.unify(&place.value.ty, ty, argument)?;
            term = format!("{term} {}", place.value.atom());
            lent.extend(is_borrowed.then_some(place));
        }
        if lent.is_empty() && !signature.can_fail {
            return Ok(Value::new(term, signature.result));
        }
        let mut names = Vec::new();
        for place in &lent {
            // The call might change what the index is computed from.
            let is_indexed = place.path.iter().any(|it| matches!(it.1, Access::Index(_)));
            refuse_if(is_indexed, at, "a `&mut` to an item of an array")?;
            let whole = self.note_assignment(place, at)?;
            names.push(if place.path.is_empty() { whole } else { self.temporary() });
        }
        let value = self.step(names.clone(), term, signature.result, signature.can_fail);
        for (place, name) in lent.iter().zip(names).filter(|it| !it.0.path.is_empty()) {
            self.assign(place, name, at)?;
        }
        Ok(value)
    }
}
