import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gateway.cli import main

SHOP = Path(__file__).parents[2] / "plans" / "shop.yaml"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(*arguments):
    return CliRunner().invoke(main, ["plan", *map(str, arguments)], catch_exceptions=False)


def test_show_lists_the_events():
    shown = json.loads(plan("show", SHOP, "--json").stdout)
    first = shown["events"][0]
    assert (shown["name"], len(shown["events"])) == ("Shop", 14)
    assert (first["type"], first["name"]) == ("track", "Products Searched")
    row = plan("show", SHOP).stdout.splitlines()[3]
    assert row.split() == ["Products", "Searched", "4", "1", "refused"]


def test_lint_counts_what_the_importer_had_to_drop():
    schema = {"properties": {"properties": {"properties": {"a ": {"enum": []}}}}}
    rule = {"key": "E", "type": "TRACK", "version": 1, "jsonSchema": schema}
    Path("plan.json").write_text(json.dumps({"rules": [rule]}))
    result = plan("lint", "plan.json", "--json")
    rules = [finding["rule"] for finding in json.loads(result.stdout)["findings"]]
    assert (result.exit_code, rules) == (1, ["stray-space", "empty-enum"])
    assert "note: plan.json" in result.stderr
    clean = plan("lint", SHOP)
    assert (clean.exit_code, clean.stdout) == (0, "No findings.\n")


@pytest.mark.parametrize("target", ["out.yml", "out.json", "out.csv", "out.xlsx"])
def test_a_converted_plan_has_no_changes(target):
    assert plan("convert", SHOP, target).stdout == f"Wrote 14 events to {target}\n"
    assert plan("diff", SHOP, target).stdout == "No changes.\n"


def test_convert_needs_a_format_and_a_place():
    assert plan("convert", SHOP, "-", "--to", "yaml").stdout.startswith("name: Shop\n")
    unknown, nowhere = plan("convert", SHOP, "out.txt"), plan("convert", SHOP, "no/out.yaml")
    assert (unknown.exit_code, nowhere.exit_code) == (2, 2)
    assert "--to" in unknown.stderr
    assert "cannot be written" in nowhere.stderr


def test_diff_fails_on_a_breaking_change_only_when_asked():
    Path("new.yaml").write_text(SHOP.read_text().replace("max_length: 200", "max_length: 20"))
    result = plan("diff", SHOP, "new.yaml")
    assert result.exit_code == 0
    assert "query     changed  yes       maximum length changed from 200 to 20" in result.stdout
    assert result.stdout.endswith("1 change, 1 breaking\n")
    assert plan("diff", SHOP, "new.yaml", "--fail-on-breaking").exit_code == 1
    assert plan("diff", "new.yaml", SHOP, "--fail-on-breaking").exit_code == 0


@pytest.mark.parametrize("command", ["show", "lint"])
def test_a_missing_file_is_unusable(command):
    result = plan(command, "missing.yaml")
    assert (result.exit_code, result.stdout) == (2, "")


def test_check_reads_the_tab_that_it_is_given():
    plan("convert", SHOP, "shop.xlsx")
    Path("events.jsonl").write_text("{}")
    result = CliRunner().invoke(main, ["check", "shop.xlsx", "events.jsonl", "--sheet", "Absent"])
    assert result.exit_code == 2
    assert "Absent" in result.stderr
