// Applies the allocator's answer to a machine function. The observer checks the result.
#pragma once

#include "control.h"
#include "fold.h"

namespace regproof {

class Applier : Folder {
public:
  /// The blocks that were put on edges.
  SmallVector<MachineBasicBlock *> Added;

  Applier(MachineFunction &MF, RegisterFile &File, EdgeSplitter &Splitter, const Description &In,
          const Answer &Result)
      : Folder(MF, File, In, Result), Splitter(Splitter) {}

  void run() {
    for (MachineInstr *Copy : In.Copies)
      Copy->eraseFromParent();
    listLiveIns();
    for (auto [Block, Owner] : zip(In.Blocks, In.Owners))
      block(Block, *Owner);
    placeEdgeSteps();
    // Up to here a constant had to stay as it was, to be made again.
    for (uint32_t Inst : Constants)
      settleConstant(Inst);
    placeDebugValues();
    MRI.clearVirtRegs();
  }

private:
  EdgeSplitter &Splitter;
  SmallVector<uint32_t> Constants;

  void placeDebugValues() {
    SmallVector<MachineOperand *, 0> Lost = In.Lost;
    SmallVector<std::pair<MachineOperand *, int>> Spilled;
    for (auto [Asker, Found] : zip(In.Askers, Result.Found)) {
      const auto *Phi = Asker.MO ? nullptr : &MF.DebugPHIPositions.find(Asker.Phi)->second;
      Extent Named = extentOf(Phi ? Phi->SubReg : Asker.MO->getSubReg(),
                              classWidth(Phi ? Phi->Reg : Asker.MO->getReg()), TRI);
      // Bytes that no instruction reads are not kept, and debug information must add no slot.
      bool IsKnown = Found.Kind != StepKind::Nothing && !Named.IsHigh &&
                     Named.Width <= Found.Width &&
                     (Found.Kind == StepKind::Copy || Slots.contains({Found.Number, Found.Width}));
      if (Phi && IsKnown) {
        auto Inst = BuildMI(*Phi->MBB, Phi->MBB->SkipPHIsAndLabels(Phi->MBB->begin()), DebugLoc(),
                            TII.get(TargetOpcode::DBG_PHI));
        if (Found.Kind == StepKind::Copy)
          Inst.addReg(File.view(Found.From, Named.Width)).addImm(Asker.Phi);
        else
          Inst.addFrameIndex(slot(Found.Number, Found.Width))
              .addImm(Asker.Phi)
              .addImm(8 << Named.Width);
      } else if (!Phi && IsKnown && Found.Kind == StepKind::Copy) {
        Asker.MO->setSubReg(0);
        Asker.MO->setReg(File.view(Found.From, Named.Width));
      } else if (!Phi && IsKnown && MF.getDataLayout().isLittleEndian()) {
        Spilled.emplace_back(Asker.MO, slot(Found.Number, Found.Width));
      } else if (!Phi) {
        Lost.push_back(Asker.MO);
      }
    }
    MF.DebugPHIPositions.clear();
    // One call changes all of an instruction's operands that have the register.
    for (auto [MO, Slot] : Spilled)
      if (MO->isReg())
        updateDbgValueForSpill(*MO->getParent(), Slot, MO->getReg());
    for (MachineOperand *MO : Lost) {
      if (MO->isReg()) {
        MO->setSubReg(0);
        MO->setReg(Register());
      }
    }
  }

  template <typename Each> void forEachRegister(const Live &Set, Each Take) const {
    for (uint64_t Left = Set.Roots; Left; Left &= Left - 1) {
      auto Root = static_cast<uint8_t>(countr_zero(Left));
      Take(File.view(Root, Set.Widths[Root]));
    }
  }

  /// `Others` has the registers that are not allocated, such as the flags.
  void setLiveIns(MachineBasicBlock &Block, ArrayRef<MachineBasicBlock::RegisterMaskPair> Others,
                  const Live &Allocated) const {
    for (const auto &LiveIn : Others)
      if (File.part(LiveIn.PhysReg).Root == NoRegister)
        Block.addLiveIn(LiveIn);
    forEachRegister(Allocated, [&](MCRegister It) { Block.addLiveIn(It); });
    Block.sortUniqueLiveIns();
  }

  void listLiveIns() {
    for (size_t Number : seq(In.Owners.size())) {
      MachineBasicBlock *Block = In.Owners[Number];
      if (Number == 0 || Block == In.Owners[Number - 1])
        continue;
      // A landing pad keeps those that the unwinder gives it.
      if (Block->isEHPad()) {
        setLiveIns(*Block, {}, Result.LiveIns[Number]);
        continue;
      }
      // The block takes this vector, with its capacity, in exchange for its old list.
      std::vector<MachineBasicBlock::RegisterMaskPair> Old;
      Old.reserve(popcount(Result.LiveIns[Number].Roots));
      Block->clearLiveIns(Old);
      setLiveIns(*Block, Old, Result.LiveIns[Number]);
    }
  }

  /// The roots that are live into the target of each edge, or into the steps on it.
  std::vector<uint64_t> liveOnEdges() const {
    std::vector<uint64_t> All;
    for (const EdgeInfo &Edge : In.Edges)
      All.push_back(Result.LiveIns[Edge.Target].Roots);
    for (auto [Number, Edge] : enumerate(Result.Splits))
      All[Edge.Edge] = Result.LiveIns[In.Blocks.size() + Number].Roots;
    return All;
  }

