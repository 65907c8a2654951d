// Cuts a text/event-stream body into its events. Lines end in LF or CRLF.
#pragma once

#include <envhost/error.hpp>
#include <functional>
#include <string>
#include <string_view>

namespace envhost::http_client {

class EventStream {
 public:
  using Take = std::function<void(std::string_view type, std::string data)>;

  EventStream(Take take, std::size_t max_event_bytes)
      : take_{std::move(take)}, max_event_bytes_{max_event_bytes} {}

  void feed(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t end = bytes.find('\n');
      line_ += bytes.substr(0, end);
      if (line_.size() + data_.size() > max_event_bytes_) {
        throw Error{Code::too_large,
                    "an event is over " + std::to_string(max_event_bytes_) + " bytes"};
      }
      if (end == std::string_view::npos) {
        return;
      }
      bytes.remove_prefix(end + 1);
      take_line(std::string_view{line_}.substr(0, line_.size() - (line_.ends_with('\r') ? 1 : 0)));
      line_.clear();
    }
  }

 private:
  void take_line(std::string_view line) {
    const std::string_view field = line.substr(0, line.find(':'));
    std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
    value.remove_prefix(value.starts_with(' ') ? 1 : 0);
    if (field == "event") {
      type_ = value;
    } else if (field == "data") {
      data_.append(value).push_back('\n');
    } else if (line.empty()) {
      if (!data_.empty()) {
        data_.pop_back();
        take_(type_.empty() ? "message" : type_, std::move(data_));
      }
      type_.clear();
      data_.clear();
    }
  }

  Take take_;
  std::size_t max_event_bytes_;
  std::string line_;
  std::string type_;
  std::string data_;
};

}  // namespace envhost::http_client
