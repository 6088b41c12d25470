//! The table of opcodes. Validation, the executors and anything that generates or rewrites
//! instructions take their facts from here.

use super::Count::{Many, Optional, Zero};
use super::Flow::{Table, To};
use super::Gpr::{Ax, Cx, Dx};
use super::Guard::{AfterWriting, BeforeCall, BeforeWriting, Undoable};
use super::Place::{Any, Argument, EarlyFixed, Fixed, Immediate, Reg, Result, Same, Tied};
use super::{Cond, Kind, Place, Port, Spec};

const NO_T: &[Kind] = &[];
const ALL: &[Kind] = &Kind::ALL;
const I32: &[Kind] = &[Kind::I32];
const I64: &[Kind] = &[Kind::I64];
const F32: &[Kind] = &[Kind::F32];
const F64: &[Kind] = &[Kind::F64];
const V128: &[Kind] = &[Kind::V128];
const REF: &[Kind] = &[Kind::Ref];
const INTERIOR: &[Kind] = &[Kind::Interior];
const BOXED: &[Kind] = &[Kind::Boxed];
const INT: &[Kind] = &[Kind::I32, Kind::I64];
const FLOAT: &[Kind] = &[Kind::F32, Kind::F64];
const DATA: &[Kind] = &[Kind::I32, Kind::I64, Kind::F32, Kind::F64, Kind::V128];
const OBJECT: &[Kind] = &[Kind::Ref, Kind::Boxed];
const UNBOXED: &[Kind] = &[Kind::I64, Kind::Ref];
const COMPARED: &[Kind] =
    &[Kind::I32, Kind::I64, Kind::F32, Kind::F64, Kind::Ref, Kind::Interior, Kind::Boxed];

const fn t(place: Place) -> Port {
    Port::new(None, place)
}

const fn of(kinds: &'static [Kind], place: Place) -> Port {
    Port::new(Some(kinds), place)
}

const NOTHING: Port = of(&[], Reg).times(Zero);
const TIED: Port = t(Tied(0));
const SOURCE: Port = t(Any).or_literal();
const COUNT: Port = t(Fixed(Cx)).or_literal();
const ADDRESS: Port = of(I64, Reg);
const INDEX: Port = of(I64, Reg).or_literal();
const BINARY: [Port; 2] = [t(Reg), t(Any)];
const DIVIDE: [Port; 2] = [t(Fixed(Ax)), t(Any)];

macro_rules! opcodes {
    ($(
        #[doc = $doc:literal]
        $op:ident $name:literal ($over:expr, $output:expr, $inputs:expr)
        $(.$property:ident($($argument:expr)?))*;
    )*) => {
        /// An executable opcode.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = $doc] $op,)*
        }

        impl Op {
            /// Every opcode.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// The opcode's row of the table.
            ///
            /// For regproof's own crates: it may change in any release.
            pub fn spec(self) -> &'static Spec {
                static TABLE: &[Spec] =
                    &[$(Spec::new($name, $over, $output, &$inputs)$(.$property($($argument)?))*),*];
                &TABLE[self as usize]
            }

            /// What the opcode does, in a line.
            pub fn summary(self) -> &'static str {
                [$($doc),*][self as usize].trim_start()
            }

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$op),)*
                    _ => None,
                }
            }
        }
    };
}

