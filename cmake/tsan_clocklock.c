// g++ 12's ThreadSanitizer does not see the function that std::timed_mutex locks with, and reports
// races on all that such a mutex guards. This one takes its place, and calls one that it does see.
#include <pthread.h>
#include <time.h>

__attribute__((visibility("hidden"))) int pthread_mutex_clocklock(pthread_mutex_t* mutex,
                                                                  clockid_t clock,
                                                                  const struct timespec* until) {
  const long long second = 1000000000;
  struct timespec own;
  struct timespec wall;
  clock_gettime(clock, &own);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long long due = ((wall.tv_sec + until->tv_sec - own.tv_sec) * second) + wall.tv_nsec +
                        until->tv_nsec - own.tv_nsec;
  return pthread_mutex_timedlock(mutex, &(struct timespec){due / second, due % second});
}
