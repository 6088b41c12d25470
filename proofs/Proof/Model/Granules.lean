import Proof.Model.Registers
import Proof.Rules.Lookup
/-! `Cells.lay_out` cuts the units and then memory into granules, and so establishes `Layout`. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Address)

variable {input : Input} {cells : Cells} {plan : Plan} {g : Grain} {bytes more : List Address}
  {count len cell : Nat} {address : Address}

private theorem add_count : wp (cells.add len) fun after =>
    after = ({ cells with count := cells.count + len }, ⟨cells.count, len⟩) ∧
      cells.count + len < LISTED := by
  wp_simp [Cells.add, row]
  intro _ small _
  rw [Nat.mod_eq_of_lt (show len < 4294967296 by simp only [LISTED] at small; omega)]
  exact ⟨rfl, by omega⟩

/-- New bytes get the next cells. -/
private theorem maps_next (old : g.Measures bytes.length count) (new : g.Measures more.length len) :
    Maps g (bytes ++ more) (count + ·) len more :=
  ⟨new, fun _ _ => old.lane_add, fun _ _ _ _ => by
    rw [old.byte_add, List.getElem?_append_right (by omega), Nat.add_sub_cancel_left]⟩

private theorem touches_append (measures : g.Measures bytes.length count)
    (touches : Touches g (bytes ++ more) cell address) :
    cell < count ∧ Touches g bytes cell address ∨ count ≤ cell ∧ address ∈ more := by
  obtain ⟨j, small, is⟩ := touches
  have := measures.byte_lt (cell := cell) small
  rw [List.getElem?_append] at is
  split at is
  · exact .inl ⟨by omega, j, small, is⟩
  · exact .inr ⟨by omega, List.mem_of_getElem? is⟩

/-! ## Units -/

/-- `bytes` are those of the units that are `seen`, which have the first `count` cells. -/
private structure UnitsLaid (m : Spec.Machine) (g : Grain) (seen : Nat → Prop)
    (units : Array Extent) (count : Nat) (bytes : List Address) : Prop where
  nodup : bytes.Nodup
  measures : g.Measures bytes.length count
  members : ∀ address ∈ bytes, ∃ unit, seen unit ∧ address ∈ unitBytes m unit
  maps : ∀ unit, seen unit → Maps g bytes (units[unit]!.first + ·) units[unit]!.len
    (unitBytes m unit)

private theorem lay_out_units_spec (facts : MachineFacts input.machine) (grain : HasGrain cells g)
    (none : cells.count = 0) :
    wp (cells.lay_out_units input plan) fun after => ∃ tracked units count bytes,
      after = { cells with tracked, units, count } ∧
      (∀ unit < 256, tracked.has unit = (machine input.machine).hasUnit (regs plan.regs) unit) ∧
      UnitsLaid (machine input.machine) g (fun unit => unit < 256 ∧ tracked.has unit = true) units
        count bytes := by
  wp_simp [Cells.lay_out_units]
  wp_call units_spec facts _ with tracked are
  wp_call next_spec _ _ with first start
  refine wp_members (fun seen after => ∃ units count bytes,
    after = { cells with tracked, units, count } ∧
    UnitsLaid (machine input.machine) g seen units count bytes) start
    ⟨_, _, [], rfl, .nil, none ▸ g.measures_zero, nofun, nofun⟩ ?_
    fun _ _ ⟨_, _, _, same, laid⟩ => ⟨_, _, _, _, same, are, laid⟩
  rintro seen unit _ - - fresh ⟨units, count, bytes, rfl, laid⟩
  wp_simp [Cells.lay_out_units.loop1]
  intro _
  wp_call HasGrain.of_size (g := g) { grain with } with len measures
  wp_call add_count with _ ⟨rfl, -⟩ inside _
  wp_call next_spec _ _ with _ next
  replace measures : g.Measures (unitBytes (machine input.machine) unit).length len := by
    rwa [unitBytes, List.length_map, List.length_range]
  refine ⟨next, _, _, bytes ++ unitBytes (machine input.machine) unit, rfl, ?_,
    List.length_append ▸ laid.measures.add measures, fun address member => ?_, fun other is => ?_⟩
  · refine List.nodup_append.2 ⟨laid.nodup, List.Pairwise.map _ (by simp) List.nodup_range, ?_⟩
    rintro address old _ new rfl
    obtain ⟨other, earlier, member⟩ := laid.members _ old
    obtain ⟨_, _, rfl⟩ := mem_unitBytes.1 member
    obtain ⟨_, _, ⟨⟩⟩ := mem_unitBytes.1 new
    exact fresh earlier
  · exact (List.mem_append.1 member).elim (fun old => (laid.members _ old).imp fun _ =>
      .imp_left .inl)
      fun new => ⟨_, .inr rfl, new⟩
  · rw [get_set]
    split
    · rename_i same; cases same.1; exact maps_next laid.measures measures
    · rename_i differs; exact (laid.maps _ (is.resolve_right (differs ⟨·, inside⟩))).grow _

