import Proof.Flow.Pass
/-! Why one pass in order speaks for every path.

A block *inherits* what an earlier block `since` left, if `since` dominates it and no block that a
path between them can visit spoils that. The pass believes only what is inherited, and whatever the
target of an edge inherits, the edge's source has inherited or made. -/
namespace Proof.Flow
open Kernel

variable {α : Type} {IsPlain : α → Prop} (p : Program) {cert : Certificate} (before : Nat → Kernel.Flow)

def SpoiledIn (block cell token : Nat) : Prop :=
  Written p block cell ∨ Collects p block ∧ cell < p.storage_end ∧ token % 2 = 1

/-- A path from the end of `since` to the start of `block` may visit `other`. -/
def MayVisit (since block other : Nat) : Prop :=
  since < other ∧ other < p.blocks.size ∧
    (other < block ∨ ∃ header, IsOpen p since block header ∧ other ≤ p.blocks[header]!.last)

def Inherited (block cell token : Nat) : Prop :=
  ∃ since < block, block < p.blocks[since]!.end ∧ Believes p since (before (since + 1)) cell token ∧
    ∀ other, MayVisit p since block other → ¬SpoiledIn p other cell token

variable {p before} (pass : Pass IsPlain p cert before)
include pass

theorem Pass.counts {early late : Nat} (ordered : early ≤ late) (inside : late ≤ p.blocks.size) :
    (before early).collections ≤ (before late).collections := by
  induction ordered with
  | refl => exact Nat.le_refl _
  | step _ rest => exact Nat.le_trans (rest (by omega)) (pass.passed _ inside).progress.counts.1

/-- `until` is no later than any write that is still to come. -/
theorem Pass.foretold {cell block other : Nat} (ordered : block ≤ other)
    (inside : other < p.blocks.size) (written : Written p other cell) :
    (before block).cells[cell]!.until ≤ other := by
  obtain ⟨gap, rfl⟩ := Nat.exists_eq_add_of_le ordered
  induction gap generalizing block with
  | zero => exact (pass.passed _ inside).progress.foretold cell written
  | succ gap rest =>
    have progress := (pass.passed block (by omega)).progress
    by_cases here : Written p block cell
    · exact Nat.le_trans (progress.foretold cell here) ordered
    · rw [← progress.ahead cell here]
      rw [show block + (gap + 1) = block + 1 + gap by omega] at *
      exact rest (by omega) inside written

/-- What is known of a cell is what its block left, and no block since has written the cell. -/
theorem Pass.history {block : Nat} (inside : block ≤ p.blocks.size) (cell : Nat) {known : Known}
    (present : (before block).cells[cell]! = known) (isKnown : known.token ≠ 0) :
    known.since < block ∧ known.end = p.blocks[known.since]!.end ∧
      (before (known.since + 1)).cells[cell]! = known ∧
      known.collections ≤ (before (known.since + 1)).collections ∧
      ∀ other, known.since < other → other < block → ¬Written p other cell := by
  induction block with
  | zero => exact absurd (present ▸ pass.blank cell) isKnown
  | succ block rest =>
    rcases (pass.passed block inside).progress.cells cell with ⟨same, _⟩ | ⟨since, stop, counted⟩
    · have ⟨_, a, b, c, _⟩ := rest (by omega) (same ▸ present)
      exact ⟨by omega, a, b, c, by grind⟩
    · rw [present] at since stop counted
      rw [since]
      exact ⟨by omega, stop, present, counted, by omega⟩

