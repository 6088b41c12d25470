// A plugin for LLVM's code generator that records each function before and after register
// allocation, in the folder that REGPROOF_RECORDS names. It changes nothing.

#include "record.h"
#include "llvm/ADT/bit.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/SlotIndexes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include <cstdlib>
#include <mutex>

using namespace regproof;

namespace {

enum Message : uint8_t { PipelineMessage, FunctionMessage, TargetMessage, RoundMessage };

/// The process's one file. rustc generates code on several threads.
class Output {
public:
  /// Writes `Record`, after the description of the target of `MF` if that is new.
  static void send(const Writer &Record, const MachineFunction *MF = nullptr) {
    // Never destroyed, since a thread may still be running as the process exits.
    static Output &Only = *new Output;
    std::scoped_lock Guard(Only.Lock);
    if (MF && Only.Described != MF->getTarget().getTargetTriple()) {
      Only.Described = MF->getTarget().getTargetTriple();
      Writer Target;
      Target.number(TargetMessage);
      writeTarget(Target, *MF);
      Only.File << Target.Bytes;
    }
    Only.File << Record.Bytes;
    if (Only.File.has_error())
      reportFatalUsageError("regproof cannot write its records: " +
                            Twine(Only.File.error().message()));
  }

private:
  std::mutex Lock;
  raw_fd_ostream File{create(), /*shouldClose=*/true, /*unbuffered=*/true};
  Triple Described;

  static int create() {
    int Descriptor = -1;
    SmallString<128> Path;
    const char *Folder = std::getenv("REGPROOF_RECORDS");
    if (!Folder || sys::fs::createUniqueFile(Twine(Folder) + "/%%%%%%%%", Descriptor, Path))
      reportFatalUsageError("regproof cannot create a file in REGPROOF_RECORDS");
    return Descriptor;
  }
};

/// One run of an allocator over one function.
// NOLINTNEXTLINE(misc-multiple-inheritance): both are interfaces for listeners.
class Round : MachineFunction::Delegate, MachineRegisterInfo::Delegate {
public:
  void begin(MachineFunction &MF, const SlotIndexes *Indexes) {
    stopListening(MF);
    *this = Round();
    Function = &MF;
    Record.code(MF, Known);
    for (const MachineBasicBlock &Block : MF) {
      for (const MachineInstr &MI : realInstructions(Block)) {
        if (Indexes && Indexes->hasIndex(MI))
          ByIndex[key(*Indexes, MI)] = Known.size();
        Known.insert({&MI, Provenance{Known.size(), false, {}}});
      }
    }
    VirtualOperands = countVirtualOperands(MF);
    Traced = growth(MF);
    MF.setDelegate(this);
    MF.getRegInfo().addDelegate(this);
  }

  /// Notes where new instructions came from, while they still have virtual registers.
  void trace(const MachineFunction &MF, const SlotIndexes *Indexes) {
    if (Function != &MF)
      return;
    Traced = growth(MF);
    for (const MachineBasicBlock &Block : MF) {
      for (const MachineInstr &MI : realInstructions(Block)) {
        auto [Entry, IsNew] = Known.try_emplace(&MI);
        if (!IsNew)
          continue;
        for (const MachineOperand &MO : MI.operands())
          Entry->second.Origins.push_back(MO.isReg() ? origin(MO.getReg()) : Register());
        // An instruction that something is folded into is replaced, and the new one takes its
        // index.
        if (!Indexes || !Indexes->hasIndex(MI))
          continue;
        if (auto Replaced = ByIndex.find(key(*Indexes, MI)); Replaced != ByIndex.end()) {
          Entry->second.Original = Replaced->second;
          Entry->second.IsReplacement = true;
        }
      }
    }
  }

  /// Gives up if an allocator that cannot be followed, such as PBQP, has split or spilled.
  void requireTraced(MachineFunction &MF) {
    if (Traced != growth(MF)) {
      stopListening(MF);
      Function = nullptr;
    }
  }

  void end(MachineFunction &MF) {
    if (Function != &MF)
      return;
    stopListening(MF);
    Function = nullptr;
    // RISC-V has a round for its vector registers, in which most functions have nothing to do.
    bool IsLast = MF.getRegInfo().getNumVirtRegs() == 0;
    if (!IsLast && Parents.empty() && VirtualOperands == countVirtualOperands(MF))
      return;
    Record.code(MF, Known);
    Record.tables(MF);
    Writer Whole;
    Whole.number(RoundMessage);
    Whole.number(bit_cast<uintptr_t>(&MF.getFunction()));
    Whole.text(MF.getFunction().getParent()->getSourceFileName());
    Whole.text(MF.getName());
    Whole.number(IsLast);
    Whole.bytes(Record.Bytes);
    Output::send(Whole, &MF);
  }

private:
  const MachineFunction *Function = nullptr;
  FunctionWriter Record;
  Provenances Known;
  DenseMap<uintptr_t, uint64_t> ByIndex;
  /// For each virtual register that the allocator made, the one of the input that it stands for.
  DenseMap<Register, Register> Parents;
  size_t VirtualOperands = 0;
  /// The growth that `trace` has seen.
  size_t Traced = 0;

  size_t growth(const MachineFunction &MF) const {
    return Parents.size() + MF.getFrameInfo().getNumObjects();
  }

  /// The index as a number, which is safe to keep even if the analysis is not.
  static uintptr_t key(const SlotIndexes &Indexes, const MachineInstr &MI) {
    return bit_cast<uintptr_t>(Indexes.getInstructionIndex(MI, /*IgnoreBundle=*/true));
  }

  static size_t countVirtualOperands(const MachineFunction &MF) {
    size_t Count = 0;
    for (unsigned Index : seq(MF.getRegInfo().getNumVirtRegs()))
      Count += range_size(MF.getRegInfo().reg_nodbg_operands(Register::index2VirtReg(Index)));
    return Count;
  }

  void stopListening(MachineFunction &MF) {
    if (Function == &MF) {
      MF.resetDelegate(this);
      MF.getRegInfo().resetDelegate(this);
    }
  }

  Register origin(Register Reg) const { return Parents.lookup_or(Reg, Reg); }

  void MF_HandleInsertion(MachineInstr &) override {}
  // LLVM reuses the memory of an instruction that it deletes.
  void MF_HandleRemoval(MachineInstr &MI) override { Known.erase(&MI); }
  void MRI_NoteNewVirtualRegister(Register) override {}
  void MRI_NoteCloneVirtualRegister(Register New, Register Old) override {
    Parents.insert({New, origin(Old)});
  }
};

thread_local Round Current;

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
      Current.begin(MF, Indexes);
    else if (When == Assigned)
      Current.trace(MF, Indexes);
    else if (When == Rewritten)
      Current.requireTraced(MF);
    // The last round goes on through stack slot colouring.
    if (When == After || (When == Rewritten && MF.getRegInfo().getNumVirtRegs() != 0))
      Current.end(MF);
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
    Follow({"greedy", "regallocbasic"}, &Observer<Assigned>::ID);
    Follow({"virtregrewriter"}, &Observer<Rewritten>::ID);
    Follow({"regallocfast", "stack-slot-coloring"}, &Observer<After>::ID);
  }
};

// A plugin has no other way to start than a constructor, and LLVM is built without exceptions.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Plugin Loaded;

} // namespace
