import Proof.Rules.Operands
/-! The rules for one move establish `Spec.MoveLegal`. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {cells : Cells} {legality : Legality} {step : Move}
  {site : Item}

/-- What the rules establish of one move. -/
structure MoveShape (input : Input) (step : Move) : Prop where
  legal : Spec.MoveLegal (machine input.machine) (function input) (allocation input)
    (move input step)
  sized : step.from.area ≠ .Remake → step.size = NONE → step.to.area = .Reg ∨ step.from.area = .Reg
  remade : step.from.area = .Remake → ∃ number < input.insts.size, input.insts[number]!.has PURE =
    true ∧ (function input).definer input.remakes[step.from.index]!.value = some number ∧
    ∀ definer, Assigns input definer input.remakes[step.from.index]!.value ↔ definer = number

theorem origin_place (plain : step.from.area ≠ .Remake) :
    (move input step).origin = .place (place step.from) := by
  cases is : step.from.area <;> first | contradiction | simp only [move, is]

/-! ## Copies and constants -/

/-- `found` is the class of `at'`, or `NONE` for a slot. -/
private def EndsAt (m : Spec.Machine) (at' : Place) (found : Nat) : Prop :=
  found = NONE ∧ (∃ area, place at' = .slot area at'.index) ∨
    found ≠ NONE ∧ at'.area = .Reg ∧ (m.reg at'.index).regClass = found

