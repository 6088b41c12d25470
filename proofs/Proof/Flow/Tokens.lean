import Proof.Cells
/-! What tokens mean, and that each rule for them is sound on the cell machine.

A token is a number: 0 is unknown and 2 is undefined. Otherwise its lowest bit says whether it is
traced, the next whether a claim made it, and the rest is one more than the position of its maker. A
*valuation* gives each token the payload that its maker produced when it last ran. -/
namespace Proof.Flow
open Kernel CellMachine

variable {α : Type} (w : CellMachine α)

/-- One of the first `ops` ops or the first `claims` claims makes `token`, or nothing does. -/
def Older (ops claims token : Nat) : Prop :=
  (token / 2 % 2 = 0 → token / 4 ≤ ops) ∧ (token / 2 % 2 = 1 → token / 4 ≤ claims)

theorem Older.mono {ops claims ops' claims' token : Nat} (older : Older ops claims token)
    (moreOps : ops ≤ ops') (moreClaims : claims ≤ claims') : Older ops' claims' token := by
  unfold Older at *
  omega

structure IsValuation (ρ : Contents α) : Prop where
  unknown : ρ 0 = none
  undefined : ρ 2 = none
  plain : ∀ token, token % 2 = 0 → w.Plain (ρ token)

/-- A token may say less than a register or slot holds, but says all of any other cell. -/
def Agrees (ρ : Contents α) (cell : Nat) (held : Option α) (token : Nat) : Prop :=
  Has held (ρ token) ∧ (w.storageEnd ≤ cell → token ≠ 0 → held = ρ token)

/-- Each cell has the tokens that `facts` give it, and each of `lemmas` holds. All those tokens are
`Older`, so that the next op or claim may give its own a new payload. -/
structure Sound (facts lemmas : Nat → Nat → Prop) (ops claims : Nat) (ρ σ : Contents α) : Prop where
  valuation : IsValuation w ρ
  cells : ∀ cell token, facts cell token → Older ops claims token ∧ Agrees w ρ cell (σ cell) token
  lemmas : ∀ value place, lemmas value place →
    value ≠ 0 ∧ Older ops claims value ∧ Older ops claims place ∧ Has (ρ place) (ρ value)

/-- What `Flow::holds` looks for. -/
def Justified (lemmas : Nat → Nat → Prop) (value place : Nat) : Prop :=
  value = place ∧ value ≠ 0 ∨ value = 2 ∨ lemmas value place

/-- After `step`, `cell` may no longer have `token`. -/
def Spoils (storageEnd : Nat) (step : Step) (cell token : Nat) : Prop :=
  step.Writes cell ∨ step.kind = .Collect ∧ cell < storageEnd ∧ token % 2 = 1

/-- The rule for the op at `index`, which gives its cell `token` if it writes that. -/
def Follows (facts lemmas : Nat → Nat → Prop) (index : Nat) (step : Step) (token : Nat) : Prop :=
  let ⟨kind, traced, cell, source⟩ := step
  let isRead := ∃ value place, facts cell value ∧ facts source place ∧ Justified lemmas value place
  match kind with
  | .Fresh => token = (index + 1) * 4 + traced.toNat
  | .Copy => facts source token
  | .Destroy | .Phi => token = 0
  | .Undefine => token = 2
  | .Spare => token = 0 ∨ facts cell token ∧ facts source token
  | .Restore => token = 0 ∨
    facts source token ∧ (w.kept source = .Traced ∨ w.kept source = .Plain ∧ token % 2 = 0)
  | .Read => isRead
  | .Keep => w.kept cell = .Traced ∨ w.kept cell = .Plain ∧ traced = false → isRead
  | .Collect => True

variable {w} {facts facts' lemmas : Nat → Nat → Prop} {ops ops' claims : Nat} {ρ σ : Contents α}

theorem IsValuation.agrees (valuation : IsValuation w ρ) (cell held) : Agrees w ρ cell held 0 :=
  ⟨.inl valuation.unknown, fun _ known => absurd rfl known⟩

