import Proof.Model.Emit
/-! The steps that `Model.for_owed` emits. -/
namespace Proof
open Kernel Spec.Decode

variable {model : Model} {kind : Kind} {why : Why}

/-- The steps for one unit. -/
def owedSteps (model : Model) (kind : Kind) (traced : Bool) (unit : Nat) : List Step :=
  let cells := model.cells.units[unit]!
  let own := model.cells.get cells
  let ghost := model.cells.get ⟨model.callers + cells.first, cells.len⟩
  (if kind = .Copy then (List.range cells.len).map fun i => ⟨.Fresh, traced, ghost i, 0⟩ else []) ++
    (List.range cells.len).map fun i =>
      if kind = .Read then ⟨kind, traced, ghost i, own i⟩ else ⟨kind, traced, own i, ghost i⟩

private theorem members_below {mask : Mask} {start found : Nat}
    (next : IsNext mask start found) (small : start ≤ 256) :
    (List.range found).filter mask.has = (List.range start).filter mask.has := by
  have := next.bounded; have := next.after
  obtain ⟨gap, rfl⟩ := Nat.exists_eq_add_of_le (show start ≤ found by omega)
  rw [List.range_add, List.filter_append, List.append_right_eq_self, List.filter_eq_nil_iff]
  simp only [List.forall_mem_map, List.mem_range, Bool.not_eq_true]
  exact fun _ _ => next.least _ (by omega) (by omega)

private theorem unit_emits {mask : Mask} {middle : Model} {unit : Nat} {first : List Step}
    (emits : Emits model middle first) :
    wp (Model.for_owed.loop1 kind why mask (middle, unit)) fun after =>
      Emits model after.1 (first ++ owedSteps model kind why.traced unit) ∧
        IsNext mask (unit + 1) after.2 := by
  have callers : middle.callers = model.callers := by obtain ⟨_, _, _, rfl⟩ := emits.same; rfl
  wp_simp [Model.for_owed.loop1, Rust.join, row, emits.cells, callers, owedSteps]
  refine fun _ _ => ⟨?_, fun notCopy => ⟨fun isRead => ?_, fun notRead => ?_⟩⟩
  · rintro rfl
    wp_call fill_emits with _ fresh
    refine ⟨nofun, fun _ => ?_⟩
    wp_call pair_emits with _ copies _
    wp_call next_spec _ _ with _ next
    exact ⟨by simpa [fresh.cells, emits.cells] using emits.trans (fresh.trans copies), next⟩
  all_goals
    wp_call pair_emits with _ pairs _
    wp_call next_spec _ _ with _ next
    exact ⟨by simpa [emits.cells, *] using emits.trans pairs, next⟩

theorem for_owed_emits {units : Mask} :
    wp (model.for_owed kind units why) (Emits model · ((regs ((units.and model.owed).and
      model.cells.tracked)).flatMap (owedSteps model kind why.traced))) := by
  simp only [Model.for_owed]
  generalize (units.and model.owed).and model.cells.tracked = mask
  refine wp_bind.2 (wp.mono (post := IsNext mask 0) ?_ fun first start => wp_bind.2 ?_)
  · refine wp_ite.2 ⟨fun empty => wp_some.2 ?_, fun _ => next_spec _ _⟩
    exact ⟨Nat.le_refl _, by simp, by simp [REGS], fun _ _ _ => is_empty_iff.1 empty _⟩
  refine wp_while (fun (new, unit) => unit ≤ 256 ∧ (unit < 256 → mask.has unit = true) ∧
    Emits model new (((List.range unit).filter mask.has).flatMap (owedSteps model kind why.traced)))
    ⟨start.bounded, start.member, members_below start (by omega) ▸ .refl⟩ ?_
  rintro ⟨new, unit⟩ ⟨_, member, emits⟩
  wp_simp [REGS]
  refine ⟨fun inside => (unit_emits emits).mono fun _ ⟨emits, next⟩ =>
    ⟨next.bounded, next.member, ?_⟩, fun _ => by rwa [show unit = 256 by omega] at emits⟩
  simpa [members_below next inside, List.range_succ, member inside] using emits

end Proof
