"""The two commands that the client runs. It is waiting for them, so they import little, and they never fail."""

from contextlib import suppress


def run(name: str, words: list[str]) -> int:
    with suppress(Exception, KeyboardInterrupt):  # a hook logs its failures; what gets this far has no log to go to
        if name == "hook":
            from turnvault.cli.hook import take_event

            take_event(words)
        else:
            from turnvault.cli.statusline import print_status

            print_status(words)
    return 0
