"""Every command by name. Only the one asked for is imported."""

from importlib import import_module

from turnvault.commands.declare import Declaration, declaration_of

GROUPS: dict[str, dict[str, str]] = {
    "Ask": {
        "list": "listing:list_sessions",
        "projects": "listing:projects",
        "recall": "recall:recall",
        "search": "search:search",
        "show": "show:show",
        "summary": "summary:summary",
        "shape": "shape:shape",
        "tools": "tool_use:tools",
        "files": "tool_use:files",
        "tokens": "tokens:tokens",
        "messages": "messages:messages",
        "slice": "messages:slice_turns",
        "subagents": "summary:subagents",
        "usage": "usage:usage",
        "export": "export:export",
        "index": "indexing:index",
    },
    "Keep": {
        "setup": "backup:setup",
        "backup": "backup:backup",
        "status": "health:status",
        "verify": "health:verify",
        "history": "history:history",
        "compactions": "history:compactions",
        "restore": "restore:restore",
        "reconstruct": "reconstruct:reconstruct",
        "resume": "resume:resume",
        "import-csb": "backup:import_csb",
    },
    "Mend": {
        "sessions": "identity:sessions",
        "id": "identity:identify",
        "context": "context:context",
        "clean": "clean:clean",
        "fix": "fix:fix",
        "undo": "undo:undo",
    },
    "Own": {
        "push": "sync:push",
        "pull": "sync:pull",
        "move": "move:move",
        "secrets": "secrets:secrets",
        "redact": "removal:redact",
        "forget": "removal:forget",
    },
}
COMMANDS = {name: target for group in GROUPS.values() for name, target in group.items()}


def load(name: str) -> Declaration:
    module, _, function = COMMANDS[name].partition(":")
    return declaration_of(getattr(import_module(f"turnvault.commands.{module}"), function))
