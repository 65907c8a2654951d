// The suite's tests by name, like "files/an_edit_keeps_line_endings".
#pragma once

#include <string>
#include <vector>

namespace envhost::conformance {

// A filter is globs with commas between, each for a suite, a test, or SUITE/TEST. Throws Error if
// one of them matches nothing.
std::vector<std::string> tests_matching(const std::string& filter);

// Once in a process. Its failures go to the journal.
void run_test(const std::string& name);

}  // namespace envhost::conformance
