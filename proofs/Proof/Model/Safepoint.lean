import Proof.Model.SlowPath
import Proof.Model.Write
/-! The collector: it reads the roots and their bases, and writes the roots back. -/
namespace Proof.Setting
open Kernel hiding place
open Spec.Decode
open Spec (Choice Row Store)
open Spec.Allocated (State slowPath readBases collect)

variable {c : Setting} {t : Stage} {model : Model} {state : State} {Φ : Contents Payload → Prop}
  {number : Nat} {isLate : Bool} {choice : Choice} {select : Root → Option (Nat × Place)}

/-! ## The machine's collector, over the kernel's roots -/

/-- The value of a root, and its place. -/
private def pointerOf (it : Root) : Option (Nat × Place) :=
  if it.is_temp then none else some (it.subject, it.place)

/-- The same of its base. -/
private def baseOf (c : Setting) (it : Root) : Option (Nat × Place) :=
  if it.is_temp then none else (c.f.base it.subject).map (·, it.base)

private def readEach (c : Setting) (isLate : Bool) (roots : List (Nat × Place)) (state : State) :
    State :=
  roots.foldl (init := state) fun state (value, it) =>
    state.read c.f c.meaning (place it) (c.f.ty value).size (c.f.ty value) (.root value isLate)

private def writeEach (c : Setting) (choice : Choice) (before : Store) (roots : List (Nat × Place))
    (state : State) : State :=
  roots.foldl (init := state) fun state (value, it) =>
    let type := c.f.ty value
    state.write c.meaning ⟨place it, type.size, type.size, type.regClass, false,
      choice.relocate type (Spec.fetch c.meaning c.f before (place it) type.size type)⟩

private abbrev selected (c : Setting) (select : Root → Option (Nat × Place)) (span : Span) :=
  (items c.input.roots span).filterMap select

private theorem readBases_eq : readBases c.f c.a c.meaning number isLate state =
    readEach c isLate (selected c (baseOf c) c.input.insts[number]!.roots) state := by
  simp only [readBases, readEach, a, allocation, List.foldl_map, List.foldl_filterMap]
  congr; funext state it
  cases temp : it.is_temp <;> simp only [root, baseOf, temp, Bool.false_eq_true, if_true, if_false]
  cases c.f.base it.subject <;> rfl

private theorem collect_roots : collect c.f c.a c.meaning number choice state =
    let pointers := selected c pointerOf c.input.insts[number]!.roots
    let bases := selected c (baseOf c) c.input.insts[number]!.roots
    readEach c true bases <| writeEach c choice state.store pointers <|
      readEach c false bases <| readEach c false pointers state := by
  have roots : ((c.a.roots number).filterMap fun
      | .value value place _ => some (value, c.f.ty value, place)
      | _ => none) =
      (selected c pointerOf c.input.insts[number]!.roots).map fun (value, it) =>
        (value, c.f.ty value, place it) := by
    simp only [a, allocation, List.filterMap_map, List.map_filterMap]
    congr; funext it
    cases temp : it.is_temp <;> simp [root, pointerOf, temp]
  simp only [collect, readBases_eq]
  erw [roots]
  simp only [List.foldl_map]
  rfl

private theorem readEach_store {roots : List (Nat × Place)} :
    (readEach c isLate roots state).store = state.store :=
  List.foldlRecOn (motive := (State.store · = state.store)) _ _ rfl fun _ same _ _ =>
    touch_store.trans same

theorem collect_inputs : (collect c.f c.a c.meaning number choice state).inputs = state.inputs := by
  have reads isLate roots state : (readEach c isLate roots state).inputs = state.inputs :=
    List.foldlRecOn (motive := (State.inputs · = state.inputs)) _ _ rfl fun _ same _ _ =>
      touch_inputs.trans same
  have writes before roots state : (writeEach c choice before roots state).inputs = state.inputs :=
    List.foldlRecOn (motive := (State.inputs · = state.inputs)) _ _ rfl fun _ same _ _ =>
      touch_inputs.trans same
  simp only [collect_roots, reads, writes]

