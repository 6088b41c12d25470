//! Branches, loops, exceptions and `asm goto`.

use super::dialect::Ty;
use super::{Generator, define, emit};

/// The end of a path into a join: its block, and the values of the variables.
type Path = (String, Vec<String>);

impl Generator {
    /// About `budget` statements.
    pub(super) fn sequence(&mut self, mut budget: usize) {
        while budget != 0 {
            let inner = self.rng.usize(..budget);
            budget -= match self.rng.u8(..20) {
                0..=2 => self.switch(inner),
                3 | 4 => self.repeat(inner),
                5 if self.dialect.has_exceptions => self.invoke(inner.min(4)),
                6 => self.asm_goto(inner.min(4)),
                _ => {
                    self.statement();
                    1
                }
            };
        }
    }

    fn start(&mut self, label: &str) {
        self.text.extend([label, ":\n"]);
        self.block = label.into();
    }

    /// A block for each of `labels`, all of which meet again. `prologue` starts each.
    fn arms(
        &mut self,
        labels: &[String],
        budget: usize,
        prologue: impl Fn(&mut Self, usize),
    ) -> usize {
        let (before, join, mut paths) =
            (self.values.clone(), self.name("join"), Vec::<Path>::new());
        for (number, label) in labels.iter().enumerate() {
            self.values.clone_from(&before);
            self.start(label);
            prologue(self, number);
            let share = if self.rng.bool() { 0 } else { budget / (labels.len() - 1) };
            self.sequence(share);
            emit!(self, "br label %{join}");
            paths.push((self.block.clone(), self.values.clone()));
        }
        self.start(&join);
        for variable in 0..before.len() {
            if paths.iter().any(|path| path.1[variable] != before[variable]) {
                let inputs = Vec::from_iter(
                    paths.iter().map(|(block, values)| format!("[{}, %{block}]", values[variable])),
                );
                self.values[variable] =
                    define!(self, "phi {} {}", self.types[variable], inputs.join(", "));
            }
        }
        budget + 1
    }

    fn labels(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.name("b")).collect()
    }

    fn switch(&mut self, budget: usize) -> usize {
        let count = self.pick(&[2, 2, 2, 3, 6]);
        let (labels, selector) =
            (self.labels(count), define!(self, "load volatile i32, ptr %memory"));
        let cases: String =
            (1..count).map(|case| format!(" i32 {case}, label %{}", labels[case])).collect();
        emit!(self, "switch i32 {selector}, label %{} [{cases} ]", labels[0]);
        self.arms(&labels, budget, |_, _| {})
    }

    fn repeat(&mut self, budget: usize) -> usize {
        let (header, exit, entry) =
            (self.name("loop"), self.name("exit"), (self.block.clone(), self.values.clone()));
        emit!(self, "br label %{header}");
        self.start(&header);
        let phis: Vec<String> = entry.1.iter().map(|_| self.name("%v")).collect();
        self.values.clone_from(&phis);
        // The phis need the values at the end of the body, so they are written after it.
        let outer = std::mem::take(&mut self.text);
        self.sequence(budget);
        let again = self.condition();
        emit!(self, "br i1 {again}, label %{header}, label %{exit}");
        let body = std::mem::replace(&mut self.text, outer);
        for (variable, phi) in phis.iter().enumerate() {
            let (ty, first, next) =
                (self.types[variable], &entry.1[variable], &self.values[variable]);
            emit!(self, "{phi} = phi {ty} [{first}, %{}], [{next}, %{}]", entry.0, self.block);
        }
        self.text += &body;
        self.start(&exit);
        budget + 1
    }

    fn invoke(&mut self, budget: usize) -> usize {
        let (labels, arguments) = (self.labels(2), self.arguments());
        let result = define!(
            self,
            "invoke i64 @callee({arguments}) to label %{} unwind label %{}",
            labels[0],
            labels[1]
        );
        self.arms(&labels, budget, |this, arm| {
            if arm == 0 {
                return this.keep(Ty::Int(64), result.clone());
            }
            let caught = define!(this, "landingpad {{ ptr, i32 }} catch ptr null");
            let exception = define!(this, "extractvalue {{ ptr, i32 }} {caught}, 0");
            this.keep(Ty::Pointer, exception);
        })
    }

    fn asm_goto(&mut self, budget: usize) -> usize {
        let (labels, input, clobbers) =
            (self.labels(2), self.operand(Ty::Int(64)), self.clobbers(false));
        let targets = format!("to label %{} [label %{}]", labels[0], labels[1]);
        let result = define!(
            self,
            "callbr i64 asm sideeffect \"\", \"=r,r,!i{clobbers}\"(i64 {input}) {targets}"
        );
        // LLVM 22 often loses an output on the way to a label, and that one fault would hide the others.
        let reaches_label = self.rng.u8(..32) == 0;
        self.arms(&labels, budget, |this, arm| {
            if arm == 0 || reaches_label {
                this.keep(Ty::Int(64), result.clone());
            }
        })
    }
}