private theorem move_end_spec (facts : MachineFacts input.machine) (at' : Place) (isSource : Bool)
    (site : Item) :
    wp (move_end input at' isSource site) fun found =>
      (machine input.machine).MayMove isSource (place at') ∧
        EndsAt (machine input.machine) at' found := by
  wp_simp [move_end]
  refine ⟨fun memory => ?_, fun _ isReg inside _ named => ?_⟩
  · cases is : at'.area <;> simp [Place.is_memory, is] at memory <;>
      simp [EndsAt, place, is, Spec.Machine.MayMove]
  · have := (facts.reg _ inside).class_lt
    have := facts.classes_lt
    refine ⟨place_reg isReg ▸ ⟨inside, ?_⟩, .inr ⟨by omega, isReg, rfl⟩⟩
    simp only [machine, register]; grind

private theorem size_exists {sizes : Sizes} : sizes.has NONE = false :=
  Bool.and_eq_false_iff.2 (.inr (by decide))

private theorem size_pos {sizes : Sizes} {size : Nat} (has : sizes.has size = true) : 0 < size :=
  Nat.pos_of_isPowerOfTwo (sizes_has has)

/-- The sizes of a copy between ends of these classes. -/
private def sizesOf (m : Machine) (source target : Nat) : Sizes :=
  if source = NONE ∧ target = NONE then m.stack_moves
  else if target = NONE then m.classes[source]!.moves
  else if source = NONE ∨ source = target then m.classes[target]!.moves
  else m.cross_moves[source * m.classes.size + target]!

private theorem copy_legal {source target size : Nat}
    (from' : (machine input.machine).MayMove true (place step.from) ∧
      EndsAt (machine input.machine) step.from source)
    (to : (machine input.machine).MayMove false (place step.to) ∧
      EndsAt (machine input.machine) step.to target)
    (is : size = (machine input.machine).moveSize (place step.from) (place step.to)
      (optional step.size) ∨
      size = NONE ∧ step.size = NONE ∧ step.to.area ≠ .Reg ∧ step.from.area ≠ .Reg)
    (movable : (source ≠ NONE → input.machine.classes[source]!.is_movable = true) ∧
      (target ≠ NONE → input.machine.classes[target]!.is_movable = true))
    (allowed : (sizesOf input.machine source target).has size = true)
    (reads : Spec.SlotFits (machine input.machine) (function input) (allocation input) size
      (place step.from))
    (writes : Spec.SlotFits (machine input.machine) (function input) (allocation input) size
      (place step.to)) :
    MoveShape input step := by
  have is := is.resolve_right fun none => by simp [none.1, size_exists] at allowed
  have plain : step.from.area ≠ .Remake := fun is => by
    simp [place, is, Spec.Machine.MayMove] at from'
  refine ⟨?_, fun _ none => ?_, (absurd · plain)⟩
  · have ⟨⟨mayRead, first⟩, mayWrite, second⟩ := And.intro from' to
    rw [Spec.MoveLegal, origin_place plain, show (move input step).target = place step.to from rfl,
      show (move input step).size = optional step.size from rfl]
    rcases first with ⟨rfl, _, one⟩ | ⟨exists', one, rfl⟩ <;>
      rcases second with ⟨rfl, _, other⟩ | ⟨also, other, rfl⟩
    all_goals
      try replace one := place_reg one
      try replace other := place_reg other
      simp only [one, other] at is mayRead mayWrite reads writes ⊢
      simp only [← is, mayRead, mayWrite, reads, writes, Spec.Machine.classAt, List.forall_mem_cons,
        List.not_mem_nil, Option.mem_def, reduceCtorEq, Option.some.injEq, forall_eq', wp_rule]
      clear from' to is mayRead mayWrite reads writes
      simp only [sizesOf, machine, regClass] at allowed movable ⊢
      grind [machine]
  · have := size_pos allowed
    rcases from'.2 with ⟨_, _, one⟩ | ⟨_, one, _⟩ <;>
      rcases to.2 with ⟨_, _, other⟩ | ⟨_, other, _⟩ <;>
      try first | exact .inl other | exact .inr one
    simp [one, other, none, Spec.Decode.optional, Spec.Machine.moveSize] at is
    omega

private theorem plain_move_spec (facts : Facts input known) :
    wp (plain_move input known step site) fun _ => MoveShape input step := by
  simp only [plain_move, wp_bind]
  wp_call move_end_spec facts.machine _ _ _ with target to
  wp_call move_end_spec facts.machine _ _ _ with source from'
  refine wp.mono (post := fun is => is = true → source ≠ NONE →
    input.machine.classes[source]!.is_movable = true)
    (by wp_simp; grind) fun _ reads => wp_require_at.2 fun holds => ?_
  replace reads := reads holds
  refine wp.mono (post := fun is => is = true → target ≠ NONE →
    input.machine.classes[target]!.is_movable = true)
    (by wp_simp; grind) fun _ writes => wp_require_at.2 fun holds => ?_
  replace writes := writes holds
  wp_call move_size_spec _ _ with size is
  refine wp.mono (post := fun is => is = true → (sizesOf input.machine source target).has size =
    true) ?_
    fun _ allowed => wp_require.2 fun holds => ?_
  · wp_simp [sizesOf]
    clear is from' to reads writes
    grind
  replace allowed := allowed holds
  refine wp_any fun _ => wp_any fun _ => wp_any fun _ => wp_any fun _ => ?_
  wp_call slot_fits_spec facts.knows _ (size_pos allowed) _ with _ first
  wp_call slot_fits_spec facts.knows _ (size_pos allowed) _ with _ second
  exact copy_legal from' to is ⟨reads, writes⟩ allowed first second

/-- A constant has one definer. -/
theorem Facts.constant_definer (facts : Facts input known) {value : Nat}
    (constant : (function input).IsConstant value) :
    known.values[value]!.definer < input.insts.size ∧
      (function input).definer value = some known.values[value]!.definer :=
  have ⟨exists', constant⟩ := facts.is_constant.1 constant
  have ⟨⟨inside, _⟩, once⟩ := (facts.knows.values.describes _ exists').constant constant
  ⟨inside, facts.definer exists' inside once⟩

private theorem constant_move_spec (facts : Facts input known) (area : step.from.area = .Constant) :
    wp (constant_move input known step site) fun _ => MoveShape input step := by
  have origin : (move input step).origin = .place (.constant step.from.index) := by
    simp only [move, area, place]
  have target : (move input step).target = place step.to := rfl
  wp_simp [constant_move, (move_end_spec facts.machine _ _ _).rule,
    (names_constant_spec facts _ _).rule]
  intro found _ mayWrite ends _ _ _ constant _
  have ⟨inside, definer⟩ := facts.constant_definer constant
  refine ⟨fun exists' same none _ _ => ?_, fun none _ _ low _ allowed => ?_⟩
  · have ⟨_, isReg, is⟩ := ends.resolve_left fun none => exists' none.1
    wp_call clobbers_spec facts inside _ with _ rfl spared
    refine ⟨?_, fun _ _ => .inl isReg, by simp [area]⟩
    rw [place_reg isReg] at target mayWrite spared
    simp only [Spec.MoveLegal, origin, target, Spec.Machine.classAt, definer, Option.mem_def,
      Option.some.injEq, forall_eq', spared]
    exact ⟨mayWrite, constant, is.trans same, if_pos none, rfl⟩
  · have ⟨_, _, isSlot⟩ := ends.resolve_right fun some => some.1 none
    have sized : step.size ≠ NONE := fun none => by simp [none, size_exists] at allowed
    wp_call slot_fits_spec facts.knows _ (size_pos allowed) _ with _ fits
    refine ⟨?_, fun _ => (absurd · sized), by simp [area]⟩
    rw [isSlot] at target mayWrite fits
    simp only [Spec.MoveLegal, origin, target, Spec.Machine.classAt]
    exact ⟨mayWrite, constant, _, if_neg sized, low, allowed, fits⟩

/-! ## Remakes -/

private theorem add_remade_spec {inst : Inst} (roles : ∀ at', Within inst.operands at' →
    HasRole input.operands[at']!) :
    wp (known.add_remade input inst step) fun after => ∃ remade remakes,
      let value := input.remakes[step.from.index]!.value
      after = { known with
        remade, remakes, values := known.values.set! value { known.values[value]! with is_remade :=
          true } } ∧
      (∀ k, inst.operands.start + k < inst.operands.end →
        (∃ place, remade[known.remade.size + k]! = { input.operands[inst.operands.start + k]!
          with place }) ∧
        (input.operands[inst.operands.start + k]!.is OUTPUTS = true →
          input.operands[inst.operands.start + k]!.subject = value)) ∧
      Spec.remade (Spec.Decode.inst input inst).operands (place step.to)
        ((items input.remake_inputs input.remakes[step.from.index]!.inputs).map place) =
        (items remade
          ⟨known.remade.size, known.remade.size + (inst.operands.end - inst.operands.start)⟩).map
          (placed input inst) := by
  wp_simp [Definitions.add_remade]
  generalize input.remakes[step.from.index]! = remake
  let rest (next nextInput : Nat) :=
    Spec.remade ((items input.operands ⟨next, inst.operands.end⟩).map (operand input inst))
    (place step.to) ((items input.remake_inputs ⟨nextInput, remake.inputs.end⟩).map place)
  refine fun _ => wp_forEach (fun next (state : Definitions × Nat) =>
    ∃ remade, state.1 = { known with remade } ∧
    remade.size = known.remade.size + (next - inst.operands.start) ∧
    (∀ k, inst.operands.start + k < next →
      (∃ place, remade[known.remade.size + k]! = { input.operands[inst.operands.start + k]!
        with place }) ∧
      (input.operands[inst.operands.start + k]!.is OUTPUTS = true →
        input.operands[inst.operands.start + k]!.subject = remake.value)) ∧
    rest inst.operands.start remake.inputs.start =
      (items remade ⟨known.remade.size, remade.size⟩).map (placed input inst) ++ rest next state.2)
    ⟨_, rfl, by omega, by omega, by simp [items_nil]⟩ ?_ ?_
  · rintro next ⟨_, nextInput⟩ low high _ ⟨remade, ⟨⟩, size, sofar, same⟩
    have output : (operand input inst input.operands[next]!).role.isOutput =
      input.operands[next]!.is OUTPUTS :=
      (roles next ⟨low, high⟩).roles.outputs.symm
    have pushed it : items (remade.push it) ⟨known.remade.size, remade.size + 1⟩ =
        items remade ⟨known.remade.size, remade.size⟩ ++ [it] := by
      rw [items_snoc (by omega), get_push, if_pos rfl]
      refine congrArg (· ++ [it]) (List.map_congr_left fun at' member => ?_)
      rw [get_push, if_neg (by simp only [List.mem_range'_1] at member; omega)]
    wp_simp [Definitions.add_remade.loop1, Rust.join]
    refine ⟨fun is subject => ?_, fun is more _ _ => ?_⟩
    all_goals refine ⟨_, rfl, by rw [Array.size_push]; omega, fun k _ => ?_, ?_⟩
    case refine_1.refine_1 | refine_2.refine_1 =>
      rw [get_push]
      split
      · rw [show inst.operands.start + k = next by omega]
        exact ⟨⟨_, rfl⟩, by simp only [*, wp_rule]⟩
      · exact sofar k (by omega)
    all_goals
      rw [same, Array.size_push, pushed, List.map_append, List.append_assoc]
      simp only [rest, items_cons high, List.map_cons, Spec.remade, output, is]
    · rfl
    · rw [items_cons more]; rfl
  · rintro ⟨_, _⟩ _ _ ⟨remade, ⟨⟩, size, all, same⟩ _ _
    refine ⟨_, _, rfl, all, same.trans ?_⟩
    simp only [rest, items_nil (span := ⟨inst.operands.end, inst.operands.end⟩) (Nat.le_refl _),
      List.map_nil, Spec.remade, List.append_nil, size]

private theorem Facts.with_remade (facts : Facts input known) {value : Nat} (remade : Array Operand)
    (remakes : Array Span)
      (describes : Describes input value { known.values[value]! with is_remade := true }) :
    Facts input { known with
      remade, remakes, values := known.values.set! value { known.values[value]! with is_remade :=
        true } } := by
  refine ⟨facts.machine, facts.shape, { facts.knows with
    values := ⟨(size_set ..).trans facts.knows.values.size, fun other inside => ?_⟩
    noted := fun definer other assigns => ?_ }⟩ <;> simp only [get_set] <;> split
  · rename_i same; exact same.1 ▸ describes
  · exact facts.knows.values.describes _ inside
  · rename_i same; exact { facts.knows.noted definer value (same.1 ▸ assigns) with }
  · exact facts.knows.noted _ _ assigns

private theorem remake_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) (area : step.from.area = .Remake) :
    wp (legality.remake input known cells step site) fun after =>
      InOrder after.1.writes ∧ Facts input after.2 ∧ MoveShape input step := by
  wp_simp [Legality.remake, facts.knows.values.size]
  intro _ exists' _ inside once _ pure _ _ _ _ _ _ _ _
  wp_call add_remade_spec fun _ within => (facts.shape.typed inside within).role
    with _ ⟨remade, remakes, rfl, each, same⟩
  have old := facts.knows.values.describes _ exists'
  have after := facts.with_remade remade remakes { old with
    remade := fun _ => ⟨inside, once, pure, fun at' within => by
      obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le within.1
      exact (each k within.2).2⟩ }
  wp_call operands_spec after share ⟨inside, fun k high => (each k high).1⟩ order
    with _ ⟨order, legal⟩
  have definer := facts.definer exists' inside once
  have := facts.shape.small
  refine ⟨order, after, ?_, (absurd area ·), fun _ => ⟨_, inside, pure, definer, fun _ =>
    ⟨fun assigns => ((facts.knows.noted _ _ assigns).alone once).symm,
      (· ▸ (old.definer (by omega)).1)⟩⟩⟩
  simp only [Spec.MoveLegal, move, area]
  exact ⟨_, definer, pure,
    by simp only [function, Spec.Decode.inst, List.length_map, length_items]; omega,
    Eq.mpr (congrArg _ same) legal⟩

/-! ## Any move -/

/-- The moves of `group` swap two registers. -/
def Exchanges (input : Input) (group : Span) : Prop :=
  ∃ one other, (items input.moves group).map (move input) =
    [⟨.place (.reg one), .reg other, none, true⟩, ⟨.place (.reg other), .reg one, none, true⟩] ∧
    ((machine input.machine).reg one).regClass = ((machine input.machine).reg other).regClass ∧
    ((machine input.machine).regClass ((machine input.machine).reg one).regClass).exchanges

private theorem exchange_spec (input : Input) (group : Span) (site : Item) :
    wp (exchange input group site) fun _ => Exchanges input group := by
  obtain ⟨start, stop⟩ := group
  wp_simp [exchange]
  intro _ _ _ _ _ there back from' to whole also one other _ _ same _ exchanges
  refine ⟨input.moves[start]!.from.index, input.moves[start]!.to.index, ?_, same.symm, exchanges⟩
  rw [show stop = start + 1 + 1 by omega, items_cons (by omega), items_one]
  simp only [List.map, move, ← from', ← to, one, other, place, there, back, whole, also,
    Spec.Decode.optional, if_true]

theorem move_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) (first stop number : Nat) :
    wp (Legality.moves.loop2 input cells first stop number (legality, known)) fun after =>
      (InOrder after.1.writes ∧ Facts input after.2) ∧ MoveShape input input.moves[number]! ∧
        (input.moves[number]!.is_exchange = true → Exchanges input ⟨first, stop⟩) := by
  wp_simp [Legality.moves.loop2]
  refine fun _ => wp_join (fun after => InOrder after.1.writes ∧ Facts input after.2 ∧
    MoveShape input input.moves[number]!) ?_ fun _ ⟨order, facts, shape⟩ => ?_
  · split
    · exact remake_spec facts share order ‹_›
    · exact wp_bind.2 ((constant_move_spec facts ‹_›).mono fun _ shape =>
        wp_some.2 ⟨order, facts, shape⟩)
    · exact wp_bind.2 ((plain_move_spec facts).mono fun _ shape => wp_some.2 ⟨order, facts, shape⟩)
  · exact wp_ite.2 ⟨fun _ => (exchange_spec _ _ _).mono fun _ swaps =>
      ⟨⟨order, facts⟩, shape, fun _ => swaps⟩,
      fun not => wp_some.2 ⟨⟨order, facts⟩, shape, (absurd · not)⟩⟩

end Proof
