// The one exception type. It becomes a status and a message at the ABI.
#pragma once

#include <envhost/abi.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace envhost {

enum class Code : std::uint8_t {
  invalid_argument = ENVHOST_INVALID_ARGUMENT,
  not_found = ENVHOST_NOT_FOUND,
  already_exists = ENVHOST_ALREADY_EXISTS,
  is_directory = ENVHOST_IS_DIRECTORY,
  not_directory = ENVHOST_NOT_DIRECTORY,
  permission_denied = ENVHOST_PERMISSION_DENIED,
  outside_workspace = ENVHOST_OUTSIDE_WORKSPACE,
  no_match = ENVHOST_NO_MATCH,
  ambiguous_match = ENVHOST_AMBIGUOUS_MATCH,
  too_large = ENVHOST_TOO_LARGE,
  busy = ENVHOST_BUSY,
  unsupported = ENVHOST_UNSUPPORTED,
  unavailable = ENVHOST_UNAVAILABLE,
  cancelled = ENVHOST_CANCELLED,
  internal = ENVHOST_INTERNAL,
  conflict = ENVHOST_CONFLICT,
};

inline Code code_of_status(std::int64_t status) {
  const bool known = status >= ENVHOST_INVALID_ARGUMENT && status <= ENVHOST_CONFLICT;
  return known ? static_cast<Code>(status) : Code::internal;
}

inline std::string_view name_of(Code code) {
  static constexpr std::array names{"invalid_argument",  "not_found",     "already_exists",
                                    "is_directory",      "not_directory", "permission_denied",
                                    "outside_workspace", "no_match",      "ambiguous_match",
                                    "too_large",         "busy",          "unsupported",
                                    "unavailable",       "cancelled",     "internal",
                                    "conflict"};
  return names.at(static_cast<std::size_t>(code) - 1);
}

inline Code code_named(std::string_view name) {
  std::int64_t status = ENVHOST_INVALID_ARGUMENT;
  while (status <= ENVHOST_CONFLICT && name_of(code_of_status(status)) != name) {
    ++status;
  }
  return code_of_status(status);
}

// What a program may need to know of a failure, so that it never has to search the message.
struct ErrorDetails {
  std::optional<std::string> kind{};  // a fixed word that tells apart failures with one code
  std::optional<bool> may_have_run{};
  std::optional<std::string> cause{};  // the message without its advice to the caller

  [[nodiscard]] bool empty() const { return !kind && !may_have_run && !cause; }

  void fields(auto& field) {
    field.optional("kind", kind);
    field.optional("mayHaveRun", may_have_run, "The call was sent, and its answer was lost.");
    field.optional("cause", cause);
  }
};

// The message is for the user: it names the cause and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message, ErrorDetails details = {})
      : std::runtime_error{message}, code_{code}, details_{std::move(details)} {}

  [[nodiscard]] Code code() const { return code_; }
  [[nodiscard]] envhost_status status() const { return static_cast<envhost_status>(code_); }
  [[nodiscard]] const ErrorDetails& details() const { return details_; }
  // The message without its advice, for a layer that quotes a failure of its own nested call.
  [[nodiscard]] std::string cause() const { return details_.cause.value_or(what()); }

 private:
  Code code_;
  ErrorDetails details_;
};

// The failure of a call that was sent and whose answer never came.
inline Error lost_answer(const std::string& cause) {
  return {Code::unavailable,
          cause + "; this call may have run in part or in full",
          {.may_have_run = true, .cause = cause}};
}

inline Code code_of_errno(int number) {
  switch (number) {
    case ENOENT:
    case ESRCH:
      return Code::not_found;
    case EEXIST:
    case ENOTEMPTY:
      return Code::already_exists;
    case EISDIR:
      return Code::is_directory;
    case ENOTDIR:
      return Code::not_directory;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::permission_denied;
    case EINVAL:
    case ELOOP:
    case ENAMETOOLONG:
    case ENXIO:
      return Code::invalid_argument;
    case E2BIG:
    case EFBIG:
    case ENOSPC:
    case EDQUOT:
      return Code::too_large;
    case EAGAIN:
    case EBUSY:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ETXTBSY:
      return Code::busy;
    case ENOSYS:
    case EOPNOTSUPP:
    case EXDEV:
      return Code::unsupported;
    case EPIPE:
    case ECONNRESET:
    case ECONNREFUSED:
      return Code::unavailable;
    default:
      return Code::internal;
  }
}

// Makes an error from errno, like: cannot read "a.txt": No such file or directory
inline Error system_failure(std::string_view attempt, int number = errno) {
  return {code_of_errno(number),
          std::string{attempt} + ": " + std::generic_category().message(number)};
}

// Converts the exception in flight to an Error. Call it inside a catch block.
inline Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::system_error& error) {
    return {code_of_errno(error.code().value()), error.what()};
  } catch (const std::exception& error) {
    return {Code::internal, error.what()};
  } catch (...) {
    return {Code::internal, "unknown failure"};
  }
}

// Quotes a user's text for a message, and cuts it so that a huge argument makes no huge error.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 300;
  return '"' + std::string{text.substr(0, longest)} + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace envhost
