// The first process of every pod in the test cluster. It only holds the pod's namespaces.
#include <signal.h>
#include <unistd.h>

static void leave(int number) {
  (void)number;
  _exit(0);
}

int main(void) {
  // With SIGCHLD ignored, the kernel reaps the orphans.
  if (signal(SIGCHLD, SIG_IGN) == SIG_ERR || signal(SIGTERM, leave) == SIG_ERR) {
    return 1;
  }
  for (;;) {
    pause();
  }
}
