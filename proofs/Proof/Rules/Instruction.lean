import Proof.Rules.Copies
import Proof.Rules.Policies
/-! What `Definitions.instruction` checks, and what it notes. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {known : Definitions} {block : Block} {number at' owner : Nat}

/-- `marks` leads a value only to an instruction that has an output tied to it. -/
def KnowsTies (input : Input) (marks : Array Nat) : Prop :=
  ∀ value < marks.size, marks[value]! ≠ NONE → HasTie input input.insts[marks[value]!]! value

/-- Nothing that `known` says so far is wrong. -/
structure Truthful (input : Input) (known : Definitions) : Prop where
  values : Defining input known.values
  sources : KnowsCopies input known.copies known.sources
  incoming : known.incoming_size ≠ 0 → (function input).Reaches .arg known.incoming_size
  outgoing : known.outgoing_size ≠ 0 → (function input).Reaches .out known.outgoing_size
  destroyed : known.destroyed = #[]
  ties : KnowsTies input known.marks

/-- `after` has forgotten no assignment, no copy and no `given` output. -/
structure Retains (input : Input) (before after : Definitions) : Prop where
  noted : ∀ definer value : Nat, Noted input definer before.values[value]! →
    Noted input definer after.values[value]!
  given : ∀ block : Nat, before.starts_with_given[block]! = true →
    after.starts_with_given[block]! = true
  copies : ∀ at' ∈ before.copies, at' ∈ after.copies

theorem Retains.trans {first second third : Definitions} (one : Retains input first second)
    (other : Retains input second third) : Retains input first third :=
  ⟨fun _ _ noted => other.noted _ _ (one.noted _ _ noted), fun _ given =>
    other.given _ (one.given _ given), fun _ copy => other.copies _ (one.copies _ copy)⟩

/-- The marks of the first `count` instructions are noted. -/
structure MarksNoted (input : Input) (count : Nat) (known : Definitions) : Prop where
  twice : known.twice.toList = marked input RETURNS_TWICE count
  constants : known.constants.toList = marked input CONSTANT count
  keeps_outgoing : known.keeps_outgoing = true ↔ marked input NO_CALL count ≠ []
  has_safepoints : known.has_safepoints = true ↔ marked input SAFEPOINT count ≠ []

/-- `known` has taken in the operand `at'` of the instruction `number`, in the block `owner`. -/
def OperandNoted (input : Input) (known : Definitions) (owner number at' : Nat) : Prop :=
  (input.operands[at']!.is OUTPUTS = true →
    Noted input number known.values[input.operands[at']!.subject]!) ∧
  (input.operands[at']!.policy = .Given → known.starts_with_given[owner]! = true) ∧
  (input.operands[at']!.policy = .Same → at' ∈ known.copies)

theorem OperandNoted.mono {after : Definitions} (noted : OperandNoted input known owner number at')
    (retains : Retains input known after) : OperandNoted input after owner number at' :=
  ⟨fun is => retains.noted _ _ (noted.1 is), fun is => retains.given _ (noted.2.1 is),
    fun is => retains.copies _ (noted.2.2 is)⟩

/-- What taking in an operand leaves. -/
private structure Took (input : Input) (number : Nat) (before after : Definitions) : Prop where
  truthful : Truthful input after
  retains : Retains input before after
  insts : after.insts = before.insts
  marks : MarksNoted input number before → MarksNoted input number after

private theorem Took.refl (truthful : Truthful input known) : Took input number known known :=
  ⟨truthful, ⟨fun _ _ => id, fun _ => id, fun _ => id⟩, rfl, id⟩

private theorem Took.trans {first second third : Definitions} (one : Took input number first second)
    (other : Took input number second third) : Took input number first third :=
  ⟨other.truthful, one.retains.trans other.retains, other.insts.trans one.insts,
    other.marks ∘ one.marks⟩

private theorem note_policy_spec (truthful : Truthful input known)
    (inside : number < input.insts.size)
    (within : Within input.insts[number]!.operands at') :
    wp (known.note_policy input input.insts[number]! owner at') fun after =>
      Took input number known after ∧ after.values = known.values ∧
        (input.operands[at']!.policy = .Given → after.starts_with_given[owner]! = true) ∧
        (input.operands[at']!.policy = .Same → at' ∈ after.copies) := by
  have reaches {kind : Nat → Spec.Policy}
      (is : policy input input.insts[number]! input.operands[at']! =
        kind input.operands[at']!.number) :
      (function input).Reaches kind
        (input.operands[at']!.slot_size (typeOf input input.operands[at']!) +
          input.operands[at']!.number) :=
    ⟨number, inside, _, mem_operands within, _, is, by rw [operand_slotSize]; omega⟩
  cases is : input.operands[at']!.policy <;>
    wp_simp [Definitions.note_policy, is, reduceCtorEq, Took.refl truthful, area_with,
      (slot_size_spec _ _).value, (input_spec _ _ _).value]
  all_goals wp_intros
  case Given.right => simp only [get_set, and_self, if_true, *]
  case Same.right => exact Array.mem_push_self
  all_goals refine ⟨?_, ⟨fun _ _ => id, ?_, ?_⟩, rfl, fun marks => { marks with }⟩
  any_goals exact fun _ => id
  · exact { truthful with
      sources := truthful.sources.push ⟨number, inside, at', within, is, rfl, rfl⟩ }
  · exact fun _ => Array.mem_push_of_mem _
  · exact { truthful with incoming := fun _ => reaches (by simp only [policy, is]) }
  · exact { truthful with outgoing := fun _ => reaches (by simp only [policy, is]) }
  · exact { truthful with }
  · simp +contextual only [get_set, ite_self, implies_true]

private theorem Summarises.including {start : Nat} {summary : Summary} (low : start ≤ at')
    (sofar : Summarises input ⟨start, at'⟩ summary) :
    Summarises input ⟨start, at' + 1⟩ (summary.including input.operands[at']!) := by
  have split (claim : Nat → Prop) : (∃ k, Within ⟨start, at' + 1⟩ k ∧ claim k) ↔
      (∃ k, Within ⟨start, at'⟩ k ∧ claim k) ∨ claim at' := by grind
  refine ⟨fun roles => ?_, fun one other first below high writes again => ?_, ?_, ?_⟩
  · rw [split, ← sofar.roles]
    simp only [Summary.including, Nat.and_or_distrib_right, ne_eq, Nat.or_eq_zero_iff, Operand.is,
      bne_iff_ne]
    omega
  · wp_simp [Summary.including]
    by_cases last : other = at'
    · exact .inr ⟨last ▸ again, (sofar.roles _).2 ⟨one, ⟨first, last ▸ below⟩, writes⟩⟩
    · exact .inl (sofar.writes one other first below (by simp only at high ⊢; omega) writes again)
  · rw [split, ← sofar.renames]; wp_simp [Summary.including]
  · rw [split, ← sofar.outgoing]; wp_simp [Summary.including]

/-- The operands of the instruction `number` before `next` are checked and noted. -/
private structure Walked (input : Input) (block : Block) (owner number next : Nat)
    (before known : Definitions) (summary : Summary) : Prop where
  took : Took input number before known
  owner_eq : summary.block = owner
  summary : Summarises input ⟨input.insts[number]!.operands.start, next⟩ summary
  each : ∀ at', input.insts[number]!.operands.start ≤ at' → at' < next →
    Typed input input.operands[at']! ∧ PolicyShape input block number at' ∧
      OperandNoted input known owner number at'
  definer : ∀ at', input.insts[number]!.operands.start ≤ at' → at' < next →
    input.operands[at']!.is OUTPUTS = true → known.values[input.operands[at']!.subject]!.definer =
      number
  differ : ∀ one other, input.insts[number]!.operands.start ≤ one → one < other → other < next →
    input.operands[one]!.is OUTPUTS = true → input.operands[other]!.is OUTPUTS = true →
    input.operands[one]!.subject ≠ input.operands[other]!.subject

private theorem operand_spec (facts : MachineFacts input.machine) (small : input.insts.size < NONE)
    (inside : number < input.insts.size) (within : Within input.insts[number]!.operands at')
    {before : Definitions} {summary : Summary}
      (walked : Walked input block owner number at' before known summary) :
    wp (Definitions.instruction.loop1 input number input.insts[number]! block at'
      input.operands[at']!
      (known, summary)) fun after => Walked input block owner number (at' + 1) before after.1
        after.2 := by
  have truthful := walked.took.truthful
  wp_simp [Definitions.instruction.loop1]
  wp_call has_type_spec facts truthful.values.toKnowsValues _ _ with _ ⟨typed, sized⟩
  refine wp_join (fun middle => Took input number known middle ∧
    if input.operands[at']!.is OUTPUTS then
      Defines input number input.operands[at']!.subject known.values middle.values
    else middle.values = known.values) ?_ fun middle ⟨first, defines⟩ => ?_
  · split
    · rename_i output
      wp_call defined_once_here_spec truthful.values (.inl ⟨inside, at', within, output, rfl⟩)
        (by omega)
        (sized (not_temp output)) (and_iff_right inside).symm with _ ⟨values, rfl, defines⟩
      exact ⟨⟨{ truthful with values := defines.valid }, ⟨defines.keeps, fun _ => id, fun _ => id⟩,
        rfl, fun marks => { marks with }⟩, defines⟩
    · exact wp_some.2 ⟨.refl truthful, rfl⟩
  refine wp_join (fun after => PolicyShape input block number at' ∧ Took input number middle after ∧
    after.values = middle.values ∧
      (input.operands[at']!.policy = .Given → after.starts_with_given[owner]! = true) ∧
      (input.operands[at']!.policy = .Same → at' ∈ after.copies))
    ?_ fun after ⟨shape, second, same, given⟩ => ?_
  · wp_simp
    refine ⟨fun is plain => ⟨by simpa only [PolicyShape, is], .refl first.truthful, by simp [is]⟩,
      fun _ => ?_⟩
    wp_call policy_shape_spec first.truthful.values.toKnowsValues typed with _ shape
    exact walked.owner_eq ▸ (note_policy_spec first.truthful inside within).mono fun _ =>
      .intro shape
  have took := first.trans second
  rw [← same] at defines
  refine ⟨walked.took.trans took, walked.owner_eq, walked.summary.including within.1, fun k low _ =>
    ?_, fun k low _ output => ?_, fun one other low below _ output again => ?_⟩
  · by_cases last : k = at'
    · exact last ▸ ⟨typed, shape, fun output => (if_pos output ▸ defines : Defines ..).noted, given⟩
    · have ⟨typed, shape, noted⟩ := walked.each k low (by omega)
      exact ⟨typed, shape, noted.mono took.retains⟩
  · have := walked.definer k low
    split at defines
    · rw [defines.definers]; grind
    · grind
  · by_cases last : other = at'
    · subst last
      rw [if_pos again] at defines
      exact fun same => defines.fresh (same ▸ walked.definer one low below output)
    · exact walked.differ one other low below (by omega) output again

/-- `after` is `known` but for its ties, and each `recovered` entry of `number` has one. -/
private def Recovers (input : Input) (number : Nat) (known after : Definitions) : Prop :=
  ∃ marks, after = { known with marks } ∧ KnowsTies input marks ∧
    ∀ at', Within input.insts[number]!.operands at' → input.operands[at']!.role = RECOVERED →
      HasTie input input.insts[number]! input.operands[at']!.subject

private theorem recovered_shape_spec (ties : KnowsTies input known.marks) (small : number ≠ NONE) :
    wp (known.recovered_shape input number) (Recovers input number known) := by
  wp_simp [Definitions.recovered_shape]
  refine fun _ => wp_forEach (fun _ (after : Definitions) =>
    ∃ marks, after = { known with marks } ∧ KnowsTies input marks) ?_ ?_ ?_
  · split
    · exact ⟨_, rfl, fun _ inside is => absurd (get_replicate (by simpa using inside)) is⟩
    · exact ⟨_, rfl, ties⟩
  · rintro at' _ low high _ ⟨marks, rfl, ties⟩
    wp_simp [Definitions.recovered_shape.loop1, (input_spec _ _ _).value]
    refine ⟨fun output tied _ _ _ => ⟨_, rfl, fun value inside => ?_⟩, fun _ => ⟨_, rfl, ties⟩⟩
    rw [get_set]
    split
    · rename_i same; exact fun _ => ⟨at', ⟨low, high⟩, output, tied, same.1.symm⟩
    · exact ties value (size_set marks .. ▸ inside)
  · rintro _ _ _ ⟨marks, rfl, ties⟩
    refine wp_eachChecks _ (fun at' _ _ => ?_) fun all =>
      ⟨_, rfl, ties, fun _ within => all _ within.1 within.2⟩
    wp_simp [Definitions.recovered_shape.loop2]
    exact ⟨fun not is => absurd is not, fun _ inside is _ => is ▸ ties _ inside (is ▸ small)⟩

private theorem note_marks_eq (known : Definitions) (inst : Inst) (number : Nat) :
    known.note_marks inst number = { known with
      constants := if inst.has CONSTANT then known.constants.push number else known.constants
      twice := if inst.has RETURNS_TWICE then known.twice.push number else known.twice
      keeps_outgoing := known.keeps_outgoing || inst.has NO_CALL
      has_safepoints := known.has_safepoints || inst.has SAFEPOINT } := by
  unfold Definitions.note_marks
  cases inst.has CONSTANT <;> cases inst.has RETURNS_TWICE <;> rfl

private theorem MarksNoted.next (marks : MarksNoted input number known) :
    MarksNoted input (number + 1) (known.note_marks input.insts[number]! number) := by
  have step mark : marked input mark (number + 1) =
      marked input mark number ++ if input.insts[number]!.has mark then [number] else [] := by
    simp only [marked, List.range_succ, List.filter_append, List.filter_cons, List.filter_nil]
  rw [note_marks_eq]
  constructor <;> rw [step] <;> dsimp only <;> split <;>
    simp [marks.twice, marks.constants, marks.keeps_outgoing, marks.has_safepoints, *]

/-- What `Definitions.instruction` leaves. -/
structure InstNoted (input : Input) (number : Nat) (before after : Definitions) : Prop where
  truthful : Truthful input after
  retains : Retains input before after
  marks : MarksNoted input (number + 1) after
  insts : ∃ summary, after.insts = before.insts.set! number summary ∧
    summary.block = before.insts[number]!.block ∧
      Summarises input input.insts[number]!.operands summary
  shape : InstShape input input.blocks[before.insts[number]!.block]! number
  operands : ∀ at', Within input.insts[number]!.operands at' →
    OperandNoted input after before.insts[number]!.block number at'

theorem definitions_instruction_spec (facts : MachineFacts input.machine)
    (small : input.insts.size < NONE)
    (masks : 0 < input.masks.size) (empty : ∀ reg, input.masks[0]!.has reg = false)
    (truthful : Truthful input known) (marks : MarksNoted input number known) :
    wp (known.instruction input number) (InstNoted input number known) := by
  wp_simp [Definitions.instruction]
  intro inside _ _
  refine wp_forEach (fun next state => Walked input input.blocks[known.insts[number]!.block]!
    known.insts[number]!.block number next known state.1 state.2)
    ⟨.refl truthful, rfl, ?_, by omega, by omega, by omega⟩
    (fun _ _ low high _ walked => operand_spec facts small inside ⟨low, high⟩ walked) ?_
  · constructor <;> simp [blank] <;> omega
  rintro ⟨middle, summary⟩ low high walked _
  have typed at' (within : Within _ at') := (walked.each at' within.1 within.2).1
  refine wp_join (fun _ => input.insts[number]!.clobbers < input.masks.size ∧ ∀ reg,
    input.masks[input.insts[number]!.clobbers]!.has reg = true → input.machine.all.has reg = true)
      ?_
    fun _ clobbers => ?_
  · wp_simp [minus_is_empty_iff]
    exact ⟨fun _ => .intro, fun none => by simp only [none, masks, empty, wp_rule]⟩
  refine wp_join (Recovers input number { middle with insts := middle.insts.set! number summary })
    (wp_ite.2 ⟨fun _ => recovered_shape_spec walked.took.truthful.ties (by omega), fun none =>
      wp_some.2 ⟨_, rfl, walked.took.truthful.ties, fun at' within is => absurd
        ((walked.summary.roles RECOVERED).2 ⟨at', within, by rw [Operand.is, is]; rfl⟩) none⟩⟩) ?_
  rintro after ⟨_, same, ties, recovered⟩
  have done (marked : Marked input input.blocks[known.insts[number]!.block]! number) :
      InstNoted input number known (after.note_marks input.insts[number]! number) := by
    subst same
    refine ⟨?_, ?_, .next { walked.took.marks marks with }, ?_,
      ⟨marked.1, ⟨low, high⟩, typed, fun _ within => (walked.each _ within.1 within.2).2.1,
        walked.differ, marked.2, clobbers, recovered⟩, ?_⟩ <;> rw [note_marks_eq]
    · exact { walked.took.truthful with ties }
    · exact { walked.took.retains with }
    · exact ⟨summary, congrArg (·.set! number summary) walked.took.insts, walked.owner_eq,
        walked.summary⟩
    · exact fun _ within => (walked.each _ within.1 within.2).2.2
  refine ⟨fun _ => (attribute_shape_spec facts typed).mono fun _ => done, fun none => ?_⟩
  simpa [note_marks_eq, Inst.has, none] using done (marked_of_none none)

end Proof
