"""An analyst's way through the console, in a browser, by its own links and buttons."""

from playwright.async_api import expect

from tests.harness import TOKEN, track, until

SHEET = b"""Event Name,Property Name,Data Type,Required
Order Completed,order_id,string,yes
,total,number,yes
"""


async def follow(page, *links):
    for name in links:
        await page.get_by_role("link", name=name).first.click()
        await page.wait_for_load_state()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()
    await page.wait_for_load_state()


async def test_from_a_spreadsheet_to_a_recovered_order(gateway, admin, receiver, page):
    gateway.source["settings"] = {"unplanned_events": "drop"}
    gateway.config["trackers"] = {"orders": {"entity": "order", "paths": ["properties.order_id"]}}
    await gateway.start()
    main = page.locator("main")
    await page.goto(gateway.admin_url)
    await page.get_by_label("Token").fill(TOKEN)
    await press(page, "Sign in")

    await follow(page, "Plans", "Upload a file")
    sheet = {"name": "Checkout.csv", "mimeType": "text/csv", "buffer": SHEET}
    await page.locator("input[type=file]").set_input_files(sheet)
    await press(page, "Upload")
    await expect(main).to_contain_text("Created Checkout")
    await press(page, "Link")
    await expect(main).to_contain_text("This plan")

    shipped = track("Parcel Shipped", order_id="1234")
    await gateway.send(track(order_id="1234", total=20), track(order_id="77", total="9"), shipped)
    assert (await gateway.settled())["dropped"] == 1

    async def are_counted():
        return (await admin("GET /v2/sources/shop/violations"))["total"] == 2

    await until(are_counted, "the violations")
    await follow(page, "shop", "Violations", "total")
    await expect(main.locator("mark").first).to_contain_text("total")

    await follow(page, "Violations")
    await page.get_by_role("checkbox", name="Parcel Shipped").check()
    await press(page, "Add to plan…")
    await press(page, "Publish version 2")
    await expect(main).to_contain_text("checked against version 2")

    await follow(page, "Settings")
    await press(page, "Make strict…")
    await expect(main).to_contain_text("Stored events tried")
    await expect(main.get_by_role("row", name="Order Completed")).to_contain_text("total")
    await press(page, "Save these settings")
    await expect(main).to_contain_text("Saved.")

    await follow(page, "Quarantine")
    await expect(main).to_contain_text("Parcel Shipped")
    await press(page, "Preview")
    await expect(main).to_contain_text("Nothing has changed yet")
    assert shipped["messageId"] not in receiver.ids
    await press(page, "Replay them")
    await until(lambda: shipped["messageId"] in receiver.ids, "the replayed event")
    await follow(page, "Back to the quarantine")
    await expect(main).not_to_contain_text("Parcel Shipped")

    async def is_indexed():
        return not (await gateway.settled())["entities"]["behind"]

    await until(is_indexed, "the entity index")
    await follow(page, "Tracked data")
    await page.get_by_label("Entity type").select_option("order")
    await page.get_by_role("searchbox").press_sequentially("12")
    await page.wait_for_url("**prefix=12")
    await expect(main.get_by_role("link", name="77", exact=True)).to_have_count(0)
    await follow(page, "1234")
    await expect(main).to_contain_text("Order Completed")
    await expect(main.locator(".entry", has_text="Parcel Shipped").first).to_contain_text(
        "Delivered"
    )
