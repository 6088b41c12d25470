import Regproof.Program

/-!
# The two semantics

`Ssa.run` runs a function over values, and `Allocated.run` over registers and slots. Each records
what it reads and where it goes in a trace. All that the format leaves open comes from a `World`,
and the theorem holds for every world.
-/

namespace Regproof

/-- When, in an instruction, something is read or written. -/
inductive Moment | start | early | inputs | clobber | collect | outputs | late
  deriving DecidableEq

inductive Event (Bits : Type)
  | entered (block : Nat)
  | saw (line : Nat) (moment : Moment) (values : List Bits)
  deriving DecidableEq

/-- The latest event comes first. -/
abbrev Trace (Bits : Type) := List (Event Bits)

/-- The meaning of the opcodes and the collector. It may depend on all that has happened, so it
covers memory, calls and the outside world. -/
structure World (Bits : Type) where
  /-- What the instruction that has just started gives to one of its outputs. -/
  result : Trace Bits → Value → Bits
  constant : Value → Bits
  /-- Which edge the terminator takes. If there is no such edge, the function has ended. -/
  branch : Trace Bits → Nat
  /-- Where this collection moves a pointer. -/
  relocate : Trace Bits → Pointer → Bits → Bits
  /-- What a destroyed location holds, at each step of the run. -/
  junk : Nat → Moment → Loc → Bits

variable {Bits Data : Type}

def World.output (w : World Bits) (i : Inst) (trace : Trace Bits) (v : Value) : Bits :=
  if i.constant then w.constant v else w.result trace v

/-! ## Control flow, which is the same for both -/

structure State (Bits Data : Type) where
  block : Nat
  /-- What is left of the block. -/
  lines : List Line
  data : Data
  trace : Trace Bits

def State.enter (f : Function) (b : Nat) (data : Data) (trace : Trace Bits) : State Bits Data :=
  ⟨b, (f.block b).lines, data, .entered b :: trace⟩

/-- Runs one line, or else takes an edge. -/
def State.step (f : Function) (w : World Bits) (phis : List Copy → Data → Data)
    (exec : Line → Data → Trace Bits → Data × Trace Bits) (s : State Bits Data) : State Bits Data :=
  match s.lines with
  | line :: lines =>
    let (data, trace) := exec line s.data s.trace
    { s with lines, data, trace }
  | [] =>
    match (f.block s.block).edges[w.branch s.trace]? with
    | some edge => .enter f edge.target (phis edge.phis s.data) s.trace
    | none => s

/-! ## The SSA function -/

abbrev Env (Bits : Type) := Value → Bits

namespace Ssa

def see (env : Env Bits) (reads : List Held) : List Bits := reads.map (env ·.value)

/-- All copies happen at once. -/
def copy (copies : List Copy) (env : Env Bits) : Env Bits := fun v =>
  match copies.find? (·.dst = v) with
  | some c => env c.src
  | none => env v

/-- A collection relocates every traced value. -/
def collect (f : Function) (relocate : Pointer → Bits → Bits) (i : Inst) (env : Env Bits) :
    Env Bits := fun v =>
  match i.safepoint, f.kind v with
  | some _, .traced p => relocate p (env v)
  | _, _ => env v

def define (i : Inst) (output : Value → Bits) (env : Env Bits) : Env Bits := fun v =>
  if (i.early ++ i.outputs).any (·.value = v) then output v else env v

def exec (f : Function) (w : World Bits) : Line → Env Bits → Trace Bits → Env Bits × Trace Bits
  | .moves _ _, env, trace => (env, trace)
  | .inst n i, env, trace =>
    let trace := .saw n .start (see env i.reads) :: trace
    let output := w.output i trace
    let trace := .saw n .inputs (see env i.inputs) :: trace
    let trace := .saw n .collect (see env i.roots) :: trace
    let env := collect f (w.relocate trace) i env
    let trace := .saw n .late (see env (i.late ++ i.roots)) :: trace
    (define i output (copy i.copies env), trace)

/-- Constants have their bits from the start. Other values are arbitrary until they are defined. -/
def initial (f : Function) (w : World Bits) (env : Env Bits) : Env Bits := fun v =>
  if f.kind v = .constant then w.constant v else env v

