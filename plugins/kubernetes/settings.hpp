#pragma once

#include <envhost/byte_size.hpp>
#include <envhost/duration.hpp>

#include "link/guest_backend.hpp"

namespace envhost::kubernetes {

inline constexpr std::string_view default_workspace = "/workspace";

// A number, or text like "500m" as in a manifest.
struct Cores {
  std::int64_t thousandths = 0;

  static json::object schema() { return {{"type", json::array{"number", "string"}}}; }
  [[nodiscard]] json::value to_tree() const {
    return json::string{std::to_string(thousandths) + 'm'};
  }

  static Cores from_tree(const json::value& tree, std::string_view name) {
    const std::string text = tree.is_string() ? std::string{tree.get_string()} : to_text(tree);
    double count = -1;
    const std::string_view unit =
        std::from_chars(text.data(), text.data() + text.size(), count).ptr;
    count *= unit == "m" ? 1 : 1000;
    if ((!unit.empty() && unit != "m") || !(count >= 0 && count <= 4'096'000)) {
      throw Error{Code::invalid_argument,
                  in_quotes(name) + " must be up to 4096 cores, like 2, 0.5 or \"500m\", not " +
                      in_quotes(text)};
    }
    return {static_cast<std::int64_t>(std::ceil(count - 1e-6))};
  }
};

// Settings for a pod that envhost creates. An unset one yields to the template.
struct PodSettings {
  std::optional<std::string> image;
  std::optional<std::string> guest_image;
  std::optional<std::string> pod_template;
  std::optional<std::string> runtime_class;
  std::optional<ByteSize> memory;
  std::optional<ByteSize> disk;
  std::optional<Cores> cpus;
  std::optional<Cores> cpu_request;
  std::optional<Duration> deadline;
  Duration schedule_timeout;
  std::vector<std::string> allow_images;
  bool workspace_in_image = false;

  void fields(auto& field) {
    field.optional("image", image, "Run a pod of this image. Give this, pod_template or pod.");
    field.optional("guest_image", guest_image,
                   "Holds /envhost-guest, for an image that has no shell.");
    field.optional("pod_template", pod_template, "A Pod in YAML, to start from.", {.path = true});
    field.optional("runtime_class", runtime_class, "Such as gvisor.");
    field.optional("memory", memory, "Its request and limit; by default 2 GiB.");
    field.optional("disk", disk, "Its limit of ephemeral storage; by default 10 GiB.");
    field.optional("cpus", cpus, "How many cores it may use; by default 2.");
    field.optional("cpu_request", cpu_request, "How many are set aside; by default 0.1.");
    field.optional("deadline", deadline, "The time after which it is ended; by default a day.");
    field.optional("schedule_timeout", schedule_timeout,
                   "How long to wait for a node with room, as from an autoscaler.");
    field.optional("allow_images", allow_images, "Patterns of the images that a client may name.");
    field.optional("workspace_in_image", workspace_in_image,
                   "Mount no volume on /workspace, so that the image's files there show.");
  }
};

struct Settings : link::GuestSettings, PodSettings {
  std::string workspace{default_workspace};
  std::optional<std::string> kubeconfig;
  std::optional<std::string> context;
  std::optional<std::string> namespace_name;
  std::optional<std::string> pod;
  std::optional<std::string> container;
  bool auto_remove = true;
  Duration start_timeout{600'000};
  Duration orphan_timeout{600'000};

  void fields(auto& field) {
    field.optional("workspace", workspace, "A path in the pod, made if missing.");
    field.optional("kubeconfig", kubeconfig, "By default the one that kubectl would use.",
                   {.path = true});
    field.optional("context", context, "By default the current one.");
    field.optional("namespace", namespace_name, "By default the context's.");
    field.optional("pod", pod, "Work in this pod instead, and never delete it.",
                   {.binds = Binding::place});
    field.optional("container", container, "Which of that pod's, or of the template's.");
    field.optional("auto_remove", auto_remove, "If false, the pod outlives envhost.");
    field.optional("start_timeout", start_timeout, "How long to wait for the pod to run.");
    field.optional("orphan_timeout", orphan_timeout,
                   "How long a pod goes on once its host is gone.");
    PodSettings::fields(field);
    GuestSettings::fields(field);
  }
};

}  // namespace envhost::kubernetes
