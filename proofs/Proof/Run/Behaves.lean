import Proof.Run.Program
/-! The induction over a run. The cell machine keeps step with the source and the allocated
function, along the path that they take, and a verified program is safe along every path. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode
open Spec (Position Choice)
open Spec.Source (Values)
open Spec.Allocated (State arrive)

/-- The program, with what `Flow.verify` shows of it. -/
structure Verified (c : Setting) where
  program : Program
  lowered : c.IsLowered program
  invariant : Nat → Contents Payload → Prop
  first : ∀ σ, invariant 0 σ
  safe : ∀ block σ, invariant block σ →
    c.w.Safe (Flow.body program block) σ (Flow.Exits program invariant block)

namespace Verified
variable {c : Setting} (v : c.Verified)

/-- `edge` can be taken from `σ`. -/
def Takes (edge : Program.Edge) (σ : Contents Payload) : Prop :=
  ∀ σ', Flow.Crosses v.program edge σ σ' → v.invariant edge.target σ'

/-- It is safe to go from `model` to the end of its block, which is `final`, and on along any
edge. -/
structure Ahead (model final : Model) (σ : Contents Payload) : Prop where
  precedes : Precedes final.program v.program
  safe : c.w.Safe (emitted model final) σ fun σ => ∀ edge, model.program.edges.size ≤ edge →
    edge < final.program.edges.size → v.Takes v.program.edges[edge]! σ

/-- From `σ` an edge can be taken that leads to `origin` and passes `cells`. -/
def Reaches (origin : Nat) (cells : List Nat) (σ : Contents Payload) : Prop :=
  c.IsPlanned origin ∧ ∃ edge, v.Takes edge σ ∧ edge.target = c.base.positions[origin]! ∧
    cells <+: v.program.passed.toList.drop edge.passed

/-- `model` has come to the instruction `inst` of `block`, and all is safe from `σ` on. -/
structure Point (block inst : Nat) (model : Model) (σ : Contents Payload) : Prop where
  inside : block < c.input.blocks.size
  ready : c.Ready model
  labelled : c.Labelled inst model σ
  ahead : ∃ final, c.Rest block inst model final ∧ v.Ahead model final σ

def Next (here : Position) (model : Model) (σ : Contents Payload) : Prop :=
  Within c.input.blocks[here.block]!.insts here.inst ∧ v.Point here.block (here.inst + 1) model σ

/-- What holds as `here` is about to start. -/
structure Before (here : Position) (state : Pair) (pending : List (Position × Pair)) : Prop where
  logs : c.Logs state.1 state.2
  within : Within c.input.blocks[here.block]!.insts here.inst
  tracks : ∃ model σ, v.Point here.block here.inst model σ ∧ c.Tracks v.Next model σ state.1.values
    state.1 (arrive c.f c.a c.m here { state.2 with log := [] }) pending

variable {v} {model middle final : Model} {σ : Contents Payload} {values : Values}
  {seen : Spec.Source.State} {state : State} {pending : List (Position × Pair)}
  {position origin phis : Nat}

theorem Ahead.step (ahead : v.Ahead model final σ) (one : Precedes model.program middle.program)
    (two : Precedes middle.program final.program) :
    c.w.Safe (emitted model middle) σ (v.Ahead middle final) :=
  (safe_append.1 (one.emitted two ▸ ahead.safe)).mono fun _ safe =>
    ⟨ahead.precedes, safe.mono fun _ all _ low => all _ (Nat.le_trans one.edges_le low)⟩

theorem Ahead.reaches (ahead : v.Ahead model final σ) :
    c.w.Safe (emitted model final) σ fun σ => ∀ origin cells,
      c.HasEdge final.program model.program.edges.size origin cells → v.Reaches origin cells σ := by
  refine ahead.safe.mono fun _ all _ _ ⟨planned, index, low, high, target, passed⟩ =>
    ⟨planned, _, all index low high, ?_⟩
  have ⟨_, is⟩ := ahead.precedes.passed
  rw [ahead.precedes.edge high, ← is, List.drop_append]
  exact ⟨target, passed.trans (List.prefix_append ..)⟩

