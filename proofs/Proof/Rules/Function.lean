import Proof.Rules.Instruction
/-! `Definitions.well_formed` establishes `Facts`. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {known : Definitions}

private theorem reset_spec (facts : MachineFacts input.machine) (known : Definitions) :
    wp (known.reset input) fun after => Truthful input after ∧ MarksNoted input 0 after := by
  wp_simp [Definitions.reset]
  refine wp_forBelow (fun next (after : Definitions) => after.values.size = next ∧
    after.sources.size = next ∧
    ∀ value < next, after.sources[value]! = value ∧
      ∃ size, after.values[value]! = ⟨NONE, size, false, false, false⟩ ∧
      (size ≠ 0 → size = input.values[value]!.ty.size ∧ HasType input value))
    ⟨rfl, rfl, by omega⟩ ?_ ?_
  · rintro next after inside ⟨values, sources, sofar⟩
    wp_simp [Definitions.reset.loop1, (is_usable_spec facts _).rule, values, sources,
      Nat.forall_lt_succ_right, get_push, if_true]
    refine fun _ _ _ usable => ⟨fun is _ => ?_, fun _ => ?_⟩
    all_goals refine ⟨fun value
      below => by simpa only [Nat.ne_of_lt below, if_false] using sofar value below, _, rfl, ?_⟩
    · have ⟨⟨_, _, _, _, _⟩, _⟩ := usable is
      exact fun _ => ⟨by omega, inside, usable is⟩
    · exact (absurd rfl ·)
  · rintro after ⟨values, sources, all⟩
    refine ⟨⟨⟨⟨values, fun value inside => ?_⟩, fun value inside => ?_⟩,
      ⟨sources, fun value inside => .inl (all value inside).1, by simp [IsListed]⟩,
      (absurd rfl ·), (absurd rfl ·), rfl, nofun⟩, by constructor <;> simp [marked]⟩
    all_goals
      have ⟨_, size, is, sized⟩ := all value inside
      simp only [is, and_true, implies_true]
    exact ⟨sized, (absurd rfl ·), nofun, nofun, nofun⟩

/-! ## Blocks -/

/-- `insts` has the block of each instruction, and each has just one. -/
private structure Layout (input : Input) (insts : Array Summary) : Prop where
  size : insts.size = input.insts.size
  block : ∀ block < input.blocks.size, ∀ number, Within input.blocks[block]!.insts number →
    insts[number]!.block = block
  owned : ∀ number < input.insts.size, insts[number]!.block < input.blocks.size ∧
    Within input.blocks[insts[number]!.block]!.insts number

private theorem claim_spec {block : Nat} (small : block < NONE) {span : Span} (site : Item) :
    wp (Rust.forRange span.start span.end (Definitions.block_layout.loop2 block site) known)
      fun after =>
      ∃ insts, after = { known with insts } ∧ insts.size = known.insts.size ∧
        insts.countP (·.block != NONE) = known.insts.countP
          (·.block != NONE) + (span.end - span.start) ∧
        ∀ number : Nat, if Within span number then known.insts[number]!.block = NONE ∧
          insts[number]!.block = block
          else insts[number]! = known.insts[number]! := by
  refine wp_forRange (fun next after => ∃ insts, after = { known with insts } ∧
    insts.size = known.insts.size ∧
    insts.countP (·.block != NONE) = known.insts.countP (·.block != NONE) + (next - span.start) ∧
    ∀ number : Nat, if span.start ≤ number ∧ number < next then
      known.insts[number]!.block = NONE ∧ insts[number]!.block = block else insts[number]! =
        known.insts[number]!)
    ⟨_, rfl, rfl, by omega, fun _ => by rw [if_neg (by omega)]⟩ ?_ ?_
  · rintro next _ low _ ⟨insts, rfl, size, count, sofar⟩
    wp_simp [Definitions.block_layout.loop2]
    refine fun inside free _ => ⟨_, rfl, (size_set ..).trans size, ?_, fun number => ?_⟩
    · rw [getElem!_pos insts next inside] at free
      simp [Array.setIfInBounds, inside, Array.countP_set, free, Nat.ne_of_lt small]
      omega
    · have := sofar number
      rw [get_set]
      clear count sofar
      grind
  · rintro _ ⟨insts, same, size, count, all⟩
    refine ⟨insts, same, size, by omega, fun number => ?_⟩
    simpa only [show span.start ≤ number ∧ number < max span.start span.end ↔
      Within span number by omega]
      using all number

