/-!
# What Rust's operations mean

The Lean that `translate/` makes of the checker's kernel is written in these terms, so the theorem
trusts them. An unsigned integer is a `Nat`, and each operation that needs its width is given `bits`.
A panic and an `Err` are both `none`.

Where Rust may panic and these do not, they only let more be accepted, so the theorem covers more:
plain `+`, `-`, `*` and shifts wrap as in a release build, and an array may have any size.
-/

namespace Rust

/-- `a.strict_add(b)` -/
def add (bits a b : Nat) : Option Nat := if a + b < 2 ^ bits then some (a + b) else none

/-- `a.strict_sub(b)` -/
def sub (a b : Nat) : Option Nat := if b ≤ a then some (a - b) else none

/-- `a.strict_mul(b)` -/
def mul (bits a b : Nat) : Option Nat := if a * b < 2 ^ bits then some (a * b) else none

/-- `a / b` -/
def div (a b : Nat) : Option Nat := if 0 < b then some (a / b) else none

/-- `a % b` -/
def rem (a b : Nat) : Option Nat := if 0 < b then some (a % b) else none

/-- `a + b` -/
def wrappingAdd (bits a b : Nat) : Nat := (a + b) % 2 ^ bits

/-- `a - b` -/
def wrappingSub (bits a b : Nat) : Nat := (a + 2 ^ bits - b) % 2 ^ bits

/-- `a * b` -/
def wrappingMul (bits a b : Nat) : Nat := a * b % 2 ^ bits

/-- `a << amount` -/
def shl (bits a amount : Nat) : Nat := a <<< (amount % bits) % 2 ^ bits

/-- `a >> amount` -/
def shr (bits a amount : Nat) : Nat := a >>> (amount % bits)

/-- `!a` -/
def not (bits a : Nat) : Nat := 2 ^ bits - (a + 1)

/-- `a.is_power_of_two()` -/
def isPowerOfTwo (a : Nat) : Bool := a == 2 ^ a.log2

/-- `a.trailing_zeros()` -/
def trailingZeros : (bits a : Nat) → Nat
  | 0, _ => 0
  | bits + 1, a => if a % 2 = 1 then 0 else trailingZeros bits (a / 2) + 1

variable {α σ : Type}

/-- `array[position]`, which a write to that item evaluates too. -/
def index (array : Array α) (position : Nat) : Option α := array[position]?

/-- `array.truncate(len)` -/
def truncate (array : Array α) (len : Nat) : Array α := array.extract 0 len

/-- Marks an `if` or `match` statement that others follow. It is where a proof may join its cases. -/
def join (statement : Option σ) : Option σ := statement

/-- Runs `body` on `count` numbers from `first` on. -/
def repeatFrom (body : Nat → σ → Option σ) (first : Nat) : (count : Nat) → σ → Option σ
  | 0, state => some state
  | count + 1, state => (body first state).bind (repeatFrom body (first + 1) count)

/-- `for index in start..stop { body }`, where `state` has the variables that `body` assigns. -/
def forRange (start stop : Nat) (body : Nat → σ → Option σ) (state : σ) : Option σ :=
  repeatFrom body start (stop - start) state

/-- `for (position, item) in array.each(start, stop) { body }` -/
def forEach (array : Array α) (start stop : Nat) (body : Nat → α → σ → Option σ) (state : σ) :
    Option σ :=
  if start ≤ stop ∧ stop ≤ array.size then
    forRange start stop (fun position state => array[position]?.bind (body position · state)) state
  else none

/-- `while test { body }`. One that never ends is `none`. -/
def whileLoop (test : σ → Option Bool) (body : σ → Option σ) (state : σ) : Option σ := do
  if ← test state then whileLoop test body (← body state) else some state
partial_fixpoint

end Rust
