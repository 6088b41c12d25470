import Proof.Run.Progress
/-! Where the snapshots are, and the steps that take and check them. -/
namespace Proof.Setting
open Kernel CellMachine

variable (c : Setting)

/-- How many cells memory has. -/
abbrev slots : Nat := c.cells.memory.end - c.cells.memory.start

/-- The first ghost of the snapshot of `inst`. -/
def snapshot (inst : Nat) : Nat :=
  c.base.program.snapshots.start + c.known.twice.toList.idxOf inst * c.slots

/-- The instruction `inst` returns twice. -/
def Twice (inst : Nat) : Prop := inst < c.input.insts.size ∧ (c.f.inst inst).returnsTwice = true

variable {c} {model middle new : Model} {inst other index slot itself : Nat} {why : Why}

theorem twice_iff : c.Twice inst ↔ inst ∈ c.known.twice.toList := by
  simp only [c.accepted.knows.twice, marked, List.mem_filter, List.mem_range]
  rfl

theorem Twice.listed (twice : c.Twice inst) :
    c.known.twice.toList.idxOf inst < c.known.twice.size ∧
      c.known.twice[c.known.twice.toList.idxOf inst]! = inst := by
  have inside := List.idxOf_lt_length_of_mem (twice_iff.1 twice)
  exact ⟨inside, (getElem!_pos c.known.twice _ inside).trans (List.getElem_idxOf inside)⟩

private theorem idxOf_twice (inside : index < c.known.twice.size) :
    c.known.twice.toList.idxOf c.known.twice[index]! = index := by
  have nodup : c.known.twice.toList.Nodup := c.accepted.knows.twice ▸ List.nodup_range.filter _
  rw [getElem!_pos c.known.twice _ inside]
  exact nodup.idxOf_getElem index inside

theorem snapshots_low (c : Setting) : c.cells.memory.end ≤ c.base.program.snapshots.start := by
  have := c.ghosts.callers; have := c.ghosts.declared
  simp only [Setting.cells]
  omega

theorem Twice.within (twice : c.Twice inst) (room : HasSnapshots c.known c.base) {i : Nat}
    (inside : i < c.slots) : Within c.base.program.snapshots (c.snapshot inst + i) := by
  have := Nat.succ_mul .. ▸ Nat.mul_le_mul_right c.slots twice.listed.1
  have : _ = _ + _ * c.slots := room
  unfold snapshot
  omega

theorem Twice.apart (one : c.Twice inst) (two : c.Twice other) (differ : other ≠ inst) :
    c.snapshot inst + c.slots ≤ c.snapshot other ∨
      c.snapshot other + c.slots ≤ c.snapshot inst := by
  have below {a b : Nat} (less : a < b) := Nat.succ_mul .. ▸ Nat.mul_le_mul_right c.slots less
  unfold snapshot
  rcases Nat.lt_trichotomy (c.known.twice.toList.idxOf inst) (c.known.twice.toList.idxOf other)
    with less | same | less
  · have := below less; omega
  · exact absurd (by rw [← one.listed.2, same, two.listed.2]) differ
  · have := below less; omega

private theorem snapshot_spec (ready : c.Ready model) (inside : index < c.known.twice.size) :
    wp (model.snapshot index slot)
      (· = c.snapshot c.known.twice[index]! + (slot - c.cells.memory.start)) := by
  wp_steps [Model.snapshot, ready.cells, ready.storage_end, ready.snapshots, snapshot,
    idxOf_twice inside]

/-- `new` has more `Keep` steps, and among them all that are `wanted`. -/
private def Checks (model new : Model) (wanted : Step → Prop) : Prop :=
  ∃ ops, Emits model new ops ∧ (∀ step ∈ ops, step.kind = .Keep) ∧ ∀ step, wanted step → step ∈ ops

private theorem Checks.mono {wanted fewer : Step → Prop} (checks : Checks model new wanted)
    (imp : ∀ step, fewer step → wanted step) : Checks model new fewer :=
  checks.imp fun _ ⟨emits, keeps, has⟩ => ⟨emits, keeps, fun _ is => has _ (imp _ is)⟩

private theorem Checks.none {wanted : Step → Prop} (none : ∀ step, ¬wanted step) :
    Checks model model wanted :=
  ⟨[], .refl, nofun, fun _ is => absurd is (none _)⟩

