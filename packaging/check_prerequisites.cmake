# pip shows one error and installs no system package, so this names at once all that is missing.
# It runs before project(), which would stop at a missing compiler.
block()
  set(missing "")
  macro(require kind package)
    unset(found)
    cmake_language(CALL find_${kind} found NAMES ${ARGN} NO_CACHE)
    if(NOT found)
      list(APPEND missing ${package})
    endif()
  endmacro()

  file(GLOB architecture_folders /usr/include/*-linux-*)
  list(APPEND CMAKE_INCLUDE_PATH /usr/local/include /usr/include ${architecture_folders})
  if(NOT DEFINED ENV{CXX} AND NOT CMAKE_CXX_COMPILER)
    require(program g++ c++ g++ clang++)
  endif()
  require(program pkg-config pkg-config pkgconf)
  require(file libarchive-dev archive.h)
  require(file libboost1.81-dev boost/json/src.hpp)
  require(file libcli11-dev CLI/CLI.hpp)
  require(file libcurl4-openssl-dev curl/curl.h)
  require(file libdeflate-dev libdeflate.h)
  require(file libgit2-dev git2.h)
  require(file libre2-dev re2/re2.h)
  require(file libseccomp-dev seccomp.h)
  require(file libspdlog-dev spdlog/spdlog.h)
  require(file libssl-dev openssl/ssl.h)
  require(file libtomlplusplus-dev toml++/toml.h)
  require(file libyaml-cpp-dev yaml-cpp/yaml.h)
  require(file libxxhash-dev xxhash.h)
  require(file nettle-dev nettle/sha2.h)
  require(file zlib1g-dev zlib.h)

  if(missing)
    # The set-up script knows this system's names for them, and its command to install them.
    set(setup "${CMAKE_CURRENT_LIST_DIR}/../scripts/setup.sh")
    execute_process(COMMAND bash -c [[source "$0"; echo $(local_names "$@")]] "${setup}" ${missing}
                    OUTPUT_VARIABLE missing OUTPUT_STRIP_TRAILING_WHITESPACE)
    execute_process(COMMAND bash -c [[source "$0"; install_advice build]] "${setup}"
                    OUTPUT_VARIABLE advice OUTPUT_STRIP_TRAILING_WHITESPACE)
    message(FATAL_ERROR
      "Building envhost needs packages that were not found: ${missing}\n"
      "To get all that it needs:\n  ${advice}\n"
      "A wheel from scripts/package needs none of them. If they are in an unusual place, set "
      "CMAKE_PREFIX_PATH, or give pip -C cmake.define.ENVHOST_CHECK_PREREQUISITES=OFF")
  endif()
endblock()
