// Describes instructions and their operands to the allocator. A plain copy only gives its source
// another name, and an instruction that names no root is left out.
#pragma once

#include "description.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

namespace regproof {

class InstructionDescriber {
protected:
  InstructionDescriber(MachineFunction &MF, const LiveIntervals &LIS, RegisterFile &File,
                       Description &Out)
      : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), LIS(LIS), File(File), Out(Out) {}

  struct Variable {
    const LiveInterval *Interval = nullptr;
    uint32_t FirstValue = 0;
    RegisterFile::Class Class;
  };

  MachineFunction &MF;
  const MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  const LiveIntervals &LIS;
  RegisterFile &File;
  Description &Out;

  std::string Refusal;
  std::vector<Variable> Variables;
  /// A call's mask, the roots that it destroys besides, and whether it leads to a landing pad.
  SmallVector<std::tuple<const uint32_t *, uint64_t, bool>> Masks{{nullptr, 0, false}};

  /// The roots that have values at this point of the block, and those values.
  uint64_t Holding = 0;
  std::array<uint32_t, MaxRegisters> Held{};
  /// How much of each root has a meaning. A call names all of $xmm0, though it takes a `float`.
  std::array<uint8_t, MaxRegisters> HeldWidths{};

  void refuse(const Twine &Cause) {
    if (Refusal.empty())
      Refusal = Cause.str();
  }

  uint32_t newValue(uint8_t Bank, uint8_t Hint = NoRegister) {
    uint32_t Value = Out.Values.size();
    Out.Values.push_back({Value, Bank, Hint});
    return Value;
  }

  void hold(uint8_t Root, uint32_t Value, uint8_t Width = NumWidths) {
    Holding |= only(Root);
    Held[Root] = Value;
    HeldWidths[Root] = Width;
  }

  const Variable &variable(Register Virtual) const { return Variables[Virtual.virtRegIndex()]; }

  static uint32_t valueOf(const Variable &Of, const VNInfo *Number) {
    return Number ? Of.FirstValue + Number->id : None;
  }

  uint8_t rootOf(Register Physical) {
    RegisterFile::Part Part = File.part(Physical);
    if (Part.IsWider)
      refuse(Twine("it names $") + StringRef(TRI.getName(Physical)).lower());
    return Part.Root;
  }

  void addInst(InstInfo Info, MachineInstr *MI, std::optional<MachineBasicBlock::iterator> Position,
               size_t FirstLink = 0) {
    Info.Operands = {Out.Insts.empty() ? 0 : Out.Insts.back().Operands.End,
                     static_cast<uint32_t>(Out.Operands.size())};
    Out.Insts.push_back(Info);
    Out.Sites.push_back({MI, Position, static_cast<uint32_t>(FirstLink)});
  }

  /// A constant that costs nothing to make.
  uint32_t undefined(uint8_t Bank, MachineBasicBlock::iterator Position) {
    uint32_t Value = newValue(Bank);
    Out.Operands.push_back({Value, Role::Output, Policy::Reg, 0, 0});
    addInst({{}, 0, true, false}, nullptr, Position);
    return Value;
  }

  /// The bank of a register operand, if it has one, and what it names.
  std::pair<std::optional<uint8_t>, Extent> survey(const MachineOperand &MO) const {
    if (MO.getReg().isVirtual()) {
      const RegisterFile::Class &Class = variable(MO.getReg()).Class;
      return {Class.Bank, extentOf(MO.getSubReg(), Class.Width, TRI)};
    }
    RegisterFile::Part Part = File.part(MO.getReg());
    if (Part.Root == NoRegister)
      return {};
    return {File.Roots[Part.Root].Bank, {Part.Width, Part.IsHigh}};
  }

  uint32_t read(const MachineInstr &MI, Register Virtual) const {
    const Variable &Own = variable(Virtual);
    if (Own.Interval->getNumValNums() == 1 && !Own.Interval->hasSubRanges())
      return Own.FirstValue;
    return valueOf(Own, Own.Interval->getVNInfoAt(LIS.getInstructionIndex(MI).getBaseIndex()));
  }

  uint32_t written(const MachineInstr &MI, Register Virtual) const {
    const Variable &Own = variable(Virtual);
    if (Own.Interval->getNumValNums() == 1)
      return Own.FirstValue;
    return valueOf(Own, Own.Interval->getVNInfoAt(LIS.getInstructionIndex(MI).getRegSlot()));
  }

