import Regproof.Rules
import Regproof.Semantics
import Regproof.Soundness.Demands

/-!
One lemma for each rule: if the demands that it gives hold before the step, those that it was
given hold after.
-/

namespace Regproof

variable {Bits : Type} {m : Machine} {f : Function} {w : World Bits} {i : Inst}
  {before after : Demands} {env : Env Bits} {store junk : Store Bits}

/-- Each demanded location has the bits of its value. -/
def Holds (D : Demands) (env : Env Bits) (store : Store Bits) : Prop :=
  ∀ d, D.Has d → store d.loc = env d.value

/-- Each constant has its bits. -/
def Constants (f : Function) (w : World Bits) (env : Env Bits) : Prop :=
  ∀ v, f.kind v = .constant → env v = w.constant v

/-- Each `#c` reads as its constant. -/
def Pool (w : World Bits) (store : Store Bits) : Prop :=
  ∀ c size, store ⟨.constant c, size⟩ = w.constant c

theorem bind_ok {ε α β : Type} {x : Except ε α} {k : α → Except ε β} {b : β} :
    x >>= k = .ok b ↔ ∃ a, x = .ok a ∧ k a = .ok b := by
  cases x <;> simp [bind, Except.bind]

theorem forbid_ok {rule : String} {offenders : List Held}
    (ok : forbid rule offenders after = .ok before) : before = after ∧ ∀ d, d ∉ offenders := by
  cases offenders <;> simp_all [forbid]

theorem read_sound {reads : List Held} (ok : Rule.read reads after = .ok before)
    (holds : Holds before env store) :
    Holds after env store ∧ Allocated.see store reads = Ssa.see env reads := by
  cases ok
  exact ⟨fun d has => holds d (Demands.has_insertAll (.inl has)),
    List.map_congr_left fun d mem => holds d (Demands.has_insertAll (.inr mem))⟩

theorem constant_sound (ok : Rule.constant f after = .ok before) (constants : Constants f w env)
    (pool : Pool w store) (holds : Holds before env store) : Holds after env store := by
  cases ok
  intro ⟨v, place, size⟩ has
  by_cases met : place = .constant v ∧ f.kind v = .constant
  · rw [met.1, pool, constants v met.2]
  · exact holds _ (Demands.has_eraseAll has (by simp [met]))

theorem overwrite_ok {locs : List Loc} (ok : Rule.overwrite m locs after = .ok before) :
    before = after ∧ ∀ d, after.Has d → ∀ l ∈ locs, ¬m.overlap l d.loc := by
  obtain ⟨rfl, clear⟩ := forbid_ok ok
  exact ⟨rfl, fun d has l mem touches =>
    clear d (List.mem_flatMap.2 ⟨l, mem, Demands.mem_under has touches⟩)⟩

theorem write_sound {writes : List Held} {output : Value → Bits}
    (ok : Rule.overwrite m (writes.map (·.loc)) after = .ok before)
    (holds : Holds before env store) :
    Holds after env (Allocated.write m junk output writes store) := by
  obtain ⟨rfl, clear⟩ := overwrite_ok ok
  intro d has
  have : writes.filter (m.overlap ·.loc d.loc) = [] :=
    List.filter_eq_nil_iff.2 fun h mem => clear d has _ (List.mem_map_of_mem mem)
  simp only [Allocated.write, this, holds d has]

theorem temps_sound {temps : List Loc} (ok : Rule.overwrite m temps after = .ok before)
    (holds : Holds before env store) :
    Holds after env (Allocated.destroy junk (fun l => temps.any (m.overlap · l)) store) := by
  obtain ⟨rfl, clear⟩ := overwrite_ok ok
  intro d has
  simp [Allocated.destroy, List.any_eq_false.2 (clear d has), holds d has]

