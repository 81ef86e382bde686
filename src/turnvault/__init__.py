"""Ask about, keep and mend Claude Code sessions. The names in `__all__` are public; all else is internal."""

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "ArchiveError",
    "FormatError",
    "InvalidArgsError",
    "InvalidIdError",
    "NotFoundError",
    "RefusedError",
    "TurnvaultError",
    "backup",
    "clean",
    "compactions",
    "context",
    "export",
    "files",
    "fix",
    "forget",
    "history",
    "identify",
    "import_csb",
    "index",
    "list_sessions",
    "messages",
    "move",
    "projects",
    "pull",
    "push",
    "recall",
    "reconstruct",
    "redact",
    "restore",
    "resume",
    "search",
    "secrets",
    "sessions",
    "setup",
    "shape",
    "show",
    "slice_turns",
    "status",
    "subagents",
    "summary",
    "tokens",
    "tools",
    "undo",
    "usage",
    "verify",
]

TYPE_CHECKING = False  # not from `typing`, which a hook has no time to import
if TYPE_CHECKING:
    from turnvault.commands.answer import Answer
    from turnvault.commands.backup import backup, import_csb, setup
    from turnvault.commands.clean import clean
    from turnvault.commands.context import context
    from turnvault.commands.export import export
    from turnvault.commands.fix import fix
    from turnvault.commands.health import status, verify
    from turnvault.commands.history import compactions, history
    from turnvault.commands.identity import identify, sessions
    from turnvault.commands.indexing import index
    from turnvault.commands.listing import list_sessions, projects
    from turnvault.commands.messages import messages, slice_turns
    from turnvault.commands.move import move
    from turnvault.commands.recall import recall
    from turnvault.commands.reconstruct import reconstruct
    from turnvault.commands.removal import forget, redact
    from turnvault.commands.restore import restore
    from turnvault.commands.resume import resume
    from turnvault.commands.search import search
    from turnvault.commands.secrets import secrets
    from turnvault.commands.shape import shape
    from turnvault.commands.show import show
    from turnvault.commands.summary import subagents, summary
    from turnvault.commands.sync import pull, push
    from turnvault.commands.tokens import tokens
    from turnvault.commands.tool_use import files, tools
    from turnvault.commands.undo import undo
    from turnvault.commands.usage import usage
    from turnvault.errors import (
        ArchiveError,
        FormatError,
        InvalidArgsError,
        InvalidIdError,
        NotFoundError,
        RefusedError,
        TurnvaultError,
    )
else:

    def __getattr__(name: str) -> object:
        """Imports only what is asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'turnvault' has no attribute {name!r}")
        from importlib import import_module

        from turnvault.commands.registry import COMMANDS

        modules = {target.partition(":")[2]: target.partition(":")[0] for target in COMMANDS.values()}
        home = "errors" if name.endswith("Error") else f"commands.{modules.get(name, 'answer')}"
        return getattr(import_module(f"turnvault.{home}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
