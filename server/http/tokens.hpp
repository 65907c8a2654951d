// The server's own token, and those that it has given out. Only hashes of the latter are kept.
#pragma once

#include "server/fleet/fleet.hpp"
#include "server/http/message.hpp"
#include "server/http/page_sessions.hpp"

namespace envhost::server::http {

struct IssuedToken {
  std::string id;
  std::string token;

  void fields(auto& field) {
    field.required("id", id, "For revoking it.");
    field.required("token", token, "It is shown only this once.");
  }
};

// Safe from many threads.
class Tokens {
 public:
  Tokens(const Fleet& fleet, std::string own);

  [[nodiscard]] const std::string& own() const { return own_; }
  PageSessions& page_sessions() { return page_sessions_; }
  // Empty for a token that is not known. A page's session counts as the token behind it.
  [[nodiscard]] std::optional<Access> access_of(std::string_view token) const;
  // Of the request's bearer token. Throws a 401.
  [[nodiscard]] Access authenticate(const RequestHead& head) const;

  IssuedToken issue(Access access, const Access& issuer);
  // A tenant can revoke only what it has issued.
  void revoke(const std::string& id, const Access& asker);

 private:
  struct Grant {
    std::string id;
    Access access;
    std::optional<std::string> issuer;

    void fields(auto& field) {
      field.required("id", id);
      field.required("access", access);
      field.optional("issuer", issuer);
    }
  };

  void drop_where(const std::function<bool(const Grant&)>& is_unwanted);
  void drop_unused();

  const Fleet& fleet_;
  std::string own_;
  PageSessions page_sessions_;
  fs::path folder_ = fleet_.folder().path() / "tokens";
  mutable std::mutex mutex_;
  std::map<std::string, Grant> grants_;  // by the token's hash, which also names its file
};

// Empty if the header has no bearer token.
std::string_view bearer_in(std::string_view authorization);

}  // namespace envhost::server::http
