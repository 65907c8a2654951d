// The user that a call acts as, and the switch to that user.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace envhost::guest {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;  // empty without a passwd entry
  std::string home;
  bool is_own = true;  // this is the guest's own user, so no switch is needed
};

class Accounts {
 public:
  // A user is a name or number, optionally followed by a colon and a group. With
  // `names_usual`, a number with no name is added to /etc/passwd, since ssh and others need one.
  Accounts(const std::optional<std::string>& usual, std::vector<std::string> allowed,
           bool names_usual = false);

  [[nodiscard]] const User& usual() const { return usual_; }
  // Throws unless the settings allow that user.
  [[nodiscard]] User for_call(const std::optional<std::string>& named) const;

 private:
  User usual_;
  std::vector<std::string> allowed_;
};

// The names of users and groups, read once at construction. An id with no name is given as a
// number.
class OwnerNames {
 public:
  OwnerNames();

  [[nodiscard]] std::string user(uid_t uid) const;
  [[nodiscard]] std::string group(gid_t gid) const;

 private:
  std::map<unsigned, std::string> users_;
  std::map<unsigned, std::string> groups_;
};

// While an ActingAs lives, this thread and the threads that it starts access files as `user`.
class ActingAs {
 public:
  explicit ActingAs(const User& user);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

 private:
  std::optional<std::vector<gid_t>> own_groups_;
};

}  // namespace envhost::guest
