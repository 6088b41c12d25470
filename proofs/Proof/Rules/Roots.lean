import Proof.Rules.Places
/-! The rules for what an allocation reports: stack maps, label ranges and the prologue. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {legality : Legality} {number : Nat}

private theorem among_spec (mask allowed : Mask) (site : Item) :
    wp (among mask allowed () site) fun _ => regs mask ⊆ regs allowed := by
  wp_simp [among, (next_spec _ _).rule]
  rintro _ _ next rfl reg member
  have ⟨small, has⟩ := mem_regs.1 member
  exact mem_regs.2 ⟨small, by simpa [has] using next.least reg (by omega) small⟩

theorem prologue_spec (legality : Legality) (input : Input) :
    wp (legality.prologue input) fun _ =>
      (∀ restored ∈ (allocation input).saved, restored ⊆ (machine input.machine).saved) ∧
        ∀ align ∈ (allocation input).frameAlign, align.isPowerOfTwo := by
  wp_simp [Legality.prologue, (among_spec _ _ _).rule, allocation, machine, isPowerOfTwo_iff,
    Option.mem_def, Option.ite_none_right_eq_some, Option.some.injEq]
  exact fun _ _ saved aligned => ⟨fun _ _ same => same ▸ saved,
    fun _ has same => same ▸ aligned.resolve_left (by simp [has])⟩

theorem label_fits_spec (facts : Facts input known) (number : Nat) :
    wp (label_fits input known number) fun _ => LabelShape input input.ranges[number]! ∧
      Spec.AnyAllows (machine input.machine) (function input) (allocation input)
        ((function input).ty input.labels[input.ranges[number]!.label]!) true
          (place input.ranges[number]!.place) := by
  wp_simp [label_fits, (usable_type_spec facts.knows.values _ _).rule]
  generalize input.ranges[number]! = range
  intro _ _ _ _ _ _ _ same _ _ _ typed _
  wp_call any_allows_spec facts typed.2 _ _ _ with _ allows is
  have ⟨block, inside, first⟩ := facts.shape.owned range.insts.start (by omega)
  have ⟨_, also, last⟩ := facts.shape.owned (range.insts.end - 1) (by omega)
  rw [facts.knows.block _ inside _ first, facts.knows.block _ also _ last] at same
  subst same
  exact ⟨⟨typed, block, inside, by omega⟩, allows is⟩

/-- What the rules establish of a root that is a value. -/
private structure RootFits (input : Input) (root : Root) : Prop where
  typed : HasType input root.subject
  traced : ((function input).ty root.subject).isTraced = true
  allowed : Spec.AnyAllows (machine input.machine) (function input) (allocation input)
    ((function input).ty root.subject) false (place root.place)
  base : ∀ of ∈ (function input).base root.subject, Spec.AnyAllows (machine input.machine)
    (function input)
    (allocation input) ((function input).ty of) false (place root.base)

