// Takes a function that regproof has allocated past greedy and the passes that only serve it.
//
// Those stay in the pipeline for the functions that regproof refuses. With nothing to do, they and
// the analyses that they need would still take a tenth of the time to allocate. LLVM runs no
// machine pass on a function that is `available_externally`, so it is that until they are over.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/Function.h"
#include <optional>

namespace regproof {
using namespace llvm;

/// The pass that ends the bypass.
class Bypass : public MachineFunctionPass {
public:
  static inline char ID = 0;
  Bypass() : MachineFunctionPass(ID) {}

  /// Whether the pipeline has this pass. Options such as `-disable-ssc` leave it out.
  static bool isAhead() { return IsAhead; }

  /// Does for `MF` what is left of the work of those passes, and starts the bypass. `Masks` are
  /// those of its calls.
  static void begin(MachineFunction &MF, ArrayRef<const uint32_t *> Masks) {
    for (const uint32_t *Mask : Masks)
      MF.getRegInfo().addPhysRegsUsedFromRegMask(Mask);
    MF.getProperties().setNoVRegs();
    // Inlining can leave debug instructions in a function that has no debug information.
    if (!MF.getFunction().getSubprogram())
      for (MachineBasicBlock &Block : MF)
        for (MachineInstr &MI : make_early_inc_range(Block))
          if (MI.isDebugInstr())
            MI.eraseFromParent();
    Linkage = MF.getFunction().getLinkage();
    MF.getFunction().setLinkage(GlobalValue::AvailableExternallyLinkage);
  }

  bool doInitialization(Module &M) override {
    IsAhead = true;
    return MachineFunctionPass::doInitialization(M);
  }

  bool doFinalization(Module &) override { return IsAhead = false; }

protected:
  /// The slot indexes and the live intervals are stale, and this drops them.
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &) override { return false; }

private:
  static inline thread_local bool IsAhead = false;
  static inline thread_local std::optional<GlobalValue::LinkageTypes> Linkage;

  bool runOnFunction(Function &F) override {
    auto Own = std::exchange(Linkage, std::nullopt);
    if (Own)
      F.setLinkage(*Own);
    return Own.has_value();
  }
};

} // namespace regproof
