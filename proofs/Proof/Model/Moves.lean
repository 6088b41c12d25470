import Proof.Model.Remake
/-! Moves. A group stages all its sources first, and so does a move that overlaps itself. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Store)
open Spec.Allocated (State)

variable (c : Setting)

/-- `step` is legal, and no remake. -/
structure Carries (step : Move) : Prop where
  legal : Spec.MoveLegal c.m c.f c.a (move c.input step)
  copies : step.from.area ≠ .Remake

abbrev moveSize (step : Move) : Nat :=
    c.m.moveSize (place step.from) (place step.to) (optional step.size)

/-- How many bytes `step` takes from its source. -/
def width (step : Move) : Nat :=
  if step.from.area = .Constant then (c.f.ty step.from.index).size else c.moveSize step

/-- Those bytes. -/
abbrev carried (before : Store) (step : Move) : Row :=
  Spec.load c.meaning c.f before (place step.from) (c.moveSize step)

variable {c} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop} {step : Move}
  {site : Item} {extent : Extent} {before : Store}

private theorem move_eq (copies : step.from.area ≠ .Remake) :
    move c.input step = ⟨.place (place step.from), place step.to, optional step.size,
      step.is_exchange⟩ := by
  unfold move
  split <;> first | contradiction | rfl

private theorem not_constant (plain : step.from.area ≠ .Constant) (value : Nat) :
    place step.from ≠ .constant value := by
  unfold place
  split <;> first | contradiction | nofun

private theorem writable_of_move {p : Spec.Place} (may : c.m.MayMove false p) :
    c.Writable .moving p ∧ ∀ value, p ≠ .constant value := by
  cases p <;> simp_all [Spec.Machine.MayMove, Writable]

private theorem classAt_none {it : Place} (other : it.area ≠ .Reg) :
    c.m.classAt (place it) = none := by
  unfold place
  split <;> first | contradiction | rfl

private theorem Carries.plain (carries : c.Carries step) (plain : step.from.area ≠ .Constant) :
    c.InBounds (c.moveSize step) (place step.from) ∧ c.InBounds (c.moveSize step) (place step.to) ∧
      c.Writable .moving (place step.to) ∧ wp (c.input.move_size step) (· = c.moveSize step) := by
  have legal := carries.legal
  rw [move_eq carries.copies, Spec.MoveLegal] at legal
  split at legal
  · exact absurd (Spec.Origin.place.inj ‹_›) (not_constant plain _)
  case h_3 is => cases is
  rename_i is
  cases is
  have ⟨_, target, fit, sized⟩ := legal
  have ⟨writable, other⟩ := writable_of_move target
  refine ⟨inBounds_of_fits (fit _ (by simp)).1 (not_constant plain),
    inBounds_of_fits (fit _ (by simp)).1 other,
    writable, (move_size_spec _ _).mono fun _ is => is.resolve_right fun ⟨_, sizeless, one, two⟩ =>
      ?_⟩
  have zero : c.moveSize step = 0 := by
    simp only [moveSize, sizeless, Spec.Decode.optional, if_true, Spec.Machine.moveSize]
    split <;> first | rfl | exact absurd (by rw [of_place_reg ‹place step.to = _›]) one |
      exact absurd (by rw [of_place_reg ‹place step.from = _›]) two
  simp only [classAt_none one, classAt_none two, zero] at sized
  exact absurd (Nat.pos_of_isPowerOfTwo (sizes_has sized)) (Nat.lt_irrefl 0)

private theorem Carries.constant (carries : c.Carries step)
    (constant : step.from.area = .Constant) :
    c.f.IsConstant step.from.index ∧ c.Writable .moving (place step.to) ∧ (step.to.area ≠ .Reg →
      optional step.size = some step.size ∧ c.InBounds step.size (place step.to)) := by
  have legal := carries.legal
  simp only [move_eq carries.copies, place_constant constant, Spec.MoveLegal] at legal
  have ⟨target, isConstant, sized⟩ := legal
  have ⟨writable, other⟩ := writable_of_move target
  refine ⟨isConstant, writable, fun slot => ?_⟩
  simp only [classAt_none slot] at sized
  have ⟨size, given, _, _, fits⟩ := sized
  obtain rfl : step.size = size := by
    unfold Spec.Decode.optional at given; split at given <;> cases given; rfl
  exact ⟨given, inBounds_of_fits fits other⟩

