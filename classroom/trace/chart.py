"""The chart: a bar for each request, all on one scale."""

from html import escape

from classroom.trace.shape import Agent, Step


def step_key(agent: Agent, number: int) -> str:
    """The name by which a bar, a card and the page's script all know a step."""
    return f"{agent.number}-{number}"


def step_title(agent: Agent, step: Step) -> str:
    size = f"{step.tokens:,} tokens" if step.tokens else "no token count"
    purpose = ", for a summary" if step.asks_for_summary else ""
    return f"{agent.title}, request {step.number}{purpose} ({size})"


def chart(agents: list[Agent]) -> str:
    sizes = [step.tokens for agent in agents for step in agent.steps]
    scale = max([1, *sizes])
    groups = [group(agent, scale) for agent in agents if agent.steps]
    counts = f"--total:{len(sizes)};--groups:{len(groups)}"
    return f'<div class="groups" style="{counts}">{"".join(groups)}</div>'


def group(agent: Agent, scale: int) -> str:
    tallest = max(agent.steps, key=lambda step: step.tokens)
    bars = "".join(bar(agent, step, scale, step is tallest) for step in agent.steps)
    kind = "child" if agent.number else "main"
    caption = escape(agent.title).replace(": ", "<br>", 1)
    return (
        f'<figure class="{kind}" style="--count:{len(agent.steps)}"><div class="bars">{bars}</div>'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def bar(agent: Agent, step: Step, scale: int, is_tallest: bool) -> str:
    """A narrow bar has no room for its number. The tallest one keeps it, to show the scale."""
    classes = "bar tallest" if is_tallest else "bar"
    title = escape(step_title(agent, step))
    label = f"{step.tokens:,}" if step.tokens else "?"
    return (
        f'<button class="{classes}" data-step="{step_key(agent, step.number)}" title="{title}" '
        f'aria-label="{title}" tabindex="-1"><span style="height:{step.tokens / scale:.1%}">'
        f"<small>{label}</small></span></button>"
    )
