#include "guest/server/relay.hpp"

#include "guest/server/patience.hpp"
#include "wire/polling.hpp"
#include "wire/relay_ends.hpp"

namespace envhost::guest {
namespace {

using wire::wish;
using wire::write_some;

// The host speaks every 30 s.
constexpr std::int64_t silence_seconds = 300;

}  // namespace

void relay(const Fd& guest) {
  set_nonblocking(guest.get());
  set_nonblocking(STDOUT_FILENO);
  wire::RelayEnd end;
  std::string for_guest;
  std::array<char, 64 * limits::kib> buffer;
  Patience patience{silence_seconds};
  for (bool guest_lives = true; guest_lives || !end.output().empty();) {
    std::array fds{wish(for_guest.size() < wire::relay_window, STDIN_FILENO, POLLIN),
                   wish(!for_guest.empty(), guest.get(), POLLOUT),
                   wish(guest_lives && end.has_room(), guest.get(), POLLIN),
                   wish(!end.output().empty(), STDOUT_FILENO, POLLOUT)};
    if (!patience.poll(fds)) {
      return;
    }
    if (fds[0].revents != 0) {
      const std::size_t count = read_some(STDIN_FILENO, buffer);
      if (count == 0) {
        return;
      }
      for_guest += end.receive({buffer.data(), count});
      patience.renew();
    }
    if (fds[1].revents != 0) {
      for_guest.erase(0, write_some(guest.get(), for_guest).value_or(for_guest.size()));
    }
    if (fds[2].revents != 0) {
      const std::optional<std::string_view> bytes = wire::read_ready(guest.get(), buffer);
      guest_lives = bytes.has_value();
      end.write(bytes.value_or(""));
    }
    if (fds[3].revents != 0) {
      const std::optional<std::size_t> count = write_some(STDOUT_FILENO, end.output());
      if (!count) {
        return;
      }
      end.printed(*count);
    }
  }
}

}  // namespace envhost::guest
