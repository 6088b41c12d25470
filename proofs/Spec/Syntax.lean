/-! A machine, a function and an allocation. `docs/format.md` has the same things as text.

Registers, classes, values, blocks and instructions go by their numbers. -/
namespace Spec

/-! ## The machine -/

structure RegClass where
  size : Nat
  /-- The sizes at which its registers can be moved. -/
  moves : Nat → Bool
  /-- The sizes at which a write zeroes the rest of a register, and those at which it keeps it. -/
  zeroes : Nat → Bool
  keeps : Nat → Bool
  hasZero : Bool
  isMovable : Bool
  exchanges : Bool

/-- A register is a row of *units*, which it may share: on x86, `eax` is `al`, `ah` and two more
bytes. -/
structure Register where
  regClass : Nat
  isAllocatable : Bool
  isScratch : Bool
  isZero : Bool
  /-- From the least significant on. -/
  units : List Nat
  /-- The other units that a write to it reaches. -/
  rest : Nat → Bool

structure Ty where
  number : Nat
  regClass : Nat
  size : Nat
  /-- The size of its slot as an argument. -/
  moveSize : Nat
  isTraced : Bool
  deriving DecidableEq

structure Machine where
  regCount : Nat
  reg : Nat → Register
  regClass : Nat → RegClass
  unitSize : Nat → Nat
  /-- The registers that the caller must get back, and those that every instruction destroys. -/
  saved : List Nat
  scratch : List Nat
  /-- Whether a named set has a register, and its members in order. -/
  inSet : (set reg : Nat) → Bool
  members : Nat → List Nat
  crossMoves : (source target size : Nat) → Bool
  stackMoves : Nat → Bool
  constantStores : Nat → Bool
  constantOperands : Bool
  hasOrderedParts : Bool
  isBigEndian : Bool
  upperBitsMatter : Bool
  slotAlign : Nat
  argumentAlign : Nat
  alignedOperands : Bool
  homeSpace : Nat

/-! ## The function -/

inductive Role
  | output | earlyOutput | temp | input | lateInput | snapshot | earlySnapshot | recovered
  deriving DecidableEq

def Role.isOutput (role : Role) : Bool := role = .output || role = .earlyOutput
def Role.isWrite (role : Role) : Bool := role.isOutput || role = .temp
def Role.isEarlyWrite (role : Role) : Bool := role = .earlyOutput || role = .temp
def Role.isInput (role : Role) : Bool := role = .input || role = .lateInput
def Role.isSnapshot (role : Role) : Bool :=
  role = .snapshot || role = .earlySnapshot || role = .recovered
def Role.isEarlyRead (role : Role) : Bool := role = .input || role = .earlySnapshot
def Role.isLateRead (role : Role) : Bool := role = .lateInput || role = .snapshot

/-- A tie names its input by the position among the instruction's operands. -/
inductive Policy
  | reg | any | stack | fixed (reg : Nat) | subset (set : Nat) | next (set : Nat)
  | given (reg : Nat) | arg (offset : Nat) | out (offset : Nat) | unread
  | tied (input : Nat) | tiedAny (input : Nat) | tiedEither (first second : Nat)
  | same (value : Nat) | part (whole offset : Nat) | insert (whole part offset : Nat) | undefined
  deriving DecidableEq

structure Operand where
  role : Role
  policy : Policy
  /-- A temp has a type but no value, and this means nothing. -/
  value : Nat
  ty : Ty

/-- How many bytes of a slot the operand takes. -/
def Operand.slotSize (operand : Operand) : Nat :=
  match operand.policy with
  | .arg _ | .out _ => operand.ty.moveSize
  | _ => operand.ty.size

structure Inst where
  operands : List Operand
  clobbers : List Nat
  isSafepoint : Bool
  listsLive : Bool
  isConstant : Bool
  isZero : Bool
  isPure : Bool
  noCall : Bool
  noReturn : Bool
  returnsTwice : Bool

/-- The output that assigns `value`. -/
def Inst.output (inst : Inst) (value : Nat) : Option Operand :=
  inst.operands.find? fun operand => operand.role.isOutput && operand.value = value

def Inst.isCall (inst : Inst) : Bool :=
  !(inst.noCall || inst.isPure || inst.isConstant) &&
    (!inst.clobbers.isEmpty || inst.isSafepoint || inst.returnsTwice ||
      inst.operands.any (·.policy matches .out _))