private theorem loop_checks {start stop : Nat} {body : Nat → Model → Option Model}
    (wanted : Nat → Step → Prop) (each : ∀ index middle ops, start ≤ index → index < stop →
    Emits model middle ops → wp (body index middle) (Checks middle · (wanted index))) :
    wp (Rust.forRange start stop body model) (Checks model · fun step => ∃ index, start ≤ index ∧
      index < stop ∧ wanted index step) := by
  refine wp_forRange (fun next new => Checks model new fun step => ∃ i, start ≤ i ∧
    i < next ∧ wanted i step) (.none fun _ ⟨_, _, _, _⟩ => by omega) ?_ fun _ checks =>
    checks.mono fun _ ⟨i, low, _, is⟩ => ⟨i, low, by omega, is⟩
  refine fun index _ low high ⟨_, emits, keeps, has⟩ => (each _ _ _ low high emits).mono ?_
  refine fun _ ⟨_, more, also, new⟩ =>
    ⟨_, emits.trans more, List.forall_mem_append.2 ⟨keeps, also⟩, ?_⟩
  exact fun _ ⟨i, low, _, is⟩ => List.mem_append.2 <|
    if same : i = index then .inr (new _ (same ▸ is)) else .inl (has _ ⟨i, low, by omega, is⟩)

variable (c) in
/-- `step` checks the cell `slot` for an instruction other than `itself`. -/
private def IsKeep (itself slot : Nat) (traced : Bool) (step : Step) : Prop :=
  ∃ inst, c.Twice inst ∧ inst ≠ itself ∧
    step = ⟨.Keep, traced, c.snapshot inst + (slot - c.cells.memory.start), slot⟩

private theorem keep_spec (ready : c.Ready model) :
    wp (model.keep c.known slot itself why) (Checks model · (IsKeep c itself slot why.traced)) := by
  refine (loop_checks (fun index step => c.known.twice[index]! ≠ itself ∧ step = ⟨.Keep,
    why.traced, c.snapshot c.known.twice[index]! + (slot - c.cells.memory.start), slot⟩) ?_).mono
    fun _ checks => ?_
  · intro index _ _ _ inside emits
    wp_simp [Model.keep.loop1]
    refine fun _ => ⟨fun _ => ?_, fun same => .none fun _ is => is.1 same⟩
    wp_call snapshot_spec (ready.emits emits) inside with _ rfl
    exact emit_emits.mono fun _ emits => ⟨_, emits, by simp, by simp⟩
  · exact checks.mono fun _ ⟨_, twice, is⟩ =>
      ⟨_, Nat.zero_le _, twice.listed.1, by rwa [twice.listed.2]⟩

/-- The steps that have not been looked at for second returns. -/
def unchecked (model : Model) : List Step := (steps model.program).drop model.watch.seen_by_calls

theorem keep_written_spec {site : Item} (ready : c.Ready model) :
    wp (model.keep_written c.known site itself) fun new => ∃ middle ops,
      new = caughtUp middle ∧ Emits model middle ops ∧ (∀ step ∈ ops, step.kind = .Keep) ∧
      ∀ inst, c.Twice inst → inst ≠ itself → ∀ i < c.slots,
      ∀ step ∈ unchecked model, (step.Writes (c.cells.memory.start + i) →
      ⟨.Keep, false, c.snapshot inst + i, c.cells.memory.start + i⟩ ∈ ops) ∧ (step.kind = .Collect →
      ⟨.Keep, true, c.snapshot inst + i, c.cells.memory.start + i⟩ ∈ ops) := by
  wp_simp [Model.keep_written, ready.cells, ready.storage_end]
  refine (loop_checks (fun index step => ∃ slot, Within c.cells.memory slot ∧
    ((Step.of model.program.ops[index]!).Writes slot ∧ IsKeep c itself slot false step ∨
    (Step.of model.program.ops[index]!).kind = .Collect ∧ IsKeep c itself slot true step)) ?_).mono
    fun middle ⟨ops, emits, keeps, has⟩ => ?_
  · intro index middle _ _ inside emits
    rw [← emits.extends.precedes.step inside]
    replace ready := ready.emits emits
    wp_simp [Model.keep_written.loop1]
    refine fun _ => ⟨fun collects => ?_, fun calm => ⟨fun _ _ _ => ?_, fun spares => .none ?_⟩⟩
    · wp_call loop_checks (IsKeep c itself · true) (fun _ _ _ _ _ more =>
        keep_spec (ready.emits more)) with _ checks
      exact checks.mono fun _ ⟨slot, within, is⟩ =>
        ⟨slot, within.1, within.2, (is.resolve_left fun is => is.1.2.2.2 collects).2⟩
    · refine (keep_spec ready).mono fun _ checks => checks.mono fun _ ⟨_, _, is⟩ => ?_
      obtain ⟨⟨rfl, _⟩, is⟩ := is.resolve_right (calm ·.1)
      exact is
    · rintro _ ⟨_, within, is⟩
      obtain ⟨rfl, _, writes⟩ := writes_of (is.resolve_right (calm ·.1)).1
      exact spares ⟨⟨writes, within.1⟩, within.2⟩
  refine ⟨middle, ops, rfl, emits, keeps, fun inst twice differs i inside step member => ?_⟩
  obtain ⟨index, low, high, rfl⟩ := mem_drop_steps.1 member
  have within : Within c.cells.memory (c.cells.memory.start + i) := by
    simp only [slots] at inside; omega
  have is traced : IsKeep c itself (c.cells.memory.start + i) traced ⟨.Keep, traced,
    c.snapshot inst + i, c.cells.memory.start + i⟩ := ⟨inst, twice, differs, by simp⟩
  exact ⟨fun writes => has _ ⟨index, low, high, _, within, .inl ⟨writes, is _⟩⟩,
    fun collects => has _ ⟨index, low, high, _, within, .inr ⟨collects, is _⟩⟩⟩

