// Reads each function of the LIR file on standard input, and makes a copy of it and of its
// allocation through the calls that read and the calls that describe. The two must dump alike. Then
// the copy is allocated afresh, and the same is asked of that allocation.

#include "expect.h"

#define EACH(number, count) for (int32_t number = 0, end = (count); number < end; number++)
#define WHILE_FOUND(number, call) for (int32_t number = 0; (found = (call)) >= 0; number++)

enum { MOST = 512 };

static int32_t found;

static void copy_block(const regproof_function *from, int32_t block) {
  char name[64];
  int32_t values[MOST];
  EACH (param, regproof_function_num_params(from, block))
    regproof_function_add_param(f, block, regproof_function_param(from, block, param));
  EACH (edge, regproof_function_num_edges(from, block)) {
    int32_t to = regproof_function_edge_target(from, block, edge);
    int32_t count = regproof_function_num_params(from, to);
    EACH (param, count)
      values[param] = regproof_function_edge_value(from, block, edge, param);
    regproof_function_add_edge(f, block, to, values, (size_t)count);
    if (!regproof_function_can_split(from, block, edge))
      regproof_function_set_unsplittable(f, block, edge);
  }
  int32_t last = regproof_function_block_end(from, block);
  for (int32_t inst = regproof_function_block_start(from, block); inst < last; inst++) {
    regproof_function_inst_name(from, inst, name, sizeof name);
    uint32_t flags = (uint32_t)regproof_function_inst_flags(from, inst);
    EXPECT(regproof_function_add_inst(f, name, block, flags) == inst);
    EACH (at, regproof_function_num_operands(from, inst))
      regproof_function_add_operand(f, inst, regproof_function_operand_role(from, inst, at),
                                    regproof_function_operand_value(from, inst, at),
                                    regproof_function_operand_policy(from, inst, at),
                                    regproof_function_operand_argument(from, inst, at));
    WHILE_FOUND (at, regproof_function_clobbered_reg(from, inst, at)) {
      EXPECT(regproof_function_is_clobbered(from, inst, found) == 1);
      regproof_function_clobber(f, inst, found);
    }
  }
}

static void copy_function(const regproof_function *from) {
  m = regproof_function_machine(from), f = regproof_function_new(m);
  EACH (value, regproof_function_num_values(from))
    regproof_function_add_value(f, NULL, regproof_function_value_type(from, value));
  EACH (value, regproof_function_num_values(from)) {
    found = regproof_function_value_base(from, value);
    if (found >= 0) regproof_function_set_base(f, value, found);
    found = regproof_function_value_hint(from, value);
    if (found >= 0) regproof_function_set_hint(f, value, found);
  }
  WHILE_FOUND (label, regproof_function_label_value(from, label))
    regproof_function_add_label(f, found);
  EACH (block, regproof_function_num_blocks(from))
    regproof_function_add_block(f, NULL, (uint32_t)regproof_function_block_flags(from, block));
  EACH (block, regproof_function_num_blocks(from))
    copy_block(from, block);
}

static void copy_inst(const regproof_allocation *from, int32_t inst) {
  regproof_location at[MOST], source, target;
  uint32_t size;
  int32_t value, temp, count = regproof_function_num_operands(f, inst);
  EACH (operand, count)
    EXPECT(regproof_allocation_location(from, inst, operand, &at[operand]) == 0);
  regproof_allocation_set_locations(a, inst, at, (size_t)count);
  WHILE_FOUND (step, regproof_allocation_move(from, inst, step, &source, &target, &size))
    regproof_allocation_add_move(a, inst, source, target, size, (uint32_t)found);
  WHILE_FOUND (root, regproof_allocation_root(from, inst, root, &value, &temp, &source, &target)) {
    if (temp >= 0) regproof_allocation_add_temp_root(a, inst, temp, source);
    else regproof_allocation_add_derived_root(a, inst, value, source, target);
  }
  EACH (reg, regproof_machine_count(m, REGPROOF_FIND_REG))
    if (regproof_allocation_is_live(from, inst, reg)) regproof_allocation_keep_live(a, inst, reg);
}

static void copy_allocation(const regproof_allocation *from) {
  regproof_location at[MOST], source, target;
  uint32_t size;
  int32_t saved[MOST], count = 0, first, last;
  regproof_allocation_free(a), a = regproof_allocation_new();
  regproof_allocation_set_frame_size(a, (uint32_t)regproof_allocation_frame_size(from));
  found = regproof_allocation_frame_align(from);
  if (found >= 0) regproof_allocation_set_frame_align(a, (uint32_t)found);
  found = regproof_allocation_outgoing_size(from);
  if (found >= 0) regproof_allocation_set_outgoing_size(a, (uint32_t)found);
  EACH (reg, regproof_machine_count(m, REGPROOF_FIND_REG)) {
    found = regproof_allocation_is_saved(from, reg);
    if (found == 1) saved[count++] = reg;
  }
  if (found >= 0) regproof_allocation_set_saved(a, saved, (size_t)count);
  WHILE_FOUND (remake, regproof_allocation_remake_value(from, remake)) {
    for (count = 0; regproof_allocation_remake_input(from, remake, count, &at[count]) == 0;)
      count++;
    regproof_allocation_add_remake(a, found, at, (size_t)count);
  }
  WHILE_FOUND (range, regproof_allocation_label_range(from, range, &first, &last, &source))
    regproof_allocation_add_label_range(a, found, first, last, source);
  EACH (block, regproof_function_num_blocks(f)) {
    last = regproof_function_block_end(f, block);
    for (int32_t inst = regproof_function_block_start(f, block); inst < last; inst++)
      copy_inst(from, inst);
    for (int32_t edge = 0; edge < regproof_function_num_edges(f, block); edge++)
      WHILE_FOUND (step,
                   regproof_allocation_edge_move(from, block, edge, step, &source, &target, &size))
        regproof_allocation_add_edge_move(a, block, edge, source, target, size, (uint32_t)found);
  }
}

