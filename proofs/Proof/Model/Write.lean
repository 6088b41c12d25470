import Proof.Model.Destination
/-! A write: its own bytes, those above them, and the rest of its register. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Address Row Store)
open Spec.Allocated (State)

variable {c : Setting} {t : Stage} {model : Model} {store : Store} {state : State} {it : Place}
  {extent source : Extent} {size len : Nat} {Φ : Contents Payload → Prop} {why : Why}
  {address : Address}
  {holdsScratch : Bool} {outgoing : Array Extent} {addresses : List Address} {Done : Nat → Prop}
  {manner : Manner} {bytes : Row} {cellAt : Nat → Nat}

private theorem nodup_addresses (occupies : Occupies c.input c.cells c.g c.bytes it size extent) :
    (c.m.addresses (place it) size).Nodup := by
  cases is : place it <;> try exact .nil
  case reg reg =>
    obtain rfl := of_place_reg is
    refine List.pairwise_flatMap.2 ⟨fun _ _ => List.nodup_range.map _ (by simp), ?_⟩
    exact (c.facts.machine.reg reg (occupies.register rfl)).units_nodup.imp (by grind)
  case slot =>
    refine List.pairwise_map.2 (List.nodup_range.imp_of_mem ?_)
    simp only [List.mem_range, ne_eq, Address.memory.injEq, true_and]
    intros
    split <;> omega

private theorem view_same {byte : Option UInt8} {i : Nat}
    (maps : Maps c.g c.bytes cellAt len addresses)
    (inside : i < len) (all : ∀ address ∈ addresses, store address = byte) :
    c.view (c.rowOf store) (cellAt i) = c.view (fun _ => byte) i := by
  rw [view_maps maps inside]
  refine maps.measures.view_congr inside fun k small => ?_
  rw [List.getElem?_eq_getElem small]
  exact all _ (List.getElem_mem small)

section
variable (c t holdsScratch outgoing state Φ store) in
/-- On the way from `state` to `store`. -/
private abbrev Writing :=
    c.Settled (c.Now t holdsScratch outgoing state Φ) (c.Suits holdsScratch outgoing store)

private theorem leave_does (fits : c.Fits model) {follows : Bool}
    (maps : Maps c.g c.bytes (c.cells.get extent) extent.len addresses)
    (live : ∀ i < extent.len, ¬c.IsExpired holdsScratch outgoing (c.cells.get extent i))
    (left : ∀ address ∈ addresses, store address = c.leftover manner follows
    (state.store address)) :
    wp (model.leave c.input extent manner follows why) fun new =>
      c.Does model new (Writing c t store state Φ holdsScratch outgoing Done)
        (Writing c t store state Φ holdsScratch outgoing fun cell =>
          Done cell ∨ Among (c.cells.get extent) extent.len cell) := by
  simp only [Model.leave, wp_bind, wp_index, wp_ite, wp_some]
  refine fun _ =>
    ⟨fun zeroes => ?_, fun unzeroed => ⟨fun _ => destroy_does fits suits_none, fun keeps => ?_⟩⟩
  · refine zero_emits.mono fun _ emits => settles emits fun i inside σ ⟨old, now, all⟩ _ next => ?_
    simp only [fits.cells, c.layout.zero, c.layout.lanes]
    refine .copy (next _ ?_) (by dsimp only [cells]; omega)
    rw [if_pos (c.layout.maps_lt maps inside), (all _).2 (by dsimp only [cells]; omega),
      now.remembers.zero _ (Nat.mod_lt _ c.g.lanes_pos)]
    refine ⟨?_, (absurd · (live i inside))⟩
    rw [bytesOf, view_uniform, view_same maps inside fun _ member =>
      (left _ member).trans (if_pos zeroes)]
    exact covers_refl _
  refine .refl fun σ ⟨old, now, all⟩ => ⟨old, now, fun cell =>
    ⟨fun among storage => ?_, fun undone => (all cell).2 (mt (.imp_left .inl) undone)⟩⟩
  by_cases done : Done cell
  · exact (all cell).1 done storage
  obtain ⟨i, inside, rfl⟩ := among.resolve_left done
  rw [(all _).2 (done ·.1)]
  refine ⟨covers_trans (view_refines fun address _ touches has => ?_) (now.stored.covers _ storage),
    now.stored.expired _⟩
  rwa [left _ (maps.mem inside touches), leftover, if_neg unzeroed, if_pos (by simpa using keeps)]

