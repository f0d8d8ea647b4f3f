"""Write api.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import gpuimb

INTRODUCTION = """\
Every name is in `gpuimb`. The measures and other functions that only mirror imbalanced-learn's are in
[its modules' places](from-imbalanced-learn.md). `python docs/make_api.py` builds this page."""
TOPICS = {
    "comparison": "Comparing models",
    "classifier": "A deployable classifier",
    "monitoring": "A check of later rows",
    "sampling": "Samplers",
    "ensemble": "Ensembles",
    "pipeline": "Pipelines",
    "neighbors": "Distances and neighbours",
    "evaluation": "Measures and cutoffs",
    "report": "The explorer",
    "io": "Reading files",
    "datasets": "Example data",
    "errors": "Errors",
}


def markdown(docstring):
    """Numpydoc as Markdown: each entry of a section becomes a list item, and examples a code block."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif title == "Notes":
            parts.append(body.strip())
        else:
            entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip()))
            items = (f"- `{head}` {' '.join(text.split())}".rstrip() for head, _, text in entries)
            parts.append(f"*{title}*\n\n" + "\n".join(items))
    return "\n\n".join(parts)


def signature(function):
    def spell(parameter):
        bare = parameter.replace(annotation=parameter.empty)
        varies = " at 0x" in str(bare) or bare.name == "transform_input"  # By run, or by scikit-learn's version.
        return f"{bare.name}=..." if varies else str(bare)

    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    spelled = [spell(parameter) for parameter in parameters]
    keyword = next((i for i, p in enumerate(parameters) if p.kind is p.KEYWORD_ONLY), None)
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        keyword = None
    return f"({', '.join(spelled if keyword is None else [*spelled[:keyword], '*', *spelled[keyword:]])})"


def members(cls, owners):
    for owner in owners:
        for name, member in vars(owner).items():
            function = getattr(member, "__func__", member)
            is_property = isinstance(member, property | cached_property)
            ours = inspect.isfunction(function) and function.__module__.startswith("gpuimb.")
            if not name.startswith("_") and member.__doc__ and (is_property or ours):
                call = "" if is_property else signature(function)
                yield f"#### `{cls.__name__}.{name}{call}`\n\n{markdown(member.__doc__)}"


def entry(name, thing):
    made_for_you = inspect.isclass(thing) and "Parameters\n" not in thing.__doc__
    parts = [f"### {name}"]
    if not made_for_you:
        parts.append(f"```py\n{name}{signature(thing)}\n```")
    parts.append(markdown(thing.__doc__))
    if not inspect.isclass(thing):
        return parts
    mixins = [base for base in thing.__bases__ if base.__name__.endswith("Mixin")]
    return parts + list(members(thing, [thing, *mixins]))


def reference():
    public = {name: getattr(gpuimb, name) for name in gpuimb.__all__}
    parts = ["# API reference", INTRODUCTION]
    topic_of = {name: thing.__module__.split(".")[1] for name, thing in public.items()}
    names = {topic: sorted((n for n in public if topic_of[n] == topic), key=str.lower) for topic in TOPICS}
    if unlisted := set(topic_of.values()) - set(TOPICS):
        raise ValueError(f"Add {unlisted} to TOPICS.")
    links = (f"| {TOPICS[t]} | {', '.join(f'[{n}](#{n.lower()})' for n in names[t])} |" for t in TOPICS)
    parts.append("\n".join(["| Topic | Names |", "| --- | --- |", *links]))
    for topic, title in TOPICS.items():
        parts.append(f"## {title}")
        for name in names[topic]:
            parts += entry(name, public[name])
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
