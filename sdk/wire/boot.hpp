// Tells one run of the machine from the next. What was not synced may be lost between two.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::wire {

// Empty where the kernel does not say.
inline std::string boot_id() {
  const Fd file{::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC)};
  const std::string text = file ? read_all(file.get(), 100) : "";
  return text.substr(0, text.find('\n'));
}

}  // namespace envhost::wire
