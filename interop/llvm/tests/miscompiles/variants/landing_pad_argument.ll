; An argument is not reloaded into a register that the unwinder clobbers.
target triple = "aarch64-unknown-linux-gnu"

define i64 @f2(i64 %a0) personality ptr null {
entry:
  %v17 = invoke i64 null(i64 0, i64 %a0, i64 0, i32 0, i64 0, i32 0, i64 0, i64 0, i64 0)
          to label %b15 unwind label %b16

b15:                                              ; preds = %entry
  ret i64 0

b16:                                              ; preds = %entry
  %v19 = landingpad { ptr, i32 }
          catch ptr null
  %v26 = call i64 null(i64 0, i64 %a0, ptr null)
  ret i64 %v26
}
