"""Words that are hard to label, and a check of a page's labels as Chromium lays them out."""

from tests.support.browser import DESKTOP

SCREENS = [{"width": 320, "height": 568}, {"width": 568, "height": 320}, DESKTOP]
_LONG = "please tell me what the weather will be like " * 5
HARD_WORDS = [
    "turn the lights on",
    "turn the lights off",
    f"{_LONG}today {_LONG}".strip(),
    f"{_LONG}tomorrow {_LONG}".strip(),
    "W" * 500,
    "W" * 499,
    "مِنْ فَضْلِكَ شَغِّلِ الْأَضْوَاءَ فِي غُرْفَةِ الْجُلُوسِ الْآنَ",
    "مِنْ فَضْلِكَ شَغِّلِ الْأَضْوَاءَ فِي غُرْفَةِ النَّوْمِ الْآنَ",
    "すみませんがリビングのでんきをつけてください",
    "すみませんがリビングのでんきをけしてください",
]

_FAULTS = """() => {
  const faults = [], root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push("The page scrolls sideways.");
  for (const chart of document.querySelectorAll(".cells, .boxes, .columns, .rows, .maps, .wrong")) {
    const labels = [...chart.querySelectorAll(".label")];
    const frame = chart.closest(".scroll, section"), edge = frame.getBoundingClientRect();
    const boxes = labels.map(label => label.getBoundingClientRect());
    labels.forEach((label, at) => {
      const box = boxes[at], text = label.innerText;
      const part = [label, ...label.children];
      if (part.some(p => p.scrollWidth > p.clientWidth + 1 || p.scrollHeight > p.clientHeight + 1)
          || box.left < edge.left - 1 || box.right > edge.left + frame.scrollWidth + 1
          || box.top < edge.top - 1 || box.bottom > edge.bottom + 1)
        faults.push(`Clipped: ${text}`);
      if (chart.matches(".wrong")) return;  // Running text, in which a word may come twice.
      boxes.slice(0, at).forEach((other, before) => {
        const across = Math.min(box.right, other.right) - Math.max(box.left, other.left);
        const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
        if (across > 0.5 && down > 0.5) faults.push(`Collides: ${text}`);
        if (labels[before].innerText === text) faults.push(`Twice: ${text}`);
      });
    });
  }
  return faults;
}"""


async def label_faults(page):
    await page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert await page.locator(".label").count()
    return await page.evaluate(_FAULTS)
