import Proof.Model.Outputs
/-! The outputs that the source alone computes: copies, parts, inserts and undefined values. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Choice)
open Spec.Allocated (State)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {choice : Choice} {number k value i j : Nat} {why : Why}

/-- Since `Φ` held, only `len` staging ghosts have changed, and now `Ψ` holds. -/
private def Restaged (Φ : Contents Payload → Prop) (first len : Nat) (Ψ : Contents Payload → Prop)
    (γ : Contents Payload) : Prop :=
  ∃ old, Φ old ∧ (∀ j, j < first ∨ first + len ≤ j → γ j = old j) ∧ Ψ γ

private theorem IsCell.view {one two : Spec.Ty} {row other : Row} {held : Option Payload}
    (is : c.IsCell one row i held)
    (plain : one.isTraced = false) (also : two.isTraced = false)
    (same : c.view other j = c.view row i) :
    c.IsCell two other j held := by
  rw [IsCell, also, same]
  exact ⟨is.plain plain, is.bytes⟩

private theorem input_value_spec (fits : c.Fits model) {inst : Inst} {named : Nat} :
    wp (model.input_value c.input inst named)
      (· = c.base.values[(namedInput c.input inst named).subject]!) := by
  wp_simp [Model.input_value, Input.input, fits.values]

private theorem named_type {inst : Inst} {named : Nat} (names : Names c.input inst named) :
    typeOf c.input (namedInput c.input inst named) =
      c.input.values[(namedInput c.input inst named).subject]!.ty := by
  refine if_neg fun temp => ?_
  have := names.is_input
  rw [Operand.is, temp] at this
  contradiction

