/* A backend as it was written for ABI 1.0. If a test of it fails, mend the host and not this. */
#include <envhost/abi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct backend {
  envhost_layer layer;
  const envhost_host* host;
  char setup[8192];
} backend;

static int is(envhost_bytes bytes, const char* text) {
  return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static envhost_bytes bytes_of(const char* text) { return (envhost_bytes){text, strlen(text)}; }

static envhost_status say(const envhost_sink* sink, uint32_t channel, const char* text) {
  return sink->write(sink->self, channel, text, strlen(text));
}

/* Gives back the byte source on the data channel, and the arguments as the result. */
static envhost_status echo(const envhost_call* call) {
  const envhost_sink* out = call->output;
  while (call->input != NULL) {
    char buffer[4096];
    const int64_t count = call->input->read(call->input->self, buffer, sizeof buffer);
    if (count == 0) {
      break;
    }
    const envhost_status status =
        count < 0 ? (envhost_status)-count
                  : out->write(out->self, ENVHOST_CHANNEL_DATA, buffer, (size_t)count);
    if (status != ENVHOST_OK) {
      return status;
    }
  }
  return out->write(out->self, ENVHOST_CHANNEL_RESULT, call->arguments.data, call->arguments.size);
}

static envhost_status answer(void* opaque, const envhost_call* call) {
  const backend* self = opaque;
  if (is(call->operation, "describe")) {
    return say(call->output, ENVHOST_CHANNEL_RESULT,
               "{\"operations\": [{\"name\": \"echo\", \"takesBytes\": true, \"givesBytes\": true},"
               "{\"name\": \"show_setup\", \"readOnly\": true}, {\"name\": \"await_cancel\"}]}");
  }
  if (is(call->operation, "echo")) {
    return echo(call);
  }
  if (is(call->operation, "show_setup")) {
    return say(call->output, ENVHOST_CHANNEL_RESULT, self->setup);
  }
  if (is(call->operation, "await_cancel")) {
    struct pollfd cancellation = {call->cancel_fd, POLLIN, 0};
    self->host->log(self->host->self, ENVHOST_LOG_DEBUG, bytes_of("waiting"));
    self->host->emit(self->host->self, bytes_of("waiting"), bytes_of("{\"for\": \"cancel\"}"));
    poll(&cancellation, 1, -1);
    say(call->output, ENVHOST_CHANNEL_ERROR, "the backend saw it");
    return ENVHOST_CANCELLED;
  }
  return ENVHOST_UNSUPPORTED;
}

static void close_layer(void* self, uint32_t how) {
  (void)how;
  free(self);
}

static envhost_status open_layer(const envhost_setup* setup, const envhost_sink* errors,
                                 const envhost_layer** layer) {
  backend* self = malloc(sizeof *self);
  (void)errors;
  if (self == NULL) {
    return ENVHOST_BUSY;
  }
  self->layer = (envhost_layer){sizeof(envhost_layer), self, answer, close_layer};
  self->host = setup->host;
  snprintf(self->setup, sizeof self->setup,
           "{\"settings\": %.*s, \"session\": \"%.*s\", \"workspace\": \"%.*s\", "
           "\"guestDir\": \"%.*s\"}",
           (int)setup->settings.size, setup->settings.data, (int)setup->session.size,
           setup->session.data, (int)setup->workspace.size, setup->workspace.data,
           (int)setup->guest_dir.size, setup->guest_dir.data);
  *layer = &self->layer;
  return ENVHOST_OK;
}

const envhost_plugin* envhost_plugin_entry(void) {
  static const envhost_plugin manifest = {
      sizeof(envhost_plugin),
      ENVHOST_ABI_MAJOR,
      ENVHOST_ABI_MINOR,
      ENVHOST_KIND_BACKEND,
      "v1_backend",
      "1.0.0",
      "Echoes.",
      "{\"type\": \"object\", \"properties\": {\"workspace\": {\"type\": \"string\"}, "
      "\"colour\": {\"type\": \"string\"}}}",
      open_layer};
  return &manifest;
}
