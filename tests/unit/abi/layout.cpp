// Prints all that a plugin of ABI 1.0 was compiled to rely on, as one abi.h or another has it.
#include <envhost/abi.h>

#include <cstdio>
#include <typeinfo>

#define FIELD(type, field)                                               \
  std::printf(#type "." #field " at %zu is %s\n", offsetof(type, field), \
              typeid(decltype(type::field)).name())
#define VALUE(constant) std::printf(#constant " = %d\n", static_cast<int>(constant))

int main() {
  FIELD(envhost_bytes, data);
  FIELD(envhost_bytes, size);

  FIELD(envhost_source, struct_size);
  FIELD(envhost_source, self);
  FIELD(envhost_source, read);
  FIELD(envhost_source, ready_fd);

  FIELD(envhost_sink, struct_size);
  FIELD(envhost_sink, self);
  FIELD(envhost_sink, write);

  FIELD(envhost_call, struct_size);
  FIELD(envhost_call, operation);
  FIELD(envhost_call, arguments);
  FIELD(envhost_call, context);
  FIELD(envhost_call, input);
  FIELD(envhost_call, output);
  FIELD(envhost_call, flags);
  FIELD(envhost_call, cancel_fd);

  FIELD(envhost_layer, struct_size);
  FIELD(envhost_layer, self);
  FIELD(envhost_layer, call);
  FIELD(envhost_layer, close);

  FIELD(envhost_host, struct_size);
  FIELD(envhost_host, self);
  FIELD(envhost_host, emit);
  FIELD(envhost_host, log);

  FIELD(envhost_setup, struct_size);
  FIELD(envhost_setup, host);
  FIELD(envhost_setup, next);
  FIELD(envhost_setup, settings);
  FIELD(envhost_setup, environment_id);
  FIELD(envhost_setup, session);
  FIELD(envhost_setup, workspace);
  FIELD(envhost_setup, state_dir);
  FIELD(envhost_setup, guest_dir);

  FIELD(envhost_plugin, struct_size);
  FIELD(envhost_plugin, abi_major);
  FIELD(envhost_plugin, abi_minor);
  FIELD(envhost_plugin, kind);
  FIELD(envhost_plugin, name);
  FIELD(envhost_plugin, version);
  FIELD(envhost_plugin, summary);
  FIELD(envhost_plugin, settings_schema);
  FIELD(envhost_plugin, open);

  VALUE(sizeof(envhost_bytes));
  VALUE(ENVHOST_ABI_MAJOR);
  VALUE(ENVHOST_OK);
  VALUE(ENVHOST_INVALID_ARGUMENT);
  VALUE(ENVHOST_NOT_FOUND);
  VALUE(ENVHOST_ALREADY_EXISTS);
  VALUE(ENVHOST_IS_DIRECTORY);
  VALUE(ENVHOST_NOT_DIRECTORY);
  VALUE(ENVHOST_PERMISSION_DENIED);
  VALUE(ENVHOST_OUTSIDE_WORKSPACE);
  VALUE(ENVHOST_NO_MATCH);
  VALUE(ENVHOST_AMBIGUOUS_MATCH);
  VALUE(ENVHOST_TOO_LARGE);
  VALUE(ENVHOST_BUSY);
  VALUE(ENVHOST_UNSUPPORTED);
  VALUE(ENVHOST_UNAVAILABLE);
  VALUE(ENVHOST_CANCELLED);
  VALUE(ENVHOST_INTERNAL);
  VALUE(ENVHOST_CHANNEL_RESULT);
  VALUE(ENVHOST_CHANNEL_ERROR);
  VALUE(ENVHOST_CHANNEL_EVENT);
  VALUE(ENVHOST_CHANNEL_DATA);
  VALUE(ENVHOST_CHANNEL_STDERR);
  VALUE(ENVHOST_CALL_MUTATES);
  VALUE(ENVHOST_CALL_STREAMS);
  VALUE(ENVHOST_CLOSE_DETACH);
  VALUE(ENVHOST_CLOSE_DESTROY);
  VALUE(ENVHOST_LOG_DEBUG);
  VALUE(ENVHOST_LOG_INFO);
  VALUE(ENVHOST_LOG_WARNING);
  VALUE(ENVHOST_LOG_ERROR);
  VALUE(ENVHOST_KIND_BACKEND);
  VALUE(ENVHOST_KIND_MIDDLEWARE);
  std::printf("envhost_plugin_entry is %s\n", typeid(decltype(envhost_plugin_entry)).name());
}
