#include "guest/accounts.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <envhost/fd.hpp>
#include <memory>

namespace envhost::guest {
namespace {

std::optional<unsigned> as_number(std::string_view text) {
  unsigned number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  const bool whole = problem == std::errc{} && end == text.end() && number != ~0U;
  return whole ? std::optional{number} : std::nullopt;
}

// Reads /etc/passwd or /etc/group directly, because a static program cannot load the image's name
// service modules.
template <class Entry, class Visit>
void for_each_entry(const char* path, int (*next)(FILE*, Entry*, char*, std::size_t, Entry**),
                    const Visit& visit) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file{std::fopen(path, "re"), close};
  std::array<char, 32768> strings;
  Entry entry{};
  Entry* read = nullptr;
  while (file && next(file.get(), &entry, strings.data(), strings.size(), &read) == 0) {
    visit(entry);
  }
}

User look_up(const std::string& spec) {
  const std::size_t colon = spec.find(':');
  const std::string name = spec.substr(0, colon);
  const std::string group_name = colon == std::string::npos ? "" : spec.substr(colon + 1);
  const std::optional<unsigned> number = as_number(name);

  User user{.uid = number.value_or(0), .gid = number == ::geteuid() ? ::getegid() : 0};
  for_each_entry("/etc/passwd", ::fgetpwent_r, [&](const passwd& entry) {
    if (user.name.empty() && (number ? entry.pw_uid == *number : entry.pw_name == name)) {
      user = {
          .uid = entry.pw_uid, .gid = entry.pw_gid, .name = entry.pw_name, .home = entry.pw_dir};
    }
  });
  std::optional<unsigned> gid = group_name.empty() ? user.gid : as_number(group_name);
  if (!number && user.name.empty()) {
    throw Error{Code::not_found, "there is no user " + in_quotes(name) + " in /etc/passwd"};
  }
  for_each_entry("/etc/group", ::fgetgrent_r, [&](const group& entry) {
    if (entry.gr_name == group_name) {
      gid = entry.gr_gid;
    }
    for (char** member = entry.gr_mem; *member != nullptr; ++member) {
      if (*member == user.name) {
        user.groups.push_back(entry.gr_gid);
      }
    }
  });
  if (!gid) {
    throw Error{Code::not_found, "there is no group " + in_quotes(group_name) + " in /etc/group"};
  }
  user.gid = *gid;
  user.groups.push_back(*gid);
  user.is_own = user.uid == ::geteuid() && (group_name.empty() || user.gid == ::getegid());
  return user;
}

void check_can_become(const User& user, const std::string& spec) {
  if (!user.is_own && ::geteuid() != 0) {
    throw Error{Code::permission_denied,
                "cannot act as " + in_quotes(spec) + ": this environment does not run as root"};
  }
}

// Does nothing where /etc cannot be written.
void add_account(const User& user) {
  const auto append = [](const char* path, const std::string& line) {
    const Fd file{::open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    char last = '\n';
    if (file && ::pread(file.get(), &last, 1, ::lseek(file.get(), -1, SEEK_END)) == 1) {
      write_all(file.get(), (last == '\n' ? "" : "\n") + line + '\n');
    }
  };
  const std::string uid = std::to_string(user.uid);
  const std::string gid = std::to_string(user.gid);
  append("/etc/passwd", "user" + uid + ":x:" + uid + ':' + gid + "::/tmp:/bin/sh");
  if (OwnerNames{}.group(user.gid) == gid) {
    append("/etc/group", "group" + gid + ":x:" + gid + ':');
  }
}

// The C library's setgroups would change every thread.
bool set_thread_groups(const std::vector<gid_t>& groups) {
  return ::syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

std::string name_or_number(const std::map<unsigned, std::string>& names, unsigned number) {
  const auto found = names.find(number);
  return found == names.end() ? std::to_string(number) : found->second;
}

}  // namespace

Accounts::Accounts(const std::optional<std::string>& usual, std::vector<std::string> allowed,
                   bool names_usual)
    : usual_{look_up(usual.value_or(std::to_string(::geteuid())))}, allowed_{std::move(allowed)} {
  check_can_become(usual_, usual.value_or(""));
  if (names_usual && usual_.name.empty()) {
    add_account(usual_);
  }
}

User Accounts::for_call(const std::optional<std::string>& named) const {
  if (!named || named->empty() || *named == usual_.name || as_number(*named) == usual_.uid) {
    return usual_;
  }
  const auto allows = [&](const std::string& name) {
    return std::ranges::find(allowed_, name) != allowed_.end();
  };
  if (!allows("*") && !allows(*named)) {
    throw Error{Code::permission_denied, "calls may not act as " + in_quotes(*named) +
                                             "; add that user to the backend's allow_users"};
  }
  User user = look_up(*named);
  check_can_become(user, *named);
  return user;
}

OwnerNames::OwnerNames() {
  for_each_entry("/etc/passwd", ::fgetpwent_r,
                 [&](const passwd& entry) { users_.emplace(entry.pw_uid, entry.pw_name); });
  for_each_entry("/etc/group", ::fgetgrent_r,
                 [&](const ::group& entry) { groups_.emplace(entry.gr_gid, entry.gr_name); });
}

std::string OwnerNames::user(uid_t uid) const { return name_or_number(users_, uid); }

std::string OwnerNames::group(gid_t gid) const { return name_or_number(groups_, gid); }

ActingAs::ActingAs(const User& user) {
  if (user.is_own) {
    return;
  }
  std::vector<gid_t> own(static_cast<std::size_t>(::getgroups(0, nullptr)));
  if (::getgroups(static_cast<int>(own.size()), own.data()) < 0 ||
      !set_thread_groups(user.groups)) {
    throw system_failure("cannot act as user " + std::to_string(user.uid));
  }
  own_groups_ = std::move(own);
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
  // setfsuid reports no failure, only the id in force.
  if (static_cast<uid_t>(::setfsuid(user.uid)) != user.uid) {
    ::setfsgid(::getegid());
    set_thread_groups(*own_groups_);
    throw system_failure("cannot act as user " + std::to_string(user.uid), EPERM);
  }
}

ActingAs::~ActingAs() {
  if (own_groups_) {
    ::setfsuid(::geteuid());
    ::setfsgid(::getegid());
    set_thread_groups(*own_groups_);
  }
}

}  // namespace envhost::guest
