import Proof.Run.Induction
import Proof.Run.Snapshots
/-! The simulation relation, together with the instructions that may return again.

Each of those has the contents of the cells at its first return, which the collector has aged
since. A second return takes memory from the present cells, and all else from those. -/
namespace Proof.Setting
open Kernel CellMachine
open Spec (Position Choice Store)
open Spec.Source (Values)

/-- The source's state and the machine's. -/
abbrev Pair := Spec.Source.State × Spec.Allocated.State

variable (c : Setting)

abbrev semantics : Spec.Semantics Pair :=
  both (Spec.Source.semantics c.f c.meaning) (Spec.Allocated.semantics c.f c.a c.meaning c.caller)

/-- Memory has what a second return of `inst` needs, wherever the steps `since` have spared that. -/
def Intact (inst : Nat) (since : List Step) (σ : Contents Payload) : Prop :=
  ∀ i < c.slots, c.w.Keeps since σ (c.snapshot inst + i) (c.cells.memory.start + i)

def SameSnapshot (inst : Nat) (σ σ' : Contents Payload) : Prop :=
  ∀ i < c.slots, σ' (c.snapshot inst + i) = σ (c.snapshot inst + i)

-- `Next here model σ` says that it is safe to go on from `σ` once `here` has finished.
variable (Next : Position → Model → Contents Payload → Prop)

/-- It is safe to finish `here` from `σ`, and to go on. -/
structure Finishing (here : Position) (model : Model) (σ : Contents Payload) : Prop where
  ready : c.Ready model
  expired : HasExpired (c.f.inst here.inst).noCall model
  safe : ∃ new, model.finish c.input c.known here.inst (c.startsEntry here) = some new ∧
    c.w.Safe (emitted model new) σ (Next here new)

/-- `old` is what the first return of `there` left in the cells, if it left `state`. -/
structure Resumable (there : Position) (state : Pair) (old : Contents Payload) : Prop where
  twice : c.Twice there.inst
  stored : c.Stored false #[] old state.2.store
  remembers : c.Remembers old state.1.values old
  safe : ∀ relocate, c.w.Relocates relocate → (c.known.has_safepoints = false → relocate = id) →
    ∀ σ, (∀ cell, ¬Within c.cells.memory cell → σ cell = c.w.collect relocate old cell) →
    c.Intact there.inst [] σ → ∃ model, c.Finishing Next there model σ

/-- Each instruction can be resumed, and `σ` has the snapshots that it had then. -/
def Recalls (σ : Contents Payload) : List (Position × Pair) → Prop
  | [] => True
  | it :: earlier => Recalls σ earlier ∧ ∃ old, c.Resumable Next it.1 it.2 old ∧
    ∀ other ∈ it :: earlier, c.SameSnapshot other.1.inst σ old

/-- The relation at the point that `model` has come to. -/
structure Tracks (model : Model) (σ : Contents Payload) (values : Values) (seen : Spec.Source.State)
    (state : Spec.Allocated.State) (pending : List (Position × Pair)) : Prop where
  related : c.Related model σ values σ seen state
  recalls : c.Recalls Next σ pending
  intact : ∀ it ∈ pending, c.Intact it.1.inst (unchecked model) σ

variable {c Next} {model new : Model} {σ σ' snapshots : Contents Payload}
  {values : Values} {inst : Nat} {seen : Spec.Source.State} {state : Spec.Allocated.State}
  {pending : List (Position × Pair)}

/-- Only the declarations and the snapshots have changed. -/
theorem Remembers.redeclare (remembers : c.Remembers σ values snapshots)
    (same : ∀ cell, c.cells.memory.end ≤ cell → cell < c.base.declared → σ' cell = σ cell)
    (declared : ∀ cell offset, Touches c.g c.bytes cell (.memory .incoming offset) →
      σ' (c.base.declared + (cell - c.cells.memory.start)) ≠ none → c.f.Declares c.entry offset) :
    c.Remembers σ' values σ' := by
  have order := c.callers_le
  have callers := c.ghosts.callers
  refine ⟨fun lane inside => ?_, fun value inside => ?_, remembers.constant, fun value remade => ?_,
    fun cell unit byte touches owed => ?_, declared, fun _ _ => rfl⟩
  · rw [same _ (by omega) (by omega), remembers.zero lane inside]
  · have := value_bounds inside
    exact (remembers.value value inside).congr fun _ _ => same _ (by omega) (by omega)
  · have := inputs_bounds remade
    exact (remembers.remade value remade).imp fun _ => .imp_left
      (·.congr fun _ _ _ => same _ (by omega) (by omega))
  · have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
    have := callers.2.2 (meets_iff.2 ⟨unit, small, owed, tracked⟩)
    have := (c.layout.registers_first _ _ touches).2 ⟨_, _, rfl⟩
    rw [same _ (by omega) (by omega), remembers.callers _ _ _ touches owed]

/-- Only the snapshots have changed. -/
theorem Remembers.resnapshot (remembers : c.Remembers σ values snapshots) (same : ∀ cell,
    c.cells.memory.end ≤ cell → cell < c.base.program.snapshots.start → σ' cell = σ cell) :
    c.Remembers σ' values σ' := by
  have := c.ghosts.callers; have := c.ghosts.declared
  refine remembers.redeclare (fun _ low _ => same _ low (by omega)) fun cell offset touches => ?_
  have := c.layout.touches_lt touches
  have := mt (c.layout.registers_first _ _ touches).1 nofun
  rw [same _ (by unfold cells; omega) (by unfold cells; omega)]
  exact remembers.declared _ _ touches

theorem Related.own (related : c.Related model σ values snapshots seen state) :
    c.Related model σ values σ seen state :=
  { related with remembers := { related.remembers with snapshots := fun _ _ => rfl } }

theorem snapshot_ghost (c : Setting) (inst i : Nat) : c.cells.memory.end ≤ c.snapshot inst + i := by
  have := c.snapshots_low
  unfold snapshot
  omega

theorem Intact.weaken {since : List Step} (intact : c.Intact inst [] σ) : c.Intact inst since σ :=
  fun i inside _ needs _ => keeps_nil.1 (intact i inside) needs

theorem Intact.congr {since : List Step} (intact : c.Intact inst since σ) (same : c.SameSnapshot
    inst σ σ') (memory : ∀ cell, Within c.cells.memory cell → σ' cell = σ cell) :
    c.Intact inst since σ' := by
  intro i inside
  rw [Keeps, same i inside, memory _ (by unfold slots at inside; omega)]
  exact intact i inside

namespace Recalls

theorem twice (recalls : c.Recalls Next σ pending) {it : Position × Pair} (member : it ∈ pending) :
    c.Twice it.1.inst := by
  induction member with
  | head => exact recalls.2.elim fun _ is => is.1.twice
  | tail _ _ rest => exact rest recalls.1

theorem congr
    (recalls : c.Recalls Next σ pending) (same : ∀ it ∈ pending, c.SameSnapshot it.1.inst σ σ') :
    c.Recalls Next σ' pending := by
  induction pending with
  | nil => trivial
  | cons it earlier rest =>
    exact ⟨rest recalls.1 fun _ member => same _ (.tail _ member), recalls.2.imp fun _ => .imp_right
      fun was _ member i inside => (was _ member i inside).trans (same _ member i inside).symm⟩

theorem sublist {fewer : List (Position × Pair)} (recalls : c.Recalls Next σ pending)
    (part : fewer.Sublist pending) : c.Recalls Next σ fewer := by
  induction part with
  | slnil => trivial
  | cons _ _ rest => exact rest recalls.1
  | cons_cons it part rest =>
    exact ⟨rest recalls.1, recalls.2.imp fun _ => .imp_right
      fun was _ member => was _ ((part.cons_cons it).subset member)⟩

theorem collect (recalls : c.Recalls Next σ pending)
    (has : c.known.has_safepoints = true) (choice : Choice) :
    c.Recalls Next (c.w.collect (relocate choice) σ) (pending.map fun it =>
      (it.1, { it.2.1 with values := c.collected choice it.2.1.values }, it.2.2)) := by
  induction pending with
  | nil => trivial
  | cons it earlier rest =>
    have ⟨old, resumable, same⟩ := recalls.2
    refine ⟨rest recalls.1, c.w.collect (relocate choice) old,
      ⟨resumable.twice, resumable.stored.congr fun _ inside => if_pos inside,
      (resumable.remembers.collect choice).resnapshot fun _ _ _ => rfl,
      fun later relocates _ => ?_⟩, ?_⟩
    · rw [collect_collect]
      exact resumable.safe _ (relocates.comp (c.relocate_relocates choice)) (by simp [has])
    · rw [List.forall_mem_cons] at same ⊢
      refine ⟨fun i inside => ?_, List.forall_mem_map.2 fun other member i inside => ?_⟩
      · simp only [CellMachine.collect, same.1 i inside]
      · simp only [CellMachine.collect, same.2 other member i inside]

end Recalls

namespace Tracks

/-- Steps that leave the snapshots alone. -/
theorem step {later : Values} {after : Spec.Allocated.State}
    (tracks : c.Tracks Next model σ values seen state pending) (ready : c.Ready model)
    (extends' : Extends model new) (frame : c.w.Frame (emitted model new) σ σ')
    (related : c.Related new σ' later σ seen after) :
    c.Tracks Next new σ' later seen after pending := by
  have same it (member : it ∈ pending) : c.SameSnapshot it.1.inst σ σ' := fun _ inside =>
    related.remembers.snapshots _ ((tracks.recalls.twice member).within ready.room inside)
  refine ⟨related.own, tracks.recalls.congr same, fun it member i inside => ?_⟩
  rw [unchecked, extends'.watch, extends'.precedes.drop ready.seen]
  exact (tracks.intact it member i inside).append (by simp only [slots] at *; omega) frame
    (same it member i inside ▸ .refl)

theorem simulates {change : Spec.Allocated.State → Spec.Allocated.State}
    (tracks : c.Tracks Next model σ values seen state pending) (ready : c.Ready model)
    (simulates : c.Simulates model new change) :
    c.w.Leads (emitted model new) σ (c.Tracks Next new · values seen (change state) pending) :=
  (simulates.2 _ _ _ _ _ tracks.related).frame.mono fun _ ⟨related, frame⟩ =>
    tracks.step ready simulates.1 frame related

/-- The first half of an instruction ages the snapshots and the remembered values alike. -/
theorem age {later : Values} {after : Spec.Allocated.State} {here : Position}
    {choice : Choice} (tracks : c.Tracks Next model σ values seen state pending)
    (ready : c.Ready model) (inside : here.inst < c.input.insts.size)
    (extends' : Extends model new) (frame : c.w.Frame (emitted model new) σ σ')
    (collects : (c.f.inst here.inst).isSafepoint = true → ∃ step ∈ emitted model new,
    step.kind = .Collect) (related : c.Related new σ' later (c.age here.inst choice σ) seen after) :
    c.Tracks Next new σ' later seen after (aged c.semantics here choice pending) := by
  replace tracks : c.Tracks Next model σ values seen state (pending.filter
    (·.1.inst ≠ here.inst)) := ⟨tracks.related, tracks.recalls.sublist List.filter_sublist,
    fun _ member => tracks.intact _ (List.mem_filter.1 member).1⟩
  simp only [aged, both, Spec.Source.semantics, Spec.Allocated.semantics, collect_eq]
  generalize pending.filter _ = pending at tracks
  unfold Setting.age at related
  cases isSafepoint : (c.f.inst here.inst).isSafepoint <;>
    simp only [isSafepoint, Bool.false_eq_true, if_false, if_true] at related ⊢
  · exact (List.map_id' pending).symm ▸ tracks.step ready extends' frame related
  have moved it (member : it ∈ pending) i (inside : i < c.slots) :=
    related.remembers.snapshots _ ((tracks.recalls.twice member).within ready.room inside)
  have has := c.accepted.knows.has_safepoints.2 <|
    List.ne_nil_of_mem (List.mem_filter.2 ⟨List.mem_range.2 inside, isSafepoint⟩)
  refine ⟨related.own, (tracks.recalls.collect has choice).congr ?_, ?_⟩ <;>
    refine List.forall_mem_map.2 fun it member i inside => ?_
  · exact (moved it member i inside).trans (if_neg (Nat.not_lt.2 (c.snapshot_ghost ..))).symm
  rw [unchecked, extends'.watch, extends'.precedes.drop ready.seen]
  refine (tracks.intact it member i inside).append (by simp only [slots] at *; omega) frame ?_
  rw [moved it member i inside]
  refine ⟨fun calm => (collects isSafepoint).elim fun _ is => absurd is.2 (calm _ is.1), ?_⟩
  rcases σ (c.snapshot it.1.inst + i) with _ | _ | _
  · exact fun _ => .inl rfl
  · exact fun _ => .inr rfl
  · exact fun plain => (plain _ rfl).elim

end Tracks

/-- What `may_return_again` guarantees: nothing changes, and no write is left unchecked. -/
theorem may_return_again_spec {site : Item} {itself : Nat} (ready : c.Ready model) :
    wp (model.may_return_again c.known site itself) fun new => c.Advances model new ∧
      new.holds_scratch = model.holds_scratch ∧ new.outgoing = model.outgoing ∧ ∀ σ Q,
      c.w.Safe (emitted model new) σ Q → Q σ ∧ ∀ inst, c.Twice inst → inst ≠ itself →
      c.Intact inst (unchecked model) σ → c.Intact inst [] σ := by
  wp_simp [Model.may_return_again]
  refine ⟨fun _ => ?_, fun none => ⟨ready.advances .refl, fun σ Q safe => ?_⟩⟩
  · wp_call keep_written_spec ready with _ ⟨middle, ops, rfl, emits, keeps, has⟩
    refine ⟨(ready.advances emits.extends).trans (ready.emits emits).catch_up, ?_⟩
    rw [emitted_of (new := caughtUp middle) emits.steps]
    obtain ⟨_, _, _, rfl⟩ := emits.same
    refine ⟨rfl, rfl, fun σ Q safe => ?_⟩
    have ⟨checked, done⟩ := (safe_checks fun _ member => .inr (keeps _ member)).1 safe
    refine ⟨done, fun inst twice differs intact i inside => ?_⟩
    exact (intact i inside).renew (c.snapshot_ghost ..) checked
      (fun _ member => (has inst twice differs i inside _ member).1)
      fun _ member => (has inst twice differs i inside _ member).2
  · rw [emitted, drop_steps] at safe
    exact ⟨safe, fun _ twice => absurd twice.listed.1 (by omega)⟩

end Proof.Setting
