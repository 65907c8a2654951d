// Running a program on the host's machine for what it prints.
#pragma once

#include "link/child_process.hpp"

namespace envhost::link {

struct Finished {
  int exit_code = 0;
  std::string out;  // the last 1 MiB of each
  std::string err;
};

// What becomes of a program whose stdout passes 1 MiB.
enum class Excess : std::uint8_t { is_dropped, fails };

// The spec's descriptors are replaced. Throws at the deadline and on cancellation.
Finished run_program(ChildSpec spec, std::string_view input, Deadline deadline, int cancel_fd,
                     Excess excess = Excess::is_dropped);

// A file with no name, which leaves nothing on the disk.
Fd memory_file();
// Returns the last 1 MiB of the file.
std::string contents_of(const Fd& file);

// As much of a program's output as belongs in an error message.
std::string last_lines(std::string_view output);

}  // namespace envhost::link
