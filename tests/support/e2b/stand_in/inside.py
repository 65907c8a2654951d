"""Runs as root in a sandbox's container, and does for the stand-in what needs to be done there.

A connection brings descriptors: a file with the request, then any standard streams, so that output
never passes through here. The sandbox ends with this program's stdin.
"""

import contextlib
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import threading


def resolve(path, user):
    return os.path.join(
        user.pw_dir, path.removeprefix("~").lstrip("/") if path[:1] == "~" else path
    )


def start(answer, streams, user, command, cwd, env):
    cwd = resolve(cwd, user)
    if not os.path.isdir(cwd):
        raise FileNotFoundError(f"cwd '{cwd}' does not exist")
    own = {"PATH": os.environ["PATH"], "HOME": user.pw_dir}
    own |= dict.fromkeys(["USER", "LOGNAME"], user.pw_name)
    try:
        child = subprocess.Popen(
            # As in envd, a missing program is an exit code and not a refusal.
            ["/bin/sh", "-c", 'exec "$@"', "--", *command],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            cwd=cwd,
            env=own | env,
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=[],
        )
    finally:
        for stream in streams:
            os.close(stream)
    answer({"pid": child.pid})
    answer({"status": child.wait()})


def make_folders(path, user):
    if not os.path.isdir(path):
        make_folders(os.path.dirname(path), user)
        os.mkdir(path)
        os.chown(path, user.pw_uid, user.pw_gid)


def open_file(answer, _, user, path, writing):
    """As root, like envd: the user only owns what is made."""
    path = resolve(path, user)
    if writing:
        make_folders(os.path.dirname(path), user)
    with open(path, "wb" if writing else "rb") as file:
        if writing:
            os.fchown(file.fileno(), user.pw_uid, user.pw_gid)
        answer({"path": path}, [file.fileno()])


def send_signal(answer, _, user, pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
    answer({})


def serve(connection):
    def answer(message, descriptors=()):
        socket.send_fds(connection, [json.dumps(message).encode()], descriptors)

    with connection, contextlib.suppress(BrokenPipeError):
        _, (request, *streams), _, _ = socket.recv_fds(connection, 1, 4)
        with open(request, "rb") as file:
            arguments = json.load(file)
        action = {"start": start, "open": open_file, "signal": send_signal}[arguments.pop("action")]
        try:
            action(answer, streams, pwd.getpwnam(arguments.pop("user")), **arguments)
        except (OSError, ValueError) as error:
            answer({"error": str(error), "kind": type(error).__name__})


def accept(listener):
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()


with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
    users.write("user:x:1000:1000::/home/user:/bin/bash\n")
    groups.write("user:x:1000:\n")
os.makedirs("/home/user")
os.chown("/home/user", 1000, 1000)
os.chmod(shutil.copy("/stand-in/busybox", "/bin"), 0o755)
for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
    if not shutil.which(applet):
        os.symlink("busybox", f"/bin/{applet}")

listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("/stand-in/socket")
os.chmod("/stand-in/socket", 0o666)
listener.listen(128)
threading.Thread(target=accept, args=[listener], daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
