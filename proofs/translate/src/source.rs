//! Reads the modules, and finds what a path names.

use crate::{Reader, Refusal, Result, names, refuse, refuse_if};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use syn::{UseTree, visit::Visit};

/// Where `regproof_lir::PolicyKind` is declared.
const POLICY_FILE: &str = "lir/src/operand.rs";

/// These do not change what code does.
const ATTRIBUTES: &str = "allow cold default derive doc expect inline must_use";
const DERIVES: &str = "Clone Copy Debug Default Eq Hash PartialEq";

/// Methods of the prelude's traits, which `rustc` may prefer to a type's own.
const TRAIT_METHODS: &str = "as_mut as_ref clamp clone clone_from cmp drop eq ge gt into into_iter \
                             le lt max min ne partial_cmp to_owned to_string try_into";

pub enum Syntax {
    Struct(syn::ItemStruct),
    Enum(syn::ItemEnum),
    Const(syn::ItemConst),
    Alias(syn::Type),
    /// With the type of its `impl`, if it is a method.
    Function(syn::Signature, syn::Block, Option<syn::Path>),
}

pub struct Item {
    pub module: usize,
    pub name: syn::Ident,
    pub syntax: Syntax,
}

pub struct Module {
    pub file: PathBuf,
    /// The Lean file that its items go to.
    pub unit: String,
    parent: Option<usize>,
    names: BTreeMap<String, Binding>,
}

enum Binding {
    Own(Meaning),
    Use(Vec<String>),
}

#[derive(Clone)]
pub enum Meaning {
    Module(usize),
    Item(usize),
    Variant(usize, String),
    Array,
    /// `ErrorKind` or one of its variants.
    ErrorKind,
}

#[derive(Default)]
pub struct Source {
    pub modules: Vec<Module>,
    pub items: Vec<Item>,
    /// By their type and name.
    pub methods: BTreeMap<(usize, String), usize>,
}

impl Source {
    pub fn load(root: &Path, read: Reader) -> Result<Self> {
        let mut source = Self::default();
        source.module(root.into(), "Top".into(), None, read)?;
        for (number, item) in source.items.iter().enumerate() {
            if let Syntax::Function(_, _, Some(owner)) = &item.syntax {
                let Some(Meaning::Item(owner)) = source.resolve(item.module, owner) else {
                    let file = &source.modules[item.module].file;
                    return refuse(owner, "an `impl` of a foreign type")
                        .map_err(|e| e.within(file));
                };
                source.methods.insert((owner, item.name.to_string()), number);
            }
        }
        Ok(source)
    }

    fn module(
        &mut self,
        file: PathBuf,
        unit: String,
        parent: Option<usize>,
        read: Reader,
    ) -> Result<usize> {
        let (number, syntax) = (self.modules.len(), parse(&file, read)?);
        self.modules.push(Module { file: file.clone(), unit, parent, names: BTreeMap::new() });
        screen(|screen| screen.visit_file(&syntax))
            .and_then(|()| syntax.items.into_iter().try_for_each(|it| self.item(number, it, read)))
            .map_err(|refusal| refusal.within(&file))?;
        Ok(number)
    }

