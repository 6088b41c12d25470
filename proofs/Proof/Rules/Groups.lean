import Proof.Rules.Moves
/-! The rules for groups of moves, and for the moves that precede an output which is in place. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {cells : Cells} {legality : Legality} {step : Move}

/-! ## What a move writes -/

private theorem MoveShape.definer (shape : MoveShape input step) (facts : Facts input known)
    (area : step.from.area = .Remake) :
    let value := input.remakes[step.from.index]!.value
    known.values[value]!.definer < input.insts.size ∧
      input.insts[known.values[value]!.definer]!.has PURE = true ∧
      (function input).definer value = some known.values[value]!.definer ∧
      known.values[value]!.size = input.values[value]!.ty.size := by
  have ⟨number, inside, pure, definer, only⟩ := shape.remade area
  have assigns := (only _).2 rfl
  have describes := facts.knows.values.describes _ (facts.shape.assigned_has_type assigns).1
  have ⟨also, sized⟩ := describes.definer (facts.knows.noted _ _ assigns).defined
  cases (only _).1 also
  exact ⟨inside, pure, definer, (describes.size sized).1⟩

private theorem runs_spec (facts : Facts input known) (shape : MoveShape input step) :
    wp (known.runs input step) fun run =>
      (run = NONE → step.from.area ≠ .Remake ∧ (move input step).clobbers (function input) = []) ∧
      (run ≠ NONE → run < input.insts.size ∧
        (step.from.area = .Remake → input.insts[run]!.has PURE = true) ∧
        (move input step).clobbers (function input) = ((function input).inst run).clobbers) := by
  have := facts.shape.small
  wp_simp [Definitions.runs]
  refine ⟨fun area _ _ => ?_, fun plain => ⟨fun area isReg _ => ?_, fun other => ⟨plain, ?_⟩⟩⟩
  · have ⟨inside, pure, definer, _⟩ := shape.definer facts area
    exact ⟨by omega, fun _ =>
      ⟨inside, fun _ => pure, by simp only [Spec.Move.clobbers, move, area, definer]; rfl⟩⟩
  · have legal := shape.legal
    simp only [Spec.MoveLegal, origin_place plain, place, area] at legal
    have ⟨inside, definer⟩ := facts.constant_definer legal.2.1
    exact ⟨by omega, fun _ => ⟨inside, (absurd · plain),
      by simp only [Spec.Move.clobbers, move, place, area, isReg, definer]; rfl⟩⟩
  · simp only [Spec.Move.clobbers, origin_place plain, show (move input step).target = place step.to
      from rfl]
    cases source : step.from.area <;> simp only [place, source]
    cases target : step.to.area <;> first | rfl | simp [source, target] at other

private theorem room_spec (shape : MoveShape input step) (plain : step.from.area ≠ .Remake) :
    wp (input.move_size step)
      (· = (move input step).room (machine input.machine) (function input)) := by
  wp_call move_size_spec input step with _ (rfl | ⟨_, none, target, source⟩)
  · rw [Spec.Move.room, origin_place plain]; rfl
  · exact ((shape.sized plain none).elim target source).elim

private theorem stored_size_spec (facts : Facts input known) (shape : MoveShape input step) :
    wp (known.stored_size input step)
      (· = (move input step).room (machine input.machine) (function input)) := by
  wp_simp [Definitions.stored_size]
  refine ⟨fun area _ _ => (shape.definer facts area).2.2.2.trans ?_, room_spec shape⟩
  simp only [Spec.Move.room, move, area]; rfl

/-- The writes of the moves in `span`. -/
private def MoveWrites (input : Input) (span : Span) (number : Nat) (there : Place) (room : Nat) :
    Prop :=
  Within span number ∧ there = input.moves[number]!.to ∧
    room = (move input input.moves[number]!).room (machine input.machine) (function input)

