// Holds a command's output in bounded memory: OutputCapture for execute_command, and OutputLog for
// background processes, with the backpressure that keeps a paced one from overwriting unread
// output.
#pragma once

#include <envhost/fd.hpp>
#include <envhost/operations/commands.hpp>
#include <envhost/operations/processes.hpp>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace envhost::guest {

// Keeps the start and the end of the output.
class OutputCapture final : public Sink {
 public:
  // All output also goes to `live`, unless that is null.
  OutputCapture(std::size_t limit, Sink* live) : limit_{limit}, live_{live} {}

  void write(Channel channel, std::string_view bytes) override;
  void fill(ExecuteCommand::Result& result, Encoding encoding) const;

 private:
  struct Stream {
    std::string head;
    std::string tail;
    std::size_t total = 0;

    [[nodiscard]] std::string excerpt(std::size_t size, Encoding encoding) const;
  };

  std::size_t limit_;
  Sink* live_;
  Stream out_;
  Stream err_;
};

// A ring buffer of the latest output, addressed by offset from the very first byte.
class OutputLog {
 public:
  static constexpr std::size_t capacity = 4 * limits::mib;

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t place = end_ % capacity;
      const std::string_view piece = bytes.substr(0, capacity - place);
      ring_.replace(place, piece.size(), piece);
      end_ += piece.size();
      bytes.remove_prefix(piece.size());
    }
  }

  [[nodiscard]] std::size_t begin() const { return end_ - ring_.size(); }
  [[nodiscard]] std::size_t end() const { return end_; }

  // The range must lie between begin() and end().
  [[nodiscard]] std::string read(std::size_t offset, std::size_t size) const {
    std::string bytes = ring_.substr(offset % capacity, size);
    return bytes.append(ring_, 0, size - bytes.size());
  }

 private:
  std::string ring_;
  std::size_t end_ = 0;
};

struct LogReadOptions {
  std::size_t limit;
  bool whole_characters;
  bool more_may_come;
};

// Fills in the output and the offsets from the logs of stdout and stderr.
ProcessOutput::Result read_logs(const std::array<OutputLog, 2>& logs, const ProcessOutput& request,
                                const LogReadOptions& how);

// Decides when a paced process must wait for its readers. The process waits long for the reader
// that is furthest ahead, and briefly for each other reader that has a name, so a reader that has
// gone cannot block it for ever. The caller must hold the process's lock.
class Backpressure {
  using Offsets = std::array<std::size_t, 2>;

  struct Cursor {
    Offsets offsets{};
    int reads_under_way = 0;
    Clock::time_point last_read = Clock::now();

    // Returns until when the process waits for the reader at this cursor.
    [[nodiscard]] Clock::time_point hold(std::size_t stream, const OutputLog& log,
                                         Clock::duration max_wait) const;
  };

 public:
  explicit Backpressure(bool is_patient = false) : is_patient_{is_patient} {}

  // Raised when a reader has advanced, so that a hold may have ended.
  [[nodiscard]] const Flag& advanced() const { return advanced_; }

  // Returns until when the stream's pipe must not be read, or nothing if it may be read now.
  [[nodiscard]] Deadline hold(std::size_t stream, const OutputLog& log) const;

  // A call that waits for output counts as reading for as long as it waits.
  class Reader {
   public:
    // A Reader does nothing if `backpressure` is null.
    Reader(std::shared_ptr<Backpressure> backpressure, const std::optional<std::string>& name,
           const ProcessOutput& request);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    void advance(const ProcessOutput::Result& result);

   private:
    std::shared_ptr<Backpressure> backpressure_;
    Cursor anonymous_;
    Cursor* cursor_ = &anonymous_;
  };

 private:
  // Returns null if there are too many named readers.
  Cursor* cursor_of(const std::string& name);

  bool is_patient_;  // it never gives up on the furthest reader
  Flag advanced_;
  Cursor furthest_;
  std::map<std::string, Cursor> named_;
};

}  // namespace envhost::guest
