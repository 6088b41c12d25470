//! Functions and their blocks.

use crate::allocation::Allocation;
use crate::error::{Error, Read, each, require};
use crate::instruction::Inst;
use crate::is_default;
use crate::names::{self, Name, Scope};
use regproof_lir::text::Unit;
use regproof_lir::{self as lir, Function as _, FunctionBuilder, Machine, Value};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::Arc};

/// JSON has no infinity and no NaN. This frequency is no more valid than they are.
const NOT_FINITE: f32 = -1.0;

/// A function. Values, blocks and labels are known by their positions in its lists, from 0.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Function<'a> {
    name: Name<'a>,
    pub machine: Target,
    /// The type of each value.
    #[serde(default)]
    values: Vec<Name<'a>>,
    /// For each value, the N of its `vN` in the text form. By default that is its position.
    #[serde(default, skip_serializing_if = "is_default")]
    value_numbers: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    derived: Vec<Derived>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hints: Vec<Hint<'a>>,
    /// The first is the entry.
    blocks: Vec<Block<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocation: Option<Allocation<'a>>,
}

/// The machine that a function is for.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a position in `machines`, or a machine's name")]
pub(crate) enum Target {
    /// A position in the document's `machines`. This is the form that is written.
    Defined(u32),
    /// The first of `machines` that has this name, or else the built-in one, such as `x64`.
    Named(String),
}

/// A debug label: the allocation may say where its value is.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Label<'a> {
    name: Name<'a>,
    value: u32,
}

/// A pointer that a safepoint lists together with its base.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Derived {
    value: u32,
    base: u32,
}

