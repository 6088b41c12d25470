import Proof.Model.Settle
import Proof.Run.Pending
/-! What is in place as a block begins: its `given` outputs, and an entry's incoming slots. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode
open Spec.Allocated (State)

variable {c : Setting} {model middle new : Model} {block at' : Nat}

theorem Simulates.refl : c.Simulates model model id :=
  ⟨.refl, fun _ _ _ _ _ related => by rw [emitted, drop_steps]; exact .nil related⟩

theorem Simulates.congr {change other : State → State} (simulates : c.Simulates model new change)
    (same : ∀ state, change state = other state) : c.Simulates model new other :=
  funext same ▸ simulates

variable (c) in
/-- The steps from `model` to `new` simulate `change`, if the run can get there. -/
private def Arrives (block : Nat) (model new : Model) (isLost : Nat → Bool) : Prop :=
  Extends model new ∧ ((c.input.blocks[block]!.is_entry = true → block = c.entry) →
    c.Simulates model new (·.change (·.destroyUnits isLost)))

private theorem destroy_none {isLost : Nat → Bool}
    (none : ∀ unit, isLost unit = false) (state : State) :
    state = state.change (·.destroyUnits isLost) :=
  congrArg (State.mk · _ _) <| funext fun address => by
    cases address <;> simp [Spec.Store.destroyUnits, Spec.Store.destroy, none]

private theorem Arrives.refl {isLost : Nat → Bool} (none : ∀ unit, isLost unit = false) :
    Arrives c block model model isLost :=
  ⟨.refl, fun _ => Simulates.refl.congr (destroy_none none)⟩

private theorem Arrives.trans {first second : Nat → Bool}
    (one : Arrives c block model middle first) (two : Arrives c block middle new second) :
    Arrives c block model new fun unit => first unit || second unit := by
  refine ⟨one.1.trans two.1, fun reached => ⟨one.1.trans two.1, fun _ _ _ _ state related => ?_⟩⟩
  rw [one.1.precedes.emitted two.1.precedes]
  refine ((one.2 reached).2 _ _ _ _ _ related).append fun _ related =>
    ((two.2 reached).2 _ _ _ _ _ related).mono fun _ =>
    cast (congrArg _ (congrArg (State.mk · _ _) ?_))
  funext address
  cases address <;> simp only [State.change, Spec.Store.destroyUnits, Spec.Store.destroy]
  · grind
  · rfl

variable (c) in
/-- Whether `it` is a `given` output that destroys `unit`. -/
private def gives (unit : Nat) (it : Operand) : Bool :=
  it.policy == .Given && it.place.area == .Reg &&
    (unit ∈ (c.m.reg it.place.index).units || (c.m.reg it.place.index).rest unit)

/-- An `arg` output is in its slot. -/
private theorem arg_place {number : Nat} (inside : number < c.input.insts.size)
    (within : Within c.input.insts[number]!.operands at')
    (isArg : c.input.operands[at']!.policy = .Arg) :
    place c.input.operands[at']!.place = .slot .incoming c.input.operands[at']!.number := by
  rcases c.accepted.legal.operands number inside with ⟨pure, _⟩ | legal
  · have ⟨_, shape⟩ := c.facts.shape.of_inst inside
    simpa [isArg] using ((shape.pure pure).2.2.2 _ within).policy
  have ⟨k, found⟩ := List.getElem?_of_mem
    (List.mem_map_of_mem (f := placed c.input c.input.insts[number]!)
      ((mem_items (array := c.input.operands)).2 ⟨at', within, rfl⟩))
  have fits := legal.fits_policy k _ _ (operands_eq number ▸ found)
  simpa only [Spec.FitsPolicy, operand, policy, isArg] using fits

private theorem declare_spec {slot : Extent} {why : Why} {addresses : List Spec.Address}
    (fits : c.Fits model) (maps : Maps c.g c.bytes (c.cells.get slot) slot.len addresses) :
    wp (Rust.forRange 0 slot.len (Model.arrive.loop2 why slot) model) fun new => Extends model new ∧
      ((∀ offset, .memory .incoming offset ∈ addresses → c.f.Declares c.entry offset) →
      c.Simulates model new id) := by
  refine wp_forBelow (fun next new => (∀ i < next, c.cells.memory.start ≤ c.cells.get slot i) ∧
    Emits model new ((List.range next).map fun i => ⟨.Copy, why.traced,
    c.base.declared + (c.cells.get slot i - c.cells.memory.start), model.cells.zero.first⟩)) ⟨nofun,
    .refl⟩ (fun next _ _ ⟨earlier, emits⟩ => ?_) fun new ⟨memory, emits⟩ => ⟨emits.extends, ?_⟩
  · have also := fits.extends emits.extends
    wp_simp [Model.arrive.loop2, Model.declaration, also.cells, also.declared]
    wp_call cell_spec with _ rfl low _
    refine emit_emits.mono fun _ more => ⟨Nat.forall_lt_succ_right.2 ⟨earlier, low⟩, ?_⟩
    simpa only [List.range_succ, List.map_append, List.map_singleton, fits.cells]
      using emits.trans more
  refine fun declares => ⟨emits.extends, fun σ values snapshots seen state related => ?_⟩
  rw [emitted_of emits.steps]
  obtain ⟨_, _, _, rfl⟩ := emits.same
  refine Leads.range (fun _ σ => c.Related _ σ values snapshots seen state) { related with } ?_
  intro i inside σ ⟨stored, remembers, logs⟩
  refine .copy ?_ fun isStorage => by simp [fits.cells, c.layout.zero] at isStorage
  generalize σ _ = held
  have := c.ghosts.callers; have := c.ghosts.declared
  have := memory i inside; have := c.layout.maps_lt maps inside
  refine ⟨stored.congr fun _ _ => if_neg (by simp only [cells] at *; omega), ?_, logs⟩
  refine { remembers.redeclare (σ' := σ.set _ held) (fun _ _ _ => if_neg (by omega)) ?_ with
    snapshots := fun cell within =>
      (if_neg (by simp only [cells] at *; omega)).trans (remembers.snapshots cell within) }
  intro cell offset touches
  have := mt (c.layout.registers_first _ _ touches).1 nofun
  by_cases same : cell = c.cells.get slot i
  · exact fun _ => declares _ (maps.mem inside (same ▸ touches))
  · rw [Contents.set, if_neg (by simp only [cells] at *; omega)]
    exact remembers.declared _ _ touches

private theorem operand_arrives (fits : c.Fits model) (inside : block < c.input.blocks.size)
    (within : Within c.input.insts[c.input.blocks[block]!.insts.start]!.operands at') :
    wp (Model.arrive.loop1 c.input at' model)
      (Arrives c block model · (gives c · c.input.operands[at']!)) := by
  have spans := (c.facts.shape.spans block inside).insts
  wp_simp [Model.arrive.loop1]
  refine fun _ => ⟨fun _ exists' => ?_, fun notGiven =>
    ⟨fun isArg => ?_, fun _ => .refl (by simp [gives, notGiven])⟩⟩
  · refine (c.lowersDestroyUnits _ _ _ (gives c · c.input.operands[at']!) fits ?_).mono
      fun _ simulates => ⟨simulates.1, fun _ => simulates⟩
    intro unit small lost
    simp only [gives, Bool.and_eq_true, Bool.or_eq_true, decide_eq_true_eq] at lost
    rw [has_or, Bool.or_eq_true, c.facts.machine.has_unit exists' small]
    exact lost.2.imp_right (Bool.and_eq_true_iff.1 · |>.2)
  wp_simp [Input.slot_size, fits.cells]
  wp_call operand_type_spec _ _ with _ rfl
  wp_call c.layout.extent with slot occupies
  have is := arg_place (by omega) within isArg
  have maps := occupies.own fun zero => by simp [place, zero.1] at is
  refine (declare_spec fits maps).mono fun _ ⟨extends', simulates⟩ => ⟨extends', fun reached => ?_⟩
  refine (simulates fun offset member => ?_).congr (destroy_none (by simp [gives, notGiven]))
  have shape := (c.facts.shape.inst block inside _ ⟨Nat.le_refl _, spans.1⟩).policy at' within
  simp only [PolicyShape, isArg] at shape
  rw [← reached shape.2.2]
  refine ⟨_, List.mem_map_of_mem (mem_items.2 ⟨at', within, rfl⟩), c.input.operands[at']!.number,
    by simp only [operand, policy, isArg], ?_⟩
  rw [operand_slotSize]
  simp only [is, Spec.Machine.addresses, List.mem_map, List.mem_range, Spec.Address.memory.injEq,
    true_and] at member
  obtain ⟨i, _, rfl⟩ := member
  split <;> omega

private theorem arrive_eq (state : State) :
    state.change (·.destroyUnits fun unit =>
      (items c.input.operands c.input.insts[c.input.blocks[block]!.insts.start]!.operands).any
      (gives c unit)) = Spec.Allocated.arrive c.f c.a c.m ⟨block,
      c.input.blocks[block]!.insts.start⟩ state := by
  refine congrArg (fun lost => state.change (·.destroyUnits lost)) (funext fun unit => ?_)
  dsimp only
  rw [decide_eq_true (show c.input.blocks[block]!.insts.start = (c.f.block block).first from rfl),
    Bool.true_and, operands_eq, List.any_map]
  refine congrArg _ (funext fun ⟨_, _, policy, _, ⟨area, _⟩⟩ => ?_)
  cases policy <;> first | rfl | cases area <;> rfl

/-- Nothing arrives at a later instruction. -/
theorem arrive_later {here : Spec.Position}
    (later : here.inst ≠ (c.f.block here.block).first) (state : State) :
    Spec.Allocated.arrive c.f c.a c.m here state = state :=
  (destroy_none (by simp [later]) state).symm

theorem arrive_spec {test : Bool} (fits : c.Fits model) (inside : block < c.input.blocks.size)
    (tested : c.known.starts_with_given[block]! = true → test = true) :
    wp (if test then model.arrive c.input c.input.blocks[block]!.insts.start else some model)
      fun new => Extends model new ∧ ((c.input.blocks[block]!.is_entry = true → block = c.entry) →
      c.Simulates model new (Spec.Allocated.arrive c.f c.a c.m ⟨block,
      c.input.blocks[block]!.insts.start⟩)) := by
  refine wp.mono ?_ fun new (arrives : Arrives c block model new _) =>
    ⟨arrives.1, fun reached => (arrives.2 reached).congr arrive_eq⟩
  have span := (c.facts.shape.inst block inside _ ⟨Nat.le_refl _,
    (c.facts.shape.spans block inside).insts.1⟩).span.1
  wp_simp [Model.arrive]
  refine ⟨fun _ _ => ?_, fun skipped => .refl fun unit =>
    List.any_eq_false.2 fun _ member lost => ?_⟩
  · refine wp_forRange (fun next new => Arrives c block model new fun unit =>
      (items c.input.operands ⟨c.input.insts[c.input.blocks[block]!.insts.start]!.operands.start,
      next⟩).any (gives c unit)) (.refl (by simp [items_nil])) (fun next _ low high arrives => ?_)
      (by rw [Nat.max_eq_right span]; exact fun _ => id)
    refine (operand_arrives (fits.extends arrives.1) inside ⟨low, high⟩).mono fun _ more => ?_
    simpa only [items_snoc low, List.any_append, List.any_cons, List.any_nil, Bool.or_false]
      using arrives.trans more
  · obtain ⟨at', within, rfl⟩ := mem_items.1 member
    simp only [gives, Bool.and_eq_true, beq_iff_eq] at lost
    exact nomatch skipped.symm.trans
      (tested (c.accepted.knows.given block inside at' within lost.1.1))

end Proof.Setting
