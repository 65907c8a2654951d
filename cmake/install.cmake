# What `cmake --install` puts under a prefix. The folders are fixed, not GNUInstallDirs', because the
# program looks in ../lib/envhost and the whole prefix can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS envhost RUNTIME DESTINATION bin)
# The guests and the helper programs. Each plugin installs itself.
install(DIRECTORY "${ENVHOST_GUEST_DIR}" DESTINATION lib USE_SOURCE_PERMISSIONS
        PATTERN plugins EXCLUDE)
install(CODE "set(strip \"${CMAKE_STRIP}\")\nset(built \"${ENVHOST_GUEST_DIR}\")")
install(CODE [[
  if(CMAKE_INSTALL_DO_STRIP)
    file(GLOB_RECURSE files RELATIVE "${built}" "${built}/envhost-*")
    # They are linked stripped, and one may be for another architecture.
    list(FILTER files EXCLUDE REGEX "^envhost-guest")
    execute_process(COMMAND "${strip}" --strip-unneeded ${files} COMMAND_ERROR_IS_FATAL ANY
                    WORKING_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/envhost")
  endif()]])

install(DIRECTORY sdk/include/envhost DESTINATION include)
install(DIRECTORY sdk/git sdk/http sdk/link sdk/paths sdk/text sdk/threads sdk/wire
        DESTINATION share/envhost/sdk FILES_MATCHING PATTERN "*.?pp")
install(FILES sdk/boost_json.cpp DESTINATION share/envhost/sdk)

# Before 1.0 a minor release may break the C++ sources of a plugin, though never a built one.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(compatibility SameMinorVersion)
else()
  set(compatibility SameMajorVersion)
endif()
set(version_file "${PROJECT_BINARY_DIR}/sdk/envhost-config-version.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY ${compatibility} ARCH_INDEPENDENT)
install(FILES cmake/envhost-config.cmake cmake/envhost-sdk.cmake cmake/plugin.map "${version_file}"
        DESTINATION lib/cmake/envhost)
configure_file(cmake/envhost.pc.in sdk/envhost.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/sdk/envhost.pc" DESTINATION lib/pkgconfig)

install(DIRECTORY docs/ DESTINATION share/doc/envhost FILES_MATCHING PATTERN "*.md" PATTERN "*.svg" PATTERN "*.png")
install(FILES CHANGELOG.md DESTINATION share/doc/envhost)
install(DIRECTORY packaging/apparmor DESTINATION share/envhost)
install(DIRECTORY deploy examples DESTINATION share/doc/envhost
        PATTERN build EXCLUDE PATTERN workspace EXCLUDE PATTERN __pycache__ EXCLUDE)
# The pages link to files by their places in a checkout, which differ under a prefix.
install(CODE [=[
  file(GLOB_RECURSE pages "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/doc/envhost/*.md")
  foreach(page IN LISTS pages)
    file(READ "${page}" text)
    string(REPLACE "](../../sdk/include/" "](../../../../include/" text "${text}")
    string(REPLACE "](../../sdk/" "](../../../envhost/sdk/" text "${text}")
    string(REGEX REPLACE "\\]\\(((\\.\\./)*)\\.\\./(CHANGELOG|deploy|examples)" "](\\1\\3" text "${text}")
    string(REGEX REPLACE "\\]\\(((\\.\\./)*)docs/" "](\\1" text "${text}")
    file(WRITE "${page}" "${text}")
  endforeach()]=])
install(CODE [[
  function(install_printed path)
    set(file "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${path}")
    message(STATUS "Installing: ${file}")
    execute_process(COMMAND "$<TARGET_FILE:envhost>" ${ARGN} OUTPUT_VARIABLE text
                    COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE "${file}" "${text}")
    file(CHMOD "${file}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/${path}")
    set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
  endfunction()
  install_printed(share/man/man1/envhost.1 --manual)
  install_printed(share/bash-completion/completions/envhost --completion bash)
  install_printed(share/fish/vendor_completions.d/envhost.fish --completion fish)
  # Debian's zsh looks in site-functions only under /usr/local.
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    install_printed(share/zsh/vendor-completions/_envhost --completion zsh)
  else()
    install_printed(share/zsh/site-functions/_envhost --completion zsh)
  endif()]])

if(SKBUILD)
  include(packaging/wheel/beside_the_prefix.cmake)
endif()
