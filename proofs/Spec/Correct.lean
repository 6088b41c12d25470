import Spec.Source
import Spec.Allocated
/-! What it is for an allocation to behave as its function does. -/
namespace Spec

variable (m : Machine) (f : Function) (a : Allocation)

/-- The `arg` outputs of the block `entry` make this incoming byte the function's own. -/
def Function.Declares (entry offset : Nat) : Prop :=
  ∃ operand ∈ (f.inst (f.block entry).first).operands, ∃ start,
    operand.policy = .arg start ∧ start ≤ offset ∧ offset < start + operand.slotSize

/-- What must be true of an event, given the source's state at the same instruction. -/
def Allocated.Event.IsRight (entry : Nat) (caller : Address → UInt8) (source : Source.State) :
    Allocated.Event → Prop
  | .operand value isLate found | .root value isLate found =>
    found.Covers ((if isLate then source.late else source.early) value)
  | .label value found => found.Covers (source.early (f.labelled value))
  | .slot .frame offset size _ =>
    offset + size ≤ a.frameSize ∧ ∀ align ∈ a.frameAlign, min size m.slotAlign ≤ align
  | .slot .incoming offset size isWritten => isWritten → ∀ i < size, f.Declares entry (offset + i)
  | .slot .outgoing offset size _ =>
    f.Reaches .out (offset + size) ∧ ∀ reserved ∈ a.outgoingSize, offset + size ≤ reserved
  | .call => ∀ reserved ∈ a.outgoingSize, m.homeSpace ≤ reserved
  | .returned store => ∀ restored ∈ a.saved, ∀ unit, ∀ i < m.unitSize unit,
    m.hasUnit m.saved unit → !m.hasUnit restored unit → store (.reg unit i) = caller (.reg unit i)

/-- The choices stand for all that the opcodes and the collector could do, for any number of steps.
At each step both functions have read the same, so whatever decides the choices decides them alike
for both. -/
def Behaves : Prop :=
  ∀ (meaning : Meaning m) (caller : Address → UInt8) (entry : Nat) (choices : List Choice),
    entry < f.blockCount → (f.block entry).isEntry →
    ∀ event ∈ (Allocated.run f a meaning caller entry choices).state.log,
      event.IsRight m f a entry caller (Source.run f meaning entry choices).state

end Spec