theorem Pass.inherited {block cell token : Nat} (inside : block < p.blocks.size)
    (believed : Believes p block (before block) cell token) :
    token = 0 ∨ Inherited p before block cell token := by
  by_cases isKnown : token = 0
  · exact .inl isKnown
  obtain ⟨rfl, valid⟩ := believed.resolve_left isKnown
  have foretold {other} := pass.foretold (cell := cell) (block := block) (other := other)
  generalize present : (before block).cells[cell]! = known at *
  have ⟨earlier, stop, left, counted, unwritten⟩ := pass.history (by omega) cell present isKnown
  have := valid.dominates
  have counts := pass.counts (early := known.since + 1) earlier (by omega)
  refine .inr ⟨known.since, earlier, by omega, .inr ?_, fun other ⟨after, exists', visits⟩ => ?_⟩
  · rw [left]
    refine ⟨rfl, by omega, fun _ ⟨_, _, _⟩ => by omega, fun a b => ⟨?_, fun _ ⟨_, _, _⟩ => by omega⟩⟩
    have := (valid.fresh a b).1
    omega
  rintro (written | ⟨collects, isStorage, isTraced⟩)
  · by_cases passed : other < block
    · exact unwritten other after passed written
    · have ⟨header, isOpen, _⟩ := visits.resolve_left passed
      have := valid.unwritten header isOpen
      have := foretold (by omega) exists' written
      omega
  · have ⟨now, ahead⟩ := valid.fresh isStorage isTraced
    have := (pass.passed other exists').progress.counts.2 collects
    have := pass.counts (early := known.since + 1) after (by omega)
    rcases visits with passed | ⟨header, isOpen, _⟩
    · have := pass.counts (early := other + 1) passed (by omega)
      omega
    · have ⟨horizon, within, _, _⟩ := ahead header isOpen
      have := pass.counts (early := other + 1) (late := horizon + 1) (by omega) within
      have := (pass.passed horizon within).collections
      omega

theorem Pass.backward {facts} {block cell token : Nat} {edge : Program.Edge}
    (inside : block < p.blocks.size) (leaves : Leaves p cert facts block edge)
    (inherited : Inherited p before edge.target cell token) :
    Inherited p before block cell token ∧ ¬SpoiledIn p block cell token ∨
      Believes p block (before (block + 1)) cell token := by
  obtain ⟨since, earlier, dominates, left, spared⟩ := inherited
  have ⟨above, below⟩ := leaves.dominated since earlier dominates
  by_cases same : since = block
  · exact .inr (same ▸ left)
  have around other (near : other ≤ block ∨ other ≤ p.blocks[edge.target]!.last ∧ edge.target ≤ block) :
      other < edge.target ∨ ∃ header, IsOpen p since edge.target header ∧
        other ≤ p.blocks[header]!.last := by
    have := leaves.loops
    by_cases ahead : other < edge.target
    · exact .inl ahead
    · exact .inr ⟨edge.target, ⟨earlier, by omega, by omega⟩, by omega⟩
  refine .inl ⟨⟨since, by omega, below, left, fun other ⟨after, exists', visits⟩ => ?_⟩,
    spared block ⟨by omega, inside, around block (by omega)⟩⟩
  refine spared other ⟨after, exists', ?_⟩
  rcases visits with passed | ⟨header, ⟨later, begun, reaches⟩, within⟩
  · exact around other (by omega)
  by_cases ahead : other < edge.target
  · exact .inl ahead
  by_cases outer : header ≤ edge.target
  · exact .inr ⟨header, ⟨later, outer, by omega⟩, within⟩
  · have := leaves.loops
    have := (pass.passed header (by omega)).nests edge.target leaves.inside.1 (by omega) (by omega)
    exact around other (by omega)

/-- The ops and claims of a block come after those of every earlier one. -/
theorem Pass.ordered {early late : Nat} (ordered : early < late) (inside : late < p.blocks.size) :
    p.blocks[early]!.ops.end ≤ p.blocks[late]!.ops.start ∧
      cert.claim_ends[early]! ≤ cert.claim_ends[late - 1]! := by
  induction late with
  | zero => omega
  | succ late rest =>
    have next := ((pass.passed _ inside).progress.within.tree.2 _ (by omega) inside).2.2.2.1
    have passed := pass.passed late (by omega)
    have := passed.ops; have := passed.claims.1
    simp only [Nat.add_sub_cancel] at *
    by_cases same : early = late
    · subst same; omega
    · have := rest (by omega) (by omega); omega

end Proof.Flow
