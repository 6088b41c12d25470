import Kernel.Program
import Kernel.Certificate
/-! The cell machine, which gives the ops of a `Program` their meaning. The proof meets here:
`Proof.Flow` shows that an accepted program is `Safe` on it, and `Proof.Model` that it simulates the
source and the allocated function together. -/
namespace Proof
open Kernel

/-- All that matters of an `Op`. -/
structure Step where
  kind : Kind
  traced : Bool
  cell : Nat
  source : Nat

def Step.of (op : Op) : Step := ⟨op.kind, op.traced, op.cell, op.from⟩

def Step.Writes (step : Step) (cell : Nat) : Prop :=
  step.cell = cell ∧ step.kind ≠ .Read ∧ step.kind ≠ .Keep ∧ step.kind ≠ .Collect

def steps (program : Program) : List Step := program.ops.toList.map .of

/-- What each cell holds. `none` is undefined in a value, and unknown in a register or slot. -/
abbrev Contents (α : Type) := Nat → Option α

variable {α : Type}

def Contents.set (σ : Contents α) (cell : Nat) (held : Option α) : Contents α :=
  fun other => if other = cell then held else σ other

/-- `found` is `wanted`, if that is anything. -/
def Has (found wanted : Option α) : Prop := wanted = none ∨ wanted = found

theorem Has.refl (held : Option α) : Has held held := .inr rfl

theorem Has.trans {x y z : Option α} (first : Has x y) (second : Has y z) : Has x z := by
  rcases second with rfl | rfl
  · exact .inl rfl
  · exact first

structure CellMachine (α : Type) where
  /-- The cells before this one are of registers and memory. -/
  storageEnd : Nat
  /-- What the certificate says of a cell that keeps a slot for a second return. -/
  kept : Nat → Kept
  /-- The payloads that no collector changes. -/
  IsPlain : α → Prop

def CellMachine.of (program : Program) (certificate : Certificate) (IsPlain : α → Prop) :
    CellMachine α :=
  ⟨program.storage_end, fun cell => certificate.kept[cell - program.snapshots.start]!, IsPlain⟩

namespace CellMachine
variable (w : CellMachine α)

def Plain (held : Option α) : Prop := ∀ payload, held = some payload → w.IsPlain payload

/-- What a collector may do to a cell. -/
def Relocates (relocate : Option α → Option α) : Prop := ∀ held, w.Plain held → relocate held = held

/-- A collection changes values and ghosts, and no register or slot. -/
def collect (relocate : Option α → Option α) (σ : Contents α) : Contents α :=
  fun cell => if cell < w.storageEnd then σ cell else relocate (σ cell)

/-- Whether a second return needs what the ghost `cell` holds. -/
def Needs (cell : Nat) (held : Option α) : Prop :=
  w.kept cell = .Traced ∨ w.kept cell = .Plain ∧ w.Plain held

/-- `step` does not go wrong from `σ`, and whatever the opcodes and the collector choose, it leads to
`Q`. A ghost that copies a register or slot may forget it, since a token may say less than those
hold. -/
def SafeStep (step : Step) (σ : Contents α) (Q : Contents α → Prop) : Prop :=
  let ⟨kind, traced, cell, source⟩ := step
  match kind with
  | .Fresh => ∀ held, (traced = false → w.Plain held) → Q (σ.set cell held)
  | .Copy => Q (σ.set cell (σ source)) ∨
    source < w.storageEnd ∧ w.storageEnd ≤ cell ∧ Q (σ.set cell none)
  | .Destroy | .Phi => ∀ held, Q (σ.set cell held)
  | .Undefine => Q (σ.set cell none)
  | .Spare => Q σ ∧ (σ cell ≠ σ source → Q (σ.set cell none))
  | .Restore => cell < w.storageEnd →
    ∀ held, (w.Needs source (σ source) → Has held (σ source)) → Q (σ.set cell held)
  | .Read => (w.storageEnd ≤ cell → Has (σ source) (σ cell)) ∧ Q σ
  | .Keep => (w.kept cell = .Traced ∨ w.kept cell = .Plain ∧ traced = false →
    w.storageEnd ≤ cell → Has (σ source) (σ cell)) ∧ Q σ
  | .Collect => ∀ relocate, w.Relocates relocate → Q (w.collect relocate σ)

