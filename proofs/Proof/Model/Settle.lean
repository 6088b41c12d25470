import Proof.Model.Read
/-! Changes to the cells of registers and memory, one cell at a time, and those that only
destroy. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Address Row Store)
open Spec.Allocated (State)

/-- `cell` is one of the first `len` of `cellAt`. -/
def Among (cellAt : Nat → Nat) (len cell : Nat) : Prop := ∃ i < len, cellAt i = cell

/-- `Stored` allows `cell` to hold `held`. -/
structure Suits (c : Setting) (holdsScratch : Bool) (outgoing : Array Extent) (store : Store)
    (cell : Nat) (held : Option Payload) : Prop where
  covers : (c.view (c.rowOf store) cell).Covers (c.bytesOf held)
  expired : c.IsExpired holdsScratch outgoing cell → c.bytesOf held = blank

/-- Since `P` held, the cells of storage that are `Done` have become `Good`, and no other has
changed. -/
def Settled (c : Setting) (P : Contents Payload → Prop) (Good : Nat → Option Payload → Prop)
    (Done : Nat → Prop) (σ : Contents Payload) : Prop :=
  ∃ old, P old ∧ ∀ cell, (Done cell → cell < c.cells.memory.end → Good cell (σ cell)) ∧
    (¬(Done cell ∧ cell < c.cells.memory.end) → σ cell = old cell)

variable {c : Setting} {t : Stage} {model new : Model} {σ : Contents Payload} {store : Store}
  {state after : State} {extent : Extent} {len cell : Nat} {holdsScratch holds : Bool}
  {outgoing passing : Array Extent} {P Φ : Contents Payload → Prop} {cellAt : Nat → Nat} {why : Why}
  {Good : Nat → Option Payload → Prop} {Done More : Nat → Prop} {address : Address}

theorem suits_none (cell : Nat) : c.Suits holdsScratch outgoing store cell none :=
    ⟨covers_blank _, fun _ => rfl⟩

theorem settled_start : c.Does model model P (c.Settled P Good fun _ => False) :=
  .refl fun σ holds => ⟨σ, holds, fun _ => ⟨nofun, fun _ => rfl⟩⟩

theorem Settled.congr (settled : c.Settled P Good Done σ) (same : ∀ cell, More cell ↔ Done cell) :
    c.Settled P Good More σ := (funext fun cell => propext (same cell) : More = Done) ▸ settled

/-- A loop that gives each cell of a row something good. -/
theorem settles {step : Nat → Step} (emits : Emits model new ((List.range len).map step))
    (each : ∀ i < len, ∀ σ, c.Settled P Good (fun cell => Done cell ∨ Among cellAt i cell) σ →
      ∀ R : Contents Payload → Prop,
      (∀ held, (if cellAt i < c.cells.memory.end then Good (cellAt i) held
      else held = σ (cellAt i)) →
        R (σ.set (cellAt i) held)) → c.w.Leads [step i] σ R) :
    c.Does model new (c.Settled P Good Done) (c.Settled P Good fun cell => Done cell ∨
        Among cellAt len cell) := by
  refine ⟨_, emits, fun σ settled => .range (fun i => c.Settled P Good fun cell => Done cell ∨
    Among cellAt i cell)
    (settled.congr (by simp [Among])) fun i inside σ settled => each i inside σ settled _
    fun held good => ?_⟩
  refine settled.imp fun old => .imp_right fun all cell => ?_
  have := all cell
  simp only [Among, Nat.exists_lt_succ_right, Contents.set] at this ⊢
  generalize (∃ j < i, cellAt j = cell) = earlier at *
  grind

theorem destroy_does (fits : c.Fits model) (good : ∀ cell, Good cell none) :
    wp (model.fill .Destroy extent why) fun new => c.Does model new (c.Settled P Good Done)
      (c.Settled P Good fun cell => Done cell ∨ Among (c.cells.get extent) extent.len cell) := by
  refine fill_emits.mono fun _ emits => settles emits fun i _ σ _ _ next => ?_
  rw [fits.cells]
  by_cases storage : c.cells.get extent i < c.cells.memory.end
  · exact .destroy none (next _ (by rw [if_pos storage]; exact good _))
  · exact .destroy _ (next _ (by rw [if_neg storage]))

