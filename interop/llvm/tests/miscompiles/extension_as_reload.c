/* Model-written, after a finding of the fuzzer. As in lost_extension.c, but the extension becomes a plain reload. */
#define ALL __asm__ volatile("" ::: "$1","$2","$3","$4","$5","$6","$7","$8","$9","$10","$11","$12","$13","$14","$15","$16","$17","$18","$19","$20","$21","$22","$23","$24","$25","$28","$30","$31","memory")
void f(long x, volatile long *p, int c) {
  ALL;
  if (c) { ALL; *p = (int)x; }
}
