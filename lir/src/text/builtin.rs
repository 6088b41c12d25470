//! The machines that a file may use without defining them.

use crate::Machine;

const DEFINITIONS: [(&str, &str); 5] = [
    ("x64", include_str!("../machine/builtin/x64.lir")),
    ("x64_windows", include_str!("../machine/builtin/x64_windows.lir")),
    ("aarch64", include_str!("../machine/builtin/aarch64.lir")),
    ("riscv64", include_str!("../machine/builtin/riscv64.lir")),
    ("arm32", include_str!("../machine/builtin/arm32.lir")),
];

impl Machine {
    /// The names of the built-in machines.
    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        DEFINITIONS.iter().map(|&(name, _)| name)
    }

    /// The built-in machine called `name`. Each has a set `volatile`, for what a call destroys.
    pub fn builtin(name: &str) -> Option<Self> {
        let (_, definition) = DEFINITIONS.iter().find(|&&(known, _)| known == name)?;
        let mut machine: Self = definition.parse().expect("a built-in machine is well formed");
        machine.has_builtin_abilities.0 = true;
        Some(machine)
    }
}
