// What a client sends to a forwarded port, which is screened for the host name of a proxied port.
#include "link/host_screen.hpp"

#include <array>
#include <envhost/fd.hpp>

#include "harness.hpp"

namespace envhost::fuzz {
namespace {

bool is_refused(std::string_view request, Cut cut) {
  const auto [client, port] = socket_pair();
  link::HostScreen screen{port.get()};
  std::array<char, 4096> buffer;
  try {
    for (Pieces pieces{request, cut}; !pieces.empty();) {
      const std::string_view piece = pieces.next(buffer.size());
      write_all(client.get(), piece);
      require(std::string_view{buffer.data(), screen.read(buffer)} == piece,
              "no byte is changed or held back");
    }
  } catch (const Error& error) {
    require(error.code() == Code::permission_denied, "only a refusal ends the stream");
    require(read_all(client.get(), buffer.size()).starts_with("HTTP/1.1 421 "),
            "a refused client is told why");
    return true;
  }
  return false;
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, is_refused);
  const std::string target{input.substr(0, input.find('\n'))};
  require(is_refused("GET /" + target + " HTTP/1.1\r\nHost: 80-default.localhost\r\n", Cut::seldom),
          "no target hides the host name");
}

}  // namespace envhost::fuzz
