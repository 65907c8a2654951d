// libgit2, loaded when it is first needed: it would double the time of a start.
#pragma once

#include <git2.h>

#include <memory>
#include <string>

namespace envhost {

template <class T>
using GitOwner = std::unique_ptr<T, void (*)(T*)>;

// Loads and starts the library if need be. No repository is ever opened, so no git configuration,
// filter or hook is either.
void* libgit2_function(const char* name);

// The library's function of that name, looked up once.
#define LIBGIT2(name)                                                                          \
  ([] {                                                                                        \
    static auto* const looked_up = reinterpret_cast<decltype(name)*>(libgit2_function(#name)); \
    return looked_up;                                                                          \
  }())

void check_git(int outcome, const std::string& attempt);

}  // namespace envhost
