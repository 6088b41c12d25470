import Proof.Model.Moves
import Proof.Run.Arrive
import Proof.Run.Edges
import Proof.Run.Instruction
import Proof.Run.Labels
/-! The lowering of one block of the function, and of one that is added on an edge. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode
open Spec (Position Choice)
open Spec.Source (Values)
open Spec.Allocated (State moves readLabels arrive)

variable (c : Setting) (Next : Position → Model → Contents Payload → Prop)

/-- The part of the outgoing area that may hold something as a block begins. -/
def openOutgoing : Array Extent := if c.known.keeps_outgoing then #[c.cells.outgoing] else #[]

/-- `model` is at the start of a block. -/
def Begins (model : Model) : Prop := model.holds_scratch = false ∧ model.outgoing = c.openOutgoing

/-- The relation on an edge of the program. -/
structure Between (σ : Contents Payload) (values : Values) (seen : Spec.Source.State)
    (state : State) (pending : List (Position × Pair)) : Prop where
  stored : c.Stored false c.openOutgoing σ state.store
  remembers : c.Remembers σ values σ
  logs : c.Logs seen state
  recalls : c.Recalls Next σ pending
  intact : ∀ it ∈ pending, c.Intact it.1.inst [] σ

/-- Lowering `block` from its instruction `inst` on takes `model` to `final`. -/
def Rest (block inst : Nat) (model final : Model) : Prop :=
  (Rust.forRange inst c.input.blocks[block]!.insts.end
    (Model.block'.loop2 c.input c.known c.input.blocks[block]!) model).bind
      (·.end_block c.input c.known block) = some final

/-- The edge `number` of the function is one of those of `program` from `first` on. -/
def HasExit (program : Program) (first number : Nat) : Prop :=
  if c.a.movesOn number = [] then c.HasEdge program first c.input.edges[number]!.target
    (c.valueCells (items c.input.passed c.input.edges[number]!.passed))
  else c.HasEdge program first (c.input.blocks.size + number) []

variable {c Next} {model new final : Model} {σ : Contents Payload} {values : Values}
  {block inst number : Nat} {seen : Spec.Source.State} {state : State}
  {pending : List (Position × Pair)} {here : Position}

theorem Begins.emits {ops : List Step} (begins : c.Begins model) (emits : Emits model new ops) :
    c.Begins new := by
  obtain ⟨_, _, _, rfl⟩ := emits.same
  exact begins

theorem Between.tracks
    (between : c.Between Next σ values seen state pending) (begins : c.Begins model) :
    c.Tracks Next model σ values seen state pending :=
  ⟨⟨begins.1 ▸ begins.2 ▸ between.stored, between.remembers, between.logs⟩, between.recalls,
    fun _ member => (between.intact _ member).weaken⟩

theorem Tracks.between {keeps : Bool} (tracks : c.Tracks Next model σ values seen state pending)
    (expired : HasExpired keeps model) (known : keeps = true → c.known.keeps_outgoing = true)
    (intact : ∀ it ∈ pending, c.Intact it.1.inst [] σ) :
    c.Between Next σ values seen state pending := by
  have ⟨stored, remembers, logs⟩ := tracks.related
  refine ⟨⟨stored.covers, fun cell is => stored.expired cell (is.imp (⟨expired.1, ·.2⟩) ?_),
    stored.untracked⟩, remembers, logs, tracks.recalls, intact⟩
  refine fun ⟨⟨offset, touches⟩, outside⟩ => ⟨⟨offset, touches⟩, ?_⟩
  cases keeps
  · simp [expired.2 rfl]
  have := c.layout.outgoing _ _ touches; have := c.layout.touches_lt touches
  have := c.layout.outgoing_end; have := c.layout.bounds
  exact absurd ((get_consecutive (by omega)).trans (by omega)) <| outside c.base.cells.outgoing
    (by simp [openOutgoing, known rfl]) (cell - c.base.cells.outgoing.first) (by omega)

private theorem groups_eq_nil {span : Span} : groups c.input span = [] ↔ span.end ≤ span.start := by
  refine ⟨fun none => Nat.le_of_not_lt fun inside => ?_, groups_nil⟩
  have loop (joins : Move → Move → Bool) rest : ∀ last group done,
      List.splitBy.loop joins rest last group done ≠ [] := by
    induction rest with
    | nil => simp [List.splitBy.loop]
    | cons next rest more => intro _ _ _; unfold List.splitBy.loop; split <;> apply more
  rw [groups, List.map_eq_nil_iff, items_cons inside] at none
  exact loop _ _ _ _ _ none

/-- The labels of one instruction, which are skipped if there are none. -/
private theorem at_labels_spec (ready : c.Ready model) :
    wp (if c.input.ranges.size != 0 then model.labels c.input c.known inst else some model)
      fun new => c.Grows model new ∧ ∀ σ seen state pending Q,
      c.Tracks Next model σ seen.early seen state pending → c.Labelled inst model σ →
      c.w.Safe (emitted model new) σ Q → Q σ ∧ c.Labelled (inst + 1) new σ ∧
      c.Tracks Next new σ seen.early seen (readLabels c.f c.a c.meaning inst state) pending := by
  refine wp_ite.2 ⟨fun _ => ?_, fun none =>
    wp_some.2 ⟨ready.refl, fun σ _ _ _ Q tracks _ safe => ?_⟩⟩
  · wp_call labels_spec ready with _ ⟨middle, ops, watch, rfl, emits, starts, seen, reads⟩
    have advances := ready.advances emits.extends
    rw [← emits.extends.watch] at seen
    have later := advances.ready
    refine ⟨⟨{ later with toFits := { later.toFits with }, starts, seen := seen ▸ later.seen },
      advances.precedes, advances.blocks⟩, fun σ _ _ _ Q tracks labelled safe => ?_⟩
    rw [emitted_of (by exact emits.steps)] at safe
    have ⟨done, labelled, found⟩ := reads σ _ _ Q tracks.related.remembers labelled safe
    have related := read_labels tracks.related found
    have later := tracks.step ready emits.extends .refl
      (by obtain ⟨_, _, _, rfl⟩ := emits.same; exact { related with })
    exact ⟨done, labelled, { later.related with },
      later.recalls, by simpa only [unchecked, seen] using later.intact⟩
  · have none : c.input.ranges.size = 0 := by simpa using none
    rw [emitted, drop_steps] at safe
    exact ⟨safe,
      fun _ _ => by omega, { tracks with related := read_labels tracks.related (by omega) }⟩

/-- One instruction, with the moves and the labels before it. -/
theorem round_spec (ready : c.Ready model) :
    wp (Model.block'.loop2 c.input c.known c.input.blocks[here.block]! here.inst model) fun new =>
      c.Grows model new ∧ ∀ choice σ (state : Pair) pending Q, c.Labelled here.inst model σ →
      c.Tracks Next model σ state.1.values state.1 (arrive c.f c.a c.m here
      { state.2 with log := [] }) pending → c.w.Safe (emitted model new) σ Q →
      (∀ σ, Q σ → c.Labelled (here.inst + 1) new σ → Next here new σ) → c.Midway Next here choice
      (c.semantics.start here choice state) (aged c.semantics here choice pending) := by
  refine wp_bind.2 (wp_index.2 fun inside => wp_bind.2 (wp_span_len.2 fun _ => wp_bind.2 ?_))
  refine wp_join (c.Simulates model · (moves c.f c.meaning (c.a.movesBefore here.inst))) ?_
    fun moved simulates => ?_
  · wp_steps
    · exact c.lowersMoves _ _ ready.toFits (c.accepted.legal.moves _ inside)
    · rw [show c.a.movesBefore here.inst = [] from groups_nil (by omega)]
      exact .refl
  have one := ready.advances simulates.1
  refine wp_bind.2 ((at_labels_spec (Next := Next) one.ready).mono fun read ⟨two, labels⟩ => ?_)
  wp_call instruction_spec (Next := Next) (here := here) two.ready inside with new ⟨three, runs⟩
  refine ⟨one.toGrows.trans (two.trans three.toGrows),
    fun choice σ state pending Q labelled tracks safe next => ?_⟩
  rw [one.precedes.emitted (two.precedes.trans three.precedes),
    two.precedes.emitted three.precedes] at safe
  replace tracks : c.Tracks Next model σ _ (c.semantics.start here choice state).1 _ pending :=
    { tracks with related := { tracks.related with logs := fun _ => nofun } }
  have ⟨σ', rest, tracks, frame⟩ := (tracks.simulates ready simulates).frame _ (safe_append.1 safe)
  have ⟨rest, labelled, tracks⟩ := labels σ' (c.semantics.start here choice state).1 _ _ _ tracks
    (labelled.step one frame) (safe_append.1 rest)
  exact runs choice σ' _ _ _ rfl rfl tracks <|
    rest.frame.mono fun _ ⟨done, frame⟩ => next _ done (labelled.step three frame)

private theorem Tracks.renewed (tracks : c.Tracks Next model σ values seen state pending)
    (checked : ∀ inst, c.Twice inst → inst ≠ NONE →
    c.Intact inst (unchecked model) σ → c.Intact inst [] σ) :
    ∀ it ∈ pending, c.Intact it.1.inst [] σ := fun it member =>
  have twice := tracks.recalls.twice member
  checked _ twice (by have := twice.1; have := c.facts.shape.small; omega) (tracks.intact it member)

variable (c Next) in
/-- What the steps after the last instruction of `block` do. -/
def Ends (block : Nat) (model : Model) (ops : List Step) : Prop :=
  ∀ σ values seen state pending Q, c.Tracks Next model σ values seen state pending →
    c.w.Safe ops σ Q →
    if c.input.blocks[block]!.edges.start < c.input.blocks[block]!.edges.end
    then Q σ ∧ ∀ it ∈ pending, c.Intact it.1.inst [] σ
    else (c.f.inst (c.input.blocks[block]!.insts.end - 1)).noReturn = false →
      c.Logs seen (state.note (.returned state.store))

theorem end_block_spec (ready : c.Ready model) :
    wp (model.end_block c.input c.known block) fun final => c.Grows model final ∧
      c.Ends Next block model (emitted model final) ∧
      ∀ number, Within c.input.blocks[block]!.edges number →
      c.HasExit final.program model.program.edges.size number := by
  wp_simp [Model.end_block, item]
  refine fun _ _ _ => wp_join (fun new => c.Grows model new ∧
    c.Ends Next block model (emitted model new)) ?_ fun middle ⟨grows, ends⟩ => ?_
  · wp_simp
    refine ⟨fun _ => ?_, fun _ _ =>
      ⟨fun _ => ?_, fun never => ⟨ready.refl, fun _ _ _ _ _ _ _ _ => ?_⟩⟩⟩
    · wp_call may_return_again_spec ready with _ ⟨advances, _, _, checks⟩
      refine ⟨advances.toGrows, fun σ _ _ _ _ Q tracks safe => ?_⟩
      rw [if_pos (by omega)]
      exact (checks σ Q safe).imp_right tracks.renewed
    · wp_call return_spec ready.toFits with _ ⟨extends', returns⟩
      refine ⟨(ready.advances extends').toGrows, fun σ _ _ _ _ Q tracks safe => ?_⟩
      rw [if_neg (by omega)]
      exact fun _ => returns _ _ _ _ _ _ tracks.related safe
    · rw [if_neg (by omega)]
      exact fun returns => nomatch never.symm.trans returns
  replace grows := grows.trans grows.ready.catch_up.toGrows
  refine (loop_links grows.ready (fun number origin cells => if c.a.movesOn number = [] then
      origin = c.input.edges[number]!.target ∧
        cells = c.valueCells (items c.input.passed c.input.edges[number]!.passed)
    else origin = c.input.blocks.size + number ∧ cells = []) fun number _ ready => ?_).mono
    fun final ⟨links, has⟩ => ⟨grows.trans links.toGrows, links.emitted ▸ ends,
      fun number low high => ?_⟩
  · wp_simp [Model.end_block.loop1, allocation, groups_eq_nil]
    refine fun _ _ => ⟨fun _ => (edge_spec ready).mono ?_, fun _ _ => (lead_to_spec ready).mono ?_⟩
    · simp +contextual [show c.input.edges[number]!.moves.end ≤
        c.input.edges[number]!.moves.start by omega]
    · simp +contextual [show ¬c.input.edges[number]!.moves.end ≤
        c.input.edges[number]!.moves.start by omega]
  · unfold HasExit
    split <;> exact (has number low high _ _ (by simp only [*, if_true, if_false, and_self])).mono
      .refl grows.precedes.edges_le

theorem Rest.next (rest : c.Rest block inst model final)
    (inside : inst < c.input.blocks[block]!.insts.end) :
    ∃ next, Model.block'.loop2 c.input c.known c.input.blocks[block]! inst model = some next ∧
      c.Rest block (inst + 1) next final := by
  rw [Rest, Rust.forRange, ← Nat.succ_pred_eq_of_pos (Nat.sub_pos_of_lt inside), Rust.repeatFrom,
    Option.bind_assoc] at rest
  exact Option.bind_eq_some_iff.1 rest

theorem Rest.done (rest : c.Rest block inst model final)
    (past : c.input.blocks[block]!.insts.end ≤ inst) :
    model.end_block c.input c.known block = some final := by
  rwa [Rest, Rust.forRange, Nat.sub_eq_zero_of_le past] at rest

theorem Rest.grows (rest : c.Rest block inst model final) (ready : c.Ready model) :
    c.Grows model final := by
  refine (wp_bind.2 (wp_forRange (fun _ => c.Grows model) ready.refl (fun inst _ _ _ grows => ?_)
    fun _ grows => ?_)).elim rest
  · exact (round_spec (Next := fun _ _ _ => True) (here := ⟨block, inst⟩) grows.ready).mono
      fun _ more => grows.trans more.1
  · exact (end_block_spec (Next := fun _ _ _ => True) grows.ready).mono fun _ more =>
      grows.trans more.1

/-- A block is its phis, what arrives, and the rest. -/
theorem block_spec (ready : c.Ready model) :
    wp (model.block' c.input c.known block) fun result => ∃ entered arrived phis,
      Emits model entered phis ∧ phis.map (·.cell) = c.valueCells (c.f.block block).phis ∧
      result.2 = phis.length ∧ Extends entered arrived ∧
      ((c.input.blocks[block]!.is_entry = true → block = c.entry) →
      c.Simulates entered arrived (arrive c.f c.a c.m ⟨block, (c.f.block block).first⟩)) ∧
      c.Rest block (c.f.block block).first arrived result.1 := by
  refine wp_bind.2 (wp_index.2 fun inside => wp_bind.2 ?_)
  wp_call phis_emits ready.toFits (fun _ within =>
    ((c.facts.shape.phis block inside).typed _ within).2) with entered ⟨phis, emits, cells⟩
  refine wp_bind.2 (wp_sub.2 fun _ =>
    wp_bind.2 (wp.mono (post := fun test => c.known.starts_with_given[block]! = true →
    test = true) (by wp_steps; assumption) fun test tested => wp_bind.2 ?_))
  wp_call arrive_spec (ready.emits emits).toFits inside tested with arrived ⟨extends', simulates⟩
  refine wp_bind.2 fun last looped => wp_bind.2 fun final ended => wp_some.2 ⟨entered, arrived,
    phis, emits, cells, ?_, extends', simulates, Option.bind_eq_some_iff.2 ⟨last, looped, ended⟩⟩
  simp [← length_steps, emits.steps]

theorem edge_block_spec (ready : c.Ready model) :
    wp (model.edge_block c.input c.known number) fun final => c.Grows model final ∧
      c.HasEdge final.program model.program.edges.size c.input.edges[number]!.target
      (c.valueCells (items c.input.passed c.input.edges[number]!.passed)) ∧
      ∀ σ values seen state pending, c.Tracks Next model σ values seen state pending →
      c.w.Leads (emitted model final) σ (c.Between Next · values seen
      ((moves c.f c.meaning (c.a.movesOn number) state).expire c.m false) pending) := by
  wp_simp [Model.edge_block]
  intro inside
  wp_call c.lowersMoves _ _ ready.toFits (c.accepted.edge_moves _ inside) with moved moves
  have one := ready.advances moves.1
  wp_call c.lowersExpire _ _ _ one.ready.toFits with expired ⟨expires, gone⟩
  have two := one.ready.advances expires.1
  wp_call may_return_again_spec two.ready with checked ⟨three, _, _, checks⟩
  wp_call edge_spec three.ready with final ⟨links, has⟩
  have grows := (one.trans (two.trans three)).toGrows
  refine ⟨grows.trans links.toGrows, has.mono .refl grows.precedes.edges_le,
    fun σ _ _ _ _ tracks => ?_⟩
  rw [links.emitted, one.precedes.emitted (two.trans three).precedes,
    two.precedes.emitted three.precedes]
  refine (tracks.simulates ready moves).append fun _ tracks =>
    (tracks.simulates one.ready expires).append fun σ tracks Q safe => ?_
  exact ⟨σ, (checks σ Q safe).imp_right fun checked =>
    tracks.between gone nofun (tracks.renewed checked)⟩

end Proof.Setting
