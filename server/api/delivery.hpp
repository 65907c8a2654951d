// The three ways in which an operation's output and result reach the client.
#pragma once

#include <envhost/utf8.hpp>

#include "server/http/exchange.hpp"

namespace envhost::host::http {

class Delivery final : public Sink {
 public:
  enum class Form : std::uint8_t { json, events, bytes };

  // Throws invalid_argument for a wrong ?output=.
  Delivery(Exchange& exchange, Form form, std::string_view bytes_media_type);

  // Null if the client wants the result alone.
  Sink* sink() { return form_ != Form::json && output_ != Output::none ? this : nullptr; }
  // Call just before the work does.
  void begin();
  void write(Channel channel, std::string_view bytes) override;

  // What stands for a result.
  [[nodiscard]] Response response_to(const Result& result) const;
  void finish(const Response& response);

 private:
  enum class Output : std::uint8_t { text, base64, none };

  std::string output_event(Channel channel, std::string_view bytes, bool is_last);

  Exchange& exchange_;
  Form form_;
  std::string_view bytes_media_type_;
  Output output_ = Output::text;
  std::array<utf8::Decoder, 2> decoders_;
};

}  // namespace envhost::host::http
