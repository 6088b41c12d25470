//! Making a [`Body`] piece by piece.

mod link;
mod placed;
mod rewrite;

use crate::body::{
    BlockData, Body, Clobber, Code, EdgeData, InstData, Literal, LiteralData, Opcode, PhiData,
    Symbol, Unlinked,
};
use crate::span::Span;
use crate::{
    Attributes, Block, Machine, Names, Operand, Policy, Reg, RegSet, Safepoint, Type, Value,
};
use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec, vec::Vec};
use core::fmt;
use placed::Placed;

/// A function's first few strings are found by a scan, and only the rest through a map.
const SCANNED_STRINGS: usize = 8;

/// Why the pieces given to a [`FunctionBuilder`] make no function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError(pub(crate) String);

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for BuildError {}

/// Builds a [`Body`].
///
/// Declare blocks and values first, then use them anywhere: blocks may be filled in any order, and
/// a phi may be added once its inputs are known. The builder checks only that the pieces fit
/// together; [`validate`](crate::validate) checks the rest.
///
/// A block has either [phis](Self::phi) or [parameters](Self::param). To describe an allocation
/// along with the function, see [`finish_allocated`](Self::finish_allocated).
///
/// Methods panic on a block of another builder, or a set of another machine.
///
/// ```
/// use regproof_lir::{FunctionBuilder, Machine, Policy, text};
/// let machine = Machine::builtin("x64").unwrap();
/// let int = machine.type_named("int").unwrap();
/// let rdi = machine.reg_named("rdi").unwrap();
///
/// let mut f = FunctionBuilder::new(&machine, "countdown");
/// let [entry, head, done] = [f.block(), f.block(), f.block()];
/// let [start, count, next] = [f.value(int), f.value(int), f.value(int)];
/// f.inst(entry, "entry").output(start).with(Policy::Fixed(rdi)).to(head);
/// f.phi(head, count, [(entry, start), (head, next)]);
/// f.inst(head, "sub").output(next).with(Policy::Tied(0)).input(count).literal(1);
/// f.inst(head, "branch").input(next).to(head).to(done);
/// f.inst(done, "return");
///
/// let printed = text::print(&machine, &f.finish()?, None);
/// assert!(printed.contains(r#"v2:int(tied 0) = "sub" v1, 1"#));
/// # Ok::<(), regproof_lir::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct FunctionBuilder<'m> {
    pub(crate) machine: &'m Machine,
    pub(crate) body: Body,
    /// The block of each instruction.
    pub(crate) owners: Vec<Block>,
    /// What each phi's `inputs` refers to until the edges are linked.
    pub(crate) phi_inputs: Vec<(Block, Value)>,
    /// Each block parameter, with its block.
    params: Vec<(Block, Value)>,
    /// Each value that an edge passes to a parameter, with the edge's position among all edges.
    arguments: Vec<(u32, Value)>,
    placed: Placed,
    /// The first block that was given an instruction after one with successors.
    pub(crate) overrun: Option<Block>,
    /// The first block in which `with` or `at` followed no operand.
    misapplied: Option<Block>,
    /// Whether the last thing in the latest instruction's list is an operand, and not a literal.
    follows_operand: bool,
    /// The clobbers of the latest instruction, until the next begins.
    open_clobbers: Vec<Clobber>,
    /// How many value inputs the latest instruction has.
    open_inputs: u32,
    clobber_lists: BTreeMap<Vec<Clobber>, u32>,
    symbols: BTreeMap<Box<str>, Symbol>,
}

impl<'m> FunctionBuilder<'m> {
    /// Starts a function with no blocks. Its name, like a label's or a callee's, may be any text.
    pub fn new(machine: &'m Machine, name: &str) -> Self {
        let body = Body {
            name: name.into(),
            value_types: Vec::new(),
            value_numbers: Vec::new(),
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            literals: Vec::new(),
            clobbers: vec![(RegSet::EMPTY, Vec::new())],
            edges: Vec::new(),
            passed: Vec::new(),
            phis: Vec::new(),
            phi_edges: Vec::new(),
            labels: Vec::new(),
            bases: BTreeMap::new(),
            hints: BTreeMap::new(),
            strings: Vec::new(),
            value_names: BTreeMap::new(),
            block_names: BTreeMap::new(),
        };
        Self {
            machine,
            body,
            owners: Vec::new(),
            phi_inputs: Vec::new(),
            params: Vec::new(),
            arguments: Vec::new(),
            placed: Placed::default(),
            overrun: None,
            misapplied: None,
            follows_operand: false,
            open_clobbers: Vec::new(),
            open_inputs: 0,
            clobber_lists: BTreeMap::new(),
            symbols: BTreeMap::new(),
        }
    }