/// The register that a value would best be in.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Hint<'a> {
    value: u32,
    reg: Name<'a>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Block<'a> {
    /// The N of its `bN` in the text form. By default that is its position.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<u32>,
    /// Whether it rarely runs.
    #[serde(default, skip_serializing_if = "is_default")]
    cold: bool,
    /// Whether it is a further entry.
    #[serde(default, skip_serializing_if = "is_default")]
    osr: bool,
    /// How often it runs for each call, in place of the estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    frequency: Option<f32>,
    /// The values that its phis define. It is always written.
    #[serde(default)]
    phis: Vec<u32>,
    insts: Vec<Inst<'a>>,
    /// The edges out of its last instruction. With none, the function ends. It is always written.
    #[serde(default)]
    successors: Vec<Edge>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Edge {
    block: u32,
    /// The value for each phi of that block. It is always written.
    #[serde(default)]
    passes: Vec<u32>,
    /// Whether no block may be added on the edge.
    #[serde(default, skip_serializing_if = "is_default")]
    unsplittable: bool,
}

impl<'a> Function<'a> {
    /// `machine` is the position of the scope's machine in the document.
    pub fn of(scope: &Scope<'a>, machine: usize, allocation: Option<&lir::Allocation>) -> Self {
        let (body, at) = (scope.body, |value| scope.position(value));
        let values = || scope.values.iter().copied();
        let numbers = || values().map(|value| body.value_number(value));
        let is_renumbered = numbers().zip(0..).any(|(number, position)| number != position);
        let label =
            |(label, value)| Label { name: body.label_name(label).into(), value: at(value) };
        let derived = |value| Some(Derived { value: at(value), base: at(body.base(value)?) });
        let hint = |value| {
            Some(Hint { value: at(value), reg: names::reg_name(scope.machine, body.hint(value)?) })
        };
        Self {
            name: body.name().into(),
            machine: Target::Defined(machine as u32),
            values: values()
                .map(|it| scope.machine.type_name(body.value_type(it)).into())
                .collect(),
            value_numbers: numbers().filter(|_| is_renumbered).collect(),
            labels: (0..).zip(body.labels()).map(label).collect(),
            derived: values().filter_map(derived).collect(),
            hints: values().filter_map(hint).collect(),
            blocks: body.blocks().map(|block| Block::of(scope, block)).collect(),
            allocation: allocation.map(|allocation| Allocation::of(scope, allocation)),
        }
    }

    pub fn read(&self, machine: Arc<Machine>) -> Read<Unit> {
        let mut builder = FunctionBuilder::new(&machine, &self.name);
        let values =
            each("values", &self.values, |_, ty| Ok(builder.value(names::ty(&machine, ty)?)))?;
        self.annotate(&mut builder)?;
        let mut numbers = BTreeSet::new();
        let blocks = each("blocks", &self.blocks, |at, block| {
            let number = block.number.unwrap_or(at as u32);
            require!(numbers.insert(number), "an earlier block has the number {number}");
            Ok(builder.numbered_block(number))
        })?;
        each("blocks", &self.blocks, |at, block| block.fill(&mut builder, blocks[at], self))?;
        let body = builder.finish()?;
        let scope = Scope::in_order(&machine, &body, values);
        let allocation = self.allocation.as_ref().map(|it| it.read(&scope)).transpose();
        Ok(Unit::new(machine.clone(), body, allocation.map_err(|it| it.within("allocation"))?))
    }

    fn value(&self, at: u32) -> Read<Value> {
        names::position(at, self.values.len(), "value").map(Value::new)
    }

    /// Gives the values their numbers, labels, bases and hints.
    fn annotate(&self, builder: &mut FunctionBuilder<'_>) -> Read {
        let is_whole = [0, self.values.len()].contains(&self.value_numbers.len());
        require!(is_whole, "`value_numbers` must have a number for each of `values`");
        let [mut numbers, mut derived, mut hinted] = [const { BTreeSet::new() }; 3];
        each("value_numbers", &self.value_numbers, |at, &number| {
            require!(numbers.insert(number), "an earlier value has the number {number}");
            builder.set_value_number(Value::new(at as u32), number);
            Ok(())
        })?;
        each("labels", &self.labels, |_, it| Ok(builder.label(&it.name, self.value(it.value)?)))?;
        each("derived", &self.derived, |_, &Derived { value, base }| {
            require!(derived.insert(value), "this value has a base already");
            builder.set_base(self.value(value)?, self.value(base)?);
            Ok(())
        })?;
        each("hints", &self.hints, |_, Hint { value, reg }| {
            require!(hinted.insert(*value), "this value has a hint already");
            builder.set_hint(self.value(*value)?, names::reg(builder.machine(), reg)?);
            Ok(())
        })?;
        Ok(())
    }
}

impl<'a> Block<'a> {
    fn of(scope: &Scope<'a>, block: lir::Block) -> Self {
        let (body, at) = (scope.body, |value| scope.position(value));
        let edge = |(edge, to): (usize, lir::Block)| Edge {
            block: to.index() as u32,
            passes: body.phi_inputs(block, edge).map(at).collect(),
            unsplittable: !body.can_split(block, edge),
        };
        Self {
            number: Some(body.block_number(block)).filter(|&it| it as usize != block.index()),
            cold: body.is_cold(block),
            osr: body.is_osr(block),
            frequency: body.frequency(block).map(|it| if it.is_finite() { it } else { NOT_FINITE }),
            phis: body.phis(block).map(at).collect(),
            insts: body.insts(block).iter().map(|inst| Inst::of(scope, inst)).collect(),
            successors: body.successors(block).enumerate().map(edge).collect(),
        }
    }

    fn fill(
        &self,
        builder: &mut FunctionBuilder<'_>,
        block: lir::Block,
        function: &Function<'_>,
    ) -> Read {
        self.cold.then(|| builder.set_cold(block));
        self.osr.then(|| builder.set_osr(block));
        self.frequency.into_iter().for_each(|frequency| builder.set_frequency(block, frequency));
        each("phis", &self.phis, |_, &phi| function.value(phi).map(|it| builder.param(block, it)))?;
        let edges = each("successors", &self.successors, |_, edge| {
            let to = lir::Block::new(names::position(edge.block, function.blocks.len(), "block")?);
            Ok((to, each("passes", &edge.passes, |_, &it| function.value(it))?, edge.unsplittable))
        })?;
        let last = self.insts.len().checked_sub(1);
        let last = last.ok_or_else(|| Error::new("a block needs an instruction to end it"))?;
        let machine = builder.machine();
        each("insts", &self.insts, |at, inst| {
            let begun = builder.inst(block, inst.opcode()?);
            let mut inst = inst.fill(begun, machine, function.values.len())?;
            for (to, passes, is_unsplittable) in if at == last { &edges[..] } else { &[] } {
                inst = inst.to_with(*to, passes.iter().copied());
                inst = if *is_unsplittable { inst.unsplittable() } else { inst };
            }
            Ok(())
        })
        .map(drop)
    }
}
