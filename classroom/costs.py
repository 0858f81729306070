"""Says what each child cost, and whether it was worth that."""

from classroom.story import Session, kept_out_by, steps_of

_ROW = "{:>7}  {:>8}  {:>8}  {:<8}  {}"
_KEY = """"To start" is the child's first request. "Kept out" is what the parent need not carry.
Here a child was worth it if it kept out more tokens than it took to start."""


def table(children: list[Session]) -> str:
    """A row for each child that the model asked for. It is empty if none can be measured."""
    rows = []
    for child in children:
        steps = steps_of(child)
        has_sizes = steps and steps[0].size
        if child.handover and not child.started_by_hook and has_sizes:
            to_start = steps[0].size or 0
            kept_out = kept_out_by(child.handover, steps)
            figures = [f"{each:,}" for each in (child.total("token_usage"), to_start, kept_out)]
            worth_it = "yes" if kept_out > to_start else "no"
            rows.append(_ROW.format(*figures, worth_it, child.name))
    if not rows:
        return ""
    heading = _ROW.format("Spent", "To start", "Kept out", "Worth it", "Child")
    return "\n".join([heading, *rows, _KEY])