/-- The state after some steps from `entry`. -/
def run (f : Function) (w : World Bits) (entry : Nat) (env : Env Bits) :
    Nat → State Bits (Env Bits)
  | 0 => .enter f entry (initial f w env) []
  | n + 1 => (run f w entry env n).step f w copy (exec f w)

end Ssa

/-! ## The allocated function -/

/-- What each location reads as. A write makes the other locations that it overlaps arbitrary, so
any machine that keeps bytes behaves as some world does. -/
abbrev Store (Bits : Type) := Loc → Bits

namespace Allocated

def see (store : Store Bits) (reads : List Held) : List Bits := reads.map (store ·.loc)

def destroy (junk : Store Bits) (lost : Loc → Bool) (store : Store Bits) : Store Bits := fun l =>
  if lost l then junk l else store l

/-- Writes outputs at once. A location gets a value if one write, and no other, touches it. -/
def write (m : Machine) (junk : Store Bits) (output : Value → Bits) (writes : List Held)
    (store : Store Bits) : Store Bits := fun l =>
  match writes.filter (m.overlap ·.loc l) with
  | [] => store l
  | [h] => if h.loc = l then output h.value else junk l
  | _ => junk l

/-- Moves at once. A move carries what starts at its source and is no larger than the move. -/
def move (m : Machine) (junk : Store Bits) (group : List Move) (store : Store Bits) :
    Store Bits := fun l =>
  match group.filter (m.overlap ·.dst l) with
  | [] => store l
  | [x] => if x.dst.place = l.place ∧ l.size ≤ x.dst.size then store ⟨x.src, l.size⟩ else junk l
  | _ => junk l

/-- A collection rewrites only the listed locations, once each, as the entry's kind of pointer. -/
def collect (m : Machine) (f : Function) (junk : Store Bits) (relocate : Pointer → Bits → Bits)
    (i : Inst) (store : Store Bits) : Store Bits := fun l =>
  match i.roots.filter (m.overlap ·.loc l) with
  | [] => store l
  | root :: others =>
    match f.kind root.value with
    | .traced p =>
      if (root :: others).all fun r => r.loc = l ∧ f.kind r.value = .traced p
      then relocate p (store l) else junk l
    | _ => junk l

def exec (m : Machine) (f : Function) (w : World Bits) (junk : Moment → Store Bits) :
    Line → Store Bits → Trace Bits → Store Bits × Trace Bits
  | .moves _ group, store, trace => (move m (junk .outputs) group store, trace)
  | .inst n i, store, trace =>
    let inTemp l := i.temps.any (m.overlap · l)
    let trace := .saw n .start (see store i.reads) :: trace
    let output := w.output i trace
    -- Step 1
    let store := write m (junk .early) output i.early store
    let store := destroy (junk .early) inTemp store
    -- Step 2
    let trace := .saw n .inputs (see store i.inputs) :: trace
    -- Step 3
    let store := destroy (junk .clobber) inTemp store
    let store := destroy (junk .clobber) (m.expires ·.place) store
    let store := destroy (junk .clobber) (i.clobbered m ·.place) store
    let store := destroy (junk .clobber) (i.unlisted ·.place) store
    let trace := .saw n .collect (see store i.roots) :: trace
    let store := collect m f (junk .collect) (w.relocate trace) i store
    let store := write m (junk .outputs) output i.outputs store
    -- Step 4
    (store, .saw n .late (see store (i.late ++ i.roots)) :: trace)

/-- `#c` reads as the constant. Registers and slots start with anything. -/
def initial (w : World Bits) (store : Store Bits) : Store Bits
  | ⟨.constant c, _⟩ => w.constant c
  | l => store l

/-- The state after some steps from `entry`. Phis and copies do nothing. -/
def run (m : Machine) (f : Function) (w : World Bits) (entry : Nat) (store : Store Bits) :
    Nat → State Bits (Store Bits)
  | 0 => .enter f entry (initial w store) []
  | n + 1 => (run m f w entry store n).step f w (fun _ store => store) (exec m f w (w.junk n))

end Allocated

end Regproof
