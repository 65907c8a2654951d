"""The TypeScript client's types are those of the program's operations."""

import re
import runpy

from checkout import ROOT

CLIENT = ROOT / "clients/typescript"


def test_the_generated_types_are_up_to_date(envhost_program):
    generate = runpy.run_path(str(CLIENT / "generate_types.py"))["generate"]
    assert (CLIENT / "src/operations.ts").read_text() == generate(envhost_program), (
        "run: python3 clients/typescript/generate_types.py build/bin/envhost"
    )


def test_every_documented_operation_has_types():
    documented = re.findall(
        r"^## (\w+)$", (ROOT / "docs/reference/operations.md").read_text(), re.MULTILINE
    )
    typed = re.findall(r"(\w+): \{ arguments:", (CLIENT / "src/operations.ts").read_text())
    assert "execute_command" in documented
    assert set(documented) <= set(typed)
