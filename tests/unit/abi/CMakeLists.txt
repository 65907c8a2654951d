# v1/ holds the first released abi.h, and plugins that see no other header of envhost's.
envhost_add_test_program(abi_tests v1_plugins_test.cpp)
target_link_libraries(abi_tests PRIVATE envhost_core envhost_test_support)
add_dependencies(abi_tests local_plugin)
add_test(NAME abi_v1_plugins COMMAND abi_tests)

foreach(kind backend middleware)
  add_library(v1_${kind} MODULE v1/${kind}.c)
  target_include_directories(v1_${kind} PRIVATE v1)
  target_compile_options(v1_${kind} PRIVATE -O0 -std=c99 -pedantic)
  set_target_properties(v1_${kind} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-lib/abi")
  add_dependencies(abi_tests v1_${kind})
endforeach()

add_executable(frozen_layout layout.cpp)
target_include_directories(frozen_layout PRIVATE v1)
add_executable(current_layout layout.cpp)
target_include_directories(current_layout PRIVATE "${PROJECT_SOURCE_DIR}/sdk/include")
add_dependencies(abi_tests frozen_layout current_layout)
add_test(NAME abi_header
  COMMAND "${CMAKE_COMMAND}" -DFROZEN=$<TARGET_FILE:frozen_layout>
          -DCURRENT=$<TARGET_FILE:current_layout> -P "${CMAKE_CURRENT_SOURCE_DIR}/check_header.cmake")
set_tests_properties(abi_v1_plugins abi_header PROPERTIES LABELS unit)
