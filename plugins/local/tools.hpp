// Finds what a developer's tools need from outside the system's folders.
#pragma once

#include <envhost/fields.hpp>
#include <functional>
#include <set>

#include "trust.hpp"

namespace envhost::local {

// Where package managers keep their downloads, from the home folder.
inline constexpr std::array cache_folders{".cache",
                                          ".npm",
                                          ".cargo/registry",
                                          ".cargo/git",
                                          "go/pkg",
                                          ".m2/repository",
                                          ".gradle",
                                          ".conda/pkgs",
                                          ".local/share/pnpm/store",
                                          ".bun/install/cache"};

struct Tools {
  std::set<std::string> paths;        // to show, read-only; these have no links in them
  std::set<std::string> spellings;    // the same as PATH and links name them
  std::set<std::string> credentials;  // paths that must stay hidden
  StringMap variables;
};

// Nothing is read or shown of a path for which `may_show` is false.
Tools find_tools(const std::string& home, const std::function<bool(const std::string&)>& may_show);

struct GitSettings {
  std::string config;  // a file with the user's name and address, and no secret
  std::string ignore;  // the user's own list of files to ignore
};

// As they apply in `folder`.
GitSettings git_settings(const std::string& folder, const std::string& home,
                         const Writable& writable);

}  // namespace envhost::local
