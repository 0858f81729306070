"""Finds posts by word or by tag."""

import re
from collections import Counter

from blog.posts import Post

STOP_WORDS = {"a", "an", "and", "for", "in", "is", "it", "of", "on", "or", "the", "to", "with"}
TITLE_WEIGHT = 5
TAG_WEIGHT = 3


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in STOP_WORDS]


def score(post: Post, query: str) -> int:
    """A word counts for more in the title or the tags than in the body."""
    weights = Counter(words(post.body))
    for word in words(post.title):
        weights[word] += TITLE_WEIGHT
    for word in words(" ".join(post.tags)):
        weights[word] += TAG_WEIGHT
    return sum(weights[word] for word in words(query))


def search(posts: list[Post], query: str, limit: int = 10) -> list[Post]:
    """The best matches first, and the newer of two equal ones."""
    found = [post for post in posts if score(post, query)]
    found.sort(key=lambda post: (score(post, query), post.published), reverse=True)
    return found[:limit]


def by_tag(posts: list[Post]) -> dict[str, list[Post]]:
    groups: dict[str, list[Post]] = {}
    for post in posts:
        for tag in post.tags:
            groups.setdefault(tag, []).append(post)
    return groups


def related(posts: list[Post], post: Post, limit: int = 3) -> list[Post]:
    """Other posts that share a tag, those with most in common first."""
    shared = {other: len(set(other.tags) & set(post.tags)) for other in posts if other != post}
    return [other for other, count in Counter(shared).most_common(limit) if count]
