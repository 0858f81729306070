"""Writes the site's pages to a folder."""

from html import escape
from pathlib import Path

from blog.markup import excerpt, to_html
from blog.posts import Post, load_posts
from blog.search import related

LAYOUT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<nav><a href="index.html">All posts</a></nav>
<main>
<h1>{title}</h1>
{content}
</main>
</html>
"""


def file_name(post: Post, posts: list[Post]) -> str:
    """Posts are numbered from the oldest, so that a new one moves no address."""
    return f"post-{len(posts) - posts.index(post)}.html"


def link(post: Post, posts: list[Post]) -> str:
    return f'<a href="{file_name(post, posts)}">{escape(post.title)}</a>'


def post_page(post: Post, posts: list[Post]) -> str:
    byline = f"<p>{post.published:%d %B %Y}, {post.minutes_to_read} min</p>"
    others = "".join(f"<li>{link(other, posts)}</li>" for other in related(posts, post))
    footer = f"<h2>Related</h2><ul>{others}</ul>" if others else ""
    return LAYOUT.format(title=escape(post.title), content=byline + to_html(post.body) + footer)


def index_page(posts: list[Post]) -> str:
    entries = [f"<h2>{link(post, posts)}</h2><p>{escape(excerpt(post.body))}</p>" for post in posts]
    return LAYOUT.format(title="All posts", content="\n".join(entries) or "<p>Nothing yet.</p>")


def build(source: Path, target: Path) -> int:
    """Write every page, and return how many posts there are."""
    posts = load_posts(source)
    target.mkdir(parents=True, exist_ok=True)
    (target / "index.html").write_text(index_page(posts), encoding="utf-8")
    for post in posts:
        (target / file_name(post, posts)).write_text(post_page(post, posts), encoding="utf-8")
    return len(posts)
