# The command rules are a library of their own, so that tests can link them.
add_library(envhost_command_rules STATIC command_rules.cpp shell_commands.cpp shell_words.cpp)
target_include_directories(envhost_command_rules PUBLIC .)
target_link_libraries(envhost_command_rules PUBLIC envhost::sdk)

envhost_add_plugin(policy plugin.cpp)
target_link_libraries(policy_plugin PRIVATE envhost_command_rules envhost::paths)
envhost_compile_quickly(envhost_command_rules)
envhost_compile_quickly(policy_plugin)
