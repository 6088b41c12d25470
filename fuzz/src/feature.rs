//! The things that a machine or a function may have, and an allocator may lack.

use std::fmt;

macro_rules! features {
    ($($(#[doc = $doc:literal])+ $variant:ident $name:literal,)+) => {
        /// Something that a case may have. [`Case::features`](crate::Case::features) detects each,
        /// and the generator leaves out those that are switched off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[doc = $doc])+ $variant,)+
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The name that the command line takes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// What a case with the feature has, in a sentence.
            pub(crate) fn summary(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($doc),+).trim_ascii_start(),)+
                }
            }
        }
    };
}

features! {
    /// Several register classes.
    Classes "classes",
    /// A class of size 0, which nothing uses.
    EmptyClass "empty-class",
    /// A class with one allocatable register.
    OneRegister "one-register",
    /// A class with two or three.
    FewRegisters "few-registers",
    /// A class with 32 or more.
    ManyRegisters "many-registers",
    /// `saved` registers.
    Saved "saved",
    /// `reserved` registers.
    Reserved "reserved",
    /// `scratch` registers.
    Scratch "scratch",
    /// A class with no scratch register.
    NoScratch "no-scratch",
    /// Registers that overlap.
    Overlaps "overlaps",
    /// Moves narrower than their class.
    Widths "widths",
    /// Moves from memory to memory.
    StackMoves "stack-moves",
    /// A type that cannot move from memory to memory.
    NoStackMoves "no-stack-moves",
    /// A type smaller than its class.
    NarrowTypes "narrow-types",
    /// A `gc`, `interior` or `boxed` type.
    TracedTypes "traced-types",
    /// A block with several successors.
    Branches "branches",
    /// A block with eight or more.
    Switches "switches",
    /// Two edges between the same two blocks.
    RepeatedEdges "repeated-edges",
    /// An edge whose moves need a block of their own.
    CriticalEdges "critical-edges",
    /// A loop.
    Loops "loops",
    /// A loop with several ways in.
    Irreducible "irreducible",
    /// A loop with no way out.
    EndlessLoops "endless-loops",
    /// A block that no entry reaches.
    Unreachable "unreachable",
    /// A further entry.
    Osr "osr",
    /// A block listed before its dominator.
    ShuffledBlocks "shuffled-blocks",
    /// A `cold` block.
    Cold "cold",
    /// A block with a `freq`.
    Frequencies "frequencies",
    /// A phi.
    Phis "phis",
    /// A phi that takes another phi of its block, as in a swap.
    CyclicPhis "cyclic-phis",
    /// A phi that nothing uses.
    DeadPhis "dead-phis",
    /// An instruction with 24 or more operands.
    ManyOperands "many-operands",
    /// An instruction that reads one value several times.
    RepeatedValues "repeated-values",
    /// An instruction that needs every register of a class at once.
    FullPressure "full-pressure",
    /// A terminator with an output.
    TerminatorOutputs "terminator-outputs",
    /// The policy `any`.
    Any "any",
    /// The policy `stack`.
    Stack "stack",
    /// An operand fixed to a register.
    Fixed "fixed",
    /// An operand confined to a set.
    Subsets "subsets",
    /// The policy `tied`.
    Tied "tied",
    /// The policy `same`.
    Copies "copies",
    /// An incoming argument slot.
    Arg "arg",
    /// An outgoing argument slot.
    Out "out",
    /// An `early` output.
    Early "early",
    /// A `late` input.
    Late "late",
    /// A temp.
    Temps "temps",
    /// Clobbered registers.
    Clobbers "clobbers",
    /// An input that is not a value.
    Literals "literals",
    /// A `constant` instruction.
    Constants "constants",
    /// A snapshot entry that is read at the end.
    Snapshots "snapshots",
    /// An `early` snapshot entry.
    EarlySnapshots "early-snapshots",
    /// A `recovered` snapshot entry.
    Recovered "recovered",
    /// A safepoint.
    Safepoints "safepoints",
    /// A safepoint that lists live registers.
    LiveSafepoints "live-safepoints",
    /// A traced temp at a safepoint.
    TracedTemps "traced-temps",
    /// A debug label.
    Labels "labels",
    /// Overlapping registers that share bytes, under `overlap_order`.
    OrderedParts "ordered-parts",
    /// A write that zeroes the rest of its register.
    Zeroes "zeroes",
    /// A write that keeps the rest of its register.
    Keeps "keeps",
    /// `byte_order big`.
    BigEndian "big-endian",
    /// No `byte_order`, so that an allocation must suit both.
    AnyByteOrder "any-byte-order",
    /// Upper bits that matter.
    UpperBits "upper-bits",
    /// Moves between registers of two classes.
    CrossMoves "cross-moves",
    /// A class whose registers can be exchanged.
    Exchanges "exchanges",
    /// Constants that can be stored straight into a slot.
    ConstantStores "constant-stores",
    /// Constants that can be operands.
    ConstantOperands "constant-operands",
    /// A limit on the alignment of spill slots.
    SlotAlign "slot-align",
    /// Operands in slots that need more alignment than moves do.
    AlignedOperands "aligned-operands",
    /// A limit on the alignment of argument slots.
    ArgumentAlign "argument-align",
    /// A `home_space`.
    HomeSpace "home-space",
    /// A register that reads as zero.
    ZeroRegisters "zero-registers",
    /// A class that can be neither copied nor spilled.
    Immovable "immovable",
    /// The policy `undefined`.
    Undefined "undefined",
    /// The policy `part`.
    Parts "parts",
    /// The policy `insert`.
    Inserts "inserts",
    /// The policy `unread`.
    Unread "unread",
    /// Operands in consecutive registers, by the policy `next`.
    Groups "groups",
    /// A tie to either of two inputs.
    TiedEither "tied-either",
    /// A tie that may be in memory.
    TiedAny "tied-any",
    /// The policy `given`.
    Given "given",
    /// A `pure` instruction.
    Pure "pure",
    /// A `constant` instruction with clobbers.
    ConstantClobbers "constant-clobbers",
    /// A constant that is known to be `zero`.
    ZeroConstants "zero-constants",
    /// A `no_call` instruction.
    NoCall "no-call",
    /// A `no_return` instruction.
    NoReturn "no-return",
    /// An instruction that `returns_twice`.
    ReturnsTwice "returns-twice",
    /// An edge that cannot be split.
    Unsplittable "unsplittable",
    /// A derived pointer.
    Derived "derived",
    /// A register hint.
    Hints "hints",
}