private theorem range_emits {start stop : Nat} {body : Nat → Model → Option Model}
    (step : Nat → Step) (each : ∀ i middle ops, Emits model middle ops →
    wp (body (start + i) middle) (Emits middle · [step i])) :
    wp (Rust.forRange start stop body model)
      (Emits model · ((List.range (stop - start)).map step)) := by
  refine wp_forRange (fun next new => Emits model new ((List.range (next - start)).map step))
    (by simpa using .refl) (fun index _ low _ emits => ?_)
    fun _ emits => by rwa [show max start stop - start = stop - start by omega] at emits
  obtain ⟨i, rfl⟩ := Nat.exists_eq_add_of_le low
  refine (each i _ _ emits).mono fun _ more => ?_
  simpa [Nat.add_assoc, List.range_succ] using emits.trans more

variable (c) in
/-- The steps between the two halves of `inst`, if that returns twice. -/
def firstReturn (inst : Nat) : List Step :=
  saving c.cells.memory.start (c.snapshot inst) c.slots ++
    (if c.known.has_safepoints then [⟨.Collect, false, 0, 0⟩] else []) ++
    restoring c.cells.memory.start (c.snapshot inst) c.slots

theorem first_return_spec (ready : c.Ready model) : wp (model.first_return c.known inst) fun new =>
    ∃ middle collections, new = caughtUp middle ∧
      Emits { model with collections } middle (c.firstReturn inst) := by
  have memory : model.cells.memory = c.cells.memory := congrArg _ ready.cells
  wp_simp [Model.first_return, memory, ready.storage_end]
  refine wp_while (fun _ => True) trivial fun index _ => ?_
  wp_simp [Model.first_return.loop1]
  rintro inside rfl
  refine (range_emits (fun i => ⟨.Copy, false, c.snapshot c.known.twice[index]! + i,
    c.cells.memory.start + i⟩) ?_).mono fun saved saves => ?_
  · refine fun i _ _ emits => wp_bind.2 ?_
    wp_call snapshot_spec (ready.emits emits) inside with _ rfl
    rw [Nat.add_sub_cancel_left]
    exact emit_emits
  refine wp_join (fun new => ∃ collections, Emits { model with collections } new
    (saving c.cells.memory.start (c.snapshot c.known.twice[index]!) c.slots ++
      if c.known.has_safepoints then [⟨.Collect, false, 0, 0⟩] else [])) ?_ fun middle ⟨count,
        emits⟩ => ?_
  · wp_simp [Model.collect]
    refine ⟨fun has => ?_, fun lacks => ⟨model.collections, by simpa [lacks, saving] using saves⟩⟩
    wp_call emit_emits with _ collects _
    obtain ⟨⟨_, _, _, rfl⟩, is⟩ := saves.trans collects
    exact ⟨model.collections + 1, ⟨_, _, _, rfl⟩, by rw [if_pos has]; exact is⟩
  replace ready : c.Ready middle :=
    Ready.emits (by exact { ready with toFits := { ready.toFits with } }) emits
  refine (range_emits (fun i => ⟨.Restore, false, c.cells.memory.start + i,
    c.snapshot c.known.twice[index]! + i⟩) ?_).mono fun _ restores => ?_
  · refine fun i _ _ emits => wp_bind.2 ?_
    wp_call snapshot_spec (ready.emits emits) inside with _ rfl
    rw [Nat.add_sub_cancel_left]
    exact emit_emits
  exact ⟨_, count, rfl, emits.trans restores⟩

end Proof.Setting
