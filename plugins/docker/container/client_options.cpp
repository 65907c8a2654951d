#include "container/client_options.hpp"

#include "container/ownership.hpp"
#include "engine/image.hpp"
#include "engine/image_build.hpp"
#include "link/host_identity.hpp"
#include "paths/real_path.hpp"
#include "text/random_id.hpp"

namespace envhost::docker {
namespace {

constexpr std::size_t most_folders_remembered = 10'000;

// Only a container shows an image's files. It is never started.
bool has_files_in(Engine& engine, const Image& image, const std::string& folder, int cancel_fd) {
  static std::mutex mutex;
  static std::map<std::string, bool> known;
  const std::string key = image.id + folder;
  if (const std::scoped_lock lock{mutex}; known.contains(key)) {
    return known[key];
  }
  const std::string name = "envhost-probe-" + random_id();
  const json::object probe{
      {"Image", image.id},
      {"Entrypoint", json::array{"/none"}},
      {"Labels",
       json::object{{label::name, name}, {label::owner, link::this_owner()}, {label::copy, ""}}},
      {"HostConfig", json::object{{"NetworkMode", "none"}}}};
  const std::string id =
      string_at(engine.send({"POST", "/containers/create?name=" + name, to_text(probe)})
                    .check("look into the image")
                    .json(),
                {"Id"});
  constexpr std::size_t tar_of_empty_folder = 1536;
  std::size_t size = 0;
  const auto count = [&](std::string_view bytes) {
    size += bytes.size();
    if (size > tar_of_empty_folder) {
      throw Error{Code::cancelled, "the rest of the archive is not needed"};
    }
  };
  try {
    const std::string path = "/containers/" + id + "/archive?path=" + url_escaped(folder + "/.");
    if (const Response seen =
            engine.send({.method = "GET", .path = path, .on_data = count}, cancel_fd);
        seen.status != 404) {
      seen.check("look into the image");
    }
  } catch (const Error&) {
    if (size <= tar_of_empty_folder) {
      remove_container(engine, id);
      throw;
    }
  }
  remove_container(engine, id);
  const std::scoped_lock lock{mutex};
  if (known.size() >= most_folders_remembered) {
    known.clear();
  }
  return known[key] = size > tar_of_empty_folder;
}

Image image_for(const BackendContext& context, const std::optional<std::string>& asked,
                const Call& call) {
  const Settings& settings = context.settings;
  if (!asked && !settings.image) {
    throw Error{Code::invalid_argument, "this pipeline has no image of its own; give \"image\""};
  }
  if (asked && settings.allow_build && asked->starts_with(built_image_prefix)) {
    const std::optional<Image> built = find_image(context.engine, *asked, call.cancel_fd);
    return built ? *built
                 : throw Error{Code::not_found,
                               "there is no image " + in_quotes(*asked) + "; build it"};
  }
  if (asked && asked != settings.image) {
    wire::check_image_is_allowed(*asked, settings.allow_images, "docker");
    return obtain_image(context.engine, *asked, call);
  }
  try {
    return obtain_image(context.engine, settings.image.value_or(""), call);
  } catch (const Error& error) {
    call.throw_if_cancelled();
    throw Error{Code::unavailable, std::string{"the environment did not start: "} + error.what()};
  }
}

}  // namespace

json::object settings_for(const BackendContext& context, const wire::ResolveOptions& request,
                          const Call& call) {
  const Settings& settings = context.settings;
  json::object resolved;
  if (request.memory) {
    wire::check_memory(*request.memory, settings.memory);
    resolved["memory"] = request.memory->bytes;
  }
  if (request.cpus) {
    wire::check_cpus(*request.cpus, settings.cpus);
    resolved["cpus"] = *request.cpus;
  }
  if (request.working_dir) {
    wire::check_working_dir(*request.working_dir);
  }
  const Image image = image_for(context, request.image, call);
  resolved["image"] = image.id;
  std::string folder = request.working_dir.value_or(settings.working_dir.value_or("/workspace"));
  if (request.image && !request.working_dir && image.working_dir.size() > 1) {
    folder = image.working_dir;
  }
  if (request.image || request.working_dir) {
    resolved["working_dir"] = folder;
  }
  // All environments share a volume, so a fork or an undo there would change the others' files.
  const std::string normal = std::filesystem::path{folder}.lexically_normal();
  const bool is_in_volume = std::ranges::any_of(settings.volumes, [&](const auto& volume) {
    const std::filesystem::path target = volume.second.substr(0, volume.second.find(':'));
    return lies_in(normal, (target / "").lexically_normal().parent_path().native());
  });
  if (is_in_volume && resolved.contains("working_dir")) {
    throw Error{
        Code::permission_denied,
        in_quotes(folder) + " is on a volume that environments share; give another \"workingDir\""};
  }
  // Unasked, files go into the container only where checkpoints would outlast it.
  resolved["workspace_in_image"] = !request.has_files && !settings.read_only_root &&
                                   !is_in_volume &&
                                   (settings.workspace_in_image || request.image ||
                                    ((request.is_checkpointed || request.working_dir) &&
                                     has_files_in(context.engine, image, folder, call.cancel_fd)));
  return resolved;
}

}  // namespace envhost::docker
