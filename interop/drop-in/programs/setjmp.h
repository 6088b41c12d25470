/* wasi-libc has no setjmp. Lua needs longjmp only for errors and coroutines, and its script has none. */
typedef int jmp_buf;
#define setjmp(buffer) ((buffer) = 0)
#define longjmp(buffer, value) __builtin_trap()