  /// Takes `MI` if it is a copy of the low bytes of one root to another of the same bank.
  bool rename(MachineInstr &MI) {
    if ((!MI.isCopy() && !MI.isSubregToReg()) || MI.isBundled())
      return false;
    const MachineOperand &To = MI.getOperand(0);
    const MachineOperand &From = *find_if(MI.uses(), [](auto &MO) { return MO.isReg(); });
    auto [ToBank, ToExtent] = survey(To);
    auto [FromBank, FromExtent] = survey(From);
    // An implicit definition of a register around the result only says that the copy widens.
    auto Widens = [&](const MachineOperand &MO) {
      return MO.isReg() && MO.isDef() && TRI.regsOverlap(MO.getReg(), To.getReg());
    };
    if (!ToBank || ToBank != FromBank || ToExtent.IsHigh || FromExtent.IsHigh || To.readsReg() ||
        From.isUndef() || !all_of(MI.implicit_operands(), Widens))
      return false;
    uint32_t Source = None;
    uint8_t Width = FromExtent.Width;
    if (From.getReg().isVirtual()) {
      Source = read(MI, From.getReg());
    } else if (uint8_t Root = rootOf(From.getReg()); Holding & only(Root)) {
      Source = Held[Root];
      Width = std::min(Width, HeldWidths[Root]);
    }
    if (Source == None)
      return false;
    if (To.getReg().isVirtual())
      Out.Values[written(MI, To.getReg())].Source = Source;
    else
      hold(rootOf(To.getReg()), Source, MI.getNumOperands() == 2 ? Width : NumWidths);
    Out.Copies.push_back(&MI);
    return true;
  }

  /// Gives a value to each root that `MI` reads. Returns whether it names anything to allocate.
  bool prepare(const MachineInstr &MI, MachineBasicBlock::iterator Position) {
    switch (MI.getOpcode()) {
    case TargetOpcode::BUNDLE:
    case TargetOpcode::FAULTING_OP:
    case TargetOpcode::PATCHPOINT:
    case TargetOpcode::STACKMAP:
    case TargetOpcode::STATEPOINT:
      refuse("it has a " + TII.getName(MI.getOpcode()));
      break;
    default:
      if (MI.isBundled())
        refuse("it has a bundle");
    }
    bool Matters = false;
    for (const MachineOperand &MO : MI.operands()) {
      Matters |= MO.isRegMask() || (MO.isReg() && MO.getReg().isVirtual());
      if (!MO.isReg() || !MO.getReg().isPhysical())
        continue;
      uint8_t Root = rootOf(MO.getReg());
      Matters |= Root != NoRegister;
      if (MO.readsReg() && (only(Root) & ~Holding))
        hold(Root, undefined(File.Roots[Root].Bank, Position));
    }
    return Matters;
  }

  /// What is known of the instruction whose operands are being added.
  struct Draft {
    MachineInstr &MI;
    size_t FirstOperand, FirstLink;
    /// For each of its operands so far, the roots that it may have.
    SmallVector<uint64_t, 8> Allowed;
    /// Whether an operand may only have a register of its virtual register's class.
    bool KeepsClasses;
    const uint32_t *Mask = nullptr;
  };

  Description::Link &link(const Draft &Inst, unsigned Index) {
    return Out.Links[Inst.FirstLink + Index];
  }

  /// A virtual register's class is the narrowest that any of its instructions needs, and most
  /// need less.
  uint64_t allowedRoots(const Draft &Inst, unsigned Index) {
    const RegisterFile::Class &Own = variable(Inst.MI.getOperand(Index).getReg()).Class;
    if (Own.Roots == File.allOf(Own.Bank) || Inst.KeepsClasses ||
        survey(Inst.MI.getOperand(Index)).second.IsHigh)
      return Own.Roots;
    const TargetRegisterClass *Needed = Inst.MI.getRegClassConstraint(Index, &TII, &TRI);
    return Own.Roots | (Needed ? File.describe(*Needed, MF).Roots & File.allOf(Own.Bank) : 0);
  }

  uint32_t addOperand(Draft &Inst, OperandInfo Info, uint64_t Allowed) {
    if (Info.Does == Role::Input) {
      uint8_t &Widest = Out.Banks[Out.Values[Info.Value].Bank].Widest;
      Widest = std::max(Widest, Info.Width);
    }
    Inst.Allowed.push_back(Allowed);
    Out.Operands.push_back(Info);
    return Out.Operands.size() - 1;
  }

