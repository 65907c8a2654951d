#pragma once

#include <git2.h>

#include <envhost/error.hpp>
#include <memory>

namespace envhost::checkpoint {

template <class T>
using GitOwner = std::unique_ptr<T, void (*)(T*)>;

inline void check_git(int outcome, const std::string& attempt) {
  if (outcome < 0) {
    const git_error* error = git_error_last();
    throw Error{Code::internal, attempt + ": " + (error != nullptr ? error->message : "unknown")};
  }
}

// Put off until something is read, because starting takes 9 ms and 3 MiB. No repository is ever
// opened, so no git configuration, filter or hook is either.
inline void start_libgit2() {
  static const int started = [] {
    const int outcome = git_libgit2_init();
    // A cache would hide an object that has gone from the disk.
    git_libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
    git_libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, std::size_t{64} << 20U);
    git_libgit2_opts(GIT_OPT_SET_MWINDOW_FILE_LIMIT, std::size_t{32});
    return outcome;
  }();
  check_git(started, "cannot start libgit2");
}

}  // namespace envhost::checkpoint
