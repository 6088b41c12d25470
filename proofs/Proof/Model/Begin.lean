import Proof.Model.Phases
import Proof.Model.Safepoint
/-! The first half of an instruction.

The model makes its late reads with the outputs' places destroyed, so what they find is there both
before the outputs are written and after. If the instruction only destroys, it was there from the
start too, and the model makes no early read of it. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Choice Position Role)
open Spec.Allocated (State)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {here : Position} {choice : Choice} {number : Nat}

private theorem has_or {inst : Inst} {one other : Nat} :
    inst.has (one ||| other) = (inst.has one || inst.has other) := by
  rw [Bool.eq_iff_iff]
  simp only [Inst.has, Nat.and_or_distrib_left, Bool.or_eq_true, bne_iff_ne, ne_eq,
    Nat.or_eq_zero_iff]
  omega

theorem is_call_of (inside : number < c.input.insts.size) (call : (c.f.inst number).isCall = true) :
    is_call c.input.insts[number]! c.known.insts[number]! = true := by
  simp only [Spec.Inst.isCall, Bool.and_eq_true, Bool.or_eq_true, List.any_eq_true] at call
  simp only [is_call, has_or, Bool.and_eq_true, Bool.or_eq_true]
  refine ⟨?_, call.1⟩
  rcases call.2 with ((clobbers | safepoint) | twice) | ⟨_, member, out⟩
  · exact .inl (.inl (bne_iff_ne.2
      fun none => by rw [c.facts.shape.clobbers_nil none] at clobbers; cases clobbers))
  · exact .inl (.inr (.inl safepoint))
  · exact .inl (.inr (.inr twice))
  · obtain ⟨_, also, rfl⟩ := List.mem_map.1 member
    obtain ⟨k, within, rfl⟩ := mem_items.1 also
    refine .inr ((c.facts.knows.summary _ inside).outgoing.2 ⟨k, within, ?_⟩)
    cases is : c.input.operands[k]!.policy <;> first | rfl | simp [operand, policy, is] at out

private theorem is_left_out_spec (inside : number < c.input.insts.size) :
    wp (is_left_out c.input c.input.insts[number]!)
      (· = true → Spec.Allocated.isLeftOut c.f c.a number = true) := by
  simp only [Spec.Allocated.isLeftOut, Bool.or_eq_true, Bool.and_eq_true, List.all_eq_true,
    decide_eq_true_eq]
  wp_simp [is_left_out]
  wp_call is_dropped_spec _ _ with _ dropped
  refine ⟨fun is => .inl (dropped.1 is), fun _ constant _ stays =>
    .inr ⟨constant, List.forall_mem_map.2 fun _ member => ?_⟩⟩
  obtain ⟨k, within, rfl⟩ := mem_items.1 member
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have := (shape.constant constant).2.2.1
  rw [show k = c.input.insts[number]!.operands.start by omega, place_constant stays]

/-- No operand has one of the roles that the summary lacks. -/
private theorem lacks (inside : number < c.input.insts.size) {bits : Nat}
    (none : c.known.insts[number]!.roles &&& bits = 0)
    (roles : Role → Bool) (same : ∀ bit ∈ [1, 2, 4, 8, 16, 32, 64, 128],
    (bit &&& bits != 0) = roles (role bit))
    (k : Nat) (within : Within (c.operandsOf number) k) :
    roles (role c.input.operands[k]!.role) = false :=
  Bool.eq_false_iff.2 fun has => ((c.facts.knows.summary _ inside).roles bits).2
    ⟨k, within, (same _ (c.facts.shape.typed inside within).role).trans has⟩ none

/-- What an instruction does between its early writes and its collector. -/
private def ran (c : Setting) (number : Nat) (state : State) : State :=
  let state := state.expire c.m (c.f.inst number).noCall
  let state := if Spec.Allocated.isLeftOut c.f c.a number then state else state.clobber c.m
    (c.f.inst number).clobbers
  if (c.f.inst number).isCall then state.note .call else state

private theorem ran_destroys : Refines state.store (ran c number state).store ∧
    (ran c number state).inputs = state.inputs := by
  unfold ran
  dsimp only
  split <;> split <;> refine ⟨?_, rfl⟩ <;>
    first | exact refines_destroy | exact refines_destroy.trans refines_destroy