/-- Serves `keep_live`, `clobber` and `expire`. -/
theorem destroy_sound {rule : String} {lost : Place → Bool}
    (ok : forbid rule ((after.region volatileRegion).filter (lost ·.loc.place)) after = .ok before)
    (holds : Holds before env store)
    (volatile : ∀ l : Loc, lost l.place → volatileRegion ∈ l.regions) :
    Holds after env (Allocated.destroy junk (lost ·.place) store) := by
  obtain ⟨rfl, clear⟩ := forbid_ok ok
  intro d has
  have : ¬lost d.loc.place := fun lost =>
    clear d (List.mem_filter.2 ⟨has.2 _ (volatile _ lost), lost⟩)
  simp [Allocated.destroy, this, holds d has]

theorem keep_live_sound (ok : Rule.keep_live i after = .ok before)
    (holds : Holds before env store) :
    Holds after env (Allocated.destroy junk (i.unlisted ·.place) store) :=
  destroy_sound ok holds fun ⟨place, _⟩ => by cases place <;> simp [Inst.unlisted, Loc.regions]

theorem clobber_sound (ok : Rule.clobber m i after = .ok before) (holds : Holds before env store) :
    Holds after env (Allocated.destroy junk (i.clobbered m ·.place) store) :=
  destroy_sound ok holds fun ⟨place, _⟩ => by cases place <;> simp [Inst.clobbered, Loc.regions]

theorem expire_sound (ok : Rule.expire m after = .ok before) (holds : Holds before env store) :
    Holds after env (Allocated.destroy junk (m.expires ·.place) store) :=
  destroy_sound ok holds fun ⟨place, _⟩ => by
    cases place <;> simp +contextual [Machine.expires, Loc.regions]

theorem collect_sound {relocate : Pointer → Bits → Bits}
    (ok : Rule.collect m f i after = .ok before) (holds : Holds before env store) :
    Holds after (Ssa.collect f relocate i env) (Allocated.collect m f junk relocate i store) := by
  intro d has
  unfold Rule.collect at ok
  unfold Ssa.collect Allocated.collect
  cases safepoint : i.safepoint with
  | none =>
    rw [safepoint] at ok
    cases ok
    simpa [Inst.roots, safepoint] using holds d has
  | some _ =>
    rw [safepoint] at ok
    obtain ⟨rfl, clear⟩ := forbid_ok ok
    have listed : survives m f i.roots d := by simpa [Demands.mem_toList has] using clear d
    simp only [survives, touching] at listed
    rw [holds d has]
    generalize i.roots.filter _ = entries at listed ⊢
    cases kind : f.kind d.value <;> cases entries <;> simp [kind, Kind.isTraced] at listed ⊢
    simp only [listed.2.1, and_self, true_and]
    exact if_pos listed.2.2

theorem collect_constants {relocate : Pointer → Bits → Bits} (constants : Constants f w env) :
    Constants f w (Ssa.collect f relocate i env) := by
  intro v kind
  simp [Ssa.collect, kind, constants v kind]

theorem rename_sound {copies : List Copy} (holds : Holds (rename copies after) env store) :
    Holds after (Ssa.copy copies env) store := by
  intro d has
  unfold Ssa.copy
  split
  next c found =>
    have dst : c.dst = d.value := by simpa using List.find?_some found
    refine holds { d with value := c.src } (Demands.has_insertAll (.inr ?_))
    exact List.mem_flatMap.2
      ⟨c, List.mem_of_find?_eq_some found, List.mem_map.2 ⟨d, dst ▸ has.1, rfl⟩⟩
  next none =>
    refine holds d (Demands.has_insertAll (.inl (Demands.has_eraseAll has fun old => ?_)))
    obtain ⟨c, mem, old⟩ := List.mem_flatMap.1 old
    exact List.find?_eq_none.1 none c mem (by simpa [eq_comm] using (List.mem_filter.1 old).2)

theorem copy_sound (ok : Rule.copy i after = .ok before) (holds : Holds before env store) :
    Holds after (Ssa.copy i.copies env) store := by
  cases ok
  exact rename_sound holds

theorem phi_sound {e : Edge} (ok : Rule.phi e after = .ok before) (holds : Holds before env store) :
    Holds after (Ssa.copy e.phis env) store := by
  cases ok
  exact rename_sound holds

