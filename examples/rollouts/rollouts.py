"""Tries eight attempts at one task, goes back within the best, and prints the winning patch."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import envhost

HERE = Path(__file__).parent

# These commands stand for what a model would try.
SORT = "sed -i 's/return values/return sorted(values)/' stats.py"
COUNT = "sed -i 's/1, last)/1, last + 1)/' stats.py"
ROUND = "sed -i 's|// 2]|// 2] // 1|' stats.py"
UNINSTALL = "python3 -m pip uninstall --yes six"
LIBRARY = """sed -i -e '1i import statistics\\n' \
    -e 's/return values.*/return statistics.median(values)/' stats.py"""
ATTEMPTS = [
    [SORT],
    [ROUND],
    [COUNT],
    [COUNT, ROUND, SORT],
    [UNINSTALL, SORT],
    ["rm stats.py"],
    [SORT, ROUND],
    [COUNT, "rm -rf /usr/lib /usr/local/lib"],
]


def run(environment: envhost.Environment, command: str) -> None:
    done = environment.execute(command)
    if done.exit_code != 0:
        raise SystemExit(f"{command} failed: {done.stderr}")


def attempt(environment: envhost.Environment, commands: list[str]) -> list[str]:
    """Returns the checkpoint after each command."""
    checkpoints = []
    for command in commands:
        run(environment, command)
        checkpoints.append(environment.create_checkpoint())
    return checkpoints


def score(environment: envhost.Environment) -> int:
    done = environment.execute("python3 -B score.py")
    return int(done.stdout) if done.exit_code == 0 else 0


with envhost.Host.start(HERE / "envhost.toml") as host:
    task = host.create(image=host.build_image(HERE / "task"), memory="256MiB")
    run(task, "python3 -m pip install six")

    forks = task.fork(count=8)
    starts = [fork.create_checkpoint() for fork in forks]
    with ThreadPoolExecutor() as pool:
        histories = list(pool.map(attempt, forks, ATTEMPTS))
        scores = list(pool.map(score, forks))
    print("scores:", *scores)

    best = scores.index(max(scores))
    forks[best].restore_checkpoint(histories[best][0])
    print("after its first step:", score(forks[best]))
    [branch] = forks[best].fork()
    run(branch, LIBRARY)
    print("on a new branch:", score(branch))

    forks[best].merge(branch)
    print(forks[best].export_patch(starts[best]).decode(), end="")
