import Proof.Rules.Policies
/-! `copy_chain` finds where each chain of `same` copies starts. -/
namespace Proof
open Kernel Spec.Decode

/-! ## Chains -/

/-- A chain of copies leads back from a value to `origin`. -/
private inductive Leads (f : Spec.Function) (origin : Nat) : Nat → Prop
  | there : Leads f origin origin
  | link {value copied} : f.copied value = some copied → Leads f origin copied →
    Leads f origin value

section
variable {f : Spec.Function} {value middle origin : Nat}

private theorem Leads.trans (first : Leads f middle value) (second : Leads f origin middle) :
    Leads f origin value := by
  induction first with
  | there => exact second
  | link copy _ rest => exact .link copy rest

private theorem Leads.stays (leads : Leads f origin value) (start : f.copied value = none) :
    origin = value := by
  cases leads <;> simp_all

private theorem Leads.onward (first : Leads f middle value) (whole : Leads f origin value)
    (start : f.copied origin = none) : Leads f origin middle := by
  induction first with
  | there => exact whole
  | link copy _ rest => cases whole <;> simp_all

/-- A chain that ends passes no value twice, so a list of all the copies is at least as long. -/
private theorem Leads.source (leads : Leads f origin value) (start : f.copied origin = none)
    (copies : List Nat) (all : ∀ it, f.copied it ≠ none → it ∈ copies) :
    f.source value copies.length = origin := by
  suffices ∃ chain : List Nat, chain.Nodup ∧ chain ⊆ copies ∧
      ∀ it ∈ value :: chain, ∀ links, chain.length ≤ links → f.source it links = origin from
    have ⟨_, differ, among, ends⟩ := this
    ends _ (.head _) _ (differ.length_le_of_subset among)
  induction leads with
  | there =>
    refine ⟨[], .nil, nofun, fun _ member links _ => ?_⟩
    rw [List.mem_singleton.1 member]
    unfold Spec.Function.source
    cases links <;> simp only [start]
  | @link value copied copy _ rest =>
    have ⟨chain, differ, among, ends⟩ := rest
    by_cases seen : value ∈ chain
    · exact ⟨chain, differ, among, fun _ member =>
        ends _ (.tail _ ((List.mem_cons.1 member).elim (· ▸ seen) id))⟩
    refine ⟨value :: chain, List.nodup_cons.2 ⟨seen, differ⟩,
      List.cons_subset.2 ⟨all _ (by simp [copy]), among⟩, fun it member links enough => ?_⟩
    by_cases last : it = value
    · obtain _ | links := links
      · nomatch enough
      · rw [last, Spec.Function.source.eq_def]
        simpa only [copy] using ends _ (.head _) links (Nat.le_of_succ_le_succ enough)
    · exact ends _ (.tail _ (show it ∈ chain by simpa [last] using member))
        _ (Nat.le_of_succ_le enough)

end

/-! ## The copies of a function -/

variable {input : Input} {known : Definitions} {value copied : Nat} {copies sources : Array Nat}

