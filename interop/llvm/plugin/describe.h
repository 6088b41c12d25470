// Describes a machine function to the allocator, and changes nothing.
//
// LLVM's live intervals are in SSA form already: each value number is a value, and one that starts
// with a block is a phi. A physical register has a value for each definition too.
#pragma once

#include "control.h"
#include "instructions.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"

namespace regproof {

class Describer : InstructionDescriber {
public:
  Describer(MachineFunction &MF, const LiveIntervals &LIS, RegisterFile &File,
            const EdgeSplitter &Splitter, Description &Out)
      : InstructionDescriber(MF, LIS, File, Out), Splitter(Splitter) {}

  /// Returns why the function must stay with LLVM, or nothing.
  std::string run(const MachineBlockFrequencyInfo &Frequencies) {
    Out.clear();
    Out.Banks = File.Banks;
    if (File.Roots.size() > MaxRegisters)
      return "its processor has more than 64 registers to allocate";
    if (MF.hasEHFunclets())
      return "it has funclets";
    if (!MF.front().pred_empty())
      return "its entry has a predecessor";
    numberBlocks(Frequencies);
    numberValues();
    if (!Refusal.empty())
      return Refusal;
    listPhis();
    askAboutDebugPhis();
    for (MachineBasicBlock &Block : MF) {
      block(Block);
      if (!Refusal.empty())
        return Refusal;
    }
    for (Query &Asked : MutableArrayRef(Out.Queries).take_front(NumDebugPhis))
      Asked.Inst = Out.Blocks[Asked.Block].Insts.Start;
    markSecondReturns();
    listClobbers();
    return Refusal;
  }

private:
  /// A phi is of a virtual register, or of a root that is live into its block.
  struct PhiOwner {
    const Variable *Virtual;
    uint8_t Root;
  };

  const EdgeSplitter &Splitter;
  /// By the number of a block of MIR: its first block in the request, and its early exit.
  std::vector<uint32_t> Starts;
  std::vector<MachineInstr *> Exits;
  std::vector<PhiOwner> PhiOwners;
  size_t NumDebugPhis = 0;
  /// The block that is being described.
  MachineBasicBlock *Owner = nullptr;
  uint32_t Current = 0;
  /// What it passes for a register that it leaves undefined. Phis that are passed the same value
  /// can arrive in one place.
  SmallDenseMap<const Variable *, uint32_t> Undefined;

  uint64_t liveInRoots(const MachineBasicBlock &Block) {
    uint64_t Roots = 0;
    for (const auto &LiveIn : Block.liveins())
      Roots |= only(rootOf(LiveIn.PhysReg));
    return Roots;
  }

  void numberBlocks(const MachineBlockFrequencyInfo &Frequencies) {
    Starts.resize(MF.getNumBlockIDs());
    Exits.resize(MF.getNumBlockIDs());
    auto Entry = static_cast<float>(Frequencies.getEntryFreq().getFrequency());
    for (MachineBasicBlock &Block : MF) {
      Starts[Block.getNumber()] = Out.Blocks.size();
      Exits[Block.getNumber()] = earlyExit(Block);
      BlockInfo Info;
      Info.Frequency = static_cast<float>(Frequencies.getBlockFreq(&Block).getFrequency()) / Entry;
      Out.Blocks.append(Exits[Block.getNumber()] ? 2 : 1, Info);
      Out.Owners.resize(Out.Blocks.size(), &Block);
    }
  }

  void numberValues() {
    Variables.resize(MRI.getNumVirtRegs());
    for (auto [Index, Own] : enumerate(Variables)) {
      Register Virtual = Register::index2VirtReg(Index);
      if (MRI.reg_nodbg_empty(Virtual))
        continue;
      const TargetRegisterClass &Class = *MRI.getRegClass(Virtual);
      Own = {&LIS.getInterval(Virtual), static_cast<uint32_t>(Out.Values.size()),
             File.describe(Class, MF)};
      if (!Own.Class.Roots)
        refuse(Twine("it has a value of the class ") + TRI.getRegClassName(&Class));
      Register Hint = MRI.getSimpleHint(Virtual);
      uint8_t Root = Hint.isPhysical() ? File.part(Hint).Root : NoRegister;
      for (unsigned Left = Own.Interval->getNumValNums(); Left != 0; --Left)
        newValue(Own.Class.Bank, Own.Class.Roots & only(Root) ? Root : NoRegister);
    }
  }

