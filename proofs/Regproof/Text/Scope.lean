import Regproof.Text.Syntax

/-! # What a function's names mean, and the rules that make it well formed -/

namespace Regproof.Text

/-- Why a function is refused. -/
structure Problem where
  /-- Whether the function itself is at fault, and not its allocation. -/
  malformed : Bool
  line : Nat
  rule : String
  message : String

abbrev Judged := Except Problem

def malformed {α : Type} (line : Nat) (rule message : String) : Judged α :=
  throw { malformed := true, line, rule, message }

@[macro_inline] def wellFormed (holds : Bool) (line : Nat) (rule message : String) : Judged Unit :=
  if holds then pure () else malformed line rule message

structure Definition where
  ty : Ty
  /-- The line of the latest definition. -/
  line : Nat
  once : Bool := true
  constant : Bool := false
  copies : Option Value := none
  deriving Inhabited

structure Scope where
  target : Target
  machine : Machine
  values : Std.HashMap Value Definition
  /-- The source of each copy. -/
  sources : Std.HashMap Value Value
  /-- The index of each block number. -/
  blocks : Std.HashMap Nat Nat
  frame : Nat
  argBytes : Nat := 0
  outBytes : Nat := 0

def Instruction.input? (i : Instruction) : Policy → Option Operand
  | .tied k | .same k => i.inputs[k]?
  | _ => none

def Instruction.writes (i : Instruction) : List Operand := i.outputs ++ i.temps

def Instruction.operands (i : Instruction) : List Operand := i.writes ++ i.inputs ++ i.snapshot

/-- The inputs of a value to which an output is tied. -/
def Instruction.tiedInputs (i : Instruction) (v : Value) : List Operand :=
  i.outputs.filterMap fun o =>
    if o.policy matches .tied _ then (i.input? o.policy).filter (·.value = v) else none

private def define (values : Std.HashMap Value Definition) (v : Value) (new : Definition) :
    Judged (Std.HashMap Value Definition) := do
  let some old := values[v]? | return values.insert v new
  wellFormed (old.line ≠ new.line) new.line "defined_once_here" s!"v{v} is defined twice here"
  wellFormed (old.ty.id = new.ty.id) new.line "usable_type" s!"v{v} has two types"
  wellFormed (!old.constant && !new.constant) new.line "constant_shape"
    s!"the constant v{v} has another definition"
  return values.insert v { new with once := false }

private def definitions (f : WrittenFunction) : Judged (Std.HashMap Value Definition) := do
  let mut values := {}
  for b in f.blocks do
    for phi in b.phis do
      values ← define values phi.value { ty := phi.ty, line := b.line }
    for i in b.insts do
      for o in i.outputs do
        let copies := if o.policy matches .same _ then (i.input? o.policy).map (·.value) else none
        values ← define values o.value
          { ty := o.ty, line := i.line, constant := i.constant, copies }
  return values

/-- Finds each copy's source. A value that is assigned more than once is its own. -/
private def copy_chain (values : Std.HashMap Value Definition) :
    Judged (Std.HashMap Value Value) := do
  let mut sources : Std.HashMap Value Value := {}
  for (start, definition) in values do
    let mut chain := #[]
    let mut v := start
    while v ∉ sources do
      let some { once := true, copies := some next, .. } := values[v]? | break
      wellFormed (chain.size < values.size) definition.line "copy_chain"
        s!"the chain of copies from v{start} does not end"
      chain := chain.push v
      v := next
    let source := sources.getD v v
    sources := chain.foldl (·.insert · source) sources
  return sources

private def block_layout (f : WrittenFunction) : Judged (Std.HashMap Nat Nat) := do
  wellFormed (!f.blocks.isEmpty) f.line "block_layout" "the function has no block"
  f.blocks.foldlM (init := {}) fun blocks b => do
    wellFormed (b.number ∉ blocks) b.line "block_layout" s!"b{b.number} is defined twice"
    wellFormed (!b.insts.isEmpty) b.line "block_layout" s!"b{b.number} has no terminator"
    wellFormed (b.insts.pop.all (·.successors.isEmpty)) b.line "block_layout"
      s!"b{b.number} goes on after its terminator"
    return blocks.insert b.number blocks.size

namespace Scope

variable (s : Scope)

def type (line : Nat) (v : Value) : Judged Ty :=
  match s.values[v]? with
  | some definition => pure definition.ty
  | none => malformed line "usable_type" s!"v{v} is never defined"

def block (line number : Nat) : Judged Nat :=
  match s.blocks[number]? with
  | some index => pure index
  | none => malformed line "edge_target" s!"b{number} is never defined"

def source (v : Value) : Value := s.sources.getD v v

/-- What a label on `v` reads. A source that is assigned again does not stand for its copies. -/
def labelled (v : Value) : Value :=
  if s.values[s.source v]?.all (·.once) then s.source v else v

def kind (v : Value) : Kind :=
  match s.values[v]? with
  | some { constant := true, .. } => .constant
  | some { ty := { pointer := some p, .. }, .. } => .traced p
  | _ => .plain

