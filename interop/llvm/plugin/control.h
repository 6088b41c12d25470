// Where a block may be left, and which edges can be given a block for their moves.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace regproof {
using namespace llvm;

inline bool names(const MachineInstr &MI, const MachineBasicBlock &Block) {
  return any_of(MI.operands(),
                [&](const MachineOperand &MO) { return MO.isMBB() && MO.getMBB() == &Block; });
}

/// The invoke or `asm goto` that may leave `Block` from its middle.
inline MachineInstr *earlyExit(MachineBasicBlock &Block) {
  if (!Block.hasEHPadSuccessor() && !Block.mayHaveInlineAsmBr())
    return nullptr;
  // An invoke is the last call between the block's two labels.
  bool IsInvoke = false;
  for (MachineInstr &MI : reverse(Block)) {
    IsInvoke |= MI.isEHLabel() && Block.hasEHPadSuccessor();
    if (MI.getOpcode() == TargetOpcode::INLINEASM_BR || (IsInvoke && MI.isCall()))
      return &MI;
  }
  return nullptr;
}

inline bool leadsTo(const MachineInstr &Exit, const MachineBasicBlock &Target) {
  return Exit.isCall() ? Target.isEHPad() : names(Exit, Target);
}

/// LLVM's own `SplitCriticalEdge` gives up on jump tables once the code has left SSA form, and
/// takes the one delegate of the function, which the observer has.
class EdgeSplitter {
public:
  explicit EdgeSplitter(MachineFunction &MF) : MF(MF) {
    if (const MachineJumpTableInfo *Info = MF.getJumpTableInfo())
      for (auto [Number, Table] : enumerate(Info->getJumpTables()))
        if (!Table.MBBs.empty())
          findReaders(Number, Table.MBBs);
  }

  /// Whether the edges that leave `From` at its end can be split.
  bool canSplit(const MachineBasicBlock &From) const {
    return all_of(From.terminators(), [&](const MachineInstr &MI) {
      if (!MI.isIndirectBranch())
        return MI.isBranch();
      return Tables.contains(&From) && !Sharing.contains(&From) &&
             none_of(From.successors(), [](auto *To) { return To->hasAddressTaken(); });
    });
  }

  /// Where `From` might fall through to `To`, the new block stands between them. Any other goes to
  /// the end, and block placement finds it a better place.
  MachineBasicBlock &split(MachineBasicBlock &From, MachineBasicBlock &To, bool WereNeighbours) {
    MachineBasicBlock *Block = MF.CreateMachineBasicBlock();
    Block->setCallFrameSize(To.getCallFrameSize());
    MF.insert(WereNeighbours ? To.getIterator() : MF.end(), Block);
    if (!WereNeighbours)
      MF.getSubtarget().getInstrInfo()->insertUnconditionalBranch(*Block, &To,
                                                                  From.findBranchDebugLoc());
    Block->addSuccessor(&To, BranchProbability::getOne());
    From.ReplaceUsesOfBlockWith(&To, Block);
    for (unsigned Table : Tables.lookup(&From))
      MF.getJumpTableInfo()->ReplaceMBBInJumpTable(Table, &To, Block);
    return *Block;
  }

private:
  MachineFunction &MF;
  /// The tables that each block may read, and the blocks that may read one which another may too.
  DenseMap<const MachineBasicBlock *, SmallVector<unsigned, 1>> Tables;
  SmallPtrSet<const MachineBasicBlock *, 4> Sharing;

  void findReaders(unsigned Table, ArrayRef<MachineBasicBlock *> Entries) {
    SmallVector<const MachineBasicBlock *, 2> Readers;
    for (const MachineBasicBlock *From : Entries.front()->predecessors()) {
      if (none_of(From->terminators(), [](auto &MI) { return MI.isIndirectBranch(); }))
        continue;
      SmallPtrSet<const MachineBasicBlock *, 16> Targets(from_range, From->successors());
      if (all_of(Entries, [&](auto *Entry) { return Targets.contains(Entry); })) {
        Readers.push_back(From);
        Tables[From].push_back(Table);
      }
    }
    if (Readers.size() > 1)
      Sharing.insert_range(Readers);
  }
};

} // namespace regproof