structure Edge where
  number : Nat
  target : Nat
  /-- A value for each phi of the target. -/
  passed : List Nat
  canSplit : Bool

structure Block where
  /-- Its instructions are `first` up to, and not including, `stop`. -/
  first : Nat
  stop : Nat
  phis : List Nat
  edges : List Edge
  isEntry : Bool

structure Function where
  blockCount : Nat
  block : Nat → Block
  instCount : Nat
  inst : Nat → Inst
  valueCount : Nat
  ty : Nat → Ty
  /-- The base of a derived pointer. -/
  base : Nat → Option Nat

/-- The first instruction that assigns `value`. A constant or remade value has no other. -/
def Function.definer (f : Function) (value : Nat) : Option Nat :=
  (List.range f.instCount).find? fun number => ((f.inst number).output value).isSome

/-- An operand with `policy` has a slot that ends at `stop` or beyond. -/
def Function.Reaches (f : Function) (policy : Nat → Policy) (stop : Nat) : Prop :=
  ∃ number < f.instCount, ∃ operand ∈ (f.inst number).operands, ∃ offset,
    operand.policy = policy offset ∧ stop ≤ offset + operand.slotSize

/-- More than one instruction or phi assigns `value`. -/
def Function.isReassigned (f : Function) (value : Nat) : Bool :=
  1 < (List.range f.instCount).countP (fun number => ((f.inst number).output value).isSome) +
    (List.range f.blockCount).countP (fun number => value ∈ (f.block number).phis)

/-- The value that `value` is a `same` copy of, if that is its only assignment. -/
def Function.copied (f : Function) (value : Nat) : Option Nat :=
  match (f.definer value).bind (f.inst · |>.output value) with
  | some { policy := .same copied, .. } => if f.isReassigned value then none else copied
  | _ => none

/-- Where the chain of such copies starts. It has no more links than there are values. -/
def Function.source (f : Function) (value : Nat) (links := f.valueCount) : Nat :=
  match links, f.copied value with
  | links + 1, some copied => f.source copied links
  | _, _ => value

/-- The value that a label on `value` reads. -/
def Function.labelled (f : Function) (value : Nat) : Nat :=
  if f.isReassigned (f.source value) then value else f.source value

/-! ## The allocation -/

inductive Area | frame | incoming | outgoing
  deriving DecidableEq

inductive Place
  | nowhere | reg (reg : Nat) | slot (area : Area) (offset : Nat) | constant (value : Nat) | invalid
  deriving DecidableEq

/-- What a move takes its bytes from: a place, or a `pure` instruction that is run again. -/
inductive Origin
  | place (place : Place)
  | remake (value : Nat) (inputs : List Place)
  deriving DecidableEq

structure Move where
  origin : Origin
  target : Place
  size : Option Nat
  isExchange : Bool

/-- Moves that happen at once. -/
abbrev Group := List Move

inductive Root
  | value (value : Nat) (place base : Place)
  /-- A temp goes by its position among the instruction's temps. -/
  | temp (temp : Nat) (place : Place)
  deriving DecidableEq

/-- That a debugger finds `value` in `place` at the instructions from `first` up to `stop`. -/
structure LabelRange where
  value : Nat
  first : Nat
  stop : Nat
  place : Place

structure Allocation where
  /-- For each instruction: a place for each operand, the moves before it, and its stack map. -/
  places : Nat → List Place
  movesBefore : Nat → List Group
  roots : Nat → List Root
  live : Nat → List Nat
  /-- How many locations it gives an instruction. `places` pads or cuts those to fit. -/
  located : Nat → Nat
  /-- For each edge, the moves of the block that is added on it. With none, no block is. -/
  movesOn : Nat → List Group
  labels : List LabelRange
  frameSize : Nat
  /-- What it tells the prologue, if anything. -/
  saved : Option (List Nat)
  frameAlign : Option Nat
  outgoingSize : Option Nat

/-- The operands of an instruction, each with its place. -/
def Allocation.operands (a : Allocation) (f : Function) (inst : Nat) : List (Operand × Place) :=
  (f.inst inst).operands.zip (a.places inst)

/-- The operands of a remake of `inst`: the output is at `target`, and the others at `inputs`. -/
def remade : List Operand → (target : Place) → (inputs : List Place) → List (Operand × Place)
  | [], _, _ => []
  | operand :: others, target, inputs =>
    if operand.role.isOutput then (operand, target) :: remade others target inputs
    else (operand, inputs.headD .nowhere) :: remade others target inputs.tail

end Spec
