# Only tells clang-tidy and editors the examples' flags. Each folder here is a project of its own.
add_library(envhost_examples OBJECT EXCLUDE_FROM_ALL
  plain_sh/plain_sh.c read_many/read_many.cpp via_command/via_command.cpp)
target_link_libraries(envhost_examples PRIVATE envhost::link)
