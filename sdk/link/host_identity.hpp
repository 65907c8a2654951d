// Lets a host tell whether the process that made a container or pod is still alive to remove it.
#pragma once

#include <string>

namespace envhost::link {

// Identifies this boot of this machine, in letters and digits. A cloned machine gets another id.
std::string this_boot();
// Names this process, among all machines and boots.
std::string this_owner();
// True only if the owner has surely ended, so never for a process that this one could not see.
bool is_dead(const std::string& owner);

}  // namespace envhost::link
