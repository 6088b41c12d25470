//! One function as CLIF: its blocks, calls and record of traced values.

use super::{Context, Record, STOPS, serve};
use crate::program::link::{Edge, Program, Routine};
use crate::program::{Stop, Trap};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I32, I32X4, I64};
use cranelift_codegen::ir::{self, AbiParam, Block, BlockArg, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::CallConv;
use regproof_lir::isa::{Input, Instruction, Kind, Op};
use std::{collections::HashMap, mem::offset_of};

/// The bytes of each item of a buffer.
const ITEM: i32 = 16;
pub(super) const ANYWHERE: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) fn clif_type(kind: Kind) -> ir::Type {
    match kind {
        Kind::I32 => I32,
        Kind::F32 => F32,
        Kind::F64 => F64,
        Kind::V128 => I32X4,
        Kind::I64 | Kind::Ref | Kind::Interior | Kind::Boxed => I64,
        kind => unreachable!("{kind:?} has no type in CLIF"),
    }
}

fn signature(parameters: usize) -> ir::Signature {
    let (params, returns) = (vec![AbiParam::new(I64); parameters], vec![AbiParam::new(I64)]);
    ir::Signature { params, returns, call_conv: CallConv::SystemV }
}

pub(super) struct Translator<'a> {
    pub cursor: FuncCursor<'a>,
    routine: &'a Routine,
    context: Value,
    /// The buffer that this function was given, and the one that it gives to others.
    incoming: Value,
    outgoing: Value,
    record: Value,
    /// The untraced values so far, and where in the record each traced one is.
    values: HashMap<regproof_lir::Value, Value>,
    offsets: HashMap<regproof_lir::Value, i32>,
    /// The blocks that have been reached, and those of them that are still empty. A block is
    /// reached after its dominators, so a value is defined before it is used.
    blocks: HashMap<usize, Block>,
    waiting: Vec<usize>,
    /// What the latest `cmp` found.
    pub flags: Option<Value>,
    /// The instruction that is being translated.
    step: usize,
}

/// Only what the main entry reaches is translated.
pub(super) fn translate(program: &Program, function: usize) -> ir::Function {
    let routine = &program.routines[function];
    let mut func = ir::Function::with_name_signature(Default::default(), signature(2));
    let mut cursor = FuncCursor::new(&mut func);
    let start = cursor.func.dfg.make_block();
    cursor.insert_block(start);
    let [context, incoming] = [(); 2].map(|()| cursor.func.dfg.append_block_param(start, I64));
    let items =
        routine.steps.iter().map(|step| step.inst.inputs.len().max(step.inst.snapshot.len()));
    let sizes =
        [ITEM as usize * items.fold(2, usize::max), size_of::<Record>() + 8 * routine.traced.len()];
    let [outgoing, record] = sizes.map(|bytes| {
        let slot = ir::StackSlotData::new(
            ir::StackSlotKind::ExplicitSlot,
            bytes as u32,
            ITEM.ilog2() as u8,
        );
        let slot = cursor.func.create_sized_stack_slot(slot);
        cursor.ins().stack_addr(I64, slot, 0)
    });
    let offsets = (size_of::<Record>() as i32..).step_by(8);
    let offsets = routine.traced.iter().map(|&(value, _)| value).zip(offsets).collect();
    let (values, blocks, waiting, flags, step) = Default::default();
    let mut translator = Translator {
        cursor,
        routine,
        context,
        incoming,
        outgoing,
        record,
        values,
        offsets,
        blocks,
        waiting,
        flags,
        step,
    };
    translator.prologue(function);
    while let Some(block) = translator.waiting.pop() {
        translator.block(block);
    }
    func
}

