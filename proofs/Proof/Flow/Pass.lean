import Proof.Trace
import Proof.Flow.Ops
import Proof.Flow.Edge
/-! The whole pass of `Flow::verify`, as a record of what it found in each block. -/
namespace Proof.Flow
open Kernel

variable {α : Type} (IsPlain : α → Prop) (p : Program) (cert : Certificate)

/-- The pass went through `block`, from `flow` to `flow'`. -/
structure Passed (block : Nat) (flow flow' : Kernel.Flow) : Prop where
  nests : Nests p block
  claims : ClaimsFit p cert block
  ops : p.blocks[block]!.ops.start + p.blocks[block]!.phis ≤ p.blocks[block]!.ops.end
  collections : p.blocks[block]!.collections = flow'.collections
  progress : Progress p block flow flow' (Written p block) (Collects p block)
  justifies : ∃ entered, (∀ c t, Believes p block entered c t → Assumed p cert block flow c t) ∧
    Justifies (.of p cert IsPlain) p cert block (p.blocks[block]!.ops.start + p.blocks[block]!.phis)
      p.blocks[block]!.ops.end entered flow'
  edges : ∀ edge, p.blocks[block]!.edges.start ≤ edge → edge < p.blocks[block]!.edges.end →
    Leaves p cert (Believes p block flow') block p.edges[edge]!

/-- `before block` is the state of the pass as it gets to `block`. -/
structure Pass (before : Nat → Kernel.Flow) : Prop where
  root : 0 < p.blocks.size ∧ p.blocks[0]!.end = p.blocks.size
  blank : ∀ cell : Nat, (before 0).cells[cell]!.token = 0
  passed : ∀ block < p.blocks.size, Passed IsPlain p cert block (before block) (before (block + 1))

/-- What holds between blocks. -/
def Between (block : Nat) (flow : Kernel.Flow) : Prop :=
  Parents p p.blocks.size flow.parents ∧ Stack p block block flow.loops ∧ Counted flow

theorem block_spec {block : Nat} {flow : Kernel.Flow} (between : Between p block flow) :
    wp (Flow.verify.loop2 p cert block flow) fun flow' =>
      Between p (block + 1) flow' ∧ Passed IsPlain p cert block flow flow' := by
  obtain ⟨tree, stack, counted⟩ := between
  wp_simp [Flow.verify.loop2]
  intro _
  wp_call open_loops_spec p { flow with block, «end» := p.blocks[block]!.end } stack
    with _ ⟨loops, innermost, rfl, around, nests⟩
  wp_call enter_spec (block := block) ⟨rfl, rfl, around, tree⟩ with entered ⟨phis, claims, assumed⟩ _
  wp_call ops_spec IsPlain phis.within (phis.counted counted) _ _
    with last ⟨ordered, ops, justifies⟩ collections
  have whole : Progress p block _ last (Written p block) (Collects p block) :=
    phis.trans ops (fun _ => .rfl) .inr
  have within arrived : InBlock p block { last with arrived } :=
    ⟨ops.within.1, ops.within.2, ops.within.3, ops.within.4⟩
  refine wp_forAll (fun flow' => ∃ arrived, flow' = { last with arrived })
    (fun edge => Leaves p cert (Believes p block last) block p.edges[edge]!) ⟨_, rfl⟩ ?_ ?_
  · rintro edge _ _ _ ⟨arrived, rfl⟩
    wp_simp [Flow.verify.loop4]
    exact fun _ => leave_spec (within arrived) _
  · rintro _ ⟨arrived, rfl⟩ edges
    have stack := ops.within.loops.toStack
    exact ⟨⟨ops.within.tree, ⟨stack.1, stack.2, fun h a b c => stack.3 h a b (by omega)⟩,
        whole.counted (flow' := last) counted⟩,
      nests, claims, ordered, collections, ⟨within arrived, whole.2, whole.3, whole.4, whole.5⟩,
      ⟨entered, assumed, justifies⟩, edges⟩

theorem verify_spec (flow : Kernel.Flow) :
    wp (flow.verify p cert) fun _ => ∃ before, Pass IsPlain p cert before := by
  wp_simp [Flow.verify]
  intro _
  wp_call dominators_spec p flow with flow ⟨some, root, tree⟩
  refine wp_forBelow (fun _ (flow' : Kernel.Flow) => flow'.parents = flow.parents ∧
    ∀ cell : Nat, flow'.cells[cell]!.token = 0 ∧ flow'.cells[cell]!.collections = 0)
    ⟨rfl, fun cell => ?_⟩ ?_ ?_
  · by_cases inside : cell < p.first_writes.size
    · simp only [get_replicate inside, and_self]
    · simp only; rw [get_outside (by simpa using inside)]; exact ⟨rfl, rfl⟩
  · intro cell _ _ ⟨same, blank⟩
    wp_simp [Flow.verify.loop1, get_set]
    exact fun _ _ => ⟨same, fun other => by split <;> exact blank _⟩
  intro flow' ⟨same, blank⟩
  refine (wp_trace (Between p) (Passed IsPlain p cert) ?_
    fun _ _ _ _ => block_spec IsPlain p cert).mono ?_
  · exact ⟨same ▸ tree, ⟨by simp, by simp, by simp⟩, fun cell => Nat.le_of_eq (blank cell).2⟩
  · exact fun _ ⟨before, first, _, _, rounds⟩ => ⟨before, ⟨some, root⟩,
      fun cell => first ▸ (blank cell).1, fun block _ => (rounds block (by omega) (by omega)).2⟩

end Proof.Flow