/-- Whether the byte at `address` has no cell, and must be the caller's. -/
def IsUntracked (c : Setting) (address : Address) : Prop :=
  ∃ unit byte, address = .reg unit byte ∧ unit < 256 ∧ c.base.owed.has unit = true ∧
    c.cells.tracked.has unit = false

theorem IsUntracked.not_mem (untracked : c.IsUntracked address) : address ∉ c.bytes := by
  obtain ⟨unit, byte, rfl, _, _, untracked⟩ := untracked
  exact fun member => by simpa [untracked] using (c.layout.tracked _ _ member).2.1

/-- The cells are those of a new store, once every cell is done whose bytes have changed. -/
theorem Settled.now (settled : c.Settled (c.Now t holdsScratch outgoing state Φ)
      (c.Suits holds passing after.store) Done σ)
    (changed : ∀ address, after.store address = state.store address ∨
      ¬c.IsUntracked address ∧ ∀ cell, Touches c.g c.bytes cell address → Done cell)
    (expired : ∀ cell, c.IsExpired holds passing cell → Done cell ∨
      c.IsExpired holdsScratch outgoing cell)
    (log : after.log = state.log) : c.Now t holds passing after Φ σ := by
  obtain ⟨old, now, all⟩ := settled
  have order := c.callers_le
  have ghost cell (is : c.cells.memory.end ≤ cell) : σ cell = old cell := (all cell).2 (by omega)
  have suits cell (inside : cell < c.cells.memory.end) :
      c.Suits holds passing after.store cell (σ cell) := by
    by_cases done : Done cell
    · exact (all cell).1 done inside
    rw [(all cell).2 (done ·.1)]
    refine ⟨covers_trans (view_refines fun address _ touches has => ?_)
      (now.stored.covers cell inside),
      fun is => now.stored.expired cell ((expired cell is).resolve_left done)⟩
    rwa [(changed address).resolve_right fun h => done (h.2 cell touches)]
  refine ⟨⟨fun cell inside => (suits cell inside).covers, fun cell is => (suits cell ?_).expired is,
    ?_⟩,
    now.remembers.congr fun cell is _ => ghost cell is, by unfold Logs; exact log ▸ now.logs, ?_⟩
  · rcases is with ⟨_, _, _, touches, _⟩ | ⟨⟨_, touches⟩, _⟩ <;> exact c.layout.touches_lt touches
  · intro unit small owed untracked byte
    rw [(changed _).resolve_right fun h => h.1 ⟨unit, byte, rfl, small, owed, untracked⟩]
    exact now.stored.untracked unit small owed untracked byte
  · exact (funext fun _ => ghost _ (by omega) : c.staged σ = c.staged old) ▸ now.also

/-! ## Units -/

theorem unit_cells {unit byte : Nat} (touches : Touches c.g c.bytes cell (.reg unit byte)) :
    Among (c.cells.get c.cells.units[unit]!) c.cells.units[unit]!.len cell :=
  have ⟨small, tracked, inside⟩ := c.layout.tracked _ _ touches.mem
  c.layout.complete (c.layout.maps_get (c.layout.unit unit small tracked))
    (mem_unitBytes.2 ⟨byte, inside, rfl⟩) touches

/-- `Done` has every cell of the bytes that are `Lost`, and none of those is untracked. -/
def Loses (c : Setting) (Done : Nat → Prop) (Lost : Address → Prop) : Prop :=
  ∀ address, Lost address → ¬c.IsUntracked address ∧ ∀ cell, Touches c.g c.bytes cell address →
    Done cell