impl Translator<'_> {
    pub fn number(&mut self, ty: ir::Type, number: i64) -> Value {
        self.cursor.ins().iconst(ty, if ty == I32 { (number as u32).into() } else { number })
    }

    pub fn load(&mut self, ty: ir::Type, address: Value, offset: usize) -> Value {
        self.cursor.ins().load(ty, ANYWHERE, address, offset as i32)
    }

    pub fn store(&mut self, value: Value, address: Value, offset: usize) {
        self.cursor.ins().store(ANYWHERE, value, address, offset as i32);
    }

    pub fn compare_with(&mut self, cond: IntCC, value: Value, number: i64) -> Value {
        let number = self.number(self.cursor.func.dfg.value_type(value), number);
        self.cursor.ins().icmp(cond, value, number)
    }

    pub fn memory(&mut self) -> Value {
        self.load(I64, self.context, offset_of!(Context, memory))
    }

    /// Runs `exit`, which must return, if `condition` is not zero.
    fn leave_if(&mut self, condition: Value, exit: impl FnOnce(&mut Self)) {
        let [away, on] = [(); 2].map(|()| self.cursor.func.dfg.make_block());
        self.cursor.ins().brif(condition, away, &[], on, &[]);
        self.cursor.insert_block(away);
        exit(self);
        self.cursor.insert_block(on);
    }

    fn stop(&mut self, stop: Stop) {
        let status = STOPS.iter().position(|&known| known == stop).expect("it has a status");
        let status = self.number(I64, status as i64);
        self.store(status, self.context, offset_of!(Context, status));
        let stopped = self.number(I64, 1);
        self.cursor.ins().return_(&[stopped]);
    }

    pub fn stop_if(&mut self, condition: Value, stop: impl Into<Stop>) {
        self.leave_if(condition, |this| this.stop(stop.into()));
    }

    /// Makes the current instruction, a guard, fail if `condition` is not zero.
    pub fn fail_if(&mut self, condition: Value) {
        let step = &self.routine.steps[self.step];
        let Some(resume) = step.callee else { return self.stop_if(condition, Trap::Guard) };
        self.leave_if(condition, |this| {
            let state: Vec<_> =
                step.inst.snapshot.iter().map(|term| this.read(term.value)).collect();
            let result = this.call(Some(resume), &state, this.routine.result.map(|(kind, _)| kind));
            this.leave(result);
        });
    }

    fn add_to(&mut self, counter: usize, amount: i64) -> Value {
        let (before, amount) = (self.load(I64, self.context, counter), self.number(I64, amount));
        let after = self.cursor.ins().iadd(before, amount);
        self.store(after, self.context, counter);
        before
    }

    fn count_down(&mut self, counter: usize, stop: Stop) {
        let left = self.load(I64, self.context, counter);
        let spent = self.compare_with(IntCC::Equal, left, 0);
        self.stop_if(spent, stop);
        self.add_to(counter, -1);
    }

    fn prologue(&mut self, function: usize) {
        self.count_down(offset_of!(Context, depth), Trap::StackOverflow.into());
        let caller = self.load(I64, self.context, offset_of!(Context, record));
        let (function, null) = (self.number(I64, function as i64), self.number(I64, 0));
        self.store(caller, self.record, offset_of!(Record, caller));
        self.store(function, self.record, offset_of!(Record, function));
        self.store(self.record, self.context, offset_of!(Context, record));
        self.routine.traced.iter().for_each(|&(value, _)| self.write(value, null));
        let entry = self.reach(0);
        self.cursor.ins().jump(entry, &[]);
    }

    fn leave(&mut self, result: Option<Value>) {
        if let Some(result) = result {
            self.store(result, self.incoming, 0);
        }
        let caller = self.load(I64, self.record, offset_of!(Record, caller));
        self.store(caller, self.context, offset_of!(Context, record));
        self.add_to(offset_of!(Context, depth), 1);
        let stopped = self.number(I64, 0);
        self.cursor.ins().return_(&[stopped]);
    }

    /// Calls a function of the program, or else the runtime, for the current instruction.
    pub fn call(
        &mut self,
        callee: Option<usize>,
        inputs: &[Value],
        result: Option<Kind>,
    ) -> Option<Value> {
        for (at, &input) in inputs.iter().enumerate() {
            self.store(input, self.outgoing, ITEM as usize * at);
        }
        let mut arguments = vec![self.context, self.outgoing];
        let address = if let Some(callee) = callee {
            let functions = self.load(I64, self.context, offset_of!(Context, functions));
            self.load(I64, functions, 8 * callee)
        } else {
            arguments.push(self.number(I64, self.step as i64));
            self.number(I64, (serve as *const ()).expose_provenance() as i64)
        };
        let signature = self.cursor.func.import_signature(signature(arguments.len()));
        let call = self.cursor.ins().call_indirect(signature, address, &arguments);
        let stopped = self.cursor.func.dfg.first_result(call);
        self.leave_if(stopped, |this| _ = this.cursor.ins().return_(&[stopped]));
        result.map(|kind| self.load(clif_type(kind), self.outgoing, 0))
    }

    fn read(&mut self, value: regproof_lir::Value) -> Value {
        match self.offsets.get(&value) {
            Some(&offset) => self.load(I64, self.record, offset as usize),
            None => self.values[&value],
        }
    }

    fn write(&mut self, value: regproof_lir::Value, to: Value) {
        match self.offsets.get(&value) {
            Some(&offset) => self.store(to, self.record, offset as usize),
            None => _ = self.values.insert(value, to),
        }
    }

    fn reach(&mut self, block: usize) -> Block {
        *self.blocks.entry(block).or_insert_with(|| {
            self.waiting.push(block);
            self.cursor.func.dfg.make_block()
        })
    }

    fn edge(&mut self, edge: &Edge) -> (Block, Vec<BlockArg>) {
        (
            self.reach(edge.target),
            edge.inputs.iter().map(|&value| self.read(value).into()).collect(),
        )
    }

    fn block(&mut self, block: usize) {
        let (routine, own) = (self.routine, self.blocks[&block]);
        let node = &routine.blocks[block];
        self.cursor.insert_block(own);
        for &phi in &node.phis {
            let kind =
                routine.kinds[phi.index()].expect("a reached phi has the type of some output");
            let parameter = self.cursor.func.dfg.append_block_param(own, clif_type(kind));
            self.write(phi, parameter);
        }
        if node.spends_fuel {
            self.count_down(offset_of!(Context, fuel), Stop::OutOfFuel);
        }
        for step in node.steps.clone() {
            self.step = step;
            self.instruction(&routine.steps[step].inst, &node.edges);
        }
    }

    fn instruction(&mut self, inst: &Instruction, edges: &[Edge]) {
        let inputs = inst.inputs.iter().map(|input| match *input {
            Input::Value(term) => self.read(term.value),
            Input::Literal(kind, number) => self.number(clif_type(kind), number.into()),
        });
        let inputs: Vec<_> = inputs.collect();
        let output = inst.outputs.first();
        let result = match inst.op {
            Op::Entry => {
                for (at, term) in inst.outputs.iter().enumerate() {
                    let argument =
                        self.load(clif_type(term.kind), self.incoming, ITEM as usize * at);
                    self.write(term.value, argument);
                }
                return;
            }
            Op::Call => {
                self.call(self.routine.steps[self.step].callee, &inputs, output.map(|it| it.kind))
            }
            Op::Jump | Op::Branch | Op::Switch => return self.transfer(inst.op, &inputs, edges),
            Op::Return => return self.leave(inputs.first().copied()),
            Op::Trap => return self.stop(Trap::Explicit.into()),
            _ => self.operation(inst, &inputs),
        };
        if let (Some(output), Some(result)) = (output, result) {
            self.write(output.value, result);
        }
    }

    /// Tests the edges one after another, and takes the last if no other is taken.
    fn transfer(&mut self, op: Op, inputs: &[Value], edges: &[Edge]) {
        for (number, edge) in (0..).zip(edges) {
            let (target, arguments) = self.edge(edge);
            let taken = match inputs.first().copied().or(self.flags) {
                Some(input) if number + 1 < edges.len() as i64 && op == Op::Branch => input,
                Some(input) if number + 1 < edges.len() as i64 => {
                    self.compare_with(IntCC::Equal, input, number)
                }
                _ => {
                    self.cursor.ins().jump(target, &arguments);
                    return;
                }
            };
            let on = self.cursor.func.dfg.make_block();
            self.cursor.ins().brif(taken, target, &arguments, on, &[]);
            self.cursor.insert_block(on);
        }
    }
}
