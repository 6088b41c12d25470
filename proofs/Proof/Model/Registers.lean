import Proof.Calls
import Proof.Model.Layout
/-! How `Cells.list_registers` finds the cells of each register, from those of its units. -/
namespace Proof
open Kernel hiding place
open Spec.Decode
open Spec (Address)

/-- A loop over the members of `mask`. Its invariant is told which it has seen. -/
theorem wp_members {σ : Type} {mask : Mask} {body : σ × Nat → Option (σ × Nat)} {state : σ}
    {first : Nat} {post : σ × Nat → Prop} (invariant : (Nat → Prop) → σ → Prop)
    (start : IsNext mask 0 first) (before : invariant (fun _ => False) state)
    (step : ∀ seen member state, member < 256 → mask.has member = true → ¬seen member →
      invariant seen state → wp (body (state, member)) fun after =>
        IsNext mask (member + 1) after.2 ∧ invariant (fun it => seen it ∨ it = member) after.1)
    (after : ∀ state last, invariant (fun it => it < 256 ∧ mask.has it = true) state →
      post (state, last)) :
    wp (Rust.whileLoop (fun state => some (decide (state.2 < REGS))) body (state, first)) post := by
  have recast {one other : Nat → Prop} {state} (holds : invariant one state)
      (same : ∀ it, one it ↔ other it) : invariant other state :=
    (funext fun it => propext (same it) : one = other) ▸ holds
  refine wp_while (fun state => state.2 ≤ 256 ∧ (state.2 < 256 → mask.has state.2 = true) ∧
    invariant (fun it => it < state.2 ∧ mask.has it = true) state.1)
    ⟨start.bounded, start.member, recast before fun _ => ⟨nofun, fun is => start.unseen is.2 is.1⟩⟩
      ?_
  rintro ⟨state, member⟩ ⟨_, has, holds⟩
  wp_simp [REGS]
  refine ⟨fun inside => ?_, fun _ => after _ _ (by rwa [show member = 256 by omega] at holds)⟩
  wp_call step _ _ _ inside (has inside) (Nat.lt_irrefl _ ·.1) holds with _ ⟨next, holds⟩
  refine ⟨next.bounded, next.member, recast holds fun it => ?_⟩
  have := next.seen (reg := it) inside
  have := has inside
  grind

variable {input : Input} {base cells : Cells} {g : Grain} {bytes addresses : List Address}
  {listed earlier : List Nat} {number : Nat}

/-- `listed` has the cells of the bytes at `addresses`. -/
private def AreCells (g : Grain) (bytes : List Address) (listed : List Nat)
    (addresses : List Address) : Prop :=
  Maps g bytes (listed[·]!) listed.length addresses

private theorem AreCells.small (are : AreCells g bytes listed addresses)
    (layout : Layout input base g bytes) :
    ∀ i < listed.length, listed[i]! < LISTED := fun i inside => by
  have := layout.maps_lt are inside
  have := layout.bounds
  omega

