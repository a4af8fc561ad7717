def test_paper_page_has_no_simulated_badge(open_page):
    assert not any("Simulated" in text.value for text in open_page("paper").markdown)
