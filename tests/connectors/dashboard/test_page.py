"""The page in a real browser. tests/e2e/test_dashboard.py drives it on real jobs."""

import json
import re
import time
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from nodewake.connectors.outputs.formats import json_messages
from nodewake.models.alerts import FindingAlert
from nodewake.models.mishaps import Mishap
from nodewake.models.stream.readings import Missed

FEEDER = "<b>feeder & co"
TOKEN = "0123456789abcdef"
# How many pixels of a map have the colour of an alarm, in its left half and in its right.
ALARMED = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), counts = [0, 0];
  for (let at = 0; at < data.length; at += 4)
    if (data[at] > data[at + 2] + 100 && data[at + 3] > 60) counts[+((at / 4) % canvas.width > canvas.width / 2)]++;
  return counts;
}"""


def test_the_overview_follows_alerts_stale_data_and_a_lost_connection(page, served, town):
    page.goto(served.site.address)
    verdict, banners = page.locator(".verdict h1"), page.get_by_role("alert")
    expect(verdict).to_have_text("No alert is open")
    expect(banners).to_be_empty()

    served.feeder.clock_s = lambda: time.time() + 130
    expect(verdict).to_have_text(f"No fresh data from {FEEDER}")
    expect(banners).to_contain_text("no data for 2 min")
    served.problems.append("the broker does not answer")
    expect(banners).to_contain_text("the broker does not answer")

    served.raise_alert(town.alert())
    expect(verdict).to_have_text("1 fault to acknowledge")
    expect(page.locator(".sure")).to_contain_text("80%")
    expect(page).to_have_title("(1) Stale data · Nodewake")

    served.stop()
    expect(banners).to_contain_text("No connection")
    expect(verdict).to_have_text("The state of the networks is unknown")
    expect(page.locator(".badge")).to_have_text(["Unknown"] * 2)


def test_a_fault_lights_its_candidates_by_probability(page, served, town, eventually):
    page.goto(f"{served.site.address}/#/grid?network={quote(FEEDER)}")
    expect(page.get_by_role("row").last).to_contain_text("0.950")
    assert page.locator("canvas").evaluate(ALARMED) == [0, 0]
    served.raise_alert(town.alert(line=None))
    unlikely, likely = eventually(lambda: all(counts := page.locator("canvas").evaluate(ALARMED)) and counts)
    assert likely > 2 * unlikely


def test_names_and_notes_stay_text_in_every_view(page, served, town):
    fault, stuck = served.raise_alert(town.alert()), served.raise_alert(town.alert("sensor"))
    served.act(fault, "confirm", bus=town.markup, note=town.markup).raise_for_status()
    views = {
        "": ".chip",
        "alerts": ".what",
        f"grid?network={quote(FEEDER)}": "tbody th",
        f"sensors?network=roads&sensor={quote(town.roads.sensors[1])}": ".chart h2",
        f"alert?id={quote(stuck)}": ".facts",
        f"alert?id={quote(fault)}": ".log li",
    }
    for view, holder in views.items():
        page.goto(f"{served.site.address}/#/{view}")
        expect(page.locator(holder).first).to_contain_text('<img src=x onerror="window.hacked=1">')
        assert page.locator("main img, a[href=x]").count() == 0
    page.locator(".chart .point").last.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(town.markup)
    assert page.evaluate("window.hacked") is None


def test_the_roads_view_follows_its_controls_and_can_be_linked_to(page, served, town):
    page.goto(f"{served.site.address}/#/sensors?network=roads")
    page.get_by_label("Horizon").fill("4")
    page.get_by_label("Find a sensor").fill("proto")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("ahead=4&sensor=__proto__"))
    page.reload()
    local = datetime.fromtimestamp(300 * (town.tick + 4), ZoneInfo("America/Los_Angeles"))
    expect(page.locator(".map header")).to_contain_text(f"In 20 min{local:%Y-%m-%d %H:%M:%S %Z}")
    expect(page.locator(".rank b")).to_have_text(["13.5", "23.5", "33.5"])
    expect(page.locator(".error .bar b")).to_have_text(["0.500", "4.00"])
    expect(page.locator(".legendtext")).to_have_text(["Readings", "Forecast 20 min before", "Forecast", "90% interval"])
    assert page.locator("data-chart").evaluate("chart => chart.data[2].y") == [30.5, 31.5, 32.5, 33.5]
    page.locator("canvas").click()  # in the middle
    expect(page.locator(".chart h2")).to_have_text(town.roads.sensors[1])


def test_alerts_are_filtered_silenced_resolved_and_exported(page, served, town):
    old, new = served.raise_alert(town.alert(age_s=5 * 86400)), served.raise_alert(town.alert(summary="New"))
    served.raise_alert(town.alert("sensor"))
    page.goto(f"{served.site.address}/#/alerts")
    rows = page.locator(".alert-row")
    expect(rows).to_have_count(3)
    page.get_by_label("Kind").select_option("fault")
    expect(rows).to_have_count(2)
    page.get_by_label("Select all").check()
    page.get_by_label("Silence").select_option("for 1 h")
    expect(rows.locator(".standing")).to_contain_text(["Silenced until"] * 2)

    page.get_by_label("To this day").fill(time.strftime("%Y-%m-%d", time.gmtime(time.time() - 5 * 86400)))
    expect(rows).to_have_count(1)
    rows.get_by_label("Select").check()
    page.get_by_role("button", name="Resolve", exact=True).click()
    expect(page.get_by_text("No alert matches.")).to_be_visible()
    assert [served.get("alert", id=id)["status"] for id in (old, new)] == ["resolved", "firing"]
    page.get_by_role("button", name="Resolved").click()
    expect(rows).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    text = download.value.path().read_text()
    assert (old in text, new in text) == (True, False)


def test_typing_survives_new_alerts_and_a_wrong_place_is_told(page, served, town):
    id = served.raise_alert(town.alert())
    page.goto(served.site.link(id))
    page.get_by_label("Note").press_sequentially("a tree, ")  # with keys that are shortcuts elsewhere
    served.raise_alert(town.alert("sensor"))
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    page.keyboard.type("lying\n")
    expect(page.locator(".log li p")).to_have_text("a tree, lying")

    page.get_by_label("Bus").fill("9")
    page.get_by_role("button", name="Record").click()
    expect(page.locator(".toast")).to_contain_text("Not saved. The grid has no bus 9.")
    page.get_by_label("Bus").fill("2")
    page.get_by_label("Line").select_option("l12")
    page.get_by_label("Metres").fill("80")
    page.get_by_role("button", name="Record").click()
    expect(page.locator(".recorded b")).to_have_text("Bus 2, 80 m along l12")
    assert served.get("alert", id=id)["acknowledged"] is None


def test_the_keyboard_alone_will_do(page, served, town):
    first = served.raise_alert(town.alert(summary="First"))
    page.goto(served.site.address)
    expect(page.locator(".alert-row")).to_have_count(1)
    page.keyboard.press("j")
    second = served.raise_alert(town.alert(summary="Second"))
    expect(page.locator(".summary")).to_have_text(["Second", "First"])
    page.keyboard.press("a")  # the one that has the focus, though another has taken its place
    expect(page.locator(".standing")).to_have_text(["Acknowledge", "Acknowledged"])
    assert [bool(served.get("alert", id=id)["acknowledged"]) for id in (first, second)] == [True, False]
    for keys, heading in (("k Enter", "Second"), ("]", "roads"), ("]", FEEDER), ("l", "Alerts")):
        for key in keys.split():
            page.keyboard.press(key)
        expect(page.locator("h1")).to_have_text(heading)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def hold(page, pattern):
    """Such requests get no answer until the test gives one."""
    held = []
    page.route(re.compile(pattern), lambda route: held.append(route))
    return held


@pytest.mark.parametrize("settings", ["at=soon", "at=5", "at=2020-01-01T00:00:00Z", "state=x&kind=y&page=-3"])
def test_a_wrong_address_hides_no_alert(page, served, town, settings):
    served.raise_alert(town.alert())
    page.goto(f"{served.site.address}/#/alerts?{settings}")
    expect(page.locator(".alert-row")).to_have_count(1)
    expect(page).to_have_title("(1) Nodewake")


def test_a_view_that_fails_says_so_and_the_counts_go_on(browser, served, town):
    with browser.new_page() as page:
        page.route("**/api/network?*", lambda route: route.fulfill(json={"forecast": {}}))
        page.goto(f"{served.site.address}/#/sensors?network=roads")
        expect(page.get_by_role("alert")).to_contain_text("The view could not be drawn")
        served.raise_alert(town.alert())
        expect(page.locator(".count")).to_have_text("1")


def test_a_note_being_typed_survives_a_failed_request_a_restart_and_a_sleep(page, served, town):
    page.clock.install()
    page.goto(served.site.link(id := served.raise_alert(town.alert())))
    page.get_by_label("Note").fill("half a")
    page.route("**/api/alert?*", lambda route: route.abort())
    served.act(id, "acknowledge")
    expect(page.get_by_role("alert")).to_contain_text("This view is out of date")
    served.site.app.state.room.run = "another"
    page.clock.fast_forward("10:00")
    page.unroute("**/api/alert?*")
    expect(page.locator(".state")).to_have_text("Acknowledged")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(page.get_by_label("Note")).to_have_value("half a")


def test_values_keep_their_own_label_until_others_come(page, served):
    page.goto(f"{served.site.address}/#/sensors?network=roads")
    titles = page.locator(".map h2, .error header .muted, .extremes header .muted")
    expect(page.locator(".legendtext").nth(1)).to_have_text("Forecast 10 min before")
    held = hold(page, "api/.*ahead=4")
    page.get_by_label("Horizon").fill("4")
    expect(page).to_have_url(re.compile("ahead=4"))
    expect(titles).to_have_text(["Now", "10 min ahead", "now"])
    expect(page.locator(".legendtext").nth(1)).to_have_text("Forecast 10 min before")
    for route in held:
        route.continue_()
    expect(titles).to_have_text(["In 20 min", "20 min ahead", "in 20 min"])


def test_old_readings_are_not_shown_as_current(page, served, town):
    served.raise_alert(town.alert("sensor", sensor="a", condition="silent"))
    served.raise_alert(town.alert("sensor", network=FEEDER, sensor=town.markup, condition="silent"))
    page.goto(f"{served.site.address}/#/grid?network={quote(FEEDER)}")
    expect(page.locator("td")).to_have_text(["\N{EN DASH}"])
    page.goto(f"{served.site.address}/#/sensors?network=roads")
    expect(page.locator(".rank b")).to_have_text(["19", "29"])
    served.roads.clock_s = lambda: time.time() + 3600
    expect(page.locator(".map h2")).to_have_text("Last data")
    expect(page.locator(".picture")).to_have_css("filter", "grayscale(1)")


def test_a_click_does_not_land_on_an_alert_that_has_just_slid_under_it(page, served, town):
    page.add_init_script("performance.now = () => window.now ?? 0")
    served.raise_alert(town.alert(summary="Seen"))
    page.goto(f"{served.site.address}/#/alerts")
    page.get_by_role("button", name="Acknowledge", exact=True).hover()
    served.raise_alert(town.alert(summary="Unseen"))
    expect(page.locator(".summary")).to_have_text(["Unseen", "Seen"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".toast")).to_contain_text("The list moved")
    assert served.get("alerts", state="unacknowledged")["total"] == 2
    page.evaluate("window.now = 1000")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".standing")).to_have_text(["Acknowledged", "Acknowledge"])


def test_no_slip_of_the_hand_acts(page, served, town):
    page.goto(served.site.link(id := served.raise_alert(town.alert())))
    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_role("button", name="Undo").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("Silence").press("ArrowDown")
    page.keyboard.press("Escape")
    page.get_by_label("Note").fill("done")
    page.get_by_label("Note").press("Enter")
    expect(page.locator(".log li p")).to_have_text("done")
    assert [entry["action"] for entry in served.get("alert", id=id)["log"]] == ["acknowledge", "note"]


def test_ticks_end_with_their_list(page, served, town):
    served.raise_alert(town.alert())
    page.goto(f"{served.site.address}/#/alerts")
    page.get_by_label("Select all").check()
    expect(page.locator(".history h2")).to_have_text("1 selected")
    page.get_by_label("Kind").select_option("fault")
    expect(page.locator(".history h2")).to_have_text("1 alert")


def test_the_wheel_scrolls_a_long_page_until_its_map_is_clicked(page, served, town):
    page.set_viewport_size({"width": 1200, "height": 700})
    page.goto(served.site.link(served.raise_alert(town.alert())))
    taken = "canvas => !canvas.dispatchEvent(new WheelEvent('wheel', { deltaY: 100, cancelable: true }))"
    assert not page.locator("canvas").evaluate(taken)
    page.locator("canvas").click()
    assert page.locator("canvas").evaluate(taken)


def test_faults_that_are_withdrawn_unplaced_or_of_a_former_network_say_so(page, served, town):
    cases = {
        "it was no fault": {"withdrawn": True, "status": "resolved"},
        "cannot place it": {"bus": None, "line": None, "candidates": [], "evidence": None},
        "no longer watched": {"network": "former"},
    }
    for text, fields in cases.items():
        page.goto(served.site.link(served.raise_alert(town.alert(**fields))))
        expect(page.locator("main")).to_contain_text(text)


def test_a_time_axis_keeps_round_hours_over_a_clock_change(page, served):
    page.goto(served.site.address)
    ticks = """async (times) =>
      (await import("./drawing/chart.js")).timeAxis(...times.map(Date.parse), "America/New_York", 500).ticktext"""
    days = page.evaluate(ticks, ["2019-11-02T04:00Z", "2019-11-04T05:00Z"])
    hours = page.evaluate(ticks, ["2019-11-03T04:00Z", "2019-11-03T08:00Z"])
    assert days == ["11-02", "12:00", "11-03", "12:00", "11-04"]
    assert hours == ["11-03", "01:00", "01:00", "02:00", "03:00"]


def test_the_theme_follows_the_system_until_it_is_chosen(page, served):
    page.emulate_media(color_scheme="dark")
    page.goto(served.site.address)
    expect(page.locator("body")).to_have_css("background-color", "rgb(11, 16, 23)")
    page.get_by_title("Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(242, 244, 248)")


def test_a_browser_with_the_token_can_act_and_another_page_in_it_cannot(page, serve, town, webhook):
    served = serve(TOKEN)
    id, address = served.raise_alert(town.alert()), served.site.address
    page.goto(address.replace("//", f"//operator:{TOKEN}@"))
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".standing")).to_have_text("Acknowledged")

    page.goto(webhook.url)  # any page on another port
    attempts = """async ([api, body]) => {
      const tried = (path, options) =>
        fetch(api + path, { credentials: "include", ...options }).then(it => it.type, () => "failed");
      const post = { method: "POST", body, headers: { "Content-Type": "application/json" } };
      return Promise.all([tried("alerts"), tried("actions", post), tried("actions", { ...post, mode: "no-cors" })]);
    }"""
    order = f'{{"ids": ["{id}"], "do": {{"action": "resolve"}}}}'
    assert page.evaluate(attempts, [f"{address}/api/", order]) == ["failed"] * 3
    assert served.desk.history.get(id)["status"] == "firing"


def test_an_alert_about_the_job_leads_the_overview_and_has_a_page(page, served, town):
    now_us = time.time_ns() // 1000
    gaps = Missed("deleted", 0, 1200, 1280), Missed("deleted", 1, 990, 1030)
    failed = FindingAlert(FEEDER, "m", Mishap(now_us - 10**6, "faults", f"ValueError: {town.markup}"))
    for alert in failed, FindingAlert("roads", "m", Mishap(now_us, "readings", missed=gaps)):
        served.raise_alert(json.loads(next(json_messages(alert))[1]))
    page.goto(served.site.address)
    expect(page.locator(".verdict h1")).to_have_text("2 job alerts to acknowledge")
    expect(page.locator(".card .badge")).to_have_text(["1 job alert"] * 2)
    page.locator(".verdict a").click()
    expect(page.locator(".facts")).to_contain_text("Partition 1: offsets 990 to 1029 were deleted")
    page.goto(f"{served.site.address}/#/alerts?kind=job")
    page.get_by_role("link", name="The fault locator has failed").click()
    expect(page.locator(".facts")).to_contain_text(town.markup)
