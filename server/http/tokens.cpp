#include "server/http/tokens.hpp"

#include <boost/algorithm/hex.hpp>

#include "server/http/digest.hpp"
#include "server/http/guard.hpp"
#include "text/random_id.hpp"

namespace envhost::server::http {
namespace {

constexpr std::size_t most_tokens = 100'000;

std::string hash_of_token(std::string_view token) {
  return boost::algorithm::hex_lower(sha256({token}));
}

}  // namespace

std::string_view bearer_in(std::string_view authorization) {
  constexpr std::string_view scheme = "bearer ";
  return lower_case(authorization.substr(0, scheme.size())) == scheme
             ? authorization.substr(scheme.size())
             : "";
}

Tokens::Tokens(const Fleet& fleet, std::string own) : fleet_{fleet}, own_{std::move(own)} {
  std::error_code none;
  for (const fs::path& file : fs::directory_iterator{folder_, none}) {
    try {
      auto grant = from_object<Grant>(parse_object(read_small_file(file).value_or("")));
      if (!file.has_extension() && !grant.access.is_operator()) {
        grants_[file.filename()] = std::move(grant);
      }
    } catch (const Error& error) {
      log(LogLevel::warning, "left " + in_quotes(file.native()) + " alone: " + error.what());
    }
  }
}

std::optional<Access> Tokens::access_of(std::string_view token) const {
  if (is_same_secret(token, own_)) {
    return Access{};
  }
  if (const std::optional<std::string> behind = page_sessions_.token_behind(token)) {
    return access_of(*behind);
  }
  const std::string hash = hash_of_token(token);
  const std::scoped_lock lock{mutex_};
  const auto found = grants_.find(hash);
  return found != grants_.end() ? std::optional{found->second.access} : std::nullopt;
}

Access Tokens::authenticate(const RequestHead& head) const {
  const std::string_view token = bearer_in(head.header("authorization"));
  if (std::optional<Access> access = access_of(token)) {
    return std::move(*access);
  }
  throw HttpError{401,
                  Code::permission_denied,
                  std::string{token.empty() ? "send the header \"Authorization: Bearer TOKEN\""
                                            : "the token is wrong"} +
                      "; the server's log says where its token is kept",
                  {{"WWW-Authenticate", "Bearer"}}};
}

// The caller holds the lock.
void Tokens::drop_where(const std::function<bool(const Grant&)>& is_unwanted) {
  std::erase_if(grants_, [&](const auto& grant) {
    const bool goes = is_unwanted(grant.second);
    if (goes) {
      fs::remove(folder_ / grant.first);
    }
    return goes;
  });
  ::fsync(Fd{::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

void Tokens::drop_unused() {
  drop_where([this](const Grant& grant) {
    const std::optional<std::string>& environment = grant.access.environment;
    return environment && *environment != default_name && !fleet_.find(*environment);
  });
}

IssuedToken Tokens::issue(Access access, const Access& issuer) {
  IssuedToken issued{random_id(), generate_token("").secret};
  Grant grant{issued.id, std::move(access), issuer.tenant};
  const std::string hash = hash_of_token(issued.token);
  const std::scoped_lock lock{mutex_};
  if (grants_.size() % 1000 == 0) {
    drop_unused();
  }
  if (grants_.size() >= most_tokens) {
    throw Error{Code::busy, "this server has given out 100,000 tokens; revoke some"};
  }
  fs::create_directories(folder_);
  write_whole_file(folder_ / hash, to_text(to_object(grant)));
  grants_[hash] = std::move(grant);
  return issued;
}

void Tokens::revoke(const std::string& id, const Access& asker) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find_if(grants_, [&](const auto& grant) {
    return grant.second.id == id && asker.reaches("", grant.second.issuer);
  });
  if (found == grants_.end()) {
    throw Error{Code::not_found, "there is no token with the id " + in_quotes(id)};
  }
  // Whoever had a tenant's token may have made others with it.
  const std::optional<std::string> tenant = found->second.access.tenant;
  drop_where(
      [&](const Grant& grant) { return grant.id == id || (tenant && grant.issuer == tenant); });
}

}  // namespace envhost::server::http
