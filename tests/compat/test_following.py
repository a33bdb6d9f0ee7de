import pytest

from tests.compat.following import run_round
from tests.support import peer_program

pytestmark = pytest.mark.redis


@pytest.mark.parametrize("seed", [1, 2])
def test_random_commands_leave_a_replica_with_the_data_of_redis(tmp_path, seed):
    assert run_round(tmp_path, peer_program("redis-server"), seed) == []
