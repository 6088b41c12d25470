import Proof.Attribute
import Kernel.Fault
/-! Weakest preconditions, for the partial correctness of the generated code.

To prove `wp (f x) Q`, say `wp_steps [f]`. That leaves `Q` of each result, with all that was checked
on the way as hypotheses. It stops early at three things:

* A call: go on with `wp_call spec with pattern hypothesis`, or unfold it by naming it too.
* A loop: `wp_forRange`, `wp_forEach` and `wp_while` take its invariant.
* An `if` or `match` statement that others follow: `wp_join` takes what holds after it. Or name
  `Rust.join` too, and prove what follows once for each branch.
-/
namespace Proof
open Kernel

variable {α β σ : Type}

/-- If `program` neither panics nor refuses, `post` holds of its result. -/
def wp (program : Option α) (post : α → Prop) : Prop := ∀ result, program = some result → post result

section
variable {program : Option α} {post weaker : α → Prop}

theorem wp.elim (spec : wp program post) {result} (ran : program = some result) : post result :=
  spec result ran

theorem wp.mono (spec : wp program post) (weaken : ∀ result, post result → weaker result) :
    wp program weaker :=
  fun result ran => weaken result (spec result ran)

theorem wp.and (one : wp program post) (other : wp program weaker) :
    wp program fun result => post result ∧ weaker result :=
  fun result ran => ⟨one result ran, other result ran⟩

/-- The spec of any call, for one whose result does not matter or is to be kept as an equation. -/
theorem wp_self (program : Option α) : wp program (program = some ·) := fun _ ran => ran

/-- Proves an `if` or `match` statement up to `middle`, and then what follows just once. -/
theorem wp_join (middle : α → Prop) (branches : wp program middle)
    (after : ∀ result, middle result → post result) : wp (Rust.join program) post :=
  branches.mono after

@[wp_rule ↓] theorem wp_some {result : α} : wp (some result) post ↔ post result := by simp [wp]

@[wp_rule ↓] theorem wp_none : wp none post ↔ True := by simp [wp]

@[wp_rule ↓] theorem wp_bind {first : Option β} {next : β → Option α} :
    wp (first.bind next) post ↔ wp first fun result => wp (next result) post := by
  cases first <;> simp [wp]

@[wp_rule ↓] theorem wp_ite {test : Prop} [Decidable test] {other : Option α} :
    wp (if test then program else other) post ↔
      (test → wp program post) ∧ (¬test → wp other post) := by
  split <;> simp [*]

@[wp_rule ↓] theorem wp_index [Inhabited α] {array : Array α} {position : Nat} :
    wp (Rust.index array position) post ↔ (position < array.size → post array[position]!) := by
  by_cases position < array.size <;> simp [wp, Rust.index, *]

end

section
variable {bits a b : Nat} {post : Nat → Prop}

