"""Turns a small subset of Markdown into HTML."""

import html
import re

INLINE_RULES = [
    (re.compile(r"`([^`]+)`"), r"<code>\1</code>"),
    (re.compile(r"\*\*([^*]+)\*\*"), r"<strong>\1</strong>"),
    (re.compile(r"\*([^*]+)\*"), r"<em>\1</em>"),
    (re.compile(r"\[([^\]]+)\]\((https?://[^)\s]+)\)"), r'<a href="\2">\1</a>'),
]


def inline(text: str) -> str:
    """Escape first, so that the only tags are our own."""
    text = html.escape(text)
    for pattern, replacement in INLINE_RULES:
        text = pattern.sub(replacement, text)
    return text


def paragraph(text: str) -> str:
    """A heading, a list, a quotation or plain prose, going by how the lines start."""
    lines = text.splitlines()
    if heading := re.fullmatch(r"(#{1,6}) (.+)", text):
        level = len(heading[1])
        return f"<h{level}>{inline(heading[2])}</h{level}>"
    if all(line.startswith("- ") for line in lines):
        items = "".join(f"<li>{inline(line[2:])}</li>" for line in lines)
        return f"<ul>{items}</ul>"
    if all(line.startswith("> ") for line in lines):
        quoted = " ".join(line[2:] for line in lines)
        return f"<blockquote>{inline(quoted)}</blockquote>"
    return f"<p>{inline(' '.join(lines))}</p>"


def to_html(text: str) -> str:
    parts = [part.strip() for part in re.split(r"\n\s*\n", text)]
    return "\n".join(paragraph(part) for part in parts if part)


def excerpt(text: str, words: int = 30) -> str:
    """The first words of a text, without its markup."""
    plain = re.sub(r"[#*`>]", "", text).split()
    return " ".join(plain[:words]) + (" ..." if len(plain) > words else "")
