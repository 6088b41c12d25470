//! The statements that do not branch.

use super::dialect::{Arch, Ty};
use super::{Generator, define, emit};

/// LLVM declares the intrinsics itself.
pub const DECLARATIONS: &str = "\
@global = external global [64 x i64]
@internal = internal global [64 x i64] zeroinitializer
declare i64 @callee(...)
declare void @collect()
declare i32 @__gxx_personality_v0(...)
";

impl Generator {
    pub(super) fn statement(&mut self) {
        let variable = self.variable();
        match self.rng.u8(..24) {
            0..=5 => self.values[variable] = self.arithmetic(variable),
            6..=9 => self.convert(),
            10 | 11 => self.values[variable] = self.fresh(self.types[variable]),
            12 => self.store(variable),
            13 => {
                let (ty, condition) = (self.types[variable], self.condition());
                let other = self.operand(ty);
                self.values[variable] = define!(
                    self,
                    "select i1 {condition}, {ty} {}, {ty} {other}",
                    self.values[variable]
                );
            }
            14 | 15 => self.call(),
            16..=18 => {
                let clobbers = self.clobbers(true);
                emit!(self, "call void asm sideeffect \"\", \"~{{memory}}{clobbers}\"()");
            }
            19 | 20 => self.assembly(),
            21 if self.dialect.arch != Arch::Mips && self.dialect.arch != Arch::RiscV => {
                self.exchange_pair()
            }
            _ if self.dialect.has_statepoints => self.statepoint(),
            _ if self.dialect.arch == Arch::AArch64 => self.tuple(),
            _ => self.values[variable] = self.operand(self.types[variable]),
        }
    }

    /// A value that depends on no variable but a pointer. Most kinds can be rematerialized.
    pub(super) fn fresh(&mut self, ty: Ty) -> String {
        let number = self.rng.i64(..) >> self.rng.u32(..64);
        match (self.rng.u8(..8), ty) {
            (0, _) => "zeroinitializer".into(),
            (1, Ty::Int(bits)) => (number >> 64u32.saturating_sub(bits)).to_string(),
            (1, Ty::Float("float" | "double")) => format!("{}.5", number % 1000),
            (1, Ty::IntVector("<4 x i32>")) => format!("splat (i32 {})", number % 3),
            (1 | 2, Ty::Pointer) => self.pick(&["@global", "@internal", "%local"]).into(),
            (2, Ty::IntVector(name)) if name.ends_with("i32>") => {
                let word = self.operand(Ty::Int(32));
                let first = define!(self, "insertelement {ty} poison, i32 {word}, i32 0");
                define!(self, "shufflevector {ty} {first}, {ty} poison, {ty} zeroinitializer")
            }
            (3, _) if self.rng.u8(..4) == 0 => define!(self, "freeze {ty} poison"),
            (4, _) => {
                let address = self.address();
                define!(self, "load {ty}, ptr {address}, align 16, !invariant.load !{{}}")
            }
            _ => define!(self, "load volatile {ty}, ptr %memory, align 16"),
        }
    }

    fn address(&mut self) -> String {
        let pointer = self.variable_where(|ty| ty == Ty::Pointer).map(|it| self.values[it].clone());
        let base = self
            .pick(&[pointer.as_deref().unwrap_or("%memory"), "@global", "@internal"])
            .to_owned();
        define!(self, "getelementptr i8, ptr {base}, i64 {}", 16 * self.rng.u32(..8))
    }

    pub(super) fn store(&mut self, variable: usize) {
        emit!(
            self,
            "store volatile {} {}, ptr %memory, align 16",
            self.types[variable],
            self.values[variable]
        );
    }

    pub(super) fn condition(&mut self) -> String {
        let bits = self.pick(&[8, 32, 64]);
        let (left, right) =
            (self.operand(Ty::Int(bits)), define!(self, "load volatile i{bits}, ptr %memory"));
        define!(self, "icmp {} i{bits} {left}, {right}", self.pick(&["eq", "slt", "ugt"]))
    }

