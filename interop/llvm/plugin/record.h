// Writes machine code in the form that src/record.rs reads: postcard, in which an integer is
// LEB128, a list follows its length, and a variant follows its number. Nothing here judges or
// changes code.
#pragma once

#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace regproof {
using namespace llvm;

struct Writer {
  std::string Bytes;

  void number(uint64_t Value) {
    for (; Value > 0x7f; Value >>= 7)
      Bytes.push_back(static_cast<char>(Value | 0x80));
    Bytes.push_back(static_cast<char>(Value));
  }
  void signedNumber(int64_t Value) {
    number(static_cast<uint64_t>(Value) << 1 ^ static_cast<uint64_t>(Value >> 63));
  }
  void option(std::optional<uint64_t> Value) {
    number(Value.has_value());
    if (Value)
      number(*Value);
  }
  /// The first argument is the lowest bit.
  void flags(std::initializer_list<bool> Bits) {
    uint64_t All = 0;
    for (auto [Position, Bit] : enumerate(Bits))
      All |= static_cast<uint64_t>(Bit) << Position;
    number(All);
  }
  void bytes(StringRef Value) {
    number(Value.size());
    Bytes += Value;
  }
  void text(StringRef Value) { bytes(json::isUTF8(Value) ? Value.str() : json::fixUTF8(Value)); }
  template <typename Range, typename Each> void list(const Range &Items, Each Write) {
    number(std::distance(std::begin(Items), std::end(Items)));
    for (auto &&Item : Items)
      Write(Item);
  }
};

inline void writeTarget(Writer &W, const MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  W.text(Triple::getArchTypeName(MF.getTarget().getTargetTriple().getArch()));
  W.number(MF.getDataLayout().isBigEndian());
  W.list(seq(TII.getNumOpcodes()), [&](unsigned Opcode) { W.text(TII.getName(Opcode)); });
  W.list(seq(TRI.getNumRegs()), [&](unsigned Reg) {
    W.text(Reg ? TRI.getName(Reg) : "noreg");
    SmallVector<std::pair<unsigned, unsigned>> Parts;
    if (Reg)
      for (MCSubRegIndexIterator Part(Reg, &TRI); Part.isValid(); ++Part)
        Parts.emplace_back(Part.getSubRegIndex(), Part.getSubReg().id());
    W.list(Parts, [&](auto Part) {
      W.number(Part.first);
      W.number(Part.second);
    });
  });
  W.list(seq(TRI.getNumSubRegIndices()), [&](unsigned Index) {
    W.text(Index ? TRI.getSubRegIndexName(Index) : "");
    W.number(Index ? TRI.getSubRegIdxOffset(Index) : 0);
    W.number(Index ? TRI.getSubRegIdxSize(Index) : 0);
  });
  W.list(TRI.regclasses(), [&](const TargetRegisterClass *Class) {
    W.text(TRI.getRegClassName(Class));
    W.number(TRI.getRegSizeInBits(*Class).getKnownMinValue());
    W.list(*Class, [&](MCPhysReg Reg) { W.number(Reg); });
  });
}

/// What is known of where an instruction of the allocated code came from.
struct Provenance {
  /// Its position in the code before allocation, or that of the instruction that it replaced.
  std::optional<uint64_t> Original;
  bool IsReplacement = false;
  /// For each operand of a new instruction, the virtual register that it was split from.
  SmallVector<Register, 0> Origins;
};
using Provenances = DenseMap<const MachineInstr *, Provenance>;

inline auto realInstructions(const MachineBasicBlock &Block) {
  return make_filter_range(Block.instrs(),
                           [](const MachineInstr &MI) { return !MI.isDebugOrPseudoInstr(); });
}

/// Writes a function twice, and then the tables that both copies refer to.
class FunctionWriter : public Writer {
public:
  void code(const MachineFunction &MF, const Provenances &Known) {
    const TargetRegisterInfo *TRI = MF.getSubtarget().getRegisterInfo();
    const MachineRegisterInfo &MRI = MF.getRegInfo();
    list(seq(MRI.getNumVirtRegs()),
         [&](unsigned Index) { regClass(MRI.getRegClassOrNull(Register::index2VirtReg(Index))); });
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    list(seq(Frame.getObjectIndexEnd()), [&](int Index) {
      bool IsSpillSlot = Frame.isSpillSlotObjectIndex(Index) && !Frame.isDeadObjectIndex(Index);
      number(IsSpillSlot ? Frame.getObjectSize(Index) : 0);
      number(Frame.getStackID(Index) != TargetStackID::Default);
    });
    list(MF, [&](const MachineBasicBlock &Block) {
      number(Block.getNumber());
      number(Block.isEHPad());
      number(Block.hasAddressTaken());
      list(Block.successors(), [&](const MachineBasicBlock *To) { number(To->getNumber()); });
      list(Block.liveins_dbg(), [&](const auto &LiveIn) { number(LiveIn.PhysReg.id()); });
      const uint32_t *Entry = Block.getBeginClobberMask(TRI);
      option(mask(Entry || !Block.isEHPad() ? Entry : TRI->getCustomEHPadPreservedMask(MF)));
      option(mask(Block.getEndClobberMask(TRI)));
      list(realInstructions(Block), [&](const MachineInstr &MI) { inst(MI, Known.lookup(&MI)); });
    });
    ArrayRef<MachineJumpTableEntry> Tables;
    if (MF.getJumpTableInfo())
      Tables = MF.getJumpTableInfo()->getJumpTables();
    list(Tables, [&](const MachineJumpTableEntry &Table) {
      list(Table.MBBs, [&](const MachineBasicBlock *To) { number(To->getNumber()); });
    });
  }

