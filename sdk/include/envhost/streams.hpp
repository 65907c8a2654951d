// Ready-made sources and sinks.
#pragma once

#include <envhost/call.hpp>
#include <functional>

namespace envhost {

// Reads from memory, which must outlive the source.
class BytesSource final : public Source {
 public:
  explicit BytesSource(std::string_view bytes) : rest_{bytes} {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view rest_;
};

// Reads from a descriptor, and does not close it.
class FdSource final : public Source {
 public:
  explicit FdSource(int fd) : fd_{fd} {}

  std::size_t read(std::span<char> buffer) override { return read_some(fd_, buffer); }
  [[nodiscard]] int ready_fd() const override { return fd_; }

 private:
  int fd_;
};

class FunctionSink final : public Sink {
 public:
  explicit FunctionSink(std::function<void(Channel, std::string_view)> take)
      : take_{std::move(take)} {}

  void write(Channel channel, std::string_view bytes) override { take_(channel, bytes); }

 private:
  std::function<void(Channel, std::string_view)> take_;
};

}  // namespace envhost