/-- The same for several steps. -/
def Safe : List Step → Contents α → (Contents α → Prop) → Prop
  | [], σ, Q => Q σ
  | step :: rest, σ, Q => w.SafeStep step σ fun σ' => Safe rest σ' Q

variable {w} {σ : Contents α} {Q R : Contents α → Prop} {step : Step} {first second : List Step}

theorem SafeStep.mono (safe : w.SafeStep step σ Q) (imp : ∀ σ', Q σ' → R σ') :
    w.SafeStep step σ R := by
  obtain ⟨kind, traced, cell, source⟩ := step
  cases kind <;> simp only [SafeStep] at safe ⊢ <;> grind

theorem Safe.mono (safe : w.Safe first σ Q) (imp : ∀ σ', Q σ' → R σ') : w.Safe first σ R := by
  induction first generalizing σ with
  | nil => exact imp _ safe
  | cons step rest ih => exact SafeStep.mono safe fun _ => ih

theorem safe_append : w.Safe (first ++ second) σ Q ↔ w.Safe first σ fun σ' => w.Safe second σ' Q := by
  induction first generalizing σ with
  | nil => rfl
  | cons step rest ih => simp only [List.cons_append, Safe, ih]

variable (w) in
/-- What `steps` leave alone on the way from `σ` to `σ'`. -/
def Frame (steps : List Step) (σ σ' : Contents α) : Prop :=
  ∀ cell, (∀ step ∈ steps, ¬step.Writes cell) →
    cell < w.storageEnd ∨ w.Plain (σ cell) ∨ (∀ step ∈ steps, step.kind ≠ .Collect) → σ' cell = σ cell

theorem SafeStep.frame (safe : w.SafeStep step σ Q) :
    w.SafeStep step σ fun σ' => Q σ' ∧ w.Frame [step] σ σ' := by
  have same : w.Frame [step] σ σ := fun _ _ _ => rfl
  have written held (writes : step.Writes step.cell) : w.Frame [step] σ (σ.set step.cell held) :=
    fun cell spared _ => if_neg fun (equal : cell = step.cell) =>
      spared step (.head _) (equal ▸ writes)
  obtain ⟨kind, traced, cell, source⟩ := step
  cases kind <;> simp only [SafeStep] at safe ⊢
  case Collect =>
    refine fun relocate relocates => ⟨safe relocate relocates, fun other _ calm => ?_⟩
    rcases calm with isStorage | isPlain | never
    · exact if_pos isStorage
    · simp only [collect, relocates _ isPlain, ite_self]
    · exact absurd rfl (never _ (.head _))
  case Read | Keep => exact ⟨safe.1, safe.2, same⟩
  all_goals
    have written held := written held (by simp [Step.Writes])
    simpa only [written, same, and_true] using safe

theorem Safe.frame (safe : w.Safe first σ Q) : w.Safe first σ fun σ' => Q σ' ∧ w.Frame first σ σ' := by
  induction first generalizing σ with
  | nil => exact ⟨safe, fun _ _ _ => rfl⟩
  | cons step rest ih =>
    refine (SafeStep.frame safe).mono fun middle ⟨safe, one⟩ => (ih safe).mono ?_
    refine fun last ⟨done, others⟩ => ⟨done, fun cell spared calm => ?_⟩
    simp only [List.forall_mem_cons] at spared calm
    have same := one cell (by simpa using spared.1) (calm.imp_right (.imp_right fun h => by simp [h.1]))
    rw [← same]
    exact others cell spared.2 (same ▸ calm.imp_right (.imp_right (·.2)))

end CellMachine
end Proof
