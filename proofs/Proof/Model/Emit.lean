import Proof.Cells
import Proof.Model.Layout
import Kernel.Model
/-! Which steps the model's smallest functions emit, and where a list of steps can lead. -/
namespace Proof
open Kernel

/-- `new` is `model` with the ops `emitted`. -/
structure Emits (model new : Model) (emitted : List Step) : Prop where
  same : ∃ ops first_writes last_writes,
    new = { model with program := { model.program with ops, first_writes }, last_writes }
  steps : steps new.program = steps model.program ++ emitted

/-- `new` is `model` after some moves or a part of an instruction. -/
structure Extends (model new : Model) : Prop where
  same : ∃ ops first_writes last_writes collections holds_scratch outgoing, new = { model with
    program := { model.program with ops, first_writes }
    last_writes, collections, holds_scratch, outgoing }
  steps : steps model.program <+: steps new.program

/-- The steps that `new` has beyond those of `model`. -/
def emitted (model new : Model) : List Step := (steps new.program).drop model.program.ops.size

variable {model middle new : Model} {first second : List Step}

theorem length_steps (program : Program) : (steps program).length = program.ops.size := by
  simp [steps]

theorem emitted_of (is : steps new.program = steps model.program ++ first) :
    emitted model new = first := by
  rw [emitted, is, ← length_steps, List.drop_left]

theorem Extends.refl : Extends model model := ⟨⟨_, _, _, _, _, _, rfl⟩, List.prefix_refl _⟩

theorem Extends.trans (one : Extends model middle) (two : Extends middle new) :
    Extends model new := by
  refine ⟨?_, one.steps.trans two.steps⟩
  obtain ⟨_, _, _, _, _, _, rfl⟩ := one.same
  obtain ⟨_, _, _, _, _, _, rfl⟩ := two.same
  exact ⟨_, _, _, _, _, _, rfl⟩

