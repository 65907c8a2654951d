"""Prints each figure of `scripts/bench page` on a line: name, measure and reference."""

import collections
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support/fixtures"))

from checkout import program_under_test
from page_fixtures import chromium, ui_link
from program_run import run
from raw_mcp import RawClient

PROGRAM, ROUNDS = program_under_test(), 9
samples = collections.defaultdict(lambda: ([], []))

# Playwright's own waits poll too rarely to time anything.
UNTIL_SHOWN = """(text) => new Promise((done) => {
  const look = () => [...document.querySelectorAll("td.code.added")]
    .some((cell) => cell.textContent === text) ? done() : requestAnimationFrame(look);
  look();
})"""
WATCH_FRAMES = """() => {
  window.longestPause = 0;
  const tick = (last) => requestAnimationFrame((now) => {
    window.longestPause = Math.max(window.longestPause, now - (last ?? now));
    tick(now);
  });
  tick();
}"""


def history_of(folder, steps):
    with RawClient([PROGRAM, "--workspace", folder, "mcp"]) as client:
        for n in range(steps):
            client.succeed("execute_command", command=f"echo step {n} > {n % 50}.txt")


def step_of(folder, files):
    script = f"""for n in $(seq 0 {files - 1}); do
        [ $((n % 100)) != 0 ] || mkdir $((1000 + n / 100))
        echo "file $n" > $((1000 + n / 100))/$((100000 + n)).py; done"""
    run(PROGRAM, "exec", script, cwd=folder)
    run(PROGRAM, "exec", "echo small > small", cwd=folder)


@contextlib.contextmanager
def timed(page, name, side, text):
    """Until an added line with that text is in the page."""
    start = time.perf_counter()
    yield
    page.evaluate(UNTIL_SHOWN, text)
    samples[name][side].append(1000 * (time.perf_counter() - start))


def open_history(page, url, side, steps):
    with timed(page, "open", side, f"step {steps - 1}"):
        page.goto(url, wait_until="commit")


def use_step(page, url, side, files):
    page.goto(url)
    page.evaluate(UNTIL_SHOWN, "small")
    page.evaluate(WATCH_FRAMES)
    with timed(page, "step", side, "file 0"):
        page.keyboard.press("j")
    with timed(page, "jump", side, f"file {files - 1}"):
        page.locator(".tree").evaluate("tree => { tree.scrollTop = tree.scrollHeight }")
        page.get_by_role("button", name=f"{99999 + files}.py").click()
    with timed(page, "filter", side, "file 150"):
        page.get_by_label("Filter files").fill("100150")
    samples["pause"][side].append(page.evaluate("window.longestPause"))


def compare(browser, scratch, prepare, use, sizes):
    """The two sizes take turns, so that changes in load reach both alike."""
    with contextlib.ExitStack() as stack:
        context, urls = stack.enter_context(browser.new_context()), []
        for size in sizes:
            folder = tempfile.mkdtemp(dir=scratch)
            prepare(folder, size)
            link = stack.enter_context(ui_link(PROGRAM, folder))
            with context.new_page() as page:
                page.goto(link)
                page.locator(".row").first.wait_for()
            urls.append(link.partition("#")[0])
        for _ in range(ROUNDS):
            for side, size in enumerate(sizes):
                with context.new_page() as page:
                    use(page, urls[side], side, size)


with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    os.environ |= {"ENVHOST_STATE_DIR": f"{scratch}/state", "XDG_CONFIG_HOME": scratch}
    compare(browser, scratch, history_of, open_history, [10_000, 100])
    compare(browser, scratch, step_of, use_step, [20_000, 200])
for name, sides in samples.items():
    print(name, *map(statistics.median, sides))
