"""A backtest as one page, which needs no other file, no script and no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment

from nodewake.connectors.backtest.plots import plot_channel
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.findings import Findings

PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>Nodewake backtest</title>
<style>
  body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 66rem; margin: auto; }
  main { padding: 1rem; overflow-wrap: anywhere; }
  .warning { border-left: 6px solid #b00020; background: #fdecee; padding: 0.6rem 1rem; font-weight: 600; }
  .table { overflow-x: auto; overflow-wrap: normal; }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd; }
  tr > :last-child { text-align: left; }
  tbody tr:last-child { font-weight: 600; }
  svg { width: 100%; height: auto; }
</style>
<main>
<h1>Backtest</h1>
{% for warning in report.all_warnings %}<p class="warning">{{ warning }}</p>{% endfor %}
<p>{{ report.notes | join(" ") }}</p>
{% for found in report.findings %}
<h2>{{ found.title }}</h2>
<div class="table"><table>
<thead><tr>{% for cell in found.header %}<th>{{ cell }}</th>{% endfor %}</tr></thead>
<tbody>{% for row in found.rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}</tbody>
</table></div>
<ul>{% for sentence in found.sentences %}<li>{{ sentence }}</li>{% endfor %}</ul>
{{ plots[loop.index0] | safe }}
{% endfor %}
</main>
</html>
"""


@dataclass(frozen=True)
class Report:
    notes: Sequence[str]
    findings: Sequence[Findings]
    warnings: Sequence[str]  # about the backtest as a whole

    @property
    def all_warnings(self) -> list[str]:
        return [*self.warnings, *(warning for found in self.findings for warning in found.warnings)]


def write_report(report: Report, contest: Contest, path: Path) -> None:
    plots = [plot_channel(contest, found.channel) for found in report.findings]
    page = Environment(autoescape=True).from_string(PAGE).render(report=report, plots=plots)
    path.write_text(page, encoding="utf-8", errors="replace")
