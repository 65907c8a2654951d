# Fills a wheel from a finished prefix, with no compiler. scripts/package builds this folder in place
# of the top one.
cmake_minimum_required(VERSION 3.25)
project(envhost LANGUAGES NONE)

install(DIRECTORY "${ENVHOST_FINISHED_PREFIX}/" DESTINATION . USE_SOURCE_PERMISSIONS)
include(beside_the_prefix.cmake)
