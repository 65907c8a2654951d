// Many MCP clients, Codex among them, start a server with little more than HOME and PATH. envhost
// would then miss the user's settings, and so run unconfined without a word, and would keep its
// history where `envhost undo` in a terminal does not look.
#pragma once

namespace envhost::host::cli {

// Takes the missing variables that say where settings, state and the container engine are from the
// parent process, if that has the same HOME. None of them is a secret. Call it while there is one
// thread.
void restore_stripped_variables();

}  // namespace envhost::host::cli