  /// Sorts the phis by block, by counting.
  void listPhis() {
    struct Phi {
      uint32_t Block, Value;
      PhiOwner Of;
    };
    SmallVector<Phi, 0> All;
    for (const Variable &Own : Variables)
      for (const VNInfo *Number :
           Own.Interval ? ArrayRef(Own.Interval->valnos) : ArrayRef<VNInfo *>())
        if (!Number->isUnused() && Number->isPHIDef())
          All.push_back({Starts[LIS.getMBBFromIndex(Number->def)->getNumber()],
                         valueOf(Own, Number),
                         {&Own, NoRegister}});
    for (const MachineBasicBlock &Block : drop_begin(MF))
      for (uint64_t Left = Block.isEHPad() ? 0 : liveInRoots(Block); Left; Left &= Left - 1) {
        auto Root = static_cast<uint8_t>(countr_zero(Left));
        All.push_back(
            {Starts[Block.getNumber()], newValue(File.Roots[Root].Bank), {nullptr, Root}});
      }
    for (const Phi &Each : All)
      ++Out.Blocks[Each.Block].Phis.End;
    uint32_t Start = 0;
    for (BlockInfo &Block : Out.Blocks)
      Start += std::exchange(Block.Phis, {Start, Start}).End;
    Out.Phis.resize(All.size());
    PhiOwners.resize(All.size());
    for (const Phi &Each : All) {
      uint32_t Position = Out.Blocks[Each.Block].Phis.End++;
      Out.Phis[Position] = Each.Value;
      PhiOwners[Position] = Each.Of;
    }
  }

  void askAboutDebugPhis() {
    auto Numbers = to_vector(make_first_range(MF.DebugPHIPositions));
    sort(Numbers);
    for (unsigned Number : Numbers) {
      const auto &Phi = MF.DebugPHIPositions.find(Number)->second;
      if (!Phi.Reg.isVirtual() || !variable(Phi.Reg).Interval)
        continue;
      const Variable &Own = variable(Phi.Reg);
      uint32_t Value = valueOf(Own, Own.Interval->getVNInfoAt(LIS.getMBBStartIdx(Phi.MBB)));
      if (Value != None) {
        Out.Queries.push_back({Value, Starts[Phi.MBB->getNumber()], 0});
        Out.Askers.push_back({nullptr, Number});
      }
    }
    NumDebugPhis = Out.Queries.size();
  }

  /// `Previous` is the instruction before the debug value, if its block has one.
  void askAboutDebugValue(MachineInstr &MI, const MachineInstr *Previous) {
    for (MachineOperand &MO : MI.operands()) {
      if (!MO.isReg() || !MO.getReg().isVirtual())
        continue;
      const Variable &Own = variable(MO.getReg());
      uint32_t Value = None;
      if (Own.Interval && MI.isDebugValue()) {
        SlotIndex Where =
            Previous ? LIS.getInstructionIndex(*Previous).getRegSlot() : LIS.getMBBStartIdx(Owner);
        Value = valueOf(Own, Own.Interval->getVNInfoAt(Where));
      }
      if (Value == None || Current == None) {
        Out.Lost.push_back(&MO);
        continue;
      }
      Out.Queries.push_back({Value, Current, static_cast<uint32_t>(Out.Insts.size())});
      Out.Askers.push_back({&MO, 0});
    }
  }

  void startBlock(uint32_t Block) {
    Current = Block;
    Undefined.clear();
    Out.Blocks[Block].Insts.Start = Out.Insts.size();
  }

  /// Defines what the caller or the unwinder has left in registers.
  void arrive(Policy Where) {
    uint64_t Roots = liveInRoots(*Owner);
    if (Where == Policy::Given && !Roots)
      refuse("it has a landing pad that is given no register");
    for (; Roots; Roots &= Roots - 1) {
      auto Root = static_cast<uint8_t>(countr_zero(Roots));
      hold(Root, newValue(File.Roots[Root].Bank));
      Out.Operands.push_back({Held[Root], Role::Output, Where, Root, 0});
    }
    addInst({}, nullptr, std::nullopt);
  }

