//! Functions of the shapes that have made allocators blow up.

mod writer;

use writer::{Live, Writer};

const MACHINE: &str = "\
lir 1
machine x64 {
  class int size 8
    regs rax rcx rdx rsi rdi r8 r9 r10 r11
    saved rbx r12 r13 r14 r15
  set call0 = rax rcx rdx rsi rdi r8 r9 r10 r11
";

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
    /// N calls whose results stay live, each with a path that cleans up and returns if it fails.
    Errors,
    /// N such calls in a loop, each with a path that starts the next trip.
    Continues,
    /// N values live across a switch of N cases, half of which return.
    Returns,
    /// N guards that leave by turns to two exits, which read half of N values each.
    Guards,
    /// An interpreter loop of N cases, each of which reads another of N values.
    Cases,
    /// N results that stay live, each from a fast path or from a cold call.
    Results,
    /// N states that go to one another at random, and so form a deep nest of irreducible loops.
    Lexer,
    /// N loops, one inside the other, and N edges that leave them all.
    Breaks,
    /// N values live at once in one block, each with a debug label.
    Labels,
    /// N pointers that stay live, each from a safepoint. The stack maps list N²/2 roots.
    Roots,
}

impl Shape {
    /// Every shape.
    pub const ALL: [Self; 15] = [
        Self::Live,
        Self::Diamonds,
        Self::Switch,
        Self::Nest,
        Self::Phis,
        Self::Errors,
        Self::Continues,
        Self::Returns,
        Self::Guards,
        Self::Cases,
        Self::Results,
        Self::Lexer,
        Self::Breaks,
        Self::Labels,
        Self::Roots,
    ];

    /// The shapes that stand for huge functions in general. Each of the others is about one way in
    /// which work can grow with the square of the size.
    pub const BASIC: [Self; 5] = [Self::Live, Self::Diamonds, Self::Switch, Self::Nest, Self::Phis];

    /// Its name, which is also that of its functions.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// An N at which the function has `instructions` instructions, or a few more.
    pub fn size_for(self, instructions: usize) -> usize {
        instructions.div_ceil(self.facts().1) * 10
    }

    /// A LIR file that holds the function of size `n`.
    pub fn text(self, n: usize) -> String {
        let (name, _, write) = self.facts();
        let types = if self == Self::Roots { "  type ref of int gc\n" } else { "" };
        let mut text = format!("{MACHINE}{types}}}\nfunction {name} for x64 {{\n");
        if self == Self::Labels {
            text.extend((0..n).map(|value| format!("label x{value} = v{value}\n")));
        }
        let mut writer = Writer::new(text + "b0:\n");
        let live = write(&mut writer, n);
        writer.exit(live);
        writer.text + "}\n"
    }

    /// Its name, its instructions for each ten of N, and what writes it.
    fn facts(self) -> (&'static str, usize, fn(&mut Writer, usize) -> Live) {
        match self {
            Self::Live => ("live", 20, Writer::define),
            Self::Diamonds => ("diamonds", 52, Writer::diamonds),
            Self::Switch => ("switch", 20, Writer::switch),
            Self::Nest => ("nest", 40, Writer::nest),
            Self::Phis => ("phis", 20, Writer::phis),
            Self::Errors => ("errors", 70, Writer::errors),
            Self::Continues => ("continues", 50, Writer::continues),
            Self::Returns => ("returns", 50, Writer::returns),
            Self::Guards => ("guards", 30, Writer::guards),
            Self::Cases => ("cases", 30, Writer::cases),
            Self::Results => ("results", 60, Writer::results),
            Self::Lexer => ("lexer", 10, Writer::lexer),
            Self::Breaks => ("breaks", 30, Writer::breaks),
            Self::Labels => ("labels", 20, Writer::define),
            Self::Roots => ("roots", 20, Writer::roots),
        }
    }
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
        for shape in Shape::BASIC {
            let output = Command::new(&script).args([shape.name(), "130"]).output().unwrap();
            assert_eq!(shape.text(130), String::from_utf8(output.stdout).unwrap());
        }
    }
}
