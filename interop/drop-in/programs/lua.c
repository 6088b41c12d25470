/* Lua: calls, tables, floating point, strings and garbage. */
#include "common.h"
#include <lauxlib.h>
#include <lualib.h>

static const char script[] =
    "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
    "local function tree(d) if d == 0 then return {} end return {tree(d - 1), tree(d - 1)} end\n"
    "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end\n"
    "local nodes = 0 for _ = 1, 10 do nodes = nodes + size(tree(11)) end\n"
    "local inside = 0\n"
    "for y = -1, 1, 0.02 do for x = -2, 1, 0.02 do\n"
    "  local a, b, n = 0, 0, 0\n"
    "  while n < 50 and a * a + b * b < 4 do a, b, n = a * a - b * b + x, 2 * a * b + y, n + 1 end\n"
    "  inside = inside + n // 50\n"
    "end end\n"
    "local words, counts = {}, {}\n"
    "for i = 1, 15000 do words[i] = string.format('%x', i * 2654435761 % 50021) end\n"
    "table.sort(words)\n"
    "for word in table.concat(words, ' '):gmatch('%a%w+') do counts[#word] = (counts[#word] or 0) + 1 end\n"
    "return table.concat({fib(26), nodes, inside, words[7000], counts[4]}, ' ')\n";

void run(void) {
  lua_State *lua = luaL_newstate();
  luaL_requiref(lua, LUA_STRLIBNAME, luaopen_string, 1);
  luaL_requiref(lua, LUA_TABLIBNAME, luaopen_table, 1);
  REQUIRE(luaL_dostring(lua, script) == LUA_OK);
  puts(lua_tostring(lua, -1));
  fflush(stdout);
  lua_close(lua);
}
