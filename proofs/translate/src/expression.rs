//! Operators, places and assignments.

use crate::code::{Body, Code, Kind, Step, Value, atom, tuple};
use crate::control::Test;
use crate::names::escape;
use crate::source::{Meaning, Syntax};
use crate::types::{Ty, U32, U64, integer, literal};
use crate::{Result, refuse, refuse_if};
use syn::{BinOp, Expr, spanned::Spanned};

/// A value, and how it is reached from a variable, if it is part of one.
pub struct Place {
    pub value: Value,
    pub variable: Option<usize>,
    /// Each container on the way, and what is taken from it.
    pub path: Vec<(String, Access)>,
}

pub enum Access {
    Field(String),
    Index(String),
}

impl Body<'_, '_> {
    /// The value of an expression that is evaluated beside others. It may assign nothing, so the terms for
    /// those stay true, and the order of evaluation can only change which of two failures comes first.
    pub fn operand(&mut self, expr: &Expr) -> Result<Value> {
        let before = self.assignments;
        let value = self.value(expr)?;
        refuse_if(self.assignments != before, expr, "an operand that changes a variable")?;
        refuse_if(matches!(value.ty, Ty::Result(_)), expr, "a `Result` that is not passed on")?;
        Ok(value)
    }

    pub fn typed_operand(&mut self, expr: &Expr, ty: &Ty) -> Result<Value> {
        let value = self.operand(expr)?;
        self.widths.unify(&value.ty, ty, expr).map(|()| value)
    }

