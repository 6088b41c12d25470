import Proof.Flow.Paths
/-! A program that `Flow::verify` accepts is safe on the cell machine along every path, whatever the
program and the certificate are. -/
namespace Proof.Flow
open Kernel CellMachine

variable {α : Type} (IsPlain : α → Prop) (p : Program) (cert : Certificate)

/-- The phis of the edge's target take `σ` to `σ'`. -/
structure Crosses (edge : Program.Edge) (σ σ' : Contents α) : Prop where
  phis : ∀ phi < p.blocks[edge.target]!.phis, p.storage_end ≤ p.passed[edge.passed + phi]! ∧
    σ' (phiCell p edge.target phi) = σ p.passed[edge.passed + phi]!
  others : ∀ cell, ¬IsPhi p edge.target cell → σ' cell = σ cell

/-- Each edge out of `block` leads from `σ` to a state in which `invariant` holds. -/
def Exits (invariant : Nat → Contents α → Prop) (block : Nat) (σ : Contents α) : Prop :=
  ∀ edge, p.blocks[block]!.edges.start ≤ edge → edge < p.blocks[block]!.edges.end →
    ∀ σ', Crosses p p.edges[edge]! σ σ' → invariant p.edges[edge]!.target σ'

/-- `invariant block` holds after the phis of `block`, however that is reached. -/
structure IsInvariant (invariant : Nat → Contents α → Prop) : Prop where
  first : ∀ σ, invariant 0 σ
  safe : ∀ block σ, invariant block σ →
    (CellMachine.of p cert IsPlain).Safe (body p block) σ (Exits p invariant block)

/-- The tokens that `block` leaves, and those of its lemmas, are no newer than its end. -/
def IsDated (before : Nat → Kernel.Flow) (block : Nat) : Prop :=
  let IsOld := Older p.blocks[block]!.ops.end cert.claim_ends[block]!
  (∀ cell token, Believes p block (before (block + 1)) cell token → IsOld token) ∧
    ∀ value place, HasLemma cert block value place → IsOld value ∧ IsOld place

/-- The invariant: what `block` inherits or claims is true, and so are the lemmas above it. -/
structure Reached (before : Nat → Kernel.Flow) (block : Nat) (σ : Contents α) : Prop where
  inside : block < p.blocks.size ∧ block < p.blocks[block]!.end
  dated : ∀ above < block, block < p.blocks[above]!.end → IsDated p cert before above
  sound : ∃ ρ, Sound (.of p cert IsPlain)
    (fun c t => Inherited p before block c t ∧ ¬IsPhi p block c ∨ Claimed cert block c t)
    (Lemmas p cert block) p.blocks[block]!.ops.start cert.claim_ends[block]! ρ σ

variable {IsPlain p cert} {before : Nat → Kernel.Flow} (pass : Pass IsPlain p cert before)
include pass

theorem Pass.cross {block : Nat} {edge : Program.Edge} {start ρ σ σ' : Contents α}
    (reached : Reached IsPlain p cert before block start)
    (sound : Sound (.of p cert IsPlain) (fun c t => Inherited p before block c t ∧
      ¬SpoiledIn p block c t ∨ Believes p block (before (block + 1)) c t) (Lemmas p cert block)
      p.blocks[block]!.ops.end cert.claim_ends[block]! ρ σ)
    (leaves : Leaves p cert (Believes p block (before (block + 1))) block edge)
    (crosses : Crosses p edge σ σ') : Reached IsPlain p cert before edge.target σ' := by
  have ⟨positive, inside⟩ := leaves.inside
  have ⟨arrival, arrives, proved⟩ := leaves.proved
  have target := pass.passed _ inside
  have dated above (earlier : above < edge.target) (dominates : edge.target < p.blocks[above]!.end) :
      IsDated p cert before above := by
    have ⟨_, below⟩ := leaves.dominated above earlier dominates
    by_cases same : above = block
    · subst same
      refine ⟨fun c t believed => (sound.cells c t (.inr believed)).1, fun value place has => ?_⟩
      exact (sound.lemmas value place ⟨above, Nat.le_refl _, below, has⟩).2.imp_right (·.1)
    · exact reached.dated above (by omega) below
  have old {above token} (earlier : above < edge.target)
      (older : Older p.blocks[above]!.ops.end cert.claim_ends[above]! token) :
      Older p.blocks[edge.target]!.ops.start cert.claim_ends[edge.target]! token ∧
        arrival token = token :=
    have ⟨ops, claims⟩ := pass.ordered earlier inside
    ⟨older.mono ops (Nat.le_trans claims target.claims.1), arrives.older _ (older.mono ops claims)⟩
  refine ⟨⟨inside, (target.progress.within.tree.2 _ positive inside).2.1⟩, dated,
    fun token => ρ (arrival token), ⟨?_, ?_, ?_⟩, ?_, ?_⟩
  · simpa only [arrives.older 0 (by simp [Older])] using sound.valuation.unknown
  · simpa only [arrives.older 2 (by simp [Older])] using sound.valuation.undefined
  · exact fun token even => sound.valuation.plain _ (arrives.plain token even)
  · rintro cell token (⟨inherited, notPhi⟩ | ⟨later, index, low, high, rfl, rfl⟩)
    · have agrees := (sound.cells _ _ (pass.backward reached.inside.1 leaves inherited)).2
      obtain ⟨since, earlier, dominates, left, _⟩ := inherited
      have ⟨older, same⟩ := old earlier ((dated since earlier dominates).1 _ _ left)
      exact ⟨older, by simpa only [Agrees, same, crosses.others cell notPhi] using agrees⟩
    · have ⟨older, believed, known⟩ := arrives.claims index low high
      have ⟨has, exact⟩ := (sound.cells _ _ (.inr believed)).2
      have names := target.claims.2 later index low high
      have ⟨same, isValue⟩ : σ' cert.claims[index]!.cell = σ (claimSource p edge cert.claims[index]!) ∧
          (p.storage_end ≤ cert.claims[index]!.cell →
            p.storage_end ≤ claimSource p edge cert.claims[index]!) := by
        unfold NamesPhi at names
        unfold claimSource
        split at names
        · rw [if_pos ‹_›]; exact ⟨crosses.others _ names, id⟩
        · have phi := crosses.phis _ names.1
          rw [if_neg ‹_›]; exact ⟨names.2 ▸ phi.2, fun _ => phi.1⟩
      rw [same]
      exact ⟨older, has, fun (ghost : p.storage_end ≤ _) _ => exact (isValue ghost) (by omega)⟩
  · rintro value place ⟨above, _, dominates, has⟩
    by_cases own : above = edge.target
    · have ⟨known, one, other, justified⟩ := proved value place (own ▸ has)
      exact ⟨known, one, other, (sound.justified justified).2⟩
    · have earlier : above < edge.target := by omega
      have ⟨one, other⟩ := (dated above earlier dominates).2 _ _ has
      have ⟨higher, below⟩ := leaves.dominated above earlier dominates
      have ⟨known, _, _, holds⟩ := sound.lemmas value place ⟨above, higher, below, has⟩
      exact ⟨known, (old earlier one).1, (old earlier other).1,
        by rwa [(old earlier one).2, (old earlier other).2]⟩

theorem Pass.invariant : IsInvariant IsPlain p cert (Reached IsPlain p cert before) where
  first σ := by
    refine ⟨by have := pass.root; omega, by omega, fun _ => none, ⟨rfl, rfl, nofun⟩, ?_, ?_⟩
    · simp [Inherited, Claimed]
    · simp +contextual [Lemmas, HasLemma]
  safe block σ reached := by
    have passed := pass.passed block reached.inside.1
    have ⟨entered, assumed, justifies⟩ := passed.justifies
    have ⟨ρ, sound⟩ := reached.sound
    refine (justifies (fun c t => Inherited p before block c t ∧ ¬SpoiledIn p block c t) ρ σ ?_
      (sound.mono (by omega) ?_)).mono fun _ ⟨_, sound⟩ edge low high _ =>
        pass.cross reached sound (passed.edges edge low high)
    · exact fun c t ⟨_, spared⟩ step within spoils => spared <|
        spoils.imp (fun writes => .inr ⟨step, within, writes⟩) (.imp_left (⟨step, within, ·⟩))
    · rintro c t (⟨inherited, spared⟩ | believed)
      · exact .inr (.inl ⟨inherited, fun isPhi => spared (.inl (.inl isPhi))⟩)
      · rcases assumed c t believed with unknown | ⟨believed, notPhi⟩ | claimed
        · exact .inl unknown
        · exact (pass.inherited reached.inside.1 believed).imp_right (.inl ⟨·, notPhi⟩)
        · exact .inr (.inr claimed)

omit pass in
variable (IsPlain) in
theorem verify_sound {flow flow' : Kernel.Flow} (accepted : flow.verify p cert = some flow') :
    ∃ invariant, IsInvariant IsPlain p cert invariant :=
  have ⟨_, pass⟩ := verify_spec IsPlain p cert flow _ accepted
  ⟨_, pass.invariant⟩

end Proof.Flow
