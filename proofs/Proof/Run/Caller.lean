import Proof.Run.Owed
import Proof.Run.Progress
/-! The caller. A program is safe from any contents, so a run may start with just those that the
first block would leave. -/
namespace Proof.Setting
open Kernel hiding place
open CellMachine Spec.Decode
open Spec (Store)
open Spec.Source (Values)

variable (c : Setting)

/-- `cell` is one of those of `value`. -/
abbrev IsOf (value cell : Nat) : Prop :=
  c.base.values[value]!.first ≤ cell ∧
    cell < c.base.values[value]!.first + c.base.values[value]!.len

/-- The cells of any values can be given any contents. -/
theorem exists_assigned (σ : Contents Payload)
    (Assigned : Nat → Prop) (held : Nat → Nat → Option Payload) :
    ∃ σ' : Contents Payload, (∀ value < c.input.values.size, Assigned value →
      ∀ i < c.base.values[value]!.len, σ' (c.base.values[value]!.first + i) = held value i) ∧
      ∀ cell, (∀ value < c.input.values.size, Assigned value → ¬c.IsOf value cell) →
      σ' cell = σ cell := by
  classical
  refine ⟨fun cell => if is : ∃ value < c.input.values.size, Assigned value ∧
    c.IsOf value cell then held is.choose (cell - c.base.values[is.choose]!.first) else σ cell,
    fun value inside assigned i _ => ?_, fun cell none => dif_neg fun ⟨_, a, b, is⟩ =>
    none _ a b is⟩
  have own : c.IsOf value (c.base.values[value]!.first + i) := by omega
  have is : ∃ other < c.input.values.size, Assigned other ∧ c.IsOf other _ :=
    ⟨value, inside, assigned, own⟩
  refine (dif_pos is).trans ?_
  rw [Owns.unique (.inl is.choose_spec.2.2) (.inl own) is.choose_spec.1 inside,
    Nat.add_sub_cancel_left]

/-- `cell` is of a register that the caller must get back. -/
def IsOwed (cell : Nat) : Prop :=
  ∃ unit byte, Touches c.g c.bytes cell (.reg unit byte) ∧ c.base.owed.has unit = true

/-- The values as the function is called. -/
abbrev initial : Values := Spec.Source.initial c.f c.meaning

/-- What the cells hold as the function is called. -/
structure IsInitial (σ : Contents Payload) : Prop where
  owed : ∀ cell, c.IsOwed cell → σ cell = c.callers cell
  storage : ∀ cell < c.cells.memory.end, ¬c.IsOwed cell → σ cell = none
  zero : ∀ lane < c.g.lanes,
    σ (c.cells.memory.end + lane) = some (.plain (c.view (fun _ => some 0) lane))
  value : ∀ value < c.input.values.size, ∀ i < c.base.values[value]!.len, σ
    (c.base.values[value]!.first + i) = c.cellOf (c.f.ty value) (c.initial value) i
  inputs : ∀ value, IsRemade c.base value → ∀ cell, c.base.pure_inputs[value]! ≤ cell →
    cell < c.base.callers → σ cell = none
  callers : ∀ cell, c.IsOwed cell → σ (c.base.callers + cell) = c.callers cell
  ghosts : ∀ cell, c.base.declared ≤ cell → σ cell = none

variable {c} {model middle new : Model} {σ : Contents Payload} {ops : List Step} {cell unit : Nat}

private theorem IsOwed.bounds (owed : c.IsOwed cell) :
    cell < c.cells.memory.end ∧ c.base.callers + cell < c.base.declared := by
  have ⟨unit, _, touches, owed⟩ := owed
  have ⟨small, tracked, _⟩ := c.layout.tracked _ _ touches.mem
  have := c.ghosts.callers.2.2 (meets_iff.2 ⟨unit, small, owed, tracked⟩)
  have := (c.layout.registers_first _ _ touches).2 ⟨_, _, rfl⟩
  exact ⟨c.layout.touches_lt touches, by omega⟩

