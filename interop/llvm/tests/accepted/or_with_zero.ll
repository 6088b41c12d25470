; llc-22 -O2 -mtriple=riscv64-linux-gnu -regalloc=basic
; Reduced from a case of the fuzzer. An `or` with $x0 is a copy, which the spiller deletes.

define i64 @f0(i1 %v211) {
entry:
  br label %loop14

loop14:                                           ; preds = %join42, %entry
  %v20 = phi i128 [ 0, %entry ], [ 1, %join42 ]
  %v34 = phi i128 [ 0, %entry ], [ %v164, %join42 ]
  call void asm sideeffect "", "~{memory},~{x1},~{x5},~{x6},~{x7},~{x8},~{x12},~{x14},~{x15},~{x17},~{x18},~{x19},~{x20},~{x21},~{x22},~{x23},~{x24},~{x25},~{x26},~{x27},~{x29},~{x30},~{x31},~{f0},~{f1},~{f2},~{f3},~{f4},~{f5},~{f6},~{f7},~{f8},~{f9},~{f10},~{f11},~{f12},~{f14},~{f15},~{f17},~{f18},~{f19},~{f20},~{f21},~{f22},~{f23},~{f24},~{f26},~{f27},~{f28},~{f29},~{f30},~{f31}"()
  %v41 = callbr i64 asm sideeffect "", "=r,r,!i"(i64 1)
          to label %b39 [label %join42]

b39:                                              ; preds = %loop14
  call void asm sideeffect "", "~{memory},~{x5},~{x6},~{x7},~{x8},~{x9},~{x11},~{x12},~{x13},~{x14},~{x15},~{x16},~{x17},~{x18},~{x19},~{x20},~{x22},~{x23},~{x24},~{x26},~{x28},~{x29},~{x30},~{x31},~{f0},~{f1},~{f2},~{f3},~{f4},~{f5},~{f6},~{f7},~{f8},~{f9},~{f10},~{f11},~{f12},~{f13},~{f14},~{f15},~{f18},~{f19},~{f20},~{f21},~{f22},~{f23},~{f24},~{f25},~{f26},~{f29},~{f30},~{f31}"()
  %v69 = or i128 %v20, %v34
  br label %join42

join42:                                           ; preds = %b39, %loop14
  %v78 = phi i128 [ %v69, %b39 ], [ %v20, %loop14 ]
  %v164 = select i1 false, i128 0, i128 %v34
  br i1 %v211, label %loop14, label %exit15

exit15:                                           ; preds = %join42
  store i128 %v78, ptr null, align 16
  ret i64 0
}
