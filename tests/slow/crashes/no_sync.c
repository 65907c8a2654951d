// A library to preload into envhost. It turns syncing off, to show that a power cut then does harm.
int fsync(int fd) { return fd < 0 ? -1 : 0; }

int fdatasync(int fd) { return fd < 0 ? -1 : 0; }

int syncfs(int fd) { return fd < 0 ? -1 : 0; }
