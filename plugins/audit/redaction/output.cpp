#include "redaction/output.hpp"

#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>

namespace envhost::audit {
namespace {

constexpr std::size_t npos = std::string_view::npos;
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

// The guest marks a cut in the output with a note. A command can print the same text, and the two
// cannot be told apart, so every such note counts as a cut.
std::string redacted_around_notes(std::string_view text, const Secrets& secrets) {
  constexpr std::string_view opening = "\n[... ";
  constexpr std::string_view closing = " bytes left out ...]\n";
  std::string out;
  std::size_t done = 0;
  for (std::size_t note = text.find(opening); note != npos;
       note = text.find(opening, std::max(done, note + 1))) {
    const std::size_t count_end = text.find_first_not_of("0123456789", note + opening.size());
    if (count_end != npos && text.substr(count_end).starts_with(closing)) {
      out += secrets.redacted(text.substr(done, note - done), {.start = done > 0, .end = true});
      done = count_end + closing.size();
      out += secrets.redacted(text.substr(note, done - note));
    }
  }
  return out + secrets.redacted(text.substr(done), {.start = done > 0});
}

// Truncated base64 output has no note: its first half is the head and its second half the tail.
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
  // A failure skips this flush, since it may have cut the stream inside a secret.
  sink.finish();
  return result;
}

using Offsets = std::array<std::int64_t, 2>;  // of stdout and stderr

constexpr std::int64_t fewest_page_bytes = 8;

// Bytes of one stream: a page, after as much context as it needs.
struct Window {
  std::string bytes;
  std::int64_t end = 0;  // the offset after them
  std::size_t context = 0;
  bool follows_gap = false;  // what came before them is no longer kept

  [[nodiscard]] std::size_t page_size() const { return bytes.size() - context; }
  [[nodiscard]] std::int64_t offset_of(std::size_t index) const {
    return end - static_cast<std::int64_t>(bytes.size() - index);
  }
};

struct FetchedOutput {
  ProcessOutput::Result result;
  std::array<Window, 2> windows;

  [[nodiscard]] Offsets ends() const { return {windows[0].end, windows[1].end}; }
};

class PageReader {
 public:
  PageReader(const Call& call, const Secrets& secrets, const Forward& forward)
      : call_{call}, secrets_{secrets}, forward_{forward} {}

  [[nodiscard]] ProcessOutput::Result read() const {
    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds{request_.wait_ms};
    const Offsets asked{request_.stdout_offset, request_.stderr_offset};
    for (std::int64_t wait_ms = request_.wait_ms;; wait_ms = 0) {
      FetchedOutput fetched = fetch(asked, limit_ + margin_, wait_ms);
      add_context(fetched);
      ProcessOutput::Result page = page_of(fetched);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      const bool is_all_held =
          Offsets{page.stdout_offset, page.stderr_offset} == asked && fetched.ends() != asked;
      if (!is_all_held || !page.running || left.count() <= 0) {
        return page;
      }
      // Wait from past the withheld bytes, which would otherwise end the wait at once.
      std::ignore = fetch(fetched.ends(), fewest_page_bytes, left.count());
    }
  }

 private:
  [[nodiscard]] FetchedOutput fetch(Offsets from, std::int64_t size, std::int64_t wait_ms) const {
    ProcessOutput request{{request_.process_id}, from[0], from[1], wait_ms, size};
    request.raw = true;
    FetchedOutput fetched;
    FunctionSink sink{[&](Channel channel, std::string_view bytes) {
      if (channel != Channel::event) {
        fetched.windows.at(channel == Channel::data ? 0 : 1).bytes += bytes;
      }
    }};
    Call nested = call_.nested(request);
    nested.output = &sink;
    fetched.result = from_object<ProcessOutput::Result>(forward_(nested).object());
    fetched.windows[0].end = fetched.result.stdout_offset;
    fetched.windows[1].end = fetched.result.stderr_offset;
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      Window& window = fetched.windows.at(stream);
      window.follows_gap = window.offset_of(0) > from.at(stream);
    }
    return fetched;
  }

