#include "history/paused_steps.hpp"

#include "history/activity.hpp"
#include "summary.hpp"
#include "text/random_id.hpp"
#include "wire/authorship.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::chrono::milliseconds scan_period{250};
constexpr std::chrono::milliseconds pause_that_ends_a_step{1000};
// Where scans are slow, they take no more than this share of the time.
constexpr int rest_per_scan = 4;

class Follower {
 public:
  Follower(History& history, const wire::FollowChanges& request, const Call& call)
      : history_{history},
        request_{request},
        workspace_{history.workspace_for(call).uncancellable()} {}

  void look(bool is_last) {
    const std::unique_ptr<Transaction> store = history_.begin(workspace_);
    if (!hold_) {
      open_step(*store);
    }
    const std::string earlier = std::exchange(mark_, mark());
    history_.recorder().capture(*store, workspace_,
                                {.step = sequence_, .was_idle = [&] { return mark() == earlier; }});
    if (std::exchange(changes_, store->state().changes) != store->state().changes) {
      last_change_ = Clock::now();
      history_.maintain(*store);
    }
    if (is_last || (last_change_ && Clock::now() > *last_change_ + pause_that_ends_a_step)) {
      std::erase_if(store->state().open_steps,
                    [&](const OpenStep& step) { return step.sequence == sequence_; });
      hold_.reset();
      last_change_.reset();
      if (!is_last) {
        open_step(*store);
      }
    }
  }

 private:
  [[nodiscard]] std::string mark() const { return workspace_.call(wire::MarkActivity{}).mark; }

  void open_step(Transaction& store) {
    Recorder& recorder = history_.recorder();
    Context context{.execution_id = random_id()};
    context.client = std::string{hooked_client} + request_.conversation;
    OpenStep step{.kind = request_.unsure ? StepKind::lingering : StepKind::process,
                  .site = recorder.site(),
                  .operation = "run",
                  .summary = one_line(request_.summary),
                  .started_ms = wall_time_ms()};
    const std::optional<Record> head = store.head(step.site);
    sequence_ = step.sequence =
        recorder
            .log_call(store, {.operation = step.operation, .context = to_object(context)},
                      head ? *head : recorder.capture(store, workspace_), step.summary)
            .sequence;
    hold_ = store.hold(sequence_);
    store.state().open_steps.push_back(std::move(step));
    changes_ = store.state().changes;
  }

  History& history_;
  const wire::FollowChanges& request_;
  RemoteWorkspace workspace_;
  std::unique_ptr<Hold> hold_;
  std::int64_t sequence_ = 0;
  std::int64_t changes_ = 0;
  std::optional<Clock::time_point> last_change_;
  std::string mark_;  // as of just before the latest scan
};

}  // namespace

void follow_changes(History& history, const wire::FollowChanges& request, const Call& call) {
  Follower follower{history, request, call};
  bool has_failed = false;
  for (Clock::duration rest{}; !wait_for(call.cancel_fd, POLLIN, Clock::now() + rest);) {
    const Clock::time_point start = Clock::now();
    try {
      follower.look(/*is_last=*/false);
      has_failed = false;
    } catch (const Error& error) {
      if (!std::exchange(has_failed, true)) {
        history.setup().log(LogLevel::warning,
                            std::string{"cannot save what the program changes: "} + error.what());
      }
    }
    rest = std::max<Clock::duration>(scan_period, rest_per_scan * (Clock::now() - start));
  }
  follower.look(/*is_last=*/true);
}

}  // namespace envhost::checkpoint
