// Runs pdftotext as a child, so that a bad document cannot hurt the host.
#pragma once

#include <sys/stat.h>

#include <envhost/call.hpp>
#include <envhost/limits.hpp>

#include "link/run_program.hpp"

namespace envhost::pdf {

// The [pdf] table.
struct Settings {
  std::string program = "pdftotext";
  std::int64_t max_file_size = 64 * limits::mib;
  std::int64_t max_text_size = 16 * limits::mib;
  std::int64_t max_memory = 512 * limits::mib;
  std::int64_t timeout_ms = 30'000;
  std::int64_t concurrency = 2;

  void fields(auto& field) {
    field.optional("program", program, "Poppler's pdftotext: a name in PATH, or an absolute path.");
    field.optional("max_file_size", max_file_size, "The largest PDF, in bytes.",
                   {.min = limits::kib, .max = limits::read_bytes});
    field.optional("max_text_size", max_text_size, "The most text from one PDF, in bytes.",
                   {.min = 1});
    field.optional("max_memory", max_memory, "The address space of pdftotext, in bytes.",
                   {.min = limits::mib});
    field.optional("timeout_ms", timeout_ms, "How long pdftotext may run.",
                   {.min = 1, .max = limits::wait_ms});
    field.optional("concurrency", concurrency, "How many PDFs are converted at once.",
                   {.min = 1, .max = 64});
  }
};

// A file with no name, which leaves nothing on the host's disk.
class MemoryFile {
 public:
  [[nodiscard]] int fd() const { return fd_.get(); }

  [[nodiscard]] std::int64_t size() const {
    struct stat status{};
    ::fstat(fd(), &status);
    return status.st_size;
  }

  void append(std::string_view bytes) const { write_all(fd(), bytes, "cannot hold the PDF"); }
  void seek(std::int64_t offset) const { ::lseek(fd(), offset, SEEK_SET); }

  // Gives the bytes from `offset` on to `take`, in pieces, for as long as it returns true.
  template <class Function>
  void scan(std::int64_t offset, Function take) const {
    seek(offset);
    std::array<char, 16384> buffer;
    for (std::size_t count = 0; (count = read_some(fd(), buffer)) > 0;) {
      if (!take(std::string_view{buffer.data(), count})) {
        return;
      }
    }
  }

 private:
  Fd fd_ = link::memory_file();
};

struct Text {
  MemoryFile file;  // UTF-8, with a form feed after each page
  std::int64_t characters = 0;
};

// Throws an Error that says why the document gave no text. `path` is only for that message.
Text extract_text(const MemoryFile& document, std::string_view path, const Settings& settings,
                  const Call& call);

}  // namespace envhost::pdf
