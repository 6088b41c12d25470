import Proof.Flow.Sound
import Proof.Run.Caller
/-! The edges of the program, and what its phis do to the values. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode
open Spec.Source (Values)

variable (c : Setting)

/-- The cells of some values, one after another. -/
def valueCells (values : List Nat) : List Nat :=
  values.flatMap fun value => List.range' c.base.values[value]!.first c.base.values[value]!.len

/-- The plan has a node for the block or the edge `origin`. -/
def IsPlanned (origin : Nat) :
    Prop := origin < c.base.positions.size ∧ c.base.positions[origin]! ≠ NONE

/-- One of the edges of `program` from `first` on leads to `origin`, and passes `cells`. -/
def HasEdge (program : Program) (first origin : Nat) (cells : List Nat) : Prop :=
  c.IsPlanned origin ∧ ∃ index, first ≤ index ∧ index < program.edges.size ∧
    program.edges[index]!.target = c.base.positions[origin]! ∧
    cells <+: program.passed.toList.drop program.edges[index]!.passed

/-- `new` has more edges, and the same ops. -/
structure Links (model new : Model) : Prop extends c.Grows model new where
  ops : new.program.ops = model.program.ops

variable {c} {model middle new : Model} {first origin number : Nat} {cells : List Nat}

theorem HasEdge.mono {small large : Program} {earlier : Nat}
    (has : c.HasEdge small first origin cells)
    (precedes : Precedes small large) (low : earlier ≤ first) :
    c.HasEdge large earlier origin cells := by
  have ⟨planned, index, _, inside, target, passed⟩ := has
  have ⟨_, is⟩ := precedes.passed
  refine ⟨planned, index, by omega, Nat.lt_of_lt_of_le inside precedes.edges_le, ?_⟩
  rw [precedes.edge inside, ← is, List.drop_append]
  exact ⟨target, passed.trans (List.prefix_append ..)⟩

theorem Links.trans (one : c.Links model middle) (two : c.Links middle new) : c.Links model new :=
  ⟨one.toGrows.trans two.toGrows, two.ops.trans one.ops⟩

theorem Links.emitted (links : c.Links middle new) : emitted model new = emitted model middle := by
  rw [Proof.emitted, steps, links.ops]; rfl

private theorem Ready.links (ready : c.Ready model) (edges : Array Program.Edge)
    (passed : Array Nat) (more : model.program.edges.toList <+: edges.toList)
    (also : model.program.passed.toList <+: passed.toList) :
    c.Links model { model with program := { model.program with edges, passed } } :=
  ⟨⟨{ ready with toFits := { ready.toFits with } }, ⟨List.prefix_refl _, more, also⟩, rfl⟩, rfl⟩

theorem lead_to_spec (ready : c.Ready model) : wp (model.lead_to origin) fun new =>
    c.Links model new ∧ c.HasEdge new.program model.program.edges.size origin [] := by
  wp_simp [Model.lead_to]
  exact fun inside planned => ⟨ready.links _ _ (by simp) (List.prefix_refl
    _), by rw [IsPlanned, ← ready.positions]; exact ⟨inside, planned⟩, _, Nat.le_refl _, by
    simp [ready.positions]⟩

