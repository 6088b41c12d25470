// Model-written. Each function has something that the fuzzer's IR lacks, with too few registers for it.
// It includes nothing, so that it compiles for any triple.
extern "C" {
long use(long, ...);
int setjmp(void *) __attribute__((returns_twice));
}
template <int N, typename T> struct Many {
  T values[N];
  __attribute__((always_inline)) Many(volatile T *from) {
    _Pragma("unroll") for (int i = 0; i < N; i++) values[i] = *from;
  }
  __attribute__((always_inline)) void store(volatile T *to) {
    _Pragma("unroll") for (int i = 0; i < N; i++) *to = values[i];
  }
};
struct Guard {
  ~Guard();
};

long exceptions(volatile long *p, volatile double *q) {
  Many<20, long> ints(p);
  Many<20, double> floats(q);
  try {
    Guard guard;
    ints.values[3] += use(1);
    ints.values[4] += use(2);
  } catch (int code) {
    ints.values[5] += code;
  }
  ints.store(p);
  floats.store(q);
  return ints.values[0];
}

long computed_goto(volatile long *p, unsigned char *code) {
  static void *labels[] = {&&add, &&call, &&stop};
  Many<34, long> ints(p);
  goto *labels[*code++];
add:
  ints.values[0] += ints.values[33];
  goto *labels[*code++];
call:
  ints.values[1] = use(ints.values[2]);
  goto *labels[*code++];
stop:
  ints.store(p);
  return 0;
}

long returns_twice(volatile long *p, void *buffer) {
  Many<20, long> ints(p);
  if (setjmp(buffer))
    use(0);
  ints.store(p);
  return 0;
}

thread_local long counter;
long variadic(volatile long *p, ...) {
  Many<20, long> ints(p);
  __builtin_va_list list;
  __builtin_va_start(list, p);
  counter += __builtin_va_arg(list, long) + (long)__builtin_va_arg(list, double);
  __builtin_va_end(list);
  char *dynamic = (char *)__builtin_alloca(counter);
  use((long)(__UINTPTR_TYPE__)dynamic);
  ints.store(p);
  return counter;
}

// x86 leaves a remainder in $ah, and reads the second byte of a register there.
void bytes(volatile unsigned char *p, volatile unsigned *q) {
  Many<24, unsigned char> small(p);
  Many<8, unsigned> words(q);
  _Pragma("unroll") for (int i = 0; i < 8; i++) {
    small.values[i] %= small.values[i + 8];
    *p = words.values[i] >> 8;
    words.values[i] += words.values[7 - i] >> 8 & 255;
  }
  small.store(p);
  words.store(q);
}

void wide(volatile long double *p, volatile __int128 *q) {
  Many<10, long double> floats(p);
  Many<10, __int128> ints(q);
  use(0);
  _Pragma("unroll") for (int i = 0; i < 9; i++) {
    floats.values[i] = floats.values[i] * (float)floats.values[i + 1] + 1;
    ints.values[i] *= ints.values[i + 1];
  }
  floats.store(p);
  ints.store(q);
}

long maybe_uninitialised(volatile long *p, int when) {
  long value;
  if (when)
    value = *p;
  Many<34, long> ints(p);
  use(0);
  ints.store(p);
  return when ? value : 0;
}

// The vectorizers make masks, tuples and scalable vectors of this, where the target has them.
void vectors(float *__restrict a, const float *__restrict b, const short *__restrict c, int n) {
  for (int i = 0; i < n; i++) {
    float x = b[3 * i], y = b[3 * i + 1], z = b[3 * i + 2];
    if (c[i] > 7)
      a[2 * i] = x * y + z + 1.5f;
    a[2 * i + 1] = x > z ? y - c[i] : z * 3;
  }
}

long tail_call(long a, long b, long c, long d, long e, long f, long g, long h, long i, long (*next)(long, long)) {
  use(a, b, c);
  return next(a + b + c + d + e, f * g * h * i);
}
