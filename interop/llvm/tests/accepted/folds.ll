; llc-22 -O2 -mtriple=x86_64-linux-gnu -use-registers-for-deopt-values
; Model-written, after cases of the fuzzer. The assembly leaves no register, so everything is folded or remade.
declare void @collect()

; A statepoint names an argument on the stack in place of a load of it.
define void @argument_in_stack_map(i64, i64, i64, i64, i64, i64, i32 %stacked) gc "statepoint-example" {
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0) ["deopt"(i32 %stacked)]
  ret void
}

; A load of an integer is folded into its move to a vector register.
define float @load_across_banks(ptr %p, i64, i64, i64, i64, i64, i32 %stacked) {
  store volatile i32 %stacked, ptr %p
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()
  %bits = bitcast i32 %stacked to float
  ret float %bits
}

; Both inputs of the addition are undefined, and its result is in a slot.
define i32 @undefined_and_folded(i1 %again) {
entry:
  %a = freeze i32 poison
  %b = freeze i32 poison
  %sum = add i32 %a, %b
  br i1 %again, label %busy, label %done
busy:
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()
  br label %done
done:
  call void asm sideeffect "", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15}"()
  ret i32 %sum
}

; A half has a class of four bytes, and a spill of two.
define half @half(half %x) "target-features"="+avx512f" {
  call void @collect()
  ret half %x
}
