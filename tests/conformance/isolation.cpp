#include "tests/conformance/isolation.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "tests/conformance/fixture/journal.hpp"

namespace envhost::conformance {
namespace {

using test::Note;

constexpr std::size_t most_reasons = 3;
constexpr std::chrono::seconds longest_unwinding{20};

std::atomic<int> last_signal = 0;   // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
std::atomic<int> signal_count = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// The first note that is not a step decides the verdict, since failures after `unsupported` are
// only its consequences.
class JournalReader {
 public:
  explicit JournalReader(Fd fd) : fd_{std::move(fd)} {}

  // False if nothing came in that time.
  bool read(std::int64_t wait_ms) {
    // Once the journal has ended, the child's exit is near.
    if (!wait_for(fd_.get(), POLLIN, after_ms(fd_ ? wait_ms : 1))) {
      return false;
    }
    std::array<char, 16384> buffer{};
    const std::size_t count = read_some(fd_.get(), buffer);
    if (count == 0) {
      fd_.reset();
    }
    unread_.append(buffer.data(), count);
    for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
      take(static_cast<Note>(unread_[0]), unread_.substr(1, end - 1));
      unread_.erase(0, end + 1);
    }
    return count > 0;
  }

  // A crash or a hang fails a test whatever came before.
  void mark_aborted(const std::string& how) {
    if (!aborted_) {
      outcome_.verdict = Verdict::failed;
      outcome_.reasons.push_back(how + last_step());
    }
    aborted_ = true;
  }

  [[nodiscard]] bool is_complete() const { return complete_; }
  [[nodiscard]] const Outcome& outcome() const { return outcome_; }

 private:
  [[nodiscard]] std::string last_step() const {
    return step_.empty() ? "" : "\nlast step: " + step_;
  }

  void take(Note kind, const std::string& text) {
    const bool is_first = outcome_.verdict == Verdict::passed;
    if (kind == Note::step) {
      step_ = text;
    } else if (kind == Note::result) {
      outcome_.result = text;
      complete_ = true;
    } else if (kind != Note::failure && is_first) {
      outcome_ = {kind == Note::skipped ? Verdict::skipped : Verdict::unsupported, {text}};
    } else if (kind == Note::failure && !aborted_ && outcome_.reasons.size() < most_reasons &&
               (is_first || outcome_.verdict == Verdict::failed)) {
      outcome_.verdict = Verdict::failed;
      outcome_.reasons.push_back(text + last_step());
    }
  }

  Fd fd_;
  std::string unread_;
  std::string step_;
  Outcome outcome_;
  bool complete_ = false;
  bool aborted_ = false;
};

[[noreturn]] void run_child(const std::function<std::string()>& work, Fd journal) {
  // In its own session the child gets no Ctrl-C, and so lives to close its environment.
  ::setsid();
  test::abandonment();
  std::ignore = std::signal(SIGTERM, [](int) { test::abandonment().raise(); });
  // Commands would inherit these if they were ignored.
  std::ignore = std::signal(SIGINT, SIG_DFL);
  std::ignore = std::signal(SIGHUP, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::dup2(Fd{::open("/dev/null", O_RDONLY | O_CLOEXEC)}.get(), STDIN_FILENO);
  // What a plugin prints must not spoil the report.
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  test::open_journal(std::move(journal));
  std::string result;
  try {
    result = work();
  } catch (...) {
    test::note(Note::failure, current_error().what());
  }
  test::note(Note::result, result);
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): sanitizers check for leaks here
}

// Does not reap the child, so that its pid still names its process group.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void supervise(pid_t child, JournalReader& journal, std::chrono::seconds timeout) {
  const int signals_before = signal_count;
  auto deadline = Clock::now() + timeout;
  bool is_unwinding = false;
  while (!has_ended(child)) {
    journal.read(50);
    const int signals = signal_count - signals_before;
    const bool is_late = Clock::now() > deadline;
    if (is_unwinding && (is_late || signals > 1)) {
      return;
    }
    if (!is_unwinding && (is_late || signals > 0)) {
      journal.mark_aborted(is_late ? "it hung: there was no end after " +
                                         std::to_string(timeout.count()) + " s (see --timeout)"
                                   : "it was interrupted");
      ::kill(child, SIGTERM);
      deadline = Clock::now() + std::min(timeout, longest_unwinding);
      is_unwinding = true;
    }
  }
}

}  // namespace

void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(signal, [](int caught) {
      last_signal = caught;
      ++signal_count;
    });
    if (before == SIG_IGN) {
      std::ignore = std::signal(signal, SIG_IGN);
    }
  }
}

int interruption() { return last_signal; }

Outcome run_isolated(const std::function<std::string()>& work, std::chrono::seconds timeout) {
  Pipe pipe = Pipe::make();
  const pid_t child = ::fork();
  if (child < 0) {
    throw system_failure("cannot start a process for the test");
  }
  if (child == 0) {
    pipe.read.reset();
    run_child(work, std::move(pipe.write));
  }
  pipe.write.reset();
  JournalReader journal{std::move(pipe.read)};
  supervise(child, journal, timeout);
  ::kill(child, SIGKILL);
  ::kill(-child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  while (journal.read(0)) {
  }
  if (WIFSIGNALED(status)) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    journal.mark_aborted(std::string{"a plugin crashed the host: "} +
                         ::strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) != 0 || !journal.is_complete()) {
    journal.mark_aborted("a plugin made the host exit with code " +
                         std::to_string(WEXITSTATUS(status)));
  }
  return journal.outcome();
}

}  // namespace envhost::conformance
