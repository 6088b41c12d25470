//! What things are called in Lean.

use crate::source::{Source, Syntax};
use std::collections::BTreeSet;

/// Lean's keywords, and the names that it or the translation gives a meaning of their own.
const RESERVED: &str = "Prop Sort Type abbrev at attribute axiom by calc catch class decide def \
    deriving do end example exists export extends finally forall from fun have hiding import \
    include inductive infix instance local macro meta mk mutual namespace nofun nomatch none \
    notation omit opaque open partial postfix prefix private protected public rec renaming repeat \
    scoped section show some state structure suffices syntax then theorem universe unless until \
    using variable with";

pub fn is_among(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

pub fn is_capital(name: &impl ToString) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

pub fn capital(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

pub fn escape(name: &impl ToString) -> String {
    let name = name.to_string();
    if is_among(&name, RESERVED) { format!("«{name}»") } else { name }
}

/// A name for a variable, which no other of its function has. So only an assignment ever shadows one.
pub fn fresh(name: &str, taken: &mut BTreeSet<String>) -> String {
    let candidates = (0..).map(|count| match count {
        0 => name.to_string(),
        1 => format!("{name}'"),
        _ => format!("{name}'{count}"),
    });
    candidates.filter(|it| !is_among(it, RESERVED)).find(|it| taken.insert(it.clone())).unwrap()
}

impl Source {
    /// The type that `item` is a method of.
    pub fn owner(&self, item: usize) -> Option<usize> {
        self.methods.iter().find(|(_, method)| **method == item).map(|((owner, _), _)| *owner)
    }

    fn has_field(&self, item: usize, name: &syn::Ident) -> bool {
        matches!(&self.items[item].syntax, Syntax::Struct(it)
            if it.fields.iter().any(|field| field.ident.as_ref() == Some(name)))
    }

    /// A method's name within its type. It gets a prime if a field has that too.
    pub fn method_name(&self, owner: usize, name: &syn::Ident) -> String {
        if self.has_field(owner, name) { format!("{name}'") } else { escape(name) }
    }

    /// The name of `item`. If an earlier item has that too, it goes in the namespace of its file.
    pub fn lean_name(&self, item: usize) -> String {
        let name = &self.items[item].name;
        if let Some(owner) = self.owner(item) {
            format!("{}.{}", self.lean_name(owner), self.method_name(owner, name))
        } else if (0..item).any(|it| self.items[it].name == *name && self.owner(it).is_none()) {
            format!("{}.{}", self.modules[self.items[item].module].unit, escape(name))
        } else {
            escape(name)
        }
    }

    /// Whether a field, variant or method of `owner` has this name, and so would hide it in the methods.
    pub fn has_member(&self, owner: usize, name: &syn::Ident) -> bool {
        self.has_field(owner, name)
            || self.methods.contains_key(&(owner, name.to_string()))
            || matches!(&self.items[owner].syntax, Syntax::Enum(it)
                if it.variants.iter().any(|variant| variant.ident == *name))
    }
}
