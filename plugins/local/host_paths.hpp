// Facts about this machine's paths that a confined view is planned from.
#pragma once

#include <envhost/fields.hpp>
#include <set>

namespace envhost::local {

// Root's commands have no capability left, but root's own files would still be theirs to read.
const std::vector<std::string>& closed_to_others_in_etc();

// HOME first, and then the account's.
std::vector<std::string> home_folders();

// Of the setting `key`. Throws for a path that cannot be shown.
std::set<std::string> real_paths(const std::vector<std::string>& paths, const std::string& key);

// Where each link that an absolute path leads through really is, and where it leads in the end.
StringMap links_along(const std::string& path);

}  // namespace envhost::local