/-- A block is safe from the end of its phis on. -/
private theorem ahead_of {ops : List Step} (node : c.IsNode v.program position model
    final ops.length) (emits : Emits model middle ops) (holds : v.invariant position σ) :
    v.Ahead middle final σ := by
  have size : middle.program.ops.size = model.program.ops.size + ops.length := by
    simp [← length_steps, emits.steps]
  have body : Flow.body v.program position = emitted middle final := by
    rw [Flow.body, Flow.slice, node.ops, node.phis, ← size, emitted]
    refine List.ext_getElem (by simp [length_steps]) fun k inside _ => ?_
    have inside : middle.program.ops.size + k < final.program.ops.size := by simp at inside; omega
    simp only [List.getElem_map, List.getElem_range', Nat.one_mul, node.precedes.step inside]
    simp [steps, inside]
  refine ⟨node.precedes, body ▸ (v.safe _ _ holds).mono fun _ exits edge low high => ?_⟩
  exact exits edge (node.edges ▸ Nat.le_trans emits.extends.precedes.edges_le low)
    (node.edges ▸ high)

/-- Takes an edge into a block whose phis are `ops`. -/
private theorem Reaches.cross {ops : List Step} {cells : List Nat}
    {σ' : Contents Payload} (reaches : v.Reaches origin cells σ)
    (node : c.IsNode v.program c.base.positions[origin]! model final ops.length)
    (emits : Emits model middle ops) (precedes : Precedes middle.program final.program)
    (ghosts : ∀ cell ∈ cells, c.cells.memory.end ≤ cell) (taken : (ops.map
    (·.cell)).map σ' = cells.map σ) (spared : ∀ cell, cell ∉ ops.map (·.cell) → σ' cell = σ cell) :
    v.Ahead middle final σ' := by
  have ⟨_, edge, takes, target, passed⟩ := reaches
  have phi k (inside : k < ops.length) : Flow.phiCell v.program edge.target k = ops[k].cell := by
    have small : model.program.ops.size + k < middle.program.ops.size := by
      simpa [← length_steps, emits.steps]
    have is := congrArg (·[model.program.ops.size + k]?) emits.steps
    simp only [← length_steps model.program, List.getElem?_append_right (Nat.le_add_right ..)] at is
    rw [Flow.phiCell, target, node.ops]
    refine congrArg Step.cell (a₁ := .of _) (((precedes.trans node.precedes).step small).trans ?_)
    simpa [steps, small, inside] using is
  refine ahead_of node emits (target ▸ takes σ' ⟨fun k inside => ?_,
    fun cell other => spared cell ?_⟩)
  · rw [target, node.phis] at inside
    have also : k < cells.length := by have := congrArg List.length taken; simp at this; omega
    have is : v.program.passed[edge.passed + k]! = cells[k] := by
      have := passed.length_le
      rw [passed.getElem also, getElem!_pos _ _ (by simp at this; omega)]
      simp
    rw [is, phi k inside, v.lowered.storage_end]
    exact ⟨ghosts _ (List.getElem_mem _), by simpa [inside, also] using congrArg (·[k]?) taken⟩
  · intro member
    obtain ⟨k, inside, rfl⟩ := List.getElem_of_mem member
    rw [List.length_map] at inside
    exact other ⟨k, by rwa [target, node.phis], by simp [phi k inside]⟩

/-- Enters a block of the function. -/
theorem Reaches.enter {block : Nat} {passed : List Nat} (reaches : v.Reaches block
    (c.valueCells passed) σ) (between : c.Between v.Next σ seen.values seen state pending)
    (inside : block < c.input.blocks.size) (passes : c.Passes block passed)
    (entry : c.input.blocks[block]!.is_entry = true → block = c.entry) :
    v.Before ⟨block, (c.f.block block).first⟩
      ({ seen with values := seen.values ∘ passedTo (c.f.block block).phis passed },
      state) pending := by
  have ⟨model, final, _, node, lowered⟩ := v.lowered.block block inside reaches.1
  obtain ⟨entered, arrived, phis, emits, cells, ⟨⟩, extends', arrives, rest⟩ :=
    block_spec node.ready _ lowered
  have ⟨σ', remembers, taken, spared, storage⟩ := between.remembers.cross inside passes
  have ready := node.ready.emits emits
  have one := ready.advances extends'
  have two := rest.grows one.ready
  have ahead := reaches.cross node emits (one.precedes.trans two.precedes) (fun _ member => by
    have ⟨_, member, is⟩ := List.mem_flatMap.1 member
    have := value_bounds (passes.inside _ member); have := List.mem_range'_1.1 is
    omega) (cells ▸ taken) (cells ▸ spared)
  have same it (member : it ∈ pending) : c.SameSnapshot it.1.inst σ σ' := fun _ small =>
    remembers.snapshots _ ((between.recalls.twice member).within ready.room small)
  have crossed : c.Between v.Next σ' _ seen { state with log := [] } pending :=
    ⟨between.stored.congr storage, remembers.resnapshot fun _ _ _ => rfl,
    nofun, between.recalls.congr same, fun it member =>
    (between.intact it member).congr (same it member) fun _ is => storage _ is.2⟩
  have ⟨_, ahead, tracks⟩ := (crossed.tracks (node.begins.emits emits)).simulates ready
    (arrives entry) _ (ahead.step one.precedes two.precedes)
  exact ⟨between.logs.assign _, ⟨Nat.le_refl _, (c.facts.shape.spans _ inside).insts.1⟩, _, _,
    ⟨inside, one.ready, labelled_first inside, _, rest, ahead⟩, tracks.assign _⟩

/-- Goes through the block that is added on an edge. -/
theorem Reaches.split {number : Nat} (reaches : v.Reaches (c.input.blocks.size + number) [] σ)
    (between : c.Between v.Next σ values seen state pending) :
    ∃ σ', v.Reaches c.input.edges[number]!.target
      (c.valueCells (items c.input.passed c.input.edges[number]!.passed)) σ' ∧
      c.Between v.Next σ' values seen ((Spec.Allocated.moves c.f c.meaning
      (c.a.movesOn number) state).expire c.m false) pending := by
  have ⟨model, final, node, lowered⟩ := v.lowered.edge number reaches.1
  have ⟨grows, has, leads⟩ := edge_block_spec (Next := v.Next) node.ready _ lowered
  have ahead := reaches.cross (ops := []) node .refl grows.precedes nofun rfl fun _ _ => rfl
  exact (leads _ _ _ _ _ (between.tracks node.begins) _ ahead.reaches).imp fun _ =>
    And.imp_left (· _ _ has)

