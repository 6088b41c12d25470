; The spill of a sign extension is deleted, and a shift then overwrites its register.
target triple = "mips64el-unknown-linux-gnuabi64"

define i64 @f1(i1 %v89) personality ptr null {
entry:
  br label %b59

b59:                                              ; preds = %join61, %entry
  %v27 = phi i128 [ 0, %entry ], [ %v84, %join61 ]
  %v66 = invoke i64 null(float 0.000000e+00, float 0.000000e+00, float 0.000000e+00, i128 0, i64 0, float 0.000000e+00, i64 0, float 0.000000e+00)
          to label %join61 unwind label %b65

b65:                                              ; preds = %b59
  %v68 = landingpad { ptr, i32 }
          catch ptr null
  %v78 = trunc i128 %v27 to i32
  %v79 = sext i32 %v78 to i128
  br label %join61

join61:                                           ; preds = %b65, %b59
  %v84 = phi i128 [ %v79, %b65 ], [ %v27, %b59 ]
  br i1 %v89, label %b59, label %exit23

exit23:                                           ; preds = %join61
  call void asm sideeffect "", "~{memory},~{$1},~{$2},~{$3},~{$4},~{$5},~{$6},~{$7},~{$8},~{$9},~{$10},~{$11},~{$12},~{$13},~{$14},~{$15},~{$16},~{$17},~{$18},~{$19},~{$20},~{$21},~{$22},~{$23},~{$24},~{$25},~{$28},~{$30},~{$31},~{$f0},~{$f1},~{$f2},~{$f3},~{$f4},~{$f5},~{$f6},~{$f7},~{$f8},~{$f9},~{$f10},~{$f11},~{$f12},~{$f13},~{$f14},~{$f15},~{$f16},~{$f17},~{$f18},~{$f19},~{$f20},~{$f21},~{$f22},~{$f23},~{$f24},~{$f25},~{$f26},~{$f27},~{$f28},~{$f29},~{$f30},~{$f31}"()
  %v172 = call i64 null(i128 %v84, float 0.000000e+00, i128 0, i128 0, i32 0)
  ret i64 %v172
}
