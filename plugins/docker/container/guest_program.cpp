#include "container/guest_program.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "link/guest_file.hpp"

namespace envhost::docker {
namespace {

// The engine makes the folders above it.
std::string tar_of(const std::string& path, std::string_view bytes) {
  std::string tar(bytes.size() + 16384, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer{archive_write_new(),
                                                                       archive_write_free};
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry{archive_entry_new(),
                                                                            archive_entry_free};
  archive_entry_set_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0755U);
  archive_entry_set_size(entry.get(), std::ssize(bytes));
  archive_write_set_format_ustar(writer.get());
  if (archive_write_open_memory(writer.get(), tar.data(), tar.size(), &used) != ARCHIVE_OK ||
      archive_write_header(writer.get(), entry.get()) != ARCHIVE_OK ||
      archive_write_data(writer.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      archive_write_close(writer.get()) != ARCHIVE_OK) {
    throw Error{Code::internal, "cannot pack the guest"};
  }
  tar.resize(used);
  return tar;
}

}  // namespace

GuestProgram::GuestProgram(const std::string& guest_dir, const std::string& architecture) {
  link::GuestFile file = link::read_guest_file(guest_dir, architecture, "image");
  host_path_ = std::move(file.path);
  bytes_ = std::move(file.bytes);
  name_ = std::move(file.name);
}

std::string GuestProgram::path_under(const std::string& parent) const {
  return std::filesystem::path{parent} / folder / name_;
}

bool GuestProgram::install(Engine& engine, const std::string& container, const std::string& parent,
                           int cancel_fd) const {
  const std::string archive = "/containers/" + container + "/archive?noOverwriteDirNonDir=1&path=";
  if (engine.send({"HEAD", archive + url_escaped(path_under(parent))}, cancel_fd).ok()) {
    return true;
  }
  const Response response = engine.send({"PUT",
                                         archive + url_escaped(parent),
                                         tar_of(path_under(""), bytes_),
                                         {{"Content-Type", "application/x-tar"}}},
                                        cancel_fd);
  if (!response.ok() && contains(response.message(), "read-only")) {
    return false;
  }
  response.check("copy the guest into the container");
  return true;
}

}  // namespace envhost::docker
