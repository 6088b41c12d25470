import Proof.Rules.Facts
/-! What the kernel's lookups in the machine and in `Definitions` find, in the terms of the
specification. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {number value : Nat}

/-! ## Registers -/

theorem MachineFacts.has_unit {m : Machine} (facts : MachineFacts m) {reg unit : Nat}
    (inside : reg < m.regs.size) (small : unit < 256) :
    m.regs[reg]!.units.has unit = true ↔ unit ∈ ((machine m).reg reg).units := by
  rw [(facts.reg reg inside).mem_units, and_iff_right small]

/-- A loop that unites what `gives` says of each member of `mask`. -/
private theorem unite_spec {mask : Mask} {body : Mask × Nat → Option (Mask × Nat)} {first : Nat}
    (gives : Nat → Nat → Prop) (start : IsNext mask 0 first)
    (step : ∀ units reg, wp (body (units, reg)) fun after => IsNext mask (reg + 1) after.2 ∧
      ∀ unit < 256, after.1.has unit = true ↔ units.has unit = true ∨ gives reg unit) :
    wp (Rust.whileLoop (fun state => some (decide (state.2 < REGS))) body (EMPTY, first))
      fun state =>
      ∀ unit < 256, state.1.has unit = true ↔ ∃ reg ∈ regs mask, gives reg unit := by
  refine wp_while (fun state => state.2 ≤ 256 ∧ (state.2 < 256 → mask.has state.2 = true) ∧
    ∀ unit < 256, state.1.has unit = true ↔ ∃ reg, mask.has reg = true ∧ reg < state.2 ∧
      gives reg unit)
    ⟨start.bounded, start.member, ?_⟩ fun (units, reg) ⟨_, member, sofar⟩ => ?_
  · exact fun _ _ => by simpa using fun _ has below => absurd below (start.unseen has)
  · wp_simp [REGS]
    refine ⟨fun inside => (step units reg).mono fun after ⟨next, united⟩ => ?_, fun _ unit small =>
      ?_⟩
    · refine ⟨next.bounded, next.member, fun unit small => ?_⟩
      have := fun other => next.seen (reg := other) inside
      rw [united unit small, sofar unit small]
      grind
    · simp only [sofar unit small, mem_regs]
      grind

theorem units_spec (facts : MachineFacts input.machine) (mask : Mask) :
    wp (input.units mask) fun units =>
      ∀ unit < 256, units.has unit = (machine input.machine).hasUnit (regs mask) unit := by
  wp_simp [Input.units]
  wp_call next_spec _ _ with first start
  refine (unite_spec (fun reg unit => unit ∈ ((machine input.machine).reg reg).units) start ?_).mono
    fun _ all unit small => ?_
  · intro units reg
    wp_steps [Input.units.loop1]
    wp_call next_spec _ _ with _ next
    exact ⟨next, fun unit small => by rw [has_or, Bool.or_eq_true, facts.has_unit ‹_› small]⟩
  · rw [Bool.eq_iff_iff, all unit small]
    simp only [Spec.Machine.hasUnit, List.any_eq_true, decide_eq_true_eq]

theorem clobbersUnit_iff {m : Spec.Machine} {regs : List Nat} {unit : Nat} :
    m.clobbersUnit regs unit = true ↔ ∃ reg ∈ regs, m.clobbersUnit [reg] unit = true := by
  simp only [Spec.Machine.clobbersUnit, Spec.Machine.hasUnit, Bool.or_eq_true, List.any_eq_true,
    List.mem_singleton, exists_eq_left, and_or_left, exists_or]

theorem destroyed_spec (facts : MachineFacts input.machine) (mask : Mask) :
    wp (input.destroyed mask) fun units =>
      ∀ unit < 256, units.has unit = (machine input.machine).clobbersUnit (regs mask) unit := by
  wp_simp [Input.destroyed]
  wp_call next_spec _ _ with first start
  refine (unite_spec (fun reg unit => (machine input.machine).clobbersUnit [reg] unit = true) start
    ?_).mono fun _ all unit small => ?_
  · intro units reg
    wp_steps [Input.destroyed.loop1, Rust.join]
    all_goals
      wp_call next_spec _ _ with _ next
      refine ⟨next, fun unit small => ?_⟩
      simp only [has_or, Bool.or_eq_true, facts.has_unit ‹_› small, Spec.Machine.clobbersUnit,
        Spec.Machine.hasUnit, List.any_cons, List.any_nil]
      simp only [machine, register, regClass]
      grind
  · rw [Bool.eq_iff_iff, all unit small, ← clobbersUnit_iff]

