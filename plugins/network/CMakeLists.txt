# The rules are a library of their own, so that tests can link them.
add_library(envhost_network_rules STATIC address.cpp rules.cpp)
target_link_libraries(envhost_network_rules PUBLIC envhost::sdk)
target_include_directories(envhost_network_rules PUBLIC .)
envhost_compile_quickly(envhost_network_rules)

envhost_add_plugin(network dialler.cpp journal.cpp plugin.cpp router.cpp)
target_link_libraries(network_plugin PRIVATE envhost_network_rules)
envhost_compile_quickly(network_plugin)
