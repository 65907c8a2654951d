#include "host/agents/agent_home.hpp"

#include <sys/sendfile.h>
#include <sys/stat.h>

#include <boost/algorithm/string/predicate.hpp>
#include <envhost/stable_hash.hpp>
#include <set>

#include "host/agents/setup.hpp"
#include "host/core/log.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"
#include "text/json_path.hpp"
#include "text/random_id.hpp"

namespace envhost::host::agents {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_login = limits::mib;
constexpr std::size_t most_transcripts_shown = 50;

struct stat status_of(int fd) {
  struct stat status{};
  ::fstat(fd, &status);
  return status;
}

// Zero for a missing file.
std::pair<time_t, long> change_time(const fs::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void touch(const fs::path& file) {
  ::futimens(Fd{::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)}.get(), nullptr);
}

std::string bytes_at(int fd, off_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(0, ::pread(fd, bytes.data(), count, offset))));
  return bytes;
}

// Appends what `from` has beyond `to`. False, and does nothing, if neither is the other's start.
bool extend(int to, int from) {
  constexpr off_t piece = limits::mib;
  const struct stat other = status_of(from);
  off_t end = status_of(to).st_size;
  if (other.st_blocks * S_BLKSIZE * 1000 < other.st_size) {
    return true;  // a file that is nearly all holes would fill the disk
  }
  const off_t common = other.st_size != end ? std::min(end, other.st_size) : 0;
  for (off_t at = 0; at < common; at += piece) {
    const auto count = static_cast<std::size_t>(std::min(piece, common - at));
    if (bytes_at(to, at, count) != bytes_at(from, at, count)) {
      return false;
    }
  }
  if (end >= other.st_size) {
    return true;
  }
  ::lseek(to, end, SEEK_SET);
  while (end < other.st_size) {
    if (::sendfile(to, from, &end, static_cast<std::size_t>(other.st_size - end)) <= 0) {
      throw system_failure("cannot copy the agent's history");
    }
  }
  // Agents resume the conversation whose file is the newest.
  if (const std::array times{other.st_atim, other.st_mtim}; other.st_mtime <= std::time(nullptr)) {
    ::futimens(to, times.data());
  }
  return true;
}

Fd open_own(const fs::path& file, int flags) {
  fs::create_directories(file.parent_path());
  return Fd::checked(::open(file.c_str(), flags | O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                     "cannot write " + in_quotes(file.native()));
}

// The newest first, as paths from `top`.
std::vector<fs::path> transcripts_in(const fs::path& top) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_age;
  std::error_code problem;
  for (fs::recursive_directory_iterator entry{top, problem}, end; !problem && entry != end;
       entry.increment(problem)) {
    if (std::error_code gone; entry->path().extension() == ".jsonl") {
      by_age.emplace(entry->last_write_time(gone), entry->path().lexically_relative(top));
    }
  }
  std::vector<fs::path> paths;
  for (auto& [time, path] : by_age) {
    paths.push_back(std::move(path));
  }
  return paths;
}

// Takes new tokens and expiry times, and nothing else: a login can also name settings to fetch. An
// agent that has failed to renew a token leaves it blank. With `only_blanks`, just those are
// filled.
void take_tokens(json::value& login, const json::value& renewed, bool only_blanks) {
  for (auto& member : login.is_object() && renewed.is_object()
                          ? std::span{login.get_object().begin(), login.get_object().end()}
                          : std::span<json::key_value_pair>{}) {
    const json::value* fresh = renewed.get_object().if_contains(member.key());
    const auto is_blank = [](const json::value& value) { return value == "" || value == 0; };
    const auto names = [&](const char* word) {
      return boost::icontains(std::string{member.key()}, word);
    };
    if (fresh != nullptr && fresh->is_object()) {
      take_tokens(member.value(), *fresh, only_blanks);
    } else if (fresh != nullptr && (fresh->is_string() || fresh->is_number()) &&
               !is_blank(*fresh) && (!only_blanks || is_blank(member.value())) && !names("url") &&
               std::ranges::any_of(std::array{"token", "access", "refresh", "expir"}, names)) {
      member.value() = *fresh;
    }
  }
}

}  // namespace

AgentHome::AgentHome(const Needs& needs, fs::path place, fs::path workspace, const fs::path& cwd)
    : needs_{needs},
      place_{std::move(place)},
      workspace_{std::move(workspace)},
      home_{place_ / "home"} {
  // The last run may have been killed before it gave everything back.
  transcripts_ = text_of(place_ / "transcripts");
  const bool is_given_back = finish();
  transcripts_ = transcripts_of(needs.agent, cwd);
  if (transcripts_ != text_of(place_ / "transcripts")) {
    replace_file(place_ / "transcripts", transcripts_);
  }
  copy_settings();
  for (const std::string& name : needs_.login) {
    if (const std::string login = text_of(login_file(needs_.agent, name)); !login.empty()) {
      home_.write(inside(name), login);
    }
  }
  carry_transcripts_in();
  if (is_given_back) {
    touch(place_ / "synced");  // what was only copied in is not new
  }
}

fs::path AgentHome::inside(const std::string& name) const {
  return (fs::path{needs_.agent.folder} / name).lexically_normal();
}

StringMap AgentHome::variables() const {
  return needs_.linked.empty()
             ? StringMap{{needs_.agent.folder_variable, path() / needs_.agent.folder}}
             : StringMap{};
}

