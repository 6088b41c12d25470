import Regproof.Examples

/-! What the kernel finds when it runs the examples. -/

namespace Regproof.Examples

theorem right_ones_are_accepted : ∀ pair ∈ pairs, (check machine (pair.2 true)).isOk := by
  decide +kernel

theorem wrong_ones_are_rejected : ∀ pair ∈ pairs, accepted (pair.2 false) = false := by
  decide +kernel

theorem wrong_ones_go_wrong : ∀ pair ∈ pairs, differs (pair.2 false) := by
  decide +kernel

def inputsSeen (trace : Trace Nat) : List Nat := trace.reverse.flatMap fun
  | .saw _ .inputs values => values
  | _ => []

/-- The loop does run, and its two values change places on each trip. -/
theorem the_swap_runs :
    inputsSeen (allocatedTrace (swapLoop [.moves 0 [⟨.reg 0, r 1⟩, ⟨.reg 1, r 0⟩]]) 0) =
      [200, 601, 601, 200, 200] := by
  decide +kernel

end Regproof.Examples
