import Proof.Model.Renaming
import Proof.Model.Remake
/-! The second half of an instruction, which assigns its outputs one at a time. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Choice Position)
open Spec.Allocated (State)
open Spec.Source (Values)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {choice : Choice}
  {number k value : Nat} {values : Values} {here : Position} {holdsScratch : Bool}
  {outgoing : Array Extent}

theorem IsOutput.unique {j : Nat} (one : c.IsOutput number k value)
    (two : c.IsOutput number j value) : k = j := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst one.inside
  have same := one.subject.trans two.subject.symm
  have := fun below => shape.outputs_differ k j one.within.1 below two.within.2 one.is two.is same
  have := fun below =>
    shape.outputs_differ j k two.within.1 below one.within.2 two.is one.is same.symm
  grind

private theorem assigned_eq (inside : number < c.input.insts.size) :
    (∃ k, c.IsOutput number k value ∧ c.assigned number choice values value =
    c.resultAt number choice values k) ∨
      (∀ k, ¬c.IsOutput number k value) ∧ c.assigned number choice values value = values value := by
  unfold assigned
  cases found : (c.f.inst number).output value with
  | none =>
    refine .inr ⟨fun _ output => ?_, rfl⟩
    have := (c.facts.shape.output_iff inside).2 output.assigns
    rw [found] at this
    cases this
  | some it =>
    obtain ⟨_, member, rfl⟩ := List.mem_map.1 (List.mem_of_find?_eq_some found)
    obtain ⟨k, within, rfl⟩ := mem_items.1 member
    have passes := List.find?_some found
    have ⟨is, subject⟩ := Bool.and_eq_true_iff.1 passes
    exact .inl ⟨k, ⟨inside, within, (c.facts.shape.typed inside within).role.roles.outputs.trans is,
      of_decide_eq_true subject⟩, rfl⟩

/-- Only its own instruction assigns a constant, and that gives it the bytes that it had. -/
private theorem IsOutput.constant (output : c.IsOutput number k value)
    (constant : c.f.IsConstant value) :
    c.resultAt number choice values k = c.meaning.constantRow c.f value := by
  have ⟨inside, marked⟩ := c.facts.is_constant.1 constant
  have ⟨⟨_, is⟩, once⟩ := (c.facts.knows.values.describes _ inside).constant marked
  rw [(c.facts.knows.noted _ _ output.assigns).alone once] at is
  have ⟨_, shape⟩ := c.facts.shape.of_inst output.inside
  have ⟨_, _, _, _, policy, _⟩ := shape.constant is
  rw [show c.input.insts[number]!.operands.start = k by have := output.within; omega] at policy
  rw [output.result_eq (by simp [Operand.is_renaming, policy]), computed,
    if_pos (c := (c.f.inst number).isConstant = true) is]
  refine take_eq_self fun i beyond => ?_
  unfold Spec.Meaning.constantRow
  cases (c.f.definer value).map c.f.inst
  · rfl
  · exact take_beyond _ beyond

/-- Only its own instruction assigns a remade value, and that has no other output. -/
private theorem IsOutput.remade (output : c.IsOutput number k value)
    (remade : IsRemade c.base value) :
    c.known.values[value]!.definer = number ∧ c.input.insts[number]!.has PURE = true ∧
      (∀ j other, c.IsOutput number j other → j = k) ∧
      (c.meaning.pure number (Spec.Source.inputs (c.f.inst number) values) value).Covers
      (c.resultAt number choice values k) := by
  have ⟨inside, marked, _⟩ := c.ghosts.remade value remade
  have ⟨_, once, pure, alone⟩ := (c.facts.knows.values.describes _ inside).remade marked
  have definer := (c.facts.knows.noted _ _ output.assigns).alone once
  rw [definer] at pure alone
  have ⟨_, shape⟩ := c.facts.shape.of_inst output.inside
  have ⟨_, _, other, operands⟩ := shape.pure pure
  refine ⟨definer, pure, fun j _ also =>
    IsOutput.unique { also with subject := alone j also.within also.is } output, ?_⟩
  rw [output.result_eq (operands k output.within).placed.1, computed,
    if_neg (c := (c.f.inst number).isConstant = true) (Bool.eq_false_iff.1 other),
      if_pos (c := (c.f.inst number).isPure = true) pure]
  exact covers_take _ _

