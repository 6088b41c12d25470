// Describes a function and its allocation, checks it, reads the error, and mends the allocation.

#include <regproof.h>
#include <stdio.h>

int main(void) {
  regproof_machine *machine = regproof_machine_new();
  int32_t gpr = regproof_machine_add_class(machine, "gpr", 8);
  int32_t a0 = regproof_machine_add_reg(machine, "a0", gpr, REGPROOF_REG_VOLATILE);
  int32_t t0 = regproof_machine_add_reg(machine, "t0", gpr, REGPROOF_REG_VOLATILE);
  int32_t word = regproof_machine_find(machine, REGPROOF_FIND_TYPE, "gpr");

  // total = argument; call(); return total
  regproof_function *function = regproof_function_new(machine);
  int32_t total = regproof_function_add_value(function, "total", word);
  int32_t entry = regproof_function_add_block(function, "entry", 0);
  int32_t start = regproof_function_add_inst(function, "start", entry, 0);
  regproof_function_add_operand(function, start, REGPROOF_ROLE_OUTPUT, total,
                                REGPROOF_POLICY_FIXED, a0);
  int32_t call = regproof_function_add_inst(function, "call", entry, 0);
  regproof_function_clobber(function, call, a0);
  regproof_function_clobber(function, call, t0);
  int32_t ret = regproof_function_add_inst(function, "ret", entry, 0);
  regproof_function_add_operand(function, ret, REGPROOF_ROLE_INPUT, total,
                                REGPROOF_POLICY_FIXED, a0);

  // The allocator leaves `total` in a0 across the call.
  regproof_allocation *allocation = regproof_allocation_new();
  regproof_location in_a0 = regproof_at(REGPROOF_AT_REG, a0);
  regproof_allocation_set_locations(allocation, start, &in_a0, 1);
  regproof_allocation_set_locations(allocation, ret, &in_a0, 1);

  // This also reports the first failure of any call above.
  regproof_error *error;
  if (regproof_check(function, allocation, &error) != REGPROOF_OK) {
    printf("%s\n", regproof_error_message(error));
    printf("rule %s, at instruction %d\n", regproof_error_rule(error),
           (int)regproof_error_get(error, 0, REGPROOF_FIELD_INST));
    regproof_error_free(error);
  }

  regproof_location slot = regproof_at(REGPROOF_AT_SLOT, 0);
  regproof_allocation_set_frame_size(allocation, 8);
  regproof_allocation_add_move(allocation, call, in_a0, slot, 0, 0);
  regproof_allocation_add_move(allocation, ret, slot, in_a0, 0, 0);
  int32_t status = regproof_check(function, allocation, NULL);
  printf("with a spill: %s\n", status == REGPROOF_OK ? "correct" : "wrong");

  regproof_allocation_free(allocation);
  regproof_function_free(function);
  regproof_machine_free(machine);
  return status != REGPROOF_OK;
}
