//! Functions of the shapes that have made allocators blow up.

const MACHINE: &str = "\
lir 1
machine x64 {
  class int size 8
    regs rax rcx rdx rsi rdi r8 r9 r10 r11
    saved rbx r12 r13 r14 r15
  set call0 = rax rcx rdx rsi rdi r8 r9 r10 r11
}
";
const SWITCH_VALUES: usize = 100;
const NEST_VALUES: usize = 20;

/// A family of opaque functions, with one for each size N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// N values live at once in one block.
    Live,
    /// N diamonds with calls, and N/10 values live across them all.
    Diamonds,
    /// An interpreter loop of N cases over 100 values.
    Switch,
    /// N loops, one inside the other.
    Nest,
    /// N phis that rotate on each trip round a loop.
    Phis,
}

impl Shape {
    /// Every shape.
    pub const ALL: [Self; 5] = [Self::Live, Self::Diamonds, Self::Switch, Self::Nest, Self::Phis];

    /// Its name, which is also that of its functions.
    pub fn name(self) -> &'static str {
        ["live", "diamonds", "switch", "nest", "phis"][self as usize]
    }

    /// An N at which the function has `instructions` instructions, or a few more.
    pub fn size_for(self, instructions: usize) -> usize {
        let per_ten = [20, 52, 20, 40, 20][self as usize];
        instructions.div_ceil(per_ten) * 10
    }

    /// A LIR file that holds the function of size `n`.
    pub fn text(self, n: usize) -> String {
        let text = format!("{MACHINE}function {} for x64 {{\nb0:\n", self.name());
        let mut writer = Writer { text, values: 0 };
        let live = match self {
            Self::Live => writer.define(n),
            Self::Diamonds => writer.diamonds(n),
            Self::Switch => writer.switch(n),
            Self::Nest => writer.nest(n),
            Self::Phis => writer.phis(n),
        };
        live.for_each(|value| writer.text += &format!("  \"op\" v{value}\n"));
        writer.text + "  \"exit\"\n}\n"
    }
}

/// The numbers of the values that a function reads at its end.
type Live = std::ops::Range<usize>;

struct Writer {
    text: String,
    values: usize,
}

impl Writer {
    fn op(&mut self, inputs: &[usize]) {
        self.text += &format!("  v{}:int = \"op\" {}\n", self.values, list('v', inputs));
        self.values += 1;
    }

    fn define(&mut self, count: usize) -> Live {
        (0..count).for_each(|_| self.op(&[]));
        0..count
    }

    /// Ends a block, and starts block `next`.
    fn end(&mut self, terminator: &str, successors: &[usize], next: usize) {
        self.text += &format!("  {terminator} -> {}\nb{next}:\n", list('b', successors));
    }

    fn jump(&mut self, to: usize, next: usize) {
        self.end("\"jump\"", &[to], next);
    }

    fn branch(&mut self, on: usize, successors: &[usize]) {
        self.end(&format!("\"branch\" v{on}"), successors, successors[0]);
    }

    fn diamonds(&mut self, n: usize) -> Live {
        let live = self.define((n / 10).max(1));
        for i in 0..n {
            let [left, right, join] = [1, 2, 3].map(|offset| 3 * i + offset);
            self.branch(i % live.end, &[left, right]);
            self.text += "  \"op\" clobbers(call0)\n";
            self.jump(join, right);
            self.op(&[7 * i % live.end]);
            self.jump(join, join);
        }
        live
    }

    fn switch(&mut self, n: usize) -> Live {
        let live = self.define(SWITCH_VALUES);
        self.jump(1, 1);
        self.branch(0, &Vec::from_iter(2..n + 3));
        for i in 0..n {
            self.op(&[i % live.end, 13 * i % live.end]);
            self.jump(1, i + 3);
        }
        live
    }

    fn nest(&mut self, n: usize) -> Live {
        let live = self.define(NEST_VALUES);
        for i in 0..n {
            self.jump(i + 1, i + 1);
            self.op(&[i % live.end]);
        }
        for i in 0..n {
            let [again, out] = [1, 2].map(|offset| n + 2 * i + offset);
            self.branch(0, &[again, out]);
            self.jump(n - i, out);
        }
        live
    }

    fn phis(&mut self, n: usize) -> Live {
        self.define(n);
        self.jump(1, 1);
        for i in 0..n {
            self.text += &format!("  v{}:int = phi b0 v{i}, b2 v{}\n", n + i, n + (i + 1) % n);
        }
        self.end("\"branch\"", &[2, 3], 2);
        self.jump(1, 3);
        n..2 * n
    }
}

fn list(letter: char, numbers: &[usize]) -> String {
    numbers.iter().map(|number| format!("{letter}{number}")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::Shape;
    use std::process::Command;

    #[test]
    fn a_size_gives_the_instructions_that_were_asked_for() {
        for shape in Shape::ALL {
            let text = shape.text(shape.size_for(10_000));
            let instructions = text.lines().filter(|line| line.contains('"')).count();
            assert!((10_000..10_300).contains(&instructions), "{shape:?}: {instructions}");
        }
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn the_shapes_are_those_of_the_reference_script() {
        let script = crate::shared_path("shape");
        for shape in Shape::ALL {
            let output = Command::new(&script).args([shape.name(), "130"]).output().unwrap();
            assert_eq!(shape.text(130), String::from_utf8(output.stdout).unwrap());
        }
    }
}