  void block(MachineBasicBlock &Block) {
    Owner = &Block;
    Holding = 0;
    startBlock(Starts[Block.getNumber()]);
    for (uint32_t Phi : Out.Blocks[Current].Phis.indices())
      if (!PhiOwners[Phi].Virtual)
        hold(PhiOwners[Phi].Root, Out.Phis[Phi]);
    if (Block.isEntryBlock() || Block.isEHPad())
      arrive(Block.isEHPad() ? Policy::Given : Policy::Fixed);

    MachineInstr *Exit = Exits[Block.getNumber()];
    const MachineInstr *Previous = nullptr;
    MachineBasicBlock::iterator End = Block.getFirstTerminator();
    for (MachineInstr &MI : make_range(Block.begin(), End)) {
      if (MI.isDebugOrPseudoInstr()) {
        askAboutDebugValue(MI, Previous);
        continue;
      }
      Previous = &MI;
      if (&MI == Exit)
        leaveEarly(MI);
      else if (!rename(MI) && prepare(MI, MI))
        instruction(MI, MI);
    }
    leave(End, Exit);
  }

  /// Adds an edge of the current block, with the inputs of the virtual registers' phis.
  void edge(const MachineBasicBlock &To, bool IsSplittable, MachineBasicBlock::iterator Position) {
    uint32_t Target = Starts[To.getNumber()];
    // The moves for the one way into a block go at its start.
    bool CanSplit = IsSplittable || (To.pred_size() == 1 && !To.isEHPad());
    Out.NeedsValidation |= !CanSplit;
    Out.Edges.push_back({Target, static_cast<uint32_t>(Out.PhiInputs.size()), CanSplit});
    Out.IsSplittable.push_back(IsSplittable);
    for (uint32_t Phi : Out.Blocks[Target].Phis.indices()) {
      const Variable *Own = PhiOwners[Phi].Virtual;
      uint32_t Value = None;
      if (Own) {
        Value = valueOf(*Own, Own->Interval->getVNInfoBefore(LIS.getMBBEndIdx(Owner)));
        if (Value == None) {
          uint32_t &Shared = Undefined.try_emplace(Own, None).first->second;
          Value = Shared = Shared == None ? undefined(Own->Class.Bank, Position) : Shared;
        }
      }
      Out.PhiInputs.push_back(Value);
    }
  }

  /// Ends the current block after its last instruction, which may have defined roots for phis.
  void endBlock(uint32_t FirstEdge) {
    BlockInfo &Block = Out.Blocks[Current];
    Block.Insts.End = Out.Insts.size();
    Block.Edges = {FirstEdge, static_cast<uint32_t>(Out.Edges.size())};
    for (const EdgeInfo &Edge : drop_begin(Out.Edges, FirstEdge)) {
      Span Phis = Out.Blocks[Edge.Target].Phis;
      for (uint32_t Phi : Phis.indices()) {
        uint8_t Root = PhiOwners[Phi].Root;
        if (Holding & only(Root))
          Out.PhiInputs[Edge.Inputs + Phi - Phis.Start] = Held[Root];
        else if (Root != NoRegister)
          refuse("a physical register is live into a block, but not out of its predecessor");
      }
    }
    Current = None;
  }

  void leaveEarly(MachineInstr &Exit) {
    uint32_t FirstEdge = Out.Edges.size(), Rest = Current + 1;
    Out.NeedsValidation = true;
    Out.Edges.push_back({Rest, 0, true});
    Out.IsSplittable.push_back(false);
    for (const MachineBasicBlock *To : Owner->successors())
      if (leadsTo(Exit, *To))
        edge(*To, false, Exit);
    if (!Exit.isCall() && Out.Edges.size() - FirstEdge > Owner->succ_size())
      refuse("an `asm goto` in it falls through to one of its labels");
    prepare(Exit, Exit);
    instruction(Exit, Exit, Exit.isCall());
    endBlock(FirstEdge);
    startBlock(Rest);
  }

