; llc-22 -O2 -mtriple=riscv64-linux-gnu -mattr=+v,+zba
; Model-written. Vector registers have a round of their own, in which a group of eight is spilled or remade.
define void @group(ptr %p, i32 %word, i64 %wide) {
  %first = insertelement <vscale x 16 x i32> poison, i32 %word, i32 0
  %splat = shufflevector <vscale x 16 x i32> %first, <vscale x 16 x i32> poison, <vscale x 16 x i32> zeroinitializer
  store volatile <vscale x 16 x i32> %splat, ptr %p
  %a = load volatile <vscale x 16 x i32>, ptr %p
  %b = load volatile <vscale x 16 x i32>, ptr %p
  %c = load volatile <vscale x 16 x i32>, ptr %p
  %d = load volatile <vscale x 16 x i32>, ptr %p
  %e = load volatile <vscale x 16 x i32>, ptr %p
  store volatile <vscale x 16 x i32> %e, ptr %p
  store volatile <vscale x 16 x i32> %d, ptr %p
  store volatile <vscale x 16 x i32> %c, ptr %p
  store volatile <vscale x 16 x i32> %b, ptr %p
  store volatile <vscale x 16 x i32> %a, ptr %p
  store volatile <vscale x 16 x i32> %splat, ptr %p
  store volatile i32 %word, ptr %p
  ret void
}
