import Proof.Rules.Policies
/-! Which places a value may have: registers of its class, slots that fit, and constants. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {known : Definitions} {type : Kernel.«Type»} {at' : Place}

theorem is_multiple_spec (offset align : Nat) :
    wp (is_multiple offset align) fun is => is = true → align ∣ offset := by
  wp_simp [is_multiple, isPowerOfTwo_iff]
  rintro ⟨_, rfl⟩ _ zero
  exact Nat.dvd_of_mod_eq_zero (Nat.and_two_pow_sub_one_eq_mod .. ▸ zero)

private theorem reaches_mono {f : Spec.Function} {kind : Nat → Spec.Policy} {stop less : Nat}
    (reaches : f.Reaches kind stop) (below : less ≤ stop) : f.Reaches kind less :=
  have ⟨number, inside, it, member, offset, is, far⟩ := reaches
  ⟨number, inside, it, member, offset, is, Nat.le_trans below far⟩

theorem slot_fits_spec (knows : Knows input known) (at' : Place) {size : Nat} (positive : 0 < size)
    (site : Item) : wp (slot_fits input known at' size site) fun _ =>
      Spec.SlotFits (machine input.machine) (function input) (allocation input) size
        (place at') := by
  have least most : alignment size most = min size most := by
    simp only [alignment, decide_eq_true_eq]; split <;> omega
  cases is : at'.area <;> wp_simp [slot_fits, is, place, Spec.SlotFits, (is_multiple_spec _ _).rule,
    least]
  all_goals refine fun _ inside _ _ aligned is => ⟨?_, aligned is⟩
  · exact inside
  · exact reaches_mono (knows.incoming (by omega)) inside
  · exact reaches_mono (knows.outgoing (by omega)) inside

theorem MachineFacts.is_register_for {m : Machine} (facts : MachineFacts m) {reg : Nat}
    (typed : TypeFacts m type) (inside : reg < m.regs.size)
      (is : m.regs[reg]!.allocatable_in = type.class) :
    (machine m).IsRegisterFor (ty type) reg := by
  have := facts.classes_lt
  have := typed.class_lt
  have := (facts.reg reg inside).allocatable_in
  refine ⟨inside, decide_eq_true (by omega), ?_⟩
  show m.regs[reg]!.class = type.class
  split at this <;> omega

theorem is_register_for_spec (facts : MachineFacts input.machine) (usable : Usable input type)
    (at' : Place) :
    wp (is_register_for input at' type) fun is => is = true →
      ∃ reg, place at' = .reg reg ∧ (machine input.machine).IsRegisterFor (ty type) reg := by
  wp_simp [is_register_for]
  exact fun isReg inside _ is =>
    ⟨_, place_reg isReg, facts.is_register_for usable.toTypeFacts inside is⟩

theorem is_slot_for_spec (knows : Knows input known) (usable : Usable input type) (at' : Place)
    (site : Item) :
    wp (is_slot_for input known at' type site) fun is => is = true → ∃ area offset,
      place at' = .slot area offset ∧ Spec.AnyAllows (machine input.machine) (function input)
        (allocation input) (ty type) false (.slot area offset) := by
  wp_simp [is_slot_for, (slot_fits_spec knows _ usable.size_pos _).rule, Rust.join,
    (is_multiple_spec _ _).rule]
  intro either _ movable _ _ fits
  rcases (by grind : at'.area = .Slot ∨ at'.area = .Arg) with is | is <;>
    simp only [place, is, reduceCtorEq, wp_rule] at fits ⊢
  · refine ⟨fun _ _ _ aligned is room => ⟨_, _, rfl, nofun, movable, fits, fun _ _ =>
      ⟨aligned is, ?_⟩⟩,
      fun not => ⟨_, _, rfl, nofun, movable, fits, fun is =>
        absurd is (by simpa [machine] using not)⟩⟩
    simp only [allocation, ty]
    grind
  · exact ⟨_, _, rfl, nofun, movable, fits, nofun⟩

theorem names_constant_spec (facts : Facts input known) (at' : Place) (site : Item) :
    wp (names_constant known at' site) fun _ => (function input).IsConstant at'.index := by
  wp_simp [names_constant, facts.knows.values.size]
  exact fun inside _ is => facts.is_constant.2 ⟨inside, is⟩

theorem any_allows_spec (facts : Facts input known) (usable : Usable input type) (at' : Place)
    (mayBeConstant : Bool) (site : Item) :
    wp (any_allows input known at' type mayBeConstant site) fun allows => allows = true →
      Spec.AnyAllows (machine input.machine) (function input) (allocation input)
        (ty type) mayBeConstant
        (place at') := by
  wp_simp [any_allows, (names_constant_spec facts _ _).rule,
    (is_register_for_spec facts.machine usable _).rule,
    (is_slot_for_spec facts.knows usable _ _).rule, facts.knows.values.size]
  refine ⟨fun is may _ _ constant inside fits => ?_, fun _ _ _ register =>
    ⟨fun is => ?_, fun _ _ _ slot is => ?_⟩⟩
  · have := usable.size_pos
    rw [((facts.knows.values.describes _ inside).size (by omega)).1] at fits
    simp only [place, is]
    exact ⟨may, constant, fits⟩
  · have ⟨_, same, allowed⟩ := register is
    exact same ▸ allowed
  · have ⟨_, _, same, allowed⟩ := slot is
    exact same ▸ allowed

end Proof
