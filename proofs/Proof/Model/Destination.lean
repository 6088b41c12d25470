import Proof.Model.Settle
/-! The place of a write: which bytes it reaches, and how a temp or a coming output destroys
them. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Address Row Store)
open Spec.Allocated (State)

/-- Only a move may write a scratch register or the outgoing area. -/
def Writable (c : Setting) (phase : Phase) : Spec.Place → Prop
  | .reg reg => (c.m.reg reg).isAllocatable = true ∨ phase = .moving ∧
    (c.m.reg reg).isScratch = true
  | .slot area _ => area = .outgoing → phase = .moving
  | _ => False

variable {c : Setting} {t : Stage} {model : Model} {store : Store} {state : State} {it : Place}
  {extent : Extent} {size len : Nat} {Φ : Contents Payload → Prop} {why : Why} {address : Address}
  {phase : Phase} {cellAt : Nat → Nat} {addresses : List Address}

theorem mem_slot {m : Spec.Machine} {area : Spec.Area} {offset : Nat} :
    address ∈ m.addresses (.slot area offset) size ↔ ∃ i < size,
      address = .memory area (offset + i) := by
  simp only [Spec.Machine.addresses, List.mem_map, List.mem_range]
  cases m.isBigEndian
  · simp [eq_comm]
  · constructor <;> rintro ⟨i, _, rfl⟩
    · exact ⟨size - 1 - i, by omega, rfl⟩
    · exact ⟨size - 1 - i, by omega, congrArg _ (by simp only [if_true]; omega)⟩

theorem mem_register {m : Spec.Machine} {reg : Nat} :
    address ∈ m.addresses (.reg reg) size ↔
      ∃ unit ∈ (m.reg reg).units, ∃ byte < m.unitSize unit, .reg unit byte = address := by
  simp [Spec.Machine.addresses]

