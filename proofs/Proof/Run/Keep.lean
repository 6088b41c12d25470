import Proof.Cells
/-! Second returns, on the cell machine.

A first return copies memory to ghosts, its *snapshot*, and restores it from there. That is safe for
any collections in between, and for any memory that has what the snapshot needs. So a second return
can go on from the same op. -/
namespace Proof.CellMachine
open Kernel

variable {α : Type} {w : CellMachine α} {σ σ' σ'' : Contents α} {Q : Contents α → Prop}
  {ops more : List Step} {first ghost len : Nat} {relocate : Option α → Option α}

theorem Frame.refl : w.Frame ops σ σ := fun _ _ _ => rfl

theorem Frame.append (one : w.Frame ops σ σ') (two : w.Frame more σ' σ'') :
    w.Frame (ops ++ more) σ σ'' := by
  intro cell spared calm
  simp only [List.forall_mem_append] at spared calm
  have same := one cell spared.1 (calm.imp_right (.imp_right (·.1)))
  exact same ▸ two cell spared.2 (same ▸ calm.imp_right (.imp_right (·.2)))

/-- Steps that only check leave the contents alone. -/
theorem safe_checks (checks : ∀ step ∈ ops, step.kind = .Read ∨ step.kind = .Keep) :
    w.Safe ops σ Q ↔ (∀ step ∈ ops, w.SafeStep step σ fun _ => True) ∧ Q σ := by
  induction ops with
  | nil => simp [Safe]
  | cons step rest same =>
    rw [List.forall_mem_cons] at checks ⊢
    obtain ⟨kind, _⟩ := step
    rcases checks.1 with rfl | rfl <;>
      simp only [Safe, SafeStep, same checks.2, and_true, and_assoc]

theorem collect_id : w.collect id σ = σ := funext fun _ => ite_self _

theorem collect_collect {later : Option α → Option α} :
    w.collect later (w.collect relocate σ) = w.collect (later ∘ relocate) σ := by
  funext cell
  simp only [collect]
  split <;> rfl

theorem Relocates.comp {later : Option α → Option α} (two : w.Relocates later)
    (one : w.Relocates relocate) : w.Relocates (later ∘ relocate) :=
  fun held plain => (congrArg later (one held plain)).trans (two held plain)

variable (w) in
/-- The cell `slot` has what a second return needs of `ghost`, unless one of `since` spoils that. -/
def Keeps (since : List Step) (σ : Contents α) (ghost slot : Nat) : Prop :=
  (∀ step ∈ since, ¬step.Writes slot) → w.Needs ghost (σ ghost) →
    (w.kept ghost = .Traced → ∀ step ∈ since, step.kind ≠ .Collect) → Has (σ slot) (σ ghost)

theorem keeps_nil {slot : Nat} :
    w.Keeps [] σ ghost slot ↔ (w.Needs ghost (σ ghost) → Has (σ slot) (σ ghost)) := by
  simp [Keeps]

/-- `more` takes a ghost from `held` to `later`, and at most by collecting. -/
structure Ages (w : CellMachine α) (more : List Step) (held later : Option α) : Prop where
  calm : (∀ step ∈ more, step.kind ≠ .Collect) → later = held
  plain : w.Plain later → later = none ∨ later = held

theorem Ages.refl {held : Option α} : w.Ages more held held := ⟨fun _ => rfl, fun _ => .inr rfl⟩

theorem Keeps.append {slot : Nat} (keeps : w.Keeps ops σ ghost slot)
    (isStorage : slot < w.storageEnd)
    (frame : w.Frame more σ σ') (ages : w.Ages more (σ ghost) (σ' ghost)) :
    w.Keeps (ops ++ more) σ' ghost slot := by
  intro spared needs calm
  simp only [List.forall_mem_append] at spared calm
  obtain gone | same : σ' ghost = none ∨ σ' ghost = σ ghost :=
    needs.elim (fun traced => .inr (ages.calm (calm traced).2)) (ages.plain ·.2)
  · exact .inl gone
  · rw [frame slot spared.2 (.inl isStorage), same]
    exact keeps spared.1 (same ▸ needs) fun traced => (calm traced).1

