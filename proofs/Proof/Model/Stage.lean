import Proof.Model.Ghosts
/-! A Hoare logic for the model's functions.

`At t model state Φ` says that the steps emitted so far lead to cells that are related to `state`,
and whose staging ghosts satisfy `Φ`. Whatever a read shows is kept in `Φ` too, since it is true
only if the program is safe. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Row Store Choice)
open Spec.Allocated (State)

variable (c : Setting)

/-- The steps from `model` to `new` lead from `P` to `R`. -/
def Does (model new : Model) (P R : Contents Payload → Prop) : Prop :=
  ∃ emitted, Emits model new emitted ∧ ∀ σ, P σ → c.w.Leads emitted σ R

/-- What is known of `holds_scratch` and `outgoing`. -/
inductive Phase | any | moving | expired (keepsOutgoing : Bool)

def IsIn (model : Model) : Phase → Prop
  | .any => True
  | .moving => model.holds_scratch = c.base.has_scratch
  | .expired keepsOutgoing => HasExpired keepsOutgoing model

/-- Where a proof began, and what changes seldom on its way. -/
structure Stage where
  origin : Model
  σ : Contents Payload
  /-- What is assumed of `σ`. The shape of the model does not depend on it. -/
  given : Prop
  seen : Spec.Source.State
  values : Spec.Source.Values
  snapshots : Contents Payload
  phase : Phase := .any
  /-- That the events are right which the model has yet to check. -/
  past : Prop := True
  hasCollected : Bool := false

structure Now (t : Stage) (holdsScratch : Bool) (outgoing : Array Extent) (state : State)
    (Φ : Contents Payload → Prop) (σ : Contents Payload) : Prop where
  stored : c.Stored holdsScratch outgoing σ state.store
  remembers : c.Remembers σ t.values t.snapshots
  logs : t.past → c.Logs t.seen state
  also : Φ (c.staged σ)

structure At (t : Stage) (model : Model) (state : State) (Φ : Contents Payload → Prop) : Prop where
  fits : c.Fits model
  grown : Extends t.origin model
  phase : c.IsIn model t.phase
  collected : t.hasCollected = true → ∃ step ∈ emitted t.origin model, step.kind = .Collect
  leads : t.given →
    c.w.Leads (emitted t.origin model) t.σ (c.Now t model.holds_scratch model.outgoing state Φ)

variable {c} {t u : Stage} {model middle new : Model} {state after : State}
  {P R S Φ Ψ : Contents Payload → Prop}

theorem Does.refl (imp : ∀ σ, P σ → R σ) : c.Does model model P R :=
  ⟨[], .refl, fun σ holds => .nil (imp σ holds)⟩

theorem Does.trans (one : c.Does model middle P R) (two : c.Does middle new R S) :
    c.Does model new P S :=
  have ⟨_, emits, leads⟩ := one
  have ⟨_, more, also⟩ := two
  ⟨_, emits.trans more, fun σ holds => (leads σ holds).append also⟩

theorem Does.mono (does : c.Does model new P R) (imp : ∀ σ, R σ → S σ) : c.Does model new P S :=
  does.trans (.refl imp)

theorem Does.fits (does : c.Does model new P R) (fits : c.Fits model) : c.Fits new :=
  have ⟨_, emits, _⟩ := does
  fits.extends emits.extends

theorem Does.flags (does : c.Does model new P R) :
    new.holds_scratch = model.holds_scratch ∧ new.outgoing = model.outgoing := by
  obtain ⟨_, ⟨⟨_, _, _, rfl⟩, _⟩, _⟩ := does
  exact ⟨rfl, rfl⟩

namespace At