    /// A value whose type is a `Result` is that of the `Ok`: the steps have failed at any `Err` already. That
    /// is right because all that may be done with one is to return it or to apply `?`.
    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Lit(it) => self.literal(&it.lit),
            Expr::Paren(it) => self.value(&it.expr),
            Expr::Reference(it) if it.mutability.is_none() => self.operand(&it.expr),
            Expr::Path(it) => match self.local(expr) {
                Some(it) if self.variables[it].kind == Kind::Borrowed => {
                    refuse(expr, "an alias of a `&mut` parameter")
                }
                Some(_) => Ok(self.place(expr)?.value),
                None => self.path(&it.path),
            },
            Expr::Field(_) | Expr::Index(_) => Ok(self.place(expr)?.value),
            Expr::Try(it) => match self.value(&it.expr)? {
                Value { ty: Ty::Result(ty), text, .. } => Ok(Value::new(text, *ty)),
                _ => refuse(it, "`?` on anything but a `Result`"),
            },
            Expr::Tuple(it) if it.elems.len() != 1 => {
                let parts: Vec<_> =
                    it.elems.iter().map(|it| self.operand(it)).collect::<Result<_>>()?;
                let (texts, types): (Vec<_>, _) =
                    parts.into_iter().map(|it| (it.text, it.ty)).unzip();
                Ok(Value::new(tuple(&texts), Ty::Tuple(types)))
            }
            Expr::Array(it) => {
                let mut words = Vec::new();
                for word in &it.elems {
                    words.push(format!(".ofNat {}", self.typed_operand(word, &U64)?.atom()));
                }
                let text = format!("(#v[{}] : Vector UInt64 {})", words.join(", "), words.len());
                Ok(Value::new(text, Ty::Words(words.len() as u128)))
            }
            Expr::Struct(it) if it.rest.is_none() => self.structure(it),
            Expr::Cast(it) => self.cast(it),
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Not(_), expr, .. }) => {
                let value = self.operand(expr)?;
                let text = match value.ty {
                    Ty::Bool => format!("!{}", value.atom()),
                    _ => {
                        format!("Rust.not {} {}", self.widths.bits(&value.ty, expr)?, value.atom())
                    }
                };
                Ok(Value::new(text, value.ty))
            }
            Expr::Binary(it) => self.binary(it, expr),
            Expr::Assign(it) => {
                // Rust evaluates the right side first.
                let (value, place) = (self.value(&it.right)?, self.target(&it.left)?);
                self.widths.unify(&place.value.ty, &value.ty, it)?;
                self.assign(&place, value.text, it)
            }
            Expr::Call(it) => self.call(it),
            Expr::MethodCall(it) => self.method_call(it),
            Expr::Block(it) if it.label.is_none() => self.block(&it.block.stmts),
            Expr::If(_) | Expr::Match(_) => self.choice(expr),
            Expr::ForLoop(it) => self.for_loop(it),
            Expr::While(it) => self.while_loop(it),
            Expr::Return(_) => refuse(expr, "a `return` inside a loop or an operand"),
            Expr::Reference(_) => refuse(expr, "a `&mut` that is not an argument"),
            _ => refuse(expr, "this kind of expression"),
        }
    }

    fn literal(&mut self, literal: &syn::Lit) -> Result<Value> {
        let it = match literal {
            syn::Lit::Bool(it) => return Ok(Value::new(it.value.to_string(), Ty::Bool)),
            syn::Lit::Int(it) if it.suffix().is_empty() || integer(it.suffix()).is_some() => it,
            _ => return refuse(literal, "this literal"),
        };
        let ty = integer(it.suffix()).unwrap_or_else(|| self.widths.literal());
        let number = it.base10_parse().unwrap_or(u128::MAX);
        refuse_if(number >> self.widths.bits(&ty, it)? != 0, it, "a literal that overflows")?;
        Ok(Value::number(number, ty))
    }

    /// A constant or a variant.
    pub fn path(&mut self, path: &syn::Path) -> Result<Value> {
        let source = self.translator.source;
        match source.resolve(self.module, path) {
            Some(Meaning::ErrorKind) => return Ok(Value::new("()", Ty::ErrorKind)),
            Some(Meaning::Variant(item, name)) => {
                self.translator.refer(self.module, item)?;
                let text = format!("{}.{}", self.global(item), escape(&name));
                return Ok(Value::new(text, Ty::Item(item)));
            }
            Some(Meaning::Item(item)) if matches!(source.items[item].syntax, Syntax::Const(_)) => {
                let it = self.translator.refer(self.module, item)?;
                return Ok(Value { text: self.global(item), ty: it.result, constant: it.constant });
            }
            _ => {}
        }
        match integer(&path.segments[0].ident.to_string()) {
            Some(ty) if path.segments.len() == 2 && path.segments[1].ident == "MAX" => {
                Ok(Value::number((1 << self.widths.bits(&ty, path)?) - 1, ty))
            }
            _ => refuse(path, "this path"),
        }
    }

    fn structure(&mut self, it: &syn::ExprStruct) -> Result<Value> {
        let Some(Meaning::Item(item)) = self.translator.source.resolve(self.module, &it.path)
        else {
            return refuse(it, "this struct");
        };
        let mut fields = Vec::new();
        for field in &it.fields {
            let (name, ty) = self.field(&Ty::Item(item), &field.member)?;
            fields.push(format!("{name} := {}", self.typed_operand(&field.expr, &ty)?.text));
        }
        self.translator.refer(self.module, item)?;
        Ok(Value::new(
            format!("({{ {} }} : {})", fields.join(", "), self.global(item)),
            Ty::Item(item),
        ))
    }

    fn field(&mut self, of: &Ty, member: &syn::Member) -> Result<(String, Ty)> {
        if let (&Ty::Item(item), syn::Member::Named(name)) = (of, member)
            && let item = &self.translator.source.items[item]
            && let Syntax::Struct(it) = &item.syntax
            && let Some(field) = it.fields.iter().find(|it| it.ident.as_ref() == Some(name))
        {
            return Ok((escape(name), self.translator.plain_type(item.module, &field.ty)?));
        }
        refuse(member, "this field")
    }

    fn cast(&mut self, it: &syn::ExprCast) -> Result<Value> {
        let (value, ty) =
            (self.operand(&it.expr)?, self.translator.plain_type(self.module, &it.ty)?);
        let bits = self.widths.bits(&ty, it)?;
        let text = if value.ty == Ty::Bool {
            format!("Bool.toNat {}", value.atom())
        } else if self.widths.bits(&value.ty, it)? > bits {
            format!("{} % {}", value.atom(), 1u128 << bits)
        } else {
            value.text
        };
        Ok(Value::new(text, ty))
    }

    fn binary(&mut self, it: &syn::ExprBinary, expr: &Expr) -> Result<Value> {
        let (symbol, is_assignment) = symbol(it.op)?;
        if is_assignment {
            // On integers and `bool`, which alone have these, Rust evaluates the right side first.
            let (right, place) = (self.right_side(symbol, &it.right)?, self.target(&it.left)?);
            let value = self.operate(symbol, &place.value, &right, it)?;
            return self.assign(&place, value.text, it);
        }
        let left = self.operand(&it.left)?;
        if symbol != "&&" && symbol != "||" {
            let right = self.right_side(symbol, &it.right)?;
            return self.operate(symbol, &left, &right, it);
        }
        let right = self.nested(|body| body.typed_operand(&it.right, &Ty::Bool))?;
        if right.0.steps.is_empty() {
            return Ok(Value::new(
                format!("{} {symbol} {}", left.atom(), right.1.atom()),
                Ty::Bool,
            ));
        }
        let settled = (Code::default(), Value::new((symbol == "||").to_string(), Ty::Bool));
        let arms = if symbol == "&&" { vec![right, settled] } else { vec![settled, right] };
        self.join(&Test::If(left), arms, expr)
    }

    /// The type of a literal amount of a shift does not matter.
    fn right_side(&mut self, symbol: &str, expr: &Expr) -> Result<Value> {
        match (symbol, literal(expr)) {
            ("<<" | ">>", Some(amount @ 0..64)) => Ok(Value::number(amount, U32)),
            _ => self.operand(expr),
        }
    }

    fn operate(
        &mut self,
        op: &str,
        left: &Value,
        right: &Value,
        at: &impl Spanned,
    ) -> Result<Value> {
        let (a, b, ty) = (left.atom(), right.atom(), left.ty.clone());
        if op != "<<" && op != ">>" {
            self.widths.unify(&ty, &right.ty, at)?;
        }
        if op == "==" || op == "!=" {
            refuse_if(!self.translator.has_equality(&ty), at, "an equality that is not derived")?;
            return Ok(Value::new(format!("{a} {op} {b}"), Ty::Bool));
        } else if ty == Ty::Bool && matches!(op, "&" | "|" | "^") {
            return Ok(Value::new(format!("{a} {op}{op} {b}"), ty));
        }
        let bits = self.widths.bits(&ty, at)?;
        let known = left.constant.zip(right.constant);
        let constant = known.and_then(|(a, b)| fold(op, a, b, bits.into()));
        let text = match (op, constant) {
            ("<" | ">" | "≤" | "≥", _) => {
                return Ok(Value::new(format!("decide ({a} {op} {b})"), Ty::Bool));
            }
            ("&" | "|" | "^", _) => format!("{a} {op}{op}{op} {b}"),
            (_, Some(number)) => number.to_string(),
            ("/" | "%", _) if right.constant.is_some_and(|it| it != 0) => format!("{a} {op} {b}"),
            ("/", _) => return Ok(self.checked(format!("Rust.div {a} {b}"), ty)),
            ("%", _) => return Ok(self.checked(format!("Rust.rem {a} {b}"), ty)),
            ("+", _) => format!("Rust.wrappingAdd {bits} {a} {b}"),
            ("-", _) => format!("Rust.wrappingSub {bits} {a} {b}"),
            ("*", _) => format!("Rust.wrappingMul {bits} {a} {b}"),
            ("<<", _) => format!("Rust.shl {bits} {a} {b}"),
            (">>", _) => format!("Rust.shr {bits} {a} {b}"),
            _ => unreachable!("`binary` takes the operators that short-circuit"),
        };
        Ok(Value { text, ty, constant })
    }

    /// The variable that `expr` is.
    pub fn local(&self, expr: &Expr) -> Option<usize> {
        let Expr::Path(it) = expr else { return None };
        self.scope.iter().rev().copied().find(|&own| it.path.is_ident(&self.variables[own].rust))
    }

    pub fn place(&mut self, expr: &Expr) -> Result<Place> {
        if let Some(variable) = self.local(expr) {
            self.code.used.insert(variable);
            let it = &self.variables[variable];
            let value = Value::new(&it.lean, it.ty.clone());
            return Ok(Place { value, variable: Some(variable), path: Vec::new() });
        }
        let mut place = match expr {
            Expr::Field(it) => self.place(&it.base)?,
            Expr::Index(it) => self.place(&it.expr)?,
            _ => return Ok(Place { value: self.value(expr)?, variable: None, path: Vec::new() }),
        };
        let whole = place.value.atom();
        match (expr, place.value.ty.clone()) {
            (Expr::Field(it), ty) => {
                let (name, ty) = self.field(&ty, &it.member)?;
                place.value = Value::new(format!("{whole}.{name}"), ty);
                place.path.push((whole, Access::Field(name)));
            }
            (Expr::Index(it), Ty::Array(item)) => {
                let index = self.typed_operand(&it.index, &U32)?.atom();
                place.value = self.checked(format!("Rust.index {whole} {index}"), *item);
                place.path.push((whole, Access::Index(index)));
            }
            (Expr::Index(it), Ty::Words(count)) => {
                let text = format!("{whole}[{}].toNat", self.word_index(&it.index, count)?);
                place =
                    Place { value: Value::new(atom(&text), U64), variable: None, path: Vec::new() };
            }
            _ => return refuse(expr, "an index into this type"),
        }
        Ok(place)
    }

    /// An index into `count` words must be in range at sight: `3`, or `(index % 4) as usize`.
    fn word_index(&mut self, index: &Expr, count: u128) -> Result<String> {
        if let Some(number) = literal(index).filter(|&it| it < count) {
            return Ok(number.to_string());
        } else if let Expr::Cast(cast) = index
            && let Expr::Paren(inner) = &*cast.expr
            && let Expr::Binary(it @ syn::ExprBinary { op: BinOp::Rem(_), .. }) = &*inner.expr
            && literal(&it.right) == Some(count)
        {
            return Ok(self.operand(&inner.expr)?.text);
        }
        refuse(index, "an index that may be out of range")
    }

    /// The left side of an assignment. Anything there but variables, fields and indices has no variable,
    /// and an index is an operand, so it cannot change what the right side has read.
    fn target(&mut self, expr: &Expr) -> Result<Place> {
        let place = self.place(expr)?;
        refuse_if(place.variable.is_none(), expr, "an assignment to this").map(|()| place)
    }

    /// Rebuilds the variable of `place` around `term`.
    pub fn assign(&mut self, place: &Place, term: String, at: &impl Spanned) -> Result<Value> {
        let names = vec![self.note_assignment(place, at)?];
        let term = place.path.iter().rfold(term, |inner, (whole, access)| match access {
            Access::Field(name) => format!("{{ {whole} with {name} := {inner} }}"),
            Access::Index(index) => format!("{whole}.set! {index} {}", atom(&inner)),
        });
        self.code.steps.push(Step { names, term, can_fail: false, is_join: false });
        Ok(Value::unit())
    }

    /// Notes that the variable of `place` changes, and gives its name.
    pub fn note_assignment(&mut self, place: &Place, at: &impl Spanned) -> Result<String> {
        let Some(variable) = place.variable.filter(|&it| self.variables[it].kind != Kind::Fixed)
        else {
            return refuse(at, "a change to anything but a mutable variable");
        };
        self.assignments += 1;
        self.code.assigned.insert(variable);
        Ok(self.variables[variable].lean.clone())
    }
}

