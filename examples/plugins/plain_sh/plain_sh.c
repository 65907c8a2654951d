/* A backend in C99 that only runs shell commands. The host derives every other operation.
 * It keeps no state, so any number of calls can run at once. */
#define _GNU_SOURCE
#include <envhost/abi.h>
#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT = 16 << 20 };

static int is(envhost_bytes bytes, const char* text) {
  return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static envhost_status reply(const envhost_call* call, const char* json) {
  return call->output->write(call->output->self, ENVHOST_CHANNEL_RESULT, json, strlen(json));
}

static envhost_status fail(const envhost_call* call, envhost_status status, const char* message) {
  call->output->write(call->output->self, ENVHOST_CHANNEL_ERROR, message, strlen(message));
  return status;
}

/* Returns its pid, or -1. Of the host's it gets no descriptor, signal setting or secret. */
static pid_t start_shell(const char* command, const int files[3]) {
  const char* argv[] = {"sh", "-c", command, NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) {
    posix_spawn_file_actions_adddup2(&actions, files[fd], fd);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int failed = posix_spawnp(&pid, argv[0], &actions, &attributes, (char**)argv, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failed ? -1 : pid;
}

/* What a shell leaves running when it ends is left alone: the host's guest is such a process. */
static envhost_status wait_for_shell(const envhost_call* call, pid_t pid, int* exit_code) {
  const int process = (int)syscall(SYS_pidfd_open, pid, 0);
  struct pollfd fds[] = {{process, POLLIN, 0}, {call->cancel_fd, POLLIN, 0}};
  if (process >= 0) {
    while (poll(fds, 2, -1) < 0 && errno == EINTR) {
    }
    close(process);
  }
  const int cancelled = fds[1].revents != 0 && fds[0].revents == 0;
  if (cancelled) {
    kill(-pid, SIGKILL);
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  *exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return cancelled ? fail(call, ENVHOST_CANCELLED, "the call was cancelled") : ENVHOST_OK;
}

/* NULL if the file is too large or is not UTF-8. */
static json_t* text_of(int file) {
  const off_t size = lseek(file, 0, SEEK_END);
  char* bytes = size >= 0 && size <= MAX_OUTPUT ? malloc(size + 1) : NULL;
  json_t* text = bytes && pread(file, bytes, size, 0) == size ? json_stringn(bytes, size) : NULL;
  free(bytes);
  return text;
}

static envhost_status run(const envhost_call* call, json_t* arguments, const int files[3]) {
  const char* command = NULL;
  const char* input = "";
  if (json_unpack(arguments, "{s:s, s?s}", "command", &command, "stdin", &input) != 0) {
    return fail(call, ENVHOST_INVALID_ARGUMENT, "\"command\" and \"stdin\" must be text");
  }
  const int is_ready = files[0] >= 0 && files[1] >= 0 && files[2] >= 0 &&
                       pwrite(files[0], input, strlen(input), 0) == (ssize_t)strlen(input);
  const pid_t pid = is_ready ? start_shell(command, files) : -1;
  if (pid < 0) {
    return fail(call, ENVHOST_UNAVAILABLE, "cannot start sh; check PATH and `ulimit -a`");
  }
  int exit_code = 0;
  envhost_status status = wait_for_shell(call, pid, &exit_code);
  if (status != ENVHOST_OK) {
    return status;
  }
  json_t* result = json_pack("{s:i, s:o, s:o}", "exitCode", exit_code, "stdout", text_of(files[1]),
                             "stderr", text_of(files[2]));
  char* text = json_dumps(result, JSON_COMPACT);
  status = text ? reply(call, text)
                : fail(call, ENVHOST_TOO_LARGE, "the output must be UTF-8, of at most 16 MiB");
  free(text);
  json_decref(result);
  return status;
}

static envhost_status execute_command(const envhost_call* call) {
  /* Files, since a pipe would stay open for as long as anything that the command left running. */
  int files[3];
  for (int fd = 0; fd < 3; ++fd) {
    files[fd] = memfd_create("plain_sh", MFD_CLOEXEC);
  }
  json_t* arguments = json_loadb(call->arguments.data, call->arguments.size, 0, NULL);
  const envhost_status status = run(call, arguments, files);
  json_decref(arguments);
  for (int fd = 0; fd < 3; ++fd) {
    close(files[fd]);
  }
  return status;
}

static envhost_status answer(void* self, const envhost_call* call) {
  (void)self;
  if (is(call->operation, "describe")) {
    /* "internal" sends users' commands through the guest too, for timeouts and live output. */
    return reply(call,
                 "{\"operations\": [{\"name\": \"execute_command\", \"audience\": \"internal\"}]}");
  }
  if (is(call->operation, "execute_command")) {
    return execute_command(call);
  }
  return fail(call, ENVHOST_UNSUPPORTED, "plain_sh only runs commands");
}

static void close_layer(void* self, uint32_t how) {
  (void)self;
  (void)how;
}

static envhost_status open_layer(const envhost_setup* setup, const envhost_sink* errors,
                                 const envhost_layer** layer) {
  static const envhost_layer stateless = {sizeof(envhost_layer), NULL, answer, close_layer};
  (void)setup;
  (void)errors;
  *layer = &stateless;
  return ENVHOST_OK;
}

const envhost_plugin* envhost_plugin_entry(void) {
  static const envhost_plugin manifest = {
      .struct_size = sizeof(envhost_plugin),
      .abi_major = ENVHOST_ABI_MAJOR,
      .abi_minor = ENVHOST_ABI_MINOR,
      .kind = ENVHOST_KIND_BACKEND,
      .name = "plain_sh",
      .version = "1.0.0",
      .summary = "Runs commands with sh on this machine.",
      /* The host reads this one itself. */
      .settings_schema =
          "{\"type\": \"object\", \"additionalProperties\": false, \"properties\": "
          "{\"workspace\": {\"type\": \"string\", \"format\": \"path\"}}}",
      .open = open_layer};
  return &manifest;
}
