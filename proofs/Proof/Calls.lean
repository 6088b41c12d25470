import Proof.Logic
/-! Specs as rules for `wp_simp`, which then steps over a call wherever it stands:
`wp_steps [f, (g_spec _ _).rule, (h_spec _).value]`. -/
namespace Proof

variable {α : Type} {program : Option α} {known post : α → Prop}

/-- A spec says less than its call does. This keeps the rest, which makes each rule an
equivalence. -/
def Returns (program : Option α) (result : α) : Prop := program = some result

theorem wp.rule (spec : wp program known) :
    wp program post ↔ ∀ result, Returns program result → known result → post result :=
  ⟨fun holds result ran _ => holds result ran, fun holds result ran =>
    holds result ran (spec result ran)⟩

/-- The same for a spec that gives the result. -/
theorem wp.value {value : α} (spec : wp program (· = value)) :
    wp program post ↔ (Returns program value → post value) :=
  ⟨fun holds => holds value, fun holds result ran => by cases spec result ran; exact holds ran⟩

/-- The same for a call whose result does not matter. -/
theorem wp_skip (program : Option α) : wp program post ↔ ∀ result, Returns program result →
    post result :=
  Iff.rfl

/-- A loop over `each` that assigns nothing. -/
theorem wp_eachChecks [Inhabited α] {array : Array α} {start stop : Nat}
    {body : Nat → α → Unit → Option Unit} {post : Unit → Prop} (shown : Nat → Prop)
    (step : ∀ index, start ≤ index → index < stop →
      wp (body index array[index]! ()) fun _ => shown index)
    (after : (∀ index, start ≤ index → index < stop → shown index) → post ()) :
    wp (Rust.forEach array start stop body ()) post :=
  wp_eachAsRange fun _ _ => wp_forChecks shown step after

/-- Steps over a call whose result does not matter. -/
theorem wp_any (after : ∀ result, post result) : wp program post := fun result _ => after result

end Proof
