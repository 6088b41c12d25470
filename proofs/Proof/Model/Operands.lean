import Proof.Model.Write
/-! What the rules say of the place of an operand, in the terms that reads and writes ask for. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Store)

variable {c : Setting} {number at' size : Nat} {p : Spec.Place} {phase : Phase}

theorem inBounds_of_fits (fits : Spec.SlotFits c.m c.f c.a size p)
    (other : ∀ value, p ≠ .constant value) :
    c.InBounds size p := by
  rcases p with _ | _ | ⟨_ | _ | _, _⟩ | _ | _ <;>
    first | trivial | exact fits.1 | exact absurd rfl (other _)

theorem inBounds_of_allows {ty : Spec.Ty} {mayBeConstant : Bool}
    (allows : Spec.AnyAllows c.m c.f c.a ty mayBeConstant p) : c.InBounds ty.size p := by
  cases p <;> first | trivial | exact inBounds_of_fits allows.2.2.1 nofun | exact allows.2.1

theorem writable_of_allows {ty : Spec.Ty} (allows : Spec.AnyAllows c.m c.f c.a ty false p) :
    c.Writable phase p := by
  cases p <;> first | exact allows | exact .inl allows.2.1 | exact (absurd · allows.1) | cases
    allows.1

/-- The operand `at'` of the instruction `number`. -/
abbrev operandAt (c : Setting) (number at' : Nat) : Spec.Operand :=
  operand c.input c.input.insts[number]! c.input.operands[at']!

theorem operandAt_mem (within : Within c.input.insts[number]!.operands at') :
    c.operandAt number at' ∈ (c.f.inst number).operands :=
  List.mem_map_of_mem (mem_items.2 ⟨at', within, rfl⟩)

/-- The operand `at'` of the instruction `number` may be at `p`. -/
structure Placed (c : Setting) (number at' : Nat) (p : Spec.Place) : Prop where
  bounds : c.InBounds (c.operandAt number at').slotSize p
  writable : (c.operandAt number at').role.isWrite = true → ∀ phase, c.Writable phase p ∨
    p = .nowhere ∨
    c.input.insts[number]!.has CONSTANT = true ∧ p = .constant c.input.operands[at']!.subject
  nowhere : p = .nowhere ↔ c.input.operands[at']!.is_renaming = true ∨
    c.input.operands[at']!.policy = .Unread

theorem constant_output (inside : number < c.input.insts.size)
    (within : Within c.input.insts[number]!.operands at')
    (constant : c.input.insts[number]!.has CONSTANT = true) :
    c.f.IsConstant c.input.operands[at']!.subject := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have ⟨_, _, _, role, _⟩ := shape.constant constant
  rw [show c.input.insts[number]!.operands.start = at' by omega] at role
  have output : c.IsOutput number at' _ := ⟨inside, within, by rw [Operand.is, role]; rfl, rfl⟩
  exact c.facts.is_constant.2 ⟨output.value_lt, (c.facts.knows.noted _ _ output.assigns).constant
    ⟨inside, constant⟩⟩

theorem placed_of_legal {operands : List (Spec.Operand × Spec.Place)}
    (inside : number < c.input.insts.size) (within : Within c.input.insts[number]!.operands at')
    (legal : Spec.OperandsLegal c.m c.f c.a (c.f.inst number) operands)
    (member : (c.operandAt number at', p) ∈ operands) : c.Placed number at' p := by
  have ⟨k, found⟩ := List.getElem?_of_mem member
  have fits := legal.fits_policy k _ _ found
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have suits := shape.policy at' within
  have decoded : (c.operandAt number at').policy =
    policy c.input c.input.insts[number]! c.input.operands[at']! := rfl
  have register {reg} (is : p = .reg reg)
      (allocatable : (c.operandAt number at').role.isWrite = true →
      (c.m.reg reg).isAllocatable = true)
      (placed : ¬(c.input.operands[at']!.is_renaming = true ∨
      c.input.operands[at']!.policy = .Unread)) :
      c.Placed number at' p :=
    is ▸ ⟨trivial, fun writes _ => .inl (.inl (allocatable writes)), ⟨nofun, (absurd · placed)⟩⟩
  have any {may} (allows : Spec.AnyAllows c.m c.f c.a (c.operandAt number at').ty may p)
      (reads : (c.operandAt number at').role.isWrite = true → may = false)
      (size : (c.operandAt number at').slotSize = (c.operandAt number at').ty.size)
      (placed : ¬(c.input.operands[at']!.is_renaming = true ∨
      c.input.operands[at']!.policy = .Unread)) :
      c.Placed number at' p :=
    ⟨size ▸ inBounds_of_allows allows, fun writes _ =>
      .inl (writable_of_allows (reads writes ▸ allows)),
      ⟨fun is => by rw [is] at allows; exact allows.elim, (absurd · placed)⟩⟩
  cases is : c.input.operands[at']!.policy <;> simp only [policy, is] at decoded <;>
    simp only [Spec.FitsPolicy, decoded] at fits <;>
    simp only [Operand.is_renaming, is, Spec.Operand.slotSize, decoded, reduceCtorEq,
      Bool.or_eq_true, beq_iff_eq, or_self, not_false_eq_true, true_implies] at register any
  case Reg =>
    rcases fits with ⟨_, same, fits⟩ | ⟨constant, rfl⟩
    · exact register same fun _ => fits.2.1
    · exact ⟨constant_output inside within constant, fun _ _ => .inr (.inr ⟨constant, rfl⟩),
        by simp [Operand.is_renaming, is]⟩
  case Any =>
    exact any fits (by cases (c.operandAt number at').role <;> first | (intro; rfl) | nofun)
  case Stack => exact any fits.2 fun _ => rfl
  case Fixed | Given | Tied | TiedEither =>
    have ⟨_, same, fits⟩ := fits.2
    exact register same fun _ => fits.2.1
  case Next => exact have ⟨_, same, fits⟩ := fits.1; register same fun _ => fits.2.1
  case TiedAny =>
    exact fits.2.elim (fun ⟨_, same, fits⟩ => register same fun _ => fits.2.1)
      (any ·.2 fun _ => rfl)
  case Subset =>
    have ⟨_, same, _, _, named⟩ := fits
    exact register same fun writes => named.resolve_right fun ⟨_, reads⟩ => by
      revert writes reads; cases (c.operandAt number at').role <;> decide
  case Arg => exact fits ▸ ⟨trivial, fun _ _ => .inl nofun, by simp [Operand.is_renaming, is]⟩
  case Out =>
    simp only [PolicyShape, is] at suits
    exact fits ▸ ⟨⟨number, inside, _, operandAt_mem within, _, decoded, Nat.le_refl _⟩,
      by simp only [operandAt, operand, suits]; nofun, by simp [Operand.is_renaming, is]⟩
  all_goals exact fits ▸ ⟨trivial, fun _ _ => .inr (.inl rfl), by simp [Operand.is_renaming, is]⟩

theorem _root_.Proof.PureOperand.placed {input : Input} {it : Operand}
    (pure : PureOperand input it) :
    it.is_renaming = false ∧ it.policy ≠ .Unread ∧ ∀ ty, it.slot_size ty = ty.size := by
  have := pure.policy
  simp only [List.mem_cons, not_or] at this
  simp [Operand.is_renaming, Operand.slot_size, this]

theorem fetchInputs_covers {operands : List (Spec.Operand × Spec.Place)} {inst : Spec.Inst}
    {store : Store} {values : Spec.Source.Values} (same : operands.map (·.1) = inst.operands)
    (each : ∀ entry ∈ operands, entry.1.role = .input →
      (Spec.fetch c.meaning c.f store entry.2 entry.1.slotSize entry.1.ty).Covers
      (values entry.1.value)) (k : Nat) :
    (Spec.Allocated.fetchInputs c.f c.meaning store operands k).Covers
        (Spec.Source.inputs inst values k) := by
  simp only [Spec.Allocated.fetchInputs, Spec.Source.inputs, ← same, List.getElem?_map]
  cases found : operands[k]? with
  | none => exact covers_refl _
  | some entry =>
    simp only [Option.map_some]
    split
    · exact each entry (List.mem_of_getElem? found) ‹_›
    · exact covers_refl _

theorem operandAt_ty (role : c.input.operands[at']!.role ≠ TEMP) :
    typeOf c.input c.input.operands[at']! = c.input.values[c.input.operands[at']!.subject]!.ty :=
      if_neg role

end Proof.Setting
