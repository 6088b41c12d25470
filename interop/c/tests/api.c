// Every call, with right arguments and with wrong ones.

#include "expect.h"

enum { R0, R1, R2, R3, TMP, SP, H0 };
enum { INT, HALF, REF, INNER, BOX };

static void describe_machine(void) {
  m = regproof_machine_parse("machine m {\nclass int size 8\nregs r0 r1 r2\n}");
  EXPECT(regproof_machine_add_reg(m, "r3", 0, REGPROOF_REG_SAVED) == R3);
  regproof_machine_add_reg(m, "tmp", 0, REGPROOF_REG_SCRATCH);
  regproof_machine_add_reg(m, "sp", 0, REGPROOF_REG_RESERVED);
  EXPECT(regproof_machine_add_class(m, "half", 4) == 1);
  regproof_machine_add_reg(m, "h0", 1, REGPROOF_REG_VOLATILE);
  regproof_machine_add_overlap(m, R0, H0);
  regproof_machine_allow_width(m, 0, 4);
  regproof_machine_allow_stack_move(m, 8);
  regproof_machine_set_byte_order(m, REGPROOF_BYTE_ORDER_LITTLE);
  regproof_machine_ignore_upper_bits(m);
  regproof_machine_set_argument_align(m, 4);
  regproof_machine_set_home_space(m, 32);
  EXPECT(regproof_machine_add_type(m, "ref", 0, 0, REGPROOF_TRACE_GC) == REF);
  regproof_machine_add_type(m, "inner", 0, 0, REGPROOF_TRACE_INTERIOR);
  regproof_machine_add_type(m, "box", 0, 4, REGPROOF_TRACE_BOXED);
  regproof_machine_add_type(m, "i8", 0, 1, REGPROOF_TRACE_NONE);
  regproof_machine_add_set(m, "low", (int32_t[]){R0, R1}, 2);
}

// A correct allocation with all that the interface can say. The Rust test compares its dump.
static void describe(void) {
  release();
  describe_machine();
  f = regproof_function_new(m);
  a = regproof_allocation_new();
  for (int value = 0; value < 7; value++)
    regproof_function_add_value(f, value == 4 ? "x \xff\"" : NULL, value == 1 ? REF : INT);
  for (int block = 0; block < 3; block++)
    regproof_function_add_block(f, block == 1 ? "loop" : NULL, block == 2 ? REGPROOF_BLOCK_OSR : 0);
  regproof_function_add_inst(f, "osr", 2, 0);
  EXPECT(regproof_function_add_inst(f, "entry", 0, 0) == 1);
  OPERAND(1, OUTPUT, 0, ARG, 0), OPERAND(1, OUTPUT, 1, FIXED, R3);
  LOCATE(1, regproof_at(REGPROOF_AT_ARG, 0), REG(R3));
  regproof_function_add_inst(f, "const", 0, REGPROOF_INST_CONSTANT);
  OPERAND(2, OUTPUT, 2, REG, 0);
  LOCATE(2, regproof_at(REGPROOF_AT_CONSTANT, 2));
  regproof_function_add_inst(f, "call", 0, REGPROOF_INST_SAFEPOINT);
  OPERAND(3, INPUT, 0, OUT, 8), OPERAND(3, TEMP, REF, STACK, 0), OPERAND(3, SNAPSHOT, 1, ANY, 0);
  LOCATE(3, regproof_at(REGPROOF_AT_OUT, 8), SLOT(0), REG(R3));
  regproof_function_clobber_set(f, 3, 0);
  regproof_function_clobber(f, 3, R2);
  regproof_allocation_set_frame_size(a, 8);
  regproof_allocation_set_frame_align(a, 8);
  regproof_allocation_set_outgoing_size(a, 32);
  regproof_allocation_set_saved(a, (int32_t[]){R3}, 1);
  regproof_allocation_add_move(a, 3, regproof_at(REGPROOF_AT_ARG, 0), regproof_at(REGPROOF_AT_OUT, 8), 8, 0);
  regproof_allocation_add_root(a, 3, 1, REG(R3));
  EXPECT(regproof_allocation_add_temp_root(a, 3, 0, SLOT(0)) == 1);
  regproof_function_add_inst(f, "jump", 0, 0);
  OPERAND(4, EARLY_OUTPUT, 3, SUBSET, 0), OPERAND(4, LATE_INPUT, 2, REG, 0);
  LOCATE(4, REG(R0), REG(R1));
  regproof_allocation_add_move(a, 4, regproof_at(REGPROOF_AT_CONSTANT, 2), REG(R1), 0, 0);
  regproof_function_add_edge(f, 0, 1, (int32_t[]){3, 2}, 2);
  regproof_function_add_param(f, 1, 4);
  EXPECT(regproof_function_add_param(f, 1, 5) == 1);
  regproof_function_add_inst(f, "add", 1, 0);
  OPERAND(5, OUTPUT, 4, TIED, 0), OPERAND(5, OUTPUT, 6, SAME, 1), OPERAND(5, INPUT, 4, REG, 0);
  OPERAND(5, INPUT, 5, ANY, 0), OPERAND(5, RECOVERED, 4, ANY, 0), OPERAND(5, EARLY_SNAPSHOT, 5, ANY, 0);
  LOCATE(5, REG(R0), regproof_at(REGPROOF_AT_NOWHERE, 0), REG(R0), REG(R1), REG(R0), REG(R1));
  regproof_function_add_inst(f, "poll", 1, REGPROOF_INST_LIVE_SAFEPOINT);
  regproof_allocation_keep_live(a, 6, R0);
  regproof_allocation_keep_live(a, 6, R1);
  regproof_function_add_edge(f, 1, 1, (int32_t[]){6, 4}, 2);
  regproof_allocation_add_edge_move(a, 1, 0, REG(R0), REG(R1), 0, 0);
  EXPECT(regproof_allocation_add_edge_move(a, 1, 0, REG(R1), REG(R0), 0, REGPROOF_MOVE_PARALLEL) == 1);
  regproof_allocation_add_label_range(a, regproof_function_add_label(f, 5), 5, 7, REG(R1));
}

