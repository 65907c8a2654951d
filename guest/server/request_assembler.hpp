// Joins the frames of requests that come in several parts. Frames of other calls may come between.
#pragma once

#include <envhost/error.hpp>
#include <envhost/limits.hpp>
#include <unordered_map>
#include <utility>

#include "wire/frame.hpp"

namespace envhost::guest {

// An error thrown here ends the stream, since a host that keeps to its limits never causes one.
class RequestAssembler {
 public:
  // Layers add calls of their own to those that the host counts.
  static constexpr std::size_t most_requests = 4 * limits::calls_in_flight;

  explicit RequestAssembler(std::size_t most_bytes = 1024 * limits::mib)
      : most_bytes_{most_bytes} {}

  void add(const wire::Frame& part) {
    Unfinished& request = requests_[part.call];
    if (requests_.size() > most_requests) {
      throw Error{Code::unavailable, "too many unfinished requests"};
    }
    append(request, part.payload);
  }

  // Returns the whole request, or nothing if there was no room for it. Only that call fails then.
  std::optional<std::string> finish(const wire::Frame& last) {
    auto entry = requests_.extract(last.call);
    if (entry.empty()) {
      return std::string{last.payload};
    }
    Unfinished& request = entry.mapped();
    append(request, last.payload);
    bytes_ -= request.bytes.size();
    return request.is_dropped ? std::nullopt : std::optional{std::move(request.bytes)};
  }

 private:
  struct Unfinished {
    std::string bytes;
    bool is_dropped = false;
  };

  void append(Unfinished& request, std::string_view payload) {
    if (request.bytes.size() + payload.size() > limits::message_bytes) {
      throw Error{Code::unavailable, "a request over the size limit"};
    }
    if (request.is_dropped || bytes_ + payload.size() > most_bytes_) {
      request.is_dropped = true;
      bytes_ -= request.bytes.size();
      std::string{}.swap(request.bytes);
    } else {
      request.bytes += payload;
      bytes_ += payload.size();
    }
  }

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::unordered_map<std::uint32_t, Unfinished> requests_;
};

}  // namespace envhost::guest
