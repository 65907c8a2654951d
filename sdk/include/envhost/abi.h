/* The binary interface between envhost and its plugins. Plain C99.
 *
 * A plugin exports envhost_plugin_entry and imports nothing from the host. The major version must
 * match. Within one, structs only grow at their end: test a later field with ENVHOST_HAS_FIELD.
 * Unless a comment says otherwise, a pointer is borrowed until the function that got it returns.
 */
#ifndef ENVHOST_ABI_H
#define ENVHOST_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ENVHOST_ABI_MAJOR 1
#define ENVHOST_ABI_MINOR 2

#define ENVHOST_HAS_FIELD(type, pointer, field) \
  ((pointer)->struct_size >= offsetof(type, field) + sizeof((pointer)->field))

/* Treat a status that you do not know as ENVHOST_INTERNAL. */
typedef int32_t envhost_status;
enum {
  ENVHOST_OK = 0,
  ENVHOST_INVALID_ARGUMENT = 1,
  ENVHOST_NOT_FOUND = 2,
  ENVHOST_ALREADY_EXISTS = 3,
  ENVHOST_IS_DIRECTORY = 4,
  ENVHOST_NOT_DIRECTORY = 5,
  ENVHOST_PERMISSION_DENIED = 6,
  ENVHOST_OUTSIDE_WORKSPACE = 7,
  ENVHOST_NO_MATCH = 8,
  ENVHOST_AMBIGUOUS_MATCH = 9,
  ENVHOST_TOO_LARGE = 10,
  ENVHOST_BUSY = 11,
  ENVHOST_UNSUPPORTED = 12,
  ENVHOST_UNAVAILABLE = 13,
  ENVHOST_CANCELLED = 14,
  ENVHOST_INTERNAL = 15,
  ENVHOST_CONFLICT = 16 /* Since 1.2. Going ahead would destroy something, so nothing was done. */
};

/* Bytes with no terminating zero. This is the one struct that never grows. */
typedef struct envhost_bytes {
  const char* data;
  size_t size;
} envhost_bytes;

/* Bytes going into a call. [one thread at a time] */
typedef struct envhost_source {
  size_t struct_size;
  void* self;
  /* Blocks. Returns the count read, 0 at the end, or minus a status if the stream broke. */
  int64_t (*read)(void* self, char* buffer, size_t capacity);
  /* Readable when read would not wait. -1 for a source that never waits for long. */
  int ready_fd;
} envhost_source;

enum {
  ENVHOST_CHANNEL_RESULT = 0, /* a JSON object, in any number of pieces */
  ENVHOST_CHANNEL_ERROR = 1,  /* the message that goes with a status other than ENVHOST_OK */
  ENVHOST_CHANNEL_EVENT = 2,  /* one JSON object per write: {"message", "current", "total"} */
  ENVHOST_CHANNEL_DATA = 3,   /* a command's stdout, a file's bytes, an archive */
  ENVHOST_CHANNEL_STDERR = 4,
  /* Since 1.2. Optional, beside the message: one JSON object, {"kind", "mayHaveRun", "cause"} */
  ENVHOST_CHANNEL_ERROR_DETAILS = 5
};

/* All output of a call. A sink ignores channels that it does not know. [one thread at a time] */
typedef struct envhost_sink {
  size_t struct_size;
  void* self;
  /* May block: that is the backpressure. After a failure, stop the work and return that status. */
  envhost_status (*write)(void* self, uint32_t channel, const char* data, size_t size);
} envhost_sink;

enum {
  /* The operation may change the workspace. The host sets this from its description. */
  ENVHOST_CALL_MUTATES = 1U << 0U,
  /* The caller listens to the event, data and stderr channels. */
  ENVHOST_CALL_STREAMS = 1U << 1U
};

typedef struct envhost_call {
  size_t struct_size;
  envhost_bytes operation;
  envhost_bytes arguments;     /* a JSON object */
  envhost_bytes context;       /* a JSON object; pass it on whole to the calls that you make */
  const envhost_source* input; /* NULL without one */
  const envhost_sink* output;  /* never NULL */
  uint32_t flags;
  int cancel_fd; /* turns readable on cancellation; poll it, never read it. -1 without one */
} envhost_call;

enum {
  ENVHOST_CLOSE_DETACH = 0, /* the environment will be opened again: keep what can last */
  ENVHOST_CLOSE_DESTROY = 1 /* the environment ends: release all that no setting keeps */
};

typedef struct envhost_layer {
  size_t struct_size;
  void* self;
  /* Middleware forwards the operations it does not know. [any thread, many at once] */
  envhost_status (*call)(void* self, const envhost_call* call);
  /* Frees the layer. Called once by the host, outermost layer first, with no call in flight. */
  void (*close)(void* self, uint32_t how);
} envhost_layer;

enum {
  ENVHOST_LOG_DEBUG = 0,
  ENVHOST_LOG_INFO = 1,
  ENVHOST_LOG_WARNING = 2,
  ENVHOST_LOG_ERROR = 3
};

/* [any thread] */
typedef struct envhost_host {
  size_t struct_size;
  void* self;
  /* Publishes an event. fields is a JSON object; the host adds its sequence number and time. */
  void (*emit)(void* self, envhost_bytes type, envhost_bytes fields);
  void (*log)(void* self, uint32_t level, envhost_bytes message);
} envhost_host;

enum {
  /* A server made this environment, one of many from the same settings. It is opened again under
   * its id after a detach or a crash, until it is destroyed. Its state_dir then goes too. */
  ENVHOST_SETUP_LASTING = 1U << 0U
};

typedef struct envhost_setup {
  size_t struct_size;
  const envhost_host* host;  /* valid until the layer's close returns */
  const envhost_layer* next; /* valid as long as host; NULL for a backend */
  envhost_bytes settings;    /* a JSON object that fits the plugin's schema */
  envhost_bytes environment_id;
  envhost_bytes session;
  envhost_bytes workspace; /* the backend's workspace setting, with its default filled in */
  envhost_bytes state_dir; /* persistent, per plugin and workspace; create it on first use */
  envhost_bytes guest_dir; /* holds envhost-guest */
  /* Since 1.1: flags, settings_file and state_root. */
  uint32_t flags;
  envhost_bytes settings_file; /* the one in use, or empty. A sandbox must not change it */
  envhost_bytes state_root;    /* holds all of envhost's state. A sandbox must not see it */
  /* Since 1.2. The host takes the variables that hold its token and keys out of the process's
   * environment, so that no command inherits them. This JSON object has their names and values. */
  envhost_bytes secret_variables;
} envhost_setup;

enum { ENVHOST_KIND_BACKEND = 1, ENVHOST_KIND_MIDDLEWARE = 2 };

/* The manifest. It and its strings last as long as the process: plugins are never unloaded. */
typedef struct envhost_plugin {
  size_t struct_size;
  uint32_t abi_major; /* keeps this place in every major version */
  uint32_t abi_minor;
  uint32_t kind;
  const char* name;
  const char* version;
  const char* summary;
  const char* settings_schema; /* JSON Schema of its TOML table, or NULL if it takes none */
  /* Makes a layer, quickly: slow starts belong in the first call. On failure, writes the message
   * to the error channel of errors. The plugin owns *layer until its close. [any thread] */
  envhost_status (*open)(const envhost_setup* setup, const envhost_sink* errors,
                         const envhost_layer** layer);
} envhost_plugin;

/* The one symbol that a plugin exports. */
__attribute__((visibility("default"))) const envhost_plugin* envhost_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#endif
