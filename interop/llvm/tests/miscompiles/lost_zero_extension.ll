; Model-written, after a finding of the fuzzer. For x86-64 at -O2, LLVM 22.1.8 takes the `movl` that zero-extends %x
; for a copy, and deletes it when it spills %x. The status is 0 if @f is compiled rightly.
@seen = internal global i64 0
@trips = internal global i32 2

define void @f(i64 %first) noinline {
entry:
  br label %loop
loop:
  %x = phi i64 [ %first, %entry ], [ %extended, %latch ]
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()
  store volatile i64 %x, ptr @seen
  callbr void asm sideeffect "", "!i"() to label %narrow [label %narrow]
narrow:
  %low = trunc i64 %x to i32
  br label %widen
widen:
  %extended = zext i32 %low to i64
  br label %latch
latch:
  %trips = load volatile i32, ptr @trips
  %left = sub i32 %trips, 1
  store volatile i32 %left, ptr @trips
  %again = icmp ne i32 %left, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}

define i32 @main() {
  call void @f(i64 4294967297)
  %last = load volatile i64, ptr @seen
  %wrong = icmp ne i64 %last, 1
  %status = zext i1 %wrong to i32
  ret i32 %status
}
