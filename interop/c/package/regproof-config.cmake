# Defines regproof::regproof, the shared library, and regproof::static.
# The paths are relative to this file, so that the installed folder can be moved.
get_filename_component(_regproof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET regproof::regproof)
  add_library(regproof::regproof SHARED IMPORTED)
  set_target_properties(regproof::regproof PROPERTIES
    IMPORTED_LOCATION "${_regproof_prefix}/lib/libregproof_c.so.@VERSION@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_regproof_prefix}/include")

  add_library(regproof::static STATIC IMPORTED)
  set_target_properties(regproof::static PROPERTIES
    IMPORTED_LOCATION "${_regproof_prefix}/lib/libregproof_c.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_regproof_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()

unset(_regproof_prefix)
