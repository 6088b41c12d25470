import Proof.Flow.Block
/-! `Flow::run` applies the rules for tokens, so the ops of a block are safe. -/
namespace Proof.Flow
open Kernel CellMachine

variable {α : Type} {p : Program} {cert : Certificate} {block : Nat} {flow : Kernel.Flow}

theorem Follows.mono {w : CellMachine α} {facts more lemmas : Nat → Nat → Prop} {index step token}
    (follows : Follows w facts lemmas index step token) (also : ∀ c t, facts c t → more c t) :
    Follows w more lemmas index step token := by
  obtain ⟨kind, traced, cell, source⟩ := step
  have read : (∃ value place, facts cell value ∧ facts source place ∧ Justified lemmas value place) →
      ∃ value place, more cell value ∧ more source place ∧ Justified lemmas value place :=
    fun ⟨_, _, a, b, c⟩ => ⟨_, _, also _ _ a, also _ _ b, c⟩
  cases kind <;> simp only [Follows] at follows ⊢
  case Read => exact read follows
  case Keep => exact read ∘ follows
  all_goals grind

theorem run_spec (IsPlain : α → Prop) (within : InBlock p block flow) (counted : Counted flow)
    (index : Nat) (op : Op) : wp (flow.run p cert index op) fun flow' =>
      Progress p block flow flow' (Step.of op).Writes (op.kind = .Collect) ∧ ∃ token,
        Follows (.of p cert IsPlain) (Believes p block flow) (Lemmas p cert block) index (.of op) token ∧
        ∀ c t, Believes p block flow' c t → t = 0 ∨
          Believes p block flow c t ∧ ¬Spoils p.storage_end (.of op) c t ∨
            (Step.of op).Writes c ∧ t = token := by
  generalize post : (fun flow' : Kernel.Flow => _ ∧ _) = Q
  have write token (writes : (Step.of op).Writes op.cell) (follows : Follows (.of p cert IsPlain)
      (Believes p block flow) (Lemmas p cert block) index (.of op) token) :
      wp (flow.write op token) Q := by
    subst post
    refine (write_spec within op token).mono fun _ ⟨sets, step⟩ =>
      ⟨(Progress.refl within).trans step ?_ (absurd · writes.2.2.2), token, follows, fun c t h => ?_⟩
    · simp only [Step.Writes, Step.of] at writes ⊢; grind
    · have := sets.believes c t h
      simp only [Spoils, Step.Writes, Step.of] at writes ⊢; grind
  have check (reads : op.kind = .Read ∨ op.kind = .Keep) (follows : Follows (.of p cert IsPlain)
      (Believes p block flow) (Lemmas p cert block) index (.of op) 0) : Q flow := by
    subst post
    refine ⟨(Progress.refl within).trans (.refl within) ?_ (by grind), 0, follows, ?_⟩ <;>
      simp only [Spoils, Step.Writes, Step.of] <;> grind
  have token := token_spec within
  have read := read_spec (cert := cert) within op.cell op.from
  cases kind : op.kind <;> wp_simp [Flow.run, kind, Kernel.token, Rust.join]
  case Collect =>
    subst post
    refine fun _ => ⟨⟨⟨within.1, within.2, within.3, within.4⟩, by simp, ?_, ?_, ?_⟩, 0, ?_, ?_⟩ <;>
      try simp [Step.Writes, Step.of, Follows, kind]
    rintro c t (unknown | ⟨rfl, valid⟩)
    · exact .inl unknown
    · have spared : ¬(c < p.storage_end ∧ flow.cells[c]!.token % 2 = 1) := fun ⟨a, b⟩ => by
        have := (valid.fresh a b).1; have := counted c; simp only at *; omega
      exact .inr ⟨.inr ⟨rfl, valid.1, valid.2, fun a b => absurd ⟨a, b⟩ spared⟩,
        by simpa [Spoils, Step.Writes] using spared⟩
  all_goals
    simp only [Step.Writes, Step.of, Follows, kind, ne_eq, reduceCtorEq, not_false_eq_true, and_self,
      true_implies, or_true, true_or, CellMachine.of] at write check
  case Read => exact read.mono fun _ => check
  case Keep =>
    refine fun _ _ => ⟨fun _ => read.mono fun _ h => check fun _ => h, fun skips => check ?_⟩
    simp only [Kept.is_read] at skips
    grind
  case Fresh => exact fun _ _ _ => write _ rfl
  case Copy => exact (token _).mono write
  case Destroy | Phi | Undefine => exact write _ rfl
  case Spare => exact (token _).mono fun _ _ => (token _).mono fun _ _ => write _ (by grind)
  case Restore =>
    refine fun _ _ => (token _).mono fun _ _ => write _ ?_
    simp only [TRACED, Nat.and_one_is_mod]
    grind

theorem slice_succ {start stop : Nat} (ordered : start ≤ stop) :
    slice p start (stop + 1) = slice p start stop ++ [.of p.ops[stop]!] := by
  simp [slice, Nat.succ_sub ordered, List.range'_concat, Nat.add_sub_cancel' ordered]

/-- `steps` are safe wherever `flow` is right, and leave `flow'` right. Other facts that they do not
spoil are carried along. -/
def Justifies (w : CellMachine α) (p : Program) (cert : Certificate) (block start stop : Nat)
    (flow flow' : Kernel.Flow) : Prop :=
  ∀ (carried : Nat → Nat → Prop) ρ σ,
    (∀ c t, carried c t → ∀ step ∈ slice p start stop, ¬Spoils p.storage_end step c t) →
    Sound w (fun c t => carried c t ∨ Believes p block flow c t) (Lemmas p cert block) start
      cert.claim_ends[block]! ρ σ →
    w.Safe (slice p start stop) σ fun σ' => ∃ ρ', Sound w
      (fun c t => carried c t ∨ Believes p block flow' c t) (Lemmas p cert block) stop
      cert.claim_ends[block]! ρ' σ'

theorem ops_spec (IsPlain : α → Prop) (within : InBlock p block flow) (counted : Counted flow)
    (start stop : Nat) :
    wp (Rust.forEach p.ops start stop (Flow.verify.loop3 p cert) flow) fun flow' => start ≤ stop ∧
      Progress p block flow flow' (fun cell => ∃ step ∈ slice p start stop, step.Writes cell)
        (∃ step ∈ slice p start stop, step.kind = .Collect) ∧
      Justifies (.of p cert IsPlain) p cert block start stop flow flow' := by
  refine wp_forEach (fun stop flow' =>
    Progress p block flow flow' (fun cell => ∃ step ∈ slice p start stop, step.Writes cell)
      (∃ step ∈ slice p start stop, step.kind = .Collect) ∧
    Justifies (.of p cert IsPlain) p cert block start stop flow flow') ?_ ?_ fun _ a _ b => ⟨a, b⟩
  · have empty : slice p start start = [] := by simp [slice]
    simp only [Justifies, empty]
    exact ⟨by simpa using Progress.refl within, fun _ ρ _ _ sound => ⟨ρ, sound⟩⟩
  intro index middle low _ _ ⟨progress, justifies⟩
  wp_call run_spec IsPlain progress.within (progress.counted counted) _ _
    with _ ⟨step, token, follows, believes⟩
  simp only [Justifies, slice_succ low, safe_append, List.mem_append, List.mem_singleton]
  refine ⟨progress.trans step (by grind) (by grind [Step.of]), fun carried ρ σ spared sound => ?_⟩
  refine (justifies carried ρ σ (fun c t h step mem => spared c t h step (.inl mem)) sound).mono ?_
  refine fun _ ⟨_, sound⟩ => (sound.step (follows.mono fun _ _ => .inr)).mono fun _ ⟨ρ', sound⟩ => ?_
  refine ⟨ρ', sound.mono (Nat.le_refl _) fun c t fact => ?_⟩
  rcases fact with kept | believed
  · exact .inr (.inl ⟨.inl kept, spared c t kept _ (.inr rfl)⟩)
  · exact (believes c t believed).imp_right (.imp_left (.imp_left .inr))

end Proof.Flow
