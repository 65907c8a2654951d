#include "support/test_environment.hpp"

#include <sys/timerfd.h>

#include <csignal>
#include <random>
#include <thread>

#include "core/environment.hpp"

namespace envhost::test {
namespace {

constexpr std::chrono::seconds call_patience{90};
constexpr std::chrono::seconds condition_patience{30};

// A cancellation descriptor that turns readable by itself once patience runs out.
class Cancellation {
 public:
  Cancellation() { arm({.tv_sec = call_patience.count()}); }
  void cancel() const { arm({.tv_nsec = 1}); }
  [[nodiscard]] int fd() const { return timer_.get(); }

 private:
  void arm(timespec delay) const {
    const itimerspec once{.it_value = delay};
    ::timerfd_settime(fd(), 0, &once, nullptr);
  }

  Fd timer_ = Fd::checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot make a timer");
};

class StreamAdapter final : public Source, public Sink {
 public:
  explicit StreamAdapter(const Streams& streams) : streams_{&streams} {}

  std::size_t read(std::span<char> buffer) override {
    if (sent_ == piece_.size()) {
      piece_ = streams_->input();
      sent_ = 0;
    }
    const std::size_t count = piece_.copy(buffer.data(), buffer.size(), sent_);
    sent_ += count;
    return count;
  }

  void write(Channel channel, std::string_view bytes) override {
    const auto& take = channel == Channel::data ? streams_->output : streams_->errors;
    if (take && channel != Channel::event) {
      take(bytes);
    }
  }

 private:
  const Streams* streams_;
  std::string piece_;
  std::size_t sent_ = 0;
};

Reply perform(host::Environment& environment, std::string_view operation, json::object arguments,
              const Streams& streams, const Cancellation& cancellation) {
  StreamAdapter adapter{streams};
  try {
    const Result result =
        environment.call({.operation = operation,
                          .arguments = std::move(arguments),
                          .input = streams.input ? &adapter : nullptr,
                          .output = streams.output || streams.errors ? &adapter : nullptr,
                          .cancel_fd = cancellation.fd()});
    // By way of text, so that every reply is shown to be valid JSON.
    return {.fields = parse_object(result.text())};
  } catch (const Error& error) {
    return {.code = std::string{name_of(error.code())}, .message = error.what()};
  }
}

std::string settings_file(const TestOptions& options) {
  if (!options.settings_file.empty()) {
    return options.settings_file;
  }
  const char* file = std::getenv("ENVHOST_TEST_SETTINGS");
  if (file == nullptr) {
    throw std::runtime_error{"set ENVHOST_TEST_SETTINGS to the TOML file of the pipeline to test"};
  }
  return file;
}

}  // namespace

std::function<std::string()> from(std::string bytes) {
  return [rest = std::move(bytes)]() mutable { return std::exchange(rest, {}); };
}

std::function<void(std::string_view)> into(std::string& bytes) {
  return [&bytes](std::string_view more) { bytes += more; };
}

std::string random_bytes(std::size_t size) {
  std::mt19937_64 generator{size};
  std::vector<std::uint64_t> words(size / 8 + 1);
  std::generate(words.begin(), words.end(), generator);
  return {reinterpret_cast<const char*>(words.data()), size};
}

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + condition_patience;
  while (!condition()) {
    if (Clock::now() > deadline) {
      throw std::runtime_error{"gave up waiting for " + std::string{what}};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

struct PendingCall::State {
  Cancellation cancellation;
  Reply reply;
  std::jthread thread;
};

PendingCall::PendingCall(std::unique_ptr<State> state) : state_{std::move(state)} {}
PendingCall::PendingCall(PendingCall&& other) noexcept = default;

PendingCall::~PendingCall() {
  if (state_) {
    cancel();
  }
}

void PendingCall::cancel() { state_->cancellation.cancel(); }

Reply PendingCall::finish() {
  state_->thread.join();
  return state_->reply;
}

TestEnvironment::TestEnvironment(const TestOptions& options)
    : workspace_{std::make_shared<TemporaryFolder>(options.workspace_parent)},
      state_{std::make_shared<TemporaryFolder>()} {
  // As the envhost program does.
  std::signal(SIGPIPE, SIG_IGN);
  // The warning that it makes the workspace would drown the results.
  ::setenv("ENVHOST_LOG", "error", 0);
  reopen(options);
}

TestEnvironment::TestEnvironment(const TestEnvironment& first, const TestOptions& options)
    : workspace_{first.workspace_}, state_{first.state_} {
  reopen(options);
}

TestEnvironment::~TestEnvironment() = default;

void TestEnvironment::reopen(const TestOptions& options) {
  environment_.reset();
  // A server picks the workspace by itself.
  const bool is_served = std::getenv("ENVHOST_TEST_SERVER") != nullptr;
  host::Pipeline pipeline = host::load_pipeline(
      {.settings_file = settings_file(options),
       .workspace = is_served ? std::nullopt : std::optional{workspace_setting()},
       .installation = {.library_dir = guest_dir(), .state_dir = state_->path()}});
  for (host::Stage& stage : pipeline.stages) {
    if (std::string_view{stage.plugin->name} == "checkpoint") {
      for (const auto& setting : options.checkpoint) {
        stage.settings[setting.key()] = setting.value();
      }
    }
  }
  environment_ = std::make_unique<host::Environment>(
      pipeline, host::EnvironmentOptions{.session = options.session});
}

Reply TestEnvironment::attempt(std::string_view operation, json::object arguments,
                               const Streams& streams) {
  return perform(*environment_, operation, std::move(arguments), streams, Cancellation{});
}

Reply TestEnvironment::call(std::string_view operation, json::object arguments,
                            const Streams& streams) {
  Reply reply = attempt(operation, std::move(arguments), streams);
  if (reply.code != "ok") {
    throw std::runtime_error{std::string{operation} + ": " + reply.code + ": " + reply.message};
  }
  return reply;
}

PendingCall TestEnvironment::begin(std::string_view operation, json::object arguments,
                                   Streams streams) {
  auto state = std::make_unique<PendingCall::State>();
  state->thread = std::jthread{[this, &state = *state, name = std::string{operation},
                                arguments = std::move(arguments), streams = std::move(streams)] {
    state.reply = perform(*environment_, name, arguments, streams, state.cancellation);
  }};
  return PendingCall{std::move(state)};
}

}  // namespace envhost::test
