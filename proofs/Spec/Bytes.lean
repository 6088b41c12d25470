import Spec.Run
/-! Registers and memory as bytes, and what it is to read and write a place. -/
namespace Spec

inductive Address
  | reg (unit byte : Nat)
  | memory (area : Area) (offset : Nat)
  deriving DecidableEq

/-- A byte that is `none` has been destroyed, so on a real machine it may be anything. -/
abbrev Store := Address → Option UInt8

variable (m : Machine)

/-- All the bytes of a register, or `size` bytes of a slot, from the least significant on. -/
def Machine.addresses (place : Place) (size : Nat) : List Address :=
  match place with
  | .reg reg => (m.reg reg).units.flatMap fun unit => (List.range (m.unitSize unit)).map (.reg unit)
  | .slot area offset => (List.range size).map fun i =>
    .memory area (if m.isBigEndian then offset + (size - 1 - i) else offset + i)
  | _ => []

/-- Whether `address` is outside `place`, and yet a write to that reaches it. -/
def Machine.inRest : Place → Address → Bool
  | .reg reg, .reg unit _ => (m.reg reg).rest unit
  | _, _ => false

/-- Whether `unit` is part of one of `regs`. -/
def Machine.hasUnit (regs : List Nat) (unit : Nat) : Bool :=
  regs.any fun reg => unit ∈ (m.reg reg).units

/-- A clobber destroys its register, and the rest unless the class keeps it. -/
def Machine.clobbersUnit (regs : List Nat) (unit : Nat) : Bool :=
  m.hasUnit regs unit || regs.any fun reg =>
    let regClass := m.regClass (m.reg reg).regClass
    (m.reg reg).rest unit && !(m.hasOrderedParts && regClass.keeps regClass.size)

def Machine.clobbersPlace (regs : List Nat) : Place → Bool
  | .reg reg => (m.reg reg).units.any (m.clobbersUnit regs)
  | _ => false

def Store.destroy (store : Store) (isLost : Address → Bool) : Store :=
  fun address => if isLost address then none else store address

def Store.destroyUnits (store : Store) (isLost : Nat → Bool) : Store :=
  store.destroy fun | .reg unit _ => isLost unit | _ => false

variable {m} (meaning : Meaning m)

/-- The bytes of `place`, which has `room` bytes if it is a slot. -/
def load (f : Function) (store : Store) (place : Place) (room : Nat) : Row :=
  match place with
  | .constant value => meaning.constantRow f value
  | _ => fun i => (m.addresses place room)[i]?.bind fun address =>
    match place with
    | .reg reg => if (m.reg reg).isZero then some 0 else store address
    | _ => store address

/-- Reads `place` as a value of type `ty`. Where upper bits matter, the top byte of a narrow value
counts only if the bytes above it extend it. -/
def fetch (f : Function) (store : Store) (place : Place) (room : Nat) (ty : Ty) : Row :=
  let found := load meaning f store place room
  let extension := (found (ty.size - 1)).map (meaning.extension ty.regClass)
  let isExtended := !m.upperBitsMatter ||
    (List.range (m.addresses place room).length).all fun i => i < ty.size || found i = extension
  Row.take (size := ty.size) fun i => if i = ty.size - 1 && !isExtended then none else found i

/-- A write of `size` bytes to `place`, which has `room` bytes if it is a slot. -/
structure Write where
  place : Place
  room : Nat
  size : Nat
  regClass : Nat
  /-- If not, a caller, a callee or the collector has left the bytes there, and destroyed the rest. -/
  isComputed : Bool
  bytes : Row

def Write.apply (write : Write) (store : Store) : Store := fun address =>
  let regClass := m.regClass write.regClass
  let rest (followsClass : Bool) :=
    if followsClass && regClass.zeroes write.size then some 0
    else if followsClass && regClass.keeps write.size then store address
    else none
  match (m.addresses write.place write.room).idxOf? address with
  | some i =>
    if i < write.size then write.bytes i
    else if m.upperBitsMatter then
      (write.bytes (write.size - 1)).map (meaning.extension write.regClass)
    else rest (write.isComputed && write.place matches .reg _)
  | none =>
    if m.inRest write.place address then rest (write.isComputed && m.hasOrderedParts)
    else store address

/-- How many bytes a move from a place copies. -/
def Machine.moveSize (m : Machine) (source target : Place) : Option Nat → Nat
  | some size => size
  | none => match target, source with
    | .reg reg, _ | _, .reg reg => (m.regClass (m.reg reg).regClass).size
    | _, _ => 0

end Spec
