"""Containers of a minimal Debian, with no network and nothing of this machine mounted."""

import contextlib
import hashlib
import shutil
import subprocess
from pathlib import Path

from checkout import ROOT
from docker_fixtures import lacking
from program_run import run

DOWNLOADS = ROOT / "build" / "downloads" / "debian"
# Raise it when a recipe changes, and the old images are replaced.
RECIPE = "envhost-test.debian-recipe=1"
MINIMAL = "envhost-test:debian"
WITH_PYTHON = "envhost-test:debian-python"


def require_engine():
    if not shutil.which("docker") or subprocess.call(["docker", "info"], stdout=subprocess.DEVNULL):
        lacking("there is no Docker engine")


class Container:
    def __init__(self, name):
        self.name = name

    def argv(self, *argv, user="root"):
        return ["docker", "exec", "--interactive", "--user", user, self.name, *argv]

    def run(self, *argv, user="root", code=0):
        return run(*self.argv(*argv, user=user), code=code, input="")

    def receive(self, source, destination):
        run("docker", "cp", source, f"{self.name}:{destination}")

    def install_dependencies(self, wanted, key, scratch):
        """Installs what apt picks for `wanted` in this container, and nothing that is recommended.

        apt runs outside, as the container has no network. Downloads are kept for as long as `key`
        and the container's packages stay the same.
        """
        status = self.run("cat", "/var/lib/dpkg/status").stdout
        kept = DOWNLOADS / hashlib.sha256((status + key).encode()).hexdigest()[:16]
        if not kept.is_dir():
            (scratch / "status").write_text(status)
            for folder in ["lists/partial", "cache/archives/partial"]:
                (scratch / folder).mkdir(parents=True)
            apt = ["apt-get", "-qq", "-oDebug::NoLocking=true", "-oAcquire::Languages=none"]
            apt += [f"-oDir::State::lists={scratch}/lists", f"-oDir::Cache={scratch}/cache"]
            apt += [f"-oDir::State::status={scratch}/status"]
            run(*apt, "update")
            run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", wanted)
            shutil.copytree(scratch / "cache/archives", f"{kept}.part", dirs_exist_ok=True)
            Path(f"{kept}.part").rename(kept)
        self.receive(kept, "/var/cache/pool")
        install = "apt-get install --yes -oDpkg::Options::=--force-unsafe-io /var/cache/pool/*.deb"
        self.run("env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c", install)
        self.run("rm", "-r", "/var/cache/pool")


@contextlib.contextmanager
def container_of(image):
    options = ["--detach", "--rm", "--init", "--network", "none"]
    name = run("docker", "run", *options, image, "sleep", "900").stdout.strip()
    try:
        yield Container(name)
    finally:
        run("docker", "rm", "--force", name)


def is_made(image):
    return bool(run("docker", "images", "--quiet", "--filter", f"label={RECIPE}", image).stdout)


def minimal_image(scratch):
    require_engine()
    if not is_made(MINIMAL):
        archive = scratch / "root.tar"
        run("mmdebstrap", "--variant=apt", "bookworm", archive)
        run("docker", "import", "--change", f"LABEL {RECIPE}", archive, MINIMAL)
        archive.unlink()
    return MINIMAL


def python_image(scratch):
    minimal_image(scratch)
    if not is_made(WITH_PYTHON):
        with container_of(MINIMAL) as container:
            container.install_dependencies("python3-venv", "python3-venv", scratch)
            container.run("python3", "-m", "venv", "/opt/my venv")
            run("docker", "commit", container.name, WITH_PYTHON)
    return WITH_PYTHON
