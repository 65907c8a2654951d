"""A file system whose block writes are recorded, and can be replayed up to any of them."""

import contextlib
import os
import shutil
import subprocess
import sys
import uuid

import logging_file
from docker_fixtures import lacking
from logging_file import ENTRY
from program_run import run
from small_disk import SmallDisk

BLOCK = 4096
BOOT_ID = "/proc/sys/kernel/random/boot_id"
# Each is made whole at once, so that the kernel has nothing to write in the background.
MAKERS = {
    "ext4": ["mkfs.ext4", "-q", "-b4096", "-Elazy_itable_init=0,lazy_journal_init=0"],
    "xfs": ["mkfs.xfs", "-q", "-mreflink=1"],
}


class RecordedDisk:
    """All of its mounts lie in a namespace of its own, which `enter` leads to."""

    def __init__(self, folder, kind):
        for needed in "/dev/fuse", "/dev/loop-control", shutil.which(MAKERS[kind][0]):
            if not needed or not os.path.exists(needed):
                lacking(f"a recorded disk needs FUSE, loop devices and {MAKERS[kind][0]}")
        self._space = SmallDisk(folder / "space", 4096)
        self.enter, self.from_outside = self._space.enter, self._space.from_outside
        # Two copies of one XFS may be in the kernel at once, while a loop device is detached.
        self._options = "loop,nouuid" if kind == "xfs" else "loop"
        self.path, self._empty, self._image, self._file, self._log, self._boot = (
            self._space.path / name for name in ["mount", "empty", "image", "file", "log", "boot"]
        )
        self.from_outside(self.path).mkdir()
        self.from_outside(self._file).touch()
        self.from_outside(self._boot).write_text(f"{uuid.uuid4()}\n")
        self.run("mount", "--bind", self._boot, BOOT_ID)
        self.run("truncate", "--size=320M", self._empty)
        self.run(*MAKERS[kind], self._empty)
        self.run("fallocate", "--dig-holes", self._empty)

    def close(self):
        self._space.close()

    def run(self, *argv, **options):
        return run(*self.enter, *argv, **options)

    def sync(self):
        self.run("sync", "--file-system", self.path)

    def position(self):
        """Of the present, in the log."""
        return self.from_outside(self._log).stat().st_size

    @contextlib.contextmanager
    def _mounted(self, image):
        self.run("mount", "-o", self._options, image, self.path)
        try:
            yield
        finally:
            self.run("umount", "--lazy", self.path)

    @contextlib.contextmanager
    def recording(self):
        self.run("cp", self._empty, self._image)
        argv = [sys.executable, logging_file.__file__, self._image, self._file, self._log]
        with subprocess.Popen([*self.enter, *argv], stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"mounted\n", "cannot mount FUSE"
            try:
                with self._mounted(self._file):
                    yield
            finally:
                self.run("umount", "--lazy", self._file)
        self.entries = list(self._read_log())

    def _read_log(self):
        """Gives where each entry ends, and the offset and bytes of its write."""
        log, end = memoryview(self.from_outside(self._log).read_bytes()), 0
        while end < len(log):
            offset, size = ENTRY.unpack_from(log, end)
            end += ENTRY.size + size
            yield end, offset, log[end - size : end]

    @contextlib.contextmanager
    def after_power_cut(self, position, random):
        """Of the blocks that were written since the last flush, none, some or all survive."""
        entries = [(offset, data) for end, offset, data in self.entries if end <= position]
        flushed = max((n for n, (_, data) in enumerate(entries) if not data), default=0)
        chance = random.choice([0, 0, 0.5, 0.9, 1])
        self.run("cp", "--remove-destination", self._empty, self._image)
        with self.from_outside(self._image).open("r+b", buffering=0) as image:
            for offset, data in entries[:flushed]:
                os.pwrite(image.fileno(), data, offset)
            for offset, data in entries[flushed:]:
                for start in range(0, len(data), BLOCK):
                    if random.random() < chance:
                        os.pwrite(image.fileno(), data[start : start + BLOCK], offset + start)
        self.from_outside(self._boot).write_text(f"{uuid.uuid4()}\n")
        with self._mounted(self._image):
            yield
