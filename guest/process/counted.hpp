#pragma once

#include <atomic>

namespace envhost::guest {

// A base that keeps count of the living objects of `Derived`.
template <class Derived>
class Counted {
 public:
  static int count() { return living; }

 private:
  friend Derived;
  Counted() { ++living; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --living; }

  static inline std::atomic<int> living{0};
};

}  // namespace envhost::guest