private theorem block_layout_spec (small : input.blocks.size < NONE) (known : Definitions) :
    wp (known.block_layout input) fun after => ∃ insts, after = { known with insts } ∧
      Layout input insts ∧ ∀ block < input.blocks.size, BlockSpans input input.blocks[block]! := by
  wp_simp [Definitions.block_layout]
  refine wp_forBelow (fun next (state : Definitions × Nat) =>
    ∃ insts, state.1 = { known with insts } ∧
    insts.size = input.insts.size ∧ insts.countP (·.block != NONE) = state.2 ∧
    (∀ block < next, BlockSpans input input.blocks[block]!) ∧
    (∀ block < next, ∀ number, Within input.blocks[block]!.insts number →
      insts[number]!.block = block) ∧
    ∀ number < input.insts.size, insts[number]!.block ≠ NONE → insts[number]!.block < next ∧
      Within input.blocks[insts[number]!.block]!.insts number)
    ⟨_, rfl, by simp, by simp [blank], by omega, by omega, fun _ inside => by simp [inside, blank]⟩
      ?_ ?_
  · rintro next ⟨_, _⟩ inside ⟨insts, ⟨⟩, size, ⟨⟩, spans, blocks, owned⟩
    wp_simp [Definitions.block_layout.loop1]
    intros
    wp_call claim_spec (by omega) _ with _ ⟨claimed, rfl, same, count, are⟩ _ _
    refine ⟨_, rfl, same.trans size, count, Nat.forall_lt_succ_right.2 ⟨spans, ⟨‹_›, ‹_›⟩, ‹_›, ‹_›,
      ‹_›⟩, fun block _ number => ?_, fun number => ?_⟩
    all_goals have := are number; clear count are spans
    · have := blocks block; clear owned; grind
    · have := owned number; clear blocks owned; grind
  · rintro ⟨_, _⟩ ⟨insts, ⟨⟩, size, ⟨⟩, spans, blocks, owned⟩ _ count
    refine ⟨_, rfl, ⟨size, blocks, fun number inside => owned number inside ?_⟩, spans⟩
    have := Array.countP_eq_size.1 (count.trans size.symm) insts[number] (by simp)
    simpa [size, inside] using this

/-! ## Phis and edges -/

