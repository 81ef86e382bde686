import pytest
from driving import User, synchronously

from turnvault.tui import typeset
from turnvault.tui.document import PAGE_TURNS


@pytest.fixture
def session(home):
    return home.session().title("work")


@synchronously
async def test_markdown_code_diffs_folds_and_compactions(home, session):
    session.chat("Use **stars**", "It is **bold** in a <div>.\n\n```python\nreturn total\n```")
    session.tool("Edit", "ok", file_path="/home/dev/shop/cart.py", old_string="a = 1\nb = 2", new_string="a = 1\nb = 3")
    session.tool("Bash", "\x1b[32m2 passed\x1b[0m", command="pytest -q").tool("Bash", "boom", True, command="make")
    session.compact()
    async with User(home.claude, (80, 30)) as user:
        await user.press("enter")
        assert "❯ Use **stars**" in user.cursor_line
        assert "It is bold in a <div>." in user.screen
        assert user.style_of("bold").bold
        assert user.style_of("return").color != user.style_of("total").color
        assert "Edit cart.py  +1 -1" in user.screen
        assert (user.style_of("- b = 2").color.number, user.style_of("+ b = 3").color.number) == (1, 2)
        assert "Bash make  error" in user.screen
        assert "─ Conversation compacted (auto, 150,000 tokens before) ─" in user.screen
        assert "passed" not in user.screen
        await user.type(":5\n")
        await user.press("enter")
        assert user.line_with("passed").endswith("│ 2 passed")
        await user.press("j", "h")
        assert "passed" not in user.screen
        assert "pytest -q" in user.cursor_line


@synchronously
async def test_a_click_unfolds_and_a_spilled_output_is_whole(home, session):
    session.chat().spill("b1.txt", "x" * 40 + "\nthe very end")
    async with User(home.claude) as user:
        await user.press("enter")
        await user.pilot.click(offset=(20, user.lines.index(user.line_with("make logs"))))
        assert "the very end" in user.screen


@pytest.mark.parametrize("link", ["result", "meta", "prompt"])
@synchronously
async def test_into_a_subagent_and_back(home, session, link):
    call = session.user("Look around").call("Agent", description="Survey", prompt="Find the tests")
    session.result(call, "Done", **{"toolUseResult": {"agentId": "a1"}} if link == "result" else {})
    session.subagent("a0").chat("Another task", "Unrelated.")
    session.subagent("a1", **{"toolUseId": call} if link == "meta" else {}).chat("Find the tests", "They are in spec/.")
    async with User(home.claude) as user:
        await user.press("enter", "j", "j", "l")
        assert "work › Survey" in user.screen
        assert "They are in spec/." in user.screen
        await user.press("h")
        assert "Agent Survey  subagent →" in user.cursor_line


@synchronously
async def test_a_hit_in_a_subagent_opens_it_with_its_parent_behind(home, session):
    session.chat("Look around").subagent("a1", description="Survey").chat("Find the tests", "They are in spec/.")
    async with User(home.claude) as user:
        await user.type("/spec/")
        await user.press("enter", "enter")
        assert "They are in spec/." in user.cursor_line
        await user.press("escape")
        assert "Look around" in user.cursor_line
        await user.press("a")
        assert "2 turns" in user.line_with("Survey")
        await user.press("enter")
        assert "Find the tests" in user.cursor_line


@synchronously
async def test_a_long_session_is_read_only_near_the_cursor(home, session):
    for number in range(1, 601):
        session.chat(f"Question {number}.", f"Answer {number}{' with a quokka' * (number in (3, 400))}.")
    async with User(home.claude) as user:
        await user.press("enter")
        pages = user.app.screen.pager.document.pages
        assert len(pages) <= 3
        await user.press("G")
        assert "Answer 600." in user.screen
        assert "turn 1,200 of 1,200" in user.screen
        await user.type("/QUOKKA\n")
        assert "Answer 3 with" in user.cursor_line
        await user.press("n")
        assert "Answer 400 with" in user.cursor_line
        assert "hit 2 of 2" in user.screen
        await user.press("N", "]", "]", "[")
        assert "Question 4." in user.cursor_line
        assert len(pages) <= 10 < 1200 // PAGE_TURNS


@synchronously
async def test_paging_shows_every_call_once_with_its_result_across_page_edges(home, session):
    session.user("Go")
    for number in range(PAGE_TURNS * 2):  # calls are on even turns, so each page ends between a call and its result
        session.tool("Bash", "one\ntwo", command=f"step {number}")
    async with User(home.claude) as user:
        await user.press("enter")
        seen = {}
        for _ in range(7):
            seen |= dict.fromkeys(line[1:].partition("▸ ")[2] for line in user.lines if "▸" in line)
            await user.press("pagedown")
        assert list(seen) == [f"Bash step {number}  2 lines" for number in range(PAGE_TURNS * 2)]


@synchronously
async def test_only_what_is_in_view_of_a_huge_output_is_laid_out(home, session):
    session.user("Go").tool("Bash", "".join(f"line {number}\n" for number in range(200_000)), command="seq")
    async with User(home.claude) as user:
        await user.press("enter")
        await user.type("/line 123456\n")
        assert user.cursor_line.endswith("line 123456")
        body = user.app.screen.pager.block.body
        assert sum(bool(piece._lines) for piece in body) <= 3 < len(body) // 100


@synchronously
async def test_resizing_keeps_the_place(home, session):
    for number in range(40):
        session.chat(f"Question {number}.", "word " * 100)
    async with User(home.claude, (160, 48)) as user:
        await user.press("enter")
        await user.type(":41\n")
        for size in (80, 24), (20, 4), (160, 48):
            await user.pilot.resize_terminal(*size)
            await user.settle()
            assert "Question 20" in user.cursor_line


@synchronously
async def test_empty_unreadable_and_vanished_sessions_say_what_is_wrong(home, session):
    async with User(home.claude) as user:
        await user.press("enter", "j", "G", "]", "enter")
        assert "This session has no turns" in user.prose
        session.path.write_bytes(b"not json\n")
        await user.press("R")
        assert "is an entry" in user.prose
        session.path.unlink()
        await user.press("R")
        assert "No session" in user.prose
        session.chat()
        await user.press("R")
        assert "Add a cart" in user.cursor_line


def test_cutting_text_into_pieces_loses_nothing():
    source = "a" * 9000 + "\n" + "short\n" * 2000 + "end"
    pieces = typeset.text(source)
    assert max(len(piece.source) for piece in pieces) <= typeset.PIECE_CHARS
    assert "".join(piece.source for piece in pieces).replace("\n", "") == source.replace("\n", "")