theorem Extends.steps_eq (extends' : Extends model new) :
    Proof.steps new.program = Proof.steps model.program ++ emitted model new := by
  obtain ⟨_, is⟩ := extends'.steps
  rw [emitted_of is.symm, is]

theorem Emits.refl : Emits model model [] := ⟨⟨_, _, _, rfl⟩, (List.append_nil _).symm⟩

theorem Emits.trans (one : Emits model middle first) (two : Emits middle new second) :
    Emits model new (first ++ second) := by
  refine ⟨?_, by rw [two.steps, one.steps, List.append_assoc]⟩
  obtain ⟨_, _, _, rfl⟩ := one.same
  obtain ⟨_, _, _, rfl⟩ := two.same
  exact ⟨_, _, _, rfl⟩

theorem Emits.extends (emits : Emits model new first) : Extends model new := by
  refine ⟨?_, _, emits.steps.symm⟩
  obtain ⟨_, _, _, rfl⟩ := emits.same
  exact ⟨_, _, _, _, _, _, rfl⟩

theorem Emits.cells (emits : Emits model new first) : new.cells = model.cells := by
  obtain ⟨_, _, _, rfl⟩ := emits.same
  rfl

variable {kind : Kind} {why : Why} {cell source len : Nat} {extent other : Extent}

theorem emit_emits :
    wp (model.emit kind cell source why) (Emits model · [⟨kind, why.traced, cell, source⟩]) := by
  wp_simp [Model.emit]
  refine wp_join (Emits model · []) ?_ fun middle emits => emits.trans (first := [])
    ⟨⟨_, _, _, rfl⟩, by simp [steps, Step.of]⟩
  wp_simp
  refine ⟨fun _ _ _ => ⟨fun _ _ => ⟨⟨_, _, _, rfl⟩, (List.append_nil _).symm⟩,
    fun _ inside => ⟨⟨_, _, _, rfl⟩, ?_⟩⟩, fun _ => .refl⟩
  generalize model.last_writes[cell]! = last at *
  simp only [steps, List.append_nil, Array.set!, Array.toList_setIfInBounds, List.map_set]
  refine .trans (congrArg _ ?_) (List.set_getElem_self (by simpa using inside))
  simp [Step.of, inside]

/-- A loop that emits one step in each round. -/
theorem loop_emits {body : Nat → Model → Option Model} (step : Nat → Step)
    (each : ∀ index < len, ∀ middle first, Emits model middle first →
      wp (body index middle) (Emits middle · [step index])) :
    wp (Rust.forRange 0 len body model) (Emits model · ((List.range len).map step)) := by
  refine wp_forBelow (fun next new => Emits model new ((List.range next).map step)) .refl
    (fun index _ inside emits => (each index inside _ _ emits).mono fun _ more => ?_) fun _ => id
  rw [List.range_succ, List.map_append]
  exact emits.trans more

theorem fill_emits : wp (model.fill kind extent why) (Emits model ·
    ((List.range extent.len).map fun i => ⟨kind, why.traced, model.cells.get extent i, 0⟩)) := by
  refine loop_emits _ fun _ _ _ _ emits => ?_
  wp_simp [Model.fill.loop1, emits.cells]
  wp_call cell_spec with _ rfl
  exact emit_emits

theorem pair_emits : wp (model.pair kind extent other len why) (Emits model · ((List.range len).map
    fun i => ⟨kind, why.traced, model.cells.get extent i, model.cells.get other i⟩)) := by
  refine loop_emits _ fun _ _ _ _ emits => ?_
  wp_simp [Model.pair.loop1, emits.cells]
  wp_call cell_spec with _ rfl
  wp_call cell_spec with _ rfl
  exact emit_emits

theorem zero_emits : wp (model.zero extent why) (Emits model · ((List.range extent.len).map fun i =>
    ⟨.Copy, why.traced, model.cells.get extent i,
        model.cells.zero.first + i % model.cells.lanes⟩)) := by
  refine loop_emits _ fun _ _ _ _ emits => ?_
  wp_simp [Model.zero.loop1, Extent.at, emits.cells]
  intro _ _
  wp_call cell_spec with _ rfl
  exact emit_emits

theorem staging_emits {staged : Nat} : wp (model.staging staged len) fun result =>
    Emits model result.1 [] ∧ result.2 = ⟨model.cells.count + staged, len⟩ ∧
      model.cells.count + staged + len < LISTED := by
  wp_simp [Model.staging, Extent.at, row]
  refine fun _ _ small => wp_forRange (fun _ new => Emits model new []) .refl
    (fun _ _ _ _ emits => ?_) fun _ emits => ⟨emits, small⟩
  wp_simp [Model.staging.loop1]
  exact emits.trans (first := []) ⟨⟨_, _, _, rfl⟩, (List.append_nil _).symm⟩

namespace CellMachine
variable {α : Type} (w : CellMachine α)

/-- If `steps` are safe from `σ`, some choice of the opcodes and the collector takes them to `P`. -/
def Leads (steps : List Step) (σ : Contents α) (P : Contents α → Prop) : Prop :=
  ∀ Q, w.Safe steps σ Q → ∃ σ', Q σ' ∧ P σ'

variable {w} {σ : Contents α} {P R : Contents α → Prop} {traced : Bool}

theorem Leads.nil (holds : P σ) : w.Leads [] σ P := fun _ safe => ⟨σ, safe, holds⟩

theorem Leads.mono (leads : w.Leads first σ P) (imp : ∀ σ', P σ' → R σ') : w.Leads first σ R :=
  fun Q safe => (leads Q safe).imp fun _ => .imp_right (imp _)

theorem Leads.append (one : w.Leads first σ P) (two : ∀ σ', P σ' → w.Leads second σ' R) :
    w.Leads (first ++ second) σ R := fun Q safe =>
  have ⟨_, safe, holds⟩ := one _ (safe_append.1 safe)
  two _ holds Q safe

theorem Leads.range {step : Nat → Step} (invariant : Nat → Contents α → Prop)
    (first : invariant 0 σ)
    (each : ∀ i < len, ∀ σ, invariant i σ → w.Leads [step i] σ (invariant (i + 1))) :
    w.Leads ((List.range len).map step) σ (invariant len) := by
  induction len with
  | zero => exact .nil first
  | succ len earlier =>
    rw [List.range_succ, List.map_append]
    exact (earlier fun i _ => each i (by omega)).append (each len (by omega))

theorem Leads.destroy (held : Option α) (holds : P (σ.set cell held)) :
    w.Leads [⟨.Destroy, traced, cell, source⟩] σ P := fun _ safe => ⟨_, safe held, holds⟩

theorem Leads.fresh (held : Option α) (plain : traced = false → w.Plain held)
    (holds : P (σ.set cell held)) : w.Leads [⟨.Fresh, traced, cell, source⟩] σ P :=
  fun _ safe => ⟨_, safe held plain, holds⟩

theorem Leads.copy (holds : P (σ.set cell (σ source)))
    (forgets : source < w.storageEnd → w.storageEnd ≤ cell → P (σ.set cell none)) :
    w.Leads [⟨.Copy, traced, cell, source⟩] σ P := fun _ safe =>
  Or.elim safe (⟨_, ·, holds⟩) fun ⟨low, high, safe⟩ => ⟨_, safe, forgets low high⟩

/-- Reads change nothing, and each finds its value. -/
theorem Leads.reads (reads : ∀ step ∈ first, step.kind = .Read ∧ w.storageEnd ≤ step.cell)
    (holds : (∀ step ∈ first, Has (σ step.source) (σ step.cell)) → P σ) : w.Leads first σ P := by
  induction first with
  | nil => exact .nil (holds nofun)
  | cons step rest others =>
    simp only [List.forall_mem_cons] at reads holds
    obtain ⟨kind, traced, cell, source⟩ := step
    obtain ⟨⟨rfl, ghost⟩, reads⟩ := reads
    exact fun Q safe => others reads (fun found => holds ⟨safe.1 ghost, found⟩) Q safe.2

end CellMachine
end Proof
