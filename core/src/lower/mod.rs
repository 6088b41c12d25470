//! Lowering: how the algorithms come to be right on what they know nothing of.
//!
//! A function that has any of these is rewritten into one that has none. The other stages allocate
//! that, and `raise` turns their result into an allocation of the client's function.
//!
//! | the function has | the lowered one has |
//! |---|---|
//! | A group, `tied K or L`, `given` | Fixed registers or a plain tie, as the solver chooses. `choices` gives it preferences. |
//! | `tied K any` | A plain tie, which the scan may yet put in memory. If it must be there, a copy of the input in the output's slot. |
//! | `part`, `insert` | The whole in place of a low part, or a move from or to a sub-register, or else the steps of a [`Route`](regproof_lir::constraints::Route). |
//! | `undefined` | A `stack` output. Loads from its slot are left out of the result. |
//! | An immovable value | Nothing but the inputs of its remakes. [`Immovables`](regproof_lir::constraints::Immovables) has its register. |
//! | A constant with clobbers | An ordinary instruction, whose value is spilled like any other. |
//! | A derived pointer | A snapshot entry for the base at each use. |
//! | A *closed* edge: an unsplittable one, into a join or to a `given` output | See below. |
//!
//! No move can run on a closed edge, so its source stores what is live there, and its target is
//! *sealed*: it cannot ask for registers. Each of its phis has a slot that is written only on the way
//! there, and is copied out of that at once, so a source can fill the slot before it knows which way
//! it will go. Phis of different targets that are passed the same values are a *team*, with one slot.
//!
//! Closed edges that share a source or a target form a *bundle*. It is *open* if its terminators only
//! read registers, as a jump through a table does. An optimizing algorithm then agrees on registers
//! for the whole bundle, in `algorithms::scan::closed_edges`, and itself fills the remaining slots.
//!
//! Only what the terminator itself writes cannot be stored in time. It crosses in its register, and
//! the target starts with the store. Validation ensures that the other edges into the target are
//! not closed, so they can end with a load of that register from that slot, and the store then
//! changes nothing.
//!
//! The instructions that the lowering adds are *helpers*. Each stands before one of the client's,
//! and becomes a few moves there, or nothing. `crate::second_return` does the rest, for an
//! instruction that returns twice.

mod blocks;
mod bundles;
mod choices;
mod instruction;
mod low_parts;
mod parts;
mod raise;

use crate::code::{Dispatch, Input, Pins};
use crate::entities::{BlockId, InstId};
use crate::error::Error;
use crate::spill_slots::Homes;
use low_parts::LowParts;
use parts::Subregister;
use regproof_lir::constraints::{Immovables, Remake, Solver, Step};
use regproof_lir::{
    Block, FlatFunction, FlatInst, Function, Inst, Location, Machine, Operand, Policy, RegSet,
    Role, Value,
};
use std::collections::{BTreeMap, BTreeSet};

/// The rewritten function. The client's blocks, edges and values keep their numbers.
#[derive(Default)]
pub(crate) struct Lowered {
    pub function: FlatFunction,
    pub pins: Pins,
    pub homes: Homes,
    /// For each lowered instruction in reachable code, the client's that it is or precedes.
    meanings: Vec<(Inst, Meaning)>,
    /// For a sealed block, the outputs that may reach it in their registers.
    arrivals: BTreeMap<Block, Vec<Arrival>>,
    /// The slot that all undefined values share.
    undefined: Option<u32>,
    /// The `part` and `insert` outputs. They are made before their instructions, which define them.
    made_early: BTreeMap<Value, Inst>,
    low_parts: LowParts,
    immovables: Immovables,
}

/// An output of a terminator, and the slot where the target of a closed edge expects it.
struct Arrival {
    terminator: Inst,
    /// Its position among the operands of the lowered terminator.
    operand: usize,
    slot: u32,
}

/// What a lowered instruction stands for.
enum Meaning {
    /// The client's own, with the whereabouts of each of its operands.
    Own(Vec<Whereabouts>),
    /// A helper that needs no code.
    Nothing,
    /// A helper that stores its input in the slot of its output.
    Deposit,
    /// A step toward `output`, with the scratch area at this offset.
    Step {
        step: Step,
        scratch: u32,
        output: Value,
    },
    /// A copy to `output` from a sub-register of the input. If its register has none, the steps
    /// `otherwise`, with the scratch area at this offset.
    Extract {
        place: Subregister,
        otherwise: Vec<Step>,
        scratch: u32,
        output: Value,
    },
    /// A copy of the second input to a sub-register of the first, which then holds `output`.
    Insert {
        place: Subregister,
        output: Value,
    },
    Remake(Remake),
}

#[derive(Clone, Copy)]
enum Whereabouts {
    /// Those of the lowered instruction's operand at this position.
    Operand(usize),
    Known(Location),
}