    /// The machine that the function is for.
    pub fn machine(&self) -> &'m Machine {
        self.machine
    }

    /// Declares a block. The first is the entry.
    pub fn block(&mut self) -> Block {
        let number = self.body.blocks.len() as u32;
        self.body.blocks.push(BlockData { number, ..BlockData::default() });
        Block::new(number)
    }

    /// Declares a block that messages call `name`. The text form numbers it as any other.
    pub fn named_block(&mut self, name: &str) -> Block {
        let block = self.block();
        self.body.block_names.insert(block, name.into());
        block
    }

    /// Says that `block` rarely runs.
    pub fn set_cold(&mut self, block: Block) {
        self.body.blocks[block.index()].cold = true;
    }

    /// Makes `block` a further entry, for on-stack replacement.
    pub fn set_osr(&mut self, block: Block) {
        self.body.blocks[block.index()].osr = true;
    }

    /// Says how often `block` runs for each call, in place of the estimate.
    pub fn set_frequency(&mut self, block: Block, frequency: f32) {
        self.body.blocks[block.index()].frequency = Some(frequency);
    }

    /// Declares a value, for a phi or an output to define.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Value {
        let number = self.body.value_types.len() as u32;
        self.body.value_types.push(ty);
        self.body.value_numbers.push(number);
        Value::new(number)
    }

    /// Declares a value that messages call `name`. The text form numbers it as any other.
    pub fn named_value(&mut self, name: &str, ty: Type) -> Value {
        let value = self.value(ty);
        self.body.value_names.insert(value, name.into());
        value
    }

    /// The type that `value` was declared with.
    pub fn value_type(&self, value: Value) -> Type {
        self.body.value_types[value.index()]
    }

    /// Says that `value` is a pointer derived from `base`, so that a safepoint lists the two as a pair.
    pub fn set_base(&mut self, value: Value, base: Value) {
        self.body.bases.insert(value, base);
    }

    /// Says that `value` would best be in `reg`.
    pub fn set_hint(&mut self, value: Value, reg: Reg) {
        self.body.hints.insert(value, reg);
    }

    /// Asks where `value` is, under `name`. Returns the label's position.
    pub fn label(&mut self, name: &str, value: Value) -> u32 {
        let name = self.intern(name);
        self.body.labels.push((name, value));
        self.body.labels.len() as u32 - 1
    }

    /// Adds to `block` a phi that defines `value`. It has a predecessor and a value for each
    /// incoming edge; several edges from one block go in the order of its successors.
    pub fn phi(
        &mut self,
        block: Block,
        value: Value,
        inputs: impl IntoIterator<Item = (Block, Value)>,
    ) {
        assert!(block.index() < self.body.blocks.len(), "{block:?} is not of this builder");
        let start = self.phi_inputs.len();
        self.phi_inputs.extend(inputs);
        let inputs = Span::new(start, self.phi_inputs.len());
        self.body.phis.push(PhiData { block, value, inputs });
    }

    /// Adds to `block` a parameter that defines `value`: a phi whose inputs are given by
    /// [`to_with`](InstBuilder::to_with).
    pub fn param(&mut self, block: Block, value: Value) {
        assert!(block.index() < self.body.blocks.len(), "{block:?} is not of this builder");
        self.params.push((block, value));
    }

    /// Adds the copy `to = from`, which emits nothing: from then on `to` is wherever `from` is.
    /// The latest operand is `from`, which may be anywhere.
    pub fn copy(&mut self, block: Block, to: Value, from: Value) -> InstBuilder<'_, 'm> {
        self.inst(block, "copy").output(to).with(Policy::Same(0)).input(from).with(Policy::Any)
    }

    /// Adds an instruction at the end of `block`. A string is an opaque opcode.
    ///
    /// The last one of a block is its terminator, whatever its opcode. Unless that is given a
    /// successor with [`to`](InstBuilder::to), the function returns there.
    #[inline]
    pub fn inst<'a>(&mut self, block: Block, opcode: impl Into<Opcode<'a>>) -> InstBuilder<'_, 'm> {
        self.close_inst();
        let code = match opcode.into() {
            Opcode::Opaque(name) => Code::Opaque(self.intern(name)),
            #[cfg(feature = "isa")]
            Opcode::Executable(op, cond) => Code::Executable(op, cond),
        };
        let body = &mut self.body;
        if !body.blocks[block.index()].edges.is_empty() {
            self.overrun.get_or_insert(block);
        }
        body.insts.push(InstData {
            code,
            operands: Span::new(body.operands.len(), body.operands.len()),
            literals: Span::new(body.literals.len(), body.literals.len()),
            clobbers: 0,
            safepoint: Safepoint::No,
            constant: false,
            attributes: Attributes::NONE,
        });
        self.owners.push(block);
        InstBuilder { builder: self }
    }

    /// The finished function. Its instructions are numbered in the order of their blocks, and
    /// [`insts`](crate::Function::insts) gives a block's in the order that they were added.
    /// Only [`finish_allocated`](Self::finish_allocated) keeps the parts of an allocation.
    pub fn finish(self) -> Result<Body, BuildError> {
        if let Some(block) = self.misapplied {
            let name = self.body.block_name(block);
            return Err(BuildError(format!(
                "in {name}, `with` or `at` follows no operand: a literal has no policy or location"
            )));
        }
        if let Some(name) = self.unprintable_opcode() {
            return Err(BuildError(format!("opcode {name:?} has a quote or a line break")));
        }
        self.link().map_err(|Unlinked { message, .. }| BuildError(message))
    }

    /// An opaque opcode that the text form cannot write, since opcodes have no escapes.
    fn unprintable_opcode(&self) -> Option<&str> {
        let strings = &self.body.strings;
        let has_break = |text: &str| text.bytes().any(|byte| matches!(byte, b'"' | b'\n' | b'\r'));
        strings.iter().find(|text| has_break(text))?;
        let is_bad: Vec<bool> = strings.iter().map(|text| has_break(text)).collect();
        self.body.insts.iter().find_map(|inst| match inst.code {
            Code::Opaque(Symbol(at)) if is_bad[at as usize] => Some(&*strings[at as usize]),
            _ => None,
        })
    }

    /// Goes on with the latest instruction.
    #[inline]
    pub(crate) fn latest(&mut self) -> InstBuilder<'_, 'm> {
        InstBuilder { builder: self }
    }

    /// Ends the latest instruction. A second call does nothing.
    #[inline]
    pub(crate) fn close_inst(&mut self) {
        (self.open_inputs, self.follows_operand) = (0, false);
        if !self.open_clobbers.is_empty() {
            let list = self.intern_clobbers();
            self.latest().data().clobbers = list;
            self.open_clobbers.clear();
        }
    }

    /// Makes room for a function of about `insts` instructions.
    #[cfg(feature = "text")]
    pub(crate) fn reserve(&mut self, insts: usize) {
        self.body.value_types.reserve(insts);
        self.body.value_numbers.reserve(insts);
        self.body.blocks.reserve(insts / 2);
        self.body.edges.reserve(insts / 2);
        self.body.insts.reserve(insts);
        self.body.operands.reserve(2 * insts);
        self.owners.reserve(insts);
    }

    fn intern_clobbers(&mut self) -> u32 {
        if let Some(&known) = self.clobber_lists.get(&self.open_clobbers) {
            return known;
        }
        let regs = self.open_clobbers.iter().fold(RegSet::EMPTY, |all, &clobber| match clobber {
            Clobber::Reg(reg) => all | RegSet::of(reg),
            Clobber::Set(set) => all | self.machine.set_regs(set),
        });
        let list = self.body.clobbers.len() as u32;
        self.body.clobbers.push((regs, self.open_clobbers.clone()));
        self.clobber_lists.insert(self.open_clobbers.clone(), list);
        list
    }

    #[inline]
    fn intern(&mut self, text: &str) -> Symbol {
        let mut first = self.body.strings.iter().take(SCANNED_STRINGS);
        let found = first.position(|it| it.len() == text.len() && it.bytes().eq(text.bytes()));
        found.map_or_else(|| self.intern_further(text), |at| Symbol(at as u32))
    }

    fn intern_further(&mut self, text: &str) -> Symbol {
        if let Some(&known) = self.symbols.get(text) {
            return known;
        }
        let symbol = Symbol(self.body.strings.len() as u32);
        if self.body.strings.len() >= SCANNED_STRINGS {
            self.symbols.insert(text.into(), symbol);
        }
        self.body.strings.push(text.into());
        symbol
    }
}

