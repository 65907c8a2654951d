pkg_check_modules(GUEST_LIBRARIES REQUIRED IMPORTED_TARGET libarchive re2 zlib)
# Since 2023 RE2 needs some dozens of Abseil's libraries, which pkg-config lists.
pkg_check_modules(RE2 REQUIRED re2)
set(names archive z ${RE2_STATIC_LIBRARIES})
list(REMOVE_ITEM names pthread rt m dl atomic)
list(REMOVE_DUPLICATES names)
foreach(name IN LISTS names)
  find_library(STATIC_${name} lib${name}.a PATHS ${RE2_STATIC_LIBRARY_DIRS})
  if(STATIC_${name})
    list(APPEND archives "${STATIC_${name}}")
  else()
    list(APPEND lacking lib${name}.a)
  endif()
endforeach()

if(lacking)
  message(WARNING "This system lacks ${lacking}, so the guest is linked dynamically. It serves the "
                  "local backend. For containers and sandboxes, install envhost's tarball or wheel.")
  set(libraries PkgConfig::GUEST_LIBRARIES)
else()
  list(JOIN archives "," archives)
  set(libraries "$<LINK_GROUP:RESCAN,${archives}>")
endif()

# All but main, so that tests can link it.
envhost_sources(sources . archive files network process search server snapshot watch)
add_library(envhost_guest_parts STATIC ${sources})
target_link_libraries(envhost_guest_parts PUBLIC envhost_trees envhost::paths envhost::wire ${libraries})
envhost_compile_quickly(envhost_guest_parts)

add_executable(envhost_guest main.cpp)
target_link_libraries(envhost_guest PRIVATE envhost_guest_parts)
set_target_properties(envhost_guest PROPERTIES
  OUTPUT_NAME envhost-guest RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_GUEST_DIR}")
# It must run in an image that has nothing installed. The sanitizers cannot be linked that way.
if(NOT ENVHOST_SANITIZERS AND NOT lacking)
  target_link_options(envhost_guest PRIVATE -static $<$<CONFIG:Release>:-s>)
endif()
envhost_compile_quickly(envhost_guest)
