"""One ordinary task on the source of six, as a model would do it with envhost's tools."""

import sys

from real_agents import call
from sample_images import image_bytes

CHART = image_bytes()
RUN_TESTS = (
    f"{sys.executable} -B -m pytest -q --disable-plugin-autoload -p no:cacheprovider "
    "test_six.py -k 'ensure or byte'"
)

OLD_TEST = "def test_byte2int():\n"
NEW_TEST = """def test_ensure_text_takes_bytearray():
    assert six.ensure_text(bytearray(b"a")) == "a"
"""
OLD_CODE = """    if isinstance(s, binary_type):
        return s.decode(encoding, errors)
    elif isinstance(s, text_type):
"""
NEW_CODE = OLD_CODE.replace("binary_type", "(binary_type, bytearray)")


def signed(sign, text):
    return "".join(sign + line for line in text.splitlines(keepends=True))


def prepare(workspace):
    (workspace / "chart.png").write_bytes(CHART)


def steps(has_apply_patch=True):
    """The calls by name. A release that has no apply_patch makes the same change with an edit."""
    added = f"{NEW_TEST}\n\n"
    patch = f"*** Update File: test_six.py\n@@\n{signed('+', added)}{signed(' ', OLD_TEST)}"
    add_test = (
        call("apply_patch", patch=f"*** Begin Patch\n{patch}*** End Patch\n")
        if has_apply_patch
        else call("edit_file", path="test_six.py", search=OLD_TEST, replace=added + OLD_TEST)
    )
    return {
        "list": call("list_files"),
        "search": call("search_files", pattern="ensure_text", glob="*.py"),
        "read": call("read_file", path="six.py", lineOffset=940, lineCount=30),
        "patch": add_test,
        "failing test": call("execute_command", command=RUN_TESTS),
        "edit": call("edit_file", path="six.py", search=OLD_CODE, replace=NEW_CODE),
        "passing test": call("execute_command", command=RUN_TESTS),
        "image": call("read_file", path="chart.png"),
        "mistake": call("execute_command", command="rm -r six.py documentation"),
        "undo": call("undo"),
        "last test": call("execute_command", command=RUN_TESTS),
    }
