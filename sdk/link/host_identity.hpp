// Lets a host tell whether the one that made a container or pod is still there to remove it.
#pragma once

#include <string>

namespace envhost::link {

// Names this run of this machine, in letters and digits. Its clones have others.
std::string this_boot();
// Names this process, among all machines and boots.
std::string this_owner();
// Only if that is certain: not for a process of another machine or pid namespace.
bool is_dead(const std::string& owner);

}  // namespace envhost::link
