import Spec.Correct
import Test.Decide
/-! Runs a function beside its allocation, and finds an event that contradicts `Behaves`. -/
namespace Spec
variable (m : Machine) (f : Function) (a : Allocation)

/-- `Covers`, on the first `size` bytes. -/
def Row.agrees (found wanted : Row) (size : Nat) : Bool :=
  ∀ i < size, ∀ byte ∈ wanted i, found i = some byte

theorem Row.Covers.agrees {found wanted : Row} {size} (covers : found.Covers wanted) :
    found.agrees wanted size :=
  decide_eq_true fun i _ => covers i

instance {entry offset} : Decidable (f.Declares entry offset) := by
  unfold Function.Declares; infer_instance

open Allocated

/-- As much of `IsRight` as can be computed. -/
def Allocated.Event.seemsRight (entry : Nat) (caller : Address → UInt8) (source : Source.State) :
    Event → Bool
  | .operand value isLate found | .root value isLate found =>
    found.agrees ((if isLate then source.late else source.early) value) (f.ty value).size
  | .label value found => found.agrees (source.early (f.labelled value)) (f.ty value).size
  | .slot .frame offset size _ =>
    offset + size ≤ a.frameSize ∧ ∀ align ∈ a.frameAlign, min size m.slotAlign ≤ align
  | .slot .incoming offset size isWritten => isWritten → ∀ i < size, f.Declares entry (offset + i)
  | .slot .outgoing offset size _ =>
    f.Reaches .out (offset + size) ∧ ∀ reserved ∈ a.outgoingSize, offset + size ≤ reserved
  | .call => ∀ reserved ∈ a.outgoingSize, m.homeSpace ≤ reserved
  | .returned store => ∀ restored ∈ a.saved, ∀ unit < m.regCount,
    m.hasUnit m.saved unit → !m.hasUnit restored unit →
    ∀ i < m.unitSize unit, store (.reg unit i) = caller (.reg unit i)

theorem Allocated.Event.IsRight.seemsRight {m f a entry caller source} {event : Event}
    (right : event.IsRight m f a entry caller source) : event.seemsRight m f a entry caller source := by
  match event, right with
  | .operand .., covers | .root .., covers | .label .., covers => exact Row.Covers.agrees covers
  | .slot .frame .., holds | .slot .incoming .., holds | .slot .outgoing .., holds | .call, holds =>
    exact decide_eq_true holds
  | .returned _, holds =>
    exact decide_eq_true fun restored is unit _ saved owed i small =>
      holds restored is unit i small saved owed

/-- The earliest event that is wrong in the last step of a run. -/
def wrongEvent (meaning : Meaning m) (caller : Address → UInt8) (entry : Nat) (choices : List Choice) :
    Option Event :=
  let source := (Source.run f meaning entry choices).state
  (run f a meaning caller entry choices).state.log.reverse.find?
    (!·.seemsRight m f a entry caller source)

theorem refuted {m f a meaning caller entry choices event} (inside : entry < f.blockCount)
    (isEntry : (f.block entry).isEntry) (found : wrongEvent m f a meaning caller entry choices = some event) :
    ¬Behaves m f a := fun behaves => by
  have logged := List.mem_reverse.1 (List.mem_of_find?_eq_some found)
  have := (behaves meaning caller entry choices inside isEntry event logged).seemsRight
  simpa [this] using List.find?_some found

end Spec
