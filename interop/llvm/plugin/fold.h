// Folds reloads, spills and loads of constants into the instructions beside them. The allocator is
// not told which operands may be in memory, since LLVM can only say so by making the instruction.
#pragma once

#include "rewrite.h"
#include "round.h"

namespace regproof {

class Folder : protected Rewriter {
protected:
  using Rewriter::Rewriter;

  /// Gives `Inst` a memory operand in place of a register that would only pass a value to or from
  /// memory, if LLVM has such an opcode. Then it also does all else that the instruction needs.
  bool fold(uint32_t Inst) {
    MachineInstr &MI = *In.Sites[Inst].MI;
    Span Before = Result.Before[Inst], After = Result.Before[Inst + 1];
    if ((Before.Start == Before.End && After.Start == After.End) || MI.isInlineAsm() ||
        MI.isCopyLike() || MI.isMetaInstruction())
      return false;
    Links Own = linksOf(Inst);
    for (auto [Index, MO] : enumerate(MI.explicit_operands())) {
      if (!MO.isReg() || !MO.getReg().isVirtual() || Own[Index].IsUndefined ||
          (MO.isUse() && MO.isTied()))
        continue;
      // In APX's three-address forms, LLVM folds the result and an input together if they are one
      // virtual register, though here they are two values.
      if (TII.getName(MI.getOpcode()).contains("_ND") && MI.readsVirtualRegister(MO.getReg()) &&
          MI.definesRegister(MO.getReg(), nullptr))
        continue;
      if (MO.isDef() ? foldResult(Inst, Index) : foldInput(Inst, Index))
        return true;
    }
    return false;
  }

private:
  /// The load or remake before `Inst` that fills `Root`, if it could as well be the last step.
  Step *loadOf(uint32_t Inst, uint8_t Root) {
    auto Own = stepsOf(Result.Before[Inst]);
    for (Step &Each : reverse(Own)) {
      if (Each.Kind == StepKind::Nothing || (Each.To != Root && Each.From != Root))
        continue;
      auto Overwrites = [&](const Step &It) {
        return It.Kind == StepKind::Store && It.Number == Each.Number;
      };
      bool IsLoad = Each.Kind == StepKind::Load && std::none_of(&Each, Own.end(), Overwrites);
      return IsLoad || Each.Kind == StepKind::Remake ? &Each : nullptr;
    }
    return nullptr;
  }

  /// The store after `Inst` that is the only read of `Root`, if it could as well be the first step.
  Step *storeOf(uint32_t Inst, uint8_t Root) {
    auto Own = stepsOf(Result.Before[Inst + 1]);
    for (Step &Each : Own) {
      if (Each.Kind == StepKind::Nothing || (Each.To != Root && Each.From != Root))
        continue;
      auto Touches = [&](const Step &It) {
        return It.Kind == StepKind::Load ||
               (It.Kind == StepKind::Store && It.Number == Each.Number);
      };
      bool IsFirst = std::none_of(Own.begin(), &Each, Touches);
      return Each.Kind == StepKind::Store && Each.IsLast && IsFirst ? &Each : nullptr;
    }
    return nullptr;
  }

  /// The operands of `Inst` that have `Virtual`, if they are just those that are in `Root`, all
  /// inputs or all outputs as `IsDef` says.
  SmallVector<unsigned, 2> soleOperands(uint32_t Inst, Register Virtual, uint8_t Root,
                                        bool IsDef) const {
    SmallVector<unsigned, 2> Indices;
    for (auto [Index, MO, Link] : enumerate(In.Sites[Inst].MI->operands(), linksOf(Inst))) {
      if (!MO.isReg() || MO.isDef() != IsDef)
        continue;
      bool IsInRoot = Link.Operand != None && Result.Places[Link.Operand].Root == Root;
      if (IsInRoot != (MO.getReg() == Virtual) ||
          (IsInRoot && (MO.isImplicit() || Link.IsUndefined)))
        return {};
      if (IsInRoot)
        Indices.push_back(Index);
    }
    return Indices;
  }

