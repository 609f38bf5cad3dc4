import pytest

from dashboard.core.sql import read
from harnessweaver.contract.errors import StoreUnavailable


async def test_a_missing_table_says_to_migrate(transactional_db):
    with pytest.raises(StoreUnavailable, match="harnessweaver migrate"):
        await read(lambda sql: sql.all("SELECT 1 FROM not_created_yet"))
