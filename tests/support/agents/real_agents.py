"""Codex and Claude Code, from their makers' wheels, driven by the scripted model.

Each runs with an empty home, in a network namespace that has only loopback.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import scripted_model
from scripted_model import LAST_WORDS, PORT
from whole_root import run_with_whole_root

AGENTS = Path(__file__).resolve().parents[3] / "build/agents"
SERVER = "envhost"


def call(tool, **arguments):
    """One of envhost's tools, for the model to call."""
    return {"server": SERVER, "tool": tool, "arguments": arguments}


@dataclass
class ToolResult:
    text: str
    images: list[bytes]


@dataclass
class Transcript:
    """What the model was sent in its last request, which holds the whole conversation."""

    tools: dict[str, dict]
    results: list[ToolResult]
    request: dict
    stderr: str = ""


class Agent:
    def __init__(self, home, workspace):
        self.home, self.workspace = home, workspace

    def work(self, server, calls, variables=None, *, under=(), resumes=False):
        """Starts the agent with `server`, a command line, as its MCP server. It may be empty.

        `under` is the start of an `envhost run` command line.
        """
        argv, own_variables = self.configure([str(word) for word in server], under, resumes)
        files = Path(tempfile.mkdtemp(dir=self.home))
        job = {
            "argv": [*map(str, under), str(self.program), *argv],
            "cwd": str(self.workspace),
            "env": {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
            | own_variables
            | (variables or {}),
            "calls": calls,
            "record": str(files / "requests.json"),
        }
        (files / "job.json").write_text(json.dumps(job))
        apart = ["--unshare-net", "--die-with-parent"]
        done = run_with_whole_root(
            [*apart, sys.executable, scripted_model.__file__, files / "job.json"],
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == 0 and LAST_WORDS in done.stdout, done.stdout + done.stderr
        requests = json.loads(Path(job["record"]).read_text())
        transcript = self.transcript([each for each in requests if each.get("tools")][-1])
        assert len(transcript.results) == len(calls)
        transcript.stderr = done.stderr
        return transcript


class Codex(Agent):
    name = "codex"
    program = AGENTS / "codex/codex_cli_bin/bin/codex"

    def configure(self, server, under, resumes):
        (self.home / ".codex").mkdir(exist_ok=True)
        settings = f"""
            model = "scripted"
            model_provider = "scripted"
            approval_policy = "never"

            [model_providers.scripted]
            name = "scripted"
            base_url = "http://127.0.0.1:{PORT}/v1"
            wire_api = "responses"
            request_max_retries = 0
            stream_max_retries = 0
        """
        if server or not (self.home / ".codex/config.toml").exists():
            (self.home / ".codex/config.toml").write_text(settings)
        again = ["resume", "--last"] if resumes else []
        argv = ["exec", *again, "--skip-git-repo-check", "Follow the script."]
        if under or resumes:
            return argv, {}
        if not server:
            return [*argv, "--dangerously-bypass-hook-trust", "-s", "danger-full-access"], {}
        with (self.home / ".codex/config.toml").open("a") as file:
            file.write(f"""
                [mcp_servers.{SERVER}]
                command = {json.dumps(server[0])}
                args = {json.dumps(server[1:])}
                required = true
                default_tools_approval_mode = "approve"
            """)
        return argv, {}

    @staticmethod
    def shell(command):
        return {
            "server": None,
            "tool": "exec_command",
            "arguments": {"cmd": command, "yield_time_ms": 30_000},
        }

    def write(self, path, line):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        return self.shell(f"apply_patch <<'END'\n{patch}\nEND")

    @staticmethod
    def transcript(request):
        def result_of(output):
            parts = [{"text": output}] if isinstance(output, str) else output
            text = "\n".join(part["text"] for part in parts if "text" in part)
            urls = [part["image_url"] for part in parts if "image_url" in part]
            images = [base64.b64decode(url.partition(",")[2]) for url in urls]
            # Codex puts a line with the call's duration before each result.
            return ToolResult(text.partition("Output:")[2].removeprefix("\n") or text, images)

        ours = (each for each in request["tools"] if each.get("name") == f"mcp__{SERVER}")
        outputs = [each for each in request["input"] if each.get("type") == "function_call_output"]
        tools = {tool["name"]: tool for each in ours for tool in each["tools"]}
        return Transcript(tools, [result_of(each["output"]) for each in outputs], request)


class ClaudeCode(Agent):
    name = "claude"
    program = AGENTS / "claude/claude_agent_sdk/_bundled/claude"

    def configure(self, server, under, resumes):
        servers = {SERVER: {"command": server[0], "args": server[1:]}} if server else {}
        argv = ["-p", "Follow the script.", "--allowedTools", f"mcp__{SERVER},Bash,Write"]
        argv += ["--continue"] if resumes else []
        return [*argv, "--mcp-config", json.dumps({"mcpServers": servers})], {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # By default the model is sent a tool's description only once it has searched for it.
            "ENABLE_TOOL_SEARCH": "false",
        }

    @staticmethod
    def shell(command):
        return {"server": None, "tool": "Bash", "arguments": {"command": command}}

    def write(self, path, line):
        arguments = {"file_path": str(self.workspace / path), "content": line + "\n"}
        return {"server": None, "tool": "Write", "arguments": arguments}

    @staticmethod
    def transcript(request):
        def result_of(content):
            parts = [{"text": content}] if isinstance(content, str) else content
            images = [base64.b64decode(p["source"]["data"]) for p in parts if "source" in p]
            return ToolResult("\n".join(part["text"] for part in parts if "text" in part), images)

        prefix = f"mcp__{SERVER}__"
        ours = [tool for tool in request["tools"] if tool["name"].startswith(prefix)]
        results = [result_of(each["content"]) for each in scripted_model.tool_results(request)]
        return Transcript({t["name"].removeprefix(prefix): t for t in ours}, results, request)
