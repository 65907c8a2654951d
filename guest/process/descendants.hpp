// Finds and signals the descendants of a process.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace envhost::guest {

// Parents come before their children. A spared process is left out with all beneath it.
std::vector<pid_t> descendants_of(pid_t root, const std::set<pid_t>& spared = {});

void signal_descendants(pid_t root, int signal, const std::set<pid_t>& spared = {});

// The text stays the same for as long as no thread of a descendant runs.
std::string activity_mark(pid_t root);

// Kills this process's descendants until `reap` says that none is left. Returns false if some
// survive for 5 s, as another user's process or one stuck in the kernel may.
bool kill_descendants(const std::function<bool()>& reap);

// Takes SIGTERM, TERM, term or 15.
int signal_named(const std::string& name);

}  // namespace envhost::guest
