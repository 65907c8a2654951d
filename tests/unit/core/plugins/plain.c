/* A backend in plain C99. Its build can spoil the manifest, one way at a time. */
#include <envhost/abi.h>
#include <string.h>

#ifndef ABI_MAJOR
#define ABI_MAJOR ENVHOST_ABI_MAJOR
#endif
#ifndef MANIFEST_SIZE
#define MANIFEST_SIZE sizeof(envhost_plugin)
#endif
#ifndef ENTRY
#define ENTRY envhost_plugin_entry
#endif

static int is(envhost_bytes bytes, const char* text) {
  return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static envhost_status answer(void* self, const envhost_call* call) {
  static const char description[] = "{\"operations\": [{\"name\": \"echo\"}]}";
  const envhost_sink* out = call->output;
  (void)self;
  if (is(call->operation, "describe")) {
    return out->write(out->self, ENVHOST_CHANNEL_RESULT, description, strlen(description));
  }
  if (is(call->operation, "echo")) {
    return out->write(out->self, ENVHOST_CHANNEL_RESULT, call->arguments.data,
                      call->arguments.size);
  }
  return ENVHOST_UNSUPPORTED;
}

static void close_layer(void* self, uint32_t how) {
  (void)self;
  (void)how;
}

static envhost_status open_layer(const envhost_setup* setup, const envhost_sink* errors,
                                 const envhost_layer** layer) {
  static const envhost_layer only = {sizeof(envhost_layer), NULL, answer, close_layer};
  (void)setup;
  (void)errors;
  *layer = &only;
  return ENVHOST_OK;
}

__attribute__((visibility("default"))) const envhost_plugin* ENTRY(void) {
  static const envhost_plugin manifest = {.struct_size = MANIFEST_SIZE,
                                          .abi_major = ABI_MAJOR,
                                          .kind = ENVHOST_KIND_BACKEND,
                                          .name = PLUGIN_NAME,
                                          .version = "1.0.0",
                                          .open = open_layer};
  return &manifest;
}
