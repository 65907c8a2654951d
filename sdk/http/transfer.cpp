#include "http/transfer.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <vector>

#include "http/loopback.hpp"

namespace envhost::http_client {
namespace {

constexpr long connect_seconds = 15;
constexpr std::size_t max_head_bytes = 256 * limits::kib;
constexpr std::string_view line_enders{"\r\n\0", 3};
constexpr const char* closed_early = "the connection closed before the answer was complete";

}  // namespace

Handles::Handles() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init());
  easy_.reset(curl_easy_init());
  if (started != CURLE_OK || !multi_ || !easy_) {
    throw Error{Code::internal, "cannot start libcurl"};
  }
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, note_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
}

int Handles::note_socket(CURL* /*easy*/, curl_socket_t socket, int interest, void* self,
                         void* /*unused*/) {
  auto& sockets = static_cast<Handles*>(self)->sockets_;
  if (interest == CURL_POLL_REMOVE || interest == CURL_POLL_NONE) {
    sockets.erase(socket);
  } else {
    sockets[socket] = static_cast<short>(((interest & CURL_POLL_IN) != 0 ? POLLIN : 0) |
                                         ((interest & CURL_POLL_OUT) != 0 ? POLLOUT : 0));
  }
  return 0;
}

void Handles::set_endpoint(const std::string& url, const Options& options) {
  if (options.server_name.empty()) {
    set(CURLOPT_URL, url.c_str());
  } else {
    // libcurl checks the certificate against the URL's host, but can connect to another.
    Url parsed{url};
    connect_to_.reset(curl_slist_append(nullptr, ("::" + parsed.host() + ':').c_str()));
    if (!connect_to_) {
      throw std::bad_alloc{};
    }
    set(CURLOPT_CONNECT_TO, connect_to_.get());
    parsed.set_host(options.server_name);
    set(CURLOPT_URL, parsed.text().c_str());
  }
  if (!options.proxy.empty()) {
    set(CURLOPT_PROXY, options.proxy.c_str());
    set(CURLOPT_NOPROXY, "");
  } else if (options.ignores_proxy_variables || is_loopback(url)) {
    set(CURLOPT_PROXY, "");
  }
  if (options.unix_socket.starts_with('\0')) {
    set(CURLOPT_ABSTRACT_UNIX_SOCKET, &options.unix_socket[1]);
  } else if (!options.unix_socket.empty()) {
    set(CURLOPT_UNIX_SOCKET_PATH, options.unix_socket.c_str());
  }
  if (options.trusts_any_server) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  } else if (!options.ca_pem.empty() || !options.ca_file.empty()) {
    set_pem(CURLOPT_CAINFO_BLOB, options.ca_pem);
    set(CURLOPT_CAINFO, options.ca_pem.empty() ? options.ca_file.c_str() : nullptr);
    set(CURLOPT_CAPATH, nullptr);
  }
  set_pem(CURLOPT_SSLCERT_BLOB, options.certificate_pem);
  set_pem(CURLOPT_SSLKEY_BLOB, options.key_pem);
  // Set an empty password, or OpenSSL would prompt on the terminal for an encrypted key.
  set(CURLOPT_KEYPASSWD, "");
}

void Handles::set_pem(CURLoption option, const std::string& pem) const {
  if (!pem.empty()) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    set(option, &blob);
  }
}

void Handles::begin() {
  if (curl_multi_add_handle(multi_.get(), easy()) != CURLM_OK) {
    throw Error{Code::internal, "libcurl cannot take a request"};
  }
}

void Handles::end() {
  curl_multi_remove_handle(multi_.get(), easy());
  curl_easy_reset(easy());
}

void Handles::advance(std::initializer_list<int> others, Deadline deadline) {
  std::vector<pollfd> fds;
  fds.reserve(sockets_.size() + others.size());
  for (const auto& [socket, events] : sockets_) {
    fds.push_back({socket, events, 0});
  }
  const std::size_t socket_count = fds.size();
  for (const int other : others) {
    fds.push_back({other, POLLIN, 0});
  }
  long timer_ms = -1;
  curl_multi_timeout(multi_.get(), &timer_ms);
  if (timer_ms >= 0 && (!deadline || after_ms(timer_ms) < deadline)) {
    deadline = after_ms(timer_ms);
  }
  poll_until(fds, deadline);

  for (const pollfd& socket : std::span{fds}.first(socket_count)) {
    if (socket.revents != 0) {
      act(socket.fd);
    }
  }
  act(CURL_SOCKET_TIMEOUT);
}

// Given no events, libcurl polls the socket itself, and reads an answer before it fails a send.
void Handles::act(curl_socket_t socket) {
  int running = 0;
  if (const CURLMcode code = curl_multi_socket_action(multi_.get(), socket, 0, &running);
      code != CURLM_OK) {
    throw Error{Code::internal, std::string{"libcurl failed: "} + curl_multi_strerror(code)};
  }
}

