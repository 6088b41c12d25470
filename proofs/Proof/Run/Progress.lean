import Proof.Model.Ghosts
import Proof.Run.Ghosts
import Proof.Run.Keep
import Proof.Run.Watch
/-! What stays true of the model as blocks are lowered, whether or not they ever run. -/
namespace Proof
open Kernel

variable {model middle new : Model} {ops : List Step}

/-- `large` begins with the ops and the edges of `small`. -/
structure Precedes (small large : Program) : Prop where
  steps : steps small <+: steps large
  edges : small.edges.toList <+: large.edges.toList
  passed : small.passed.toList <+: large.passed.toList

namespace Precedes
variable {small large largest : Program}

theorem refl : Precedes small small := ⟨List.prefix_refl _, List.prefix_refl _, List.prefix_refl _⟩

theorem trans (one : Precedes small large) (two : Precedes large largest) :
    Precedes small largest :=
  ⟨one.steps.trans two.steps, one.edges.trans two.edges, one.passed.trans two.passed⟩

theorem ops_le (precedes : Precedes small large) : small.ops.size ≤ large.ops.size := by
  simpa only [length_steps] using precedes.steps.length_le

theorem edges_le (precedes : Precedes small large) : small.edges.size ≤ large.edges.size :=
  precedes.edges.length_le

theorem step {index : Nat} (precedes : Precedes small large) (inside : index < small.ops.size) :
    Step.of large.ops[index]! = .of small.ops[index]! := by
  have := Nat.lt_of_lt_of_le inside precedes.ops_le
  simpa [Proof.steps, inside, this] using (precedes.steps.getElem (length_steps _ ▸ inside)).symm

theorem edge {index : Nat} (precedes : Precedes small large) (inside : index < small.edges.size) :
    large.edges[index]! = small.edges[index]! := by
  have := Nat.lt_of_lt_of_le inside precedes.edges_le
  simpa [inside, this] using (precedes.edges.getElem inside).symm

theorem drop {seen : Nat} (precedes : Precedes model.program new.program)
    (inside : seen ≤ model.program.ops.size) :
    (Proof.steps new.program).drop seen =
      (Proof.steps model.program).drop seen ++ emitted model new := by
  obtain ⟨_, is⟩ := precedes.steps
  rw [emitted_of is.symm, ← is, List.drop_append_of_le_length (length_steps _ ▸ inside)]

theorem emitted (one : Precedes model.program middle.program)
    (two : Precedes middle.program new.program) :
    emitted model new = emitted model middle ++ emitted middle new :=
  two.drop one.ops_le

end Precedes

theorem Extends.precedes (extends' : Extends model new) : Precedes model.program new.program := by
  obtain ⟨⟨_, _, _, _, _, _, rfl⟩, steps⟩ := extends'
  exact ⟨steps, List.prefix_refl _, List.prefix_refl _⟩

theorem Extends.watch (extends' : Extends model new) : new.watch = model.watch := by
  obtain ⟨_, _, _, _, _, _, rfl⟩ := extends'.same
  rfl

theorem drop_steps (program : Program) : (steps program).drop program.ops.size = [] :=
  List.drop_eq_nil_of_le (Nat.le_of_eq (length_steps _))

theorem mem_drop_steps {program : Program} {seen : Nat} {step : Step} :
    step ∈ (steps program).drop seen ↔
      ∃ index, seen ≤ index ∧ index < program.ops.size ∧ .of program.ops[index]! = step := by
  simp only [List.mem_drop_iff_getElem, steps, List.length_map, Array.length_toList,
    List.getElem_map, Array.getElem_toList]
  constructor
  · exact fun ⟨k, _, is⟩ => ⟨seen + k, by omega, by omega, by rwa [getElem!_pos]⟩
  · rintro ⟨_, low, _, is⟩
    obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le low
    exact ⟨k, by omega, by rwa [getElem!_pos] at is⟩

theorem writes_of {op : Op} {cell : Nat} (writes : (Step.of op).Writes cell) :
    op.cell = cell ∧ op.kind ≠ .Collect ∧ op.writes = true := by
  simp_all [Step.Writes, Step.of, Op.writes]

/-- What a run of steps leaves alone may be assumed of wherever it leads. -/
theorem CellMachine.Leads.frame {α : Type} {w : CellMachine α}
    {σ : Contents α} {P : Contents α → Prop} (leads : w.Leads ops σ P) :
    w.Leads ops σ fun σ' => P σ' ∧ w.Frame ops σ σ' := fun _ safe =>
  have ⟨σ', ⟨done, frame⟩, holds⟩ := leads _ safe.frame
  ⟨σ', done, holds, frame⟩

namespace Setting
variable (c : Setting)

/-- `model` is part of the way through `Model.lower`. -/
structure Ready (model : Model) : Prop extends c.Fits model where
  storage_end : model.program.storage_end = c.cells.memory.end
  snapshots : model.program.snapshots = c.base.program.snapshots
  positions : model.positions = c.base.positions
  room : HasSnapshots c.known c.base
  starts : Starts c.input model.watch
  seen : model.watch.seen_by_calls ≤ model.program.ops.size

/-- `new` is further on in the same block. -/
structure Grows (model new : Model) : Prop where
  ready : c.Ready new
  precedes : Precedes model.program new.program
  blocks : new.program.blocks = model.program.blocks

/-- And no labels were read on the way. -/
structure Advances (model new : Model) : Prop extends c.Grows model new where
  watch : ∃ seen_by_calls, new.watch = { model.watch with seen_by_calls }

variable {c}

theorem Grows.trans (one : c.Grows model middle) (two : c.Grows middle new) : c.Grows model new :=
  ⟨two.ready, one.precedes.trans two.precedes, two.blocks.trans one.blocks⟩

theorem Advances.trans (one : c.Advances model middle) (two : c.Advances middle new) :
    c.Advances model new := by
  obtain ⟨_, first⟩ := one.watch
  obtain ⟨_, second⟩ := two.watch
  exact ⟨one.toGrows.trans two.toGrows, _, by rw [second, first]⟩

theorem Ready.advances (ready : c.Ready model) (extends' : Extends model new) :
    c.Advances model new := by
  have precedes := extends'.precedes
  have fits := ready.toFits.extends extends'
  obtain ⟨_, _, _, _, _, _, rfl⟩ := extends'.same
  exact ⟨⟨{ ready with toFits := fits, seen := Nat.le_trans ready.seen precedes.ops_le }, precedes,
    rfl⟩, _, rfl⟩

theorem Ready.emits (ready : c.Ready model) (emits : Emits model new ops) : c.Ready new :=
  (ready.advances emits.extends).ready

theorem Ready.refl (ready : c.Ready model) : c.Grows model model := ⟨ready, .refl, rfl⟩

/-- `model`, once the ops so far have been looked at for second returns. -/
def caughtUp (model : Model) : Model :=
  { model with watch := { model.watch with seen_by_calls := model.program.ops.size } }

theorem Ready.catch_up (ready : c.Ready model) : c.Advances model (caughtUp model) :=
  ⟨⟨{ ready with toFits := { ready.toFits with }, seen := Nat.le_refl _ }, .refl, rfl⟩, _, rfl⟩

end Setting
end Proof
