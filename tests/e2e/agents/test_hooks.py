"""Hooks make steps and turns of what an agent does with its own tools."""

import json
import time

import pytest
from hook_fixtures import Claude
from program_run import run

pytest_plugins = ["hook_fixtures"]


def test_steps_stand_under_their_prompts_and_a_turn_is_undone_whole(desk, claude):
    claude.prompt("first task")
    claude.bash("echo 1 > a")
    claude.prompt("second task")
    claude.bash("echo 2 >> a")
    desk.sh("touch mine")
    claude.bash("touch b")
    claude.send("Stop")
    claude.prompt("only a question")
    log = desk.envhost("log").stdout
    order = [
        "a question",
        "second task",
        "touch b",
        "outside work",
        "echo 2",
        "first task",
        "echo 1",
    ]
    assert sorted(order, key=log.index) == order
    assert "second task" in desk.envhost("undo", "--turn").stdout
    assert desk.sh("ls; cat a") == "a\nmine\n1\n"
    desk.envhost("redo")
    assert desk.sh("ls; cat a") == "a\nb\nmine\n1\n2\n"
    desk.envhost("undo", "--turn")
    desk.envhost("undo", "--turn")
    assert desk.sh("ls") == "mine\n"
    assert "no turn" in desk.envhost("undo", "--turn", code=1).stderr
    assert "nothing to undo" in desk.envhost("undo", code=1).stderr


def test_a_turn_leaves_another_conversation_s_steps(desk, claude):
    other = Claude(desk, "two")
    other.prompt("theirs")
    claude.prompt("ours")
    claude.bash("touch a")
    other.bash("touch b")
    desk.envhost("undo", "--turn")
    assert desk.sh("ls") == "b\n"


def test_a_turn_reaches_into_an_inner_repository_and_leaves_the_user_s_commands(desk, claude):
    desk.sh("git init -q inner; touch inner/a")
    claude.prompt("task")
    end = claude.begin("rm a", cwd=str(desk.project / "inner"))
    desk.sh("rm inner/a")
    end()
    desk.envhost("exec", "touch mine")
    desk.envhost("undo", "--turn")
    assert desk.sh("ls inner/a mine") == "inner/a\nmine\n"


def test_the_model_is_told_of_a_large_deletion_and_once_of_an_undo(desk, claude):
    assert claude.bash("mkdir data; cd data; seq 30 | xargs touch") == ""
    assert "deleted much" in claude.bash("rm -r data")
    desk.envhost("undo")
    assert "rolled files back" in claude.prompt("go on")
    assert claude.bash("true") == ""


def test_an_edit_claims_its_own_file_beside_a_command_and_a_person(desk, claude):
    with claude.writing("a"):
        desk.sh("touch a mine")
        end = claude.begin("touch b", agent_id="sub")
        desk.sh("touch b")
    end()
    desk.envhost("undo", "a")
    assert desk.sh("ls") == "b\nmine\n"


def test_hooks_that_fire_twice_make_one_step(desk, claude):
    claude.prompt("task")
    claude.prompt("task")
    ends = [claude.begin("touch a"), claude.begin("touch a", cursor_version="2")]
    desk.sh("touch a")
    for end in ends:
        end()
    log = desk.envhost("log").stdout
    assert (log.count("task"), log.count("touch a")) == (1, 1)
    desk.envhost("undo")
    assert desk.sh("ls") == ""


@pytest.mark.parametrize("then", ["nothing", "prompt"])
def test_a_call_that_never_ran_cannot_take_a_person_s_work_with_it(desk, claude, then):
    claude.begin("the user refuses this")
    desk.sh("touch mine")
    if then == "prompt":
        claude.prompt("try another way")
    assert "someone else" in desk.envhost("undo", code=1).stderr
    assert desk.sh("ls") == "mine\n"


def test_a_missing_end_does_not_blur_the_next_step(desk, claude):
    claude.begin("fails unreported")
    time.sleep(1.1)  # calls that begin closer together count as side by side
    claude.bash("touch a")
    desk.envhost("undo")
    assert desk.sh("ls") == ""


def test_commands_side_by_side_are_undone_with_their_turn(desk, claude):
    claude.prompt("task")
    ends = [claude.begin("touch a"), claude.begin("touch b")]
    desk.sh("touch a b")
    for end in reversed(ends):
        end()
    desk.envhost("undo", "--turn")
    assert desk.sh("ls") == ""


def test_the_resident_is_private_and_its_death_loses_nothing(desk, claude):
    desk.sh("git init -q; mkdir sub; echo 1 > sub/a")
    end = claude.begin("rm -rf .git sub/a", cwd=str(desk.project / "sub"))
    [folder] = desk.state.glob("hooks/*")
    assert folder.stat().st_mode & 0o777 == 0o700
    desk.kill_residents()
    desk.sh("rm -rf .git sub/a")
    assert "deleted much" in end()
    desk.envhost("undo")
    assert desk.sh("git status -s; cat sub/a") == "?? sub/\n1\n"


