import Proof.Logic
import Kernel.Model
/-! The linked lists of `Watch`: a range that is in a list stays there until it is made due. -/
namespace Proof
open Kernel

/-- `range` is in the list that begins at the link `first`. -/
inductive Listed (links : Array Link) (range : Nat) : (first : Nat) → Prop
  | head {link} : link < links.size → links[link]!.range = range → Listed links range (link + 1)
  | tail {link} : link < links.size → Listed links range links[link]!.next →
    Listed links range (link + 1)

variable {links : Array Link} {watch : Watch} {range first list : Nat}

theorem Listed.push (listed : Listed links range first) (link : Link) :
    Listed (links.push link) range first := by
  induction listed with
  | head inside is => exact .head (by simp; omega) (by rwa [get_push, if_neg (by omega)])
  | tail inside _ rest => exact .tail (by simp; omega) (by rwa [get_push, if_neg (by omega)])

/-- Putting `added` at the head of the list `changed` loses nothing from any list. -/
private theorem listed_cons {heads : Array Nat}
    {changed added : Nat} (inside : changed < heads.size)
    (was : Listed links range heads[list]! ∨ list = changed ∧ range = added) :
    Listed (links.push ⟨added, heads[changed]!⟩) range
      (heads.set! changed (links.size + 1))[list]! := by
  rw [get_set]
  split
  · rcases was with listed | ⟨_, rfl⟩
    · exact .tail (by simp) (by simpa [*] using listed.push _)
    · exact .head (by simp) (by simp)
  · exact (was.resolve_right (by omega)).push _

/-- A write to the cell `list - 1`, or a collection if `list` is 0, will make `range` due. -/
def _root_.Kernel.Watch.Watches (watch : Watch) (list range : Nat) : Prop :=
  Listed watch.links range watch.watching[list]!

/-- `range` is among those to be read, from the position `first` on. -/
def _root_.Kernel.Watch.IsDue (watch : Watch) (first range : Nat) : Prop :=
  watch.is_due[range]! = true ∧ ∃ index, first ≤ index ∧ index < watch.due.size ∧
    watch.due[index]! = range

/-- Each range is in the list of the instruction where it starts. -/
def Starts (input : Input) (watch : Watch) : Prop :=
  ∀ range < input.ranges.size,
    Listed watch.links range watch.starting[input.ranges[range]!.insts.start]!

theorem reset_spec (input : Input) (cells : Cells) : wp (watch.reset input cells) fun new =>
    Starts input new ∧ new.seen_by_labels = 0 ∧ new.seen_by_calls = 0 := by
  wp_simp [Watch.reset]
  refine wp_join (fun new => new.seen_by_labels = 0 ∧ new.seen_by_calls = 0) (by wp_steps)
    fun _ seen => ?_
  refine wp_forBelow (fun next new => (∀ range < next,
    Listed new.links range new.starting[input.ranges[range]!.insts.start]!) ∧
      new.seen_by_labels = 0 ∧ new.seen_by_calls = 0) ⟨by omega, seen⟩ ?_ fun _ => id
  intro next new _ ⟨listed, seen⟩
  wp_simp [Watch.reset.loop1]
  refine fun _ inside _ => ⟨fun range _ => listed_cons inside ?_, seen⟩
  exact if same : range = next then .inr ⟨same ▸ rfl, same⟩ else .inl (listed range (by omega))

/-- `new` differs from `watch` only in that its lists have more ranges. -/
structure Lengthens (watch new : Watch) : Prop where
  same : ∃ links watching, new = { watch with links, watching }
  links : ∀ range first, Listed watch.links range first → Listed new.links range first
  watches : ∀ list range, watch.Watches list range → new.Watches list range

theorem Lengthens.refl : Lengthens watch watch := ⟨⟨_, _, rfl⟩, fun _ _ => id, fun _ _ => id⟩

theorem Lengthens.trans
    {middle new : Watch} (one : Lengthens watch middle) (two : Lengthens middle new) :
    Lengthens watch new := by
  obtain ⟨⟨_, _, rfl⟩, links, watches⟩ := one
  obtain ⟨⟨_, _, rfl⟩, more, also⟩ := two
  exact ⟨⟨_, _, rfl⟩, fun _ _ has => more _ _ (links _ _ has),
    fun _ _ has => also _ _ (watches _ _ has)⟩