static void correct(void) {
  describe();
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_CLASS, "half") == 1);
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_REG, "sp") == SP);
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_TYPE, "box") == BOX);
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_SET, "low") == 0);
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_SET, "r0") == REGPROOF_NOT_FOUND);
  // The function needs nothing more of its machine.
  regproof_machine_add_overlap(m, R2, R3);
  regproof_machine_free(m);
  m = NULL;
  EXPECT(check() == REGPROOF_OK && error == NULL);
  char *text;
  EXPECT(regproof_dump(f, NULL, "all", &text, NULL) == REGPROOF_OK && !strchr(text, '@'));
  regproof_text_free(text);
  EXPECT(regproof_dump(f, a, "all", &text, &error) == REGPROOF_OK && error == NULL);
  printf("%s; %s\n", text, regproof_version());
  regproof_text_free(text);
}

static void wrong(void) {
  describe();
  regproof_allocation_add_edge_move(a, 1, 0, REG(R1), REG(R0), 0, 0);
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && says("loop") && says("x \xef\xbf\xbd\""));
  int32_t read = regproof_error_steps(error) - 1, params = 0;
  EXPECT(FIELD(0, MOVE) == 2 && FIELD(0, BLOCK) == 1 && FIELD(0, EDGE) == 0);
  EXPECT(FIELD(0, INST) == REGPROOF_NOT_FOUND && regproof_error_further(error, 0) == NULL);
  EXPECT(FIELD(read, INST) == 5 && FIELD(read, OPERAND) == 2 && FIELD(read, VALUE) == 4);
  regproof_location at = regproof_error_location(error, read);
  EXPECT(regproof_location_kind(at) == REGPROOF_AT_REG && regproof_location_index(at) == R0);
  for (int32_t step = 1; step < read; step++) params += FIELD(step, PARAM) == 0;
  EXPECT(params == 1);
  EXPECT(FIELD(read + 1, INST) == REGPROOF_BAD_ARGUMENT && FIELD(-1, INST) == REGPROOF_BAD_ARGUMENT);
  EXPECT(regproof_error_get(error, 0, 99) == REGPROOF_BAD_ARGUMENT);

  describe();
  regproof_allocation_add_root(a, 3, 0, SLOT(0));
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && FIELD(0, ROOT) == 2);
  EXPECT(strcmp(regproof_error_rule(error), "root_fits") == 0);
  regproof_allocation_add_label_range(a, 9, 5, 6, REG(R0));
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && regproof_error_further(error, -1) == NULL);
  EXPECT(strcmp(regproof_error_rule(regproof_error_further(error, 0)), "label_fits") == 0);
  describe();
  regproof_allocation_add_label_range(a, 9, 5, 6, REG(R0));
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && FIELD(0, LABEL_RANGE) == 1);
  describe();
  LOCATE(4, REG(200), regproof_at(REGPROOF_AT_CONSTANT, 1000));
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && regproof_error_location(error, 0) == REG(200));
  describe();
  regproof_allocation_set_saved(a, NULL, 0);
  regproof_allocation_add_move(a, 0, REG(R0), REG(R3), 0, 0);
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && regproof_error_location(error, 0) == REG(R3));
  describe();
  regproof_allocation_set_frame_align(a, 4);
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && says("alignment"));
  describe();
  regproof_allocation_set_outgoing_size(a, 16);
  EXPECT(check() == REGPROOF_WRONG_ALLOCATION && says("home space"));
  describe();
  regproof_function_add_block(f, "empty", 0);
  EXPECT(check() == REGPROOF_MALFORMED_FUNCTION && says("empty"));
}

