"""For each line on stdin, "edit" or a command, prints the milliseconds that E2B's SDK takes."""

import sys
import time

from e2b import Sandbox


def main(url: str) -> None:
    with Sandbox.create(api_url=url, sandbox_url=url) as sandbox:
        states = ["state = a", "state = b"]
        sandbox.files.write("file.txt", states[0].ljust(4096))
        for line in sys.stdin:
            start = time.perf_counter()
            if line == "edit\n":
                text = sandbox.files.read("file.txt")
                sandbox.files.write("file.txt", text.replace(*states))
                if states[0] not in text:
                    sys.exit("the last edit was lost")
                states.reverse()
            else:
                sandbox.commands.run(line)
            print((time.perf_counter() - start) * 1000, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
