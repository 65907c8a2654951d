"""Serves one file over FUSE, and logs each write and sync that it gets.

Usage: logging_file.py IMAGE MOUNT_POINT LOG. A loop device on that file turns a file system's
block writes into those writes, and its cache flushes into those syncs.
"""

import ctypes
import errno
import os
import stat
import struct
import sys

# An offset and a size, before that many bytes. A size of 0 stands for a sync.
ENTRY = struct.Struct("<QI")
REQUEST = struct.Struct("<IIQ24x")
REPLY = struct.Struct("<IiQ")
TRANSFER = struct.Struct("<8xQI20x")
GETATTR, OPEN, READ, WRITE, STATFS, RELEASE, FSYNC, FLUSH, INIT = 3, 14, 15, 16, 17, 18, 20, 25, 26
UNANSWERED = (2, 36, 42)  # FORGET, INTERRUPT and BATCH_FORGET
BIG_WRITES, DIRECT_IO = 1 << 5, 1
LARGEST_WRITE = 128 << 10


def answer(operation, body, image, log):
    """None if the operation is not supported."""
    if operation == INIT:
        return struct.pack("<IIIIHHI40x", 7, 31, 0, BIG_WRITES, 0, 0, LARGEST_WRITE)
    if operation == GETATTR:
        size = os.fstat(image).st_size
        return struct.pack("<Q8xQQ44xII20x", 3600, 1, size, stat.S_IFREG | 0o600, 1)
    if operation == OPEN:
        return struct.pack("<8xI4x", DIRECT_IO)
    if operation == READ:
        offset, size = TRANSFER.unpack_from(body)
        return os.pread(image, size, offset)
    if operation == WRITE:
        offset, size = TRANSFER.unpack_from(body)
        os.pwrite(image, body[TRANSFER.size :], offset)
        log.write(ENTRY.pack(offset, size) + body[TRANSFER.size :])
        return struct.pack("<I4x", size)
    if operation == FSYNC:
        log.write(ENTRY.pack(0, 0))
        return b""
    return {STATFS: bytes(80), RELEASE: b"", FLUSH: b""}.get(operation)


def serve(image_path, mount_point, log_path):
    device, image = os.open("/dev/fuse", os.O_RDWR), os.open(image_path, os.O_RDWR)
    options = f"fd={device},rootmode={stat.S_IFREG:o},user_id=0,group_id=0".encode()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"log", mount_point.encode(), b"fuse", 0, options) != 0:
        sys.exit(f"cannot mount FUSE: {os.strerror(ctypes.get_errno())}")
    with open(log_path, "wb", buffering=0) as log:
        print("mounted", flush=True)
        while True:
            try:
                request = os.read(device, 2 * LARGEST_WRITE)
            except OSError as error:
                if error.errno in (errno.ENODEV, errno.ECONNABORTED):
                    return  # the file has been unmounted
                raise
            _, operation, number = REQUEST.unpack_from(request)
            if operation not in UNANSWERED:
                reply = answer(operation, request[REQUEST.size :], image, log)
                code, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
                os.write(device, REPLY.pack(REPLY.size + len(reply), code, number) + reply)


if __name__ == "__main__":
    serve(*sys.argv[1:])
