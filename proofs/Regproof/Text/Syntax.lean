import Regproof.Text.Target

/-! # Functions, as they are written, and the grammar of their lines -/

namespace Regproof.Text

inductive Policy
  | reg | stack | any
  | fixed (r : Reg)
  | subset (regs : List Reg)
  | tied (input : Nat)
  | same (input : Nat)
  | arg (offset : Nat)
  | out (offset : Nat)
  deriving DecidableEq, Inhabited

inductive Role
  | output | earlyOutput | temp | input | lateInput | snapshot | earlySnapshot | recovered
  deriving DecidableEq, Inhabited

structure Operand where
  role : Role
  /-- A temp has none, and leaves this 0. -/
  value : Value := 0
  /-- Only outputs and temps write their types. `Scope.typed` fills in the others. -/
  ty : Ty := default
  policy : Policy := .any
  place : Option Place
  deriving Inhabited

inductive Root
  | value (v : Value) (place : Option Place)
  | temp (index : Nat) (place : Option Place)

structure WrittenMove where
  src : Place
  dst : Place
  size : Option Nat

structure Group where
  line : Nat
  moves : List WrittenMove

structure Instruction where
  line : Nat
  /-- The move groups before it. -/
  groups : Array Group := #[]
  outputs : List Operand
  inputs : List Operand
  temps : List Operand
  clobbers : List Reg
  snapshot : List Operand
  safepoint : Option (List Root)
  live : Option (List Reg)
  constant : Bool
  successors : List Nat

structure Phi where
  line : Nat
  value : Value
  ty : Ty
  /-- Block numbers and values. -/
  inputs : List (Nat × Value)

structure WrittenBlock where
  line : Nat
  number : Nat
  osr : Bool
  phis : Array Phi := #[]
  insts : Array Instruction := #[]

structure Range where
  block : Nat
  start : Nat
  stop : Nat
  place : Option Place

structure Label where
  line : Nat
  value : Value
  ranges : List Range

structure WrittenFunction where
  line : Nat
  name : String
  frame : Option Nat
  labels : Array Label := #[]
  blocks : Array WrittenBlock := #[]

/-- A line of a function. -/
inductive Item
  | label (l : Label)
  | block (b : WrittenBlock)
  | phi (p : Phi)
  | group (g : Group)
  | inst (i : Instruction)

variable (t : Target)

private def offset : Parser Nat := symbol '[' *> number <* symbol ']'

private def place : Parser Place := do
  match ← get with
  | .symbol '[' :: _ => .slot .frame <$> offset
  | .symbol '#' :: rest => set rest; .constant <$> value
  | .word "arg" :: .symbol '[' :: _ => name *> .slot .arg <$> offset
  | .word "out" :: .symbol '[' :: _ => name *> .slot .out <$> offset
  | _ => .reg <$> t.reg

private def placed : Parser (Option Place) := after (.symbol '@') (place t)

private def policy : Parser Policy := do
  match ← get with
  | .word "tied" :: .word _ :: _ => name *> .tied <$> number
  | .word "same" :: .word _ :: _ => name *> .same <$> number
  | .word "arg" :: .symbol '[' :: _ => name *> .arg <$> offset
  | .word "out" :: .symbol '[' :: _ => name *> .out <$> offset
  | .quoted _ :: _ =>
    nameAs "a policy" fun name => t.regNames[name]?.map .fixed <|> t.sets[name]?.map .subset
  | _ => wordAs "a policy" fun
    | "reg" => some .reg
    | "stack" => some .stack
    | "any" => some .any
    | name => t.regNames[name]?.map .fixed <|> t.sets[name]?.map .subset

/-- Reads `(POLICY, timing)`, of which any part may be missing. -/
private def constraints (timing : String) : Parser (Policy × Bool) := do
  let items ← parenthesized do if ← eat (.word timing) then pure none else some <$> policy t
  match items with
  | [] => return (.reg, false)
  | [none] => return (.reg, true)
  | [some p] => return (p, false)
  | [some p, none] | [none, some p] => return (p, true)
  | _ => throw "an operand has only one policy"

private def output : Parser Operand := do
  let value ← value
  let ty ← symbol ':' *> t.type
  let (policy, early) ← constraints t "early"
  return { role := if early then .earlyOutput else .output, value, ty, policy, place := ← placed t }

