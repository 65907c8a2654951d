cmake_minimum_required(VERSION 3.25)
project(via_command LANGUAGES CXX)

find_package(envhost REQUIRED)
envhost_add_plugin(via_command via_command.cpp)
target_link_libraries(via_command_plugin PRIVATE envhost::link)
