// A plugin for LLVM's code generator that records each function before and after register
// allocation, in the folder that REGPROOF_RECORDS names. It changes nothing, unless it is built
// with REGPROOF_ALLOCATES: then it also adds the pass of allocator.h.

#include "round.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#ifdef REGPROOF_ALLOCATES
#include "allocator.h"
#endif

using namespace regproof;

namespace {

enum Moment : uint8_t { Before, Assigned, Rewritten, After };

template <Moment When> struct Observer : MachineFunctionPass {
  static inline char ID = 0;
  Observer() : MachineFunctionPass(ID) {}

protected:
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    auto *Analysis = getAnalysisIfAvailable<SlotIndexesWrapperPass>();
    const SlotIndexes *Indexes = Analysis ? &Analysis->getSI() : nullptr;
    if (When == Before)
      ThisRound.begin(MF, Indexes);
    else if (When == Assigned)
      ThisRound.trace(MF, Indexes);
    else if (When == Rewritten)
      ThisRound.requireTraced(MF);
    // The last round goes on through stack slot colouring.
    if (When == After || (When == Rewritten && MF.getRegInfo().getNumVirtRegs() != 0))
      ThisRound.end(MF);
    return false;
  }
};

/// Lists the functions that are compiled, so that one which no round covers is missed.
struct Census : FunctionPass {
  static inline char ID = 0;
  std::string TargetName;
  explicit Census(std::string TargetName) : FunctionPass(ID), TargetName(std::move(TargetName)) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  StringRef getPassName() const override { return "regproof: list the functions"; }

  bool runOnFunction(Function &F) override {
    if (F.hasAvailableExternallyLinkage())
      return false;
    Writer Record;
    Record.number(FunctionMessage);
    Record.number(bit_cast<uintptr_t>(&F));
    Record.text(F.getParent()->getSourceFileName());
    Record.text(F.getName());
    Record.text(TargetName);
    Output::send(Record);
    return false;
  }
};

struct Plugin {
  RegisterPass<Observer<Before>> First{"regproof-before", "regproof: before allocation"};
  RegisterPass<Observer<Assigned>> Second{"regproof-assigned", "regproof: after assignment"};
  RegisterPass<Observer<Rewritten>> Third{"regproof-rewritten", "regproof: after rewriting"};
  RegisterPass<Observer<After>> Fourth{"regproof-after", "regproof: after allocation"};
#ifdef REGPROOF_ALLOCATES
  RegisterPass<Allocator> Fifth{"regproof-allocate", "regproof: allocate"};
  RegisterPass<Bypass> Sixth{"regproof-bypass", "regproof: end the bypass of greedy"};
#endif
  RegisterTargetPassConfigCallback Callback{extend};

  Plugin() {
    // rustc gets the plugin through LD_PRELOAD, which the linker that it starts must not inherit.
    if (const char *Users = std::getenv("REGPROOF_USERS_PRELOAD"))
      *Users ? setenv("LD_PRELOAD", Users, 1) : unsetenv("LD_PRELOAD");
  }

  static void extend(TargetMachine &TM, PassManagerBase &Passes, TargetPassConfig *Config) {
    Writer Record;
    Record.number(PipelineMessage);
    Output::send(Record);
    const Triple &Target = TM.getTargetTriple();
    Passes.add(new Census(Triple::getArchTypeName(Target.getArch()).str()));
    bool IsX86 = Target.getArch() == Triple::x86_64;
    if (!IsX86 && !Target.isAArch64() && !Target.isRISCV64() && !Target.isMIPS64())
      return;

    auto Follow = [&](std::initializer_list<StringRef> Names, AnalysisID Observer) {
      for (StringRef Name : Names)
        if (const PassInfo *Pass = PassRegistry::getPassRegistry()->getPassInfo(Name))
          Config->insertPass(Pass->getTypeInfo(), Observer);
    };
    // LLVM has no hook before a pass. So a round begins anew after each that may be the last to
    // change the code before an allocator runs.
    StringRef Last = Target.isAArch64() ? "aarch64-post-coalescer-pass" : "machine-scheduler";
    Follow({Config->getOptimizeRegAlloc() ? Last : "twoaddressinstruction", "riscv-insert-vsetvli",
            "riscv-dead-defs"},
           &Observer<Before>::ID);
#ifdef REGPROOF_ALLOCATES
    if (Config->getOptimizeRegAlloc() && (IsX86 || Target.isAArch64())) {
      Follow({Last}, &Allocator::ID);
      Follow({"stack-slot-coloring"}, &Bypass::ID);
    }
#endif
    Follow({"greedy", "regallocbasic"}, &Observer<Assigned>::ID);
    Follow({"virtregrewriter"}, &Observer<Rewritten>::ID);
    Follow({"regallocfast", "stack-slot-coloring"}, &Observer<After>::ID);
  }
};

// A plugin has no other way to start than a constructor, and LLVM is built without exceptions.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Plugin Loaded;

} // namespace
