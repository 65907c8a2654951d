#include "server/http/idempotency.hpp"

#include <boost/algorithm/hex.hpp>

#include "server/fleet/server_folder.hpp"
#include "server/http/digest.hpp"

namespace envhost::server::http {
namespace {

constexpr std::size_t longest_key = 255;
constexpr std::size_t largest_answer = limits::mib;
constexpr std::size_t max_keys = 100'000;
constexpr std::int64_t max_bytes = 1024 * limits::mib;
constexpr std::chrono::hours longest_kept{24};

// A key's file has four lines: the request's fingerprint and, once the request has ended, the
// status, the Location and the JSON body. A line that a crash cut short has no line break.
Response replay(std::string_view file, std::string_view fingerprint) {
  const std::vector<std::string_view> lines = split(file, '\n');
  if (lines.size() > 1 && lines[0] != fingerprint) {
    throw Error{Code::invalid_argument,
                "this Idempotency-Key was used for another request; give each its own"};
  }
  if (lines.size() != 5) {
    throw Error{Code::already_exists,
                "the request with this Idempotency-Key was run, but its answer was not kept: that "
                "was too large, or the server died meanwhile; look at its effects before you send "
                "it under a new key"};
  }
  Response response{.status = static_cast<int>(count_in(lines[1]).value_or(500)),
                    .content_type = std::string{lines[3].empty() ? "" : json_type},
                    .body = std::string{lines[3]},
                    .headers = {{"Idempotent-Replayed", "true"}}};
  if (!lines[2].empty()) {
    response.headers.emplace_back("Location", lines[2]);
  }
  return response;
}

}  // namespace

// Holds a key exclusively, so that a retry waits for the request that is still running.
class Idempotency::KeyLock {
 public:
  KeyLock(Idempotency& owner, std::string name, int cancel_fd)
      : owner_{owner}, name_{std::move(name)} {
    std::unique_lock lock{owner.mutex_};
    owner.drop_old();
    while (!owner.running_.insert(name_).second) {
      owner.key_released_.wait_for(lock, std::chrono::milliseconds{100});
      Call{.cancel_fd = cancel_fd}.throw_if_cancelled();
    }
  }
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;

  ~KeyLock() {
    const std::scoped_lock lock{owner_.mutex_};
    owner_.running_.erase(name_);
    owner_.key_released_.notify_all();
  }

 private:
  Idempotency& owner_;
  std::string name_;
};

Idempotency::Idempotency(fs::path folder) : folder_{std::move(folder)} {
  fs::create_directories(folder_);
  for (const fs::directory_entry& entry : fs::directory_iterator{folder_}) {
    keep({entry.path().filename(), static_cast<std::int64_t>(entry.file_size()),
          entry.last_write_time()});
  }
  std::ranges::sort(kept_, {}, &StoredKey::time);
  drop_old();
}

void Idempotency::keep(StoredKey kept) {
  const std::scoped_lock lock{mutex_};
  bytes_ += kept_.emplace_back(std::move(kept)).bytes;
}

// The caller holds the lock.
void Idempotency::drop_old() {
  const fs::file_time_type oldest = fs::file_time_type::clock::now() - longest_kept;
  while (!kept_.empty() &&
         (kept_.size() > max_keys || bytes_ > max_bytes || kept_.front().time < oldest)) {
    ::unlink((folder_ / kept_.front().name).c_str());
    bytes_ -= kept_.front().bytes;
    kept_.pop_front();
  }
}

Response Idempotency::once(Exchange& exchange, std::string_view body,
                           const std::function<Response()>& work) {
  if (!applies_to(exchange)) {
    return work();
  }
  const RequestHead& head = exchange.head();
  const std::string_view key = head.header("idempotency-key");
  if (key.size() > longest_key) {
    throw Error{Code::invalid_argument, "an Idempotency-Key can have at most 255 characters"};
  }
  // No header holds a line break, so nobody can guess another bearer's key.
  Access access = exchange.access();
  const std::string name = boost::algorithm::hex_lower(
      sha256({key, access.is_operator() ? "" : '\n' + to_text(to_object(access))}));
  const std::string fingerprint =
      boost::algorithm::hex_lower(sha256({head.method, " ", head.target, " ", body}));
  const fs::path path = folder_ / name;
  const KeyLock exclusive{*this, name, exchange.cancel_fd()};
  if (const std::optional<std::string> earlier = read_small_file(path)) {
    return replay(*earlier, fingerprint);
  }

  constexpr std::string_view attempt = "cannot note the Idempotency-Key, so nothing was done";
  const Fd file = Fd::checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), attempt);
  Response response;
  try {
    write_all(file.get(), fingerprint + '\n', attempt);
    response = work();
  } catch (...) {
    ::unlink(path.c_str());
    throw;
  }
  std::string rest;
  if (response.body.size() <= largest_answer && response.content_type != bytes_type) {
    const auto location =
        std::ranges::find(response.headers, "Location", &Headers::value_type::first);
    rest = std::to_string(response.status) + '\n' +
           (location != response.headers.end() ? location->second : "") + '\n' + response.body +
           '\n';
    std::ignore =
        ::write(file.get(), rest.data(), rest.size());  // a failed write counts as not kept
  }
  keep({name, std::ssize(rest), fs::file_time_type::clock::now()});
  return response;
}

}  // namespace envhost::server::http
