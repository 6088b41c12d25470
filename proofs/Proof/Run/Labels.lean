import Proof.Model.Read
import Proof.Run.Progress
/-! The reads of label ranges. A range that is not read again still finds its value, since no op has
written a cell that its last read looked at. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode

variable (c : Setting)

/-- The value that the range `number` is for. -/
abbrev labelled (number : Nat) : Nat := c.input.labels[c.input.ranges[number]!.label]!

/-- Wherever the steps `reads` find their values, so does a debugger for the range `number`. -/
structure Shows (number : Nat) (reads : List Step) : Prop where
  touches : c.MayTouch (place c.input.ranges[number]!.place) (c.f.ty (c.labelled number)).size false
  plain : ∀ σ values snapshots, c.Remembers σ values snapshots →
    (c.f.ty (c.labelled number)).isTraced = false → ∀ step ∈ reads, c.w.Plain (σ step.cell)
  covers : ∀ holdsScratch outgoing σ store values snapshots,
    c.Stored holdsScratch outgoing σ store → c.Remembers σ values snapshots → (∀ step ∈ reads,
    Has (σ step.source) (σ step.cell)) →
    (Spec.fetch c.meaning c.f store (place c.input.ranges[number]!.place)
    (c.f.ty (c.labelled number)).size (c.f.ty (c.labelled number))).Covers
      (values (c.f.labelled (c.labelled number)))

/-- The range `number`, last read by `reads`, belongs in the watch's `list`. -/
def Concerns (number : Nat) (reads : List Step) (list : Nat) : Prop :=
  list = 0 ∧ (c.f.ty (c.labelled number)).isTraced = true ∨
    ∃ step ∈ reads, list = step.cell + 1 ∨ list = step.source + 1

/-- `step` spoils the ranges in the watch's `list`. -/
def Hits (step : Step) (list : Nat) : Prop :=
  step.kind = .Collect ∧ list = 0 ∨ ∃ cell, step.Writes cell ∧ list = cell + 1

def Guards (watch : Watch) (number : Nat) (reads : List Step) : Prop :=
  c.Shows number reads ∧ ∀ list, c.Concerns number reads list → watch.Watches list number

/-- Each range that goes on at `inst` is watched, and has its value unless an op since the last
labels spoils it. -/
def Labelled (inst : Nat) (model : Model) (σ : Contents Payload) : Prop :=
  ∀ number < c.input.ranges.size, c.input.ranges[number]!.insts.start < inst →
    inst < c.input.ranges[number]!.insts.end → model.watch.seen_by_labels ≤ model.program.ops.size ∧
    ∃ reads, c.Guards model.watch number reads ∧
      ((∀ step ∈ (steps model.program).drop model.watch.seen_by_labels, ∀ list,
        c.Concerns number reads list → ¬Hits step list) →
      ∀ step ∈ reads, Has (σ step.source) (σ step.cell) ∧
        ((c.f.ty (c.labelled number)).isTraced = false → c.w.Plain (σ step.cell)))

