import Proof.Model.Guarantees
import Proof.Rules.Lookup
/-! The cells of values and the ghosts: how an assignment and a collection keep `Remembers`. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Row Choice)
open Spec.Source (Values)

section
variable {input : Input} {model : Model} {test : Operand → Bool} {start stop at' : Nat}

theorem cellsOf_self : cellsOf input model test start start = 0 := by
  rw [cellsOf, items_nil (Nat.le_refl _)]; rfl

theorem cellsOf_succ (low : start ≤ at') :
    cellsOf input model test start (at' + 1) = cellsOf input model test start at' +
      if test input.operands[at']! then model.values[input.operands[at']!.subject]!.len else 0 := by
  simp only [cellsOf, items_snoc low, List.filter_append, List.map_append, List.sum_append,
    List.filter_cons, List.filter_nil]
  split <;> rfl

/-- The cells of an operand come before those of the later ones. -/
theorem cellsOf_le (low : start ≤ at') (high : at' < stop)
    (passes : test input.operands[at']! = true) :
    cellsOf input model test start at' + model.values[input.operands[at']!.subject]!.len ≤
      cellsOf input model test start stop := by
  have next := cellsOf_succ (input := input) (model := model) (test := test) low
  rw [if_pos passes] at next
  rw [← next]
  simp only [cellsOf, items_append (start := start) (middle := at' + 1) (by omega) high,
    List.filter_append, List.map_append, List.sum_append, Nat.le_add_right]

end

namespace Setting
variable {c : Setting} {σ σ' snapshots : Contents Payload} {values : Values} {choice : Choice}
  {first other len value i number : Nat} {it : Spec.Ty} {row : Row} {held : Option Payload}

theorem facts (c : Setting) : Facts c.input c.known := c.accepted.toFacts

/-! ## Constants and remade values -/

/-- `at'` is the output of the instruction `number` that assigns `value`. -/
structure IsOutput (c : Setting) (number at' value : Nat) : Prop where
  inside : number < c.input.insts.size
  within : Within c.input.insts[number]!.operands at'
  is : c.input.operands[at']!.is OUTPUTS = true
  subject : c.input.operands[at']!.subject = value

theorem IsOutput.type_eq {at' : Nat} (output : c.IsOutput number at' value) :
    typeOf c.input c.input.operands[at']! = c.input.values[value]!.ty := by
  rw [← output.subject]
  refine if_neg fun temp => ?_
  have := output.is
  rw [Operand.is, temp] at this
  contradiction

theorem IsOutput.assigns {at' : Nat} (output : c.IsOutput number at' value) :
    Assigns c.input number value :=
      .inl ⟨output.inside, at', output.within, output.is, output.subject⟩

theorem IsOutput.value_lt {at' : Nat} (output : c.IsOutput number at' value) :
    value < c.input.values.size := (c.facts.shape.assigned_has_type output.assigns).1

theorem output_of_definer (found : c.f.definer value = some number) :
    ∃ at', c.IsOutput number at' value := by
  have ⟨output, inside, _⟩ := List.find?_range_eq_some.1 found
  have inside : number < c.input.insts.size := List.mem_range.1 inside
  rcases (c.facts.shape.output_iff inside).1 output with ⟨_, at', within, is, same⟩ | ⟨_, _, _, _⟩
  · exact ⟨at', inside, within, is, same⟩
  · omega

theorem constant_untraced (constant : c.f.IsConstant value) : (c.f.ty value).isTraced = false := by
  obtain ⟨number, found, marked⟩ := constant
  have ⟨at', output⟩ := output_of_definer found
  have ⟨_, shape⟩ := c.facts.shape.of_inst output.inside
  have ⟨_, _, alone, _, _, untraced⟩ := shape.constant marked
  rwa [show c.input.insts[number]!.operands.start = at' by have := output.within; omega,
    output.type_eq] at untraced

theorem remade_definer (remade : IsRemade c.base value) :
    c.f.definer value = some c.known.values[value]!.definer ∧
      ∀ at', Within (definerOperands c.input c.known value) at' →
        PureOperand c.input c.input.operands[at']! := by
  have ⟨exists', marked, _⟩ := c.ghosts.remade value remade
  have ⟨inside, once, pure, _⟩ := (c.facts.knows.values.describes value exists').remade marked
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  exact ⟨c.facts.definer exists' inside once, (shape.pure pure).2.2.2⟩

/-! ## The cells of one value -/

/-- The cell `index` of a value that has the type `ty` and the bytes `row`. -/
def cellOf (c : Setting) (ty : Spec.Ty) (row : Row) (index : Nat) : Option Payload :=
  some (if ty.isTraced then .pointer ty row index else .plain (c.view row index))

theorem plain_some {view : Row} : c.w.Plain (some (.plain view)) := by rintro _ ⟨⟩; trivial

theorem cellOf_plain (untraced : it.isTraced = false) : c.w.Plain (c.cellOf it row i) := by
  simp only [cellOf, untraced, Bool.false_eq_true, if_false, plain_some]

theorem isCell_cellOf : c.IsCell it row i (c.cellOf it row i) := by
  unfold IsCell cellOf
  split
  · rfl
  · exact ⟨plain_some, rfl⟩

theorem IsCell.bytes (is : c.IsCell it row i held) : c.bytesOf held = c.view row i := by
  unfold IsCell at is
  split at is
  · rw [is]; rfl
  · exact is.2

theorem IsCell.plain (is : c.IsCell it row i held) (untraced : it.isTraced = false) :
    c.w.Plain held := by
  simp only [IsCell, untraced, Bool.false_eq_true, if_false] at is
  exact is.1

theorem Holds.congr (holds : c.Holds σ first len it row)
    (same : ∀ i < len, σ' (other + i) = σ (first + i)) : c.Holds σ' other len it row :=
  ⟨holds.short, fun i inside => same i inside ▸ holds.cell i inside⟩

theorem holds_staged :
    c.Holds (c.staged σ) first len it row ↔ c.Holds σ (c.cells.count + first) len it row :=
  ⟨(·.congr fun _ _ => congrArg σ (Nat.add_assoc ..)),
    (·.congr fun _ _ => congrArg σ (Nat.add_assoc ..).symm)⟩

theorem value_ghosts (inside : value < c.input.values.size) :
    c.AreGhosts c.base.values[value]! c.input.values[value]!.ty.size := by
  have ⟨measures, _, _⟩ := c.ghosts.value value inside
  have := c.ghosts.callers
  have := c.ghosts.declared
  have := c.ghosts.snapshots
  exact ⟨measures, by unfold cells; omega, by omega⟩

theorem callers_le (c : Setting) : c.cells.memory.end + c.g.lanes ≤ c.base.callers ∧
    c.base.callers ≤ c.cells.count ∧ c.cells.count < LISTED := by
  have := c.ghosts.callers
  have := c.ghosts.declared
  have := c.ghosts.snapshots
  unfold cells
  omega

theorem value_bounds (inside : value < c.input.values.size) :
    c.cells.memory.end + c.g.lanes ≤ c.base.values[value]!.first ∧
      c.base.values[value]!.first + c.base.values[value]!.len ≤ c.base.callers :=
  (c.ghosts.value value inside).2

/-- The cell after the ghosts of the inputs of the remade `value`. -/
abbrev inputsEnd (c : Setting) (value : Nat) : Nat :=
  inputGhost c.input c.known c.base value (definerOperands c.input c.known value).end

theorem inputs_bounds (remade : IsRemade c.base value) :
    c.cells.memory.end + c.g.lanes ≤ c.base.pure_inputs[value]! ∧
      c.inputsEnd value ≤ c.base.callers := by
  have ⟨exists', _, high, low⟩ := c.ghosts.remade value remade
  have := low value exists'
  have := value_bounds exists'
  exact ⟨by omega, high⟩

theorem input_bounds {at' : Nat} (within : Within (definerOperands c.input c.known value) at')
    (role : c.input.operands[at']!.role = INPUT) :
    c.base.pure_inputs[value]! ≤ inputGhost c.input c.known c.base value at' ∧
      inputGhost c.input c.known c.base value at' +
        c.base.values[c.input.operands[at']!.subject]!.len ≤ c.inputsEnd value := by
  have := cellsOf_le (model := c.base) (test := (·.role == INPUT)) within.1 within.2
    (beq_iff_eq.2 role)
  unfold inputsEnd inputGhost
  omega

theorem HoldsInputs.congr {old : Values} (holds : c.HoldsInputs σ value old)
    (same : ∀ cell, c.base.pure_inputs[value]! ≤ cell → cell < c.inputsEnd value →
    σ' cell = σ cell) :
    c.HoldsInputs σ' value old := fun at' within role =>
  have := input_bounds within role
  (holds at' within role).congr fun _ _ => same _ (by omega) (by omega)

/-! ## Assignments -/

/-- The remade `value` has the bytes `row`, which follow from the inputs that its ghosts have. -/
def Follows (c : Setting) (σ : Contents Payload) (value : Nat) (row : Row) : Prop :=
  ∃ old, c.HoldsInputs σ value old ∧ (c.meaning.pure c.known.values[value]!.definer
    (Spec.Source.inputs (c.f.inst c.known.values[value]!.definer) old) value).Covers row

/-- `cell` is one of those of `value`, or a ghost of its inputs. -/
def Owns (c : Setting) (value cell : Nat) : Prop :=
  c.base.values[value]!.first ≤ cell ∧
    cell < c.base.values[value]!.first + c.base.values[value]!.len ∨
    IsRemade c.base value ∧ c.base.pure_inputs[value]! ≤ cell ∧ cell < c.inputsEnd value

theorem Owns.bounds {cell : Nat} (owns : c.Owns value cell) (inside : value < c.input.values.size) :
    c.cells.memory.end + c.g.lanes ≤ cell ∧ cell < c.base.callers := by
  rcases owns with _ | ⟨remade, _⟩
  · have := value_bounds inside; omega
  · have := inputs_bounds remade; omega

theorem Owns.unique {cell : Nat} (one : c.Owns value cell) (two : c.Owns other cell)
    (inside : value < c.input.values.size) (also : other < c.input.values.size) :
    value = other := by
  have below {value other} (one : c.Owns value cell) (two : c.Owns other cell)
      (inside : value < c.input.values.size) (also : other < c.input.values.size) :
      ¬value < other := by
    intro less
    rcases one with _ | ⟨first, _⟩ <;> rcases two with _ | ⟨second, _⟩
    · have := c.ghosts.values_apart _ _ less also; omega
    · have := (c.ghosts.remade _ second).2.2.2 _ inside; omega
    · have := (c.ghosts.remade _ first).2.2.2 _ also; omega
    · have : c.inputsEnd value ≤ _ := c.ghosts.remade_apart _ _ less first second; omega
  have := below one two inside also
  have := below two one also inside
  omega

/-- Gives new bytes to the values that are `Assigned`. -/
theorem Remembers.assign {new : Values} (remembers : c.Remembers σ values snapshots)
    (Assigned : Nat → Prop)
    (same : ∀ cell, c.cells.memory.end ≤ cell → cell < c.cells.count →
      (∀ value < c.input.values.size, Assigned value → ¬c.Owns value cell) → σ' cell = σ cell)
    (others : ∀ value, ¬Assigned value → new value = values value)
    (each : ∀ value < c.input.values.size, Assigned value →
      c.Holds σ' c.base.values[value]!.first c.base.values[value]!.len (c.f.ty value) (new value) ∧
      (c.f.IsConstant value → new value = c.meaning.constantRow c.f value) ∧
      (IsRemade c.base value → c.Follows σ' value (new value))) :
    c.Remembers σ' new snapshots := by
  have order := c.callers_le
  have late cell (low : c.base.callers ≤ cell) (high : cell < c.cells.count) : σ' cell = σ cell :=
    same cell (by omega) high fun _ inside _ owns => by have := owns.bounds inside; omega
  have spared {value cell} (inside : value < c.input.values.size) (spared : ¬Assigned value)
      (owns : c.Owns value cell) : σ' cell = σ cell :=
    have := owns.bounds inside
    same cell (by omega) (by omega) fun _ also assigned too =>
      spared (too.unique owns also inside ▸ assigned)
  have callers := c.ghosts.callers
  have declared := c.ghosts.declared
  have last := c.ghosts.snapshots
  refine ⟨fun lane _ => ?_, fun value inside => ?_, fun value constant => ?_, fun value remade =>
    ?_, fun cell unit byte touches owed => ?_, fun cell offset touches => ?_, fun cell within => ?_⟩
  · rw [← remembers.zero lane ‹_›]
    exact same _ (by omega) (by omega) fun _ inside _ owns => by have := owns.bounds inside; omega
  · by_cases assigned : Assigned value
    · exact (each value inside assigned).1
    · rw [others _ assigned]
      exact (remembers.value value inside).congr fun _ _ => spared inside assigned (.inl (by omega))
  · by_cases assigned : Assigned value
    · exact (each value (c.facts.is_constant.1 constant).1 assigned).2.1 constant
    · rw [others _ assigned, remembers.constant value constant]
  · have inside := (c.ghosts.remade value remade).1
    by_cases assigned : Assigned value
    · exact (each value inside assigned).2.2 remade
    · rw [others _ assigned]
      exact (remembers.remade value remade).imp fun _ => .imp_left
        (·.congr fun _ low high => spared inside assigned (.inr ⟨remade, low, high⟩))
  · have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
    have := callers.2.2 (meets_iff.2 ⟨unit, small, owed, tracked⟩)
    have := (c.layout.registers_first _ _ touches).2 ⟨_, _, rfl⟩
    rw [late _ (by omega) (by unfold cells; omega), remembers.callers _ _ _ touches owed]
  · have := c.layout.touches_lt touches
    have := mt (c.layout.registers_first _ _ touches).1 nofun
    rw [late _ (by omega) (by unfold cells; omega)]
    exact remembers.declared _ _ touches
  · rw [late _ (by omega) (by unfold cells; omega), remembers.snapshots _ within]

theorem Remembers.congr (remembers : c.Remembers σ values snapshots)
    (same : ∀ cell, c.cells.memory.end ≤ cell → cell < c.cells.count → σ' cell = σ cell) :
    c.Remembers σ' values snapshots :=
  remembers.assign (fun _ => False) (fun cell low high _ => same cell low high)
    (fun _ _ => rfl) nofun

theorem Stored.congr {holdsScratch outgoing store} (stored : c.Stored holdsScratch outgoing σ store)
    (same : ∀ cell < c.cells.memory.end, σ' cell = σ cell) :
    c.Stored holdsScratch outgoing σ' store := by
  refine ⟨fun cell inside => same cell inside ▸ stored.covers cell inside, fun cell expired => ?_,
    stored.untracked⟩
  rw [same, stored.expired cell expired]
  rcases expired with ⟨_, _, _, touches, _⟩ | ⟨⟨_, touches⟩, _⟩ <;>
    exact c.layout.touches_lt touches

/-! ## Collections -/

theorem relocate_relocates (c : Setting) (choice : Choice) : c.w.Relocates (relocate choice) := by
  rintro (_ | _ | _) plain
  · rfl
  · rfl
  · exact (plain _ rfl).elim

theorem Holds.relocate (holds : c.Holds σ first len it row)
    (moved : ∀ i < len, σ' (first + i) = relocate choice (σ (first + i))) :
    c.Holds σ' first len it (if it.isTraced then choice.relocate it row else row) := by
  split
  · refine ⟨fun _ => take_beyond _, fun i inside => ?_⟩
    have is := holds.cell i inside
    simp only [IsCell, ‹it.isTraced = true›, if_true] at is ⊢
    rw [moved i inside, is]; rfl
  · exact holds.congr fun i inside => (moved i inside).trans <|
      c.relocate_relocates _ _ ((holds.cell i inside).plain (Bool.eq_false_iff.2 ‹_›))

/-- The values after the collector of `choice` has run. -/
def collected (c : Setting) (choice : Choice) (values : Values) : Values := fun value =>
  if (c.f.ty value).isTraced then choice.relocate (c.f.ty value) (values value) else values value

theorem collect_eq (here : Spec.Position) : Spec.Source.collect c.f here choice values =
    if (c.f.inst here.inst).isSafepoint then c.collected choice values else values := by
  unfold Spec.Source.collect
  cases (c.f.inst here.inst).isSafepoint <;> rfl

theorem Remembers.collect (remembers : c.Remembers σ values snapshots) (choice : Choice) :
    c.Remembers (c.w.collect (relocate choice) σ) (c.collected choice values)
      fun cell => relocate choice (snapshots cell) := by
  have moved {cell} (ghost : c.cells.memory.end ≤ cell) :
    c.w.collect (relocate choice) σ cell = relocate choice (σ cell) := if_neg (Nat.not_lt.2 ghost)
  have untraced {value} (is : (c.f.ty value).isTraced = false) :
    c.collected choice values value = values value := if_neg (by rw [is]; nofun)
  have order := c.callers_le
  have callers := c.ghosts.callers
  have declared := c.ghosts.declared
  refine ⟨fun lane inside => ?_, fun value inside => ?_, fun value constant => ?_,
    fun value remade => ?_,
    fun cell unit byte touches owed => ?_, fun cell offset touches => ?_, fun cell within => ?_⟩
  · rw [moved (by omega), remembers.zero lane inside]; rfl
  · have := value_bounds inside
    exact (remembers.value value inside).relocate fun _ _ => moved (by omega)
  · rw [untraced (constant_untraced constant), remembers.constant _ constant]
  · have ⟨old, inputs, covers⟩ := remembers.remade value remade
    have ⟨definer, pure⟩ := remade_definer remade
    have ⟨_, output⟩ := output_of_definer definer
    have plain := (pure _ output.within).untraced
    rw [output.type_eq] at plain
    refine ⟨old, fun at' within role => ?_, by rwa [untraced plain]⟩
    have plain := (pure _ within).untraced
    rw [typeOf, if_neg (by rw [role]; decide)] at plain
    have := inputs_bounds remade
    have := input_bounds within role
    exact (inputs at' within role).congr fun i inside => (moved (by omega)).trans <|
      c.relocate_relocates _ _ (((inputs at' within role).cell i inside).plain plain)
  · rw [moved (by omega), remembers.callers _ _ _ touches owed]; rfl
  · rw [moved (by omega)]
    exact fun some => remembers.declared _ _ touches fun is => some (by rw [is]; rfl)
  · rw [moved (by omega), remembers.snapshots _ within]

end Setting
end Proof
