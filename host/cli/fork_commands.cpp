// envhost fork, forks, merge and drop
#include <envhost/operations/forks.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/fork_folder.hpp"
#include "host/cli/history_text.hpp"
#include "host/core/local_history.hpp"

namespace envhost::host::cli {
namespace {

PipelineChoice source_of(const Invocation& invocation) {
  if (invocation.globals().server || invocation.globals().fork) {
    throw Error{Code::invalid_argument,
                "this command works on this machine's own workspace; drop --server and --fork"};
  }
  return with_fork_source(invocation.globals().choice);
}

class Fork final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"fork", "Make a lasting copy of the workspace, to work in with --fork",
            "NAME", 1,
            1,      "  envhost fork a\n  envhost --fork a exec 'make test'\n  envhost merge a"};
  }

  void declare(Options& options) override {
    options.text("--from", "CHECKPOINT", from_, "Start from that state, and not from the present");
  }

  int run(Invocation& invocation, const Words& words) override {
    const ForkFolder fork{source_of(invocation), words[0]};
    fork.make(invocation.globals(), from_);
    invocation.globals().json
        ? print_json({{"name", fork.name()}, {"folder", fork.files().native()}})
        : print("made the fork " + fork.name() + "; work in it with `envhost --fork " +
                fork.name() + " COMMAND`\n");
    return 0;
  }

 private:
  std::optional<std::string> from_;
};

class Forks final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        .name = "forks", .summary = "List the workspace's forks", .examples = "  envhost forks"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    json::array listed;
    std::vector<std::vector<std::string>> rows;
    for (const ForkFolder& fork : ForkFolder::all_of(source_of(invocation))) {
      Invocation own{invocation.globals()};
      own.use_pipeline(fork.history());
      ListChanges request;
      request.id = fork.base();
      const std::int64_t count = own.call(request).change_count;
      listed.push_back(json::object{
          {"name", fork.name()}, {"folder", fork.files().native()}, {"changeCount", count}});
      rows.push_back({fork.name(), counted(count, "path") + " changed", fork.files()});
    }
    invocation.globals().json ? print_json({{"forks", listed}}) : print_table(rows);
    return 0;
  }
};

class Merge final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"merge", "Bring a fork's work into the workspace, as one step", "NAME", 1,
            1,       "  envhost merge --dry-run a\n  envhost merge a"};
  }

  void declare(Options& options) override {
    options.flag("--force", options_.force,
                 "Take the fork's version of each file that is in conflict");
    options.flag("--dry-run", options_.dry_run, "Only say what would change");
  }

  int run(Invocation& invocation, const Words& words) override {
    const PipelineChoice source = source_of(invocation);
    const ForkFolder fork{source, words[0]};
    const Fd lock = fork.lock(/*is_alone=*/false);
    invocation.use_pipeline(guarded_local_history(source));
    Restored result = fork.merge_into(invocation, options_);
    invocation.globals().json
        ? print_json(to_object(result))
        : print(restored_text(
              result, (options_.dry_run ? "would merge " : "merged ") + fork.name() + " at"));
    return 0;
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::conflict ? "make the two sides agree and merge again, or take the fork's "
                                    "side with --force, which undo takes back"
                                  : "";
  }

 private:
  RestoreOptions options_;
};

class Drop final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"drop", "Delete a fork for good, unless it has work that the workspace lacks",
            "NAME", 1,
            1,      "  envhost drop a\n  envhost drop --force b"};
  }

  void declare(Options& options) override {
    options.flag("--force", force_, "Delete its work too");
  }

  int run(Invocation& invocation, const Words& words) override {
    const PipelineChoice source = source_of(invocation);
    const ForkFolder fork{source, words[0]};
    const Fd lock = fork.lock(/*is_alone=*/true);
    invocation.use_pipeline(local_history(source));
    if (!force_ && has_unmerged_work(invocation, fork)) {
      throw Error{
          Code::conflict,
          "the fork " + in_quotes(fork.name()) +
              " has work that the workspace lacks or has changed since; `envhost merge --dry-run " +
              fork.name() + "` shows it, and --force deletes it for good"};
    }
    fork.erase();
    invocation.globals().json ? print_json({}) : print("dropped the fork " + fork.name() + '\n');
    return 0;
  }

 private:
  static bool has_unmerged_work(Invocation& source, const ForkFolder& fork) {
    try {
      // What was merged may have been deleted since.
      return fork.merge_into(source, {.dry_run = true}).change_count > 0 ||
             fork.merge_into(source, {.dry_run = true}, /*from_start=*/true).change_count > 0;
    } catch (const Error& error) {
      return error.code() == Code::conflict ? true : throw;
    }
  }

  bool force_ = false;
};

}  // namespace

void add_fork_commands(Commands& commands) { add<Fork, Forks, Merge, Drop>(commands); }

}  // namespace envhost::host::cli
