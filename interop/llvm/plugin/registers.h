// The registers that regproof's allocator hands out. A *root* is one of them at all its widths,
// such as $al to $rax, and a *width* is the base-2 logarithm of a number of bytes.
#pragma once

#include "library.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"
#include <optional>
#include <vector>

namespace regproof {

/// Up to 64 bytes.
constexpr unsigned NumWidths = 7;

/// For each bank, the class that copies and spills each width.
using BankNames = std::array<StringRef, NumWidths>;
constexpr std::array<BankNames, 3> X86Banks{{
    {"GR8", "GR16", "GR32", "GR64"},
    {"", "", "FR32X", "FR64X", "VR128X", "VR256X", "VR512"},
    {"", "VK16", "VK32", "VK64"},
}};
constexpr std::array<BankNames, 2> AArch64Banks{{
    {"", "", "GPR32", "GPR64"},
    {"FPR8", "FPR16", "FPR32", "FPR64", "FPR128"},
}};

class RegisterFile {
public:
  /// What a physical register is of a root. One that is reserved or in no bank has no root.
  struct Part {
    uint8_t Root = NoRegister;
    /// Enough to take in its last byte.
    uint8_t Width = 0;
    /// Whether it leaves out the first byte, as $ah does.
    bool IsHigh = false;
    /// Whether it has a root inside it, as a tuple or a scalable vector does.
    bool IsWider = false;
  };

  /// A class that has no roots is of no bank.
  struct Class {
    uint64_t Roots = 0;
    uint8_t Bank = 0, Width = 0;
  };

  SmallVector<RegisterInfo, 0> Roots;
  /// With the narrowest width of each as its widest.
  SmallVector<BankInfo, 3> Banks;

  explicit RegisterFile(const MachineFunction &MF)
      : Subtarget(&MF.getSubtarget()), TRI(Subtarget->getRegisterInfo()),
        Reserved(MF.getRegInfo().getReservedRegs()), Saved(savedBy(MF)), Parts(TRI->getNumRegs()),
        Classes(TRI->getNumRegClasses()) {
    bool IsX86 = MF.getTarget().getTargetTriple().isX86();
    for (const BankNames &Names : IsX86 ? ArrayRef(X86Banks) : ArrayRef(AArch64Banks))
      addBank(MF, Names);
  }

  bool suits(const MachineFunction &MF) const {
    return Subtarget == &MF.getSubtarget() && Reserved == MF.getRegInfo().getReservedRegs() &&
           ArrayRef(Saved) == savedBy(MF);
  }

  Part part(Register Physical) const { return Parts[Physical.id()]; }
  MCRegister view(uint8_t Root, uint8_t Width) const { return Views[Root][Width]; }
  uint64_t allOf(uint8_t Bank) const { return Members[Bank]; }

  const TargetRegisterClass *spillClass(uint8_t Root, uint8_t Width) const {
    return SpillClasses[Roots[Root].Bank][Width];
  }

  Class describe(const TargetRegisterClass &Of, const MachineFunction &MF) {
    std::optional<Class> &Known = Classes[Of.getID()];
    if (Known)
      return *Known;
    Class Result{0, 0, static_cast<uint8_t>(Log2_32_Ceil(TRI->getSpillSize(Of)))};
    for (MCPhysReg Member : Of.getRawAllocationOrder(MF)) {
      uint8_t Root = Parts[Member].Root;
      if (Root != NoRegister && Result.Width < NumWidths && view(Root, Result.Width) == Member) {
        Result.Roots |= only(Root);
        Result.Bank = Roots[Root].Bank;
      }
    }
    Known = Result;
    return Result;
  }

private:
  const TargetSubtargetInfo *Subtarget;
  const TargetRegisterInfo *TRI;
  BitVector Reserved;
  SmallVector<MCPhysReg, 0> Saved;
  std::vector<Part> Parts;
  std::vector<std::optional<Class>> Classes;
  std::vector<std::array<MCRegister, NumWidths>> Views;
  SmallVector<std::array<const TargetRegisterClass *, NumWidths>, 3> SpillClasses;
  SmallVector<uint64_t, 3> Members;

  static ArrayRef<MCPhysReg> savedBy(const MachineFunction &MF) {
    const MCPhysReg *First = MF.getRegInfo().getCalleeSavedRegs(), *End = First;
    while (*End)
      ++End;
    return {First, End};
  }

  void addBank(const MachineFunction &MF, const BankNames &Names) {
    auto &Own = SpillClasses.emplace_back();
    for (const TargetRegisterClass *Candidate : TRI->regclasses())
      if (const auto *Name = find(Names, TRI->getRegClassName(Candidate)); Name != Names.end())
        Own[Name - Names.begin()] = Candidate;
    auto Exists = [](const TargetRegisterClass *It) { return It != nullptr; };
    auto Narrowest = static_cast<uint8_t>(find_if(Own, Exists) - Own.begin());
    Banks.push_back({Narrowest, Narrowest});
    Members.push_back(0);
    // AArch64's outliner moves code to functions in which $fp is reserved.
    for (MCPhysReg Widest : (*find_if(reverse(Own), Exists))->getRawAllocationOrder(MF))
      if (!Reserved[Widest] && StringRef(TRI->getName(Widest)) != "FP")
        addRoot(Widest);
  }

  void addRoot(MCRegister Widest) {
    auto Root = static_cast<uint8_t>(Roots.size());
    bool IsSaved = any_of(Saved, [&](MCPhysReg It) { return TRI->regsOverlap(It, Widest); });
    Roots.push_back({static_cast<uint8_t>(Banks.size() - 1), IsSaved});
    Members.back() |= only(Root);
    auto &Own = Views.emplace_back();
    for (MCPhysReg Outer : TRI->superregs(Widest))
      Parts[Outer].IsWider = true;
    for (MCPhysReg Inner : TRI->subregs_inclusive(Widest)) {
      unsigned Index = TRI->getSubRegIndex(Widest, Inner);
      // Of the high parts, only $ah and its like are ever operands.
      if (Index && TRI->getSubRegIdxOffset(Index) != 0) {
        Parts[Inner] = {Root, 1, true, false};
        continue;
      }
      for (auto [Width, Spilled] : enumerate(SpillClasses.back())) {
        if (Spilled && Spilled->contains(Inner)) {
          Own[Width] = Inner;
          Parts[Inner] = {Root, static_cast<uint8_t>(Width), false, false};
        }
      }
    }
    // On AArch64, a tuple of narrow registers is not around the widest.
    for (MCRegister View : Own)
      if (View)
        for (MCPhysReg Outer : TRI->superregs(View))
          Parts[Outer].IsWider |= Parts[Outer].Root == NoRegister;
  }
};

} // namespace regproof
