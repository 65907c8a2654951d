// Whom a call acts as.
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
  bool is_own = true;  // the guest's own, so there is nothing to switch
};

class Accounts {
 public:
  // A user is a name or number, optionally followed by a colon and a group.
  Accounts(const std::optional<std::string>& usual, std::vector<std::string> allowed);

  [[nodiscard]] const User& usual() const { return usual_; }
  // Throws unless the settings allow that user.
  [[nodiscard]] User for_call(const std::optional<std::string>& named) const;

 private:
  User usual_;
  std::vector<std::string> allowed_;
};

// The names of owners, as they are when it is made. One that has none is given as its number.
class OwnerNames {
 public:
  OwnerNames();

  [[nodiscard]] std::string user(uid_t uid) const;
  [[nodiscard]] std::string group(gid_t gid) const;

 private:
  std::map<unsigned, std::string> users_;
  std::map<unsigned, std::string> groups_;
};

// While it lives, this thread and those it starts reach files as the user.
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
