import Proof.Rules.Facts
import Proof.Model.View
/-! What the cells of registers and memory stand for. Together they are the cells of one long row,
whose bytes are at the addresses `bytes`. `lay_out_spec` shows that it is so. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Address)

/-- What `Cells.cell` returns. -/
def _root_.Kernel.Cells.get (cells : Cells) (extent : Extent) (index : Nat) : Nat :=
  if extent.first + index < LISTED then extent.first + index
  else cells.lists[extent.first + index - LISTED]!

/-- What `Cells.rest` returns. -/
def _root_.Kernel.Cells.restOf (cells : Cells) (place : Place) : Extent :=
  if place.area = .Reg then cells.registers[place.index]!.rest else ⟨0, 0⟩

section
variable {cells : Cells} {extent : Extent} {index : Nat}

theorem cell_spec : wp (cells.cell extent index) (· = cells.get extent index) := by
  wp_steps [Cells.cell, Extent.at, Cells.get]
  · rw [if_pos ‹_›]
  · rw [if_neg (by omega)]

theorem rest_spec {place : Place} : wp (cells.rest place) (· = cells.restOf place) := by
  wp_steps [Cells.rest, Cells.restOf, row] <;> simp only [*, if_true, if_false]

theorem get_consecutive (small : extent.first + index < LISTED) :
    cells.get extent index = extent.first + index := if_pos small

theorem get_slice {start len : Nat} :
    cells.get ⟨extent.first + start, len⟩ index = cells.get extent (start + index) := by
  simp only [Cells.get, Nat.add_assoc]

end

section
variable (g : Grain) (bytes : List Address)

/-- `address` is a byte of the granule of `cell`. -/
def Touches (cell : Nat) (address : Address) : Prop :=
  ∃ j < g.size, bytes[g.byte cell j]? = some address

/-- `cellAt 0` up to `cellAt len` are the cells of the bytes at `addresses`. -/
structure Maps (cellAt : Nat → Nat) (len : Nat) (addresses : List Address) : Prop where
  measures : g.Measures addresses.length len
  lane : ∀ i < len, cellAt i % g.lanes = i % g.lanes
  byte : ∀ i < len, ∀ j < g.size, bytes[g.byte (cellAt i) j]? = addresses[g.byte i j]?

end

namespace Maps
variable {g : Grain} {bytes addresses others : List Address} {cellAt other : Nat → Nat}
  {len size count i cell : Nat} {address : Address}

theorem nil : Maps g bytes cellAt 0 [] := ⟨g.measures_zero, by omega, by omega⟩

theorem congr (maps : Maps g bytes cellAt len addresses) (same : ∀ i < len, other i = cellAt i) :
    Maps g bytes other len addresses :=
  ⟨maps.measures, fun i inside => same i inside ▸ maps.lane i inside,
    fun i inside => same i inside ▸ maps.byte i inside⟩

theorem mem (maps : Maps g bytes cellAt len addresses) (inside : i < len)
    (touches : Touches g bytes (cellAt i) address) : address ∈ addresses :=
  have ⟨j, small, is⟩ := touches
  List.mem_of_getElem? (maps.byte i inside j small ▸ is)

theorem touches (maps : Maps g bytes cellAt len addresses) (inside : i < len) :
    ∃ address ∈ addresses, Touches g bytes (cellAt i) address :=
  have small := (maps.measures.byte_lt g.size_pos).2 inside
  ⟨_, List.getElem_mem small, 0, g.size_pos,
    (maps.byte i inside 0 g.size_pos).trans (List.getElem?_eq_getElem small)⟩

theorem exists_index (maps : Maps g bytes cellAt len addresses) (member : address ∈ addresses)
    (lane : Nat) :
    ∃ i < len, cellAt i % g.lanes = lane % g.lanes ∧ Touches g bytes (cellAt i) address := by
  obtain ⟨k, below, rfl⟩ := List.getElem_of_mem member
  obtain ⟨i, j, small, same, rfl⟩ := g.exists_cell k lane
  have inside := (maps.measures.byte_lt small).1 below
  exact ⟨i, inside, (maps.lane i inside).trans same, j, small,
    (maps.byte i inside j small).trans (List.getElem?_eq_getElem below)⟩

