//! The CLIF of the opcodes that stay in their block.

use super::function::{ANYWHERE, Translator, clif_type};
use crate::program::heap::WORD;
use crate::program::{MEMORY_BYTES, NAN_32, NAN_64, Trap};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use regproof_lir::isa::{Cond, Input, Instruction, Kind, Op};

impl Translator<'_> {
    pub fn operation(&mut self, inst: &Instruction, inputs: &[Value]) -> Option<Value> {
        let kind = inst.inputs.first().map_or(Kind::I64, Input::kind);
        let output = inst.outputs.first().map(|term| term.kind);
        match (inst.op, inputs) {
            (Op::Cmp, &[a, b]) => self.flags = Some(self.holds(inst.cond, kind, a, b)),
            (Op::Guard, &[a, b]) => {
                let holds = self.holds(inst.cond, kind, a, b);
                let fails = self.compare_with(IntCC::Equal, holds, 0);
                self.fail_if(fails);
            }
            (Op::Store | Op::Store8, &[address, value]) => {
                let value = if inst.op == Op::Store8 {
                    self.resize(value, I8, false)
                } else {
                    self.visible(value)
                };
                let address = self.reach_memory(address, self.type_of(value));
                self.store(value, address, 0);
            }
            (Op::Put, &[object, index, value]) => {
                let field = self.field(object, index);
                self.store(value, field, 0);
            }
            (Op::Write, &[field, value]) => self.store(value, field, 0),
            (Op::Pow, &[_, exponent]) => {
                let negative = self.compare_with(IntCC::SignedLessThan, exponent, 0);
                self.fail_if(negative);
                return self.call(None, inputs, output);
            }
            (Op::New | Op::Clone | Op::Poll | Op::Collect | Op::Print | Op::Frem, _) => {
                return self.call(None, inputs, output);
            }
            (_, &[]) => return Some(self.constant(output?, inst.constant)),
            (_, &[a]) => return Some(self.unary(inst.op, a, kind, output?)),
            (_, &[a, b]) => return Some(self.binary(inst, a, b)),
            _ => return Some(self.cursor.ins().select(inputs[0], inputs[1], inputs[2])),
        }
        None
    }

    fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn cast(&mut self, value: Value, to: Type) -> Value {
        let little = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.type_of(value) == to { value } else { self.cursor.ins().bitcast(to, little, value) }
    }

    fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.type_of(value).bits() {
            bits if bits == to.bits() => value,
            bits if bits > to.bits() => self.cursor.ins().ireduce(to, value),
            _ if signed => self.cursor.ins().sextend(to, value),
            _ => self.cursor.ins().uextend(to, value),
        }
    }

    fn constant(&mut self, kind: Kind, bits: u128) -> Value {
        match kind {
            Kind::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            Kind::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits as u64)),
            Kind::V128 => {
                let handle = self.cursor.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                self.cursor.ins().vconst(I32X4, handle)
            }
            _ => self.number(clif_type(kind), bits as i64),
        }
    }

    /// `value`, with the one NaN that can be seen in place of any other.
    fn visible(&mut self, value: Value) -> Value {
        let nan = match self.type_of(value) {
            F32 => self.constant(Kind::F32, NAN_32.into()),
            F64 => self.constant(Kind::F64, NAN_64.into()),
            _ => return value,
        };
        let is_nan = self.cursor.ins().fcmp(FloatCC::Unordered, value, value);
        self.cursor.ins().select(is_nan, nan, value)
    }

    fn holds(&mut self, cond: Cond, kind: Kind, a: Value, b: Value) -> Value {
        let (integers, floats) = match cond {
            Cond::Eq => (IntCC::Equal, Some(FloatCC::Equal)),
            Cond::Ne => (IntCC::NotEqual, Some(FloatCC::NotEqual)),
            Cond::Lt => (IntCC::SignedLessThan, Some(FloatCC::LessThan)),
            Cond::Le => (IntCC::SignedLessThanOrEqual, Some(FloatCC::LessThanOrEqual)),
            Cond::Gt => (IntCC::SignedGreaterThan, Some(FloatCC::GreaterThan)),
            Cond::Ge => (IntCC::SignedGreaterThanOrEqual, Some(FloatCC::GreaterThanOrEqual)),
            Cond::Ult => (IntCC::UnsignedLessThan, None),
            Cond::Ule => (IntCC::UnsignedLessThanOrEqual, None),
            Cond::Ugt => (IntCC::UnsignedGreaterThan, None),
            Cond::Uge => (IntCC::UnsignedGreaterThanOrEqual, None),
            cond => unreachable!("{cond:?} has no form in CLIF"),
        };
        match floats.filter(|_| kind.is_float()) {
            Some(floats) => self.cursor.ins().fcmp(floats, a, b),
            None => self.cursor.ins().icmp(integers, a, b),
        }
    }

    fn reach_memory(&mut self, address: Value, ty: Type) -> Value {
        let last = MEMORY_BYTES as i64 - i64::from(ty.bytes());
        let outside = self.compare_with(IntCC::UnsignedGreaterThan, address, last);
        self.stop_if(outside, Trap::OutOfBounds);
        let memory = self.memory();
        self.cursor.ins().iadd(memory, address)
    }

    fn length(&mut self, object: Value) -> Value {
        let null = self.compare_with(IntCC::Equal, object, 0);
        self.stop_if(null, Trap::Null);
        self.load(I64, object, 0)
    }

    fn field(&mut self, object: Value, index: Value) -> Value {
        let (length, word) = (self.length(object), self.number(I64, WORD as i64));
        let outside = self.cursor.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
        self.stop_if(outside, Trap::OutOfBounds);
        let (fields, offset) =
            (self.cursor.ins().iadd(object, word), self.cursor.ins().imul(index, word));
        self.cursor.ins().iadd(fields, offset)
    }

    fn unary(&mut self, op: Op, a: Value, from: Kind, output: Kind) -> Value {
        let to = clif_type(output);
        let mut extend = |through, signed| {
            let low = self.resize(a, through, false);
            self.resize(low, to, signed)
        };
        match op {
            Op::Sext8 | Op::Zext8 => extend(I8, op == Op::Sext8),
            Op::Sext16 | Op::Zext16 => extend(I16, op == Op::Sext16),
            Op::Sext32 | Op::Zext32 | Op::Trunc => extend(I32, op == Op::Sext32),
            Op::Copy => a,
            Op::Neg => self.cursor.ins().ineg(a),
            Op::Not => self.cursor.ins().bnot(a),
            Op::Fsqrt => self.cursor.ins().sqrt(a),
            Op::Fneg => self.cursor.ins().fneg(a),
            Op::Fabs => self.cursor.ins().fabs(a),
            Op::Itof => self.cursor.ins().fcvt_from_sint(to, a),
            Op::Ftoi => self.truncate(a, from, to),
            Op::Promote => self.cursor.ins().fpromote(to, a),
            Op::Demote => self.cursor.ins().fdemote(to, a),
            Op::Bits32 | Op::Bits64 | Op::Float32 | Op::Float64 => {
                let visible = self.visible(a);
                self.cast(visible, to)
            }
            Op::Splat => {
                let lanes =
                    self.cursor.ins().splat(if from == Kind::I32 { I32X4 } else { I64X2 }, a);
                self.cast(lanes, to)
            }
            Op::Load => {
                let address = self.reach_memory(a, to);
                self.load(to, address, 0)
            }
            Op::Load8 => {
                let address = self.reach_memory(a, I8);
                self.cursor.ins().uload8(to, ANYWHERE, address, 0)
            }
            Op::Length => self.length(a),
            Op::Read => self.load(to, a, 0),
            Op::Box | Op::IsInt | Op::Unbox => self.boxing(op, a, from, output),
            _ => unreachable!("{op:?} has not one input"),
        }
    }

    /// Saturating gives the least integer already for what is too small.
    fn truncate(&mut self, a: Value, from: Kind, to: Type) -> Value {
        let bound = 2f64.powi(to.bits() as i32 - 1);
        let bound =
            if from == Kind::F32 { (bound as f32).to_bits().into() } else { bound.to_bits() };
        let (bound, least) =
            (self.constant(from, bound.into()), self.number(to, -1 << (to.bits() - 1)));
        let below = self.cursor.ins().fcmp(FloatCC::LessThan, a, bound);
        let saturated = self.cursor.ins().fcvt_to_sint_sat(to, a);
        self.cursor.ins().select(below, saturated, least)
    }

    fn boxing(&mut self, op: Op, a: Value, from: Kind, to: Kind) -> Value {
        let one = self.number(I64, 1);
        let tag = self.cursor.ins().band(a, one);
        match (op, from, to) {
            (Op::IsInt, ..) => self.resize(tag, I32, false),
            (Op::Box, Kind::I64, _) => {
                let doubled = self.cursor.ins().ishl(a, one);
                self.cursor.ins().bor(doubled, one)
            }
            (Op::Box, ..) => a,
            (.., Kind::I64) => {
                let untagged = self.cursor.ins().bxor(tag, one);
                self.fail_if(untagged);
                self.cursor.ins().sshr(a, one)
            }
            _ => {
                self.fail_if(tag);
                a
            }
        }
    }

    fn binary(&mut self, inst: &Instruction, a: Value, b: Value) -> Value {
        let ins = self.cursor.ins();
        let (result, overflowed) = match inst.op {
            Op::AddChecked => ins.sadd_overflow(a, b),
            Op::SubChecked => ins.ssub_overflow(a, b),
            Op::MulChecked => ins.smul_overflow(a, b),
            _ => return self.unchecked(inst, a, b),
        };
        self.fail_if(overflowed);
        result
    }

    fn unchecked(&mut self, inst: &Instruction, a: Value, b: Value) -> Value {
        let ins = self.cursor.ins();
        match (inst.op, inst.inputs[1]) {
            (Op::Add | Op::Vadd32, _) => ins.iadd(a, b),
            (Op::Sub | Op::Vsub32, _) => ins.isub(a, b),
            (Op::Mul, _) => ins.imul(a, b),
            (Op::And | Op::Vand, _) => ins.band(a, b),
            (Op::Or | Op::Vor, _) => ins.bor(a, b),
            (Op::Xor | Op::Vxor, _) => ins.bxor(a, b),
            (Op::Umulh, _) => ins.umulhi(a, b),
            (Op::Shl, _) => ins.ishl(a, b),
            (Op::Shr, _) => ins.ushr(a, b),
            (Op::Sar, _) => ins.sshr(a, b),
            (Op::Rotl, _) => ins.rotl(a, b),
            (Op::Rotr, _) => ins.rotr(a, b),
            (Op::Fadd, _) => ins.fadd(a, b),
            (Op::Fsub, _) => ins.fsub(a, b),
            (Op::Fmul, _) => ins.fmul(a, b),
            (Op::Fdiv, _) => ins.fdiv(a, b),
            (Op::Lane, Input::Literal(_, lane)) => ins.extractlane(a, lane as u8),
            (Op::Shuffle, Input::Literal(_, pattern)) => (0..4).fold(a, |shuffled, lane| {
                let picked = self.cursor.ins().extractlane(a, pattern as u8 >> (2 * lane) & 3);
                self.cursor.ins().insertlane(shuffled, picked, lane)
            }),
            (Op::Vadd64 | Op::Vmul16, _) => {
                let lanes = if inst.op == Op::Vadd64 { I64X2 } else { I16X8 };
                let (a, b) = (self.cast(a, lanes), self.cast(b, lanes));
                let ins = self.cursor.ins();
                let result = if inst.op == Op::Vadd64 { ins.iadd(a, b) } else { ins.imul(a, b) };
                self.cast(result, I32X4)
            }
            (Op::Div | Op::Udiv | Op::Rem | Op::Urem, _) => self.divide(inst.op, a, b),
            (Op::Set, input) => {
                let holds = self.holds(inst.cond, input.kind(), a, b);
                self.resize(holds, I32, false)
            }
            (Op::Field, _) => self.field(a, b),
            (Op::Get, _) => {
                let field = self.field(a, b);
                self.load(I64, field, 0)
            }
            (op, _) => unreachable!("{op:?} has not two inputs"),
        }
    }

    fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        let zero = self.compare_with(IntCC::Equal, b, 0);
        self.stop_if(zero, Trap::DivideByZero);
        if op == Op::Div {
            let least = self.compare_with(IntCC::Equal, a, -1 << (self.type_of(a).bits() - 1));
            let minus_one = self.compare_with(IntCC::Equal, b, -1);
            let both = self.cursor.ins().band(least, minus_one);
            self.stop_if(both, Trap::Overflow);
        }
        let ins = self.cursor.ins();
        match op {
            Op::Div => ins.sdiv(a, b),
            Op::Udiv => ins.udiv(a, b),
            Op::Rem => ins.srem(a, b),
            _ => ins.urem(a, b),
        }
    }
}
