// Carries a Call across the C ABI, in both directions. No exception crosses.
#pragma once

#include <envhost/call.hpp>

namespace envhost {

inline std::string_view view_of(envhost_bytes bytes) { return {bytes.data, bytes.size}; }
inline envhost_bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

// The calling side: wraps C++ streams as C ones, and collects the result or the error.
class Outbound {
 public:
  Outbound(Source* input, Sink* output) : input_{input}, output_{output} {
    source_.ready_fd = input != nullptr ? input->ready_fd() : -1;
  }
  Outbound(const Outbound&) = delete;
  Outbound& operator=(const Outbound&) = delete;

  [[nodiscard]] const envhost_source* source() const {
    return input_ != nullptr ? &source_ : nullptr;
  }
  [[nodiscard]] const envhost_sink* sink() const { return &sink_; }

  Result finish(envhost_status status) {
    // If the caller's own stream threw, that error says more than the status from the layer below.
    if (failure_) {
      throw Error{*failure_};
    }
    if (status != ENVHOST_OK) {
      throw Error{code_of_status(status), message_.empty() ? "a plugin gave no reason" : message_,
                  from_object<ErrorDetails>(Document::borrowing(details_).object())};
    }
    return Result::owning(std::move(result_));
  }

 private:
  static std::int64_t read(void* opaque, char* buffer, std::size_t capacity) noexcept {
    auto& self = *static_cast<Outbound*>(opaque);
    try {
      return static_cast<std::int64_t>(self.input_->read({buffer, capacity}));
    } catch (...) {
      return -self.failure_.emplace(current_error()).status();
    }
  }

  static envhost_status write(void* opaque, std::uint32_t channel, const char* data,
                              std::size_t size) noexcept {
    auto& self = *static_cast<Outbound*>(opaque);
    try {
      if (channel == ENVHOST_CHANNEL_RESULT) {
        self.result_.append(data, size);
      } else if (channel == ENVHOST_CHANNEL_ERROR) {
        self.message_.append(data, size);
      } else if (channel == ENVHOST_CHANNEL_ERROR_DETAILS) {
        self.details_.append(data, size);
      } else if (self.output_ != nullptr && channel <= ENVHOST_CHANNEL_STDERR) {
        self.output_->write(static_cast<Channel>(channel), {data, size});
      }
      return ENVHOST_OK;
    } catch (...) {
      return self.failure_.emplace(current_error()).status();
    }
  }

  Source* input_;
  Sink* output_;
  envhost_source source_{sizeof(envhost_source), this, read, -1};
  envhost_sink sink_{sizeof(envhost_sink), this, write};
  std::string result_;
  std::string message_;
  std::string details_;
  std::optional<Error> failure_;
};

// Calls a layer behind the ABI. Throws Error.
inline Result call_layer(const envhost_layer& layer, const Call& call) {
  Outbound outbound{call.input, call.output};
  const envhost_call raw{.struct_size = sizeof(envhost_call),
                         .operation = bytes_of(call.operation),
                         .arguments = bytes_of(call.arguments.text()),
                         .context = bytes_of(call.context.text()),
                         .input = outbound.source(),
                         .output = outbound.sink(),
                         .flags = (call.mutates() ? unsigned{ENVHOST_CALL_MUTATES} : 0U) |
                                  (call.output != nullptr ? unsigned{ENVHOST_CALL_STREAMS} : 0U),
                         .cancel_fd = call.cancel_fd};
  return outbound.finish(layer.call(layer.self, &raw));
}

// The called side: wraps C streams as C++ ones.
class Inbound final : public Source, public Sink {
 public:
  explicit Inbound(const envhost_call& raw) : source_{raw.input}, sink_{raw.output} {}

  std::size_t read(std::span<char> buffer) override {
    const std::int64_t count = source_->read(source_->self, buffer.data(), buffer.size());
    if (count < 0) {
      throw Error{code_of_status(-count), "the input stream broke before its end"};
    }
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] int ready_fd() const override { return source_->ready_fd; }

  void write(Channel channel, std::string_view bytes) override {
    const envhost_status status =
        sink_->write(sink_->self, static_cast<std::uint32_t>(channel), bytes.data(), bytes.size());
    if (status != ENVHOST_OK) {
      throw Error{code_of_status(status), "the caller stopped taking output"};
    }
  }

 private:
  const envhost_source* source_;
  const envhost_sink* sink_;
};

// Writes the exception in flight to `sink`, and returns its status. Call it inside a catch block.
inline envhost_status report_current_error(const envhost_sink& sink) {
  const Error error = current_error();
  const std::string_view message = error.what();
  sink.write(sink.self, ENVHOST_CHANNEL_ERROR, message.data(), message.size());
  if (ErrorDetails details = error.details(); !details.empty()) {
    const std::string text = to_text(to_object(details));
    sink.write(sink.self, ENVHOST_CHANNEL_ERROR_DETAILS, text.data(), text.size());
  }
  return error.status();
}

// Answers a call from behind the ABI with `handler`, a Result(Call&).
template <class Handler>
envhost_status answer_call(const envhost_call& raw, const Handler& handler) noexcept {
  try {
    Inbound streams{raw};
    Call call{.operation = view_of(raw.operation),
              .arguments = Document::borrowing(view_of(raw.arguments)),
              .context = Document::borrowing(view_of(raw.context)),
              .input = raw.input != nullptr ? &streams : nullptr,
              .output = (raw.flags & ENVHOST_CALL_STREAMS) != 0 ? &streams : nullptr,
              .cancel_fd = raw.cancel_fd,
              .changes_workspace = (raw.flags & ENVHOST_CALL_MUTATES) != 0};
    const Result result = handler(call);
    const std::string_view text = result.text();
    return raw.output->write(raw.output->self, ENVHOST_CHANNEL_RESULT, text.data(), text.size());
  } catch (...) {
    return report_current_error(*raw.output);
  }
}

}  // namespace envhost
