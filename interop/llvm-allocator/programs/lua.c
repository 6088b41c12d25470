// Runs a Lua script.
#include "lauxlib.h"
#include "lualib.h"

int main(int count, char **arguments) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  int status = count != 2 || luaL_dofile(state, arguments[1]);
  if (status)
    puts(luaL_optstring(state, -1, "usage: lua SCRIPT"));
  lua_close(state);
  return status;
}