    fn item(&mut self, module: usize, item: syn::Item, read: Reader) -> Result<()> {
        match item {
            syn::Item::Struct(it) => self.add(module, it.ident.clone(), Syntax::Struct(it)),
            syn::Item::Enum(it) => self.add(module, it.ident.clone(), Syntax::Enum(it)),
            syn::Item::Const(it) => self.add(module, it.ident.clone(), Syntax::Const(it)),
            syn::Item::Type(it) => self.add(module, it.ident, Syntax::Alias(*it.ty)),
            syn::Item::Fn(it) => {
                self.add(module, it.sig.ident.clone(), Syntax::Function(it.sig, *it.block, None))
            }
            syn::Item::Impl(it) if it.trait_.is_none() => it.items.iter().try_for_each(|member| {
                let (syn::ImplItem::Fn(method), syn::Type::Path(owner)) = (member, &*it.self_ty)
                else {
                    return refuse(member, "anything in an `impl` but a struct's or enum's method");
                };
                let (name, sig) = (method.sig.ident.clone(), method.sig.clone());
                refuse_if(sig.receiver().is_none(), &name, "a method without `self`")?;
                let is_taken = names::is_among(&name.to_string(), TRAIT_METHODS);
                refuse_if(is_taken, &name, "a method that a trait's may hide")?;
                let syntax = Syntax::Function(sig, method.block.clone(), Some(owner.path.clone()));
                self.items.push(Item { module, name, syntax });
                Ok(())
            }),
            syn::Item::Use(it) if it.leading_colon.is_none() => {
                self.import(module, Vec::new(), &it.tree, read)
            }
            syn::Item::Mod(it) if it.content.is_none() => {
                let (parent, name) = (&self.modules[module], it.ident.to_string());
                refuse_if(!parent.file.ends_with("mod.rs"), &it, "a `mod` outside a mod.rs")?;
                let mut file = parent.file.with_file_name(format!("{name}.rs"));
                if read(&file).is_err() {
                    file = parent.file.with_file_name(&name).join("mod.rs");
                }
                let unit = if module == 0 { names::capital(&name) } else { parent.unit.clone() };
                let child = self.module(file, unit, Some(module), read)?;
                self.bind(module, &it.ident, Binding::Own(Meaning::Module(child)))
            }
            _ => refuse(&item, "this kind of item"),
        }
    }

    fn import(
        &mut self,
        module: usize,
        mut path: Vec<String>,
        tree: &UseTree,
        read: Reader,
    ) -> Result<()> {
        let (last, name) = match tree {
            UseTree::Name(it) => (&it.ident, &it.ident),
            UseTree::Rename(it) => (&it.ident, &it.rename),
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.import(module, path, &it.tree, read);
            }
            UseTree::Group(it) => {
                return it
                    .items
                    .iter()
                    .try_for_each(|it| self.import(module, path.clone(), it, read));
            }
            UseTree::Glob(_) => return refuse(tree, "a glob import"),
        };
        path.push(last.to_string());
        if path != ["regproof_lir", "PolicyKind"] {
            return self.bind(module, name, Binding::Use(path));
        }
        for item in parse(Path::new(POLICY_FILE), read)?.items {
            if let syn::Item::Enum(it) = item
                && it.ident == "PolicyKind"
            {
                screen(|screen| screen.visit_item_enum(&it))?;
                return self.add(module, name.clone(), Syntax::Enum(it));
            }
        }
        refuse(tree, "`PolicyKind`, which has moved")
    }

    fn add(&mut self, module: usize, name: syn::Ident, syntax: Syntax) -> Result<()> {
        // So no variable or pattern can name anything but a variable or hide anything but a function.
        let is_function = matches!(syntax, Syntax::Function(..));
        refuse_if(names::is_capital(&name) == is_function, &name, "a name in the wrong case")?;
        self.bind(module, &name, Binding::Own(Meaning::Item(self.items.len())))?;
        self.items.push(Item { module, name, syntax });
        Ok(())
    }

    fn bind(&mut self, module: usize, name: &syn::Ident, binding: Binding) -> Result<()> {
        let is_taken =
            names::is_among(&name.to_string(), "Err Ok Result self u8 u16 u32 u64 usize")
                || self.modules[module].names.insert(name.to_string(), binding).is_some();
        refuse_if(is_taken, name, "a second meaning of a name")
    }

    /// Requires each `use` to name something of the kernel's, so that none brings in a trait.
    pub fn check_imports(&self) -> Result<()> {
        for (number, module) in self.modules.iter().enumerate() {
            for name in module.names.keys() {
                let is_known = match self.follow(number, std::slice::from_ref(name)) {
                    Some(Meaning::Item(item)) => {
                        names::is_capital(&self.items[item].name) == names::is_capital(name)
                    }
                    Some(Meaning::Array | Meaning::ErrorKind) => names::is_capital(name),
                    Some(Meaning::Module(_)) => true,
                    Some(Meaning::Variant(..)) | None => false,
                };
                if !is_known {
                    let (file, cause) = (module.file.clone(), format!("the import of `{name}`"));
                    return Err(Refusal { file: Some(file), line: 1, cause });
                }
            }
        }
        Ok(())
    }

    pub fn resolve(&self, module: usize, path: &syn::Path) -> Option<Meaning> {
        let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
        self.follow(module, &names).filter(|_| path.leading_colon.is_none())
    }

    fn follow(&self, module: usize, path: &[String]) -> Option<Meaning> {
        let words: Vec<&str> = path.iter().map(String::as_str).collect();
        match words[..] {
            [] => Some(Meaning::Module(module)),
            ["crate", "kernel", ..] => self.follow(0, &path[2..]),
            ["crate", "array", "Array"] => Some(Meaning::Array),
            ["crate", "ErrorKind"] => Some(Meaning::ErrorKind),
            ["super", ..] => self.follow(self.modules[module].parent?, &path[1..]),
            [first, ref rest @ ..] => {
                let meaning = match self.modules[module].names.get(first)? {
                    Binding::Own(meaning) => meaning.clone(),
                    Binding::Use(used) if used[0] == first => return None,
                    Binding::Use(used) => self.follow(module, used)?,
                };
                match (meaning, rest) {
                    (Meaning::Module(inner), _) => self.follow(inner, &path[1..]),
                    (meaning, []) | (meaning @ Meaning::ErrorKind, [_]) => Some(meaning),
                    (Meaning::Item(item), [name]) => match &self.items[item].syntax {
                        Syntax::Enum(it) if it.variants.iter().any(|it| it.ident == name) => {
                            Some(Meaning::Variant(item, name.to_string()))
                        }
                        _ => None,
                    },
                    _ => None,
                }
            }
        }
    }
}