private theorem phis_spec (small : input.insts.size + input.blocks.size < NONE)
    (valid : Defining input known.values) (block : Nat) :
    wp (known.phis input block) fun after => ∃ values, after = { known with values } ∧
      Defining input values ∧
      (∀ definer value : Nat, Noted input definer known.values[value]! →
        Noted input definer values[value]!) ∧
      PhiShape input input.blocks[block]! ∧ ∀ phi, Within input.blocks[block]!.phis phi →
        Noted input (input.insts.size + block) values[input.phis[phi]!]! := by
  wp_simp [Definitions.phis]
  intro inside
  refine wp_forRange (fun next after => ∃ values, after = { known with values } ∧
    Defining input values ∧
    (∀ definer value : Nat, Noted input definer known.values[value]! →
      Noted input definer values[value]!) ∧
    ∀ phi, input.blocks[block]!.phis.start ≤ phi → phi < next →
      (input.blocks[block]!.is_entry = false ∧ HasType input input.phis[phi]!) ∧
      Noted input (input.insts.size + block) values[input.phis[phi]!]! ∧
      values[input.phis[phi]!]!.definer = input.insts.size + block ∧
      ∀ one, input.blocks[block]!.phis.start ≤ one → one < phi →
        input.phis[one]! ≠ input.phis[phi]!)
    ⟨_, rfl, valid, fun _ _ => id, by omega⟩ ?_ ?_
  · rintro next _ low high ⟨values, rfl, valid, keeps, sofar⟩
    wp_simp [Definitions.phis.loop1, Definitions.usable_type, valid.size]
    intro inner _ exists' _ sized _ _
    wp_call defined_once_here_spec valid (.inr ⟨block, inside, rfl, next, ⟨low, high⟩, rfl⟩)
      (by omega) sized
      ⟨nofun, fun constant => absurd constant.1 (by omega)⟩ with _ ⟨values, rfl, defines⟩
    refine ⟨_, rfl, defines.valid, fun _ _ noted => defines.keeps _ _ (keeps _ _ noted),
      fun phi low _ => ?_⟩
    rw [defines.definers]
    by_cases last : phi = next
    · subst last
      exact ⟨⟨inner, ((valid.describes _ exists').size sized).2⟩, defines.noted, if_pos rfl,
        fun one low below same => defines.fresh (same ▸ (sofar one low below).2.2.1)⟩
    · have ⟨typed, noted, definer, differ⟩ := sofar phi low (by omega)
      exact ⟨typed, defines.keeps _ _ noted, by simp only [definer, ite_self], differ⟩
  · rintro _ ⟨values, same, valid, keeps, all⟩
    exact ⟨values, same, valid, keeps, ⟨fun phi _ => (all phi (by omega) (by omega)).1,
      fun one other low below _ => (all other (by omega) (by omega)).2.2.2 one low below⟩,
      fun phi low _ => (all phi low (by omega)).2.1⟩

private theorem edge_spec (knows : KnowsValues input known.values)
    (phis : ∀ block < input.blocks.size, PhiShape input input.blocks[block]!) (number : Nat) :
    wp (known.edge input number) fun _ => EdgeShape input input.edges[number]! := by
  wp_simp [Definitions.edge]
  generalize input.edges[number]! = edge
  intro _ inside _ inner _ _ _ _ _
  refine wp_forChecks (fun k => HasType input input.passed[edge.passed.start + k]! ∧
    input.values[input.passed[edge.passed.start + k]!]!.ty =
      input.values[input.phis[input.blocks[edge.target]!.phis.start + k]!]!.ty) (fun k _ _ => ?_)
    fun all => ⟨⟨inside, inner⟩, by omega, fun k _ => all k (by omega) (by omega)⟩
  wp_simp [Definitions.edge.loop1, (usable_type_spec knows _ _).rule]
  intro _ _ _ _ typed _ _ _ _ same _
  exact ⟨typed, typed.2.ext ((phis _ inside).typed _ (by omega)).2.2 same⟩

/-! ## The whole -/

/-- The first `count` instructions are checked and noted. -/
private structure Checked (input : Input) (before : Definitions) (count : Nat)
    (known : Definitions) : Prop where
  truthful : Truthful input known
  retains : Retains input before known
  marks : MarksNoted input count known
  size : known.insts.size = input.insts.size
  blocks : ∀ number : Nat, known.insts[number]!.block = before.insts[number]!.block
  each : ∀ number < count, InstShape input input.blocks[before.insts[number]!.block]! number ∧
    Summarises input input.insts[number]!.operands known.insts[number]! ∧
    ∀ at', Within input.insts[number]!.operands at' →
      OperandNoted input known before.insts[number]!.block number at'

private theorem Checked.next {before after : Definitions} {count : Nat}
    (checked : Checked input before count known)
    (inside : count < input.insts.size) (noted : InstNoted input count known after) :
    Checked input before (count + 1) after := by
  have ⟨summary, insts, block, summarises⟩ := noted.insts
  refine ⟨noted.truthful, checked.retains.trans noted.retains,
    noted.marks, by rw [insts, size_set, checked.size],
    fun number => ?_, Nat.forall_lt_succ_right.2 ⟨fun number below => ?_, ?_⟩⟩ <;>
      rw [insts, get_set]
  · have := checked.blocks number; grind
  · have ⟨shape, summary, operands⟩ := checked.each number below
    exact ⟨shape, by rwa [if_neg (by omega)], fun _ within =>
      (operands _ within).mono noted.retains⟩
  · rw [if_pos ⟨rfl, checked.size ▸ inside⟩, ← checked.blocks]
    exact ⟨noted.shape, summarises, noted.operands⟩

private theorem destroyed_all_spec (facts : MachineFacts input.machine)
    (empty : known.destroyed = #[]) :
    wp (Rust.forRange 0 input.masks.size (Definitions.well_formed.loop5 input) known) fun after =>
      ∃ destroyed, after = { known with destroyed } ∧ ∀ mask < input.masks.size, ∀ unit < 256,
        destroyed[mask]!.has unit =
          (machine input.machine).clobbersUnit (regs (input.masks[mask]!.and input.machine.all))
            unit := by
  refine wp_forBelow (fun next after => ∃ destroyed, after = { known with destroyed } ∧
    destroyed.size = next ∧ ∀ mask < next, ∀ unit < 256, destroyed[mask]!.has unit =
      (machine input.machine).clobbersUnit (regs (input.masks[mask]!.and input.machine.all)) unit)
    ⟨_, rfl, by rw [empty]; rfl, by omega⟩ ?_ fun _ ⟨_, same, _, all⟩ => ⟨_, same, all⟩
  rintro _ _ _ ⟨destroyed, rfl, rfl, sofar⟩
  wp_simp [Definitions.well_formed.loop5, (destroyed_spec facts _).rule]
  refine fun _ _ _ are => ⟨_, rfl, Array.size_push _, fun mask _ => ?_⟩
  rw [get_push]
  split
  · rwa [‹mask = _›]
  · exact sofar mask (by omega)

theorem definitions_spec (facts : MachineFacts input.machine) (known : Definitions) :
    wp (known.well_formed input) (Facts input) := by
  wp_simp [Definitions.well_formed, is_empty_iff]
  intro _ small masks empty
  wp_call reset_spec facts known with known ⟨truthful, marks⟩
  wp_call block_layout_spec (by omega) _ with _ ⟨insts, rfl, layout, spans⟩
  refine wp_forChecks (fun value => input.values[value]!.base ≠ NONE →
    HasType input input.values[value]!.base ∧
    input.values[input.values[value]!.base]!.ty.traced = true) (fun value _ _ => ?_) fun bases => ?_
  · wp_simp [Definitions.well_formed.loop1, Definitions.base_shape,
      (usable_type_spec (known := { known with insts }) truthful.values.toKnowsValues _ _).rule]
    grind
  refine wp_forBelow (fun next after => ∃ values, after = { known with insts, values } ∧
    Defining input values ∧
    ∀ block < next, PhiShape input input.blocks[block]! ∧
      ∀ phi, Within input.blocks[block]!.phis phi →
      Noted input (input.insts.size + block) values[input.phis[phi]!]!) ⟨_, rfl, truthful.values, by
        omega⟩ ?_ ?_
  · rintro block _ _ ⟨_, rfl, valid, sofar⟩
    wp_call phis_spec small valid block with _ ⟨_, rfl, valid, keeps, new⟩
    exact ⟨_, rfl, valid, Nat.forall_lt_succ_right.2 ⟨fun _ below =>
      ⟨(sofar _ below).1, fun _ within => keeps _ _ ((sofar _ below).2 _ within)⟩, new⟩⟩
  rintro _ ⟨values, rfl, valid, phis⟩
  refine wp_forChecks _ (fun number _ _ => edge_spec valid.toKnowsValues (fun _ inside =>
    (phis _ inside).1) number)
    fun edges => ?_
  refine wp_forBelow (Checked input { known with insts, values })
    ⟨{ truthful with values := valid }, ⟨fun _ _ => id, fun _ => id, fun _ => id⟩, { marks with },
      layout.size, fun _ => rfl, by omega⟩
    (fun _ _ inside checked =>
      (definitions_instruction_spec facts (by omega) masks empty checked.truthful
      checked.marks).mono fun _ => checked.next inside) fun last checked => ?_
  refine wp_forChecks (fun number => last.starts_with_given[input.edges[number]!.target]! = true →
    input.edges[number]!.can_split = false) (fun _ _ _ => ?_) fun unsplit => ?_
  · wp_simp [Definitions.given_edges.loop1]
    exact fun _ _ either is => by simpa [is] using either
  have each (block : Nat) inside number (within : Within input.blocks[block]!.insts number) :=
    layout.block block inside number within ▸ checked.each number
      (by have := (spans block inside).insts; omega)
  have given block inside at' within :=
    ((each block inside _ ⟨Nat.le_refl _, (spans block inside).insts.1⟩).2.2 at' within).2.1
  have shape : Shape input := ⟨small, empty, spans, fun _ inside => ⟨_, layout.owned _ inside⟩,
    fun _ inside _ within => (each _ inside _ within).1, fun _ inside => (phis _ inside).1,
    fun _ => edges _ (Nat.zero_le _), fun number inside at' within is =>
      unsplit number (by omega) inside (given _ (edges number (by omega) inside).target.1 at' within
        is),
    fun _ => bases _ (Nat.zero_le _)⟩
  have noted : ∀ definer value, Assigns input definer value →
      Noted input definer last.values[value]! := by
    rintro _ _ (⟨inside, at', within, output, rfl⟩ | ⟨block, inside, rfl, phi, within, rfl⟩)
    · exact ((checked.each _ inside).2.2 at' within).1 output
    · exact checked.retains.noted _ _ ((phis block inside).2 phi within)
  wp_call copy_chain_spec shape checked.truthful.sources
    (fun _ inside _ within => ((checked.each _ inside).2.2 _ within).2.2)
    (fun _ inside => shape.is_reassigned (checked.truthful.values.describes _ inside) (noted · _))
    with _ ⟨sources, rfl, copies⟩
  wp_call destroyed_all_spec facts checked.truthful.destroyed with _ ⟨destroyed, rfl, lost⟩
  refine ⟨facts, shape, { checked.marks, checked.truthful with
    values := checked.truthful.values.toKnowsValues, sources := copies, given, noted
    destroyed := ?_
    block := fun _ inside _ within => (checked.blocks _).trans (layout.block _ inside _ within)
    summary := fun _ inside => (checked.each _ inside).2.1 }⟩
  · intro number inside unit small
    have ⟨exists', known⟩ := (checked.each number inside).1.clobbers
    refine (lost _ exists' unit small).trans (congrArg (Spec.Machine.clobbersUnit _ · unit) ?_)
    exact List.filter_congr fun reg _ => by simpa using known reg

end Proof
