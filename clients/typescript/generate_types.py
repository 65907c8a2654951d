"""Writes src/operations.ts from the descriptions that the program gives of its operations.

Usage: python3 clients/typescript/generate_types.py build/bin/envhost
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

TARGET = Path(__file__).resolve().parent / "src/operations.ts"
# Together these pipelines offer every bundled operation. Listing them starts no backend.
PIPELINES = [
    'pipeline = ["pdf", "checkpoint", "network", "local"]\nlocal = { confine = true }',
    'pipeline = ["pdf", "checkpoint", "docker"]\ndocker = { image = "unused" }',
]
HEADER = """\
// Generated from the operations' descriptions. To bring this file up to date, run
// python3 clients/typescript/generate_types.py build/bin/envhost

import type { Changes } from "./shapes.js";
"""
SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}
NOTED = {"default": "Default", "maximum": "At most"}


def describe(program: str | Path) -> list[Schema]:
    found: dict[str, Schema] = {}
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "envhost.toml"
        variables = {"PATH": os.environ["PATH"], "ENVHOST_STATE_DIR": f"{folder}/state"}
        workspace = Path(folder) / "workspace"
        workspace.mkdir()
        for text in PIPELINES:
            settings.write_text(text)
            argv = [program, "-c", settings, "--workspace", workspace, "operations", "--json"]
            listed = json.loads(subprocess.check_output(argv, env=variables))
            for operation in listed["operations"]:
                found.setdefault(operation["name"], operation)
    return [found[name] for name in sorted(found)]


def comment(text: str, indent: str) -> str:
    # A glob such as **/*.c would end the comment.
    lines = textwrap.wrap(text.replace("*/", "*\\/"), 93 - len(indent))
    if len(lines) <= 1:
        return "".join(f"{indent}/** {line} */\n" for line in lines)
    return "".join(
        [f"{indent}/**\n", *(f"{indent} * {line}\n" for line in lines), f"{indent} */\n"]
    )


def member(name: str, schema: Schema, is_required: bool, indent: str) -> str:
    notes = [f"{word} {json.dumps(schema[key])}." for key, word in NOTED.items() if key in schema]
    # The checkpoint plugin leaves the fields of `changes` out of its schemas, to keep them short.
    is_changes = name == "changes" and schema["type"] == "object" and "properties" not in schema
    return (
        comment(" ".join([schema.get("description", ""), *notes]).strip(), indent)
        + f"{indent}{name}{'' if is_required else '?'}: "
        + f"{'Changes' if is_changes else type_of(schema, indent)};\n"
    )


def type_of(schema: Schema, indent: str = "") -> str:
    kind = schema.get("type")
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if kind == "array":
        return f"Array<{type_of(schema['items'], indent)}>"
    if kind != "object":
        return SCALARS[schema["type"]]
    if properties := schema.get("properties"):
        required = schema.get("required", [])
        members = (member(k, each, k in required, indent + "  ") for k, each in properties.items())
        return "{\n" + "".join(members) + indent + "}"
    if "properties" in schema:
        return "Record<string, never>"
    values = schema.get("additionalProperties")
    return f"Record<string, {type_of(values, indent) if isinstance(values, dict) else 'unknown'}>"


def generate(program: str | Path) -> str:
    types, table = [], []
    for operation in describe(program):
        name = operation["name"].title().replace("_", "")
        result = operation.get("outputSchema", {"type": "object"})
        types.append(f"export type {name}Arguments = {type_of(operation['inputSchema'])};\n")
        types.append(f"export type {name}Result = {type_of(result)};\n")
        table.append(comment(operation["summary"], "  "))
        table.append(
            f"  {operation['name']}: {{ arguments: {name}Arguments; result: {name}Result }};\n"
        )
    about = comment("Every bundled operation. Declare a plugin's own by merging into this.", "")
    return "\n".join(
        [HEADER, f"{about}export interface Operations {{\n{''.join(table)}}}\n", *types]
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    TARGET.write_text(generate(sys.argv[1]))
