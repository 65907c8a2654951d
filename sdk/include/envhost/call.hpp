// A call of one operation, as every layer receives it: JSON arguments, a context and byte streams.
#pragma once

#include <envhost/fd.hpp>
#include <envhost/fields.hpp>

namespace envhost {

enum class Channel : std::uint8_t {
  event = ENVHOST_CHANNEL_EVENT,
  data = ENVHOST_CHANNEL_DATA,
  stderr_data = ENVHOST_CHANNEL_STDERR,
};

class Source {
 public:
  virtual ~Source() = default;
  // Blocks. Returns 0 at the end. Throws if the stream broke, so a cut never looks like the end.
  virtual std::size_t read(std::span<char> buffer) = 0;
  // Readable when read would not wait. -1 for a source that never waits for long.
  [[nodiscard]] virtual int ready_fd() const { return -1; }
};

class Sink {
 public:
  virtual ~Sink() = default;
  // May block, which slows the producer. Throws to end the call.
  virtual void write(Channel channel, std::string_view bytes) = 0;
};

// The keys of a call's context that the bundled layers know. Others may be there too.
struct Context {
  std::string execution_id;
  std::optional<std::string> user;
  std::optional<std::int64_t> output_limit;
  bool last_call = false;
  std::optional<std::vector<std::string>> denied_paths;
  std::optional<std::string> reader;
  std::optional<std::string> client;
  std::optional<std::string> read_set;

  void fields(auto& field) {
    field.optional("executionId", execution_id, "Ties events and records to the call.");
    field.optional("user", user, "Whom to act as.");
    field.optional("outputLimit", output_limit, "Bytes of text in a result, unless asked for.");
    field.optional("lastCall", last_call, "The environment closes after this call.");
    field.optional("deniedPaths", denied_paths,
                   "Lines as in a .gitignore, for what the call may neither see nor change.");
    field.optional("reader", reader, "Who follows a paced process, so that it waits for them too.");
    field.optional("client", client, "Names the MCP connection that made the call.");
    field.optional(
        "readSet", read_set,
        "Under this name reads are remembered, and a write from a stale one is refused.");
  }
};

struct Progress {
  std::string message;
  std::int64_t current = 0;
  std::optional<std::int64_t> total;

  void fields(auto& field) {
    field.required("message", message);
    field.required("current", current);
    field.optional("total", total);
  }
};

using Result = Document;

struct Call {
  std::string_view operation;
  Document arguments{};
  Document context{};
  Source* input = nullptr;
  Sink* output = nullptr;  // null when the caller wants the result alone
  int cancel_fd = -1;
  bool changes_workspace = true;  // the host sets it from the operation's description

  [[nodiscard]] bool mutates() const { return changes_workspace; }
  [[nodiscard]] bool cancelled() const { return is_readable(cancel_fd); }
  [[nodiscard]] Context known_context() const { return from_object<Context>(context.object()); }

  void throw_if_cancelled() const {
    if (cancelled()) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }

  void report(Progress progress) const {
    if (output != nullptr) {
      output->write(Channel::event, to_text(to_object(progress)));
    }
  }

  // A call made on behalf of this one, with its context and cancellation but no streams. The output
  // limit is left out: it bounds what the caller is shown, and would cut what a layer reads.
  template <class Operation>
  [[nodiscard]] Call nested(Operation request) const {
    Call inner{.operation = Operation::about.name,
               .arguments = to_object(request),
               .context = context,
               .cancel_fd = cancel_fd};
    inner.context.edit().erase("outputLimit");
    return inner;
  }
};

// A failure as the HTTP API and the command line's --json give it.
inline json::object to_body(const Error& error) {
  json::object body{{"code", name_of(error.code())}, {"message", error.what()}};
  if (ErrorDetails details = error.details(); !details.empty()) {
    body["details"] = to_object(details);
  }
  return body;
}

}  // namespace envhost
