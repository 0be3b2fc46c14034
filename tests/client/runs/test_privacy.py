"""What a limited token may read of a result."""

from muffin_client import solve_sync
from muffin_client.runs.privacy import hide_provider_errors
from tests.support.mock_model import format_step_reply


def test_credentials_are_masked(endpoint):
    token = f"ghp_{'a1B2c3' * 6}"
    endpoint.script = lambda call: format_step_reply(answer=token)
    result = solve_sync("Which token?", format="text", **endpoint.options)
    assert result.answer == result.agents[0].answer == token
    assert token not in hide_provider_errors(result).model_dump_json()
