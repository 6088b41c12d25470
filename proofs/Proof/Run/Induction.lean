import Spec.Run
/-! Induction over a run, and two runs as one. Nothing here knows of the kernel. -/
namespace Proof
open Spec

variable {α β : Type} (f : Function)

/-- The instructions that may return again, once `here` has started. -/
def aged (semantics : Semantics α) (here : Position) (choice : Choice)
    (pending : List (Position × α)) : List (Position × α) :=
  (pending.filter (·.1.inst ≠ here.inst)).map fun it => (it.1, semantics.age here choice it.2)

/-- `Before`, `Begun` and `After` hold as each instruction starts, between its halves, and once it
has finished. `Right` holds between any two steps. -/
structure IsInductive (semantics : Semantics α)
    (Before After : Position → α → List (Position × α) → Prop)
    (Begun : Position → Choice → α → List (Position × α) → Prop) (Right : α → Prop) : Prop where
  start : ∀ here choice state pending, Before here state pending →
    Begun here choice (semantics.start here choice state) (aged semantics here choice pending)
  finish : ∀ here choice state pending, Begun here choice state pending →
    After here (semantics.finish here choice false state)
      (if (f.inst here.inst).returnsTwice then (here, state) :: pending else pending)
  again : ∀ here choice state pending there remembered earlier, Begun here choice state pending →
    (f.inst here.inst).isCall → (there, remembered) :: earlier <:+ pending →
    After there (semantics.finish there choice true (semantics.resume remembered state))
      ((there, remembered) :: earlier)
  next : ∀ here state pending, After here state pending →
    here.inst + 1 < (f.block here.block).stop → Before ⟨here.block, here.inst + 1⟩ state pending
  cross : ∀ here state pending, After here state pending →
    (f.block here.block).stop ≤ here.inst + 1 → ∀ edge ∈ (f.block here.block).edges,
    Before ⟨edge.target, (f.block edge.target).first⟩ (semantics.cross edge state) pending
  leave : ∀ here state pending, After here state pending →
    (f.block here.block).stop ≤ here.inst + 1 → (f.block here.block).edges = [] →
    Right (semantics.leave here state)
  right : ∀ here state pending, Before here state pending → Right state

variable {f}

theorem IsInductive.run {semantics : Semantics α} {Before After Begun Right}
    (holds : IsInductive f semantics Before After Begun Right) {entry : Nat} {state : α}
    (first : Before ⟨entry, (f.block entry).first⟩ state []) (choices : List Choice) :
    Right (semantics.run f entry state choices).state := by
  let Holds (run : Run α) := Right run.state ∧ ∀ here ∈ run.position,
    Before here run.state run.pending
  have before {here state pending} (is : Before here state pending) : Holds ⟨some here, state,
    pending⟩ := ⟨holds.right _ _ _ is, fun _ same => Option.some.inj same ▸ is⟩
  have advance {here state pending} choice (after : After here state pending) :
      Holds (semantics.advance f here choice state pending) := by
    simp only [Semantics.advance]
    split
    · exact before (holds.next _ _ _ after ‹_›)
    split
    · exact before (holds.cross _ _ _ after (by omega) _ (List.mem_of_getElem? ‹_›))
    · refine ⟨holds.leave _ _ _ after (by omega) (List.eq_nil_of_length_eq_zero ?_), nofun⟩
      have := List.getElem?_eq_none_iff.1 ‹_›
      have := @Nat.mod_lt choice.branch (f.block here.block).edges.length
      omega
  refine (List.foldlRecOn (motive := Holds) choices _ (before first) fun run is choice _ => ?_).1
  simp only [Semantics.step]
  split
  · exact is
  rename_i here position
  have begun := holds.start here choice _ _ (is.2 here position)
  split
  · rename_i there remembered earlier found
    refine advance _ (holds.again _ _ _ _ _ _ _ begun ?_ (found ▸ List.dropWhile_suffix _))
    have named := List.head?_dropWhile_not (fun it : Position × α => some it.1.inst ≠ if
      (f.inst here.inst).isCall then choice.jump else none) (aged semantics here choice run.pending)
    rw [aged, found] at named
    exact Decidable.byContradiction fun isNot => by simp [isNot] at named
  · exact advance _ (holds.finish _ _ _ _ begun)

/-! ## Two runs as one -/

def both (one : Semantics α) (other : Semantics β) : Semantics (α × β) where
  start here choice it := (one.start here choice it.1, other.start here choice it.2)
  finish here choice isAgain it :=
    (one.finish here choice isAgain it.1, other.finish here choice isAgain it.2)
  age here choice it := (one.age here choice it.1, other.age here choice it.2)
  resume remembered it := (one.resume remembered.1 it.1, other.resume remembered.2 it.2)
  cross edge it := (one.cross edge it.1, other.cross edge it.2)
  leave here it := (one.leave here it.1, other.leave here it.2)

/-- `view` takes all that `whole` does to what `part` does. -/
private structure Projects (view : α → β) (whole : Semantics α) (part : Semantics β) : Prop where
  start : ∀ here choice it, part.start here choice (view it) = view (whole.start here choice it)
  finish : ∀ here choice isAgain it,
    part.finish here choice isAgain (view it) = view (whole.finish here choice isAgain it)
  age : ∀ here choice it, part.age here choice (view it) = view (whole.age here choice it)
  resume : ∀ old it, part.resume (view old) (view it) = view (whole.resume old it)
  cross : ∀ edge it, part.cross edge (view it) = view (whole.cross edge it)
  leave : ∀ here it, part.leave here (view it) = view (whole.leave here it)

private theorem Projects.run {view : α → β} {whole part}
    (projects : Projects view whole part) (entry : Nat) (state : α) (choices : List Choice) :
    (part.run f entry (view state) choices).state = view
      (whole.run f entry state choices).state := by
  let each (it : Position × α) := (it.1, view it.2)
  let map (run : Run α) : Run β := ⟨run.position, view run.state, run.pending.map each⟩
  have advance here choice state pending :
      part.advance f here choice (view state) (pending.map each) = map
        (whole.advance f here choice state pending) := by
    simp only [Semantics.advance, projects.cross, projects.leave]
    repeat' split
    all_goals rfl
  refine congrArg Run.state (List.foldl_hom map (init := ⟨_, state, []⟩) fun run choice => ?_)
  obtain ⟨_ | here, state, pending⟩ := run
  · rfl
  have same :
      aged part here choice (pending.map each) = (aged whole here choice pending).map each := by
    simp only [aged, List.filter_map, List.map_map, Function.comp_def, each, projects.age]
  simp only [aged] at same
  simp only [Semantics.step, map, same]
  generalize List.map _ (List.filter _ pending) = pending
  rw [List.dropWhile_map]
  simp only [Function.comp_def, each]
  generalize List.dropWhile _ pending = found
  rcases found with _ | ⟨⟨there, remembered⟩, earlier⟩
  · simp only [List.map_nil, projects.start, projects.finish]
    refine .trans ?_ (advance ..)
    split <;> rfl
  · simp only [List.map_cons, projects.start, projects.resume, projects.finish]
    exact advance _ _ _ ((there, remembered) :: earlier)

theorem run_both (one : Semantics α) (other : Semantics β) (entry : Nat) (state : α × β)
    (choices : List Choice) :
    ((both one other).run f entry state choices).state =
      ((one.run f entry state.1 choices).state, (other.run f entry state.2 choices).state) :=
  Prod.ext (Projects.run (by constructor <;> intros <;> rfl) ..).symm
    (Projects.run (by constructor <;> intros <;> rfl) ..).symm

end Proof
