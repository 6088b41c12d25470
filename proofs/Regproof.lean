import Regproof.Soundness.Examples
import Regproof.Soundness.Theorem

/-! The build fails unless the theorem has this statement and rests on Lean's own axioms alone. -/

open Regproof

example (m : Machine) (f : Function) (accepted : check m f = .ok ()) :
    ∀ (Bits : Type) (w : World Bits), ∀ entry ∈ f.entries, ∀ env store steps,
      (Allocated.run m f w entry store steps).trace = (Ssa.run f w entry env steps).trace :=
  check_sound m f accepted

/-- info: 'Regproof.check_sound' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms check_sound
