"""A person reviews, undoes and merges on the page of `envhost ui`, in a real browser."""

import pytest
from hook_fixtures import Claude
from page_fixtures import confirm, row
from playwright.sync_api import expect
from sample_images import image_bytes

pytest_plugins = ["confine_fixtures", "hook_fixtures", "page_fixtures"]


@pytest.fixture
def worked(desk, claude):
    """Two turns, with a person's edit between them."""
    desk.sh("git init -q; echo .env > .gitignore; seq 30 > lines; echo 'retries = 3' > app.py")
    claude.prompt("Retry more often")
    claude.bash("sed -i s/3/5/ app.py")
    claude.bash("sed -i s/^15$/fifteen/ lines")
    claude.bash("echo KEY=hush > .env; echo notes > NOTES")
    desk.sh("echo mine > mine")
    claude.prompt("Tidy up")
    claude.bash("rm NOTES")
    claude.bash("sed -i s/^2$/two/ lines")
    claude.send("Stop")


def lines(page, kind):
    return page.locator(f"td.code.{kind}")


def test_read_a_diff_undo_a_middle_step_see_a_live_one_and_merge(
    desk, worked, bubblewrap, page, open_ui
):
    open_ui()
    expect(page.locator(".turn").nth(1).locator(".title")).to_contain_text(
        ["Retry more often", "Outside work", "echo KEY", "fifteen", "app.py"]
    )
    row(page, "s/3/5/").click()
    expect(lines(page, "removed")).to_have_text(["retries = 3"])
    expect(lines(page, "added")).to_have_text(["retries = 5"])
    expect(page.locator(".added mark.token-number")).to_have_text("5")

    row(page, "fifteen").click()
    expect(lines(page, "added")).to_have_text(["fifteen"])
    page.get_by_role("button", name="Undo step").click()
    expect(page.get_by_role("dialog")).to_contain_text("Later edits are kept in")
    assert "fifteen" in desk.sh("cat lines")
    confirm(page, "Undo step")
    assert desk.sh("sed -n '2p;15p' lines; cat mine app.py") == "two\n15\nmine\nretries = 5\n"
    expect(row(page, "fifteen").and_(page.locator(".undone"))).to_be_visible()

    desk.envhost("exec", "echo live > live; exit 7", code=7)
    expect(row(page, "echo live")).to_contain_text("exit 7")
    expect(lines(page, "added")).to_have_text(["fifteen"])

    for name in "ab":
        desk.envhost("fork", name)
        desk.envhost("--fork", name, "exec", f"echo from {name} > answer")
    page.get_by_role("link", name="Forks").click()
    expect(lines(page, "added")).to_have_text(["from a", "from b"])
    page.get_by_role("region", name="b").get_by_role("button", name="Merge").click()
    confirm(page, "Merge")
    assert desk.sh("cat answer") == "from b\n"
    page.get_by_role("region", name="a").get_by_role("button", name="Merge").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("answer")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert desk.sh("cat answer") == "from b\n"


def test_an_earlier_turn_is_shown_and_undone_without_others_work(desk, claude, page, open_ui):
    other = Claude(desk, "two")
    other.prompt("Another task")
    claude.prompt("First task")
    claude.bash("echo 1 > a")
    other.bash("echo 2 > theirs")
    desk.sh("echo 3 > mine")
    claude.bash("echo 4 > b")
    claude.prompt("Second task")
    claude.bash("echo 5 > c")
    open_ui()
    row(page, "First task").click()
    expect(page.locator(".card .name")).to_have_text(["a", "b"])
    row(page, "Second task").click(modifiers=["Shift"])
    expect(page.locator(".card .name")).to_have_text(["a", "b", "c", "mine", "theirs"])
    page.go_back()
    expect(page.locator(".card .name")).to_have_text(["a", "b"])
    end = claude.begin("sleep 9")
    page.keyboard.press("u")
    expect(page.get_by_role("dialog")).to_contain_text("sleep 9 is still running")
    expect(page.get_by_role("dialog").get_by_title("deleted")).to_have_count(2)
    end()
    page.get_by_role("button", name="Undo turn anyway").click()
    confirm(page, "Undo turn")
    assert desk.sh("ls") == "c\nmine\ntheirs\n"
    page.keyboard.press("U")
    confirm(page, "Redo")
    assert desk.sh("ls") == "a\nb\nc\nmine\ntheirs\n"


def test_a_conflict_that_arises_during_the_preview_is_shown_first(desk, page, open_ui):
    desk.envhost("exec", "echo agent > a")
    open_ui()
    page.get_by_role("button", name="Undo step").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("1 path will change")
    desk.sh("echo mine > a")
    dialog.get_by_role("button", name="Undo step").click()
    expect(dialog).to_contain_text("changed meanwhile")
    expect(dialog.get_by_role("alert")).to_contain_text('"a" has changed since')
    assert desk.sh("cat a") == "mine\n"
    confirm(page, "Undo step anyway")
    assert desk.sh("ls") == ""
    page.get_by_role("button", name="Redo").click()
    confirm(page, "Redo")
    assert desk.sh("cat a") == "mine\n"


