import gc

import pytest

from analysis_helpers.common.garbage import collector_paused


def test_the_collector_is_left_as_it_was_found():
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
    with pytest.raises(KeyError), collector_paused():
        raise KeyError
    assert gc.isenabled()