variable {c} {model middle new : Model} {σ σ' : Contents Payload} {inst number : Nat}
  {ops : List Step}

theorem Labelled.step (labelled : c.Labelled inst model σ) (advances : c.Advances model new)
    (frame : c.w.Frame (emitted model new) σ σ') : c.Labelled inst new σ' := by
  intro number inside low high
  have ⟨seen, reads, guards, found⟩ := labelled number inside low high
  have ⟨_, watch⟩ := advances.watch
  rw [watch]
  refine ⟨Nat.le_trans seen advances.precedes.ops_le, reads, guards, fun spared step member => ?_⟩
  rw [advances.precedes.drop seen, List.forall_mem_append] at spared
  have ⟨has, plain⟩ := found spared.1 step member
  have same cell (is : cell = step.cell ∨ cell = step.source) (agrees : σ step.cell = σ cell) :
      σ' cell = σ cell := by
    refine frame cell (fun _ later writes => spared.2 _ later _ (.inr ⟨step, member, by omega⟩)
      (.inr ⟨cell, writes, rfl⟩)) (.inr ?_)
    cases traced : (c.f.ty (c.labelled number)).isTraced
    · exact .inl (agrees ▸ plain traced)
    · exact .inr fun _ later collects =>
        spared.2 _ later 0 (.inl ⟨rfl, traced⟩) (.inl ⟨collects, rfl⟩)
  rw [same _ (.inl rfl) rfl]
  exact ⟨has.imp_right fun agrees => agrees.trans (same _ (.inr rfl) agrees).symm, plain⟩

/-- No range goes on into a block. -/
theorem labelled_first {block : Nat} (inside : block < c.input.blocks.size) :
    c.Labelled c.input.blocks[block]!.insts.start model σ := by
  intro number exists' low high
  have ⟨other, also, _, _, _⟩ := (c.accepted.label number exists').block
  have one := c.accepted.knows.block block inside _ ⟨Nat.le_refl _,
    (c.facts.shape.spans _ inside).insts.1⟩
  have two := c.accepted.knows.block other also c.input.blocks[block]!.insts.start (by omega)
  obtain rfl : block = other := one.symm.trans two
  omega

private theorem in_bounds (inside : number < c.input.ranges.size) :
    c.InBounds (c.f.ty (c.labelled number)).size (place c.input.ranges[number]!.place) := by
  have allowed := c.accepted.legal.label_fits _ (List.mem_map.2
    ⟨c.input.ranges[number]!, by simp [inside], rfl⟩)
  dsimp only at allowed
  generalize place c.input.ranges[number]!.place = it at allowed
  match it with
  | .slot .frame _ => exact allowed.2.2.1.1
  | .slot .outgoing _ => exact absurd rfl allowed.1
  | .constant _ => exact allowed.2.1
  | .slot .incoming _ | .reg _ | .nowhere | .invalid => trivial

variable (c) in
private def AreReads (ops : List Step) :
    Prop := ∀ step ∈ ops, step.kind = .Read ∧ c.w.storageEnd ≤ step.cell

private theorem read_label_spec (fits : c.Fits model) :
    wp (model.read_label c.input c.known number) fun new => ∃ middle watch reads,
      new = { middle with watch } ∧ Emits model middle reads ∧ AreReads c reads ∧
      Lengthens model.watch watch ∧ c.Guards watch number reads := by
  wp_simp [Model.read_label, fits.values]
  intro inside _
  wp_call labelled_spec c.facts _ with origin ⟨(is : c.f.labelled _ = _), exists', same⟩ - -
  have ghosts := value_ghosts exists'
  rw [same] at ghosts ⊢
  wp_call c.lowersRead _ _ _ _ _ _ fits ghosts (in_bounds inside)
    with middle ⟨reads, emits, are, touches, covers⟩
  have sameType : c.f.ty origin = c.f.ty (c.labelled number) := congrArg ty same
  have holds {σ values snapshots} (remembers : c.Remembers σ values snapshots) :=
    sameType ▸ remembers.value origin exists'
  have shows : c.Shows number reads := by
    refine ⟨touches, fun _ _ _ remembers untraced step member => ?_,
      fun _ _ _ _ _ _ stored remembers found =>
      is ▸ covers _ _ _ _ _ _ _ stored remembers (holds remembers) found⟩
    have ⟨_, i, inside, is⟩ := are step member
    exact is ▸ ((holds remembers).cell i inside).plain untraced
  replace are : AreReads c reads := fun step member => (are step member).imp_right
    fun ⟨_, _, is⟩ => is ▸ Nat.le_add_right_of_le ghosts.low
  refine wp_forRange (fun next new => ∃ watch, new = { middle with watch } ∧
    Lengthens model.watch watch ∧ ∀ index, model.program.ops.size ≤ index →
    index < next → watch.Watches (middle.program.ops[index]!.cell + 1) number ∧
    watch.Watches (middle.program.ops[index]!.from + 1) number) ⟨middle.watch, rfl,
    emits.extends.watch ▸ .refl, by omega⟩ ?_ ?_
  · rintro next _ - - ⟨watch, rfl, longer, earlier⟩
    wp_simp [Model.read_label.loop1]
    intro _ _
    wp_call watch_add_spec with _ ⟨one, cell⟩ - -
    wp_call watch_add_spec with _ ⟨two, source⟩
    refine ⟨_, rfl, longer.trans (one.trans two), fun index low _ => ?_⟩
    exact if last : index = next then last ▸ ⟨two.watches _ _ cell, source⟩
      else (earlier index low (by omega)).imp ((one.trans two).watches _ _)
        ((one.trans two).watches _ _)
  rintro _ ⟨watch, rfl, longer, all⟩
  have cells list : (∃ step ∈ reads, list = step.cell + 1 ∨ list = step.source + 1) →
      watch.Watches list number := by
    rintro ⟨step, member, is⟩
    obtain ⟨index, low, high, rfl⟩ := mem_drop_steps.1 (emitted_of emits.steps ▸ member)
    exact is.elim (· ▸ (all index low (by omega)).1) (· ▸ (all index low (by omega)).2)
  refine ⟨fun _ => ?_, fun untraced => ⟨middle, watch, reads, rfl, emits, are, longer, shows, fun
    list concerns => cells list (concerns.resolve_left fun is => nomatch untraced.symm.trans is.2)⟩⟩
  wp_call watch_add_spec with _ ⟨more, collector⟩
  exact ⟨middle, _, reads, rfl, emits, are, longer.trans more, shows,
    fun list concerns => concerns.elim (·.1 ▸ collector) (more.watches _ _ <| cells list ·)⟩

private theorem spoil_all_spec {seen stop : Nat} :
    wp (Rust.forRange seen stop Model.labels.loop1 model) fun new => ∃ watch,
      new = { model with watch } ∧ Spoils model.watch watch fun list => ∃ index, seen ≤ index ∧
      index < max seen stop ∧ Hits (.of model.program.ops[index]!) list := by
  refine wp_forRange (fun next new => ∃ watch, new = { model with watch } ∧ Spoils model.watch watch
    fun list => ∃ index, seen ≤ index ∧ index < next ∧ Hits (.of model.program.ops[index]!) list)
    ⟨_, rfl, .refl fun _ ⟨_, _, _, _⟩ => by omega⟩ ?_ fun _ => id
  rintro next _ - - ⟨watch, rfl, spoils⟩
  refine wp.mono (post := fun new => ∃ later, new = { model with watch := later } ∧ ∃ isSpoiled,
    Spoils watch later isSpoiled ∧ ∀ list, Hits (.of model.program.ops[next]!) list →
    isSpoiled list) ?_ ?_
  · wp_simp [Model.labels.loop1]
    refine fun _ => ⟨fun collects => ?_, fun calm => ⟨fun _ _ => ?_, fun spares => ?_⟩⟩
    · refine spoil_spec.mono fun _ more => ⟨_, rfl, _, more, fun _ hits => ?_⟩
      exact (hits.resolve_right fun ⟨_, writes, _⟩ => writes.2.2.2 collects).2
    · refine spoil_spec.mono fun _ more => ⟨_, rfl, _, more, fun _ hits => ?_⟩
      obtain ⟨_, ⟨rfl, _⟩, is⟩ := hits.resolve_left (calm ·.1)
      exact is
    · refine ⟨_, rfl, fun _ => False, .refl fun _ => id, fun _ hits => ?_⟩
      have ⟨_, writes, _⟩ := hits.resolve_left (calm ·.1)
      exact nomatch spares.symm.trans (writes_of writes).2.2
  · refine fun _ ⟨later, is, _, more, all⟩ =>
      ⟨later, is, spoils.trans more fun list ⟨index, low, _, hits⟩ => ?_⟩
    exact if last : index = next then .inr (all _ (last ▸ hits)) else .inl ⟨index,
      low, by omega, hits⟩

private theorem _root_.Proof.Emits.rewatch (emits : Emits model new ops) (watch : Watch) :
    Emits { model with watch } { new with watch } ops := by
  obtain ⟨⟨_, _, _, rfl⟩, steps⟩ := emits
  exact ⟨⟨_, _, _, rfl⟩, steps⟩

variable (c) in
/-- The ranges of `watch` that are due at `inst` have been read by `ops`, or are due from `next`
on. -/
private structure Served (inst : Nat) (watch : Watch) (next : Nat) (later : Watch)
    (ops : List Step) : Prop where
  same : ∃ links watching is_due, later = { watch with links, watching, is_due }
  reads : AreReads c ops
  links : ∀ range first, Listed watch.links range first → Listed later.links range first
  watches : ∀ list range, watch.Watches list range → later.Watches list range
  due : ∀ number, Within c.input.ranges[number]!.insts inst → watch.IsDue 0 number →
    later.IsDue next number ∨ ∃ reads, reads ⊆ ops ∧ c.Guards later number reads

private theorem read_due_spec {watch : Watch} (fits : c.Fits model) :
    wp (Rust.forRange 0 watch.due.size (Model.labels.loop2 c.input c.known inst)
      { model with watch }) fun new => ∃ middle later ops, new = { middle with watch := later } ∧
      Emits model middle ops ∧ Served c inst watch watch.due.size later ops := by
  refine wp_forBelow (fun next new => ∃ middle later ops, new = { middle with watch := later } ∧
    Emits model middle ops ∧ Served c inst watch next later ops) ⟨model, watch, [], rfl, .refl,
    ⟨_, _, _, rfl⟩, nofun, fun _ _ => id, fun _ _ => id, fun _ _ => .inl⟩ ?_ fun _ => id
  rintro next _ - ⟨middle, later, ops, rfl, emits, served⟩
  have skips (idle : Within c.input.ranges[later.due[next]!]!.insts inst →
      later.is_due[later.due[next]!]! = false) : Served c inst watch (next + 1) later ops := by
    refine { served with
      due := fun number within was => (served.due number within was).imp_left ?_ }
    refine fun ⟨marked, index, _, high, is⟩ => ⟨marked, index, Nat.lt_of_le_of_ne ‹_› ?_, high, is⟩
    rintro rfl
    simp [is, within, marked] at idle
  wp_simp [Model.labels.loop2]
  refine fun _ _ => ⟨fun _ _ _ => ⟨fun _ _ => ?_, fun idle => ⟨_, _, _, rfl, emits,
    skips fun _ => idle⟩⟩, fun outside => ⟨_, _, _, rfl, emits, skips (absurd · outside)⟩⟩
  wp_call read_label_spec (c := c) (by exact { fits.extends emits.extends with })
    with _ ⟨last, _, reads, rfl, more, are, longer, guards⟩
  refine ⟨{ last with watch := middle.watch }, _, _, rfl,
    emits.trans (more.rewatch middle.watch), ?_, List.forall_mem_append.2 ⟨served.reads, are⟩,
    fun _ _ was => longer.links _ _ (served.links _ _ was),
    fun _ _ was => longer.watches _ _ (served.watches _ _ was), fun number within was => ?_⟩
  · obtain ⟨_, _, _, rfl⟩ := served.same
    obtain ⟨_, _, rfl⟩ := longer.same
    exact ⟨_, _, _, rfl⟩
  by_cases same : number = later.due[next]!
  · exact .inr ⟨reads, List.subset_append_right .., same ▸ guards⟩
  refine (served.due number within was).imp (fun ⟨marked, index, _, high, is⟩ => ?_)
    fun ⟨_, part, shows, lists⟩ => ⟨_, List.subset_append_of_subset_left _ part, shows,
    fun _ is => longer.watches _ _ (lists _ is)⟩
  obtain ⟨_, _, rfl⟩ := longer.same
  exact ⟨(get_set ..).trans ((if_neg (same ·.1)).trans marked), index,
    Nat.lt_of_le_of_ne ‹_› fun first => same (first ▸ is.symm), high, is⟩

/-- Whatever the log has, the labels of `inst` add only right events, and nothing else changes. -/
theorem read_labels {seen : Spec.Source.State} {state : Spec.Allocated.State}
    {snapshots : Contents Payload} (related : c.Related model σ seen.early snapshots seen state)
    (found : ∀ number < c.input.ranges.size, Within c.input.ranges[number]!.insts inst →
    ∃ reads, c.Shows number reads ∧ ∀ step ∈ reads, Has (σ step.source) (σ step.cell)) :
    c.Related model σ seen.early snapshots seen
      (Spec.Allocated.readLabels c.f c.a c.meaning inst state) := by
  refine List.foldlRecOn (motive := c.Related model σ seen.early snapshots seen) _ _ related ?_
  intro state ⟨stored, remembers, logs⟩ range member
  obtain ⟨_, listed, rfl⟩ := List.mem_map.1 member
  obtain ⟨number, inside, rfl⟩ := List.getElem_of_mem listed
  rw [Array.getElem_toList, ← getElem!_pos c.input.ranges number inside]
  dsimp only
  split
  · have ⟨reads, shows, has⟩ := found number inside ‹_›
    have covers := shows.covers _ _ _ _ _ _ stored remembers has
    have touches := shows.touches
    generalize place c.input.ranges[number]!.place = it at *
    cases it <;> refine ⟨stored, remembers, List.forall_mem_cons.2 ⟨covers, ?_⟩⟩
    case slot => exact List.forall_mem_cons.2 ⟨touches _ _ _ rfl, logs⟩
    all_goals exact logs
  · exact ⟨stored, remembers, logs⟩

theorem labels_spec (ready : c.Ready model) :
    wp (model.labels c.input c.known inst) fun new => ∃ middle ops watch,
      new = { middle with watch } ∧ Emits model middle ops ∧ Starts c.input watch ∧
      watch.seen_by_calls = model.watch.seen_by_calls ∧ ∀ σ values snapshots Q,
      c.Remembers σ values snapshots → c.Labelled inst model σ → c.w.Safe ops σ Q →
      Q σ ∧ c.Labelled (inst + 1) new σ ∧ ∀ number < c.input.ranges.size,
      Within c.input.ranges[number]!.insts inst → ∃ reads, c.Shows number reads ∧ ∀ step ∈ reads,
      Has (σ step.source) (σ step.cell) := by
  wp_simp [Model.labels]
  intro _
  wp_call make_due_spec with _ ⟨⟨_, _, rfl⟩, started⟩
  wp_call spoil_all_spec with _ ⟨watch, rfl, spoils⟩
  wp_call read_due_spec (model := model) ready.toFits
    with _ ⟨middle, later, ops, rfl, emits, served⟩
  have ⟨_, _, _, isWatch⟩ := spoils.same
  have ⟨_, _, _, isLater⟩ := served.same
  refine ⟨middle, ops, _, rfl, emits, fun range inside => ?_, by rw [isLater, isWatch], ?_⟩
  · have listed := served.links range _ (by rw [isWatch]; exact ready.starts range inside)
    subst isLater isWatch
    exact listed
  intro σ values snapshots Q remembers labelled safe
  obtain ⟨_, done, rfl, has⟩ :=
    Leads.reads (P := fun σ' => σ = σ' ∧ _) served.reads (⟨rfl, ·⟩) Q safe
  have found number (inside : number < c.input.ranges.size)
      (within : Within c.input.ranges[number]!.insts inst) :
      ∃ reads, c.Guards later number reads ∧ ∀ step ∈ reads, Has (σ step.source) (σ step.cell) := by
    by_cases isDue : watch.IsDue 0 number
    · have ⟨reads, part, guards⟩ := (served.due number within isDue).resolve_left
        fun ⟨_, _, low, high, _⟩ => by rw [isLater] at high; exact Nat.not_lt.2 low high
      exact ⟨reads, guards, fun _ member => has _ (part member)⟩
    have ⟨_, reads, ⟨shows, lists⟩, old⟩ :=
      labelled number inside (Nat.lt_of_le_of_ne within.1 fun first =>
      isDue (spoils.due _ (started _ (.inr (first ▸ ready.starts number inside))))) within.2
    have spared list concerns :=
      (spoils.watches list number (lists list concerns)).resolve_left isDue
    refine ⟨reads, ⟨shows, fun list is => served.watches _ _ (spared list is).2⟩,
      fun _ member => (old ?_ _ member).1⟩
    intro _ member list concerns hits
    obtain ⟨index, low, high, rfl⟩ := mem_drop_steps.1 member
    exact (spared list concerns).1 ⟨index, low, Nat.lt_of_lt_of_le high (Nat.le_max_right ..), hits⟩
  refine ⟨done, fun number inside _ _ => ?_, fun number inside low high =>
    (found number inside ⟨low, high⟩).imp fun _ => And.imp_left (·.1)⟩
  have ⟨reads, guards, has⟩ := found number inside (by omega)
  exact ⟨Nat.le_refl _, reads, guards, fun _ step member =>
    ⟨has step member, (guards.1.plain _ _ _ remembers · step member)⟩⟩

end Proof.Setting
