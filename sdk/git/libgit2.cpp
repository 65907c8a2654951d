#include "git/libgit2.hpp"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>
#include <envhost/error.hpp>

namespace envhost {
namespace {

using boost::dll::shared_library;

std::unique_ptr<shared_library> load() {
  const std::string name = "libgit2.so." LIBGIT2_SOVERSION;
  try {
    return std::make_unique<shared_library>(name, boost::dll::load_mode::search_system_folders);
  } catch (const std::exception& error) {
    throw Error{Code::unavailable, "this needs " + name + "; install it (" + error.what() + ')'};
  }
}

const shared_library* start() {
  std::unique_ptr<shared_library> library = load();
  if (library->get<decltype(git_libgit2_init)>("git_libgit2_init")() < 0) {
    throw Error{Code::internal, "cannot start libgit2"};
  }
  const auto set =
      reinterpret_cast<decltype(&git_libgit2_opts)>(&library->get<char>("git_libgit2_opts"));
  // A cache would hide an object that has gone from the disk.
  set(GIT_OPT_ENABLE_CACHING, 0);
  set(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, std::size_t{64} << 20U);
  set(GIT_OPT_SET_MWINDOW_FILE_LIMIT, std::size_t{32});
  return library.release();
}

}  // namespace

void* libgit2_function(const char* name) {
  static const shared_library* const library = start();
  return &library->get<char>(name);
}

void check_git(int outcome, const std::string& attempt) {
  if (outcome < 0) {
    const git_error* error = LIBGIT2(git_error_last)();
    throw Error{Code::internal, attempt + ": " + (error != nullptr ? error->message : "unknown")};
  }
}

}  // namespace envhost
