// One operation's line in the log. None is longer than 64 KiB.
#pragma once

#include <envhost/plugin.hpp>

#include "redaction/secrets.hpp"
#include "text/sha256.hpp"

namespace envhost::audit {

// The size and SHA-256 hash that a record holds in place of contents.
class Digest {
 public:
  Digest() = default;
  explicit Digest(std::string_view bytes) { add(bytes); }

  void add(std::string_view bytes) {
    hash_.add(bytes);
    size_ += bytes.size();
  }

  [[nodiscard]] json::object summary() const { return {{"size", size_}, {"sha256", hash_.hex()}}; }

 private:
  Sha256 hash_;
  std::uint64_t size_ = 0;
};

class DigestingSource final : public Source {
 public:
  explicit DigestingSource(Source& source) : source_{&source} {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = source_->read(buffer);
    digest_.add({buffer.data(), count});
    return count;
  }

  [[nodiscard]] int ready_fd() const override { return source_->ready_fd(); }
  [[nodiscard]] const Digest& digest() const { return digest_; }

 private:
  Source* source_;
  Digest digest_;
};

class Record {
 public:
  // From here on, the call's byte source is read through the record.
  Record(const Setup& setup, Call& call, const Secrets& secrets);
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;

  // Each of these three returns the record's line, without a line break.
  [[nodiscard]] std::string started() const;
  [[nodiscard]] std::string succeeded(const Result& result) const;
  // The message must be redacted already.
  [[nodiscard]] std::string failed(const Error& error) const;

  // An upper bound on the size of what succeeded() and failed() return.
  [[nodiscard]] std::size_t max_size() const;

 private:
  [[nodiscard]] std::string ended(json::object outcome) const;

  Clock::time_point start_ = Clock::now();
  std::string_view operation_;
  std::string prefix_;  // all before the outcome, up to its comma
  std::optional<DigestingSource> source_;
};

}  // namespace envhost::audit
