"""Images and other binary files, as a model gets them."""

import base64
import json
import shutil

import pytest
from sample_images import image_bytes

pytest_plugins = ["undo_fixtures"]

FORMS = {
    "png": ("PNG", {}),
    "jpeg": ("JPEG", {}),
    "progressive": ("JPEG", {"progressive": True}),
    "gif": ("GIF", {}),
    "webp": ("WEBP", {}),
    "lossless": ("WEBP", {"lossless": True}),
    "extended": ("WEBP", {"xmp": b"<x/>"}),
}
each_form = pytest.mark.parametrize(("kind", "options"), FORMS.values(), ids=FORMS)


@each_form
def test_an_image_comes_back_as_an_image_of_its_true_type(project, agent, kind, options):
    data = image_bytes(kind, **options)
    (project / "a.PNG").write_bytes(data)
    result = agent.call("read_file", path="a.PNG")
    encoded, mime_type = base64.b64encode(data).decode(), f"image/{kind.lower()}"
    assert result["content"] == [
        {"type": "text", "text": f"[{mime_type}, 64x48, attached as an image]"},
        {"type": "image", "mimeType": mime_type, "data": encoded},
    ]
    assert result["structuredContent"]["size"] == len(data)
    assert json.dumps(result).count(encoded) == 1


@each_form
def test_an_image_that_a_models_api_would_refuse_is_not_sent(project, agent, kind, options):
    for size in (1280, 9000), (8001, 8):
        (project / "a.png").write_bytes(image_bytes(kind, size, **options))
        assert f"has {size[0]}x{size[1]} pixels" in agent.fail("read_file", path="a.png")
    data = image_bytes(kind, (8000, 8), **options)
    for length in 14, len(data) // 2, len(data) - 1:
        (project / "a.png").write_bytes(data[:length])
        assert "cut short or damaged" in agent.fail("read_file", path="a.png")
    (project / "a.png").write_bytes(data)
    assert agent.call("read_file", path="a.png")["content"][1]["type"] == "image"


def test_a_false_image_or_an_explicit_encoding_is_an_ordinary_read(project, agent):
    for text in ("", "a pointer to a large file"):
        (project / "text.png").write_text(text)
        assert agent.succeed("read_file", path="text.png")["content"] == text
    (project / "a.png").write_bytes(image_bytes())
    content = agent.succeed("read_file", path="a.png", encoding="base64")["content"]
    assert base64.b64decode(content) == image_bytes()


def test_an_image_over_the_limit_says_so(project, agent):
    (project / "a.png").write_bytes(image_bytes().ljust(3_750_000))
    assert agent.call("read_file", path="a.png")["content"][1]["type"] == "image"
    (project / "a.png").write_bytes(image_bytes().ljust(3_750_001))
    assert agent.fail("read_file", path="a.png").startswith("too_large: the image")


def test_a_binary_file_or_output_is_a_short_notice(project, agent, source_package):
    shutil.make_archive(project / "six", "zip", source_package)
    result = agent.call("read_file", path="six.zip")
    assert result["content"][0]["text"].startswith("[A binary file of ")
    assert len(json.dumps(result)) < 700
    assert agent.text("execute_command", command="cat six.zip").startswith("[binary output")
    (project / "stray.c").write_bytes(b"char zero = '\0';\n")
    assert agent.text("read_file", path="stray.c") == "1\tchar zero = '\0';"
