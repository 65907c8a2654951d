// The [pdf] table.
#pragma once

#include <envhost/fields.hpp>
#include <envhost/limits.hpp>

namespace envhost::pdf {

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

}  // namespace envhost::pdf
