// The pass that allocates with regproof. It runs just before greedy. A function that it allocates
// bypasses greedy, and one that it refuses gets there unchanged.
#pragma once

#include "apply.h"
#include "bypass.h"
#include "describe.h"
#include "llvm/CodeGen/MachineBranchProbabilityInfo.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include <list>

namespace regproof {

class Allocator : public MachineFunctionPass {
public:
  static inline char ID = 0;
  Allocator() : MachineFunctionPass(ID) {}

protected:
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    keep<SlotIndexesWrapperPass, LiveIntervalsWrapperPass, MachineDominatorTreeWrapperPass,
         MachineLoopInfoWrapperPass, MachineBranchProbabilityInfoWrapperPass,
         MachineBlockFrequencyInfoWrapperPass>(Usage);
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!Bypass::isAhead()) {
      ThisRound.noteRefusal("the compiler's options leave out the pass that checks it");
      return false;
    }
    MF.getRegInfo().freezeReservedRegs();
    RegisterFile &File = registersOf(MF);
    EdgeSplitter Splitter(MF);
    Answer Result{};
    const LiveIntervals &Intervals = getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    std::string Refusal = Describer(MF, Intervals, File, Splitter, Described)
                              .run(getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI());
    if (Refusal.empty())
      Refusal = Library::get().allocate(Described.request(File), Result);
    auto IsPossible = [&](const Split &It) { return Described.IsSplittable[It.Edge]; };
    if (Refusal.empty() && !all_of(Result.Splits, IsPossible))
      Refusal = "it needs moves on an edge that cannot be split";
    if (!Refusal.empty()) {
      ThisRound.noteRefusal(std::move(Refusal));
      return false;
    }
    Applier Edits(MF, File, Splitter, Described, Result);
    Edits.run();
    updateAnalyses(MF, Edits.Added);
    ThisRound.noteAllocation();
    Bypass::begin(MF, Intervals.getRegMaskBits());
    return true;
  }

private:
  std::list<RegisterFile> Files;
  Description Described;

  template <typename... Analyses> static void keep(AnalysisUsage &Usage) {
    (Usage.addRequired<Analyses>().template addPreserved<Analyses>(), ...);
  }

  RegisterFile &registersOf(const MachineFunction &MF) {
    auto Known = find_if(Files, [&](const RegisterFile &It) { return It.suits(MF); });
    return Known == Files.end() ? Files.emplace_back(MF) : *Known;
  }

  /// Those that outlast the bypass.
  void updateAnalyses(MachineFunction &MF, ArrayRef<MachineBasicBlock *> Added) {
    MachineLoopInfo &Loops = getAnalysis<MachineLoopInfoWrapperPass>().getLI();
    auto &Frequencies = getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI();
    auto &Probabilities = getAnalysis<MachineBranchProbabilityInfoWrapperPass>().getMBPI();
    for (MachineBasicBlock *Block : Added) {
      MachineBasicBlock *From = *Block->pred_begin();
      Frequencies.onEdgeSplit(*From, *Block, Probabilities);
      MachineLoop *Loop = Loops.getLoopFor(From);
      while (Loop && !Loop->contains(*Block->succ_begin()))
        Loop = Loop->getParentLoop();
      if (Loop)
        Loop->addBasicBlockToLoop(Block, Loops);
    }
    if (!Added.empty())
      getAnalysis<MachineDominatorTreeWrapperPass>().getDomTree().recalculate(MF);
  }
};

} // namespace regproof
