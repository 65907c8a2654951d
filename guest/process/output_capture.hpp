// Keeps the start and the end of a command's output, in bounded memory.
#pragma once

#include <envhost/operations/commands.hpp>

namespace envhost::guest {

// Splits `limit` between two streams: each gets half, and whatever the other does not need.
std::array<std::size_t, 2> share_between(std::size_t limit, std::size_t first, std::size_t second);

class OutputCapture final : public Sink {
 public:
  // Everything also goes to `live`, if there is one.
  OutputCapture(std::size_t limit, Sink* live) : limit_{limit}, live_{live} {}

  void write(Channel channel, std::string_view bytes) override;
  void fill(ExecuteCommand::Result& result, Encoding encoding) const;

 private:
  struct Stream {
    std::string head;
    std::string tail;
    std::size_t total = 0;

    [[nodiscard]] std::string excerpt(std::size_t size, Encoding encoding) const;
  };

  std::size_t limit_;
  Sink* live_;
  Stream out_;
  Stream err_;
};

}  // namespace envhost::guest
