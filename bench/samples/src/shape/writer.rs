//! The text of each shape.

use crate::Dice;

const SWITCH_VALUES: usize = 100;
const NEST_VALUES: usize = 20;

/// The numbers of the values that a function reads at its end.
pub type Live = std::ops::Range<usize>;

pub struct Writer {
    pub text: String,
    values: usize,
}

impl Writer {
    /// Goes on from `text`, which ends at the start of block 0.
    pub fn new(text: String) -> Self {
        Self { text, values: 0 }
    }

    /// Ends the function with a read of each of `live`.
    pub fn exit(&mut self, live: impl Iterator<Item = usize>) {
        live.for_each(|value| self.read(value));
        self.text += "  \"exit\"\n";
    }

    fn read(&mut self, value: usize) {
        self.text += &format!("  \"op\" v{value}\n");
    }

    /// Passes `value` to a call that returns nothing.
    fn pass(&mut self, value: usize) {
        self.text += &format!("  \"call\" v{value}(rdi) clobbers(call0)\n");
    }

    /// Returns the number of the call's result.
    fn call(&mut self) -> usize {
        self.text += &format!("  v{}:int(rax) = \"call\" clobbers(call0)\n", self.values);
        self.values += 1;
        self.values - 1
    }

    fn start(&mut self, block: usize) {
        self.text += &format!("b{block}:\n");
    }

    /// Ends a block with a test of `value` that leads to an exit by two paths, which take the block
    /// numbers `first` and the next. Then starts block `next`.
    fn clean_up(&mut self, value: usize, first: usize, next: usize) {
        self.branch(value, &[first, first + 1]);
        self.pass(value);
        self.jump(first + 1, first + 1);
        self.exit(0..0);
        self.start(next);
    }

    fn op(&mut self, inputs: &[usize]) {
        self.text += &format!("  v{}:int = \"op\" {}\n", self.values, list('v', inputs));
        self.values += 1;
    }

    pub fn define(&mut self, count: usize) -> Live {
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

    pub fn diamonds(&mut self, n: usize) -> Live {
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

    pub fn switch(&mut self, n: usize) -> Live {
        let live = self.define(SWITCH_VALUES);
        self.jump(1, 1);
        self.branch(0, &Vec::from_iter(2..n + 3));
        for i in 0..n {
            self.op(&[i % live.end, 13 * i % live.end]);
            self.jump(1, i + 3);
        }
        live
    }

    pub fn nest(&mut self, n: usize) -> Live {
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

    pub fn phis(&mut self, n: usize) -> Live {
        self.define(n);
        self.jump(1, 1);
        for i in 0..n {
            self.text += &format!("  v{}:int = phi b0 v{i}, b2 v{}\n", n + i, n + (i + 1) % n);
        }
        self.end("\"branch\"", &[2, 3], 2);
        self.jump(1, 3);
        n..2 * n
    }

    pub fn errors(&mut self, n: usize) -> Live {
        for failed in (1..4 * n).step_by(4) {
            let result = self.call();
            self.end(&format!("\"branch\" v{result}"), &[failed + 3, failed], failed);
            self.clean_up(result, failed + 1, failed + 3);
        }
        0..n
    }

    pub fn continues(&mut self, n: usize) -> Live {
        self.jump(1, 1);
        for skip in (2..2 * n + 2).step_by(2) {
            let result = self.call();
            self.end(&format!("\"branch\" v{result}"), &[skip + 1, skip], skip);
            self.pass(result);
            self.jump(1, skip + 1);
        }
        (0..n).for_each(|value| self.read(value));
        self.branch(0, &[2 * n + 2, 1]);
        0..0
    }

    pub fn returns(&mut self, n: usize) -> Live {
        let (live, after) = (self.define(n), 3 * n + 1);
        self.branch(0, &Vec::from_iter((1..after).step_by(3)));
        for (value, case) in live.clone().zip((1..).step_by(3)) {
            if value % 2 == 0 {
                self.pass(value);
                self.jump(after, case + 3);
            } else {
                self.clean_up(value, case + 1, case + 3);
            }
        }
        live
    }

    pub fn guards(&mut self, n: usize) -> Live {
        self.define(n);
        for guard in 0..n {
            self.branch(guard, &[guard + 3, 1 + guard % 2]);
        }
        for half in 0..2 {
            self.exit(0..0);
            self.start(1 + half);
            (half..n).step_by(2).for_each(|value| self.read(value));
        }
        0..0
    }

    pub fn cases(&mut self, n: usize) -> Live {
        self.define(n);
        self.jump(1, 1);
        self.branch(0, &Vec::from_iter(2..n + 3));
        for value in 0..n {
            self.pass(value);
            self.jump(1, value + 3);
        }
        0..0
    }

    pub fn results(&mut self, n: usize) -> Live {
        // The phis take the first numbers.
        self.values = n;
        for phi in 0..n {
            let [fast, slow, join] = [1, 2, 3].map(|offset| 3 * phi + offset);
            self.end("\"branch\"", &[fast, slow], fast);
            self.op(&[]);
            self.text += &format!("  \"jump\" -> b{join}\nb{slow}: cold\n");
            let called = self.call();
            self.jump(join, join);
            self.text +=
                &format!("  v{phi}:int = phi b{fast} v{}, b{slow} v{called}\n", called - 1);
        }
        0..n
    }

    pub fn lexer(&mut self, n: usize) -> Live {
        self.define(1);
        self.jump(1, 1);
        let mut dice = Dice::new(1);
        for state in 1..=n {
            self.branch(0, &[state + 1, 1 + dice.below(n), 1 + dice.below(n)]);
        }
        0..0
    }

    pub fn breaks(&mut self, n: usize) -> Live {
        self.define(1);
        (1..=n).for_each(|header| self.jump(header, header));
        (n + 1..=2 * n).for_each(|next| self.branch(0, &[next, 3 * n]));
        (0..n).for_each(|inner| self.branch(0, &[2 * n + 1 + inner, n - inner]));
        0..0
    }

    pub fn roots(&mut self, n: usize) -> Live {
        for value in 0..n {
            self.text += &format!("  v{value}:ref(rax) = \"new\" clobbers(call0) safepoint\n");
        }
        0..n
    }
}

fn list(letter: char, numbers: &[usize]) -> String {
    numbers.iter().map(|number| format!("{letter}{number}")).collect::<Vec<_>>().join(", ")
}
