"""Results as bars in SVG. It has no background, and its colours can be read on white and on black."""

from html import escape

from results import COMMAND, Result

WIDTH, LEFT = 760, 200
# Thalweg's bars leave more room, for their longer labels.
LONGEST, OUR_LONGEST = 490, 330
TOP, BAR, PITCH, GAP = 44, 11, 14, 14
INK, OURS, PEERS = "#737b85", "#1a8cd8", ["#c9973a", "#8f9aa6", "#9b7fc4", "#5fa37a"]


def plot(results: dict[str, Result], caption: str) -> str:
    """Takes the results by their titles. All bars have one scale."""
    sides = {title: {COMMAND: result.ours[COMMAND], **result.peers} for title, result in results.items()}
    peers = sorted({peer for result in results.values() for peer in result.peers})
    colours = {COMMAND: OURS} | {peer: PEERS[at % len(PEERS)] for at, peer in enumerate(peers)}
    scale = min(
        (OUR_LONGEST if side == COMMAND else LONGEST) / cost.seconds
        for costs in sides.values()
        for side, cost in costs.items()
    )

    shapes = []
    for at, (side, colour) in enumerate(colours.items()):
        shapes += [bar(LEFT + at * 90, 10, BAR, colour), text(LEFT + at * 90 + 16, 20, side)]
    y = TOP
    for title, costs in sides.items():
        shapes.append(text(LEFT - 12, y + len(costs) * PITCH / 2 + 3, title, 'text-anchor="end" font-size="14"'))
        for side, cost in costs.items():
            label, style = cost.time + "*" * cost.reused, 'font-size="11"'
            if side == COMMAND and results[title].peers:
                label += f" · {results[title].ratio:.1f}× as fast as {results[title].fastest}"
                style += f' font-weight="600" fill="{OURS}"'
            length = cost.seconds * scale
            shapes += [bar(LEFT, y, length, colours[side]), text(LEFT + length + 6, y + BAR - 1.5, label, style)]
            y += PITCH
        y += GAP
    if any(cost.reused for costs in sides.values() for cost in costs.values()):
        caption += " * From an earlier run."
    shapes.append(text(LEFT, y + 8, caption, 'font-size="12"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 18}" viewBox="0 0 {WIDTH} {y + 18}"',
            f'  role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">',
            f"<title>{escape(caption)}</title>",
            *shapes,
            "</svg>\n",
        ]
    )


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR}" rx="2" fill="{colour}"/>'


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'
