"""The whole catalogue as one page of Markdown, for a reader's copy."""

from jaxguide.errors.catalogue import Entry, areas


def _entry(entry: Entry) -> str:
    messages = [m.strip("*") for m in entry.messages + entry.messages_with_jax]
    parts = [
        f"### {entry.title}",
        "\n".join(["```text", *messages, "```"]) if messages else "",
        entry.cause,
        f"**Fix.** {entry.fix} See [the lesson](../{entry.notebook}).",
        f"*{entry.note}*" if entry.note else "",
    ]
    return "\n\n".join(filter(None, parts))


def render_plain_index() -> str:
    parts = [
        "Search this page for a few words of your error message. In a message, `...` "
        "stands for a part that varies. For a whole traceback, use `jaxguide explain`, "
        "which the end of this page describes."
    ]
    for area in areas():
        parts += [f"## {area.title}", *map(_entry, area.entries)]
    return "\n\n".join(parts)