theorem isInductive (v : c.Verified) :
    IsInductive c.f c.semantics v.Before (c.After v.Next) (c.Midway v.Next) fun it =>
      c.Logs it.1 it.2 where
  start := by
    intro here choice state pending ⟨_, within, model, σ,
      ⟨inside, ready, labelled, final, rest, ahead⟩, tracks⟩
    have ⟨next, lowered, rest⟩ := rest.next within.2
    have ⟨grows, runs⟩ := round_spec (Next := v.Next) ready _ lowered
    exact runs choice σ state pending _ labelled tracks
      (ahead.step grows.precedes (rest.grows grows.ready).precedes) fun _ ahead labelled =>
      ⟨within, inside, grows.ready, labelled, final, rest, ahead⟩
  finish _ _ _ _ midway := midway.first
  again _ _ _ _ _ _ _ midway isCall := midway.again isCall _ _ _
  next := by
    intro here state pending ⟨model, σ, ⟨within, point⟩, _, tracks⟩ more
    refine ⟨tracks.related.logs, ⟨Nat.le_succ_of_le within.1, more⟩, model, σ, point, ?_⟩
    rw [arrive_later (by exact Nat.ne_of_gt (Nat.lt_succ_of_le within.1))]
    exact { tracks with related := { tracks.related with logs := nofun } }
  cross := by
    intro here ⟨seen, state⟩ pending ⟨model, σ, ⟨within, inside, ready, _, final, rest, ahead⟩,
      expired, tracks⟩ last _ member
    obtain ⟨number, listed, rfl⟩ := List.mem_map.1 member
    have spans := c.facts.shape.spans _ inside
    have among : Within c.input.blocks[here.block]!.edges number := by
      have := List.mem_range'_1.1 listed; omega
    have ⟨_, ends, exits⟩ := end_block_spec (Next := v.Next) ready _ (rest.done last)
    have ⟨reaches, intact⟩ := (if_pos (by omega)).mp (ends _ _ _ _ _ _ tracks ahead.reaches)
    have between := tracks.between expired (fun keeps =>
      c.accepted.knows.keeps_outgoing.2 <| List.ne_nil_of_mem (List.mem_filter.2
      ⟨List.mem_range.2 (Nat.lt_of_lt_of_le within.2 spans.insts.2), keeps⟩)) intact
    have exists' := Nat.lt_of_lt_of_le among.2 spans.edges.2
    obtain ⟨_, reaches, between⟩ : ∃ σ', v.Reaches _ _ σ' ∧ c.Between v.Next σ' seen.values seen
        (c.semantics.cross (edge c.input number) (seen, state)).2 pending := by
      have has := exits number among
      simp only [both, Spec.Allocated.semantics, edge, List.isEmpty_iff]
      by_cases none : c.a.movesOn number = [] <;>
        simp only [HasExit, none, if_true, if_false] at has ⊢
      · exact ⟨σ, reaches _ _ has, between⟩
      · exact (reaches _ _ has).split between
    have target := (c.facts.shape.edge number exists').target
    exact reaches.enter between target.1 (passes_edge exists') fun isEntry =>
      nomatch target.2.symm.trans isEntry
  leave := by
    intro here state pending ⟨model, σ, ⟨within, _, ready, _, final, rest, ahead⟩, _,
      tracks⟩ last none
    have last : c.input.blocks[here.block]!.insts.end ≤ here.inst + 1 := last
    have ⟨_, ends, _⟩ := end_block_spec (Next := v.Next) ready _ (rest.done last)
    have returns := (if_neg (by simpa [function, block, Nat.sub_eq_zero_iff_le] using none)).mp
      (ends _ _ _ _ _ _ tracks ahead.safe)
    rw [show c.input.blocks[here.block]!.insts.end - 1 = here.inst by omega] at returns
    simp only [both, Spec.Allocated.semantics, Spec.Source.semantics]
    split
    · exact tracks.related.logs
    · exact returns (Bool.eq_false_iff.2 ‹_›)
  right _ _ _ before := before.logs

/-- Every event of a run from the entry is right. -/
theorem logs (v : c.Verified) (inside : c.entry < c.input.blocks.size)
    (isEntry : c.input.blocks[c.entry]!.is_entry = true) (choices : List Choice) :
    c.Logs (Spec.Source.run c.f c.meaning c.entry choices).state
      (Spec.Allocated.run c.f c.a c.meaning c.caller c.entry choices).state := by
  have ⟨model, middle, final, node, called, entered⟩ := v.lowered.caller
  have ⟨σ, initial⟩ := c.exists_initial
  have ⟨extends', idles⟩ := caller_spec node.ready initial _ called
  have ⟨links, has⟩ := entries_spec (node.ready.advances extends').ready _ entered
  have safe := (ahead_of (ops := []) node .refl (v.first σ)).reaches
  rw [links.emitted] at safe
  have reaches := idles _ safe _ _
    ((has _ inside isEntry).mono .refl extends'.precedes.edges_le)
  have none : (c.f.block c.entry).phis = [] := List.eq_nil_iff_forall_not_mem.2 fun _ member =>
    have ⟨_, within, _⟩ := mem_items.1 member
    nomatch isEntry.symm.trans ((c.facts.shape.phis _ inside).typed _ within).1
  have before :=
    Reaches.enter (passed := []) (pending := []) reaches (seen := ⟨_, c.initial, c.initial⟩)
    (state := ⟨_, [], fun _ _ => .none⟩) ⟨initial.stored _,
    initial.remembers, nofun, trivial, nofun⟩ inside ⟨nofun, by rw [none]⟩ fun _ => rfl
  have right := v.isInductive.run before choices
  rwa [run_both, none] at right

end Verified
end Proof.Setting
