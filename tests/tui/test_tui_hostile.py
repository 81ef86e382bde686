import random
import re

import pytest
from driving import User, synchronously
from hypothesis import given, settings
from hypothesis import strategies as st

from turnvault.tui import typeset

HOSTILE = "[bold red]x[/] [@click=app.quit]y[/] \x1b]0;z\x07\x1b[2J\u202e[/oops]"
SPELLED = r"[bold red]x[/] [@click=app.quit]y[/] \x1b]0;z\x07\x1b[2J\u202e[/oops]"
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202e]")


@synchronously
async def test_escape_codes_and_markup_stay_text_on_every_screen(home):
    session = home.session(f"/home/dev/{HOSTILE.replace('/', '')}").title(HOSTILE)
    session.chat(HOSTILE, f"`{HOSTILE}` &#x202e; [link](https://example.com)").tool(HOSTILE, HOSTILE, command=HOSTILE)
    session.close().subagent("a1", description=HOSTILE).chat()
    async with User(home.claude, (200, 40)) as user:
        for keys in [], ["p"], ["escape", "enter"], ["a"], ["enter"], ["x"], ["c"], ["escape", "r"]:
            await user.press(*keys)
            assert SPELLED[:30] in user.screen or keys == ["p"], keys
            assert not CONTROL.search("".join(user.lines)), keys
            styles = [segment.style for strip in user.strips for segment in strip if segment.style]
            assert not any(style.link or "@click" in style.meta for style in styles), keys


@synchronously
async def test_markup_typed_into_a_search_stays_text(home):
    home.session().chat()
    async with User(home.claude) as user:
        await user.press("enter")
        await user.type("/[/oops] (\n")
        assert "Nothing here holds “[/oops] (”." in user.prose


@pytest.mark.parametrize("arguments", [None, "text", [1], {"edits": [1, {"old_string": 2}]}, {"command": 3}])
@synchronously
async def test_calls_with_odd_input_can_be_unfolded(home, arguments):
    session = home.session().user("Go")
    session.assistant(
        *({"type": "tool_use", "id": name, "name": name, "input": arguments} for name in ("Bash", "MultiEdit", "Write"))
    )
    async with User(home.claude, (80, 60)) as user:
        await user.press("enter", "G", "l", "g", "j", "j", "j", "l", "k", "l")
        assert user.screen.count("▾") == user.screen.count("no result") == 3


MARKS = [
    "[",
    "]",
    "(",
    ")",
    "![",
    "](u)",
    "*",
    "**",
    "`",
    "```",
    "~~",
    "\n",
    "\n\n",
    "> ",
    "- ",
    "1. ",
    "# ",
    "|a|\n|-|\n",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*MARKS, "<b>", "&#12;", "\x1b", "\t", "\r", "    ", "word", "漢"]), max_size=25))
def test_any_markdown_is_drawn_without_control_codes(marks):
    for piece in typeset.markdown("".join(marks)):
        for line in piece.lines(30):
            assert not CONTROL.search("".join(segment.text for segment in line))


@pytest.mark.parametrize("seed", range(3))
@synchronously
async def test_bursts_of_keys_never_crash_it_or_write(home, seed):
    session = home.session().title("work")
    for number in range(50):
        session.chat(f"Question {number}").tool("Bash", "out\n" * 30, command="ls")
    session.compact().close().subagent("a1").chat()
    original, rng = session.path.read_bytes(), random.Random(seed)
    keys = [*"jkgGlh[]/:nNaxcfuRps?1", *["enter", "escape"] * 4, "pagedown", "pageup", "tab"]
    async with User(home.claude) as user:
        for _ in range(30):
            user.send(*rng.choices(keys, k=4))
            await user.pilot.pause(rng.choice([0, 0.02]))
        await user.settle()
        for _ in range(len(user.app.screen_stack) + 2):
            await user.press("escape")
        assert user.order_of("work") == ["work"]
    assert session.path.read_bytes() == original