/// Adds the parts of the instruction that [`FunctionBuilder::inst`] began. Operands keep the
/// order that they are added in.
#[derive(Debug)]
pub struct InstBuilder<'b, 'm> {
    builder: &'b mut FunctionBuilder<'m>,
}

impl InstBuilder<'_, '_> {
    #[inline]
    fn data(&mut self) -> &mut InstData {
        self.builder.body.insts.last_mut().expect("an instruction was begun")
    }

    /// Adds an operand of any role and policy.
    #[inline]
    pub fn operand(mut self, operand: Operand) -> Self {
        self.builder.body.operands.push(operand);
        self.builder.follows_operand = true;
        self.builder.open_inputs += u32::from(operand.role().is_input());
        self.data().operands.end += 1;
        self
    }

    /// Adds several operands.
    #[inline]
    pub fn operands(self, operands: impl IntoIterator<Item = Operand>) -> Self {
        operands.into_iter().fold(self, Self::operand)
    }

    /// Defines `value` in a register.
    pub fn output(self, value: Value) -> Self {
        self.operand(Operand::output(value))
    }

    /// Reads `value` from a register.
    pub fn input(self, value: Value) -> Self {
        self.operand(Operand::input(value))
    }

    /// Asks for a register of type `ty` for the instruction's own use.
    pub fn temp(self, ty: Type) -> Self {
        self.operand(Operand::temp(ty))
    }

