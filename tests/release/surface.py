"""The public surface, a fact to a line. As a script, it adds what is new to surface.txt."""

from pathlib import Path

import msgspec

import turnvault
from turnvault.cli import flags, manual
from turnvault.cli.main import TerminatedError
from turnvault.commands import registry
from turnvault.commands.answer import AnswerMeta
from turnvault.home.config import Config
from turnvault.mcp import tools

RECORD = Path(__file__).with_name("surface.txt")


def recorded():
    return set(RECORD.read_text().splitlines())


def current():
    facts = {f"python {name}" for name in turnvault.__all__}
    facts |= {f"command {name}" for name in flags.PROGRAMS}
    facts |= {f"setting {name}" for name in Config.__struct_fields__}
    facts |= {f"meta {field.encode_name}" for field in msgspec.structs.fields(AnswerMeta)}
    errors = [getattr(turnvault, name) for name in turnvault.__all__ if name.endswith("Error")]
    facts |= {f"error {each.code} exits {each.exit_code}" for each in [*errors, TerminatedError]}
    for name in registry.COMMANDS:
        facts.update(_of_command(name))
    for name, tool in tools.TOOLS.items():
        facts |= {f"tool {name}", *(f"tool {name} {argument}" for argument in tool.schema()["properties"])}
    return facts


def _of_command(name):
    declaration = registry.load(name)
    function = declaration.function.__name__
    yield f"command {name}"
    for position, each in enumerate(declaration.positionals, 1):
        yield f"python {function} argument {position} is {each.name}"
    yield from (f"python {function} {argument}" for argument in declaration.parameters)
    for each in flags.parameters_of(name, declaration):
        if not each.is_positional:
            yield f"flag {name} {each.flag} {'switch' if each.kind is bool else 'value'} default {each.default}"
            yield from (f"flag {name} {each.flag} {choice}" for choice in each.choices)
    yield from (f"field {name} {path}" for path in manual.fields_of(name))


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | current())))