theorem destroy_units_does (fits : c.Fits model) (good : ∀ cell, Good cell none) {units : Mask}
    {R : Contents Payload → Prop} {origin : Model}
    (does : c.Does origin model R (c.Settled P Good Done)) :
    wp (model.destroy_units units why) fun new => ∃ Done,
      c.Does origin new R (c.Settled P Good Done) ∧
      c.Loses Done fun address => ∃ unit byte, address = .reg unit byte ∧
        (unit < 256 → units.has unit = true) := by
  wp_simp [Model.destroy_units, fits.cells, fits.owed]
  intro unowed
  wp_call next_spec _ _ with first start
  refine wp_while (fun (new, next) => c.Fits new ∧ ∃ Done,
    c.Does origin new R (c.Settled P Good Done) ∧
    ∀ unit byte cell, (units.and c.cells.tracked).has unit = true → unit < next →
      Touches c.g c.bytes cell (.reg unit byte) → Done cell)
    ⟨fits, _, does, fun _ _ _ has below => absurd below (start.unseen has)⟩ ?_
  intro (new, unit) ⟨fits, Done, does, done⟩
  wp_simp [Model.destroy_units.loop1, fits.cells, REGS]
  refine ⟨fun small _ => ?_, fun _ => ⟨Done, does, ?_⟩⟩
  · wp_call destroy_does (P := P) (Done := Done) fits good with _ more _
    wp_call next_spec _ _ with _ next
    refine ⟨more.fits fits, _, does.trans more, fun other _ _ has below touches => ?_⟩
    exact ((next.seen small has).1 below).imp (done _ _ _ has · touches)
      fun (same : other = unit) => same ▸ unit_cells touches
  · rintro _ ⟨lost, byte, rfl, has⟩
    refine ⟨?_, fun cell touches => ?_⟩
    · rintro ⟨_, _, ⟨⟩, small, owed, untracked⟩
      simpa [has small, owed, untracked] using meets_eq_false_iff.1 unowed lost
    · have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
      exact done _ _ _ (by simp [has small, tracked]) (by omega) touches

theorem Loses.changed {Lost : Address → Prop} {isLost : Address → Bool} (loses : c.Loses Done Lost)
    (lost : ∀ address, isLost address = true → Lost address) (address : Address) :
    store.destroy isLost address = store address ∨
      ¬c.IsUntracked address ∧ ∀ cell, Touches c.g c.bytes cell address → Done cell :=
  if is : isLost address = true then .inr (loses _ (lost _ is)) else .inl (if_neg is)

