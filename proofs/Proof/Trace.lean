import Proof.Logic
/-! A rule for loops that keeps the state before each round, for facts that relate several rounds. -/
namespace Proof

theorem wp_trace {σ : Type} {start stop : Nat} {body : Nat → σ → Option σ} {state : σ}
    (invariant : Nat → σ → Prop) (round : Nat → σ → σ → Prop) (first : invariant start state)
    (step : ∀ index state, start ≤ index → index < stop → invariant index state →
      wp (body index state) fun next => invariant (index + 1) next ∧ round index state next) :
    wp (Rust.forRange start stop body state) fun last => ∃ before : Nat → σ,
      before start = state ∧ before (max start stop) = last ∧ invariant (max start stop) last ∧
      ∀ index, start ≤ index → index < max start stop →
        invariant index (before index) ∧ round index (before index) (before (index + 1)) := by
  refine wp_forRange (fun count last => ∃ before : Nat → σ, before start = state ∧
    before count = last ∧ invariant count last ∧ ∀ index, start ≤ index → index < count →
      invariant index (before index) ∧ round index (before index) (before (index + 1)))
    ⟨fun _ => state, rfl, rfl, first, by omega⟩ ?_ fun _ => id
  rintro count _ low high ⟨before, begins, rfl, holds, earlier⟩
  refine (step count _ low high holds).mono fun next ⟨holds', new⟩ => ?_
  refine ⟨fun index => if index ≤ count then before index else next, by simpa [low] using begins,
    by simp; omega, holds', fun index low' _ => ?_⟩
  by_cases last : index = count
  · simpa [last, Nat.not_succ_le_self] using And.intro holds new
  · simpa only [if_pos (show index ≤ count by omega), if_pos (show index + 1 ≤ count by omega)]
      using earlier index low' (by omega)

end Proof
