// Text that the layers below may have cut in the middle of a secret.
#include <envhost/base64.hpp>

#include "redaction/output.hpp"

namespace envhost::audit {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
// The guest keeps 200 bytes of a command line, less a character that would be split.
constexpr std::size_t shortest_cut_command = 197;

class RedactingSink final : public Sink {
 public:
  RedactingSink(const Secrets& secrets, Sink& caller)
      : caller_{&caller}, out_{secrets}, err_{secrets} {}

  void write(Channel channel, std::string_view bytes) override {
    if (channel == Channel::event) {
      caller_->write(channel, bytes);
    } else {
      send(channel, (channel == Channel::data ? out_ : err_).feed(bytes));
    }
  }

  void finish() {
    send(Channel::data, out_.finish());
    send(Channel::stderr_data, err_.finish());
  }

 private:
  void send(Channel channel, std::string_view bytes) {
    if (!bytes.empty()) {
      caller_->write(channel, bytes);
    }
  }

  Sink* caller_;
  StreamRedactor out_;
  StreamRedactor err_;
};

// A command can print such a note too, so each one counts as a cut.
std::string redacted_around_notes(std::string_view text, const Secrets& secrets) {
  constexpr std::string_view opening = "\n[... ";
  constexpr std::string_view closing = " bytes left out ...]\n";
  std::string out;
  std::size_t done = 0;
  for (std::size_t note = text.find(opening); note != nowhere;
       note = text.find(opening, std::max(done, note + 1))) {
    const std::size_t count_end = text.find_first_not_of("0123456789", note + opening.size());
    if (count_end != nowhere && text.substr(count_end).starts_with(closing)) {
      out += secrets.redacted(text.substr(done, note - done), {.start = done > 0, .end = true});
      done = count_end + closing.size();
      out += secrets.redacted(text.substr(note, done - note));
    }
  }
  return out + secrets.redacted(text.substr(done), {.start = done > 0});
}

// In base64 the head and the tail are halves, with nothing between them.
std::string redacted_bytes(std::string_view bytes, std::int64_t printed, const Secrets& secrets) {
  if (std::ssize(bytes) >= printed) {
    return secrets.redacted(bytes);
  }
  const std::size_t head = bytes.size() - (bytes.size() / 2);
  return secrets.redacted(bytes.substr(0, head), {.end = true}) +
         secrets.redacted(bytes.substr(head), {.start = true});
}

Result run_with_redacted_stream(const Call& call, const Secrets& secrets, const Forward& forward) {
  RedactingSink sink{secrets, *call.output};
  Call watched = call;
  watched.output = &sink;
  Result result = forward(watched);
  // Not after a failure, which may have cut the stream inside a secret.
  sink.finish();
  return result;
}

}  // namespace

Result execute_command(const Call& call, const Secrets& secrets, const Forward& forward) {
  Result result =
      call.output != nullptr ? run_with_redacted_stream(call, secrets, forward) : forward(call);
  const bool is_base64 = text_at(call.arguments.object(), "encoding") == "base64";
  for (const auto& [key, count_key] :
       {std::pair{"stdout", "stdoutBytes"}, std::pair{"stderr", "stderrBytes"}}) {
    const json::object& fields = result.object();
    const std::string_view text = text_at(fields, key);
    if (text.empty()) {
      continue;
    }
    std::string clean;
    if (is_base64) {
      clean =
          base64::encode(redacted_bytes(base64::decode(std::string{text}),
                                        fields.at(count_key).to_number<std::int64_t>(), secrets));
    } else if (fields.at("truncated").as_bool()) {
      clean = redacted_around_notes(text, secrets);
    } else {
      clean = secrets.redacted(text);
    }
    if (clean != text) {
      result.edit()[key] = clean;
    }
  }
  return result;
}

Result list_processes(const Call& call, const Secrets& secrets, const Forward& forward) {
  Result result = forward(call);
  for (json::value& process : result.edit().at("processes").as_array()) {
    json::string& command = process.at("command").as_string();
    command = secrets.redacted(command, {.end = command.size() >= shortest_cut_command});
  }
  return result;
}

std::string redacted_message(std::string_view message, const Secrets& secrets) {
  constexpr std::string_view cut_quote = "...\"";  // from in_quotes
  const std::string whole = secrets.redacted(message);
  std::string_view rest = whole;
  std::string out;
  for (std::size_t cut = rest.find(cut_quote); cut != nowhere; cut = rest.find(cut_quote)) {
    out.append(secrets.redacted(rest.substr(0, cut), {.end = true})).append(cut_quote);
    rest.remove_prefix(cut + cut_quote.size());
  }
  return out.append(rest);
}

}  // namespace envhost::audit
