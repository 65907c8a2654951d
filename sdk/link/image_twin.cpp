#include "link/image_twin.hpp"

#include <envhost/operations/snapshots.hpp>

namespace envhost::link {
namespace {

constexpr std::chrono::seconds longest_idle{30};

}  // namespace

void ImageTwin::read(const Call& call) {
  const std::scoped_lock lock{mutex_};
  if (!ender_.joinable()) {
    ender_ = std::jthread{[this](const std::stop_token& closing) { end_when_idle(closing); }};
  }
  try {
    twin_ = twin_ ? std::move(twin_) : make_();
    Call reading{.operation = ReadWorkspace::about.name,
                 .input = call.input,
                 .output = call.output,
                 .cancel_fd = call.cancel_fd};
    twin_->dispatch(reading);
  } catch (const Error& error) {
    end();
    // The environment itself is still there, which `unavailable` would deny.
    throw Error{
        error.code() == Code::unavailable ? Code::busy : error.code(),
        std::string{"cannot read from the image, which takes a second container: "} + error.what()};
  }
  last_use_ = Clock::now();
  changed_.notify_all();
}

void ImageTwin::end_when_idle(const std::stop_token& closing) {
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, closing, [this] { return twin_ != nullptr; })) {
    changed_.wait_until(lock, closing, last_use_ + longest_idle, [] { return false; });
    if (closing.stop_requested() || Clock::now() >= last_use_ + longest_idle) {
      end();
    }
  }
}

void ImageTwin::end() {
  try {
    if (const std::unique_ptr<Layer> twin = std::move(twin_)) {
      twin->close(Closing::destroy);
    }
  } catch (const std::exception& error) {
    setup_.log(LogLevel::warning,
               std::string{"cannot end the container that was read from: "} + error.what());
  }
}

}  // namespace envhost::link
