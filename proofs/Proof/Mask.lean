import Proof.Logic
/-! Masks as sets of registers, and the tricks with bits that the kernel plays.

`Mask.has` takes its register modulo 256, so most facts here need no bound on that. -/
namespace Proof
open Kernel

/-! ## Bits -/

/-- `trailing_zeros` finds the lowest bit. -/
theorem trailingZeros_spec {bits a : Nat} (nonzero : a ≠ 0) (fits : a < 2 ^ bits) :
    Rust.trailingZeros bits a < bits ∧ a.testBit (Rust.trailingZeros bits a) = true ∧
      ∀ i < Rust.trailingZeros bits a, a.testBit i = false := by
  induction bits generalizing a with
  | zero => omega
  | succ bits rest =>
    unfold Rust.trailingZeros
    split
    · simp [*]
    · have ⟨below, set, least⟩ := rest (a := a / 2) (by omega) (by omega)
      refine ⟨by omega, by rwa [Nat.testBit_succ], fun i lower => ?_⟩
      cases i with
      | zero => simp; omega
      | succ i => exact Nat.testBit_succ .. ▸ least i (by omega)

/-- `a & (a - 1)` clears the lowest bit. -/
theorem testBit_and_pred {bits a : Nat} (nonzero : a ≠ 0) (fits : a < 2 ^ bits) (i : Nat) :
    (a &&& (a - 1)).testBit i = (a.testBit i && decide (i ≠ Rust.trailingZeros bits a)) := by
  induction bits generalizing a i with
  | zero => omega
  | succ bits rest =>
    rw [Nat.testBit_and, Rust.trailingZeros]
    split <;> cases i
    · simp; omega
    · simp [Nat.testBit_succ, show (a - 1) / 2 = a / 2 by omega]
    · simp [*]
    · simpa [Nat.testBit_succ, show (a - 1) / 2 = a / 2 - 1 by omega] using
        rest (a := a / 2) (by omega) (by omega) _

theorem isPowerOfTwo_iff {a : Nat} : Rust.isPowerOfTwo a = true ↔ a.isPowerOfTwo := by
  rw [Rust.isPowerOfTwo, beq_iff_eq]
  exact ⟨fun same => ⟨_, same⟩, fun ⟨_, same⟩ => by rw [same, Nat.log2_two_pow]⟩

theorem sizes_has {sizes : Sizes} {size : Nat} (has : sizes.has size = true) : size.isPowerOfTwo :=
  isPowerOfTwo_iff.1 (Bool.and_eq_true_iff.1 has).2

/-! ## Words -/

variable {mask other : Mask} {reg : Nat}

theorem word_lt (mask : Mask) (index : Nat) : mask.word index < 2 ^ 64 := UInt64.toNat_lt _

private theorem four (index : Nat) : index % 4 = 0 ∨ index % 4 = 1 ∨ index % 4 = 2 ∨ index % 4 = 3 := by
  omega

