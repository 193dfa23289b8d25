"""Draws the README's chart from the measurements that `run.py --json` wrote: `chart.py FILE > docs/speed.svg`."""

import json
import sys
from pathlib import Path

WIDTH, LEFT, ROW, PIXELS_A_SECOND = 640, 90, 34, 430
STYLE = """<style>
text { font: 12px sans-serif; fill: #444 } .inlay { fill: #1f6feb } .peer { fill: #b6bcc4 }
@media (prefers-color-scheme: dark) { text { fill: #ccc } .peer { fill: #606872 } }
</style>"""


def main() -> None:
    speeds, floors = json.loads(Path(sys.argv[1]).read_text())["convert"]
    headlines = {row[0] for row in floors["rows"]}
    results = [dict(zip(speeds["header"], row, strict=True)) for row in speeds["rows"] if row[0] in headlines]
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {ROW * len(results)}" width="{WIDTH}">')
    print(STYLE)
    for row, result in enumerate(results):
        times = {name[:-2]: float(cell) for name, cell in result.items() if name.endswith(" s") and cell[0].isdigit()}
        peer = min(times.keys() - {"inlay"}, key=times.__getitem__)
        print(f'<text x="{LEFT - 8}" y="{ROW * row + 18}" text-anchor="end">{result["case"]}</text>')
        for y, kind, tool in [(ROW * row, "inlay", "inlay"), (ROW * row + 14, "peer", peer)]:
            length = round(times[tool] * PIXELS_A_SECOND)
            print(f'<rect class="{kind}" x="{LEFT}" y="{y}" width="{length}" height="13"/>')
            print(f'<text x="{LEFT + length + 5}" y="{y + 11}">{tool} {times[tool]:.2f} s</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
