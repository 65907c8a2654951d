/* A middleware as it was written for ABI 1.0. If a test of it fails, mend the host and not this.
 * It refuses every change to the workspace but `echo`, and forwards the rest. */
#include <envhost/abi.h>
#include <stdlib.h>
#include <string.h>

typedef struct middleware {
  envhost_layer layer;
  const envhost_layer* next;
} middleware;

static envhost_status answer(void* opaque, const envhost_call* call) {
  static const char refusal[] = "v1_middleware refuses changes";
  const envhost_layer* next = ((const middleware*)opaque)->next;
  const int is_echo = call->operation.size == 4 && memcmp(call->operation.data, "echo", 4) == 0;
  if ((call->flags & ENVHOST_CALL_MUTATES) != 0 && !is_echo) {
    call->output->write(call->output->self, ENVHOST_CHANNEL_ERROR, refusal, strlen(refusal));
    return ENVHOST_PERMISSION_DENIED;
  }
  /* A copy, so that the host gets a call of the size that 1.0 had. */
  envhost_call forwarded = *call;
  forwarded.struct_size = sizeof forwarded;
  return next->call(next->self, &forwarded);
}

static void close_layer(void* self, uint32_t how) {
  (void)how;
  free(self);
}

static envhost_status open_layer(const envhost_setup* setup, const envhost_sink* errors,
                                 const envhost_layer** layer) {
  middleware* self = malloc(sizeof *self);
  (void)errors;
  if (self == NULL) {
    return ENVHOST_BUSY;
  }
  *self = (middleware){{sizeof(envhost_layer), self, answer, close_layer}, setup->next};
  *layer = &self->layer;
  return ENVHOST_OK;
}

const envhost_plugin* envhost_plugin_entry(void) {
  static const envhost_plugin manifest = {sizeof(envhost_plugin),
                                          ENVHOST_ABI_MAJOR,
                                          ENVHOST_ABI_MINOR,
                                          ENVHOST_KIND_MIDDLEWARE,
                                          "v1_middleware",
                                          "1.0.0",
                                          "Refuses changes.",
                                          NULL,
                                          open_layer};
  return &manifest;
}
