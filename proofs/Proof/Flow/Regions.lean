import Proof.Logic
import Kernel.Flow
/-! The shape of the program: `Flow::dominators` checks that the blocks' ends nest, and
`Flow::open_loops` keeps a stack of the loops around the present block. -/
namespace Proof.Flow
open Kernel

variable (p : Program)

/-- `parents` has for each block before `count` the nearest block whose `end` lies beyond it. -/
def Parents (count : Nat) (parents : Array Nat) : Prop :=
  parents.size = p.blocks.size ∧ ∀ block, 0 < block → block < count →
    parents[block]! < block ∧ block < p.blocks[block]!.end ∧
    p.blocks[block]!.end ≤ p.blocks[parents[block]!]!.end ∧
    p.blocks[block - 1]!.ops.end ≤ p.blocks[block]!.ops.start ∧
    ∀ between, parents[block]! < between → between < block → p.blocks[between]!.end ≤ block

theorem dominators_spec (flow : Kernel.Flow) : wp (flow.dominators p) fun flow' =>
    0 < p.blocks.size ∧ p.blocks[0]!.end = p.blocks.size ∧ Parents p p.blocks.size flow'.parents := by
  wp_simp [Flow.dominators]
  intro some root
  refine wp_forRange (fun count (flow : Kernel.Flow) => Parents p count flow.parents)
    ⟨by simp, by omega⟩ ?_ fun _ done => ⟨some, root, by rwa [Nat.max_eq_right some] at done⟩
  intro block flow low high ⟨size, earlier⟩
  wp_simp [Flow.dominators.loop1]
  intro _ _ _ ordered
  refine wp_while (fun parent => parent < block ∧
    ∀ between, parent < between → between < block → p.blocks[between]!.end ≤ block)
    ⟨by omega, by omega⟩ ?_
  intro parent ⟨before, skipped⟩
  wp_simp [Flow.dominators.loop2]
  refine fun _ => ⟨fun ended _ => ?_, fun _ _ _ _ _ _ => ⟨by simpa using size, ?_⟩⟩
  · have ⟨_, _, _, _, further⟩ := earlier parent (by rcases parent with _ | _ <;> omega) before
    exact ⟨by omega, by grind⟩
  · intro other positive below
    simp only [get_set]
    by_cases same : other = block
    · subst same; simp only [*, and_self, if_true, true_and]; exact skipped
    · simpa only [same, false_and, if_false] using earlier other positive (by omega)

variable {p} in
/-- A block that dominates another dominates its parent, and so all that the parent does. -/
theorem Parents.nest {parents : Array Nat} (tree : Parents p p.blocks.size parents)
    {above block : Nat} (before : above < block) (inside : block < p.blocks.size)
    (dominates : block < p.blocks[above]!.end) :
    above ≤ parents[block]! ∧ p.blocks[parents[block]!]!.end ≤ p.blocks[above]!.end := by
  induction block using Nat.strongRecOn with | _ block earlier
  have ⟨_, _, _, _, skipped⟩ := tree.2 block (by omega) inside
  have := skipped above
  refine ⟨by omega, ?_⟩
  by_cases same : above = parents[block]!
  · rw [← same]; omega
  · have := earlier parents[block]! ‹_› (by omega) (by omega) (by omega)
    have := (tree.2 parents[block]! (by omega) (by omega)).2.2.1
    omega

/-- `loops` has each loop that begins before `count` and reaches `reach`, the outermost first. -/
structure Stack (count reach : Nat) (loops : Array Nat) : Prop where
  sorted : ∀ i j, i ≤ j → j < loops.size →
    loops[i]! ≤ loops[j]! ∧ p.blocks[loops[j]!]!.last ≤ p.blocks[loops[i]!]!.last
  begun : ∀ i < loops.size, loops[i]! < count
  complete : ∀ header, 0 < header → header < count → reach ≤ p.blocks[header]!.last →
    ∃ i < loops.size, loops[i]! = header

/-- The same for the loops around the present block. -/
structure InLoops (block : Nat) (loops : Array Nat) (innermost : Nat) : Prop
    extends Stack p (block + 1) block loops where
  innermost : ∀ i < loops.size, loops[i]! ≤ innermost

/-- A loop that begins at `block` lies inside each loop around that. -/
def Nests (block : Nat) : Prop := ∀ header, 0 < header → header < block →
  block ≤ p.blocks[header]!.last → p.blocks[block]!.last ≤ p.blocks[header]!.last

section
variable {p} {block innermost : Nat} {loops : Array Nat}

theorem Stack.keep (outer : Stack p block block loops) (noLoop : p.blocks[block]!.last = 0)
    (top : ∀ i < loops.size, loops[i]! ≤ innermost) :
    InLoops p block loops innermost ∧ Nests p block := by
  refine ⟨⟨⟨outer.sorted, fun i inside => Nat.lt_succ_of_lt (outer.begun i inside), ?_⟩, top⟩, ?_⟩
  · exact fun header positive _ isOpen => outer.complete header positive (by grind) isOpen
  · simp [Nests, noLoop]

