//! What Cranelift does not say of its targets: the registers' names, and which a callee saves.
//!
//! A mistake here makes worse code, but not wrong code: Cranelift finds out for itself which
//! registers to save.

use crate::api::{MachineEnv, PReg, RegClass};

pub(crate) struct Known {
    pub name: &'static str,
    /// The preferred integer and float registers, by which the target is recognised.
    preferred: [u64; 2],
    /// By class: those that are not preferred, though no callee saves them.
    volatile: [u64; 3],
    /// By class: what comes before a register's number in its name.
    prefixes: [&'static str; 3],
    /// The integer registers whose names have no number.
    names: &'static [&'static str],
}

const UNKNOWN: Known = Known {
    name: "cranelift",
    preferred: [0; 2],
    volatile: [0; 3],
    prefixes: ["x", "f", "vec"],
    names: &[],
};

/// All 32 vector registers but the eight whose low halves are saved.
const ALL_BUT_8_TO_15: u64 = 0xffff_00ff;

const S390X: Known = Known { name: "s390x", prefixes: ["r", "f", "vec"], ..UNKNOWN };

const TARGETS: [Known; 5] = [
    Known {
        name: "x64",
        preferred: [0x0fc7, 0x00ff],
        volatile: [0, 0xff00, 0],
        prefixes: ["r", "xmm", "vec"],
        names: &["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"],
    },
    Known {
        name: "aarch64",
        preferred: [0xffff, ALL_BUT_8_TO_15],
        prefixes: ["x", "q", "vec"],
        ..UNKNOWN
    },
    Known {
        name: "riscv64",
        preferred: [0xfc00, 0xfc00],
        volatile: [0x3003_00e0, 0xf003_00ff, u64::MAX],
        ..UNKNOWN
    },
    Known { preferred: [0x003c, ALL_BUT_8_TO_15], ..S390X },
    // Under the tail convention.
    Known { preferred: [0x00fc, ALL_BUT_8_TO_15], ..S390X },
];

impl Known {
    pub fn recognise(env: &MachineEnv) -> &'static Self {
        let preferred = [RegClass::Int, RegClass::Float]
            .map(|class| env.preferred_regs_by_class[class as usize].mask(class));
        TARGETS.iter().find(|known| known.preferred == preferred).unwrap_or(&UNKNOWN)
    }

    /// For a register that is not preferred: whether a callee saves it.
    pub fn is_saved(&self, reg: PReg) -> bool {
        self.volatile[reg.class() as usize] >> reg.hw_enc() & 1 == 0
    }

    pub fn reg_name(&self, reg: PReg) -> String {
        match self.names.get(reg.index()) {
            Some(&name) => name.into(),
            None => format!("{}{}", self.prefixes[reg.class() as usize], reg.hw_enc()),
        }
    }
}
