cmake_minimum_required(VERSION 3.25)
project(plain_sh LANGUAGES C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

find_package(envhost REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)

envhost_add_plugin(plain_sh plain_sh.c)
target_link_libraries(plain_sh_plugin PRIVATE PkgConfig::jansson)
