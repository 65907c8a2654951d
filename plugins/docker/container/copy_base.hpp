// Keeps a copied workspace's text files as they went into the container, so that the copy-back can
// join both sides' edits to one file, as the merge of a fork does.
#pragma once

#include <envhost/plugin.hpp>
#include <filesystem>

namespace envhost::docker {

class CopyBase {
 public:
  CopyBase(const Setup& setup, const std::string& container);

  // Reads the tar that the container is given. A failure costs only the joining.
  void keep(Source& tar) const;
  // `copies` maps files of the workspace to the container's versions beside them. Returns how many
  // pairs became one file.
  [[nodiscard]] std::int64_t join(const StringMap& copies) const;
  void discard() const;

 private:
  const Setup& setup_;
  std::filesystem::path file_;
};

}  // namespace envhost::docker