theorem subset (maps : Maps g bytes cellAt len addresses) (member : address ∈ addresses) :
    address ∈ bytes :=
  have ⟨_, _, _, _, _, is⟩ := maps.exists_index member 0
  List.mem_of_getElem? is

theorem take (maps : Maps g bytes cellAt len addresses) (part : g.Measures size count)
    (fits : count ≤ len) : Maps g bytes cellAt count (addresses.take size) := by
  refine ⟨?_, fun i _ => maps.lane i (by omega), fun i inside j small => ?_⟩
  · rwa [List.length_take, Nat.min_eq_left ((part.le_iff maps.measures).2 fits)]
  · rw [maps.byte i (by omega) j small, List.getElem?_take_of_lt ((part.byte_lt small).2 inside)]

theorem drop (maps : Maps g bytes cellAt len addresses) (part : g.Measures size count) :
    Maps g bytes (fun i => cellAt (count + i)) (len - count) (addresses.drop size) := by
  refine ⟨List.length_drop ▸ maps.measures.sub part, fun i _ => ?_, fun i _ j small => ?_⟩
  · rw [maps.lane _ (by omega), part.lane_add]
  · rw [maps.byte _ (by omega) j small, part.byte_add, List.getElem?_drop]

theorem append (one : Maps g bytes cellAt len addresses)
    (two : Maps g bytes (fun i => cellAt (len + i)) count others) :
    Maps g bytes cellAt (len + count) (addresses ++ others) := by
  refine ⟨List.length_append ▸ one.measures.add two.measures, fun i _ => ?_, fun i _ j small => ?_⟩
    <;> by_cases low : i < len
  · exact one.lane i low
  · obtain ⟨i, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt low)
    rw [two.lane i (by omega), one.measures.lane_add]
  · rw [one.byte i low j small, List.getElem?_append_left ((one.measures.byte_lt small).2 low)]
  · obtain ⟨i, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt low)
    rw [two.byte i (by omega) j small, one.measures.byte_add,
      List.getElem?_append_right (by omega), Nat.add_sub_cancel_left]

/-- More bytes leave the cells of the earlier ones as they are. -/
theorem grow (maps : Maps g bytes cellAt len addresses) (more : List Address) :
    Maps g (bytes ++ more) cellAt len addresses := by
  refine ⟨maps.measures, maps.lane, fun i inside j small => ?_⟩
  have is := maps.byte i inside j small
  rw [← is, List.getElem?_append_left]
  rw [List.getElem?_eq_getElem ((maps.measures.byte_lt small).2 inside)] at is
  exact (List.getElem?_eq_some_iff.1 is).1

end Maps

/-- The bytes of a unit. -/
def unitBytes (m : Spec.Machine) (unit : Nat) : List Address :=
  (List.range (m.unitSize unit)).map (.reg unit)

theorem mem_unitBytes {m : Spec.Machine} {unit : Nat} {address : Address} :
    address ∈ unitBytes m unit ↔ ∃ byte < m.unitSize unit, .reg unit byte = address := by
  simp [unitBytes]

/-- The byte that the kernel's `address` numbers as `number`. -/
def memoryAt (isBigEndian : Bool) (number : Nat) : Address :=
  let turn offset := if isBigEndian ∧ offset < TOP then TOP - 1 - offset else offset
  if number < 2 * TOP then .memory .frame (turn number)
  else if number < OUTGOING then .memory .incoming (turn (number - 2 * TOP))
  else .memory .outgoing (turn (number - OUTGOING))

variable (input : Input) (cells : Cells) (g : Grain) (bytes : List Address)

/-- `g` is the grain of `cells`. -/
structure HasGrain : Prop where
  shift : cells.shift ≤ 12 ∧ g.size = 2 ^ cells.shift
  lanes : cells.lanes = g.lanes
  lane_of : ∀ regClass : Nat, cells.lane_of[regClass]! < g.lanes ∧
    (cells.lane_of[regClass]! ≠ 0 → g.classOf cells.lane_of[regClass]! = regClass)

/-- `rest` has the cells that a write to `place` reaches outside it. -/
def IsRest (cellAt : Nat → Nat) (len : Nat) (place : Spec.Place) : Prop :=
  ∃ addresses, Maps g bytes cellAt len addresses ∧
    ∀ address ∈ bytes, address ∈ addresses ↔ (machine input.machine).inRest place address = true