theorem watch_add_spec :
    wp (watch.add list range) fun new => Lengthens watch new ∧ new.Watches list range := by
  wp_simp [Watch.add]
  exact fun inside _ => ⟨⟨⟨_, _, rfl⟩, fun _ _ has => has.push _,
    fun _ _ has => listed_cons inside (.inl has)⟩, listed_cons inside (.inr ⟨rfl, rfl⟩)⟩

theorem make_due_spec : wp (watch.make_due first) fun new =>
    (∃ due is_due, new = { watch with due, is_due }) ∧
      ∀ range, watch.IsDue 0 range ∨ Listed watch.links range first → new.IsDue 0 range := by
  wp_simp [Watch.make_due]
  refine wp_while (fun (new, next) => (∃ due is_due, new = { watch with due, is_due }) ∧
    ∀ range, watch.IsDue 0 range ∨ Listed watch.links range first → new.IsDue 0 range ∨
    Listed watch.links range next) ⟨⟨_, _, rfl⟩, fun _ => id⟩ ?_
  rintro ⟨_, next⟩ ⟨⟨due, isDue, rfl⟩, holds⟩
  wp_simp [Watch.make_due.loop1]
  refine ⟨fun _ _ _ inside => ⟨⟨_, _, rfl⟩, fun range was => ?_⟩, ?_⟩
  · rcases holds range was with ⟨marked, index, _, within, is⟩ | listed
    · refine .inl ⟨?_, index, by omega, by simp only [Array.size_push] at *; omega, ?_⟩
      · simp only [get_set]; split <;> trivial
      · exact (get_push ..).trans ((if_neg (Nat.ne_of_lt within)).trans is)
    · cases listed with
      | head _ is =>
        subst is
        exact .inl ⟨(get_set ..).trans (if_pos ⟨rfl, inside⟩), due.size, by omega, by simp, by simp⟩
      | tail _ rest => exact .inr rest
  · rintro rfl
    exact ⟨⟨_, _, rfl⟩, fun range was => (holds range was).resolve_right nofun⟩

/-- `new` has made the ranges of some lists due, and emptied those lists. -/
structure Spoils (watch new : Watch) (isSpoiled : Nat → Prop) : Prop where
  same : ∃ due is_due watching, new = { watch with due, is_due, watching }
  due : ∀ range, watch.IsDue 0 range → new.IsDue 0 range
  watches : ∀ list range, watch.Watches list range →
    new.IsDue 0 range ∨ ¬isSpoiled list ∧ new.Watches list range

theorem Spoils.refl {isSpoiled : Nat → Prop} (none : ∀ list, ¬isSpoiled list) :
    Spoils watch watch isSpoiled :=
  ⟨⟨_, _, _, rfl⟩, fun _ => id, fun _ _ has => .inr ⟨none _, has⟩⟩

theorem Spoils.trans {middle new : Watch}
    {first second all : Nat → Prop} (one : Spoils watch middle first)
    (two : Spoils middle new second) (covers : ∀ list, all list → first list ∨ second list) :
    Spoils watch new all := by
  refine ⟨?_, fun _ was => two.due _ (one.due _ was), fun list range was => ?_⟩
  · obtain ⟨_, _, _, rfl⟩ := one.same
    obtain ⟨_, _, _, rfl⟩ := two.same
    exact ⟨_, _, _, rfl⟩
  · rcases one.watches _ _ was with due | ⟨spared, was⟩
    · exact .inl (two.due _ due)
    · exact (two.watches _ _ was).imp_right (.imp_left fun also has =>
        (covers _ has).elim spared also)

theorem spoil_spec : wp (watch.spoil list) (Spoils watch · (· = list)) := by
  wp_simp [Watch.spoil]
  refine ⟨fun _ _ => ?_, fun outside =>
    ⟨⟨_, _, _, rfl⟩, fun _ => id, fun other _ has => .inr ⟨?_, has⟩⟩⟩
  · wp_call make_due_spec with _ ⟨⟨_, _, rfl⟩, due⟩ _
    refine ⟨⟨_, _, _, rfl⟩, fun _ was => due _ (.inl was), fun other _ has => ?_⟩
    by_cases same : other = list
    · exact .inl (due _ (.inr (same ▸ has)))
    · exact .inr ⟨same, by simpa only [Watch.Watches, get_set, same, false_and, if_false] using has⟩
  · rintro rfl
    rw [Watch.Watches, get_outside outside] at has
    cases has

end Proof