std::optional<CURLcode> Handles::outcome() {
  int left = 0;
  const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);
  return message != nullptr ? std::optional{message->data.result} : std::nullopt;
}

bool Handles::is_receiving() const {
  return std::ranges::any_of(sockets_, [](const auto& one) { return (one.second & POLLIN) != 0; });
}

void require_one_line(std::string_view text, const std::string& what) {
  if (text.find_first_of(line_enders) != std::string_view::npos) {
    throw Error{Code::invalid_argument, what + " cannot hold a line break or a zero byte"};
  }
}

Transfer::Transfer(Handles& handles, const Options& options, const Request& request)
    : handles_{handles},
      options_{options},
      request_{request},
      unsent_{request.body},
      is_uploading_{request.source != nullptr} {}

template <std::size_t (Transfer::*step)(std::span<char>), std::size_t abort>
std::size_t Transfer::relay(char* bytes, std::size_t size, std::size_t count, void* self) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  try {
    return (transfer.*step)({bytes, size * count});
  } catch (...) {
    transfer.thrown_ = std::current_exception();
    return abort;
  }
}

void Transfer::set_connection() {
  require_one_line(request_.url, "a URL");
  if (!request_.url.starts_with("http://") && !request_.url.starts_with("https://")) {
    throw Error{Code::invalid_argument, "a URL must start with http:// or https://"};
  }
  handles_.set_endpoint(request_.url, options_);
  handles_.set(CURLOPT_PATH_AS_IS, 1L);
  handles_.set(CURLOPT_ERRORBUFFER, reason_.data());
  handles_.set(CURLOPT_NOSIGNAL, 1L);
  handles_.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  handles_.set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  handles_.set(CURLOPT_MAXAGE_CONN, options_.reuse_within_seconds);
  handles_.set(CURLOPT_TCP_KEEPALIVE, 1L);
  handles_.set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  handles_.set(CURLOPT_PREREQFUNCTION, before_sending);
  handles_.set(CURLOPT_PREREQDATA, this);
}

void Transfer::set_message() {
  require_one_line(request_.method, "a method");
  bool has_type = false;
  for (const auto& [name, value] : request_.headers) {
    require_one_line(name + value, "the header " + in_quotes(name));
    has_type = has_type || boost::to_lower_copy(name) == "content-type";
    add_line(value.empty() ? name + ';' : name + ": " + value);
  }
  if (!options_.server_name.empty()) {
    add_line("Host: " + Url{request_.url}.authority());
  }
  // A header with no value suppresses the one that libcurl would add.
  add_line("Expect:");
  if (!has_type) {
    add_line("Content-Type:");
  }
  if (request_.source != nullptr) {
    add_line("Transfer-Encoding: chunked");
    handles_.set(CURLOPT_POST, 1L);
    handles_.set(CURLOPT_READFUNCTION, relay<&Transfer::read_body, CURL_READFUNC_ABORT>);
    handles_.set(CURLOPT_READDATA, this);
  } else if (!unsent_.empty() || request_.method == "POST" || request_.method == "PUT") {
    handles_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(unsent_.size()));
    handles_.set(CURLOPT_POSTFIELDS, unsent_.empty() ? "" : unsent_.data());
  } else if (request_.method == "HEAD") {
    handles_.set(CURLOPT_NOBODY, 1L);
  }
  handles_.set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  handles_.set(CURLOPT_USERAGENT, "envhost");
  handles_.set(CURLOPT_HTTPHEADER, headers_.get());
  handles_.set(CURLOPT_HEADERFUNCTION, relay<&Transfer::on_header, 0>);
  handles_.set(CURLOPT_HEADERDATA, this);
  handles_.set(CURLOPT_WRITEFUNCTION, relay<&Transfer::on_body_bytes, 0>);
  handles_.set(CURLOPT_WRITEDATA, this);
}

void Transfer::add_line(const std::string& line) {
  curl_slist* longer = curl_slist_append(headers_.get(), line.c_str());
  if (longer == nullptr) {
    throw std::bad_alloc{};
  }
  if (!headers_) {
    headers_.reset(longer);
  }
}

