import Proof.Model.Outputs
/-! The loops of the first half of an instruction: its reads, its early writes, and the places that
its outputs will overwrite. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Store Choice Position Role)
open Spec.Allocated (State readOperands)
open Spec.Source (Values)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {here : Position}
  {choice : Choice} {roles : Role → Bool} {number : Nat} {values : Values} {store other : Store}
  {isLate : Bool} {A : Prop}

/-! ## Reads -/

/-- The operand `it` finds its value, if it has a place and one of `roles`. -/
def IsFound (c : Setting) (roles : Role → Bool) (store : Store) (values : Values) (it : Operand) :
    Prop :=
  roles (role it.role) = true → place it.place ≠ .nowhere →
    c.Finds store (place it.place) (it.slot_size (typeOf c.input it)) (ty (typeOf c.input it))
      (values it.subject)

def AreFound (c : Setting) (number : Nat) (roles : Role → Bool) (store : Store) (values : Values) :
    Prop :=
  ∀ k, Within (c.operandsOf number) k → c.IsFound roles store values c.input.operands[k]!

theorem AreFound.mono (found : c.AreFound number roles store values)
    (refines : Refines other store) :
    c.AreFound number roles other values := fun k within chosen placed =>
      (found k within chosen placed).mono refines

theorem readOperands_eq : ∃ log, readOperands c.f c.a c.meaning number roles isLate state =
    { state with log } ∧
    ∀ seen, c.AreFound number roles state.store (if isLate then seen.late else seen.early) →
      c.Logs seen state → c.Logs seen { state with log } := by
  rw [readOperands, operands_eq, List.foldl_map]
  refine List.foldlRecOn (motive := fun after : State => ∃ log, after = { state with log } ∧ ∀ seen,
    c.AreFound number roles state.store (if isLate then seen.late else seen.early) →
      c.Logs seen state → c.Logs seen { state with log }) _ _ ⟨_, rfl, fun _ _ => id⟩ ?_
  rintro _ ⟨log, rfl, logs⟩ _ member
  obtain ⟨k, within, rfl⟩ := mem_items.1 member
  simp only [placed, operand_slotSize]
  split
  case isFalse => exact ⟨log, rfl, logs⟩
  case isTrue reads =>
    refine ⟨(State.read c.f c.meaning { state with log } (place c.input.operands[k]!.place)
      (c.input.operands[k]!.slot_size (typeOf c.input c.input.operands[k]!))
      (c.operandAt number k).ty
      (.operand c.input.operands[k]!.subject isLate)).log, by
      cases place c.input.operands[k]!.place <;> rfl, ?_⟩
    intro seen found before
    have ⟨chosen, placed⟩ := Bool.and_eq_true_iff.1 reads
    have finds := found k within chosen (of_decide_eq_true placed)
    exact ((logs seen found before).touch finds.touch).note (finds.covers _ .refl)

