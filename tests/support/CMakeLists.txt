add_library(envhost_test_machine STATIC machine.cpp)
target_include_directories(envhost_test_machine PUBLIC ..)
target_link_libraries(envhost_test_machine PUBLIC envhost_sdk)

add_library(envhost_test_support STATIC reply.cpp shorthands.cpp test_environment.cpp)
target_compile_options(envhost_test_support PRIVATE -O0)
target_link_libraries(envhost_test_support PUBLIC envhost_test_machine PRIVATE envhost_core)
