"""The flags and commands that exist only on the command line."""

from typing import Literal

from turnvault.commands.declare import Declaration, Parameter

FORMAT = Parameter(
    "format",
    Literal["json", "text"],
    "Default: TURNVAULT_FORMAT, else text in a terminal and JSON in a pipe.",
    "",
    None,
    False,
)
CSV = Parameter("csv", bool, "Print the rows as CSV.", "", False, False)
PRINT = Parameter("print", bool, "Print the command, and run nothing.", "", False, False)
STDIN = Parameter(
    "stdin", bool, "Remove the literal on standard input, in place of what the scanner finds.", "", False, False
)

# What each does, and how it is called.
PROGRAMS = {
    "tui": ("Browse, read and mend sessions in the terminal.", "tui"),
    "mcp": ("Serve the read-only commands to an agent, over MCP on stdio.", "mcp"),
    "hook": ("Take one event from the client and back up in the background.", "hook < event.json"),
    "statusline": ("Print a status line from the client's payload.", "statusline < payload.json"),
    "completion": ("Print a completion script for bash, zsh or fish.", "completion bash"),
}


def parameters_of(name: str, declaration: Declaration) -> list[Parameter]:
    own = {"usage": [CSV], "resume": [PRINT], "redact": [STDIN]}.get(name, [])
    # A secret must not be typed where the shell's history, or `ps`, would keep it.
    declared = [parameter for parameter in declaration.parameters.values() if parameter.name != "literal"]
    return [*declared, *own, FORMAT]
