//! What the checker says when it refuses.

use alloc::{boxed::Box, vec::Vec};
use regproof_lir::{Block, Inst, Location, Point, Value};

/// A place in a function or its allocation. Every number counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Site {
    /// The function as a whole.
    Function,
    /// The start of a block.
    Block(Block),
    /// This phi of a block.
    Phi(Block, u32),
    /// This edge out of a block, or the jump of the block that was added on it.
    Edge(Block, u32),
    /// An instruction.
    Inst(Inst),
    /// This operand of an instruction, by its position in `Function::operands`.
    Operand(Inst, u32),
    /// This move, by its position in `Allocation::moves`.
    Move(Point, u32),
    /// This entry of a safepoint, by its position in `Allocation::roots`.
    Root(Inst, u32),
    /// This range, by its position in `Allocation::label_ranges`, at one of its instructions.
    Label(u32, Inst),
}

/// A step on the path from a fault to the use that it breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// A block or split edge that is entered, a move, a phi, or the output of a copy.
    pub site: Site,
    /// The value that is wanted after the step.
    pub value: Value,
    /// Where it is wanted after the step.
    pub location: Location,
}

/// What a location holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Contents {
    /// All of this value.
    Value(Value),
    /// Some bytes of this value, or all of them at another offset.
    Part(Value),
    /// This value, but not the extension that the machine needs above it.
    Unextended(Value),
    /// What this value was before it was last assigned, as on an earlier trip round a loop.
    Earlier(Value),
    /// This pointer as it was before a collection.
    Stale(Value),
    /// Zero.
    Zero,
    /// What the caller left in a saved register.
    Callers,
    /// What a clobber has left.
    Clobbered,
    /// Bits of which nothing is known, such as those of a temp.
    Garbage,
    /// Nothing has written it.
    Nothing,
}

/// How the site of a fault has to do with a value that is in the wrong place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It puts it there.
    Write,
    /// It takes this in place of it.
    Read(Contents),
    /// A move is missing before it, or on it.
    Gap,
}

/// What a message says of the site, besides its value and location. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Detail {
    #[default]
    None,
    /// The subject of the other site.
    Against {
        value: Option<Value>,
        at: Location,
    },
    Outside {
        size: u32,
        room: u32,
    },
    Misaligned {
        size: u32,
        align: u32,
    },
    /// The value is destroyed in `at`. A write that names other bytes gives its `overlap`: its own location
    /// and size, and the size of `at`.
    Destroyed {
        how: ErrorKind,
        at: Location,
        with: Option<Contents>,
        overlap: Option<(Location, u32, u32)>,
    },
    /// The value, or a part of it, is in `at` and not in `wanted`.
    Elsewhere {
        role: Role,
        at: Option<Location>,
        is_whole: bool,
        wanted: Location,
    },
    Narrow {
        moved: u32,
        needed: u32,
    },
    Resized {
        slot: Location,
        written: u32,
        read: u32,
    },
    /// The move comes before the other site, which destroys what it brings.
    Early,
    Unassembled,
    Unwritten,
    /// The caller's bits of a saved register are in `at`.
    Unrestored {
        at: Location,
    },
}

macro_rules! kinds {
    ($($group:ident { $($kind:ident = $rule:literal: $text:literal,)* })*) => {
        /// Which rule was broken, and how.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[doc = concat!("Rule `", $rule, "`: ", $text, ".")] $kind,)*)*
        }

        impl ErrorKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$($(Self::$kind,)*)*];

            /// The name of the rule.
            pub fn rule(self) -> &'static str {
                match self { $($(Self::$kind => $rule,)*)* }
            }

            /// What is wrong, in a phrase that names no value or place.
            pub fn description(self) -> &'static str {
                match self { $($(Self::$kind => $text,)*)* }
            }

            /// Whether a read does not find its value, so that the error has a path.
            pub fn is_data_flow(self) -> bool {
                self.group() == Group::DataFlow
            }

            /// Whether it says anything about the function or its allocation.
            pub fn is_verdict(self) -> bool {
                self.group() != Group::NoVerdict
            }

            fn group(self) -> Group {
                match self { $($(Self::$kind => Group::$group,)*)* }
            }
        }
    };
}