private theorem add_move_spec {writes : Writes} {start next : Nat} (low : start ≤ next)
    (holds : Added input cells writes (MoveWrites input ⟨start, next⟩)) :
    wp (writes.add input cells input.moves[next]!.to
      ((move input input.moves[next]!).room (machine input.machine) (function input)) next)
      (Added input cells · (MoveWrites input ⟨start, next + 1⟩)) :=
  (writes_add_spec holds _ _ _).mono fun _ new => new.congr (by simp only [MoveWrites]; grind)

private theorem no_moves_spec (order : InOrder legality.writes) (start : Nat) :
    wp legality.writes.clear (Added input cells · (MoveWrites input ⟨start, start⟩)) :=
  (writes_clear_spec input cells order).mono fun _ new =>
    new.congr (by simp only [MoveWrites]; grind)

private theorem forall_moves {span : Span} {claim : Spec.Move → Prop} :
    (∀ step ∈ (items input.moves span).map (move input), claim step) ↔
      ∀ number, Within span number → claim (move input input.moves[number]!) := by
  simp only [List.forall_mem_map, mem_items, forall_exists_index, and_imp]
  exact ⟨fun all _ low high => all _ _ low high rfl, fun all _ _ low high same =>
    same ▸ all _ low high⟩

/-! ## Groups -/

/-- The moves of `group` only write their targets, and those are apart. -/
private def Apart (input : Input) (group : Span) : Prop :=
  (∀ number, Within group number → input.moves[number]!.from.area ≠ .Remake ∧
    (move input input.moves[number]!).clobbers (function input) = []) ∧
  ((items input.moves group).map (move input)).Pairwise fun one other =>
    ¬(machine input.machine).Disturbs one.target (one.room (machine input.machine) (function input))
      other.target (other.room (machine input.machine) (function input))

private theorem group_disjoint_spec (facts : Facts input known)
    (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) {first stop : Nat} (low : first ≤ stop)
    (shapes : ∀ number, Within ⟨first, stop⟩ number → MoveShape input input.moves[number]!) :
    wp (legality.group_disjoint input known cells ⟨first, stop⟩) fun after =>
      InOrder after.writes ∧ Apart input ⟨first, stop⟩ := by
  wp_simp [Legality.group_disjoint]
  wp_call no_moves_spec (input := input) (cells := cells) order first with _ cleared
  refine wp_forRange (fun next (after : Legality) =>
    Added input cells after.writes (MoveWrites input ⟨first, next⟩) ∧ Apart input ⟨first, next⟩)
    ⟨cleared, by simp only [Within]; omega, by simp [items_nil]⟩
      (fun next after low high ⟨holds, sofar⟩ => ?_)
    fun _ all => ⟨all.1.order, Nat.max_eq_right low ▸ all.2⟩
  have shape := shapes next ⟨low, high⟩
  simp only [Legality.group_disjoint.loop1, wp_bind, wp_index]
  intro _
  wp_call runs_spec facts shape with run ⟨copies, runs⟩
  refine wp.mono (post := fun is => is = true → input.moves[next]!.from.area ≠ .Remake ∧
    (move input input.moves[next]!).clobbers (function input) = []) ?_ fun _ only =>
      wp_require.2 fun is => ?_
  · wp_simp
    refine ⟨copies, fun exists' _ constant _ none => ?_⟩
    have ⟨inside, pure, clobbers⟩ := runs exists'
    have ⟨_, inst⟩ := facts.shape.of_inst inside
    exact ⟨fun area => by simp [(inst.pure (pure area)).2.2.1] at constant,
      clobbers.trans (facts.shape.clobbers_nil none)⟩
  replace only := only is
  wp_simp [(room_spec shape only.1).value, (writer_spec share holds _ _ _).rule,
    (add_move_spec low holds).rule]
  refine fun _ _ _ finds none _ _ holds => ⟨holds, fun number within => ?_, ?_⟩
  · exact if last : number = next then last ▸ only else sofar.1 number
      (by simp only [Within] at *; omega)
  rw [items_snoc low, List.map_append, List.pairwise_append]
  refine ⟨sofar.2, List.pairwise_singleton .., forall_moves.2 fun number within => ?_⟩
  refine List.forall_mem_singleton.2 fun disturbs => ?_
  exact absurd (finds.none none number _ _ ⟨within, rfl, rfl⟩ disturbs) (by omega)