impl Lowered {
    /// `input` has the tables of `function`.
    pub fn new(
        input: Input<'_>,
        function: &impl Function,
        solver: &mut Solver,
        opens_bundles: bool,
    ) -> Result<Self, Error> {
        let mut lowered = Self { low_parts: LowParts::find(input), ..Self::default() };
        if Immovables::may_occur(input.machine) {
            lowered.immovables =
                Immovables::assign(input.machine, function).map_err(Error::Invalid)?;
        }
        let values = (0..function.num_values() as u32).map(Value::new);
        lowered.function.types = values.map(|value| function.value_type(value)).collect();
        lowered.function.hints = input.code.hints.iter().copied().collect();
        let mut lowering = Lowering {
            input,
            function,
            solver,
            lowered,
            phi_slots: BTreeMap::new(),
            contested: BTreeSet::new(),
            dispatches: BTreeMap::new(),
            scratch: BTreeMap::new(),
            choices: choices::Choices::default(),
            inst: Inst::default(),
            position: InstId::default(),
            guard: RegSet::EMPTY,
        };
        lowering.run(opens_bundles)?;
        // A value with a home shares no slot, and a second return gives more values one.
        let Self { pins, homes, .. } = &mut lowering.lowered;
        pins.memory_ties.retain(|output, read| {
            input.code.returns_twice.is_empty()
                && !homes.offsets.contains_key(output)
                && !homes.offsets.contains_key(read)
        });
        Ok(lowering.lowered)
    }
}

/// The work in progress.
struct Lowering<'a, F> {
    input: Input<'a>,
    function: &'a F,
    solver: &'a mut Solver,
    lowered: Lowered,
    /// For each phi of a sealed block, the value that stands for it until it is copied out.
    phi_slots: BTreeMap<Value, Value>,
    /// The sealed blocks that have `given` outputs, or closed edges from several blocks. Validation
    /// lets no terminator's output reach these in a register.
    contested: BTreeSet<Block>,
    /// For the sources of open bundles that have yet to be lowered.
    dispatches: BTreeMap<BlockId, Dispatch>,
    /// The offset of the scratch area of each size.
    scratch: BTreeMap<u32, u32>,
    choices: choices::Choices,
    /// The client's instruction that is being lowered, its place in linear order, and the movable
    /// registers that it is `given`.
    inst: Inst,
    position: InstId,
    guard: RegSet,
}

impl<F: Function> Lowering<'_, F> {
    fn machine(&self) -> &Machine {
        self.input.machine
    }

    /// The value that the lowered function reads for `value`.
    fn source(&self, value: Value) -> Value {
        self.lowered.low_parts.whole(self.input.code.values[value].source)
    }

    fn is_movable(&self, value: Value) -> bool {
        self.machine().is_movable(self.input.code.values[value].class)
    }

    fn move_size(&self, value: Value) -> u16 {
        self.machine().move_size(self.function.value_type(value))
    }

    /// A new value that will hold the same as `original`.
    fn copy_of(&mut self, original: Value) -> Value {
        let types = &mut self.lowered.function.types;
        let copy = Value::new(types.len() as u32);
        types.push(types[original.index()]);
        self.lowered.pins.originals.insert(copy, original);
        copy
    }

    fn push(&mut self, inst: FlatInst, meaning: Meaning) -> Inst {
        let Lowered { function, pins, meanings, .. } = &mut self.lowered;
        let id = Inst::new(function.insts.len() as u32);
        if !self.guard.is_empty() {
            pins.guards.insert(id, self.guard);
        }
        function.insts.push(inst);
        meanings.push((self.inst, meaning));
        id
    }

    fn push_helper(&mut self, mut helper: FlatInst, meaning: Meaning) {
        let machine = self.machine();
        let temp = |reg| Operand::temp(machine.class_type(machine.reg_class(reg)));
        helper.operands.extend(self.guard.iter().map(|reg| temp(reg).with(Policy::Fixed(reg))));
        self.push(helper, meaning);
    }

    /// Adds a helper that puts a copy of `value` in the slot at `offset`, and returns the copy.
    fn deposit(&mut self, value: Value, offset: u32) -> Value {
        let copy = self.copy_of(value);
        self.lowered.homes.offsets.insert(copy, offset);
        let operands = [Operand::input(value), Operand::output(copy).with(Policy::Stack)];
        self.push_helper(FlatInst::new(operands), Meaning::Deposit);
        copy
    }
}

/// The snapshot entry that keeps the base of what `operand` reads alive for just as long, if it
/// reads a derived pointer. `source` gives the start of a value's chain of copies.
pub(crate) fn base_entry(
    function: &impl Function,
    source: impl Fn(Value) -> Value,
    operand: Operand,
) -> Option<Operand> {
    let entry = match operand.role() {
        Role::Input | Role::EarlySnapshot => Operand::early_snapshot,
        Role::LateInput | Role::Snapshot => Operand::snapshot,
        _ => return None,
    };
    Some(entry(source(function.base(source(operand.value()?))?)))
}

/// The same for the derived pointers that are in `block` before its terminator, and passed to phis.
pub(crate) fn base_entries_for_phis(
    function: &impl Function,
    Input { code, .. }: Input<'_>,
    block: Block,
) -> Vec<Operand> {
    let source = |value| code.values[value].source;
    let terminator = function.insts(block).last();
    let exists = |&input: &Value| {
        let info = &code.values[source(input)];
        info.is_phi() || Some(code.insts[info.def.inst()].client) != terminator
    };
    let edges = 0..function.successors(block).count();
    let inputs = edges.flat_map(|edge| function.phi_inputs(block, edge)).filter(exists);
    inputs.filter_map(|input| base_entry(function, source, Operand::snapshot(input))).collect()
}
