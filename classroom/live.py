"""What a typed agent needs for `run --live`: the user's settings, and a prompt."""

import contextlib
import os
import re
import sys
from pathlib import Path

from classroom import Refusal, scratch

_URL = "ANTHROPIC_BASE_URL"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def environment(agent: Path) -> dict[str, str]:
    """Ours, with the settings of the nearest .env. An agent that is not mended reads no .env."""
    if is_copy_of_code_py(agent):  # it finds them by itself
        return dict(os.environ)
    file = _nearest_dotenv(agent)
    from_file = _without_empty(_read(file))
    from_shell = _without_empty(dict(os.environ))
    settings = from_file | from_shell
    url = settings.get(_URL)
    key = _key_for(url, from_shell, from_file)
    if not key:
        place = f"in the same place as {_URL}" if url else f"in {file}"
        raise Refusal(f"There is no key. Set {_KEYS[0]} {place}. Or use --play: it needs no key.")
    if url and not url.startswith(("http://", "https://")):
        raise Refusal(f"{_URL} must start with http:// or https://.")
    names = ("MODEL_ID", *scratch.LIMITS)
    passed = {name: settings[name] for name in names if name in settings}
    passed[_URL] = (url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
    passed[_KEYS[0]] = key
    others = {name: value for name, value in os.environ.items() if name not in (*names, *_KEYS)}
    return others | passed


def is_copy_of_code_py(agent: Path) -> bool:
    return b"def read_dotenv" in agent.read_bytes()


def users_keys(agent: Path) -> set[str]:
    """Used or not: a command can print any of them."""
    settings: list[tuple[str, str | None]] = list(os.environ.items())
    with contextlib.suppress(Refusal, OSError):  # a demo runs whatever state the .env is in
        settings += _read(_nearest_dotenv(agent)).items()
    endings = ("_API_KEY", "_AUTH_TOKEN")
    return {value.strip() for name, value in settings if value and name.endswith(endings)}


def _nearest_dotenv(agent: Path) -> Path:
    places = [folder / ".env" for folder in agent.parents]
    return next(filter(Path.is_file, places), places[0])


def _read(file: Path) -> dict[str, str | None]:
    import dotenv  # not at the top: `start` and `hint` work without the lessons' packages

    try:
        # With interpolation, the file could name a key from the shell as its own.
        return dotenv.dotenv_values(file, encoding="utf-8-sig", interpolate=False)
    except UnicodeError:
        raise Refusal(f"Save {file} as UTF-8.") from None


def _without_empty(settings: dict[str, str | None]) -> dict[str, str]:
    return {name: value.strip() for name, value in settings.items() if value and value.strip()}


def _key_for(url: str | None, from_shell: dict[str, str], from_file: dict[str, str]) -> str | None:
    """The lessons' rule: a key from the shell never goes to a URL from .env."""
    for source in (from_shell, from_file):
        key = source.get(_KEYS[0]) or source.get(_KEYS[1])
        url_for_key = source.get(_URL, from_shell.get(_URL))
        if key and url_for_key == url:
            return key
    return None


def takes_only_an_argument(agent: Path) -> bool:
    """Whether it reads sys.argv[1] without first looking if there is one."""
    source = agent.read_bytes()
    return b"argv[1]" in source and not re.search(rb"len\((sys\.)?argv\)|argv\[1:\]", source)


def ask_for_prompt() -> str:
    print("you> ", end="", flush=True)
    if sys.stdin.isatty():
        return sys.stdin.readline().strip()
    # Unbuffered, so that the later lines of a pipe are left for the agent's questions.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keys:
        return keys.readline().decode(errors="replace").strip()