/-- What `source` returns. -/
private structure IsSource (c : Setting) (step : Move) (extent : Extent) : Prop where
  measures : c.g.Measures (c.width step) extent.len
  touch : c.MayTouch (place step.from) (c.moveSize step) false
  offers : ∀ {holdsScratch outgoing σ store values snapshots},
    c.Stored holdsScratch outgoing σ store →
    c.Remembers σ values snapshots → c.Offers σ extent (c.carried store step)
  unstaged : ∀ i < extent.len, c.cells.get extent i < c.cells.count
  own : ∀ i < extent.len, ∀ address, Touches c.g c.bytes (c.cells.get extent i) address →
    address ∈ c.m.addresses (place step.from) (c.moveSize step)

private theorem source_spec (fits : c.Fits model) (carries : c.Carries step) :
    wp (model.source c.input step site) (IsSource c step) := by
  have order := c.callers_le
  wp_simp [Model.source, fits.values, fits.cells, Extent.slice, Extent.at, row]
  refine ⟨fun constant _ => ?_, fun plain => ?_⟩
  · have isConstant := (carries.constant constant).1
    have inside := (c.facts.is_constant.1 isConstant).1
    have ghosts := value_ghosts inside
    have bounds := value_bounds inside
    have locates : c.Locates step.from (c.moveSize step) _ :=
      ⟨fun _ => ⟨isConstant, rfl⟩, (absurd constant ·), by rw [place_constant constant]; nofun⟩
    refine ⟨by rw [width, if_pos constant]; exact ghosts.measures, locates.touch, locates.offers,
      fun i small => by rw [ghosts.get small]; omega, fun i small _ touches => ?_⟩
    have : _ < c.cells.memory.end := c.layout.touches_lt touches
    rw [ghosts.get small] at this
    omega
  have ⟨bounds, _, _, size⟩ := carries.plain plain
  wp_call size with _ rfl
  wp_call access_spec fits bounds with whole locates
  wp_call c.layout.of_size with len measures room _ _
  have occupies := locates.occupies plain
  have cell i (small : i < len) : c.cells.get whole i < c.cells.count ∧ ∀ address,
      Touches c.g c.bytes (c.cells.get whole i) address → address ∈ c.m.addresses (place step.from)
        (c.moveSize step) := by
    by_cases zero : IsZeroRegister c.input step.from
    · have := Nat.mod_lt i c.g.lanes_pos
      rw [occupies.zero zero i (by omega)]
      exact ⟨by omega, fun _ touches => absurd (c.layout.touches_lt touches)
        (Nat.not_lt.2 (Nat.le_add_right ..))⟩
    · have : _ < c.cells.memory.end := c.layout.maps_lt (i := i) (occupies.own zero) (by omega)
      exact ⟨by omega, fun _ => (occupies.own zero).mem (by omega)⟩
  exact ⟨by rwa [width, if_neg plain], locates.touch,
    fun stored remembers i small =>
      locates.offers stored remembers i (Nat.lt_of_lt_of_le small room),
    fun i small => (cell i small).1, fun i small => (cell i small).2⟩

