import Proof.Model.Begin
import Proof.Model.Finish
import Proof.Run.Pending
/-! One instruction: its first half, and then its own second half or that of one which returns
again. -/
namespace Proof.Setting
open Kernel CellMachine
open Spec (Position Choice Store)
open Spec.Source (Values)
open Spec.Allocated (State)

variable (c : Setting) (Next : Position → Model → Contents Payload → Prop)

/-- What holds once `here` has finished. -/
def After (here : Position) (state : Pair) (pending : List (Position × Pair)) : Prop :=
  ∃ model σ, Next here model σ ∧ HasExpired (c.f.inst here.inst).noCall model ∧
    c.Tracks Next model σ state.1.values state.1 state.2 pending

/-- What holds between the halves of `here`: each way to go on leads to `After`. -/
structure Midway
    (here : Position) (choice : Choice) (state : Pair) (pending : List (Position × Pair)) :
    Prop where
  first : c.After Next here (c.semantics.finish here choice false state)
    (if (c.f.inst here.inst).returnsTwice then (here, state) :: pending else pending)
  again : (c.f.inst here.inst).isCall = true → ∀ there remembered earlier,
    (there, remembered) :: earlier <:+ pending →
    c.After Next there (c.semantics.finish there choice true (c.semantics.resume remembered state))
      ((there, remembered) :: earlier)

variable {c Next} {model new : Model} {σ old : Contents Payload} {values : Values}
  {inst : Nat} {seen : Spec.Source.State} {state : State} {pending : List (Position × Pair)}
  {here there : Position} {choice : Choice}

theorem Twice.is_call (twice : c.Twice inst) :
    (c.f.inst inst).noCall = false ∧ (c.f.inst inst).isCall = true := by
  have ⟨_, shape⟩ := c.facts.shape.of_inst twice.1
  have marked : c.input.insts[inst]!.has RETURNS_TWICE = true := twice.2
  have noCall : (c.f.inst inst).noCall = false := shape.twice marked
  have pure : (c.f.inst inst).isPure = false :=
    Bool.eq_false_iff.2 fun is => by simpa [marked] using (shape.pure is).2.1
  have constant : (c.f.inst inst).isConstant = false :=
    Bool.eq_false_iff.2 fun is => by simpa [marked] using (shape.constant is).2.1
  simp [Spec.Inst.isCall, noCall, pure, constant, twice.2]

