import Kernel.Top
import Proof.Model.Granules
import Proof.Rules.Function
import Proof.Rules.Legal
import Proof.Rules.Machine
import Proof.Run.Behaves
/-! The kernel is sound: whatever it has checked before, and whatever the plan and the certificate
are, an allocation that it accepts is legal and behaves as its function does. -/
namespace Proof
open Kernel Spec.Decode

variable {input : Input} {plan : Plan} {certificate : Certificate}

private theorem behaves {known : Definitions} {model lowered : Model} {flow verified : Kernel.Flow}
    {g bytes} (accepted : Accepted input known) (layout : Layout input model.cells g bytes)
    (count : model.cells.count = model.cells.memory.end + g.lanes)
    (lowers : model.lower input known plan = some lowered)
    (verifies : flow.verify lowered.program certificate = some verified) :
    Spec.Behaves (machine input.machine) (function input) (allocation input) := by
  intro meaning caller entry choices inside isEntry
  have ⟨base, layout, ghosts, prepared, ran⟩ :=
    lower_prepares accepted.machine layout count _ lowers
  let kept cell := certificate.kept[cell - base.program.snapshots.start]!
  let c : Setting :=
    { input, known, base, g, bytes, meaning, caller, entry, kept, accepted, layout, ghosts }
  have isLowered : c.IsLowered lowered.program := c.nodes_spec prepared _ ran
  have ⟨invariant, first, safe⟩ := Flow.verify_sound Payload.IsPlain verifies
  rw [CellMachine.of, isLowered.storage_end, isLowered.snapshots] at safe
  exact Setting.Verified.logs (c := c) ⟨_, isLowered, invariant, first, safe⟩ inside isEntry choices

theorem sound {stale formed lowered verified : Kernel.Kernel}
    (isMachine : input.machine.well_formed = some ())
    (isFunction : stale.well_formed input = some formed)
    (lowers : formed.lower input plan = some lowered)
    (verifies : lowered.verify certificate = some verified) :
    Spec.Legal (machine input.machine) (function input) (allocation input) ∧
      Spec.Behaves (machine input.machine) (function input) (allocation input) := by
  simp only [Kernel.well_formed, Kernel.lower, Kernel.verify, Option.bind_eq_some_iff,
    Option.some.injEq] at isFunction lowers verifies
  obtain ⟨known, defines, rfl⟩ := isFunction
  obtain ⟨cells, laysOut, _, isLegal, model, lowers, rfl⟩ := lowers
  obtain ⟨_, verifies, -⟩ := verifies
  have tables := machine_spec _ _ isMachine
  have ⟨g, bytes, layout, count⟩ := lay_out_spec _ _ tables _ laysOut
  have accepted :=
    legal_spec (definitions_spec tables _ _ defines) layout.slotsShareCells _ _ isLegal
  exact ⟨accepted.legal, behaves accepted (by exact layout) (by exact count) lowers verifies⟩

theorem can_recover {stale formed : Kernel.Kernel} (isMachine : input.machine.well_formed = some ())
    (isFunction : stale.well_formed input = some formed) :
    ∀ number < (function input).instCount, ((function input).inst number).CanRecover := by
  obtain ⟨_, defines, _⟩ := Option.bind_eq_some_iff.1 isFunction
  exact fun _ => (definitions_spec (machine_spec _ _ isMachine) _ _ defines).shape.canRecover

end Proof
