#include "host/cli/run_socket.hpp"

#include "host/agents/resident.hpp"
#include "host/core/folders.hpp"
#include "wire/foreground.hpp"
#include "wire/socket_file.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::int64_t request_ms = 10'000;

// A request is a line with the agent's name, one with the event's, and the payload.
json::object answer_hook(const RunSocket::Handlers& handlers, std::string request) {
  try {
    const auto take_line = [&] {
      std::string line = request.substr(0, request.find('\n'));
      request.erase(0, line.size() + 1);
      return line;
    };
    const agents::Agent& agent = agents::agent_named(take_line());
    const std::string event = take_line();
    return {{"notice", handlers.on_hook(agents::read_payload(agent, event, std::move(request)))}};
  } catch (...) {
    return {{"error", current_error().what()}};
  }
}

}  // namespace

std::optional<std::filesystem::path> socket_of_run() {
  if (const auto named = variable(run_socket_variable)) {
    return *named;
  }
  const std::filesystem::path own = with_defaults({}).state_dir / run_socket_name;
  return exists(own) ? std::optional{own} : std::nullopt;
}

std::string ask_run(const std::filesystem::path& socket, const agents::Agent& agent,
                    const std::string& event, std::string_view payload) {
  const std::string request = (std::string{agent.name} + '\n' + event + '\n').append(payload);
  return agents::notice_in(wire::ask_at(socket, request, after_ms(agents::hook_answer_ms)));
}

RunSocket::RunSocket(const std::filesystem::path& file) : listener_{wire::listen_at(file)} {}

void RunSocket::serve(Handlers handlers) {
  thread_ = std::jthread{[this, handlers = std::move(handlers)] {
    for (Deadline tick = after_ms(1000); !closing_.raised();) {
      std::array fds{pollfd{listener_.get(), POLLIN, 0}, pollfd{closing_.fd(), POLLIN, 0}};
      poll_until(fds, tick);
      if (Clock::now() >= tick) {
        handlers.each_second();
        tick = after_ms(1000);
      }
      const Fd client{
          fds[0].revents != 0 ? ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1};
      if (std::string request = client ? receive(client.get()) : "";
          request == wire::program_stopped) {
        handlers.on_stop();
      } else if (!request.empty()) {
        const std::string reply = to_text(answer_hook(handlers, std::move(request)));
        ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      }
    }
  }};
}

// Empty if the request is too slow or too large.
std::string RunSocket::receive(int client) const {
  std::string request;
  std::array<char, 65536> buffer{};
  for (const Deadline deadline = after_ms(request_ms); request.size() < 2 * largest_payload;) {
    std::array fds{pollfd{client, POLLIN, 0}, pollfd{closing_.fd(), POLLIN, 0}};
    const ssize_t count =
        poll_until(fds, deadline) && Clock::now() < deadline && fds[1].revents == 0
            ? ::read(client, buffer.data(), buffer.size())
            : -1;
    if (count <= 0) {
      return count == 0 ? request : "";
    }
    request.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return {};
}

void RunSocket::close() {
  closing_.raise();
  thread_ = {};
}

}  // namespace envhost::host::cli
