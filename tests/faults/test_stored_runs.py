import gzip

import pytest

from tests.fixtures.stored import FILES, archive_of, copy_desk, run_desk


@pytest.mark.parametrize("store", FILES)
def test_a_run_that_an_earlier_version_stored_is_resumed(tmp_path, store):
    desk = copy_desk(tmp_path)
    (desk / FILES[store]).write_bytes(gzip.decompress(archive_of(store).read_bytes()))

    printed = run_desk(desk, "finish", store)

    # A run that began afresh would also have sent its email.
    assert printed == ["awaiting_approval", "paid 500", "completed Refunded."]
