#include "extraction.hpp"

#include <cstdlib>

#include "link/child_process.hpp"

namespace envhost::pdf {
namespace {

// Sets resource limits from its arguments. The limit on CPU time ends a child that outlives a
// killed host. If ulimit fails, the limit is already lower.
constexpr const char* wrapper =
    R"(ulimit -c 0; ulimit -v "$1"; ulimit -f "$2"; ulimit -t "$3"; shift 3; exec "$@")";
constexpr std::int64_t ulimit_block = 512;
constexpr int not_executable = 126;
constexpr int not_found = 127;
constexpr int copying_forbidden = 3;

std::vector<std::string> command_line(const Settings& settings) {
  return {"/bin/sh",
          "-c",
          wrapper,
          "sh",
          std::to_string(settings.max_memory / limits::kib),
          std::to_string(settings.max_text_size / ulimit_block + 1),
          std::to_string(settings.timeout_ms / 1000 + 2),
          settings.program,
          "-enc",
          "UTF-8",
          "-",
          "-"};
}

// The child parses untrusted input, so it gets none of the host's secrets.
std::vector<std::string> child_environment() {
  std::vector<std::string> variables;
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) {  // NOLINT(concurrency-mt-unsafe): never set
      variables.push_back(std::string{name} + '=' + value);
    }
  }
  return variables;
}

std::string last_line_of(const MemoryFile& file) {
  constexpr std::int64_t longest = 1024;
  file.seek(std::max<std::int64_t>(0, file.size() - longest));
  std::string text = read_all(file.fd(), longest);
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

Error failure_of(int exit_code, const std::string& last_error, const std::string& subject,
                 const Settings& settings) {
  const auto mentions = [&](std::string_view words) {
    return last_error.find(words) != std::string::npos;
  };
  if (std::ranges::any_of(
          std::array{"Out of memory", "bad_alloc", "failed to map", "cannot map", "annot allocate"},
          mentions)) {
    return {Code::too_large, subject + " needs more than " + std::to_string(settings.max_memory) +
                                 " bytes of memory to read; raise [pdf] max_memory"};
  }
  if (exit_code == not_found || exit_code == not_executable) {
    return {Code::unavailable, "cannot run " + in_quotes(settings.program) + " to read " + subject +
                                   "; install poppler-utils where envhost runs, or set [pdf] "
                                   "program"};
  }
  if (mentions("Incorrect password") || exit_code == copying_forbidden) {
    return {Code::permission_denied,
            subject +
                " is encrypted; with its password, make a plain copy first, as with "
                "qpdf --decrypt --password=PASSWORD IN OUT"};
  }
  return {Code::invalid_argument, subject + " is broken: pdftotext exited with code " +
                                      std::to_string(exit_code) + " and said " +
                                      in_quotes(last_error) +
                                      "; read it with encoding \"base64\" for its bytes"};
}

// Returns 0 if the text is all white space.
std::int64_t count_characters(const MemoryFile& text) {
  std::int64_t characters = 0;
  bool blank = true;
  text.scan(0, [&](std::string_view bytes) {
    characters += std::ssize(bytes) - std::ranges::count_if(bytes, utf8::is_continuation);
    blank = blank && bytes.find_first_not_of(" \t\r\n\f") == std::string_view::npos;
    return true;
  });
  return blank ? 0 : characters;
}

}  // namespace

Text extract_text(const MemoryFile& document, std::string_view path, const Settings& settings,
                  const Call& call) {
  const std::string subject = "the PDF " + in_quotes(path);
  Text text;
  const MemoryFile errors;
  document.seek(0);
  link::ChildProcess child{{.argv = command_line(settings),
                            .input = document.fd(),
                            .output = text.file.fd(),
                            .errors = errors.fd(),
                            .directory = "/",
                            .environment = child_environment()}};
  const std::optional<int> exit_code = child.wait(after_ms(settings.timeout_ms), call.cancel_fd);
  call.throw_if_cancelled();
  if (!exit_code) {
    throw Error{Code::too_large, subject + " took longer than " +
                                     std::to_string(settings.timeout_ms) +
                                     " ms to read; split it, or raise [pdf] timeout_ms"};
  }
  if (text.file.size() > settings.max_text_size) {
    throw Error{Code::too_large, subject + " holds more than " +
                                     std::to_string(settings.max_text_size) +
                                     " bytes of text; split it, or raise [pdf] max_text_size"};
  }
  if (*exit_code != 0) {
    throw failure_of(*exit_code, last_line_of(errors), subject, settings);
  }
  text.characters = count_characters(text.file);
  if (text.characters == 0) {
    throw Error{Code::unsupported,
                subject +
                    " has no text, so its pages are probably scanned; run OCR on it, or "
                    "turn them into images with pdftoppm -png and read those"};
  }
  return text;
}

}  // namespace envhost::pdf