impl Feature {
    /// The feature called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|feature| feature.name() == name)
    }
}

/// How many successors make a switch.
pub(crate) const SWITCH_WIDTH: usize = 8;
/// How many operands are many.
pub(crate) const MANY_OPERANDS: usize = 24;
/// The most registers that are few, and the fewest that are many.
pub(crate) const FEW_REGISTERS: usize = 3;
pub(crate) const MANY_REGISTERS: usize = 32;

/// A set of features.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Features(u128);

impl Features {
    /// No feature: one block of plain operands, on a machine of one class.
    pub const NONE: Self = Self(0);

    /// Every feature, and so more in a later release.
    pub const ALL: Self = Self((1 << Feature::ALL.len()) - 1);

    /// The features whose cases version 1 of the text form can write. This set never grows, and is
    /// what an allocator gets unless it asks for more.
    pub const VERSION_1: Self = Self((1 << Feature::OrderedParts as u32) - 1);

    /// Whether `feature` is in the set.
    pub fn contains(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    /// The set with `features` added.
    #[must_use]
    pub fn with(self, features: impl IntoIterator<Item = Feature>) -> Self {
        Self(features.into_iter().fold(self.0, |bits, feature| bits | 1 << feature as u32))
    }

    /// The set with `features` taken out.
    #[must_use]
    pub fn without(self, features: impl IntoIterator<Item = Feature>) -> Self {
        Self(self.0 & !Self::NONE.with(features).0)
    }

    /// Whether `other` has every feature of the set.
    pub(crate) fn is_within(self, other: Self) -> bool {
        self.within(other) == self
    }

    /// The features of the set that `other` has too.
    pub(crate) fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The features, in the order of [`Feature::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.contains(feature))
    }

    /// Every machine has one of each of two pairs of features. Where the set has neither, this
    /// adds the one that says what the machine lacks.
    pub(crate) fn possible(self) -> Self {
        let pairs =
            [(Feature::Scratch, Feature::NoScratch), (Feature::StackMoves, Feature::NoStackMoves)];
        self.with(pairs.into_iter().filter(|&(has, _)| !self.contains(has)).map(|(_, lacks)| lacks))
    }

    pub(crate) fn note(&mut self, feature: Feature, present: bool) {
        self.0 |= u128::from(present) << feature as u32;
    }
}

/// Reads the features' names, with commas between them.
impl std::str::FromStr for Features {
    type Err = UnknownFeature;

    fn from_str(names: &str) -> Result<Self, UnknownFeature> {
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        let features =
            names.map(|it| Feature::from_name(it).ok_or_else(|| UnknownFeature(it.into())));
        Ok(Self::NONE.with(features.collect::<Result<Vec<_>, _>>()?))
    }
}

/// A name that no feature has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownFeature(String);

impl fmt::Display for UnknownFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no feature {:?}: `regproof fuzz --list-features` has them all", self.0)
    }
}

impl std::error::Error for UnknownFeature {}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
