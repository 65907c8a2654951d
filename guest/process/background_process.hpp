// The processes of start_process.
//
// A process outlives the call that started it, and may have any number of readers or none. A thread
// for each process therefore collects its output into ring buffers, which readers address by
// offset. A slow reader loses old output and does not block the process, unless the process is
// paced (see Backpressure).
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include <envhost/fd.hpp>
#include <envhost/operations/snapshots.hpp>
#include <list>
#include <memory>
#include <mutex>

#include "guest/process/job.hpp"
#include "guest/process/output_buffers.hpp"
#include "guest/process/pipes.hpp"
#include "wire/restarts.hpp"

namespace envhost::guest {

inline void set_terminal_size(int fd, std::int64_t rows, std::int64_t columns) {
  const winsize size{.ws_row = static_cast<unsigned short>(rows),
                     .ws_col = static_cast<unsigned short>(columns)};
  if (::ioctl(fd, TIOCSWINSZ, &size) != 0) {
    throw system_failure("cannot size the terminal");
  }
}

// A pseudo-terminal's two ends.
struct Terminal {
  Fd ours;
  Fd theirs;

  static Terminal open(std::int64_t rows, std::int64_t columns) {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    constexpr std::string_view attempt = "cannot open a terminal";
    Terminal terminal{.ours = Fd::checked(::open("/dev/ptmx", flags), attempt)};
    ::unlockpt(terminal.ours.get());
    terminal.theirs = Fd::checked(::ioctl(terminal.ours.get(), TIOCGPTPEER, flags), attempt);
    set_terminal_size(terminal.ours.get(), rows, columns);
    return terminal;
  }
};

// Prepares input for a terminal in canonical mode, where Ctrl-D passes on the line so far or, if
// the line is empty, ends the input.
class TerminalInput {
 public:
  // Such a terminal drops whatever a line has beyond 4095 bytes, so long lines go in pieces.
  std::string keys_for(std::string_view text, int terminal) {
    constexpr std::size_t longest_piece = 4000;
    termios modes{};
    if (::tcgetattr(terminal, &modes) != 0 || (modes.c_lflag & ICANON) == 0) {
      in_line_ = 0;
      return std::string{text};
    }
    std::string keys;
    for (const char key : text) {
      keys += key;
      in_line_ =
          std::string_view{"\n\r\3\4"}.find(key) != std::string_view::npos ? 0 : in_line_ + 1;
      if (in_line_ == longest_piece) {
        keys += control_d;
        in_line_ = 0;
      }
    }
    return keys;
  }

  std::string end_of_input() {
    return std::string(std::exchange(in_line_, 0) > 0 ? 2 : 1, control_d);
  }

 private:
  static constexpr char control_d = 4;
  std::size_t in_line_ = 0;
};

class EventHub;

class BackgroundProcess final : Sink {
 public:
  // How many have a person attending them, and so are not in the background at all.
  static inline std::atomic<int> attended_count = 0;

  // `script` is open if the process starts in a copy of a lasting shell.
  static std::shared_ptr<BackgroundProcess> start(const StartProcess& request, const Fd& script,
                                                  const Scope& scope);

  [[nodiscard]] const std::string& id() const { return summary_.process_id; }
  [[nodiscard]] ProcessSummary summary() const;
  [[nodiscard]] const std::optional<wire::Restart>& restart() const { return restart_; }
  // Whether the process and all of its descendants have ended.
  [[nodiscard]] bool is_over() const;
  [[nodiscard]] std::size_t kept_bytes() const;
  // When the process ended or was last read, whichever is later.
  [[nodiscard]] Clock::time_point last_use() const;

  // Gives exact bytes, but never half a character while `whole_characters` is set.
  ProcessOutput::Result read(const ProcessOutput& request, std::size_t limit, bool whole_characters,
                             const Call& call);
  std::int64_t feed(const WriteToProcess& request, const Call& call);
  void resize(const ResizeProcess& request);
  std::int64_t terminate(int signal, Deadline kill_at, const Call& call);
  WaitForProcess::Result wait_until_done(const WaitForProcess& request, const Call& call);

 private:
  BackgroundProcess(const StartProcess& request, const Fd& script, const Scope& scope);

  void collect(EventHub& events);
  Deadline hold_back(std::span<pollfd> pipes) const;
  void write(Channel channel, std::string_view bytes) override;
  void notify() const;
  bool wait(std::unique_lock<std::mutex>& lock, Deadline deadline, const Call& call);
  Fd borrow_input() const;
  [[nodiscard]] bool awaits_input() const;

  bool has_terminal_;
  bool is_attended_;
  std::string execution_id_;
  std::optional<wire::Restart> restart_;
  std::optional<OutputPipes> output_;

  mutable std::mutex mutex_;
  ProcessSummary summary_;
  std::unique_ptr<Job> job_;  // null once is_over()
  Fd input_;
  Fd their_terminal_;  // held open, or the terminal would hang up whenever no process has it open
  TerminalInput terminal_input_;
  std::array<OutputLog, 2> logs_;
  std::shared_ptr<Backpressure> backpressure_;  // set for a paced process, until is_over()
  std::list<const Flag*> waiting_;
  Clock::time_point last_use_;
};

// The background processes, running and lately ended.
class ProcessTable {
 public:
  using Processes = std::vector<std::shared_ptr<BackgroundProcess>>;

  ProcessSummary start(const StartProcess& request, Scope& scope);
  // Throws not_found.
  [[nodiscard]] std::shared_ptr<BackgroundProcess> find(const std::string& id) const;
  // Oldest first.
  [[nodiscard]] Processes all() const;

 private:
  void forget_unused();

  mutable std::mutex mutex_;
  Processes processes_;
};

}  // namespace envhost::guest