theorem Stack.push (outer : Stack p block block loops)
    (inside : ∀ i < loops.size, p.blocks[block]!.last ≤ p.blocks[loops[i]!]!.last) :
    InLoops p block (loops.push block) block ∧ Nests p block := by
  have begun i (_ : i < (loops.push block).size) : (loops.push block)[i]! ≤ block := by
    have := outer.begun i
    simp only [get_push, Array.size_push] at *
    split <;> omega
  refine ⟨⟨⟨fun i j _ _ => ?_, fun i h => Nat.lt_succ_of_le (begun i h), ?_⟩, begun⟩, ?_⟩
  · have := outer.sorted i j; have := outer.begun i; have := inside i
    simp only [get_push, Array.size_push] at *
    split <;> split <;> omega
  · intro header positive _ isOpen
    by_cases same : header = block
    · exact ⟨loops.size, by simp, by rw [get_push, if_pos rfl, same]⟩
    · obtain ⟨i, _, rfl⟩ := outer.complete header positive (by omega) isOpen
      exact ⟨i, by simp; omega, by rw [get_push, if_neg (by omega)]⟩
  · intro header positive before isOpen
    obtain ⟨i, within, rfl⟩ := outer.complete header positive before isOpen
    exact inside i within

end

theorem open_loops_spec (flow : Kernel.Flow) (stack : Stack p flow.block flow.block flow.loops) :
    wp (flow.open_loops p p.blocks[flow.block]!) fun flow' => ∃ loops innermost,
      flow' = { flow with loops, innermost } ∧ InLoops p flow.block loops innermost ∧
        Nests p flow.block := by
  rw [Flow.open_loops, wp_bind]
  refine wp.mono (post := fun count => count ≤ flow.loops.size ∧
    ∀ i, count ≤ i → i < flow.loops.size → p.blocks[flow.loops[i]!]!.last < flow.block) ?_ ?_
  · refine wp_while (fun count => count ≤ flow.loops.size ∧
      ∀ i, count ≤ i → i < flow.loops.size → p.blocks[flow.loops[i]!]!.last < flow.block)
      ⟨by omega, by omega⟩ fun count closed => ?_
    wp_simp [Flow.open_loops.loop1]
    grind
  intro count ⟨fewer, closed⟩
  have size := size_truncate flow.loops count
  rw [Nat.min_eq_left fewer] at size
  have same {i} (inside : i < count) := get_truncate (array := flow.loops) inside
  have outer : Stack p flow.block flow.block (Rust.truncate flow.loops count) := by
    refine ⟨fun i j _ _ => ?_, fun i _ => ?_, fun header positive begun isOpen => ?_⟩
    · rw [same (by omega), same (by omega)]; exact stack.sorted i j ‹_› (by omega)
    · rw [same (by omega)]; exact stack.begun i (by omega)
    · obtain ⟨i, _, rfl⟩ := stack.complete header positive begun isOpen
      have := closed i
      exact ⟨i, by omega, same (by omega)⟩
  clear same closed stack
  generalize Rust.truncate flow.loops count = loops at *
  subst size
  have top i (inside : i < loops.size) := outer.sorted i (loops.size - 1) (by omega) (by omega)
  have pushed := outer.push
  have kept {innermost} := outer.keep (innermost := innermost)
  wp_steps <;> refine ⟨_, _, rfl, ?_⟩ <;> first | exact pushed (by grind) | exact kept ‹_› (by grind)

/-- `horizon` is at least the last block of each open loop that begins after `since`. -/
theorem horizon_spec {flow : Kernel.Flow} (around : InLoops p flow.block flow.loops flow.innermost)
    (since : Nat) : wp (flow.horizon p since) fun horizon => ∀ header, since < header →
      header ≤ flow.block → flow.block ≤ p.blocks[header]!.last → p.blocks[header]!.last ≤ horizon := by
  wp_simp [Flow.horizon]
  intro _
  refine wp_while (fun (low, _) => ∀ i < low, flow.loops[i]! ≤ since) (by simp) ?_
  intro (low, high) earlier
  wp_simp [Flow.horizon.loop1]
  refine ⟨fun _ inside => ⟨fun _ _ i _ => ?_, fun _ => earlier⟩, fun _ _ _ header _ _ isOpen => ?_⟩
  · have := (around.sorted i _ (by omega) inside).1
    omega
  · obtain ⟨i, inside, rfl⟩ := around.complete header (by omega) (by omega) isOpen
    exact (around.sorted low i (by have := earlier i; omega) inside).2

end Proof.Flow
