// Tells the checkpoint layer what an agent does with tools of its own, so that each call is a step.
#pragma once

#include <envhost/operations/timeline.hpp>

namespace envhost::wire {

// The operation of the entry that starts a turn.
inline constexpr std::string_view prompt_marker = "prompt";

enum class Moment : std::uint8_t { prompt, before, after, stop };
BOOST_DESCRIBE_ENUM(Moment, prompt, before, after, stop)

// It does no harm to send the same one twice.
struct RecordActivity {
  static constexpr About about{.name = "record_activity",
                               .summary = "Begin or end a turn or a step of an agent's own.",
                               .effect = Effect::environment,
                               .audience = Audience::internal};

  Moment moment{};
  std::string conversation{};
  std::string call{};
  std::string tool{};
  std::string summary{};
  std::vector<std::string> paths{};
  std::optional<std::int64_t> began_ms{};
  std::optional<StepOutcome> outcome{};

  void fields(auto& field) {
    field.required("moment", moment);
    field.required("conversation", conversation);
    field.optional("call", call, "The same before and after one call of a tool.");
    field.optional("tool", tool);
    field.optional("summary", summary, "The prompt, the command or the paths.");
    field.optional("paths", paths, "All that the tool can change, if that is known.");
    field.optional("beganMs", began_ms, "After a call: it had not begun by this time, since 1970.");
    field.optional("outcome", outcome, "After a call: as much as is known of its end.");
  }

  struct Result {
    std::optional<StepChanges> changes{};
    std::vector<std::string> taken_back{};

    void fields(auto& field) {
      field.optional("changes", changes, "After a call: what it changed.");
      field.required("takenBack", taken_back,
                     "Paths that an undo, redo or restore changed since this conversation's last "
                     "prompt or call.");
    }
  };
};

// Runs until it is cancelled, and takes a last checkpoint then.
struct FollowChanges {
  static constexpr About about{.name = "follow_changes",
                               .summary = "Make a step of a program's changes whenever they pause.",
                               .effect = Effect::environment,
                               .audience = Audience::internal};

  std::string conversation;
  std::string summary;
  bool unsure = false;

  void fields(auto& field) {
    field.required("conversation", conversation, "As in the prompt that began the turn.");
    field.required("summary", summary);
    field.optional("unsure", unsure, "The program is expected to report its steps itself.");
  }

  using Result = Nothing;
};

}  // namespace envhost::wire
