//! The x86-64 code of one instruction, given where its operands are.
//!
//! It uses no register and no memory but its operands, temp and clobbers, and the flags. A tied or
//! fixed input is taken from where the constraint puts it, as the hardware would.

mod control;
mod float;
mod integer;
mod memory;

use super::operand::Arg;
use crate::program::Trap;
use crate::x64::{Asm, Label, Place};
use iced_x86::{Code, Register};
use regproof_lir::isa::{Input, Instruction, Kind, Op};

/// Where the code of an instruction may go, other than on.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy)]
pub struct Exits<'a> {
    /// The label for each trap.
    pub trap: &'a dyn Fn(Trap) -> Label,
    /// Where a guard goes when it fails. A checked operation has been undone by then, if its
    /// snapshot has a `recovered` entry.
    pub fail: Label,
    /// The successors of a terminator.
    pub successors: &'a [Label],
    /// The label that follows this code, to which no jump is needed.
    pub next: Option<Label>,
}

/// Appends the code of `inst`, whose operands are at `places`, in the operands' order.
///
/// Of `call`, `return` and the opcodes that call the runtime, this is the part before control
/// leaves, which is mostly nothing. A place that no instruction can encode makes `asm` fail.
///
/// For regproof's own crates: it may change in any release.
pub fn lower(asm: &mut Asm, inst: &Instruction, places: &[Option<Place>], exits: Exits) {
    let kind = inst.inputs.first().map(Input::kind).or(inst.outputs.first().map(|term| term.kind));
    Lowering { asm, inst, places, exits, kind: kind.unwrap_or(Kind::I64) }.run();
}

/// The 32-bit and the 64-bit form of an instruction, or the single and the double one.
type Widths = [Code; 2];

fn sized(kind: Kind, codes: Widths) -> Code {
    codes[usize::from(kind.size() > 4)]
}

struct Lowering<'a> {
    asm: &'a mut Asm,
    inst: &'a Instruction,
    places: &'a [Option<Place>],
    exits: Exits<'a>,
    /// The kind of input 0, or else of the output.
    kind: Kind,
}

impl Lowering<'_> {
    fn run(&mut self) {
        use Op::*;
        match self.inst.op {
            Entry | Copy | Frem | Print | Poll | Collect | New | Call | Return => {}
            Const => self.constant(),
            Null => self.asm.op2(Code::Mov_r32_imm32, self.output_as(4), Arg::Imm(0)),
            Select => self.select(),
            Add | Sub | Mul | And | Or | Xor => self.arithmetic(self.inst.op),
            AddChecked => self.checked(Add, Some(Sub)),
            SubChecked => self.checked(Sub, Some(Add)),
            MulChecked => self.checked(Mul, None),
            Neg => self.unary([Code::Neg_rm32, Code::Neg_rm64], self.output()),
            Not => self.unary([Code::Not_rm32, Code::Not_rm64], self.output()),
            Umulh => self.unary([Code::Mul_rm32, Code::Mul_rm64], self.input(1)),
            Div | Udiv | Rem | Urem => self.divide(),
            Shl | Shr | Sar | Rotl | Rotr => self.shift(),
            Sext8 | Sext16 | Sext32 | Zext8 | Zext16 | Zext32 | Trunc => self.extend(),
            Set => self.set(),
            Cmp => self.compare(),
            Guard => self.guard(),
            Pow => self.check_exponent(),
            Fadd | Fsub | Fmul | Fdiv => self.float_arithmetic(),
            Fneg | Fabs => self.sign(),
            Fsqrt | Itof | Ftoi | Promote | Demote | Float32 | Float64 => self.convert(),
            Bits32 | Bits64 => self.bits(),
            Splat | Lane | Shuffle => self.rearrange(),
            Vadd32 | Vsub32 | Vadd64 | Vmul16 | Vand | Vor | Vxor => self.lanewise(),
            Load | Load8 => self.load(),
            Store | Store8 => self.store(),
            Clone => self.copy(Kind::Ref, self.temp(), self.input(0)),
            Length | Get | Put | Field | Read | Write => self.object(),
            Box | IsInt | Unbox => self.boxing(),
            Jump => self.jump(0),
            Branch => self.branch(),
            Switch => self.switch(),
            Trap => self.trap_if(Code::Jmp_rel32_64, self::Trap::Explicit),
            op => unreachable!("{op:?} has no code"),
        }
    }

    fn place(&self, position: usize) -> Option<Place> {
        self.places.get(position).copied().flatten()
    }

    /// The low `size` bytes of the operand at `position`.
    fn operand(&self, position: usize, size: u16) -> Arg {
        match self.place(position) {
            Some(Place::Reg(reg)) => Arg::Reg(reg.low(size)),
            Some(Place::Stack(offset)) => Arg::Mem(Asm::stack(offset)),
            None => Arg::Reg(Register::None),
        }
    }

    fn input_as(&self, at: usize, size: u16) -> Arg {
        match self.inst.inputs[at] {
            Input::Value(term) => self.operand(term.position, size),
            Input::Literal(_, number) => Arg::Imm(number),
        }
    }

    fn input(&self, at: usize) -> Arg {
        self.input_as(at, self.inst.inputs[at].kind().size())
    }

    fn output_kind(&self) -> Kind {
        self.inst.outputs[0].kind
    }

    fn output_as(&self, size: u16) -> Arg {
        self.operand(self.inst.outputs[0].position, size)
    }

    fn output(&self) -> Arg {
        self.output_as(self.output_kind().size())
    }

    fn temp(&self) -> Arg {
        self.operand(self.inst.temp.unwrap_or(usize::MAX), self.kind.size())
    }

    fn unary(&mut self, codes: Widths, arg: Arg) {
        self.asm.op1(sized(self.kind, codes), arg);
    }

    fn trap_if(&mut self, jump: Code, trap: Trap) {
        self.asm.branch(jump, (self.exits.trap)(trap));
    }

    /// Emits `body` so that `jump` skips it.
    fn skip_if(&mut self, jump: Code, body: impl FnOnce(&mut Self)) {
        let after = self.asm.label();
        self.asm.branch(jump, after);
        body(self);
        self.asm.bind(after);
    }

    /// Puts a value of `kind` in the register `to`.
    fn copy(&mut self, kind: Kind, to: Arg, from: Arg) {
        let code = match (kind, from) {
            (_, Arg::Reg(_)) if kind.in_xmm() => Code::Movaps_xmm_xmmm128,
            (Kind::V128, _) => Code::Movups_xmm_xmmm128,
            (Kind::F32 | Kind::F64, _) => {
                sized(kind, [Code::Movss_xmm_xmmm32, Code::Movsd_xmm_xmmm64])
            }
            _ => sized(kind, [Code::Mov_r32_rm32, Code::Mov_r64_rm64]),
        };
        self.asm.op2(code, to, from);
    }
}
