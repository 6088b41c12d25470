import Proof.Model.Relation
import Proof.Rules.Lookup
/-! `Model.add_cells` lays out the cells of the values and the ghosts, one row after another. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {known : Definitions} {model : Model} {g : Grain}

private theorem add_spec {cells : Cells} {len : Nat} : wp (cells.add len) fun result =>
    result = ({ cells with count := cells.count + len }, ⟨cells.count, len⟩) ∧
      cells.count + len < LISTED := by
  wp_simp [Cells.add, row]
  intro _ small _
  rw [Nat.mod_eq_of_lt (by simp only [LISTED] at small; omega)]
  exact ⟨rfl, by omega⟩

/-- The first `next` of `values` lie in order from `low` up to `high`. -/
private structure ValuesPlaced (input : Input) (g : Grain) (values : Array Extent)
    (low high next : Nat) : Prop where
  size : values.size = input.values.size
  ordered : low ≤ high
  value : ∀ value < next, g.Measures input.values[value]!.ty.size values[value]!.len ∧
    low ≤ values[value]!.first ∧ values[value]!.first + values[value]!.len ≤ high
  apart : ∀ one other, one < other → other < next →
    values[one]!.first + values[one]!.len ≤ values[other]!.first

private theorem add_values_spec (grain : HasGrain model.cells g) :
    wp (model.add_values input) fun new => ∃ values count,
      new = { model with values, cells := { model.cells with count } } ∧
      ValuesPlaced input g values model.cells.count count input.values.size := by
  wp_simp [Model.add_values]
  refine wp_forBelow (fun next new => ∃ values count,
    new = { model with values, cells := { model.cells with count } } ∧
      ValuesPlaced input g values model.cells.count count next)
    ⟨_, _, rfl, by simp, Nat.le_refl _, nofun, nofun⟩ ?_ fun _ => id
  rintro next _ _ ⟨values, count, rfl, size, ordered, value, apart⟩
  wp_simp [Model.add_values.loop1]
  intro _
  wp_call HasGrain.of_size (g := g) { grain with } with len measures
  wp_call add_spec with _ ⟨rfl, _⟩ inside
  refine ⟨_, _,
    rfl, by simpa using size, by dsimp only; omega, fun other _ => ?_, fun one other _ _ => ?_⟩
  · have := value other
    simp only [get_set]
    grind
  · have := apart one other; have := value one
    simp only [get_set]
    grind

/-- The ghosts of the remade values below `next` lie in order from `low` up to `high`. -/
private structure InputsPlaced (known : Definitions) (len : Nat → Nat) (firsts : Array Nat)
    (low high next : Nat) : Prop where
  ordered : low ≤ high
  remade : ∀ value < firsts.size, firsts[value]! ≠ NONE → value < next ∧
    known.values[value]!.is_remade = true ∧ low ≤ firsts[value]! ∧ firsts[value]! + len value ≤ high
  apart : ∀ one other, one < other → other < firsts.size → firsts[one]! ≠ NONE →
    firsts[other]! ≠ NONE → firsts[one]! + len one ≤ firsts[other]!

private theorem inputs_len_spec {start stop : Nat} :
    wp (Rust.forEach input.operands start stop (Model.add_pure_inputs.loop2 model) 0)
      (· = cellsOf input model (·.role == INPUT) start stop) := by
  refine wp_forEach (fun next len => len = cellsOf input model (·.role == INPUT) start next)
    (by simp [cellsOf, items_nil]) ?_ fun _ _ _ => id
  rintro next _ low _ _ rfl
  wp_steps [Model.add_pure_inputs.loop2] <;> simp [cellsOf, items_snoc low, *]