/-- The register `number` has the cells `it`. Those of a zero register are the granule of zeros. -/
structure IsRegister (get : Extent → Nat → Nat) (zeros number : Nat) (it : Register) : Prop where
  measures : g.Measures ((machine input.machine).addresses (.reg number) 0).length it.own.len
  zero : input.machine.regs[number]!.is_zero = true →
    ∀ i < it.own.len, get it.own i = zeros + i % g.lanes
  own : input.machine.regs[number]!.is_zero = false →
    Maps g bytes (get it.own) it.own.len ((machine input.machine).addresses (.reg number) 0)
  rest : IsRest input g bytes (get it.rest) it.rest.len (.reg number)

/-- What `lay_out` establishes. -/
structure Layout : Prop extends HasGrain cells g where
  nodup : bytes.Nodup
  measures : g.Measures bytes.length cells.memory.end
  bounds : cells.memory.start ≤ cells.memory.end ∧ cells.memory.end + g.lanes < LISTED
  zero : cells.zero = ⟨cells.memory.end, g.lanes⟩
  registers_first : ∀ cell address, Touches g bytes cell address →
    (cell < cells.memory.start ↔ ∃ unit byte, address = .reg unit byte)
  tracked : ∀ unit byte, .reg unit byte ∈ bytes →
    unit < 256 ∧ cells.tracked.has unit = true ∧ byte < (machine input.machine).unitSize unit
  unit : ∀ unit < 256, cells.tracked.has unit = true →
    Maps g bytes (cells.units[unit]!.first + ·) cells.units[unit]!.len
      (unitBytes (machine input.machine) unit)
  run : ∀ index < cells.runs.size, let run := cells.runs[index]!
    Maps g bytes (cells.run_starts[index]! + ·) ((run.end - run.start) / g.size * g.lanes)
      ((List.range' run.start ((run.end - run.start) / g.size * g.size)).map
        (memoryAt input.machine.is_big_endian))
  outgoing_end : cells.outgoing.first + cells.outgoing.len = cells.memory.end
  outgoing : ∀ cell offset, Touches g bytes cell (.memory .outgoing offset) →
    cells.outgoing.first ≤ cell
  register : ∀ number : Nat, cells.registers[number]!.own.len ≠ 0 →
    number < input.machine.regs.size ∧
      IsRegister input g bytes cells.get cells.memory.end number cells.registers[number]! ∧
      ∀ unit, input.machine.regs[number]!.rest.has unit = true → cells.reached.has unit = true

/-- Whether `place` is a zero register. -/
def IsZeroRegister (place : Place) : Prop :=
  place.area = .Reg ∧ input.machine.regs[place.index]!.is_zero = true

/-- `extent` has the cells of `place`, which has `size` bytes if it is a slot. -/
structure Occupies (it : Place) (size : Nat) (extent : Extent) : Prop where
  storage : it.is_storage = true
  register : it.area = .Reg → it.index < input.machine.regs.size
  measures : g.Measures ((machine input.machine).addresses (place it) size).length extent.len
  zero : IsZeroRegister input it → ∀ i < extent.len,
    cells.get extent i = cells.memory.end + i % g.lanes
  own : ¬IsZeroRegister input it →
    Maps g bytes (cells.get extent) extent.len ((machine input.machine).addresses (place it) size)
  rest : IsRest input g bytes (cells.get (cells.restOf it)) (cells.restOf it).len (place it)
  reached : ∀ unit byte, (machine input.machine).inRest (place it) (.reg unit byte) = true →
    cells.reached.has unit = true

variable {input cells g bytes} {cell other size len i : Nat} {address : Address}
  {addresses : List Address} {cellAt : Nat → Nat}

/-- How the kernel asks whether a granule divides `size`. -/
private theorem HasGrain.divides (has : HasGrain cells g) {bits : Nat} (wide : 12 < bits)
    (same : Rust.shl bits (Rust.shr bits size cells.shift) cells.shift = size) :
    Rust.shr bits size cells.shift = size / g.size ∧ size = size / g.size * g.size := by
  have small : cells.shift % bits = cells.shift := Nat.mod_eq_of_lt (by have := has.shift; omega)
  simp only [Rust.shl, Rust.shr, small, Nat.shiftRight_eq_div_pow, Nat.shiftLeft_eq,
    ← has.shift.2] at same ⊢
  have := Nat.mod_le (size / g.size * g.size) (2 ^ bits)
  have := Nat.div_mul_le_self size g.size
  exact ⟨trivial, by omega⟩

theorem HasGrain.of_size (has : HasGrain cells g) : wp (cells.of_size size) (g.Measures size) := by
  wp_simp [Cells.of_size]
  intro same _
  have ⟨granules, whole⟩ := has.divides (by omega) same
  exact ⟨_, whole, by rw [granules, has.lanes]⟩

theorem Touches.mem (touches : Touches g bytes cell address) : address ∈ bytes :=
  have ⟨_, _, is⟩ := touches
  List.mem_of_getElem? is

theorem top_eq : OUTGOING = 4 * TOP ∧ 17179869184 = 2 * TOP := by decide

/-- Different numbers are different bytes. -/
theorem memoryAt_injective {order : Bool} {one other : Nat}
    (same : memoryAt order one = memoryAt order other) : one = other := by
  have := top_eq
  unfold memoryAt at same
  generalize TOP = top, OUTGOING = outgoing at *
  grind

/-- `address` numbers the bytes of a slot from the least significant on. -/
theorem address_spec {it : Place} (isMemory : it.is_memory = true) :
    wp (Kernel.address input it size) fun start =>
      (machine input.machine).addresses (place it) size =
        (List.range' start size).map (memoryAt input.machine.is_big_endian) := by
  obtain ⟨area, offset⟩ := it
  cases area <;> first | (cases isMemory; done) | skip
  all_goals
    wp_simp [Kernel.address, top_eq.1, top_eq.2]
    intro _ _ _
    simp only [place, Spec.Machine.addresses, List.range'_eq_map_range, List.map_map]
    refine List.map_congr_left fun i inside => ?_
    have := List.mem_range.1 inside
    rw [show (machine input.machine).isBigEndian = input.machine.is_big_endian from rfl]
    simp only [Function.comp, memoryAt, top_eq.1]
    generalize TOP = top at *
    grind

namespace Layout
variable (layout : Layout input cells g bytes)
include layout

theorem recount (count : Nat) : Layout input { cells with count } g bytes :=
  { layout with toHasGrain := { layout.toHasGrain with } }

theorem touches_lt (touches : Touches g bytes cell address) : cell < cells.memory.end :=
  have ⟨_, small, is⟩ := touches
  (layout.measures.byte_lt small).1 (List.getElem?_eq_some_iff.1 is).1

theorem cell_unique (one : Touches g bytes cell address) (two : Touches g bytes other address)
    (lane : cell % g.lanes = other % g.lanes) : cell = other :=
  have ⟨_, small, is⟩ := one
  have ⟨_, also, same⟩ := two
  g.cell_unique small also ((List.getElem?_inj (List.getElem?_eq_some_iff.1 is).1 layout.nodup).1
    (is.trans same.symm)) lane

theorem maps_lt (maps : Maps g bytes cellAt len addresses) (inside : i < len) :
    cellAt i < cells.memory.end :=
  have ⟨_, _, touches⟩ := maps.touches inside
  layout.touches_lt touches

/-- An extent has every cell of its bytes. -/
theorem complete (maps : Maps g bytes cellAt len addresses) (member : address ∈ addresses)
    (touches : Touches g bytes cell address) : ∃ i < len, cellAt i = cell :=
  have ⟨i, inside, lane, also⟩ := maps.exists_index member cell
  ⟨i, inside, layout.cell_unique also touches lane⟩

theorem maps_get {first : Nat} (maps : Maps g bytes (first + ·) len addresses) :
    Maps g bytes (cells.get ⟨first, len⟩) len addresses :=
  maps.congr fun _ inside => get_consecutive <| by
    have := layout.maps_lt maps inside
    have := layout.bounds
    dsimp only
    omega

theorem slot {start : Nat} :
    wp (cells.slot start size) fun extent => Maps g bytes (cells.get extent) extent.len
      ((List.range' start size).map (memoryAt input.machine.is_big_endian)) := by
  wp_simp [Cells.slot]
  refine fun ⟨_, _, found⟩ _ => ?_
  wp_simp
  intro _ inside low _ _ high aligned _ _ _
  wp_call layout.of_size with len measures
  have whole := layout.run found inside
  dsimp only at whole
  generalize cells.runs[found]! = run at *
  obtain ⟨offset, rfl⟩ := Nat.exists_eq_add_of_le low
  rw [Nat.add_sub_cancel_left] at *
  have ⟨granules, exact⟩ := layout.divides (by omega) aligned
  have before : g.Measures offset (offset / g.size * g.lanes) := ⟨_, exact, rfl⟩
  have fits : offset + size ≤ (run.end - run.start) / g.size * g.size := by
    obtain ⟨count, is, -⟩ := before.add measures
    exact is ▸ Nat.mul_le_mul_right _ ((Nat.le_div_iff_mul_le g.size_pos).2 (by omega))
  have room := ((before.add measures).le_iff ⟨_, rfl, rfl⟩).1 fits
  have part := (whole.drop before).take measures (by omega)
  have small : offset / g.size < 4294967296 := by
    have := Nat.le_mul_of_pos_right (offset / g.size) g.lanes_pos
    have := layout.bounds
    have : LISTED = 2147483648 := rfl
    have := fun inside => layout.maps_lt (i := offset / g.size * g.lanes - 1) whole inside
    omega
  rw [granules, Nat.mod_eq_of_lt small, layout.lanes]
  rw [← List.map_drop, ← List.map_take, List.drop_range', Nat.mul_one,
    List.take_range'_of_length_ge (by omega)] at part
  exact layout.maps_get (part.congr fun _ _ => Nat.add_assoc ..)

theorem extent {it : Place} :
    wp (cells.extent input it size) (Occupies input cells g bytes it size) := by
  wp_simp [Cells.extent]
  refine ⟨fun notRegister isMemory => ?_, fun isRegister _ named => ?_⟩
  · wp_call address_spec isMemory with start is
    wp_call layout.slot with extent maps
    rw [← is] at maps
    have noRest address : (machine input.machine).inRest (place it) address = false := by
      unfold place; split <;> first | rfl | contradiction
    exact ⟨by simp [Place.is_storage, isMemory], (absurd · notRegister), maps.measures,
      (absurd ·.1 notRegister), fun _ => maps,
      ⟨[], by rw [Cells.restOf, if_neg notRegister]; exact .nil, by simp [noRest]⟩, by
        simp [noRest]⟩
  · have ⟨exists', register, reached⟩ := layout.register _ named
    have is : place it = .reg it.index := by simp only [place, isRegister]
    refine ⟨by simp [Place.is_storage, isRegister], fun _ => exists', is ▸ register.measures,
      (register.zero ·.2), fun nonzero => is ▸ register.own ?_, ?_, fun unit _ has =>
      reached unit ?_⟩
    · simpa [IsZeroRegister, isRegister] using nonzero
    · rw [Cells.restOf, if_pos isRegister, is]; exact register.rest
    · rw [is] at has; exact (Bool.and_eq_true_iff.1 has).2

/-- What the rules for locations need. -/
theorem slotsShareCells : SlotsShareCells input cells := by
  intro one other size otherSize first second isMemory also found found' ⟨address, member, reaches⟩
  have maps {it size extent} (isMemory : Place.is_memory it = true)
      (found : cells.extent input it size = some extent) :=
    (layout.extent.elim found).own fun zero => by simp [Place.is_memory, zero.1] at isMemory
  have shared : address ∈ (machine input.machine).addresses (place one) size :=
    reaches.resolve_right <| by
      obtain ⟨area, _⟩ := one
      cases area <;> first | (cases isMemory; done) | exact Bool.false_ne_true
  have ⟨j, inside, _, touches⟩ := (maps also found').exists_index member 0
  have ⟨i, within, same⟩ := layout.complete (maps isMemory found) shared touches
  exact ⟨i, within, j, inside,
    fun _ is _ is' => by rw [cell_spec.elim is, cell_spec.elim is', same]⟩

end Layout
end Proof