theorem Sound.mono (sound : Sound w facts lemmas ops claims ρ σ) (more : ops ≤ ops')
    (fewer : ∀ cell token, facts' cell token → token = 0 ∨ facts cell token) :
    Sound w facts' lemmas ops' claims ρ σ where
  valuation := sound.valuation
  cells cell token fact := by
    rcases fewer _ _ fact with rfl | fact
    · exact ⟨by simp [Older], sound.valuation.agrees _ _⟩
    · exact (sound.cells _ _ fact).imp_left (·.mono more (Nat.le_refl _))
  lemmas value place holds :=
    have ⟨known, one, other, has⟩ := sound.lemmas value place holds
    ⟨known, one.mono more (Nat.le_refl _), other.mono more (Nat.le_refl _), has⟩

theorem Sound.justified (sound : Sound w facts lemmas ops claims ρ σ) {value place : Nat}
    (justified : Justified lemmas value place) : value ≠ 0 ∧ Has (ρ place) (ρ value) := by
  rcases justified with ⟨rfl, known⟩ | rfl | holds
  · exact ⟨known, .refl _⟩
  · exact ⟨by omega, .inl sound.valuation.undefined⟩
  · exact (sound.lemmas _ _ holds).imp_right (·.2.2)

theorem Sound.read (sound : Sound w facts lemmas ops claims ρ σ) {cell source : Nat}
    (isRead : ∃ value place, facts cell value ∧ facts source place ∧ Justified lemmas value place)
    (isValue : w.storageEnd ≤ cell) : Has (σ source) (σ cell) := by
  obtain ⟨value, place, wanted, found, justified⟩ := isRead
  have ⟨known, has⟩ := sound.justified justified
  rw [(sound.cells _ _ wanted).2.2 isValue known]
  exact (sound.cells _ _ found).2.1.trans has

theorem Sound.write (sound : Sound w facts lemmas ops claims ρ σ) {cell token : Nat} {held}
    (older : Older ops claims token) (agrees : Agrees w ρ cell held token) :
    Sound w (fun c t => if c = cell then t = token else facts c t) lemmas ops claims ρ
      (σ.set cell held) := by
  refine ⟨sound.valuation, fun other t fact => ?_, sound.lemmas⟩
  unfold Contents.set
  split at fact
  · subst_vars; simp only [if_true]; exact ⟨older, agrees⟩
  · rw [if_neg ‹_›]; exact sound.cells _ _ fact

/-- Nothing mentions the token of the next op, so it may stand for anything. -/
theorem Sound.fresh (sound : Sound w facts lemmas ops claims ρ σ) {traced : Bool} {held}
    (plain : traced = false → w.Plain held) :
    Sound w facts lemmas ops claims (ρ.set ((ops + 1) * 4 + traced.toNat) held) σ := by
  have same t (older : Older ops claims t) : ρ.set ((ops + 1) * 4 + traced.toNat) held t = ρ t :=
    if_neg (by have := traced.toNat_le; unfold Older at older; omega)
  refine ⟨⟨?_, ?_, fun token even => ?_⟩, fun cell token fact => ?_, fun value place holds => ?_⟩
  · rw [same 0 (by simp [Older]), sound.valuation.unknown]
  · rw [same 2 (by simp [Older]), sound.valuation.undefined]
  · unfold Contents.set
    split
    · exact plain (by cases traced <;> simp at *; omega)
    · exact sound.valuation.plain _ even
  · have old := sound.cells _ _ fact
    simpa only [Agrees, same _ old.1] using old
  · have old := sound.lemmas _ _ holds
    simpa only [same _ old.2.1, same _ old.2.2.1] using old

theorem Sound.collect (sound : Sound w facts lemmas ops claims ρ σ) {relocate}
    (relocates : w.Relocates relocate) :
    Sound w (fun c t => facts c t ∧ ¬(c < w.storageEnd ∧ t % 2 = 1)) lemmas ops claims
      (relocate ∘ ρ) (w.collect relocate σ) := by
  have fixed token (even : token % 2 = 0) : (relocate ∘ ρ) token = ρ token :=
    relocates _ (sound.valuation.plain _ even)
  have valuation : IsValuation w (relocate ∘ ρ) :=
    ⟨(fixed 0 rfl).trans sound.valuation.unknown, (fixed 2 rfl).trans sound.valuation.undefined,
      fun token even => fixed _ even ▸ sound.valuation.plain _ even⟩
  refine ⟨valuation, fun cell token ⟨fact, spared⟩ => ?_, fun value place holds => ?_⟩
  · have ⟨older, has, exact⟩ := sound.cells _ _ fact
    refine ⟨older, ?_⟩
    unfold CellMachine.collect
    split
    · exact ⟨fixed token (by omega) ▸ has, by omega⟩
    · by_cases known : token = 0
      · exact known ▸ valuation.agrees _ _
      · rw [exact (by omega) known]; exact ⟨.refl _, fun _ _ => rfl⟩
  · have ⟨known, one, other, has⟩ := sound.lemmas _ _ holds
    exact ⟨known, one, other, has.imp (fun undefined => by
      simpa only [Function.comp, undefined] using relocates none nofun) (congrArg relocate)⟩

/-- An op that follows its rule is safe, and keeps all the facts that it does not spoil. -/
theorem Sound.step (sound : Sound w facts lemmas ops claims ρ σ) {step : Step} {token : Nat}
    (follows : Follows w facts lemmas ops step token) :
    w.SafeStep step σ fun σ' => ∃ ρ', Sound w
      (fun c t => facts c t ∧ ¬Spoils w.storageEnd step c t ∨ step.Writes c ∧ t = token)
      lemmas (ops + 1) claims ρ' σ' := by
  have next := sound.mono (Nat.le_succ ops) fun _ _ => .inr
  have write {ρ'} (sound : Sound w facts lemmas (ops + 1) claims ρ' σ) held
      (writes : step.Writes step.cell) (older : Older (ops + 1) claims token)
      (agrees : Agrees w ρ' step.cell held token) : ∃ ρ', Sound w
        (fun c t => facts c t ∧ ¬Spoils w.storageEnd step c t ∨ step.Writes c ∧ t = token)
        lemmas (ops + 1) claims ρ' (σ.set step.cell held) :=
    ⟨ρ', (sound.write older agrees).mono (Nat.le_refl _) (by unfold Spoils Step.Writes at *; grind)⟩
  have destroy held writes (unknown : token = 0) :=
    write next held writes (by simp [unknown, Older]) (unknown ▸ sound.valuation.agrees _ _)
  obtain ⟨kind, traced, cell, source⟩ := step
  cases kind <;> simp only [Follows] at follows <;> simp only [SafeStep]
  case Read => exact ⟨sound.read follows, ρ, sound.mono (by omega) (by simp +contextual [Step.Writes])⟩
  case Keep =>
    exact ⟨fun kept => sound.read (follows kept), ρ,
      sound.mono (by omega) (by simp +contextual [Step.Writes])⟩
  case Collect =>
    exact fun _ relocates => ⟨_, (sound.collect relocates).mono (by omega)
      (by simp +contextual [Step.Writes, Spoils])⟩
  case Destroy | Phi => exact fun held => destroy held (by simp [Step.Writes]) follows
  case Undefine =>
    subst follows
    exact write next _ (by simp [Step.Writes]) (by simp [Older])
      (by simp [Agrees, Has, sound.valuation.undefined])
  case Fresh =>
    subst follows
    refine fun held plain => write ((sound.fresh plain).mono (Nat.le_succ _) fun _ _ => .inr) _
      (by simp [Step.Writes]) ?_ (by simp [Agrees, Has, Contents.set])
    have := traced.toNat_le
    unfold Older; omega
  case Copy =>
    have ⟨older, has, exact⟩ := next.cells _ _ follows
    have write held := write next held (by simp [Step.Writes]) older
    by_cases forgets : source < w.storageEnd ∧ w.storageEnd ≤ cell ∧ ρ token = none
    · exact .inr ⟨forgets.1, forgets.2.1, write _ (by simp [Agrees, Has, forgets.2.2])⟩
    · refine .inl (write _ ⟨has, fun (isGhost : w.storageEnd ≤ cell) known => ?_⟩)
      by_cases isStorage : source < w.storageEnd
      · exact (has.resolve_left fun none => forgets ⟨isStorage, isGhost, none⟩).symm
      · exact exact (by omega) known
  case Spare =>
    have same : σ.set cell (σ cell) = σ := by funext other; simp +contextual [Contents.set]
    suffices ∀ held, held = σ cell ∨ σ cell ≠ σ source ∧ held = none → ∃ ρ', Sound w _ lemmas
        (ops + 1) claims ρ' (σ.set cell held) from
      ⟨by simpa only [same] using this _ (.inl rfl), fun differs => this _ (.inr ⟨differs, rfl⟩)⟩
    intro held either
    rcases follows with unknown | ⟨own, other⟩
    · exact destroy held (by simp [Step.Writes]) unknown
    · have ⟨older, agrees⟩ := next.cells _ _ own
      have has := (next.cells _ _ other).2.1
      exact write next held (by simp [Step.Writes]) older (by unfold Agrees Has at *; grind)
  case Restore =>
    intro isStorage held restored
    rcases follows with unknown | ⟨fact, kept⟩
    · exact destroy held (by simp [Step.Writes]) unknown
    · have ⟨older, has, _⟩ := next.cells _ _ fact
      refine write next held (by simp [Step.Writes]) older ⟨?_, fun isGhost => ?_⟩
      · rcases has with undefined | same
        · exact .inl undefined
        · exact same ▸ restored (kept.imp_right (.imp_right (same ▸ sound.valuation.plain _ ·)))
      · exact absurd isStorage (Nat.not_lt.2 isGhost)

end Proof.Flow
