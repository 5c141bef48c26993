"""Results as a Markdown table."""

from statistics import geometric_mean

from results import COMMAND, Result


def header(through: list[str]) -> str:
    titles = ["Job", COMMAND, *through, "Fastest peer", "Its cost", "Ratio"]
    return f"| {' | '.join(titles)} |\n|---|--:|{'--:|' * len(through)}---|--:|--:|"


def line(title: str, result: Result, through: list[str]) -> str:
    cells = [title, str(result.ours[COMMAND])]
    cells += [result.ours[side].time if side in result.ours else "" for side in through]
    if result.peers:
        cost = result.peers[result.fastest]
        cells += [
            f"{result.fastest} (earlier run)" if cost.reused else result.fastest,
            str(cost),
            f"{result.ratio:.2f}",
        ]
    else:
        cells += [""] * 3
    return f"| {' | '.join(cells)} |"


def summary(results: list[Result]) -> str:
    ratios = [result.ratio for result in results if result.peers]
    if len(ratios) < 2:
        return ""
    return f"\nThe geometric mean of these {len(ratios)} ratios is {geometric_mean(ratios):.2f}, and the least is {min(ratios):.2f}.\n"
