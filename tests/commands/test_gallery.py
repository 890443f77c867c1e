"""The gallery, in headless Chromium."""

from tests.toy import write_photo

MARKUP = '</dd><script>document.title = "ran"</script><b>A dog</b>'


def test_it_shows_captions_as_text_and_no_path_above_the_folder(caption, page, tmp_path):
    home = tmp_path / "alice"
    names = ["<i>.png", "2023/a.png", "2024/a.png"]
    for name in names:
        write_photo(home / "Pictures" / name, 9)
    alone = write_photo(home / "Desktop/alone.png", 9)
    flags = ["--style=factual", f"--context={MARKUP}", "--output=gallery.html"]
    assert caption(*flags, home / "Pictures", alone).status == 0

    page.goto((tmp_path / "gallery.html").as_uri())
    assert page.locator(".soft").all_inner_texts() == [*names, "alone.png"]
    assert "alice" not in page.content()
    assert page.locator("dd").all_inner_texts() == [f"Level 9. {MARKUP}"] * 4
    assert page.title() == "Captions"
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.wait_for_function("document.images[0].naturalWidth > 0")
