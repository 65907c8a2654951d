// Starts a background process with the state of a lasting shell.
//
// A child of that shell would share its pipes and its keeper, so it could have no output, timeout
// or termination of its own. The shell therefore prints its state as a script, and a new shell runs
// that before the command. The script goes in a nameless file, since variables may hold secrets
// and arguments are public.
#pragma once

#include <envhost/operations/processes.hpp>

#include "guest/process/job.hpp"

namespace envhost::guest {

// Waits for the shell's running command, if there is one, for up to 10 s.
Fd script_in_copy_of_shell(const StartProcess& request, Scope& scope);

// Makes the launch run that script. Call it once the launch has its standard descriptors.
void run_script_instead(Launch& launch, const Fd& script, const Scope& scope);

}  // namespace envhost::guest
