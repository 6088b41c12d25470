import Proof.Mask
import Spec.Decode
import Spec.Legal
/-! What the kernel's accessors of an `Input` are in the terms of the specification. -/
namespace Proof
open Kernel Spec.Decode

variable {α : Type} {input : Input} {span : Span}

/-! ## Spans -/

/-- `index` is in `span`. -/
abbrev Within (span : Span) (index : Nat) : Prop := span.start ≤ index ∧ index < span.end

section
variable [Inhabited α] {array : Array α}

@[simp] theorem length_items : (items array span).length = span.end - span.start := by simp [items]

theorem mem_items {item : α} : item ∈ items array span ↔ ∃ at', Within span at' ∧ array[at']! = item := by
  simp only [items, List.mem_map, List.mem_range'_1]
  exact exists_congr fun _ => and_congr_left' (by omega)

theorem getElem?_items {k : Nat} :
    (items array span)[k]? = if span.start + k < span.end then some array[span.start + k]! else none := by
  split
  · rw [items, List.getElem?_map, List.getElem?_range' (by omega), Nat.one_mul]; rfl
  · exact List.getElem?_eq_none (by rw [length_items]; omega)

theorem items_nil (empty : span.end ≤ span.start) : items array span = [] :=
  List.eq_nil_of_length_eq_zero (by rw [length_items]; omega)

theorem items_append {start middle stop : Nat} (low : start ≤ middle) (high : middle ≤ stop) :
    items array ⟨start, stop⟩ = items array ⟨start, middle⟩ ++ items array ⟨middle, stop⟩ := by
  simp only [items, ← List.map_append]
  rw [show stop - start = middle - start + (stop - middle) by omega, ← List.range'_append_1,
    show start + (middle - start) = middle by omega]

theorem items_one (start : Nat) : items array ⟨start, start + 1⟩ = [array[start]!] := by
  simp only [items, Nat.add_sub_cancel_left]; rfl

theorem items_cons {start stop : Nat} (inside : start < stop) :
    items array ⟨start, stop⟩ = array[start]! :: items array ⟨start + 1, stop⟩ := by
  rw [items_append (Nat.le_succ _) inside, items_one]; rfl

theorem items_snoc {start stop : Nat} (inside : start ≤ stop) :
    items array ⟨start, stop + 1⟩ = items array ⟨start, stop⟩ ++ [array[stop]!] := by
  rw [items_append inside (Nat.le_succ _), items_one]

end

@[simp] theorem mem_regs {mask : Mask} {reg : Nat} : reg ∈ regs mask ↔ reg < 256 ∧ mask.has reg = true := by
  simp only [regs, List.mem_filter, List.mem_range]

/-! ## Operands -/

/-- The role of `it` is one of the eight. -/
def HasRole (it : Operand) : Prop := it.role ∈ [1, 2, 4, 8, 16, 32, 64, 128]

/-- What each test of the kernel's says of a role. -/
structure Roles (bit : Nat) : Prop where
  output : bit = OUTPUT ↔ role bit = .output
  earlyOutput : bit = EARLY_OUTPUT ↔ role bit = .earlyOutput
  temp : bit = TEMP ↔ role bit = .temp
  input : bit = INPUT ↔ role bit = .input
  recovered : bit = RECOVERED ↔ role bit = .recovered
  outputs : (bit &&& OUTPUTS != 0) = (role bit).isOutput
  inputs : (bit &&& INPUTS != 0) = (role bit).isInput
  snapshots : (bit &&& SNAPSHOTS != 0) = (role bit).isSnapshot
  writes : (bit &&& WRITES != 0) = (role bit).isWrite
  earlyWrites : (bit &&& EARLY_WRITES != 0) = (role bit).isEarlyWrite
  earlyReads : (bit &&& EARLY_READS != 0) = (role bit).isEarlyRead
  lateReads : (bit &&& LATE_READS != 0) = (role bit).isLateRead

/-- To prove something of a role, `apply` this and `decide`. -/
theorem HasRole.cases {it : Operand} (has : HasRole it) {claim : Nat → Prop}
    (each : ∀ bit ∈ [1, 2, 4, 8, 16, 32, 64, 128], claim bit) : claim it.role := each _ has

theorem HasRole.roles {it : Operand} (has : HasRole it) : Roles it.role := by
  simp only [HasRole, List.mem_cons, List.not_mem_nil, or_false] at has
  rcases has with is | is | is | is | is | is | is | is <;> rw [is] <;> constructor <;> decide

/-- The type of an operand. -/
def typeOf (input : Input) (it : Operand) : Kernel.«Type» :=
  if it.role = TEMP then input.machine.types[it.subject]! else input.values[it.subject]!.ty

theorem operand_type_spec (input : Input) (it : Operand) :
    wp (input.operand_type it) (· = typeOf input it) := by
  wp_steps [Input.operand_type, typeOf] <;> simp only [*, if_true, if_false]

theorem operand_ty (inst : Inst) (it : Operand) : (operand input inst it).ty = ty (typeOf input it) := rfl

theorem operand_slotSize (inst : Inst) (it : Operand) :
    (operand input inst it).slotSize = it.slot_size (typeOf input it) := by
  unfold Spec.Operand.slotSize Operand.slot_size
  rw [operand_ty]
  cases is : it.policy <;> simp only [operand, policy, is] <;> rfl

/-- An operand of `inst`, with its place. -/
def placed (input : Input) (inst : Inst) (it : Operand) : Spec.Operand × Spec.Place :=
  (operand input inst it, place it.place)

theorem operands_eq (number : Nat) :
    (allocation input).operands (function input) number =
      (items input.operands input.insts[number]!.operands).map (placed input input.insts[number]!) :=
  List.zip_map'

/-! ## Groups of moves -/

private theorem splitBy_loop {joins : α → α → Bool} (rest : List α) (last : α) (group : List α)
    (done : List (List α)) :
    List.splitBy.loop joins rest last group done =
      done.reverse ++ List.splitBy.loop joins rest last group [] := by
  induction rest generalizing last group done with
  | nil => simp [List.splitBy.loop]
  | cons next rest same =>
    simp only [List.splitBy.loop]
    split
    · exact same ..
    · rw [same, same _ _ [_]]; simp

private theorem splitBy_group {joins : α → Bool} (members rest : List α) (last : α) (group : List α)
    (joined : ∀ it ∈ members, joins it = true) (apart : ∀ it ∈ rest.head?, joins it = false) :
    List.splitBy.loop (fun _ => joins) (members ++ rest) last group [] =
      (group.reverse ++ last :: members) :: rest.splitBy fun _ => joins := by
  induction members generalizing last group with
  | nil =>
    cases rest with
    | nil => simp [List.splitBy.loop, List.splitBy]
    | cons next rest =>
      simp only [List.nil_append, List.splitBy.loop, apart next rfl]
      rw [splitBy_loop]; simp [List.splitBy]
  | cons next members same =>
    simp only [List.cons_append, List.splitBy.loop, joined next (.head _)]
    rw [same _ _ fun it member => joined it (.tail _ member)]; simp

theorem groups_nil (empty : span.end ≤ span.start) : groups input span = [] := by
  rw [groups, items_nil empty]; rfl

/-- `group_end` finds where the first group ends. -/
theorem group_end_spec {first stop : Nat} (inside : first < stop) :
    wp (input.group_end first stop) fun next => first < next ∧ next ≤ stop ∧
      groups input ⟨first, stop⟩ =
        (items input.moves ⟨first, next⟩).map (move input) :: groups input ⟨next, stop⟩ := by
  let Joined next := first < next ∧ next ≤ stop ∧
    ∀ at', first < at' → at' < next → input.moves[at']!.is_grouped = true
  have split next (joined : Joined next) (apart : next < stop → input.moves[next]!.is_grouped = false) :
      groups input ⟨first, stop⟩ =
        (items input.moves ⟨first, next⟩).map (move input) :: groups input ⟨next, stop⟩ := by
    rw [groups, items_append (middle := next) (by omega) joined.2.1, items_cons joined.1,
      List.cons_append, List.splitBy, splitBy_group]
    · rfl
    · intro it member
      obtain ⟨at', ⟨low, high⟩, rfl⟩ := mem_items.1 member
      exact joined.2.2 at' low high
    · simp only [List.head?_eq_getElem?, getElem?_items, Nat.add_zero, Option.mem_def,
        Option.ite_none_right_eq_some, Option.some.injEq]
      exact fun _ ⟨inside, is⟩ => is ▸ apart inside
  wp_simp [Input.group_end]
  refine fun _ => wp_while Joined ⟨by omega, inside, by omega⟩ fun next joined => ?_
  have ⟨_, _, grouped⟩ := joined
  wp_steps [Input.group_end.loop1]
  all_goals try assumption
  · omega
  · rename_i at' _ _
    exact if same : at' = next then same ▸ ‹_› else grouped at' ‹_› (by omega)
  · exact split _ joined fun _ => ‹_›
  · exact split _ joined (by omega)

end Proof
