; The output of the asm goto is not spilled on the way that jumps, and a load then overwrites it.
target triple = "x86_64-unknown-linux-gnu"

define { ptr, i32 } @f0(ptr %memory) {
entry:
  br label %loop10

loop10:                                           ; preds = %join20, %entry
  %v13 = phi i64 [ 0, %entry ], [ %v19, %join20 ]
  %v19 = callbr i64 asm sideeffect "", "=r,r,!i,~{rbx},~{rsi},~{r10},~{r14},~{xmm1},~{xmm2},~{xmm8},~{xmm13},~{xmm15}"(i64 %v13)
          to label %join20 [label %join20]

join20:                                           ; preds = %loop10, %loop10
  %v25 = load volatile i32, ptr %memory, align 4
  %v62 = call i64 asm sideeffect "", "=r,0,r,~{rax},~{rdx},~{rsi},~{r11},~{r12},~{r13},~{r15},~{xmm4},~{xmm5},~{xmm6},~{xmm10},~{xmm12}"(i64 0, i64 0)
  %v65 = call i64 null(ptr null, ptr %memory, ptr %memory, ptr null)
  br label %loop10
}
