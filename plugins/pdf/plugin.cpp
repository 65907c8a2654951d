// Makes read_file of a PDF return its text, over any backend.
#include <envhost/plugin.hpp>
#include <envhost/streams.hpp>

#include "extraction.hpp"
#include "recognition.hpp"
#include "text/pager.hpp"
#include "turns.hpp"

namespace envhost::pdf {
namespace {

void put_page(const Text& text, const ReadFile& request, const Call& call,
              ReadFile::Result& result) {
  Pager pager{request, request.page_bytes(call.known_context())};
  text.file.scan(request.byte_offset, [&](std::string_view bytes) {
    result.content += pager.feed(bytes);
    return !pager.has_more();
  });
  pager.finish_text(result);
  result.extracted_text_length = text.characters;
}

class Pdf final : public Middleware {
 public:
  using Settings = pdf::Settings;
  using Middleware::Middleware;

  Result call(Call& call) override {
    if (call.operation != ReadFile::about.name) {
      return next(call);
    }
    const auto request = from_object<ReadFile>(call.arguments.object());
    if (request.raw || request.encoding != Encoding::text) {
      return next(call);
    }
    if (has_pdf_name(request.path) || known_.contains(request.path)) {
      std::optional<Result> text = read_pdf(request, call);
      return text ? std::move(*text) : next(call);
    }
    Result ordinary = next(call);
    if (hints_at_pdf(request, ordinary.text())) {
      return read_pdf(request, call).value_or(std::move(ordinary));
    }
    return ordinary;
  }

 private:
  void amend(Description& inherited) const override {
    if (inherited.name == ReadFile::about.name) {
      inherited.summary += " A PDF comes back as its text, with a form feed after each page.";
    }
  }

  // Empty if the file is no PDF after all.
  std::optional<Result> read_pdf(const ReadFile& request, const Call& call) {
    // Before the fetch, so that the documents in memory are few as well.
    const Turns::Turn turn{turns_, call, after_ms(settings_.timeout_ms)};
    const MemoryFile document;
    const std::optional<ReadFile::Result> file = fetch(request.path, call, document);
    known_.note(request.path, file.has_value());
    if (!file) {
      return std::nullopt;
    }
    if (file->has_more) {
      throw Error{Code::too_large, "the PDF " + in_quotes(file->path) + " is larger than " +
                                       std::to_string(settings_.max_file_size) +
                                       " bytes; split it, or raise [pdf] max_file_size"};
    }
    ReadFile::Result result;
    result.path = file->path;
    result.size = file->size;
    put_page(extract_text(document, file->path, settings_, call), request, call, result);
    return to_object(result);
  }

  // Stops at the header, and gives nothing, if that is not a PDF's.
  [[nodiscard]] std::optional<ReadFile::Result> fetch(const std::string& path, const Call& call,
                                                      const MemoryFile& document) const {
    std::string header;
    const auto is_other = [&] { return header.size() == header_bytes && !is_pdf(path, header); };
    FunctionSink sink{[&](Channel channel, std::string_view bytes) {
      if (channel == Channel::data) {
        header += bytes.substr(0, header_bytes - header.size());
        if (is_other()) {
          throw Error{Code::cancelled, "not a PDF"};
        }
        document.append(bytes);
      }
    }};
    ReadFile whole;
    whole.path = path;
    whole.raw = true;
    whole.max_bytes = settings_.max_file_size;
    Call nested = call.nested(whole);
    nested.output = &sink;
    nested.changes_workspace = false;
    try {
      const auto file = from_object<ReadFile::Result>(next(nested).object());
      return is_pdf(path, header) ? std::optional{file} : std::nullopt;
    } catch (const Error&) {
      if (!is_other()) {
        throw;
      }
      return std::nullopt;
    }
  }

  Settings settings_ = from_object<Settings>(setup().settings);
  Turns turns_{settings_.concurrency};
  KnownPaths known_;
};

}  // namespace
}  // namespace envhost::pdf

ENVHOST_PLUGIN(envhost::pdf::Pdf, "pdf", ENVHOST_VERSION,
               "Makes read_file of a PDF return its text.")
