"""A lease that another process holds on a file delays an edit, and does not fail it."""

import fcntl
import signal


def test_an_edit_waits_until_a_lease_is_given_up(envhost, tmp_path):
    file = tmp_path / "leased"
    file.write_text("old")
    with file.open() as held:

        def give_up(*_):
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_UNLCK)

        usual = signal.signal(signal.SIGIO, give_up)
        try:
            fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            envhost("edit", "leased", "old", "new")
        finally:
            signal.signal(signal.SIGIO, usual)
    assert file.read_text() == "new"
