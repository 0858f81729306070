import pytest

from blog.markup import to_html
from blog.posts import parse_post
from blog.search import search

POST = "title: Hello\ndate: 2024-05-01\ntags: news\n\nFirst *post*."


def test_a_post_has_a_header_and_a_body():
    post = parse_post(POST)
    assert (post.title, post.tags, post.body) == ("Hello", ("news",), "First *post*.")


def test_a_post_needs_a_title():
    with pytest.raises(ValueError, match="title"):
        parse_post("date: 2024-05-01\n\nText.")


def test_markup_is_escaped():
    assert to_html("*a* < b") == "<p><em>a</em> &lt; b</p>"


def test_search_finds_a_word_in_the_title():
    assert [post.title for post in search([parse_post(POST)], "hello")] == ["Hello"]
