// Model-written. Each function keeps more values live than there are registers, across something
// that an allocator must take care over. The program prints what they compute.
#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <utility>

#define APART extern "C" __attribute__((noinline))
#define WITHIN __attribute__((always_inline))

namespace {

volatile long Source = 3;

template <typename T, size_t Count> struct Many {
  std::array<T, Count> Values;

  WITHIN Many() { fill(std::make_index_sequence<Count>()); }
  WITHIN long sum() const { return add(std::make_index_sequence<Count>()); }

  template <size_t... At> WITHIN void fill(std::index_sequence<At...>) {
    ((Values[At] = static_cast<T>(Source * (At + 5) + Source)), ...);
  }
  template <size_t... At> WITHIN long add(std::index_sequence<At...>) const {
    uint64_t Sum = Source;
    ((Sum = (Sum ^ static_cast<uint64_t>(Values[At])) * 31), ...);
    return static_cast<long>(Sum >> 1);
  }
};

struct Counted {
  ~Counted() { Source = Source + 1; }
};

std::jmp_buf Buffer;

} // namespace

APART long mayThrow(long Number) {
  if (Number % 3 == 0)
    throw Number;
  return Number + Source;
}

APART long exceptions() {
  Many<long, 34> Ints;
  Many<double, 12> Floats;
  for (long Round = 0; Round < 9; ++Round) {
    try {
      Counted Guard;
      Ints.Values[0] += mayThrow(Round);
      Floats.Values[1] += 2;
      Ints.Values[1] += mayThrow(Round + 1);
    } catch (long Thrown) {
      Ints.Values[2] += Thrown + Ints.Values[0];
    }
  }
  return Ints.sum() ^ Floats.sum();
}

APART void jumpBack(long Number) { std::longjmp(Buffer, static_cast<int>(Number & 7) + 1); }

APART long returnsTwice() {
  Many<long, 34> Early;
  if (setjmp(Buffer) != 0)
    return Early.sum();
  // On this path the early values are dead, so their slots would be free for the late ones.
  Many<unsigned, 40> Late;
  mayThrow(1);
  jumpBack(Late.sum());
  return 0;
}

APART long assembly() {
  Many<long, 34> Ints;
  long Sum = 0;
#ifdef __x86_64__
  asm("mov %2, %0; add %3, %0; xchg %0, %1; mov $0, %%ebx; mov $0, %%r12d"
      : "=&r"(Sum), "+a"(Ints.Values[0])
      : "r"(Ints.Values[1]), "c"(Ints.Values[2])
      : "rbx", "r12", "cc");
#else
  asm("mov %0, %2; add %0, %0, %3; add %1, %1, %0; mov x19, 0"
      : "=&r"(Sum), "+r"(Ints.Values[0])
      : "r"(Ints.Values[1]), "r"(Ints.Values[2])
      : "x19");
#endif
  return Ints.sum() ^ Sum;
}

APART long asmGoto(long Jumps) {
  long Output = 0;
  Many<long, 34> Ints;
#ifdef __x86_64__
  asm goto("lea 7(%1), %0; test %1, %1; jnz %l2" : "=&r"(Output) : "r"(Jumps) : "cc" : Away);
#else
  asm goto("add %0, %1, 7; cbnz %1, %l2" : "=&r"(Output) : "r"(Jumps) : : Away);
#endif
  Ints.Values[3] += mayThrow(1);
Away:
  mayThrow(2);
  return Ints.sum() ^ Output;
}

APART long jumpTable() {
  Many<long, 34> Ints;
  long Carried = 1;
  for (long Round = 0; Round < 20; ++Round) {
    switch ((Round + Source) % 8) {
    case 0:
      Carried = mayThrow(1);
      [[fallthrough]];
    case 1:
      Ints.Values[0] += Carried;
      [[fallthrough]];
    case 2:
      Ints.Values[1] ^= Ints.Values[0] + mayThrow(2);
      [[fallthrough]];
    case 3:
      std::swap(Ints.Values[2], Carried);
      break;
    case 5:
      Ints.Values[4] -= Ints.Values[5];
      [[fallthrough]];
    case 6:
      Ints.Values[6] += mayThrow(4) * Carried;
      break;
    default:
      break;
    }
  }
  return Ints.sum() ^ Carried;
}

APART long computedGoto() {
  static const std::array<void *, 3> Labels{&&Add, &&Call, &&Stop};
  Many<long, 34> Ints;
  long Round = Source - Source;
Add:
  Ints.Values[0] += Ints.Values[33];
  if (++Round % 4 != 0)
    goto *Labels[Round > 9 ? 2 : Round % 2];
Call:
  Ints.Values[1] += mayThrow(1);
  goto *Labels[++Round > 9 ? 2 : Round % 2];
Stop:
  return Ints.sum();
}

APART long difference(long First, long Second) { return First - Second; }

APART long tailCall(long (*Next)(long, long)) {
  Many<long, 34> Ints;
  long Called = mayThrow(1);
  return Next(Called, Ints.sum());
}

APART long narrowValues() {
  Many<uint8_t, 20> Bytes;
  Many<unsigned, 20> Words;
  uint64_t Wide = 0;
  for (long Round = 0; Round < Source; ++Round) {
    Bytes.Values[0] += Bytes.Values[1] % (Bytes.Values[2] | 1);
    Words.Values[0] = (Words.Values[0] * 0x9e3779b9) + ((Words.Values[1] >> 8) & 255);
    mayThrow(1);
    Wide += Words.Values[0];
  }
  return Bytes.sum() ^ Words.sum() ^ static_cast<long>(Wide);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only `exceptions` passes a multiple of three.
int main() {
  std::printf("%ld\n", exceptions());
  std::printf("%ld\n", returnsTwice());
  std::printf("%ld\n", assembly());
  std::printf("%ld\n", asmGoto(0));
  std::printf("%ld\n", asmGoto(1));
  std::printf("%ld\n", jumpTable());
  std::printf("%ld\n", computedGoto());
  std::printf("%ld\n", tailCall(Source ? difference : nullptr));
  std::printf("%ld\n", narrowValues());
}
