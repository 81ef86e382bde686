"""Our entries in the client's settings.json."""

import json
import os
import re
import shlex
import stat
import sys

from turnvault.errors import FormatError
from turnvault.home.places import Places
from turnvault.home.private import replacing
from turnvault.home.settings import read_settings
from turnvault.transcript.entry import Json

EVENTS = ("SessionStart", "PreCompact", "SessionEnd")
_OURS = re.compile(r"""(^|[\s/\\'"])turnvault(\.exe)?['"]? hook( |$)""")


def hook_command(claude_dir: str | None) -> str:
    """It names this Python, and any unusual folder, because the client's environment may not be the user's."""
    own_home = os.environ.get("TURNVAULT_HOME")
    prefix = f"TURNVAULT_HOME={shlex.quote(os.path.abspath(os.path.expanduser(own_home)))} " if own_home else ""
    folder = ["--claude-dir", claude_dir] if claude_dir else []
    return prefix + shlex.join([sys.executable, "-P", "-m", "turnvault", "hook", *folder])


def installed(settings: Json) -> dict[str, str]:
    """Our command for each event that has one."""
    hooks = settings.get("hooks")
    return {
        event: hook["command"]
        for event in (EVENTS if isinstance(hooks, dict) else ())
        for group in _list(settings["hooks"].get(event))
        for hook in _hooks_of(group)
        if _is_ours(hook)
    }


def has_plugin(settings: Json) -> bool:
    plugins = settings.get("enabledPlugins")
    return isinstance(plugins, dict) and any(on and name.startswith("turnvault@") for name, on in plugins.items())


def changed_settings(places: Places, command: str | None) -> Json | None:
    """The settings with our hooks set to `command`, or taken out. None if they already are."""
    settings = read_settings(places)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in EVENTS):
        raise FormatError(
            f"`hooks` in {places.in_client('settings.json')} is not as the client defines it. Correct it first."
        )
    if installed(settings) == (dict.fromkeys(EVENTS, command) if command else {}):
        return None
    for event in EVENTS:
        groups = []
        for group in hooks.get(event, []):
            others = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
            if len(others) == len(_hooks_of(group)):
                groups.append(group)
            elif others:
                groups.append(group | {"hooks": others})
        groups += [{"hooks": [{"type": "command", "command": command}]}] if command else []
        if groups:
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    return settings | {"hooks": hooks} if hooks else {key: value for key, value in settings.items() if key != "hooks"}


def write_settings(places: Places, settings: Json) -> None:
    path = os.path.realpath(places.in_client("settings.json"))  # a link into a dotfiles folder stays a link
    with replacing(path, stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else 0o600) as file:
        file.write(json.dumps(settings, indent=2, ensure_ascii=False).encode() + b"\n")


def _hooks_of(group: object) -> list[Json]:
    return _list(group.get("hooks")) if isinstance(group, dict) else []


def _list(value: object) -> list[Json]:
    return value if isinstance(value, list) else []


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and isinstance(hook.get("command"), str) and bool(_OURS.search(hook["command"]))