theorem inRest_iff {m : Spec.Machine} {at' : Spec.Place} : m.inRest at' address = true ↔
    ∃ reg unit byte, at' = .reg reg ∧ address = .reg unit byte ∧ (m.reg reg).rest unit = true := by
  cases at' <;> cases address <;> simp [Spec.Machine.inRest]

theorem of_place_reg {reg : Nat} (is : place it = .reg reg) : it = ⟨.Reg, reg⟩ := by
  obtain ⟨kind, index⟩ := it
  cases kind <;> cases is <;> rfl

theorem Writable.occupies (writable : c.Writable phase (place it))
    (locates : c.Locates it size extent) :
    Occupies c.input c.cells c.g c.bytes it size extent :=
  locates.occupies fun is => by rwa [place_constant is] at writable

theorem Writable.maps (writable : c.Writable phase (place it))
    (locates : c.Locates it size extent) :
    Maps c.g c.bytes (c.cells.get extent) extent.len (c.m.addresses (place it) size) := by
  have occupies := writable.occupies locates
  refine occupies.own fun ⟨is, zero⟩ => ?_
  rw [place_reg is] at writable
  cases zero.symm.trans ((c.facts.machine.reg _ (occupies.register is)).not_zero
    (writable.imp_right (·.2)))

theorem loses_maps (maps : Maps c.g c.bytes cellAt len addresses) :
    c.Loses (Among cellAt len) (· ∈ addresses) :=
  fun _ member => ⟨(·.not_mem (maps.subset member)), fun _ => c.layout.complete maps member⟩

theorem loses_rest (occupies : Occupies c.input c.cells c.g c.bytes it size extent) :
    c.Loses (Among (c.cells.get (c.cells.restOf it)) (c.cells.restOf it).len)
      (c.m.inRest (place it) · = true) := by
  have ⟨_, maps, all⟩ := occupies.rest
  refine fun address rest =>
    ⟨?_, fun _ touches => c.layout.complete maps ((all _ touches.mem).2 rest) touches⟩
  rintro ⟨unit, byte, rfl, _, owed, untracked⟩
  cases untracked.symm.trans (c.ghosts.reached unit (occupies.reached _ _ rest) owed)

theorem Loses.or {Done More Lost Other} (one : c.Loses Done Lost) (two : c.Loses More Other) :
    c.Loses (fun cell => Done cell ∨ More cell) fun address => Lost address ∨ Other address :=
  fun _ lost => lost.elim (fun is => (one _ is).imp_right (.inl <| · · ·)) fun is =>
    (two _ is).imp_right (.inr <| · · ·)

theorem Loses.mono {Done More Lost Other : _ → Prop} (loses : c.Loses Done Lost)
    (lost : ∀ address : Address, Other address → Lost address) (done : ∀ cell : Nat, Done cell →
    More cell) :
    c.Loses More Other := fun _ is => (loses _ (lost _ is)).imp_right fun all _ touches =>
      done _ (all _ touches)

/-! ## The checks before a write -/

private theorem At.require_declared (at' : c.At t model state Φ) {offset : Nat} {site : Item}
    (maps : Maps c.g c.bytes (c.cells.get extent) extent.len
    (c.m.addresses (.slot .incoming offset) size)) :
    wp (model.require_declared extent site) fun new => new.outgoing = model.outgoing ∧
      c.At t new state fun γ => Φ γ ∧ ∀ i < size, c.f.Declares c.entry (offset + i) := by
  refine (loop_emits (fun i => ⟨.Read, false, c.cells.memory.end,
    c.base.declared + (c.cells.get extent i - c.cells.memory.start)⟩) fun i _ middle _ emits =>
      ?_).mono
    fun new emits => ?_
  · have fits := at'.fits.extends emits.extends
    wp_simp [Model.require_declared.loop1, Model.declaration, fits.cells, fits.declared,
      c.layout.zero]
    wp_call cell_spec with _ rfl _ _
    exact emit_emits
  refine (fun does => ⟨(Does.flags does).2, at'.does does⟩) ⟨_, emits, fun σ now =>
    .reads (by simp only [List.forall_mem_map]; exact fun _ _ => ⟨trivial, Nat.le_refl _⟩)
      fun has => { now with also := ⟨now.also, fun k inside => ?_⟩ }⟩
  have ⟨i, inside, _, touches⟩ := maps.exists_index (mem_slot.2 ⟨k, inside, rfl⟩) 0
  have zero := now.remembers.zero 0 c.g.lanes_pos
  rw [Nat.add_zero] at zero
  have has := List.forall_mem_map.1 has i (List.mem_range.2 inside)
  refine now.remembers.declared _ _ touches fun none => ?_
  simp [Has, zero, none] at has

/-- `extent` has the cells of a place that is about to be written, and none of them has expired. -/
structure Targets (c : Setting) (model : Model) (it : Place) (size : Nat) (extent : Extent) :
    Prop where
  locates : c.Locates it size extent
  live : ∀ cell, Among (c.cells.get extent) extent.len cell ∨
    Among (c.cells.get (c.cells.restOf it)) (c.cells.restOf it).len cell →
    ¬c.IsExpired model.holds_scratch model.outgoing cell

private theorem targets (isIn : c.IsIn model phase) (writable : c.Writable phase (place it))
    (locates : c.Locates it size extent) (listed : it.area = .Out → extent ∈ model.outgoing) :
    c.Targets model it size extent := by
  have occupies := writable.occupies locates
  have ⟨_, rest, all⟩ := occupies.rest
  refine ⟨locates, fun cell among expired => ?_⟩
  have reaches {address} (touches : Touches c.g c.bytes cell address) :
      Among (c.cells.get extent) extent.len cell ∧ address ∈ c.m.addresses (place it) size ∨
        c.m.inRest (place it) address = true := by
    rcases among with ⟨i, inside, rfl⟩ | ⟨i, inside, rfl⟩
    · exact .inl ⟨⟨i, inside, rfl⟩, (writable.maps locates).mem inside touches⟩
    · exact .inr ((all _ touches.mem).1 (rest.mem inside touches))
  cases is : place it <;> rw [is] at writable reaches <;> try exact writable
  case reg reg =>
    obtain rfl := of_place_reg is
    rcases expired with ⟨clean, unit, byte, touches, scratch⟩ | ⟨⟨_, touches⟩, _⟩
    · rcases writable with allocatable | ⟨rfl, _⟩
      · refine absurd scratch (Bool.eq_false_iff.1 <|
          c.facts.machine.scratch_apart reg (occupies.register rfl) allocatable unit
            ((reaches touches).imp ?_ id))
        intro ⟨_, member⟩
        obtain ⟨_, member, _, _, ⟨⟩⟩ := mem_register.1 member
        exact member
      · have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
        rw [show model.holds_scratch = _ from isIn, c.ghosts.has_scratch,
          meets_iff.2 ⟨unit, small, (c.ghosts.scratch unit small).trans scratch, tracked⟩] at clean
        cases clean
    · simpa [mem_register, Spec.Machine.inRest] using reaches touches
  case slot area offset =>
    rcases expired with ⟨_, _, _, touches, _⟩ | ⟨⟨_, touches⟩, unlisted⟩
    · simpa [mem_slot, Spec.Machine.inRest] using reaches touches
    · have ⟨⟨i, inside, same⟩, member⟩ := (reaches touches).resolve_right Bool.false_ne_true
      obtain ⟨_, _, ⟨⟩⟩ := mem_slot.1 member
      exact unlisted extent (listed (by rw [place_slot is]; rfl)) i inside same

theorem At.destination (at' : c.At t model state Φ) (bounds : c.InBounds size (place it))
    (writable : c.Writable t.phase (place it)) {site : Item} :
    wp (model.destination c.input it size site) fun result =>
      c.At t result.1 (state.touch (place it) size true) Φ ∧
          c.Targets result.1 it size result.2 := by
  wp_simp [Model.destination]
  wp_call access_spec at'.fits bounds with extent locates
  refine wp_join (fun new => (it.area = .Out → extent ∈ new.outgoing) ∧ c.At t new state fun γ =>
    Φ γ ∧ (it.area = .Arg → ∀ i < size, c.f.Declares c.entry (it.index + i))) ?_
      fun new ⟨listed, at'⟩ =>
    ⟨.mono (at'.restate (by rw [touch_store]; exact .refl) fun _ ⟨_, declared⟩ logs =>
      logs.touch ?_) fun _ => (·.1), targets at'.phase writable locates listed⟩
  · wp_simp
    refine ⟨fun out => ⟨fun _ => Array.mem_push_self, ?_⟩, fun inner =>
      ⟨fun arg => ?_, fun plain => ?_⟩⟩
    · simp only [place, out] at writable
      refine at'.flagged (.refl fun σ now => { now with
        also := ⟨now.also, by simp [out]⟩, stored :=
          { now.stored with expired := fun cell expired => ?_ } }) ?_
      · exact now.stored.expired cell <| expired.imp_right <| .imp_right fun all _ member =>
          all _ (Array.mem_push_of_mem _ member)
      · have := at'.phase
        rw [writable rfl] at this ⊢
        exact this
    · have maps := writable.maps locates
      simp only [place, arg] at maps
      exact (at'.require_declared maps).mono fun _ ⟨_, at'⟩ =>
        ⟨(absurd · inner), at'.mono fun _ => .imp_right fun all _ => all⟩
    · exact ⟨(absurd · inner), at'.mono fun _ also => ⟨also, (absurd · plain)⟩⟩
  · intro area offset seen is
    have right := locates.touch area offset seen is
    obtain rfl := place_slot is
    cases area <;> first | exact right | exact fun _ => declared rfl

/-! ## Destroying a place -/

/-- Destroys `own`, and the rest of `it` if `rests`. -/
private theorem At.destroy_place (at' : c.At t model state Φ) {own : Extent} {rests : Prop}
    {isLost : Address → Bool} {Lost : Address → Prop}
    (occupies : Occupies c.input c.cells c.g c.bytes it size extent)
    (loses : c.Loses (Among (c.cells.get own) own.len) Lost)
    (lost : ∀ address, isLost address = true → Lost address ∨ rests ∧
    c.m.inRest (place it) address = true) :
    wp (model.fill .Destroy own why) fun middle =>
      (¬rests → c.At t middle (state.change (·.destroy isLost)) Φ) ∧
      wp (middle.cells.rest it) fun rest =>
        wp (middle.fill .Destroy rest why) (c.At t · (state.change (·.destroy isLost)) Φ) := by
  wp_call destroy_does (P := c.Now t model.holds_scratch model.outgoing state Φ) (Done :=
    fun _ => False)
    (Good := c.Suits model.holds_scratch model.outgoing (state.store.destroy isLost)) at'.fits
    suits_none
    with middle does
  have does := settled_start.trans does
  have loses := loses.mono (fun _ => id) fun _ => Or.inr (a := False)
  refine ⟨fun spares => at'.does (does.mono fun _ settled => settled.now
    (loses.changed fun _ is => (lost _ is).resolve_right (spares ·.1)) (fun _ => .inr) rfl), ?_⟩
  rw [(does.fits at'.fits).cells]
  wp_call rest_spec with _ rfl
  exact (destroy_does (does.fits at'.fits) suits_none).mono fun _ more =>
    at'.does ((does.trans more).mono fun _ settled => settled.now
      ((loses.or (loses_rest occupies)).changed fun _ is => (lost _ is).imp_right (·.2))
      (fun _ => .inr) rfl)

/-- What a temp does to its place. -/
def spoil (c : Setting) (state : State) (place : Spec.Place) (size : Nat) : State :=
  match place with
  | .reg reg => state.clobber c.m [reg]
  | _ => (state.touch place size true).change (·.destroy (· ∈ c.m.addresses place size))

theorem At.destroy (at' : c.At t model state Φ) (bounds : c.InBounds size (place it))
    (writable : c.Writable t.phase (place it)) :
    wp (model.destroy c.input it size why) (c.At t · (c.spoil state (place it) size) Φ) := by
  wp_simp [Model.destroy]
  wp_call at'.destination bounds writable with ⟨model, extent⟩ ⟨at', locates, -⟩
  have occupies := writable.occupies locates
  have maps := writable.maps locates
  wp_simp
  by_cases isRegister : it.area = .Reg
  · obtain ⟨_, reg⟩ := it
    subst isRegister
    let regClass := c.input.machine.classes[c.input.machine.regs[reg]!.class]!
    refine (at'.destroy_place (rests :=
      (c.input.machine.has_ordered_parts && regClass.keeps.has regClass.size) = false)
      (Lost := fun address => ∃ unit ∈ (c.m.reg reg).units, ∃ byte,
      address = .reg unit byte) occupies ?_ ?_).mono
      fun _ ⟨spares, rests⟩ =>
        ⟨fun _ _ _ => ⟨fun _ => rests, fun keeps => spares (by simpa using keeps)⟩, (absurd rfl ·)⟩
    · rintro _ ⟨unit, member, byte, rfl⟩
      refine ⟨?_, fun _ touches => c.layout.complete maps
        (mem_register.2 ⟨unit, member, byte, (c.layout.tracked _ _ touches.mem).2.2, rfl⟩) touches⟩
      rintro ⟨_, _, ⟨⟩, untracked⟩
      have some := ((c.facts.machine.reg reg (occupies.register rfl)).unit_exists unit member).2
      exact IsUntracked.not_mem ⟨unit, 0, rfl, untracked⟩
        (maps.subset (mem_register.2 ⟨unit, member, 0, some, rfl⟩))
    · rintro (⟨unit, byte⟩ | _) is
      · simp only [Spec.Machine.clobbersUnit, Spec.Machine.hasUnit, List.any_cons, List.any_nil,
          Bool.or_false,
          Bool.or_eq_true, Bool.and_eq_true, Bool.not_eq_true', decide_eq_true_eq] at is
        exact is.imp (⟨unit, ·, byte, rfl⟩) .symm
      · cases is
  · rw [show c.spoil state (place it) size = (state.touch (place it) size true).change
      (·.destroy (· ∈ c.m.addresses (place it) size)) by
        unfold spoil; split <;>
          first | rfl | exact absurd (by rw [of_place_reg ‹place it = _›]) isRegister]
    exact (at'.destroy_place (rests := False) occupies (loses_maps maps) fun _ is =>
      .inl (of_decide_eq_true is)).mono
      fun _ ⟨spares, _⟩ => ⟨(absurd · isRegister), fun _ => spares id⟩

/-- The machine's write that `manner` stands for. -/
def written (it : Place) (size : Nat) (manner : Manner) (bytes : Row) : Spec.Write :=
  ⟨place it, size, manner.size, manner.class, manner.is_computed, bytes⟩

/-- Whether the write keeps the rest, if that follows the rule of its class. -/
private abbrev keeps (c : Setting) (it : Place) (manner : Manner) : Bool :=
  manner.is_computed && it.area == .Reg &&
    c.input.machine.classes[manner.class]!.keeps.has manner.size &&
    !c.input.machine.classes[manner.class]!.zeroes.has manner.size

/-- What a write leaves in a byte that it reaches and gives nothing. -/
def leftover (c : Setting) (manner : Manner) (followsClass : Bool) (old : Option UInt8) :
    Option UInt8 :=
  if followsClass && c.input.machine.classes[manner.class]!.zeroes.has manner.size then some 0
  else if followsClass && c.input.machine.classes[manner.class]!.keeps.has manner.size then old
    else none

theorem apply_inside {manner : Manner} {bytes : Row} {k : Nat}
    (found : (c.m.addresses (place it) size).idxOf? address = some k) :
    (written it size manner bytes).apply c.meaning store address =
      if k < manner.size then bytes k
      else if c.input.machine.upper_bits_matter then (bytes (manner.size - 1)).map
        (c.meaning.extension manner.class)
      else c.leftover manner (manner.is_computed && it.area == .Reg) (store address) := by
  unfold m at found
  simp only [Spec.Write.apply, written, found]
  obtain ⟨area, _⟩ := it
  cases area <;> rfl

theorem apply_outside {manner : Manner} {bytes : Row}
    (outside : address ∉ c.m.addresses (place it) size) :
    (written it size manner bytes).apply c.meaning store address =
      if c.m.inRest (place it) address then
        c.leftover manner (manner.is_computed && it.area == .Reg &&
          c.input.machine.has_ordered_parts) (store address)
      else store address := by
  have found := List.idxOf?_eq_none_iff.2 outside
  unfold m at found
  simp only [Spec.Write.apply, written, found]
  obtain ⟨area, _⟩ := it
  cases area <;> first | rfl | (simp only [beq_self_eq_true, Bool.and_true]; rfl)

theorem At.overwrite (at' : c.At t model state Φ) (bounds : c.InBounds size (place it))
    (writable : c.Writable t.phase (place it)) {manner : Manner} :
    wp (model.overwrite c.input it size manner why) fun new => ∃ isLost,
      c.At t new (state.change (·.destroy isLost)) Φ ∧ ∀ address, isLost address = false →
        ∀ bytes store, (written it size manner bytes).apply c.meaning store address =
          store address := by
  rw [Model.overwrite, wp_bind]
  wp_call access_spec at'.fits bounds with extent locates
  have maps := writable.maps locates
  rw [wp_bind, wp_index, wp_bind, at'.fits.cells]
  refine fun _ => wp.mono (post := fun len => ∃ count, c.g.Measures count len ∧
    (count = (c.m.addresses (place it) size).length ∨
      count = manner.size ∧ (c.keeps it manner && !c.input.machine.upper_bits_matter) = true)) ?_ ?_
  · exact wp_ite.2 ⟨fun is => c.layout.of_size.mono fun _ measures => ⟨_, measures, .inr ⟨rfl, is⟩⟩,
      fun _ => wp_some.2 ⟨_, maps.measures, .inl rfl⟩⟩
  intro len ⟨count, measures, whole⟩
  simp only [wp_bind, wp_certified, wp_ite, wp_some, Extent.slice, Extent.at, wp_add, wp_sub, row]
  intro fits _ _
  let rests := (c.keeps it manner && c.input.machine.has_ordered_parts) = false
  let isLost address : Bool :=
    address ∈ (c.m.addresses (place it) size).take count ∨ rests ∧ c.m.inRest (place it) address
  have spared address (is : isLost address = false) bytes store :
      (written it size manner bytes).apply c.meaning store address = store address := by
    have ⟨beyond, kept⟩ := not_or.1 (of_decide_eq_false is)
    cases found : (c.m.addresses (place it) size).idxOf? address with
    | none =>
      rw [apply_outside (List.idxOf?_eq_none_iff.1 found), leftover]
      grind
    | some k =>
      have ⟨inside, same, _⟩ := List.idxOf?_eq_some_iff.1 found
      have : ¬k < count := fun below => beyond (List.mem_take_iff_getElem.2 ⟨k, by omega, same⟩)
      obtain ⟨rfl, keeps⟩ := whole.resolve_left (by omega)
      simp only [Bool.and_eq_true, Bool.not_eq_true'] at keeps
      simp [apply_inside found, leftover, this, keeps]
  refine (at'.destroy_place (own := ⟨extent.first, len⟩) (rests := rests) (isLost := isLost)
    (writable.occupies locates)
    (loses_maps (maps.take measures (of_decide_eq_true fits))) fun _ => of_decide_eq_true).mono
    fun _ ⟨spares, all⟩ => ⟨fun _ => all.mono fun _ => (·.mono fun _ at' => ⟨_, at', spared⟩),
      fun kept => ?_⟩
  exact ⟨_, spares fun is => kept (congrArg not is), spared⟩

end Proof.Setting
