"""The prompt cache, and the meter that shows it."""

import pytest

from classroom.exchange import Failure, Reply, as_reply
from classroom.usage import input_size
from tests.helpers.support import read

pytestmark = pytest.mark.lessons(5)


def test_the_cache_is_read_and_the_meter_shows_the_servers_count(lab):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}
    answer = Reply(as_reply("Done.").content, usage=usage | {"cache_creation_input_tokens": None})
    run = lab.turn(read("gone"), answer)
    first, second = run.requests
    assert second.usage["cache_read_input_tokens"] == input_size(first.usage)
    assert "1,050 of 128,000 tokens; 90%" in run.stderr


def test_a_server_without_a_cache(lab):
    def model(request):
        if "cache_control" in request.body:
            return Failure(400, "cache_control: Extra inputs are not permitted")
        return "Fine."

    refused = lab.run_model(model, ["word " * 3000])
    assert len(refused.requests) == 1 and "PROMPT_CACHE=off" in refused.stderr
    lab.dotenv = "PROMPT_CACHE=off\n"
    assert lab.run_model(model, ["Go."]).stdout == "Fine.\n"
    lab.dotenv = "PROMPT_CACHE=never\n"
    assert "PROMPT_CACHE must be on or off" in lab.run().stderr
