#include "link/guest_file.hpp"

#include <envhost/fd.hpp>
#include <envhost/limits.hpp>

namespace envhost::link {
namespace {

#if defined(__aarch64__)
constexpr std::string_view own_architecture = "arm64";
#elif defined(__x86_64__)
constexpr std::string_view own_architecture = "amd64";
#else
constexpr std::string_view own_architecture = "other";
#endif

std::string find_program(const std::string& guest_dir, const std::string& architecture,
                         const std::string& source) {
  std::string native = guest_dir + "/envhost-guest";
  if (std::string named = native + '-' + architecture;
      architecture.find('/') == std::string::npos && ::access(named.c_str(), R_OK) == 0) {
    return named;
  }
  if (architecture == own_architecture || architecture.empty()) {
    return native;
  }
  throw Error{
      Code::unsupported,
      "the " + source + " is for " + in_quotes(architecture) +
          ", and this envhost has no guest for that; use one for " + std::string{own_architecture} +
          (architecture == "arm64"
               ? ", or install g++-aarch64-linux-gnu, libarchive-dev:arm64, libre2-dev:arm64 "
                 "and zlib1g-dev:arm64 and build envhost again"
               : "")};
}

}  // namespace

std::string architecture_named(const std::string& machine) {
  if (machine == "x86_64") {
    return "amd64";
  }
  return machine == "aarch64" ? "arm64" : machine;
}

GuestFile read_guest_file(const std::string& guest_dir, const std::string& architecture,
                          const std::string& source) {
  GuestFile guest;
  guest.path = find_program(guest_dir, architecture, source);
  const Fd file = Fd::checked(::open(guest.path.c_str(), O_RDONLY | O_CLOEXEC),
                              "cannot read the guest program " + in_quotes(guest.path));
  guest.bytes = read_all(file.get(), 256 * limits::mib);
  guest.name = "guest-" + std::to_string(std::hash<std::string>{}(guest.bytes));
  return guest;
}

}  // namespace envhost::link
