// A library to preload into envhost. It lists each call that changes the store, and sends SIGKILL
// just before one of them, so a seed decides where a kill lands however busy the machine is.
//
//   KILL_STORE   the store's path
//   KILL_TRACE   the file that gets a line for each such call
//   KILL_AT      the number of the call, from 0; without it nothing is killed
//   KILL_VICTIM  "host" or "guest"
//   KILL_FOLDER  puts the kill off until that folder of the workspace has an inotify event
//   KILL_EVENTS  the mask of those events
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// A kill that is due before the guest has started waits for the first message to it.
static atomic_bool is_owed;

// The guest is the host's only child. The result is 0 while there is none.
static pid_t victim(void) {
  if (strcmp(getenv("KILL_VICTIM"), "host") == 0) {
    return getpid();
  }
  pid_t child = 0;
  glob_t lists = {0};
  glob("/proc/self/task/*/children", 0, NULL, &lists);
  for (size_t index = 0; index < lists.gl_pathc && child == 0; ++index) {
    FILE* list = fopen(lists.gl_pathv[index], "re");
    if (list != NULL) {
      child = fscanf(list, "%d", &child) == 1 ? child : 0;
      fclose(list);
    }
  }
  globfree(&lists);
  return child;
}

// The guest is static and writes the workspace by itself, so there the kernel sends the signal.
static void strike(void) {
  const pid_t pid = victim();
  const char* folder = getenv("KILL_FOLDER");
  is_owed = pid == 0;
  if (pid > 0 && folder == NULL) {
    kill(pid, SIGKILL);
  } else if (pid > 0) {
    const int watch = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(watch, folder, (uint32_t)atoi(getenv("KILL_EVENTS")));
    fcntl(watch, F_SETOWN, pid);
    fcntl(watch, F_SETSIG, SIGKILL);
    fcntl(watch, F_SETFL, O_ASYNC);
  }
}

static void before(const char* call, const char* path) {
  static atomic_int count;
  const char* store = getenv("KILL_STORE");
  const char* at = getenv("KILL_AT");
  if (store == NULL || strncmp(path, store, strlen(store)) != 0) {
    return;
  }
  const int trace = open(getenv("KILL_TRACE"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  dprintf(trace, "%s .%s\n", call, path + strlen(store));
  close(trace);
  if (at != NULL && count++ == atoi(at)) {
    strike();
  }
}

static void before_on(const char* call, int fd) {
  const int saved = errno;
  char link[32];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) > 0) {
    before(call, path);
  }
  errno = saved;
}

// A kill can cut a write short, so a long write to a file is made in two halves.
ssize_t write(int fd, const void* bytes, size_t size) {
  before_on("write", fd);
  struct stat status;
  if (size < 128 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
    return NEXT(write)(fd, bytes, size);
  }
  const ssize_t first = NEXT(write)(fd, bytes, size / 2);
  if (first <= 0) {
    return first;
  }
  before_on("write-on", fd);
  const ssize_t second = NEXT(write)(fd, (const char*)bytes + first, size - (size_t)first);
  return second < 0 ? first : first + second;
}

ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  if (is_owed) {
    strike();
  }
  return NEXT(send)(fd, bytes, size, flags);
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  before_on("pwrite", fd);
  return NEXT(pwrite)(fd, bytes, size, offset);
}

int fsync(int fd) {
  before_on("fsync", fd);
  return NEXT(fsync)(fd);
}

int unlinkat(int folder, const char* name, int flags) {
  folder == AT_FDCWD ? before("remove", name) : before_on("remove-in", folder);
  return NEXT(unlinkat)(folder, name, flags);
}

int remove(const char* path) {
  before("remove", path);
  return NEXT(remove)(path);
}

int rename(const char* from, const char* to) {
  before("rename", to);
  return NEXT(rename)(from, to);
}

int link(const char* from, const char* to) {
  before("link", to);
  return NEXT(link)(from, to);
}