fn parse(file: &Path, read: Reader) -> Result<syn::File> {
    let failure = |line, cause| Refusal { file: Some(file.into()), line, cause };
    let text = read(file).map_err(|error| failure(1, format!("an unreadable file: {error}")))?;
    syn::parse_file(&text)
        .map_err(|it| failure(it.span().start().line, format!("bad syntax: {it}")))
}

pub fn derives(attribute: &syn::Attribute, name: &str) -> bool {
    derived(attribute).iter().any(|it| it == name)
}

fn derived(attribute: &syn::Attribute) -> Vec<String> {
    match &attribute.meta {
        syn::Meta::List(list) if list.path.is_ident("derive") => list
            .tokens
            .clone()
            .into_iter()
            .map(|it| it.to_string())
            .filter(|it| it != ",")
            .collect(),
        _ => Vec::new(),
    }
}

/// Refuses what may turn up nearly anywhere, so that nothing else has to look for it.
struct Screen(Result<()>);

fn screen(visit: impl FnOnce(&mut Screen)) -> Result<()> {
    let mut screen = Screen(Ok(()));
    visit(&mut screen);
    screen.0
}

impl Visit<'_> for Screen {
    fn visit_attribute(&mut self, it: &syn::Attribute) {
        let name = it.path().get_ident().map(ToString::to_string).unwrap_or_default();
        if !names::is_among(&name, ATTRIBUTES)
            || !derived(it).iter().all(|it| names::is_among(it, DERIVES))
        {
            self.0 = refuse(it, "this attribute");
        }
    }

    fn visit_generic_param(&mut self, it: &syn::GenericParam) {
        self.0 = refuse(it, "a generic");
    }

    fn visit_qself(&mut self, it: &syn::QSelf) {
        self.0 = refuse(&it.ty, "a qualified path");
    }

    fn visit_macro(&mut self, it: &syn::Macro) {
        self.0 = refuse(it, "a macro");
    }

    fn visit_ident(&mut self, it: &syn::Ident) {
        if !it.to_string().chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            self.0 = refuse(it, "a raw or non-ASCII name");
        }
    }
}
