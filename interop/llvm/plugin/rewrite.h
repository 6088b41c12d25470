// Gives instructions their physical registers, and adds the copies, spills, reloads and constants.
#pragma once

#include "description.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

namespace regproof {

class Rewriter {
protected:
  Rewriter(MachineFunction &MF, RegisterFile &File, const Description &In, const Answer &Result)
      : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), File(File), In(In), Result(Result),
        Steps(Result.Steps.begin(), Result.Steps.end()) {}

  using Position = MachineBasicBlock::iterator;
  using Links = ArrayRef<Description::Link>;

  MachineFunction &MF;
  MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  RegisterFile &File;
  const Description &In;
  const Answer &Result;
  /// A step that is folded into an instruction becomes `Nothing`.
  std::vector<Step> Steps;
  /// The frame index for each offset and width.
  DenseMap<std::pair<uint32_t, uint8_t>, int> Slots;

  MutableArrayRef<Step> stepsOf(Span Own) {
    return MutableArrayRef(Steps).slice(Own.Start, Own.End - Own.Start);
  }

  Links linksOf(uint32_t Inst) const {
    return ArrayRef(In.Links).slice(In.Sites[Inst].FirstLink, In.Sites[Inst].MI->getNumOperands());
  }

  int slot(uint32_t Offset, uint8_t Width) {
    auto [Entry, IsNew] = Slots.try_emplace({Offset, Width});
    if (IsNew) {
      Align Wanted(uint64_t{1} << Width);
      if (!TRI.canRealignStack(MF))
        Wanted = std::min(Wanted, MF.getSubtarget().getFrameLowering()->getStackAlign());
      Entry->second = MF.getFrameInfo().CreateSpillStackObject(uint64_t{1} << Width, Wanted);
    }
    return Entry->second;
  }

  uint8_t classWidth(Register Virtual) {
    return File.describe(*MRI.getRegClass(Virtual), MF).Width;
  }

  void allowRenaming(MachineInstr &MI, uint8_t Root) const {
    for (MachineOperand &MO : MI.explicit_operands())
      if (MO.isReg() && MO.getReg().isPhysical() && File.part(MO.getReg()).Root == Root)
        MO.setIsRenamable();
  }

  void emit(ArrayRef<Step> Own, MachineBasicBlock &Block, Position Where) {
    for (const Step &Each : Own) {
      switch (Each.Kind) {
      case StepKind::Nothing:
        continue;
      case StepKind::Copy:
        BuildMI(Block, Where, DebugLoc(), TII.get(TargetOpcode::COPY))
            .addReg(File.view(Each.To, Each.Width), RegState::Define | RegState::Renamable)
            .addReg(File.view(Each.From, Each.Width),
                    getKillRegState(Each.IsLast) | RegState::Renamable);
        continue;
      case StepKind::Load:
        TII.loadRegFromStackSlot(Block, Where, File.view(Each.To, Each.Width),
                                 slot(Each.Number, Each.Width),
                                 File.spillClass(Each.To, Each.Width), Register());
        break;
      case StepKind::Store:
        TII.storeRegToStackSlot(Block, Where, File.view(Each.From, Each.Width), Each.IsLast,
                                slot(Each.Number, Each.Width),
                                File.spillClass(Each.From, Each.Width), Register());
        break;
      case StepKind::Remake:
        remake(Each.Number, Each.To, Each.Width, Block, Where);
        break;
      }
      allowRenaming(*std::prev(Where), Each.Kind == StepKind::Store ? Each.From : Each.To);
    }
  }

  void remake(uint32_t Inst, uint8_t Root, uint8_t Width, MachineBasicBlock &Block,
              Position Where) {
    const MachineInstr *Original = In.Sites[Inst].MI;
    if (!Original) {
      BuildMI(Block, Where, DebugLoc(), TII.get(TargetOpcode::IMPLICIT_DEF),
              File.view(Root, Width));
      return;
    }
    TII.reMaterialize(Block, Where, File.view(Root, classWidth(Original->getOperand(0).getReg())),
                      0, *Original);
    MachineInstr &Made = *std::prev(Where);
    // The line of the original would make a debugger jump about.
    Made.setDebugLoc(DebugLoc());
    Made.getOperand(0).setIsDead(false);
    widen(Made, Made.getOperand(0).getReg(), Root, Width);
  }

  /// Says that `MI`, which writes `Named`, defines all of a value that is wider than that.
  void widen(MachineInstr &MI, Register Named, uint8_t Root, uint8_t Width) {
    RegisterFile::Part Part = File.part(Named);
    if (Part.IsHigh || Part.Width < Width)
      MI.addRegisterDefined(File.view(Root, Width), &TRI);
  }

  void rewrite(MachineInstr &MI, Links Own) {
    struct Wider {
      Register Named;
      Placed Place;
      bool IsKept;
    };
    SmallVector<Wider, 2> Widened;
    // Later passes expect only the first read of a register to be marked as its last.
    uint64_t Read = 0;
    for (auto [MO, Link] : zip(MI.operands(), Own)) {
      if (!MO.isReg() || (Link.Operand == None && !MO.getReg().isVirtual()))
        continue;
      Placed Place = Link.Operand == None ? Placed{} : Result.Places[Link.Operand];
      bool IsKept = MO.isDef() && In.Operands[Link.Operand].Where == Policy::Merged;
      if (MO.getReg().isVirtual()) {
        RegisterFile::Class Class = File.describe(*MRI.getRegClass(MO.getReg()), MF);
        MO.substPhysReg(
            File.view(Link.Operand == None ? countr_zero(Class.Roots) : Place.Root, Class.Width),
            TRI);
        MO.setIsRenamable();
      }
      if (Link.IsUndefined) {
        MO.setIsUndef();
      } else if (MO.isUse()) {
        MO.setIsKill(Place.IsLast && !(Read & only(Place.Root)));
        Read |= only(Place.Root);
      } else {
        MO.setIsDead(Place.IsLast);
        if (!Place.IsLast)
          Widened.push_back({MO.getReg(), Place, IsKept});
      }
    }
    for (auto [Named, Place, IsKept] : Widened) {
      RegisterFile::Part Part = File.part(Named);
      if (IsKept && (Part.IsHigh || Part.Width < Place.Width))
        MI.addOperand(MachineOperand::CreateReg(File.view(Place.Root, Place.Width), /*isDef=*/false,
                                                /*isImp=*/true, /*isKill=*/true));
      widen(MI, Named, Place.Root, Place.Width);
    }
  }
};

} // namespace regproof