/-- Since `P` held, the ghosts of the inputs of `value` have taken them from `values`. -/
private def HasRemembered (c : Setting) (P : Contents Payload → Prop) (value : Nat)
    (values : Values) (σ : Contents Payload) : Prop :=
  ∃ old, P old ∧ (IsRemade c.base value → c.HoldsInputs σ value values) ∧
    ∀ cell, ¬(IsRemade c.base value ∧ c.base.pure_inputs[value]! ≤ cell ∧
      cell < c.inputsEnd value) → σ cell = old cell

private theorem remember_does (fits : c.Fits model) (output : c.IsOutput number k value) :
    wp (if c.input.insts[number]!.has PURE
      then model.remember_inputs c.input c.input.insts[number]!.operands value else some model)
      fun new => c.Does model new (c.Now t holdsScratch outgoing state Φ)
        (HasRemembered c (c.Now t holdsScratch outgoing state Φ) value t.values) := by
  have skips (plain : ¬IsRemade c.base value) :
    c.Does model model (c.Now t holdsScratch outgoing state Φ)
      (HasRemembered c (c.Now t holdsScratch outgoing state Φ) value t.values) :=
    .refl fun σ now => ⟨σ, now, (absurd · plain), fun _ _ => rfl⟩
  have own := output.remade (values := t.values) (choice := ⟨default, 0, default, none⟩)
  wp_simp [Model.remember_inputs, fits.pure_inputs]
  refine ⟨fun _ => ?_, fun impure =>
    skips fun remade => by cases impure.symm.trans (own remade).2.1⟩
  wp_call is_remade_spec fits with _ remade
  refine ⟨fun is _ => ?_, fun is => skips fun also => by cases is.symm.trans (remade.2 also)⟩
  replace remade := remade.1 is
  obtain rfl := (own remade).1
  have bounds := inputs_bounds remade
  have order := c.callers_le
  refine wp_forEach (fun next (new, ghost) => ghost = inputGhost c.input c.known c.base value next ∧
    c.Does model new (c.Now t holdsScratch outgoing state Φ) fun σ => ∃ old,
      c.Now t holdsScratch outgoing state Φ old ∧
      (∀ cell, cell < c.base.pure_inputs[value]! ∨ c.inputsEnd value ≤ cell → σ cell = old cell) ∧
      ∀ j, (definerOperands c.input c.known value).start ≤ j → j < next →
        c.input.operands[j]!.role = INPUT →
        c.Holds σ (inputGhost c.input c.known c.base value j)
          c.base.values[c.input.operands[j]!.subject]!.len
          (c.f.ty c.input.operands[j]!.subject) (t.values c.input.operands[j]!.subject))
    ⟨by rw [inputGhost, cellsOf_self]; rfl, .refl fun σ now =>
      ⟨σ, now, fun _ _ => rfl, fun _ low high => absurd low (Nat.not_le.2 high)⟩⟩ ?_
    fun _ _ _ ⟨_, does⟩ => does.mono fun σ ⟨old, now, same, each⟩ =>
      ⟨old, now, fun _ j within => each j within.1 within.2,
      fun cell outside => same cell (by simp only [remade, true_and] at outside; omega)⟩
  rintro j ⟨new, _⟩ low high _ ⟨rfl, does⟩
  have ghost := cellsOf_succ (input := c.input) (model := c.base) (test := (·.role == INPUT)) low
  wp_simp [Model.remember_inputs.loop1, (does.fits fits).values, c.ghosts.values_size, row]
  refine ⟨fun role inside => ?_, fun other =>
    ⟨by simp [inputGhost, ghost, other], does.mono fun _ => .imp fun _ =>
    .imp_right <| .imp_right fun each i low' _ role => each i low' (by grind) role⟩⟩
  have := input_bounds (c := c) (value := value) ⟨low, high⟩ role
  have := (c.ghosts.remade value remade).2.2.2 _ inside
  refine (copy_ghosts_does (does.fits fits) (value_ghosts inside) (by dsimp only; omega)
    (.inl (by dsimp only; omega))).mono
    fun _ more _ => ⟨by simp [inputGhost, ghost, role, Nat.add_assoc], does.trans (more.mono ?_)⟩
  intro σ ⟨middle, ⟨old, now, same, each⟩, around, copied⟩
  dsimp only at around copied
  refine ⟨old, now, fun cell _ => (around cell (by omega)).trans (same cell ‹_›),
    fun i low' _ reads => ?_⟩
  by_cases last : i = j
  · exact last ▸ (now.remembers.value _ inside).congr fun i small =>
      (copied i small).trans (same _ (by omega))
  · have := cellsOf_le (model := c.base) (test := (·.role == INPUT)) (stop := j) low' (by omega)
      (beq_iff_eq.2 reads)
    exact (each i low' (by omega) reads).congr fun _ _ =>
      around _ (.inl (by unfold inputGhost; omega))

/-- `values`, with new bytes for `value`. -/
private def updated (values : Values) (value : Nat) (row : Row) : Values :=
  fun other => if other = value then row else values other

/-- The relation holds again once the cells of the output have its bytes. -/
private theorem now_assigned {σ middle : Contents Payload} (output : c.IsOutput number k value)
    (first : (∀ j other, c.IsOutput number j other → j = k) → t.values = values)
    (remembered : HasRemembered c (c.Now t holdsScratch outgoing state Φ) value t.values middle)
    (same : ∀ cell, cell < c.base.values[value]!.first ∨
    c.base.values[value]!.first + c.base.values[value]!.len ≤ cell →
      σ cell = middle cell)
    (each : ∀ old, c.Now t holdsScratch outgoing state Φ old →
      (∀ cell, cell < c.base.values[value]!.first + c.base.values[value]!.len ∨
      c.cells.count ≤ cell → middle cell = old cell) →
      ∀ i < c.base.values[value]!.len,
      c.IsCell (c.f.ty value) (c.resultAt number choice values k) i
        (σ (c.base.values[value]!.first + i))) :
    c.Now { t with values := updated t.values value (c.resultAt number choice values k) }
        holdsScratch outgoing state Φ σ := by
  obtain ⟨old, now, inputs, around⟩ := remembered
  have order := c.callers_le
  have inside := output.value_lt
  have others cell (other : ¬c.Owns value cell) : σ cell = old cell :=
    (same cell (by have := (not_or.1 other).1; omega)).trans (around cell (other <| .inr ·))
  have far cell (is : cell < c.cells.memory.end ∨ c.cells.count ≤ cell) : σ cell = old cell :=
    others cell fun owns => by have := owns.bounds inside; omega
  have above (remade : IsRemade c.base value) := (c.ghosts.remade value remade).2.2.2 _ inside
  refine ⟨now.stored.congr fun _ storage => far _ (.inl storage), ?_, now.logs,
    (funext fun _ => far _ (by omega) : c.staged σ = c.staged old) ▸ now.also⟩
  refine now.remembers.assign (· = value) (fun cell _ _ other => others cell (other _ inside rfl))
    (fun _ => (if_neg ·)) ?_
  rintro value _ rfl
  simp only [updated, if_true]
  refine ⟨⟨output.short, each old now fun cell _ => around cell fun ⟨remade, _⟩ => ?_⟩,
    output.constant, fun remade => ?_⟩
  · have := above remade
    have := inputs_bounds remade
    omega
  · have ⟨definer, _, alone, covers⟩ := output.remade (values := values) (choice := choice) remade
    have := above remade
    exact ⟨values, first alone ▸ (inputs remade).congr fun _ _ _ => same _ (by omega),
      definer ▸ covers⟩

/-- The outputs whose bytes are staged by the time that they are assigned. -/
private abbrev IsReady (c : Setting) (number k : Nat) : Prop :=
  c.lastRoles number (role c.input.operands[k]!.role) = false ∨
    c.input.operands[k]!.is_renaming = true

private theorem At.finish_output (output : c.IsOutput here.inst k value)
    (first : (∀ j other, c.IsOutput here.inst j other → j = k) → t.values = values)
    (at' : c.At t model state Φ) (ready : ∀ γ, Φ γ → c.HasInputs here.inst values state.inputs ∧
      c.AreStaged here.inst choice values (IsReady c here.inst) γ) :
    wp (Model.finish.loop1 c.input c.known
      (c.startsEntry here) c.input.insts[here.inst]! k c.input.operands[k]!
      (model, c.stagedAt here.inst k)) fun result => result.2 = c.stagedAt here.inst (k + 1) ∧
      c.At { t with values := updated t.values value (c.resultAt here.inst choice values k) }
        result.1 (c.writeOne here choice (c.lastRoles here.inst) state c.input.operands[k]!) Φ := by
  have ghosts := value_ghosts output.value_lt
  have bounds := value_bounds output.value_lt
  have order := c.callers_le
  simp only [Model.finish.loop1, if_pos output.is, wp_bind, wp_index, wp_add, wp_some,
    output.subject, at'.fits.values,
    stagedAt_succ output.within.1, true_and,
      written_last_eq (c.facts.shape.typed output.inside output.within).role]
  refine fun _ _ => wp_join _ (remember_does (t := t) (state := state) (Φ := Φ) (holdsScratch :=
    model.holds_scratch)
    (outgoing := model.outgoing) at'.fits output) fun middle does => wp_join _ ?_ fun _ at' _ => at'
  refine wp_ite.2 ⟨fun staged => ?_, fun direct => ?_⟩
  · have staged : IsReady c here.inst k := by simpa [IsReady, or_comm] using staged
    rw [show c.writeOne here choice (c.lastRoles here.inst) state c.input.operands[k]! =
      state from ?_]
    · wp_simp
      wp_call staging_emits with ⟨next, _⟩ ⟨emits, rfl, small⟩
      rw [(does.fits at'.fits).cells] at small ⊢
      have does := does.trans ⟨_, emits, fun _ => .nil⟩
      refine (copy_ghosts_does (does.fits at'.fits)
        (staging_ghosts ghosts.measures small) ghosts.high
        (.inr (by dsimp only; omega))).mono fun _ more => at'.does (does.trans (more.mono ?_))
      refine fun σ ⟨middle, remembered, same, copied⟩ => now_assigned output first remembered same
        fun old now around i inside => ?_
      have holds := holds_staged.1 ((ready _ now.also).2 k output.within output.is staged)
      rw [output.subject] at holds
      rw [copied i inside, around _ (.inr (by dsimp only; omega))]
      exact holds.cell i inside
    · cases last : c.lastRoles here.inst (role c.input.operands[k]!.role)
      · exact writeOne_skip last
      have nowhere := place_nowhere.1 <| (dropped_or_placed output.inside output.within).elim
        (·.2.2) (·.nowhere.2 (.inl (staged.resolve_left (by simp [last]))))
      rw [writeOne_output last output.role_eq,
        write_elsewhere (by simp [Place.is_storage, Place.is_memory, nowhere])]
  obtain ⟨computes, last⟩ : c.input.operands[k]!.is_renaming = false ∧
    c.lastRoles here.inst (role c.input.operands[k]!.role) = true := by simpa using direct
  rw [writeOne_output last output.role_eq, wp_bind]
  refine wp_join (c.At
    { t with values := updated t.values value (c.resultAt here.inst choice values k) } · state Φ) ?_
    fun _ at' => at'.write_output (values := values) output computes ghosts fun σ remembers also =>
      ⟨(ready _ also).1, by simpa only [updated, if_true] using remembers.value _ output.value_lt⟩
  wp_simp
  refine ⟨fun _ => ?_, fun marked => at'.does (does.mono fun σ remembered => ?_)⟩
  · exact (fresh_does (does.fits at'.fits) ghosts (c.f.ty value)
      (c.resultAt here.inst choice values k) rfl).mono fun _ more =>
      at'.does (does.trans (more.mono fun σ ⟨_, remembered, same, each⟩ =>
        now_assigned output first remembered same fun _ _ _ => each))
  have constant := output.subject ▸ constant_output output.inside output.within marked
  refine now_assigned output first remembered (fun _ _ => rfl) fun old now around i inside => ?_
  rw [around _ (by omega), output.constant constant, ← now.remembers.constant _ constant]
  exact (now.remembers.value _ output.value_lt).cell i inside

private theorem At.finish
    (at' : c.At t model state (c.Begun here.inst choice t.values state.inputs)) :
    wp (model.finish c.input c.known here.inst (c.startsEntry here))
      (c.At { t with values := c.assigned here.inst choice t.values } ·
      (Spec.Allocated.finish c.f c.a c.meaning here choice true state) fun _ => True) := by
  rw [show Spec.Allocated.finish c.f c.a c.meaning here choice true state =
    c.wrote here choice (c.lastRoles here.inst) state _ from writeOperands_eq]
  wp_simp [Model.finish]
  intro inside _
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have at' : c.At t model state fun γ => c.HasInputs here.inst t.values state.inputs ∧
      c.AreStaged here.inst choice t.values
        (fun k => c.lastRoles here.inst (role c.input.operands[k]!.role) = false) γ := by
    refine at'.mono fun γ begun => ?_
    cases twice : (c.f.inst here.inst).returnsTwice
    · refine ⟨(begun twice).1, fun k within is early => (begun twice).2 k within ?_⟩
      have output := IsOutput.role_eq ⟨inside, within, is, rfl⟩
      rw [(shape.typed k within).role.roles.earlyOutput]
      simp_all [lastRoles, Spec.Role.isOutput]
    · refine ⟨fun pure => (by cases twice.symm.trans (shape.pure pure).2.1),
        fun k within is early => ?_⟩
      simp [lastRoles, twice, IsOutput.role_eq ⟨inside, within, is, rfl⟩] at early
  let Φ γ := c.HasInputs here.inst t.values state.inputs ∧ c.AreStaged here.inst choice t.values
    (IsReady c here.inst) γ
  refine wp_join (c.At t · state Φ)
    (wp_ite.2 ⟨fun _ => at'.renamings inside, fun none => wp_some.2 ?_⟩) fun model at' => ?_
  · exact at'.mono fun _ =>
      .imp_right (·.mono fun k within ready => ready.resolve_right fun renames =>
      none ((c.facts.knows.summary _ inside).renames.2 ⟨k, within, renames⟩))
  refine wp_forEach (fun next (new, staged) => staged = c.stagedAt here.inst next ∧
    ∃ values : Values,
    (∀ k value, c.IsOutput here.inst k value → k < next →
    values value = c.resultAt here.inst choice t.values k) ∧
    (∀ value, (∀ k < next, ¬c.IsOutput here.inst k value) → values value = t.values value) ∧
    c.At { t with values } new (c.wrote here choice (c.lastRoles here.inst) state next) Φ)
    ⟨cellsOf_self.symm, _, fun _ _ output => (absurd output.within.1 <| Nat.not_le.2 ·), fun _ _ =>
      rfl, by rwa [wrote_start]⟩ ?_ ?_
  case refine_2 =>
    intro _ _ _ ⟨_, values, done, others, at'⟩
    obtain rfl : values = c.assigned here.inst choice t.values := funext fun value => by
      rcases assigned_eq (value := value) (choice := choice) (values := t.values) inside
        with ⟨k, output, is⟩ | ⟨none, is⟩ <;> rw [is]
      · exact done k value output output.within.2
      · exact others value fun k _ => none k
    exact at'.mono fun _ _ => trivial
  rintro k ⟨model, _⟩ low high _ ⟨rfl, values, done, others, at'⟩
  rw [wrote_succ low]
  by_cases is : c.input.operands[k]!.is OUTPUTS = true
  · have output : c.IsOutput here.inst k _ := ⟨inside, ⟨low, high⟩, is, rfl⟩
    wp_call at'.finish_output (values := t.values) (choice := choice) output
      (fun alone => funext fun value => others value fun j below also =>
      Nat.ne_of_lt below (alone j value also))
      (by rw [wrote_inputs]; exact fun _ => id) with _ ⟨staged, at'⟩
    refine ⟨staged, _, fun j value also _ => ?_, fun value none => ?_, at'⟩ <;> unfold updated <;>
      split
    · subst value; rw [also.unique output]
    · exact done j value also (by have := also.subject; grind)
    · exact absurd (‹value = _› ▸ output) (none k (by omega))
    · exact others value fun j _ => none j (by omega)
  · rw [writeOne_skip (Bool.eq_false_iff.2 fun last => is
      ((shape.typed k ⟨low, high⟩).role.roles.outputs.trans (lastRoles_output last)))]
    simp only [Model.finish.loop1, if_neg is, wp_some, stagedAt_succ low]
    exact ⟨rfl, values, fun j value also _ => done j value also (by have := also.is; grind),
      fun value none => others value fun j _ => none j (by omega), at'⟩

theorem lowersFinish (c : Setting) : c.LowersFinish := by
  intro model here fits expired new ran
  have at' choice σ values snapshots seen (state : State) :=
    At.finish (here := here) (choice := choice)
    (At.start (σ := σ) (values := values) (snapshots := snapshots) (seen := seen) (state := state)
      (Φ := c.Begun here.inst choice values state.inputs) (phase := .expired _) fits expired) new
      ran
  have any := at' ⟨default, 0, default, none⟩ default default default ⟨default, default,
    default⟩ default
  exact ⟨any.grown, any.phase, fun _ _ _ _ _ _ related begun =>
    ((at' ..).stop ⟨related, begun⟩ trivial).mono fun _ => (·.1)⟩

end Proof.Setting
