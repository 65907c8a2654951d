#include "history/outcomes.hpp"

#include "wire/step_connections.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view outcomes_note = "outcomes";

struct OutcomeLine : StepOutcome {
  std::int64_t sequence = 0;
  // After a power cut, the log may give a number out again.
  std::string execution_id{};
  std::int64_t at = 0;  // the log's next number when the call ended

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("executionId", execution_id);
    field.required("at", at);
    StepOutcome::fields(field);
  }
};

// Each line starts with a line break, so that a torn one spoils no other.
std::optional<OutcomeLine> take_last_line(std::string& text) {
  const std::size_t start = text.rfind('\n');
  const std::string line = text.substr(start + 1);
  text.resize(start != std::string::npos ? start : 0);
  try {
    return from_object<OutcomeLine>(parse_object(line));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void record_outcome(Transaction& store, std::int64_t sequence, std::string_view execution_id,
                    StepOutcome outcome) {
  outcome.connections.resize(std::min(outcome.connections.size(), wire::StepConnections::most));
  OutcomeLine line{std::move(outcome), sequence, std::string{execution_id}, store.next_sequence()};
  ++store.state().outcomes;
  try {
    store.append_to_note(outcomes_note, '\n' + to_text(to_object(line)));
  } catch (const Error& error) {
    if (!is_no_room(error)) {
      throw;
    }
  }
}

void keep_outcomes(Transaction& store, const std::set<std::int64_t>& sequences) {
  std::vector<std::string> kept;
  for (std::string text = store.read_note(outcomes_note).value_or(""); !text.empty();) {
    if (std::optional<OutcomeLine> line = take_last_line(text);
        line && sequences.contains(line->sequence)) {
      kept.push_back('\n' + to_text(to_object(*line)));
    }
  }
  std::string text;
  std::for_each(kept.rbegin(), kept.rend(), [&](const std::string& line) { text += line; });
  store.write_note(outcomes_note, text, /*sync=*/false);
}

Outcomes::Outcomes(Transaction& store) : unread_{store.read_note(outcomes_note).value_or("")} {}

std::optional<StepOutcome> Outcomes::of(const Record& call) {
  while (!unread_.empty() && read_back_to_ > call.sequence) {
    if (std::optional<OutcomeLine> line = take_last_line(unread_)) {
      read_back_to_ = line->at;
      read_.try_emplace({line->sequence, line->execution_id}, static_cast<StepOutcome&>(*line));
    }
  }
  const auto found = read_.find({call.sequence, call.execution_id});
  return found != read_.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace envhost::checkpoint