  void input(Draft &Inst, unsigned Index) {
    const MachineOperand &MO = Inst.MI.getOperand(Index);
    auto [Bank, Named] = survey(MO);
    if (MO.getReg().isPhysical() && Bank) {
      uint8_t Root = rootOf(MO.getReg()), Width = std::min(Named.Width, HeldWidths[Root]);
      link(Inst, Index).Operand =
          addOperand(Inst, {Held[Root], Role::Input, Policy::Fixed, Root, Width}, 0);
    } else if (uint32_t Value = Bank ? read(Inst.MI, MO.getReg()) : None; Value != None) {
      link(Inst, Index).Operand = addOperand(
          Inst, {Value, Role::Input, Policy::Reg, 0, Named.Width}, allowedRoots(Inst, Index));
    }
  }

  /// The first operand so far that suits, or `None`.
  template <typename Test> uint32_t findOperand(const Draft &Inst, Test Suits) const {
    auto Own = drop_begin(Out.Operands, Inst.FirstOperand);
    const auto *Found = find_if(Own, Suits);
    return Found == Own.end() ? None : Found - Out.Operands.begin();
  }

  void virtualOutput(Draft &Inst, unsigned Index) {
    const MachineOperand &MO = Inst.MI.getOperand(Index);
    uint32_t Value = written(Inst.MI, MO.getReg());
    uint32_t &Operand = link(Inst, Index).Operand;
    // So far, the link of a definition that keeps some bytes is to the input that has those.
    uint32_t Input = Operand;
    Policy Where = Input == None ? Policy::Tied : Policy::Merged;
    if (MO.isTied())
      Input = link(Inst, Inst.MI.findTiedOperandIdx(Index)).Operand;
    Operand =
        findOperand(Inst, [&](auto &It) { return It.Does != Role::Input && It.Value == Value; });
    if (Operand != None) {
      if (!MO.isImplicit())
        refuse("it has a " + TII.getName(Inst.MI.getOpcode()) + " that defines a register twice");
      return;
    }
    OperandInfo Info{Value, MO.isEarlyClobber() ? Role::EarlyOutput : Role::Output, Policy::Reg, 0,
                     0};
    uint64_t Allowed = allowedRoots(Inst, Index);
    if (Input != None) {
      Info.Where = Where;
      Info.Number = Input - Inst.FirstOperand;
      Inst.Allowed[Info.Number] &= Allowed;
    }
    Operand = addOperand(Inst, Info, Allowed);
  }

  void physicalOutput(Draft &Inst, unsigned Index) {
    const MachineOperand &MO = Inst.MI.getOperand(Index);
    uint8_t Root = rootOf(MO.getReg());
    uint32_t &Operand = link(Inst, Index).Operand;
    Operand = findOperand(Inst, [&](auto &It) {
      return It.Does != Role::Input && (Holding & only(Root)) && It.Value == Held[Root];
    });
    if (Operand != None)
      return;
    OperandInfo Info{newValue(File.Roots[Root].Bank), Role::Output, Policy::Fixed, Root, 0};
    uint32_t Input = findOperand(Inst, [&](auto &It) {
      return It.Does == Role::Input && It.Where == Policy::Fixed && It.Number == Root;
    });
    // An early write may share its register with the input that is fixed there, and with no other.
    if (MO.isEarlyClobber()) {
      Info.Does = Role::EarlyOutput;
      if (Input != None) {
        Info.Where = Policy::Tied;
        Info.Number = Input - Inst.FirstOperand;
      }
    }
    if (File.part(MO.getReg()).IsHigh && !MO.isDead() &&
        !Inst.MI.definesRegister(File.view(Root, 0), &TRI))
      refuse(Twine("it writes $") + StringRef(TRI.getName(MO.getReg())).lower() + " alone");
    hold(Root, Info.Value);
    Operand = addOperand(Inst, Info, 0);
  }

  /// An undefined input is in the same register as any other operand of its virtual register.
  void borrowRegisters(const Draft &Inst) {
    for (const MachineOperand &MO : Inst.MI.all_uses()) {
      Description::Link &Own = link(Inst, MO.getOperandNo());
      if (!MO.getReg().isVirtual() || Own.Operand != None)
        continue;
      Own.IsUndefined = true;
      for (const MachineOperand &Other : Inst.MI.operands())
        if (Own.Operand == None && Other.isReg() && Other.getReg() == MO.getReg())
          Own.Operand = link(Inst, Other.getOperandNo()).Operand;
    }
  }