private theorem At.ran (at' : c.At t model state Φ) (inside : number < c.input.insts.size)
    {site : Item} {post : Model → Prop} {next : Model → Option Model}
    (after : ∀ new, c.At { t with phase := .expired (c.f.inst number).noCall } new
    (ran c number state) Φ → wp (next new) post) :
    wp ((Rust.join <| if model.holds_scratch || model.outgoing.size != 0 then
        model.expire site (c.input.insts[number]!.has NO_CALL) else some model).bind fun model =>
      (if c.input.insts[number]!.clobbers != 0
        then (is_left_out c.input c.input.insts[number]!).bind (some !·)
        else some false).bind fun runs =>
      (Rust.join <| if runs then model.clobber c.known c.input.insts[number]!.clobbers site
        else some model).bind fun model =>
      (Rust.join <| if is_call c.input.insts[number]! c.known.insts[number]! then
        reserves c.input c.input.machine.home_space site else some ()).bind fun _ =>
          next model) post := by
  rw [wp_bind]
  refine wp_join (c.At { t with phase := .expired (c.f.inst number).noCall } ·
    (state.expire c.m (c.f.inst number).noCall) Φ)
    (wp_ite.2 ⟨fun _ => at'.expire, fun clean => wp_some.2 (at'.expired ?_)⟩) fun model at' => ?_
  · simp only [Bool.or_eq_true, not_or, Bool.not_eq_true, bne_eq_false_iff_eq,
      Array.size_eq_zero_iff] at clean
    exact ⟨clean.1, fun _ => clean.2⟩
  rw [wp_bind]
  refine wp.mono (post := (· = false → c.input.insts[number]!.clobbers = 0 ∨
    Spec.Allocated.isLeftOut c.f c.a number = true)) ?_ fun runs skips => wp_bind.2 ?_
  · wp_simp
    exact ⟨fun _ => (is_left_out_spec inside).mono fun _ left is => .inr (left is), .inl⟩
  unfold Setting.ran at after
  generalize state.expire c.m (c.f.inst number).noCall = state at at' after
  refine wp_join (c.At { t with phase := .expired (c.f.inst number).noCall } ·
    (if Spec.Allocated.isLeftOut c.f c.a number then state else state.clobber c.m
    (c.f.inst number).clobbers) Φ) ?_ fun model at' => ?_
  · wp_simp
    refine ⟨fun _ => (at'.clobber inside).mono fun _ at' => ?_, fun idle => ?_⟩ <;> split
    · exact at'.restate refines_destroy fun _ _ => id
    · exact at'
    · exact at'
    · rw [c.facts.shape.clobbers_nil ((skips idle).resolve_right ‹_›)]
      exact at'.clobber_nil
  refine wp_bind.2 fun _ reserved => after _ ?_
  dsimp only
  by_cases call : (c.f.inst number).isCall = true
  · rw [if_pos call]
    refine at'.restate .refl fun _ _ logs => logs.note fun _ given => ?_
    rw [Rust.join, if_pos (is_call_of inside call)] at reserved
    have room := (wp_require (post := fun _ => _ = true) |>.2 id).elim reserved
    simp only [a, allocation, Option.mem_def, Option.ite_none_right_eq_some,
      Option.some.injEq] at given
    show c.input.machine.home_space ≤ _
    simpa [given] using room
  · rwa [if_neg call]

/-- The safepoint of an instruction, if it is one. -/
private def collects (c : Setting) (number : Nat) (choice : Choice) (state : State) : State :=
  if !(c.f.inst number).isSafepoint then state
  else Spec.Allocated.collect c.f c.a c.meaning number choice <|
    if (c.f.inst number).listsLive
      then state.change (Spec.Allocated.slowPath c.f c.a c.caller c.m number) else state

private theorem At.collects {A : Prop}
    (at' : c.At t model state fun γ => A ∧ c.AreStaged here.inst choice t.seen.late
    (c.input.operands[·]!.role = EARLY_OUTPUT) γ)
    (inside : here.inst < c.input.insts.size) (early : t.seen.early = t.values)
    (late : t.seen.late = Spec.Source.collect c.f here choice t.values)
    (none : t.hasCollected = false) :
    wp (if c.input.insts[here.inst]!.has SAFEPOINT then
      (model.overwrites c.input c.known c.input.insts[here.inst]! (c.startsEntry here)).bind
      (·.safepoint c.input here.inst)
      else some model)
      (c.At { t with values := t.seen.late, snapshots := c.age here.inst choice t.snapshots
                     hasCollected := (c.f.inst here.inst).isSafepoint } ·
                       (collects c here.inst choice state)
        fun γ => A ∧ c.AreStaged here.inst choice t.seen.late
            (c.input.operands[·]!.role = EARLY_OUTPUT) γ) := by
  rw [collect_eq] at late
  rw [show c.input.insts[here.inst]!.has SAFEPOINT = (c.f.inst here.inst).isSafepoint from rfl]
  unfold Setting.collects age
  cases marked : (c.f.inst here.inst).isSafepoint <;>
    simp only [marked, Bool.false_eq_true, if_false, if_true] at late <;>
    wp_simp [if_true, if_false]
  · exact at'.does (.refl fun _ now => { now with remembers := late ▸ now.remembers })
      ⟨rfl, rfl, rfl, none.symm⟩
  wp_call at'.overwrites inside choice with _ ⟨_, at', refines, _⟩
  wp_call (at'.restate (after := state) refines fun _ _ => id).safepoint choice marked early late
    with _ at'
  refine at'.does (.refl fun _ now => { now with remembers := late ▸ now.remembers, also := ?_ })
  have ⟨old, ⟨also, staged⟩, moved⟩ := now.also
  refine ⟨also, fun k within is early => ?_⟩
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have plain := Bool.eq_false_iff.2 fun traced => (shape.safepoint marked k within traced).1 early
  rw [IsOutput.type_eq ⟨inside, within, is, rfl⟩] at plain
  have holds := staged k within is early
  exact holds.congr fun i small =>
    (congrFun moved _).trans (c.relocate_relocates _ _ ((holds.cell i small).plain plain))

private theorem collects_inputs : (collects c number choice state).inputs = state.inputs := by
  unfold collects
  split
  · rfl
  · rw [collect_inputs]; split <;> rfl

/-- `past` is that the operands were in place from the start, which is known only at the end. -/
private theorem At.begin (at' : c.At t model state fun _ => True) (early : t.seen.early = t.values)
    (late : t.seen.late = Spec.Source.collect c.f here choice t.values)
    (none : t.hasCollected = false) :
    wp (model.begin c.input c.known here.inst (c.startsEntry here)) (c.At { t with
      values := t.seen.late, snapshots := c.age here.inst choice t.snapshots, hasCollected :=
        (c.f.inst here.inst).isSafepoint
      phase := .expired (c.f.inst here.inst).noCall
      past := t.past ∧ c.AreFound here.inst (!·.isWrite) state.store t.values } ·
        (c.begin here choice state) fun γ =>
        c.AreFound here.inst (!·.isWrite) state.store t.values ∧
        c.Begun here.inst choice t.seen.late (c.begin here choice state).inputs γ ∧
        c.AreFound here.inst Role.isLateRead
          (c.wrote here choice (c.lastRoles here.inst) (c.begin here choice state)
          (c.operandsOf here.inst).end).store t.seen.late) := by
  rw [Model.begin, wp_bind, wp_index]
  intro inside
  rw [wp_bind, wp_index]
  intro _
  dsimp only
  have ⟨_, shape⟩ := c.facts.shape.of_inst inside
  have calm (is : (c.f.inst here.inst).isSafepoint = false) : t.seen.late = t.values := by
    rw [late, collect_eq, is]; rfl
  generalize only : (c.known.insts[here.inst]!.roles &&& EARLY_OUTPUT == 0 &&
    !c.input.insts[here.inst]!.has SAFEPOINT) = onlyDestroys
  refine wp_bind.2
    ((at'.reads inside (fun role => !role.isWrite && !(onlyDestroys && role.isLateRead))
    (by cases onlyDestroys <;> decide) rfl).mono fun model at' => ?_)
  generalize first : c.AreFound here.inst (fun role =>
    !role.isWrite && !(onlyDestroys && role.isLateRead)) state.store t.values = A at at'
  generalize fetched :
    Spec.Allocated.fetchInputs c.f c.meaning state.store (c.a.operands c.f here.inst) = inputs
  have has (also : A) : c.HasInputs here.inst t.seen.late inputs := fun pure => by
    rw [calm (shape.pure pure).1, ← fetched]
    exact (first ▸ also : c.AreFound ..).inputs inside (by cases onlyDestroys <;> rfl) pure
  have ⟨log, read, logs⟩ := readOperands_eq (c := c) (number := here.inst) (roles := (!·.isWrite))
    (isLate := false) (state := { state with inputs })
  have whole : c.begin here choice state = Setting.collects c here.inst choice
    (Setting.ran c here.inst
      (c.wrote here choice Role.isEarlyWrite ⟨state.store, log, inputs⟩
      (c.operandsOf here.inst).end)) := by
    rw [← writeOperands_eq, ← read, ← fetched]; rfl
  have at' : c.At { t with past := t.past ∧ c.AreFound here.inst (!·.isWrite) state.store t.values }
    model
      ⟨state.store, log, inputs⟩ fun _ => A :=
    at'.does (.refl fun _ now => ⟨now.stored, now.remembers,
      fun ⟨past, found⟩ => logs _ (by rw [← early] at found; exact found) (now.logs past),
        now.also.2⟩)
  refine wp_bind.2 <| wp_join _
    (wp_ite.2 ⟨fun _ => at'.early_writes (choice := choice) inside has, fun none => wp_some.2 ?_⟩)
    fun model at' => ?_
  · have none := lacks inside (by simpa using none) Role.isEarlyWrite (bits := EARLY_WRITES)
      (by decide)
    rw [wrote_skip none]
    exact at'.mono fun _ also =>
      ⟨also, fun k within _ early => by have := none k within; rw [early] at this; cases this⟩
  refine at'.ran inside fun model at' => wp_bind.2 <|
    wp_join _ (at'.collects inside early late none) fun model at' => ?_
  rw [← whole] at at'
  refine wp.mono (post := (c.At _ · (c.begin here choice state) fun γ =>
    (A ∧ c.AreStaged here.inst choice t.seen.late (c.input.operands[·]!.role = EARLY_OUTPUT) γ) ∧
    c.AreFound here.inst Role.isLateRead (c.begin here choice state).store t.seen.late ∧
      c.AreFound here.inst Role.isLateRead
      (c.wrote here choice (c.lastRoles here.inst) (c.begin here choice state)
      (c.operandsOf here.inst).end).store t.seen.late))
    (wp_ite.2 ⟨fun _ => wp_bind.2 ?_, fun none => wp_some.2 ?_⟩) fun _ at' =>
      at'.mono fun γ ⟨⟨also, staged⟩, before, after⟩ => ?_
  · wp_call at'.overwrites inside choice with _ ⟨_, at', before, after⟩
    wp_call at'.reads inside Role.isLateRead (by decide) rfl with _ at'
    exact (at'.restate (after := c.begin here choice state) before fun _ _ => id).mono fun _ =>
      .imp_right fun found => ⟨found.mono before, found.mono after⟩
  · have none := lacks inside (by simpa using none) Role.isLateRead (bits := LATE_READS) (by decide)
    exact at'.mono fun _ also =>
      ⟨also, by constructor <;> intro k within is <;> cases (none k within).symm.trans is⟩
  refine ⟨fun k within reads => ?_, fun _ =>
    ⟨?_, fun k within early => staged k within (by rw [Operand.is, early]; rfl) early⟩, after⟩
  · cases deferred : onlyDestroys && (role c.input.operands[k]!.role).isLateRead
    · exact (first ▸ also : c.AreFound ..) k within
        (Bool.and_eq_true_iff.2 ⟨reads, congrArg not deferred⟩)
    obtain ⟨rfl, isLate⟩ := Bool.and_eq_true_iff.1 deferred
    simp only [Bool.and_eq_true, beq_iff_eq, Bool.not_eq_true'] at only
    refine (calm only.2 ▸ before).mono ?_ k within isLate
    rw [whole, Setting.collects, show (c.f.inst here.inst).isSafepoint = false from only.2]
    exact (wrote_temps (state := ⟨state.store, log, inputs⟩) fun k within =>
      of_decide_eq_false (lacks inside only.1 (· = .earlyOutput) (by decide) k within)).trans
        ran_destroys.1
  · rw [whole, collects_inputs, ran_destroys.2, wrote_inputs]
    exact has also

theorem lowersBegin (c : Setting) : c.LowersBegin := by
  intro model here fits new ran
  have at' choice σ snapshots (seen : Spec.Source.State) state late :=
    At.begin (here := here) (choice := choice)
    (At.start (σ := σ) (values := seen.early) (snapshots := snapshots) (seen := seen) (state :=
    state)
      (Φ := fun _ => True) (phase := .any) fits trivial) rfl late rfl new ran
  let choice : Choice := ⟨default, 0, default, none⟩
  have any := at' choice default default ⟨default, default,
    Spec.Source.collect c.f here choice default⟩ default rfl
  refine ⟨any.grown, any.phase, any.collected, fun choice σ snapshots seen state late related => ?_⟩
  refine ((at' choice σ snapshots seen state late).leads ⟨related, trivial⟩).mono fun _ now => ?_
  have ⟨found, begun, after⟩ := now.also
  refine ⟨⟨now.stored, now.remembers, now.logs ⟨trivial, found⟩⟩, begun, fun logs => ?_⟩
  have ⟨log, read, right⟩ := readOperands_eq (c := c) (number := here.inst) (roles :=
    Role.isLateRead) (isLate := true)
    (state := Spec.Allocated.finish c.f c.a c.meaning here choice true (c.begin here choice state))
  rw [← writeOperands_eq] at after
  rw [← read] at right
  exact right seen after logs

end Proof.Setting