    fn arithmetic(&mut self, variable: usize) -> String {
        let ty = self.types[variable];
        let left = if self.rng.bool() { self.values[variable].clone() } else { self.operand(ty) };
        let operations: &[&str] = match ty {
            Ty::Int(_) => {
                &["add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "srem"]
            }
            Ty::IntVector(_) => &["add", "sub", "mul", "xor"],
            Ty::Float(_) | Ty::FloatVector(_) => &["fadd", "fsub", "fmul", "fdiv"],
            Ty::Pointer | Ty::Object => {
                let offset = if self.rng.bool() {
                    self.operand(Ty::Int(64))
                } else {
                    self.rng.u8(..).to_string()
                };
                return define!(self, "getelementptr i8, {ty} {left}, i64 {offset}");
            }
        };
        let right = if matches!(ty, Ty::Int(_)) && self.rng.u8(..4) == 0 {
            self.rng.u8(1..8).to_string()
        } else {
            self.operand(ty)
        };
        define!(self, "{} {ty} {left}, {right}", self.pick(operations))
    }

    /// A change of width or of bank, which leaves sub-register operations and copies.
    fn convert(&mut self) {
        let Some(variable) = self.variable_where(|ty| matches!(ty, Ty::Int(_))) else { return };
        let (ty, narrow) = (self.types[variable], self.pick(&[8, 16, 32, 32]));
        let extension = self.pick(&["sext", "zext"]);
        let source = if self.rng.bool() { variable } else { self.variable() };
        let (from, value) = (self.types[source], self.values[source].clone());
        self.values[variable] = match (ty, from) {
            (Ty::Int(bits), Ty::Int(old)) if bits == old && narrow < bits => {
                let low = define!(self, "trunc {ty} {value} to i{narrow}");
                define!(self, "{extension} i{narrow} {low} to {ty}")
            }
            (Ty::Int(bits), Ty::Int(old)) if bits < old => {
                define!(self, "trunc {from} {value} to {ty}")
            }
            (Ty::Int(bits), Ty::Int(old)) if bits > old => {
                define!(self, "{extension} {from} {value} to {ty}")
            }
            (Ty::Int(32), Ty::Float("float")) | (Ty::Int(64), Ty::Float("double")) => {
                self.values[source] =
                    define!(self, "bitcast {ty} {} to {from}", self.values[variable]);
                define!(self, "bitcast {from} {value} to {ty}")
            }
            (Ty::Int(..=64), Ty::Float(_)) => {
                self.values[source] =
                    define!(self, "sitofp {ty} {} to {from}", self.values[variable]);
                define!(self, "fptosi {from} {value} to {ty}")
            }
            (Ty::Int(32), Ty::WORDS) => {
                let lane = self.rng.u8(..4);
                self.values[source] = define!(
                    self,
                    "insertelement {from} {value}, i32 {}, i32 {lane}",
                    self.values[variable]
                );
                define!(self, "extractelement {from} {value}, i32 {}", self.rng.u8(..4))
            }
            _ => return,
        };
    }

    /// Some variables, as a list of arguments.
    fn some_of(&mut self, most: usize, suits: fn(Ty) -> bool) -> Vec<String> {
        let chosen: Vec<usize> =
            (0..self.rng.usize(..=most)).filter_map(|_| self.variable_where(suits)).collect();
        chosen.into_iter().map(|it| format!("{} {}", self.types[it], self.values[it])).collect()
    }

    pub(super) fn arguments(&mut self) -> String {
        self.some_of(10, Ty::is_scalar).join(", ")
    }

    fn call(&mut self) {
        let has_conventions = matches!(self.dialect.arch, Arch::X86 | Arch::AArch64);
        let convention =
            if has_conventions { self.pick(&["", "", "", "preserve_mostcc "]) } else { "" };
        let arguments = self.arguments();
        let result = define!(self, "call {convention}i64 @callee({arguments})");
        self.keep(Ty::Int(64), result);
    }

    /// The end of a list of constraints. It may name every register only if the assembly has no operands.
    pub(super) fn clobbers(&mut self, may_be_all: bool) -> String {
        let eighths = if may_be_all { self.pick(&[4, 7, 8, 8]) } else { self.pick(&[0, 2]) };
        let chosen = self.dialect.registers.iter().filter(|_| self.rng.u8(..8) < eighths);
        chosen.map(|register| format!(",~{{{register}}}")).collect()
    }

    fn assembly(&mut self) {
        let Some(variable) = self.variable_where(Ty::is_word) else { return };
        let (ty, clobbers) = (self.types[variable], self.clobbers(false));
        let special = if self.dialect.arch == Arch::X86 { "=Q,q,rm" } else { "=r,r,r" };
        let constraints = self.pick(&["=r,0,r", "=&r,r,r", "=&r,0,r", special]);
        let (first, second) = (self.values[variable].clone(), self.operand(ty));
        self.values[variable] = define!(
            self,
            "call {ty} asm sideeffect \"\", \"{constraints}{clobbers}\"({ty} {first}, {ty} {second})"
        );
    }

    /// `cmpxchg16b` takes four fixed registers, and `casp` two aligned pairs.
    fn exchange_pair(&mut self) {
        let (old, new) = (self.operand(Ty::Int(128)), self.operand(Ty::Int(128)));
        let pair = define!(self, "cmpxchg ptr %memory, i128 {old}, i128 {new} seq_cst seq_cst");
        let found = define!(self, "extractvalue {{ i128, i1 }} {pair}, 0");
        self.keep(Ty::Int(128), found);
    }

    /// A load or store of consecutive vector registers.
    fn tuple(&mut self) {
        let (count, ty) = (self.rng.usize(2..=4), Ty::WORDS);
        if self.rng.bool() {
            let inputs: String =
                (0..count).map(|_| format!("{ty} {}, ", self.operand(ty))).collect();
            return emit!(
                self,
                "call void @llvm.aarch64.neon.st{count}.v4i32.p0({inputs}ptr %memory)"
            );
        }
        let tuple_type = format!("{{ {} }}", vec![ty.to_string(); count].join(", "));
        let tuple =
            define!(self, "call {tuple_type} @llvm.aarch64.neon.ld{count}.v4i32.p0(ptr %memory)");
        for element in 0..count {
            let value = define!(self, "extractvalue {tuple_type} {tuple}, {element}");
            self.keep(ty, value);
        }
    }

    fn statepoint(&mut self) {
        let objects: Vec<usize> =
            (0..self.types.len()).filter(|&it| self.types[it] == Ty::Object).collect();
        let live =
            Vec::from_iter(objects.iter().map(|&it| format!("{} {}", Ty::Object, self.values[it])))
                .join(", ");
        let state = self
            .some_of(24, |ty| matches!(ty, Ty::Int(32 | 64) | Ty::Float("float" | "double")))
            .join(", ");
        let callee = "(i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0";
        let arguments =
            "i64 0, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0";
        let token = define!(
            self,
            "call token {callee}({arguments}) [\"deopt\"({state}), \"gc-live\"({live})]"
        );
        for (at, variable) in objects.into_iter().enumerate() {
            self.values[variable] = define!(
                self,
                "call {} @llvm.experimental.gc.relocate.p1(token {token}, i32 {at}, i32 {at})",
                Ty::Object
            );
        }
    }
}
