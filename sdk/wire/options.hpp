// Lets a backend turn what is wanted of one environment into settings of its own.
#pragma once

#include <fnmatch.h>

#include <envhost/byte_size.hpp>
#include <envhost/limits.hpp>
#include <envhost/operation.hpp>
#include <filesystem>
#include <sstream>

namespace envhost::wire {

// What a client may ask of a backend.
struct MachineOptions {
  std::optional<std::string> image{};
  std::optional<std::string> working_dir{};
  std::optional<ByteSize> memory{};
  std::optional<double> cpus{};

  void fields(auto& field) {
    field.optional("image", image, "One that the pipeline's allow_images admits, or a built one.");
    field.optional("workingDir", working_dir, "The workspace's path; by default the image's.");
    field.optional("memory", memory,
                   "Its limit, in bytes or like \"2GiB\"; at most the pipeline's.");
    field.optional("cpus", cpus, "Its limit, in cores; at most the pipeline's.", {.max = 4096});
  }
};

// Starts no environment. The result overrides the backend's settings for that environment alone.
struct ResolveOptions : MachineOptions {
  static constexpr About about{.name = "resolve_options",
                               .summary = "Give the settings for one new environment.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  std::optional<std::string> original_path{};
  bool names_original = false;
  bool has_files = false;
  bool is_checkpointed = false;
  bool is_probe = false;
  bool is_for_fork = false;

  void fields(auto& field) {
    MachineOptions::fields(field);
    field.optional("originalPath", original_path, "Where commands saw the files that it copies.");
    field.optional("namesOriginal", names_original, "Those files would run the code at that path.");
    field.optional("hasFiles", has_files, "Its folder on the host is filled before it starts.");
    field.optional("isCheckpointed", is_checkpointed, "Checkpoints outlast its container.");
    field.optional("isProbe", is_probe, "Give no settings, and touch nothing.");
    field.optional("isForFork", is_for_fork, "Give what keeps a fork on this environment's image.");
  }

  struct Result {
    json::object settings;
    bool is_for_each = false;

    void fields(auto& field) {
      field.required("settings", settings);
      field.optional("isForEach", is_for_each, "Ask also if a client wants nothing in particular.");
    }
  };
};

// The byte source is a tar stream of the build's context.
struct BuildImage {
  static constexpr About about{.name = "build_image",
                               .summary = "Build an image, unless the same one has been built.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  std::string dockerfile = "Dockerfile";
  bool force = false;

  void fields(auto& field) {
    field.optional("dockerfile", dockerfile, "Its path in the context.");
    field.optional("force", force, "Build it anew, with no cached layer.");
  }

  struct Result {
    std::string image;
    bool cached = false;

    void fields(auto& field) {
      field.required("image", image, "For creating environments.");
      field.required("cached", cached, "It had been built from the same files before.");
    }
  };
};

// Throws unless one of the patterns matches. Docker Hub's names match with or without its host.
inline void check_image_is_allowed(const std::string& image,
                                   const std::vector<std::string>& patterns,
                                   std::string_view backend) {
  const auto short_name = [](std::string name) {
    for (const std::string_view prefix : {"docker.io/", "library/"}) {
      name.erase(0, name.starts_with(prefix) ? prefix.size() : 0);
    }
    return name;
  };
  if (std::ranges::none_of(patterns,
                           [&](const std::string& pattern) {
                             return ::fnmatch(short_name(pattern).c_str(),
                                              short_name(image).c_str(), 0) == 0;
                           }) ||
      image.find('\0') != std::string::npos) {
    throw Error{Code::permission_denied,
                "the image " + in_quotes(image) +
                    " is not allowed; the server's operator can add it to [" +
                    std::string{backend} + "] allow_images"};
  }
}

inline Error over_limit(const char* name, const std::string& most) {
  return {Code::permission_denied, "this pipeline gives an environment's " + in_quotes(name) +
                                       " at most " + most +
                                       "; ask for less, or name another pipeline"};
}

// In both, `most` is the pipeline's own limit.
inline void check_memory(ByteSize asked, std::optional<ByteSize> most) {
  if (asked.bytes < 16 * limits::mib) {
    throw Error{Code::invalid_argument,
                R"("memory" must be at least 16 MiB; give a unit, like "2GiB")"};
  }
  if (most && asked.bytes > most->bytes) {
    throw over_limit("memory", most->text());
  }
}

inline void check_cpus(double asked, std::optional<double> most) {
  if (asked < 0.01) {
    throw Error{Code::invalid_argument, "\"cpus\" must be at least 0.01"};
  }
  if (most && *most > 0 && asked > *most) {
    throw over_limit("cpus", (std::ostringstream{} << *most).str());
  }
}

inline void check_working_dir(const std::string& path) {
  const std::string normal = (std::filesystem::path{path} / "").lexically_normal();
  if (!path.starts_with('/') || normal == "/" || path.size() > 1024 ||
      path.find('\0') != std::string::npos ||
      std::ranges::any_of(std::array{"/proc/", "/sys/", "/dev/", "/.envhost"},
                          [&](const char* taken) { return normal.starts_with(taken); })) {
    throw Error{Code::invalid_argument,
                "\"workingDir\" must be an absolute path of up to 1024 bytes, and neither / nor in "
                "/proc, /sys or /dev"};
  }
}

inline void refuse_option(bool is_given, const char* name) {
  if (is_given) {
    throw Error{Code::unsupported, "this pipeline's backend cannot give one environment its own " +
                                       in_quotes(name) +
                                       "; leave it out, or name another pipeline"};
  }
}

}  // namespace envhost::wire