private theorem word_of {word : Nat → Nat} (index : Nat) :
    (Mask.mk #v[.ofNat (word 0), .ofNat (word 1), .ofNat (word 2), .ofNat (word 3)]).word index =
      word (index % 4) % 2 ^ 64 := by
  rcases four index with is | is | is | is <;> simp [Mask.word, is]

private theorem word_mod (mask : Mask) (index : Nat) : mask.word (index % 4) = mask.word index := by
  simp [Mask.word]

theorem has_eq_testBit (mask : Mask) (reg : Nat) :
    mask.has reg = (mask.word (reg / 64)).testBit (reg % 64) := by
  simp only [Mask.has, Rust.shr, Nat.mod_mod, Nat.testBit, Nat.and_comm]

theorem testBit_word (mask : Mask) (index bit : Nat) :
    (mask.word index).testBit bit = (decide (bit < 64) && mask.has (index * 64 + bit)) := by
  by_cases inside : bit < 64
  · simp [has_eq_testBit, inside, show (index * 64 + bit) / 64 = index by omega, Nat.mod_eq_of_lt]
  · simpa [inside] using Nat.testBit_lt_two_pow
      (Nat.lt_of_lt_of_le (word_lt mask index) (Nat.pow_le_pow_right (by omega) (by omega)))

private theorem has_of (word : Nat → Nat) (reg : Nat) :
    (Mask.mk #v[.ofNat (word 0), .ofNat (word 1), .ofNat (word 2), .ofNat (word 3)]).has reg =
      (word (reg / 64 % 4)).testBit (reg % 64) := by
  rw [has_eq_testBit, word_of, Nat.testBit_mod_two_pow]
  simp [show reg % 64 < 64 by omega]

/-! ## Sets -/

theorem has_mod (mask : Mask) (reg : Nat) : mask.has (reg % 256) = mask.has reg := by
  rw [has_eq_testBit, has_eq_testBit, show reg % 256 / 64 = reg / 64 % 4 by omega, word_mod,
    show reg % 256 % 64 = reg % 64 by omega]

@[simp] theorem has_empty : EMPTY.has reg = false := (has_of (fun _ => 0) reg).trans (by simp)

@[simp] theorem has_or : (mask.or other).has reg = (mask.has reg || other.has reg) :=
  (has_of (fun i => mask.word i ||| other.word i) reg).trans (by simp [has_eq_testBit, word_mod])

@[simp] theorem has_and : (mask.and other).has reg = (mask.has reg && other.has reg) :=
  (has_of (fun i => mask.word i &&& other.word i) reg).trans (by simp [has_eq_testBit, word_mod])

@[simp] theorem has_minus : (mask.minus other).has reg = (mask.has reg && !other.has reg) := by
  refine (has_of (fun i => mask.word i &&& Rust.not 64 (other.word i)) reg).trans ?_
  rw [Nat.testBit_and, Rust.not, Nat.testBit_two_pow_sub_succ (word_lt ..)]
  simp [has_eq_testBit, word_mod, show reg % 64 < 64 by omega]

theorem has_only {member : Nat} (inside : reg < 256) : (only member).has reg = decide (reg = member) := by
  refine (has_of (bit member) reg).trans ?_
  have small : 2 ^ (member % 64) < 2 ^ 64 := Nat.pow_lt_pow_right (by omega) (by omega)
  simp only [bit, Rust.shl, Nat.mod_mod, Nat.one_shiftLeft, Nat.mod_eq_of_lt small, beq_iff_eq]
  split
  · rw [Nat.testBit_two_pow, decide_eq_decide]; omega
  · simp; omega

theorem is_empty_iff : mask.is_empty = true ↔ ∀ reg, mask.has reg = false := by
  have words : mask.is_empty = true ↔
      ((mask.word 0 = 0 ∧ mask.word 1 = 0) ∧ mask.word 2 = 0) ∧ mask.word 3 = 0 := by
    simp only [Mask.is_empty, beq_iff_eq, Nat.or_eq_zero_iff]; rfl
  rw [words]
  refine ⟨fun zero reg => ?_, fun none => ?_⟩
  · rw [has_eq_testBit, ← word_mod]
    rcases four (reg / 64) with is | is | is | is <;> simp [is, zero]
  · have zero index : mask.word index = 0 := Nat.eq_of_testBit_eq (by simp [testBit_word, none])
    simp [zero]

/-- How the kernel asks whether `mask` is a subset of `other`. -/
theorem minus_is_empty_iff :
    (mask.minus other).is_empty = true ↔ ∀ reg, mask.has reg = true → other.has reg = true := by
  simp [is_empty_iff]

theorem meets_eq_false_iff :
    mask.meets other = false ↔ ∀ reg, mask.has reg = true → other.has reg = false := by
  simp [Mask.meets, is_empty_iff]

theorem meets_iff :
    mask.meets other = true ↔ ∃ reg < 256, mask.has reg = true ∧ other.has reg = true := by
  rw [← Bool.not_eq_false, meets_eq_false_iff]
  simp only [Classical.not_forall, Bool.not_eq_false, exists_prop]
  exact ⟨fun ⟨reg, both⟩ => ⟨reg % 256, by omega, by simpa only [has_mod]⟩,
    fun ⟨reg, _, both⟩ => ⟨reg, both⟩⟩

/-! ## The next member -/

/-- `found` is the first member of `mask` from `start` on, or 256. -/
structure IsNext (mask : Mask) (start found : Nat) : Prop where
  bounded : found ≤ 256
  after : found < 256 → start ≤ found
  member : found < 256 → mask.has found = true
  least : ∀ reg, start ≤ reg → reg < found → mask.has reg = false

theorem next_spec (mask : Mask) (start : Nat) : wp (mask.next start) (IsNext mask start) := by
  have shifted from' i : (Rust.shr 64 (mask.word (from' / 64)) (from' % 64)).testBit i =
      (decide (from' % 64 + i < 64) && mask.has (from' + i)) := by
    rw [Rust.shr, Nat.mod_mod, Nat.testBit_shiftRight, testBit_word]
    congr 2; omega
  wp_simp [Mask.next, REGS]
  refine wp_while (fun next => start ≤ next ∧ ∀ reg, start ≤ reg → reg < next → mask.has reg = false)
    ⟨by omega, by omega⟩ fun next ⟨_, skipped⟩ => ?_
  wp_steps [Mask.next.loop1]
  · omega
  · rename_i zero _ _ reg _ _
    refine if before : reg < next then skipped _ ‹_› before else ?_
    have := shifted next (reg - next)
    simpa [zero, show next % 64 + (reg - next) < 64 by omega, show next + (reg - next) = reg by omega]
      using this
  · exact ⟨by omega, by omega, by omega, fun _ _ _ => skipped _ ‹_› (by omega)⟩
  · rename_i nonzero inside _
    have ⟨_, set, least⟩ := trailingZeros_spec (nonzero inside)
      (Nat.lt_of_le_of_lt (Nat.shiftRight_le ..) (word_lt mask (next / 64)))
    generalize Rust.trailingZeros .. = zeros at *
    simp only [shifted, Bool.and_eq_true, decide_eq_true_eq] at set least
    refine ⟨by omega, by omega, fun _ => set.2, fun reg _ _ => ?_⟩
    refine if before : reg < next then skipped _ ‹_› before else ?_
    simpa [show next % 64 + (reg - next) < 64 by omega, show next + (reg - next) = reg by omega]
      using least (reg - next) (by omega)

/-- What a loop over the members has seen once it goes on from `member` to `found`. -/
theorem IsNext.seen {member found : Nat} (next : IsNext mask (member + 1) found)
    (inside : member < 256) (has : mask.has reg = true) :
    reg < found ↔ reg < member ∨ reg = member := by
  have := next.least reg
  have := next.after
  grind

/-- It has seen nothing at first. -/
theorem IsNext.unseen {found : Nat} (next : IsNext mask 0 found) (has : mask.has reg = true) :
    ¬reg < found :=
  fun below => by simp [next.least reg (by omega) below] at has

end Proof
