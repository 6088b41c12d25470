"""The installed wheel. `CHECKOUT` names the repository, for its guide and its LIR files."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import local_allocator
import pytest
import regproof
from test_local_allocator import DUMP, FEATURES

CHECKOUT = Path(os.environ["CHECKOUT"])
STORED = sorted((CHECKOUT / "cli/tests/stored").glob("*.lir"))
X64 = regproof.builtin_machine("x64")


def finding(allocator, **options):
    with pytest.raises(regproof.FuzzFailure) as failure:
        regproof.fuzz(allocator, **{"machine": X64, "only": FEATURES} | options)
    [found] = failure.value.summary.findings
    assert found.diagnosis in str(failure.value)
    return found


def planted(old, new):
    source = Path(local_allocator.__file__).read_text()
    assert source.count(old) == 1
    names = {"__name__": "planted"}
    exec(source.replace(old, new), names)  # noqa: S102
    return names["allocate"]


def test_the_package_is_installed_and_typed():
    folder = Path(regproof.__file__).parent
    assert CHECKOUT not in folder.parents
    assert (folder / "py.typed").exists()


def test_the_guide(tmp_path):
    page = (CHECKOUT / "docs/python.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "test_guide.py").write_text("\n".join(blocks))
    (tmp_path / "dump.lir").write_text(DUMP)
    examples = Path(local_allocator.__file__).parent
    result = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(examples)},
        check=False,
    )
    assert len(blocks) >= 3 and result.returncode == 0


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_objects_lose_nothing_and_their_json_fits_the_schema(path):
    functions = regproof.parse(path.read_text())
    document = regproof.to_json(*functions)
    assert regproof.parse(document) == functions
    assert json.loads(document)["functions"] == [
        form | {"machine": own["machine"]}
        for form, own in zip(
            json.loads(regproof._native.to_json(path.read_text()))["functions"],
            json.loads(document)["functions"],
            strict=True,
        )
    ]
    schema = json.loads((CHECKOUT / "interop/json/schema.json").read_text())
    form = json.loads(document)
    jsonschema.validate(form, schema)
    form["functions"][0]["blocks"][0]["insts"][0]["clobers"] = []
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(form, schema)


def test_our_allocator_passes_through_the_objects_with_every_kind_of_move():
    also = "pure,exchanges,derived,groups,given,unsplittable,immovable"
    assert regproof.fuzz(regproof.allocate, also=also, cases=60).cases == 60


@pytest.mark.parametrize(
    "options", [{}, {"machine": None, "only": None, "like": "dump"}]
)
def test_a_forgotten_clobber_is_found_reduced_and_replayed(options, tmp_path):
    forgetful = planted("for register in clobbers + [", "for register in [")
    options = {
        key: regproof.parse(DUMP) if it == "dump" else it for key, it in options.items()
    }
    found = finding(forgetful, out=tmp_path, **options)
    [case] = regproof.parse(Path(found.path).read_text())
    assert found.kind == "wrong" and case.machine == X64
    assert sum(len(block.insts) for block in case.blocks) <= 4, found.case
    assert finding(forgetful, replay=[case], machine=None, only=None).kind == "wrong"
    regproof.fuzz(local_allocator.allocate, replay=[case])


def test_an_exception_a_hang_and_a_misfit_are_findings():
    def raises(function):
        return local_allocator.allocate(function) if len(function.blocks) < 3 else 1 / 0

    def spins(function):
        while len(function.blocks) > 1:
            pass
        return local_allocator.allocate(function)

    crash = finding(raises)
    assert crash.kind == "crash" and "ZeroDivisionError" in crash.diagnosis
    assert len(regproof.parse(crash.case)[0].blocks) == 3
    hang = finding(spins, timeout=0.5, only="branches")
    assert hang.kind == "hang" and len(regproof.parse(hang.case)[0].blocks) == 2
    assert (
        "`blocks` must have" in finding(lambda _: regproof.Allocation(0, [])).diagnosis
    )
    assert "returned NoneType" in finding(lambda _: None).diagnosis


def test_declining_everything_does_not_pass():
    def declines(_):
        raise regproof.Declined("not today")

    with pytest.raises(regproof.FuzzFailure, match="not today") as failure:
        regproof.fuzz(declines, cases=5)
    assert (failure.value.summary.declined, failure.value.summary.cases) == (5, 0)


def test_declining_most_cases_warns():
    with pytest.warns(UserWarning, match="declined most cases"):
        regproof.fuzz(local_allocator.allocate, machine="x64", cases=200)


def test_an_interrupt_ends_the_campaign():
    def interrupted(function):
        signal.raise_signal(signal.SIGINT)
        return regproof.allocate(function)

    with pytest.raises(KeyboardInterrupt):
        regproof.fuzz(interrupted, seconds=600)


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (
            lambda: regproof.parse("function f for x64 {\nb0:\n  ret\n}"),
            "line 3 column 3",
        ),
        (lambda: regproof.builtin_machine("z80"), "aarch64"),
        (lambda: regproof.check(regproof.parse(DUMP)[0]), "no allocation"),
        (
            lambda: regproof.allocate(regproof.Function("f", X64, ["long"])),
            r"values\[0\]",
        ),
        (lambda: regproof.fuzz(regproof.allocate, only="lops"), "lops"),
        (lambda: regproof.fuzz(regproof.allocate, only="loops"), "loops"),
        (lambda: regproof.fuzz(regproof.allocate, like=[]), "no function"),
        (lambda: regproof.fuzz(regproof.allocate, replay=[]), "no case"),
        (lambda: regproof.fuzz(regproof.allocate, cases=0), "before any case"),
    ],
)
def test_bad_input_names_its_cause(work, words):
    with pytest.raises(regproof.InputError, match=words):
        work()


def test_serving_answers_each_line():
    [function] = regproof.parse(DUMP)
    line = json.dumps(json.loads(regproof.to_json(function))) + "\n"
    command = [sys.executable, local_allocator.__file__]
    answers = subprocess.run(
        command, input=line * 2, text=True, capture_output=True, check=True
    )
    first, second = answers.stdout.splitlines()
    regproof.check(function, regproof._forms.read_allocation(json.loads(first)))
    assert first == second