/-! ## The model's -/

/-- `value` exists, and the policy `any` allows `it` for that. -/
private def MayHold (c : Setting) (value : Nat) (it : Place) : Prop :=
  value < c.input.values.size ∧ Spec.AnyAllows c.m c.f c.a (c.f.ty value) false (place it)

private theorem MayHold.suits {value : Nat} {it : Place} (may : MayHold c value it)
    (phase : Phase) :
    c.InBounds (c.f.ty value).size (place it) ∧ c.Writable phase (place it) := by
  have allows := may.2
  generalize place it = here at allows
  rcases here with _ | _ | ⟨_ | _ | _, _⟩ | _ | _ <;>
    simp_all [Spec.AnyAllows, InBounds, Writable, Spec.SlotFits, Spec.Machine.IsRegisterFor]

/-- A loop over the roots in `span`, which acts on those that `select` picks. -/
private theorem each_root {span : Span} {body : Nat → Model → Option Model}
    (invariant : List (Nat × Place) → Model → Prop) (first : invariant [] model)
    (step : ∀ k, Within span k → ∀ done model, invariant done model →
      wp (body k model) (invariant (done ++ (select c.input.roots[k]!).toList))) :
    wp (Rust.forRange span.start span.end body model) (invariant (selected c select span)) := by
  refine wp_forRange (fun next => invariant (selected c select ⟨span.start, next⟩))
    (by rwa [selected, items_nil (Nat.le_refl _)]) (fun k model low high holds => ?_) fun _ holds =>
      ?_
  · refine (step k ⟨low, high⟩ _ _ holds).mono fun _ new => ?_
    rw [selected, items_snoc low, List.filterMap_append, List.filterMap_cons]
    cases is : select c.input.roots[k]! <;> rwa [is] at new
  · simpa only [selected, items, show max span.start span.end - span.start =
      span.end - span.start by omega]
      using holds

/-- The reads of `done` have found their values in `store`. -/
private def Found (c : Setting) (values : Spec.Source.Values) (store : Store)
    (done : List (Nat × Place)) : Prop :=
  ∀ entry ∈ done, c.Finds store (place entry.2) (c.f.ty entry.1).size (c.f.ty entry.1)
    (values entry.1)

private theorem At.read_root {done : List (Nat × Place)} {value : Nat} {it : Place} {why : Why}
    (at' : c.At t model (readEach c isLate done state) fun γ => Φ γ ∧
      Found c t.values state.store done)
    (time : (if isLate then t.seen.late else t.seen.early) = t.values) (may : MayHold c value it) :
    wp (model.read c.input model.values[value]! c.input.values[value]!.ty it
      c.input.values[value]!.ty.size why)
      (c.At t · (readEach c isLate (done ++ [(value, it)]) state)
        fun γ => Φ γ ∧ Found c t.values state.store (done ++ [(value, it)])) := by
  wp_call at'.read may.1 (may.suits .any).1 with _ at'
  rw [readEach, List.foldl_append]
  refine (at'.restate (after := (readEach c isLate done state).read c.f c.meaning (place it)
    (c.f.ty value).size (c.f.ty value) (.root value isLate))
    (fun _ _ has => (congrFun touch_store _).trans has) fun _ ⟨_, finds⟩ logs =>
    (logs.touch finds.touch).note ?_).mono fun _ ⟨⟨also, found⟩, finds⟩ => ⟨also, ?_⟩
  · simp only [Spec.Allocated.Event.IsRight, time]
    exact finds.covers _ .refl
  · exact List.forall_mem_append.2 ⟨found, List.forall_mem_singleton.2 (readEach_store ▸ finds)⟩

