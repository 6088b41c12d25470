//! Allocated functions of the shapes that make checkers blow up.

/// A family of correct allocations for `x64`, with one for each size N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stress {
    /// N phis that rotate round a loop, of which one is read.
    Rotate,
    /// N nested loops that test at the top, each with its own counter and bound.
    Whiles,
    /// The same, but they test at the bottom.
    DoWhiles,
    /// N guards that leave by turns to two exits, which read half of N values each.
    Pads,
    /// N copies of a value in one register, which moves N times.
    Copies,
    /// N phis of a value in one register, which moves in N diamonds.
    PhiCopies,
    /// N values that may be undefined, live across N diamonds.
    Undefined,
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// The value `number`, read from the slot of that number.
fn stacked(number: usize) -> String {
    format!("v{number}(stack)@[{}]", 8 * number)
}

/// Defines `value` in the slot `slot`.
fn define(value: usize, slot: usize) -> String {
    format!("v{value}:int(stack)@[{}] = \"op\"", 8 * slot)
}

/// N diamonds from block `first` on, each with `arm` on one side.
fn diamonds(n: usize, first: usize, arm: &str) -> String {
    lines(n, |i| {
        let (side, join) = (first + 2 * i, first + 2 * i + 1);
        format!("\"branch\" -> b{side}, b{join}\nb{side}:\n{arm}\n\"jump\" -> b{join}\nb{join}:")
    })
}

impl Stress {
    /// Every shape.
    pub const ALL: [Self; 7] = [
        Self::Rotate,
        Self::Whiles,
        Self::DoWhiles,
        Self::Pads,
        Self::Copies,
        Self::PhiCopies,
        Self::Undefined,
    ];

    /// Its name.
    pub fn name(self) -> &'static str {
        ["rotate", "whiles", "do_whiles", "pads", "copies", "phi_copies", "undefined"]
            [self as usize]
    }

    /// A LIR file that holds the function of size `n`.
    pub fn text(self, n: usize) -> String {
        const BOUNCE: &str = "move rax -> rcx\n\"op\" clobbers(rax)\nmove rcx -> rax";
        let read_copies = || lines(n, |v| format!("\"use\" v{}@rax", v + 1));
        let body = match self {
            Self::Rotate => rotate(n),
            Self::Whiles | Self::DoWhiles => nest(n, self == Self::Whiles),
            Self::Pads => pads(n),
            Self::Copies => {
                let copies = lines(n, |v| format!("v{}:int(same 0) = \"copy\" v0@rax", v + 1));
                let moves = lines(n, |_| BOUNCE.into());
                format!("v0:int@rax = \"op\"\n{copies}{moves}{}", read_copies())
            }
            Self::PhiCopies => {
                let phis = lines(n, |v| format!("v{}:int = phi b0 v0", v + 1));
                let moves = diamonds(n, 2, BOUNCE);
                format!("v0:int@rax = \"op\" -> b1\nb1:\n{phis}{moves}{}", read_copies())
            }
            Self::Undefined => undefined(n),
        };
        format!("function {} for x64 frame {} {{\nb0:\n{body}\"return\"\n}}\n", self.name(), 16 * n)
    }
}

fn rotate(n: usize) -> String {
    let values = lines(n, |v| define(v, v));
    let phis = lines(n, |v| format!("v{}:int = phi b0 v{v}, b2 v{}", n + v, n + (v + 1) % n));
    let shifts = lines(n - 1, |v| format!("move [{}] -> rcx\nmove rcx -> [{}]", 8 * v + 8, 8 * v));
    format!(
        "{values}\"jump\" -> b1\nb1:\n{phis}\"branch\" v{n}(stack)@[0] -> b2, b3\n\
         b2:\nmove [0] -> rax\n{shifts}move rax -> [{}]\n\"jump\" -> b1\nb3:\n",
        8 * n - 8
    )
}

/// Loop `i` has the bound `i`, and in the slot `n + i` its counter's first, current and next values.
fn nest(n: usize, tests_at_top: bool) -> String {
    let (head, body, latch, exit) = (|i| 4 * i + 1, |i| 4 * i + 2, |i| 4 * i + 3, |i| 4 * i + 4);
    let counter = |version: usize, i| format!("v{}(stack)@[{}]", version * n + i, 8 * (n + i));
    let heads = lines(n, |i| {
        let before = if i == 0 { 0 } else { body(i - 1) };
        let (head, body, latch, exit) = (head(i), body(i), latch(i), exit(i));
        let leave = if tests_at_top { format!(", b{exit}") } else { String::new() };
        format!(
            "{}\n{} -> b{head}\nb{head}:\nv{}:int = phi b{before} v{}, b{latch} v{}\n\
             \"branch\" {}, {} -> b{body}{leave}\nb{body}:",
            define(i, i),
            define(n + i, n + i),
            2 * n + i,
            n + i,
            3 * n + i,
            counter(2, i),
            stacked(i),
        )
    });
    let latches = lines(n, |from_inside| {
        let i = n - 1 - from_inside;
        let (head, latch, exit) = (head(i), latch(i), exit(i));
        let leave = if tests_at_top { String::new() } else { format!(", b{exit}") };
        format!(
            "\"jump\" -> b{latch}\nb{latch}:\n{} {}, {} -> b{head}{leave}\nb{exit}:",
            define(3 * n + i, n + i),
            counter(2, i),
            stacked(i),
        )
    });
    heads + &latches
}

fn pads(n: usize) -> String {
    let guards = lines(n, |i| format!("\"guard\" -> b{0}, b{1}\nb{0}:", i + 3, 1 + i % 2));
    let [even, odd] =
        [0, 1].map(|first| lines(n / 2, |i| format!("\"use\" {}", stacked(2 * i + first))));
    format!("{}{guards}\"return\"\nb1:\n{even}\"return\"\nb2:\n{odd}", lines(n, |v| define(v, v)))
}

fn undefined(n: usize) -> String {
    let defined = lines(n, |v| define(n + v, v));
    let phis = lines(n, |v| format!("v{v}:int = phi b0 v{}, b1 v{}", 2 * n, n + v));
    format!(
        "v{}:int(undefined) = \"undef\" -> b1, b2\nb1:\n{defined}\"jump\" -> b2\nb2:\n{phis}{}{}",
        2 * n,
        diamonds(n, 3, "\"call\" clobbers(volatile)"),
        lines(n, |v| format!("\"use\" {}", stacked(v))),
    )
}