// What the agent stored in a copy, such as its trust in the project, stays until the user's own
// file changes. The hooks are always written anew.
void AgentHome::copy_settings() {
  const Agent& agent = needs_.agent;
  std::set<std::string> names{needs_.copied.begin(), needs_.copied.end()};
  names.insert({agent.hooks_file, agent.mcp_file});
  for (const std::string& name : names) {
    const fs::path file = user_file(agent, name);
    if (name != agent.hooks_file && change_time(file) < change_time(place_ / "copied") &&
        home_.open(inside(name))) {
      continue;
    }
    std::string text = text_of(file);
    text = name == agent.mcp_file ? without_own_server(agent, text) : text;
    if (name == agent.hooks_file) {
      text = with_own_hooks(
          agent, {.argv = {fs::read_symlink("/proc/self/exe")}, .state_dir = place_}, text);
    }
    text.empty() ? home_.remove(inside(name)) : home_.write(inside(name), text);
  }
  touch(place_ / "copied");
  for (const std::string& name : needs_.shown) {
    if (const fs::path folder = user_file(agent, name); fs::is_directory(folder)) {
      home_.link(inside(name), shown_.emplace_back(real_path(folder)));
      // People link their skills and commands there from a folder of dotfiles.
      for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
        if (entry.is_symlink() && entry.exists() &&
            !lies_in(real_path(user_folder(agent)).native(), real_path(entry).native())) {
          shown_.emplace_back(real_path(entry));
        }
      }
    }
  }
  for (const std::string& folder : needs_.linked) {
    home_.make_folder(folder);
  }
}

// A hash of the user's text as it was last seen tells whether that has changed, and then it wins.
void AgentHome::share_login() {
  for (const std::string& name : needs_.login) {
    const fs::path file = login_file(needs_.agent, name);
    std::string outer = text_of(file);
    const std::string seen = text_of(place_ / "login");
    const bool has_changed = seen != stable_hash(outer);
    boost::system::error_code malformed;
    const json::value before = json::parse(outer, malformed);
    json::value login = before;
    take_tokens(login, json::parse(home_.read(inside(name), largest_login), malformed),
                has_changed);
    if (login != before) {
      carry_out({file, "", outer = json::serialize(login)});
    }
    if (has_changed) {
      outer.empty() ? home_.remove(inside(name)) : home_.write(inside(name), outer);
    }
    if (stable_hash(outer) != seen) {
      replace_file(place_ / "login", stable_hash(outer));
    }
  }
}

// Codex keeps all projects' transcripts in one folder. The first line of each names its own.
bool AgentHome::is_of_this_project(int file) const {
  if (file < 0 || needs_.agent.name != "codex") {
    return file >= 0;
  }
  std::string mark = json::serialize(json::string_view{workspace_.native()});
  mark.pop_back();
  const std::string start =
      bytes_at(file, 0, 8192).find(mark) != std::string::npos ? bytes_at(file, 0, limits::mib) : "";
  return lies_in(string_at(parse_or_null(start.substr(0, start.find('\n'))), {"payload", "cwd"}),
                 workspace_.native());
}

bool AgentHome::carry_transcripts_out() {
  const fs::path folder = inside(transcripts_);
  bool is_whole = true;
  for (const fs::path& name :
       transcripts_.empty() ? std::vector<fs::path>{} : transcripts_in(path() / folder)) {
    const Fd inner = is_new(folder / name) ? home_.open(folder / name) : Fd{};
    const fs::path file = user_file(needs_.agent, transcripts_) / name;
    try {
      if (is_of_this_project(inner.get()) && !extend(open_own(file, 0).get(), inner.get())) {
        const std::string aside = file.native() + ".from-sandbox-" + random_id(6);
        extend(open_own(aside, O_EXCL).get(), inner.get());
        log(LogLevel::warning,
            "a conversation differs outside the sandbox, so the sandbox's version is kept as " +
                in_quotes(aside));
      }
    } catch (...) {
      log(LogLevel::warning,
          std::string{"cannot copy a conversation back: "} + current_error().what());
      is_whole = false;
    }
  }
  return is_whole;
}

bool AgentHome::is_new(const fs::path& file) const {
  return change_time(path() / file) >= change_time(place_ / "synced");
}

void AgentHome::carry_transcripts_in() {
  if (transcripts_.empty()) {
    return;
  }
  const fs::path folder = inside(transcripts_);
  const fs::path own = user_file(needs_.agent, transcripts_);
  for (const fs::path& name : transcripts_in(path() / folder)) {
    if (std::error_code none; !fs::exists(own / name, none) && !is_new(folder / name) &&
                              is_of_this_project(home_.open(folder / name).get())) {
      home_.remove(folder / name);  // the user has deleted that conversation
    }
  }
  std::size_t count = 0;
  for (const fs::path& name : transcripts_in(own)) {
    const Fd outer{::open((own / name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (!S_ISREG(status_of(outer.get()).st_mode) || !is_of_this_project(outer.get())) {
      continue;
    }
    if (const Fd inner = home_.open(folder / name, O_RDWR);
        !inner || !extend(inner.get(), outer.get())) {
      extend(home_.create(folder / name).get(), outer.get());
    }
    if (++count == most_transcripts_shown) {
      return;
    }
  }
}

bool AgentHome::finish() {
  share_login();
  const bool is_whole = carry_transcripts_out();
  if (is_whole) {
    touch(place_ / "synced");
  }
  return is_whole;
}

}  // namespace envhost::host::agents
