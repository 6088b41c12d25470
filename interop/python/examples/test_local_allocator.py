"""Fuzzes the example allocator, as its author would from pytest."""

import regproof
from local_allocator import allocate

FEATURES = "classes,branches,loops,critical-edges,phis,cyclic-phis,fixed,tied,clobbers"

# What a compiler for x86-64 hands its allocator. A dump of real functions is better.
DUMP = """
function power for x64 {
b0:
  v0:int(rdi), v1:int(rsi) = "entry"
  v2:int = "const" 1
  "jump" -> b1
b1:
  v3:int = phi b0 v2, b2 v5
  v4:int = phi b0 v1, b2 v7
  "branch" v4 -> b2, b3
b2:
  v5:int(rax) = "call" v3(rdi), v0(rsi) clobbers(volatile)
  v6:int(tied 0) = "shift" v4, v2(rcx)
  v7:int(rax), v8:int(rdx) = "divide" v6(rax), v0
  "jump" -> b1
b3:
  "return" v3(rax)
}
"""


def test_on_x64() -> None:
    regproof.fuzz(
        allocate, machine=regproof.builtin_machine("x64"), only=FEATURES, cases=300
    )


def test_on_functions_like_the_compilers() -> None:
    summary = regproof.fuzz(allocate, like=regproof.parse(DUMP), cases=300)
    assert summary.declined == 0
