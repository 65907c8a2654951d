"""What envhost has acknowledged outlasts a power cut at any block write."""

import collections
import contextlib
import itertools
import os
from random import Random

import pytest
from preload import library
from recorded_disk import MAKERS, RecordedDisk
from recorded_work import Lost, RecordedWork
from released import released_program

CUTS = int(os.environ.get("ENVHOST_TEST_CUTS", "12"))
SEED = int(os.environ.get("ENVHOST_TEST_CUT_SEED", "1"))

# The last release may have to be built first.
pytestmark = pytest.mark.timeout(900 + 10 * CUTS)


@pytest.fixture
def record(envhost_program, tmp_path):
    with contextlib.ExitStack() as disks:

        def start(kind, variables=()):
            disk = disks.enter_context(contextlib.closing(RecordedDisk(tmp_path, kind)))
            work = RecordedWork(envhost_program, disk, tmp_path, Random(SEED), variables)
            work.record(released_program(), rounds=min(1 + CUTS // 30, 6))
            return work

        yield start


def cuts_of(work, random, first_turn):
    """Takes each kind of call in turn: as its answer comes in every fourth turn, or within it."""
    by_kind = collections.defaultdict(list)
    for deed in work.deeds:
        by_kind[deed.kind].append(deed)
    for turn in itertools.count(first_turn):
        for deeds in by_kind.values():
            deed = random.choice(deeds) if turn else deeds[-1]
            inside = [end for end, _, _ in work.disk.entries if deed.start < end < deed.answered]
            yield deed, random.choice(inside) if inside and turn % 4 else deed.answered


def losses_in(work, count, first_turn=0):
    random, landed, restored = Random(SEED), collections.Counter(), 0
    for deed, position in itertools.islice(cuts_of(work, random, first_turn), count):
        moment = f"{'after' if position == deed.answered else 'in'} {deed.kind}"
        landed[moment] += 1
        with work.disk.after_power_cut(position, random):
            try:
                restored += work.check(deed, position)
                continue
            except Lost as lost:
                loss = f"{moment}: {lost}"
        yield loss
    print(f"{landed.total()} cuts, {restored} checkpoints restored: {dict(landed)}")


@pytest.mark.parametrize("kind", MAKERS)
def test_nothing_acknowledged_is_lost(record, kind):
    # A short run has time for one turn, so the two file systems begin with different ones.
    losses = list(losses_in(record(kind), CUTS, first_turn=int(kind == "xfs")))
    assert not losses, "\n".join([f"seed {SEED}", *losses])


def test_with_syncing_off_checkpoints_are_lost(record, tmp_path):
    work = record("ext4", [f"LD_PRELOAD={library('no_sync', tmp_path)}"])
    losses = (loss for loss in losses_in(work, CUTS) if "restore_checkpoint" in loss)
    assert next(losses, None)