  void constrain(const Draft &Inst) {
    for (auto [Info, Allowed] : zip(drop_begin(Out.Operands, Inst.FirstOperand), Inst.Allowed)) {
      if (Info.Where != Policy::Reg || Allowed == File.allOf(Out.Values[Info.Value].Bank))
        continue;
      Out.NeedsValidation |= popcount(Allowed) < 2;
      Info.Where = Policy::Subset;
      Info.Number = find(Out.Subsets, Allowed) - Out.Subsets.begin();
      if (Info.Number == Out.Subsets.size())
        Out.Subsets.push_back(Allowed);
    }
  }

  bool isConstant(const Draft &Inst) const {
    const MachineInstr &MI = Inst.MI;
    if (Inst.Allowed.size() != 1 || Out.Operands.back().Where != Policy::Reg ||
        Out.Operands.back().Does != Role::Output || MI.isInlineAsm() || !MI.getOperand(0).isReg() ||
        !MI.getOperand(0).getReg().isVirtual() || survey(MI.getOperand(0)).second.IsHigh)
      return false;
    auto IsIdle = [](const MachineOperand &MO) {
      return !MO.isReg() || (!MO.getReg().isVirtual() && (MO.isUse() || MO.isDead()));
    };
    if (!all_of(drop_begin(MI.operands()), IsIdle))
      return false;
    // AArch64 makes zero by copying its zero register.
    Register Copied = MI.isCopy() ? MI.getOperand(1).getReg() : Register();
    return TII.isReMaterializable(MI) || (Copied && TRI.isConstantPhysReg(Copied));
  }

  void instruction(MachineInstr &MI, MachineBasicBlock::iterator Position, bool IsInvoke = false) {
    Draft Inst{MI, Out.Operands.size(), Out.Links.size(), {}, MI.isInlineAsm()};
    Out.Links.resize(Inst.FirstLink + MI.getNumOperands());
    Out.NeedsValidation |= MI.isInlineAsm();
    bool HasUndefined = false;
    for (const MachineOperand &MO : MI.operands()) {
      HasUndefined |= MO.isReg() && MO.isUse() && MO.isUndef();
      Inst.Mask = MO.isRegMask() ? MO.getRegMask() : Inst.Mask;
    }
    Inst.KeepsClasses |= HasUndefined;
    size_t Reads = 0;
    for (auto [Index, MO] : enumerate(MI.operands())) {
      if (!MO.isReg() || !MO.getReg() || !MO.readsReg())
        continue;
      // LLVM says that a 32-bit write keeps the upper half of an integer register, but it zeroes
      // that.
      if (MO.isDef() && survey(MO).first == 0 && survey(MO).second.Width == 2)
        continue;
      // The bytes that a tied definition keeps come with the input that it is tied to.
      if (MO.isDef() && MO.isTied() && !MI.getOperand(MI.findTiedOperandIdx(Index)).isUndef()) {
        link(Inst, Index).Operand = 0;
        continue;
      }
      input(Inst, Index);
      HasUndefined |= MO.getReg().isVirtual() && link(Inst, Index).Operand == None;
      ++Reads;
    }
    if (Reads > UINT8_MAX)
      return refuse("it has an instruction with more than 255 inputs");

    uint64_t Destroyed = 0;
    for (const MachineOperand &MO : MI.all_defs()) {
      if (MO.getReg().isVirtual())
        virtualOutput(Inst, MO.getOperandNo());
      else if (uint8_t Root = rootOf(MO.getReg()); Inst.Mask && MO.isDead() && !MO.isEarlyClobber())
        Destroyed |= only(Root);
      else if (Root != NoRegister)
        physicalOutput(Inst, MO.getOperandNo());
    }
    if (HasUndefined)
      borrowRegisters(Inst);
    constrain(Inst);

    InstInfo Info;
    Info.IsConstant = !Inst.Mask && isConstant(Inst);
    if (Inst.Mask && !MI.isTerminator()) {
      std::tuple Key(Inst.Mask, Destroyed, IsInvoke);
      Info.Clobbers = find(Masks, Key) - Masks.begin();
      if (Info.Clobbers == Masks.size())
        Masks.push_back(Key);
    }
    addInst(Info, &MI, Position, Inst.FirstLink);
  }
};

} // namespace regproof
