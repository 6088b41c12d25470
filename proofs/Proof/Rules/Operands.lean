import Proof.Rules.Places
import Proof.Rules.Writes
/-! `Legality.operands` establishes `Spec.OperandsLegal`, for an instruction or a remake of it. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {cells : Cells} {operands : Array Operand}
  {run : Instance} {legality : Legality} {at' : Nat}

/-! ## The operands of a run -/

/-- Where the operands of `run` are. -/
abbrev runSpan (input : Input) (run : Instance) : Span :=
  ⟨run.first, run.first +
    (input.insts[run.number]!.operands.end - input.insts[run.number]!.operands.start)⟩

/-- The same operands, with their places. -/
def runOperands (input : Input) (operands : Array Operand) (run : Instance) :
    List (Spec.Operand × Spec.Place) :=
  (items operands (runSpan input run)).map (placed input input.insts[run.number]!)

/-- But for their places, `operands` has those of the instruction of `run`. -/
structure IsRun (input : Input) (operands : Array Operand) (run : Instance) : Prop where
  inside : run.number < input.insts.size
  same : ∀ k, input.insts[run.number]!.operands.start + k < input.insts[run.number]!.operands.end →
    ∃ place, operands[run.first + k]! =
      { input.operands[input.insts[run.number]!.operands.start + k]! with place }

private theorem run_get {k : Nat} {entry : Spec.Operand × Spec.Place} :
    (runOperands input operands run)[k]? = some entry ↔ Within (runSpan input run) (run.first + k) ∧
      entry = placed input input.insts[run.number]! operands[run.first + k]! := by
  simp only [runOperands, List.getElem?_map, getElem?_items]
  split <;> simp [*, Within, eq_comm]

private theorem run_mem {entry : Spec.Operand × Spec.Place} :
    entry ∈ runOperands input operands run ↔
    ∃ at', Within (runSpan input run) at' ∧
      entry = placed input input.insts[run.number]! operands[at']! := by
  simp only [runOperands, List.mem_map, mem_items]
  exact ⟨fun ⟨_, ⟨_, within, is⟩, same⟩ => ⟨_, within, is ▸ same.symm⟩,
    fun ⟨_, within, same⟩ => ⟨_, ⟨_, within, rfl⟩, same.symm⟩⟩

private theorem IsRun.original (isRun : IsRun input operands run)
    (within : Within (runSpan input run) at') :
    ∃ k place, Within input.insts[run.number]!.operands k ∧
      k + run.first = at' + input.insts[run.number]!.operands.start ∧
      operands[at']! = { input.operands[k]! with place } := by
  simp only [Within] at within
  have ⟨_, same⟩ := isRun.same (at' - run.first) (by omega)
  rw [show run.first + (at' - run.first) = at' by omega] at same
  exact ⟨_, _, by omega, by omega, same⟩

/-- What the shape of an instruction says of the operand `at'` of a run of it. -/
private structure RunShape (input : Input) (operands : Array Operand) (run : Instance) (at' : Nat) :
    Prop extends
    Typed input operands[at']! where
  register : operands[at']!.policy = .Fixed ∨ operands[at']!.policy = .Given →
    NamesRegister input operands[at']!
  next : operands[at']!.policy = .Next → run.first < at'
  ties : ∀ k ∈ (policy input input.insts[run.number]! operands[at']!).ties,
    Within (runSpan input run) (run.first + k) ∧ operands[run.first + k]!.role = INPUT

private theorem IsRun.shape (isRun : IsRun input operands run) (shape : Shape input)
    (within : Within (runSpan input run) at') : RunShape input operands run at' := by
  have ⟨block, inst⟩ := shape.of_inst isRun.inside
  have ⟨k, _, inside, position, same⟩ := isRun.original within
  have asks := inst.policy k inside
  have tie {it named} (ties : Ties input input.insts[run.number]! it named) :
      Within (runSpan input run) (run.first + inputPosition input input.insts[run.number]! named) ∧
        operands[run.first + inputPosition input input.insts[run.number]! named]!.role = INPUT := by
    have := ties.2.1.inside
    have ⟨_, same⟩ := isRun.same _ this
    exact ⟨by simp only [Within]; omega, same ▸ ties.2.2⟩
  refine ⟨?_, ?_, ?_, ?_⟩ <;> rw [same]
  · exact { inst.typed k inside with }
  · rintro (is | is) <;> simp only [PolicyShape, show input.operands[k]!.policy = _ from is] at asks
    · exact asks.2
    · exact asks.2.2
  · intro is
    simp only [PolicyShape, show input.operands[k]!.policy = _ from is] at asks
    omega
  · cases is : input.operands[k]!.policy <;>
      simp only [policy, is, Spec.Policy.ties, List.not_mem_nil, false_implies, implies_true,
        List.forall_mem_cons, and_true] <;> simp only [PolicyShape, is] at asks
    · exact tie asks
    · exact ⟨tie asks.1, tie asks.2⟩
    · exact tie asks

private theorem run_end_spec (input : Input) (run : Instance) {post : Nat → Prop}
    (after : (runSpan input run).end ≤ NONE → post (runSpan input run).end) :
      wp (run.end input) post := by
  wp_simp [Instance.end]
  exact fun _ _ _ => after (by simp only [NONE]; omega)

private theorem run_input_spec (input : Input) (run : Instance) (named : Nat) :
    wp (run.input input named)
      (· = run.first + inputPosition input input.insts[run.number]! named) := by
  wp_simp [Instance.input]

/-! ## Policies -/

private theorem tied_input_spec (input : Input) (operands : Array Operand) (run : Instance)
    (at' : Nat) :
    wp (tied_input input operands run at') fun tied => tied ≠ NONE →
      ∃ k ∈ (policy input input.insts[run.number]! operands[at']!).ties,
        tied = run.first + k ∧ operands[run.first + k]!.place = operands[at']!.place := by
  cases is : operands[at']!.policy <;>
    wp_steps [tied_input, is, (run_input_spec _ _ _).value, policy, Spec.Policy.ties] <;>
    exact ⟨_, by simp, rfl, ‹_›⟩

private theorem is_next_spec (input : Input) (set : Nat) (before here : Place) :
    wp (is_next input set before here) fun follows => follows = true →
      ∃ reg, place before = .reg reg ∧ [reg, here.index] <:+: (machine input.machine).members
        set := by
  wp_simp [is_next]
  refine fun _ _ => wp_forRange (fun _ (follows : Bool) => follows = true → _) nofun ?_ fun _ => id
  intro index follows low high sofar
  wp_simp [is_next.loop1]
  rintro _ _ _ (is | ⟨rfl, second⟩)
  · exact sofar is
  obtain ⟨index, rfl⟩ : ∃ less, index = less + 1 := ⟨index - 1, by omega⟩
  refine ⟨_, rfl, items input.machine.members ⟨input.machine.sets[set]!.listed.start, index⟩,
    items input.machine.members ⟨index + 1 + 1, input.machine.sets[set]!.listed.end⟩, ?_⟩
  show _ = items input.machine.members ⟨_, _⟩
  rw [items_append (start := input.machine.sets[set]!.listed.start) (middle := index)
    (stop := input.machine.sets[set]!.listed.end) (by omega) (by omega),
    items_cons (start := index) (by omega), items_cons high, second, List.append_assoc]
  rfl

private theorem fits_policy_spec (facts : Facts input known) {k : Nat}
    (shape : RunShape input operands run (run.first + k))
      (within : Within (runSpan input run) (run.first + k)) :
    wp (fits_policy input known operands run (run.first + k) operands[run.first + k]!) fun _ =>
      Spec.FitsPolicy (machine input.machine) (function input) (allocation input)
        ((function input).inst run.number) (runOperands input operands run) k
        (operand input input.insts[run.number]! operands[run.first + k]!)
          (place operands[run.first + k]!.place) := by
  have ⟨typed, register, next, ties⟩ := shape
  have tied : wp (tied_input input operands run (run.first + k)) fun tied => tied ≠ NONE →
      ∃ j ∈ (policy input input.insts[run.number]! operands[run.first + k]!).ties,
        ∃ tied ∈ (runOperands input operands run)[j]?,
          tied.1.role = .input ∧ tied.2 = place operands[run.first + k]!.place :=
    (tied_input_spec _ _ _ _).mono fun _ finds found =>
      have ⟨j, member, _, same⟩ := finds found
      ⟨j, member, _, run_get.2 ⟨(ties j member).1, rfl⟩, congrArg role (ties j member).2,
        congrArg place same⟩
  clear ties shape
  generalize operands[run.first + k]! = it at *
  have ⟨roles, usable⟩ := And.intro typed.role.roles typed.usable
  have policyIs : (operand input input.insts[run.number]! it).policy =
    policy input input.insts[run.number]! it := rfl
  unfold Spec.FitsPolicy
  rw [policyIs, operand_ty]
  cases is : it.policy <;>
    wp_simp [fits_policy, is, policy, (operand_type_spec _ _).value, reduceCtorEq, if_true,
      if_false,
      (is_register_for_spec facts.machine usable _).rule,
        (is_slot_for_spec facts.knows usable _ _).rule,
      (any_allows_spec facts usable _ _ _).rule, (is_next_spec _ _ _ _).rule, tied.rule,
        (run_input_spec _ _ _).value]
  case Same | Part | Insert | Undefined | Unread => exact fun _ => place_nowhere.2
  case Arg | Out => exact fun _ _ _ => congrArg place
  case Fixed | Given =>
    have ⟨inside, allocatable⟩ := register (by simp [is])
    exact fun _ same => ⟨congrArg place same, _, congrArg place same,
      facts.machine.is_register_for usable.toTypeFacts inside allocatable⟩
  case Reg => exact fun _ _ _ allowed =>
    ⟨fun is => .inl (allowed is), fun _ _ constant same => .inr ⟨constant, congrArg place same⟩⟩
  case Any =>
    simp only [Operand.is, roles.snapshots, roles.inputs]
    exact fun _ _ _ => id
  case Stack =>
    intro _ _ _ slot is
    have ⟨_, _, same, allowed⟩ := slot is
    exact same ▸ ⟨rfl, allowed⟩
  case Subset =>
    simp only [Operand.is, roles.inputs]
    exact fun _ isReg _ member _ same allowed =>
      ⟨_, place_reg isReg, member, same, allowed.imp decide_eq_true id⟩
  case Next =>
    intro _ _ _ allowed isRegister _ _ _ _ follows isNext
    have ⟨⟨reg, here, _⟩, before, there, listed⟩ := And.intro (allowed isRegister) (follows isNext)
    have := next is
    refine ⟨allowed isRegister, by omega, before, reg, here, ?_, ?_⟩
    · rw [run_get.2 ⟨by simp only [Within] at within ⊢; omega, rfl⟩,
        show run.first + (k - 1) = run.first + k - 1 by omega]
      exact congrArg some there
    · cases area : it.place.area <;> simp only [place, area, reduceCtorEq, Spec.Place.reg.injEq]
        at here
      exact here ▸ listed
  case Tied | TiedEither => exact fun _ _ _ allowed is _ _ tied _ found => ⟨tied found, allowed is⟩
  case TiedAny =>
    refine fun _ _ _ allowed => ⟨fun is _ _ tied _ found => ⟨tied found, .inl (allowed is)⟩,
      fun _ _ _ slot is _ _ tied _ found => ⟨tied found, .inr ?_⟩⟩
    have ⟨_, _, same, allowed⟩ := slot is
    exact same ▸ ⟨rfl, allowed⟩

/-! ## Overlaps -/

/-- A write to the operand `one` may change the operand `other`. -/
private def Overlaps (input : Input) (one other : Operand) : Prop :=
  (machine input.machine).Disturbs (place one.place) (one.slot_size (typeOf input one))
    (place other.place) (other.slot_size (typeOf input other))

private theorem add_writes_spec (order : InOrder legality.writes) (roles : Nat) :
    wp (legality.add_writes input cells operands run roles) fun after =>
      Added input cells after.writes fun at' there room => Within (runSpan input run) at' ∧
        operands[at']!.is roles = true ∧ there = operands[at']!.place ∧
        room = operands[at']!.slot_size (typeOf input operands[at']!) := by
  wp_simp [Legality.add_writes]
  wp_call writes_clear_spec input cells order with _ cleared
  refine run_end_spec _ _ fun _ => wp_forRange (fun next (after : Legality) =>
    Added input cells after.writes fun at' there room => (run.first ≤ at' ∧ at' < next) ∧
      operands[at']!.is roles = true ∧ there = operands[at']!.place ∧
      room = operands[at']!.slot_size (typeOf input operands[at']!))
    (cleared.congr (by grind)) (fun next _ _ _ sofar => ?_) fun _ all => all.congr (by simp)
  wp_simp [Legality.add_writes.loop1, (slot_size_spec _ _).value,
    (writes_add_spec sofar _ _ _).rule]
  exact fun _ => ⟨fun _ _ _ _ new => new.congr (by grind), fun _ => sofar.congr (by grind)⟩

private theorem writes_disjoint_spec (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) :
    wp (legality.writes_disjoint input cells operands run) fun after => InOrder after.writes ∧
      ∀ other, Within (runSpan input run) other → operands[other]!.is WRITES = true →
      ∀ one, Within (runSpan input run) one → operands[one]!.is WRITES = true →
      Overlaps input operands[one]! operands[other]! → one = other := by
  wp_simp [Legality.writes_disjoint]
  wp_call add_writes_spec order _ with _ holds
  refine run_end_spec _ _ fun _ => wp_forChecks _ (fun other _ _ => ?_) (.intro holds.order)
  wp_simp [Legality.writes_disjoint.loop1, (slot_size_spec _ _).value,
    (writer_spec share holds _ _ _).rule]
  exact fun _ => ⟨fun _ _ _ _ finds none _ one low high writes overlaps =>
    (finds.none none one _ _ ⟨⟨low, high⟩, writes, rfl, rfl⟩ overlaps).1, fun not is => by
      simp [not] at is⟩

private theorem early_writes_apart_spec (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) :
    wp (legality.early_writes_apart input cells operands run) fun after => InOrder after.writes ∧
      ∀ read, Within (runSpan input run) read → operands[read]!.is (INPUTS ||| EARLY_SNAPSHOT) =
        true →
      ∀ early, Within (runSpan input run) early → operands[early]!.is EARLY_WRITES = true →
      Overlaps input operands[early]! operands[read]! →
      ∃ k ∈ (policy input input.insts[run.number]! operands[early]!).ties,
        read = run.first + k ∧ operands[run.first + k]!.place = operands[early]!.place := by
  wp_simp [Legality.early_writes_apart]
  wp_call add_writes_spec order _ with _ holds
  refine run_end_spec _ _ fun _ => wp_forChecks _ (fun read _ _ => ?_) (.intro holds.order)
  wp_simp [Legality.early_writes_apart.loop1, (slot_size_spec _ _).value,
    (writer_spec share holds _ _ _).rule, (tied_input_spec _ _ _ _).rule, Rust.join]
  refine fun _ =>
    ⟨fun _ _ first _ finds => ⟨fun some _ _ tied => ⟨?_, fun _ none => absurd none some⟩,
    fun _ none _ early low high writes overlaps => ?_⟩, fun not is => by simp [not] at is⟩
  · rintro rfl _ _ finds none _ early low high writes overlaps
    cases (finds.none none early _ _ ⟨⟨low, high⟩, writes, rfl, rfl⟩ overlaps).1
    exact tied (by omega)
  · exact absurd (finds.none none early _ _ ⟨⟨low, high⟩, writes, rfl, rfl⟩ overlaps) (by omega)

/-- An output is tied to the operand `tied`. -/
private def IsTiedTo (input : Input) (operands : Array Operand) (run : Instance) (tied : Nat) :
    Prop :=
  ∃ output, Within (runSpan input run) output ∧ operands[output]!.is OUTPUTS = true ∧
    operands[output]!.policy = .Tied ∧
    tied = run.first + inputPosition input input.insts[run.number]! operands[output]!.number

private theorem recovered_holds_spec (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) :
    wp (legality.recovered_holds input cells operands run) fun after => InOrder after.writes ∧
      ∀ entry, Within (runSpan input run) entry → operands[entry]!.role = RECOVERED →
      ∃ tied, IsTiedTo input operands run tied ∧
        operands[tied]!.subject = operands[entry]!.subject ∧
        operands[tied]!.place = operands[entry]!.place := by
  wp_simp [Legality.recovered_holds]
  wp_call writes_clear_spec input cells order with _ cleared
  refine run_end_spec _ _ fun _ => wp_forRange (fun _ (after : Legality) => ∃ added,
    Added input cells after.writes added ∧ ∀ tied there room, added tied there room →
      IsTiedTo input operands run tied)
    ⟨_, cleared, nofun⟩ (fun next _ low high ⟨_, holds, sofar⟩ => ?_) fun _ ⟨_, holds, all⟩ => ?_
  · wp_simp [Legality.recovered_holds.loop1, (run_input_spec _ _ _).value,
      (writes_add_spec holds _ _ _).rule]
    exact fun _ => ⟨fun output tied _ _ _ new => ⟨_, new, fun _ _ _ added =>
      added.elim (sofar _ _ _) fun is => ⟨next, ⟨low, high⟩, output, tied, is.1⟩⟩, fun _ =>
        ⟨_, holds, sofar⟩⟩
  refine run_end_spec _ _ fun _ => wp_forChecks _ (fun entry _ _ => ?_) (.intro holds.order)
  wp_simp [Legality.recovered_holds.loop2, (slot_size_spec _ _).value,
    (writer_spec share holds _ _ _).rule]
  refine fun _ => ⟨fun _ _ tied _ finds some _ subject _ there _ => ?_, fun not is => absurd is not⟩
  have ⟨_, _, added⟩ := finds.some some
  exact ⟨tied, all _ _ _ added, subject, there⟩

private theorem output_unclobbered_spec (facts : Facts input known)
    (inside : run.number < input.insts.size) :
    wp (output_unclobbered input known operands run) fun _ =>
      ∀ at', Within (runSpan input run) at' →
      (machine input.machine).clobbersPlace ((function input).inst run.number).clobbers
        (place operands[at']!.place) = true →
      operands[at']!.role ≠ EARLY_OUTPUT ∧
        (operands[at']!.role = OUTPUT → operands[at']!.policy = .Fixed) := by
  wp_simp [output_unclobbered]
  refine fun _ => run_end_spec _ _ fun _ => wp_forChecks _ (fun at' _ _ => ?_) id
  wp_simp [output_unclobbered.loop1, (clobbers_spec facts inside _).value]
  grind

/-! ## The whole -/

private theorem IsRun.roles (isRun : IsRun input operands run) (knows : Knows input known)
    {roles : Nat} (within : Within (runSpan input run) at') (is : operands[at']!.is roles = true) :
    known.insts[run.number]!.roles &&& roles ≠ 0 :=
  have ⟨k, _, inside, _, same⟩ := isRun.original within
  ((knows.summary _ isRun.inside).roles roles).2 ⟨k, inside, by rwa [same] at is⟩

private theorem IsRun.one_write (isRun : IsRun input operands run) (knows : Knows input known)
    {other : Nat} (alone : known.insts[run.number]!.has_several_writes = false)
    (first : Within (runSpan input run) at') (second : Within (runSpan input run) other)
    (writes : operands[at']!.is WRITES = true) (again : operands[other]!.is WRITES = true) :
      at' = other := by
  have ⟨j, _, _, _, one⟩ := isRun.original first
  have ⟨k, _, _, _, two⟩ := isRun.original second
  rw [one] at writes
  rw [two] at again
  have several := (knows.summary _ isRun.inside).writes
  simp only [alone, Bool.false_eq_true] at several
  refine Classical.byContradiction fun _ => ?_
  exact if below : j < k then several j k (by omega) below (by omega) writes again
    else several k j (by omega) (by omega) (by omega) again writes

/-- A check that is made only if `test` holds. -/
private theorem wp_guarded {test : Bool} {check : Option Legality} {shown : Prop} {post : Legality →
    Prop}
    (spec : wp check fun after => InOrder after.writes ∧ shown) (order : InOrder legality.writes)
    (vacuous : test = false → shown) (rest : ∀ after, InOrder after.writes → shown → post after) :
    wp (Rust.join (if test = true then check else some legality)) post := by
  refine wp_join (fun after => InOrder after.writes ∧ shown) ?_ fun _ both => rest _ both.1 both.2
  cases test
  · exact wp_some.2 ⟨order, vacuous rfl⟩
  · exact spec

theorem operands_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (isRun : IsRun input operands run) (order : InOrder legality.writes) :
    wp (legality.operands input known cells operands run) fun after => InOrder after.writes ∧
      Spec.OperandsLegal (machine input.machine) (function input) (allocation input)
        ((function input).inst run.number) (runOperands input operands run) := by
  have shape at' within := isRun.shape (at' := at') facts.shape within
  have roles at' within := (shape at' within).role.roles
  simp only [Legality.operands, wp_bind, wp_index, wp_some]
  refine fun _ _ => run_end_spec _ _ fun _ => wp_eachChecks (fun at' => ∀ k, at' = run.first + k →
    Spec.FitsPolicy (machine input.machine) (function input) (allocation input)
      ((function input).inst run.number)
      (runOperands input operands run) k (operand input input.insts[run.number]! operands[at']!)
      (place operands[at']!.place)) (fun at' low high => ?_) fun fits => ?_
  · obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le low
    exact (fits_policy_spec facts (shape _ ⟨low, high⟩) ⟨low, high⟩).mono
      fun _ fits _ same => Nat.add_left_cancel same ▸ fits
  refine wp_guarded (writes_disjoint_spec share order) order
    (fun alone _ second again _ first writes _ =>
    isRun.one_write facts.knows alone first second writes again) fun _ order disjoint => ?_
  refine wp_guarded (early_writes_apart_spec share order) order (fun none _ _ _ _ within is =>
    absurd (by simpa using none) (isRun.roles facts.knows within is)) fun _ order apart => ?_
  refine wp_guarded (recovered_holds_spec share order) order (fun none _ within is =>
    absurd (by simpa using none)
      (isRun.roles (roles := RECOVERED) facts.knows within (by rw [Operand.is, is]; rfl)))
    fun _ order recovered => ?_
  refine wp_join _ (wp_ite.2 ⟨fun _ => output_unclobbered_spec facts isRun.inside, fun none =>
    wp_some.2 ?_⟩)
    fun _ spared => ⟨order, ?_, ?_, ?_, ?_, ?_⟩
  · simp [facts.shape.clobbers_nil (by simpa using none), clobbersPlace_nil]
  · intro k _ _ found
    obtain ⟨within, ⟨⟩⟩ := run_get.1 found
    exact fits _ within.1 within.2 k rfl
  · intro j k differ _ one _ other writes again disturbs
    obtain ⟨⟨first, rfl⟩, second, rfl⟩ := And.intro (run_get.1 one) (run_get.1 other)
    simp only [placed, operand_slotSize] at disturbs
    have := disjoint _ second ((roles _ second).writes.trans again) _ first
      ((roles _ first).writes.trans writes) disturbs
    omega
  · intro _ early k _ read writes reads disturbs
    obtain ⟨⟨_, first, rfl⟩, second, rfl⟩ := And.intro (run_mem.1 early) (run_get.1 read)
    simp only [placed, operand_slotSize] at disturbs
    have ⟨j, ties, position, same⟩ :=
      apart _ second ((shape _ second).role.cases (claim := fun bit =>
      (role bit).isInput = true ∨ role bit = .earlySnapshot →
        (bit &&& (INPUTS ||| EARLY_SNAPSHOT) != 0) = true)
      (by decide) reads) _ first ((roles _ first).earlyWrites.trans writes) disturbs
    cases Nat.add_left_cancel position
    exact ⟨ties, congrArg place same⟩
  · intro _ entry is
    obtain ⟨_, within, rfl⟩ := run_mem.1 entry
    obtain ⟨_, ⟨output, inside, isOutput, tied, rfl⟩, subject, same⟩ :=
      recovered _ within ((roles _ within).recovered.2 is)
    have policyIs : policy input input.insts[run.number]! operands[output]! =
      .tied (inputPosition input input.insts[run.number]! operands[output]!.number) := by
        simp only [policy, tied]
    exact ⟨_, run_mem.2 ⟨_, inside, rfl⟩, _, (roles _ inside).outputs.symm.trans isOutput, policyIs,
      _,
      run_get.2 ⟨((shape _ inside).ties _ (policyIs ▸ .head _)).1, rfl⟩, subject,
        congrArg place same⟩
  · intro _ output is clobbered
    obtain ⟨at', within, rfl⟩ := run_mem.1 output
    have ⟨late, fixed⟩ := spared _ within clobbered
    have plain : role operands[at']!.role = .output :=
      (shape _ within).role.cases (claim := fun bit => (role bit).isOutput = true →
        bit ≠ EARLY_OUTPUT → role bit = .output) (by decide) is late
    exact ⟨plain, by simp only [placed, operand, policy, fixed ((roles _ within).output.2 plain)]⟩

/-- What the rules establish of the locations of the instruction `number`. -/
structure Located (input : Input) (number : Nat) : Prop where
  count : (allocation input).located number = ((function input).inst number).operands.length ∨
    ((function input).inst number).isPure ∧ (allocation input).located number = 0
  operands : ((function input).inst number).isPure ∧
      (∀ place ∈ (allocation input).places number, place = .nowhere) ∨
    Spec.OperandsLegal (machine input.machine) (function input) (allocation input)
      ((function input).inst number) ((allocation input).operands (function input) number)

theorem legality_instruction_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (order : InOrder legality.writes) (number : Nat) :
    wp (legality.instruction input known cells number) fun after => InOrder after.writes ∧
      Located input number := by
  wp_simp [Legality.instruction, (is_dropped_spec _ _).rule]
  intro inside _ _ dropped low counted
  have located := Located.mk (input := input) (number := number) <| counted.imp
    (·.trans (List.length_map .. |>.trans length_items).symm) (.imp_left fun is => (dropped.1 is).1)
  refine ⟨fun is => ⟨order, located (.inl (dropped.1 is))⟩, fun _ => ?_⟩
  wp_call operands_spec facts share ⟨inside, fun _ _ => ⟨_, rfl⟩⟩ order with _ ⟨order, legal⟩
  simp only [runOperands, runSpan, Nat.add_sub_cancel' low] at legal
  exact ⟨order, located (.inr (operands_eq number ▸ legal))⟩

end Proof
