import Proof.Model.Read
import Proof.Model.Settle
import Proof.Run.Owed
/-! The slow path of a safepoint that lists its live registers. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Address Store)
open Spec.Allocated (State slowPath)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {why : Why} {number : Nat}

/-- Each `Spare` step can leave its cell empty, or else equal to its ghost. -/
private theorem spares {steps : List Step} (σ : Contents Payload)
    (shape : ∀ step ∈ steps,
      step.kind = .Spare ∧ step.cell < c.cells.memory.end ∧ c.cells.memory.end ≤ step.source) :
    c.w.Leads steps σ fun σ' =>
      (∀ cell, σ' cell = σ cell ∨ cell < c.cells.memory.end ∧ σ' cell = none) ∧
      ∀ step ∈ steps, σ' step.cell = none ∨ σ' step.cell = σ step.source := by
  induction steps generalizing σ with
  | nil => exact .nil ⟨fun _ => .inl rfl, nofun⟩
  | cons step rest others =>
    obtain ⟨kind, traced, cell, source⟩ := step
    obtain ⟨⟨rfl, own, _⟩, later⟩ := List.forall_mem_cons.1 shape
    refine .append (first := [_]) (P := fun middle => middle = σ ∧ σ cell = σ source ∨
      middle = σ.set cell none) (fun _ safe => ?_) fun middle is => (others middle later).mono ?_
    · by_cases same : σ cell = σ source
      · exact ⟨_, safe.1, .inl ⟨rfl, same⟩⟩
      · exact ⟨_, safe.2 same, .inr rfl⟩
    have kept other : middle other = σ other ∨ other = cell ∧ middle other = none := by
      rcases is with ⟨rfl, _⟩ | rfl <;> grind [Contents.set]
    have first : middle cell = none ∨ middle cell = σ source := by
      rcases is with ⟨rfl, _⟩ | rfl <;> grind [Contents.set]
    clear others is shape
    refine fun σ' ⟨frame, each⟩ => ⟨fun other => ?_, List.forall_mem_cons.2 ⟨?_, fun step member =>
      ?_⟩⟩
    · have := frame other; have := kept other; grind
    · have := frame cell; grind
    · have := each step member; have := later step member; have := kept step.source; grind

/-- The steps that spare an owed unit pair each of its cells with the caller's. -/
private theorem mem_owedSteps (fits : c.Fits model) {unit : Nat} {step : Step} {traced : Bool}
    (small : unit < 256) (owed : c.base.owed.has unit = true) (tracked : c.cells.tracked.has unit =
      true) :
    step ∈ owedSteps model .Spare traced unit ↔ ∃ cell byte,
      Touches c.g c.bytes cell (.reg unit byte) ∧ step = ⟨.Spare, traced, cell,
        c.base.callers + cell⟩ := by
  have maps := c.layout.unit unit small tracked
  have touched i (inside : i < c.cells.units[unit]!.len) :
      ∃ byte, Touches c.g c.bytes (c.cells.units[unit]!.first + i) (.reg unit byte) := by
    obtain ⟨_, member, touches⟩ := maps.touches inside
    obtain ⟨byte, _, rfl⟩ := mem_unitBytes.1 member
    exact ⟨byte, touches⟩
  have is : owedSteps model .Spare traced unit = (List.range c.cells.units[unit]!.len).map fun i =>
      ⟨.Spare, traced, c.cells.units[unit]!.first + i,
        c.base.callers + (c.cells.units[unit]!.first + i)⟩ := by
    simp only [owedSteps, reduceCtorEq, if_false, List.nil_append, fits.cells, fits.callers]
    refine List.map_congr_left fun i member => ?_
    have ⟨_, touches⟩ := touched i (List.mem_range.1 member)
    have := (c.layout.registers_first _ _ touches).2 ⟨_, _, rfl⟩
    have := c.ghosts.callers.2.2 (meets_iff.2 ⟨unit, small, owed, tracked⟩)
    have := c.ghosts.declared
    have := c.ghosts.snapshots
    unfold cells at *
    rw [get_consecutive (by omega), get_consecutive (by dsimp only; omega), Nat.add_assoc]
  simp only [is, List.mem_map, List.mem_range]
  refine ⟨fun ⟨i, inside, same⟩ => (touched i inside).elim fun _ touches =>
    ⟨_, _, touches, same.symm⟩, ?_⟩
  rintro ⟨cell, byte, touches, rfl⟩
  obtain ⟨i, inside, rfl⟩ := c.layout.complete maps
    (mem_unitBytes.2 ⟨byte, (c.layout.tracked _ _ touches.mem).2.2, rfl⟩) touches
  exact ⟨i, inside, rfl⟩