theorem exists_initial (c : Setting) : ∃ σ, c.IsInitial σ := by
  classical
  have ⟨σ, values, others⟩ := c.exists_assigned (fun cell =>
    if cell < c.cells.memory.end then if c.IsOwed cell then c.callers cell else none
    else if cell < c.cells.memory.end + c.g.lanes then
      some (.plain (c.view (fun _ => some 0) (cell - c.cells.memory.end)))
    else if c.base.callers ≤ cell ∧
      cell < c.base.declared then c.callers (cell - c.base.callers) else none)
    (fun _ => True) fun value => c.cellOf (c.f.ty value) (c.initial value)
  have outside cell (is : cell < c.cells.memory.end + c.g.lanes ∨ c.base.callers ≤ cell) :=
    others cell fun _ inside _ _ => by have := value_bounds inside; omega
  have := c.callers_le; have := c.ghosts.callers.2.1
  refine ⟨σ, fun _ owed => ?_, fun _ inside free => ?_, fun _ _ => ?_, fun _ inside =>
    values _ inside trivial, fun _ remade _ _ _ => ?_, fun _ owed => ?_, fun _ _ => ?_⟩
  · rw [outside _ (by have := owed.bounds; omega), if_pos owed.bounds.1, if_pos owed]
  · rw [outside _ (by omega), if_pos inside, if_neg free]
  · rw [outside _ (by omega), if_neg (by omega), if_pos (by omega), Nat.add_sub_cancel_left]
  · have := inputs_bounds remade
    rw [others _ fun _ inside _ _ => by have := (c.ghosts.remade _ remade).2.2.2 _ inside; omega,
      if_neg (by omega), if_neg (by omega), if_neg (by omega)]
  · have := owed.bounds
    rw [outside _ (by omega), if_neg (by omega), if_neg (by omega), if_pos (by omega),
      Nat.add_sub_cancel_left]
  · rw [outside _ (by omega), if_neg (by omega), if_neg (by omega), if_neg (by omega)]

/-- A unit of a saved register is one of an allocatable register. -/
private theorem saved_unit (saved : c.m.hasUnit c.m.saved unit = true) :
    unit < 256 ∧ c.m.hasUnit c.m.scratch unit = false := by
  have facts := c.facts.machine
  have ⟨reg, member, has⟩ := List.any_eq_true.1 saved
  have ⟨small, saved⟩ := mem_regs.1 member
  have allocatable := facts.saved_allocatable reg saved
  have inside := (facts.all reg small).1 (facts.allocatable_exists reg allocatable)
  have it := facts.reg reg inside
  refine ⟨((it.mem_units unit).1 (of_decide_eq_true has)).1,
    facts.scratch_apart reg inside (decide_eq_true ?_) unit (.inl (of_decide_eq_true has))⟩
  rw [it.allocatable_in, if_pos allocatable]
  exact Nat.ne_of_lt (Nat.lt_trans it.class_lt facts.classes_lt)

/-- All the bytes of a cell of a unit are of that unit. -/
private theorem same_unit {byte : Nat} {address : Spec.Address}
    (one : Touches c.g c.bytes cell (.reg unit byte)) (two : Touches c.g c.bytes cell address) :
    ∃ byte, .reg unit byte = address := by
  have ⟨small, tracked, inside⟩ := c.layout.tracked _ _ one.mem
  have maps := c.layout.unit unit small tracked
  obtain ⟨_, inside, rfl⟩ := c.layout.complete maps (mem_unitBytes.2 ⟨_, inside, rfl⟩) one
  exact (mem_unitBytes.1 (maps.mem inside two)).imp fun _ => (·.2)

theorem IsInitial.stored (initial : c.IsInitial σ) (outgoing : Array Extent) :
    c.Stored false outgoing σ (c.caller ·) := by
  refine ⟨fun cell inside => ?_, fun cell expired => ?_, fun _ _ _ _ _ => rfl⟩
  · by_cases owed : c.IsOwed cell
    · rw [initial.owed _ owed, Setting.callers, bytesOf]
      split
      · exact covers_refl _
      · exact covers_blank _
    · exact initial.storage _ inside owed ▸ covers_blank _
  rcases expired with ⟨_, _, _, touches, scratch⟩ | ⟨⟨_, touches⟩, _⟩ <;>
    refine congrArg c.bytesOf (initial.storage _ (c.layout.touches_lt touches)
      fun ⟨unit, _, also, owed⟩ => ?_) <;>
    obtain ⟨_, ⟨⟩⟩ := same_unit also touches
  have ⟨_, _, saved, _⟩ := (c.ghosts.owed _ (c.layout.tracked _ _ also.mem).1).1 owed
  exact nomatch scratch.symm.trans (saved_unit saved).2

private theorem initial_constant {value : Nat} (constant : c.f.IsConstant value) :
    c.initial value = c.meaning.constantRow c.f value :=
  if_pos ((Option.any_eq_true ..).2 constant)

