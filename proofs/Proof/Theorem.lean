import Proof.Sound
/-! The theorem, in the terms of `Spec/` and of the translated kernel alone. -/
open Spec

/-- If the kernel's four calls succeed, the allocation is legal and behaves as its function does.
That is so for any plan and certificate, and whatever earlier checks have left in the kernel. -/
theorem kernel_is_sound (input : Kernel.Input) (plan : Kernel.Plan) (certificate : Kernel.Certificate)
    (stale formed lowered verified : Kernel.Kernel)
    (isMachine : input.machine.well_formed = some ())
    (isFunction : stale.well_formed input = some formed)
    (lowers : formed.lower input plan = some lowered)
    (verifies : lowered.verify certificate = some verified) :
    let (m, f, a) := (Decode.machine input.machine, Decode.function input, Decode.allocation input)
    Legal m f a ∧ Behaves m f a :=
  Proof.sound isMachine isFunction lowers verifies

/-- info: 'kernel_is_sound' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in
#print axioms kernel_is_sound

/-- `Legal` implies this too, but the first two calls are enough for it. So a `recovered` entry that
no allocation could place is refused as a fault of the function. -/
theorem function_can_recover (input : Kernel.Input) (stale formed : Kernel.Kernel)
    (isMachine : input.machine.well_formed = some ())
    (isFunction : stale.well_formed input = some formed) :
    let f := Decode.function input
    ∀ number < f.instCount, (f.inst number).CanRecover :=
  Proof.can_recover isMachine isFunction

/-- info: 'function_can_recover' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in
#print axioms function_can_recover