    /// Keeps `values` somewhere until the instruction has ended.
    pub fn snapshot(self, values: impl IntoIterator<Item = Value>) -> Self {
        self.operands(values.into_iter().map(Operand::snapshot))
    }

    /// Puts the latest operand under `policy`. If there is none, or a literal came after it,
    /// finishing fails.
    pub fn with(mut self, policy: Policy) -> Self {
        if self.expect_operand()
            && let Some(operand) = self.builder.body.operands.last_mut()
        {
            *operand = operand.with(policy);
        }
        self
    }

    /// Whether an operand was just added. If not, that is noted as an error.
    fn expect_operand(&mut self) -> bool {
        let FunctionBuilder { follows_operand, misapplied, owners, .. } = self.builder;
        if !*follows_operand {
            *misapplied = misapplied.or(owners.last().copied());
        }
        *follows_operand
    }

    /// Adds an input that is a number or a reserved register.
    pub fn literal(self, literal: impl Into<Literal>) -> Self {
        self.spelled_literal(literal.into(), None)
    }

    /// Names the function that an executable instruction calls, or bails out to.
    pub fn function(self, name: &str) -> Self {
        self.spelled_literal(Literal::Function, Some(name))
    }

    /// Adds a literal that the text form writes as `spelling`, as [`Body::spelled_inputs`] gives it.
    /// For [`Literal::Function`] that is the function's name.
    pub fn spelled_literal(mut self, literal: Literal, spelling: Option<&str>) -> Self {
        let spelling = spelling.map(|text| self.builder.intern(text));
        let after = self.builder.open_inputs;
        self.builder.follows_operand = false;
        self.builder.body.literals.push(LiteralData { literal, after, spelling });
        self.data().literals.end += 1;
        self
    }

    /// Says that the instruction destroys a register or a set.
    pub fn clobber(self, clobber: impl Into<Clobber>) -> Self {
        self.builder.open_clobbers.push(clobber.into());
        self
    }

    /// Says whether the collector may run during the instruction.
    pub fn safepoint(mut self, kind: Safepoint) -> Self {
        self.data().safepoint = kind;
        self
    }

    /// Says that the instruction only gives its output the same bits every time.
    pub fn constant(mut self) -> Self {
        self.data().constant = true;
        self
    }

    /// Gives the instruction these attributes, besides those that it has.
    pub fn attributes(mut self, attributes: Attributes) -> Self {
        self.data().attributes = self.data().attributes | attributes;
        self
    }

    /// Says that no block may be added on the edge to the latest successor. It panics if the
    /// instruction has none.
    pub fn unsplittable(self) -> Self {
        let FunctionBuilder { body, owners, .. } = self.builder;
        let edge = body.edges.last_mut().filter(|edge| Some(&edge.from) == owners.last());
        edge.expect("`unsplittable` follows a successor").can_split = false;
        self
    }

    /// Adds a successor, which makes the instruction the last of its block.
    #[inline]
    pub fn to(self, target: Block) -> Self {
        let FunctionBuilder { body, owners, .. } = self.builder;
        let from = *owners.last().expect("an instruction was begun");
        let edges = &mut body.blocks[from.index()].edges;
        if edges.is_empty() {
            edges.start = body.edges.len() as u32;
        }
        body.edges.push(EdgeData { from, to: target, passed: Span::default(), can_split: true });
        edges.end = body.edges.len() as u32;
        self
    }

    /// Adds a successor, and passes one of `arguments` to each of its
    /// [parameters](FunctionBuilder::param).
    pub fn to_with(self, target: Block, arguments: impl IntoIterator<Item = Value>) -> Self {
        let edge = self.builder.body.edges.len() as u32;
        self.builder.arguments.extend(arguments.into_iter().map(|value| (edge, value)));
        self.to(target)
    }
}
