"""Clearing away ended pods. This comes last, when the pod that it waits for is old already."""

import datetime

from cluster_lab import eventually


def test_any_host_deletes_envhosts_pods_a_minute_after_their_end(graveyard, envhost, tmp_path):
    made = datetime.datetime.fromisoformat(
        graveyard.pod("foreign")["metadata"]["creationTimestamp"]
    )
    for seconds in (30, 62):
        age = datetime.timedelta(seconds=seconds)
        eventually(lambda age=age: datetime.datetime.now(datetime.UTC) > made + age)
    graveyard.add_ended_pod("recent")
    (tmp_path / "envhost.toml").write_text(graveyard.settings())
    envhost("-c", "envhost.toml", "exec", "true")
    assert graveyard.pods() == {"foreign", "recent"}
