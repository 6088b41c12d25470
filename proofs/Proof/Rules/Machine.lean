import Proof.Calls
import Proof.Rules.Facts
/-! `Machine.well_formed` establishes `MachineFacts`. -/
namespace Proof
open Kernel Spec.Decode

variable {m : Machine}

private theorem reg_spec (small : m.regs.size ≤ 256)
    (beyond : ∀ reg < 256, m.all.has reg = true → reg < m.regs.size) (number : Nat) :
    wp (Machine.well_formed.loop2 m number ()) fun _ =>
      m.all.has number = true ∧ RegFacts m number := by
  wp_simp [Machine.well_formed.loop2, Machine.kind_agrees, Machine.units_agree]
  intro _ exists' scratch allocatable zero _
  refine wp_forEach (fun next (state : Mask × Nat) =>
    let row := items m.units ⟨m.regs[number]!.row.start, next⟩
    (∀ unit, unit ∈ row ↔ unit < 256 ∧ state.1.has unit = true) ∧ row.Nodup ∧
      (∀ unit ∈ row, unit < m.regs.size ∧ 0 < m.regs[unit]!.unit_size) ∧
      (row.map (m.regs[·]!.unit_size)).sum = state.2) (by simp [items_nil]) ?_ ?_
  · rintro next ⟨units, size⟩ low _ _ ⟨members, nodup, sized, sum⟩
    wp_simp [Machine.units_agree.loop1, items_snoc low]
    intro inside _ fresh _ _
    refine ⟨fun unit => ?_, by grind, by grind, by simpa using sum⟩
    have := @has_only unit m.units[next]!
    simp only [List.mem_append, members, has_or]
    grind
  · rintro ⟨units, size⟩ _ _ ⟨members, nodup, sized, sum⟩
    wp_simp [meets_eq_false_iff, minus_is_empty_iff]
    rintro rfl _ rfl apart known
    refine ⟨exists', ‹_›, allocatable, scratch, ?_, members, nodup, sized, sum, ?_, ?_⟩
    · simp only [machine, register]; grind
    · intro unit member
      have := (members unit).1 member
      simp only [machine, register]; grind
    · simp only [machine, register]; grind

private theorem scratch_apart_spec (m : Machine) :
    wp m.scratch_apart fun _ => ∀ one < m.regs.size, ∀ other < m.regs.size, ∀ unit,
      m.regs[one]!.allocatable_in ≠ NONE → m.regs[other]!.is_scratch = true →
      m.regs[one]!.units.has unit = true ∨ m.regs[one]!.rest.has unit = true →
      m.regs[other]!.units.has unit = false := by
  wp_simp [Machine.scratch_apart]
  refine wp_forBelow (fun next (state : Mask × Mask) => ∀ reg < next, ∀ unit,
    (m.regs[reg]!.allocatable_in ≠ NONE →
      m.regs[reg]!.units.has unit = true ∨ m.regs[reg]!.rest.has unit = true →
      state.1.has unit = true) ∧
    (m.regs[reg]!.is_scratch = true → m.regs[reg]!.units.has unit = true →
      state.2.has unit = true)) (by omega) ?_ ?_
  · rintro next ⟨reached, scratch⟩ _ sofar
    wp_simp [Machine.scratch_apart.loop1, has_or]
    intro _ reg below unit
    by_cases last : reg = next
    · subst last; grind [has_or]
    · have := sofar reg (by omega) unit
      grind
  · rintro ⟨reached, scratch⟩ all
    wp_simp [meets_eq_false_iff]
    intro apart one first other second unit allocatable isScratch reaches
    have := apart unit ((all one first unit).1 allocatable reaches)
    have := (all other second unit).2 isScratch
    grind

theorem machine_spec (m : Machine) : wp m.well_formed fun _ => MachineFacts m := by
  wp_simp [Machine.well_formed, (next_spec _ _).rule, minus_is_empty_iff, has_or]
  rintro small classes _ _ next rfl exist saved
  have beyond : ∀ reg < 256, m.all.has reg = true → reg < m.regs.size := fun reg _ has => by
    have := next.least reg
    grind
  refine wp_forChecks (fun number => TypeFacts m m.types[number]!) (fun number _ _ => ?_)
    fun types => ?_
  · wp_steps [Machine.well_formed.loop1]
    exact ⟨by simp only [*], ‹_›, ‹_›, ‹_›, ‹_›⟩
  refine wp_forChecks _ (fun number _ _ => reg_spec small beyond number) fun each => ?_
  have facts number inside := (each number (Nat.zero_le _) inside).2
  wp_call scratch_apart_spec m with _ apart
  refine ⟨small, classes, fun reg below =>
    ⟨beyond reg below, fun inside => (each _ (by omega) inside).1⟩,
    fun _ has => exist _ (.inl has), fun _ has => exist _ (.inr has), saved,
    fun _ => types _ (by omega), facts, fun number inside allocatable unit reaches => ?_⟩
  simp only [Spec.Machine.hasUnit, List.any_eq_false, decide_eq_true_eq]
  intro other scratch member
  have ⟨below, scratch⟩ := mem_regs.1 scratch
  have exists' := beyond other below (exist _ (.inr scratch))
  have := apart number inside other exists' unit (of_decide_eq_true allocatable)
    ((facts other exists').is_scratch.trans scratch)
    (reaches.imp (fun own => (((facts number inside).mem_units unit).1 own).2)
      fun rest => (Bool.and_eq_true_iff.1 rest).2)
  simp [(((facts other exists').mem_units unit).1 member).2] at this

end Proof
