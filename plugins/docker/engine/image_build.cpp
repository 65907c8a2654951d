#include "engine/image_build.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <envhost/streams.hpp>

#include "engine/image.hpp"
#include "engine/json_lines.hpp"
#include "link/run_program.hpp"
#include "paths/unnamed_file.hpp"
#include "text/sha256.hpp"

namespace envhost::docker {
namespace {

constexpr std::size_t most_context_entries = 1'000'000;
constexpr std::size_t most_output_kept = 8 * limits::kib;

Fd spool(Source& context, const std::string& folder) {
  constexpr std::string_view attempt = "cannot keep the build's context";
  Fd file = unnamed_file_in(folder, attempt);
  std::array<char, 65536> buffer;
  while (const std::size_t count = context.read(buffer)) {
    write_all(file.get(), {buffer.data(), count}, attempt);
  }
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

// Times, owners and the order of the members make no difference, as they make none to the engine.
void add_members(Sha256& whole, int tar_fd) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> tar{archive_read_new(),
                                                                   archive_read_free};
  archive_read_support_format_tar(tar.get());
  archive_read_support_filter_gzip(tar.get());
  const auto expect = [](bool holds) {
    if (!holds) {
      throw Error{Code::invalid_argument,
                  "the body must be a whole tar archive, plain or gzipped, of the Dockerfile's "
                  "folder, with at most 1,000,000 members"};
    }
  };
  expect(archive_read_open_fd(tar.get(), tar_fd, 65536) == ARCHIVE_OK);
  std::map<std::string, std::string> members;
  for (archive_entry* entry = nullptr;;) {
    const int outcome = archive_read_next_header(tar.get(), &entry);
    if (outcome == ARCHIVE_EOF) {
      break;
    }
    expect(outcome >= ARCHIVE_WARN && archive_entry_pathname(entry) != nullptr &&
           members.size() < most_context_entries);
    Sha256 member;
    member.add(std::to_string(archive_entry_mode(entry)));
    for (const char* target : {archive_entry_symlink(entry), archive_entry_hardlink(entry)}) {
      member.add('\0' + std::string{target != nullptr ? target : ""} + '\0');
    }
    std::array<char, 65536> buffer;
    for (ssize_t count = 0;
         (count = archive_read_data(tar.get(), buffer.data(), buffer.size())) != 0;) {
      expect(count > 0);
      member.add({buffer.data(), static_cast<std::size_t>(count)});
    }
    members[std::filesystem::path{archive_entry_pathname(entry)}.lexically_normal()] = member.hex();
  }
  for (const auto& [path, digest] : members) {
    whole.add(path + '\0' + digest);
  }
}

// A failure arrives as a line of the build's response, under status 200.
void take_build_event(const json::value& event, std::string& printed) {
  printed += string_at(event, {"stream"});
  printed.erase(0, printed.size() - std::min(printed.size(), most_output_kept));
  if (const std::string reason = string_at(event, {"error"}); !reason.empty()) {
    throw Error{Code::invalid_argument,
                "the build failed: " + reason + ". Its last output:\n" + link::last_lines(printed)};
  }
}

}  // namespace

wire::BuildImage::Result build_image(Engine& engine, const Settings& settings,
                                     const wire::BuildImage& request, const std::string& scratch,
                                     const Call& call) {
  if (!settings.allow_build || call.input == nullptr) {
    throw Error{
        Code::permission_denied,
        "this pipeline builds no images; the server's operator can set [docker] allow_build"};
  }
  const Fd context = spool(*call.input, scratch);
  Sha256 hash;
  hash.add(to_text(json::array{request.dockerfile, settings.build_network}));
  add_members(hash, context.get());
  const std::string name = std::string{built_image_prefix} + hash.hex();
  if (!request.force && find_image(engine, name, call.cancel_fd)) {
    return {name, true};
  }
  std::string path =
      "/build?forcerm=1&t=" + url_escaped(name) + "&dockerfile=" + url_escaped(request.dockerfile) +
      "&networkmode=" + url_escaped(settings.build_network) + (request.force ? "&nocache=1" : "");
  if (settings.memory) {
    const std::string bytes = std::to_string(settings.memory->bytes);
    path += "&memory=" + bytes + "&memswap=" + bytes;
  }
  ::lseek(context.get(), 0, SEEK_SET);
  FdSource source{context.get()};
  std::string printed;
  JsonLines output{[&](const json::value& event) { take_build_event(event, printed); }};
  const Response response =
      engine.send({.method = "POST",
                   .path = path,
                   .headers = {{"Content-Type", "application/x-tar"}},
                   .timeout_ms = std::nullopt,
                   .on_data = [&](std::string_view bytes) { output.feed(bytes); },
                   .source = &source},
                  call.cancel_fd);
  if (!response.ok()) {
    throw Error{Code::invalid_argument, "the build failed: " + response.message()};
  }
  output.feed("\n");
  return {name, false};
}

}  // namespace envhost::docker