static void expect_copied(const regproof_function *function, regproof_allocation *allocation) {
  char *original, *copy;
  copy_allocation(allocation);
  EXPECT(regproof_dump(function, allocation, "f", &original, NULL) == REGPROOF_OK);
  EXPECT(regproof_dump(f, a, "f", &copy, NULL) == REGPROOF_OK);
  if (strcmp(original, copy) != 0) printf("%s%s", original, copy), exit(1);
  EXPECT(check() == REGPROOF_OK);
  regproof_text_free(original), regproof_text_free(copy), regproof_allocation_free(allocation);
}

static void reads_a_machine(void) {
  char name[3];
  m = regproof_machine_builtin("aarch64");
  int32_t q8 = regproof_machine_find(m, REGPROOF_FIND_REG, "q8");
  int32_t d8 = regproof_machine_find(m, REGPROOF_FIND_REG, "d8");
  int32_t f32 = regproof_machine_find(m, REGPROOF_FIND_TYPE, "f32");
  EXPECT(regproof_machine_contains(m, q8, d8) == 1 && regproof_machine_contains(m, d8, q8) == 0);
  EXPECT(regproof_machine_overlaps(m, d8, q8) == 1 && regproof_machine_overlaps(m, d8, 0) == 0);
  EXPECT(regproof_machine_reg_kind(m, d8) == REGPROOF_REG_SAVED);
  EXPECT(regproof_machine_type_class(m, f32) == regproof_machine_reg_class(m, d8));
  EXPECT(regproof_machine_class_size(m, regproof_machine_reg_class(m, q8)) == 16);
  EXPECT(regproof_machine_type_size(m, f32) == 4);
  EXPECT(regproof_machine_type_trace(m, f32) == REGPROOF_TRACE_NONE);
  EXPECT(regproof_machine_set_member(m, regproof_machine_find(m, REGPROOF_FIND_SET, "x_even"), 1) ==
         2);
  EXPECT(regproof_machine_name(m, REGPROOF_FIND_TYPE, f32, name, sizeof name) == 3);
  EXPECT(strcmp(name, "f3") == 0 && regproof_machine_name(m, REGPROOF_FIND_REG, 0, NULL, 0) == 2);
  EXPECT(regproof_machine_reg_kind(m, 999) == REGPROOF_NOT_FOUND);
  EXPECT(regproof_machine_reg_kind(NULL, 0) == REGPROOF_BAD_ARGUMENT);
  release();
}

static int32_t declines(const regproof_function *function, regproof_allocation *allocation,
                        void *status) {
  return (void)function, (void)allocation, *(int32_t *)status;
}

static void campaigns_that_do_not_pass(const regproof_function *function) {
  regproof_campaign *campaign = regproof_campaign_new();
  int32_t status = REGPROOF_DECLINED;
  char *report;
  regproof_campaign_set_cases(campaign, 3), regproof_campaign_learn(campaign, function);
  EXPECT(regproof_fuzz(campaign, declines, &status, NULL) == REGPROOF_DECLINED);
  status = 9;
  regproof_campaign_add_case(campaign, function);
  EXPECT(regproof_fuzz(campaign, declines, &status, &report) == REGPROOF_WRONG_ALLOCATION);
  EXPECT(strstr(report, "it returned 9") && strstr(report, "1 of 1 cases"));
  regproof_text_free(report);
  EXPECT(regproof_fuzz(campaign, NULL, NULL, NULL) == REGPROOF_BAD_ARGUMENT);
  EXPECT(regproof_campaign_set_features(campaign, "lops") == REGPROOF_BAD_ARGUMENT);
  EXPECT(regproof_fuzz(campaign, declines, &status, &report) == REGPROOF_BAD_ARGUMENT);
  EXPECT(strstr(report, "lops"));
  regproof_text_free(report), regproof_campaign_free(campaign);
}

int main(void) {
  static char text[1 << 20];
  char name[64];
  regproof_module *module;
  reads_a_machine();
  EXPECT(regproof_parse("lir 2\nfunction", &module, &error) == REGPROOF_BAD_ARGUMENT);
  EXPECT(module == NULL && says("line 2"));
  release();
  EXPECT(fread(text, 1, sizeof text - 1, stdin) > 0 &&
         regproof_parse(text, &module, NULL) == REGPROOF_OK);
  EACH (number, regproof_module_num_functions(module)) {
    regproof_function *function = regproof_module_function(module, number);
    regproof_allocation *ours;
    copy_function(function);
    expect_copied(function, regproof_module_allocation(module, number));
    EXPECT(regproof_allocate(f, "best", &ours, NULL) == REGPROOF_BAD_ARGUMENT && ours == NULL);
    int32_t status = regproof_allocate(f, number % 2 ? "greedy" : NULL, &ours, NULL);
    if (status == REGPROOF_OK) expect_copied(function, ours);
    if (status == REGPROOF_OK && number == 0) campaigns_that_do_not_pass(function);
    regproof_function_name(function, name, sizeof name);
    printf("%s %s\n", name, status == REGPROOF_OK ? "allocated" : "refused");
    regproof_function_free(function), release();
  }
  regproof_module_free(module);
  return 0;
}