/// An operator, and whether it assigns.
fn symbol(op: BinOp) -> Result<(&'static str, bool)> {
    Ok(match op {
        BinOp::Add(_) => ("+", false),
        BinOp::Sub(_) => ("-", false),
        BinOp::Mul(_) => ("*", false),
        BinOp::Div(_) => ("/", false),
        BinOp::Rem(_) => ("%", false),
        BinOp::And(_) => ("&&", false),
        BinOp::Or(_) => ("||", false),
        BinOp::BitAnd(_) => ("&", false),
        BinOp::BitOr(_) => ("|", false),
        BinOp::BitXor(_) => ("^", false),
        BinOp::Shl(_) => ("<<", false),
        BinOp::Shr(_) => (">>", false),
        BinOp::Eq(_) => ("==", false),
        BinOp::Ne(_) => ("!=", false),
        BinOp::Lt(_) => ("<", false),
        BinOp::Le(_) => ("≤", false),
        BinOp::Gt(_) => (">", false),
        BinOp::Ge(_) => ("≥", false),
        BinOp::AddAssign(_) => ("+", true),
        BinOp::SubAssign(_) => ("-", true),
        BinOp::BitAndAssign(_) => ("&", true),
        BinOp::BitOrAssign(_) => ("|", true),
        _ => return refuse(&op, "this operator"),
    })
}

/// The value of an operation on constants of `bits` bits.
fn fold(op: &str, a: u128, b: u128, bits: u128) -> Option<u128> {
    let exact = match op {
        "+" => a + b,
        "-" => a.wrapping_sub(b),
        "*" => a * b,
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a << (b % bits),
        ">>" => a >> (b % bits),
        _ => return None,
    };
    Some(exact % (1 << bits))
}
