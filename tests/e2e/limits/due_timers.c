// Loaded before libfaketime. Asio sets a timer that is due to the absolute time of 1 ns, which
// libfaketime would shift so that it never fires.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/timerfd.h>

int timerfd_settime(int fd, int flags, const struct itimerspec* value, struct itimerspec* old) {
  int (*next)(int, int, const struct itimerspec*, struct itimerspec*) =
      dlsym(RTLD_NEXT, "timerfd_settime");
  const struct itimerspec soon = {.it_value = {.tv_nsec = 1000000}};
  const int is_due = flags != 0 && value->it_value.tv_sec == 0 && value->it_value.tv_nsec == 1;
  return is_due ? next(fd, 0, &soon, old) : next(fd, flags, value, old);
}