/-- Reads an input. Literals and bare names are not values, and give none. -/
private def input : Parser (Option Operand) := do
  if ← atNumbered 'v' then
    let value ← value
    let (policy, late) ← constraints t "late"
    return some { role := if late then .lateInput else .input, value, policy, place := ← placed t }
  discard <| eat (.symbol '-') *> name
  if (← eat (.symbol '-')) || (← eat (.symbol '+')) then discard name
  return none

private def temp : Parser Operand := do
  let ty ← t.type
  let policy ← after (.symbol '(') (policy t <* symbol ')')
  return { role := .temp, ty, policy := policy.getD .reg, place := ← placed t }

private def snapshotEntry : Parser Operand := do
  let value ← value
  let timing : Parser Role := wordAs "`early` or `recovered`" fun
    | "early" => some .earlySnapshot
    | "recovered" => some .recovered
    | _ => none
  let role ← after (.symbol '(') (timing <* symbol ')')
  return { role := role.getD .snapshot, value, place := ← placed t }

private def root : Parser Root := do
  if ← eat (.word "temp") then return .temp (← number) (← placed t)
  else return .value (← value) (← placed t)

private def atInput : Parser Bool := do
  match ← get with
  | .word text :: _ =>
    return !["temps", "clobbers", "snapshot", "safepoint", "constant"].contains text
  | .symbol '-' :: _ | .quoted _ :: _ => return true
  | _ => return false

@[inline] private def clause {α : Type} (word : String) (item : Parser α) :
    Parser (Option (List α)) :=
  after (.word word) (parenthesized item)

private def phi (line : Nat) (outputs : List Operand) : Parser Phi := do
  let [{ role := .output, value := v, ty, policy := .reg, place := none }] := outputs
    | throw "a phi has one output, with no policy or location"
  let inputs ← if (← get).isEmpty then pure [] else commas do return (← blockNumber, ← value)
  return { line, value := v, ty, inputs }

/-- Reads a phi or an instruction. A bare opcode means as little as a quoted one. -/
private def instruction (line : Nat) : Parser Item := do
  let outputs ← if ← atNumbered 'v' then commas (output t) <* symbol '=' else pure []
  if ← eat (.word "phi") then return .phi (← phi line outputs)
  unless ← eat .opcode do discard <| wordAs "an opcode" some
  let inputs ← if ← atInput then List.filterMap id <$> commas (input t) else pure []
  let temps := (← clause "temps" (temp t)).getD []
  let clobbers := ((← clause "clobbers" t.regOrSet).getD []).flatten
  let snapshot := (← clause "snapshot" (snapshotEntry t)).getD []
  let safepoint ← clause "safepoint" (root t)
  let live ← if safepoint.isSome then clause "live" t.regOrSet else pure none
  let constant ← eat (.word "constant")
  let successors := (← after .arrow (commas blockNumber)).getD []
  return .inst { line, outputs, inputs, temps, clobbers, snapshot, safepoint, constant, successors,
                 live := live.map (·.flatten) }

private def move : Parser WrittenMove := do
  let src ← place t
  unless ← eat .arrow do expected "`->`"
  return { src, dst := ← place t, size := ← after (.word "size") number }

private def range : Parser Range := do
  let block ← blockNumber
  let mut text ← name
  while (← get) matches .word _ :: _ do text := text ++ (← name)
  let [some start, some stop] := (text.splitOn "..").map digits? | throw "expected `FROM..TO`"
  return { block, start, stop, place := ← placed t }

/-- Of a block's attributes, only `osr` bears on correctness. -/
private def block (line : Nat) : Parser WrittenBlock := do
  let number ← blockNumber <* symbol ':'
  let attributes ← modifyGet (·, [])
  return { line, number, osr := attributes.contains (.word "osr") }

def item (line : Nat) : Parser Item := do
  if ← atNumbered 'b' then return .block (← block line)
  if ← eat (.word "move") then return .group { line, moves := ← commas (move t) }
  if ← eat (.word "label") then
    let value ← name *> symbol '=' *> value
    return .label { line, value, ranges := (← after (.word "at") (commas (range t))).getD [] }
  instruction t line

end Regproof.Text