@[wp_rule ↓] theorem wp_add : wp (Rust.add bits a b) post ↔ (a + b < 2 ^ bits → post (a + b)) := by
  simp [Rust.add, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_sub : wp (Rust.sub a b) post ↔ (b ≤ a → post (a - b)) := by
  simp [Rust.sub, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_mul : wp (Rust.mul bits a b) post ↔ (a * b < 2 ^ bits → post (a * b)) := by
  simp [Rust.mul, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_div : wp (Rust.div a b) post ↔ (0 < b → post (a / b)) := by
  simp [Rust.div, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_rem : wp (Rust.rem a b) post ↔ (0 < b → post (a % b)) := by
  simp [Rust.rem, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_span_len {span : Span} :
    wp span.len post ↔ (span.start ≤ span.end → post (span.end - span.start)) := wp_sub

@[wp_rule ↓] theorem wp_span_at {span : Span} :
    wp (span.at a) post ↔ (span.start + a < 2 ^ 32 → post (span.start + a)) := wp_add

end

section
variable {holds : Bool} {kind : Unit} {site other : Item} {place : Place} {post : Unit → Prop}

@[wp_rule ↓] theorem wp_require_at :
    wp (require_at holds kind site place) post ↔ (holds → post ()) := by
  simp [require_at, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_require_against :
    wp (require_against holds kind site other) post ↔ (holds → post ()) := by
  simp [require_against, wp_ite, wp_some, wp_none]

@[wp_rule ↓] theorem wp_require : wp (require holds kind site) post ↔ (holds → post ()) :=
  wp_require_at

@[wp_rule ↓] theorem wp_certified : wp (certified holds) post ↔ (holds → post ()) := wp_require

end

/-! ## Arrays -/

@[wp_rule] theorem truncate_zero (array : Array α) : Rust.truncate array 0 = #[] := by
  simp [Rust.truncate]

theorem size_truncate (array : Array α) (len : Nat) :
    (Rust.truncate array len).size = min len array.size := by
  simp [Rust.truncate]

@[wp_rule] theorem size_set (array : Array α) (position : Nat) (item : α) :
    (array.set! position item).size = array.size := by
  simp

section
variable [Inhabited α] {array : Array α} {item : α} {position other len : Nat}

theorem get_set :
    (array.set! position item)[other]! =
      if other = position ∧ position < array.size then item else array[other]! := by
  grind

theorem get_push :
    (array.push item)[other]! = if other = array.size then item else array[other]! := by
  grind

theorem get_replicate (inside : other < len) : (Array.replicate len item)[other]! = item := by
  simp [inside]

theorem get_truncate (inside : other < len) : (Rust.truncate array len)[other]! = array[other]! := by
  unfold Rust.truncate
  grind

theorem get_outside (outside : array.size ≤ other) : array[other]! = default := by
  simp [outside]

end

/-! ## Loops -/

section
variable {start stop : Nat} {state : σ} {post : σ → Prop}

private theorem wp_repeatFrom {body : Nat → σ → Option σ} (invariant : Nat → σ → Prop) (count : Nat)
    (step : ∀ index state, start ≤ index → index < start + count → invariant index state →
      wp (body index state) (invariant (index + 1)))
    (first : invariant start state) :
    wp (Rust.repeatFrom body start count state) (invariant (start + count)) := by
  induction count generalizing start state with
  | zero => exact wp_some.2 first
  | succ count rest =>
    refine wp_bind.2 ((step _ _ (by omega) (by omega) first).mono fun _ holds => ?_)
    rw [show start + (count + 1) = start + 1 + count by omega]
    exact rest (fun _ _ _ _ => step _ _ (by omega) (by omega)) holds

/-- `invariant index` holds before the round `index`. The range may be reversed, hence the `max`. -/
theorem wp_forRange {body : Nat → σ → Option σ} (invariant : Nat → σ → Prop)
    (first : invariant start state)
    (step : ∀ index state, start ≤ index → index < stop → invariant index state →
      wp (body index state) (invariant (index + 1)))
    (after : ∀ state, invariant (max start stop) state → post state) :
    wp (Rust.forRange start stop body state) post := by
  rw [show max start stop = start + (stop - start) by omega] at after
  exact (wp_repeatFrom invariant _ (fun _ _ low _ => step _ _ low (by omega)) first).mono after

/-- The same for a range from 0. -/
theorem wp_forBelow {body : Nat → σ → Option σ} (invariant : Nat → σ → Prop)
    (first : invariant 0 state)
    (step : ∀ index state, index < stop → invariant index state →
      wp (body index state) (invariant (index + 1)))
    (after : ∀ state, invariant stop state → post state) :
    wp (Rust.forRange 0 stop body state) post :=
  wp_forRange invariant first (fun _ _ _ => step _ _) (by simpa using after)

/-- A loop each of whose rounds keeps `invariant` and shows something of its own index. -/
theorem wp_forAll {body : Nat → σ → Option σ} (invariant : σ → Prop) (shown : Nat → Prop)
    (first : invariant state)
    (step : ∀ index state, start ≤ index → index < stop → invariant state →
      wp (body index state) fun state => invariant state ∧ shown index)
    (after : ∀ state, invariant state → (∀ index, start ≤ index → index < stop → shown index) →
      post state) :
    wp (Rust.forRange start stop body state) post := by
  refine wp_forRange (fun next state => invariant state ∧ ∀ i, start ≤ i → i < next → shown i)
    ⟨first, by omega⟩ ?_ fun _ holds => after _ holds.1 fun _ low _ => holds.2 _ low (by omega)
  refine fun index _ low high holds => (step _ _ low high holds.1).mono fun _ new => ⟨new.1, ?_⟩
  intro i low _
  exact if same : i = index then same ▸ new.2 else holds.2 i low (by omega)

/-- A loop that assigns nothing. -/
theorem wp_forChecks {body : Nat → Unit → Option Unit} {post : Unit → Prop} (shown : Nat → Prop)
    (step : ∀ index, start ≤ index → index < stop → wp (body index ()) fun _ => shown index)
    (after : (∀ index, start ≤ index → index < stop → shown index) → post ()) :
    wp (Rust.forRange start stop body ()) post :=
  wp_forAll (fun _ => True) shown trivial
    (fun _ _ low high _ => (step _ low high).mono fun _ holds => ⟨trivial, holds⟩) fun _ _ => after

variable [Inhabited α] {array : Array α} {body : Nat → α → σ → Option σ}

/-- Turns a loop over `each` into one over a range. -/
theorem wp_eachAsRange
    (range : start ≤ stop → stop ≤ array.size →
      wp (Rust.forRange start stop (fun index => body index array[index]!) state) post) :
    wp (Rust.forEach array start stop body state) post := by
  refine wp_ite.2 ⟨fun ⟨low, high⟩ => ?_, fun _ => wp_none.2 trivial⟩
  suffices ∀ count first, first + count ≤ array.size →
      Rust.repeatFrom (fun index state => array[index]?.bind (body index · state)) first count =
        Rust.repeatFrom (fun index => body index array[index]!) first count by
    rw [Rust.forRange, this _ _ (by omega)]
    exact range low high
  intro count
  induction count with
  | zero => exact fun _ _ => rfl
  | succ count rest =>
    intro first inside
    funext state
    simp [Rust.repeatFrom, rest (first + 1) (by omega), show first < array.size by omega]

theorem wp_forEach (invariant : Nat → σ → Prop) (first : invariant start state)
    (step : ∀ index state, start ≤ index → index < stop → stop ≤ array.size →
      invariant index state → wp (body index array[index]! state) (invariant (index + 1)))
    (after : ∀ state, start ≤ stop → stop ≤ array.size → invariant stop state → post state) :
    wp (Rust.forEach array start stop body state) post :=
  wp_eachAsRange fun low high => wp_forRange invariant first (fun _ _ a b => step _ _ a b high)
    fun _ holds => after _ low high (Nat.max_eq_right low ▸ holds)

end

/-- After the test, either the body restores `invariant` or the loop is over. -/
theorem wp_while {test : σ → Option Bool} {body : σ → Option σ} {state : σ} {post : σ → Prop}
    (invariant : σ → Prop) (first : invariant state)
    (step : ∀ state, invariant state → wp (test state) fun goesOn =>
      (goesOn = true → wp (body state) invariant) ∧ (goesOn = false → post state)) :
    wp (Rust.whileLoop test body state) post := by
  intro result ran
  refine Rust.whileLoop.partial_correctness test body
    (fun state result => invariant state → post result) ?_ state result ran first
  intro loop rest state result ran holds
  obtain ⟨goesOn, tested, ran⟩ := Option.bind_eq_some_iff.1 ran
  have ⟨again, over⟩ := step state holds goesOn tested
  cases goesOn with
  | false => exact Option.some.inj ran ▸ over rfl
  | true =>
    obtain ⟨next, stepped, ran⟩ := Option.bind_eq_some_iff.1 ran
    exact rest next result ran (again rfl next stepped)

/-! ## Tactics -/

attribute [wp_rule] Bool.and_eq_true Bool.or_eq_true Bool.not_eq_true' Bool.not_eq_false'
  Bool.not_eq_true Bool.not_eq_false Bool.and_eq_false_imp Bool.or_eq_false_iff Bool.false_eq_true
  Bool.true_eq_false Bool.and_true Bool.and_false Bool.true_and Bool.false_and Bool.not_true
  Bool.not_false decide_eq_true_eq decide_eq_false_iff_not beq_iff_eq bne_iff_ne
  beq_eq_false_iff_ne bne_eq_false_iff_eq ne_eq Decidable.not_not ge_iff_le gt_iff_lt Nat.not_lt
  Nat.not_le and_imp implies_true true_implies false_implies and_true true_and and_false false_and
  not_true_eq_false not_false_eq_true Array.size_push Array.size_replicate

open Lean.Parser.Tactic in
/-- Turns `wp` of straight-line code and branches into implications. It also unfolds, or rewrites
with, whatever is listed. -/
syntax "wp_simp" (" [" simpLemma,* "]")? (location)? : tactic

macro_rules
  | `(tactic| wp_simp $[$at?]?) => `(tactic| simp only [wp_rule] $[$at?]?)
  | `(tactic| wp_simp [$rules,*] $[$at?]?) => `(tactic| simp only [wp_rule, $rules,*] $[$at?]?)

/-- Introduces every hypothesis, without a name, and splits every conjunction. -/
macro "wp_intros" : tactic =>
  `(tactic| repeat' with_reducible first | intro _ | apply And.intro)

open Lean.Parser.Tactic in
/-- `wp_simp`, and then `wp_intros`. -/
syntax "wp_steps" (" [" simpLemma,* "]")? : tactic

macro_rules
  | `(tactic| wp_steps) => `(tactic| (try wp_simp) <;> wp_intros)
  | `(tactic| wp_steps [$rules,*]) => `(tactic| wp_simp [$rules,*] <;> wp_intros)

/-- Steps over a call by its spec, and names the result and what the spec says of it. -/
macro "wp_call " spec:term " with" patterns:(ppSpace colGt rintroPat)+ : tactic =>
  `(tactic| (refine wp.mono $spec ?_; rintro $patterns*))

end Proof