#[derive(PartialEq)]
enum Group {
    Function,
    Locations,
    DataFlow,
    NoVerdict,
}

kinds! {
    Function {
        TooLarge = "block_layout": "the function is beyond the limits on values, instructions, operands or second returns",
        BlockLayout = "block_layout": "there must be a block, each block needs a terminator, and each instruction exactly one block",
        EdgeTarget = "edge_target": "an edge must lead to a block of the function that is not an entry",
        PhiInEntry = "phi_shape": "an entry block cannot have phis",
        PhiArity = "phi_shape": "an edge must pass one value to each phi",
        PhiType = "phi_shape": "a phi's input must have the phi's type",
        UnknownValue = "usable_type": "the function has no such value",
        UnusableType = "usable_type": "the type must be the machine's, of a class that has a size and an allocatable register",
        DefinedTwice = "defined_once_here": "the value is defined twice at once",
        PolicyShape = "policy_shape": "this operand cannot have this policy",
        TieShape = "tie_shape": "a tied input must exist, be of the same class, and not be `late`, `out` or `unread`, nor `stack` if the tie needs a register",
        CopyShape = "copy_shape": "the input of a copy must exist and have the copy's type",
        PartShape = "part_shape": "a part must lie inside input 0, an `insert` must have that input's type, and neither may be traced",
        BaseShape = "base_shape": "a derived pointer and its base are traced, the base is not derived, and a phi or copy of a derived pointer is",
        GivenEdge = "given_edges": "an edge into a block that has a `given` output must be unsplittable",
        AttributeShape = "attribute_shape": "the instruction cannot have this attribute",
        CopyCycle = "copy_chain": "the copies form a cycle",
        RecoveredShape = "recovered_shape": "a recovered entry must be an input that an output is tied to",
        SafepointShape = "safepoint_shape": "an early output or recovered entry of a safepoint cannot be traced",
        ArgumentAtSafepoint = "safepoint_shape": "a safepoint cannot list an argument that its own instruction names, as a root or as live",
        ClobberShape = "clobber_shape": "a clobber is not a register of the machine",
        ConstantShape = "attribute_shape": "a constant has one untraced `reg` output and no other operand, and is no safepoint or terminator",
        ConstantRedefined = "defined_once_here": "a constant cannot have another definition",
    }
    Locations {
        Extra = "nothing_extra": "the allocation describes an instruction, edge or safepoint that the function does not have",
        LocationCount = "location_count": "each operand needs exactly one location",
        Policy = "fits_policy": "the operand's policy and class do not allow this location",
        NotConsecutive = "fits_policy": "the register does not follow that of the operand before it",
        Immovable = "fits_policy": "the values of this class can be neither moved nor in a slot",
        SlotMisaligned = "slot_fits": "the slot is not aligned as the machine requires",
        SlotOutside = "slot_fits": "the slot does not lie inside the frame or its argument area",
        NotAConstant = "names_constant": "the location does not name a constant of the right class",
        Tie = "tie_holds": "a tied operand must be where its input is, and unless the tie is `any`, in a register",
        Recovered = "recovered_holds": "a recovered entry must be where its tied input is",
        WritesOverlap = "writes_disjoint": "two outputs or temps overlap",
        EarlyWrite = "early_writes_apart": "a temp or early output overlaps an operand that is still to be read",
        OutputClobbered = "output_unclobbered": "an output overlaps a clobbered register that its policy does not name",
        MoveEnds = "move_ends": "a move's ends must be slots, or allocatable or scratch registers, and of kinds that the machine moves between",
        MoveBeforeArguments = "in_place": "a move overwrites an argument or a `given` output before its instruction has named it",
        MoveSize = "move_size": "the machine has no move of this size between these locations",
        GroupOverlap = "group_disjoint": "two moves of one group write overlapping locations",
        NotAlone = "group_disjoint": "a remake, or a constant with clobbers, must be alone in its group",
        NotRemakeable = "remake": "only the one output of a `pure` instruction, with no other definition, can be made again",
        RemadeTooSoon = "remake": "a path reaches the remake before the instruction itself has run, so there are no inputs to find",
        Exchange = "exchange": "an exchange is of two whole registers of a class that the machine exchanges",
        EdgeUnsplittable = "edge_splits": "no block may be added on this edge",
        RootNotTraced = "root_fits": "a safepoint entry must be a traced value or a traced temp",
        RootIsOutput = "root_fits": "a safepoint cannot list its own output",
        RootLocation = "root_fits": "the safepoint entry cannot be in this location",
        RootBase = "root_fits": "the entry of a derived pointer, and no other, gives a register or slot for its base",
        TempNotListed = "temps_listed": "a traced temp is missing from the safepoint's entries",
        TempClobbered = "temps_kept": "a traced temp is in a register that is clobbered before the collector runs",
        TempNotLive = "temps_kept": "a traced temp is in a register that the safepoint does not list as live",
        LiveRegister = "live_fits": "only allocatable registers can be listed as live",
        LabelRange = "label_fits": "a range must belong to a label and cover instructions of one block",
        LabelLocation = "label_fits": "the label's value cannot be in this location",
        UndeclaredArgument = "argument_declared": "the incoming slot is written, but an entry that leads here does not declare it, so it is the caller's",
        NotSaved = "prologue_saves": "the saved register is written, and neither the epilogue nor a move gives the caller's bits back",
        SecondReturn = "second_return": "the slot is needed after a call that returns twice, but has changed where that may return again",
        SavedKind = "prologue_saves": "the prologue may save only the machine's `saved` registers",
        FrameAlign = "prologue_aligns": "the frame's alignment must be a power of two, and at least what each slot needs",
        OutgoingSize = "prologue_reserves": "the outgoing area is too small for this argument slot, or for a callee's home space",
    }
    DataFlow {
        DefinedElsewhere = "redefine": "the value is in another location, and no move brings it",
        MissingRoot = "collect": "the safepoint does not list the value there, so a collection leaves it stale",
        StaleAfterReturn = "second_return": "after a second return, a pointer in a register may be stale",
        NotLive = "keep_live": "the safepoint does not list the register as live",
        Overwritten = "overwrite": "the location is overwritten",
        Clobbered = "clobber": "the register is clobbered",
        Expired = "expire": "scratch registers and outgoing argument slots do not outlast an instruction",
        NarrowMove = "carry": "the move is narrower than the value",
        SlotSize = "slot_size": "the slot is written at another size than it is read, which needs `byte_order little`, and for a wider read `upper_bits ignored`",
        WrongConstant = "constant": "the constant is not this value",
        Undefined = "entry": "nothing defines the value after this entry",
    }
    NoVerdict {
        Cancelled = "none": "the caller cancelled the check",
        Uncertified = "none": "the checker's search and its kernel disagree, which is a bug in regproof: please report it",
    }
}

