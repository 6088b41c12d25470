//! The public items of a library, from rustdoc's JSON, which leaves out the hidden ones.

use crate::{Listing, Result};
use public_api::{Builder, PublicItem};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::Path;

/// The other crates whose types may show. A new major version of one would be a break.
const FOREIGN: [&str; 5] = ["alloc", "arbitrary", "core", "regalloc2", "std"];
/// The automatic traits that are promised.
const AUTOMATIC: [&str; 2] = ["Send", "Sync"];
/// Documentation that has these words keeps its item, and all that is in it, out of the listing.
const UNLISTED: &str = "it may change in any release";

pub struct Library {
    json: Value,
    items: Vec<PublicItem>,
}

impl Library {
    pub fn read(path: &Path, text: &str) -> Result<Self> {
        let api = Builder::from_rustdoc_json(path).omit_blanket_impls(true).build();
        let api = api.map_err(|error| {
            format!("{}: {error}; does public-api's version go with this Rust?", path.display())
        })?;
        let mut library = Self { json: serde_json::from_str(text)?, items: Vec::new() };
        let parents: BTreeMap<u32, u32> =
            api.items().filter_map(|item| Some((item.id().0, item.parent_id()?.0))).collect();
        let says_so =
            |entry: &Value| entry["docs"].as_str().is_some_and(|it| it.contains(UNLISTED));
        // An implementation of a trait is also among the trait's members, where no parent is marked.
        let is_marked = |id| {
            let entry = library.entry(id);
            let implementor = &entry["inner"]["impl"]["for"]["resolved_path"]["id"];
            says_so(entry) || says_so(library.entry(implementor))
        };
        // A provided method has one number under its trait and under each implementation.
        let is_listed = |item: &PublicItem| {
            let parent = item.parent_id().map(|id| id.0);
            let ancestors = iter::successors(parent, |id| parents.get(id).copied());
            !ancestors.chain([item.id().0]).any(is_marked)
        };
        library.items = api.into_items().filter(is_listed).collect();
        Ok(library)
    }

    fn entry(&self, id: impl ToString) -> &Value {
        &self.json["index"][id.to_string()]
    }

    /// Where the item with this number is defined, in any crate.
    fn path(&self, id: impl ToString) -> Option<String> {
        let parts = self.json["paths"][id.to_string()]["path"].as_array()?;
        Some(parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("::"))
    }

    pub fn list(&self) -> Listing {
        let own = self.entry(&self.json["root"])["name"].as_str().unwrap_or_default();
        let promised = self.items.iter().filter(|item| self.is_promise(item));
        promised.map(|item| shorten(&item.to_string(), own) + &self.requirements(item)).collect()
    }

    /// Leaves out what follows from other lines, and what no program can rely on.
    fn is_promise(&self, item: &PublicItem) -> bool {
        let inner = &self.entry(item.id().0)["inner"];
        if let Some(block) = inner.get("impl") {
            let Some(name) = block["trait"]["path"].as_str() else { return false };
            let is_wanted = block["is_synthetic"] == false || AUTOMATIC.contains(&name);
            return is_wanted && block["is_negative"] == false && name != "StructuralPartialEq";
        }
        let parent = item.parent_id().map(|id| &self.entry(id.0)["inner"]["impl"]["trait"]);
        inner.get("function").is_none() || parent.is_none_or(Value::is_null)
    }

    /// What an implementation of a trait must write, so that adding to it changes the trait's line.
    fn requirements(&self, item: &PublicItem) -> String {
        let members = self.entry(item.id().0)["inner"]["trait"]["items"].as_array();
        let required: BTreeSet<&str> = (members.into_iter().flatten().map(|id| self.entry(id)))
            .filter(|member| member["inner"]["function"]["has_body"] != true)
            .filter_map(|member| member["name"].as_str())
            .collect();
        members.map_or(String::new(), |_| format!(" requires {required:?}"))
    }

    /// Whether a new variant or field would break a user's `match` or literal.
    fn is_closed(&self, item: &PublicItem) -> bool {
        let entry = self.entry(item.id().0);
        let kind = &entry["inner"]["struct"]["kind"];
        let shows_all = entry["inner"]["enum"].is_object()
            || kind["plain"]["has_stripped_fields"] == false
            || kind["tuple"].as_array().is_some_and(|fields| !fields.contains(&Value::Null));
        shows_all && !item.to_string().contains("#[non_exhaustive]")
    }

    /// The numbers of the types and traits that `item` names.
    fn mentions(&self, item: &PublicItem) -> Vec<&Value> {
        let (mut found, mut open) = (Vec::new(), vec![&self.entry(item.id().0)["inner"]]);
        while let Some(value) = open.pop() {
            found.extend(value.get("path").and(value.get("id")));
            open.extend(value.as_object().into_iter().flat_map(|object| object.values()));
            // A variant's unnamed fields are not items of the listing.
            let fields = value["kind"]["tuple"].as_array().into_iter().flatten();
            open.extend(fields.map(|id| &self.entry(id)["inner"]));
            open.extend(value.as_array().into_iter().flatten());
        }
        found
    }
}

/// What must not be promised: a type that cannot grow, or an item that names a type with no promise.
pub fn faults(libraries: &[Library]) -> Listing {
    let items = || libraries.iter().flat_map(|it| it.items.iter().map(move |item| (it, item)));
    let public: Listing = items().filter_map(|(library, item)| library.path(item.id().0)).collect();
    let is_promised = |path: &String| {
        public.contains(path) || path.split_once("::").is_some_and(|it| FOREIGN.contains(&it.0))
    };
    let mut faults = Listing::new();
    for (library, item) in items().filter(|(library, item)| library.is_promise(item)) {
        if library.is_closed(item) {
            faults.insert(format!("needs #[non_exhaustive]: {item}"));
        }
        if !library
            .mentions(item)
            .iter()
            .all(|id| library.path(id).is_some_and(|it| is_promised(&it)))
        {
            faults.insert(format!("names a hidden or foreign type: {item}"));
        }
    }
    faults
}

/// Takes `own` off the front of its paths, and the modules out of other crates' paths, which are
/// often private ones.
fn shorten(line: &str, own: &str) -> String {
    let is_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let short = |piece: &str| match (piece.split_once("::"), piece.rsplit_once("::")) {
        (Some((first, rest)), _) if first == own => rest.into(),
        (Some(("std", rest)), Some((_, last))) if rest.starts_with("io::") => format!("io::{last}"),
        (Some(("alloc" | "core" | "std", _)), Some((_, last))) => last.into(),
        (Some((first, _)), Some((_, last))) if first.starts_with(char::is_lowercase) => {
            format!("{first}::{last}")
        }
        _ => piece.to_owned(),
    };
    line.split_inclusive(|c| !is_path(c)).map(short).collect()
}