private theorem root_fits (inside : number < c.input.insts.size)
    (marked : (c.f.inst number).isSafepoint = true)
    {k : Nat} (within : Within c.input.insts[number]!.roots k)
      (isValue : c.input.roots[k]!.is_temp = false) :
    let it := c.input.roots[k]!
    (c.f.ty it.subject).isTraced = true ∧ MayHold c it.subject it.place ∧
      (c.input.values[it.subject]!.base ≠ NONE →
        MayHold c c.input.values[it.subject]!.base it.base) := by
  have legal := (if_pos marked).mp (c.accepted.legal.stack_maps number inside)
  have exists' := (c.accepted.root number inside k within isValue).1
  have ⟨traced, allows, base⟩ := legal.root_fits _ _ _
    (List.mem_map.2 ⟨_, mem_items.2 ⟨k, within, rfl⟩, if_neg (ne_true_of_eq_false isValue)⟩)
  exact ⟨traced, ⟨exists', allows⟩, fun derived =>
    ⟨(c.facts.shape.base _ exists' derived).1.1, base _ (if_neg derived)⟩⟩

private theorem At.read_bases (at' : c.At t model state Φ) (inside : number < c.input.insts.size)
    (marked : (c.f.inst number).isSafepoint = true)
    (time : (if isLate then t.seen.late else t.seen.early) = t.values) :
    wp (model.read_bases c.input c.input.insts[number]!.roots)
      (c.At t · (readEach c isLate (selected c (baseOf c) c.input.insts[number]!.roots) state)
        Φ) := by
  refine (each_root (select := baseOf c) (fun done model =>
    c.At t model (readEach c isLate done state)
    fun γ => Φ γ ∧ Found c t.values state.store done) (at'.mono fun _ also => ⟨also, nofun⟩)
    fun k within done model at' => ?_).mono fun _ at' => at'.mono fun _ => (·.1)
  wp_simp [Model.read_bases.loop1, baseOf, f, function, Spec.Decode.optional]
  refine fun _ => ⟨fun isValue _ => ⟨fun derived _ _ _ => ?_, fun plain => ?_⟩, fun temp => ?_⟩
  · simp only [isValue, derived, Bool.false_eq_true, if_false]
    exact at'.read_root time ((root_fits inside marked within isValue).2.2 derived)
  · simpa only [plain, if_true, Option.map_none, ite_self, Option.toList_none, List.append_nil]
      using at'
  · simpa only [temp, if_true, Option.toList_none, List.append_nil] using at'

/-- `t` after the collector of `choice` has run. -/
abbrev Stage.collected (t : Stage) (c : Setting) (choice : Choice) : Stage := { t with
  values := c.collected choice t.values
  snapshots := fun cell => relocate choice (t.snapshots cell)
  hasCollected := true }

private theorem At.collect (at' : c.At t model state Φ) (choice : Choice) {why : Why} :
    wp (model.collect why) (c.At (t.collected c choice) · state
      fun γ => ∃ old, Φ old ∧ γ = fun k => relocate choice (old k)) := by
  wp_simp [Model.collect]
  wp_call emit_emits with _ ⟨⟨_, _, _, rfl⟩, steps⟩ _
  have order := c.callers_le
  refine at'.advance ⟨⟨_, _, _, _, _, _, rfl⟩, _, steps.symm⟩ steps ?_
    (fun σ now _ safe => ⟨_, safe _ (c.relocate_relocates choice), now.stored.congr fun _ low =>
      if_pos low,
      now.remembers.collect choice, now.logs, _, now.also, funext fun _ =>
        if_neg (by dsimp only; omega)⟩)
    fun _ => .inr ⟨_, .head _, rfl⟩
  have := at'.phase
  show c.IsIn _ t.phase
  cases is : t.phase <;> rw [is] at this <;> exact this

/-- A pointer that is wholly defined is relocated alike wherever it is found. -/
private theorem relocate_covers {found wanted : Row} (covers : found.Covers wanted)
    (type : Spec.Ty) :
    (choice.relocate type found).Covers (choice.relocate type wanted) := by
  have same (positions : List Nat) : ∀ bytes, positions.mapM wanted = some bytes →
      positions.mapM found = some bytes := by
    induction positions with
    | nil => exact fun _ => id
    | cons i rest others =>
      simp only [List.mapM_cons, Option.bind_eq_bind, Option.bind_eq_some_iff]
      exact fun _ ⟨_, first, _, later, all⟩ => ⟨_, covers _ _ first, _, others _ later, all⟩
  intro i byte
  simp only [Choice.relocate, Row.take, Option.ite_none_right_eq_some, Option.map_eq_some_iff]
  exact .imp_right (.imp fun _ => .imp_left (same _ _))

theorem At.safepoint (at' : c.At t model state Φ) (choice : Choice)
    (marked : (c.f.inst number).isSafepoint = true) (early : t.seen.early = t.values)
    (late : t.seen.late = c.collected choice t.values) :
    wp (model.safepoint c.input number) (c.At (t.collected c choice) ·
      (Spec.Allocated.collect c.f c.a c.meaning number choice <|
        if (c.f.inst number).listsLive then state.change (slowPath c.f c.a c.caller c.m number)
          else state)
      fun γ => ∃ old, Φ old ∧ γ = fun k => relocate choice (old k)) := by
  wp_simp [Model.safepoint]
  intro inside
  generalize is : (if (c.f.inst number).listsLive then _ else state) = before
  refine wp_join (c.At t · before Φ) (wp_ite.2 ⟨fun lists => ?_, fun not => ?_⟩) fun model at' => ?_
  · exact ((if_pos lists).symm.trans is) ▸ at'.slow_path
  · exact wp_some.2 (((if_neg not).symm.trans is) ▸ at')
  rw [collect_roots]
  refine (each_root (c := c) (select := pointerOf) (fun done model =>
    c.At t model (readEach c false done before)
    fun γ => Φ γ ∧ Found c t.values before.store done) (at'.mono fun _ also => ⟨also, nofun⟩)
    fun k within done model at' => ?_).mono fun _ at' => ?_
  · wp_simp [Model.safepoint.loop1, pointerOf]
    refine fun _ => ⟨fun isValue _ _ => ?_, fun temp => ?_⟩
    · simp only [isValue, Bool.false_eq_true, if_false]
      exact at'.read_root early (root_fits inside marked within isValue).2.1
    · simpa only [temp, if_true, Option.toList_none, List.append_nil] using at'
  wp_call at'.read_bases (isLate := false) inside marked early with _ at'
  wp_call at'.collect choice with _ at'
  dsimp only
  generalize readEach c false (selected c (baseOf c) _) _ = middle at at'
  let Ψ (γ : Contents Payload) := ∃ old, (Φ old ∧ Found c t.values before.store
    (selected c pointerOf c.input.insts[number]!.roots)) ∧ γ = fun k => relocate choice (old k)
  refine (each_root (c := c) (select := pointerOf) (fun done model =>
    c.At (t.collected c choice) model (writeEach c choice before.store done middle) Ψ) at'
    fun k within done model at' => ?_).mono fun _ at' =>
      (at'.read_bases (isLate := true) inside marked late).mono fun _ at' =>
        at'.mono fun _ => .imp fun _ => .imp_left (·.1)
  wp_simp [Model.safepoint.loop2, pointerOf, at'.fits.values]
  refine fun _ => ⟨fun isValue _ _ => ?_, fun temp => ?_⟩
  case refine_2 => simpa only [temp, if_true, Option.toList_none, List.append_nil] using at'
  have ⟨traced, may, _⟩ := root_fits inside marked within isValue
  have ghosts := value_ghosts may.1
  simp only [isValue, Bool.false_eq_true, if_false, writeEach, List.foldl_append]
  refine at'.write (may.suits .any).1 (may.suits _).2 ghosts.measures ghosts.apart
    fun _ _ σ _ remembers ⟨_, ⟨_, found⟩, _⟩ => (remembers.value _ may.1).offers ghosts ?_
  have finds := found _ (List.mem_filterMap.2
    ⟨_, mem_items.2 ⟨k, within, rfl⟩, if_neg (ne_true_of_eq_false isValue)⟩)
  simp only [Setting.collected, traced, if_true]
  exact relocate_covers (finds.covers _ .refl) _

end Proof.Setting