/-- A cell that has the caller's bytes, and says anything, shows that the machine has them too. -/
private theorem has_callers {store : Store} {cell : Nat} {address : Address}
    (covers : (c.view (c.rowOf store) cell).Covers (c.bytesOf (c.callers cell)))
    (known : c.bytesOf (c.callers cell) ≠ blank) (touches : Touches c.g c.bytes cell address) :
    store address = some (c.caller address) := by
  have lane : cell % c.g.lanes = 0 := Decidable.byContradiction fun other => known (if_neg other)
  have ⟨j, small, is⟩ := touches
  simpa [callers, bytesOf, lane, view, Grain.view, small, rowOf, is] using covers j
    (c.caller address)

/-- The machine may lose the bytes that have no cells, and those of the owed units among `units`, so
long as it keeps the caller's bytes in an owed unit. -/
private theorem At.spare (at' : c.At t model state Φ) {units : Mask} {isLost : Address → Bool}
    (lost : ∀ address, isLost address = true → ∃ unit byte, address = .reg unit byte ∧ (unit < 256 →
      (c.cells.tracked.has unit = true → units.has unit = true ∧ c.base.owed.has unit = true) ∧
      (c.base.owed.has unit = true → state.store address ≠ some (c.caller address)))) :
    wp (model.for_owed .Spare units why) (c.At t · (state.change (·.destroy isLost)) Φ) := by
  refine for_owed_emits.mono fun _ emits => at'.does ⟨_, emits, fun σ now => ?_⟩
  have order := c.callers_le
  simp only [at'.fits.owed, at'.fits.cells]
  refine (spares σ fun step member => ?_).mono fun σ' ⟨frame, spared⟩ => ?_
  · obtain ⟨unit, listed, inside⟩ := List.mem_flatMap.1 member
    simp only [mem_regs, has_and, Bool.and_eq_true] at listed
    obtain ⟨cell, _, touches, rfl⟩ := (mem_owedSteps at'.fits listed.1 listed.2.1.2 listed.2.2).1
      inside
    exact ⟨rfl, c.layout.touches_lt touches, by dsimp only; omega⟩
  have ghost cell (is : c.cells.memory.end ≤ cell) : σ' cell = σ cell :=
    (frame cell).resolve_right (by omega)
  refine ⟨⟨fun cell inside => ?_, fun cell expired => ?_, fun unit small owed untracked byte => ?_⟩,
    now.remembers.congr fun cell is _ => ghost cell is, now.logs,
    (funext fun _ => ghost _ (by omega) : c.staged σ' = c.staged σ) ▸ now.also⟩
  · by_cases known : c.bytesOf (σ' cell) = blank
    · exact known ▸ covers_blank _
    have some : σ' cell ≠ none := fun none => known (by rw [none]; rfl)
    have covers := (frame cell).resolve_right (some ·.2) ▸ now.stored.covers cell inside
    refine covers_trans (view_refines fun address _ touches has => (if_neg fun is => ?_).trans has)
      covers
    obtain ⟨unit, byte, rfl, why⟩ := lost _ is
    have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
    have ⟨listed, owed⟩ := (why small).1 tracked
    have same := (spared _ (List.mem_flatMap.2 ⟨unit, by simp [small, listed, owed, tracked],
      (mem_owedSteps at'.fits small owed tracked).2 ⟨cell, byte, touches, rfl⟩⟩)).resolve_left some
    dsimp only at same
    rw [same, now.remembers.callers _ _ _ touches owed] at covers known
    exact (why small).2 owed (has_callers covers known touches)
  · rcases frame cell with same | ⟨_, none⟩
    · rw [same, now.stored.expired cell expired]
    · rw [none]; rfl
  · have has := now.stored.untracked unit small owed untracked byte
    refine (if_neg fun is => ?_).trans has
    obtain ⟨_, _, ⟨⟩, why⟩ := lost _ is
    exact (why small).2 owed has

/-- The registers that a slow path keeps. -/
private def keptRegisters (c : Setting) (number : Nat) : List Nat :=
  c.a.live number ++ (c.a.operands c.f number).filterMap fun
    | ({ role := .earlyOutput, .. }, .reg reg) => some reg
    | _ => none

theorem At.slow_path (at' : c.At t model state Φ) :
    wp (model.slow_path c.input c.input.insts[number]! why)
      (c.At t · (state.change (slowPath c.f c.a c.caller c.m number)) Φ) := by
  wp_simp [Model.slow_path]
  intro _
  wp_call units_spec c.facts.machine _ with live are
  let Kept (kept : Mask) :=
    ∀ unit < 256, kept.has unit = true → c.m.hasUnit (keptRegisters c number) unit = true
  refine wp_forEach (fun _ => Kept) (fun unit small has => ?_) (fun k kept low high _ sofar => ?_)
    fun kept _ _ keeps => ?_
  · rw [Spec.Machine.hasUnit, keptRegisters, List.any_append]
    exact Bool.or_eq_true_iff.2 (.inl ((are unit small).symm.trans has))
  · wp_simp [Model.slow_path.loop1]
    refine ⟨fun early isReg inside unit small has => ?_, fun _ => sofar⟩
    rw [has_or, Bool.or_eq_true, c.facts.machine.has_unit inside small] at has
    refine has.elim (sofar unit small) fun member => List.any_eq_true.2
      ⟨_, List.mem_append_right _ (List.mem_filterMap.2 ?_), decide_eq_true member⟩
    refine ⟨_, operands_eq number ▸ List.mem_map_of_mem (mem_items.2 ⟨k, ⟨low, high⟩, rfl⟩), ?_⟩
    simp only [placed, operand, early, place_reg isReg]; rfl
  rw [at'.fits.cells]
  let plain unit := unit < 256 && ((c.cells.tracked.minus kept).minus c.base.owed).has unit
  let isLost (unit : Nat) (address : Address) := !c.m.hasUnit (keptRegisters c number) unit &&
    !(c.m.hasUnit c.m.saved unit && state.store address = c.caller address)
  wp_call at'.spare (isLost := fun
    | .reg unit byte => isLost unit (.reg unit byte) && !plain unit
    | _ => false) (by
      rintro (⟨unit, byte⟩ | _) is
      · refine ⟨unit, byte, rfl, fun small => ?_⟩
        have := keeps unit small
        have saved (owed : c.base.owed.has unit = true) : c.m.hasUnit c.m.saved unit = true :=
          ((c.ghosts.owed unit small).1 owed).elim fun _ all => all.2.1
        simp only [isLost, plain, has_minus] at is ⊢
        grind
      · cases is) with middle at'
  rw [at'.fits.owed]
  wp_call at'.destroy_units (isLost := plain) fun _ _ is => (Bool.and_eq_true_iff.1 is).2 with _ at'
  refine at'.restate (fun address byte has => ?_) fun _ _ => id
  cases address with
  | memory => exact has
  | reg unit i =>
    show (if isLost unit (.reg unit i) then none else state.store (.reg unit i)) = some byte
    simp only [State.change, Store.destroyUnits, Store.destroy] at has
    cases lost : isLost unit (.reg unit i) <;> cases other : plain unit <;>
      simp [lost, other] at has ⊢ <;> exact has

end Proof.Setting
