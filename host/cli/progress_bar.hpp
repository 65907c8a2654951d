// Shows a slow call's progress events on stderr, and passes its other output on.
#pragma once

#include <envhost/call.hpp>

namespace envhost::host::cli {

class ProgressBar final : public Sink {
 public:
  explicit ProgressBar(Sink* rest) : rest_{rest} {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() override { erase(); }

  static bool is_visible();
  void write(Channel channel, std::string_view bytes) override;

 private:
  void draw(std::string_view event);
  void erase();

  Sink* rest_;
  Clock::time_point next_drawing_ = Clock::now() + std::chrono::milliseconds{300};
  bool drawn_ = false;
  bool within_line_ = false;  // drawing now would wipe out the call's own output
};

}  // namespace envhost::host::cli
