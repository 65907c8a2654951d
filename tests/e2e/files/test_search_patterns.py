"""search_files finds the lines that Python's re finds, whichever shortcut a pattern allows."""

import random
import re

pytest_plugins = ["undo_fixtures"]

WORDS = ["sock", "SOCK", "Socket", "kits", "a_b", "@`{[", "\u212aits", "\u017fock", "é", "12", "x"]
PIECES = [
    *["sock", "Socket", "kits", "a_b", r"@`\{\[", "é", "12", "x", " ", ".", ".*", "^", "$"],
    *["[a-s]+", "[ks]", "(sock|kits)", "(x|Socket)", "(a_b)?", "(kits){2}", "(é|a_b)", "|"],
]


def test_random_patterns_agree_with_pythons(project, agent):
    seeded, lines = random.Random(5), {}
    for name, words in [("ascii", [word for word in WORDS if word.isascii()]), ("other", WORDS)]:
        gaps = seeded.choices(["", " "], k=120)
        lines[name] = [gap.join(seeded.choices(words, k=seeded.randrange(5))) for gap in gaps]
        lines[name].append("kits")
        (project.folder / name).write_text("\n".join(lines[name]))
    with_matches = 0
    for _ in range(300):
        pattern = "".join(seeded.choices(PIECES, k=seeded.randint(1, 3)))
        any_case = seeded.random() < 0.5
        expression = re.compile(pattern, re.IGNORECASE if any_case else 0)
        expected = [
            (name, number)
            for name, texts in lines.items()
            for number, text in enumerate(texts, 1)
            if expression.search(text)
        ]
        found = agent.succeed(
            "search_files", pattern=pattern, regex=True, ignoreCase=any_case, limit=1000
        )
        assert [(one["path"], one["line"]) for one in found["matches"]] == expected, pattern
        with_matches += bool(expected)
    assert with_matches > 150