  uint64_t rootsOf(const MachineInstr &MI) const {
    uint64_t Roots = 0;
    for (const MachineOperand &MO : MI.operands())
      if (MO.isReg() && MO.getReg().isPhysical())
        Roots |= only(File.part(MO.getReg()).Root);
    return Roots;
  }

  /// Puts the steps of an edge before its branch, if they do no harm on the other ways, and running
  /// them there too costs less than the jump of a block of their own.
  bool hoist(const Split &Edge, std::vector<uint64_t> &Live) {
    MachineBasicBlock &From = *In.Owners[Edge.Block];
    uint32_t Target = In.Edges[Edge.Edge].Target;
    uint64_t Written = 0, Read = 0, Needed = 0;
    unsigned Count = 0;
    for (const Step &Each : stepsOf(Edge.Steps)) {
      if (Each.Kind == StepKind::Store)
        return false;
      if (Each.Kind != StepKind::Nothing) {
        Written |= only(Each.To);
        Read |= only(Each.From);
        ++Count;
      }
    }
    for (uint32_t Other : In.Blocks[Edge.Block].Edges.indices())
      Needed |= Other == Edge.Edge ? 0 : Live[Other];
    for (const MachineInstr &Branch : From.terminators())
      Needed |= rootsOf(Branch);
    BranchProbability Taken = From.getSuccProbability(find(From.successors(), In.Owners[Target]));
    if ((Written & Needed) ||
        Count * uint64_t{Taken.getCompl().getNumerator()} > uint64_t{Taken.getNumerator()} * 2)
      return false;
    for (Step &Each : stepsOf(Edge.Steps))
      Each.IsLast &= !(only(Each.From) & Needed);
    // The processor fuses a comparison with the branch that follows it at once.
    Position Where = From.getFirstTerminator();
    if (Where != From.begin()) {
      Position Previous = prev_nodbg(Where, From.begin());
      if (Previous->isCompare() && !Previous->mayLoad() && Previous->getNumExplicitDefs() == 0 &&
          !(rootsOf(*Previous) & (Written | Read)))
        Where = Previous;
    }
    emit(stepsOf(Edge.Steps), From, Where);
    Live[Edge.Edge] = Result.LiveIns[Target].Roots;
    return true;
  }

  void placeEdgeSteps() {
    std::vector<uint64_t> Live = Result.Splits.Length ? liveOnEdges() : std::vector<uint64_t>();
    for (auto [Number, Edge] : enumerate(Result.Splits)) {
      auto Own = stepsOf(Edge.Steps);
      if (all_of(Own, [](const Step &It) { return It.Kind == StepKind::Nothing; }) ||
          hoist(Edge, Live))
        continue;
      uint32_t Target = In.Edges[Edge.Edge].Target;
      MachineBasicBlock &From = *In.Owners[Edge.Block], &To = *In.Owners[Target];
      MachineBasicBlock &Block = Splitter.split(From, To, Target == Edge.Block + 1);
      setLiveIns(Block, To.getLiveIns(), Result.LiveIns[In.Blocks.size() + Number]);
      emit(Own, Block, Block.getFirstTerminator());
      Added.push_back(&Block);
    }
  }

  void block(const BlockInfo &Block, MachineBasicBlock &Owner) {
    for (uint32_t Inst : Block.Insts.indices()) {
      const Description::Site &Site = In.Sites[Inst];
      Position Where = Site.Position ? *Site.Position : Owner.SkipPHIsLabelsAndDebug(Owner.begin());
      auto Own = stepsOf(Result.Before[Inst]);
      if (In.Insts[Inst].IsConstant) {
        emit(Own, Owner, Where);
        const Placed &Place = Result.Places[In.Insts[Inst].Operands.Start];
        if (Site.MI)
          Constants.push_back(Inst);
        else if (Place.Root != NoRegister && !Place.IsLast)
          remake(Inst, Place.Root, Place.Width, Owner, Where);
        continue;
      }
      bool IsLast = Inst + 1 == Block.Insts.End;
      if (Site.MI && !IsLast && fold(Inst))
        continue;
      emit(Own, Owner, Where);
      if (!Site.MI)
        continue;
      rewrite(*Site.MI, linksOf(Inst));
      if (IsLast && !Site.MI->isTerminator())
        holdForEarlyExit(*Site.MI, Block);
    }
  }

  /// Later passes take it that a block is left at its end. So an early exit must read what is live
  /// at its targets, and its own registers must not be renamed.
  void holdForEarlyExit(MachineInstr &Exit, const BlockInfo &Block) {
    for (MachineOperand &MO : Exit.operands())
      if (MO.isReg() && MO.getReg() && MO.isDef())
        MO.setIsRenamable(false);
    for (uint32_t Edge : drop_begin(Block.Edges.indices()))
      forEachRegister(Result.LiveIns[In.Edges[Edge].Target], [&](MCRegister It) {
        if (!Exit.modifiesRegister(It, &TRI))
          Exit.addOperand(MachineOperand::CreateReg(It, /*isDef=*/false, /*isImp=*/true));
      });
  }

  void settleConstant(uint32_t Inst) {
    const Placed &Place = Result.Places[In.Insts[Inst].Operands.Start];
    if (Place.Root == NoRegister || Place.IsLast)
      In.Sites[Inst].MI->eraseFromParent();
    else
      rewrite(*In.Sites[Inst].MI, linksOf(Inst));
  }
};

} // namespace regproof
