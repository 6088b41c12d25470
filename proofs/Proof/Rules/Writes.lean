import Proof.Calls
import Proof.Rules.Lookup
/-! `Writes` finds every writer that disturbs a place. -/
namespace Proof
open Kernel hiding place
open Spec.Decode

variable {input : Input} {cells : Cells} {writes : Writes} {wrote : Nat → Nat → Prop}
  {writer exempt size : Nat}

/-- No mark is from a round to come. -/
def InOrder (writes : Writes) : Prop := ∀ index : Nat, writes.marks[index]!.round ≤ writes.round

/-- `mark` is that of a cell or unit which just the writers in `wrote` reach. -/
structure ListsWriters (mark : Mark) (wrote : Nat → Prop) : Prop where
  writer : wrote mark.writer
  other : mark.other ≠ NONE → wrote mark.other ∧ mark.other ≠ mark.writer
  alone : mark.other = NONE → ∀ writer, wrote writer → writer = mark.writer

/-- In this round, a writer has reached the mark `index` just if `wrote index writer`. -/
structure Records (writes : Writes) (wrote : Nat → Nat → Prop) : Prop where
  order : InOrder writes
  seen : ∀ index writer, wrote index writer →
    writer < NONE ∧ writes.marks[index]!.round = writes.round
  names : ∀ index < writes.marks.size, writes.marks[index]!.round = writes.round →
    ListsWriters writes.marks[index]! (wrote index)

theorem Records.congr {same : Nat → Nat → Prop} (records : Records writes wrote)
    (iff : ∀ index writer, wrote index writer ↔ same index writer) : Records writes same := by
  rwa [← show wrote = same from funext fun _ => funext fun _ => propext (iff ..)]

theorem writes_reset_spec (writes : Writes) : wp (writes.reset input cells) InOrder := by
  wp_simp [Writes.reset, InOrder]
  intro _ index
  by_cases inside : index < input.machine.regs.size + cells.count
  · rw [get_replicate inside]; exact Nat.le_refl _
  · rw [get_outside (by simpa using inside)]; exact Nat.le_refl _