// Each row is: the kinds that `T` may be, the output, the inputs, and then all else.
opcodes! {
    /// Defines the parameters of a function or of an OSR entry.
    Entry "entry" (NO_T, of(ALL, Argument).times(Many), []).pinned();
    /// A literal.
    Const "const" (DATA, t(Reg), []);
    /// The null pointer.
    Null "null" (NO_T, of(OBJECT, Reg), []);
    /// Another name for its input.
    Copy "copy" (ALL, t(Same), [t(Any)]);
    /// Input 1 if input 0 is not zero, or else input 2.
    Select "select" (ALL, t(Tied(1)), [of(I32, Any), t(Reg), t(Any)]);
    /// Wrapping sum.
    Add "add" (INT, TIED, [t(Reg), SOURCE]);
    /// Wrapping difference.
    Sub "sub" (INT, TIED, [t(Reg), SOURCE]);
    /// Wrapping product.
    Mul "mul" (INT, TIED, [t(Reg), SOURCE]);
    /// Bitwise and.
    And "and" (INT, TIED, [t(Reg), SOURCE]);
    /// Bitwise or.
    Or "or" (INT, TIED, [t(Reg), SOURCE]);
    /// Bitwise exclusive or.
    Xor "xor" (INT, TIED, [t(Reg), SOURCE]);
    /// Wrapping negation.
    Neg "neg" (INT, TIED, [t(Reg)]);
    /// Bitwise complement.
    Not "not" (INT, TIED, [t(Reg)]);
    /// The high half of the unsigned product.
    Umulh "umulh" (INT, t(Fixed(Dx)), DIVIDE).clobbers(Ax);
    /// Signed quotient, rounded toward zero.
    Div "div" (INT, t(Fixed(Ax)), DIVIDE).temp(Fixed(Dx)).traps();
    /// Unsigned quotient.
    Udiv "udiv" (INT, t(Fixed(Ax)), DIVIDE).temp(Fixed(Dx)).traps();
    /// Signed remainder, with the dividend's sign.
    Rem "rem" (INT, t(EarlyFixed(Dx)), DIVIDE).clobbers(Ax).traps();
    /// Unsigned remainder.
    Urem "urem" (INT, t(EarlyFixed(Dx)), DIVIDE).clobbers(Ax).traps();
    /// Shift left. Every shift and rotation takes its count modulo the width.
    Shl "shl" (INT, TIED, [t(Reg), COUNT]);
    /// Shift right, filling with zeros.
    Shr "shr" (INT, TIED, [t(Reg), COUNT]);
    /// Shift right, filling with the sign.
    Sar "sar" (INT, TIED, [t(Reg), COUNT]);
    /// Rotate left.
    Rotl "rotl" (INT, TIED, [t(Reg), COUNT]);
    /// Rotate right.
    Rotr "rotr" (INT, TIED, [t(Reg), COUNT]);
    /// The low 8 bits, sign-extended.
    Sext8 "sext8" (NO_T, of(INT, Reg), [of(INT, Any)]);
    /// The low 16 bits, sign-extended.
    Sext16 "sext16" (NO_T, of(INT, Reg), [of(INT, Any)]);
    /// The low 32 bits, sign-extended.
    Sext32 "sext32" (NO_T, of(I64, Reg), [of(INT, Any)]);
    /// The low 8 bits, zero-extended.
    Zext8 "zext8" (NO_T, of(INT, Reg), [of(INT, Any)]);
    /// The low 16 bits, zero-extended.
    Zext16 "zext16" (NO_T, of(INT, Reg), [of(INT, Any)]);
    /// The low 32 bits, zero-extended.
    Zext32 "zext32" (NO_T, of(I64, Reg), [of(INT, Any)]);
    /// The low 32 bits.
    Trunc "trunc" (NO_T, of(I32, Reg), [of(I64, Any)]);
    /// 1 if the condition holds, or else 0.
    Set "set" (COMPARED, of(I32, Reg), [t(Reg), SOURCE]).conditional();
    /// Leaves the condition in the flags, for the `branch` that follows.
    Cmp "cmp" (COMPARED, NOTHING, [t(Reg), SOURCE]).conditional().pinned();
    /// Float sum.
    Fadd "fadd" (FLOAT, TIED, BINARY);
    /// Float difference.
    Fsub "fsub" (FLOAT, TIED, BINARY);
    /// Float product.
    Fmul "fmul" (FLOAT, TIED, BINARY);
    /// Float quotient.
    Fdiv "fdiv" (FLOAT, TIED, BINARY);
    /// Float remainder, as C's `fmod`: a call to the runtime.
    Frem "frem" (FLOAT, t(Result), [t(Argument), t(Argument)]).calls();
    /// Square root.
    Fsqrt "fsqrt" (FLOAT, t(Reg), [t(Any)]);
    /// Flips the sign.
    Fneg "fneg" (FLOAT, TIED, [t(Reg)]).temp(Reg);
    /// Clears the sign.
    Fabs "fabs" (FLOAT, TIED, [t(Reg)]).temp(Reg);
    /// The float nearest to a signed integer.
    Itof "itof" (NO_T, of(FLOAT, Reg), [of(INT, Any)]);
    /// Rounds toward zero; the least integer for a NaN or out of range.
    Ftoi "ftoi" (NO_T, of(INT, Reg), [of(FLOAT, Any)]);
    /// A single as a double.
    Promote "promote" (NO_T, of(F64, Reg), [of(F32, Any)]);
    /// The single nearest to a double.
    Demote "demote" (NO_T, of(F32, Reg), [of(F64, Any)]);
    /// The bits of a single.
    Bits32 "bits32" (NO_T, of(I32, Reg), [of(F32, Reg)]);
    /// The bits of a double.
    Bits64 "bits64" (NO_T, of(I64, Reg), [of(F64, Reg)]);
    /// The single with these bits.
    Float32 "float32" (NO_T, of(F32, Reg), [of(I32, Any)]);
    /// The double with these bits.
    Float64 "float64" (NO_T, of(F64, Reg), [of(I64, Any)]);
    /// A vector with the input in every lane.
    Splat "splat" (NO_T, of(V128, Reg), [of(INT, Any)]);
    /// The 32-bit lane with this number.
    Lane "lane" (NO_T, of(I32, Reg), [of(V128, Any), of(I32, Immediate(3))]).temp(Reg);
    /// Picks each 32-bit lane by two bits of the literal, lowest first.
    Shuffle "shuffle" (V128, t(Reg), [t(Any), of(I32, Immediate(255))]);
    /// Wrapping sums of 32-bit lanes.
    Vadd32 "vadd32" (V128, TIED, BINARY);
    /// Wrapping differences of 32-bit lanes.
    Vsub32 "vsub32" (V128, TIED, BINARY);
    /// Wrapping sums of 64-bit lanes.
    Vadd64 "vadd64" (V128, TIED, BINARY);
    /// Wrapping products of 16-bit lanes.
    Vmul16 "vmul16" (V128, TIED, BINARY);
    /// Bitwise and of vectors.
    Vand "vand" (V128, TIED, BINARY);
    /// Bitwise or of vectors.
    Vor "vor" (V128, TIED, BINARY);
    /// Bitwise exclusive or of vectors.
    Vxor "vxor" (V128, TIED, BINARY);
    /// Reads memory at an address, little-endian and at any alignment.
    Load "load" (DATA, t(Reg), [ADDRESS]).temp(Reg).reads().traps();
    /// Reads one byte of memory, zero-extended.
    Load8 "load8" (INT, t(Reg), [ADDRESS]).temp(Reg).reads().traps();
    /// Writes input 1 to memory at an address.
    Store "store" (DATA, NOTHING, [ADDRESS, t(Reg)]).temp(Reg).writes().traps();
    /// Writes the low byte of input 1 to memory.
    Store8 "store8" (INT, NOTHING, [ADDRESS, t(Reg)]).temp(Reg).writes().traps();
    /// An object with this many fields, all null.
    New "new" (NO_T, of(REF, Reg), [INDEX]).collects().writes().traps();
    /// A new object with the same fields. The temp holds the old one meanwhile.
    Clone "clone" (REF, t(Reg), [t(Any)]).temp(Reg).collects().reads().writes().traps();
    /// How many fields an object has.
    Length "length" (NO_T, of(I64, Reg), [of(REF, Reg)]).traps();
    /// The field of an object at an index.
    Get "get" (NO_T, of(BOXED, Reg), [of(REF, Reg), INDEX]).reads().traps();
    /// Writes input 2 to the field at an index.
    Put "put" (NO_T, NOTHING, [of(REF, Reg), INDEX, of(OBJECT, Reg)]).writes().traps();
    /// A pointer to the field at an index.
    Field "field" (NO_T, of(INTERIOR, Reg), [of(REF, Reg), INDEX]).traps();
    /// The field that a pointer points to.
    Read "read" (NO_T, of(BOXED, Reg), [of(INTERIOR, Reg)]).reads();
    /// Writes input 1 to the field that a pointer points to.
    Write "write" (NO_T, NOTHING, [of(INTERIOR, Reg), of(OBJECT, Reg)]).writes();
    /// Boxes a pointer, or the low 63 bits of an integer.
    Box "box" (NO_T, of(BOXED, Reg), [of(UNBOXED, Reg)]);
    /// 1 if a box holds an integer, or else 0.
    IsInt "is_int" (NO_T, of(I32, Reg), [of(BOXED, Any)]);
    /// A safepoint that is not a call.
    Poll "poll" (NO_T, NOTHING, []).collects();
    /// A call to the runtime that is a safepoint.
    Collect "collect" (NO_T, NOTHING, []).calls().collects();
    /// Adds a value to the output: a call to the runtime.
    Print "print" (DATA, NOTHING, [t(Argument)]).calls().writes();
    /// Calls the function that it names.
    Call "call" (NO_T, of(ALL, Result).times(Optional), [of(ALL, Argument).times(Many)])
        .calls().collects().reads().writes().traps();
    /// Fails unless the condition holds.
    Guard "guard" (COMPARED, NOTHING, [t(Reg), SOURCE]).conditional().guard(BeforeWriting);
    /// What a box holds. Fails if that is not of the output's kind.
    Unbox "unbox" (NO_T, of(UNBOXED, Tied(0)), [of(BOXED, Reg)]).guard(BeforeWriting);
    /// Signed sum. Fails on overflow.
    AddChecked "add.checked" (INT, TIED, [t(Reg), SOURCE]).guard(Undoable);
    /// Signed difference. Fails on overflow.
    SubChecked "sub.checked" (INT, TIED, [t(Reg), SOURCE]).guard(Undoable);
    /// Signed product. Fails on overflow.
    MulChecked "mul.checked" (INT, TIED, [t(Reg), SOURCE]).guard(AfterWriting);
    /// Wrapping power: a call to the runtime. Fails on a negative exponent.
    Pow "pow" (INT, t(Result), [t(Argument), t(Argument)]).calls().guard(BeforeCall);
    /// Goes to its successor.
    Jump "jump" (NO_T, NOTHING, []).flow(To(1));
    /// Goes to the first successor if its input is not zero, or, without one, if the `cmp` held.
    Branch "branch" (NO_T, NOTHING, [of(INT, Any).times(Optional)]).flow(To(2));
    /// Goes to the successor with this unsigned number, or else to the last.
    Switch "switch" (INT, NOTHING, [t(Any)]).flow(Table);
    /// Leaves the function.
    Return "return" (NO_T, NOTHING, [of(ALL, Result).times(Optional)]).flow(To(0));
    /// Traps.
    Trap "trap" (NO_T, NOTHING, []).flow(To(0)).traps();
}

impl Op {
    /// The opcode that is written `text`, and its condition if it has one.
    pub fn parse(text: &str) -> Option<(Self, Option<Cond>)> {
        if let Some(op) = Self::named(text) {
            return (!op.spec().conditional).then_some((op, None));
        }
        let (name, suffix) = text.split_once('.')?;
        let op = Self::named(name).filter(|op| op.spec().conditional)?;
        Some((op, Some(Cond::ALL.into_iter().find(|cond| cond.name() == suffix)?)))
    }
}
