#pragma once

#include <envhost/byte_size.hpp>

#include "link/guest_backend.hpp"

namespace envhost::kubernetes {

inline constexpr std::string_view default_workspace = "/workspace";
inline constexpr std::int64_t a_year = std::int64_t{365} * 24 * 3600;

// What only a pod of envhost's own has. Those that are unset yield to the template.
struct PodSettings {
  std::optional<std::string> image;
  std::optional<std::string> guest_image;
  std::optional<std::string> pod_template;
  std::optional<std::string> runtime_class;
  std::optional<ByteSize> memory;
  std::optional<ByteSize> disk;
  std::optional<double> cpus;
  std::optional<double> cpu_request;
  std::optional<std::int64_t> deadline;
  std::int64_t schedule_timeout = 0;

  void fields(auto& field) {
    field.optional("image", image, "Run a pod of this image. Give this, pod_template or pod.");
    field.optional("guest_image", guest_image,
                   "Holds /envhost-guest, for an image that has no shell.");
    field.optional("pod_template", pod_template, "A Pod in YAML, to start from.", {.path = true});
    field.optional("runtime_class", runtime_class, "Such as gvisor.");
    field.optional("memory", memory, "Its request and limit; by default 2 GiB.");
    field.optional("disk", disk, "Its limit of ephemeral storage; by default 10 GiB.");
    field.optional("cpus", cpus, "How many cores it may use; by default 2.", {.max = 4096});
    field.optional("cpu_request", cpu_request, "How many are set aside; by default 0.1.",
                   {.max = 4096});
    field.optional("deadline", deadline, "Seconds after which it is ended; by default a day.",
                   {.min = 1, .max = a_year});
    field.optional("schedule_timeout", schedule_timeout,
                   "Seconds to wait for a node with room, as from an autoscaler.", {.max = a_year});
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
  std::int64_t start_timeout = 600;
  std::int64_t orphan_timeout = 600;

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
    field.optional("start_timeout", start_timeout, "Seconds to wait for the pod to run.",
                   {.min = 1, .max = a_year});
    field.optional("orphan_timeout", orphan_timeout,
                   "Seconds that a pod goes on once its host is gone.", {.min = 1, .max = a_year});
    PodSettings::fields(field);
    GuestSettings::fields(field);
  }
};

}  // namespace envhost::kubernetes
