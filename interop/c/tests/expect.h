// What the tests share: one machine, function, allocation and error at a time.

#include <regproof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds) ((holds) ? (void)0 : (printf("line %d: %s\n", __LINE__, #holds), exit(1)))
#define REG(number) regproof_at(REGPROOF_AT_REG, number)
#define SLOT(offset) regproof_at(REGPROOF_AT_SLOT, offset)
#define LOCATE(inst, ...)                                                                          \
  regproof_allocation_set_locations(a, inst, (regproof_location[]){__VA_ARGS__},                   \
                                    sizeof((regproof_location[]){__VA_ARGS__}) / 8)
#define OPERAND(inst, role, value, policy, argument)                                               \
  regproof_function_add_operand(f, inst, REGPROOF_ROLE_##role, value, REGPROOF_POLICY_##policy,    \
                                argument)
#define FIELD(step, field) regproof_error_get(error, step, REGPROOF_FIELD_##field)

static regproof_machine *m;
static regproof_function *f;
static regproof_allocation *a;
static regproof_error *error;

static void release(void) {
  regproof_machine_free(m);
  regproof_function_free(f);
  regproof_allocation_free(a);
  regproof_error_free(error);
  m = NULL, f = NULL, a = NULL, error = NULL;
}

static int32_t check(void) {
  regproof_error_free(error);
  return regproof_check(f, a, &error);
}

static int says(const char *words) { return strstr(regproof_error_message(error), words) != NULL; }
