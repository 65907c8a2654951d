// Builds an image from a client's files. Its name is a hash of them, so the same files are built
// only once, and only whoever has them can name the image.
#pragma once

#include "engine/engine.hpp"
#include "settings.hpp"
#include "wire/options.hpp"

namespace envhost::docker {

inline constexpr std::string_view built_image_prefix = "envhost-built:";

// The context is kept in `scratch` meanwhile.
wire::BuildImage::Result build_image(Engine& engine, const Settings& settings,
                                     const wire::BuildImage& request, const std::string& scratch,
                                     const Call& call);

}  // namespace envhost::docker
