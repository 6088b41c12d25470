import Proof.Model.Operands
/-! A remake reads the ghosts of its instruction's inputs, and so computes the bytes of its
value. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (remade)
open Spec.Allocated (State)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {value : Nat}

theorem is_remade_spec (fits : c.Fits model) :
    wp (model.is_remade value) (· = true ↔ IsRemade c.base value) := by
  wp_simp [Model.is_remade, fits.pure_inputs, IsRemade]
  exact ⟨fun inside _ => (and_iff_right inside).symm, fun _ => by simp; omega⟩

private theorem remade_operands (operands : List Spec.Operand) (target : Spec.Place)
    (inputs : List Spec.Place) :
    (remade operands target inputs).map (·.1) = operands := by
  induction operands generalizing inputs with
  | nil => rfl
  | cons _ _ rest => unfold remade; split <;> simp [rest]

private theorem remade_output {operands : List Spec.Operand} {output : Spec.Operand}
    (target : Spec.Place)
    (inputs : List Spec.Place) (member : output ∈ operands) (is : output.role.isOutput = true) :
    (output, target) ∈ remade operands target inputs := by
  induction member generalizing inputs with
  | head => simp [remade, is]
  | tail _ _ rest => unfold remade; split <;> exact .tail _ (rest _)

/-- Each of `operands` that is an input finds what the ghosts of `value` have for it. -/
private def FindsInputs (c : Setting) (store : Spec.Store) (value : Nat)
    (operands : List (Spec.Operand × Spec.Place)) (σ : Contents Payload) : Prop :=
  ∀ old, c.HoldsInputs σ value old → ∀ entry ∈ operands, entry.1.role = .input →
    entry.1.slotSize = entry.1.ty.size ∧ c.Finds store entry.2 entry.1.ty.size entry.1.ty
      (old entry.1.value)