  void tables(const MachineFunction &MF) {
    unsigned Registers = MF.getSubtarget().getRegisterInfo()->getNumRegs();
    list(seq(Registers), [&](unsigned Reg) { number(MF.getRegInfo().isReserved(Reg)); });
    list(Masks, [&](const uint32_t *Mask) {
      ArrayRef Words(Mask, MachineOperand::getRegMaskSize(Registers));
      list(Words, [&](uint32_t Word) { number(Word); });
    });
    list(Symbols, [&](const MachineOperand &Symbol) { describe(Symbol, MF); });
    list(Files, [&](const DIFile *File) { text(File ? File->getFilename() : ""); });
  }

private:
  std::vector<const uint32_t *> Masks;
  std::vector<const DIFile *> Files;
  std::vector<MachineOperand> Symbols;
  std::unordered_multimap<size_t, unsigned> SymbolsByHash;

  template <typename T> static uint64_t intern(std::vector<T> &Table, T Item) {
    size_t Position = find(Table, Item) - Table.begin();
    if (Position == Table.size())
      Table.push_back(Item);
    return Position;
  }

  std::optional<uint64_t> mask(const uint32_t *Mask) {
    return Mask ? std::optional(intern(Masks, Mask)) : std::nullopt;
  }

  unsigned symbol(const MachineOperand &MO) {
    size_t Hash = hash_value(MO);
    for (auto [Same, Position] : make_range(SymbolsByHash.equal_range(Hash)))
      if (Symbols[Position].isIdenticalTo(MO))
        return Position;
    Symbols.push_back(MO);
    Symbols.back().clearParent();
    return SymbolsByHash.emplace(Hash, Symbols.size() - 1)->second;
  }

  void describe(const MachineOperand &Symbol, const MachineFunction &MF) {
    std::string Text;
    raw_string_ostream Out(Text);
    // LLVM's own printer may number the whole module for each of the first three.
    if (Symbol.isGlobal()) {
      Out << '@' << Symbol.getGlobal()->getName();
      MachineOperand::printOperandOffset(Out, Symbol.getOffset());
    } else if (Symbol.isMetadata()) {
      Out << "!metadata";
    } else if (Symbol.isBlockAddress()) {
      Out << "blockaddress";
    } else {
      Symbol.print(Out);
    }
    text(Text);
    const Constant *Pooled = nullptr;
    if (Symbol.isCPI()) {
      const auto &Entry = MF.getConstantPool()->getConstants()[Symbol.getIndex()];
      Pooled = Entry.isMachineConstantPoolEntry() ? nullptr : Entry.Val.ConstVal;
    }
    number(Pooled && Pooled->isNullValue());
    number(Pooled && Pooled->isAllOnesValue());
  }

  void regClass(const TargetRegisterClass *Class) {
    option(Class ? std::optional(Class->getID()) : std::nullopt);
  }

  static bool isRematerializable(const MachineInstr &MI) {
    const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
#if LLVM_VERSION_MAJOR >= 22
    return TII.isReMaterializable(MI);
#else
    return TII.isTriviallyReMaterializable(MI);
#endif
  }

  void inst(const MachineInstr &MI, const Provenance &From) {
    number(MI.getOpcode());
    bool NoStore = false;
    bool AnyStore = true;
    flags({MI.isCall(), MI.isTerminator(), MI.isBundled(), MI.isCommutable(),
           MI.isSafeToMove(NoStore), MI.isSafeToMove(AnyStore), isRematerializable(MI),
           From.IsReplacement, MI.isBranch(), MI.isIndirectBranch()});
    option(From.Original);
    const DILocation *Where = MI.getDebugLoc().get();
    number(Where ? Where->getLine() : 0);
    number(Where ? intern<const DIFile *>(Files, Where->getFile()) : 0);
    list(seq(MI.getNumOperands()), [&](unsigned Index) {
      operand(MI, Index, Index < From.Origins.size() ? From.Origins[Index] : Register());
    });
  }

  void operand(const MachineInstr &MI, unsigned Index, Register Origin) {
    enum : uint8_t { Reg, Imm, Frame, Mask, Block, Symbol };
    const MachineOperand &MO = MI.getOperand(Index);
    if (MO.isReg()) {
      const TargetSubtargetInfo &Target = MI.getMF()->getSubtarget();
      number(Reg);
      number(MO.getReg().isVirtual());
      number(MO.getReg().isVirtual() ? MO.getReg().virtRegIndex() : MO.getReg().id());
      number(MO.getSubReg());
      flags({MO.isDef(), MO.isImplicit(), MO.isUndef(), MO.isEarlyClobber(), MO.isDead()});
      option(MO.isTied() ? std::optional(MI.findTiedOperandIdx(Index)) : std::nullopt);
      regClass(MI.getRegClassConstraint(Index, Target.getInstrInfo(), Target.getRegisterInfo()));
      option(Origin.isVirtual() ? std::optional(Origin.virtRegIndex()) : std::nullopt);
    } else if (MO.isImm()) {
      number(Imm);
      signedNumber(MO.getImm());
    } else if (MO.isFI()) {
      number(Frame);
      signedNumber(MO.getIndex());
    } else if (MO.isRegMask()) {
      number(Mask);
      number(intern(Masks, MO.getRegMask()));
    } else if (MO.isMBB()) {
      number(Block);
      number(MO.getMBB()->getNumber());
    } else {
      number(Symbol);
      number(symbol(MO));
    }
  }
};

} // namespace regproof
