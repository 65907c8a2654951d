#include "link/run_program.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <envhost/limits.hpp>

namespace envhost::link {
namespace {

constexpr std::int64_t trim_every_ms = 50;

// Frees the memory of all but the last 1 MiB. False if there is no more than that.
bool trim(const Fd& file) {
  struct stat status{};
  ::fstat(file.get(), &status);
  const off_t surplus = status.st_size - limits::mib;
  if (surplus > 0) {
    ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, surplus);
  }
  return surplus > 0;
}

}  // namespace

Finished run_program(ChildSpec spec, std::string_view input, Deadline deadline, int cancel_fd,
                     Excess excess) {
  const std::array files{memory_file(), memory_file(), memory_file()};
  write_all(files[0].get(), input);
  ::lseek(files[0].get(), 0, SEEK_SET);
  spec.input = files[0].get();
  spec.output = files[1].get();
  spec.errors = files[2].get();
  ChildProcess child{spec};
  for (;;) {
    const std::optional<int> exit_code = child.wait(after_ms(trim_every_ms), cancel_fd);
    trim(files[2]);
    if (trim(files[1]) && excess == Excess::fails) {
      throw Error{Code::too_large, in_quotes(spec.argv[0]) + " printed over 1 MiB"};
    }
    if (exit_code) {
      return {*exit_code, contents_of(files[1]), contents_of(files[2])};
    }
    if (is_readable(cancel_fd)) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    if (deadline && Clock::now() >= *deadline) {
      throw Error{Code::unavailable, in_quotes(spec.argv[0]) + " took too long, and was ended"};
    }
  }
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
