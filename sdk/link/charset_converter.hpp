// The host's end of the conversions that wire/conversion.hpp describes.
#pragma once

#include <iconv.h>

#include <envhost/call.hpp>
#include <memory>

namespace envhost::link {

// Serves as both streams of one call, on that call's thread.
class CharsetConverter final : public Source, public Sink {
 public:
  // Throws invalid_argument unless iconv knows the charset.
  explicit CharsetConverter(const std::string& charset);

  void write(Channel channel, std::string_view bytes) override;
  std::size_t read(std::span<char> buffer) override;
  [[nodiscard]] int ready_fd() const override { return has_reply_.fd(); }

 private:
  using Iconv = std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)>;

  Iconv decoder_;
  Iconv encoder_;
  std::string request_;
  std::string reply_;
  std::size_t sent_ = 0;
  Flag has_reply_;
};

// The charset that a call of one of the guest's operations names, if any.
std::optional<std::string> charset_of(const Call& call);

}  // namespace envhost::link
