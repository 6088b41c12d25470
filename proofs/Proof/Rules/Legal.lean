import Proof.Rules.Groups
import Proof.Rules.Roots
/-! `Legality.legal` establishes `Accepted`, and so `Spec.Legal`. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {cells : Cells}

private theorem mem_edges {block : Nat} {it : Spec.Edge} (shape : Shape input)
    (inside : block < input.blocks.size)
    (member : it ∈ ((function input).block block).edges) : ∃ number < input.edges.size,
      it = edge input number := by
  obtain ⟨number, within, rfl⟩ := List.mem_map.1 member
  have := (shape.spans block inside).edges
  exact ⟨number, by simp only [List.mem_range'_1] at within; omega, rfl⟩

private theorem of_operand {number : Nat} {it : Spec.Operand}
    (member : it ∈ ((function input).inst number).operands) :
    ∃ at', Within input.insts[number]!.operands at' ∧
      it = operand input input.insts[number]! input.operands[at']! := by
  obtain ⟨_, listed, rfl⟩ := List.mem_map.1 member
  obtain ⟨at', within, rfl⟩ := mem_items.1 listed
  exact ⟨at', within, rfl⟩

private theorem given_of {inst : Inst} {it : Operand}
    (is : (operand input inst it).policy matches .given _) :
    it.policy = .Given := by
  cases same : it.policy <;> simp [operand, policy, same] at is ⊢

private theorem Shape.first (shape : Shape input) {block : Nat}
    (inside : block < input.blocks.size) :
    input.blocks[block]!.insts.start < input.insts.size ∧
      InstShape input input.blocks[block]! input.blocks[block]!.insts.start :=
  have spans := (shape.spans block inside).insts
  ⟨by omega, shape.inst block inside _ ⟨Nat.le_refl _, spans.1⟩⟩

theorem Shape.canRecover (shape : Shape input) {number : Nat} (inside : number < input.insts.size) :
    ((function input).inst number).CanRecover := by
  intro _ member role
  have ⟨_, inst⟩ := shape.of_inst inside
  obtain ⟨entry, listed, rfl⟩ := of_operand member
  have ⟨at', within, output, is, same⟩ :=
    inst.recovered entry listed ((inst.typed entry listed).role.roles.recovered.2 role)
  have ties := inst.policy at' within
  simp only [PolicyShape, is] at ties
  refine ⟨_, mem_operands within,
    inputPosition input input.insts[number]! input.operands[at']!.number,
    (inst.typed at' within).role.roles.outputs.symm.trans output,
    by simp only [operand, policy, is], operand input input.insts[number]! _, ?_, same⟩
  simp only [function, Spec.Decode.inst, List.getElem?_map, getElem?_items, if_pos ties.2.1.inside]
  rfl

theorem legal_spec (facts : Facts input known) (share : SlotsShareCells input cells)
    (legality : Legality) :
    wp (legality.legal input known cells) fun after => Accepted input after.2 := by
  have shape := facts.shape
  let Valid (state : Legality × Definitions) := InOrder state.1.writes ∧ Facts input state.2
  wp_simp [Legality.legal]
  wp_call writes_reset_spec _ with _ order
  wp_call prologue_spec _ _ with _ ⟨saves, aligns⟩
  refine wp_forAll Valid (fun number => MovesShape input input.insts[number]!.moves ∧
    RootsShape input number ∧ Located input number)
    ⟨order, facts.machine, shape, { facts.knows with }⟩ ?_ ?_
  · rintro number ⟨legality, known⟩ _ _ ⟨order, facts⟩
    wp_simp [Legality.legal.loop1]
    refine fun _ _ =>
      wp_join (fun after => Valid after ∧ MovesShape input input.insts[number]!.moves)
      (wp_ite.2 ⟨fun _ => legality_moves_spec facts share order _,
        fun _ => wp_some.2 ⟨⟨order, facts⟩, .nil (by omega)⟩⟩) fun _ ⟨⟨order, facts⟩, moves⟩ => ?_
    wp_call legality_instruction_spec facts share order number with _ ⟨order, operands⟩
    wp_call legality_safepoint_spec facts number with _ ⟨same, roots⟩
    exact ⟨⟨same ▸ order, facts⟩, moves, roots, operands⟩
  rintro ⟨legality, known⟩ ⟨order, facts⟩ insts
  replace insts number := insts number (Nat.zero_le _)
  refine wp_forAll (fun after : Legality => InOrder after.writes)
    (StaysInPlace input input.blocks[·]!) order
    (fun block _ _ inside order => ?_) fun legality order stays => ?_
  · have check := in_place_spec facts share order (insts _ (shape.first inside).1).1
    wp_simp [Legality.legal.loop2, check]
    refine fun _ inner _ none => ⟨order, fun at' within is => ?_⟩
    simp [facts.knows.given block inside at' within (is.resolve_right (by simp [inner]))] at none
  refine wp_forAll Valid (fun number => MovesShape input input.edges[number]!.moves ∧
    (groups input input.edges[number]!.moves ≠ [] → input.edges[number]!.can_split = true))
      ⟨order, facts⟩ ?_ ?_
  · rintro number ⟨legality, known⟩ _ _ ⟨order, facts⟩
    wp_simp [Legality.legal.loop3]
    exact fun _ _ => ⟨fun _ splits => (legality_moves_spec facts share order _).mono
      fun _ ⟨valid, moves⟩ => ⟨valid, moves, fun _ => splits⟩,
      fun _ => ⟨⟨order, facts⟩, .nil (by omega), (absurd (groups_nil (by omega)) ·)⟩⟩
  rintro ⟨legality, known⟩ ⟨_, facts⟩ edges
  replace edges number := edges number (Nat.zero_le _)
  refine wp_forChecks _ (fun number _ _ => label_fits_spec facts number) fun labels => ?_
  refine ⟨facts, ⟨fun _ inside => (insts _ inside).2.2.count,
    fun _ inside => (insts _ inside).2.2.operands, fun _ inside => (insts _ inside).1.legal,
    ?_, ?_, ?_, ?_,
    fun _ inside => (insts _ inside).2.1.1, ?_, saves, aligns, fun value inside => ?_⟩,
    fun _ inside => (edges _ inside).1.legal,
    fun _ inside => (insts _ inside).2.1.2, fun _ inside => (labels _ (Nat.zero_le _) inside).1⟩
  · intro block inside _ member group moved
    obtain ⟨number, exists', rfl⟩ := mem_edges shape inside member
    exact ⟨(edges _ exists').2 (List.ne_nil_of_mem moved), (edges _ exists').1.legal _ moved⟩
  · intro block inside _ member _ operand given
    obtain ⟨number, exists', rfl⟩ := mem_edges shape inside member
    obtain ⟨at', within, rfl⟩ := of_operand operand
    exact congrArg (!·) (shape.given number exists' at' within (given_of given))
  · intro block inside _ _ output is group member step moved
    have ⟨first, inst⟩ := shape.first inside
    obtain ⟨number, before, rfl⟩ := (insts _ first).1.members group member step moved
    rw [operands_eq] at output
    obtain ⟨_, listed, rfl⟩ := List.mem_map.1 output
    obtain ⟨at', within, rfl⟩ := mem_items.1 listed
    have ⟨apart, spared⟩ := stays block (Nat.zero_le _) inside at' within
      (is.imp given_of (.imp_right (inst.typed at' within).role.roles.outputs.trans)) number before
    exact ⟨by rwa [← operand_slotSize] at apart, congrArg (!·) spared⟩
  · intro block inside _ _ member is
    obtain ⟨at', within, rfl⟩ := of_operand member
    have ⟨once, listed⟩ := (shape.first inside).2.in_place rfl at' within is
    exact ⟨congrArg (!·) once, fun safepoint => ⟨congrArg (!·) (listed safepoint).1,
      fun lists => by simp only [operand, policy, (listed safepoint).2 lists]⟩⟩
  · refine List.forall_mem_map.2 fun _ member => ?_
    obtain ⟨number, inside, rfl⟩ := Array.getElem_of_mem (Array.mem_toList_iff.1 member)
    exact getElem!_pos input.ranges number inside ▸ (labels number (Nat.zero_le _) inside).2
  · have ⟨source, ends, _⟩ := facts.knows.sources.2 value inside
    exact source ▸ ends

end Proof
