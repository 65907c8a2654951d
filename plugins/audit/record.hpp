// One operation's line in the log. None is longer than 64 KiB.
#pragma once

#include <envhost/plugin.hpp>

#include "digest.hpp"
#include "redaction/secrets.hpp"

namespace envhost::audit {

class Record {
 public:
  // From here on, the call's byte source is read through the record.
  Record(const Setup& setup, Call& call, const Secrets& secrets);
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;

  // These three have no line break.
  [[nodiscard]] std::string started() const;
  [[nodiscard]] std::string succeeded(const Result& result) const;
  // The message must be redacted already.
  [[nodiscard]] std::string failed(const Error& error) const;

  // The size that neither ending exceeds.
  [[nodiscard]] std::size_t widest() const;

 private:
  [[nodiscard]] std::string ended(json::object outcome) const;

  Clock::time_point start_ = Clock::now();
  std::string_view operation_;
  std::string opening_;  // all before the outcome, up to its comma
  std::optional<DigestingSource> source_;
};

}  // namespace envhost::audit
