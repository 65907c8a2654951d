# Language, warnings and output folders for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# -O3 builds slower and runs no faster here.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# The program finds its plugins and guest at ../lib/envhost from its own folder.
set(ENVHOST_PROGRAM_DIR "${PROJECT_BINARY_DIR}/bin")
set(ENVHOST_GUEST_DIR "${PROJECT_BINARY_DIR}/lib/envhost")
set(ENVHOST_PLUGIN_DIR "${ENVHOST_GUEST_DIR}/plugins")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER "${CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections
                    -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these inside std::string and std::optional, wrongly.
  add_compile_options(-Wno-array-bounds -Wno-maybe-uninitialized -Wno-restrict -Wno-stringop-overflow)
endif()
add_link_options(-Wl,--gc-sections -Wl,--as-needed)

if(ENVHOST_SANITIZERS)
  add_compile_options(-fsanitize=${ENVHOST_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ENVHOST_SANITIZERS})
endif()
if(ENVHOST_SANITIZERS MATCHES thread)
  # g++ warns that the sanitizer does not model fences, which Asio has beside its locks.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # It would make vfork a fork, whose child cannot tell a keeper why its command did not start.
  add_compile_definitions(vfork=__vfork)
  add_library(envhost_tsan_clocklock STATIC "${CMAKE_CURRENT_LIST_DIR}/tsan_clocklock.c")
  link_libraries(envhost_tsan_clocklock)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)

# envhost_make_precompiled(NAME HEADERS...) compiles headers once, for all targets that name it.
function(envhost_make_precompiled name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_precompile_headers(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled.hpp"
                            ${ARGN})
  target_compile_options(${name} PRIVATE -fpch-preprocess)
  target_link_libraries(${name} PRIVATE envhost_sdk)
endfunction()

# envhost_precompile(TARGET [NAME]) The target must be compiled with the same flags as NAME.
function(envhost_precompile target)
  list(APPEND ARGN envhost_precompiled)
  list(GET ARGN 0 headers)
  target_precompile_headers(${target} REUSE_FROM ${headers})
  # A program would get -fPIE, which does not go with headers compiled for a library.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE -fPIC -fpch-preprocess)
endfunction()
