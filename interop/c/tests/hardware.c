// What real machines and allocators do. Each case is built twice: right, and with one fault.
// The right ones are dumped, and the Rust test compares that text.

#include "expect.h"

#define NOWHERE regproof_at(REGPROOF_AT_NOWHERE, 0)
#define CONSTANT(value) regproof_at(REGPROOF_AT_CONSTANT, value)
#define OUT(offset) regproof_at(REGPROOF_AT_OUT, offset)
#define MOVE(inst, from, to, size) regproof_allocation_add_move(a, inst, from, to, size, 0)

enum { R0, R1, R2, ZERO, D0, S0, S1, D1, S2, S3, FLAGS };
enum { INT, DOUBLE, SINGLE, CC, I32, REF };
enum { LOW, ORDER, OR_ZERO };

static void describe_machine(void) {
  m = regproof_machine_parse("machine m {\nclass int size 8\nregs r0 r1 r2\nwidths 4\n"
                             "byte_order little\nupper_bits ignored\n}");
  EXPECT(regproof_machine_add_reg(m, "zero", INT, REGPROOF_REG_ZERO) == ZERO);
  regproof_machine_add_class(m, "double", 8);
  regproof_machine_add_class(m, "single", 4);
  regproof_machine_add_class(m, "cc", 4);
  const char *names[] = {"d0", "s0", "s1", "d1", "s2", "s3"};
  for (int at = 0; at < 6; at++) {
    regproof_machine_add_reg(m, names[at], at % 3 ? SINGLE : DOUBLE, REGPROOF_REG_VOLATILE);
    if (at % 3) regproof_machine_add_overlap(m, D0 + at - at % 3, D0 + at);
  }
  regproof_machine_add_reg(m, "flags", CC, REGPROOF_REG_VOLATILE);
  regproof_machine_add_type(m, "i32", INT, 4, REGPROOF_TRACE_NONE);
  regproof_machine_add_type(m, "ref", INT, 0, REGPROOF_TRACE_GC);
  regproof_machine_add_set(m, "low", (int32_t[]){R0, R1}, 2);
  regproof_machine_add_set(m, "order", (int32_t[]){R0, R1, R2}, 3);
  regproof_machine_add_set(m, "or_zero", (int32_t[]){R0, ZERO}, 2);
  regproof_machine_order_parts(m);
  regproof_machine_set_rest(m, INT, 4, REGPROOF_REST_ZEROED);
  regproof_machine_set_rest(m, SINGLE, 4, REGPROOF_REST_KEPT);
  regproof_machine_set_immovable(m, CC);
  regproof_machine_allow_exchange(m, INT);
  regproof_machine_allow_cross_move(m, INT, DOUBLE, 8);
  regproof_machine_allow_constant_store(m, 8);
  regproof_machine_allow_constant_operands(m);
  regproof_machine_set_slot_align(m, 4);
}

static int32_t value(int32_t type) { return regproof_function_add_value(f, NULL, type); }

static int32_t inst(const char *name, uint32_t flags) {
  return regproof_function_add_inst(f, name, 0, flags);
}

// Instruction 0 gives v0 and v1 in r0 and r1.
static void arguments(int32_t type) {
  inst("entry", 0);
  OPERAND(0, OUTPUT, value(type), FIXED, R0), OPERAND(0, OUTPUT, value(type), FIXED, R1);
  LOCATE(0, REG(R0), REG(R1));
}

// Adds an instruction that reads one value.
static int32_t use(int32_t block, int32_t read, regproof_location at) {
  int32_t user = regproof_function_add_inst(f, "use", block, 0);
  OPERAND(user, INPUT, read, ANY, 0), LOCATE(user, at);
  return user;
}

static void tied_either(int faulty) {
  arguments(INT), inst("add", 0);
  OPERAND(1, OUTPUT, value(INT), TIED_EITHER, regproof_either(0, 1));
  OPERAND(1, INPUT, 0, REG, 0), OPERAND(1, INPUT, 1, REG, 0);
  LOCATE(1, REG(faulty ? R2 : R1), REG(R0), REG(R1));
  regproof_function_set_hint(f, 2, R1);
}

static void tied_in_unaligned_slot(int faulty) {
  arguments(INT), inst("inc", 0), MOVE(1, REG(R0), SLOT(4), 0);
  OPERAND(1, OUTPUT, value(INT), TIED_ANY, 0), OPERAND(1, INPUT, 0, ANY, 0);
  LOCATE(1, SLOT(faulty ? 12 : 4), SLOT(4));
  regproof_allocation_set_frame_size(a, 20);
}

