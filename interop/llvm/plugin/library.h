// The library of interop/llvm-allocator, and the messages to and from it. Its src/messages.rs has
// the same types, and says what their fields mean.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/Error.h"
#include <array>
#include <cstdlib>

namespace regproof {
using namespace llvm;

constexpr unsigned MaxRegisters = 64;
constexpr uint8_t NoRegister = UINT8_MAX;
constexpr uint32_t None = UINT32_MAX;

/// The set of `Root` alone, or none for `NoRegister`.
inline uint64_t only(uint8_t Root) { return Root < MaxRegisters ? uint64_t{1} << Root : 0; }

template <typename T> struct List {
  const T *Data;
  size_t Length;

  const T &operator[](size_t Index) const { return Data[Index]; }
  const T *begin() const { return Data; }
  const T *end() const { return Data + Length; }
};

template <typename Items> auto listOf(const Items &All) {
  return List<typename Items::value_type>{All.data(), All.size()};
}

struct Span {
  uint32_t Start = 0, End = 0;

  auto indices() const { return seq(Start, End); }
};

struct RegisterInfo {
  uint8_t Bank;
  bool IsSaved;
};
struct BankInfo {
  uint8_t Narrowest, Widest;
};
struct ValueInfo {
  uint32_t Source;
  uint8_t Bank, Hint;
};
struct BlockInfo {
  Span Insts, Phis, Edges;
  float Frequency = 0;
};
struct EdgeInfo {
  uint32_t Target, Inputs;
  bool CanSplit;
};
struct InstInfo {
  Span Operands;
  uint32_t Clobbers = 0;
  bool IsConstant = false, ReturnsTwice = false;
};
enum class Role : uint8_t { Input, Output, EarlyOutput };
enum class Policy : uint8_t { Reg, Subset, Fixed, Given, Tied, Merged };
struct OperandInfo {
  uint32_t Value;
  Role Does;
  Policy Where;
  uint8_t Number, Width;
};
struct Query {
  uint32_t Value, Block, Inst;
};

struct Request {
  List<RegisterInfo> Registers;
  List<BankInfo> Banks;
  List<uint64_t> Subsets, Clobbers;
  List<ValueInfo> Values;
  List<BlockInfo> Blocks;
  List<uint32_t> Phis;
  List<EdgeInfo> Edges;
  List<uint32_t> PhiInputs;
  List<InstInfo> Insts;
  List<OperandInfo> Operands;
  List<Query> Queries;
  bool NeedsValidation;
};

struct Placed {
  uint8_t Root, Width;
  bool IsLast;
};
enum class StepKind : uint8_t { Nothing, Copy, Load, Store, Remake };
struct Step {
  StepKind Kind;
  uint8_t From, To, Width;
  bool IsLast;
  uint32_t Number;
};
struct Split {
  uint32_t Block, Edge;
  Span Steps;
};
struct Live {
  uint64_t Roots;
  std::array<uint8_t, MaxRegisters> Widths;
};

struct Answer {
  List<Placed> Places;
  List<Step> Steps;
  List<Span> Before;
  List<Split> Splits;
  List<Live> LiveIns;
  List<Step> Found;
};

enum class Finding : uint8_t { Accepted, Wrong, Unchecked };

/// One thread's session with the library.
class Library {
public:
  static Library &get() {
    thread_local Library Own;
    return Own;
  }

  /// Returns why there is no answer, or nothing if there is one.
  StringRef allocate(const Request &Function, Answer &Result) const {
    List<char> Refusal = Allocate(Session, &Function, &Result);
    return {Refusal.Data, Refusal.Length};
  }

  Finding inspect(StringRef Records) const {
    List<char> Bytes = listOf(Records);
    return Inspect(Session, &Bytes);
  }

  Library(const Library &) = delete;
  Library &operator=(const Library &) = delete;

private:
  void *Session = nullptr;
  void *(*Open)(const List<char> *) = nullptr;
  void (*Close)(void *) = nullptr;
  List<char> (*Allocate)(void *, const Request *, Answer *) = nullptr;
  Finding (*Inspect)(void *, const List<char> *) = nullptr;

  Library() {
    const char *Path = std::getenv("REGPROOF_LLVM_ALLOCATOR");
    const char *Settings = std::getenv("REGPROOF_ALLOCATOR_SETTINGS");
    if (!Path || !Settings)
      reportFatalUsageError("regproof's plugin was not started by `regproof llvm --allocate`");
    std::string Cause;
    auto Loaded = sys::DynamicLibrary::getPermanentLibrary(Path, &Cause);
    if (!Loaded.isValid())
      reportFatalUsageError(Twine("regproof cannot load its allocator: ") + Cause);
    auto Find = [&](auto *&Function, const char *Name) {
      Function = reinterpret_cast<decltype(+Function)>(Loaded.getAddressOfSymbol(Name));
      return Function != nullptr;
    };
    List<char> Text = listOf(StringRef(Settings));
    if (Find(Open, "regproof_llvm_open") && Find(Close, "regproof_llvm_close") &&
        Find(Allocate, "regproof_llvm_allocate") && Find(Inspect, "regproof_llvm_inspect"))
      Session = Open(&Text);
    if (!Session)
      reportFatalUsageError(Twine(Path) + " is not the allocator of this build of regproof");
  }

  ~Library() { Close(Session); }
};

} // namespace regproof
