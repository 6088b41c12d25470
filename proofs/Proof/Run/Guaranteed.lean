import Proof.Model.Guarantees
/-! What the induction over runs assumes of the lowering of moves and instructions. -/
namespace Proof
open Kernel

class Guaranteed : Prop where
  lowersRead : ∀ c : Setting, c.LowersRead
  lowersMoves : ∀ c : Setting, c.LowersMoves
  lowersExpire : ∀ c : Setting, c.LowersExpire
  lowersDestroyUnits : ∀ c : Setting, c.LowersDestroyUnits
  lowersBegin : ∀ c : Setting, c.LowersBegin
  lowersFinish : ∀ c : Setting, c.LowersFinish
  is_call : ∀ (c : Setting) {number}, number < c.input.insts.size → (c.f.inst number).isCall = true →
    is_call c.input.insts[number]! c.known.insts[number]! = true
  lay_out : ∀ {input : Input} (cells : Cells) (plan : Plan), MachineFacts input.machine →
    wp (cells.lay_out input plan) fun new =>
      ∃ g bytes, Layout input new g bytes ∧ new.count = new.memory.end + g.lanes

end Proof
