from pathlib import Path

from analysis_helpers.sources import cache


def test_many_small_entries_do_not_each_cost_a_look_at_all_the_others(monkeypatch):
    looks, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda *args: looks.append(args) or glob(*args))
    for number in range(50):
        cache.store(cache.make_key(str(number)), number)
        cache.prune()
    assert len(looks) <= 1
