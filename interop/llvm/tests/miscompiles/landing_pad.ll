; Model-written, after the symptom of llvm-project#216477. For AArch64 at -O0, LLVM 22.1.8 gives a value $x1
; in a landing pad that ignores its selector, and does not reload it there.
declare void @throws()
declare void @take(i64, i64, ptr)
declare i32 @__gxx_personality_v0(...)

define void @f(i64 %first, i64 %second, i1 %which) personality ptr @__gxx_personality_v0 {
entry:
  br i1 %which, label %left, label %right
left:
  invoke void @throws() to label %done unwind label %pad
right:
  invoke void @throws() to label %done unwind label %pad
pad:
  %a = phi i64 [ %first, %left ], [ %second, %right ]
  %b = phi i64 [ %second, %left ], [ %first, %right ]
  %caught = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %caught, 0
  call void @take(i64 %a, i64 %b, ptr %exception)
  ret void
done:
  ret void
}
