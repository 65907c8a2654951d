# Language, warnings and output folders for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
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
  # It takes a source that is compiled together with its neighbours for a header.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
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

add_compile_definitions(ENVHOST_VERSION="${PROJECT_VERSION}")

# envhost_make_precompiled(NAME HEADERS...) compiles headers once, for all targets that name it.
function(envhost_make_precompiled name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_precompile_headers(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled.hpp"
                            ${ARGN})
  target_compile_options(${name} PRIVATE -fpch-preprocess)
  target_link_libraries(${name} PRIVATE envhost::sdk)
endfunction()

# envhost_compile_quickly(TARGET [NAME]) uses the precompiled headers NAME, whose flags the target
# must share, and compiles the sources of each folder as one unit. Most of a small file's time goes
# into templates that its neighbours instantiate too. So names in anonymous namespaces must differ
# within a folder.
function(envhost_compile_quickly target)
  list(APPEND ARGN envhost_precompiled)
  list(GET ARGN 0 headers)
  target_precompile_headers(${target} REUSE_FROM ${headers})
  # A program would get -fPIE, which does not go with headers compiled for a library.
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE OFF UNITY_BUILD ${ENVHOST_JOIN_SOURCES} UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE -fPIC -fpch-preprocess)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

# envhost_sources(VARIABLE FOLDER...) lists the sources in those folders, all but a main.cpp.
function(envhost_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  list(FILTER sources EXCLUDE REGEX "^(\\./)?main\\.cpp$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# In a plugin's own project the SDK is foreign code, whose warnings are hidden. Here they count.
function(envhost_compile_sdk_as_own_code)
  set_target_properties(envhost_abi envhost_sdk PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "")
  envhost_make_precompiled(envhost_precompiled)
  get_directory_property(options COMPILE_OPTIONS)
  foreach(part sdk paths wire link http)
    if(TARGET envhost_${part})
      set_target_properties(envhost_${part} PROPERTIES COMPILE_OPTIONS "${options}")
      if(NOT part STREQUAL sdk)
        envhost_compile_quickly(envhost_${part})
      endif()
    endif()
  endforeach()
endfunction()