theorem At.destroy_units (at' : c.At t model state Φ) {units : Mask} {isLost : Nat → Bool}
    (lost : ∀ unit < 256, isLost unit = true → units.has unit = true) :
    wp (model.destroy_units units why) (c.At t · (state.change (·.destroyUnits isLost)) Φ) := by
  refine (destroy_units_does at'.fits suits_none settled_start).mono fun _ ⟨_, does, loses⟩ =>
    at'.does (does.mono fun _ settled => settled.now (loses.changed ?_) (fun _ => .inr) rfl)
  rintro (⟨unit, byte⟩ | _) is
  · exact ⟨unit, byte, rfl, (lost unit · is)⟩
  · cases is

theorem lowersDestroyUnits (c : Setting) : c.LowersDestroyUnits := fun _ _ _ _ fits lost =>
  (simulates (phase := .any) fits fun _ _ at' => (at'.destroy_units lost).mono fun _ at' =>
    at'.flagged (.refl fun _ now => { now with }) trivial).mono fun _ => (·.1)

theorem At.clobber_nil (at' : c.At t model state Φ) : c.At t model (state.clobber c.m []) Φ :=
  at'.restate (fun address _ has => by cases address <;> exact has) fun _ _ => id

theorem At.clobber (at' : c.At t model state Φ) {number : Nat}
    (inside : number < c.input.insts.size) {site : Item} :
    wp (model.clobber c.known c.input.insts[number]!.clobbers site)
      (c.At t · (state.clobber c.m (c.f.inst number).clobbers) Φ) := by
  wp_simp [Model.clobber]
  refine ⟨fun none => ?_, fun _ _ => at'.destroy_units fun unit small is => ?_⟩
  · rw [c.facts.shape.clobbers_nil none]
    exact at'.clobber_nil
  · rwa [c.facts.knows.destroyed number inside unit small]

/-! ## Expiry -/

/-- No unit of an allocatable register is a scratch one. -/
theorem scratch_unowed {unit : Nat} (small : unit < 256) (owed : c.base.owed.has unit = true) :
    c.m.hasUnit c.m.scratch unit = false := by
  have ⟨_, _, saved, _⟩ := (c.ghosts.owed unit small).1 owed
  have ⟨reg, member, has⟩ := List.any_eq_true.1 saved
  have ⟨small, saved⟩ := mem_regs.1 member
  have facts := c.facts.machine
  have allocatable := facts.saved_allocatable reg saved
  have inside := (facts.all reg small).1 (facts.allocatable_exists reg allocatable)
  refine facts.scratch_apart reg inside (decide_eq_true ?_) unit (.inl (of_decide_eq_true has))
  have := (facts.reg reg inside).class_lt
  have := facts.classes_lt
  rw [(facts.reg reg inside).allocatable_in, if_pos allocatable]
  omega

/-- Whatever has expired in the model can be destroyed on the machine. -/
theorem At.expired {keeps : Bool} (at' : c.At t model state Φ) (expired : HasExpired keeps model) :
    c.At { t with phase := .expired keeps } model (state.expire c.m keeps) Φ := by
  refine at'.flagged (.refl fun σ now =>
    { now with stored := ⟨fun cell inside => ?_, now.stored.expired, ?_⟩ }) expired
  · by_cases is : c.IsExpired model.holds_scratch model.outgoing cell
    · rw [now.stored.expired cell is]
      exact covers_blank _
    refine covers_trans (view_refines fun address byte touches has =>
      (if_neg fun lost => is ?_).trans has) (now.stored.covers cell inside)
    cases address with
    | reg unit byte => exact .inl ⟨expired.1, unit, byte, touches, lost⟩
    | memory area offset =>
      obtain ⟨rfl, drops⟩ : area = .outgoing ∧ keeps = false := by simpa using lost
      exact .inr ⟨⟨_, touches⟩, by simp [expired.2 drops]⟩
  · exact fun unit small owed untracked byte =>
      (if_neg (by simp [scratch_unowed small owed])).trans
        (now.stored.untracked unit small owed untracked byte)

theorem At.expire (at' : c.At t model state Φ) {site : Item} {keeps : Bool} :
    wp (model.expire site keeps)
      (c.At { t with phase := .expired keeps } · (state.expire c.m keeps) Φ) := by
  wp_simp [Model.expire]
  refine wp_join (fun new => c.At { t with phase := .any } new state Φ ∧
    new.holds_scratch = false) ?_
    fun middle ⟨at', clean⟩ => ⟨fun _ => ?_, fun kept => at'.expired ⟨clean, by simp [kept]⟩⟩
  · wp_simp
    refine ⟨fun _ => ?_, fun clean => ⟨at'.flagged (.refl fun _ now => { now with }) trivial,
      clean⟩⟩
    wp_call destroy_units_does (Good := c.Suits false model.outgoing state.store)
      (P := c.Now t model.holds_scratch model.outgoing state Φ) at'.fits suits_none settled_start
      with new ⟨_, does, loses⟩
    rw [does.flags.2]
    refine at'.flagged (does.mono fun _ settled =>
      { settled.now (fun _ => .inl rfl) (fun cell => .imp ?_ .inr) rfl with }) trivial
    refine fun ⟨_, unit, byte, touches, scratch⟩ =>
      (loses _ ⟨unit, byte, rfl, fun small => ?_⟩).2 cell touches
    rwa [at'.fits.scratch, c.ghosts.scratch unit small]
  let P := c.Now { t with phase := .any } middle.holds_scratch middle.outgoing state Φ
  refine wp_forBelow (fun next new => ∃ Done,
    c.Does middle new P (c.Settled P (c.Suits middle.holds_scratch #[] state.store) Done) ∧
    ∀ k < next, ∀ cell, Among (c.cells.get middle.outgoing[k]!) middle.outgoing[k]!.len cell →
      Done cell)
    ⟨_, settled_start, nofun⟩ (fun k new _ ⟨Done, does, done⟩ => ?_)
      fun new ⟨Done, does, done⟩ => ?_
  · wp_simp [Model.expire.loop1, does.flags.2]
    refine fun _ => (destroy_does (does.fits at'.fits) suits_none).mono fun _ more =>
      ⟨_, does.trans more, ?_⟩
    exact Nat.forall_lt_succ_right.2 ⟨fun k below cell among => .inl (done k below cell among),
      fun _ => .inr⟩
  rw [does.flags.1]
  refine At.expired (t := { t with phase := .any }) (at'.flagged (does.mono fun _ settled =>
    settled.now (fun _ => .inl rfl) (fun cell expired => ?_) rfl) trivial) ⟨clean, fun _ => rfl⟩
  refine Classical.or_iff_not_imp_left.2 fun undone =>
    expired.imp_right (.imp_right fun _ extent member => ?_)
  obtain ⟨k, inside, rfl⟩ := Array.getElem_of_mem member
  exact fun i within is =>
    undone (done k inside cell (by rw [getElem!_pos _ k inside]; exact ⟨i, within, is⟩))

theorem lowersExpire (c : Setting) : c.LowersExpire := fun _ _ keeps fits =>
  simulates (phase := .expired keeps) fits fun _ _ at' => at'.expire

end Proof.Setting
