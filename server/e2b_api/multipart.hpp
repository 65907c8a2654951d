// Reads multipart/form-data part by part, in flat memory.
#pragma once

#include <envhost/call.hpp>

namespace envhost::server::e2b {

// read() gives the current part's contents. A body that is cut short throws, and never just ends.
class Multipart final : public Source {
 public:
  struct Part {
    std::string name;
    std::string filename;
  };

  // Throws invalid_argument if the Content-Type names no boundary.
  Multipart(Source& body, std::string_view content_type);

  // Skips the rest of the current part. Empty after the last part.
  std::optional<Part> next_part();
  std::size_t read(std::span<char> buffer) override;

 private:
  void read_more();
  std::string take_through(std::string_view end);

  Source& body_;
  std::string delimiter_;
  std::string pending_ = "\r\n";  // the first delimiter needs no line break before it
};

}  // namespace envhost::server::e2b