private theorem At.deliver (at' : c.At t model state Φ) (moving : t.phase = .moving)
    (carries : c.Carries step)
    (measures : c.g.Measures (c.width step) extent.len)
    (touch : c.MayTouch (place step.from) (c.moveSize step) false)
    (apart : ∀ size, c.Apart extent (place step.to) size)
    (offers : ∀ holdsScratch outgoing σ, c.Stored holdsScratch outgoing σ state.store →
      c.Remembers σ t.values t.snapshots → Φ (c.staged σ) →
        c.Offers σ extent (c.carried before step)) :
    wp (model.deliver c.input c.known step extent site)
      (c.At t · (Spec.Allocated.move c.f c.meaning before state (move c.input step)) Φ) := by
  rw [move_eq carries.copies]
  by_cases constant : step.from.area = .Constant
  · have ⟨isConstant, writable, slot⟩ := carries.constant constant
    rw [width, if_pos constant] at measures
    rw [carried, place_constant constant] at offers
    rw [← moving] at writable
    wp_simp [Model.deliver, constant, Rust.join, place_constant constant, Spec.Allocated.move]
    wp_call move_size_spec _ _ with size sized exists'
    refine ⟨fun register _ inside => ?_, fun other => ?_⟩
    · have ⟨_, marked⟩ := c.facts.is_constant.1 isConstant
      have definer := c.facts.definer exists' inside
        ((c.facts.knows.values.describes _ exists').constant marked).2
      wp_call at'.clobber inside with _ at'
      have write := at'.write (it := step.to) (size := size) (manner :=
        manner c.input.values[step.from.index]!.ty true)
        (why := own site) (by rw [place_reg register]; trivial) writable measures (apart _)
        fun _ _ _ stored => offers _ _ _ (stored.mono refines_destroy)
      simp only [written, place_reg register, f, definer] at write ⊢
      exact write
    · have ⟨given, bounds⟩ := slot other
      obtain rfl : size = step.size := by
        rw [given] at sized; exact sized.elim id fun is => is.1.trans is.2.1.symm
      have write := at'.clobber_nil.write (manner :=
        manner c.input.values[step.from.index]!.ty true) (why := own site)
        bounds writable measures (apart _) fun _ _ _ stored =>
          offers _ _ _ (stored.mono refines_destroy)
      rw [given]
      cases is : place step.to <;> simp only [written, is] at write <;>
        first | exact write | exact absurd (by rw [of_place_reg is]) other
  have ⟨_, bounds, writable, size⟩ := carries.plain constant
  rw [width, if_neg constant] at measures
  have write regClass :=
    (at'.restate (after := state.touch (place step.from) (c.moveSize step) false)
    (by rw [touch_store]; exact .refl) fun _ _ logs => logs.touch touch).write (manner :=
    ⟨regClass, c.moveSize step, true⟩)
    (why := own site) bounds (moving ▸ writable) measures (apart _) (by rwa [touch_store])
  wp_simp [Model.deliver, constant, Rust.join]
  wp_call size with _ rfl
  rw [Spec.Allocated.move]
  split
  · exact absurd (Spec.Origin.place.inj ‹_›) (not_constant constant _)
  case h_3 is => cases is
  rename_i is
  cases is
  refine ⟨fun register _ => ?_, fun other => ?_⟩
  · have := write c.input.machine.regs[step.to.index]!.class
    simp only [written, carried, moveSize, place_reg register] at this ⊢
    exact this
  · dsimp only
    split
    · exact absurd (by rw [of_place_reg ‹place step.to = _›]) other
    · exact write 0

/-! ## Groups -/

/-- How many cells the moves from `start` up to `stop` take. -/
private def carriedCells (c : Setting) (start stop : Nat) : Nat :=
  ((items c.input.moves ⟨start, stop⟩).map fun step => c.width step / c.g.size * c.g.lanes).sum

private theorem carriedCells_succ {start number : Nat} (low : start ≤ number)
    (measures : c.g.Measures (c.width c.input.moves[number]!) extent.len) :
    carriedCells c start (number + 1) = carriedCells c start number + extent.len := by
  obtain ⟨_, size, len⟩ := measures
  simp [carriedCells, items_snoc low, size, len, Nat.mul_div_cancel _ c.g.size_pos]

/-- The staging ghosts have the sources of the moves from `start` up to `stop`. -/
private def HasSources (c : Setting) (before : Store) (start stop : Nat) (γ : Contents Payload) :
    Prop :=
  ∀ number, start ≤ number → number < stop →
    carriedCells c start (number + 1) ≤ carriedCells c start stop ∧
    ∀ i, carriedCells c start number + i < carriedCells c start (number + 1) →
      (c.view (c.carried before c.input.moves[number]!) i).Covers
      (c.bytesOf (γ (carriedCells c start number + i)))

private theorem At.group (at' : c.At t model state fun _ => True) (moving : t.phase = .moving)
    {start stop : Nat}
    (ordered : start ≤ stop) (carries : ∀ number, start ≤ number → number < stop →
    c.Carries c.input.moves[number]!) :
    wp (model.group c.input c.known ⟨start, stop⟩)
      (c.At t · (((items c.input.moves ⟨start, stop⟩).map (move c.input)).foldl
      (Spec.Allocated.move c.f c.meaning state.store) state) fun _ => True) := by
  have empty : items c.input.moves ⟨start, start⟩ = [] := items_nil (Nat.le_refl _)
  have none : 0 = carriedCells c start start := by rw [carriedCells, empty]; rfl
  wp_simp [Model.group]
  refine wp_forRange (fun next (new, staged) => staged = carriedCells c start next ∧
    c.At t new state (HasSources c state.store start next))
      ⟨none, at'.mono fun _ _ _ => by omega⟩ ?_ ?_
  · rintro number ⟨model, _⟩ low high ⟨rfl, at'⟩
    wp_simp [Model.group.loop1]
    intro _
    wp_call source_spec at'.fits (carries number low high) with extent source
    wp_call at'.staging with ⟨model, _⟩ ⟨at', rfl, small⟩
    have next := carriedCells_succ low source.measures
    wp_simp
    wp_call copy_does (P :=
      c.Now t model.holds_scratch model.outgoing state (HasSources c state.store start number))
      at'.fits small fun i inside => .inl (Nat.lt_add_right _ (source.unstaged i inside))
        with _ does _
    refine ⟨next.symm, at'.restage does fun old γ now same copied other low' high' => ?_⟩
    by_cases last : other = number
    · subst last
      refine ⟨Nat.le_refl _, fun i inside => ?_⟩
      rcases copied i (by omega) with is | ⟨_, is⟩ <;> rw [is]
      · exact source.offers now.stored now.remembers i (by omega)
      · exact covers_blank _
    · have ⟨before, each⟩ := now.also other low' (by omega)
      exact ⟨by omega, fun i inside => same (carriedCells c start other + i) (.inl (by omega)) ▸
        each i inside⟩
  rintro ⟨model, _⟩ ⟨-, at'⟩
  rw [Nat.max_eq_right ordered] at at'
  wp_simp
  refine wp_forRange (fun next (new, staged) => staged = carriedCells c start next ∧
    c.At t new (((items c.input.moves ⟨start, next⟩).map (move c.input)).foldl
      (Spec.Allocated.move c.f c.meaning state.store) state) (HasSources c state.store start stop))
    ⟨none, by rwa [empty]⟩ ?_ fun _ ⟨_, at'⟩ => (Nat.max_eq_right ordered ▸ at').mono fun _ _ =>
      trivial
  rintro number ⟨model, _⟩ low high ⟨rfl, at'⟩
  wp_simp [Model.group.loop2, items_snoc low, List.map_append, List.foldl_append]
  intro _
  wp_call source_spec at'.fits (carries number low high) with extent source
  wp_call at'.staging with ⟨model, _⟩ ⟨at', rfl, small⟩
  have next := carriedCells_succ low source.measures
  have ghosts := staging_ghosts source.measures small
  wp_simp
  refine (at'.deliver (before := state.store) moving
    (carries number low high) ghosts.measures source.touch (fun _ => ghosts.apart)
    fun _ _ σ _ _ has i inside => ?_).mono fun _ at' _ => ⟨next.symm, at'⟩
  rw [ghosts.get inside, Nat.add_assoc]
  exact (has number low high).2 i (by dsimp only at inside; omega)

private theorem overlaps_itself_spec : wp (overlaps_itself c.input step) fun overlaps =>
    overlaps = false →
    ∀ size other address, address ∈ c.m.addresses (place step.from) size →
      address ∉ c.m.addresses (place step.to) other := by
  wp_simp [overlaps_itself]
  refine ⟨fun same register one two apart _ _ _ => ?_, fun differ _ _ _ => ?_⟩
  · rw [place_reg register, place_reg (same.trans register), mem_register, mem_register]
    rintro ⟨unit, member, _, _, rfl⟩ ⟨_, also, _, _, ⟨⟩⟩
    cases (((c.facts.machine.reg _ two).mem_units _).1 also).2.symm.trans
      (meets_eq_false_iff.1 apart unit (((c.facts.machine.reg _ one).mem_units _).1 member).2)
  · have area {it : Place} {size address} (member : address ∈ c.m.addresses (place it) size) :
        it.area = match (generalizing := false) address with
          | .reg .. => .Reg | .memory area _ => areaOf area := by
      cases is : place it <;> rw [is] at member <;> try cases member
      · obtain ⟨_, _, _, _, rfl⟩ := mem_register.1 member; rw [of_place_reg is]
      · obtain ⟨_, _, rfl⟩ := mem_slot.1 member; rw [place_slot is]
    exact fun one two => differ ((area one).trans (area two).symm)

theorem lowersMoves (c : Setting) : c.LowersMoves := by
  refine fun model span fits legal => (simulates (phase := .moving) fits fun t state at' => ?_).mono
    fun _ => (·.1)
  have at' : c.At { t with phase := .moving }
      { model with holds_scratch := model.has_scratch } state fun _ => True := by
    refine at'.flagged (.refl fun σ now => { now with stored := { now.stored with expired := ?_ } })
      fits.has_scratch
    refine fun cell expired => now.stored.expired cell (.inr (expired.resolve_left ?_))
    intro ⟨clean, unit, _, touches, scratch⟩
    have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
    rw [fits.has_scratch, c.ghosts.has_scratch,
      meets_iff.2 ⟨unit, small, (c.ghosts.scratch unit small).trans scratch, tracked⟩] at clean
    cases clean
  wp_simp [Model.moves]
  refine wp_while (fun (new, first) => ∃ done, groups c.input span = done ++ groups c.input
    ⟨first, span.end⟩ ∧
    c.At { t with phase := .moving } new (Spec.Allocated.moves c.f c.meaning done state) fun _ =>
      True) ⟨[], rfl, at'⟩ ?_
  intro (model, first) ⟨done, all, at'⟩
  wp_simp [Model.moves.loop1]
  refine ⟨fun inside _ => ?_, fun over => by rwa [all, groups_nil over, List.append_nil]⟩
  wp_call group_end_spec inside with stop ⟨some, _, split⟩
  rw [split, List.append_cons] at all
  have legal := legal ((items c.input.moves ⟨first, stop⟩).map (move c.input)) (by rw [all]; simp)
  refine wp_join (c.At { t with phase := .moving } · _ fun _ => True) ?_ fun _ at' => ⟨_, all, at'⟩
  rw [Spec.Allocated.moves, List.foldl_append, ← Spec.Allocated.moves.eq_1 _ _ done,
    List.foldl_cons, List.foldl_nil]
  generalize Spec.Allocated.moves c.f c.meaning done state = state at at' ⊢
  have member number (low : first ≤ number) (high : number < stop) :=
    List.mem_map_of_mem (f := move c.input)
      (mem_items (array := c.input.moves) (span := ⟨first, stop⟩) |>.2 ⟨number, ⟨low, high⟩, rfl⟩)
  have alone (number : Nat) (low : first ≤ number) (high : number < stop)
      (remake : c.input.moves[number]!.from.area = .Remake) : stop = first + 1 := by
    have := legal.alone _ (member number low high) (.inl (by simp only [move, remake]))
    simp only [List.length_map, length_items] at this
    omega
  wp_simp
  refine ⟨fun remake => ?_, fun copies _ => ?_⟩
  · have legal := legal.moves _ (member first (Nat.le_refl _) some)
    rw [alone first (Nat.le_refl _) some remake, items_one]
    exact at'.remake remake legal
  have carries (number : Nat) (low : first ≤ number) (high : number < stop) :
    c.Carries c.input.moves[number]! := ⟨legal.moves _ (member number low high), fun remake =>
    copies (by have := alone number low high remake; rwa [show first = number by omega])⟩
  have grouped := at'.group rfl (Nat.le_of_lt some) carries
  refine ⟨fun _ => grouped, fun _ => overlaps_itself_spec.mono fun _ apart =>
    ⟨fun _ => grouped, fun separate => ?_⟩⟩
  have carries := carries first (Nat.le_refl _) some
  wp_call source_spec at'.fits carries with extent source
  rw [show stop = first + 1 by omega, items_one]
  exact at'.deliver rfl carries source.measures source.touch
    (fun _ i inside _ touches => apart separate _ _ _ (source.own i inside _ touches))
    fun _ _ _ stored remembers _ => source.offers stored remembers

end Proof.Setting