theorem constant_shape_sound (ok : Rule.constant_shape f i after = .ok before)
    (constants : Constants f w env) (trace : Trace Bits) :
    before = after ∧ Constants f w (Ssa.copy i.copies env) ∧
      Constants f w (Ssa.define i (w.output i trace) (Ssa.copy i.copies env)) := by
  simp only [Rule.constant_shape] at ok
  split at ok <;> cases ok
  next none =>
  have clear := List.find?_eq_none.1 none
  have copied : Constants f w (Ssa.copy i.copies env) := by
    intro v kind
    have : i.copies.find? (·.dst = v) = .none := List.find?_eq_none.2 fun c mem dst =>
      clear c.dst (List.mem_append_right _ (List.mem_map_of_mem mem)) (by simp_all)
    simp only [Ssa.copy, this, constants v kind]
  refine ⟨rfl, copied, fun v kind => ?_⟩
  unfold Ssa.define
  split
  next defined =>
    obtain ⟨o, mem, value⟩ := List.any_eq_true.1 defined
    refine if_pos (Decidable.by_contra fun computed => clear o.value ?_ (by simp_all))
    exact List.mem_append_left _ (if_neg computed ▸ List.mem_map_of_mem mem)
  next => exact copied v kind

theorem define_sound {output : Value → Bits} {unmet : Demands}
    (define : Rule.define m i after = .ok unmet) (redefine : Rule.redefine f i unmet = .ok before)
    (delivered : ∀ h ∈ i.delivered m, store h.loc = output h.value)
    (old : Constants f w env) (new : Constants f w (Ssa.define i output env))
    (holds : Holds before env store) : Holds after (Ssa.define i output env) store := by
  cases define
  obtain ⟨rfl, clear⟩ := forbid_ok redefine
  intro d has
  by_cases met : d ∈ i.delivered m
  · have written : d ∈ i.early ++ i.outputs := by
      simp only [Inst.delivered, List.mem_append, List.mem_filter] at met ⊢
      exact met.imp (·.1) (·.1)
    rw [Ssa.define, if_pos (List.any_eq_true.2 ⟨d, written, by simp⟩), delivered d met]
  have unmet := Demands.has_eraseAll has met
  rw [holds d unmet]
  by_cases constant : f.kind d.value = .constant
  · rw [old _ constant, new _ constant]
  · refine (if_neg fun defined => ?_).symm
    obtain ⟨o, mem, eq⟩ := List.any_eq_true.1 defined
    have eq : o.value = d.value := of_decide_eq_true eq
    exact clear d (List.mem_flatMap.2
      ⟨o, List.mem_filter.2 ⟨mem, by simp [eq, constant]⟩, eq ▸ unmet.1⟩)

theorem carry_sound {group : List Move} (ok : Rule.carry m group after = .ok before)
    (holds : Holds before env store) : Holds after env (Allocated.move m junk group store) := by
  obtain ⟨D, checked, ⟨⟩⟩ := bind_ok.1 ok
  obtain ⟨rfl, clear⟩ := forbid_ok checked
  intro d has
  unfold Allocated.move
  by_cases touched : d ∈ group.flatMap (D.under m ·.dst)
  · cases source : carried m group d with
    | none => exact (clear d (List.mem_filter.2 ⟨touched, by simp [source]⟩)).elim
    | some r =>
      have found :=
        holds r (Demands.has_insertAll (.inr (List.mem_filterMap.2 ⟨d, touched, source⟩)))
      unfold carried at source
      split at source
      next x only =>
        obtain ⟨fits, ⟨⟩⟩ := Option.ite_none_right_eq_some.1 source
        simpa only [only, if_pos fits] using found
      next => cases source
  · have : group.filter (m.overlap ·.dst d.loc) = [] :=
      List.filter_eq_nil_iff.2 fun x mem touches =>
        touched (List.mem_flatMap.2 ⟨x, mem, Demands.mem_under has touches⟩)
    simp only [this, holds d (Demands.has_insertAll (.inl (Demands.has_eraseAll has touched)))]

end Regproof