  // Prepends the bytes before each page, but only if the page may start inside a secret.
  void add_context(FetchedOutput& fetched) const {
    Offsets from = fetched.ends();
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      const Window& window = fetched.windows.at(stream);
      if (!window.follows_gap && window.offset_of(0) > 0 &&
          secrets_.partial_prefix_size(window.bytes) > 0) {
        from.at(stream) = std::max<std::int64_t>(0, window.offset_of(0) - longest_);
      }
    }
    if (from == fetched.ends()) {
      return;
    }
    const FetchedOutput earlier = fetch(from, margin_, 0);
    for (std::size_t stream = 0; stream < from.size(); ++stream) {
      Window& window = fetched.windows.at(stream);
      const Window& before = earlier.windows.at(stream);
      if (from.at(stream) != window.end) {
        window.context = static_cast<std::size_t>(std::clamp<std::int64_t>(
            window.offset_of(0) - before.offset_of(0), 0, std::ssize(before.bytes)));
        window.bytes.insert(0, before.bytes, 0, window.context);
        window.follows_gap = before.follows_gap;
      }
    }
  }

  // As in the guest, each stream gets half of the limit, and whatever the other does not need.
  [[nodiscard]] ProcessOutput::Result page_of(const FetchedOutput& fetched) const {
    const auto& [out, err] = fetched.windows;
    const auto limit = static_cast<std::size_t>(limit_);
    const std::size_t for_out =
        std::min(out.page_size(), limit - std::min(err.page_size(), limit / 2));
    const bool may_go_on = fetched.result.running || fetched.result.has_more;
    ProcessOutput::Result page = fetched.result;
    page.stdout_offset = take(out, for_out, may_go_on, page.out, page);
    page.stderr_offset = take(err, limit - for_out, may_go_on, page.err, page);
    return page;
  }

  // Puts up to `size` of the window's bytes in `out`, and returns the offset to go on from.
  std::int64_t take(const Window& window, std::size_t size, bool may_go_on, std::string& out,
                    ProcessOutput::Result& page) const {
    const std::string_view bytes = window.bytes;
    const auto whole_before = [&](std::size_t end) {
      return as_text_ ? utf8::without_partial_end(bytes.substr(0, end)).size() : end;
    };
    const std::size_t settled =
        may_go_on ? whole_before(bytes.size() - secrets_.partial_suffix_size(bytes)) : bytes.size();
    std::size_t at = window.context;
    const std::size_t to = at + size < settled ? whole_before(at + size) : settled;
    if (const std::size_t partial = window.follows_gap ? secrets_.partial_prefix_size(bytes) : 0;
        partial > at) {
      out = Secrets::mark;
      at = partial;
    } else if (window.follows_gap && as_text_ && at == 0) {
      at = bytes.size() - utf8::without_partial_start(bytes).size();
      page.dropped_bytes += static_cast<std::int64_t>(at);
    }
    if (at < to) {
      at = secrets_.copy(bytes, {at, to, !out.empty()}, out);
    }
    page.has_more = page.has_more || at < settled;
    return window.offset_of(at);
  }

  const Call& call_;
  const Secrets& secrets_;
  const Forward& forward_;
  ProcessOutput request_ = from_object<ProcessOutput>(call_.arguments.object());
  bool as_text_ = !request_.raw && request_.encoding == Encoding::text;
  std::int64_t longest_ = static_cast<std::int64_t>(secrets_.longest());
  // Room in each stream for a secret and a character, so that even the smallest page advances.
  std::int64_t margin_ = 2 * (longest_ + 4);
  std::int64_t limit_ =
      std::clamp(request_.max_bytes.value_or(
                     call_.known_context().output_limit.value_or(limits::default_output_bytes)),
                 fewest_page_bytes, limits::read_bytes - margin_);
};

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
  for (std::size_t cut = rest.find(cut_quote); cut != npos; cut = rest.find(cut_quote)) {
    out.append(secrets.redacted(rest.substr(0, cut), {.end = true})).append(cut_quote);
    rest.remove_prefix(cut + cut_quote.size());
  }
  return out.append(rest);
}

Result process_output(const Call& call, const Secrets& secrets, const Forward& forward) {
  const auto request = from_object<ProcessOutput>(call.arguments.object());
  if (request.raw && call.output == nullptr) {
    throw Error{Code::invalid_argument, "raw needs a caller that takes a byte stream"};
  }
  ProcessOutput::Result page = PageReader{call, secrets, forward}.read();
  for (const auto& [channel, bytes] :
       {std::pair{Channel::data, &page.out}, std::pair{Channel::stderr_data, &page.err}}) {
    if (bytes->empty()) {
      continue;
    }
    if (request.raw) {
      call.output->write(channel, std::exchange(*bytes, {}));
    } else if (request.encoding == Encoding::base64) {
      *bytes = base64::encode(*bytes);
    } else if (utf8::repair(*bytes)) {
      page.lossy = true;
    }
  }
  return to_object(page);
}

}  // namespace envhost::audit
