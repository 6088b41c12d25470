import Proof.Model.Stage
/-! The cells of a place, and reads of it. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Address Row Store)
open Spec.Allocated (State)

/-- `store` has the bytes of `other`, wherever those are known. -/
def Refines (store other : Store) : Prop :=
  ∀ address byte, other address = some byte → store address = some byte

theorem Refines.refl {store : Store} : Refines store store := fun _ _ => id

theorem Refines.trans {x y z : Store} (one : Refines x y) (two : Refines y z) : Refines x z :=
  fun _ _ has => one _ _ (two _ _ has)

theorem refines_destroy {store : Store} {isLost : Address → Bool} :
    Refines store (store.destroy isLost) := by
  intro address byte has
  unfold Store.destroy at has
  split at has
  · cases has
  · exact has

section
variable {state : State} {at' : Spec.Place} {size : Nat} {isWritten : Bool}

@[simp] theorem touch_store : (state.touch at' size isWritten).store = state.store := by
  cases at' <;> rfl

@[simp] theorem touch_inputs : (state.touch at' size isWritten).inputs = state.inputs := by
  cases at' <;> rfl

end

def areaOf : Spec.Area → Area
  | .frame => .Slot | .incoming => .Arg | .outgoing => .Out

theorem place_slot {it : Place} {area offset} (is : place it = .slot area offset) :
    it = ⟨areaOf area, offset⟩ := by
  obtain ⟨kind, index⟩ := it
  cases kind <;> cases is <;> rfl

theorem place_constant {it : Place} (is : it.area = .Constant) : place it = .constant it.index := by
  simp only [place, is]

namespace Setting
variable {c : Setting} {t : Stage} {model : Model} {σ snapshots : Contents Payload}
  {store other : Store}
  {state after : State} {seen : Spec.Source.State} {values : Spec.Source.Values} {it : Place}
  {extent : Extent} {size len i : Nat} {holdsScratch isWritten : Bool} {outgoing : Array Extent}
  {P Φ : Contents Payload → Prop} {row : Row} {cellAt : Nat → Nat} {addresses : List Address}

/-! ## Cells and bytes -/

theorem view_maps (maps : Maps c.g c.bytes cellAt len addresses) (inside : i < len) :
    c.view (c.rowOf store) (cellAt i) = c.view (fun k => addresses[k]?.bind store) i :=
  Grain.view_congr (maps.lane i inside) fun j small =>
    congrArg (·.bind store) (maps.byte i inside j small)

theorem view_uniform (byte : Option UInt8) :
    c.view (fun _ => byte) (i % c.g.lanes) = c.view (fun _ => byte) i :=
  Grain.view_congr (Nat.mod_mod ..) fun _ _ => rfl

/-- A cell depends only on the bytes that it touches. -/
theorem view_refines {cell : Nat}
    (keeps : ∀ address byte, Touches c.g c.bytes cell address → other address = some byte →
      store address = some byte) :
    (c.view (c.rowOf store) cell).Covers (c.view (c.rowOf other) cell) := by
  have each j (small : j < c.g.size) byte (has : c.rowOf other (c.g.byte cell j) = some byte) :
      c.rowOf store (c.g.byte cell j) = some byte :=
    have ⟨address, is, has⟩ := Option.bind_eq_some_iff.1 has
    Option.bind_eq_some_iff.2 ⟨address, is, keeps _ _ ⟨j, small, is⟩ has⟩
  intro j byte
  unfold view Grain.view
  split
  · split
    · exact each j ‹_› byte
    · simp only [Option.map_eq_some_iff]
      exact .imp fun _ => .imp_left (each _ Grain.top_lt _)
  · exact id

theorem Stored.mono (stored : c.Stored holdsScratch outgoing σ other)
    (refines : Refines store other) :
    c.Stored holdsScratch outgoing σ store :=
  ⟨fun cell inside => covers_trans (view_refines fun _ _ _ => refines _ _)
    (stored.covers cell inside),
    stored.expired, fun unit small owed untracked _ =>
      refines _ _ (stored.untracked unit small owed untracked _)⟩

/-- The cells of `extent` say no more than `row` does. -/
def Offers (c : Setting) (σ : Contents Payload) (extent : Extent) (row : Row) : Prop :=
  ∀ i < extent.len, (c.view row i).Covers (c.bytesOf (σ (c.cells.get extent i)))

theorem Holds.offers {ty : Spec.Ty} {found : Row} (holds : c.Holds σ extent.first extent.len ty row)
    (ghosts : c.AreGhosts extent size) (covers : found.Covers row) : c.Offers σ extent found := by
  intro i inside
  rw [ghosts.get inside, (holds.cell i inside).bytes]
  exact Grain.view_mono covers

/-! ## The log -/

theorem Logs.note {event : Spec.Allocated.Event} (logs : c.Logs seen state)
    (right : event.IsRight c.m c.f c.a c.entry c.caller seen) : c.Logs seen (state.note event) :=
  List.forall_mem_cons.2 ⟨right, logs⟩

theorem Logs.touch {at' : Spec.Place} (logs : c.Logs seen state)
    (may : c.MayTouch at' size isWritten) :
    c.Logs seen (state.touch at' size isWritten) := by
  cases at' <;> first | exact logs | exact logs.note (may _ _ _ rfl)

/-- The machine may know more than the cells, and log whatever is right. -/
theorem At.restate (at' : c.At t model state Φ) (refines : Refines after.store state.store)
    (logs : ∀ γ, Φ γ → c.Logs t.seen state → c.Logs t.seen after) : c.At t model after Φ :=
  at'.does (.refl fun _ now => { now with
    stored := now.stored.mono refines, logs := fun past => logs _ now.also (now.logs past) })

/-! ## Places -/

/-- What `access` returns. -/
structure Locates (c : Setting) (it : Place) (size : Nat) (extent : Extent) : Prop where
  constant : it.area = .Constant → c.f.IsConstant it.index ∧ extent = c.base.values[it.index]!
  occupies : it.area ≠ .Constant → Occupies c.input c.cells c.g c.bytes it size extent
  touch : c.MayTouch (place it) size false

theorem access_spec (fits : c.Fits model) (bounds : c.InBounds size (place it)) {site : Item} :
    wp (model.access c.input it size site) (c.Locates it size) := by
  have storage (nonconstant : it.area ≠ .Constant) (touch : c.MayTouch (place it) size false) :
      wp (model.cells.extent c.input it size) (c.Locates it size) :=
    fits.cells ▸ c.layout.extent.mono fun _ occupies =>
      ⟨(absurd · nonconstant), fun _ => occupies, touch⟩
  wp_simp [Model.access, Model.access_memory]
  refine ⟨fun is => storage (by simp [is]) (by rw [place_reg is]; nofun), fun _ =>
    ⟨fun is _ => ?_, fun is => ?_⟩⟩
  · rw [place_constant is] at bounds
    exact ⟨fun _ => ⟨bounds, by rw [fits.values]⟩, (absurd is ·), by rw [place_constant is]; nofun⟩
  refine wp_join (fun _ => c.MayTouch (place it) size false) ?_ fun _ => storage is
  intro _ ran area offset seen slot
  rw [slot] at bounds
  obtain rfl := place_slot slot
  revert ran
  cases area <;> refine wp.elim (post := fun _ => Spec.Allocated.Event.IsRight _ _ _ _ _ _ _) ?_ <;>
    wp_simp [areaOf, reserves, reduceCtorEq, alignment]
  · refine fun aligned => ⟨bounds, fun align given => ?_⟩
    simp only [a, allocation, Option.mem_def, Option.ite_none_right_eq_some,
      Option.some.injEq] at given
    show min size c.input.machine.slot_align ≤ align
    grind
  · nofun
  · refine fun _ reserved => ⟨bounds, fun _ given => ?_⟩
    simp only [a, allocation, Option.mem_def, Option.ite_none_right_eq_some,
      Option.some.injEq] at given
    grind

theorem load_storage (storage : it.is_storage = true) (nonzero : ¬IsZeroRegister c.input it) :
    Spec.load c.meaning c.f store (place it) size = fun k =>
      (c.m.addresses (place it) size)[k]?.bind store := by
  obtain ⟨area, index⟩ := it
  cases area <;> first | (cases storage; done) | rfl | skip
  have : (c.m.reg index).isZero = false := Bool.eq_false_iff.2 fun is => nonzero ⟨rfl, is⟩
  simp only [Spec.load, place, this, Bool.false_eq_true, if_false]

theorem Locates.offers (locates : c.Locates it size extent)
    (stored : c.Stored holdsScratch outgoing σ store) (remembers : c.Remembers σ values snapshots) :
    c.Offers σ extent (Spec.load c.meaning c.f store (place it) size) := by
  by_cases constant : it.area = .Constant
  · obtain ⟨isConstant, rfl⟩ := locates.constant constant
    have inside := (c.facts.is_constant.1 isConstant).1
    refine (remembers.value _ inside).offers (value_ghosts inside) ?_
    rw [place_constant constant, remembers.constant _ isConstant]
    exact covers_refl _
  have occupies := locates.occupies constant
  intro i inside
  by_cases zero : IsZeroRegister c.input it
  · rw [occupies.zero zero i inside, remembers.zero _ (Nat.mod_lt _ c.g.lanes_pos), bytesOf,
      view_uniform]
    have : (c.m.reg it.index).isZero = true := zero.2
    rw [view, occupies.measures.view_congr inside (wanted := fun _ => some 0)]
    · exact covers_refl _
    · rw [place_reg zero.1]
      intro k small
      simp only [Spec.load, this, if_true]
      rw [List.getElem?_eq_getElem small]; rfl
  · rw [load_storage occupies.storage zero, ← view_maps (occupies.own zero) inside]
    exact stored.covers _ (c.layout.maps_lt (occupies.own zero) inside)

/-! ## Reads -/

private theorem fetch_covers {at' : Spec.Place} {ty : Spec.Ty} (short : ∀ i, ty.size ≤ i →
    row i = none) (covers : (Spec.load c.meaning c.f store at' size).Covers row)
    (extended : c.m.upperBitsMatter = true → ∀ top, row (ty.size - 1) = some top →
      ∀ k, ty.size ≤ k → k < (c.m.addresses at' size).length →
      Spec.load c.meaning c.f store at' size k = some (c.meaning.extension ty.regClass top)) :
    (Spec.fetch c.meaning c.f store at' size ty).Covers row := by
  intro i byte has
  have small : i < ty.size := Nat.lt_of_not_le fun large => by simp [short i large] at has
  simp only [Spec.fetch, Row.take, if_pos small]
  rw [if_neg, covers i byte has]
  simp only [Bool.and_eq_true, decide_eq_true_eq, Bool.not_eq_true', not_and, Bool.not_eq_false,
    Bool.or_eq_true, List.all_eq_true, List.mem_range]
  rintro rfl
  refine (Bool.eq_false_or_eq_true _).symm.imp_right fun matters k inside =>
    (Nat.lt_or_ge ..).imp_right ?_
  rw [covers _ _ has]
  exact fun large => extended matters byte has k large inside

theorem top_lane_spec (fits : c.Fits model) {lane : Nat} :
    wp (model.top_lane extent len lane) fun cell =>
      c.g.lanes ≤ len ∧ cell = c.cells.get extent (len - c.g.lanes + lane) := by
  wp_simp [Model.top_lane, fits.cells, c.layout.lanes]
  exact fun some _ => cell_spec.mono fun _ is => ⟨some, is⟩

/-- The first lane of each granule above the value is read as its extension. -/
private theorem read_extension_spec (fits : c.Fits model) {value : Extent} {ty : Kernel.«Type»}
    {why : Why} :
    wp (model.read_extension value ty extent why) fun new =>
      c.cells.lane_of[ty.class]! ≠ 0 ∧ c.g.lanes ≤ value.len ∧ ∃ reads, Emits model new reads ∧
      ∀ step, step ∈ reads ↔ ∃ i, value.len ≤ i ∧ i < extent.len ∧ i % c.g.lanes = 0 ∧
        step = ⟨.Read, why.traced,
        c.cells.get value (value.len - c.g.lanes + c.cells.lane_of[ty.class]!),
          c.cells.get extent i⟩ := by
  wp_simp [Model.read_extension, fits.cells, c.layout.lanes]
  intro _ nonzero
  wp_call top_lane_spec fits with top ⟨some, is⟩
  rw [← is]
  refine wp_forRange (fun next new => ∃ reads, Emits model new reads ∧ ∀ step, step ∈ reads ↔
    ∃ i, value.len ≤ i ∧ i < next ∧ i % c.g.lanes = 0 ∧
      step = ⟨.Read, why.traced, top, c.cells.get extent i⟩)
    ⟨[], .refl, by grind⟩ ?_ fun _ ⟨reads, emits, all⟩ => ⟨nonzero, some, reads, emits, by grind⟩
  intro i new low _ ⟨reads, emits, all⟩
  wp_simp [Model.read_extension.loop1, emits.cells, fits.cells]
  refine fun _ => ⟨fun _ => ?_, fun _ => ⟨reads, emits, by grind⟩⟩
  wp_call cell_spec with _ rfl
  exact emit_emits.mono fun _ more => ⟨_, emits.trans more, by grind⟩

theorem lowersRead (c : Setting) : c.LowersRead := by
  intro model value type it size why fits ghosts bounds
  wp_simp [Model.read]
  wp_call access_spec fits bounds with extent locates room
  wp_call pair_emits with middle emits
  rw [fits.cells] at emits
  generalize own : List.map _ (List.range value.len) = reads at emits
  have shape : ∀ step ∈ reads, step.kind = .Read ∧ ∃ i < value.len,
      step.cell = value.first + i := by
    simp only [← own, List.forall_mem_map, List.mem_range]
    exact fun i inside => ⟨trivial, i, inside, ghosts.get inside⟩
  have found {σ row loaded i j} (offers : c.Offers σ extent loaded)
      (holds : c.Holds σ value.first value.len (ty type) row) (inside : i < value.len)
      (also : j < extent.len)
      (has : Has (σ (c.cells.get extent j)) (σ (c.cells.get value i))) :
      (c.view loaded j).Covers (c.view row i) := by
    rw [← (holds.cell i inside).bytes, ← ghosts.get inside]
    rcases has with is | is <;> rw [is]
    · exact covers_blank _
    · exact offers j also
  have covers {σ row loaded} (offers : c.Offers σ extent loaded)
      (holds : c.Holds σ value.first value.len (ty type) row)
      (has : ∀ step ∈ reads, Has (σ step.source) (σ step.cell)) : loaded.Covers row := by
    simp only [← own, List.forall_mem_map, List.mem_range] at has
    exact take_eq_self holds.short ▸ ghosts.measures.covers fun i inside =>
      found offers holds inside (by omega) (has i inside)
  refine ⟨fun _ _ nonconstant => ?_, fun plain => ⟨reads, emits, shape, locates.touch, ?_⟩⟩
  · wp_call read_extension_spec (fits.extends emits.extends) with new ⟨nonzero, some, upper, more,
      all⟩
    have ⟨small, isClass⟩ := c.layout.lane_of type.class
    have top : value.len - c.g.lanes + c.cells.lane_of[type.class]! < value.len := by
      unfold cells; omega
    refine ⟨_, emits.trans more, List.forall_mem_append.2 ⟨shape, fun step member => ?_⟩,
      locates.touch, ?_⟩
    · obtain ⟨_, _, _, _, rfl⟩ := (all step).1 member
      exact ⟨rfl, _, top, ghosts.get top⟩
    intro _ _ σ store _ _ row stored remembers holds has
    have ⟨has, above⟩ := List.forall_mem_append.1 has
    have offers := locates.offers stored remembers
    refine fetch_covers holds.short (covers offers holds has) fun _ byte is k low high => ?_
    obtain ⟨i, j, within, lane, rfl⟩ := c.g.exists_cell k 0
    have inside := ((locates.occupies nonconstant).measures.byte_lt within).1 high
    have beyond := mt (ghosts.measures.byte_lt within).2 (Nat.not_lt.2 low)
    have := found offers holds top inside (above _ ((all _).2 ⟨i, by omega, inside, lane, rfl⟩)) j
      (c.meaning.extension type.class byte)
    rw [view, ghosts.measures.view_top some nonzero small, isClass nonzero] at this
    simp only [view, Grain.view, Row.take, within, lane, Nat.zero_mod, if_true] at this
    exact this (congrArg (Option.map _) is)
  · intro _ _ σ store _ _ row stored remembers holds has
    refine fetch_covers holds.short (covers (locates.offers stored remembers) holds has)
      fun matters _ _ k (low : type.size ≤ k) high => ?_
    by_cases constant : it.area = .Constant
    · rw [place_constant constant] at high
      cases high
    · have := (locates.occupies constant).measures.le_iff ghosts.measures
      have : ¬value.len < extent.len := fun less => plain (by simp [less, constant]; exact matters)
      unfold m at high
      omega

/-- A read of `place` finds `row`, on any machine that has at least the bytes of `store`. -/
structure Finds (c : Setting) (store : Store) (place : Spec.Place) (size : Nat) (ty : Spec.Ty)
    (row : Row) :
    Prop where
  touch : c.MayTouch place size false
  covers : ∀ other, Refines other store → (Spec.fetch c.meaning c.f other place size ty).Covers row

theorem Finds.mono {at' ty} (finds : c.Finds store at' size ty row)
    (refines : Refines other store) :
    c.Finds other at' size ty row :=
      ⟨finds.touch, fun _ more => finds.covers _ (more.trans refines)⟩

theorem read_does (fits : c.Fits model) {value : Extent} {type : Kernel.«Type»} {why : Why}
    (ghosts : c.AreGhosts value type.size) (bounds : c.InBounds size (place it))
    (now : ∀ σ, P σ → c.Now t holdsScratch outgoing state Φ σ) :
    wp (model.read c.input value type it size why) fun new => c.Does model new P fun σ => P σ ∧
      ∀ row, c.Holds σ value.first value.len (ty type) row →
        c.Finds state.store (place it) size (ty type) row := by
  wp_call c.lowersRead model value type it size why fits ghosts bounds
    with _ ⟨reads, emits, shape, touch, finds⟩
  refine ⟨reads, emits, fun σ holds => .reads (fun step member => ?_) fun has =>
    ⟨holds, fun row value =>
    ⟨touch, fun _ refines => finds _ _ σ _ _ _ row ((now σ holds).stored.mono refines)
      (now σ holds).remembers value has⟩⟩⟩
  have ⟨kind, _, _, _⟩ := shape step member
  have := ghosts.low
  exact ⟨kind, by dsimp only; omega⟩

theorem At.read (at' : c.At t model state Φ) {value : Nat} {why : Why}
    (inside : value < c.input.values.size) (bounds : c.InBounds size (place it)) :
    wp (model.read c.input model.values[value]! c.input.values[value]!.ty it size why)
      (c.At t · state fun γ => Φ γ ∧ c.Finds state.store (place it) size (c.f.ty value)
      (t.values value)) := by
  rw [at'.fits.values]
  exact (read_does at'.fits (value_ghosts inside) bounds fun _ => id).mono fun _ does =>
    at'.does (does.mono fun _ ⟨now, finds⟩ =>
      { now with also := ⟨now.also, finds _ (now.remembers.value _ inside)⟩ })

end Setting
end Proof
