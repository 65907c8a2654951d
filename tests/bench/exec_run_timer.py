"""For each line on stdin, runs `true` in a container with exec_run and prints the milliseconds."""

import sys
import time

import docker


def main(container_id: str) -> None:
    container = docker.from_env().containers.get(container_id)
    for _ in sys.stdin:
        start = time.perf_counter()
        result = container.exec_run(["true"])
        elapsed = time.perf_counter() - start
        if result.exit_code != 0:
            sys.exit(f"true exited with {result.exit_code}")
        print(elapsed * 1000, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
