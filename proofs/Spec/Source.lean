import Spec.Run
/-! The source function, over values. It knows nothing of any allocation. -/
namespace Spec.Source

/-- The bytes of each value. -/
abbrev Values := Nat → Row

structure State where
  values : Values
  /-- The values as the latest instruction began, and once its collector had run. -/
  early : Values
  late : Values

variable {m : Machine} (f : Function) (meaning : Meaning m)

/-- At a safepoint, the collector moves every traced value. -/
def collect (here : Position) (choice : Choice) (values : Values) : Values := fun value =>
  if (f.inst here.inst).isSafepoint && (f.ty value).isTraced then
    choice.relocate (f.ty value) (values value)
  else values value

/-- The bytes of each operand of `inst` that is an input, by its position. -/
def inputs (inst : Inst) (values : Values) : Nat → Row := fun k =>
  match inst.operands[k]? with
  | some operand => if operand.role = .input then values operand.value else fun _ => none
  | none => fun _ => none

/-- The bytes that the instruction `number` gives its `output`. -/
def result (number : Nat) (choice : Choice) (values : Values) (output : Operand) : Row :=
  let inst := f.inst number
  Row.take (size := output.ty.size) <| match output.policy with
  | .same copied => values copied
  | .part whole offset => fun i => values whole (offset + i)
  | .insert whole part offset => fun i =>
    if offset ≤ i ∧ i < offset + (f.ty part).size then values part (i - offset) else values whole i
  | .undefined => fun _ => none
  | _ =>
    if inst.isConstant then meaning.constantRow f output.value
    else if inst.isPure then meaning.pure number (inputs inst values) output.value
    else fun i => choice.result output.value i

def semantics : Semantics State where
  start here choice state :=
    let late := collect f here choice state.values
    { values := late, early := state.values, late }
  finish here choice _ state := { state with
    values := fun value => match (f.inst here.inst).output value with
      | some output => result f meaning here.inst choice state.values output
      | none => state.values value }
  age here choice state := { state with values := collect f here choice state.values }
  resume remembered present := { present with values := remembered.values }
  cross edge state := { state with
    values := fun value =>
      state.values ((((f.block edge.target).phis.zip edge.passed).lookup value).getD value) }
  leave _ state := state

/-- A constant has its bytes from the start. Any other value starts with arbitrary ones that are in
no place, so it is wrong to read it. A remake could find those of a `pure` output, though. -/
def initial (value : Nat) : Row :=
  if (f.definer value).any (f.inst · |>.isConstant) then meaning.constantRow f value
  else Row.take (size := (f.ty value).size) <|
    match (f.definer value).filter (f.inst · |>.isPure) with
    | some number => meaning.pure number (fun _ _ => none) value
    | none => fun i => meaning.constant value i

def run (entry : Nat) (choices : List Choice) : Run State :=
  let values := initial f meaning
  (semantics f meaning).run f entry { values, early := values, late := values } choices

end Spec.Source
