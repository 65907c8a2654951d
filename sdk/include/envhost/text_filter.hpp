// A middleware that rewrites the text which comes back from calls, as to mask secrets.
//
// Text leaves a call in five ways: its result, its error, its progress, and its two output streams.
// A middleware that edits only the result is bypassed by every client that asks for live output.
// This class passes all five through one function, a line at a time, so that a match is not missed
// where a stream happens to be cut. Where a result was cut to fit a limit, the broken lines beside
// the cut are left out, since the filter could not judge them.
#pragma once

#include <envhost/base64.hpp>
#include <envhost/colours.hpp>
#include <envhost/operations/archives.hpp>
#include <envhost/operations/network.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/operations/search.hpp>
#include <envhost/plugin.hpp>
#include <set>

namespace envhost {

class TextFilter : public Middleware {
 public:
  // A longer line is filtered in pieces of this size.
  static constexpr std::size_t longest_line = limits::mib;

  explicit TextFilter(const Setup& setup) : Middleware{setup} {
    // Undo and forks need the exact bytes, and would otherwise write filtered text into files.
    unfiltered_.emplace(ExportArchive::about.name);
    unfiltered_.emplace(ConnectPort::about.name);  // a protocol's bytes are not lines of text
    for (const Description& operation : describe_next().operations) {
      if (operation.audience == Audience::internal) {
        unfiltered_.insert(operation.name);
      }
    }
  }

  Result call(Call& call) override {
    if (unfiltered_.contains(call.operation)) {
      return next(call);
    }
    FilteredSink sink{*this, call.output};
    Call inner = call;
    inner.output = call.output != nullptr ? &sink : nullptr;
    Result result;
    try {
      result = in_whole_lines(inner);
    } catch (const Error& error) {
      sink.flush();
      ErrorDetails details = error.details();
      if (details.cause) {
        details.cause = filter_lines(*details.cause);
      }
      throw Error{error.code(), filter_lines(error.what()), std::move(details)};
    }
    sink.flush();
    filter_members(result.edit(), text_at(call.arguments.object(), "encoding") == "base64");
    return result;
  }

 protected:
  // Gets one line without its ending, which need not be UTF-8. Runs on many threads at once.
  [[nodiscard]] virtual std::string filter(std::string_view line) const = 0;

 private:
  static constexpr std::string_view line_ends = "\r\n";

  // Holds each stream's last line back until it is whole.
  class FilteredSink final : public Sink {
   public:
    FilteredSink(const TextFilter& owner, Sink* output) : owner_{owner}, output_{output} {}

    void write(Channel channel, std::string_view bytes) override {
      if (channel == Channel::event) {
        json::object progress = parse_object(bytes);
        owner_.filter_members(progress);
        output_->write(channel, to_text(progress));
        return;
      }
      std::string& held = held_[channel];
      held += bytes;
      const std::size_t last_end = bytes.find_last_of(line_ends);
      const std::size_t unfinished =
          last_end == std::string_view::npos ? held.size() : bytes.size() - last_end - 1;
      pass_on(channel, held.size() - (unfinished < longest_line ? unfinished : 0));
    }

    void flush() {
      for (const auto& [channel, held] : held_) {
        pass_on(channel, held.size());
      }
    }

   private:
    void pass_on(Channel channel, std::size_t count) {
      std::string& held = held_[channel];
      const std::string filtered = owner_.filter_lines(std::string_view{held}.substr(0, count));
      held.erase(0, count);
      if (!filtered.empty()) {
        output_->write(channel, filtered);
      }
    }

    const TextFilter& owner_;
    Sink* output_;
    std::map<Channel, std::string> held_;
  };

  Result in_whole_lines(Call& call) {
    if (call.operation == ProcessOutput::about.name) {
      const auto request = from_object<ProcessOutput>(call.arguments.object());
      return request.raw ? next(call) : to_object(read_whole_words(call, request));
    }
    Result result = next(call);
    if (call.operation == ExecuteCommand::about.name) {
      const bool is_base64 = text_at(call.arguments.object(), "encoding") == "base64";
      drop_lines_at_cut(result.edit(), "stdout", is_base64);
      drop_lines_at_cut(result.edit(), "stderr", is_base64);
    } else if (call.operation == SearchFiles::about.name) {
      for (json::value& match : result.edit().at("matches").as_array()) {
        if (json::value& text = match.at("text"); SearchMatch::is_excerpt(text.as_string())) {
          text = long_line_note;
        }
      }
    }
    return result;
  }