/-- The registers of one store, and the memory of another. -/
theorem Stored.resume {remembered : State} (before : c.Stored false #[] old remembered.store)
    (now : c.Stored false #[] σ state.store) :
    c.Stored false #[] (fun cell => if Within c.cells.memory cell then σ cell else old cell)
      ((Spec.Allocated.semantics c.f c.a c.meaning c.caller).resume remembered state).store := by
  refine ⟨fun cell inside => ?_, fun cell expired => ?_, before.untracked⟩
  · have same {one other : Store} (each : ∀ address, Touches c.g c.bytes cell address →
      one address = other address) : c.view (c.rowOf one) cell = c.view (c.rowOf other) cell :=
      Grain.view_congr rfl fun j small => Option.bind_congr fun _ is => each _ ⟨j, small, is⟩
    split
    · refine cast (congrArg (Spec.Row.Covers · _) (same ?_)) (now.covers cell inside)
      rintro (_ | _) touches
      · have := (c.layout.registers_first _ _ touches).2 ⟨_, _, rfl⟩
        simp only [cells] at *; omega
      · rfl
    · refine cast (congrArg (Spec.Row.Covers · _) (same fun _ touches => ?_))
        (before.covers cell inside)
      obtain ⟨_, _, rfl⟩ :=
        (c.layout.registers_first _ _ touches).1 (by simp only [cells] at *; omega)
      rfl
  · split
    · exact now.expired cell expired
    · exact before.expired cell expired

private theorem resume_self (c : Setting) :
    (Spec.Allocated.semantics c.f c.a c.meaning c.caller).resume state state = state :=
  congrArg (State.mk · _ _) (funext fun address => by cases address <;> rfl)

/-- The late reads of a first return change nothing but the log. -/
private theorem finish_store (c : Setting) :
    (Spec.Allocated.finish c.f c.a c.meaning here choice false state).store =
      (Spec.Allocated.finish c.f c.a c.meaning here choice true state).store := by
  simp only [Spec.Allocated.finish, Bool.false_eq_true, if_false, if_true]
  generalize Spec.Allocated.writeOperands c.f c.a c.meaning here choice _ state = written
  refine List.foldlRecOn (motive := fun it : State => it.store = written.store) _ _ rfl ?_
  rintro _ same ⟨_, place⟩ _
  dsimp only
  split
  · cases place <;> exact same
  · exact same

theorem Logs.assign (logs : c.Logs seen state) (values : Values) :
    c.Logs { seen with values } state :=
  fun event member => by
    have := logs event member; unfold Spec.Allocated.Event.IsRight at *; exact this

theorem Tracks.assign (tracks : c.Tracks Next model σ values seen state pending) (other : Values) :
    c.Tracks Next model σ values { seen with values := other } state pending :=
  { tracks with related := { tracks.related with logs := tracks.related.logs.assign _ } }

theorem Finishing.finish (finishing : c.Finishing Next here model σ)
    (tracks : c.Tracks Next model σ values seen state pending)
    (begun : c.Begun here.inst choice values state.inputs (c.staged σ)) :
    c.After Next here ({ seen with values := c.assigned here.inst choice values },
      Spec.Allocated.finish c.f c.a c.meaning here choice true state) pending := by
  have ⟨new, lowered, safe⟩ := finishing.safe
  have ⟨extends', expired, leads⟩ :=
    c.lowersFinish _ _ finishing.ready.toFits finishing.expired _ lowered
  have ⟨σ', next, related, frame⟩ := (leads choice _ _ _ _ _ tracks.related begun).frame _ safe
  exact ⟨new, σ', next, expired, (tracks.step finishing.ready extends' frame related).assign _⟩

private theorem After.first {source : Spec.Source.State} (after : c.After Next here
    ({ seen with values }, Spec.Allocated.finish c.f c.a c.meaning here choice true state) pending)
    (same : source = { seen with values })
    (late : c.Logs seen (Spec.Allocated.finish c.f c.a c.meaning here choice true state) →
    c.Logs seen (Spec.Allocated.finish c.f c.a c.meaning here choice false state)) :
    c.After Next here (source,
      Spec.Allocated.finish c.f c.a c.meaning here choice false state) pending := by
  subst same
  have ⟨model, σ, next, expired, ⟨stored, remembers, logs⟩, recalls, intact⟩ := after
  exact ⟨model, σ, next, expired, ⟨c.finish_store ▸ stored, remembers,
    (late (logs.assign seen.values)).assign _⟩, recalls, intact⟩

/-- A second return of the latest among some instructions. -/
theorem Recalls.resume {remembered : Pair}
    (recalls : c.Recalls Next σ ((there, remembered) :: pending))
    (intact : ∀ it ∈ (there, remembered) :: pending, c.Intact it.1.inst [] σ)
    (stored : c.Stored false #[] σ state.store) (logs : c.Logs seen state) (choice : Choice) :
    c.After Next there (c.semantics.finish there choice true (c.semantics.resume remembered (seen,
      state))) ((there, remembered) :: pending) := by
  have ⟨old, resumable, same⟩ := recalls.2
  let σ' cell := if Within c.cells.memory cell then σ cell else old cell
  have ghost {cell} (low : c.cells.memory.end ≤ cell) : σ' cell = old cell := if_neg (by omega)
  have kept it member : c.SameSnapshot (it : Position × Pair).1.inst σ σ' := fun i inside =>
    (ghost (c.snapshot_ghost ..)).trans (same it member i inside)
  replace intact it member := (intact it member).congr (kept it member) fun _ within =>
    if_pos within
  have ⟨model, finishing⟩ := resumable.safe id (fun _ _ => rfl) (fun _ => rfl) σ'
    (fun _ outside => by rw [collect_id]; exact if_neg outside) (intact _ (.head _))
  refine finishing.finish ⟨⟨?_, resumable.remembers.resnapshot fun _ low _ => ghost low, logs⟩,
    recalls.congr kept, fun it member => (intact it member).weaken⟩
    fun once => absurd (resumable.twice.2.symm.trans once) nofun
  rw [finishing.expired.1, finishing.expired.2 resumable.twice.is_call.1]
  exact resumable.stored.resume stored

/-- A first return adds its instruction to those that may return again. -/
theorem Recalls.add (recalls : c.Recalls Next σ pending) (twice : c.Twice here.inst)
    (others : ∀ it ∈ pending, it.1.inst ≠ here.inst ∧ c.Intact it.1.inst [] σ)
    (stored : c.Stored false #[] σ state.store) (remembers : c.Remembers σ seen.values σ)
    (safe : c.w.Safe (c.firstReturn here.inst) σ (c.Finishing Next here model)) :
    ∃ σ', c.Recalls Next σ' ((here, seen, state) :: pending) ∧
      (∀ it ∈ (here, seen, state) :: pending, c.Intact it.1.inst [] σ') ∧
      c.Stored false #[] σ' state.store := by
  have low := c.snapshot_ghost here.inst 0
  have top : c.cells.memory.start + c.slots = c.cells.memory.end :=
    Nat.add_sub_cancel' c.layout.bounds.1
  rw [firstReturn, List.append_assoc, safe_append] at safe
  have ⟨σ', rest, same, saved⟩ := safe_saving (by omega) safe
  have kept it (member : it ∈ pending) : c.SameSnapshot it.1.inst σ σ' := fun i _ =>
    same _ (by have := twice.apart (recalls.twice member) (others it member).1; omega)
  replace stored := stored.congr (σ' := σ') fun _ _ => same _ (by omega)
  refine ⟨σ', ⟨recalls.congr kept, σ', ⟨twice, stored,
    remembers.resnapshot fun _ _ _ => same _ (by unfold snapshot; omega), ?_⟩, fun _ _ _ _ => rfl⟩,
    List.forall_mem_cons.2 ⟨fun i inside _ _ _ => ?_, fun it member => ?_⟩, stored⟩
  · refine fun relocate relocates calm _ outside intact => ⟨model, ?_⟩
    refine safe_restoring (w := c.w) (σ := c.w.collect relocate σ') (Nat.le_of_eq top) low ?_
      (fun _ _ => outside _ (by omega)) intact
    cases has : c.known.has_safepoints <;> rw [has] at rest
    · rwa [calm has, collect_id]
    · exact rest relocate relocates
  · exact same (c.cells.memory.start + i) (by omega) ▸ saved i inside
  · exact (others it member).2.congr (kept it member) fun _ _ => same _ (by omega)

private theorem at_call_spec {test : Bool} {site : Item} (ready : c.Ready model) :
    wp (if test then model.may_return_again c.known site inst else some model) fun new =>
      c.Advances model new ∧ new.holds_scratch = model.holds_scratch ∧
      new.outgoing = model.outgoing ∧ (test = false → new = model) ∧ ∀ σ Q,
      c.w.Safe (emitted model new) σ Q → Q σ ∧ (test = true → ∀ other, c.Twice other →
      other ≠ inst → c.Intact other (unchecked model) σ → c.Intact other [] σ) := by
  cases test
  · exact wp_some.2 ⟨ready.advances .refl, rfl, rfl, fun _ => rfl, fun _ _ safe =>
      ⟨by rwa [emitted, drop_steps] at safe, nofun⟩⟩
  · exact (may_return_again_spec ready).mono fun _ ⟨advances, scratch, outgoing, checks⟩ =>
      ⟨advances, scratch, outgoing, nofun, fun σ Q safe =>
      (checks σ Q safe).imp_right fun is _ => is⟩

private theorem at_return_spec {test : Bool} (ready : c.Ready model) :
    wp (if test then model.first_return c.known inst else some model) fun new =>
      c.Advances model new ∧ new.holds_scratch = model.holds_scratch ∧
      new.outgoing = model.outgoing ∧ (test = false → new = model) ∧
      emitted model new = if test then c.firstReturn inst else [] := by
  cases test
  · exact wp_some.2 ⟨ready.advances .refl, rfl, rfl, fun _ => rfl, drop_steps _⟩
  · refine (first_return_spec ready).mono ?_
    rintro _ ⟨middle, _, rfl, ⟨⟨_, _, _, rfl⟩, steps⟩⟩
    refine ⟨(fun first : c.Advances _ _ => first.trans first.ready.catch_up)
      (ready.advances ⟨⟨_, _, _, _, _, _, rfl⟩, _, steps.symm⟩), rfl, rfl, nofun, emitted_of steps⟩

theorem instruction_spec (ready : c.Ready model) (inside : here.inst < c.input.insts.size) :
    wp (model.instruction c.input c.known here.inst (c.startsEntry here)) fun new =>
      c.Advances model new ∧ ∀ choice σ seen state pending, seen.values = seen.late →
      seen.late = Spec.Source.collect c.f here choice seen.early →
      c.Tracks Next model σ seen.early seen state pending →
      c.w.Safe (emitted model new) σ (Next here new) → c.Midway Next here choice (seen,
      c.begin here choice state) (aged c.semantics here choice pending) := by
  refine wp_bind.2 (wp_index.2 fun _ => wp_bind.2 ?_)
  wp_call c.lowersBegin model here ready.toFits with begun ⟨begins, expired, collects, leads⟩
  have one := ready.advances begins
  refine wp_bind.2 (wp.mono (post := fun test => ∀ other, c.Twice other →
    (c.f.inst here.inst).isCall = true → test = true) ?_ fun test tested => wp_bind.2 ?_)
  · wp_steps
    · exact c.is_call_of inside ‹_›
    · have := Twice.listed ‹_›; omega
  wp_call at_call_spec one.ready with called ⟨two, scratch, outgoing, skipped, checks⟩
  refine wp_bind.2 ?_
  wp_call at_return_spec two.ready
    with returned ⟨three, scratch', outgoing', once, returns⟩ new lowered
  have expired' : HasExpired (c.f.inst here.inst).noCall returned := by
    rwa [HasExpired, scratch', outgoing', scratch, outgoing]
  have four := three.ready.advances (c.lowersFinish _ _ three.ready.toFits expired' _ lowered).1
  refine ⟨one.trans (two.trans (three.trans four)), ?_⟩
  rintro choice σ ⟨late, early, _⟩ state pending ⟨⟩ isLate tracks safe
  rw [one.precedes.emitted (two.trans (three.trans four)).precedes, two.precedes.emitted
    (three.trans four).precedes, three.precedes.emitted four.precedes, returns] at safe
  have ⟨σ', later, ⟨related, staged, lateReads⟩, frame⟩ :=
    (leads choice _ _ _ _ isLate tracks.related).frame _ (safe_append.1 safe)
  replace tracks := tracks.age ready inside begins frame collects related
  have differs it (member : it ∈ aged c.semantics here choice pending) : it.1.inst ≠ here.inst := by
    obtain ⟨_, kept, rfl⟩ := List.mem_map.1 member
    exact of_decide_eq_true (List.mem_filter.1 kept).2
  generalize aged c.semantics here choice pending = pending at *
  have ⟨rest, renewed⟩ := checks _ _ (safe_append.1 later)
  replace rest := (safe_append.1 rest).mono (R := c.Finishing Next here returned)
    fun _ safe => ⟨three.ready, expired', new, lowered, safe⟩
  replace renewed isTested it member :=
    renewed isTested _ (tracks.recalls.twice member) (differs it member) (tracks.intact it member)
  have intact isCall it member := renewed (tested _ (tracks.recalls.twice member) isCall) it member
  have stored (isCall : (c.f.inst here.inst).isCall = true) :
      c.Stored false #[] σ' (c.begin here choice state).store := by
    rw [← expired.1, ← expired.2 (by simp_all only [Spec.Inst.isCall]; grind)]
    exact related.stored
  refine ⟨After.first ?_ rfl lateReads, fun isCall there remembered earlier suffix =>
    (tracks.recalls.sublist suffix.sublist).resume (fun it member =>
    intact isCall it (suffix.subset member)) (stored isCall) related.logs choice⟩
  rw [show c.input.insts[here.inst]!.has RETURNS_TWICE = (c.f.inst here.inst).returnsTwice from rfl]
    at once rest
  cases isTwice : (c.f.inst here.inst).returnsTwice <;> rw [isTwice] at rest
  · obtain rfl := once isTwice
    refine Finishing.finish rest ⟨{ tracks.related with stored := ?_ }, tracks.recalls, ?_⟩ staged
    · rw [scratch, outgoing]; exact related.stored
    · cases test
      · exact skipped rfl ▸ tracks.intact
      · exact fun it member => (renewed rfl it member).weaken
  · have twice : c.Twice here.inst := ⟨inside, isTwice⟩
    have ⟨_, recalls, intact, stored⟩ :=
      tracks.recalls.add (seen := ⟨late, early, late⟩) twice (fun it member => ⟨differs it member,
      intact twice.is_call.2 it member⟩) (stored twice.is_call.2) tracks.related.remembers rest
    have again := recalls.resume intact stored related.logs choice
    simp only [both, resume_self] at again
    exact again

end Proof.Setting
