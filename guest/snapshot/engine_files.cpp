#include "guest/snapshot/engine_files.hpp"

#include <envhost/fd.hpp>
#include <envhost/tree_record.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace envhost::guest {
namespace {

// These are stored in checkpoints: add, but never change.
constexpr std::string_view marker_start = "#envhost: ";
constexpr std::string_view whole_marker = "#envhost: what the container engine wrote\n";
constexpr std::string_view own_line_marker = "#envhost: the engine's line for this container\n";
constexpr std::string_view literal_marker = "#envhost: literally ";

// Takes a line off the front, with its line break.
std::string_view take_whole_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

// The last line that has the container's host name. Empty if there is none.
std::string_view own_line_of(std::string_view original) {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  std::string_view found;
  while (!original.empty()) {
    const std::string_view line = take_whole_line(original);
    found = line.find(name.data()) != std::string_view::npos ? line : found;
  }
  return found;
}

std::string portable_text(std::string_view bytes, std::string_view original) {
  const std::string_view own_line = own_line_of(original);
  std::string portable;
  for (bool has_whole = false; !bytes.empty() || (!has_whole && original.empty());) {
    if (!has_whole && bytes.starts_with(original)) {
      has_whole = true;
      portable += whole_marker;
      bytes.remove_prefix(original.size());
    } else if (const std::string_view line = take_whole_line(bytes); line == own_line) {
      portable += own_line_marker;
    } else {
      portable.append(line.starts_with(marker_start) ? literal_marker : "").append(line);
    }
  }
  return portable;
}

std::string local_text(std::string_view portable, std::string_view original) {
  std::string bytes;
  while (!portable.empty()) {
    const std::string_view line = take_whole_line(portable);
    bytes += line == whole_marker ? original
             : line == own_line_marker
                 ? own_line_of(original)
                 : line.substr(line.starts_with(literal_marker) ? literal_marker.size() : 0);
  }
  return bytes;
}

// Empty if the file is missing, or too large for a record.
std::optional<std::string> whole_file_at(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  struct stat status{};
  return file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                 status.st_size <= max_whole_file
             ? std::optional{read_all(file.get(), max_whole_file)}
             : std::nullopt;
}

// A guest that cannot write to /.envhost cannot change the engine's files either.
void save_engine_note(const std::string& path, std::string_view bytes) {
  std::ofstream{path, std::ios::binary} << bytes;
}

// A volume at one of these paths is the user's own file, which no undo may write to. An engine
// keeps its files in a folder named by the id of the container or pod, and gVisor shows "/".
bool is_engine_source(std::string_view source) {
  constexpr std::size_t shortest_id = 32;
  bool has_id = false;
  for_each_name(source, [&](std::string_view name, bool /*is_last*/) {
    has_id = has_id || (name.size() >= shortest_id &&
                        name.find_first_not_of("0123456789abcdef-") == std::string_view::npos);
  });
  return has_id || source == "/";
}

// Changes when the container is started again: it is the start time of its first process.
std::string container_run() {
  std::string status;
  std::getline(std::ifstream{"/proc/1/stat"}, status);
  std::istringstream fields{status.substr(status.rfind(')') + 1)};
  std::string field;
  for (int number = 3; number <= 22; ++number) {
    fields >> field;
  }
  return field;
}

}  // namespace

// An image that was committed from a container has that one's notes, so each has its own folder.
EngineFiles::EngineFiles(const std::string& container) : folder_{"/.envhost/engine-" + container} {
  static std::mutex among_streams;
  const std::lock_guard lock{among_streams};
  std::map<std::string, bool> is_engines;  // the last mount on a path hides the others
  std::ifstream table{"/proc/self/mountinfo"};
  for (std::string line; std::getline(table, line);) {
    std::string skipped;
    std::string source;
    std::string path;
    std::istringstream{line} >> skipped >> skipped >> skipped >> source >> path;
    if (path == "/etc/hosts" || path == "/etc/hostname" || path == "/etc/resolv.conf") {
      is_engines[path] = is_engine_source(source);
    }
  }
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string run = container_run();
  const bool is_same_run = whole_file_at(folder_ + "/run") == run;
  for (const auto& [path, is_one] : is_engines) {
    if (is_one) {
      adopt(path, is_same_run);
    }
  }
  if (!is_same_run) {
    save_engine_note(folder_ + "/run", run);
  }
}

void EngineFiles::adopt(const std::string& path, bool is_same_run) {
  const std::optional<std::string> saved = whole_file_at(note_path(path, ".original"));
  const std::optional<std::string> latest = whole_file_at(note_path(path, ".latest"));
  const std::optional<std::string> present = whole_file_at(path);
  // At a restart, Docker leaves a resolv.conf alone that a command has changed.
  if (saved && (is_same_run || (latest && local_text(*latest, *saved) == present))) {
    originals_[path] = *saved;
  } else if (present) {
    originals_[path] = *present;
    save_engine_note(note_path(path, ".original"), *present);
    try {
      if (saved && latest) {
        restore(path, *latest);
      }
    } catch (const Error&) {
      // The next scan then records the engine's text as outside work.
    }
  }
}

std::string EngineFiles::note_path(const std::string& path, const char* ending) const {
  return folder_ + '/' + last_name(path) + ending;
}

void EngineFiles::remember(const std::string& path, std::string_view portable) const {
  const std::lock_guard lock{mutex_};
  if (const std::string note = note_path(path, ".latest");
      whole_file_at(note).value_or(std::string{whole_marker}) != portable) {
    save_engine_note(note, portable);
  }
}

std::string EngineFiles::capture(const std::string& path, std::string_view bytes) const {
  std::string portable = portable_text(bytes, originals_.at(path));
  remember(path, portable);
  return portable;
}

void EngineFiles::restore(const std::string& path, std::string_view portable) const {
  const std::string attempt = "cannot restore " + in_quotes(path);
  if (const std::string bytes = local_text(portable, originals_.at(path));
      whole_file_at(path) != bytes) {
    const Fd file = Fd::checked(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC), attempt);
    write_all(file.get(), bytes, attempt);
    if (::ftruncate(file.get(), std::ssize(bytes)) != 0) {
      throw system_failure(attempt);
    }
  }
  remember(path, portable);
}

void EngineFiles::reset(const std::string& path) const { restore(path, whole_marker); }

}  // namespace envhost::guest
