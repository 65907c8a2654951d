// Does a run's clean-up if envhost is killed before it can.
#pragma once

#include <sys/types.h>

#include <functional>

namespace envhost::host::agents {

// A copy of this process, in a session of its own, which no signal to the terminal's job reaches.
class Successor {
 public:
  // The copy calls `work` once this process has ended, and so has the sandbox that it has started.
  // The copy has only the calling thread, and of the descriptors only stderr and `kept`.
  Successor(int kept, const std::function<void()>& work);

  // Ends the copy. The destructor does not, since an exception skips the clean-up too.
  void dismiss() const;

 private:
  pid_t pid_;
};

}  // namespace envhost::host::agents