/-- Stages `count` cells of a value, from its cell `offset` on. -/
private theorem At.stage (at' : c.At t model state Φ) (inside : value < c.input.values.size)
    {first len offset count size : Nat}
    (measures : c.g.Measures size count) (fits : offset + count ≤ c.base.values[value]!.len)
    (small : c.cells.count + first + count < LISTED) :
    wp (model.copy ⟨c.cells.count + first, len⟩ ⟨c.base.values[value]!.first + offset, count⟩ why)
      (c.At t · state (Restaged Φ first count fun γ =>
        ∀ i < count, c.IsCell (c.f.ty value) (t.values value) (offset + i) (γ (first + i)))) := by
  have := value_bounds inside
  have := c.callers_le
  refine (copy_ghosts_does at'.fits ⟨measures, by dsimp only; omega, by dsimp only; omega⟩ small
    (.inl (by dsimp only; omega))).mono fun _ does => at'.restage does fun old γ now same each =>
      ⟨_, now.also, same, fun i within => ?_⟩
  rw [each i within, Nat.add_assoc]
  exact (now.remembers.value _ inside).cell _ (by omega)

private theorem At.renaming (at' : c.At t model state Φ) (output : c.IsOutput number k value)
    {first : Nat}
    (renames : c.input.operands[k]!.is_renaming = true)
    (small : c.cells.count + first + c.base.values[value]!.len < LISTED) :
    wp (model.renaming c.input c.input.insts[number]! c.input.operands[k]! ⟨c.cells.count + first,
      c.base.values[value]!.len⟩ why)
      (c.At t · state (Restaged Φ first c.base.values[value]!.len fun γ =>
      ∀ i < c.base.values[value]!.len,
        c.IsCell (c.f.ty value) (c.resultAt number choice t.values k) i (γ (first + i)))) := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst output.inside
  have suits := shape.policy k output.within
  have measures := (value_ghosts output.value_lt).measures
  have size : (c.operandAt number k).ty.size = c.input.values[value]!.ty.size :=
    congrArg (·.size) output.ty_eq
  have decoded : (c.operandAt number k).policy =
    policy c.input c.input.insts[number]! c.input.operands[k]! := rfl
  have whole {source} (inside : source < c.input.values.size)
    (same : c.input.values[source]!.ty = c.input.values[value]!.ty) :
      wp (model.copy ⟨c.cells.count + first, c.base.values[value]!.len⟩ c.base.values[source]! why)
        (c.At t · state (Restaged Φ first c.base.values[value]!.len fun γ =>
          ∀ i < c.base.values[value]!.len, c.IsCell (c.f.ty value) (t.values source) i
              (γ (first + i)))) := by
    have len := measures.unique (same ▸ (value_ghosts inside).measures)
    rw [len] at small ⊢
    rw [show c.f.ty value = c.f.ty source from congrArg ty same.symm]
    simpa only [Nat.zero_add, Nat.add_zero] using
      at'.stage (offset := 0) (why := why) (len := c.base.values[source]!.len) inside
        (value_ghosts inside).measures (by omega) small
  cases is : c.input.operands[k]!.policy <;>
    (try (simp [Operand.is_renaming, is] at renames; done)) <;>
    simp only [PolicyShape, is, output.type_eq] at suits <;> simp only [policy, is] at decoded <;>
    simp only [resultAt, Spec.Source.result, decoded, size] <;>
    wp_simp [Model.renaming, is, reduceCtorEq, Extent.slice, Extent.at, row]
  case Undefined =>
    refine (undefine_does (staging_ghosts measures small)).mono fun _ does =>
      at'.restage does fun old γ now same each => ⟨_, now.also, same, fun i inside => ?_⟩
    rw [each i inside, IsCell, show (c.f.ty value).isTraced = false from suits.2]
    exact ⟨nofun, ((measures.view_take inside).trans Grain.view_blank).symm⟩
  case Same =>
    have ⟨_, names, same⟩ := suits
    rw [named_type names] at same
    wp_call input_value_spec at'.fits with _ rfl
    refine (whole names.has_type.1 same).mono fun _ at' => at'.learn fun σ now => ?_
    rw [take_eq_self (same ▸ (now.remembers.value _ names.has_type.1).short :
      ∀ i, c.input.values[value]!.ty.size ≤ i → t.values (namedInput c.input _ _).subject i = none)]
    exact now.also
  case Part =>
    have ⟨_, names, plain, also, fits⟩ := suits
    rw [named_type names] at also fits
    wp_call input_value_spec at'.fits with _ rfl
    rw [at'.fits.cells]
    wp_call c.layout.of_size with offset before _ _ _
    rw [Nat.add_sub_cancel_left]
    refine (at'.stage names.has_type.1 measures
      (((before.add measures).le_iff (value_ghosts names.has_type.1).measures).1 fits)
      small).mono fun _ at' => at'.mono fun γ => .imp fun _ => .imp_right <|
        .imp_right fun each i inside => ?_
    exact (each i inside).view also plain ((measures.view_take inside).trans before.view_add.symm)
  case Insert =>
    have ⟨_, names, other, same, plain, also, fits⟩ := suits
    rw [named_type names] at same
    rw [named_type other] at also fits
    wp_call input_value_spec at'.fits with _ rfl
    wp_call whole names.has_type.1 same with middle at'
    rw [at'.fits.cells]
    wp_call c.layout.of_size with offset before _ _
    wp_call input_value_spec at'.fits with _ rfl
    have part := (value_ghosts other.has_type.1).measures
    have room := ((before.add part).le_iff measures).1 fits
    rw [Nat.add_assoc]
    refine (at'.stage (offset := 0) other.has_type.1 part (by omega) (by omega)).mono fun _ at' =>
      at'.mono fun γ ⟨_, ⟨old, holds, outside, copied⟩, around, inserted⟩ =>
        ⟨old, holds, fun j _ => (around j (by omega)).trans (outside j ‹_›), fun i inside => ?_⟩
    by_cases within : offset ≤ i ∧
      i < offset + c.base.values[(namedInput c.input c.input.insts[number]! 1).subject]!.len
    · obtain ⟨i, rfl⟩ := Nat.exists_eq_add_of_le within.1
      rw [← Nat.add_assoc]
      refine (inserted i (by omega)).view also plain ?_
      rw [view, measures.view_take inside, before.view_add, Nat.zero_add]
      exact part.view_congr (by omega) fun k small => by
        rw [if_pos ⟨Nat.le_add_right .., Nat.add_lt_add_left small _⟩, Nat.add_sub_cancel_left]
    · rw [around _ (by omega)]
      refine (copied i inside).view plain plain ((measures.view_take inside).trans <|
        Grain.view_congr rfl
        fun j small => if_neg fun ⟨low, high⟩ =>
          within ⟨?_, ((before.add part).byte_lt small).1 high⟩)
      exact Nat.le_of_not_lt fun below => Nat.not_lt.2 low ((before.byte_lt small).2 below)

theorem At.renamings {Chosen : Nat → Prop} {A : Prop} (inside : number < c.input.insts.size)
    (at' : c.At t model state fun γ => A ∧ c.AreStaged number choice t.values Chosen γ) :
    wp (model.renamings c.input c.input.insts[number]!) (c.At t · state fun γ => A ∧
      c.AreStaged number choice t.values (fun k => Chosen k ∨
        c.input.operands[k]!.is_renaming = true) γ) := by
  wp_simp [Model.renamings]
  refine wp_forEach (fun next (new, staged) => staged = c.stagedAt number next ∧
    c.At t new state fun γ => A ∧
    c.AreStaged number choice t.values (fun k => Chosen k ∨
      c.input.operands[k]!.is_renaming = true ∧ k < next) γ)
    ⟨cellsOf_self.symm, at'.mono fun _ => .imp_right (·.mono (by grind))⟩ ?_
    fun _ _ _ ⟨_, at'⟩ => at'.mono fun _ => .imp_right (·.mono (by grind))
  rintro k ⟨model, _⟩ low high _ ⟨rfl, at'⟩
  have skips (computes : c.input.operands[k]!.is_renaming = false) :=
    at'.mono fun _ => And.imp_right (·.mono
    (More := fun j => Chosen j ∨ c.input.operands[j]!.is_renaming = true ∧ j < k + 1) (by grind))
  wp_simp [Model.renamings.loop1, at'.fits.values, stagedAt_succ low, Rust.join]
  refine ⟨fun is _ => ⟨fun renames => ?_, fun computes _ => ⟨by rw [if_pos is], skips computes⟩⟩,
    fun other => ⟨by simp [other], skips (Bool.eq_false_iff.2 fun renames => ?_)⟩⟩
  · have output : c.IsOutput number k _ := ⟨inside, ⟨low, high⟩, is, rfl⟩
    wp_call at'.staging with ⟨model, _⟩ ⟨at', rfl, small⟩
    wp_call at'.renaming (choice := choice) output renames small with _ at' _
    exact ⟨by rw [if_pos is], at'.mono fun γ ⟨old, ⟨also, staged⟩, same, each⟩ =>
      ⟨also, (staged.add output same ⟨output.short, each⟩).mono (by grind)⟩⟩
  · rw [Operand.is, renaming_role inside ⟨low, high⟩ renames] at other
    contradiction

end Proof.Setting