theorem place_reg {at' : Place} (is : at'.area = .Reg) : place at' = .reg at'.index := by
  simp only [place, is]

theorem clobbersPlace_nil (m : Spec.Machine) (at' : Spec.Place) :
    m.clobbersPlace [] at' = false := by
  cases at' <;> simp [Spec.Machine.clobbersPlace, Spec.Machine.clobbersUnit, Spec.Machine.hasUnit]

theorem Shape.clobbers_nil (shape : Shape input) (none : input.insts[number]!.clobbers = 0) :
    ((function input).inst number).clobbers = [] := by
  simp [function, Spec.Decode.inst, none, regs, shape.no_clobbers]

/-- Clobbers reach a register just if they destroy one of its units. -/
theorem MachineFacts.meets_units {m : Machine} (facts : MachineFacts m) {lost : Mask}
    {clobbers : List Nat} (are : ∀ unit < 256, lost.has unit = (machine m).clobbersUnit clobbers
      unit)
    {reg : Nat} (inside : reg < m.regs.size) :
    lost.meets m.regs[reg]!.units = (machine m).clobbersPlace clobbers (.reg reg) := by
  rw [Bool.eq_iff_iff]
  simp only [meets_iff, Spec.Machine.clobbersPlace, List.any_eq_true,
    (facts.reg reg inside).mem_units]
  grind

theorem clobbers_spec (facts : Facts input known) (inside : number < input.insts.size)
    (at' : Place) :
    wp (known.clobbers input input.insts[number]! at') fun reaches =>
      reaches = (machine input.machine).clobbersPlace ((function input).inst number).clobbers
        (place at') := by
  wp_steps [Definitions.clobbers]
  · rw [place_reg ‹_›, facts.machine.meets_units (facts.knows.destroyed number inside) ‹_›]
  · by_cases none : input.insts[number]!.clobbers = 0
    · rw [facts.shape.clobbers_nil none, clobbersPlace_nil]
    · cases is : at'.area <;> simp_all [place, Spec.Machine.clobbersPlace]

/-! ## Instructions and moves -/

/-- The shape of an instruction, for one who does not know its block. -/
theorem Shape.of_inst (shape : Shape input) (inside : number < input.insts.size) :
    ∃ block, InstShape input block number :=
  have ⟨block, exists', within⟩ := shape.owned number inside
  ⟨_, shape.inst block exists' number within⟩

theorem Shape.typed (shape : Shape input) (inside : number < input.insts.size) {at' : Nat}
    (within : Within input.insts[number]!.operands at') : Typed input input.operands[at']! :=
  have ⟨_, inst⟩ := shape.of_inst inside
  inst.typed at' within

theorem mem_operands {at' : Nat} (within : Within input.insts[number]!.operands at') :
    operand input input.insts[number]! input.operands[at']! ∈
      ((function input).inst number).operands :=
  List.mem_map_of_mem (mem_items.2 ⟨at', within, rfl⟩)

theorem place_nowhere {at' : Place} : place at' = .nowhere ↔ at'.area = .Nowhere := by
  cases is : at'.area <;> simp [place, is]

theorem is_dropped_spec (input : Input) (number : Nat) :
    wp (is_dropped input input.insts[number]!) fun dropped => dropped = true ↔
      ((function input).inst number).isPure = true ∧
        ∀ at' ∈ (allocation input).places number, at' = .nowhere := by
  simp only [function, Spec.Decode.inst, allocation, List.forall_mem_map, mem_items, place_nowhere,
    forall_exists_index, and_imp]
  wp_simp [is_dropped]
  refine ⟨fun _ => by simp [*], fun _ => ?_⟩
  refine wp_forRange (fun next (all : Bool) => all = true ↔
    ∀ at', input.insts[number]!.operands.start ≤ at' →
    at' < next → input.operands[at']!.place.area = .Nowhere) (by simp; omega) ?_ (by grind)
  wp_steps [is_dropped.loop1]
  grind

/-- A move between slots that gives no size has none. -/
theorem move_size_spec (input : Input) (step : Move) :
    wp (input.move_size step) fun size =>
      size = (machine input.machine).moveSize (place step.from) (place step.to)
        (optional step.size) ∨
        size = NONE ∧ step.size = NONE ∧ step.to.area ≠ .Reg ∧ step.from.area ≠ .Reg := by
  wp_simp [Input.move_size]
  by_cases sizeless : step.size = NONE
  · by_cases target : step.to.area = .Reg
    · simp [sizeless, target, place_reg target, Spec.Decode.optional, Spec.Machine.moveSize,
        machine, register, regClass]
    · by_cases source : step.from.area = .Reg
      · cases is : step.to.area <;> first | contradiction | simp [sizeless, source, is, place,
          Spec.Decode.optional, Spec.Machine.moveSize, machine, register, regClass]
      · simp [sizeless, target, source]
  · simp [sizeless, Spec.Decode.optional, Spec.Machine.moveSize]

/-! ## Values -/

theorem Shape.output_iff (shape : Shape input) (inside : number < input.insts.size) :
    (((function input).inst number).output value).isSome = true ↔ Assigns input number value := by
  have role at' within := (shape.typed (at' := at') inside within).role.roles.outputs
  simp only [Spec.Inst.output, List.find?_isSome, function, Spec.Decode.inst, List.mem_map,
    mem_items, Bool.and_eq_true, decide_eq_true_eq]
  constructor
  · rintro ⟨_, ⟨_, ⟨at', within, rfl⟩, rfl⟩, output, same⟩
    exact .inl ⟨inside, at', within, (role at' within).trans output, same⟩
  · rintro (⟨_, at', within, output, same⟩ | ⟨_, _, _, _⟩)
    · exact ⟨_, ⟨_, ⟨at', within, rfl⟩, rfl⟩, (role at' within).symm.trans output, same⟩
    · omega

theorem Shape.assigned_has_type (shape : Shape input) {definer : Nat}
    (assigns : Assigns input definer value) : HasType input value := by
  rcases assigns with ⟨inside, at', within, output, rfl⟩ | ⟨block, inside, _, phi, within, rfl⟩
  · refine (shape.typed inside within).value fun temp => ?_
    rw [Operand.is, temp] at output
    contradiction
  · exact ((shape.phis block inside).typed phi within).2

/-- A value that is assigned once, by an instruction, has that for its definer. -/
theorem Facts.definer (facts : Facts input known) (exists' : value < input.values.size)
    (inside : known.values[value]!.definer < input.insts.size)
    (once : known.values[value]!.is_reassigned = false) :
    (function input).definer value = some known.values[value]!.definer := by
  have := facts.shape.small
  have assigns := ((facts.knows.values.describes value exists').definer (by omega)).1
  refine List.find?_range_eq_some.2 ⟨(facts.shape.output_iff inside).2 assigns,
    List.mem_range.2 inside, fun earlier below => ?_⟩
  rw [Bool.not_eq_true', ← Bool.not_eq_true, facts.shape.output_iff (by omega)]
  exact fun also => absurd ((facts.knows.noted _ _ also).alone once) (by omega)

theorem Facts.is_constant (facts : Facts input known) :
    (function input).IsConstant value ↔
      value < input.values.size ∧ known.values[value]!.is_constant = true := by
  constructor
  · rintro ⟨number, found, constant⟩
    have ⟨output, inside, _⟩ := List.find?_range_eq_some.1 found
    have inside : number < input.insts.size := List.mem_range.1 inside
    have assigns := (facts.shape.output_iff inside).1 output
    exact ⟨(facts.shape.assigned_has_type assigns).1,
      (facts.knows.noted _ _ assigns).constant ⟨inside, constant⟩⟩
  · rintro ⟨exists', constant⟩
    have ⟨⟨inside, marked⟩, once⟩ := (facts.knows.values.describes value exists').constant constant
    exact ⟨_, facts.definer exists' inside once, marked⟩

private theorem one_lt_countP {test : Nat → Bool} {count : Nat} :
    1 < (List.range count).countP test ↔
      ∃ one other, one < other ∧ other < count ∧ test one = true ∧ test other = true := by
  induction count with
  | zero => simp
  | succ count rest =>
    have split : (∃ one other, one < other ∧ other < count + 1 ∧ test one ∧ test other) ↔
        1 < (List.range count).countP test ∨ 0 < (List.range count).countP test ∧ test count := by
      simp only [rest, List.countP_pos_iff, List.mem_range, Nat.lt_succ_iff_lt_or_eq, or_and_right,
        and_or_left, exists_or]
      exact or_congr .rfl ⟨fun ⟨_, _, low, is, one, other⟩ => is ▸ ⟨⟨_, low, one⟩, other⟩,
        fun ⟨⟨_, low, one⟩, other⟩ => ⟨_, _, low, rfl, one, other⟩⟩
    rw [split, List.range_succ, List.countP_append, List.countP_singleton]
    cases test count <;> simp only [wp_rule, if_true, if_false, or_false] <;> omega

theorem Shape.isReassigned_iff (shape : Shape input) : (function input).isReassigned value = true ↔
    ∃ one other, one ≠ other ∧ Assigns input one value ∧ Assigns input other value := by
  open Classical in
  have count : (function input).isReassigned value = decide (1 <
      (List.range (input.insts.size + input.blocks.size)).countP (Assigns input · value)) := by
    rw [List.range_add, List.countP_append, List.countP_map]
    refine congrArg (fun count => decide (1 < count)) (congr (congrArg _ ?_) ?_) <;>
      refine List.countP_congr fun number inside => ?_
    · rw [decide_eq_true_eq, shape.output_iff (List.mem_range.1 inside)]
    · have : number < input.blocks.size := List.mem_range.1 inside
      simp only [function, block, mem_items, Assigns, Function.comp, wp_rule, false_or,
        Nat.not_lt.2 (Nat.le_add_right ..), Nat.add_left_cancel_iff]
      exact ⟨(⟨_, this, rfl, ·⟩), fun ⟨_, _, same, phi⟩ => same ▸ phi⟩
  have bounded definer (assigns : Assigns input definer value) :
      definer < input.insts.size + input.blocks.size := by
    rcases assigns with ⟨_, _⟩ | ⟨_, _, _, _⟩ <;> omega
  simp only [count, decide_eq_true_eq, one_lt_countP]
  refine ⟨fun ⟨one, other, _, _, both⟩ => ⟨one, other, by omega, both⟩,
    fun ⟨one, other, differ, first, second⟩ => (Nat.lt_or_gt_of_ne differ).elim
      (⟨_, _, ·, bounded _ second, first, second⟩) (⟨_, _, ·, bounded _ first, second, first⟩)⟩

theorem Shape.is_reassigned (shape : Shape input) {it : Definition}
    (describes : Describes input value it)
    (noted : ∀ definer, Assigns input definer value → Noted input definer it) :
    it.is_reassigned = (function input).isReassigned value := by
  rw [Bool.eq_iff_iff, shape.isReassigned_iff]
  refine ⟨fun is => ?_, fun ⟨_, _, differ, first, second⟩ => Bool.of_not_eq_false fun once =>
    differ (((noted _ first).alone once).symm.trans ((noted _ second).alone once))⟩
  have ⟨defined, _, differ, assigns⟩ := describes.reassigned is
  exact ⟨_, _, differ, assigns, (describes.definer defined).1⟩

theorem labelled_spec (facts : Facts input known) (value : Nat) :
    wp (known.labelled value) fun origin => (function input).labelled value = origin ∧
      origin < input.values.size ∧ input.values[origin]!.ty = input.values[value]!.ty := by
  have knows := facts.knows
  wp_simp [Definitions.labelled, knows.sources.1, knows.values.size]
  intro inside exists'
  have ⟨source, _, same⟩ := knows.sources.2 value inside
  rw [facts.shape.is_reassigned (knows.values.describes _ exists') (knows.noted · _),
    Spec.Function.labelled, source]
  exact ⟨fun is => ⟨if_pos is, inside⟩, fun not => ⟨if_neg (by simp [not]), exists', same⟩⟩

end Proof