/-- The `Keep` ops that follow `ops` make up for those. -/
theorem Keeps.renew {slot : Nat} (keeps : w.Keeps ops σ ghost slot) (isGhost : w.storageEnd ≤ ghost)
    (checked : ∀ step ∈ more, w.SafeStep step σ fun _ => True)
    (written : ∀ step ∈ ops, step.Writes slot → ⟨.Keep, false, ghost, slot⟩ ∈ more)
    (collected : ∀ step ∈ ops, step.kind = .Collect → ⟨.Keep, true, ghost, slot⟩ ∈ more) :
    w.Keeps [] σ ghost slot := by
  refine keeps_nil.2 fun needs => Classical.byContradiction fun lacks => lacks (keeps ?_ needs ?_)
  · exact fun step member writes => lacks <|
      (checked _ (written step member writes)).1 (needs.imp_right (⟨·.1, rfl⟩)) isGhost
  · exact fun traced step member collects => lacks <|
      (checked _ (collected step member collects)).1 (.inl traced) isGhost

/-- Copies `len` cells from `first` on to the ghosts from `ghost` on. -/
def saving (first ghost len : Nat) : List Step :=
  (List.range len).map fun i => ⟨.Copy, false, ghost + i, first + i⟩

def restoring (first ghost len : Nat) : List Step :=
  (List.range len).map fun i => ⟨.Restore, false, first + i, ghost + i⟩

theorem safe_saving (apart : first + len ≤ ghost) (safe : w.Safe (saving first ghost len) σ Q) :
    ∃ σ', Q σ' ∧ (∀ cell, ¬(ghost ≤ cell ∧ cell < ghost + len) → σ' cell = σ cell) ∧
      ∀ i < len, Has (σ (first + i)) (σ' (ghost + i)) := by
  induction len generalizing Q with
  | zero => exact ⟨σ, safe, fun _ _ => rfl, nofun⟩
  | succ len rest =>
    rw [saving, List.range_succ, List.map_append, safe_append] at safe
    have ⟨middle, last, same, has⟩ := rest (by omega) safe
    obtain ⟨held, done, new⟩ : ∃ held, Q (middle.set (ghost + len) held) ∧ Has
      (σ (first + len)) held := last.elim (⟨_, ·, .inr (same _ (by omega))⟩) (⟨_, ·.2.2, .inl rfl⟩)
    refine ⟨_, done, fun cell _ => (if_neg (by omega)).trans (same cell (by omega)), fun i _ => ?_⟩
    unfold Contents.set
    split
    · rwa [show i = len by omega]
    · exact has i (by omega)

theorem safe_restoring (inside : first + len ≤ w.storageEnd) (apart : w.storageEnd ≤ ghost)
    (safe : w.Safe (restoring first ghost len) σ Q)
    (same : ∀ cell, ¬(first ≤ cell ∧ cell < first + len) → σ' cell = σ cell)
    (keeps : ∀ i < len, w.Keeps [] σ' (ghost + i) (first + i)) : Q σ' := by
  induction len generalizing Q σ' with
  | zero => exact (funext fun cell => same cell (by omega) : σ' = σ) ▸ safe
  | succ len rest =>
    rw [restoring, List.range_succ, List.map_append, safe_append] at safe
    have other {cell} (differs : cell ≠ first + len) :
      σ'.set (first + len) (σ (first + len)) cell = σ' cell := if_neg differs
    have last := rest (σ' := σ'.set (first + len) (σ (first + len))) (by omega) safe (fun
      cell _ => by unfold Contents.set; split <;> first | subst_vars; rfl | exact same _ (by omega))
      (fun i _ =>
      by rw [keeps_nil, other (by omega), other (by omega), ← keeps_nil]; exact keeps i (by omega))
      (by omega) (σ' (first + len))
      (by rw [other (by omega), ← keeps_nil]; exact keeps len (by omega))
    refine cast (congrArg Q (funext fun cell => ?_)) last
    unfold Contents.set
    split <;> subst_vars <;> rfl

end Proof.CellMachine
