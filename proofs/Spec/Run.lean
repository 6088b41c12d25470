import Spec.Syntax
/-! What the source function and the allocated one have in common: all that we do not know of the
opcodes and the collector, and the way from one instruction to the next. -/
namespace Spec

/-- Bytes, from the least significant on. One that is `none` may be anything. -/
abbrev Row := Nat → Option UInt8

def Row.take (row : Row) (size : Nat) : Row := fun i => if i < size then row i else none

/-- `found` has the bytes of `wanted`, wherever those are defined. -/
def Row.Covers (found wanted : Row) : Prop := ∀ i byte, wanted i = some byte → found i = some byte

/-- What is the same throughout a run. -/
structure Meaning (m : Machine) where
  /-- The bytes of a constant, or of a value that nothing has assigned. -/
  constant : (value : Nat) → Nat → UInt8
  /-- An output of a `pure` instruction, given the bytes of each input. -/
  pure : (inst : Nat) → (inputs : Nat → Row) → (output : Nat) → Row
  /-- The byte that extends a narrow value, given its top byte: a sign, say, or a NaN box. -/
  extension : (regClass : Nat) → UInt8 → UInt8
  pure_covers : ∀ inst found wanted output, (∀ k, Row.Covers (found k) (wanted k)) →
    Row.Covers (pure inst found output) (pure inst wanted output)
  extension_twice : ∀ c top, extension c (extension c top) = extension c top
  extension_zero : ∀ c, (m.regClass c).hasZero → extension c 0 = 0

/-- The bytes of the constant `value`. -/
def Meaning.constantRow {m} (meaning : Meaning m) (f : Function) (value : Nat) : Row :=
  match (f.definer value).map f.inst with
  | some inst => Row.take (size := (f.ty value).size) fun i =>
    if !inst.isConstant then none else if inst.isZero then some 0 else meaning.constant value i
  | none => fun _ => none

/-- What one execution of an instruction does, as far as its opcode or the collector decides. -/
structure Choice where
  result : (value : Nat) → Nat → UInt8
  /-- Which edge a terminator takes, modulo their number. -/
  branch : Nat
  /-- At a safepoint, the new bytes of each pointer. -/
  relocation : Ty → List UInt8 → Nat → UInt8
  /-- The instruction that a call makes return again, as `longjmp` does. -/
  jump : Option Nat

def Choice.relocate (choice : Choice) (ty : Ty) (pointer : Row) : Row :=
  Row.take (size := ty.size) fun i =>
    ((List.range ty.size).mapM pointer).map (choice.relocation ty · i)

structure Position where
  block : Nat
  inst : Nat
  deriving DecidableEq

/-- What instructions and edges do to a `State`. -/
structure Semantics (State : Type) where
  /-- An instruction up to the point where a callee would return: the collector has run. -/
  start : Position → Choice → State → State
  /-- The rest of it, on its first return or on a later one. -/
  finish : Position → Choice → (isAgain : Bool) → State → State
  /-- What `start` does to a state that is remembered from a first return. -/
  age : Position → Choice → State → State
  /-- The state at a second return. -/
  resume : (remembered present : State) → State
  cross : Edge → State → State
  leave : Position → State → State

structure Run (State : Type) where
  /-- The next instruction, until the function is left. -/
  position : Option Position
  state : State
  /-- The instructions that may return again, the latest first. -/
  pending : List (Position × State)

variable {State : Type} (f : Function) (semantics : Semantics State)

/-- Goes on from an instruction that has finished. -/
def Semantics.advance (here : Position) (choice : Choice) (state : State)
    (pending : List (Position × State)) : Run State :=
  let block := f.block here.block
  if here.inst + 1 < block.stop then ⟨some ⟨here.block, here.inst + 1⟩, state, pending⟩
  else match block.edges[choice.branch % block.edges.length]? with
    | some edge =>
      ⟨some ⟨edge.target, (f.block edge.target).first⟩, semantics.cross edge state, pending⟩
    | none => ⟨none, semantics.leave here state, pending⟩

/-- Runs one instruction. Only the latest run of an instruction can return again, and when it does,
the runs that came after it no longer can. -/
def Semantics.step (run : Run State) (choice : Choice) : Run State :=
  match run.position with
  | none => run
  | some here =>
    let state := semantics.start here choice run.state
    let pending := (run.pending.filter (·.1.inst ≠ here.inst)).map fun (there, remembered) =>
      (there, semantics.age here choice remembered)
    let jump := if (f.inst here.inst).isCall then choice.jump else none
    match pending.dropWhile (some ·.1.inst ≠ jump) with
    | (there, remembered) :: earlier =>
      let state := semantics.finish there choice true (semantics.resume remembered state)
      semantics.advance f there choice state ((there, remembered) :: earlier)
    | [] =>
      let pending := if (f.inst here.inst).returnsTwice then (here, state) :: pending else pending
      semantics.advance f here choice (semantics.finish here choice false state) pending

/-- Starts at the block `entry`, and runs one instruction for each choice. -/
def Semantics.run (entry : Nat) (state : State) (choices : List Choice) : Run State :=
  choices.foldl (semantics.step f) ⟨some ⟨entry, (f.block entry).first⟩, state, []⟩

end Spec
