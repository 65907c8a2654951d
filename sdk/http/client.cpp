#include "http/client.hpp"

#include <envhost/variable.hpp>

#include "http/transfer.hpp"

namespace envhost::http_client {
namespace {

constexpr std::size_t most_idle_handles = 4;

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found != headers.end() ? std::string_view{found->second} : std::string_view{};
}

Client::Client(Options options) : options_{std::move(options)} {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (options_.ca_file.empty()) {
      options_.ca_file = variable(name).value_or("");
    }
  }
}

Client::~Client() = default;

Response Client::send(const Request& request) {
  std::unique_ptr<Handles> handles = borrow();
  Response response = Transfer{*handles, options_, request}.run();
  give_back(std::move(handles));
  return response;
}

std::unique_ptr<Handles> Client::borrow() {
  const std::scoped_lock lock{mutex_};
  if (idle_.empty()) {
    return std::make_unique<Handles>();
  }
  std::unique_ptr<Handles> latest = std::move(idle_.back());
  idle_.pop_back();
  return latest;
}

void Client::give_back(std::unique_ptr<Handles> handles) {
  const std::scoped_lock lock{mutex_};
  if (idle_.size() < most_idle_handles) {
    idle_.push_back(std::move(handles));
  }
}

std::string url_escaped(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped{
      curl_easy_escape(nullptr, std::string{text}.c_str(), static_cast<int>(text.size())),
      curl_free};
  return escaped ? escaped.get() : throw std::bad_alloc{};
}

}  // namespace envhost::http_client
