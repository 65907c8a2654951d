// Lists and runs the suite's Boost.Test cases by name, like "files/an_edit_keeps_line_endings".
#pragma once

#include <string>
#include <vector>

namespace envhost::conformance {

// A filter is globs with commas between, each for a suite, a test, or SUITE/TEST. Throws Error if
// one of them matches nothing.
std::vector<std::string> tests_matching(const std::string& filter);

// Runs one test, and writes its failures to the journal. A process may call this only once.
void run_test(const std::string& name);

}  // namespace envhost::conformance