private theorem list_spec (layout : Layout input base g bytes) {unit : Nat} (small : unit < 256)
    (tracked : base.tracked.has unit = true) (same : cells.lists.toList = earlier ++ listed)
    (are : AreCells g bytes listed addresses) :
    wp (cells.list base.units[unit]!) fun after => ∃ lists more, after = { cells with lists } ∧
      lists.toList = earlier ++ more ∧
      AreCells g bytes more (addresses ++ unitBytes (machine input.machine) unit) := by
  have maps := layout.unit unit small tracked
  generalize base.units[unit]! = extent at maps
  refine wp_forBelow (fun next after => ∃ lists, after = { cells with lists } ∧
    lists.toList = earlier ++ (listed ++ List.range' extent.first next)) ⟨_, rfl, by simp [same]⟩ ?_
      ?_
  · rintro next _ _ ⟨lists, rfl, same⟩
    wp_simp [Cells.list.loop1, Extent.at]
    exact fun _ => ⟨_, rfl, by simp [same, List.range'_concat]⟩
  · rintro _ ⟨lists, is, same⟩
    refine ⟨lists, _, is, same, ?_⟩
    rw [AreCells, List.length_append, List.length_range']
    exact .append (.congr are fun i inside => by simp [List.getElem?_append_left inside])
      (maps.congr fun i inside => by simp [inside])

/-- `extent` has the cells `listed`, whatever is added to `lists`. -/
private def Spells (lists : Array Nat) (extent : Extent) (listed : List Nat) : Prop :=
  extent.len = listed.length ∧ ∀ later : Cells, lists.toList <+: later.lists.toList →
    ∀ i < listed.length, later.get extent i = listed[i]!

private theorem Spells.maps {lists : Array Nat} {extent : Extent} {later : Cells}
    (spells : Spells lists extent listed) (are : AreCells g bytes listed addresses)
    (grown : lists.toList <+: later.lists.toList) :
      Maps g bytes (later.get extent) extent.len addresses :=
  spells.1 ▸ Maps.congr are (spells.2 later grown)

private theorem listed_since_spec (same : cells.lists.toList = earlier ++ listed)
    (small : ∀ i < listed.length, listed[i]! < LISTED) :
    wp (cells.listed_since earlier.length) (Spells cells.lists · listed) := by
  have size : cells.lists.size = earlier.length + listed.length := by
    rw [← Array.length_toList, same, List.length_append]
  have get {lists : Array Nat} (grown : cells.lists.toList <+: lists.toList) i
    (inside : i < listed.length) :
      lists[earlier.length + i]! = listed[i]! := by
    obtain ⟨_, is⟩ := grown
    rw [← Array.getElem!_toList, ← is, same]
    simp [List.getElem?_append_right, List.getElem?_append_left inside]
  simp only [Cells.listed_since, wp_bind, wp_sub, size, Nat.add_sub_cancel_left]
  refine fun _ => wp.mono (post := fun first => 0 < listed.length → listed[0]! = first) ?_
    fun first head => ?_
  · wp_simp
    exact ⟨by omega, fun _ _ some => (get (List.prefix_refl _) 0 some).symm⟩
  refine wp_forRange (fun next (all : Bool) => all = true → ∀ i < next, i < listed.length →
    listed[i]! = first + i)
    (fun _ i _ inside => by obtain rfl : i = 0 := (by omega); exact head inside)
      (fun next _ _ inside sofar => ?_) fun _ all => ?_
  · wp_simp [Cells.listed_since.loop1, Extent.at, row, get (List.prefix_refl _) next inside,
      Nat.forall_lt_succ_right]
    exact fun _ _ _ is last => ⟨sofar is, fun _ => last⟩
  wp_simp [row]
  refine ⟨fun is => ⟨rfl, fun _ _ i inside => ?_⟩, fun _ _ => ⟨rfl, fun _ grown i inside => ?_⟩⟩
  · have same := all is i (by omega) inside
    exact (get_consecutive (same ▸ small i inside)).trans same.symm
  · rw [Cells.get, if_neg (by dsimp only; omega), ← get grown i inside]
    exact congrArg _ (by dsimp only; omega)

/-- `cells` is `base`, but for what is said of registers. -/
private def Differs (base cells : Cells) : Prop :=
  ∃ registers lists reached, cells = { base with registers, lists, reached }

private theorem list_own_spec (layout : Layout input base g bytes) (differs : Differs base cells)
    (tracked : ∀ unit ∈ ((machine input.machine).reg number).units, unit < 256 ∧
      base.tracked.has unit = true) :
    wp (cells.list_own input input.machine.regs[number]!) fun after => ∃ lists listed,
      after.1 = { cells with lists } ∧ cells.lists.toList <+: lists.toList ∧
        Spells lists after.2 listed ∧
      g.Measures ((machine input.machine).addresses (.reg number) 0).length listed.length ∧
      if input.machine.regs[number]!.is_zero then ∀ i < listed.length,
        listed[i]! = base.memory.end + i % g.lanes
      else AreCells g bytes listed ((machine input.machine).addresses (.reg number) 0) := by
  obtain ⟨registers, old, reached, rfl⟩ := differs
  wp_simp [Cells.list_own]
  refine wp_forRange (fun next after =>
    ∃ lists listed, after = { base with registers, lists, reached } ∧
    lists.toList = old.toList ++ listed ∧ AreCells g bytes listed
      ((items input.machine.units ⟨input.machine.regs[number]!.row.start, next⟩).flatMap
        (unitBytes (machine input.machine))))
    ⟨_, [], rfl, by simp, by rw [items_nil (Nat.le_refl _)]; exact .nil⟩ ?_ ?_
  · rintro next _ low high ⟨lists, listed, rfl, same, are⟩
    have ⟨small, tracked⟩ := tracked _ (mem_items.2 ⟨next, ⟨low, high⟩, rfl⟩)
    wp_simp [Cells.list_own.loop1, items_snoc low, List.flatMap_append, List.flatMap_singleton]
    exact fun _ _ => list_spec layout small tracked same are
  rintro _ ⟨lists, listed, rfl, same, are⟩ _ _
  replace are : AreCells g bytes listed ((machine input.machine).addresses (.reg number) 0) := by
    rw [items] at are
    rwa [show ∀ a b : Nat, max a b - a = b - a by omega] at are
  have size : lists.size - old.size = listed.length := by
    rw [← Array.length_toList, same]; simp
  refine wp_any fun _ _ => ?_
  wp_simp [Rust.join, size]
  refine ⟨fun zero => ?_, fun plain => (listed_since_spec same (are.small layout)).mono
    fun _ spells =>
    ⟨_, _, rfl, ⟨_, same.symm⟩, spells, are.measures, by rwa [if_neg (ne_true_of_eq_false plain)]⟩⟩
  refine wp_forBelow (fun next after => ∃ lists, after = { base with registers, lists, reached } ∧
    lists.toList = old.toList ++ (List.range next).map (base.memory.end + · % g.lanes))
    ⟨_, rfl, by simp [Rust.truncate, same]⟩ ?_ ?_
  · rintro next _ _ ⟨lists, rfl, same⟩
    wp_simp [Cells.list_own.loop2, Extent.at]
    exact fun _ _ => ⟨_, rfl, by simp [same, List.range_succ, layout.zero, layout.lanes]⟩
  rintro _ ⟨lists, rfl, same⟩
  refine (listed_since_spec same fun i inside => ?_).mono fun _ spells =>
    ⟨_, _, rfl, ⟨_, same.symm⟩, spells, by simpa using are.measures, by simp +contextual [zero]⟩
  have := Nat.mod_lt i g.lanes_pos
  have := layout.bounds
  rw [getElem!_pos _ i inside, List.getElem_map, List.getElem_range]
  omega

private theorem list_rest_spec (layout : Layout input base g bytes) (differs : Differs base cells) :
    wp (cells.list_rest input.machine.regs[number]!) fun after =>
      ∃ lists, after.1 = { cells with lists } ∧
      cells.lists.toList <+: lists.toList ∧ ∀ later : Cells, lists.toList <+: later.lists.toList →
        IsRest input g bytes (later.get after.2) after.2.len (.reg number) := by
  obtain ⟨registers, old, reached, rfl⟩ := differs
  wp_simp [Cells.list_rest]
  wp_call next_spec _ _ with first start
  refine wp_members (fun seen after => ∃ lists listed addresses,
    after = { base with registers, lists, reached } ∧
    lists.toList = old.toList ++ listed ∧ AreCells g bytes listed addresses ∧
    ∀ address, address ∈ addresses ↔ ∃ unit, seen unit ∧
      address ∈ unitBytes (machine input.machine) unit)
    start ⟨_, [], [], rfl, by simp, .nil, by simp⟩ ?_ ?_
  · rintro seen unit _ small has - ⟨lists, listed, addresses, rfl, same, are, all⟩
    wp_simp [Cells.list_rest.loop1]
    intro _
    wp_call list_spec layout small (Bool.and_eq_true_iff.1 (has_and ▸ has)).2 same are
      with _ ⟨_, _, rfl, is, more⟩ _
    wp_call next_spec _ _ with _ next
    exact ⟨next, _, _, _, rfl, is, more, by simp [all, or_and_right, exists_or]⟩
  rintro _ _ ⟨lists, listed, addresses, rfl, same, are, all⟩
  wp_call listed_since_spec same (are.small layout) with _ spells
  refine ⟨_, rfl, ⟨_, same.symm⟩, fun _ grown => ⟨_, spells.maps are grown, fun address member =>
    ?_⟩⟩
  rw [all]
  cases address with
  | memory => simp [mem_unitBytes, Spec.Machine.inRest]
  | reg unit byte =>
    have ⟨small, tracked, inside⟩ := layout.tracked _ _ member
    show _ ↔ (decide (unit < 256) && input.machine.regs[number]!.rest.has unit) = true
    simp only [mem_unitBytes, has_and, Address.reg.injEq, Bool.and_eq_true, decide_eq_true_eq]
    exact ⟨fun ⟨_, ⟨_, has, _⟩, _, _, same, _⟩ => ⟨small, same ▸ has⟩,
      fun ⟨_, has⟩ => ⟨_, ⟨small, has, tracked⟩, _, inside, rfl, rfl⟩⟩

theorem list_registers_spec (facts : MachineFacts input.machine) {plan : Plan}
    (layout : Layout input { cells with registers := #[] } g bytes)
    (tracked : ∀ unit < 256, cells.tracked.has unit = (machine input.machine).hasUnit
      (regs plan.regs) unit) :
    wp (cells.list_registers input plan) fun after =>
      Layout input after g bytes ∧ after.count = cells.count ∧ after.memory = cells.memory := by
  wp_simp [Cells.list_registers]
  wp_call next_spec _ _ with first start
  refine wp_members (fun _ after => Differs { cells with registers := #[] } after ∧
    ∀ number : Nat, after.registers[number]!.own.len ≠ 0 → number < input.machine.regs.size ∧
      (∀ later : Cells, after.lists.toList <+: later.lists.toList →
        IsRegister input g bytes later.get cells.memory.end number after.registers[number]!) ∧
      ∀ unit, input.machine.regs[number]!.rest.has unit = true → after.reached.has unit = true)
    start ⟨⟨_, _, _, rfl⟩, fun number named => (named ?_).elim⟩ ?_ ?_
  · by_cases inside : number < input.machine.regs.size
    · rw [get_replicate inside]; rfl
    · rw [get_outside (by simpa using inside)]; rfl
  · rintro - number _ small has - ⟨⟨registers, old, reached, rfl⟩, sofar⟩
    wp_simp [Cells.list_registers.loop1]
    intro inside
    refine (list_own_spec layout ⟨_, _, _, rfl⟩ fun unit member => ?_).mono ?_
    · have below := (((facts.reg _ inside).mem_units unit).1 member).1
      exact ⟨below, (tracked _ below).trans
        (List.any_eq_true.2 ⟨_, mem_regs.2 ⟨small, has⟩, decide_eq_true member⟩)⟩
    rintro ⟨_, own⟩ ⟨middle, listed, ⟨⟩, grown, spells, measures, are⟩
    wp_call list_rest_spec layout ⟨_, _, _, rfl⟩ with ⟨_, rest⟩ ⟨lists, ⟨⟩, more, isRest⟩ _ _
    wp_call next_spec _ _ with _ next
    refine ⟨next, ⟨_, _, _, rfl⟩, fun other => ?_⟩
    simp only [get_set, has_or, Bool.or_eq_true]
    split
    · rename_i same
      cases same.1
      refine fun _ =>
        ⟨inside, fun later latest => ⟨spells.1 ▸ measures, fun zero i below => ?_, fun plain => ?_,
        isRest later latest⟩, fun _ => .inr⟩
      · rw [spells.2 later (more.trans latest) i (spells.1 ▸ below)]
        exact (if_pos zero).mp are i (spells.1 ▸ below)
      · exact spells.maps ((if_neg (ne_true_of_eq_false plain)).mp are) (more.trans latest)
    · exact fun named => (sofar other named).imp_right (.imp
        (fun is later latest => is later (grown.trans (more.trans latest))) fun all _ has =>
          .inl (all _ has))
  rintro _ _ ⟨⟨_, _, _, rfl⟩, all⟩
  exact ⟨{ layout with
    toHasGrain := { layout.toHasGrain with }
    register := fun number named =>
      (all number named).imp_right (.imp_left (· _ (List.prefix_refl _))) }, rfl, rfl⟩

end Proof
