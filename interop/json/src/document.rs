//! A whole file: its version, machines and functions.

use crate::error::{Error, Read, each, malformed};
use crate::function::{Function, Target};
use crate::machine::Machine;
use crate::names::{self, Scope};
use crate::{layout, without_mark};
use regproof_lir::text::Module;
use regproof_lir::{self as lir, Allocation, Body};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::Arc;

const VERSION: u32 = 1;

/// Machines and functions, as regproof reads and writes them. A file may hold several documents,
/// one after another.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "an object with `machines` and `functions`")]
struct Document<'a> {
    /// For an editor. It is not read.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of this form, which is 1.
    #[cfg_attr(test, schemars(with = "Option<u32>", range(min = 1, max = 1)))]
    version: Option<Version>,
    #[serde(default)]
    machines: Vec<Machine<'a>>,
    #[serde(default)]
    functions: Vec<Function<'a>>,
}

/// A later version is refused as it is read, before a field that it may have added.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version(u32);

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        let refusal = || format!("this is version {version} of the form; only {VERSION} is read");
        (version == VERSION).then_some(Self(version)).ok_or_else(refusal)
    }
}

/// Reads one or more documents. As with text, it checks the names and that the parts fit together,
/// and leaves the rest to `validate` and the checker.
pub fn parse(source: &str) -> Result<Module, Error> {
    let (mut module, mut builtins) = (Module::default(), BTreeMap::new());
    let documents = serde_json::Deserializer::from_str(without_mark(source)).into_iter();
    for (earlier, document) in documents.enumerate() {
        let document: Document<'_> = document.map_err(malformed)?;
        document.add_to(&mut module, &mut builtins).map_err(|error| match earlier {
            0 => error,
            _ => error.within(format_args!("documents[{earlier}]")),
        })?;
    }
    Ok(module)
}

/// A document of `module`, with a line for each instruction. It defines each machine that the
/// functions are for, built in or not.
pub fn print(module: &Module) -> String {
    let (machines, targets) = machines_of(module);
    let functions = module.functions.iter().zip(targets).map(|(unit, target)| {
        Function::of(&Scope::new(&unit.machine, &unit.body), target, unit.allocation.as_ref())
    });
    layout::in_lines(&Document::new(machines, functions.collect()))
}

/// A document of one function and its machine, on one line that ends with a line feed.
pub fn print_line(machine: &lir::Machine, body: &Body, allocation: Option<&Allocation>) -> String {
    let function = Function::of(&Scope::new(machine, body), 0, allocation);
    layout::on_one_line(&Document::new(vec![machine], vec![function]))
}

/// The distinct machines that `module` defines or uses, and for each function the position of its own.
pub(crate) fn machines_of(module: &Module) -> (Vec<&lir::Machine>, Vec<usize>) {
    let (mut machines, mut known) = (Vec::new(), BTreeMap::new());
    let mut position_of = |machine| {
        let mut definition = String::new();
        lir::text::print_machine(&mut definition, machine);
        *known.entry(definition).or_insert_with(|| {
            machines.push(machine);
            machines.len() - 1
        })
    };
    module.machines.iter().for_each(|machine| _ = position_of(machine));
    // Functions share their machine, which spares printing it for each.
    let mut by_address = BTreeMap::new();
    let targets = module.functions.iter().map(|unit| {
        *by_address.entry(Arc::as_ptr(&unit.machine)).or_insert_with(|| position_of(&*unit.machine))
    });
    let targets = targets.collect();
    (machines, targets)
}

type Builtins = BTreeMap<String, Arc<lir::Machine>>;

impl<'a> Document<'a> {
    fn new(machines: Vec<&'a lir::Machine>, functions: Vec<Function<'a>>) -> Self {
        let machines = machines.into_iter().map(Machine::of).collect();
        Self { schema: None, version: Some(Version(VERSION)), machines, functions }
    }

    fn add_to(&self, module: &mut Module, builtins: &mut Builtins) -> Read {
        let machines = each("machines", &self.machines, |_, it| it.read().map(Arc::new))?;
        module.functions.extend(each("functions", &self.functions, |_, function| {
            function.read(match &function.machine {
                Target::Defined(at) => {
                    machines[names::position(*at, machines.len(), "machine")? as usize].clone()
                }
                Target::Named(name) => {
                    let defined = machines.iter().find(|machine| machine.name() == name);
                    defined.cloned().map_or_else(|| builtin(builtins, name), Ok)?
                }
            })
        })?);
        module.machines.extend(machines.into_iter().map(Arc::unwrap_or_clone));
        Ok(())
    }
}

fn builtin(builtins: &mut Builtins, name: &str) -> Read<Arc<lir::Machine>> {
    let unknown = || {
        let known = Vec::from_iter(lir::Machine::builtin_names()).join(", ");
        Error::new(format_args!("unknown machine {name:?}: define it, or use one of {known}"))
    };
    Ok(match builtins.entry(name.into()) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => {
            let machine = lir::Machine::builtin(name).ok_or_else(unknown)?;
            new.insert(Arc::new(machine.spelled_out())).clone()
        }
    })
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    /// Run with `UPDATE_SCHEMA=1` to write it anew.
    #[test]
    fn the_schema_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schema.json");
        let mut schema = schemars::schema_for!(super::Document<'_>).to_value();
        // Whether maps keep their order depends on the features that other crates ask for.
        schema.sort_all_objects();
        let schema = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if env::var_os("UPDATE_SCHEMA").is_some() {
            fs::write(path, &schema).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == schema, "run with UPDATE_SCHEMA=1");
    }
}