/-- The rule from which the others follow. -/
theorem advance {steps : List Step} (at' : c.At t model state Φ) (grown : Extends model new)
    (is : Proof.steps new.program = Proof.steps model.program ++ steps) (phase : c.IsIn new u.phase)
    (leads : ∀ σ, c.Now t model.holds_scratch model.outgoing state Φ σ →
      c.w.Leads steps σ (c.Now u new.holds_scratch new.outgoing after Ψ))
    (collected : u.hasCollected = true → t.hasCollected = true ∨ ∃ step ∈ steps,
      step.kind = .Collect :=
      by exact .inl)
    (same : u.origin = t.origin ∧ u.σ = t.σ ∧ u.given = t.given := by exact ⟨rfl, rfl, rfl⟩) :
    c.At u new after Ψ := by
  have all : emitted u.origin new = emitted t.origin model ++ steps :=
    emitted_of (by rw [is, at'.grown.steps_eq, List.append_assoc, same.1])
  refine ⟨at'.fits.extends grown, same.1 ▸ at'.grown.trans grown, phase, fun has => ?_, ?_⟩ <;>
    rw [all]
  · rcases (collected has).imp_left at'.collected with ⟨step, member, is⟩ | ⟨step, member, is⟩
    · exact ⟨step, List.mem_append_left _ member, is⟩
    · exact ⟨step, List.mem_append_right _ member, is⟩
  · rw [same.2.1, same.2.2]
    exact fun given => (at'.leads given).append leads

/-- Some steps, and then new flags. -/
theorem flagged {holds_scratch : Bool} {outgoing : Array Extent} (at' : c.At t model state Φ)
    (does : c.Does model new (c.Now t model.holds_scratch model.outgoing state Φ)
      (c.Now u holds_scratch outgoing after Ψ))
    (phase : c.IsIn { new with holds_scratch, outgoing } u.phase)
    (same : u.origin = t.origin ∧ u.σ = t.σ ∧ u.given = t.given ∧ u.hasCollected = t.hasCollected :=
      by exact ⟨rfl, rfl, rfl, rfl⟩) :
    c.At u { new with holds_scratch, outgoing } after Ψ :=
  have ⟨_, emits, leads⟩ := does
  at'.advance (emits.extends.trans ⟨⟨_, _, _, _, _, _, rfl⟩, List.prefix_refl _⟩) emits.steps phase
    leads (.inl <| same.2.2.2 ▸ ·) ⟨same.1, same.2.1, same.2.2.1⟩

theorem does (at' : c.At t model state Φ)
    (does : c.Does model new (c.Now t model.holds_scratch model.outgoing state Φ)
      (c.Now u model.holds_scratch model.outgoing after Ψ))
    (same : u.origin = t.origin ∧ u.σ = t.σ ∧ u.given = t.given ∧ u.hasCollected = t.hasCollected :=
      by exact ⟨rfl, rfl, rfl, rfl⟩)
    (phase : u.phase = t.phase := by rfl) : c.At u new after Ψ := by
  have ⟨_, ⟨⟨_, _, _, is⟩, _⟩, _⟩ := does
  subst is
  refine at'.flagged does ?_ same
  have := at'.phase
  rw [phase]
  cases is : t.phase <;> rw [is] at this <;> exact this

/-- Draws a conclusion from what is so now. -/
theorem learn (at' : c.At t model state Φ)
    (imp : ∀ σ, c.Now t model.holds_scratch model.outgoing state Φ σ → Ψ (c.staged σ)) :
    c.At t model state Ψ :=
  at'.does (.refl fun σ now => { now with also := imp σ now })

theorem mono (at' : c.At t model state Φ) (imp : ∀ γ, Φ γ → Ψ γ) : c.At t model state Ψ :=
  at'.learn fun _ now => imp _ now.also

theorem start {σ values snapshots seen} (fits : c.Fits model) {phase : Phase}
    (isIn : c.IsIn model phase) :
    c.At { origin := model, σ, seen, values, snapshots, phase
           given := c.Related model σ values snapshots seen state ∧
             Φ (c.staged σ) } model state Φ := by
  refine ⟨fits, .refl, isIn, nofun, fun ⟨related, also⟩ => ?_⟩
  rw [emitted_of (first := []) (List.append_nil _).symm]
  exact .nil ⟨related.stored, related.remembers, fun _ => related.logs, also⟩

theorem stop (at' : c.At t model state Φ) (given : t.given) (past : t.past) :
    c.w.Leads (emitted t.origin model) t.σ fun σ =>
      c.Related model σ t.values t.snapshots t.seen state ∧ Φ (c.staged σ) :=
  (at'.leads given).mono fun _ now => ⟨⟨now.stored, now.remembers, now.logs past⟩, now.also⟩

end At

instance : Inhabited State := ⟨⟨fun _ => none, [], fun _ => blank⟩⟩

/-- A spec in terms of `At` is a simulation. -/
theorem simulates {program : Option Model} {change : State → State} {phase : Phase}
    (fits : c.Fits model) (spec : ∀ (t : Stage) state, c.At t model state (fun _ => True) →
      wp program (c.At { t with phase } · (change state) fun _ => True)) :
    wp program fun new => c.Simulates model new change ∧ c.IsIn new phase := by
  intro new ran
  have at' σ values snapshots seen state := spec _ state
    (.start (σ := σ) (values := values) (snapshots := snapshots) (seen := seen) (phase :=
    .any) fits trivial)
    new ran
  have any := at' default default default ⟨default, default, default⟩ default
  exact ⟨⟨any.grown, fun _ _ _ _ _ related => ((at' ..).stop ⟨related, trivial⟩ trivial).mono
    fun _ => (·.1)⟩, any.phase⟩

/-! ## Writes to ghosts -/

/-- Since `P` held, only the `len` cells from `first` on have changed, each as `V` says. -/
def Assigned (P : Contents Payload → Prop) (first len : Nat)
    (V : Contents Payload → Nat → Option Payload → Prop) (σ : Contents Payload) : Prop :=
  ∃ old, P old ∧ (∀ cell, cell < first ∨ first + len ≤ cell → σ cell = old cell) ∧
    ∀ i < len, V old i (σ (first + i))

variable {first len : Nat} {V : Contents Payload → Nat → Option Payload → Prop} {why : Why}

private theorem assigns {step : Nat → Step} (emits : Emits model new ((List.range len).map step))
    (each : ∀ i < len, ∀ old σ : Contents Payload,
      (∀ cell, cell < first ∨ first + len ≤ cell → σ cell = old cell) → ∀ R : Contents Payload →
      Prop,
      (∀ held, V old i held → R (σ.set (first + i) held)) → c.w.Leads [step i] σ R) :
    c.Does model new P (Assigned P first len V) := by
  refine ⟨_, emits, fun σ holds => .range (Assigned P first · V) ⟨σ, holds, fun _ _ => rfl,
    nofun⟩ ?_⟩
  intro i inside σ ⟨old, holds, same, done⟩
  refine each i inside old σ (fun cell _ => same cell (by omega)) _ fun held new =>
    ⟨old, holds, fun cell _ => (if_neg (by omega)).trans (same cell (by omega)), fun j _ => ?_⟩
  unfold Contents.set
  split
  · rwa [show j = i by omega]
  · exact done j (by omega)

theorem fresh_does (fits : c.Fits model) {extent : Extent} {size : Nat}
    (ghosts : c.AreGhosts extent size)
    (it : Spec.Ty) (row : Row) (traced : why.traced = it.isTraced) :
    wp (model.fill .Fresh extent why) fun new =>
      c.Does model new P (Assigned P extent.first extent.len fun _ => c.IsCell it row) := by
  refine fill_emits.mono fun _ emits => assigns emits fun i _ _ _ _ _ next => ?_
  rw [fits.cells, get_consecutive (by have := ghosts.high; omega)]
  exact .fresh _ (fun is => cellOf_plain (traced ▸ is)) (next _ isCell_cellOf)

theorem undefine_does {extent : Extent} {size : Nat} (ghosts : c.AreGhosts extent size) :
    wp (model.fill .Undefine extent why) fun new =>
      c.Does model new P (Assigned P extent.first extent.len fun _ _ => (· = none)) := by
  refine fill_emits.mono fun _ emits => assigns emits fun i _ _ _ _ _ next => ?_
  rw [get_consecutive (by have := ghosts.high; omega)]
  exact fun _ safe => ⟨_, safe, next _ rfl⟩

/-- A copy to ghosts that are not among its sources. -/
theorem copy_does (fits : c.Fits model) {target source : Extent}
    (small : target.first + source.len < LISTED) (apart : ∀ i < source.len,
      c.cells.get source i < target.first ∨ target.first + source.len ≤ c.cells.get source i) :
    wp (model.copy target source why) fun new => c.Does model new P <|
      Assigned P target.first source.len fun old i held =>
        held = old (c.cells.get source i) ∨ c.cells.get source i < c.cells.memory.end ∧
            held = none := by
  refine pair_emits.mono fun _ emits => assigns emits fun i inside _ _ same _ next => ?_
  rw [fits.cells, get_consecutive (extent := target) (by omega)]
  exact .copy (next _ (.inl (same _ (apart i inside)))) fun storage _ =>
    next _ (.inr ⟨storage, rfl⟩)

theorem AreGhosts.get {extent : Extent} {size i : Nat} (ghosts : c.AreGhosts extent size)
    (inside : i < extent.len) : c.cells.get extent i = extent.first + i :=
  get_consecutive (by have := ghosts.high; omega)

/-- A copy from ghosts is exact. -/
theorem copy_ghosts_does (fits : c.Fits model) {target source : Extent} {size : Nat}
    (ghosts : c.AreGhosts source size) (small : target.first + source.len < LISTED)
    (apart : source.first + source.len ≤ target.first ∨ target.first + source.len ≤ source.first) :
    wp (model.copy target source why) fun new => c.Does model new P <|
      Assigned P target.first source.len fun old i held => held = old (source.first + i) := by
  refine (copy_does (P := P) fits small fun i inside => by rw [ghosts.get inside]; omega).mono
    fun _ does => does.mono fun σ ⟨old, holds, same, each⟩ => ⟨old, holds, same, fun i inside => ?_⟩
  have is := each i inside
  dsimp only at is
  rw [ghosts.get inside] at is
  exact is.resolve_right (by have := ghosts.low; omega)

theorem At.staging (at' : c.At t model state Φ) {staged : Nat} :
    wp (model.staging staged len) fun result => c.At t result.1 state Φ ∧
      result.2 = ⟨c.cells.count + staged, len⟩ ∧ c.cells.count + staged + len < LISTED :=
  staging_emits.mono fun _ ⟨emits, is⟩ =>
    ⟨at'.does ⟨_, emits, fun _ => .nil⟩, by rwa [at'.fits.cells] at is⟩

theorem staging_ghosts {staged size : Nat} (measures : c.g.Measures size len)
    (small : c.cells.count + staged + len < LISTED) :
    c.AreGhosts ⟨c.cells.count + staged, len⟩ size :=
  ⟨measures, by have := c.callers_le; dsimp only; omega, small⟩

/-- A write to staging ghosts changes only `Φ`. -/
theorem At.restage {staged : Nat} (at' : c.At t model state Φ)
    (does : c.Does model new (c.Now t model.holds_scratch model.outgoing state Φ)
      (Assigned (c.Now t model.holds_scratch model.outgoing state Φ)
      (c.cells.count + staged) len V))
    (next : ∀ old γ, c.Now t model.holds_scratch model.outgoing state Φ old →
      (∀ k, k < staged ∨ staged + len ≤ k → γ k = c.staged old k) →
      (∀ i < len, V old i (γ (staged + i))) → Ψ γ) : c.At t new state Ψ := by
  have := c.callers_le
  refine at'.does (does.mono fun σ ⟨old, now, same, each⟩ =>
    ⟨now.stored.congr fun _ _ => same _ (by omega), now.remembers.congr fun _ _ _ =>
      same _ (by omega),
      now.logs, next old _ now (fun _ _ => same _ (by omega)) fun i inside => ?_⟩)
  rw [Setting.staged, ← Nat.add_assoc]
  exact each i inside

end Proof.Setting
