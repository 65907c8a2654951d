#include "router.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "text/host_name.hpp"
#include "wire/sockets.hpp"

namespace envhost::network {
namespace {

// The rules forbid a connection, as opposed to an allowed one that fails.
struct Refusal : Error {
  explicit Refusal(const std::string& reason) : Error{Code::permission_denied, reason} {}
};

// A connection takes up to four descriptors, and one environment must leave some for the others.
std::size_t most_connections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<std::size_t>(1024, files.rlim_cur / 8);
}

// The guest is not trusted, so the name is checked again before any rule or resolver sees it.
std::string name_in(const wire::NetworkRequest& request) {
  return request.host == "localhost" ? "" : host_name(request.host).value_or("");
}

Destination destination_of(const wire::NetworkRequest& request, const Address& address) {
  return {name_in(request), request.port, address, is_own_address(address)};
}

// A rule for its address does not keep open what was reached by a name that is now refused.
std::optional<std::string> refusal_of(const RuleSet& rules, const Destination& open) {
  std::optional<std::string> refusal = rules.refusal(open);
  return refusal || open.name.empty() ? refusal : rules.refusal({open.name, open.port});
}

bool is_sending(int socket) {
  int unsent = 0;
  ::ioctl(socket, TIOCOUTQ, &unsent);
  return wire::tcp_info_of(socket).tcpi_last_data_sent < (unsent > 0 ? 10'000U : 50U);
}

}  // namespace

Router::Router(Next next, Journal& journal, std::shared_ptr<const RuleSet> rules)
    : next_{std::move(next)},
      journal_{journal},
      rules_{std::move(rules)},
      workers_{most_connections()} {}

std::shared_ptr<const RuleSet> Router::rules() const {
  const std::lock_guard lock{mutex_};
  return rules_;
}

void Router::set_rules(std::shared_ptr<const RuleSet> rules) {
  const std::lock_guard lock{mutex_};
  rules_ = std::move(rules);
  for (const auto& [destination, socket] : open_) {
    if (refusal_of(*rules_, destination)) {
      const sockaddr nowhere{.sa_family = AF_UNSPEC};  // connecting to it aborts the connection
      // The socket's relay is reading it. ThreadSanitizer would take libc's connect for the making
      // of a new socket, and so for a race.
      if (::syscall(SYS_connect, socket, &nowhere, sizeof nowhere) != 0) {
        ::shutdown(socket, SHUT_RDWR);
      }
    }
  }
}

bool Router::finish_sending() {
  // A dial that hangs is most often one that its command gave up on, so it gets little time.
  const auto is_busy = [this, last_dial = Clock::now() + std::chrono::seconds{1}] {
    const std::lock_guard lock{mutex_};
    return (dialling_ > 0 && Clock::now() < last_dial) ||
           std::ranges::any_of(open_, is_sending, &Open::socket);
  };
  for (const auto end = Clock::now() + std::chrono::seconds{30}; is_busy();) {
    if (Clock::now() > end) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

void Router::take_requests() {
  while (!stopping_.raised()) {
    try {
      auto request = from_object<wire::NetworkRequest>(call(wire::AwaitNetwork{}).object());
      if (!host_name(request.host) && !Address::parse(request.host)) {
        request.host = "invalid.invalid";
      }
      const bool is_lookup = request.port == 0;
      if (workers_.try_start(
              [=, this] { is_lookup ? answer_lookup(request) : connect(request); })) {
        continue;
      }
      if (is_lookup) {
        call(wire::AnswerLookup{request.id, wire::LookupOutcome::failed});
      } else {
        fail(request, /*is_allowed=*/false,
             std::to_string(most_connections()) + " are open already; make fewer at a time");
      }
    } catch (const std::exception&) {
      wait_for(stopping_.fd(), POLLIN, after_ms(10));  // the guest has gone, and may come back
    }
  }
}

// A refused name gets an address too, with no query. Its connection then shows which port was
// meant.
void Router::answer_lookup(const wire::NetworkRequest& request) {
  using wire::LookupOutcome;
  const std::string name = name_in(request);
  LookupOutcome outcome = LookupOutcome::failed;
  try {
    const bool is_missing =
        name.empty() || (!rules()->refusal({name}) && resolver_.resolve(name).empty());
    outcome = is_missing ? LookupOutcome::missing : LookupOutcome::found;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the command is told that it failed
  }
  call(wire::AnswerLookup{request.id, outcome});
}

// The addresses that are checked are those that are dialled, so a name cannot change in between.
std::vector<Address> Router::allowed_addresses(const wire::NetworkRequest& request) {
  const std::shared_ptr<const RuleSet> now = rules();
  std::vector<Address> addresses;
  if (const std::string name = name_in(request); !name.empty()) {
    if (const auto refusal = now->refusal({name, request.port})) {
      throw Refusal{*refusal};
    }
    addresses = resolver_.resolve(name);
  } else if (const std::optional<Address> given = Address::parse(request.host)) {
    addresses = {*given};
  } else {
    addresses = {Address::parse("127.0.0.1").value(), Address::parse("::1").value()};
  }
  if (addresses.empty()) {
    throw Error{Code::not_found, "there is no such name"};
  }
  std::optional<std::string> first_refusal;
  std::erase_if(addresses, [&](const Address& address) {
    const std::optional<std::string> refusal = now->refusal(destination_of(request, address));
    first_refusal = first_refusal ? first_refusal : refusal;
    return refusal.has_value();
  });
  return addresses.empty() ? throw Refusal{first_refusal.value()} : addresses;
}

void Router::connect(const wire::NetworkRequest& request) {
  Dialled dialled;
  ++dialling_;
  try {
    dialled = dial(allowed_addresses(request), request.port, stopping_.fd());
  } catch (const Error& error) {
    --dialling_;
    fail(request, /*is_allowed=*/dynamic_cast<const Refusal*>(&error) == nullptr, error.what());
    return;
  }
  carry(request, dialled);
}

void Router::carry(const wire::NetworkRequest& request, const Dialled& dialled) {
  const Destination destination = destination_of(request, dialled.address);
  std::unique_lock lock{mutex_};
  --dialling_;
  // The rules may have changed while it was dialled.
  if (std::optional<std::string> refusal = refusal_of(*rules_, destination)) {
    lock.unlock();
    fail(request, /*is_allowed=*/false, std::move(*refusal));
    return;
  }
  const auto place = open_.insert(open_.end(), {destination, dialled.socket.get()});
  lock.unlock();
  try {
    journal_.add({.host = request.host, .port = request.port, .allowed = true});
    call(wire::CarryConnection{request, dialled.socket.get()});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): both ends have seen the reset
  }
  lock.lock();
  open_.erase(place);
}

// The failure is on record before the command sees it, and so before that command's result.
void Router::fail(const wire::NetworkRequest& request, bool is_allowed, std::string problem) {
  journal_.add({.host = request.host,
                .port = request.port,
                .allowed = is_allowed,
                .problem = std::move(problem)});
  call(wire::CarryConnection{request});
}

}  // namespace envhost::network