// `call` is refused, and the check names it.
#define REFUSED(call, ...)                                                                         \
  (describe(), EXPECT(regproof_##call(__VA_ARGS__) == REGPROOF_BAD_ARGUMENT),                      \
   EXPECT(check() == REGPROOF_BAD_ARGUMENT && says(#call) && regproof_error_steps(error) == 0))

// `call` on the machine is refused, and so is a function that is made from it.
#define MACHINE_REFUSED(call, ...)                                                                 \
  (describe(), EXPECT(regproof_##call(__VA_ARGS__) == REGPROOF_BAD_ARGUMENT), spoiled(#call))

static void spoiled(const char *words) {
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_REG, "r0") == REGPROOF_BAD_ARGUMENT);
  regproof_function_free(f);
  f = regproof_function_new(m);
  EXPECT(regproof_function_add_block(f, NULL, 0) == REGPROOF_BAD_ARGUMENT);
  EXPECT(check() == REGPROOF_BAD_ARGUMENT && says(words));
  release();
}

static void bad_machines(void) {
  MACHINE_REFUSED(machine_add_class, m, NULL, 8);
  MACHINE_REFUSED(machine_add_class, m, "odd", 3);
  MACHINE_REFUSED(machine_add_reg, m, "r0", 0, REGPROOF_REG_SAVED);
  MACHINE_REFUSED(machine_add_reg, m, "r9", 256, REGPROOF_REG_SAVED);
  MACHINE_REFUSED(machine_add_reg, m, "r9", 0, REGPROOF_REG_ZERO + 1);
  MACHINE_REFUSED(machine_add_type, m, "t", 0, 16, REGPROOF_TRACE_NONE);
  MACHINE_REFUSED(machine_add_type, m, "t", 0, 0, REGPROOF_REG_SAVED);
  MACHINE_REFUSED(machine_add_set, m, "s", NULL, 1);
  MACHINE_REFUSED(machine_add_set, m, "s", (int32_t[]){0}, SIZE_MAX);
  MACHINE_REFUSED(machine_add_set, m, "s", (int32_t[]){256}, 1);
  MACHINE_REFUSED(machine_add_overlap, m, H0, R0);
  MACHINE_REFUSED(machine_allow_width, m, -1, 4);
  MACHINE_REFUSED(machine_allow_stack_move, m, 0);
  MACHINE_REFUSED(machine_set_byte_order, m, 0);
  MACHINE_REFUSED(machine_set_argument_align, m, 3);
  MACHINE_REFUSED(machine_set_home_space, m, 1 << 16);
  MACHINE_REFUSED(machine_set_rest, m, 0, 4, REGPROOF_REG_ZERO);
  MACHINE_REFUSED(machine_set_rest, m, 0, 16, REGPROOF_REST_KEPT);
  MACHINE_REFUSED(machine_set_immovable, m, 2);
  MACHINE_REFUSED(machine_allow_exchange, m, -1);
  MACHINE_REFUSED(machine_allow_cross_move, m, 0, 0, 4);
  MACHINE_REFUSED(machine_allow_cross_move, m, 0, 1, 8);
  MACHINE_REFUSED(machine_allow_constant_store, m, 3);
  MACHINE_REFUSED(machine_set_slot_align, m, 0);
  describe(), regproof_machine_add_overlap(m, R0, R1);
  EXPECT(regproof_machine_order_parts(m) == REGPROOF_BAD_ARGUMENT), spoiled("more bytes");
  m = regproof_machine_builtin("vax"), spoiled("vax is not a known machine");
  m = regproof_machine_builtin(NULL), spoiled("null");
  m = regproof_machine_parse("machine m {\nregs"), spoiled("regproof_machine_parse: ");
  m = regproof_machine_parse(NULL), spoiled("null");
  spoiled("the machine is null");
  m = regproof_machine_builtin("x64");
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_REG, "rax") >= 0);
  EXPECT(regproof_machine_find(m, REGPROOF_AT_REG, "rax") == REGPROOF_BAD_ARGUMENT);
  EXPECT(regproof_machine_find(m, REGPROOF_FIND_REG, NULL) == REGPROOF_BAD_ARGUMENT);
}

static void bad_functions_and_allocations(void) {
  REFUSED(function_add_value, f, NULL, REGPROOF_NOT_FOUND);
  REFUSED(function_add_block, f, NULL, 4);
  REFUSED(allocation_set_saved, a, (int32_t[]){256}, 1);
  REFUSED(function_add_param, f, 3, 0);
  REFUSED(function_add_edge, f, 0, 3, NULL, 0);
  REFUSED(function_add_edge, f, 0, 1, NULL, 2);
  REFUSED(function_add_edge, f, 0, 1, (int32_t[]){7}, 1);
  REFUSED(function_add_inst, f, NULL, 0, 0);
  REFUSED(function_add_inst, f, NULL, 1, 3);
  REFUSED(function_add_operand, f, 7, REGPROOF_ROLE_INPUT, 0, REGPROOF_POLICY_REG, 0);
  REFUSED(function_add_operand, f, 6, REGPROOF_AT_OUT, 0, REGPROOF_POLICY_REG, 0);
  REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_TEMP, 6, REGPROOF_POLICY_REG, 0);
  REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_INPUT, 0, REGPROOF_POLICY_UNREAD + 1, 0);
  REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_INPUT, 0, REGPROOF_AT_REG, 0);
  for (int32_t policy = REGPROOF_POLICY_REG; policy <= REGPROOF_POLICY_UNREAD; policy++)
    REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_OUTPUT, 0, policy, 65536);
  REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_OUTPUT, 0, REGPROOF_POLICY_TIED_EITHER, 1);
  REFUSED(function_add_operand, f, 6, REGPROOF_ROLE_OUTPUT, 0, REGPROOF_POLICY_TIED_EITHER,
          regproof_either(0, 256));
  REFUSED(function_add_inst, f, NULL, 1, 2 * REGPROOF_INST_RETURNS_TWICE);
  REFUSED(function_set_unsplittable, f, 0, 1);
  REFUSED(function_set_base, f, 1, 7);
  REFUSED(function_set_hint, f, 0, 7);
  REFUSED(function_clobber, f, 0, 7);
  REFUSED(function_clobber_set, f, 0, 1);
  REFUSED(function_add_label, f, INT32_MIN);
  REFUSED(allocation_set_locations, a, 0, NULL, 1);
  REFUSED(allocation_set_locations, a, INT32_MAX, NULL, 0);
  for (int32_t kind = REGPROOF_AT_NOWHERE; kind <= REGPROOF_AT_REMAKE + 1; kind++)
    REFUSED(allocation_add_move, a, 0, regproof_at(kind, -1), REG(R0), 0, 0);
  REFUSED(allocation_add_move, a, 0, REG(R0), REG(R1), 65544, 0);
  REFUSED(allocation_add_move, a, 0, REG(R0), REG(R1), 0, REGPROOF_MOVE_PARALLEL);
  REFUSED(allocation_add_edge_move, a, 1, 0, REG(R0), REG(R1), 0, 3);
  REFUSED(allocation_add_move, a, 0, REG(R0), SLOT(0), 0, REGPROOF_MOVE_EXCHANGE);
  REFUSED(allocation_add_move, a, 0, REG(R0), REG(R1), 4, REGPROOF_MOVE_EXCHANGE);
  REFUSED(allocation_add_move, a, 0, regproof_at(REGPROOF_AT_REMAKE, 0), REG(R1), 0, 0);
  REFUSED(allocation_add_remake, a, 0, NULL, 1);
  REFUSED(allocation_add_remake, a, 0, (regproof_location[]){regproof_at(REGPROOF_AT_REMAKE, 0)}, 1);
  REFUSED(allocation_add_derived_root, a, 3, 1, REG(R0), REG(256));
  REFUSED(allocation_add_edge_move, a, 1, -1, REG(R0), REG(R1), 0, 0);
  REFUSED(allocation_add_root, a, 3, -1, REG(R0));
  REFUSED(allocation_add_temp_root, a, 3, -1, REG(R0));
  REFUSED(allocation_keep_live, a, 6, 256);
  REFUSED(allocation_add_label_range, a, 0, -1, 1, REG(R0));
  describe();
  regproof_allocation_set_locations(a, 100000000, NULL, 0);
  EXPECT(check() == REGPROOF_BAD_ARGUMENT && says("no instruction 100000000"));
}

