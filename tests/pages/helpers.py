"""Queries and actions that the page tests share, for AppTest and for Playwright."""

import json
import time

import pytest

# The two animation frames let the browser send the rerun request of a preceding input event.
IS_IDLE_SCRIPT = """async () => {
    await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return document.querySelector('[data-test-script-state="notRunning"] h1') !== null;
}"""


def get_text(app):
    """Return the Markdown, captions and subheaders of a page as one string."""
    assert not app.exception
    return " ".join(element.value for element in [*app.markdown, *app.caption, *app.subheader])


def get_markdown(app):
    """Return the Markdown of a page that shows no error."""
    assert not app.exception and not app.error
    return " ".join(element.value for element in app.markdown)


def get_settings(app):
    assert not app.exception
    return app.session_state["settings"]


def get_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def get_button(app, label_prefix):
    return next(button for button in app.button if button.label.startswith(label_prefix))


def click_button(app, label):
    get_widget(app.button, label).click().run()
    assert not app.exception


def get_figures(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


def get_trace(figure, name):
    return next(trace for trace in figure["data"] if trace.get("name") == name)


def wait_until(condition, description, timeout=120):
    """Poll `condition` until it is true. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"timed out after {timeout} s waiting until {description}")
        time.sleep(0.05)


def track_reruns(page):
    """Keep `page.rerun_state` in step with the messages on Streamlit's WebSocket.

    The DOM reports "notRunning" between a rerun request and the server's first reply, so it
    cannot tell alone whether an input has been processed.
    """
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

    def handle_sent(payload):
        if BackMsg.FromString(payload).HasField("rerun_script"):
            page.rerun_state = "requested"

    def handle_received(payload):
        message = ForwardMsg.FromString(payload)
        if message.HasField("new_session"):
            page.rerun_state = "running"
        elif message.HasField("script_finished") and page.rerun_state == "running":
            is_interrupted = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
            page.rerun_state = "requested" if is_interrupted else "finished"

    def handle_socket(socket):
        socket.on("framesent", handle_sent)
        socket.on("framereceived", handle_received)

    page.rerun_state = "requested"
    page.on("websocket", handle_socket)


def wait_until_idle(page):
    """Wait until every requested rerun has finished without an exception, and return `page`."""
    wait_until(
        lambda: page.evaluate(IS_IDLE_SCRIPT) and page.rerun_state == "finished",
        "the page's script has finished",
    )
    assert page.get_by_test_id("stException").count() == 0
    return page


def select_option(page, label, option):
    combobox = wait_until_idle(page).get_by_role("combobox", name=label)
    item = page.get_by_role("option", name=option).first

    def try_select():  # a scroll closes the list, and late charts can still shift the layout
        from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

        if not item.count():
            combobox.click()
        try:
            item.click(timeout=5000)
        except PlaywrightTimeoutError:
            return False
        return True

    wait_until(try_select, f"{option!r} is selected in {label!r}")
    wait_until_idle(page)


def enter_number(page, label, value):
    page.get_by_role("spinbutton", name=label).fill(str(value))
    page.keyboard.press("Enter")
    wait_until_idle(page)


def step_slider(page, key, label=None):
    """Press `key` on a slider. Its rerun is debounced, so wait for the URL to change."""
    previous_url = wait_until_idle(page).url
    page.get_by_role("slider", name=label).press(key)
    page.wait_for_function("url => location.href !== url", arg=previous_url)
    wait_until_idle(page)


def save_download(page, label, path):
    with page.expect_download() as event:
        page.get_by_role("button", name=label).click()
    event.value.save_as(path)
    return path
