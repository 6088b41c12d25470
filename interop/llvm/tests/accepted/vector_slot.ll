; llc-22 -O2 -mtriple=riscv64-linux-gnu
; Reduced from a case of the fuzzer. The round for vectors folds a slot into a load, and colouring then renumbers it.

define i32 @f1(i1 %cond, <4 x i32> %v43) #0 {
entry:
  %v53 = call i64 null(i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0)
  br i1 %cond, label %join76, label %b73

b73:                                              ; preds = %entry
  %v135 = extractelement <4 x i32> %v43, i32 1
  %v219 = call i64 null(i32 0, i64 0)
  br label %b217

b217:                                             ; preds = %b73
  switch i32 0, label %join220 [
    i32 1, label %b222
  ]

b222:                                             ; preds = %b217
  %v225 = xor <4 x i32> zeroinitializer, zeroinitializer
  br label %join220

join220:                                          ; preds = %b222, %b217
  %v234 = call i64 null(ptr null, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0)
  br label %join76

join76:                                           ; preds = %join220, %entry
  %v315 = phi i32 [ %v135, %join220 ], [ 0, %entry ]
  ret i32 %v315
}

attributes #0 = { "target-features"="+v" }