private theorem add_pure_inputs_spec : wp (model.add_pure_inputs input known) fun new =>
    ∃ pure_inputs count, new = { model with pure_inputs, cells := { model.cells with count } } ∧
      InputsPlaced known (fun value => cellsOf input model (·.role == INPUT)
        (definerOperands input known value).start (definerOperands input known value).end)
        pure_inputs model.cells.count count input.values.size := by
  wp_simp [Model.add_pure_inputs]
  generalize lens : (fun value => cellsOf input model _ _ _) = len
  refine wp_forBelow (fun next new => ∃ pure_inputs count,
    new = { model with pure_inputs, cells := { model.cells with count } } ∧
      InputsPlaced known len pure_inputs model.cells.count count next)
    ⟨_, _, rfl, Nat.le_refl _, by simp +contextual, by simp +contextual⟩ ?_ ?_
  · rintro next _ - ⟨firsts, count, rfl, ordered, remade, apart⟩
    wp_simp [Model.add_pure_inputs.loop1]
    refine fun _ => ⟨fun isRemade _ _ => ?_, fun _ => ⟨_, _, rfl, ordered, by grind, apart⟩⟩
    wp_call inputs_len_spec with added is
    obtain rfl : added = len next := lens ▸ is
    clear is lens
    wp_call add_spec with _ ⟨rfl, -⟩ inside
    refine ⟨_, _, rfl, by dsimp only; omega, fun other => ?_, fun one other => ?_⟩
    · have := remade other
      simp only [get_set, size_set]
      grind
    · have := apart one other; have := remade one; have := remade other
      simp only [get_set, size_set]
      grind
  · rintro _ ⟨firsts, count, rfl, ordered, remade, apart⟩
    exact ⟨_, _, rfl, ordered, fun _ a b => (remade _ a b).imp_left (by split <;> omega), apart⟩

private theorem owed_spec (facts : MachineFacts input.machine) :
    wp (if input.prologue.has_saved then (input.units input.machine.saved).bind fun all =>
      (input.units input.prologue.saved).bind fun restored =>
      some (all.minus restored) else some EMPTY) fun owed => ∀ unit < 256,
      owed.has unit = true ↔ ∃ restored ∈ (allocation input).saved,
      (machine input.machine).hasUnit (machine input.machine).saved unit = true ∧
      (machine input.machine).hasUnit restored unit = false := by
  wp_simp
  refine ⟨fun given => ?_, fun absent => by simp [allocation, absent]⟩
  wp_call units_spec facts _ with _ all
  wp_call units_spec facts _ with _ restored unit small
  simp [allocation, given, all unit small, restored unit small, machine]

/-- Each instruction that returns twice has a snapshot of all of memory. -/
def HasSnapshots (known : Definitions) (model : Model) : Prop :=
  model.program.snapshots.end = model.program.snapshots.start +
    known.twice.size * (model.cells.memory.end - model.cells.memory.start)

theorem add_cells_spec {bytes} (facts : MachineFacts input.machine)
    (layout : Layout input model.cells g bytes)
    (count : model.cells.count = model.cells.memory.end + g.lanes) :
    wp (model.add_cells input known) fun new => Layout input new.cells g bytes ∧
      GhostLayout input known new g ∧ HasSnapshots known new ∧ ∃ storage_end snapshots,
      new.program = { model.program with storage_end, snapshots } := by
  refine wp_bind.2 ((owed_spec facts).mono fun owed isOwed => ?_)
  wp_simp
  intro reached
  wp_call units_spec facts _ with scratch isScratch
  wp_call add_values_spec (by exact layout.toHasGrain) with _ ⟨values, first, rfl, placed⟩
  wp_call add_pure_inputs_spec with _ ⟨firsts, second, rfl, inputs⟩
  wp_call add_spec with _ ⟨rfl, -⟩ _
  wp_call add_spec with _ ⟨rfl, -⟩ _ _
  wp_call add_spec with _ ⟨rfl, small⟩
  have := placed.ordered; have := inputs.ordered
  dsimp only at *
  refine ⟨layout.recount _, ?_, rfl, _, _, rfl⟩
  exact {
    storage_end := rfl
    values_size := placed.size
    value := fun value inside => (placed.value value inside).imp_right (by dsimp only; omega)
    values_apart := placed.apart
    remade := fun value ⟨inside, has⟩ =>
      have ⟨exists', marked, low, high⟩ := inputs.remade value inside has
      ⟨exists', marked, high, fun other inside => Nat.le_trans (placed.value other inside).2.2 low⟩
    remade_apart := fun one other below is also => inputs.apart one other below also.1 is.2 also.2
    callers :=
      ⟨by dsimp only; omega, Nat.le_add_right .., fun is => by simp only [is, if_true, Nat.le_refl]⟩
    declared := Nat.le_refl _
    snapshots := ⟨Nat.le_add_right .., rfl, small⟩
    owed := isOwed
    reached := fun unit is isOwed => by
      have := meets_eq_false_iff.1 reached unit
      simp_all only [has_minus]
      grind
    scratch := isScratch
    has_scratch := rfl }

end Proof