private theorem inputs_does (fits : c.Fits model) (isRemade : IsRemade c.base value) {step : Move}
    {remake : Remake}
    {operands : List (Spec.Operand × Spec.Place)} {number : Nat}
    (definer : c.known.values[value]!.definer = number) (inside : number < c.input.insts.size)
    (all : operands = remade (c.f.inst number).operands (place step.to)
    ((items c.input.remake_inputs remake.inputs).map place))
    (legal : Spec.OperandsLegal c.m c.f c.a (c.f.inst number) operands) {holdsScratch outgoing} :
    wp (Rust.forEach c.input.operands c.input.insts[number]!.operands.start
      c.input.insts[number]!.operands.end
      (Model.remake.loop1 c.input c.known step remake c.input.insts[number]!)
      (model, c.base.pure_inputs[value]!, remake.inputs.start)) fun result =>
      c.Does model result.1 (c.Now t holdsScratch outgoing state Φ) fun σ =>
        c.Now t holdsScratch outgoing state Φ σ ∧ FindsInputs c state.store value operands σ := by
  subst definer
  refine wp_forEach (fun at' (new, ghost, next) =>
    ghost = inputGhost c.input c.known c.base value at' ∧ ∃ done,
    operands = done ++ remade
      ((items c.input.operands ⟨at', (definerOperands c.input c.known value).end⟩).map
      (operand c.input c.input.insts[c.known.values[value]!.definer]!)) (place step.to)
      ((items c.input.remake_inputs ⟨next, remake.inputs.end⟩).map place) ∧
    c.Does model new (c.Now t holdsScratch outgoing state Φ) fun σ =>
      c.Now t holdsScratch outgoing state Φ σ ∧ FindsInputs c state.store value done σ)
    ⟨by rw [inputGhost, cellsOf_self]; rfl, [], all, .refl fun _ now =>
      ⟨now, fun _ _ _ => (absurd · List.not_mem_nil)⟩⟩ ?_ ?_
  case refine_2 =>
    intro (new, _, _) _ _ ⟨_, done, is, does⟩
    rw [items_nil (Nat.le_refl _), List.map_nil, remade, List.append_nil] at is
    exact is ▸ does
  rintro at' ⟨new, _, next⟩ low high _ ⟨rfl, done, is, does⟩
  have roles := (c.facts.shape.typed inside ⟨low, high⟩).role.roles
  have pure := (remade_definer isRemade).2 at' ⟨low, high⟩
  have ghost := cellsOf_succ (input := c.input) (model := c.base) (test := (·.role == INPUT)) low
  rw [items_cons high, List.map_cons, remade] at is
  wp_simp [Model.remake.loop1, (does.fits fits).values]
  refine ⟨fun reads located _ _ _ exists' _ _ => ?_, fun writes => ?_⟩
  · have role := pure.role.resolve_left (by simp [reads])
    have type := operandAt_ty (c := c) (at' := at') (by rw [role]; decide)
    have size : (c.operandAt c.known.values[value]!.definer at').slotSize = _ :=
      (operand_slotSize ..).trans (pure.placed.2.2 _)
    rw [if_neg (by rw [operand, ← roles.outputs]; exact Bool.eq_false_iff.1 reads),
      items_cons located, List.append_cons] at is
    have bounds :=
      (placed_of_legal (p := place c.input.remake_inputs[next]!) inside ⟨low, high⟩ legal
      (by rw [is]; simp)).bounds
    rw [size, type] at bounds
    have := inputs_bounds isRemade
    have := input_bounds (c := c) (value := value) ⟨low, high⟩ role
    have := c.callers_le
    wp_call read_does (t := t) (P := fun σ => c.Now t holdsScratch outgoing state Φ σ ∧
      FindsInputs c state.store value done σ)
      (does.fits fits)
      ⟨(value_ghosts exists').measures, by dsimp only [row]; omega, by dsimp only [row]; omega⟩
      bounds
      fun _ => (·.1) with _ more _ _
    refine ⟨by simp [inputGhost, ghost, role, Nat.add_assoc], _, is, does.trans (more.mono ?_)⟩
    refine fun σ ⟨⟨now, earlier⟩, finds⟩ => ⟨now, fun old holds => List.forall_mem_append.2
      ⟨earlier old holds, List.forall_mem_singleton.2 fun _ => ⟨size, ?_⟩⟩⟩
    rw [operand_ty, type]
    exact finds _ (holds at' ⟨low, high⟩ role)
  · have output : (Spec.Decode.role c.input.operands[at']!.role).isOutput = true :=
      roles.outputs ▸ writes
    have other : Spec.Decode.role c.input.operands[at']!.role ≠ .input :=
      fun is => by rw [is] at output; cases output
    rw [if_pos (by exact output), List.append_cons] at is
    exact ⟨by simp [inputGhost, ghost, mt roles.input.1 other], _, is, does.mono fun σ => .imp_right
      fun earlier old holds =>
        List.forall_mem_append.2 ⟨earlier old holds, List.forall_mem_singleton.2 (absurd · other)⟩⟩

theorem At.remake (at' : c.At t model state Φ) {step : Move} {site : Item}
    (is : step.from.area = .Remake) (legal : Spec.MoveLegal c.m c.f c.a (move c.input step)) :
    wp (model.remake c.input c.known step site)
      (c.At t · (Spec.Allocated.move c.f c.meaning state.store state (move c.input step)) Φ) := by
  wp_simp [Model.remake, at'.fits.pure_inputs]
  intro _
  wp_call is_remade_spec at'.fits with _ isRemade marked _ inside _
  replace isRemade := isRemade.1 marked
  simp only [Spec.MoveLegal, Spec.Allocated.move, move, is] at legal ⊢
  generalize c.input.remakes[step.from.index]! = remake at *
  have ⟨definer, pure⟩ := remade_definer isRemade
  have ⟨k, output⟩ := output_of_definer definer
  simp only [definer, Option.mem_def, Option.some.injEq, exists_eq_left',
    Option.getD_some] at legal ⊢
  have placed :=
    placed_of_legal inside output.within legal.2.2 (remade_output _ _
    (operandAt_mem output.within)
    ((c.facts.shape.typed inside output.within).role.roles.outputs ▸ output.is))
  have same := remade_operands (c.f.inst c.known.values[remake.value]!.definer).operands
    (place step.to) ((items c.input.remake_inputs remake.inputs).map place)
  wp_call inputs_does (t := t) (state := state) (Φ := Φ) (holdsScratch := model.holds_scratch)
    (outgoing := model.outgoing) at'.fits isRemade rfl inside rfl legal.2.2
    with ⟨middle, _, _⟩ does
  generalize remade _ (place step.to) _ = operands at *
  generalize computed : c.meaning.pure _ _ remake.value = bytes
  generalize touched : List.foldl _ state operands = after
  have at' : c.At t middle after fun γ => Φ γ ∧ bytes.Covers (t.values remake.value) := by
    refine at'.does (does.mono fun σ ⟨now, finds⟩ => ?_)
    have ⟨old, holds, covers⟩ := now.remembers.remade _ isRemade
    have ⟨store, logs⟩ : after.store = state.store ∧ (t.past → c.Logs t.seen after) := by
      refine touched ▸ List.foldlRecOn (motive := fun after : State => after.store = state.store ∧
        (t.past → c.Logs t.seen after))
        operands _ ⟨rfl, now.logs⟩ fun _ ⟨store, logs⟩ entry member => ?_
      split
      · exact ⟨touch_store.trans store, fun past =>
          (logs past).touch (finds old holds entry member ‹_›).2.touch⟩
      · exact ⟨store, logs⟩
    refine ⟨store ▸ now.stored, now.remembers, logs, now.also, covers_trans (computed ▸ ?_) covers⟩
    exact c.meaning.pure_covers _ _ _ _ <| fetchInputs_covers same fun entry member role =>
      have ⟨size, finds⟩ := finds old holds entry member role
      size ▸ finds.covers _ .refl
  wp_simp
  wp_call at'.clobber inside with _ at' exists'
  wp_call clobbers_spec c.facts inside _ with _ rfl _
  have ⟨computes, read, size⟩ := (pure k output.within).placed
  have bounds := placed.bounds
  rw [operand_slotSize, size, output.type_eq] at bounds
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have writable := placed.writable (by
    rw [Spec.Role.isWrite, operandAt, operand, ← (shape.typed k output.within).role.roles.outputs]
    exact Bool.or_eq_true_iff.2 (.inl output.is)) t.phase
  simp only [placed.nowhere, computes, read, (shape.pure legal.1).2.2.1, Bool.false_eq_true,
    false_and, or_false] at writable
  rw [at'.fits.values]
  have ghosts := value_ghosts exists'
  exact (at'.write (bytes := bytes) bounds writable ghosts.measures ghosts.apart
    fun _ _ _ _ remembers also =>
    (remembers.value _ exists').offers ghosts also.2).mono fun _ at' => at'.mono fun _ => (·.1)

end Proof.Setting