def test_a_call_is_held_back_if_no_checkpoint_can_be_taken(desk, claude):
    settings = desk.home / ".config/envhost/envhost.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text("pipeline = [")
    assert "held back" in claude.send("PreToolUse", code=2, tool_name="Bash")
    assert claude.send("PreToolUse", tool_name="Read") == ""
    assert claude.send("PreToolUse", tool_name="mcp__envhost__undo") == ""
    assert "envhost.toml" in claude.send("Stop", code=1)
    settings.unlink()
    assert claude.send("PreToolUse", tool_name="Bash", tool_response="\ud83d \U0001f600") == ""


@pytest.mark.parametrize(
    ("tool", "is_step"),
    [
        *((tool, True) for tool in ["mcp__a__b", "mcp_a_b", "MCP:b", "a-b", "write_bash"]),
        *((tool, False) for tool in ["Read", "Task", "envhost-undo", "MCP:execute_command"]),
    ],
)
def test_which_tools_make_steps(desk, claude, tool, is_step):
    claude.begin("", tool_name=tool)()
    assert (tool in desk.envhost("log").stdout) == is_step


# As each maker documents them: the hooks' file, the events, and the payload of a shell command.
COMMAND = {"command": "rm -r data"}
DOCUMENTED = {
    "gemini": (
        ".gemini/settings.json",
        ["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
        {"session_id": "s", "tool_name": "run_shell_command", "tool_input": COMMAND},
    ),
    "cursor": (
        ".cursor/hooks.json",
        ["beforeSubmitPrompt", "preToolUse", "postToolUse", "stop"],
        {"conversation_id": "s", "cursor_version": "2", "tool_name": "Shell", "tool_use_id": "1"}
        | {"tool_input": COMMAND},
    ),
    "copilot": (
        ".copilot/hooks/envhost.json",
        ["userPromptSubmitted", "preToolUse", "postToolUse", "agentStop"],
        {"sessionId": "s", "toolName": "bash", "toolArgs": json.dumps(COMMAND)},
    ),
}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_documented_payloads_of_other_agents(desk, name):
    file, (prompt, before, after, stop), payload = DOCUMENTED[name]
    desk.envhost("setup", name)
    desk.sh("mkdir data; cd data; seq 30 | xargs touch")
    place = {"workspace_roots": [str(desk.project)]} if name == "cursor" else {}
    payload = payload | (place or {"cwd": str(desk.project)}) | {"prompt": "tidy up"}

    def fire(event):
        [entry] = json.loads((desk.home / file).read_text())["hooks"][event]
        command = entry.get("hooks", [entry])[0]["command"]
        bare = {"HOME": str(desk.home)}
        return run("sh", "-c", command, input=json.dumps(payload), cwd=desk.home, env=bare).stdout

    assert fire(prompt) == fire(before) == "{}\n"
    desk.sh("rm -r data")
    assert "deleted much" in fire(after)
    assert fire(stop) == "{}\n"
    assert "rm -r data" in desk.envhost("log").stdout
    assert "tidy up" in desk.envhost("undo", "--turn").stdout
    assert len(desk.sh("ls data").split()) == 30


AS_OPENCODE = """
import { rmSync } from "node:fs";
import plugin from "./plugin.mjs";
const hooks = await plugin.server({ directory: "project" });
const call = { tool: "bash", sessionID: "s", callID: "1" }, result = { output: "" };
await hooks["chat.message"]({ sessionID: "s" }, { parts: [{ text: "tidy up" }] });
await hooks["tool.execute.before"](call, { args: { command: "rm -r data" } });
rmSync("project/data", { recursive: true });
await hooks["tool.execute.after"](call, result);
await hooks.event({ event: { type: "session.idle", properties: { sessionID: "s" } } });
console.log(result.output);
"""


AS_OPENCODE_2 = """
import { rmSync } from "node:fs";
import plugin from "./plugin.mjs";
const hooks = {}, domain = { hook: async (name, handler) => (hooks[name] = handler) };
await plugin.setup({ location: { directory: "project" }, session: domain, tool: domain });
const call = { tool: "shell", sessionID: "s", id: "1", input: { command: "rm -r data" } };
await hooks.prompt({ sessionID: "s", prompt: { text: "tidy up" } });
await hooks["execute.before"](call);
rmSync("project/data", { recursive: true });
const result = { content: [] };
await hooks["execute.after"]({ ...call, status: "completed", result });
console.log(result.content[0].text);
"""


@pytest.mark.parametrize("script", [AS_OPENCODE, AS_OPENCODE_2], ids=["1", "2"])
def test_opencode_s_plugin(desk, script):
    desk.envhost("setup", "opencode")
    desk.sh("mkdir data; (cd data; seq 30 | xargs touch)")
    (desk.home / ".config/opencode/plugins/envhost.js").rename(desk.home / "plugin.mjs")
    (desk.home / "main.mjs").write_text(script)
    assert "deleted much" in run("node", "main.mjs", cwd=desk.home).stdout
    assert "tidy up" in desk.envhost("undo", "--turn").stdout
    assert len(desk.sh("ls data").split()) == 30


def test_what_a_person_saves_while_the_agent_waits_for_permission_stays(desk, claude):
    desk.sh("mkdir old; touch old/gone edited deleted")
    call = {"tool_name": "Bash", "tool_input": {"command": "work"}, "tool_use_id": "1"}
    claude.send("PreToolUse", **call)
    desk.sh("echo mine > edited; rm old/gone; mkdir -p mine/deep both; touch mine/deep/a both/a")
    time.sleep(2.2)
    desk.sh("rm deleted; touch -d 2001-01-01 made")
    claude.send("PostToolUse", **call, duration_ms=50)
    desk.envhost("undo")
    assert desk.sh("ls; ls old; cat edited") == "both\ndeleted\nedited\nmine\nold\nmine\n"