  // Text has a note in place of its middle. Bytes have none, and are cut at their own middle.
  static void drop_lines_at_cut(json::object& result, const std::string& stream, bool is_base64) {
    const json::value* truncated = result.if_contains("truncated");
    const json::value* total = result.if_contains(stream + "Bytes");
    if (truncated == nullptr || *truncated != true || total == nullptr) {
      return;
    }
    std::string text{text_at(result, stream)};
    text = is_base64 ? base64::decode(text) : text;
    const auto drop_around = [&](std::size_t from, std::size_t to) {
      const std::size_t end = std::min(text.find_first_of(line_ends, to), text.size());
      const std::size_t start = std::string_view{text}.substr(0, from).find_last_of(line_ends) + 1;
      text.erase(to, end - to + 1).erase(start, from - start);
      return start + (to - from);
    };
    constexpr std::string_view closing = " bytes left out ...]\n";
    if (!is_base64) {
      for (std::size_t at = 0; (at = text.find(closing, at)) != std::string::npos;) {
        at = drop_around(std::min(text.rfind("\n[... ", at), at), at + closing.size());
      }
    } else if (std::ssize(text) < total->to_number<std::int64_t>()) {
      drop_around(text.size() - (text.size() / 2), text.size() - (text.size() / 2));
    }
    result[stream] = is_base64 ? base64::encode(text) : text;
  }

  // A page ends with a line if it can. Else it ends with a word, so that prompts still show. The
  // offsets are moved back, and so the next page has the rest.
  ProcessOutput::Result read_whole_words(const Call& call, const ProcessOutput& request) {
    const auto read = [&](ProcessOutput wanted) {
      wanted.encoding = Encoding::base64;
      Call inner = call;
      inner.arguments = to_object(wanted);
      return from_object<ProcessOutput::Result>(next(inner).object());
    };
    const auto hold_back = [&](ProcessOutput::Result page) {
      for (const auto& [text, offset] :
           {std::pair{&page.out, &page.stdout_offset}, {&page.err, &page.stderr_offset}}) {
        const std::string bytes = base64::decode(*text);
        std::size_t kept = page.has_more ? bytes.find_last_of(line_ends) + 1 : 0;
        kept = kept > 0 ? kept : bytes.find_last_of(" \t\r\n") + 1;
        if (page.has_more ? kept == 0 : !page.running) {
          kept = page.has_more ? utf8::without_partial_end(bytes).size() : bytes.size();
        }
        *offset -= static_cast<std::int64_t>(bytes.size() - kept);
        *text = bytes.substr(0, kept);
        if (request.encoding == Encoding::base64) {
          *text = base64::encode(*text);
        } else if (utf8::repair(*text)) {
          page.lossy = true;
        }
      }
      return page;
    };
    const ProcessOutput::Result whole = read(request);
    ProcessOutput::Result page = hold_back(whole);
    if (page.out.empty() && page.err.empty() && !(whole.out + whole.err).empty()) {
      ProcessOutput again = request;  // waits for what follows the part that was held back
      again.stdout_offset = whole.stdout_offset;
      again.stderr_offset = whole.stderr_offset;
      read(again);
      page = hold_back(read(request));
    }
    return page;
  }

  // A line loses its colours if they would hide a match.
  [[nodiscard]] std::string filter_line(std::string_view line) const {
    std::string filtered = filter(line);
    if (line.find('\x1B') == std::string_view::npos) {
      return filtered;
    }
    std::string plain = filter(without_colours(line).text);
    return plain == without_colours(filtered).text ? std::move(filtered) : std::move(plain);
  }

  [[nodiscard]] std::string filter_lines(std::string_view text) const {
    std::string filtered;
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of(line_ends), text.size());
      filtered.append(filter_line(text.substr(0, end))).append(text.substr(end, 1));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
    return filtered;
  }

  void filter_members(json::object& object, bool is_base64 = false) const {
    for (auto& member : object) {
      const std::string_view key = member.key();
      if (is_base64 && member.value().is_string() &&
          (key == "content" || key == "stdout" || key == "stderr")) {
        const std::string bytes = base64::decode(std::string{member.value().get_string()});
        member.value() = base64::encode(filter_lines(bytes));
      } else {
        filter_value(member.value());
      }
    }
  }

  void filter_value(json::value& value) const {
    if (json::string* text = value.if_string()) {
      *text = filter_lines(*text);
    } else if (json::object* members = value.if_object()) {
      filter_members(*members);
    } else if (json::array* items = value.if_array()) {
      for (json::value& item : *items) {
        filter_value(item);
      }
    }
  }

  std::set<std::string, std::less<>> unfiltered_;
};

}  // namespace envhost
