"""The files for Prometheus, Alertmanager and Grafana."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
GROUPS = yaml.safe_load((DEPLOY / "prometheus" / "rules.yml").read_text())["groups"]
RULES = {rule.get("alert") or rule["record"]: rule for group in GROUPS for rule in group["rules"]}
ALERTS = {name for name, rule in RULES.items() if "alert" in rule}


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"This test needs {command[0]}, from the packages prometheus and prometheus-alertmanager.")
    done = subprocess.run(command, cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_rules_pass_their_unit_tests():
    assert "SUCCESS" in output_of("promtool", "test", "rules", "rules.test.yml")


def test_each_rule_is_tested_both_firing_and_quiet():
    tests = yaml.safe_load((DEPLOY / "prometheus" / "rules.test.yml").read_text())["tests"]
    cases = {(case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]}
    assert cases == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_each_rule_says_what_to_do_and_is_in_the_manual():
    assert all(RULES[name]["annotations"].keys() == {"summary", "action"} for name in ALERTS)
    assert (
        set(re.findall(r"^\| `(Nodewake\w+)`", (DEPLOY.parent / "docs" / "monitoring.md").read_text(), re.M)) == ALERTS
    )


def test_the_example_configurations_are_valid():
    assert f"{len(RULES)} rules found" in output_of("promtool", "check", "config", "prometheus.yml")
    assert "SUCCESS" in output_of("amtool", "check-config", "alertmanager.yml")


def test_the_grafana_dashboard_is_current_and_judges_age_as_the_rules_do():
    committed = (DEPLOY / "grafana" / "nodewake.json").read_text()
    assert output_of(sys.executable, DEPLOY / "grafana" / "generate.py") == committed, "Run make grafana."
    assert RULES["network:nodewake_allowed_age:seconds"]["expr"] in committed
