// One call on the host's Connection, which the input answers in the guest's place.
#include <atomic>
#include <envhost/streams.hpp>

#include "harness.hpp"
#include "link/connection.hpp"

namespace envhost::fuzz {
namespace {

// Greets, and gives its answer once it has been asked something.
class ScriptedGuest final : public link::Transport {
 public:
  ScriptedGuest(std::string_view answer, Cut cut)
      : greeting_{wire::greeting, cut}, answer_{answer, cut} {
    ready_.raise();
  }

  [[nodiscard]] int ready_fd() const override { return ready_.fd(); }
  std::optional<std::size_t> read(std::span<char> buffer) override {
    if (greeting_.empty()) {
      return was_asked_ ? std::optional{answer_.read(buffer)} : std::nullopt;
    }
    const std::size_t count = greeting_.read(buffer);
    if (greeting_.empty()) {
      ready_.lower();
    }
    return count;
  }
  void write(std::string_view /*bytes*/) override {
    was_asked_ = true;
    ready_.raise();
  }
  void shut_down() override {}

 private:
  Pieces greeting_;
  Pieces answer_;
  Flag ready_;
  std::atomic<bool> was_asked_ = false;
};

std::string outcome_of(std::string_view answer, Cut cut) {
  int losses = 0;
  std::string outcome;
  FunctionSink output{[&](Channel channel, std::string_view bytes) {
    outcome.append(1, static_cast<char>(channel)).append(bytes);
  }};
  BytesSource input{"some input"};
  link::Connection connection{
      std::make_unique<ScriptedGuest>(answer, cut),
      {.on_event = [](std::string_view /*type*/, const json::object& /*fields*/) {},
       .on_loss = [&](std::string& /*reason*/) { require(++losses == 1, "a loss is told once"); }},
      -1};
  try {
    const Result result = connection.call({.operation = "any", .input = &input, .output = &output});
    outcome += result.text();
  } catch (const Error& error) {
    outcome.append(name_of(error.code())).append(error.what());
  }
  return outcome;
}

}  // namespace

void test(std::string_view input) {
  // Keeps the watch's threads from one input to the next.
  static const Flag never;
  static const link::StreamWatch lasting{never.fd(), [] {}};

  if (input.size() <= wire::window) {
    same_however_cut(input, outcome_of);
  } else {
    // Whether it overruns its credit depends on how soon the caller takes its output.
    outcome_of(input, Cut::seldom);
  }
}

}  // namespace envhost::fuzz