private theorem mark_spec (records : Records writes wrote) (small : writer < NONE) (index : Nat) :
    wp (writes.mark index writer) fun after =>
      Records after fun at' who => wrote at' who ∨ who = writer ∧ at' = index := by
  have ⟨order, seen, names⟩ := records
  wp_simp [Writes.mark]
  refine fun inside _ => ⟨fun at' => ?_, fun at' who => ?_, fun at' => ?_⟩ <;>
    simp only [get_set, size_set]
  · have := order at'; grind
  · have := seen at' who; grind
  · by_cases same : at' = index
    · subst same
      simp only [inside, and_self, if_true, true_implies, and_true]
      have seen := seen at'
      by_cases current : writes.marks[at']!.round = writes.round
      · have ⟨_, _, _⟩ := names at' inside current
        constructor <;> grind
      · constructor <;> grind
    · simpa only [same, false_and, and_false, or_false, if_false] using names at'

/-- The marks of `size` bytes of `at'`. -/
def IsMarkOf (input : Input) (cells : Cells) (at' : Place) (size index : Nat) : Prop :=
  at'.area = .Reg ∧ index ∈ ((machine input.machine).reg at'.index).units ∨
    at'.is_memory = true ∧ ∃ slot, cells.extent input at' size = some slot ∧
      ∃ i < slot.len, ∃ cell, cells.cell slot i = some cell ∧ index = input.machine.regs.size + cell

/-- The marks that a write to them reaches. -/
def Changes (input : Input) (cells : Cells) (at' : Place) (size index : Nat) : Prop :=
  IsMarkOf input cells at' size index ∨
    at'.area = .Reg ∧ ((machine input.machine).reg at'.index).rest index = true

/-- If `at'` is a slot, it has cells. -/
def HasCells (input : Input) (cells : Cells) (at' : Place) (size : Nat) : Prop :=
  at'.is_memory = true → ∃ slot, cells.extent input at' size = some slot ∧
    ∀ i < slot.len, ∃ cell, cells.cell slot i = some cell

private theorem not_memory {at' : Place} (is : at'.area = .Reg) : at'.is_memory = false := by
  simp [Place.is_memory, is]

private theorem mem_units {reg unit : Nat} : unit ∈ ((machine input.machine).reg reg).units ↔
    ∃ at', Within input.machine.regs[reg]!.row at' ∧ input.machine.units[at']! = unit := mem_items

private theorem add_marks (records : Records writes wrote) (at' : Place) :
    wp (writes.add input cells at' size writer) fun after =>
      writer < NONE ∧ HasCells input cells at' size ∧
      Records after fun index who => wrote index who ∨ who = writer ∧
        Changes input cells at' size index := by
  wp_simp [Writes.add]
  refine fun small => ⟨fun isReg _ => ?_, fun notReg => ⟨fun memory slot extent => ?_, fun _ => ?_⟩⟩
  · generalize same : input.machine.regs[at'.index]! = reg
    refine wp_forRange (fun next after => Records after fun index who => wrote index who ∨
      who = writer ∧ ∃ k, reg.row.start ≤ k ∧ k < next ∧ input.machine.units[k]! = index)
      (records.congr (by grind)) (fun next after _ _ sofar => ?_) fun middle own => ?_
    · wp_simp [Writes.add.loop1]
      exact fun _ => (mark_spec sofar small _).mono fun _ new => new.congr (by grind)
    have own : Records middle fun index who => wrote index who ∨
        who = writer ∧ IsMarkOf input cells at' size index :=
      own.congr (by simp only [IsMarkOf, mem_units, same, not_memory isReg]; grind)
    have rest first (start : IsNext reg.rest 0 first) {post : Writes × Nat → Prop}
        (done : ∀ state, Records state.1 (fun index who => wrote index who ∨
          who = writer ∧ Changes input cells at' size index) → post state) :
        wp (Rust.whileLoop (fun state => some (decide (state.2 < REGS)))
          (Writes.add.loop2 writer reg)
          (middle, first)) post := by
      refine wp_while (fun state => state.2 ≤ 256 ∧ (state.2 < 256 → reg.rest.has state.2 = true) ∧
        Records state.1 fun index who =>
          (wrote index who ∨ who = writer ∧ IsMarkOf input cells at' size index) ∨
          who = writer ∧ reg.rest.has index = true ∧ index < state.2)
        ⟨start.bounded, start.member, own.congr
          fun index _ => by have := @start.unseen _ index; grind⟩
        fun (after, unit) ⟨_, member, sofar⟩ => ?_
      wp_simp [Writes.add.loop2, (mark_spec sofar small _).rule, (next_spec _ _).rule, REGS]
      refine ⟨fun inside _ _ new _ _ _ next => ⟨next.bounded, next.member, new.congr fun index _ =>
        ?_⟩, fun _ => done _ (sofar.congr ?_)⟩
      · have := next.seen (reg := index) inside
        grind
      · simp only [Changes, machine, register, same]; grind
    have has : HasCells input cells at' size := by simp [HasCells, not_memory isReg]
    refine ⟨fun empty => rest _ ?_ fun _ all => ⟨small, has, all⟩,
      fun _ => (next_spec _ _).mono fun _ start => rest _ start fun _ all => ⟨small, has, all⟩⟩
    exact ⟨by decide, by omega, by simp, fun _ _ _ => is_empty_iff.1 empty _⟩
  · refine wp_forBelow (fun next after => (∀ i < next, ∃ cell, cells.cell slot i = some cell) ∧
      Records after fun index who => wrote index who ∨ who = writer ∧
        ∃ i < next, ∃ cell, cells.cell slot i = some cell ∧ index = input.machine.regs.size + cell)
      ⟨by omega, records.congr (by grind)⟩ (fun next after _ ⟨_, sofar⟩ => ?_) fun _ ⟨has, all⟩ =>
        ⟨small, fun _ => ⟨slot, extent, has⟩,
          all.congr (by simp [Changes, IsMarkOf, notReg, memory, extent])⟩
    wp_simp [Writes.add.loop3]
    intro cell found _
    refine (mark_spec sofar small _).mono fun _ new =>
      ⟨Nat.forall_lt_succ_right.2 ⟨‹_›, _, found⟩, new.congr fun _ _ => ?_⟩
    simp only [Nat.exists_lt_succ_right, found, Option.some.injEq, exists_eq_left', and_or_left,
      or_assoc]
  · exact ⟨small, by simp [HasCells, *], records.congr (by simp [Changes, IsMarkOf, *])⟩

/-- `found` is a writer of one of the marks in `looked` other than `exempt`, or `NONE` if there is
none. -/
private def Finds (wrote : Nat → Nat → Prop) (exempt : Nat) (looked : Nat → Prop) (found : Nat) :
    Prop :=
  (found = NONE → ∀ index writer, looked index → wrote index writer → writer = exempt) ∧
    (found ≠ NONE → ∃ index, wrote index found)

private theorem or_writer_spec (records : Records writes wrote) {looked more : Nat → Prop}
    {found index : Nat}
    (sofar : Finds wrote exempt looked found) (adds : ∀ at', more at' → looked at' ∨ at' = index) :
    wp (writes.or_writer found index exempt) (Finds wrote exempt more) := by
  wp_simp [Writes.or_writer]
  intro inside
  have seen := records.seen index
  unfold Finds at *
  refine ⟨by grind, fun fresh => ?_⟩
  have ⟨_, _, _⟩ := records.names index inside (by grind)
  grind

private theorem writer_marks (records : Records writes wrote) (at' : Place) :
    wp (writes.writer input cells at' size exempt) fun found =>
      HasCells input cells at' size ∧ Finds wrote exempt (IsMarkOf input cells at' size) found := by
  wp_simp [Writes.writer]
  refine ⟨fun isReg _ => ?_, fun notReg => ⟨fun memory slot extent => ?_, fun _ => ?_⟩⟩
  · refine wp_forRange (fun next => Finds wrote exempt fun index =>
      ∃ k, input.machine.regs[at'.index]!.row.start ≤ k ∧ k < next ∧
        input.machine.units[k]! = index)
      ⟨by omega, by simp⟩ (fun next _ _ _ sofar => ?_) fun _ all =>
        ⟨by simp [HasCells, not_memory isReg], fun none index writer covers =>
          all.1 none index writer ?_, all.2⟩
    · wp_simp [Writes.writer.loop1]
      exact fun _ => or_writer_spec records sofar (by grind)
    · simp only [IsMarkOf, mem_units, not_memory isReg] at covers; grind
  · refine wp_forBelow (fun next found => (∀ i < next, ∃ cell, cells.cell slot i = some cell) ∧
      Finds wrote exempt (fun index =>
        ∃ i < next, ∃ cell, cells.cell slot i = some cell ∧ index = input.machine.regs.size + cell)
          found)
      ⟨by omega, by simp [Finds]⟩ (fun next _ _ ⟨_, sofar⟩ => ?_) fun _ ⟨has, all⟩ =>
        ⟨fun _ => ⟨slot, extent, has⟩, by simpa [Finds, IsMarkOf, notReg, memory, extent] using all⟩
    wp_simp [Writes.writer.loop2]
    intro cell found _
    refine (or_writer_spec records sofar fun _ => ?_).mono fun _ new =>
      ⟨Nat.forall_lt_succ_right.2 ⟨‹_›, _, found⟩, new⟩
    simp only [Nat.exists_lt_succ_right, found, Option.some.injEq, exists_eq_left', imp_self]
  · simp [HasCells, Finds, IsMarkOf, *]

/-! ## In terms of places -/

/-- Places that disturb each other are both registers or both slots. -/
theorem disturbs_cases {m : Spec.Machine} {one other : Place} {size otherSize : Nat}
    (disturbs : m.Disturbs (place one) size (place other) otherSize) :
    one.is_memory = true ∧ other.is_memory = true ∨ one.area = .Reg ∧ other.area = .Reg ∧
      ∃ unit ∈ (m.reg other.index).units, unit ∈ (m.reg one.index).units ∨
        (m.reg one.index).rest unit = true := by
  have kind (at' : Place) : at'.area = .Reg ∧ place at' = .reg at'.index ∨
      (at'.is_memory = true ∧ ∃ area, place at' = .slot area at'.index) ∨
      (∀ size, m.addresses (place at') size = []) ∧ ∀ address, m.inRest (place at') address =
        false := by
    cases is : at'.area <;>
      simp [place, is, Place.is_memory, Spec.Machine.addresses, Spec.Machine.inRest]
  obtain ⟨address, inside, reached⟩ := disturbs
  rcases kind other with ⟨otherReg, is⟩ | ⟨otherMemory, _, is⟩ | ⟨none, _⟩
  case inr.inr => simp [none] at inside
  all_goals
    simp only [is, Spec.Machine.addresses, List.mem_flatMap, List.mem_map] at inside
    rcases kind one with ⟨oneReg, is⟩ | ⟨oneMemory, _, is⟩ | ⟨none, apart⟩
    case inr.inr => simp [none, apart] at reached
  · obtain ⟨unit, member, _, _, rfl⟩ := inside
    simp only [is, Spec.Machine.addresses, Spec.Machine.inRest, List.mem_flatMap, List.mem_map]
      at reached
    exact .inr ⟨oneReg, otherReg, unit, member, by grind⟩
  · obtain ⟨_, _, _, _, rfl⟩ := inside
    simp [is, Spec.Machine.addresses, Spec.Machine.inRest] at reached
  · obtain ⟨_, _, rfl⟩ := inside
    simp [is, Spec.Machine.addresses, Spec.Machine.inRest] at reached
  · exact .inl ⟨oneMemory, otherMemory⟩

/-- The writes of this round are those that `added` holds of, by their writers, places and sizes. -/
structure Added (input : Input) (cells : Cells) (writes : Writes) (added : Nat → Place → Nat →
    Prop) :
    Prop where
  records : Records writes fun index writer =>
    ∃ at' size, added writer at' size ∧ Changes input cells at' size index
  valid : ∀ writer at' size, added writer at' size → writer < NONE ∧ HasCells input cells at' size

variable {added : Nat → Place → Nat → Prop}

theorem Added.order (holds : Added input cells writes added) : InOrder writes := holds.records.order

theorem Added.congr {same : Nat → Place → Nat → Prop} (holds : Added input cells writes added)
    (iff : ∀ writer at' size, added writer at' size ↔ same writer at' size) :
    Added input cells writes same := by
  rwa [← show added = same from funext fun _ => funext fun _ => funext fun _ => propext (iff ..)]

theorem writes_clear_spec (input : Input) (cells : Cells) (order : InOrder writes) :
    wp writes.clear fun after => Added input cells after fun _ _ _ => False := by
  wp_simp [Writes.clear]
  refine fun _ =>
    ⟨⟨fun index => Nat.le_succ_of_le (order index), by simp, fun index _ same => ?_⟩, by simp⟩
  exact absurd (order index) (by simp only at same; omega)

theorem writes_add_spec (holds : Added input cells writes added) (at' : Place) (size writer : Nat) :
    wp (writes.add input cells at' size writer) fun after => Added input cells after
      fun who there room => added who there room ∨ who = writer ∧ there = at' ∧ room = size := by
  wp_call add_marks holds.records at' with _ ⟨small, has, records⟩
  have := holds.valid
  exact ⟨records.congr (by grind), by grind⟩

/-- What `Writes.writer` finds. -/
structure FindsWriter (input : Input) (added : Nat → Place → Nat → Prop) (at' : Place)
    (size exempt found : Nat) : Prop where
  none : found = NONE → ∀ writer there room, added writer there room →
    (machine input.machine).Disturbs (place there) room (place at') size → writer = exempt ∧
      writer ≠ NONE
  some : found ≠ NONE → ∃ there room, added found there room

theorem writer_spec (share : SlotsShareCells input cells) (holds : Added input cells writes added)
    (at' : Place) (size exempt : Nat) :
    wp (writes.writer input cells at' size exempt) (FindsWriter input added at' size exempt) := by
  wp_call writer_marks holds.records at' with found ⟨has, none, some⟩
  refine ⟨fun isNone writer there room wrote disturbs => ?_, by grind⟩
  have ⟨small, also⟩ := holds.valid _ _ _ wrote
  suffices ∃ index, IsMarkOf input cells at' size index ∧ Changes input cells there room index from
    have ⟨index, covers, reaches⟩ := this
    ⟨none isNone index writer covers ⟨_, _, wrote, reaches⟩, by omega⟩
  rcases disturbs_cases disturbs with ⟨one, other⟩ | ⟨one, other, unit, member, reached⟩
  · have ⟨first, isFirst, firstCells⟩ := also one
    have ⟨second, isSecond, secondCells⟩ := has other
    have ⟨i, low, j, high, same⟩ := share _ _ _ _ _ _ one other isFirst isSecond disturbs
    have ⟨cell, isCell⟩ := firstCells i low
    have ⟨twin, isTwin⟩ := secondCells j high
    exact ⟨_, .inr ⟨other, _, isSecond, j, high, twin, isTwin, rfl⟩,
      .inl (.inr ⟨one, _, isFirst, i, low, cell, isCell, by rw [same cell isCell twin isTwin]⟩)⟩
  · exact ⟨unit, .inl ⟨other, member⟩, reached.imp (fun own => .inl ⟨one, own⟩) fun rest =>
      ⟨one, rest⟩⟩

end Proof
