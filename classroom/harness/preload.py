"""The forkserver imports this once, so that no run of a file pays for the SDK's slow start."""

import gc

import anthropic
import dotenv  # noqa: F401
import httpx2

import classroom.harness.launch  # noqa: F401


@anthropic.beta_tool
def echo(text: str) -> str:
    """The SDK builds much when it meets its first tool, and its first reply."""
    return text


BLOCKS = [
    {"type": "thinking", "thinking": "", "signature": ""},
    {"type": "text", "text": ""},
    {"type": "tool_use", "id": "", "name": "", "input": {}},
]
REPLY = {"type": "message", "content": BLOCKS, "usage": {"input_tokens": 0, "output_tokens": 0}}
NO_NETWORK = httpx2.MockTransport(lambda request: httpx2.Response(200, json=REPLY))
client = anthropic.Anthropic(api_key="none", http_client=httpx2.Client(transport=NO_NETWORK))
client.messages.create(
    model="m", max_tokens=1, messages=[{"role": "user", "content": "x"}]
).to_dict()
httpx2.Client(trust_env=False).close()
gc.freeze()  # or each fork would copy the memory that its collector walks