  bool foldInput(uint32_t Inst, unsigned Index) {
    MachineInstr &MI = *In.Sites[Inst].MI;
    const Placed &Place = Result.Places[linksOf(Inst)[Index].Operand];
    Step *Load = Place.IsLast ? loadOf(Inst, Place.Root) : nullptr;
    if (!Load)
      return false;
    Register Virtual = MI.getOperand(Index).getReg();
    auto Indices = soleOperands(Inst, Virtual, Place.Root, false);
    auto Keeps = [&](const MachineOperand &MO) {
      return MO.getReg() == Virtual && (MO.isTied() || MO.readsReg());
    };
    if (Indices.empty() || Indices.front() != Index || any_of(MI.all_defs(), Keeps))
      return false;
    if (Load->Kind == StepKind::Load)
      return replace(Inst, {Load}, [&] {
        return TII.foldMemoryOperand(MI, Indices, slot(Load->Number, Load->Width));
      });
    // The observer knows a folded constant by the virtual register that it defines.
    MachineInstr *Constant = In.Sites[Load->Number].MI;
    return Constant && Constant->mayLoad() && Constant->canFoldAsLoad() &&
           Constant->getOperand(0).getReg() == Virtual && !Constant->getOperand(0).getSubReg() &&
           replace(Inst, {Load}, [&] { return TII.foldMemoryOperand(MI, Indices, *Constant); });
  }

  /// A tied result is folded together with its input, if that is loaded from the same slot.
  bool foldResult(uint32_t Inst, unsigned Index) {
    MachineInstr &MI = *In.Sites[Inst].MI;
    const MachineOperand &MO = MI.getOperand(Index);
    uint8_t Root = Result.Places[linksOf(Inst)[Index].Operand].Root;
    Step *Store = MO.getSubReg() ? nullptr : storeOf(Inst, Root);
    if (!Store || soleOperands(Inst, MO.getReg(), Root, true).size() != 1)
      return false;
    SmallVector<Step *, 2> Folded{Store};
    if (MO.isTied()) {
      Step *Load = loadOf(Inst, Root);
      if (!Load || Load->Kind != StepKind::Load || Load->Number != Store->Number ||
          Load->Width != Store->Width || soleOperands(Inst, MO.getReg(), Root, false).size() != 1)
        return false;
      Folded.push_back(Load);
    }
    return replace(Inst, Folded, [&] {
      return TII.foldMemoryOperand(MI, Index, slot(Store->Number, Store->Width));
    });
  }

  /// Puts what `Fold` makes, if anything, in the place of `Inst` and of the `Folded` steps.
  bool replace(uint32_t Inst, ArrayRef<Step *> Folded, function_ref<MachineInstr *()> Fold) {
    MachineInstr &Old = *In.Sites[Inst].MI;
    // Folding may commute, so operands are matched by what they name, and that must be enough.
    SmallDenseMap<std::pair<unsigned, unsigned>, Description::Link, 8> Known;
    auto KeyOf = [](const MachineOperand &MO) {
      return std::pair<unsigned, unsigned>(MO.getReg().id(), MO.isDef());
    };
    for (auto [MO, Link] : zip(Old.operands(), linksOf(Inst))) {
      if (!MO.isReg() || !MO.getReg())
        continue;
      Description::Link First = Known.try_emplace(KeyOf(MO), Link).first->second;
      auto Root = [&](Description::Link It) {
        return It.Operand == None ? NoRegister : Result.Places[It.Operand].Root;
      };
      if (Root(First) != Root(Link) || First.IsUndefined != Link.IsUndefined)
        return false;
    }
    MachineInstr *New = Fold();
    if (!New)
      return false;
    for (Step *Each : Folded)
      Each->Kind = StepKind::Nothing;
    emit(stepsOf(Result.Before[Inst]), *New->getParent(), New);
    ThisRound.noteReplacement(Old, *New);
    if (Old.isCandidateForAdditionalCallInfo())
      MF.moveAdditionalCallInfo(&Old, New);
    if (unsigned Number = Old.peekDebugInstrNum(); Number && New->mayStore() && !Old.mayStore())
      MF.makeDebugValueSubstitution(
          {Number, 0}, {New->getDebugInstrNum(), MachineFunction::DebugOperandMemNumber});
    else if (Number)
      MF.substituteDebugValuesForInst(Old, *New, Old.getNumExplicitDefs());
    SmallVector<Description::Link, 12> Own;
    for (const MachineOperand &MO : New->operands())
      Own.push_back(MO.isReg() ? Known.lookup(KeyOf(MO)) : Description::Link());
    Old.eraseFromParent();
    rewrite(*New, Own);
    return true;
  }
};

} // namespace regproof