theorem IsInitial.remembers (initial : c.IsInitial σ) : c.Remembers σ c.initial σ := by
  refine ⟨initial.zero, fun value inside => ⟨fun i beyond => ?_, fun i small => ?_⟩,
    fun _ => initial_constant, fun value remade => ⟨fun _ => blank,
    fun at' within role => ⟨fun _ _ => rfl, fun i _ => ?_⟩, ?_⟩,
    fun _ _ _ touches owed => initial.callers _ ⟨_, _, touches, owed⟩,
    fun _ _ _ some => absurd (initial.ghosts _ (Nat.le_add_right ..)) some, fun _ _ => rfl⟩
  · unfold Setting.initial Spec.Source.initial Spec.Meaning.constantRow
    split
    · cases (c.f.definer value).map c.f.inst
      · rfl
      · exact take_beyond _ beyond
    · exact take_beyond _ beyond
  · exact initial.value value inside i small ▸ isCell_cellOf
  · have untraced := ((remade_definer remade).2 _ within).untraced
    rw [typeOf, if_neg (by rw [role]; decide)] at untraced
    have := inputs_bounds remade; have := input_bounds within role
    rw [initial.inputs value remade _ (by omega) (by omega), IsCell,
      if_neg (by exact Bool.eq_false_iff.1 untraced)]
    exact ⟨nofun, Grain.view_blank.symm⟩
  · have ⟨exists', marked, _⟩ := c.ghosts.remade value remade
    have ⟨inside, _, pure, _⟩ := (c.facts.knows.values.describes value exists').remade marked
    have ⟨_, shape⟩ := c.facts.shape.of_inst inside
    have varies : (c.f.inst c.known.values[value]!.definer).isConstant = false :=
      (shape.pure pure).2.2.1
    have isPure : (c.f.inst c.known.values[value]!.definer).isPure = true := pure
    have none inst : Spec.Source.inputs inst (fun _ => blank) = fun _ _ => none := by
      funext k
      unfold Spec.Source.inputs
      repeat' split
      all_goals rfl
    simp [Spec.Row.Covers, Spec.Source.initial, (remade_definer remade).1, Option.filter_some,
      Spec.Row.take, varies, isPure, none]

/-! ## The first block -/

variable (c σ) in
/-- `step` can leave `σ` as it is. -/
private def Spares (step : Step) : Prop :=
  step.kind = .Fresh ∧ c.w.Plain (σ step.cell) ∨ step.kind = .Undefine ∧ σ step.cell = none ∨
    step.kind = .Copy ∧ c.cells.memory.end ≤ step.source ∧ σ step.cell = σ step.source

private theorem safe_spares {Q : Contents Payload → Prop} (spares : ∀ step ∈ ops, Spares c σ step)
    (safe : c.w.Safe ops σ Q) : Q σ := by
  induction ops with
  | nil => exact safe
  | cons step rest others =>
    obtain ⟨kind, _, cell, source⟩ := step
    have same {held} (is : σ cell = held) : σ.set cell held = σ :=
      funext fun _ => by unfold Contents.set; split <;> subst_vars <;> rfl
    refine others (fun _ member => spares _ (.tail _ member)) ?_
    rcases spares _ (.head _) with ⟨⟨⟩, plain⟩ | ⟨⟨⟩, is⟩ | ⟨⟨⟩, ghost, is⟩
    · exact same rfl ▸ safe _ fun _ => plain
    · exact same is ▸ safe
    · exact same is ▸ Or.resolve_right safe fun is => Nat.not_lt.2 ghost is.1

variable (c σ) in
private def Idles (model new : Model) :
    Prop := ∃ ops, Emits model new ops ∧ ∀ step ∈ ops, Spares c σ step

private theorem Idles.ready (idles : Idles c σ model new) (ready : c.Ready model) : c.Ready new :=
  idles.elim fun _ is => ready.emits is.1

private theorem Idles.then (idles : Idles c σ model middle) {program : Option Model}
    (spec : wp program (Emits middle · ops)) (spares : ∀ step ∈ ops, Spares c σ step) :
    wp program (Idles c σ model) :=
  have ⟨_, emits, earlier⟩ := idles
  spec.mono fun _ more => ⟨_, emits.trans more, List.forall_mem_append.2 ⟨earlier, spares⟩⟩

private theorem Idles.zero_lane {regClass : Nat} {why : Why}
    (idles : Idles c σ model middle) (ready : c.Ready model) (initial : c.IsInitial σ) :
    wp (Model.caller.loop1 c.input ⟨c.cells.memory.end, c.g.lanes⟩ why regClass middle)
      (Idles c σ model) := by
  wp_simp [Model.caller.loop1, Extent.at, (idles.ready ready).cells]
  refine fun _ => ⟨fun nonzero _ => ⟨fun hasZero _ => idles.then emit_emits ?_, fun _ => idles⟩,
    fun _ => idles⟩
  have ⟨inside, isClass⟩ := c.layout.lane_of regClass
  refine List.forall_mem_singleton.2 (.inr (.inr ⟨rfl, Nat.le_refl _, ?_⟩))
  refine (initial.zero _ inside).trans (.trans (congrArg _ (congrArg _ (funext fun j => ?_)))
    (initial.zero 0 c.g.lanes_pos).symm)
  simp [view, Grain.view, Nat.mod_eq_of_lt inside, isClass nonzero,
    c.meaning.extension_zero regClass hasZero]

private theorem Idles.constant {index : Nat} (idles : Idles c σ model middle)
    (ready : c.Ready model) (initial : c.IsInitial σ) :
    wp (Model.caller.loop2 c.input c.known index middle) (Idles c σ model) := by
  replace ready := idles.ready ready
  wp_simp [Model.caller.loop2, ready.values]
  intro listed inside _ _
  have member : c.known.constants[index]! ∈ marked c.input CONSTANT c.input.insts.size := by
    simp [← c.accepted.knows.constants, listed]
  generalize c.known.constants[index]! = number at *
  have isConstant := (List.mem_filter.1 member).2
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have ⟨_, _, alone, role, _⟩ := shape.constant isConstant
  have output : c.IsOutput number c.input.insts[number]!.operands.start _ :=
    ⟨inside, by omega, by rw [Operand.is, role]; rfl, rfl⟩
  generalize c.input.operands[c.input.insts[number]!.operands.start]!.subject = value at *
  have noted := c.accepted.knows.noted _ _ output.assigns
  have once := ((c.facts.knows.values.describes _ output.value_lt).constant (noted.constant ⟨inside,
    isConstant⟩)).2
  have definer :=
    noted.alone once ▸ c.facts.definer output.value_lt (noted.alone once ▸ inside) once
  have untraced := constant_untraced ⟨number, definer, isConstant⟩
  have ghosts := value_ghosts output.value_lt
  have held i (small : i < c.base.values[value]!.len) :
    σ (middle.cells.get c.base.values[value]! i) = _ := (congrArg σ (get_consecutive
    (by have := ghosts.high; omega))).trans (initial.value _ output.value_lt i small)
  rw [initial_constant ⟨number, definer, isConstant⟩] at held
  refine ⟨fun isZero => idles.then zero_emits ?_, fun _ => idles.then fill_emits ?_⟩ <;>
    refine List.forall_mem_map.2 fun i small => ?_ <;> rw [List.mem_range] at small
  · refine .inr (.inr ⟨rfl, ?_⟩)
    dsimp only
    rw [held i small, ready.cells, c.layout.zero, c.layout.lanes,
      initial.zero _ (Nat.mod_lt _ c.g.lanes_pos), cellOf, untraced]
    refine ⟨Nat.le_add_right .., congrArg _ (congrArg Payload.plain ?_)⟩
    refine Grain.view_congr (Nat.mod_mod ..).symm fun j low => ?_
    simp only [Spec.Meaning.constantRow, definer, Option.map_some]
    exact (if_pos ((ghosts.measures.byte_lt low).2 small)).trans
      (by simp [function, inst, isConstant, isZero])
  · exact .inl ⟨rfl, held i small ▸ cellOf_plain untraced⟩

/-- The cells of an owed unit and of its ghosts, as `for_owed` finds them. -/
private theorem owed_cells {i : Nat} (fits : c.Fits model)
    (member : unit ∈ regs ((model.owed.and model.owed).and model.cells.tracked))
    (small : i < model.cells.units[unit]!.len) :
    c.IsOwed (c.cells.units[unit]!.first + i) ∧
      model.cells.get model.cells.units[unit]! i = c.cells.units[unit]!.first + i ∧
      model.cells.get ⟨model.callers + model.cells.units[unit]!.first,
      model.cells.units[unit]!.len⟩ i = c.base.callers + (c.cells.units[unit]!.first + i) := by
  simp only [fits.cells, fits.owed, fits.callers, mem_regs, has_and,
    Bool.and_eq_true] at member small ⊢
  have ⟨_, is, touches⟩ := (c.layout.unit unit member.1 member.2.2).touches small
  obtain ⟨_, _, rfl⟩ := mem_unitBytes.1 is
  have owed : c.IsOwed _ := ⟨_, _, touches, member.2.1.1⟩
  have := owed.bounds; have := c.ghosts.declared; have := c.ghosts.snapshots
  exact ⟨owed, get_consecutive (by omega),
    (get_consecutive (by dsimp only; omega)).trans (Nat.add_assoc ..)⟩

theorem caller_spec (ready : c.Ready model) (initial : c.IsInitial σ) :
    wp (model.caller c.input c.known) fun new =>
      Extends model new ∧ ∀ Q, c.w.Safe (emitted model new) σ Q → Q σ := by
  refine wp.mono (post := Idles c σ model) ?_ fun _ ⟨_, emits, spares⟩ =>
    ⟨emits.extends, fun _ => emitted_of emits.steps ▸ safe_spares spares⟩
  wp_simp [Model.caller, ready.cells, c.layout.zero, row]
  refine (Idles.then (c := c) (σ := σ) ⟨[], .refl,
    nofun⟩ fill_emits (List.forall_mem_map.2 fun i small => ?_)).mono fun _ idles => ?_
  · have small : i < c.g.lanes := List.mem_range.1 small
    have := c.callers_le
    refine .inl ⟨rfl, ?_⟩
    rw [get_consecutive (by simp only [cells] at *; omega)]
    exact initial.zero i small ▸ plain_some
  refine wp_forBelow (fun _ => Idles c σ model) idles (fun _ _ _ => (·.zero_lane ready initial))
    fun _ idles => ?_
  refine wp_forBelow (fun _ => Idles c σ model) idles (fun _ _ _ => (·.constant ready initial))
    fun _ idles => ?_
  refine (idles.then for_owed_emits (List.forall_mem_flatMap.2 fun unit member => ?_)).mono fun
    _ idles _ => idles.then fill_emits (List.forall_mem_map.2 fun i small => .inr (.inl ⟨rfl, ?_⟩))
  · simp only [owedSteps, if_true, reduceCtorEq, if_false, List.forall_mem_append,
      List.forall_mem_map, List.mem_range]
    constructor <;> intro i small <;>
      have ⟨owed, own, ghost⟩ := owed_cells (idles.ready ready).toFits member small <;> rw [ghost]
    · exact .inl ⟨rfl, initial.callers _ owed ▸ plain_some⟩
    · rw [own]
      exact .inr (.inr ⟨rfl, by have := c.callers_le; dsimp only; omega,
        (initial.owed _ owed).trans (initial.callers _ owed).symm⟩)
  · have := c.ghosts.declared; have := c.ghosts.snapshots
    simp only [(idles.ready ready).snapshots, List.mem_range] at small ⊢
    rw [get_consecutive (by dsimp only; omega)]
    exact initial.ghosts _ (by dsimp only; omega)

/-! ## A return -/

theorem return_spec {why : Why} (fits : c.Fits model) :
    wp (model.for_owed .Read model.owed why) fun new => Extends model new ∧
      ∀ σ values snapshots seen state Q, c.Related model σ values snapshots seen state →
      c.w.Safe (emitted model new) σ Q → c.Logs seen (state.note (.returned state.store)) := by
  wp_call for_owed_emits with new emits
  refine ⟨emits.extends, fun σ _ _ _ state Q ⟨stored, remembers, logs⟩ safe =>
    List.forall_mem_cons.2 ⟨?_, logs⟩⟩
  intro restored given unit byte inside saved left
  have small := (saved_unit saved).1
  have owed := (c.ghosts.owed unit small).2 ⟨restored, given, saved, by simpa using left⟩
  cases tracked : c.cells.tracked.has unit
  · exact stored.untracked unit small owed tracked byte
  have member : unit ∈ regs ((model.owed.and model.owed).and model.cells.tracked) := by
    simp [fits.cells, fits.owed, small, owed, tracked]
  have ⟨i, within, lane, j, low, is⟩ :=
    (c.layout.unit unit small tracked).exists_index (mem_unitBytes.2 ⟨byte, inside, rfl⟩) 0
  have ⟨isOwed, own, ghost⟩ := owed_cells fits member (fits.cells ▸ within)
  rw [emitted_of emits.steps] at safe
  have found := ((safe_checks (List.forall_mem_flatMap.2 fun _ _ =>
    List.forall_mem_map.2 fun _ _ => .inl rfl)).1 safe).1 _ <| List.mem_flatMap.2 ⟨unit, member,
    List.mem_map.2 ⟨i, List.mem_range.2 (fits.cells ▸ within), rfl⟩⟩
  simp only [if_true, own, ghost, SafeStep, remembers.callers _ _ _ ⟨j, low, is⟩ owed] at found
  have covers := stored.covers _ isOwed.bounds.1 j (c.caller (.reg unit byte))
  rw [← (found.1 (by have := c.callers_le; omega)).resolve_left nofun] at covers
  simpa [Setting.callers, bytesOf, view, Grain.view, rowOf, lane, low, is] using covers

end Proof.Setting