  /// All the terminators of a block are one instruction, since nothing may come between them.
  void leave(MachineBasicBlock::iterator End, const MachineInstr *Exit) {
    uint32_t FirstEdge = Out.Edges.size();
    bool IsSplittable = Splitter.canSplit(*Owner);
    SmallPtrSet<const MachineBasicBlock *, 4> Seen;
    for (const MachineBasicBlock *To : Owner->successors()) {
      if (Exit && leadsTo(*Exit, *To))
        continue;
      if (To->isEHPad() || !Seen.insert(To).second)
        refuse("it has an edge that no one branch or call accounts for");
      edge(*To, IsSplittable, End);
    }
    MachineInstr *Reader = nullptr;
    for (MachineInstr &MI : make_range(End, Owner->end())) {
      if (MI.isDebugOrPseudoInstr() || !prepare(MI, End))
        continue;
      if (Reader ||
          (!Owner->succ_empty() && any_of(MI.operands(), [&](auto &MO) { return writesRoot(MO); })))
        refuse("it has the terminator " + TII.getName(MI.getOpcode()));
      Reader = &MI;
    }
    if (Reader)
      instruction(*Reader, End);
    else
      addInst({}, nullptr, End);
    endBlock(FirstEdge);
    for (MachineInstr &MI : make_range(End, Owner->end()))
      if (MI.isDebugInstr())
        askAboutDebugValue(MI, nullptr);
  }

  bool writesRoot(const MachineOperand &MO) const {
    return MO.isRegMask() ||
           (MO.isReg() && MO.isDef() &&
            (MO.getReg().isVirtual() || File.part(MO.getReg()).Root != NoRegister));
  }

  /// MIR does not mark a call that returns twice. It is known by its callee, and where that does
  /// not settle the matter, any call counts as one.
  void markSecondReturns() {
    // GlobalISel, which marks its functions as selected, does not set `exposesReturnsTwice`.
    if (MF.getProperties().hasSelected() ? !MF.getFunction().callsFunctionThatReturnsTwice()
                                         : !MF.exposesReturnsTwice())
      return;
    Out.NeedsValidation = true;
    auto Callee = [](const MachineInstr &MI) -> const Function * {
      const auto *Global = find_if(MI.operands(), [](auto &MO) { return MO.isGlobal(); });
      return Global == MI.operands_end() ? nullptr : dyn_cast<Function>(Global->getGlobal());
    };
    bool IsPlain = true;
    for (const BasicBlock &Block : MF.getFunction())
      for (const Instruction &Inst : Block)
        if (const auto *Call = dyn_cast<CallBase>(&Inst);
            Call && Call->hasFnAttr(Attribute::ReturnsTwice))
          IsPlain &= Call->getCalledFunction() &&
                     Call->getCalledFunction()->hasFnAttribute(Attribute::ReturnsTwice);
    for (auto [Info, Site] : zip(Out.Insts, Out.Sites)) {
      if (Info.Clobbers == 0 || !Site.MI->isCall())
        continue;
      const Function *Known = Callee(*Site.MI);
      Info.ReturnsTwice = !IsPlain || !Known || Known->hasFnAttribute(Attribute::ReturnsTwice);
    }
  }

  /// A root is destroyed unless the mask preserves as much of it as the function reads of any. An
  /// unwinder restores only what C's convention preserves, whatever the callee's does.
  void listClobbers() {
    for (auto [Mask, Destroyed, IsInvoke] : Masks) {
      const uint32_t *Unwound = IsInvoke ? TRI.getCallPreservedMask(MF, CallingConv::C) : nullptr;
      for (const uint32_t *Each : {Mask, Unwound})
        for (auto [Root, Info] : enumerate(File.Roots))
          if (Each &&
              MachineOperand::clobbersPhysReg(Each, File.view(Root, Out.Banks[Info.Bank].Widest)))
            Destroyed |= only(Root);
      Out.Clobbers.push_back(Destroyed);
    }
  }
};

} // namespace regproof