static void nulls(void) {
  char unset, *text = &unset;
  describe();
  const int32_t statuses[] = {
      regproof_machine_add_class(NULL, "c", 8),
      regproof_machine_add_reg(NULL, "r", 0, REGPROOF_REG_SAVED),
      regproof_machine_add_type(NULL, "t", 0, 0, REGPROOF_TRACE_NONE),
      regproof_machine_add_set(NULL, "s", NULL, 0),
      regproof_machine_add_overlap(NULL, 0, 1),
      regproof_machine_allow_width(NULL, 0, 4),
      regproof_machine_allow_stack_move(NULL, 8),
      regproof_machine_set_rest(NULL, 0, 4, REGPROOF_REST_KEPT),
      regproof_machine_order_parts(NULL),
      regproof_machine_set_immovable(NULL, 0),
      regproof_machine_allow_exchange(NULL, 0),
      regproof_machine_allow_cross_move(NULL, 0, 1, 4),
      regproof_machine_allow_constant_store(NULL, 8),
      regproof_machine_allow_constant_operands(NULL),
      regproof_machine_set_slot_align(NULL, 8),
      regproof_machine_align_operands(NULL),
      regproof_function_set_unsplittable(NULL, 0, 0),
      regproof_function_set_base(NULL, 0, 0),
      regproof_function_set_hint(NULL, 0, 0),
      regproof_allocation_add_remake(NULL, 0, NULL, 0),
      regproof_allocation_add_derived_root(NULL, 0, 0, 0, 0),
      regproof_machine_find(NULL, REGPROOF_FIND_CLASS, "c"),
      regproof_function_add_value(NULL, NULL, 0),
      regproof_function_add_block(NULL, NULL, 0),
      regproof_function_add_param(NULL, 0, 0),
      regproof_function_add_edge(NULL, 0, 0, NULL, 0),
      regproof_function_add_inst(NULL, NULL, 0, 0),
      regproof_function_add_operand(NULL, 0, REGPROOF_ROLE_INPUT, 0, REGPROOF_POLICY_REG, 0),
      regproof_function_clobber(NULL, 0, 0),
      regproof_function_clobber_set(NULL, 0, 0),
      regproof_function_add_label(NULL, 0),
      regproof_allocation_set_frame_size(NULL, 0),
      regproof_allocation_set_locations(NULL, 0, NULL, 0),
      regproof_allocation_add_move(NULL, 0, 0, 0, 0, 0),
      regproof_allocation_add_edge_move(NULL, 0, 0, 0, 0, 0, 0),
      regproof_allocation_add_root(NULL, 0, 0, 0),
      regproof_allocation_add_temp_root(NULL, 0, 0, 0),
      regproof_allocation_keep_live(NULL, 0, 0),
      regproof_allocation_add_label_range(NULL, 0, 0, 1, 0),
      regproof_check(NULL, a, NULL),
      regproof_check(f, NULL, NULL),
      regproof_dump(NULL, a, "f", &text, NULL),
      regproof_dump(f, a, NULL, &text, NULL),
      regproof_dump(f, a, "f", NULL, NULL),
      regproof_error_steps(NULL),
      regproof_error_get(NULL, 0, REGPROOF_FIELD_INST),
  };
  for (size_t call = 0; call < sizeof statuses / sizeof *statuses; call++)
    EXPECT(statuses[call] == REGPROOF_BAD_ARGUMENT);
  EXPECT(text == NULL && !*regproof_error_message(NULL) && !*regproof_error_rule(NULL));
  EXPECT(regproof_location_kind(regproof_error_location(NULL, 0)) == REGPROOF_AT_NOWHERE);
  regproof_text_free(NULL);
}

int main(void) {
  correct();
  wrong();
  bad_machines();
  bad_functions_and_allocations();
  nulls();
  release();
  return 0;
}
