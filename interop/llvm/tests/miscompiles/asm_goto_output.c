/* Model-written, after a finding of the fuzzer; a comment on llvm-project#20571 describes the same gap.
   At -O2, LLVM 22.1.8 spills an output of `asm goto` only on the way that does not jump. */
#define ALL __asm__ volatile("" ::: "rax","rbx","rcx","rdx","rsi","rdi","rbp","r8","r9","r10","r11","r12","r13","r14","r15","memory")
__attribute__((noinline)) long f(long x, volatile int *c) {
  long y;
  __asm__ goto("leaq 1(%1), %0; jmp %l[taken]" : "=r"(y) : "r"(x) : : taken);
  *c = 1;
taken:
  ALL;
  return y;
}

/* The status is 0 if `f` is compiled rightly. */
int main(void) {
  int c;
  return f(1234566, &c) != 1234567;
}
