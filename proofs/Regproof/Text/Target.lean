import Std.Data.HashMap.Basic
import Regproof.Program
import Regproof.Text.Tokens

/-! # Machines, as the text describes them -/

namespace Regproof.Text

inductive RegKind | allocatable | scratch | reserved
  deriving DecidableEq, Inhabited

structure Register where
  name : String
  cls : Nat
  kind : RegKind
  /-- The register itself and all that it contains, directly or not. -/
  contents : List Reg
  deriving Inhabited

structure Class where
  size : Nat
  widths : List Nat := []
  hasAllocatable : Bool := false
  deriving Inhabited

structure Ty where
  id : Nat
  cls : Nat
  size : Nat
  pointer : Option Pointer := none
  deriving Inhabited

structure Target where
  classes : Array Class := #[]
  regs : Array Register := #[]
  classNames : Std.HashMap String Nat := {}
  regNames : Std.HashMap String Reg := {}
  sets : Std.HashMap String (List Reg) := {}
  types : Std.HashMap String Ty := {}
  stackMoves : List Nat := []
  littleEndian : Bool := false
  ignoresUpperBits : Bool := false
  argumentAlign : Option Nat := none

namespace Target

variable (t : Target)

def allocatable (r : Reg) (cls : Nat) : Bool :=
  t.regs[r]!.kind = .allocatable ∧ t.regs[r]!.cls = cls

/-- The narrowest move that carries a value of the type. -/
def moveSize (ty : Ty) : Nat :=
  (t.classes[ty.cls]!.widths.filter (ty.size ≤ ·)).foldl min t.classes[ty.cls]!.size

/-- Every value fills its register and every move is of a whole one, so bytes keep their places. -/
def hasOnlyWholeRegisters : Bool :=
  t.classes.all (·.widths.isEmpty) && t.types.values.all fun ty => ty.size == t.classes[ty.cls]!.size

/-- The alignment of an argument slot of `size` bytes. -/
def slotAlign (size : Nat) : Nat := t.argumentAlign.elim size (min size)

def machine : Machine :=
  let aliases := t.regs.mapIdx fun r reg => (List.range t.regs.size).filter fun s =>
    s != r && t.regs[s]!.contents.any reg.contents.contains
  { aliases := fun r s => aliases[r]!.contains s, scratch := (t.regs[·]!.kind = .scratch) }

def reg : Parser Reg := nameAs "a register" (t.regNames[·]?)

def regOrSet : Parser (List Reg) :=
  nameAs "a register or a set" fun name => t.regNames[name]?.map ([·]) <|> t.sets[name]?

def type : Parser Ty := nameAs "a type" (t.types[·]?)

private def size (zeroAllowed := false) : Parser Nat :=
  wordAs "a power of two" fun text =>
    (digits? text).filter fun n => if n = 0 then zeroAllowed else 2 ^ n.log2 = n

private def freshName : Parser String :=
  nameAs "a new name" (Option.guard fun name => name ∉ t.regNames ∧ name ∉ t.sets)

private def lastClass : Parser Nat :=
  if t.classes.isEmpty then throw "this line needs a `class` above it"
  else return t.classes.size - 1

private def addType (name : String) (cls size : Nat) (pointer : Option Pointer) :
    Parser Target := do
  if name ∈ t.types then throw s!"type `{name}` is declared twice"
  if size > t.classes[cls]!.size then throw s!"type `{name}` is larger than its class"
  return { t with types := t.types.insert name { id := t.types.size, cls, size, pointer } }

private def addRegs (kind : RegKind) : Parser Target := do
  let cls ← t.lastClass
  let mut t := t
  while !(← get).isEmpty do
    let name ← t.freshName
    t := { t with
      regNames := t.regNames.insert name t.regs.size
      regs := t.regs.push { name, cls, kind, contents := [t.regs.size] }
      classes := t.classes.modify cls fun c =>
        { c with hasAllocatable := c.hasAllocatable || kind = .allocatable } }
  return t

private def addOverlap (whole : Reg) (parts : List Reg) : Parser Target := do
  let added := parts.flatMap (t.regs[·]!.contents)
  if added.contains whole then throw "a register cannot contain itself"
  if parts.any (t.regs[·]!.kind ≠ t.regs[whole]!.kind) then
    throw "registers that overlap are of one kind"
  return { t with regs := t.regs.map fun reg =>
    if reg.contents.contains whole then { reg with contents := (reg.contents ++ added).eraseDups }
    else reg }

private def pointer : Parser (Option Pointer) := do
  if (← get).isEmpty then return none
  wordAs "`gc`, `interior` or `boxed`" fun
    | "gc" => some (some .gc)
    | "interior" => some (some .interior)
    | "boxed" => some (some .boxed)
    | _ => none

/-- Reads one line of a machine. -/
def declaration : Parser Target := do
  match ← name with
  | "class" =>
    let name ← name
    let size ← keyword "size" *> size (zeroAllowed := true)
    let cls := t.classes.size
    let (classes, classNames) := (t.classes.push { size }, t.classNames.insert name cls)
    { t with classes, classNames }.addType name cls size none
  | "regs" | "saved" => t.addRegs .allocatable
  | "scratch" => t.addRegs .scratch
  | "reserved" => t.addRegs .reserved
  | "widths" =>
    let cls ← t.lastClass
    let widths ← remaining size
    if widths.any (· > t.classes[cls]!.size) then throw "a width is larger than its class"
    let classes := t.classes.modify cls fun c => { c with widths := c.widths ++ widths }
    return { t with classes }
  | "type" =>
    let name ← name
    let cls ← keyword "of" *> nameAs "a class" (t.classNames[·]?)
    let size ← after (.word "size") size
    t.addType name cls (size.getD t.classes[cls]!.size) (← pointer)
  | "set" =>
    let name ← t.freshName <* symbol '='
    return { t with sets := t.sets.insert name (← remaining t.reg) }
  | "overlap" => t.addOverlap (← t.reg <* symbol '=') (← remaining t.reg)
  | "stack_moves" => return { t with stackMoves := t.stackMoves ++ (← remaining size) }
  | "byte_order" => return { t with littleEndian := (← name) == "little" }
  | "upper_bits" => return { t with ignoresUpperBits := (← name) == "ignored" }
  | "argument_align" => return { t with argumentAlign := some (← size) }
  | "home_space" => number *> pure t
  | other => throw s!"a machine has no `{other}` line"

end Target

end Regproof.Text