// libcurl resends a request if a reused connection dies unanswered. This callback can forbid that.
int Transfer::before_sending(void* self, char* /*far_address*/, char* /*near_address*/,
                             int /*far_port*/, int /*near_port*/) {
  auto& transfer = *static_cast<Transfer*>(self);
  try {
    if (transfer.options_.on_connected) {
      transfer.options_.on_connected();
    }
  } catch (...) {
    transfer.thrown_ = std::current_exception();
    return CURL_PREREQFUNC_ABORT;
  }
  const bool may_repeat = transfer.request_.is_repeatable && transfer.request_.source == nullptr;
  const bool was_sent = std::exchange(transfer.was_sent_, true);
  return !was_sent || may_repeat ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

std::size_t Transfer::read_body(std::span<char> buffer) {
  if (!unsent_.empty()) {
    const std::size_t count = unsent_.copy(buffer.data(), buffer.size());
    unsent_.remove_prefix(count);
    return count;
  }
  if (const int ready = request_.source->ready_fd(); ready >= 0 && !is_readable(ready)) {
    is_paused_ = true;
    return CURL_READFUNC_PAUSE;
  }
  const std::size_t count = request_.source->read(buffer);
  is_uploading_ = count > 0;
  return count;
}

std::size_t Transfer::on_header(std::span<char> bytes) {
  last_heard_ = Clock::now();
  head_bytes_ += bytes.size();
  if (head_bytes_ > max_head_bytes) {
    throw Failure{"the answer's headers are over 256 KiB", Failure::Cause::other, true};
  }
  const std::string line = boost::trim_copy(std::string{bytes.data(), bytes.size()});
  if (const std::size_t colon = line.find(':');
      colon != std::string::npos && !line.starts_with("HTTP/")) {
    response_.headers.emplace_back(boost::to_lower_copy(line.substr(0, colon)),
                                   boost::trim_copy(line.substr(colon + 1)));
  } else if (line.empty() && !has_head_) {
    long status = 0;
    curl_easy_getinfo(handles_.easy(), CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
    has_head_ = status >= 200;
    if (!has_head_) {
      response_.headers.clear();
    } else if (request_.on_head) {
      request_.on_head(response_);
    }
  }
  return bytes.size();
}

std::size_t Transfer::on_body_bytes(std::span<char> bytes) {
  body_bytes_ += bytes.size();
  if (request_.on_body) {
    has_enough_ = request_.on_body({bytes.data(), bytes.size()}) == Wanted::enough;
  } else if (body_bytes_ > request_.max_body_bytes) {
    throw Error{Code::too_large,
                "the answer is over " + std::to_string(request_.max_body_bytes) + " bytes"};
  } else {
    response_.body.append(bytes.data(), bytes.size());
  }
  last_heard_ = Clock::now();
  return has_enough_ ? 0 : bytes.size();
}

Response Transfer::run() {
  set_connection();
  set_message();
  drive();
  return std::move(response_);
}

void Transfer::connect() {
  set_connection();
  handles_.set(CURLOPT_CONNECT_ONLY, 1L);
  handles_.set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  handles_.set(CURLOPT_TCP_NODELAY, 1L);
  drive();
  handles_.set(CURLOPT_ERRORBUFFER, nullptr);
  keeps_connection_ = true;
}

void Transfer::drive() {
  handles_.begin();
  do {
    const Deadline deadline = next_deadline();
    if (is_readable(request_.cancel_fd)) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    if (deadline && Clock::now() >= *deadline) {
      throw Failure{"no answer came in time", Failure::Cause::timeout, was_sent_};
    }
    if (is_paused_ && is_readable(request_.source->ready_fd())) {
      is_paused_ = false;
      curl_easy_pause(handles_.easy(), CURLPAUSE_CONT);
    }
    handles_.advance({request_.cancel_fd, is_paused_ ? request_.source->ready_fd() : -1}, deadline);
  } while (!is_over());
}

Deadline Transfer::next_deadline() const {
  if (!request_.max_silence_ms) {
    return request_.deadline;
  }
  const Clock::time_point end = last_heard_ + std::chrono::milliseconds{*request_.max_silence_ms};
  return std::min(end, request_.deadline.value_or(end));
}

bool Transfer::is_over() {
  if (thrown_) {
    std::rethrow_exception(thrown_);
  }
  const std::optional<CURLcode> outcome = handles_.outcome();
  if (has_enough_ || outcome == CURLE_OK) {
    return true;
  }
  // libcurl would wait for the source even when the answer, or the connection, has ended.
  const bool is_stranded = is_uploading_ && (is_paused_ || has_head_) && !handles_.is_receiving();
  if (!outcome && !is_stranded) {
    return false;
  }
  // A server that refuses an upload may close on it, and then only the sending has failed.
  if (has_head_ && (response_.status == 204 ||
                    response_.header("content-length") == std::to_string(body_bytes_))) {
    return true;
  }
  throw failure(outcome.value_or(CURLE_PARTIAL_FILE));
}

Failure Transfer::failure(CURLcode code) const {
  using enum Failure::Cause;
  const char* reason = reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(code);
  switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
      return was_sent_ ? Failure{closed_early, other, true}
                       : Failure{reason, unreachable, false, code == CURLE_COULDNT_CONNECT};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return {reason, certificate, was_sent_};
    case CURLE_SSL_CERTPROBLEM:
      return {reason, own_certificate, was_sent_};
    case CURLE_COULDNT_RESOLVE_PROXY:  // libcurl's own words may quote the proxy's password
      return {"the proxy's address is not valid or cannot be resolved", other, was_sent_};
    case CURLE_OPERATION_TIMEDOUT:
      return {reason, timeout, was_sent_};
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
      return {closed_early, other, was_sent_};
    default:
      return {reason, other, was_sent_};
  }
}

}  // namespace envhost::http_client
