// What the plugin knows of a function between the request and the answer.
#pragma once

#include "registers.h"

namespace regproof {

/// The request, and the way back from it to the MIR.
struct Description {
  /// What an instruction of the request stands for.
  struct Site {
    /// None for the start or the end of a block, and for an undefined value.
    MachineInstr *MI;
    /// Its steps go before this, or else at the start of the block.
    std::optional<MachineBasicBlock::iterator> Position;
    /// Where the links of the operands of `MI` start.
    uint32_t FirstLink;
  };

  /// The operand of the request that gives its register to one of MIR.
  struct Link {
    uint32_t Operand = None;
    /// Whether the operand of MIR reads nothing, and so only borrows that register.
    bool IsUndefined = false;
  };

  /// Who asks a query: an operand of a debug value, or else the debug phi of this number.
  struct Asker {
    MachineOperand *MO;
    unsigned Phi;
  };

  SmallVector<BankInfo, 3> Banks;
  SmallVector<uint64_t, 0> Subsets, Clobbers;
  SmallVector<ValueInfo, 0> Values;
  SmallVector<BlockInfo, 0> Blocks;
  SmallVector<uint32_t, 0> Phis, PhiInputs;
  SmallVector<EdgeInfo, 0> Edges;
  SmallVector<InstInfo, 0> Insts;
  SmallVector<OperandInfo, 0> Operands;
  SmallVector<Query, 0> Queries;
  bool NeedsValidation = false;

  /// For each block. One of MIR that has an early exit is two.
  SmallVector<MachineBasicBlock *, 0> Owners;
  /// For each edge, whether MIR can have a block there.
  SmallVector<bool, 0> IsSplittable;
  SmallVector<Site, 0> Sites;
  SmallVector<Link, 0> Links;
  SmallVector<Asker, 0> Askers;
  SmallVector<MachineInstr *, 0> Copies;
  /// The operands of debug values whose registers hold nothing there.
  SmallVector<MachineOperand *, 0> Lost;

  void clear() {
    [](auto &...Lists) { (Lists.clear(), ...); }(Subsets, Clobbers, Values, Blocks, Phis, PhiInputs,
                                                 Edges, Insts, Operands, Queries, Owners,
                                                 IsSplittable, Sites, Links, Askers, Copies, Lost);
    NeedsValidation = false;
  }

  Request request(const RegisterFile &File) const {
    return {listOf(File.Roots), listOf(Banks),   listOf(Subsets), listOf(Clobbers),  listOf(Values),
            listOf(Blocks),     listOf(Phis),    listOf(Edges),   listOf(PhiInputs), listOf(Insts),
            listOf(Operands),   listOf(Queries), NeedsValidation};
  }
};

/// The bytes of its root that an operand names.
struct Extent {
  uint8_t Width;
  bool IsHigh;
};

inline Extent extentOf(unsigned SubIndex, uint8_t Whole, const TargetRegisterInfo &TRI) {
  if (!SubIndex)
    return {Whole, false};
  unsigned Offset = TRI.getSubRegIdxOffset(SubIndex);
  return {static_cast<uint8_t>(Log2_32_Ceil((Offset + TRI.getSubRegIdxSize(SubIndex)) / 8)),
          Offset != 0};
}

} // namespace regproof