static void consecutive(int faulty) {
  inst("ld2", 0);
  OPERAND(0, OUTPUT, value(INT), SUBSET, LOW), OPERAND(0, OUTPUT, value(INT), NEXT, ORDER);
  LOCATE(0, REG(R0), REG(faulty ? R2 : R1));
}

static void landing_pad(int faulty) {
  arguments(INT), inst("invoke", 0);
  regproof_function_add_block(f, NULL, 0);
  regproof_function_set_unsplittable(f, 0, regproof_function_add_edge(f, 0, 1, NULL, 0));
  regproof_function_add_inst(f, "landingpad", 1, 0);
  OPERAND(2, OUTPUT, value(INT), GIVEN, R0), LOCATE(2, REG(R0));
  MOVE(2, REG(R1), REG(faulty ? R0 : R2), 0);
}

static void unsplittable(int faulty) {
  arguments(INT), inst("goto", 0);
  regproof_function_add_block(f, NULL, 0);
  for (int edge = 0; edge < 3; edge++) regproof_function_add_edge(f, 0, 1, NULL, 0);
  regproof_function_set_unsplittable(f, 0, 2), regproof_function_set_unsplittable(f, 0, 0);
  regproof_allocation_add_edge_move(a, 0, faulty ? 0 : 1, REG(R0), REG(R2), 0, 0);
  use(1, 0, REG(R0));
}

static void undefined(int faulty) {
  inst("undef", 0);
  if (faulty) OPERAND(0, OUTPUT, value(INT), REG, 0), LOCATE(0, REG(R0));
  else OPERAND(0, OUTPUT, value(INT), UNDEFINED, 0), LOCATE(0, NOWHERE);
  use(0, 0, REG(R2));
}

static void part(int faulty) {
  arguments(INT), inst("trunc", 0);
  OPERAND(1, OUTPUT, value(I32), PART, faulty ? 4 : 0), OPERAND(1, INPUT, 0, UNREAD, 0);
  LOCATE(1, NOWHERE, NOWHERE), use(0, 2, REG(R0));
}

static void zero_extension(int faulty) {
  arguments(I32), inst("const", REGPROOF_INST_CONSTANT | REGPROOF_INST_ZERO);
  OPERAND(1, OUTPUT, value(INT), REG, 0), LOCATE(1, CONSTANT(2));
  inst("zext", 0), OPERAND(2, OUTPUT, value(INT), INSERT, 0);
  OPERAND(2, INPUT, 2, UNREAD, 0), OPERAND(2, INPUT, 0, UNREAD, 0);
  LOCATE(2, NOWHERE, NOWHERE, NOWHERE);
  MOVE(use(0, 3, REG(R2)), REG(R0), REG(R2), faulty ? 8 : 4);
}

static void by_halves(int faulty) {
  inst("load", 0), OPERAND(0, OUTPUT, value(DOUBLE), REG, 0), LOCATE(0, REG(D0));
  use(0, 0, REG(D1));
  MOVE(1, REG(faulty ? S1 : S0), REG(S2), 0), MOVE(1, REG(faulty ? S0 : S1), REG(S3), 0);
}

static void across_classes(int faulty) {
  arguments(INT), use(0, 0, REG(R2));
  MOVE(1, REG(R0), REG(D0), 8), MOVE(1, REG(faulty ? D1 : D0), REG(R2), 8);
}

static void exchange(int faulty) {
  arguments(INT), use(0, 0, REG(R1));
  regproof_allocation_add_move(a, 1, REG(R1), REG(faulty ? R2 : R0), 0, REGPROOF_MOVE_EXCHANGE);
  // An exchange takes two numbers.
  EXPECT(MOVE(1, REG(R0), REG(R2), 0) == 2);
}

static void constants(int faulty) {
  inst("const", REGPROOF_INST_CONSTANT | (faulty ? 0 : REGPROOF_INST_ZERO));
  OPERAND(0, OUTPUT, value(INT), REG, 0), LOCATE(0, CONSTANT(0));
  inst("call", 0), MOVE(1, CONSTANT(0), OUT(0), 8);
  OPERAND(1, INPUT, 0, OUT, 0), OPERAND(1, INPUT, 0, ANY, 0), OPERAND(1, INPUT, 0, SUBSET, OR_ZERO);
  LOCATE(1, OUT(0), CONSTANT(0), REG(ZERO));
}

