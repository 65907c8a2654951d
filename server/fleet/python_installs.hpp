// Python's environments and editable installs name their project by its absolute path, so a copy of
// the project that lies elsewhere would run the original's code.
#pragma once

#include <filesystem>

namespace envhost::server {

// Whether that holds for a project that commands saw at `path`, and whose files are in `folder`.
// It looks at the environments in the project, and at the Pythons on the server's PATH.
bool python_leads_to(const std::string& path, const std::filesystem::path& folder);

}  // namespace envhost::server
