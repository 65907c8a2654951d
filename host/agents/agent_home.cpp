#include "host/agents/agent_home.hpp"

#include <sys/sendfile.h>
#include <sys/stat.h>

#include <envhost/stable_hash.hpp>
#include <set>

#include "host/agents/setup.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"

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

// Appends what `from` has beyond `to`. Does nothing unless `to` is just the start of `from`.
void extend(int to, int from) {
  constexpr off_t piece = limits::mib;
  const struct stat longer = status_of(from);
  off_t end = status_of(to).st_size;
  if (longer.st_size <= end || longer.st_blocks * S_BLKSIZE * 1000 < longer.st_size) {
    return;  // a file that is nearly all holes would fill the disk
  }
  for (off_t at = 0; at < end; at += piece) {
    const auto count = static_cast<std::size_t>(std::min(piece, end - at));
    if (bytes_at(to, at, count) != bytes_at(from, at, count)) {
      return;
    }
  }
  ::lseek(to, end, SEEK_SET);
  while (end < longer.st_size) {
    if (::sendfile(to, from, &end, static_cast<std::size_t>(longer.st_size - end)) <= 0) {
      throw system_failure("cannot copy the agent's history");
    }
  }
  // Agents resume the conversation whose file is the newest.
  const std::array times{longer.st_atim, longer.st_mtim};
  ::futimens(to, times.data());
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

// A file that has lost any of its keys is no renewal.
bool can_replace_login(const std::string& renewed, const std::string& old) {
  boost::system::error_code malformed;
  const json::value now = json::parse(renewed, malformed);
  const json::value before = json::parse(old, malformed);
  return now.is_object() && !now.get_object().empty() &&
         (!before.is_object() || std::ranges::all_of(before.get_object(), [&](const auto& member) {
           return now.get_object().contains(member.key());
         }));
}

}  // namespace

AgentHome::AgentHome(const Needs& needs, fs::path place, const fs::path& cwd)
    : needs_{needs}, place_{std::move(place)}, home_{place_ / "home"} {
  // A run that was killed has not yet given its transcripts back.
  if (const std::string last = text_of(place_ / "unfinished"); !last.empty()) {
    transcripts_ = transcripts_of(needs.agent, last);
    carry_transcripts_out();
  }
  transcripts_ = transcripts_of(needs.agent, cwd);
  copy_settings();
  share_login();
  carry_transcripts_in();
  touch(place_ / "synced");
  replace_file(place_ / "unfinished", cwd.native());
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
    }
  }
  for (const std::string& folder : needs_.linked) {
    home_.make_folder(folder);
  }
}

// A hash of the text that both sides last had tells which side has changed. The user's side wins.
void AgentHome::share_login() {
  for (const std::string& name : needs_.login) {
    const fs::path file = user_file(needs_.agent, name);
    const std::string outer = text_of(file);
    const std::string inner = home_.read(inside(name), largest_login);
    const std::string shared = text_of(place_ / "login");
    const bool is_renewed =
        inner != outer && shared == stable_hash(outer) && can_replace_login(inner, outer);
    if (is_renewed) {
      carry_out({file, outer, inner});
    } else if (shared != stable_hash(outer) || !exists(place_ / "unfinished")) {
      outer.empty() ? home_.remove(inside(name)) : home_.write(inside(name), outer);
    }
    if (const std::string hash = stable_hash(is_renewed ? inner : outer); hash != shared) {
      replace_file(place_ / "login", hash);
    }
  }
}

bool AgentHome::is_of_this_project(int file) const {
  return file >= 0 && (transcripts_.mark.empty() ||
                       bytes_at(file, 0, 8192).find(transcripts_.mark) != std::string::npos);
}

void AgentHome::carry_transcripts_out() {
  const fs::path folder = inside(transcripts_.folder);
  for (const fs::path& name :
       transcripts_.folder.empty() ? std::vector<fs::path>{} : transcripts_in(path() / folder)) {
    const Fd inner = home_.open(folder / name);
    if (change_time(path() / folder / name) < change_time(place_ / "synced") ||
        !is_of_this_project(inner.get())) {
      continue;
    }
    const fs::path file = user_file(needs_.agent, transcripts_.folder) / name;
    fs::create_directories(file.parent_path());
    const Fd outer = Fd::checked(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                                 "cannot write " + in_quotes(file.native()));
    extend(outer.get(), inner.get());
  }
}

void AgentHome::carry_transcripts_in() {
  if (transcripts_.folder.empty()) {
    return;
  }
  const fs::path folder = inside(transcripts_.folder);
  const fs::path own = user_file(needs_.agent, transcripts_.folder);
  for (const fs::path& name : transcripts_in(path() / folder)) {
    if (!fs::exists(own / name)) {
      home_.remove(folder / name);  // the user has deleted that conversation
    }
  }
  std::size_t count = 0;
  for (const fs::path& name : transcripts_in(own)) {
    const Fd outer{::open((own / name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (is_of_this_project(outer.get())) {
      const Fd inner = home_.open(folder / name, O_RDWR);
      extend(inner ? inner.get() : home_.create(folder / name).get(), outer.get());
      if (++count == most_transcripts_shown) {
        return;
      }
    }
  }
}

void AgentHome::finish() {
  share_login();
  carry_transcripts_out();
  fs::remove(place_ / "unfinished");
}

}  // namespace envhost::host::agents