private theorem extend_does (fits : c.Fits model) {top lane : Nat} {byte : Option UInt8}
    (maps : Maps c.g c.bytes (c.cells.get extent) extent.len addresses)
    (live : ∀ i < extent.len, ¬c.IsExpired holdsScratch outgoing (c.cells.get extent i))
    (left : ∀ address ∈ addresses, store address = byte)
    (known : lane ≠ 0 → Done top ∧ top < c.cells.memory.end ∧
      c.view (c.rowOf store) top = Row.take (fun _ => byte) c.g.size ∧
      byte.map (c.meaning.extension (c.g.classOf lane)) = byte) :
    wp (model.extend extent top lane why) fun new =>
      c.Does model new (Writing c t store state Φ holdsScratch outgoing Done)
        (Writing c t store state Φ holdsScratch outgoing fun cell =>
          Done cell ∨ Among (c.cells.get extent) extent.len cell) := by
  refine (loop_emits
    (fun i => ⟨if lane ≠ 0 ∧ (i % c.g.lanes = 0 ∨ i % c.g.lanes = lane) then .Copy else .Destroy,
    why.traced, c.cells.get extent i, top⟩) fun i _ _ _ emits => ?_).mono
    fun _ emits => settles emits fun i inside σ ⟨old, _, all⟩ _ next => ?_
  · wp_simp [Model.extend.loop1, emits.cells, fits.cells, c.layout.lanes]
    exact fun _ => cell_spec.mono fun _ is => is ▸ emit_emits
  have storage : c.cells.get extent i < c.cells.memory.end := c.layout.maps_lt maps inside
  simp only [if_pos storage] at next
  split
  case isFalse => exact .destroy none (next _ (suits_none _))
  case isTrue is =>
    have ⟨done, small, view, twice⟩ := known is.1
    refine .copy (next _ ⟨covers_trans ?_ ((all top).1 (.inl done) small).covers,
      (absurd · (live i inside))⟩) (by dsimp only; omega)
    rw [view, view_same maps inside left]
    intro j
    rcases is.2 with same | same <;> simp [Setting.view, Grain.view, Row.take, same, is.1, twice]

/-- The first part of a write, which copies from cells that it does not change. -/
private theorem own_does (fits : c.Fits model)
    (maps : Maps c.g c.bytes (c.cells.get extent) source.len addresses)
    (live : ∀ i < source.len, ¬c.IsExpired holdsScratch outgoing (c.cells.get extent i))
    (apart : ∀ i < source.len, c.cells.get source i < c.cells.memory.end →
      ¬Among (c.cells.get extent) source.len (c.cells.get source i))
    (offers : ∀ σ, c.Now t holdsScratch outgoing state Φ σ → c.Offers σ source bytes)
    (own : ∀ k (inside : k < addresses.length), store addresses[k] = bytes k) :
    wp (model.copy extent source why) fun new =>
      c.Does model new (c.Now t holdsScratch outgoing state Φ)
      (Writing c t store state Φ holdsScratch outgoing fun cell => False ∨
      Among (c.cells.get extent) source.len cell) := by
  refine pair_emits.mono fun _ emits =>
    settled_start.trans (settles emits fun i inside σ ⟨old, now, all⟩ _ next => ?_)
  have storage : c.cells.get extent i < c.cells.memory.end := c.layout.maps_lt maps inside
  rw [fits.cells]
  refine .copy (next _ ?_) (by dsimp only [cells] at *; omega)
  rw [if_pos storage, (all _).2 fun ⟨.inr ⟨j, _, same⟩, low⟩ =>
    apart i inside low ⟨j, by omega, same⟩]
  refine ⟨?_, (absurd · (live i inside))⟩
  rw [view_maps maps inside, view, maps.measures.view_congr inside (wanted := bytes)]
  · exact offers old now i inside
  · exact fun k small => by rw [List.getElem?_eq_getElem small]; exact own k small

