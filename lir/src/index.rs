//! Typed indices into the flat arrays of machines and functions.

use core::fmt;

macro_rules! index {
    ($(#[$doc:meta])* $name:ident($repr:ty), $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name($repr);

        impl $name {
            /// The item at this position, counting from 0.
            #[inline]
            pub const fn new(index: $repr) -> Self {
                Self(index)
            }

            /// The item's position, counting from 0.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}

index!(
    /// An SSA value of a function.
    Value(u32), "v"
);
index!(
    /// A basic block of a function.
    Block(u32), "b"
);
index!(
    /// An instruction of a function.
    Inst(u32), "i"
);
index!(
    /// A register of a machine, numbered across all classes in order of declaration.
    Reg(u8), "reg"
);
index!(
    /// A register class of a machine.
    Class(u8), "class"
);
index!(
    /// A type of a machine. Each class is also a type.
    Type(u16), "type"
);
index!(
    /// A named set of a machine's registers.
    Set(u16), "set"
);

/// Consecutive instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstRange {
    start: u32,
    end: u32,
}

impl InstRange {
    /// The instructions numbered `start..end`; none if `end` is not above `start`.
    #[inline]
    pub fn new(start: u32, end: u32) -> Self {
        Self { start, end: end.max(start) }
    }

    /// The indices of the instructions.
    #[inline]
    pub fn indices(self) -> core::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The instructions, in order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone {
        (self.start..self.end).map(Inst)
    }

    /// The first instruction.
    #[inline]
    pub fn first(self) -> Option<Inst> {
        self.iter().next()
    }

    /// The last instruction: of a block, its terminator.
    #[inline]
    pub fn last(self) -> Option<Inst> {
        self.iter().next_back()
    }

    /// How many instructions there are.
    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether `inst` is among them.
    #[inline]
    pub fn contains(self, inst: Inst) -> bool {
        (self.start..self.end).contains(&inst.0)
    }
}