def test_search_keys_ranges_and_one_files_history(desk, worked, page, open_ui):
    open_ui()
    expect(lines(page, "added")).to_have_text(["two"])
    page.keyboard.press("j")
    expect(lines(page, "removed")).to_have_text(["notes"])
    row(page, "fifteen").click(modifiers=["Shift"])
    expect(page.locator(".card .name")).to_have_text([".env", "lines", "mine"])
    expect(page.locator(".card").first).to_contain_text("contents are hidden")
    assert "hush" not in page.locator(".diffs").inner_text()
    page.get_by_label("Show ignored files").check()
    expect(lines(page, "added").first).to_have_text("KEY=hush")
    page.get_by_role("button", name="11 unchanged lines").click()
    expect(page.locator("table.split td.code.same").first).to_have_text("1")
    page.keyboard.press("s")
    expect(page.locator("table.split")).to_have_count(0)

    page.locator(".card", has_text="lines").get_by_role("link", name="History").click()
    expect(page.locator(".row .title")).to_contain_text(["two", "fifteen"])
    expect(page.locator(".row")).to_have_count(2)
    row(page, "fifteen").click()
    expect(lines(page, "added")).to_have_text(["fifteen"])
    page.get_by_role("button", name="Restore file").click()
    confirm(page, "Restore")
    assert desk.sh("seq 30 | cmp - lines; cat app.py") == "retries = 5\n"

    page.get_by_role("button", name="Close").click()
    page.keyboard.press("/")
    page.keyboard.type("MINE")
    expect(page.locator(".row .title")).to_have_text(["Outside work"])
    page.keyboard.type(" and more")
    expect(page.get_by_text("No step matches.")).to_be_visible()


def test_pictures_line_endings_and_what_undo_cannot_bring_back(desk, page, open_ui):
    (desk.project / "logo.png").write_bytes(image_bytes(size=(3, 2)))
    (desk.home / "new.png").write_bytes(image_bytes(size=(5, 4)))
    desk.sh(r"printf 'a\r\nb' > text; touch dump")
    (desk.home / ".config/envhost").mkdir(parents=True)
    (desk.home / ".config/envhost/envhost.toml").write_text('checkpoint.exclude = ["dump"]')
    desk.envhost("exec", r"cp ../new.png logo.png; printf 'a\nb\n' > text; rm dump")
    open_ui()
    expect(page.locator("figcaption")).to_contain_text(["Before · 3 \xd7 2", "After · 5 \xd7 4"])
    expect(page.locator(".ending")).to_have_text(["CRLF", "no line break"])
    expect(page.locator(".review .notice.bad")).to_contain_text("dump")


def test_older_steps_load_as_the_list_scrolls_and_stay_when_a_new_one_arrives(desk, page, open_ui):
    open_ui()
    expect(page.get_by_text("Nothing has happened here yet")).to_be_visible()
    desk.sh(f'for n in $(seq 70); do {desk.program} exec "echo $n > n"; done')
    expect(page.locator(".row").first).to_contain_text("echo 70")
    page.reload()
    expect(page.locator(".row")).to_have_count(50)
    page.locator(".row").last.scroll_into_view_if_needed()
    expect(page.locator(".row")).to_have_count(70)
    desk.envhost("exec", "echo 71 > n")
    expect(page.locator(".row .title")).to_have_text([f"echo {n} > n" for n in range(71, 0, -1)])


def test_a_restore_asks_again_only_if_its_own_files_changed_during_the_preview(desk, page, open_ui):
    desk.sh("echo old > a")
    desk.envhost("exec", "echo agent > a; echo odd > \"$(printf 'b\\377')\"")
    open_ui()
    expect(lines(page, "added")).to_have_text(["agent", "odd"])
    page.get_by_role("button", name="Restore file").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("1 path will change")
    desk.sh("echo mine >> a")
    dialog.get_by_role("button", name="Restore").click()
    expect(dialog).to_contain_text("changed meanwhile")
    assert desk.sh("cat a") == "agent\nmine\n"
    desk.sh("touch unrelated")
    confirm(page, "Restore")
    assert desk.sh("cat a unrelated") == "old\n"


def test_a_comparison_with_the_present_follows_it(desk, page, open_ui):
    desk.envhost("exec", "touch a")
    open_ui()
    page.get_by_role("button", name="Compare").click()
    desk.sh("touch b")
    page.get_by_role("button", name="The present").click()
    expect(page.locator(".card .name")).to_have_text(["a", "b"])
    desk.envhost("exec", "touch c")
    expect(page.locator(".card .name")).to_have_text(["a", "b", "c"])
