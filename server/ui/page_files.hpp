// The files of page/, as embed.cmake builds them in.
#pragma once

#include <map>
#include <string_view>

namespace envhost::server::ui {

// By name.
const std::map<std::string_view, std::string_view>& page_files();

}  // namespace envhost::server::ui
