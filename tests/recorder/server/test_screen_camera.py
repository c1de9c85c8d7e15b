"""The participant's page of a recorder that films, in real Chromium."""

from playwright.async_api import expect

from lipcmd_collect.study.participants.enrolment import change_consent, require_consent
from tests.recorder.server.test_screen_page import SMALL, button, tap
from tests.support.browser import chromium, headed
from tests.support.filming import filming_recorder
from tests.support.footage import VIDEO, make_video_study
from tests.support.studies import NO_PRACTICE


async def test_from_consent_to_a_view_that_fades_in_a_take_and_is_erased_after(study):
    study = make_video_study(study.root, VIDEO, extra=NO_PRACTICE)
    change_consent(study, "p01", "record")
    async with filming_recorder(study, 1, real=True) as (served, camera), chromium() as browser:
        page = await browser.open(served.server.page_url("/screen"), SMALL)
        await button(page, "p01 no consent to video").click()
        await tap(page, "Agrees to what is ticked")
        await expect(page.get_by_role("alert")).to_contain_text("Nothing is ticked")
        await page.locator("#filming").get_by_label("Video:").press("Space")
        await tap(page, "Agrees to what is ticked")
        await tap(page, "p01 0 of")
        await headed(page, "Get ready")
        canvas = page.locator("canvas")
        await expect(canvas).to_have_attribute("width", "96")
        word = await page.locator("#frame").bounding_box()
        camera.scene.participant = None
        await expect(page.get_by_role("status")).to_contain_text("No face is seen.")
        assert await page.locator("#frame").bounding_box() == word
        camera.scene.participant = "p01"
        faded = page.wait_for_function("() => getComputedStyle(camera).opacity < 0.5")
        await tap(page, "START")
        await faded
        await tap(page, "Pause")
        await tap(page, "Leave")
        await headed(page, "Who is recording?")
        await expect(canvas).to_be_hidden()
        await expect(canvas).to_have_attribute("width", "1")
    assert require_consent(study, "p01").covers == ("video",)
