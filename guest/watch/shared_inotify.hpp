// One inotify instance for all watches, since a user may have only so many.
#pragma once

#include <sys/inotify.h>

#include <envhost/fd.hpp>
#include <map>
#include <memory>

namespace envhost::guest {

class SharedInotify {
 public:
  // Points at the number that a folder's events carry. They come while any copy of it lives.
  using Mark = std::shared_ptr<const int>;

  SharedInotify() : fd_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)} {
    if (!fd_ && errno == EMFILE) {
      throw Error{Code::busy,
                  "cannot watch: no inotify instance is left; raise fs.inotify.max_user_instances"};
    }
    if (!fd_) {
      throw system_failure("cannot watch");
    }
  }

  [[nodiscard]] int fd() const { return fd_.get(); }

  Mark mark(int folder) {
    constexpr std::uint32_t events =
        IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR;
    const std::string path = path_of_fd(folder);
    const int number = ::inotify_add_watch(fd(), path.c_str(), events);
    if (number < 0 && errno == ENOSPC) {
      throw Error{
          Code::too_large,
          "cannot watch so many folders; watch fewer, or raise fs.inotify.max_user_watches"};
    }
    if (number < 0) {
      throw system_failure("cannot watch a folder");
    }
    const auto place = marks_.try_emplace(number).first;
    Mark shared = place->second.lock();
    if (!shared) {
      shared = Mark{&place->first, [this, number](const int*) {
                      ::inotify_rm_watch(fd(), number);
                      marks_.erase(number);
                    }};
      place->second = shared;
    }
    return shared;
  }

 private:
  Fd fd_;
  std::map<int, std::weak_ptr<const int>> marks_;
};

}  // namespace envhost::guest