private theorem root_fits_spec (facts : Facts input known) (at' : Nat) :
    wp (legality.root_fits input known number at') fun _ => RootFits input input.roots[at']! := by
  simp only [Legality.root_fits, wp_bind, wp_index]
  generalize input.roots[at']! = root
  refine fun _ => wp.mono (post := fun is => is = true → HasType input root.subject) ?_
    fun hasType typed => ?_
  · wp_simp [facts.knows.values.size]
    exact fun inside _ sized => ((facts.knows.values.describes _ inside).size sized).2
  refine wp.mono (post := fun is => is = true → hasType = true ∧
    input.values[root.subject]!.ty.traced = true)
    (by wp_simp; grind) fun _ traced => wp_require.2 fun is _ => wp_any fun _ => wp_any fun _ _ =>
      ?_
  have ⟨typed, traced⟩ := (traced is).imp_left typed
  wp_simp [(any_allows_spec facts typed.2 _ _ _).rule]
  refine fun _ _ allows is _ => ⟨fun derived _ => ?_, fun plain _ => ⟨typed, traced, allows is, ?_⟩⟩
  · wp_call any_allows_spec facts (facts.shape.base _ typed.1 derived).1.2 _ _ _ with _ also holds
    refine ⟨typed, traced, allows is, fun _ same => ?_⟩
    cases (if_neg derived).symm.trans same
    exact also holds
  · exact fun _ same => nomatch (if_pos plain).symm.trans same

/-- What the rules establish of the roots of the instruction `number`. -/
def RootsShape (input : Input) (number : Nat) : Prop :=
  (if ((function input).inst number).isSafepoint then
    Spec.StackMapLegal (machine input.machine) (function input) (allocation input) number
  else (allocation input).roots number = []) ∧
  ∀ at', Within input.insts[number]!.roots at' → input.roots[at']!.is_temp = false →
    HasType input input.roots[at']!.subject

private theorem stack_map_spec (facts : Facts input known)
    (safepoint : input.insts[number]!.has SAFEPOINT = true) :
    wp (legality.stack_map input known number) fun after => after.writes = legality.writes ∧
      RootsShape input number := by
  wp_simp [Legality.stack_map]
  intro inside
  refine wp_forEach (fun next (after : Legality) => after.writes = legality.writes ∧
    ((items input.operands ⟨input.insts[number]!.operands.start, next⟩).map
      (placed input input.insts[number]!)).filter
      (·.1.role = .temp) = after.temps.toList.map
        (placed input input.insts[number]! input.operands[·]!))
    ⟨by split <;> rfl, by simp [items_nil]⟩ (fun next _ low high _ ⟨writes, sofar⟩ => ?_)
    fun middle _ _ ⟨writes, all⟩ => ?_
  · have temp : input.operands[next]!.role = TEMP ↔
      (placed input input.insts[number]! input.operands[next]!).1.role = .temp :=
      (facts.shape.typed inside ⟨low, high⟩).role.roles.temp
    wp_simp [Legality.stack_map.loop1, items_snoc low, List.map_append, List.filter_append, sofar,
      writes, temp, List.map, List.filter_cons, List.filter_nil, Array.toList_push]
    simp +contextual
  generalize middle.temps = temps at all
  have get k entry :
    entry ∈ (((allocation input).operands (function input) number).filter (·.1.role = .temp))[k]? ↔
      k < temps.size ∧ entry = placed input input.insts[number]! input.operands[temps[k]!]! := by
    rw [operands_eq, all]
    by_cases k < temps.size <;> simp [*, eq_comm]
  let Fits (root : Root) := if root.is_temp then root.subject < temps.size ∧
    (typeOf input input.operands[temps[root.subject]!]!).traced = true ∧
    root.place = input.operands[temps[root.subject]!]!.place else RootFits input root
  refine wp_forAll (fun after : Legality => after.writes = legality.writes ∧ after.temps = temps ∧
    ∀ k < temps.size, after.listed[k]! = true →
      .temp k (place input.operands[temps[k]!]!.place) ∈ (allocation input).roots number)
    (Fits input.roots[·]!) ⟨writes, rfl, fun _ below => by simp [get_replicate below]⟩ ?_ ?_
  · rintro at' after low high ⟨writes, rfl, listed⟩
    wp_simp [Legality.stack_map.loop2, Legality.temp_fits, (operand_type_spec _ _).value,
      (root_fits_spec facts _).rule, writes, get_set]
    refine fun _ => ⟨fun is exists' _ _ _ traced _ there _ _ => ⟨fun k below => ?_, ?_⟩,
      fun not _ _ fits => ⟨listed, by simpa only [Fits, not, wp_rule, if_false]⟩⟩
    · split
      · rename_i same
        exact fun _ => List.mem_map.2
          ⟨_, mem_items.2 ⟨at', ⟨low, high⟩, rfl⟩, by rw [root, if_pos is, same.1, there]⟩
      · exact listed k below
    · simp only [Fits, if_pos is]; exact ⟨exists', traced, there⟩
  rintro after ⟨writes, rfl, listed⟩ fits _
  refine wp_forChecks (fun k => let it := input.operands[after.temps[k]!]!
    (typeOf input it).traced = true → after.listed[k]! = true ∧
      (machine input.machine).clobbersPlace ((function input).inst number).clobbers
        (place it.place) = false ∧
      (input.insts[number]!.has LISTS_LIVE = true → it.place.area = .Reg →
        it.place.index ∈ regs input.masks[input.insts[number]!.live]!)) (fun k _ _ => ?_)
          fun kept => ?_
  · wp_simp [Legality.stack_map.loop3, (operand_type_spec _ _).value,
      (clobbers_spec facts inside _).value, mem_regs]
    refine fun _ _ _ _ =>
      ⟨fun _ _ listed _ spared live _ => ⟨listed, spared, fun lists isReg => ?_⟩,
      fun not is => by simp [not] at is⟩
    simpa only [lists, isReg, wp_rule, false_or] using live
  wp_call among_spec _ _ _ with _ live
  have each {entry} (member : entry ∈ (allocation input).roots number) : ∃ it, Fits it ∧
      root it = entry := by
    obtain ⟨_, member, same⟩ := List.mem_map.1 member
    obtain ⟨at', within, rfl⟩ := mem_items.1 member
    exact ⟨_, fits at' within.1 within.2, same⟩
  refine ⟨writes, (if_pos safepoint).mpr ⟨fun _ _ _ member => ?_, fun _ _ member =>
    ?_, fun k _ temp traced => ?_, fun reg member => ?_⟩, fun at' within not => ?_⟩
  · have ⟨it, fits, same⟩ := each member
    simp only [root, Fits] at same fits
    split at same <;> cases same
    rw [if_neg ‹_›] at fits
    exact ⟨fits.traced, fits.allowed, fits.base⟩
  · have ⟨it, fits, same⟩ := each member
    simp only [root, Fits] at same fits
    split at same <;> cases same
    rw [if_pos ‹_›] at fits
    exact ⟨_, (get _ _).2 ⟨fits.1, rfl⟩, fits.2.1, congrArg place fits.2.2.symm⟩
  · obtain ⟨below, rfl⟩ := (get _ _).1 temp
    have ⟨is, spared, live⟩ := kept k (by omega) below traced
    refine ⟨listed k below is, congrArg (!·) spared, fun reg lists same => ?_⟩
    cases area : input.operands[after.temps[k]!]!.place.area <;>
      simp only [placed, place, area, reduceCtorEq, Spec.Place.reg.injEq] at same
    exact same ▸ live lists area
  · have ⟨small, has⟩ := mem_regs.1 (live member)
    have facts' := facts.machine.reg reg
      ((facts.machine.all reg small).1 (facts.machine.allocatable_exists reg has))
    have ⟨_, _⟩ := And.intro facts'.class_lt facts.machine.classes_lt
    exact decide_eq_true (by rw [facts'.allocatable_in, if_pos has]; omega)
  · have fits := fits at' within.1 within.2
    simp only [Fits, not, wp_rule, if_false] at fits
    exact fits.typed

theorem legality_safepoint_spec (facts : Facts input known) (number : Nat) :
    wp (legality.safepoint input known number) fun after => after.writes = legality.writes ∧
      RootsShape input number := by
  wp_simp [Legality.safepoint]
  refine fun _ _ =>
    ⟨stack_map_spec facts, fun not _ _ => ⟨(if_neg (ne_true_of_eq_false not)).mpr ?_, by omega⟩⟩
  simp only [allocation, items_nil (span := input.insts[number]!.roots) (by omega), List.map_nil]

end Proof
