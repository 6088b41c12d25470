import Spec.Correct
import Test.Decide
/-! Runs a function beside its allocation, and finds an event that contradicts `Behaves`. -/
namespace Spec
variable (m : Machine) (f : Function) (a : Allocation)

/-- The values that something is a copy of. -/
def Function.copied : List Nat :=
  (List.range f.instCount).flatMap fun number => (f.inst number).operands.filterMap fun operand =>
    match operand.policy with | .same value => some value | _ => none

theorem Function.IsCopy.mem {f : Function} {value origin} (isCopy : f.IsCopy value origin) :
    origin ∈ value :: f.copied := by
  induction isCopy with
  | itself => exact .head _
  | copy inside member same _ ih =>
    refine .tail _ ((List.mem_cons.1 ih).elim ?_ id)
    rintro rfl
    exact List.mem_flatMap.2 ⟨_, List.mem_range.2 inside, List.mem_filterMap.2 ⟨_, member, by rw [same]⟩⟩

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
  | .label value found =>
    (value :: f.copied).any fun origin => found.agrees (source.early origin) (f.ty value).size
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
  | .operand .., covers | .root .., covers => exact Row.Covers.agrees covers
  | .label .., ⟨origin, isCopy, covers⟩ => exact List.any_eq_true.2 ⟨origin, isCopy.mem, covers.agrees⟩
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
