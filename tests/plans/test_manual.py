"""The manual names every key, and its examples work."""

import re
import shutil

import pytest
from msgspec import inspect

import gateway
from gateway.config.load import load_setup
from gateway.config.model import Config
from gateway.plans.native_shape import PlanFile
from gateway.validation.formats import FORMATS
from tests.harness import ROOT

DOCS = ROOT / "docs"


def keys_of(shape, seen):
    if isinstance(shape, inspect.StructType) and shape.cls not in seen:
        seen.add(shape.cls)
        for field in shape.fields:
            yield field.encode_name
            yield from keys_of(field.type, seen)
    for inner in getattr(shape, "types", ()):
        yield from keys_of(inner, seen)
    for holder in ("item_type", "value_type"):
        if hasattr(shape, holder):
            yield from keys_of(getattr(shape, holder), seen)


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize(("shape", "pages"), [(Config, "*.md"), (PlanFile, "plans.md")])
def test_every_key_is_in_the_manual(shape, pages):
    manual = "".join(page.read_text() for page in DOCS.glob(pages))

    keys = keys_of(inspect.type_info(shape), set())

    assert [key for key in keys if not re.search(rf"[`.]{key}[`:.]", manual)] == []


def test_every_format_is_in_the_manual():
    assert [name for name in FORMATS if f"`{name}`" not in (DOCS / "plans.md").read_text()] == []


@pytest.mark.parametrize("language", ["yaml", "json"])
def test_the_example_plans_load(tmp_path, language):
    for example in examples("plans.md", language):
        (path := tmp_path / f"plan.{language}").write_text(example)

        assert gateway.load_plan(path).plan.rules


@pytest.mark.parametrize("page", ["configuration.md", "validation.md"])
def test_the_example_configs_load(tmp_path, page):
    shutil.copytree(ROOT / "plans", tmp_path / "plans")
    for example in examples(page, "yaml"):
        (tmp_path / "gateway.yaml").write_text(example)

        assert load_setup(tmp_path / "gateway.yaml", {}, {}).plan_files


def test_the_python_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    [example], names = examples("plans.md", "python"), {}

    exec(example, names)

    assert names["plan"].plan.name == "Shop"
