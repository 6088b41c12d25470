import Proof.Rules.Lookup
import Proof.Rules.Values
/-! What an operand's policy and an instruction's marks ask of the function. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {known : Definitions} {inst : Inst} {block : Block} {it : Operand}
  {number at' named : Nat} {site : Item}

/-! ## Operands -/

theorem typeOf_value (notTemp : it.role ≠ TEMP) : typeOf input it = input.values[it.subject]!.ty :=
  if_neg notTemp

theorem not_temp {roles : Nat} (is : it.is roles = true) (apart : TEMP &&& roles = 0 := by decide) :
    it.role ≠ TEMP := fun temp => by simp [Operand.is, temp, apart] at is

theorem has_type_spec (facts : MachineFacts input.machine) (knows : KnowsValues input known.values)
    (it : Operand) (site : Item) :
    wp (known.has_type input it site) fun _ =>
      Typed input it ∧ (it.role ≠ TEMP → known.values[it.subject]!.size ≠ 0) := by
  have roles : ∀ role ≤ 128, Rust.isPowerOfTwo role = true →
      role ∈ [1, 2, 4, 8, 16, 32, 64, 128] := by
    decide
  wp_simp [Definitions.has_type, (is_usable_spec facts _).rule]
  refine fun power small => ⟨fun notTemp => ?_, fun temp _ _ _ _ usable is => ?_⟩
  · refine ((usable_type_spec knows _ _).and (weaker := fun _ => _ ≠ 0) ?_).mono
      fun _ ⟨typed, sized⟩ =>
      ⟨⟨roles _ small power, typeOf_value notTemp ▸ typed.2, fun _ => typed⟩, fun _ => sized⟩
    wp_simp [Definitions.usable_type]
    exact fun _ _ => id
  · exact ⟨⟨roles _ small power, by simpa only [typeOf, temp, if_true] using usable is,
      (absurd temp ·)⟩, (absurd temp ·)⟩

theorem input_spec (input : Input) (inst : Inst) (named : Nat) :
    wp (input.input inst named) (· = inst.operands.start + inputPosition input inst named) := by
  wp_simp [Input.input]

theorem slot_size_spec (input : Input) (it : Operand) :
    wp (input.slot_size it) (· = it.slot_size (typeOf input it)) := by
  wp_simp [Input.slot_size, (operand_type_spec _ _).value]

theorem Names.typeOf (names : Names input inst named) :
    typeOf input (namedInput input inst named) =
      input.values[(namedInput input inst named).subject]!.ty :=
  typeOf_value (not_temp names.is_input)

private theorem named_input_spec (knows : KnowsValues input known.values) (inst : Inst)
    (named : Nat)
    (site : Item) {post : Operand → Prop} (after : Names input inst named →
      post (namedInput input inst named)) :
    wp (known.named_input input inst named () site) post := by
  wp_steps [Definitions.named_input, (input_spec _ _ _).value, (usable_type_spec knows _ _).rule]
  exact after ⟨‹_›, ‹_›, ‹_›⟩

private theorem tie_shape_spec (knows : KnowsValues input known.values) (inst : Inst)
    (named at' : Nat) :
    wp (known.tie_shape input inst named at') fun _ =>
      Ties input inst input.operands[at']! named := by
  wp_steps [Definitions.tie_shape]
  refine named_input_spec knows _ _ _ fun names => ?_
  wp_simp [(operand_type_spec _ _).value]
  intros
  exact ⟨‹_›, names, ‹_›⟩

private theorem renaming_shape_spec (knows : KnowsValues input known.values)
    (typed : Typed input input.operands[at']!) (renames : input.operands[at']!.is_renaming = true) :
    wp (known.renaming_shape input number at') fun _ => PolicyShape input block number at' := by
  have usable {named} (names : Names input input.insts[number]! named) :=
    names.typeOf ▸ names.has_type.2
  cases is : input.operands[at']!.policy <;> simp [Operand.is_renaming, is] at renames <;>
    wp_simp [Definitions.renaming_shape, Definitions.copy_shape, Definitions.part_shape,
      PolicyShape, is, (operand_type_spec _ _).value, reduceCtorEq, Rust.join]
  case Undefined => exact fun _ _ output _ untraced => ⟨output, untraced⟩
  case Same =>
    refine fun _ _ output _ => named_input_spec knows _ _ _ fun names _ _ same _ =>
      ⟨output, names, ?_⟩
    refine (usable names).ext typed.usable ?_
    rwa [names.typeOf, typeOf_value (by rw [output]; decide)]
  case Part =>
    refine fun _ _ output _ _ _ => named_input_spec knows _ _ _ fun names => ?_
    intros
    exact ⟨output, names, ‹_›, ‹_›, by omega⟩
  case Insert =>
    refine fun _ _ output _ _ _ => named_input_spec knows _ _ _ fun whole _ _ same =>
      named_input_spec knows _ _ _ fun part => ?_
    have same := typed.usable.ext (usable whole) same
    intros
    exact ⟨output, whole, part, same.symm, ‹_›, ‹_›, by rw [same]; omega⟩

theorem policy_shape_spec (knows : KnowsValues input known.values)
    (typed : Typed input input.operands[at']!) :
    wp (known.policy_shape input block number at') fun _ => PolicyShape input block number at' := by
  have renamed := renaming_shape_spec (block := block) (number := number) knows typed
  cases is : input.operands[at']!.policy <;> wp_simp [Definitions.policy_shape, is]
  case Same | Part | Insert | Undefined =>
    exact fun _ _ => renamed (by simp [Operand.is_renaming, is])
  all_goals
    clear renamed
    wp_simp [PolicyShape, is, (tie_shape_spec knows _ _ _).rule, is_of_class, NamesRegister,
      (operand_type_spec _ _).value, wp_skip (is_aligned _ _)]
    try grind

/-! ## Marks -/

private theorem is_in_place_spec (facts : MachineFacts input.machine) (role : HasRole it)
    (isEntry : Bool) :
    wp (is_in_place input inst it isEntry) fun found => inst = input.insts[block.insts.start]! →
      isEntry = block.is_entry →
      (operand input inst it).isInPlace (machine input.machine) (function input)
        (Spec.Decode.block input block) = true → found = true := by
  cases is : it.policy <;>
    wp_simp [is_in_place, is, Spec.Operand.isInPlace, operand, policy,
      (destroyed_spec facts _).rule, ← role.roles.output]
  intro inside _
  refine ⟨fun _ _ lost _ are same _ _ _ spared => ?_, ?_⟩
  · subst same; rwa [facts.meets_units are inside]
  · simp only [Spec.Decode.block]; grind

private theorem pure_operands_spec (input : Input) (inst : Inst) :
    wp (pure_operands input inst) fun _ => ∀ at', Within inst.operands at' →
      HasRole input.operands[at']! → PureOperand input input.operands[at']! := by
  refine wp_eachChecks _ (fun at' _ _ => ?_) fun all _ within => all _ within.1 within.2
  generalize input.operands[at']! = it
  wp_simp [pure_operands.loop1, (operand_type_spec _ _).value]
  refine fun placed suits _ untraced role => ⟨?_, untraced, ?_⟩
  · revert suits
    exact role.cases (claim := fun role => (role &&& (OUTPUTS ||| INPUT) != 0) = true →
      (role &&& OUTPUTS != 0) = true ∨ role = INPUT) (by decide)
  · revert placed
    cases is : it.policy <;> simp [Operand.is_renaming, is]

/-- What the marks of the instruction `number`, which is in `block`, ask of it. -/
def Marked (input : Input) (block : Block) (number : Nat) : Prop :=
  MarkShape input input.insts[number]! ∧
    (number = block.insts.start → ∀ at', Within input.insts[number]!.operands at' →
      (operand input input.insts[number]! input.operands[at']!).isInPlace (machine input.machine)
        (function input) (Spec.Decode.block input block) = true →
      MayBeInPlace input input.insts[number]! input.operands[at']!)

theorem marked_of_none (none : input.insts[number]!.marks = 0) : Marked input block number := by
  refine ⟨⟨?_, ?_, ?_, ?_⟩, ?_⟩ <;> simp [MayBeInPlace, Inst.has, none]

theorem attribute_shape_spec (facts : MachineFacts input.machine) {roles : Nat}
    (typed : ∀ at', Within input.insts[number]!.operands at' → Typed input input.operands[at']!) :
    wp (attribute_shape input block number roles) fun _ => Marked input block number := by
  unfold Marked
  wp_simp [attribute_shape]
  generalize same : input.insts[number]! = inst at typed ⊢
  let InPlace (at' : Nat) := number = block.insts.start ∧
    (operand input inst input.operands[at']!).isInPlace (machine input.machine) (function input)
      (Spec.Decode.block input block) = true
  have inPlace at' (within : Within inst.operands at') :
      wp (is_in_place input inst input.operands[at']!
        (block.is_entry && number == block.insts.start))
        fun found => InPlace at' → found = true :=
    (is_in_place_spec (block := block) facts (typed at' within).role _).mono
      fun _ finds ⟨first, is⟩ =>
      finds (first ▸ same.symm) (by simp [first]) is
  intro _
  refine wp_join (fun _ => inst.has SAFEPOINT = true → ∀ at', Within inst.operands at' →
    ((typeOf input input.operands[at']!).traced = true →
      input.operands[at']!.role ≠ EARLY_OUTPUT ∧ input.operands[at']!.role ≠ RECOVERED) ∧
    (InPlace at' → (typeOf input input.operands[at']!).traced = false ∧
      (inst.has LISTS_LIVE = true → input.operands[at']!.policy = .Arg))) ?_ fun _ safepoint _ => ?_
  · refine wp_ite.2 ⟨fun _ => ?_, fun not => wp_some.2 (absurd · not)⟩
    refine wp_eachChecks _ (fun at' low high => ?_) fun all _ _ within => all _ within.1 within.2
    wp_simp [safepoint_shape.loop1, (operand_type_spec _ _).value, (inPlace at' ⟨low, high⟩).rule]
    refine fun _ late _ _ _ _ => ⟨fun traced => ?_, by grind⟩
    constructor <;> intro is <;> simp [traced, Operand.is, is, EARLY_OUTPUT, RECOVERED] at late
  refine wp_join (fun _ => inst.has CONSTANT = true → inst.has SAFEPOINT = false ∧
    inst.has RETURNS_TWICE = false ∧ inst.operands.end = inst.operands.start + 1 ∧
    input.operands[inst.operands.start]!.role = OUTPUT ∧
      input.operands[inst.operands.start]!.policy = .Reg ∧
    (typeOf input input.operands[inst.operands.start]!).traced = false) ?_ fun _ constant => ?_
  · wp_simp [(operand_type_spec _ _).value]
    refine ⟨?_, fun not is => by simp [not] at is⟩
    intros
    exact ⟨‹_›, ‹_›, by omega, ‹_›, ‹_›, ‹_›⟩
  refine wp_join (fun _ => inst.has PURE = true → inst.has SAFEPOINT = false ∧
    inst.has RETURNS_TWICE = false ∧ inst.has CONSTANT = false ∧
    ∀ at', Within inst.operands at' → PureOperand input input.operands[at']!) ?_ fun _ pure => ?_
  · refine wp_ite.2 ⟨fun _ => ?_, fun not => wp_some.2 (absurd · not)⟩
    refine wp_bind.2 (wp_require.2 fun suits => (pure_operands_spec _ _).mono fun _ all _ => ?_)
    wp_simp at suits
    exact ⟨suits.1.1.1.1, suits.1.1.2, suits.1.2, fun _ within =>
      all _ within (typed _ within).role⟩
  refine wp_join (fun _ => inst.has RETURNS_TWICE = true → inst.has NO_CALL = false ∧
    ∀ at', inst.operands.start ≤ at' → at' < inst.operands.end → ¬InPlace at') ?_ fun _ twice => ?_
  · wp_simp
    refine ⟨fun _ call => wp_forChecks _ (fun at' low high => ?_) fun all _ =>
      ⟨call, all⟩, by simp +contextual⟩
    wp_simp [attribute_shape.loop1, (inPlace at' ⟨low, high⟩).rule]
    grind
  have done : MarkShape input inst :=
    ⟨constant, pure, fun is at' within => (safepoint is at' within).1, fun is => (twice is).1⟩
  have placed (first : number = block.insts.start) at' low high is :
    MayBeInPlace input inst input.operands[at']! :=
    ⟨Bool.eq_false_iff.2 fun again => (twice again).2 at' low high ⟨first, is⟩,
      fun marked => (safepoint marked at' ⟨low, high⟩).2 ⟨first, is⟩⟩
  simp only [done, eq_true placed, wp_rule]

end Proof