/// Why an allocation was refused.
///
/// [`site`](Self::site) is what is at fault. For a fault of data flow, [`path`](Self::path) leads
/// from there to the [`read`](Self::read) that does not find its value. The function's other faults
/// are in [`further`](Self::further).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    site: Site,
    other: Option<Site>,
    value: Option<Value>,
    location: Option<Location>,
    path: Vec<Step>,
    read: Option<Step>,
    found: Option<Contents>,
    definition: Option<Site>,
    found_at: Option<Site>,
    detail: Detail,
    further: Vec<CheckError>,
    is_complete: bool,
}

impl CheckError {
    /// Which rule was broken, and how.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the function itself is at fault, so that no allocation of it is accepted.
    pub fn is_malformed_function(&self) -> bool {
        self.0.kind.group() == Group::Function
    }

    /// The instruction, operand, move or entry that is at fault. For a move that is missing, it is the edge
    /// that lacks it, or what it should come before.
    pub fn site(&self) -> Site {
        self.0.site
    }

    /// The operand or move that the site collides with or is tied to, if there is one. In data flow, it is
    /// the write that took the value from a location to which no move brings it back.
    pub fn other(&self) -> Option<Site> {
        self.0.other
    }

    /// The value concerned. In data flow, it is the one that is wanted just after the site.
    pub fn value(&self) -> Option<Value> {
        self.0.value
    }

