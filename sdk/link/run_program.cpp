#include "link/run_program.hpp"

#include <sys/mman.h>

#include <envhost/limits.hpp>

namespace envhost::link {

Finished run_program(ChildSpec spec, std::string_view input, Deadline deadline, int cancel_fd) {
  const std::array files{memory_file(), memory_file(), memory_file()};
  write_all(files[0].get(), input);
  ::lseek(files[0].get(), 0, SEEK_SET);
  spec.input = files[0].get();
  spec.output = files[1].get();
  spec.errors = files[2].get();
  const std::optional<int> exit_code = ChildProcess{spec}.wait(deadline, cancel_fd);
  if (!exit_code) {
    throw is_readable(cancel_fd)
        ? Error{Code::cancelled, "the call was cancelled"}
        : Error{Code::unavailable, in_quotes(spec.argv[0]) + " took too long, and was ended"};
  }
  return {*exit_code, contents_of(files[1]), contents_of(files[2])};
}

Fd memory_file() {
  return Fd::checked(::memfd_create("envhost", MFD_CLOEXEC), "cannot make a memory file");
}

std::string contents_of(const Fd& file) {
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  ::lseek(file.get(), std::max<off_t>(0, size - limits::mib), SEEK_SET);
  return read_all(file.get(), limits::mib);
}

std::string last_lines(std::string_view output) {
  constexpr std::size_t longest = 1500;
  output = output.substr(0, output.find_last_not_of(" \r\n") + 1);
  if (output.size() > longest) {
    output.remove_prefix(output.size() - longest);
    output.remove_prefix(output.find('\n') + 1);
  }
  return std::string{output};
}

}  // namespace envhost::link
