import Proof.Flow.Tokens
import Proof.Flow.Regions
/-! The pass through one block: what `Flow::token` believes, and how phis, claims and ops change
that. -/
namespace Proof.Flow
open Kernel CellMachine

variable (p : Program) (cert : Certificate)

/-- The steps of the ops from `start` up to `stop`. -/
def slice (start stop : Nat) : List Step :=
  (List.range' start (stop - start)).map fun index => .of p.ops[index]!

/-- The steps of `block` that follow its phis. -/
def body (block : Nat) : List Step :=
  slice p (p.blocks[block]!.ops.start + p.blocks[block]!.phis) p.blocks[block]!.ops.end

def phiCell (block phi : Nat) : Nat := p.ops[p.blocks[block]!.ops.start + phi]!.cell

def IsPhi (block cell : Nat) : Prop := ∃ phi < p.blocks[block]!.phis, phiCell p block phi = cell

def Written (block cell : Nat) : Prop := IsPhi p block cell ∨ ∃ step ∈ body p block, step.Writes cell

def Collects (block : Nat) : Prop := ∃ step ∈ body p block, step.kind = .Collect

/-- `block` has a claim that `cell` has `token`. -/
def Claimed (block cell token : Nat) : Prop := block ≠ 0 ∧ ∃ index,
  cert.claim_ends[block - 1]! ≤ index ∧ index < cert.claim_ends[block]! ∧
    cert.claims[index]!.cell = cell ∧ cert.claims[index]!.token = token

def HasLemma (block value place : Nat) : Prop := block ≠ 0 ∧ ∃ index,
  cert.lemma_ends[block - 1]! ≤ index ∧ index < cert.lemma_ends[block]! ∧
    cert.lemmas[index]!.value = value ∧ cert.lemmas[index]!.place = place

/-- The lemmas of `block` and of the blocks that dominate it. -/
def Lemmas (block value place : Nat) : Prop :=
  ∃ above ≤ block, block < p.blocks[above]!.end ∧ HasLemma cert above value place

/-- The loop of `header` is open at `block`, and begins after `since`. -/
def IsOpen (since block header : Nat) : Prop :=
  since < header ∧ header ≤ block ∧ block ≤ p.blocks[header]!.last

/-- The conditions under which `Flow::token` takes `known` at its word. -/
structure Valid (block collections cell : Nat) (known : Known) : Prop where
  dominates : block < known.end
  unwritten : ∀ header, IsOpen p known.since block header →
    p.blocks.size ≤ known.until ∨ p.blocks[header]!.last < known.until
  fresh : cell < p.storage_end → known.token % 2 = 1 → known.collections = collections ∧
    ∀ header, IsOpen p known.since block header → ∃ horizon < p.blocks.size,
      p.blocks[header]!.last ≤ horizon ∧ known.collections = p.blocks[horizon]!.collections

def Believes (block : Nat) (flow : Kernel.Flow) (cell token : Nat) : Prop :=
  token = 0 ∨ token = flow.cells[cell]!.token ∧ Valid p block flow.collections cell flow.cells[cell]!

/-- The pass is in `block`. -/
structure InBlock (block : Nat) (flow : Kernel.Flow) : Prop where
  number : flow.block = block
  stop : flow.end = p.blocks[block]!.end
  loops : InLoops p block flow.loops flow.innermost
  tree : Parents p p.blocks.size flow.parents

/-- From `flow` to `flow'` the pass has met, in `block`, writes to the `written` cells, and perhaps
a collection. -/
structure Progress (block : Nat) (flow flow' : Kernel.Flow) (written : Nat → Prop) (collects : Prop) :
    Prop where
  within : InBlock p block flow'
  counts : flow.collections ≤ flow'.collections ∧ (collects → flow.collections < flow'.collections)
  cells : ∀ cell, flow'.cells[cell]! = flow.cells[cell]! ∧ ¬written cell ∨
    flow'.cells[cell]!.since = block ∧ flow'.cells[cell]!.end = p.blocks[block]!.end ∧
      flow'.cells[cell]!.collections ≤ flow'.collections
  foretold : ∀ cell, written cell → flow.cells[cell]!.until ≤ block
  ahead : ∀ cell, ¬written cell → flow'.cells[cell]!.until = flow.cells[cell]!.until

/-- No cell got its token after more collections than there have been. -/
def Counted (flow : Kernel.Flow) : Prop := ∀ cell : Nat, flow.cells[cell]!.collections ≤ flow.collections

variable {p cert} {block : Nat} {flow flow' flow'' : Kernel.Flow}

theorem Progress.refl (within : InBlock p block flow) :
    Progress p block flow flow (fun _ => False) False :=
  ⟨within, by simp, by simp, by simp, by simp⟩

theorem Progress.trans {one other both : Nat → Prop} {first second either : Prop}
    (a : Progress p block flow flow' one first) (b : Progress p block flow' flow'' other second)
    (written : ∀ cell, both cell ↔ one cell ∨ other cell) (collects : either → first ∨ second) :
    Progress p block flow flow'' both either := by
  have := a.counts; have := b.counts
  refine ⟨b.within, by grind, fun cell => ?_, fun cell => ?_, fun cell => ?_⟩ <;> rw [written]
  · have := a.cells cell; have := b.cells cell; grind
  · have := a.foretold cell; have := b.foretold cell; have := a.ahead cell; grind
  · have := a.ahead cell; have := b.ahead cell; grind

theorem Progress.counted {written collects} (progress : Progress p block flow flow' written collects)
    (counted : Counted flow) : Counted flow' := fun cell => by
  have := progress.cells cell; have := counted cell; have := progress.counts.1
  grind

theorem token_spec (within : InBlock p block flow) (cell : Nat) :
    wp (flow.token p cell) (Believes p block flow cell) := by
  obtain ⟨rfl, -, loops, -⟩ := within
  have horizon := horizon_spec p loops flow.cells[cell]!.since
  have inner header (isOpen : IsOpen p flow.cells[cell]!.since flow.block header) :
      flow.cells[cell]!.since < flow.innermost := by
    obtain ⟨_, _, reaches⟩ := isOpen
    obtain ⟨i, inside, rfl⟩ := loops.complete header (by omega) (by omega) reaches
    have := loops.innermost i inside
    omega
  have stale : wp (flow.is_stale p flow.cells[cell]!) fun isStale => isStale = false →
      flow.cells[cell]!.collections = flow.collections ∧
      ∀ header, IsOpen p flow.cells[cell]!.since flow.block header → ∃ horizon < p.blocks.size,
        p.blocks[header]!.last ≤ horizon ∧
          flow.cells[cell]!.collections = p.blocks[horizon]!.collections := by
    wp_simp [Flow.is_stale]
    refine fun same => ⟨fun _ => horizon.mono fun last beyond inside equal => ⟨same, ?_⟩, by grind⟩
    exact fun header ⟨a, b, c⟩ => ⟨last, inside, beyond header a b c, equal⟩
  rw [Flow.token, wp_bind, wp_index]
  intro _
  rw [wp_ite]
  refine ⟨fun _ => wp_some.2 (.inl rfl), fun dominates => wp_bind.2 ?_⟩
  refine wp.mono (post := fun isWritten => isWritten = false → ∀ header,
    IsOpen p flow.cells[cell]!.since flow.block header → p.blocks.size ≤ flow.cells[cell]!.until ∨
      p.blocks[header]!.last < flow.cells[cell]!.until) ?_ fun isWritten unwritten => ?_
  · wp_simp
    exact ⟨fun _ _ => horizon.mono (by unfold IsOpen; grind), by grind⟩
  · wp_simp [TRACED, Nat.and_one_is_mod] at dominates ⊢
    refine ⟨fun _ => .inl rfl, fun spared => ⟨fun _ _ => stale.mono fun _ fresh => ?_, fun plain => ?_⟩⟩
    · exact ⟨fun _ => .inl rfl, fun h => .inr ⟨rfl, dominates, unwritten spared, fun _ _ => fresh h⟩⟩
    · exact .inr ⟨rfl, dominates, unwritten spared, by omega⟩

theorem holds_spec (within : InBlock p block flow) (value place : Nat) :
    wp (flow.holds p cert value place) fun holds => holds → Justified (Lemmas p cert block) value place := by
  wp_simp [Flow.holds, Flow.has_lemma, Certificate.lemmas_of, within.number]
  refine ⟨fun easy => easy.imp_right .inl, fun _ => wp.mono (wp_self _) fun (_, _, found) _ => ?_⟩
  wp_steps
  exact .inr (.inr ⟨cert.lemmas[found]!.block, ‹_›, ‹_›, by grind, found, ‹_›, ‹_›, by grind⟩)

theorem read_spec (within : InBlock p block flow) (cell source : Nat) :
    wp (flow.read p cert cell source) fun _ => ∃ value place, Believes p block flow cell value ∧
      Believes p block flow source place ∧ Justified (Lemmas p cert block) value place := by
  wp_simp [Flow.read]
  wp_call token_spec within cell with value wanted
  wp_call token_spec within source with place found
  exact (holds_spec within value place).mono fun _ holds h => ⟨_, _, wanted, found, holds h⟩

/-- `flow'` is `flow`, but that `cell` has just got `token`. -/
structure Sets (p : Program) (block : Nat) (flow flow' : Kernel.Flow) (cell token : Nat) : Prop where
  since : flow'.cells[cell]!.since = block
  believes : ∀ c t, Believes p block flow' c t →
    t = 0 ∨ c = cell ∧ t = token ∨ c ≠ cell ∧ Believes p block flow c t

theorem set_spec (within : InBlock p block flow) (cell token next : Nat) {isWrite : Prop}
    (foretold : isWrite → flow.cells[cell]!.until ≤ block)
    (ahead : ¬isWrite → next = flow.cells[cell]!.until) :
    wp (flow.set cell token next) fun flow' => Sets p block flow flow' cell token ∧
      Progress p block flow flow' (fun c => isWrite ∧ cell = c) False := by
  obtain ⟨number, stop, loops, tree⟩ := within
  wp_simp [Flow.set]
  intro inside
  refine ⟨⟨?_, fun c t => ?_⟩, ⟨number, stop, loops, tree⟩, by simp, fun c => ?_, by grind, fun c => ?_⟩
  all_goals simp only [Believes, get_set, inside, and_true]
  all_goals grind

theorem write_spec (within : InBlock p block flow) (op : Op) (token : Nat) :
    wp (flow.write op token) fun flow' => Sets p block flow flow' op.cell token ∧
      Progress p block flow flow' (op.cell = ·) False := by
  wp_simp [Flow.write, within.number]
  intro _ foretold
  simpa using set_spec within op.cell token op.until (isWrite := True) (fun _ => foretold) (by simp)

/-- A claim names a phi of its block by its position, and any other cell by `NONE`. -/
def NamesPhi (p : Program) (block : Nat) (claim : Claim) : Prop :=
  if claim.phi = NONE then ¬IsPhi p block claim.cell
  else claim.phi < p.blocks[block]!.phis ∧ phiCell p block claim.phi = claim.cell

def ClaimsFit (p : Program) (cert : Certificate) (block : Nat) : Prop :=
  cert.claim_ends[block - 1]! ≤ cert.claim_ends[block]! ∧ (block ≠ 0 → ∀ index,
    cert.claim_ends[block - 1]! ≤ index → index < cert.claim_ends[block]! →
      NamesPhi p block cert.claims[index]!)

/-- What is believed once the phis and claims of `block` are made. -/
def Assumed (p : Program) (cert : Certificate) (block : Nat) (flow : Kernel.Flow) (cell token : Nat) :
    Prop :=
  token = 0 ∨ Believes p block flow cell token ∧ ¬IsPhi p block cell ∨ Claimed cert block cell token

theorem enter_spec (within : InBlock p block flow) :
    wp (flow.enter p cert p.blocks[block]!) fun flow' =>
      Progress p block flow flow' (IsPhi p block) False ∧ ClaimsFit p cert block ∧
        ∀ cell token, Believes p block flow' cell token → Assumed p cert block flow cell token := by
  rw [Flow.enter, wp_bind, wp_span_at]
  refine fun _ => wp_bind.2 (wp.mono (post := fun flow' =>
    Progress p block flow flow' (IsPhi p block) False ∧
      ∀ cell token, Believes p block flow' cell token → Assumed p cert block flow cell token) ?_ ?_)
  · let done stop cell := ∃ phi, p.blocks[block]!.ops.start + phi < stop ∧ phiCell p block phi = cell
    refine wp_forRange (fun stop flow' => Progress p block flow flow' (done stop) False ∧
      ∀ c t, Believes p block flow' c t → t = 0 ∨ Believes p block flow c t ∧ ¬done stop c) ?_ ?_ ?_
    · have none cell : ¬done p.blocks[block]!.ops.start cell := fun ⟨_, _, _⟩ => by omega
      exact ⟨(Progress.refl within).trans (.refl within) (by simp [none]) nofun, by grind⟩
    · intro index middle low _ ⟨progress, believes⟩
      obtain ⟨phi, rfl⟩ := Nat.exists_eq_add_of_le low
      have more cell : done (p.blocks[block]!.ops.start + phi + 1) cell ↔
          done (p.blocks[block]!.ops.start + phi) cell ∨ phiCell p block phi = cell := by grind
      wp_simp [Flow.enter.loop1]
      refine fun _ => (write_spec progress.within _ _).mono fun _ ⟨sets, step⟩ =>
        ⟨progress.trans step more nofun, fun c t believed => ?_⟩
      have := sets.believes c t believed; have := believes c t
      simp only [more, phiCell]
      grind
    · have all : done (max p.blocks[block]!.ops.start (p.blocks[block]!.ops.start + p.blocks[block]!.phis)) =
          IsPhi p block := by
        funext cell; simp [done, IsPhi]
      rw [all]
      exact fun _ ⟨progress, believes⟩ => ⟨progress, fun c t h => (believes c t h).imp_right .inl⟩
  intro middle ⟨progress, believes⟩
  wp_simp [Certificate.claims_of, progress.within.number]
  refine ⟨fun first => ⟨progress, by simp [ClaimsFit, first], believes⟩, fun later _ _ _ => ?_⟩
  refine wp_forEach (fun stop flow' => Progress p block flow flow' (IsPhi p block) False ∧
    (∀ index, cert.claim_ends[block - 1]! ≤ index → index < stop → NamesPhi p block cert.claims[index]!) ∧
    ∀ cell token, Believes p block flow' cell token → Assumed p cert block flow cell token)
    ⟨progress, by omega, believes⟩ ?_
    fun _ ordered _ ⟨progress, named, believes⟩ => ⟨progress, ⟨ordered, fun _ => named⟩, believes⟩
  intro index middle low high _ ⟨progress, named, believes⟩
  wp_simp [Flow.enter.loop2]
  refine fun _ => wp_join (fun _ => NamesPhi p block cert.claims[index]!) ?_ fun _ names => ?_
  · have := progress.cells cert.claims[index]!.cell
    wp_simp [progress.within.number, NamesPhi, phiCell]
    grind
  refine (set_spec progress.within _ _ _ (isWrite := False) nofun fun _ => rfl).mono
    fun _ ⟨sets, step⟩ => ⟨progress.trans step (by simp) nofun, by grind, fun c t believed => ?_⟩
  rcases sets.believes c t believed with unknown | ⟨rfl, rfl⟩ | ⟨_, old⟩
  · exact .inl unknown
  · exact .inr (.inr ⟨later, index, low, high, rfl, rfl⟩)
  · exact believes c t old

end Proof.Flow