    /// The location concerned. In data flow, it is where the value is wanted just after the site.
    pub fn location(&self) -> Option<Location> {
        self.0.location
    }

    /// For a fault of data flow: the operand, root or label that does not find its value, with
    /// that value and location.
    pub fn read(&self) -> Option<Step> {
        self.0.read
    }

    /// What lies between the site and the read, in the order in which it runs.
    pub fn path(&self) -> &[Step] {
        &self.0.path
    }

    /// For a fault of data flow: what the read gets in place of its value, on that path.
    pub fn found(&self) -> Option<Contents> {
        self.0.found
    }

    /// The output, temp or clobber that has made what is [`found`](Self::found), if anything has.
    pub fn found_at(&self) -> Option<Site> {
        self.0.found_at
    }

    /// For a fault of data flow: where the value is at the site, or was until the site destroyed it.
    pub fn available(&self) -> Option<Location> {
        match self.0.detail {
            Detail::Destroyed { at, .. } => Some(at),
            Detail::Elsewhere { at, .. } => at,
            _ => None,
        }
    }

    /// For a fault of data flow: the output that computes the value on that path, before any copy or phi.
    pub fn definition(&self) -> Option<Site> {
        self.0.definition
    }

    /// The function's other faults, which mending this one would leave. Theirs are empty.
    pub fn further(&self) -> &[CheckError] {
        &self.0.further
    }

    /// This fault, and then the further ones.
    pub fn faults(&self) -> impl Iterator<Item = &CheckError> {
        [self].into_iter().chain(self.further())
    }

    /// Whether the checker stopped looking for further faults before the end of the function.
    pub fn may_have_more(&self) -> bool {
        !self.0.is_complete
    }

    pub(crate) fn detail(&self) -> Detail {
        self.0.detail
    }

    /// Whether a write destroys the value in the very location that it is wanted in.
    pub(crate) fn is_destruction(&self) -> bool {
        matches!(self.0.detail, Detail::Destroyed { at, .. } if Some(at) == self.0.location)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, site: Site) -> Self {
        let (other, value, location, path, read, found, definition, found_at, detail, further) =
            Default::default();
        let is_complete = true;
        Self(Box::new(Details {
            kind,
            site,
            other,
            value,
            location,
            path,
            read,
            found,
            definition,
            found_at,
            detail,
            further,
            is_complete,
        }))
    }

    pub(crate) fn of(mut self, value: impl Into<Option<Value>>) -> Self {
        self.0.value = value.into();
        self
    }

    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
        self
    }

    pub(crate) fn against(mut self, other: Site) -> Self {
        self.0.other = Some(other);
        self
    }

    pub(crate) fn detailed(mut self, detail: Detail) -> Self {
        self.0.detail = detail;
        self
    }

    pub(crate) fn leading_to(
        mut self,
        path: Vec<Step>,
        read: Step,
        found: Contents,
        [definition, found_at]: [Option<Site>; 2],
    ) -> Self {
        (self.0.path, self.0.read) = (path, Some(read));
        (self.0.found, self.0.definition, self.0.found_at) = (Some(found), definition, found_at);
        self
    }

    pub(crate) fn followed_by(mut self, further: Vec<Self>, is_complete: bool) -> Self {
        (self.0.further, self.0.is_complete) = (further, is_complete);
        self
    }

    pub(crate) fn map_sites(mut self, map: impl Fn(Site) -> Site) -> Self {
        let Details { site, other, path, read, found_at, .. } = &mut *self.0;
        let steps = path.iter_mut().chain(read).map(|step| &mut step.site);
        steps.chain([site]).chain(other).chain(found_at).for_each(|site| *site = map(*site));
        self
    }
}