/-- What the rules establish of the moves in `span`. -/
structure MovesShape (input : Input) (span : Span) : Prop where
  each : ∀ number, Within span number → MoveShape input input.moves[number]!
  legal : ∀ group ∈ groups input span,
    Spec.GroupLegal (machine input.machine) (function input) (allocation input) group
  members : ∀ group ∈ groups input span, ∀ step ∈ group,
    ∃ number, Within span number ∧ step = move input input.moves[number]!

theorem MovesShape.nil {span : Span} (empty : span.end ≤ span.start) : MovesShape input span :=
  ⟨by omega, by simp [groups_nil empty], by simp [groups_nil empty]⟩

private theorem group_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) {span : Span} {first : Nat} (inside : first < span.end) :
    wp (Legality.moves.loop1 input cells span (legality, known, first)) fun after =>
      InOrder after.1.writes ∧ Facts input after.2.1 ∧
        (MovesShape input ⟨after.2.2, span.end⟩ → MovesShape input ⟨first, span.end⟩) := by
  wp_simp [Legality.moves.loop1]
  wp_call group_end_spec inside with stop ⟨low, high, split⟩
  refine wp_forAll (fun state : Legality × Definitions => InOrder state.1.writes ∧
    Facts input state.2) _
    ⟨order, facts⟩ (fun number _ _ _ ⟨order, facts⟩ =>
      move_spec facts share order first stop number) ?_
  rintro ⟨legality, known⟩ ⟨order, facts⟩ each _
  have shapes number (within : Within ⟨first, stop⟩ number) := (each number within.1 within.2).1
  refine wp_join (fun after => InOrder after.writes ∧
    (stop = first + 1 ∨ Apart input ⟨first, stop⟩))
    (wp_ite.2 ⟨fun _ => (group_disjoint_spec facts share order (by omega) shapes).mono fun _ =>
      .imp_right .inr,
      fun _ => wp_some.2 ⟨order, .inl (by omega)⟩⟩) fun _ ⟨order, apart⟩ =>
        ⟨order, facts, fun rest => ?_⟩
  refine ⟨fun number within => ?_, split ▸ List.forall_mem_cons.2 ⟨⟨?_, ?_, ?_, ?_⟩, rest.legal⟩,
    split ▸ List.forall_mem_cons.2 ⟨forall_moves.2 fun number within => ⟨number, ?_, rfl⟩, ?_⟩⟩
  · exact if here : number < stop then shapes _ ⟨within.1, here⟩
      else rest.each _ ⟨Nat.le_of_not_lt here, within.2⟩
  · exact forall_moves.2 fun _ within => (shapes _ within).legal
  · refine forall_moves.2 fun number within runs => ?_
    rcases apart with rfl | apart
    · simp
    · have ⟨plain, harmless⟩ := apart.1 number within
      simp [origin_place plain, harmless] at runs
  · rcases apart with rfl | apart
    · simp [items_one]
    · exact apart.2
  · exact fun ⟨_, member, is⟩ => (forall_moves (claim := fun step => step.isExchange = true → _)).2
      (fun number within => (each number within.1 within.2).2) _ member is
  · exact ⟨within.1, Nat.lt_of_lt_of_le within.2 high⟩
  · intro group member step inside
    have ⟨number, within, same⟩ := rest.members group member step inside
    exact ⟨number, ⟨Nat.le_trans (Nat.le_of_lt low) within.1, within.2⟩, same⟩

