from starmass.ui import escape_markdown, format_message


def test_format_message_removes_command_line_flags():
    assert format_message("Give a rule (--rough-redshifts CONDITION).") == "Give a rule."
    assert format_message("--rough-redshifts takes auto") == "“Rough redshifts” takes auto"


def test_escape_markdown_formats_urls_as_code():
    assert (
        escape_markdown("fetch https://a.org/b_c.csv now") == "fetch ` https://a.org/b_c.csv ` now"
    )
    assert escape_markdown("``a@b.c`` *x*") == r"``` ``a@b.c`` ``` \*x\*"