private theorem pass_spec {span : Span} :
    wp (Rust.forRange span.start span.end (Model.edge.loop1 c.input) model) fun new =>
      model.values = c.base.values → ∃ passed,
      new = { model with program := { model.program with passed } } ∧
      passed.toList = model.program.passed.toList ++ c.valueCells (items c.input.passed span) := by
  intro new ran values
  revert new
  refine wp_forRange (fun next new => ∃ passed,
    new = { model with program := { model.program with passed } } ∧
    passed.toList = model.program.passed.toList ++ c.valueCells (items c.input.passed ⟨span.start,
    next⟩)) ⟨_, rfl, by simp [items_nil, valueCells]⟩ ?_ ?_
  · rintro next _ low - ⟨before, rfl, is⟩
    simp only [items_snoc low, valueCells, List.flatMap_append, List.flatMap_singleton,
      ← List.append_assoc] at is ⊢
    wp_simp [Model.edge.loop1, Extent.at, ← is]
    rw [show c.base.values[c.input.passed[next]!]! =
      model.values[c.input.passed[next]!]! by rw [values]]
    generalize model.values[c.input.passed[next]!]! = value
    refine fun _ _ _ => wp_forRange (fun cell new => ∃ passed,
      new = { model with program := { model.program with passed } } ∧
        passed.toList = before.toList ++ List.range' value.first (cell - value.first))
      ⟨_, rfl, by simp⟩ ?_ (by simp)
    rintro _ _ low - ⟨_, rfl, is⟩
    obtain ⟨i, rfl⟩ := Nat.exists_eq_add_of_le low
    exact wp_some.2 ⟨_, rfl, by simp [is, Nat.add_assoc, List.range'_concat]⟩
  · simp only [items, show max span.start span.end - span.start = span.end - span.start by omega]
    exact fun _ => id

theorem edge_spec (ready : c.Ready model) : wp (model.edge c.input number) fun new =>
    c.Links model new ∧ c.HasEdge new.program model.program.edges.size c.input.edges[number]!.target
      (c.valueCells (items c.input.passed c.input.edges[number]!.passed)) := by
  wp_simp [Model.edge, Model.lead_to]
  refine fun _ inside planned => (pass_spec (c := c)).mono fun _ passes => ?_
  obtain ⟨passed, rfl, is⟩ := passes ready.values
  exact ⟨ready.links _ _ (by simp) ⟨_,
    is.symm⟩, by rw [IsPlanned, ← ready.positions]; exact ⟨inside, planned⟩, _, Nat.le_refl _, by
    simp [ready.positions, is]⟩

/-- A loop in which some rounds add an edge. -/
theorem loop_links {start stop : Nat} {body : Nat → Model → Option Model}
    (ready : c.Ready model) (wanted : Nat → Nat → List Nat → Prop) (each : ∀ index middle,
    c.Ready middle → wp (body index middle) fun new => c.Links middle new ∧ ∀ origin cells,
    wanted index origin cells → c.HasEdge new.program middle.program.edges.size origin cells) :
    wp (Rust.forRange start stop body model) fun new => c.Links model new ∧ ∀ index,
      start ≤ index → index < stop → ∀ origin cells, wanted index origin cells →
      c.HasEdge new.program model.program.edges.size origin cells := by
  refine wp_forRange (fun next new => c.Links model new ∧ ∀ index, start ≤ index → index < next →
    ∀ origin cells, wanted index origin cells → c.HasEdge new.program model.program.edges.size
    origin cells) ⟨⟨ready.refl, rfl⟩, by omega⟩ (fun next _ _ _ ⟨links, earlier⟩ => ?_) fun _ =>
    And.imp_right fun all _ low _ => all _ low (by omega)
  refine (each next _ links.ready).mono fun _ ⟨more, new⟩ =>
    ⟨links.trans more, fun index low _ _ _ is => ?_⟩
  exact if last : index = next then (new _ _ (last ▸ is)).mono .refl links.precedes.edges_le
    else (earlier _ low (by omega) _ _ is).mono more.precedes (Nat.le_refl _)

theorem entries_spec (ready : c.Ready model) :
    wp (model.entries c.input) fun new => c.Links model new ∧
      ∀ block < c.input.blocks.size, c.input.blocks[block]!.is_entry = true →
      c.HasEdge new.program model.program.edges.size block [] := by
  refine (loop_links ready (fun block origin cells => c.input.blocks[block]!.is_entry = true ∧
    origin = block ∧ cells = []) fun block _ ready => ?_).mono
    fun _ => And.imp_right fun all _ inside is => all _ (Nat.zero_le _) inside _ _ ⟨is, rfl, rfl⟩
  wp_simp [Model.entries.loop1]
  exact fun _ => ⟨fun _ => (lead_to_spec ready).mono fun _ => by simp +contextual,
    fun other => ⟨⟨ready.refl, rfl⟩, by simp [other]⟩⟩

/-! ## Phis -/

theorem phis_emits {span : Span} (fits : c.Fits model)
    (typed : ∀ phi, Within span phi → HasType c.input c.input.phis[phi]!) :
    wp (Rust.forRange span.start span.end (Model.block'.loop1 c.input) model) fun new =>
      ∃ ops, Emits model new ops ∧ ops.map (·.cell) = c.valueCells (items c.input.phis span) := by
  refine wp_forRange (fun next new => ∃ ops, Emits model new ops ∧
    ops.map (·.cell) = c.valueCells (items c.input.phis ⟨span.start, next⟩))
    ⟨_, .refl, by simp [items_nil, valueCells]⟩ (fun next _ low high ⟨_, emits, is⟩ => ?_) ?_
  · wp_simp [Model.block'.loop1, (fits.extends emits.extends).values]
    refine fun _ _ _ => fill_emits.mono fun _ more => ⟨_, emits.trans more, ?_⟩
    simp only [items_snoc low, valueCells, List.flatMap_append, List.flatMap_singleton,
      List.map_append, is, List.map_map, List.range'_eq_map_range]
    refine congrArg _ (List.map_congr_left fun i small => get_consecutive ?_)
    have := (value_ghosts (typed _ ⟨low, high⟩).1).high; have := List.mem_range.1 small
    omega
  · simp only [items, show max span.start span.end - span.start = span.end - span.start by omega]
    exact fun _ => id

/-- The value that a phi gets, or any other value itself. -/
def passedTo (phis passed : List Nat) (value : Nat) :
    Nat := ((phis.zip passed).lookup value).getD value

private theorem passedTo_other {phis passed : List Nat} {value : Nat} (other : value ∉ phis) :
    passedTo phis passed value = value := by
  rw [passedTo, List.lookup_eq_none_iff.2 fun _ member => ?_]
  · rfl
  · exact bne_iff_ne.2 fun same => other (same ▸ (List.of_mem_zip member).1)

private theorem map_passedTo {phis passed : List Nat}
    (nodup : phis.Nodup) (arity : passed.length = phis.length) :
    phis.map (passedTo phis passed) = passed := by
  induction phis generalizing passed with
  | nil => exact (List.eq_nil_of_length_eq_zero arity).symm
  | cons phi phis rest =>
    obtain _ | ⟨value, passed⟩ := passed
    · cases arity
    rw [List.nodup_cons] at nodup
    refine List.cons_eq_cons.2 ⟨by simp [passedTo],
      .trans (List.map_congr_left fun other member => ?_) (rest nodup.2 (Nat.succ.inj arity))⟩
    simp [passedTo, List.lookup_cons, beq_false_of_ne fun same : other = phi =>
      nodup.1 (same ▸ member)]

variable (c) in
/-- `passed` has a value of the right type for each phi of `block`. -/
structure Passes (block : Nat) (passed : List Nat) : Prop where
  inside : ∀ value ∈ passed, value < c.input.values.size
  types : passed.map c.f.ty = (c.f.block block).phis.map c.f.ty

theorem passes_edge (inside : number < c.input.edges.size) :
    c.Passes c.input.edges[number]!.target
      (items c.input.passed c.input.edges[number]!.passed) := by
  have shape := c.facts.shape.edge number inside
  have := shape.arity
  refine ⟨fun _ member => ?_, List.ext_getElem? fun k => ?_⟩
  · obtain ⟨_, ⟨low, high⟩, rfl⟩ := mem_items.1 member
    obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le low
    exact (shape.passed k high).1.1
  · simp only [function, Spec.Decode.block, List.getElem?_map, getElem?_items]
    split
    · rw [if_pos (by omega)]
      exact congrArg (some ∘ ty) (shape.passed k ‹_›).2
    · rw [if_neg (by omega)]

/-- The cells of a block's phis can take those of the passed values, all at once. -/
theorem Remembers.cross {σ snapshots : Contents Payload} {values : Values}
    {block : Nat} {passed : List Nat} (remembers : c.Remembers σ values snapshots)
    (inside : block < c.input.blocks.size) (passes : c.Passes block passed) :
    ∃ σ', c.Remembers σ' (values ∘ passedTo (c.f.block block).phis passed) snapshots ∧
      (c.valueCells (c.f.block block).phis).map σ' = (c.valueCells passed).map σ ∧
      (∀ cell, cell ∉ c.valueCells (c.f.block block).phis → σ' cell = σ cell) ∧
      ∀ cell < c.cells.memory.end, σ' cell = σ cell := by
  have shape := c.facts.shape.phis block inside
  have assigns value (member : value ∈ (c.f.block block).phis) : Assigns c.input
    (c.input.insts.size + block) value := .inr ⟨block, inside, rfl, mem_items.1 member⟩
  have nodup : (c.f.block block).phis.Nodup := List.pairwise_map.2 <|
    (List.pairwise_lt_range' ..).imp_of_mem fun one other less => by
      rw [List.mem_range'_1] at one other
      exact shape.differ _ _ one.1 less (by omega)
  obtain ⟨exist, types⟩ := passes
  generalize (c.f.block block).phis = phis at *
  have is := map_passedTo (passed := passed) nodup (by simpa using congrArg List.length types)
  have others value := @passedTo_other phis passed value
  generalize passedTo phis passed = source at *
  subst is
  rw [List.map_map, List.map_inj_left] at types
  rw [List.forall_mem_map] at exist
  have small value member := (c.facts.shape.assigned_has_type (assigns value member)).1
  have len value (member : value ∈ phis) :
    c.base.values[source value]!.len = c.base.values[value]!.len :=
    (c.ghosts.value _ (exist _ member)).1.unique <| show c.g.Measures
    ((c.f.ty ∘ source) value).size _ from types _ member ▸ (c.ghosts.value _ (small _ member)).1
  have ⟨σ', taken, spared⟩ := c.exists_assigned σ (· ∈ phis) fun value i =>
    σ (c.base.values[source value]!.first + i)
  refine ⟨σ', remembers.assign (· ∈ phis) (fun _ _ _ none => spared _ fun _ a b is =>
    none _ a b (.inl is)) (fun _ other => congrArg values (others _ other))
    fun value exists' member => ?_, ?_, fun _ outside => spared _ fun _ _ member is =>
    outside (List.mem_flatMap.2 ⟨_, member, List.mem_range'_1.2 is⟩),
    fun _ _ => spared _ fun _ exists' _ _ => by have := value_bounds exists'; omega⟩
  · have describes := c.facts.knows.values.describes value exists'
    have alone := (c.accepted.knows.noted _ _ (assigns value member)).alone
    have holds := remembers.value _ (exist _ member)
    rw [len _ member, show c.f.ty (source value) = _ from types _ member] at holds
    refine ⟨holds.congr (taken _ exists' member), fun constant => ?_, fun remade => ?_⟩
    · have ⟨⟨_, _⟩, once⟩ := describes.constant (c.facts.is_constant.1 constant).2
      have := alone once; omega
    · have ⟨_, once, _⟩ := describes.remade (c.ghosts.remade _ remade).2.1
      have := alone once; omega
  · simp only [valueCells, List.flatMap_map, List.map_flatMap]
    refine congrArg List.flatten (List.map_congr_left fun value member => ?_)
    simp only [len _ member, List.range'_eq_map_range, List.map_map]
    exact List.map_congr_left fun i inside =>
      taken _ (small _ member) member i (List.mem_range.1 inside)

end Proof.Setting
