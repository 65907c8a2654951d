"""Prints "NAME NOW RELEASE" lines: the bytes that a model gets from envhost under Codex."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

SUPPORT = Path(__file__).resolve().parents[1] / "support"
sys.path += [str(SUPPORT / "agents"), str(SUPPORT / "fixtures")]

import scripted_task  # noqa: E402
from checkout import BUILD  # noqa: E402
from raw_mcp import LEGACY, RawClient  # noqa: E402
from real_agents import SERVER, Codex  # noqa: E402
from released import released_program  # noqa: E402


def size_of(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def measure(program, is_release):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.unpack_archive(BUILD / "downloads/six-1.17.0.tar.gz", home)
        workspace = home / "six-1.17.0"
        scripted_task.prepare(workspace)
        server = [program, "--workspace", workspace, "mcp"]

        def listed(*flags):
            isolated = ["env", f"XDG_CONFIG_HOME={home}", f"ENVHOST_STATE_DIR={home}/state"]
            with RawClient([*isolated, *server, *flags], LEGACY[0]) as client:
                tools = client.tools().values()
            return size_of(
                [{k: t[k] for k in ("name", "description", "inputSchema")} for t in tools]
            )

        calls = list(scripted_task.steps(has_apply_patch=not is_release).values())
        transcript = Codex(home, workspace).work(server, calls)
        assert " passed" in transcript.results[-1].text
        # This has the server's instructions too.
        (ours,) = (t for t in transcript.request["tools"] if t.get("name") == f"mcp__{SERVER}")
        results = sum(len(result.text.encode()) for result in transcript.results)
        return {
            "listing": listed(),
            "core": listed() if is_release else listed("--core-tools"),
            "tools": size_of(ours),
            "results": results,
            "task": size_of(ours) + results,
        }


now, release = measure(BUILD / "bin/envhost", False), measure(released_program(), True)
for figure in now:
    print(figure, now[figure], release[figure])