theorem legality_moves_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) (span : Span) :
    wp (legality.moves input known cells span) fun after =>
      (InOrder after.1.writes ∧ Facts input after.2) ∧ MovesShape input span := by
  wp_simp [Legality.moves]
  refine wp_while (fun state => InOrder state.1.writes ∧ Facts input state.2.1 ∧
    (MovesShape input ⟨state.2.2, span.end⟩ → MovesShape input span)) ⟨order, facts, id⟩ ?_
  rintro ⟨legality, known, first⟩ ⟨order, facts, rest⟩
  wp_simp
  exact ⟨fun inside => (group_spec facts share order inside).mono fun _ ⟨order, facts, more⟩ =>
    ⟨order, facts, rest ∘ more⟩, fun over => ⟨⟨order, facts⟩, rest (.nil over)⟩⟩

/-! ## Outputs that are in place -/

/-- No move before the first instruction of `block` harms an output that is in place by then. -/
def StaysInPlace (input : Input) (block : Block) : Prop :=
  let inst := input.insts[block.insts.start]!
  ∀ at', Within inst.operands at' → let it := input.operands[at']!
    it.policy = .Given ∨ block.is_entry = true ∧ it.is OUTPUTS = true →
    ∀ number, Within inst.moves number → let step := move input input.moves[number]!
      ¬(machine input.machine).Disturbs step.target
        (step.room (machine input.machine) (function input))
        (place it.place) (it.slot_size (typeOf input it)) ∧
      (machine input.machine).clobbersPlace (step.clobbers (function input)) (place it.place) =
        false

theorem in_place_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) {block : Block}
      (moves : MovesShape input input.insts[block.insts.start]!.moves) :
    wp (legality.in_place input known cells block) fun after => InOrder after.writes ∧
      StaysInPlace input block := by
  wp_simp [Legality.in_place, StaysInPlace]
  generalize input.insts[block.insts.start]! = inst at moves ⊢
  refine fun _ low => ⟨fun _ => ⟨order, by omega⟩, fun _ => ?_⟩
  wp_call no_moves_spec (input := input) (cells := cells) order inst.moves.start with _ cleared
  refine wp_forRange (fun next (after : Legality) =>
    Added input cells after.writes (MoveWrites input ⟨inst.moves.start, next⟩)) cleared
    (fun next _ low high holds => ?_) fun after holds => ?_
  · wp_simp [Legality.in_place.loop1, (stored_size_spec facts (moves.each next ⟨low, high⟩)).value]
    exact fun _ _ => add_move_spec low holds
  rw [Nat.max_eq_right low] at holds
  let Spared (it : Operand) (state : Mask × Nat) :=
    (state.2 = NONE → ∀ number, Within inst.moves number → ¬(machine input.machine).Disturbs
      (place input.moves[number]!.to)
        ((move input input.moves[number]!).room (machine input.machine) (function input))
      (place it.place) (it.slot_size (typeOf input it))) ∧
    (it.place.area = .Reg → it.place.index < input.machine.regs.size ∧
      ∀ unit, input.machine.regs[it.place.index]!.units.has unit = true → state.1.has unit = true)
  refine wp_forEach (fun next (state : Mask × Nat) => (state.2 ≠ NONE → Within inst.moves state.2) ∧
    ∀ at', inst.operands.start ≤ at' → at' < next →
      input.operands[at']!.policy = .Given ∨ block.is_entry = true ∧
        input.operands[at']!.is OUTPUTS = true →
      Spared input.operands[at']! state) ⟨(absurd rfl ·), by omega⟩ ?_ ?_
  · rintro next ⟨units, intruder⟩ _ _ _ ⟨isMove, sofar⟩
    simp only [Legality.in_place.loop2, wp_ite, wp_bind, wp_some, (slot_size_spec _ _).value,
      (writer_spec share holds _ _ _).rule]
    refine ⟨fun _ _ writer _ finds => ?_, fun not =>
      ⟨isMove, fun at' low _ is => sofar at' low ?_ is⟩⟩
    case refine_2 => exact Nat.lt_of_le_of_ne (by omega) fun last => not (by simpa [last] using is)
    have found (some : writer ≠ NONE) : Within inst.moves writer ∧ writer < NONE :=
      have ⟨_, _, added⟩ := finds.some some
      ⟨added.1, (holds.valid _ _ _ added).1⟩
    generalize least : (if (writer == NONE || decide (intruder < writer)) = true then intruder
      else writer) = new
    have ⟨isMove, neither⟩ : (new ≠ NONE → Within inst.moves new) ∧
        (new = NONE → intruder = NONE ∧ writer = NONE) := by
      simp only [Within, wp_rule] at *
      split at least <;> omega
    have done (more : Mask) (has : input.operands[next]!.place.area = .Reg →
        input.operands[next]!.place.index < input.machine.regs.size ∧
          more = input.machine.regs[input.operands[next]!.place.index]!.units)
        at' (low : inst.operands.start ≤ at') (_ : at' < next + 1)
        (is : input.operands[at']!.policy = .Given ∨ block.is_entry = true ∧
          input.operands[at']!.is OUTPUTS = true) :
        Spared input.operands[at']! (units.or more, new) := by
      by_cases last : at' = next
      · subst last
        exact ⟨fun is number within disturbs =>
          absurd (finds.none (neither is).2 number _ _ ⟨within, rfl, rfl⟩ disturbs) (by omega),
          fun isReg => ⟨(has
            isReg).1, by simp +contextual only [(has isReg).2, has_or, Bool.or_true, implies_true]⟩⟩
      · have ⟨apart, kept⟩ := sofar at' low (by omega) is
        exact ⟨fun is => apart (neither is).1, fun isReg => ⟨(kept isReg).1, fun unit has => by
          rw [has_or, (kept isReg).2 unit has]; rfl⟩⟩
    exact ⟨fun _ => wp_index.2 fun inside => ⟨isMove, done _ fun _ => ⟨inside, rfl⟩⟩,
      fun not => ⟨isMove, done _ fun is => absurd (beq_iff_eq.2 is) not⟩⟩
  rintro ⟨units, intruder⟩ _ _ ⟨isMove, spared⟩
  refine wp_forChecks (fun number => number ≠ intruder ∧ ∀ unit < 256, units.has unit = true →
    (machine input.machine).clobbersUnit
      ((move input input.moves[number]!).clobbers (function input)) unit = false)
    (fun number low high => ?_) fun all => ⟨holds.order, fun at' low high is number after before =>
      ?_⟩
  · wp_simp [Legality.in_place.loop3, (runs_spec facts (moves.each number ⟨low, high⟩)).rule,
      meets_eq_false_iff]
    refine fun _ run _ copies runs other => ⟨fun none _ => ⟨other, ?_⟩, fun some _ _ apart _ =>
      ⟨other, ?_⟩⟩
    · simp [(copies none).2, Spec.Machine.clobbersUnit, Spec.Machine.hasUnit]
    · intro unit small has
      rw [(runs some).2.2, ← facts.knows.destroyed run (runs some).1 unit small]
      exact Bool.eq_false_iff.2 fun lost => by simp [apart unit lost] at has
  have ⟨apart, kept⟩ := spared at' low high is
  have none : intruder = NONE := Decidable.byContradiction fun some =>
    (all _ (isMove some).1 (isMove some).2).1 rfl
  refine ⟨apart none number ⟨after, before⟩, ?_⟩
  cases area : input.operands[at']!.place.area <;>
    simp only [place, area, Spec.Machine.clobbersPlace]
  refine List.any_eq_false.2 fun unit member => ?_
  have ⟨small, has⟩ := ((facts.machine.reg _ (kept area).1).mem_units unit).1 member
  simp only [(all number after before).2 unit small ((kept area).2 unit has), wp_rule]

end Proof
