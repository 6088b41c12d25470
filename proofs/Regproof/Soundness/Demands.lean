import Std.Data.TreeMap.Lemmas
import Regproof.Demands

/-! No operation on a set of demands loses one, and no query misses one. -/

namespace Regproof

namespace Index

variable {x : Index} {d e : Held} {key k : Nat}

theorem mem_add (h : e ∈ x.get k ∨ e = d ∧ k = key) : e ∈ (x.add d key).get k := by
  simp only [add]
  split
  · rcases h with h | ⟨rfl, rfl⟩ <;> assumption
  · simp only [get, Std.TreeMap.getD_insert, Nat.compare_eq_eq] at *
    grind

theorem mem_remove (h : e ∈ x.get k) (ne : e ≠ d) : e ∈ (x.remove d key).get k := by
  have kept : key = k → e ∈ (x.get key).erase d := fun eq =>
    (List.mem_erase_of_ne ne).2 (eq ▸ h)
  unfold remove
  split <;>
    simp only [get, Std.TreeMap.getD_insert, Std.TreeMap.getD_erase, Nat.compare_eq_eq] at * <;>
    grind

theorem mem_addAll {keys : List Nat} (h : e ∈ x.get k ∨ e = d ∧ k ∈ keys) :
    e ∈ (keys.foldl (add d) x).get k := by
  induction keys generalizing x with
  | nil => simpa using h
  | cons key keys ih =>
    apply ih
    have := @mem_add x d e key k
    grind

theorem mem_removeAll {keys : List Nat} (h : e ∈ x.get k) (ne : e ≠ d) :
    e ∈ (keys.foldl (remove d) x).get k := by
  induction keys generalizing x with
  | nil => exact h
  | cons key keys ih => exact ih (mem_remove h ne)

end Index

theorem common_region {m : Machine} {a b : Loc} (h : m.overlap a b) :
    ∃ key ∈ a.regions, key ∈ b.regions := by
  obtain ⟨_ | ⟨p, i⟩ | _, s⟩ := a <;> obtain ⟨_ | ⟨q, j⟩ | _, t⟩ := b <;>
    simp [Machine.overlap] at h
  · simp [Loc.regions]
  · obtain ⟨⟨rfl, _⟩, _⟩ := h
    cases p
    case out => simp [Loc.regions]
    all_goals
      refine ⟨max i j / regionBytes + 2, ?_⟩
      simp only [Loc.regions, List.mem_range'_1, regionBytes]
      omega

namespace Demands

variable {D E : Demands} {d e : Held} {ds : List Held}

theorem has_insert (h : D.Has e ∨ e = d) : (D.insert d).Has e := by
  rcases h with h | rfl
  · exact ⟨Index.mem_add (.inl h.1), fun k hk => Index.mem_addAll (.inl (h.2 k hk))⟩
  · exact ⟨Index.mem_add (.inr ⟨rfl, rfl⟩), fun k hk => Index.mem_addAll (.inr ⟨rfl, hk⟩)⟩

theorem has_insertAll (h : D.Has e ∨ e ∈ ds) : (D.insertAll ds).Has e := by
  induction ds generalizing D with
  | nil => simpa [insertAll] using h
  | cons d ds ih =>
    apply ih
    have := @has_insert D d e
    grind

theorem has_eraseAll (h : D.Has e) (kept : e ∉ ds) : (D.eraseAll ds).Has e := by
  induction ds generalizing D with
  | nil => exact h
  | cons d ds ih =>
    have ⟨ne, kept⟩ := List.ne_and_not_mem_of_not_mem_cons kept
    exact ih ⟨Index.mem_remove h.1 ne, fun k hk => Index.mem_removeAll (h.2 k hk) ne⟩ kept

theorem mem_toList (h : D.Has d) : d ∈ D.toList := by
  have h := h.1
  rw [Index.get, Std.TreeMap.getD_eq_getD_getElem?] at h
  cases bucket : D.byValue.buckets[d.value]? with
  | none => simp [bucket] at h
  | some ds =>
    rw [bucket] at h
    simp only [toList, Std.TreeMap.foldr_eq_foldr_toList, List.foldr_append_eq_append,
      List.append_nil, List.mem_flatten, List.mem_map]
    exact ⟨ds, ⟨(d.value, ds), Std.TreeMap.mem_toList_iff_getElem?_eq_some.2 bucket, rfl⟩, h⟩

theorem has_union (h : D.Has d ∨ E.Has d) : (D.union E).Has d := by
  unfold union
  split
  next empty =>
    refine h.resolve_left fun h => ?_
    simpa [Index.get, Std.TreeMap.getD_of_isEmpty empty] using h.1
  next => exact has_insertAll (h.imp_right mem_toList)

theorem mem_under {m : Machine} {l : Loc} (h : D.Has d) (touches : m.overlap l d.loc) :
    d ∈ D.under m l := by
  obtain ⟨key, hl, hd⟩ := common_region touches
  exact List.mem_flatMap.2 ⟨key, hl, List.mem_filter.2 ⟨h.2 key hd, touches⟩⟩

end Demands

end Regproof
