// The operations' own descriptions, as Markdown.
#pragma once

#include <envhost/operation.hpp>

namespace envhost::host::cli {

std::string reference_page(const std::vector<Description>& operations);

}  // namespace envhost::host::cli
