// An allocator for x86-64 that keeps every value in a slot, and the campaign that tests it.
// With the argument `serve`, it is a command for `regproof fuzz --protocol json-lines` instead.

#include <regproof.h>
#include <stdio.h>
#include <string.h>

enum { SLOT_SIZE = 16, MOST_OPERANDS = 32, MOST_REGS = 256 };

static regproof_location slot(int value) {
  return regproof_at(REGPROOF_AT_SLOT, value * SLOT_SIZE);
}

// The first allocatable register for `value` that is not `taken`, or -1.
static int choose(const regproof_machine *m, const regproof_function *f, int value,
                  const char *taken) {
  int wanted = regproof_machine_type_class(m, regproof_function_value_type(f, value));
  for (int reg = 0; reg < regproof_machine_count(m, REGPROOF_FIND_REG); reg++) {
    int kind = regproof_machine_reg_kind(m, reg);
    int is_allocatable = kind == REGPROOF_REG_VOLATILE || kind == REGPROOF_REG_SAVED;
    if (is_allocatable && !taken[reg] && regproof_machine_reg_class(m, reg) == wanted) return reg;
  }
  return -1;
}

// Loads the inputs before the instruction, and stores the outputs before the next.
static int32_t instruction(const regproof_machine *m, const regproof_function *f,
                           regproof_allocation *a, int inst, int is_last) {
  regproof_location locations[MOST_OPERANDS];
  char read[MOST_REGS] = {0}, written[MOST_REGS] = {0};
  int count = regproof_function_num_operands(f, inst);
  if (count > MOST_OPERANDS) return regproof_decline(a, "too many operands");
  for (int reg = 0; reg < regproof_machine_count(m, REGPROOF_FIND_REG); reg++)
    written[reg] = (char)regproof_function_is_clobbered(f, inst, reg);
  // The fixed operands take their registers first.
  for (int pass = 0; pass < 2; pass++) {
    for (int at = 0; at < count; at++) {
      int role = regproof_function_operand_role(f, inst, at);
      int policy = regproof_function_operand_policy(f, inst, at);
      int value = regproof_function_operand_value(f, inst, at);
      int is_input = role == REGPROOF_ROLE_INPUT, is_fixed = policy == REGPROOF_POLICY_FIXED;
      if (!is_input && (role != REGPROOF_ROLE_OUTPUT || is_last))
        return regproof_decline(a, "that role");
      if (!is_fixed && policy != REGPROOF_POLICY_REG) return regproof_decline(a, "that policy");
      if (is_fixed != (pass == 0)) continue;
      char *taken = is_input ? read : written;
      int reg =
          is_fixed ? regproof_function_operand_argument(f, inst, at) : choose(m, f, value, taken);
      if (reg < 0) return regproof_decline(a, "no free register");
      taken[reg] = 1;
      locations[at] = regproof_at(REGPROOF_AT_REG, reg);
      if (is_input) regproof_allocation_add_move(a, inst, slot(value), locations[at], 0, 0);
      else regproof_allocation_add_move(a, inst + 1, locations[at], slot(value), 0, 0);
    }
  }
  return regproof_allocation_set_locations(a, inst, locations, (size_t)count);
}

static int32_t allocate(const regproof_function *f, regproof_allocation *a, void *context) {
  (void)context;
  regproof_machine *m = regproof_function_machine(f);
  int32_t status =
      regproof_allocation_set_frame_size(a, SLOT_SIZE * regproof_function_num_values(f));
  for (int block = 0; block < regproof_function_num_blocks(f); block++) {
    int end = regproof_function_block_end(f, block);
    if (regproof_function_num_params(f, block) > 0) status = regproof_decline(a, "a phi");
    for (int inst = regproof_function_block_start(f, block); inst < end && !status; inst++)
      status = instruction(m, f, a, inst, inst + 1 == end);
  }
  regproof_machine_free(m);
  return status;
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "serve") == 0)
    return regproof_serve(allocate, NULL) != REGPROOF_OK;
  regproof_machine *machine = regproof_machine_builtin("x64");
  regproof_campaign *campaign = regproof_campaign_new();
  regproof_campaign_set_machine(campaign, machine);
  regproof_campaign_set_features(campaign, "classes,branches,loops,critical-edges,fixed,clobbers");
  regproof_campaign_set_cases(campaign, 300);
  regproof_campaign_set_max_findings(campaign, 1);
  char *report;
  int32_t status = regproof_fuzz(campaign, allocate, NULL, &report);
  fputs(report, stdout);
  regproof_text_free(report);
  regproof_campaign_free(campaign);
  regproof_machine_free(machine);
  return status != REGPROOF_OK;
}
