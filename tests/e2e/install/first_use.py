"""What every way of installing must be able to do."""

import json

from checkout import ROOT
from program_run import run
from raw_mcp import RawClient


def assert_exec_undo_and_mcp_work(*envhost):
    """`envhost` is the start of a command line that names an empty workspace."""
    assert run(*envhost, "exec", "echo kept > file; cat file", input="").stdout == "kept\n"
    run(*envhost, "exec", "rm file; exit 3", code=3, input="")
    assert "\n-kept\n" in run(*envhost, "diff", input="").stdout
    run(*envhost, "undo", input="")
    with RawClient([*envhost, "mcp"], "2025-11-25") as client:
        assert client.succeed("execute_command", command="cat file")["stdout"] == "kept\n"


def assert_every_plugin_loads(*envhost):
    listed = json.loads(run(*envhost, "--json", "plugins", input="").stdout)["plugins"]
    built = (ROOT / "build/lib/envhost/plugins").glob("*.so")
    usable = {plugin["name"] for plugin in listed if "version" in plugin}
    assert usable == {file.stem for file in built}, listed
