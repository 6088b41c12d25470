// Follows one run of an allocator over one function, and sends the record of it.
#pragma once

#include "library.h"
#include "record.h"
#include "llvm/ADT/bit.h"
#include "llvm/CodeGen/SlotIndexes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include <cstdlib>
#include <ctime>
#include <mutex>

namespace regproof {

/// Whether this is the plugin of `regproof llvm --allocate`.
#ifdef REGPROOF_ALLOCATES
constexpr bool Allocates = true;
#else
constexpr bool Allocates = false;
#endif

enum Message : uint8_t {
  PipelineMessage,
  FunctionMessage,
  TargetMessage,
  RoundMessage,
  OutcomeMessage
};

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
    Instructions = Known.size();
    Started = nanoseconds();
  }

  /// regproof's allocator has folded something into `Old`. `New` still has virtual registers.
  void noteReplacement(const MachineInstr &Old, const MachineInstr &New) {
    Provenance From{Known.lookup(&Old).Original, true, {}};
    for (const MachineOperand &MO : New.operands())
      From.Origins.push_back(MO.isReg() ? MO.getReg() : Register());
    Known[&New] = std::move(From);
  }

  void noteAllocation() { IsOurs = true; }
  void noteRefusal(std::string Cause) { Refusal = std::move(Cause); }

  /// Notes where new instructions came from, while they still have virtual registers.
  void trace(const MachineFunction &MF, const SlotIndexes *Indexes) {
    if (Function != &MF)
      return;
    Traced = growth(MF);
    int64_t Paused = nanoseconds();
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
    Started += nanoseconds() - Paused;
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
    int64_t Time = nanoseconds() - Started;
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
    Finding Verdict = Allocates ? inspect(Whole, MF) : Finding::Unchecked;
    Whole.number(OutcomeMessage);
    Whole.number(bit_cast<uintptr_t>(&MF.getFunction()));
    Whole.number(Instructions);
    Whole.number(Time);
    Whole.number(IsOurs);
    Whole.text(Refusal);
    Whole.number(Verdict == Finding::Accepted);
    Output::send(Whole, &MF);
    // On a fatal error LLVM deletes its output. The command explains the verdict from the record.
    if (Verdict == Finding::Wrong || (IsOurs && Verdict != Finding::Accepted))
      reportFatalUsageError("regproof does not accept the allocation of " + MF.getName());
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
  size_t Instructions = 0;
  /// When the round began, but later by the time that it has spent on tracing.
  int64_t Started = 0;
  bool IsOurs = false;
  std::string Refusal;

  /// The CPU time of this thread.
  static int64_t nanoseconds() {
    timespec Now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &Now);
    return (Now.tv_sec * 1'000'000'000) + Now.tv_nsec;
  }

  static Finding inspect(const Writer &Whole, const MachineFunction &MF) {
    thread_local Triple Described;
    Writer Records;
    if (Described != MF.getTarget().getTargetTriple()) {
      Described = MF.getTarget().getTargetTriple();
      Records.number(TargetMessage);
      writeTarget(Records, MF);
    }
    return Library::get().inspect(Records.Bytes + Whole.Bytes);
  }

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

inline thread_local Round ThisRound;

} // namespace regproof
