/* QuickJS: objects, closures, typed arrays, JSON, regular expressions and big integers. */
#include "common.h"
#include <quickjs.h>

static const char script[] =
    "class Point { constructor(x, y) { this.x = x; this.y = y; }\n"
    "  plus(p) { return new Point(this.x + p.x, (this.y + p.y) % 1000); } }\n"
    "let point = new Point(0, 0);\n"
    "for (let i = 0; i < 50000; i++) point = point.plus(new Point(i, i / 3));\n"
    "const sieve = new Uint8Array(150000); let primes = 0;\n"
    "for (let i = 2; i < sieve.length; i++)\n"
    "  if (!sieve[i]) { primes++; for (let j = 2 * i; j < sieve.length; j += i) sieve[j] = 1; }\n"
    "const rows = Array.from({length: 5000}, (_, id) => ({id, name: (id * 7919 % 10007).toString(36)}));\n"
    "const text = JSON.stringify(rows.sort((a, b) => a.name < b.name ? -1 : 1));\n"
    "const ids = new Map(JSON.parse(text).map(row => [row.name, row.id]));\n"
    "let big = 1n; for (let i = 1n; i < 1500n; i++) big *= i;\n"
    "[point.y, primes, ids.get('1a'), text.replace(/\"(\\w)\\w*\":/g, '$1').length, big % 1000003n].join()\n";

void run(void) {
  JSRuntime *runtime = JS_NewRuntime();
  JSContext *context = JS_NewContext(runtime);
  JSValue result = JS_Eval(context, script, strlen(script), "script", JS_EVAL_TYPE_GLOBAL);
  REQUIRE(!JS_IsException(result));
  const char *text = JS_ToCString(context, result);
  puts(text);
  fflush(stdout);
  JS_FreeCString(context, text);
  JS_FreeValue(context, result);
  JS_FreeContext(context);
  JS_FreeRuntime(runtime);
}