/-- Gives inputs and snapshot entries their types. -/
def typed (i : Instruction) : Judged Instruction := do
  let fill (o : Operand) : Judged Operand := return { o with ty := ← s.type i.line o.value }
  return { i with inputs := ← i.inputs.mapM fill, snapshot := ← i.snapshot.mapM fill }

/-- Makes the argument areas end with the last slot that a policy names. -/
private def cover (o : Operand) : Scope :=
  match o.policy with
  | .arg offset => { s with argBytes := max s.argBytes (offset + s.target.moveSize o.ty) }
  | .out offset => { s with outBytes := max s.outBytes (offset + s.target.moveSize o.ty) }
  | _ => s

/-- Finds what the names mean, and fills in the operands' types. -/
def resolve (target : Target) (machine : Machine) (f : WrittenFunction) :
    Judged (Scope × WrittenFunction) := do
  let some frame := f.frame | malformed f.line "allocated" "the function has no `frame`"
  let values ← definitions f
  let s : Scope :=
    { target, machine, values, frame, sources := ← copy_chain values, blocks := ← block_layout f }
  let blocks ← f.blocks.mapM fun b => return { b with insts := ← b.insts.mapM s.typed }
  let s := blocks.foldl (init := s) fun s b =>
    b.insts.foldl (fun s i => (i.outputs ++ i.inputs).foldl cover s) s
  return (s, { f with blocks })

def usable_type (line : Nat) (ty : Ty) : Judged Unit :=
  let cls := s.target.classes[ty.cls]!
  wellFormed (cls.size > 0 && cls.hasAllocatable) line "usable_type"
    "a class that is used has a size and an allocatable register"

def policy_shape (i : Instruction) (startsEntry : Bool) (o : Operand) : Judged Unit :=
  let aligned offset := offset % s.target.slotAlign (s.target.moveSize o.ty) == 0
  let suits := match o.policy with
    | .reg | .stack | .any | .subset _ => true
    | .fixed r => s.target.allocatable r o.ty.cls
    | .tied _ => (o.role matches .output | .earlyOutput | .temp)
    | .same _ => o.role == .output
    | .arg offset => o.role == .output && startsEntry && aligned offset
    | .out offset => o.role == .input && aligned offset
  wellFormed suits i.line "policy_shape" "a policy does not suit its operand"

def tie_shape (i : Instruction) (o : Operand) : Judged Unit := do
  let .tied k := o.policy | return
  let suits (x : Operand) :=
    x.role == .input && x.ty.cls == o.ty.cls && !(x.policy matches .stack | .out _)
  wellFormed (i.inputs[k]?.any suits) i.line "tie_shape" s!"nothing can be tied to input {k}"

def copy_shape (i : Instruction) (o : Operand) : Judged Unit := do
  let .same k := o.policy | return
  wellFormed (i.inputs[k]?.any (·.ty.id = o.ty.id)) i.line "copy_shape"
    s!"v{o.value} needs an input {k} of its own type"

def recovered_shape (i : Instruction) (o : Operand) : Judged Unit :=
  wellFormed (o.role != .recovered || !(i.tiedInputs o.value).isEmpty) i.line "recovered_shape"
    s!"no output is tied to v{o.value}"

def safepoint_shape (i : Instruction) (o : Operand) : Judged Unit :=
  let unseen := (o.role matches .earlyOutput | .recovered)
  wellFormed (i.safepoint.isNone || o.ty.pointer.isNone || !unseen)
    i.line "safepoint_shape" s!"the traced v{o.value} is `early` or `recovered` at a safepoint"

/-- A safepoint cannot list an argument that its own instruction names. -/
def arguments_at_safepoint (i : Instruction) (o : Operand) : Judged Unit :=
  let needsListing := match o.policy with
    | .arg _ => o.ty.pointer.isSome
    | .fixed r => !Inst.clobbered { clobbers := i.clobbers } s.machine (.reg r) &&
      (o.ty.pointer.isSome || i.live.isSome)
    | _ => false
  wellFormed (i.safepoint.isNone || o.role != .output || !needsListing) i.line "safepoint_shape"
    s!"the argument v{o.value} is in place before the safepoint, which cannot list it"

def constant_shape (i : Instruction) (isTerminator : Bool) : Judged Unit :=
  wellFormed (!i.constant || !isTerminator && i.clobbers.isEmpty && i.safepoint.isNone &&
      i.operands matches [{ role := .output, policy := .reg, ty := { pointer := none, .. }, .. }])
    i.line "constant_shape" "a constant has one untraced `reg` output and nothing else"

def instruction_shape (i : Instruction) (startsEntry isTerminator : Bool) : Judged Unit := do
  constant_shape i isTerminator
  for o in i.operands do
    s.usable_type i.line o.ty
    s.policy_shape i startsEntry o
    tie_shape i o
    copy_shape i o
    recovered_shape i o
    safepoint_shape i o
    if startsEntry then s.arguments_at_safepoint i o

end Scope

end Regproof.Text