theorem At.reads (at' : c.At t model state Φ) (inside : number < c.input.insts.size) {bits : Nat}
    (roles : Role → Bool)
    (same : ∀ bit ∈ [1, 2, 4, 8, 16, 32, 64, 128], (bit &&& bits != 0) = roles (role bit))
    (reads : roles .temp = false) :
    wp (model.reads c.input c.input.insts[number]!.operands bits)
      (c.At t · state fun γ => Φ γ ∧ c.AreFound number roles state.store t.values) := by
  refine wp_forEach (fun next new => c.At t new state fun γ => Φ γ ∧ ∀ k,
    (c.operandsOf number).start ≤ k → k < next →
    c.IsFound roles state.store t.values c.input.operands[k]!)
    (at'.mono fun _ also => ⟨also, fun _ low high => absurd low (Nat.not_le.2 high)⟩) ?_
    fun _ _ _ at' => at'.mono fun _ => .imp_right fun each k within => each k within.1 within.2
  intro k model low high _ at'
  have same := same _ (c.facts.shape.typed inside ⟨low, high⟩).role
  suffices wp _ (c.At t · state fun γ => (Φ γ ∧ ∀ j, (c.operandsOf number).start ≤ j → j < k →
      c.IsFound roles state.store t.values c.input.operands[j]!) ∧
        c.IsFound roles state.store t.values c.input.operands[k]!) from
    this.mono fun _ at' => at'.mono fun _ ⟨⟨also, earlier⟩, found⟩ =>
      ⟨also, fun j low _ => if last : j = k then last ▸ found else earlier j low (by omega)⟩
  wp_simp [Model.reads.loop1, Operand.is, same]
  refine ⟨fun chosen _ _ exists' => ?_, fun skipped => at'.mono fun _ also =>
    ⟨also, fun chosen placed => absurd (place_nowhere.2 (by simpa [chosen] using skipped)) placed⟩⟩
  have type := operandAt_ty (c := c) (at' := k) fun temp => by
    rw [temp] at chosen; cases reads.symm.trans chosen
  exact (at'.read exists' (type ▸ operand_bounds inside ⟨low, high⟩)).mono fun _ at' =>
    at'.mono fun _ => .imp_right fun finds _ _ => type ▸ finds

theorem AreFound.inputs (found : c.AreFound number roles store values)
    (inside : number < c.input.insts.size) (reads : roles .input = true) :
    c.HasInputs number values
      (Spec.Allocated.fetchInputs c.f c.meaning store (c.a.operands c.f number)) := by
  intro pure ⟨p, member, somewhere⟩
  rw [operands_eq]
  refine fetchInputs_covers List.map_map (List.forall_mem_map.2 fun _ also input => ?_)
  obtain ⟨k, within, rfl⟩ := mem_items.1 also
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have ⟨computes, read, _⟩ := ((shape.pure pure).2.2.2 k within).placed
  have legal := (dropped_or_placed inside within).resolve_left fun dropped =>
    somewhere (dropped.2.1 p member)
  simp only [placed, operand_slotSize]
  exact (found k within ((congrArg roles input).trans reads)
    (by simp [legal.nowhere, computes, read])).covers _ .refl

/-! ## Early writes -/

theorem wrote_skip (none : ∀ k, Within (c.operandsOf here.inst) k →
    roles (role c.input.operands[k]!.role) = false) :
    c.wrote here choice roles state (c.operandsOf here.inst).end = state := by
  refine List.foldlRecOn (motive := (· = state)) _ _ rfl fun _ same _ member => ?_
  obtain ⟨k, within, rfl⟩ := mem_items.1 member
  rw [writeOne_skip (none k within), same]

/-- Temps only destroy. -/
theorem wrote_temps (none : ∀ k, Within (c.operandsOf here.inst) k →
    role c.input.operands[k]!.role ≠ .earlyOutput) :
    Refines state.store
      (c.wrote here choice Role.isEarlyWrite state (c.operandsOf here.inst).end).store := by
  refine List.foldlRecOn (motive := fun after : State => Refines state.store after.store) _ _ .refl
    fun after refines _ member => refines.trans ?_
  obtain ⟨k, within, rfl⟩ := mem_items.1 member
  unfold writeOne spoil
  repeat' split
  · exact .refl
  · exact refines_destroy
  · simp only [State.change, touch_store]; exact refines_destroy
  · simp_all [Role.isEarlyWrite, none k within]

private theorem temp_writable {k : Nat} (inside : number < c.input.insts.size)
    (within : Within (c.operandsOf number) k)
    (temp : c.input.operands[k]!.role = TEMP) (phase : Phase) :
    c.Writable phase (place c.input.operands[k]!.place) := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  rcases dropped_or_placed inside within with ⟨pure, _⟩ | placed
  · have := ((shape.pure pure).2.2.2 k within).role
    rw [Operand.is, temp] at this
    contradiction
  rcases placed.writable (by simp only [operandAt, operand, temp]; rfl) phase
    with writable | nowhere | ⟨constant, _⟩
  · exact writable
  · rcases placed.nowhere.1 nowhere with renames | unread
    · cases temp.symm.trans (renaming_role inside within renames)
    · have suits := shape.policy k within
      simp only [PolicyShape, unread] at suits
      cases temp.symm.trans suits
  · have ⟨_, _, _, output, _⟩ := shape.constant constant
    rw [show c.input.insts[number]!.operands.start =
      k by unfold operandsOf at within; omega] at output
    cases temp.symm.trans output

theorem At.early_writes (at' : c.At t model state fun _ => A)
    (inside : here.inst < c.input.insts.size)
    (has : A → c.HasInputs here.inst values state.inputs) :
    wp (model.early_writes c.input c.known c.input.insts[here.inst]! (c.startsEntry here))
      (c.At t · (c.wrote here choice Role.isEarlyWrite state (c.operandsOf here.inst).end) fun γ =>
        A ∧ c.AreStaged here.inst choice values (c.input.operands[·]!.role = EARLY_OUTPUT) γ) := by
  wp_simp [Model.early_writes]
  refine wp_forEach (fun next (new, staged) => staged = c.stagedAt here.inst next ∧
    c.At t new (c.wrote here choice Role.isEarlyWrite state next) fun γ =>
      A ∧ c.AreStaged here.inst choice values (fun k => c.input.operands[k]!.role = EARLY_OUTPUT ∧
        k < next) γ)
    ⟨cellsOf_self.symm, wrote_start.symm ▸ at'.mono fun _ also =>
      ⟨also, fun _ within _ early => absurd within.1 (Nat.not_le.2 early.2)⟩⟩ ?_
    fun _ _ _ ⟨_, at'⟩ => at'.mono fun _ =>
      .imp_right (·.mono fun _ within early => ⟨early, within.2⟩)
  rintro k ⟨model, _⟩ low high _ ⟨rfl, at'⟩
  have roles := (c.facts.shape.typed inside ⟨low, high⟩).role.roles
  have skips (other : c.input.operands[k]!.role ≠ EARLY_OUTPUT) :=
    at'.mono fun _ => And.imp_right (·.mono
    (More := fun j => c.input.operands[j]!.role = EARLY_OUTPUT ∧ j < k + 1) (by grind))
  have inputs := wrote_inputs (c := c) (here := here) (choice := choice) (roles :=
    Role.isEarlyWrite) (state := state) (k := k)
  rw [wrote_succ low]
  generalize c.wrote here choice Role.isEarlyWrite state k = after at *
  have late (one : ¬c.input.operands[k]!.role = TEMP)
    (two : ¬c.input.operands[k]!.role = EARLY_OUTPUT) :
      c.writeOne here choice Role.isEarlyWrite after c.input.operands[k]! = after :=
    writeOne_skip (by simp [Role.isEarlyWrite, mt roles.temp.2 one, mt roles.earlyOutput.2 two])
  wp_simp [Model.early_writes.loop1, Input.slot_size, at'.fits.values, stagedAt_succ low, Rust.join]
  refine ⟨fun temp => ?_, fun value =>
    ⟨fun is _ _ => ⟨fun early => ?_, fun other _ => ?_⟩, fun other => ?_⟩⟩
  · wp_call operand_type_spec _ _ with _ rfl
    wp_call (skips (by rw [temp]; decide)).destroy (operand_bounds inside ⟨low, high⟩)
      (temp_writable inside ⟨low, high⟩ temp _) with _ at'
    exact ⟨by rw [Operand.is, temp]; rfl, by rwa [writeOne, roles.temp.1 temp]⟩
  · have output : c.IsOutput here.inst k _ := ⟨inside, ⟨low, high⟩, is, rfl⟩
    wp_call at'.staging with ⟨model, _⟩ ⟨at', rfl, small⟩
    have ghosts := staging_ghosts (value_ghosts output.value_lt).measures small
    intro middle filled
    have at' := at'.restage (fresh_does at'.fits ghosts (c.f.ty c.input.operands[k]!.subject)
      (c.resultAt here.inst choice values k) (by rfl) _ filled) (Ψ := fun γ => A ∧
      c.AreStaged here.inst choice values (fun j => c.input.operands[j]!.role = EARLY_OUTPUT ∧
        j < k + 1) γ)
      fun old γ now same each =>
        ⟨now.also.1, (now.also.2.add output same ⟨output.short, each⟩).mono (by grind)⟩
    rw [writeOne_output (by rw [roles.earlyOutput.1 early]; rfl) output.role_eq]
    refine (at'.write_output (values := values) output ?_ ghosts fun σ _ ⟨also, staged⟩ =>
      ⟨inputs ▸ has also,
        holds_staged.1 (staged k ⟨low, high⟩ is ⟨early, Nat.lt_succ_self k⟩)⟩).mono
      fun _ at' _ => ⟨by rw [if_pos is], at'⟩
    exact Bool.eq_false_iff.2 fun renames => by
      cases early.symm.trans (renaming_role inside ⟨low, high⟩ renames)
  · exact ⟨by rw [if_pos is], (late value other).symm ▸ skips other⟩
  · have plain : c.input.operands[k]!.role ≠ EARLY_OUTPUT :=
      fun early => by rw [Operand.is, early] at other; contradiction
    exact ⟨by simp [other], (late value plain).symm ▸ skips plain⟩

/-! ## Overwrites -/

/-- The cells then have only what is there both before the outputs are written and after. -/
theorem At.overwrites (at' : c.At t model state Φ) (inside : here.inst < c.input.insts.size)
    (choice : Choice) :
    wp (model.overwrites c.input c.known c.input.insts[here.inst]! (c.startsEntry here)) fun new =>
      ∃ store, c.At t new { state with store } Φ ∧ Refines state.store store ∧
        Refines (c.wrote here choice (c.lastRoles here.inst) state
          (c.operandsOf here.inst).end).store store := by
  refine wp_forEach (fun next new => ∃ store, c.At t new { state with store } Φ ∧
    Refines state.store store ∧
    Refines (c.wrote here choice (c.lastRoles here.inst) state next).store store)
    ⟨_, at', .refl, by rw [wrote_start]; exact .refl⟩ ?_ fun _ _ _ => id
  intro k model low high _ ⟨store, at', before, after⟩
  have typed := c.facts.shape.typed inside ⟨low, high⟩
  rw [wrote_succ low]
  wp_simp [Model.overwrites.loop1, Input.slot_size, written_last_eq typed.role]
  refine ⟨fun last storage => ?_, fun skipped => ⟨store, at', before, ?_⟩⟩
  · have output : c.IsOutput here.inst k _ :=
      ⟨inside, ⟨low, high⟩, typed.role.roles.outputs.trans (lastRoles_output last), rfl⟩
    wp_call output_manner_spec output with _ rfl
    wp_call operand_type_spec _ _ with _ rfl
    wp_call at'.overwrite (operand_bounds inside ⟨low, high⟩) (output.writable storage _)
      with _ ⟨isLost, at', spared⟩
    refine ⟨_, at', before.trans refines_destroy, fun address byte has => ?_⟩
    have kept : isLost address = false := Bool.eq_false_iff.2 fun lost => by
      cases (if_pos lost).symm.trans has
    rw [writeOne_output last output.role_eq]
    exact (spared address kept _ _).trans (touch_store.symm ▸ after _ _ (refines_destroy _ _ has))
  · cases last : c.lastRoles here.inst (role c.input.operands[k]!.role)
    · rwa [writeOne_skip last]
    · rwa [writeOne_output last (lastRoles_output last),
        write_elsewhere (by simpa [last] using skipped)]

end Proof.Setting
