"""Help and the reference page, from the declarations."""

import textwrap

from turnvault.cli.flags import FORMAT, PROGRAMS, parameters_of
from turnvault.commands import registry
from turnvault.commands.declare import Parameter

_WIDTH = 100
_COLUMN = 28
_COMMON = ("claude_dir", "no_index", FORMAT.name)


def summaries() -> dict[str, dict[str, str]]:
    groups = {group: {name: registry.load(name).summary for name in names} for group, names in registry.GROUPS.items()}
    return groups | {"Programs": {name: summary for name, (summary, _) in PROGRAMS.items()}}


def overview() -> str:
    lines = ["Ask about, keep and mend Claude Code sessions.", "", "Usage: turnvault COMMAND [SESSION] [flags]"]
    for group, commands in summaries().items():
        lines += [
            "",
            f"{group}:",
            *(_entry(name, text.partition(". ")[0].rstrip("."), 15) for name, text in commands.items()),
        ]
    return "\n".join(
        [*lines, "", "`turnvault COMMAND --help` gives its flags and an example; --version gives the version."]
    )


def command_help(name: str) -> str:
    if name in PROGRAMS:
        return "{}\n\nExample: turnvault {}".format(*PROGRAMS[name])
    declaration = registry.load(name)
    paragraphs = [textwrap.fill(paragraph, _WIDTH) for paragraph in declaration.description.split("\n\n")]
    entries = [_entry(_spelled(each), _explained(each), _COLUMN) for each in parameters_of(name, declaration)]
    return "\n\n".join(
        [*paragraphs, f"Usage: {_usage(name)}\nExample: turnvault {declaration.example}", "\n".join(entries)]
    )


def reference() -> str:
    """docs/reference.md. A test fails when the two differ."""
    common = [each for each in parameters_of("list", registry.load("list")) if each.name in _COMMON]
    parts = [
        "# Command reference",
        "Generated from the declarations by `python -m turnvault.cli.manual > docs/reference.md`. "
        "[Queries](queries.md) has the output's envelope, the exit codes and the rules for values.",
        "Every command in the first groups takes these:",
        _table(common),
    ]
    for group, names in registry.GROUPS.items():
        parts.append(f"## {group}")
        for name in names:
            declaration = registry.load(name)
            own = [each for each in parameters_of(name, declaration) if each.name not in _COMMON]
            parts += [f"### {name}", declaration.description, f"    turnvault {declaration.example}", _table(own)]
            parts.append(f"Python: `turnvault.{declaration.function.__name__}`. `data`: {_shape_of(name)}")
    parts.append("## Programs")
    for name, (summary, example) in PROGRAMS.items():
        parts += [f"### {name}", summary, f"    turnvault {example}"]
    return "\n\n".join(filter(None, parts))


def fields_of(name: str) -> object:
    """The keys of a command's `data`: a dict for an object, a list of its possible items for a list, else None."""
    from typing import get_args

    from msgspec import inspect

    def keys(node: inspect.Type) -> object:
        if isinstance(node, inspect.StructType):
            return {field.encode_name: keys(field.type) for field in node.fields}
        if isinstance(node, inspect.UnionType):
            return next(filter(None, map(keys, node.types)), None)
        return [item] if isinstance(node, inspect.ListType) and (item := keys(node.item_type)) else None

    (data,) = get_args(registry.load(name).function.__annotations__["return"])
    forms = get_args(get_args(data)[0]) if get_args(data) else ()
    return [keys(inspect.type_info(form)) for form in forms] or keys(inspect.type_info(data))


def _shape_of(name: str) -> str:
    def spell(node: object) -> str:
        if isinstance(node, dict):
            return "{" + ", ".join(f"{key}: {spell(inner)}" if inner else key for key, inner in node.items()) + "}"
        return "[" + " | ".join(map(spell, node)) + "]" if isinstance(node, list) else ""

    return f"`{spell(fields_of(name))}`"


def _usage(name: str) -> str:
    words = [each.flag + ("..." if each.repeats else "") for each in registry.load(name).positionals]
    return " ".join(["turnvault", name, *words, "[flags]"])


def _spelled(parameter: Parameter) -> str:
    if parameter.kind is bool:
        return parameter.flag.replace("--", "--[no-]") if parameter.default else parameter.flag
    return (
        parameter.flag
        if parameter.is_positional
        else f"{parameter.flag} {'|'.join(parameter.choices) or parameter.placeholder}"
    )


def _explained(parameter: Parameter) -> str:
    has_default = parameter.default and isinstance(parameter.default, str | int) and parameter.kind is not bool
    return parameter.description + (f" Default: {parameter.default}." if has_default else "")


def _entry(term: str, text: str, column: int) -> str:
    lead, indent = f"  {term}  ".ljust(column), " " * column
    if len(lead) > column:
        return f"  {term}\n" + textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=indent)


def _table(parameters: list[Parameter]) -> str:
    rows = ["| `{}` | {} |".format(_spelled(each).replace("|", "\\|"), _explained(each)) for each in parameters]
    return "\n".join(["| Argument | Meaning |", "|---|---|", *rows]) if rows else ""


if __name__ == "__main__":
    print(reference())
