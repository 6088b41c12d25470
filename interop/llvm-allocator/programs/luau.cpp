// Compiles and runs a Luau script. Both the parser and the VM report errors with C++ exceptions.
#include "Luau/Compiler.h"
#include "lua.h"
#include "lualib.h"
#include <fstream>
#include <iostream>
#include <sstream>

int main(int Count, char **Arguments) {
  if (Count != 2)
    return 1;
  std::stringstream Stream;
  Stream << std::ifstream(Arguments[1]).rdbuf();
  const std::string Source = Stream.str();
  // Most prefixes of the script have a syntax error, whose message takes the bytecode's place.
  size_t Hash = 0;
  for (size_t Length = 1; Length < Source.size(); Length += 11)
    Hash = (Hash * 31) + std::hash<std::string>()(Luau::compile(Source.substr(0, Length)));
  std::cout << Hash << '\n' << std::flush;

  const std::string Bytecode = Luau::compile(Source);
  lua_State *State = luaL_newstate();
  luaL_openlibs(State);
  bool Failed = luau_load(State, "script", Bytecode.data(), Bytecode.size(), 0) != 0 ||
                lua_pcall(State, 0, 0, 0) != 0;
  if (Failed)
    std::cout << lua_tostring(State, -1) << '\n';
  lua_close(State);
  return Failed;
}
