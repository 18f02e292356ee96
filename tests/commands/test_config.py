"""`gateway init`, `gateway config check`, and how the config file is read."""

import pytest

from gateway.config.load import load_setup
from tests.harness import ROOT, run_cli

SOURCE = "sources: {shop: {write_key: k}}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **environment):
        (tmp_path / "gateway.yaml").write_text(text)
        return load_setup(tmp_path / "gateway.yaml", environment).config

    return read


def test_init_writes_files_that_pass_the_check_and_never_overwrites_them(tmp_path):
    assert run_cli("init", cwd=tmp_path).returncode == 0
    assert (tmp_path / "plans/shop.yaml").read_text() == (ROOT / "plans/shop.yaml").read_text()
    checked = run_cli("config", "check", cwd=tmp_path)
    assert checked.returncode == 0 and "Shop, version 1" in checked.stdout
    assert not (tmp_path / "data").exists()

    (tmp_path / "gateway.yaml").write_text("mine")

    assert run_cli("init", tmp_path).returncode == 2
    assert (tmp_path / "gateway.yaml").read_text() == "mine"


def test_a_missing_config_points_to_init(tmp_path):
    result = run_cli("config", "check", cwd=tmp_path)

    assert result.returncode == 2 and "gateway init" in result.stderr


def test_the_problems_of_the_config_and_of_its_plans_come_at_once(tmp_path):
    (tmp_path / "plan.yaml").write_text("event: {}")
    (tmp_path / "gateway.yaml").write_text(
        "max_disc: 1GB\n"
        "sources:\n"
        "  shop: {write_key: k, plan: plan.yaml, destinations: [achive]}\n"
        "destinations:\n"
        "  archive: {type: stdout}\n"
    )

    result = run_cli("config", "check", cwd=tmp_path)

    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        'gateway.yaml:1: max_disc: unknown key "max_disc"',
        '  fix: did you mean "max_disk"?',
        'gateway.yaml:3: sources > shop > destinations > item 1: unknown destination "achive"',
        '  fix: did you mean "archive"?',
        'plan.yaml:1: event: unknown key "event"',
        '  fix: did you mean "events"?',
        "3 problems",
    ]


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("max_disk", "20GB", 20e9),
        ("max_disk", "1.5 gib", 1.5 * 2**30),
        ("max_disk", "5000000", 5e6),
        ("retention", "36h", 36 * 3600),
        ("retention", "2 days", 2 * 86400),
        ("read_timeout", "250ms", 0.25),
        ("listen", "9000", "127.0.0.1:9000"),
        ("listen", "'[::]:80'", "[::]:80"),
        ("public_url", "null", None),
        ("trusted_proxies", "10.1.2.3/8", ("10.0.0.0/8",)),
        ("log_level", "WARNING", "warning"),
    ],
)
def test_values_are_read_as_people_write_them(read, key, written, value):
    assert getattr(read(f"{SOURCE}{key}: {written}"), key) == value


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("${KEY}", "a#b}"),
        ("x-${UNSET:-one}-${EMPTY:-two}", "x-one-two"),
        ("$${KEY}", "${KEY}"),
        ("1.10", "1.10"),
        ("007", "007"),
    ],
)
def test_variables_are_filled_in_and_text_keeps_its_spelling(read, written, key):
    config = read(f"sources:\n  shop:\n    write_key: {written}", KEY="a#b}", EMPTY="")

    assert config.sources["shop"].write_key == key


def test_relative_paths_start_at_the_config_file(read, tmp_path):
    config = read(SOURCE + "data_dir: ~no-such-user\ndestinations: {f: {type: file, path: out/e}}")

    assert config.data_dir == str(tmp_path / "~no-such-user")
    assert config.destinations["f"].path == str(tmp_path / "out/e")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "there is no source"),
        ("- a", "expected a mapping"),
        (SOURCE + "max_disk: 20", "give it a unit"),
        (SOURCE + "max_disk: 1,5GB", "is not a size"),
        (SOURCE + "retention: 15", "is not a duration"),
        (SOURCE + "read_timeout: 0s", "it is zero"),
        (SOURCE + "listen: http://localhost:80", "is not an address"),
        (SOURCE + "listen: 8081", 'the same as "listen"'),
        (SOURCE + "workers: 0", "write 1 to 64, or auto"),
        (SOURCE + "data_dir: ${DATA}", "DATA is not set"),
        (SOURCE + "data_dir: ${DATA-data}", "not a variable that can be filled in"),
        (SOURCE + "data_dir: ${A:-${B}}", "not a variable that can be filled in"),
        (SOURCE + "destinations: {d: }", '"type" is missing'),
        (SOURCE + "destinations: {d: {type: webhok}}", 'did you mean "webhook"'),
        (SOURCE + "destinations: {d: {type: webhook}}", '"url" is missing'),
        ("sources: {a: }", '"write_key" is missing'),
        ("sources: {a: {write_key: null}}", "it has no value"),
        ("sources: {a: {write_key: k}, b: {write_key: k}}", '"a" has the same key'),
        ("sources: {a: {write_key: [j, k]}, b: {write_key: [l, k]}}", '"a" has the same key'),
        ("sources: {a: {write_key: []}}", "it has no value"),
        ("sources: {a: {write_key: [k, 'a b']}}", "cannot be sent"),
        ("sources: {a: {write_key: k, rate_limit: 0}}", "too small"),
        ("sources: {a: {write_key: k, rate_burst: 5}}", "no limit"),
        ("sources: {a: {write_key: k, plan: gone.yaml}}", "there is no file"),
        ("sources: {a: {write_key: k, settings: {unplanned_events: omit}}}", "forward"),
        ("sources: {a: {write_key: k, settings: {identfy: {}}}}", 'did you mean "identify"'),
    ],
)
def test_a_config_that_cannot_work_is_refused(read, text, words):
    with pytest.raises(ValueError, match=words):
        read(text)


def test_a_refusal_never_quotes_a_secret(read):
    text = (
        "sources: {a: {write_key: 'hunter2 '}}\n"
        "destinations: {d: {type: webhook, url: hunter2, secret: hunter2, headers: hunter2}}"
    )

    with pytest.raises(ValueError) as caught:
        read(text)

    assert len(caught.value.problems) == 4 and "hunter2" not in str(caught.value)