/-! ## Memory -/

private theorem memoryAt_memory (order : Bool) (number : Nat) :
    ∃ area offset, memoryAt order number = .memory area offset ∧
      (area = .outgoing → OUTGOING ≤ number) := by
  unfold memoryAt
  dsimp only
  split
  · exact ⟨_, _, rfl, nofun⟩
  · split
    · exact ⟨_, _, rfl, nofun⟩
    · exact ⟨_, _, rfl, fun _ => by omega⟩

/-- `more` are the bytes of `runs`, which end by `reached`. Their cells follow those of `bytes`. -/
private structure RunsLaid (order : Bool) (g : Grain) (bytes more : List Address) (runs : Array Run)
    (starts : Array Nat) (count reached beforeOutgoing : Nat) : Prop where
  nodup : more.Nodup
  measures : g.Measures (bytes ++ more).length count
  members : ∀ address ∈ more, ∃ number < reached, memoryAt order number = address
  size : starts.size = runs.size
  maps : ∀ index < runs.size, let run := runs[index]!
    Maps g (bytes ++ more) (starts[index]! + ·) ((run.end - run.start) / g.size * g.lanes)
      ((List.range' run.start ((run.end - run.start) / g.size * g.size)).map (memoryAt order))
  before : beforeOutgoing ≤ count
  outgoing : ∀ cell offset, Touches g (bytes ++ more) cell (.memory .outgoing offset) →
    beforeOutgoing ≤ cell

private theorem RunsLaid.push {order : Bool} {runs : Array Run} {starts : Array Nat}
    {reached before : Nat} (laid : RunsLaid order g bytes more runs starts count reached before)
    (registers : ∀ area offset, .memory area offset ∉ bytes) (run : Run) (low : reached ≤ run.start)
    (ordered : run.start ≤ run.end) :
    let next := count + (run.end - run.start) / g.size * g.lanes
    ∃ more, RunsLaid order g bytes more (runs.push run) (starts.push count) next run.end
      (if run.end ≤ OUTGOING then next else before) := by
  intro next
  have := Nat.div_mul_le_self (run.end - run.start) g.size
  generalize is : (List.range' run.start ((run.end - run.start) / g.size * g.size)).map
    (memoryAt order) = new
  have measures : g.Measures new.length ((run.end - run.start) / g.size * g.lanes) :=
    ⟨_, by simp [← is], rfl⟩
  have within address (member : address ∈ new) :
      ∃ number, run.start ≤ number ∧ number < run.end ∧ memoryAt order number = address := by
    obtain ⟨number, inside, same⟩ := List.mem_map.1 (is ▸ member)
    have := List.mem_range'_1.1 inside
    exact ⟨number, by omega, by omega, same⟩
  have members address (member : address ∈ more ++ new) : ∃ number < run.end,
    memoryAt order number = address :=
    (List.mem_append.1 member).elim (fun old => (laid.members _ old).imp fun _ =>
      .imp_left (by omega))
      fun new => (within _ new).imp fun _ => (·.2)
  refine ⟨more ++ new, List.nodup_append.2 ⟨laid.nodup, ?_, ?_⟩, ?_, members, by simp [laid.size],
    fun index inside => ?_, by have := laid.before; split <;> omega, fun cell offset touches => ?_⟩
  · exact is ▸ List.Pairwise.map _ (fun _ _ => mt memoryAt_injective) (List.nodup_range' ..)
  · rintro address old _ fresh rfl
    obtain ⟨_, _, rfl⟩ := laid.members _ old
    obtain ⟨_, _, _, same⟩ := within _ fresh
    have := memoryAt_injective same
    omega
  · rw [← List.append_assoc, List.length_append]; exact laid.measures.add measures
  · rw [← List.append_assoc, get_push, get_push, laid.size]
    split
    · exact is ▸ maps_next laid.measures (is ▸ measures)
    · exact (laid.maps index (by rw [Array.size_push] at inside; omega)).grow _
  · split
    · obtain ⟨number, _, same⟩ :=
        members _ ((List.mem_append.1 touches.mem).resolve_left (registers _ _))
      have ⟨_, _, is, high⟩ := memoryAt_memory order number
      cases is.symm.trans same
      have := high rfl
      omega
    · rcases touches_append laid.measures (List.append_assoc .. ▸ touches) with ⟨_, old⟩ | ⟨high, _⟩
      · exact laid.outgoing _ _ old
      · exact Nat.le_trans laid.before high

private theorem lay_out_memory_spec (order : Bool) (grain : HasGrain cells g)
    (measures : g.Measures bytes.length cells.count)
      (registers : ∀ area offset, .memory area offset ∉ bytes) :
    wp (cells.lay_out_memory plan) fun after => ∃ runs run_starts count reached before more,
      after = { cells with
        runs, run_starts, count, memory := ⟨cells.count, count⟩
        outgoing := ⟨before, count - before⟩ } ∧
      RunsLaid order g bytes more runs run_starts count reached before := by
  wp_simp [Cells.lay_out_memory]
  refine wp_forBelow (fun _ (state : Cells × Nat × Nat) => ∃ runs run_starts count more,
    state.1 = { cells with
      runs, run_starts, count, memory := ⟨cells.count, cells.memory.end⟩ } ∧
    RunsLaid order g bytes more runs run_starts count state.2.1 state.2.2)
    ⟨_, _, _, [], rfl, .nil, by simpa using measures, nofun, rfl, nofun, Nat.le_refl _,
      fun _ _ touches => absurd (by simpa using touches.mem) (registers _ _)⟩ ?_ ?_
  · rintro index ⟨_, reached, before⟩ _ ⟨runs, starts, count, more, ⟨⟩, laid⟩
    have granules size : Rust.shr 64 size cells.shift * cells.lanes = size / g.size * g.lanes := by
      rw [Rust.shr, Nat.mod_eq_of_lt (by have := grain.shift; omega), Nat.shiftRight_eq_div_pow,
        grain.shift.2, grain.lanes]
    wp_simp [Cells.lay_out_memory.loop1, granules]
    intro _ low ordered _ _ _
    wp_call add_count with _ ⟨rfl, -⟩
    have ⟨_, laid⟩ := laid.push registers _ low ordered
    exact ⟨_, _, _, _, rfl, laid⟩
  · rintro ⟨_, reached, before⟩ ⟨runs, starts, count, more, ⟨⟩, laid⟩ _
    exact ⟨_, _, _, _, _, _, rfl, laid⟩

/-! ## The whole -/

theorem lay_out_spec (cells : Cells) (plan : Plan) (facts : MachineFacts input.machine) :
    wp (cells.lay_out input plan) fun new =>
      ∃ g bytes, Layout input new g bytes ∧ new.count = new.memory.end + g.lanes := by
  let g : Grain := ⟨2 ^ plan.shift, plan.extended.size + 1, (plan.extended[· - 1]!),
    Nat.two_pow_pos _, by omega⟩
  wp_simp [Cells.lay_out]
  intro shift _ _ _
  refine wp_forRange (fun _ after => ∃ lane_of,
    after = { cells with shift := plan.shift, lanes := g.lanes, lane_of } ∧
    ∀ regClass : Nat, lane_of[regClass]! < g.lanes ∧
      (lane_of[regClass]! ≠ 0 → g.classOf lane_of[regClass]! = regClass))
    ⟨_, rfl, fun regClass => ?_⟩ ?_ ?_
  · have zero : (Array.replicate input.machine.classes.size 0)[regClass]! = 0 :=
      if inside : regClass < input.machine.classes.size then get_replicate inside
      else get_outside (by simpa using inside)
    exact zero.symm ▸ ⟨g.lanes_pos, (absurd rfl ·)⟩
  · rintro lane _ _ high ⟨lanes, rfl, sofar⟩
    wp_simp [Cells.lay_out.loop1]
    refine fun _ _ _ => ⟨_, rfl, fun regClass => ?_⟩
    rw [get_set]
    split
    · rename_i same; exact ⟨high, fun _ => same.1.symm⟩
    · exact sofar _
  rintro _ ⟨lane_of, rfl, lanes⟩
  dsimp only
  wp_call lay_out_units_spec (g := g) facts ⟨⟨shift, rfl⟩, rfl, lanes⟩ rfl
    with _ ⟨tracked, _, start, bytes, rfl, are, units⟩
  dsimp only
  have register address (member : address ∈ bytes) : ∃ unit byte, address = .reg unit byte ∧
      unit < 256 ∧ tracked.has unit = true ∧ byte < (machine input.machine).unitSize unit :=
    have ⟨unit, seen, inside⟩ := units.members _ member
    have ⟨byte, small, same⟩ := mem_unitBytes.1 inside
    ⟨unit, byte, same.symm, seen.1, seen.2, small⟩
  have registers area offset (member : .memory area offset ∈ bytes) : False := by
    obtain ⟨_, _, same, _⟩ := register _ member
    cases same
  wp_call lay_out_memory_spec (g := g) input.machine.is_big_endian ⟨⟨shift, rfl⟩, rfl, lanes⟩
    units.measures registers
    with _ ⟨_, _, stop, _, before, more, rfl, runs⟩
  have memory unit byte (member : .reg unit byte ∈ more) : False := by
    have ⟨number, _, same⟩ := runs.members _ member
    have ⟨_, _, is, _⟩ := memoryAt_memory input.machine.is_big_endian number
    cases is.symm.trans same
  wp_call add_count with _ ⟨rfl, small⟩
  dsimp only at small ⊢
  refine (list_registers_spec (g := g) (bytes := bytes ++ more) facts ?_ ?_).mono
    fun _ ⟨layout, count, same⟩ =>
    ⟨_, _, layout, by rw [count, same]⟩
  case refine_2 => exact are
  refine {
    shift := ⟨shift, rfl⟩, lanes := rfl, lane_of := lanes, measures := runs.measures, zero := rfl
    bounds := ⟨(units.measures.le_iff runs.measures).1 (by simp), small⟩
    unit := fun _ small has => (units.maps _ ⟨small, has⟩).grow _
    run := runs.maps, outgoing_end := Nat.add_sub_cancel' runs.before, outgoing := runs.outgoing
    register := fun _ named => (named rfl).elim
    nodup := List.nodup_append.2 ⟨units.nodup, runs.nodup, ?_⟩, registers_first := ?_, tracked :=
      ?_ }
  · rintro address first _ second rfl
    obtain ⟨_, _, rfl, _⟩ := register _ first
    exact memory _ _ second
  · intro cell address touches
    rcases touches_append units.measures touches with ⟨low, old⟩ | ⟨high, new⟩
    · exact iff_of_true low ((register _ old.mem).imp fun _ => .imp fun _ => (·.1))
    · exact iff_of_false (Nat.not_lt.2 high) fun ⟨_, _, is⟩ => memory _ _ (is ▸ new)
  · intro unit byte member
    obtain ⟨_, _, ⟨⟩, all⟩ := register _ ((List.mem_append.1 member).resolve_right (memory _ _))
    exact all

end Proof