/-- An output makes `value` a `same` copy of `copied`. -/
def Copies (input : Input) (value copied : Nat) : Prop :=
  ∃ number < input.insts.size, ∃ at', Within input.insts[number]!.operands at' ∧
    input.operands[at']!.policy = .Same ∧ input.operands[at']!.subject = value ∧
    (namedInput input input.insts[number]! input.operands[at']!.number).subject = copied

private theorem Copies.typed (copy : Copies input value copied) (shape : Shape input) :
    value < input.values.size ∧ input.values[copied]!.ty = input.values[value]!.ty := by
  obtain ⟨number, inside, at', within, is, rfl, rfl⟩ := copy
  have ⟨_, inst⟩ := shape.of_inst inside
  have suits := inst.policy at' within
  simp only [PolicyShape, is] at suits
  have ⟨output, names, same⟩ := suits
  have notTemp : input.operands[at']!.role ≠ TEMP := by rw [output]; decide
  rw [names.typeOf, typeOf_value notTemp] at same
  exact ⟨((inst.typed at' within).value notTemp).1, same⟩

private theorem output_operand {number : Nat} {it : Spec.Operand}
    (found : ((function input).inst number).output value = some it) :
    ∃ at', Within input.insts[number]!.operands at' ∧
      it = operand input input.insts[number]! input.operands[at']! ∧
      (role input.operands[at']!.role).isOutput = true ∧ input.operands[at']!.subject = value := by
  obtain ⟨_, listed, rfl⟩ := List.mem_map.1 (List.mem_of_find?_eq_some found)
  obtain ⟨at', within, rfl⟩ := mem_items.1 listed
  have is := List.find?_some found
  exact ⟨at', within, rfl, (Bool.and_eq_true_iff.1 is).imp_right of_decide_eq_true⟩

private theorem of_copied (is : (function input).copied value = some copied) :
    (function input).isReassigned value = false ∧ Copies input value copied := by
  unfold Spec.Function.copied at is
  split at is <;> simp at is
  rename_i found
  obtain ⟨number, definer, found⟩ := Option.bind_eq_some_iff.1 found
  obtain ⟨at', within, same, _, subject⟩ := output_operand found
  refine ⟨is.1, number, List.mem_range.1 (List.mem_of_find?_eq_some definer), at', within, ?_⟩
  have policies := congrArg (·.policy) same
  cases kind : input.operands[at']!.policy <;>
    simp only [operand, policy, kind, reduceCtorEq, Spec.Policy.same.injEq] at policies
  exact ⟨rfl, subject, policies.symm.trans is.2⟩

private theorem Copies.once (copy : Copies input value copied) (shape : Shape input)
    (once : (function input).isReassigned value = false) :
    (function input).copied value = some copied := by
  obtain ⟨number, inside, at', within, is, subject, rfl⟩ := copy
  have ⟨_, inst⟩ := shape.of_inst inside
  have suits := inst.policy at' within
  simp only [PolicyShape, is] at suits
  have output : input.operands[at']!.is OUTPUTS = true := by rw [Operand.is, suits.1]; rfl
  have assigns : Assigns input number value := .inl ⟨inside, at', within, output, subject⟩
  have definer : (function input).definer value = some number := by
    refine List.find?_range_eq_some.2 ⟨(shape.output_iff inside).2 assigns,
      List.mem_range.2 inside, fun earlier below => ?_⟩
    rw [Bool.not_eq_true', ← Bool.not_eq_true, shape.output_iff (by omega)]
    exact fun also => nomatch once.symm.trans
      (shape.isReassigned_iff.2 ⟨_, _, Nat.ne_of_lt below, also, assigns⟩)
  have ⟨_, found⟩ := Option.isSome_iff_exists.1 ((shape.output_iff inside).2 assigns)
  obtain ⟨other, also, rfl, again, same⟩ := output_operand found
  rw [← (inst.typed other also).role.roles.outputs] at again
  obtain rfl : other = at' := by
    have one := (inst.outputs_differ other at' also.1 · within.2 again output)
    have two := (inst.outputs_differ at' other within.1 · also.2 output again)
    omega
  simp [Spec.Function.copied, definer, found, operand, policy, is, once]

/-! ## What the kernel finds -/

/-- One of `copies`, from the one at `first` on, assigns `value`. -/
def IsListed (input : Input) (copies : Array Nat) (first value : Nat) : Prop :=
  ∃ k, first ≤ k ∧ k < copies.size ∧ input.operands[copies[k]!]!.subject = value

/-- `sources` has what each of `copies` is a copy of, and each other value itself. -/
structure KnowsCopies (input : Input) (copies sources : Array Nat) : Prop where
  size : sources.size = input.values.size
  plain : ∀ value < input.values.size, sources[value]! = value ∨ IsListed input copies 0 value
  copy : ∀ value < input.values.size, IsListed input copies 0 value →
    Copies input value sources[value]!

theorem KnowsCopies.push {at' : Nat} (knows : KnowsCopies input copies sources)
    (copy : Copies input input.operands[at']!.subject copied) :
    KnowsCopies input (copies.push at') (sources.set! input.operands[at']!.subject copied) := by
  have listed value : IsListed input (copies.push at') 0 value ↔
      IsListed input copies 0 value ∨ value = input.operands[at']!.subject := by
    simp only [IsListed, Nat.zero_le, true_and, Array.size_push, Nat.exists_lt_succ_right, get_push,
      if_true]
    exact or_congr (exists_congr fun _ => and_congr_right fun _ => by rw [if_neg (by omega)])
      eq_comm
  have ⟨size, plain, copies⟩ := knows
  refine ⟨(size_set ..).trans size, fun value inside => ?_, fun value inside => ?_⟩ <;>
    rw [listed, get_set]
  · have := plain value inside; grind
  · have := copies value inside; grind

private theorem IsListed.next {first : Nat} (listed : IsListed input copies first value)
    (other : value ≠ input.operands[copies[first]!]!.subject) :
    IsListed input copies (first + 1) value :=
  have ⟨k, low, high, is⟩ := listed
  ⟨k, Nat.lt_of_le_of_ne low fun same => other (same ▸ is.symm), high, is⟩

/-- `source` is on the chain of `value`, and further along if it can be. -/
private def IsBehind (input : Input) (value source : Nat) : Prop :=
  Leads (function input) source value ∧ (source = value → (function input).copied value = none)

/-- `sources` has the start of each chain, but for the values that are listed from `first` on. -/
private def Shortened (input : Input) (copies : Array Nat) (first : Nat) (sources : Array Nat) :
    Prop :=
  sources.size = input.values.size ∧ ∀ value < input.values.size,
    IsBehind input value sources[value]! ∧
      ((function input).copied sources[value]! = none ∨ IsListed input copies first value)

private theorem shorten_spec {first : Nat}
    (valid : Shortened input known.copies first known.sources) :
    wp (Definitions.copy_chain.loop2 input first known) fun after => ∃ sources,
      after = { known with sources } ∧ Shortened input known.copies (first + 1) sources := by
  wp_simp [Definitions.copy_chain.loop2]
  intro _ _
  generalize isOutput : input.operands[known.copies[first]!]!.subject = output
  refine wp_while (fun state => Leads (function input) state.1 output) .there
    fun (source, _) reached => ?_
  wp_simp [Definitions.copy_chain.loop3, valid.1]
  intro inside
  have behind := (valid.2 source inside).1
  refine ⟨fun _ _ _ _ _ => reached.trans behind.1, fun same => ?_⟩
  have start := behind.2 same
  refine wp_while (fun state => ∃ sources, state.1 = { known with sources } ∧
    Shortened input known.copies first sources ∧ Leads (function input) source state.2 ∧
    (state.2 = output ∨ (function input).copied sources[output]! = none))
    ⟨_, rfl, valid, reached, .inl rfl⟩ ?_
  rintro ⟨_, link⟩ ⟨sources, ⟨⟩, ⟨size, each⟩, leads, done⟩
  wp_simp [Definitions.copy_chain.loop4, size]
  refine ⟨fun further inside _ => ⟨_, rfl, ⟨(size_set ..).trans size, fun value exists' => ?_⟩,
    (each link inside).1.1.onward leads start, .inr ?_⟩, fun last =>
    ⟨_, rfl, size, fun value exists' => ?_⟩⟩
  · rw [get_set]
    split
    · rename_i is; exact is.1 ▸ ⟨⟨leads, (absurd ·.symm further)⟩, .inl start⟩
    · exact each value exists'
  · rw [get_set]; clear each; grind
  · have ⟨kept, rest⟩ := each value exists'
    by_cases is : value = output
    · subst is last
      exact ⟨kept, .inl (done.elim (fun is => by subst is; rwa [kept.1.stays start]) id)⟩
    · exact ⟨kept, rest.imp_right (·.next (isOutput ▸ is))⟩

theorem copy_chain_spec (shape : Shape input) (knows : KnowsCopies input known.copies known.sources)
    (all : ∀ number < input.insts.size, ∀ at', Within input.insts[number]!.operands at' →
      input.operands[at']!.policy = .Same → at' ∈ known.copies)
    (reassigned : ∀ value < input.values.size,
      known.values[value]!.is_reassigned = (function input).isReassigned value) :
    wp (known.copy_chain input) fun after =>
      ∃ sources, after = { known with sources } ∧ KnowsSources input sources := by
  have unlisted value (not : ¬IsListed input known.copies 0 value) :
      (function input).copied value = none := by
    refine Option.eq_none_iff_forall_ne_some.2 fun _ is => not ?_
    have ⟨_, number, inside, at', within, same, subject, _⟩ := of_copied is
    obtain ⟨k, below, rfl⟩ := Array.getElem_of_mem (all number inside at' within same)
    exact ⟨k, Nat.zero_le _, below, by rwa [getElem!_pos known.copies k below]⟩
  wp_simp [Definitions.copy_chain]
  refine wp_forBelow (fun next after => ∃ sources, after = { known with sources } ∧
    sources.size = input.values.size ∧ ∀ value < input.values.size,
      IsBehind input value sources[value]! ∨
        Copies input value sources[value]! ∧ IsListed input known.copies next value)
    ⟨_, rfl, knows.size, fun value inside => ?_⟩ ?_ ?_
  · by_cases listed : IsListed input known.copies 0 value
    · exact .inr ⟨knows.copy value inside listed, listed⟩
    · rw [(knows.plain value inside).resolve_right listed]
      exact .inl ⟨.there, fun _ => unlisted value listed⟩
  · rintro next _ _ ⟨sources, rfl, size, each⟩
    wp_simp [Definitions.copy_chain.loop1, size]
    refine fun _ _ _ _ => ⟨fun again inside => ⟨_, rfl, (size_set ..).trans size, ?_⟩,
      fun once inside differs => ⟨_, rfl, size, ?_⟩⟩ <;> intro value exists' <;>
      by_cases is : value = input.operands[known.copies[next]!]!.subject
    · rw [← is, get_set, if_pos ⟨rfl, size ▸ exists'⟩]
      rw [← is, reassigned _ exists'] at again
      exact .inl ⟨.there, fun _ => Option.eq_none_iff_forall_ne_some.2 fun _ copy =>
        nomatch again.symm.trans (of_copied copy).1⟩
    · rw [get_set, if_neg (is ·.1)]
      exact (each value exists').imp_right (.imp_right (·.next is))
    · rw [← is] at once differs
      exact .inl ((each value exists').elim id fun ⟨copy, _⟩ =>
        ⟨.link (copy.once shape (reassigned _ exists' ▸ once)) .there, (absurd · differs)⟩)
    · exact (each value exists').imp_right (.imp_right (·.next is))
  rintro _ ⟨sources, rfl, size, each⟩
  have over {value} : ¬IsListed input known.copies known.copies.size value :=
    fun ⟨_, _, _, _⟩ => by omega
  refine wp_forBelow (fun next after => ∃ sources, after = { known with sources } ∧
    Shortened input known.copies next sources) ⟨_, rfl, size, fun value inside => ?_⟩ ?_ ?_
  · have behind := (each value inside).resolve_right (over ·.2)
    refine ⟨behind, Classical.or_iff_not_imp_right.2 fun not => ?_⟩
    rw [behind.1.stays (unlisted _ not), unlisted _ not]
  · rintro _ _ _ ⟨_, rfl, valid⟩
    exact shorten_spec valid
  rintro _ ⟨sources, rfl, size, each⟩
  refine ⟨_, rfl, size, fun value inside => ?_⟩
  obtain ⟨⟨leads, -⟩, start⟩ := (each value inside).imp_right (·.resolve_right over)
  refine ⟨?_, start, ?_⟩
  · have := leads.source start (List.range input.values.size) fun _ is =>
      have ⟨_, is⟩ := Option.ne_none_iff_exists'.1 is
      List.mem_range.2 ((of_copied is).2.typed shape).1
    rwa [List.length_range] at this
  · generalize sources[value]! = source at leads
    clear inside start
    induction leads with
    | there => rfl
    | link copy _ rest => exact rest.trans ((of_copied copy).2.typed shape).2

end Proof