end

/-- No cell of `source` has a byte of `place`. -/
def Apart (c : Setting) (source : Extent) (place : Spec.Place) (size : Nat) : Prop :=
  ∀ i < source.len, ∀ address, Touches c.g c.bytes (c.cells.get source i) address →
    address ∉ c.m.addresses place size

theorem AreGhosts.apart {count : Nat} {at' : Spec.Place} (ghosts : c.AreGhosts source count) :
    c.Apart source at' size := fun i inside _ touches => by
  have := c.layout.touches_lt touches
  have := ghosts.low
  rw [ghosts.get inside] at *
  unfold cells at *
  omega

theorem At.write (at' : c.At t model state Φ) (bounds : c.InBounds size (place it))
    (writable : c.Writable t.phase (place it)) (measures : c.g.Measures manner.size source.len)
    (apart : c.Apart source (place it) size)
    (offers : ∀ holdsScratch outgoing σ, c.Stored holdsScratch outgoing σ state.store →
      c.Remembers σ t.values t.snapshots → Φ (c.staged σ) → c.Offers σ source bytes) :
    wp (model.write c.input it size source manner why)
      (c.At t · (state.write c.meaning (written it size manner bytes)) Φ) := by
  rw [Model.write, wp_bind]
  wp_call at'.destination bounds writable with ⟨model, extent⟩ ⟨at', locates, live⟩
  dsimp only at at' locates live
  have occupies := writable.occupies locates
  have maps := writable.maps locates
  have ⟨others, rest, isRest⟩ := occupies.rest
  show wp _ (c.At t ·
    ((state.touch (place it) size true).change ((written it size manner bytes).apply c.meaning)) Φ)
  rw [← touch_store (at' := place it) (size := size) (isWritten := true)] at offers
  generalize state.touch (place it) size true = state at *
  generalize new : (written it size manner bytes).apply c.meaning state.store = store
  have inside k (small : k < (c.m.addresses (place it) size).length) := new ▸ apply_inside (c := c)
    (store := state.store) (manner := manner) (bytes := bytes) (k := k) (address :=
    (c.m.addresses (place it) size)[k]) <|
    List.idxOf?_eq_some_iff.2 ⟨small, rfl, fun j below same => by
      have := (List.getElem_inj (nodup_addresses occupies)).1 same; omega⟩
  have finish {last Done}
    (does : c.Does model last (c.Now t model.holds_scratch model.outgoing state Φ)
      (Writing c t store state Φ model.holds_scratch model.outgoing Done))
      (done : ∀ cell, Among (c.cells.get extent) extent.len cell ∨
        Among (c.cells.get (c.cells.restOf it)) (c.cells.restOf it).len cell → Done cell) :
      c.At t last (state.change ((written it size manner bytes).apply c.meaning)) Φ := by
    subst new
    refine at'.does (does.mono fun _ settled => Settled.now (state := state) (after :=
      state.change _) settled (fun address => ?_) (fun _ => .inr) rfl)
    refine Classical.or_iff_not_imp_right.2 fun spared => ?_
    have := not_or.1
      (mt (((loses_maps maps).or (loses_rest occupies)).mono (fun _ => id) done address) spared)
    exact (apply_outside this.1).trans (if_neg this.2)
  wp_simp
  intro room
  have fits := (measures.le_iff maps.measures).2 room
  have lower := maps.take measures room
  refine (own_does (store := store) (bytes := bytes) (t := t) (state := state) (Φ :=
    Φ) at'.fits lower
    (fun i _ => live _ (.inl ⟨i, by omega, rfl⟩)) ?_
    (fun σ now => offers _ _ σ now.stored now.remembers now.also) ?_).mono
    fun middle own => ?_
  · intro i within _ ⟨j, small, same⟩
    have ⟨address, member, touches⟩ := maps.touches (i := j) (by omega)
    exact apart i within address (same ▸ touches) member
  · intro k small
    rw [List.length_take] at small
    rw [List.getElem_take, inside, if_pos (by omega)]
  have further : wp (middle.write_rest c.input it extent source.len manner (why.because .Rest))
      (c.At t · (state.change ((written it size manner bytes).apply c.meaning)) Φ) := by
    have upper : Maps c.g c.bytes
      (c.cells.get ⟨extent.first + source.len, extent.len - source.len⟩) _ _ :=
      (maps.drop measures).congr fun _ _ => get_slice
    have alive i (small : i < extent.len - source.len) :=
      live (c.cells.get ⟨extent.first + source.len,
      extent.len - source.len⟩ i) (.inl ⟨source.len + i, by omega, get_slice.symm⟩)
    have above address (member : address ∈ (c.m.addresses (place it) size).drop manner.size) :
      store address =
        if c.input.machine.upper_bits_matter then (bytes (manner.size - 1)).map
          (c.meaning.extension manner.class)
        else c.leftover manner (manner.is_computed && it.area == .Reg) (state.store address) := by
      obtain ⟨k, small, rfl⟩ := List.mem_drop_iff_getElem.1 member
      rw [inside, if_neg (by omega)]
    simp only [Model.write_rest, Extent.slice, Extent.at, row, wp_bind, wp_add, wp_sub, wp_some]
    refine fun _ _ => wp_join (fun next => c.Does middle next _ _)
      (wp_ite.2 ⟨fun matters => ?_, fun plain =>
      leave_does (t := t) (Φ := Φ) (store := store) (state := state) (Done := fun cell => False ∨
        Among (c.cells.get extent) source.len cell)
        (own.fits at'.fits) upper alive fun _ member => (above _ member).trans (if_neg plain)⟩)
        fun next more => ?_
    · wp_simp [(own.fits at'.fits).cells]
      intro _
      wp_call top_lane_spec (own.fits at'.fits) with _ ⟨some, rfl⟩
      have ⟨small, isClass⟩ := c.layout.lane_of manner.class
      have top : source.len - c.g.lanes + c.base.cells.lane_of[manner.class]! < source.len := by
        omega
      refine extend_does (own.fits at'.fits) upper alive
        (fun _ member => (above _ member).trans (if_pos matters))
        fun nonzero => ⟨.inr ⟨_, top, rfl⟩, c.layout.maps_lt lower top, ?_, ?_⟩
      · have := (Grain.measures_one.le_iff measures).2 some
        have := c.g.size_pos
        rw [view_maps maps (by omega), view, measures.view_top some nonzero small, isClass nonzero,
          List.getElem?_eq_getElem (by omega), Option.bind_some, inside, if_pos (by omega)]
      · rw [isClass nonzero]
        cases bytes (manner.size - 1) <;> simp [c.meaning.extension_twice]
    have does := own.trans more
    rw [(does.fits at'.fits).cells]
    wp_call rest_spec with _ rfl
    refine (leave_does (does.fits at'.fits) rest (fun i small => live _ (.inr ⟨i, small, rfl⟩))
      fun address member => ?_).mono
      fun _ last => finish (does.trans last) fun cell => .imp_left fun ⟨i, _, is⟩ => ?_
    · have isRest := (isRest _ (rest.subset member)).1 member
      rw [← new, apply_outside, if_pos isRest]
      obtain ⟨reg, unit, byte, is, rfl, has⟩ := inRest_iff.1 isRest
      obtain rfl := of_place_reg is
      intro member
      obtain ⟨_, member, _, _, ⟨⟩⟩ := mem_register.1 member
      cases has.symm.trans
        ((c.facts.machine.reg reg (occupies.register rfl)).rest_apart unit member)
    · by_cases low : i < source.len
      · exact .inl (.inr ⟨i, low, is⟩)
      · exact .inr ⟨i - source.len, by dsimp only; omega, by rw [get_slice, ← is]; congr 1; omega⟩
  refine ⟨fun _ => further, fun whole => ?_⟩
  rw [(own.fits at'.fits).cells]
  wp_call rest_spec with _ rfl
  refine ⟨fun _ => further, fun none => finish own ?_⟩
  rintro _ (⟨i, _, is⟩ | ⟨i, small, _⟩)
  · exact .inr ⟨i, by omega, is⟩
  · unfold cells at small; omega

end Proof.Setting