// The compare is dropped, and made where its flags are needed.
static void remake(int faulty) {
  arguments(INT), inst("cmp", REGPROOF_INST_PURE);
  OPERAND(1, OUTPUT, value(CC), REG, 0), OPERAND(1, INPUT, 0, REG, 0), LOCATE(1, NOWHERE, NOWHERE);
  int32_t made = regproof_allocation_add_remake(a, 2, (regproof_location[]){REG(faulty ? R1 : R0)}, 1);
  inst("jcc", 0), OPERAND(2, INPUT, 2, REG, 0), LOCATE(2, REG(FLAGS));
  MOVE(2, regproof_at(REGPROOF_AT_REMAKE, made), REG(FLAGS), 0);
}

static void immovable(int faulty) {
  inst("cmp", 0), OPERAND(0, OUTPUT, value(CC), REG, 0), LOCATE(0, REG(FLAGS));
  use(0, 0, REG(FLAGS)), regproof_allocation_set_frame_size(a, 4);
  if (faulty) MOVE(1, REG(FLAGS), SLOT(0), 0);
}

static void no_call(int faulty) {
  arguments(INT), inst("op", faulty ? 0 : REGPROOF_INST_NO_CALL), MOVE(1, REG(R0), OUT(0), 0);
  inst("abort", REGPROOF_INST_NO_RETURN), OPERAND(2, INPUT, 0, OUT, 0), LOCATE(2, OUT(0));
}

static void derived(int faulty) {
  arguments(REF), regproof_function_set_base(f, 1, 0), inst("poll", REGPROOF_INST_SAFEPOINT);
  regproof_allocation_add_root(a, 1, 0, REG(R0));
  EXPECT(regproof_allocation_add_derived_root(a, 1, 1, REG(R1), faulty ? NOWHERE : REG(R0)) == 1);
  use(0, 1, REG(R1));
}

static void returns_twice(int faulty) {
  arguments(INT), inst("setjmp", REGPROOF_INST_RETURNS_TWICE), MOVE(1, REG(R0), SLOT(0), 0);
  use(0, 0, SLOT(0)), inst("longjmp", 0), regproof_function_clobber(f, 3, R0);
  MOVE(3, REG(R1), SLOT(faulty ? 0 : 8), 0), regproof_allocation_set_frame_size(a, 16);
}

static void build(void (*describe)(int), int faulty) {
  release(), describe_machine();
  f = regproof_function_new(m), a = regproof_allocation_new();
  regproof_function_add_block(f, NULL, 0);
  describe(faulty);
}

// The machine is printed only before the first function.
static void twins(const char *name, void (*describe)(int), const char *rule) {
  static int printed;
  char *text;
  build(describe, 1);
  if (check() != REGPROOF_WRONG_ALLOCATION || strcmp(regproof_error_rule(error), rule) != 0)
    printf("faulty %s: `%s`: %s\n", name, regproof_error_rule(error), regproof_error_message(error));
  build(describe, 0);
  if (check() != REGPROOF_OK) printf("right %s: %s\n", name, regproof_error_message(error));
  EXPECT(regproof_dump(f, a, name, &text, NULL) == REGPROOF_OK);
  printf("%s", printed++ ? strstr(text, "\nfunction ") : text);
  regproof_text_free(text);
}

#define TWINS(describe, rule) twins(#describe, describe, rule)

int main(void) {
  TWINS(tied_either, "tie_holds");
  TWINS(tied_in_unaligned_slot, "tie_holds");
  TWINS(consecutive, "fits_policy");
  TWINS(landing_pad, "in_place");
  TWINS(unsplittable, "edge_splits");
  TWINS(undefined, "redefine");
  TWINS(part, "redefine");
  TWINS(zero_extension, "redefine");
  TWINS(by_halves, "redefine");
  TWINS(across_classes, "redefine");
  TWINS(exchange, "redefine");
  TWINS(constants, "constant");
  TWINS(remake, "redefine");
  TWINS(immovable, "fits_policy");
  TWINS(no_call, "expire");
  TWINS(derived, "root_fits");
  TWINS(returns_twice, "second_return");

  // The read that fails is the remake's.
  build(remake, 1), check();
  int32_t read = regproof_error_steps(error) - 1;
  EXPECT(FIELD(read, INST) == 2 && FIELD(read, MOVE) == 0 && FIELD(read, VALUE) == 0);
  EXPECT(regproof_error_location(error, read) == REG(R1));
  build(tied_in_unaligned_slot, 0), regproof_machine_align_operands(m), regproof_function_free(f);
  f = regproof_function_new(m), regproof_function_add_block(f, NULL, 0), tied_in_unaligned_slot(0);
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && says("aligned"));
  build(landing_pad, 0), regproof_function_add_edge(f, 0, 1, NULL, 0);
  EXPECT(check() == REGPROOF_MALFORMED_FUNCTION && says("unsplittable") && FIELD(0, EDGE) == 1);
  release();
  return 0;
}
