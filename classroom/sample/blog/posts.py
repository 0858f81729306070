"""Reads posts from text files."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

WORDS_PER_MINUTE = 200


@dataclass(frozen=True)
class Post:
    title: str
    published: date
    tags: tuple[str, ...]
    body: str
    draft: bool = False

    @property
    def minutes_to_read(self) -> int:
        return max(1, round(len(self.body.split()) / WORDS_PER_MINUTE))


def parse_header(header: str) -> dict[str, str]:
    """Turn lines of `name: value` into a dict."""
    fields = {}
    for line in header.splitlines():
        name, colon, value = line.partition(":")
        if not colon:
            raise ValueError(f"a header line needs a colon: {line!r}")
        fields[name.strip().lower()] = value.strip()
    return fields


def parse_post(text: str) -> Post:
    """A post is a header, a blank line and a body."""
    header, _, body = text.partition("\n\n")
    fields = parse_header(header)
    for name in ("title", "date"):
        if not fields.get(name):
            raise ValueError(f"a post needs a {name}")
    return Post(
        title=fields["title"],
        published=date.fromisoformat(fields["date"]),
        tags=tuple(fields.get("tags", "").replace(",", " ").split()),
        body=body.strip(),
        draft=fields.get("draft") == "yes",
    )


def load_posts(folder: Path) -> list[Post]:
    """The published posts in a folder, newest first."""
    posts = [parse_post(path.read_text(encoding="utf-8")) for path in folder.glob("*.txt")]
    public = [post for post in posts if not post.draft]
    return sorted(public, key=lambda post: post.published, reverse=True)
