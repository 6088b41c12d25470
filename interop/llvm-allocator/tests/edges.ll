; Model-written. Both functions need moves on an edge that must get a block of its own.
target triple = "x86_64-linux-gnu"

declare i64 @g(i64)

define i64 @table(i64 %a, i64 %b) {
entry:
  switch i64 %a, label %last [ i64 0, label %zero  i64 1, label %one  i64 2, label %two  i64 3, label %three  i64 4, label %four ]
zero:
  call i64 @g(i64 0)
  br label %one
one:
  call i64 @g(i64 %b)
  br label %two
two:
  call i64 @g(i64 %b)
  br label %three
three:
  call i64 @g(i64 %b)
  br label %four
four:
  call i64 @g(i64 %b)
  br label %last
last:
  ret i64 %b
}

declare i64 @three(i64, i64, i64)

define i64 @neighbours(i64 %a, i64 %b, i64 %c, ptr %flag) {
entry:
  br label %loop
loop:
  %rare = load volatile i1, ptr %flag
  br i1 %rare, label %join, label %other, !prof !{!"branch_weights", i32 1, i32 1000}
join:
  %all = call i64 @three(i64 %a, i64 %b, i64 %c)
  ret i64 %all
other:
  call void asm sideeffect "", "~{rdi},~{rsi},~{rdx}"()
  %again = load volatile i1, ptr %flag
  br i1 %again, label %loop, label %join
}
