// A second container or pod of an environment's image, from which its unchanged files are read.
// It starts when the first file is needed, and ends once none has been for a while.
#pragma once

#include <condition_variable>
#include <envhost/fd.hpp>
#include <envhost/plugin.hpp>
#include <thread>

namespace envhost::link {

// Safe from many threads.
class ImageTwin {
 public:
  using Make = std::function<std::unique_ptr<Layer>()>;

  ImageTwin(const Setup& setup, Make make) : setup_{setup}, make_{std::move(make)} {}

  // Has the twin answer a call of read_image.
  void read(const Call& call);

 private:
  void end_when_idle(const std::stop_token& closing);
  void end();

  const Setup& setup_;
  Make make_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<Layer> twin_;
  Clock::time_point last_use_;
  std::jthread ender_;
};

}  // namespace envhost::link
