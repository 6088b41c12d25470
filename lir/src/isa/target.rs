//! What the instruction set makes of a machine: the kinds of its types, and its calling convention.

use super::{Gpr, Kind};
use crate::{Class, Machine, Policy, Reg, RegKind, RegSet, Trace, Type};
use alloc::vec::Vec;

/// The general registers that opcodes name, at 64 and at 32 bits. Those from `rdi` on carry
/// System V's integer arguments, in order.
const NAMED: [[&str; 2]; 7] = [
    ["rax", "eax"],
    ["rdi", "edi"],
    ["rsi", "esi"],
    ["rdx", "edx"],
    ["rcx", "ecx"],
    ["r8", "r8d"],
    ["r9", "r9d"],
];
const OTHERS: [[&str; 2]; 8] = [
    ["rbx", "ebx"],
    ["rbp", "ebp"],
    ["r10", "r10d"],
    ["r11", "r11d"],
    ["r12", "r12d"],
    ["r13", "r13d"],
    ["r14", "r14d"],
    ["r15", "r15d"],
];
const XMM_ARGUMENTS: [&str; 8] = ["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"];
/// Each stack argument takes at least this many bytes.
const STACK_WORD: u16 = 8;

impl Gpr {
    pub(super) fn names(self) -> [&'static str; 2] {
        match self {
            Self::Ax => NAMED[0],
            Self::Dx => NAMED[3],
            Self::Cx => NAMED[4],
        }
    }
}

/// A machine, as the executable instructions see it.
#[derive(Clone, Debug)]
pub struct Target<'m> {
    machine: &'m Machine,
    kinds: Vec<Option<Kind>>,
}

impl<'m> Target<'m> {
    /// Works out the kinds of the types of `machine`.
    pub fn new(machine: &'m Machine) -> Self {
        Self { machine, kinds: machine.types().map(|ty| kind_of(machine, ty)).collect() }
    }

    /// The machine.
    pub fn machine(&self) -> &'m Machine {
        self.machine
    }

    /// The kind of `ty`, if executable instructions can work on it.
    pub fn kind(&self, ty: Type) -> Option<Kind> {
        self.kinds.get(ty.index()).copied().flatten()
    }

    /// A type of `kind`: the one of that name if there is one, or else the first.
    pub fn type_of(&self, kind: Kind) -> Option<Type> {
        let named = self.machine.type_named(kind.name());
        named.into_iter().chain(self.machine.types()).find(|&ty| self.kind(ty) == Some(kind))
    }

    /// The register that carries a result of type `ty`: `rax` or `xmm0`, or else, if that is not
    /// allocatable, the first of the class.
    pub fn result(&self, ty: Type) -> Option<Reg> {
        let class = self.machine.type_class(ty);
        let [wide, narrow] = Gpr::Ax.names();
        self.find(class, &[wide, narrow, XMM_ARGUMENTS[0]])
            .or_else(|| self.machine.allocatable(class).first())
    }

    /// The registers that a call destroys.
    pub fn volatile(&self) -> RegSet {
        self.machine.regs_of_kind(RegKind::Volatile)
    }

    /// The allocatable register of `class` that has one of `names`.
    pub(super) fn find(&self, class: Class, names: &[&str]) -> Option<Reg> {
        let mut regs = self.machine.allocatable(class).iter();
        regs.find(|&reg| names.contains(&self.machine.reg_name(reg)))
    }
}

fn kind_of(machine: &Machine, ty: Type) -> Option<Kind> {
    let class = machine.type_class(ty);
    let all = |fits: &dyn Fn(&str) -> bool| {
        let regs = machine.allocatable(class);
        !regs.is_empty() && regs.iter().all(|reg| fits(machine.reg_name(reg)))
    };
    let general = |width: usize| all(&|n| NAMED.iter().chain(&OTHERS).any(|pair| pair[width] == n));
    let xmm = all(&|name| {
        name.strip_prefix("xmm").is_some_and(|number| number.parse().is_ok_and(|n: u8| n < 16))
    });
    Some(match (machine.type_size(ty), machine.trace(ty)) {
        (4, None) if xmm => Kind::F32,
        (8, None) if xmm => Kind::F64,
        (16, None) if xmm => Kind::V128,
        (4, None) if general(0) || general(1) => Kind::I32,
        (8, trace) if general(0) => match trace {
            None => Kind::I64,
            Some(Trace::Gc) => Kind::Ref,
            Some(Trace::Interior) => Kind::Interior,
            Some(Trace::Boxed) => Kind::Boxed,
        },
        _ => return None,
    })
}

/// Hands out System V's places for arguments, from left to right. An argument whose register the
/// machine does not make allocatable goes on the stack, like one for which no register is left.
#[derive(Default)]
pub(super) struct Arguments {
    general: usize,
    xmm: usize,
    stack: u32,
}

impl Arguments {
    /// The policy of the next argument, or `None` if the stack area has no room for it.
    pub fn next(
        &mut self,
        target: &Target,
        ty: Type,
        on_stack: fn(u16) -> Policy,
    ) -> Option<Policy> {
        let class = target.machine.type_class(ty);
        let reg = if target.kind(ty).is_some_and(Kind::in_xmm) {
            self.xmm += 1;
            XMM_ARGUMENTS.get(self.xmm - 1).and_then(|name| target.find(class, &[name]))
        } else {
            self.general += 1;
            NAMED.get(self.general).and_then(|names| target.find(class, names))
        };
        reg.map(Policy::Fixed).or_else(|| {
            let size = u32::from(target.machine.move_size(ty).max(STACK_WORD));
            let offset = self.stack.next_multiple_of(size);
            self.stack = offset + size;
            u16::try_from(offset).ok().map(on_stack)
        })
    }
}
